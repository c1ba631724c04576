//! Sliding limits and budgets.

use super::clock::Clock;
use super::*;

fn limited(terms: &str) -> (Project, Upstream) {
    let (project, upstream) = staffed();
    project.more_policy(&format!("limits: [{{ name: cap, tools: [write], {terms} }}]"));
    (project, upstream)
}

#[test]
fn a_count_slides_survives_a_restart_and_says_when_to_come_back() {
    let (project, upstream) = limited("max: 2, per: 1h, by: [caller]");
    let clock = Clock::of(&project);
    let mut proxy = project.serve();
    proxy.client("bot").call("write", amount(1)).ok();
    clock.advance_minutes(40);
    proxy.client("bot").call("write", amount(2)).ok();
    proxy.restart();

    let bot = proxy.client("bot");
    let failure = bot.call("write", amount(3)).refused("rate_limited");
    let minutes = failure["retry_after_ms"].as_u64().unwrap() / 60_000;
    assert!((17..=20).contains(&minutes), "{failure}");
    assert_includes(&project.last_record(), json!({"decision": "denied", "rule": "cap"}));
    proxy.client("other").call("write", amount(4)).ok();

    clock.advance_minutes(25);
    bot.call("write", amount(5)).ok();
    bot.call("write", amount(6)).refused("rate_limited");
    assert_eq!(upstream.arguments(), [1, 2, 4, 5].map(amount));
}

#[test]
fn a_call_is_judged_once_however_many_expired_spends_must_go_before_it_fits() {
    let (project, upstream) = limited("max: 2, per: 1h, by: [caller]");
    let bot = project.stdio("bot", Era::Modern);
    bot.call("write", amount(1)).ok();
    project.sql(
        "WITH RECURSIVE old (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM old WHERE n < 1700) \
         INSERT INTO spends SELECT bucket, n, audit_id, amount, item FROM old, spends; \
         UPDATE totals SET total = '1701'",
    );
    bot.call("write", amount(2)).ok();
    bot.call("write", amount(3)).refused("rate_limited");
    assert_eq!(upstream.arguments(), [1, 2].map(amount));
    assert_eq!((project.count("spends"), project.audit().len()), (2, 3));
}

#[test]
fn money_is_added_exactly() {
    let (project, upstream) = limited("sum: args.amount, max: 0.3, per: 1d, by: [tenant]");
    let bot = project.stdio("bot", Era::Modern);
    // As doubles, these two come to more than 0.3.
    bot.call("write", amount(0.1)).ok();
    bot.call("write", amount(0.21)).refused("rate_limited");
    bot.call("write", amount(0.2)).ok();
    bot.call("write", amount(0.000_000_001)).refused("rate_limited");
    assert_eq!(upstream.arguments(), [0.1, 0.2].map(amount));
}

#[test]
fn an_amount_or_key_that_cannot_be_counted_refuses_the_call() {
    let (project, upstream) = limited("sum: args.amount, max: 100, per: 1d, by: [args.text]");
    let bot = project.stdio("bot", Era::Modern);
    for arguments in [
        json!({"text": "a", "amount": -5}),
        json!({"text": "a", "amount": 1e300}),
        json!({"text": "a"}),
        json!({"amount": 5}),
    ] {
        assert_eq!(bot.call("write", arguments.clone()).failure()["executed"], "no", "{arguments}");
    }
    upstream.assert_untouched();

    let (project, upstream) = limited("max: 100, per: 1d, by: [user]");
    assert_eq!(
        project.stdio("bot", Era::Modern).call("write", json!({})).failure()["executed"],
        "no"
    );
    upstream.assert_untouched();
}

#[test]
fn a_cost_budget_is_shared_by_the_tools_it_covers() {
    let (project, upstream) = Project::standard();
    project
        .bind(json!([{"internal_tool_name": "echo", "cost": 0.25}, write(json!({"cost": 0.7}))]));
    project.more_policy("limits: [{ name: spend, sum: tool.cost, max: 1, per: 1d, by: [caller] }]");
    let bot = project.stdio("bot", Era::Modern);
    bot.call("write", json!({})).ok();
    bot.call("write", json!({})).refused("rate_limited");
    bot.call("echo", json!({})).ok();
    bot.call("echo", json!({})).refused("rate_limited");
    assert_eq!(upstream.calls().len(), 2);
}

#[test]
fn distinct_counts_values_not_calls() {
    let (project, upstream) = limited("distinct: args.text.lowerAscii(), max: 1, by: [run]");
    let bot = project.stdio("bot", Era::Modern);
    bot.call("write", json!({"text": "shop"})).ok();
    bot.call("write", json!({"text": "billing"})).refused("rate_limited");
    bot.call("write", json!({"text": "SHOP"})).ok();
    assert!(!upstream.saw("billing"));
    project.stdio("bot", Era::Modern).call("write", json!({"text": "billing"})).ok();
}

#[test]
fn splitting_a_payment_does_not_avoid_its_approval() {
    let (project, upstream) =
        limited("sum: args.amount, max: 500, per: 30d, by: [args.text], effect: require_approval");
    let bot = project.stdio("bot", Era::Modern);
    let refund =
        |payment: &str, sum: u32| bot.call("write", json!({"text": payment, "amount": sum}));
    refund("first", 300).ok();
    refund("second", 300).ok();
    let ticket = ticket_of(refund("first", 300));
    assert_eq!(upstream.calls().len(), 2);
    approve(&project, &ticket);
    refund("first", 300).ok();
    // The approved call has spent too.
    ticket_of(refund("first", 1));
}

#[test]
fn an_approval_does_not_lift_a_budget_that_refuses() {
    let (project, upstream) = payments();
    project
        .more_policy("limits: [{ name: cap, sum: args.amount, max: 100, per: 1d, by: [tenant] }]");
    let bot = project.stdio("bot", Era::Modern);
    for sum in [60, 70] {
        approve(&project, &ticket_of(bot.call("pay", amount(sum))));
    }
    bot.call("pay", amount(60)).ok();
    bot.call("pay", amount(70)).refused("rate_limited");
    assert_eq!(upstream.arguments(), [amount(60)]);
}

#[test]
fn a_call_spends_when_it_leaves_whatever_its_outcome_and_not_before() {
    let (project, upstream) = limited("max: 1, per: 1h, by: [caller]");
    upstream.stop();
    project.stdio("bot", Era::Modern).call("write", json!({})).refused("temporary_unavailable");
    upstream.start();
    let bot = project.stdio("bot", Era::Modern);
    bot.call("write", amount("many")).refused("validation_error");
    upstream.once("write", Behaviour::is_error("declined"));
    assert_eq!(bot.call("write", json!({})).text(), "declined");
    bot.call("write", json!({})).refused("rate_limited");
    assert_eq!(upstream.calls().len(), 1);
}

#[test]
fn a_call_that_one_limit_refuses_spends_nothing_of_another() {
    let (project, _upstream) = Project::standard();
    project.more_policy(
        "limits:
           - { name: rate, max: 1, per: 1h, by: [caller] }
           - { name: budget, sum: args.amount, max: 10, per: 1h, by: [caller] }",
    );
    let bot = project.stdio("bot", Era::Modern);
    bot.call("write", amount(11)).refused("rate_limited");
    bot.call("write", amount(10)).ok();
}
