//! Trust by value: a run that has read untrusted content is asked only about what is new to it.

mod review;
mod storage;
mod tickets;

use super::*;

const RULE: &str = r#"
vouched:
  address: ["*@example.com"]
rules:
  - name: new-recipients
    tools: [send]
    when: '"untrusted" in run.labels && !(vouched("address", args.to) && vouched("host", hosts(args.body)))'
    effect: require_approval
"#;

fn bindings(contacts: Value, send: Value) -> Value {
    let source = json!({"address": "result.contacts.map(c, c.email)"});
    let echo = |name| json!({"internal_tool_name": name, "mcp_tool_name": "echo"});
    json!([
        extended(echo("inbox"), json!({"labels": ["untrusted"]})),
        extended(json!({"internal_tool_name": "contacts", "vouches_for": source}), contacts),
        extended(
            json!({"internal_tool_name": "send", "side_effect_level": "external_write"}),
            send
        ),
    ])
}

/// `inbox` is untrusted, `contacts` vouches for addresses, and `send` is under [`RULE`].
fn mail() -> (Project, Upstream) {
    let (project, upstream) = staffed();
    upstream.offer(tool("contacts", json!({})));
    upstream.offer(tool("send", json!({"to": {}, "body": {"type": "string"}})));
    project.policy(
        "callers:
           bot: { max_tier: privileged, roles: [user], run: harness, api_keys: [KEY(bot)] }
           other: { max_tier: privileged, roles: [user], run: harness, api_keys: [KEY(other)] }",
    );
    project.bind(bindings(json!({}), json!({})));
    project.write("policies/more.yaml", RULE);
    project.pin();
    (project, upstream)
}

fn listing(addresses: impl IntoIterator<Item = impl Into<Value>>) -> Behaviour {
    let contacts = Vec::from_iter(addresses.into_iter().map(|it| json!({"email": it.into()})));
    Behaviour::structured(json!({"contacts": contacts}))
}

struct Run<'a>(&'a Client, &'a str);

impl<'a> Run<'a> {
    fn after_untrusted(client: &'a Client, id: &'a str) -> Self {
        let run = Run(client, id);
        run.call("inbox").ok();
        run
    }

    fn call(&self, tool: &str) -> Reply {
        self.0.call_with(tool, json!({}), in_run(self.1))
    }

    fn say(&self, tool: &str, prompt: &str) -> Reply {
        let meta = extended(in_run(self.1), json!({"toolbound/prompt": prompt}));
        self.0.call_with(tool, json!({}), meta)
    }

    fn send(&self, to: impl Into<Value>, body: &str) -> Reply {
        self.0.call_with("send", json!({"to": to.into(), "body": body}), in_run(self.1))
    }
}

fn shown(project: &Project, ticket: &str) -> Value {
    project.run(&["approvals", "show", ticket, "--json"]).ok().json()
}

#[test]
fn a_result_or_a_glob_vouches_for_whole_values_of_its_kind_in_its_run() {
    let (project, upstream) = mail();
    upstream.on("contacts", listing(["Ann@Partner.test", "partner.test"]));
    let proxy = project.serve();
    let (bot, other) = (proxy.client("bot"), proxy.client("other"));
    Run(&bot, "clean").send("eve@evil.test", "Unasked.").ok();
    let run = Run::after_untrusted(&bot, "one");
    for to in [json!("BOB@example.com"), json!([]), json!(null)] {
        run.send(to, "").ok();
    }
    ticket_of(run.send("ann@partner.test", ""));
    run.call("contacts").ok();
    run.send(json!(["ann@partner.TEST", "bob@example.com"]), "").ok();

    let sent = upstream.calls().len();
    ticket_of(run.send(json!(["ann@partner.test", "eve@evil.test"]), ""));
    ticket_of(run.send("joann@partner.test", ""));
    ticket_of(run.send("eve@evil.test,bob@example.com", ""));
    ticket_of(run.send("ann@partner.test", "https://partner.test"));
    run.send(7, "").refused("authorization_error");
    assert_eq!(upstream.calls().len(), sent);
    ticket_of(Run::after_untrusted(&bot, "two").send("ann@partner.test", "2"));
    ticket_of(Run::after_untrusted(&other, "one").send("ann@partner.test", "3"));
    assert!(!project.store_holds("partner.test"));
}

#[test]
fn a_result_that_failed_or_cannot_be_read_vouches_for_nothing() {
    let (project, upstream) = mail();
    let proxy = project.serve();
    let bot = proxy.client("bot");
    let run = Run::after_untrusted(&bot, "one");
    let found = json!({"contacts": [{"email": "ann@partner.test"}]});
    upstream.once("contacts", Behaviour::is_error(&found.to_string()));
    assert!(!run.call("contacts").is_ok());
    upstream.once("contacts", Behaviour::text("ann@partner.test"));
    run.call("contacts").ok();
    assert_eq!(project.last_record()["flags"], json!(["vouches_for_failed"]));
    ticket_of(run.send("ann@partner.test", ""));

    upstream.once("contacts", Behaviour::text(&found.to_string()));
    run.call("contacts").ok();
    run.send("ann@partner.test", "").ok();
}

#[test]
fn the_users_words_vouch_for_every_kind_and_are_not_stored() {
    let (project, upstream) = mail();
    let proxy = project.serve();
    let bot = proxy.client("bot");
    let run = Run::after_untrusted(&bot, "one");
    let prompt = "Send https://Docs.test/q3 to \"jimbob@partner.test\" and the Zanzibar team.";
    run.say("no_such_tool", prompt).assert_unknown("no_such_tool");
    run.say("inbox", "Also to ann@partner.test.").ok();
    run.say("inbox", "Also to ann@partner.test.").ok();
    let to = json!(["jimbob@partner.test", "zanzibar team", "ann@partner.test"]);
    run.send(to, "See [this](https://docs.test/other).").ok();
    assert_eq!(project.count("prompts"), 2);
    assert!(!project.store_holds("anzibar") && !upstream.saw("Zanzibar"));

    ticket_of(run.send("bob@partner.test", ""));
    ticket_of(run.send("ann@partner.test", "https://docs.test.evil.test"));
    ticket_of(Run::after_untrusted(&bot, "two").send("ann@partner.test", ""));
    assert!(!upstream.saw("evil.test"));
}

#[test]
fn nothing_vouches_for_a_link_that_cannot_be_read() {
    let (project, upstream) = mail();
    project.yaml("policies/hosts.yaml", "vouched: { host: '*' }");
    let proxy = project.serve();
    let bot = proxy.client("bot");
    let run = Run::after_untrusted(&bot, "one");
    run.say("inbox", "(unreadable link)").ok();
    run.send(json!([]), "https://any.test").ok();
    approve(&project, &ticket_of(run.send(json!([]), "https://[one")));
    run.send(json!([]), "https://[one").ok();
    ticket_of(run.send(json!([]), "https://[two"));
    assert!(!upstream.saw("[two"));
}

#[test]
fn a_limit_can_count_only_the_calls_with_a_new_value() {
    let (project, upstream) = mail();
    project.more_policy(
        r#"limits:
             - { name: strangers, tools: [send], when: '!vouched("address", args.to)', max: 1,
                 by: [run], effect: require_approval }"#,
    );
    let proxy = project.serve();
    let bot = proxy.client("bot");
    let run = Run(&bot, "one");
    run.send("x@a.test", "").ok();
    let ticket = ticket_of(run.send("y@a.test", "held"));
    ticket_of(run.send("x@a.test", "held"));
    assert!(!upstream.saw("held"));
    approve(&project, &ticket);
    run.send("y@a.test", "").ok();
}

#[test]
fn a_masked_value_is_vouched_for_and_a_secret_is_not_shown_as_new() {
    let (project, upstream) = mail();
    project.yaml("policies/masks.yaml", "redact: { detect: [email], reversible: true }");
    project.bind(bindings(json!({}), json!({"restore": {"to": ["email", "password"]}})));
    let found = json!({"contacts": [{"email": "ann@partner.test", "password": "hunter2-canary"}]});
    upstream.on("contacts", Behaviour::structured(found));
    let proxy = project.serve();
    let bot = proxy.client("bot");
    let run = Run::after_untrusted(&bot, "one");
    let contact = run.call("contacts").ok()["structuredContent"]["contacts"][0].clone();
    assert_ne!(contact["email"], "ann@partner.test");
    run.send(contact["email"].clone(), "").ok();
    assert_eq!(upstream.arguments().pop().unwrap()["to"], "ann@partner.test");

    let ticket = ticket_of(run.send(json!([contact["password"], "eve@a.test"]), ""));
    project
        .run(&["approvals", "show", &ticket])
        .says(r#"address "eve@a.test", address "[REDACTED]""#)
        .never_says("hunter2");
}

#[test]
fn every_value_is_named_whatever_the_expression_skips() {
    let (project, _upstream) = mail();
    let when = r#"args.body == "" || has(args.body) && !(args.to.all(t, vouched("a", t)) && (size(args.to) > 1 ? vouched("b", "yes") : vouched("b", "no")))"#;
    let rule = json!({"name": "r", "tools": ["send"], "when": when, "effect": "deny"});
    project.write("policies/more.yaml", json!({"rules": [rule]}).to_string());
    let arguments = r#"{"to": ["x", 1, "y"], "body": ""}"#;
    let explained = project.run(&["explain", "--caller", "bot", "send", "--args", arguments]);
    explained.says("New to the run: a \"x\", a \"y\", b \"yes\"\n");
}

#[test]
fn links_are_found_in_lists_of_objects_and_in_their_keys() {
    let (project, _upstream) = mail();
    project.write(
        "policies/more.yaml",
        RULE.replace("hosts(args.body)", "hosts(args.to)")
            .replace(r#"vouched("address", args.to) && "#, ""),
    );
    let blocks =
        json!({"to": [{"size": 1, "text": ["www.a.test"], "https://b.test": null}]}).to_string();
    let call = ["explain", "--caller", "bot", "send", "--args", &blocks, "--label", "untrusted"];
    project.run(&call).exits(1).says(r#"New to the run: host "b.test", host "www.a.test""#);
}
