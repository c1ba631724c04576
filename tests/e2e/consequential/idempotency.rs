//! A side effect runs at most once for one key.

use super::clock::Clock;
use super::*;

fn idempotent(fields: Value) -> (Project, Upstream) {
    let (project, upstream) = staffed();
    project.bind(write(extended(json!({"idempotency_required": true}), fields)));
    (project, upstream)
}

#[track_caller]
fn replayed(reply: Reply) -> bool {
    reply.ok()["_meta"]["toolbound/replayed"] == true
}

#[test]
fn a_repeated_step_replays_and_another_step_or_run_does_not() {
    let (project, upstream) = idempotent(json!({}));
    let bot = project.stdio("bot", Era::Modern);
    let call = |run, step| bot.call_with("write", amount(5), at_step(run, step));
    assert!(!replayed(call("r1", "1")));
    assert!(replayed(call("r1", "1")));
    assert!(!replayed(call("r1", "2")));
    assert!(!replayed(call("r2", "1")));
    assert!(!replayed(call("r", "11")));
    assert_eq!(upstream.calls().len(), 4);
    let records = project.audit();
    assert!(records[0]["idempotency_key"].is_string());
    assert_eq!(records[0]["idempotency_key"], records[1]["idempotency_key"]);
}

#[test]
fn the_same_key_with_other_arguments_is_a_conflict() {
    let (project, upstream) = idempotent(json!({}));
    let bot = project.stdio("bot", Era::Modern);
    bot.call_with("write", amount(5), at_step("r", "1")).ok();
    bot.call_with("write", amount(6), at_step("r", "1")).refused("conflict");
    assert_eq!(upstream.arguments(), [amount(5)]);
}

#[test]
fn without_a_step_the_arguments_are_the_key_within_the_window() {
    let (project, upstream) = idempotent(json!({"idempotency_window": "30m"}));
    let clock = Clock::of(&project);
    let bot = || project.stdio("bot", Era::Modern);
    assert!(!replayed(bot().call("write", json!({"amount": 5, "text": "a"}))));
    assert!(!replayed(bot().call("write", json!({"amount": 5, "text": "b"}))));
    clock.advance_minutes(25);
    assert!(replayed(bot().call("write", json!({"text": "a", "amount": 5}))));
    clock.advance_minutes(10);
    assert!(!replayed(bot().call("write", json!({"amount": 5, "text": "a"}))));
    assert_eq!(upstream.calls().len(), 3);
}

#[test]
fn a_key_belongs_to_one_caller_user_and_tenant_and_can_be_sent_upstream() {
    let (project, upstream) =
        idempotent(json!({"trusted_arguments": {"text": "call.idempotency_key"}}));
    let askers =
        [("bot", "u1", "t1"), ("twin", "u1", "t1"), ("bot", "u2", "t1"), ("bot", "u1", "t2")];
    for (caller, user, tenant) in askers {
        let entry =
            json!({"max_tier": "mutating", "roles": ["user"], "user": user, "tenant": tenant});
        project.policy(&json!({"callers": {caller: entry}}).to_string());
        let client = project.stdio(caller, Era::Modern);
        assert!(!replayed(client.call_with("write", amount(5), at_step("r", "1"))));
        assert!(replayed(client.call_with("write", amount(5), at_step("r", "1"))));
        assert_eq!(
            upstream.arguments().pop().unwrap()["text"],
            project.last_record()["idempotency_key"]
        );
        client.call("write", json!({"text": "a key of the model's"})).refused("validation_error");
    }
    assert_eq!(upstream.calls().len(), askers.len());
}

#[test]
fn the_redacted_result_is_sealed_and_replays_after_a_crash() {
    let (project, upstream) = idempotent(json!({}));
    upstream.once(
        "write",
        Behaviour::structured(json!({"receipt": "confidential", "password": "hunter2"})),
    );
    let mut proxy = project.serve();
    proxy.client("bot").call("write", amount(5)).ok();
    proxy.restart();
    let again = proxy.client("bot").call("write", amount(5));
    assert_eq!(
        again.ok()["structuredContent"],
        json!({"receipt": "confidential", "password": "[REDACTED]"})
    );
    assert!(replayed(again));
    assert_eq!(upstream.calls().len(), 1);
    assert!(!project.store_holds("confidential"));
}

#[test]
fn a_replay_needs_no_new_approval_spends_no_budget_and_yields_to_a_kill() {
    let (project, upstream) = idempotent(json!({"tier": "financial"}));
    project.more_policy("limits: [{ name: cap, max: 1, per: 1h, by: [caller] }]");
    let bot = project.stdio("bot", Era::Modern);
    approve(&project, &ticket_of(bot.call("write", amount(5))));
    assert!(!replayed(bot.call("write", amount(5))));
    assert!(replayed(bot.call("write", amount(5))));
    project.run(&["kill", "caller", "bot", "--reason", "incident"]).ok();
    bot.call("write", amount(5)).refused("temporary_unavailable");
    assert_eq!(upstream.calls().len(), 1);
}

#[test]
fn a_call_that_never_left_releases_its_key() {
    let (project, upstream) = idempotent(json!({}));
    upstream.stop();
    let failure =
        project.stdio("bot", Era::Modern).call("write", amount(5)).refused("temporary_unavailable");
    assert_includes(&failure, json!({"executed": "no", "retryable": true}));
    upstream.start();
    assert!(!replayed(project.stdio("bot", Era::Modern).call("write", amount(5))));
}

#[test]
fn an_unknown_outcome_stays_a_conflict_until_an_operator_says_it_did_not_run() {
    let (project, upstream) = idempotent(json!({"timeout_seconds": 1}));
    let clock = Clock::of(&project);
    let bot = project.stdio("bot", Era::Modern);
    upstream.once("write", Behaviour::Hang);
    let failure = bot.call("write", amount(5)).refused("timeout");
    assert_includes(&failure, json!({"executed": "unknown", "retryable": false}));
    let record = project.last_record();
    let key = record["idempotency_key"].as_str().unwrap();

    clock.advance_minutes(48 * 60);
    bot.call("write", amount(5)).refused("conflict");
    project.run(&["unsettled"]).says(key);
    let settle = ["settle", key, "--executed", "no", "--reason", "not in the ledger"];
    project.run_as("viewer", &settle).exits(1);
    bot.call("write", amount(5)).refused("conflict");
    assert_eq!(upstream.calls().len(), 1);

    project.run(&settle).ok();
    project.run(&["unsettled"]).ok().never_says(key);
    assert!(!replayed(bot.call("write", amount(5))));
    project.run(&["audit", "list", "--operators", "--json"]).ok().says("not in the ledger");
}

#[test]
fn a_call_cut_off_by_a_crash_is_not_sent_again() {
    let (project, upstream) = idempotent(json!({}));
    let mut proxy = project.serve();
    upstream.once("write", Behaviour::Hang);
    let _in_flight = proxy.client("bot").start_call("write", amount(5));
    upstream.await_calls(1);
    proxy.restart();
    let bot = proxy.client("bot");
    bot.call("write", amount(5)).refused("conflict");

    let record = project.audit().remove(0);
    assert_eq!(record["status"], "unknown");
    let key = record["idempotency_key"].as_str().unwrap();
    project.run(&["settle", key, "--executed", "yes", "--reason", "in the ledger"]).ok();
    bot.call("write", amount(5));
    assert_eq!(upstream.calls().len(), 1);
}

#[test]
fn a_step_with_no_run_outlasts_its_process_and_gets_a_new_key_after_the_window() {
    let (project, upstream) = idempotent(json!({}));
    let clock = Clock::of(&project);
    let step = json!({"toolbound/step_id": "1"});
    let call =
        |sum: u32| project.stdio("bot", Era::Modern).call_with("write", amount(sum), step.clone());
    assert!(!replayed(call(1)));
    assert!(replayed(call(1)));
    clock.advance_minutes(11);
    assert!(!replayed(call(2)));
    assert_eq!(upstream.arguments(), [amount(1), amount(2)]);
    let records = project.audit();
    assert_ne!(records[0]["idempotency_key"], records[2]["idempotency_key"]);
}

#[test]
fn a_step_that_may_be_repeated_may_not_change_its_arguments() {
    let (project, upstream) = idempotent(json!({
        "error_mapping": {"temporary_unavailable": "busy"},
        "trusted_arguments": {"text": "call.idempotency_key"},
    }));
    upstream.once("write", Behaviour::is_error("busy"));
    let bot = project.stdio("bot", Era::Modern);
    let call = |sum: u32| bot.call_with("write", amount(sum), at_step("r", "1"));
    call(1).refused("temporary_unavailable");
    call(2).refused("conflict");
    call(1).ok();
    assert_eq!(upstream.calls().len(), 2);
}

#[test]
fn a_key_that_was_stored_without_a_digest_of_its_answer_still_replays() {
    let (project, upstream) = idempotent(json!({}));
    let bot = project.stdio("bot", Era::Modern);
    bot.call("write", amount(5)).ok();
    project.sql(r#"UPDATE claims SET body = replace(body, '"answer":', '"other":')"#);
    assert!(replayed(bot.call("write", amount(5))));
    assert_eq!(upstream.calls().len(), 1);
}
