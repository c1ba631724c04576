//! Finding calls and runs in the record, from the command line and through the routes.

use super::*;
use crate::consequential::clock::Clock;
use crate::identity::issuer::Issuer;

/// [`staffed`], with the caller `agent` for the users of an issuer, and a rule against `/etc`.
fn shared() -> (Project, Upstream, Issuer) {
    let ((project, upstream), issuer) = (staffed(), Issuer::start());
    project.configure(json!({"issuers": {"corp": issuer.entry()}}));
    project
        .yaml("policies/agent.yaml", "callers: { agent: { max_tier: financial, roles: [user] } }");
    project.more_policy(
        "rules: [{ name: no-etc, tools: [write], when: 'args.text == \"/etc\"', effect: deny, reason: No. }]",
    );
    project.bind(json!([
        {"internal_tool_name": "echo", "labels": ["untrusted"], "audit_arguments": "*"},
        {"internal_tool_name": "write", "side_effect_level": "internal_write", "affected_objects": "[args.text]"},
        {"internal_tool_name": "pay", "mcp_tool_name": "write", "side_effect_level": "external_write", "tier": "financial"},
    ]));
    project.pin();
    (project, upstream, issuer)
}

fn person(proxy: &Proxy, issuer: &Issuer, user: &str) -> Client {
    Client::http(&proxy.url, Dial::from(Era::Modern).bearer(&issuer.token(json!({"sub": user}))))
}

fn detailed(project: &Project) -> Vec<Value> {
    project.run(&["audit", "list", "--json", "--details"]).ok().json_lines()
}

/// Makes enough entries for the proxy to index them, and waits until it has.
fn fill_index(project: &Project, proxy: &Proxy) {
    let other = proxy.client("other");
    while project.count("audit") < 200 {
        for _ in 0..20 {
            other.call("echo", json!({"text": 1})).refused("validation_error");
        }
        project.run(&["audit", "checkpoint"]);
    }
    eventually("the index", || project.count("audit_indexed") == 1);
}

#[test]
fn each_filter_finds_the_same_calls_in_the_list_and_the_trail() {
    let (project, upstream, issuer) = shared();
    let proxy = project.serve();
    let [ann, joanna] = ["ann", "JoAnna"].map(|user| person(&proxy, &issuer, user));
    let in_run = json!({"toolbound/run_id": "r1"});
    ann.call_with("echo", json!({"text": "one"}), in_run.clone()).ok();
    joanna.call("write", json!({"text": "/etc"})).refused("authorization_error");
    upstream.once("write", Behaviour::Hang);
    let late = joanna.start_call("write", json!({"text": "late"}));
    upstream.await_calls(2);
    fill_index(&project, &proxy);
    upstream.release();
    late.wait().ok();
    ann.call("nothing", json!({}));

    let (all, alice) = (detailed(&project), Api::of(&proxy, "alice"));
    let ids =
        |places: &[usize]| Value::from_iter(places.iter().map(|it| all[*it]["audit_id"].clone()));
    let trail = |query: &str| {
        let mut records = alice.get(&format!("audit?{query}")).served()["records"].take();
        records.as_array_mut().unwrap().reverse();
        column(&records, "audit_id")
    };
    let (last, key) = (all.len() - 1, all[1]["run"].as_str().unwrap());
    for (filter, value, expected) in [
        ("user", "ann", &[0, last][..]),
        ("user", "ANN", &[]),
        ("tenant", "acme", &[0, 1, 2, last]),
        ("run", "r1", &[0]),
        ("run", key, &[1, 2]),
        ("upstream", "down", &[]),
        ("status", "success", &[0, 2]),
        ("status", "unknown", &[]),
        ("rule", "no-etc", &[1]),
    ] {
        let listed = project.run(&["audit", "list", "--json", &format!("--{filter}"), value]).ok();
        assert_eq!(
            column(&json!(listed.json_lines()), "audit_id"),
            ids(expected),
            "{filter} {value}"
        );
        assert_eq!(trail(&format!("{filter}={value}")), ids(expected), "{filter} {value}");
    }
    let at = |place: usize| all[place]["timestamp"].as_str().unwrap();
    for (query, expected) in [
        ("match=part&user=aNN", &[0, 1, 2, last][..]),
        ("match=part&user=%22ann%22&upstream=U", &[0]),
        ("match=part&user=%25", &[]),
        (&format!("user=ann&through={}", at(0)), &[0]),
        (&format!("user=ann&until={}", at(0)), &[]),
        (&format!("user=ann&since={}", at(last)), &[last]),
    ] {
        assert_eq!(trail(query), ids(expected), "{query}");
    }
    project.run(&["audit", "list", "--user", "ann"]).ok().says("USER").says("text=one");
    assert_eq!(alice.get("names").served()["user"], json!(["ann", "JoAnna"]));
    alice.get("audit?since=soon").problem(400, "`since`");
    alice.get("audit?before=9&after=1").problem(400, "does not go with");

    let page = |query: String| alice.get(&format!("audit?tenant=acme&limit=3&{query}")).served();
    let newest = page("match=whole".into());
    let oldest = page(format!("before={}", newest["older"]));
    assert_eq!((&newest["newer"], &oldest["older"]), (&Value::Null, &Value::Null));
    assert_eq!(column(&oldest["records"], "audit_id"), ids(&[0]));
    assert_eq!(page(format!("after={}", oldest["newer"]))["records"], newest["records"]);
}

#[test]
fn a_tenants_operator_finds_their_records_behind_any_number_of_others() {
    let (project, _upstream) = staffed();
    let mut proxy = project.serve();
    proxy.client("other").call("echo", json!({})).ok();
    proxy.client("bot").call("acmes-tool", json!({}));
    proxy.process.terminate();
    let [own, foreign] = <[Value; 2]>::try_from(detailed(&project)).unwrap();
    project.copy_entry("tool = 'acmes-tool'", 3000);
    let proxy = project.serve();
    eventually("the index", || project.count("audit_indexed WHERE seq > 2800") == 1);

    let local = Api::of(&proxy, "local");
    assert_eq!(
        local.get("audit?details=true").served(),
        json!({"records": [own], "older": null, "newer": null})
    );
    let by_id =
        |record: &Value| local.get(&format!("audit/{}", record["audit_id"].as_str().unwrap()));
    assert_eq!(by_id(&own).served(), own);
    by_id(&foreign).problem(404, "no such record");
    for route in ["names", "runs", "audit?tenant=acme", "audit?match=part&tool=e"] {
        assert!(!local.get(route).served().to_string().contains("acme"), "{route}");
        Api::of(&proxy, "nobody").get(route).problem(403, "`read`");
    }
    assert_eq!(local.get("names").served()["tool"], json!(["echo"]));
    project.run_as("local", &["report", "runs"]).ok().says("zeta").never_says("acme");
}

#[test]
fn a_call_is_shown_as_what_became_of_it() {
    let (project, upstream) = staffed();
    let clock = Clock::of(&project);
    let mut proxy = project.serve();
    let (alice, bot) = (Api::of(&proxy, "alice"), proxy.client("bot"));
    bot.call("echo", json!({})).ok();
    upstream.once("echo", Behaviour::is_error("no"));
    bot.call("echo", json!({}));
    bot.call("echo", json!({"text": 1})).refused("validation_error");
    for (amount, verb) in [(1, "approve"), (2, "deny")] {
        let ticket = hold(&bot, json!({"amount": amount}));
        alice.post(&format!("approvals/{ticket}/{verb}"), json!({"reason": "seen"})).served();
    }
    bot.call("pay", json!({"amount": 1})).ok();
    hold(&bot, json!({"amount": 3}));
    upstream.once("echo", Behaviour::Hang);
    let _hanging = bot.start_call("echo", json!({}));
    upstream.await_calls(4);

    let states = || column(&json!(detailed(&project)), "state");
    let mut expected = json!([
        "succeeded",
        "failed",
        "denied",
        "ticket_approved",
        "ticket_denied",
        "succeeded",
        "held",
        "running",
    ]);
    eventually("each state", || states() == expected);
    let denied = alice.get("audit?state=ticket_denied").served();
    assert_eq!(column(&denied["records"], "decision"), json!(["held"]));
    let chart = alice.get("activity").served();
    let count = |state: &str| -> u64 {
        let buckets = chart["buckets"].as_array().unwrap();
        buckets.iter().map(|bucket| bucket["states"][state].as_u64().unwrap()).sum()
    };
    assert_eq!(["succeeded", "failed", "denied", "held"].map(count), [2, 1, 1, 1]);
    project.run(&["audit", "list"]).ok().says("ticket_denied");

    proxy.process.kill();
    clock.advance_minutes(5);
    expected[7] = "unknown".into();
    assert_eq!(states(), expected);
    clock.advance_minutes(3 * 24 * 60);
    expected[6] = "ticket_expired".into();
    assert_eq!(states(), expected);
    // A ticket is deleted a week after it ends.
    project.sql("DELETE FROM tickets");
    assert_eq!(states(), expected);
}

#[test]
fn a_vote_short_of_the_quorum_does_not_read_as_an_approval_once_the_ticket_is_gone() {
    let (project, _upstream) = staffed();
    project.more_policy("approvals: { financial: { quorum: 2 } }");
    let ticket = hold(&project.stdio("bot", Era::Modern), json!({}));
    project.run(&["approvals", "approve", &ticket]).ok();
    project.sql("DELETE FROM tickets");
    assert_eq!(detailed(&project)[0]["state"], "ticket_expired");
}

#[test]
fn a_call_that_only_shadow_mode_let_through_is_not_shown_as_denied() {
    let (project, _upstream) = staffed();
    project.configure(json!({"mode": "shadow"}));
    project.more_policy("rules: [{ name: never, tools: [echo], effect: deny, reason: No. }]");
    project.stdio("bot", Era::Modern).call("echo", json!({})).ok();
    assert_includes(
        &detailed(&project)[0],
        json!({"decision": "denied", "state": "ran_in_shadow", "labels": ["untrusted"]}),
    );
}

#[test]
fn the_runs_report_tells_each_run_and_splits_a_users_calls_at_long_pauses() {
    let (project, upstream, issuer) = shared();
    let clock = Clock::of(&project);
    let proxy = project.serve();
    let lasting = |user: &str| {
        let token =
            issuer.token(json!({"sub": user, "exp": chrono::Utc::now().timestamp() + 9000}));
        Client::http(&proxy.url, Dial::from(Era::Modern).bearer(&token))
    };
    let (ann, ben, in_run) = (lasting("ann"), lasting("ben"), json!({"toolbound/run_id": "r1"}));
    let call =
        |who: &Client, tool, text| who.call_with(tool, json!({"text": text}), in_run.clone());
    call(&ann, "echo", "a\u{1b}[2J").ok();
    call(&ann, "echo", "a\u{1b}[2J").ok();
    call(&ben, "write", "/b").ok();
    ben.call("write", json!({"text": "/c"})).ok();
    clock.advance_minutes(20);
    ben.call("write", json!({"text": "/d"})).ok();
    clock.advance_minutes(31);
    ben.call("write", json!({"text": "/e"})).ok();
    call(&ann, "write", "/a").ok();
    call(&ann, "write", "/etc").refused("authorization_error");
    call(&ann, "pay", "x").refused("approval_required");
    upstream.once("echo", Behaviour::is_error("no"));
    call(&ann, "echo", "f");

    let runs = project.run(&["report", "runs", "--json"]).ok().json()["runs"].take();
    assert_eq!(column(&runs, "user"), json!(["ann", "ben", "ben", "ben"]));
    assert_eq!(
        column(&runs, "changed"),
        json!([["write /a"], ["write /b"], ["write /c", "write /d"], ["write /e"]])
    );
    assert_includes(
        &runs[0],
        json!({
            "run": "r1", "caller": "agent", "tenant": "acme", "calls": 6, "failed": 1,
            "labels": ["untrusted"], "read": ["echo text=a\u{1b}[2J (2 times)"],
            "failures": ["echo text=f"], "refused": ["write [no-etc]"], "held": ["pay [waiting]"],
        }),
    );
    assert_eq!(runs[1]["labels"], json!([]));
    let text = project.run(&["report", "runs", "--user", "ann"]).ok();
    text.says("write /a").never_says("ben").never_says("\u{1b}");
    assert_eq!(Api::of(&proxy, "alice").get("runs?user=ann").served()["runs"], json!([runs[0]]));

    let metrics = project.run(&["report", "metrics", "--by", "user", "--json"]).ok().json();
    assert_includes(
        &metrics["metrics"],
        json!([{"user": "ann", "calls": 6}, {"user": "ben", "calls": 4}]),
    );
}

#[test]
fn verification_finds_a_record_that_was_hidden_from_the_filters() {
    let (project, _upstream) = staffed();
    project
        .more_policy("operators: { keeper: { permissions: [maintain], api_keys: [KEY(keeper)] } }");
    let mut proxy = project.serve();
    proxy.client("bot").call("echo", json!({})).ok();
    fill_index(&project, &proxy);
    proxy.process.terminate();
    let found = || project.run(&["audit", "list", "--json", "--tenant", "acme"]).json_lines().len();
    for hide in [
        "UPDATE audit_postings SET value = 'nobody' WHERE value = 'acme'",
        "UPDATE audit_postings SET block = -1 WHERE value = 'acme'",
        "UPDATE audit_postings SET ids = 'none' WHERE value = 'acme'",
        "DELETE FROM audit_postings WHERE value IN ('acme', 'bot')",
    ] {
        project.sql(hide);
        assert_eq!(found(), 0);
        project.run(&["audit", "verify"]).exits(1).says("search index");
        project.sql("DELETE FROM audit_indexed");
        assert_eq!(found(), 1);
    }
    project.run(&["audit", "verify"]).ok();

    project.run_as("keeper", &["audit", "archive", "--before", "2999-01-01", "--to", "old"]).ok();
    assert_eq!(project.count("audit_postings"), 0);
    project.run(&["audit", "verify", "--archive", "old"]).ok();
}
