//! The store's clock is set forward or back under a running proxy.

use super::*;
use crate::consequential::clock::Clock;

const DAY: u64 = 24 * 60;

#[test]
fn a_leap_forward_lets_no_write_run_twice() {
    let (project, upstream) = Project::standard();
    with_idempotent_write(&project);
    let clock = Clock::of(&project);
    let proxy = project.serve();
    let (client, done, running) = (proxy.client("bot"), json!({"amount": 1}), json!({"amount": 2}));
    client.call("write", done.clone()).ok();
    upstream.once("write", Behaviour::Hang);
    let in_flight = client.start_call("write", running.clone());
    upstream.await_calls(2);

    clock.advance_minutes(30 * DAY);
    assert!(is_replayed(&client.call("write", done)));
    client.call("write", running.clone()).refused("conflict");
    upstream.release();
    in_flight.wait().ok();
    assert!(is_replayed(&client.call("write", running)));
    assert_eq!(upstream.calls().len(), 2);
    proxy.process.await_log("clock was set forward");
    project.run(&["audit", "verify"]).ok();
}

#[test]
fn a_leap_back_lifts_no_kill_or_limit_and_hides_no_record() {
    let (project, upstream) = Project::standard();
    with_idempotent_write(&project);
    project.more_policy("limits: [{ name: once, tools: [write], max: 1, per: 1h }]");
    let clock = Clock::of(&project);
    let client = project.connect(Transport::Http, "bot", Era::Modern);
    client.call("write", json!({"amount": 1})).ok();
    project.run(&["kill", "tool", "echo", "--reason", "drill", "--for", "1h"]).ok();

    clock.set_back_minutes(30 * DAY);
    client.call("echo", json!({})).refused("temporary_unavailable");
    client.call("write", json!({"amount": 2})).refused("rate_limited");
    assert!(is_replayed(&client.call("write", json!({"amount": 1}))));
    assert_eq!(upstream.calls().len(), 1);
    let listed = project.run(&["audit", "list", "--json", "--since", "1h"]).ok().json_lines();
    assert_eq!(listed.len(), 4);
    project.run(&["audit", "verify"]).ok();
}
