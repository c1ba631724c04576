//! What approvers are shown of new values, and what their approval vouches for.

use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;

use super::super::webhook::Receiver;
use super::*;

#[test]
fn a_ticket_names_every_new_value_and_its_approval_vouches_for_them() {
    let (project, upstream) = mail();
    let proxy = project.serve();
    let bot = proxy.client("bot");
    let run = Run::after_untrusted(&bot, "one");
    let first = || run.send(json!(["Eve@a.test", "bob@example.com", "fay@a.test"]), "www.b.test");
    let ticket = ticket_of(first());
    let new = |kind, value| json!({"kind": kind, "value": value});
    let values =
        [new("address", "Eve@a.test"), new("address", "fay@a.test"), new("host", "www.b.test")];
    assert_includes(
        &shown(&project, &ticket),
        json!({"new_values": {"values": values}, "run": {"untrusted": ["inbox"]}}),
    );
    project
        .run(&["approvals", "show", &ticket])
        .says(r#"address "Eve@a.test", address "fay@a.test", host "www.b.test""#)
        .says("has read untrusted content from inbox");
    let seen =
        project.run_as("viewer", &["approvals", "show", &ticket, "--json"]).never_says("a.test");
    assert_eq!(seen.json()["new_value_counts"], json!({"address": 2, "host": 1}));
    ticket_of(run.send("eve@a.test", "Not yet."));
    assert!(!upstream.saw("a.test") && !project.store_holds("fay@a.test"));

    approve(&project, &ticket);
    run.send("fay@a.test", "Reworded, with www.b.test").ok();
    first().ok();
    assert_includes(&project.last_record(), json!({"decision": "approved", "approval_id": ticket}));
    first().ok();
    assert_eq!(shown(&project, &ticket).get("new_values"), None);
    ticket_of(run.send("gus@a.test", ""));
    ticket_of(Run::after_untrusted(&bot, "two").send("fay@a.test", ""));
}

#[test]
fn an_approval_vouches_only_if_it_stands_and_was_about_the_value() {
    let (project, upstream) = mail();
    let more = "  - { name: urgent, tools: [send], when: 'args.body == \"now\"', effect: require_approval }";
    project.write("policies/more.yaml", format!("{RULE}{more}"));
    let proxy = project.serve();
    let bot = proxy.client("bot");
    approve(&project, &ticket_of(Run(&bot, "one").send("eve@a.test", "now")));
    Run(&bot, "one").send("eve@a.test", "now").ok();
    let run = Run::after_untrusted(&bot, "one");

    let ticket = ticket_of(run.send("eve@a.test", "first"));
    approve(&project, &ticket);
    project.run(&["approvals", "deny", &ticket]).ok();
    ticket_of(run.send("eve@a.test", "second"));
    assert!(!upstream.saw("first") && !upstream.saw("second"));
}

#[test]
fn the_person_at_the_client_is_told_what_is_new_and_is_asked_once() {
    let (project, _upstream) = mail();
    project.write("policies/more.yaml", format!("{RULE}    via: client\n"));
    let proxy = project.serve();
    for era in Era::ALL {
        let asked = Arc::<Mutex<Vec<String>>>::default();
        let screen = asked.clone();
        let dial = Dial::from(era).eliciting(move |params| {
            screen.lock().push(params["message"].as_str().unwrap().to_owned());
            json!({"action": "accept", "content": {"approve": true}})
        });
        let bot = proxy.connect("bot", dial);
        let run = Run::after_untrusted(&bot, era.version());
        run.send("eve@a.test", "https://b.test/1").ok();
        run.send("eve@a.test", "https://b.test/2").ok();
        let [question] = &asked.lock().clone()[..] else { panic!("{:?}", asked.lock()) };
        assert!(question.contains(r#"New to this run: address "eve@a.test", host "b.test"."#));
        assert!(question.contains("has read untrusted content from inbox"), "{question}");
    }
}

#[test]
fn the_console_shows_the_new_values_as_text() {
    installed("tests/node_modules/playwright-core");
    let (project, _upstream) = mail();
    let proxy = project.serve();
    let bot = proxy.client("bot");
    let run = Run::after_untrusted(&bot, "one");
    let ticket = ticket_of(run.send("<b>eve</b>\u{200b}@a.test", "https://b.test"));
    let mut node = Command::new("node");
    node.arg(repository("tests/peers/new-values.js"));
    node.arg(format!("{}/#approvals?ticket={ticket}", proxy.admin_url)).arg(key("alice"));
    let mut approver = Process::spawn(&mut node);
    assert_eq!(approver.await_exit(), Some(0), "{}", approver.logs());
}

#[test]
fn a_notification_counts_the_new_values_and_does_not_quote_them() {
    let (project, _upstream) = mail();
    let (receiver, url) = Receiver::start();
    project.configure(json!({"notify": [{"url": url, "format": "slack"}]}));
    let proxy = project.serve();
    let bot = proxy.client("bot");
    ticket_of(
        Run::after_untrusted(&bot, "one").send(json!(["x@a.test", "y@a.test"]), "www.a.test"),
    );
    let body = wait_for("a message", || Some(receiver.deliveries.lock().first()?.body.clone()));
    assert!(body.contains("New values: address (2), host (1)"), "{body}");
    assert!(body.contains("Has read: inbox") && !body.contains("a.test"), "{body}");
}
