//! Vouched values in `explain`, policy tests, `replay` and `check`.

use super::*;

#[test]
fn explain_and_tests_take_vouched_values_and_a_prompt() {
    let (project, _upstream) = mail();
    project.yaml(
        "policies/tests.yaml",
        "tests:
           - { name: new, caller: bot, tool: send, expect: held, given: { labels: [untrusted] },
               arguments: { to: ann@a.test, body: www.b.test } }
           - { name: known, caller: bot, tool: send, expect: allowed,
               given: { labels: [untrusted], vouched: { address: [Ann@a.test] }, prompt: See www.b.test. },
               arguments: { to: ann@a.test, body: www.b.test } }",
    );
    project.run(&["test"]).ok();
    let explain = |more: &[&str]| {
        let arguments = r#"{"to": "ann@a.test", "body": "www.b.test"}"#;
        let call =
            ["explain", "--caller", "bot", "send", "--args", arguments, "--label", "untrusted"];
        project.run(&[&call, more].concat())
    };
    explain(&[]).exits(1).says(r#"New to the run: address "ann@a.test", host "www.b.test""#);
    explain(&["--vouched", "address=ann@a.test", "--prompt", "www.b.test"]).ok();
}

#[test]
fn replay_uses_the_recorded_answers_and_never_guesses() {
    let (project, upstream) = mail();
    let audited = json!({"audit_arguments": ["to", "body"]});
    project.bind(bindings(json!({}), audited.clone()));
    upstream.on("contacts", listing(["ann@a.test"]));
    let proxy = project.serve();
    let bot = proxy.client("bot");
    let run = Run::after_untrusted(&bot, "one");
    run.call("contacts").ok();
    run.send("ann@a.test", "").ok();
    approve(&project, &ticket_of(run.send("eve@b.test", "")));
    run.send("eve@b.test", "").ok();
    let replayed = |changed: u64, unjudged: u64| {
        let report = project.run(&["replay", "--json"]).json();
        assert_includes(&report, json!({"changed": changed, "unjudged": unjudged}));
    };
    project.yaml("policies/hosts.yaml", "vouched: { host: c.test }");
    replayed(0, 0);
    project.yaml("policies/hosts.yaml", "vouched: { address: '*@b.test' }");
    replayed(2, 0);
    project.bind(bindings(json!({"vouches_for": {"address": "[]"}}), audited));
    replayed(2, 1);
}

#[test]
fn check_warns_of_an_untrusted_source_and_reports_what_is_newly_vouched_for() {
    let (project, _upstream) = mail();
    let (before, _its_upstream) = mail();
    let check = |source: &str| {
        let contacts = json!({"labels": ["untrusted"], "vouches_for": {"address": source}});
        project.bind(bindings(contacts, json!({})));
        project.run(&["check"])
    };
    for whole in ["result", "hosts(result.content)", "result.split(' ')"] {
        check(whole).ok().says("`contacts` is untrusted, and its `vouches_for` takes the whole");
    }
    let accepted = json!({
        "untrusted_output": true, "vouches_for": {"address": "result"},
        "accept_warnings": {"vouches_for_untrusted": "It is a test."},
    });
    project.bind(bindings(accepted, json!({})));
    project.run(&["check"]).ok().never_says("takes the whole");
    for part in ["result.map(c, c.id)", "result.owner"] {
        check(part).ok().never_says("takes the whole").never_says("kind");
    }
    project.yaml(
        "policies/hosts.yaml",
        "vouched: { hosts: a.test, address: ['*@*.test', a@example.com] }",
    );
    project
        .run(&["check", "--against", before.root().to_str().unwrap()])
        .says("did you mean `hosts`?")
        .says("now vouches for address: `result.owner`")
        .says("vouched address: now has `*@*.test`")
        .never_says("a@example.com");
    check("vouched('a', 'b') ? 'c' : 'd'").says("`vouched` has no answer here");
    check("hosts()").says("write it like `hosts(args.body)`");
}
