//! Archiving, checkpoints, and what is cleared because time has passed.

use crate::consequential::clock::Clock;
use crate::support::*;

const FIRST_FILE: &str = "old/audit-000000000001.jsonl";

fn call(project: &Project, tool: &str) {
    project.run(&["call", "--caller", "bot", tool]).ok();
}

fn archive(project: &Project, before: &str) -> Output {
    project.run(&["audit", "archive", "--before", before, "--to", "old"])
}

fn verify(project: &Project, options: &[&str]) -> Output {
    project.run(&[&["audit", "verify"], options].concat())
}

/// An `echo` of two hours ago with a checkpoint after it, and a `write` of just now.
fn aged() -> Project {
    let (project, _upstream) = Project::standard();
    let clock = Clock::of(&project);
    call(&project, "echo");
    project.write("early", project.run(&["audit", "checkpoint"]).ok().stdout);
    clock.advance_minutes(120);
    call(&project, "write");
    project
}

#[test]
fn old_entries_go_to_the_archive_and_both_parts_verify() {
    let project = aged();
    archive(&project, "1d").ok().says("0 entries");
    archive(&project, "1h").ok();
    assert_includes(&json!(project.audit()), json!([{"tool_name": "write"}]));
    assert!(project.read(FIRST_FILE).contains("echo"));
    verify(&project, &["--checkpoint", "early"]).ok();

    archive(&project, "2999-01-01").ok();
    project.run(&["call", "--caller", "bot", "later"]).exits(1);
    let checked = |options: &[&str]| verify(&project, options).ok().json()["entries"].as_i64();
    assert_eq!(checked(&["--json"]), Some(project.count("audit")));
    let last = project.run(&["audit", "checkpoint"]).ok().json()["chains"]["root"]["seq"].as_i64();
    assert_eq!(checked(&["--json", "--archive", "old", "--checkpoint", "early"]), last);
    verify(&project, &["--checkpoint", "early"]).exits(2).says("--archive");
    project.run(&["audit", "list", "--operators"]).ok().says("last_entry");
}

#[test]
fn a_damaged_archive_or_an_unarchived_deletion_is_found() {
    let project = aged();
    archive(&project, "1h").ok();
    let (whole, with_archive) = (project.read(FIRST_FILE), ["--archive", "old"]);
    project.write(FIRST_FILE, format!("\u{feff}{}", whole.replace('\n', "\r\n")));
    verify(&project, &with_archive).ok();
    let first_line = whole.lines().next().unwrap();
    for damaged in [&whole.replace("echo", "else"), first_line, "garbage", ""] {
        project.write(FIRST_FILE, damaged);
        verify(&project, &with_archive).exits(1);
    }
    verify(&project, &["--archive", "absent"]).exits(2);

    verify(&project, &[]).ok();
    project.sql("DELETE FROM audit WHERE id = (SELECT min(id) FROM audit)");
    verify(&project, &[]).exits(1).says("removed");
}

#[test]
fn nothing_is_pruned_that_is_not_safely_in_the_archive() {
    let project = aged();
    let entries = project.count("audit");
    project.write(FIRST_FILE, "another store's\n");
    archive(&project, "1h").exits(2).says("differs");
    assert_eq!(project.read(FIRST_FILE), "another store's\n");
    std::fs::remove_file(project.path(FIRST_FILE)).unwrap();

    project.sql("UPDATE audit SET caller = 'other' WHERE tool = 'echo'");
    archive(&project, "1h").exits(2).says("edited");
    assert!(!project.path(FIRST_FILE).exists());
    assert_eq!(project.count("audit"), entries);
}

#[test]
fn a_file_left_by_a_crash_is_used_only_if_the_store_has_its_entries() {
    let project = aged();
    project.sql("CREATE TABLE saved AS SELECT * FROM audit");
    let go_back = |rows: &str| {
        project.sql(&format!(
            "DELETE FROM audit; INSERT INTO audit SELECT * FROM saved WHERE {rows};
             DELETE FROM settings WHERE name = 'archived through'"
        ));
    };
    archive(&project, "1h").ok();
    go_back("id = 1");
    archive(&project, "1h").exits(2).says("never had");

    go_back("true");
    archive(&project, "2999-01-01").ok();
    assert_eq!(project.audit(), Vec::<Value>::new());
    verify(&project, &["--archive", "old"]).ok();
}

#[test]
fn archiving_takes_the_maintain_permission() {
    let project = aged();
    project.more_policy("operators: { viewer: { permissions: [read], api_keys: [KEY(viewer)] } }");
    project.env("TOOLBOUND_OPERATOR_KEY", &key("viewer"));
    archive(&project, "1h").exits(1).says("maintain");
    assert_eq!(project.audit().len(), 2);
}

#[test]
fn proxies_archive_by_themselves() {
    let project = aged();
    project.configure(json!({"audit": {"retention": {"keep": "1h"}}}));
    project.run(&["check"]).says("archive");
    project.configure(json!({"audit": {"retention": {"archive": "old"}}}));
    let _proxies = [project.serve(), project.serve()];
    eventually("the old call to go", || project.audit().len() == 1);
    verify(&project, &["--archive", "old"]).ok();
}

#[test]
fn a_proxy_appends_checkpoints_and_every_one_of_them_is_checked() {
    let (project, _upstream) = Project::standard();
    project.configure(json!({"audit": {"checkpoints": {"file": "kept", "every": "1s"}}}));
    project.write("kept", "");
    verify(&project, &["--checkpoint", "kept"]).exits(2).says("empty");
    let mut proxy = project.serve();
    let call_and_await_checkpoint = |proxy: &Proxy, tool| {
        proxy.client("bot").call(tool, json!({})).ok();
        let head = project.run(&["audit", "checkpoint"]).ok().json()["chains"].to_string();
        eventually("its checkpoint", || project.read("kept").contains(&head));
    };
    call_and_await_checkpoint(&proxy, "echo");
    call_and_await_checkpoint(&proxy, "write");
    verify(&project, &["--checkpoint", "kept"]).ok();

    proxy.process.terminate();
    project.sql("DELETE FROM audit WHERE id >= (SELECT id FROM audit WHERE tool = 'write')");
    let proxy = project.serve();
    call_and_await_checkpoint(&proxy, "echo");
    call_and_await_checkpoint(&proxy, "echo");
    verify(&project, &[]).ok();
    verify(&project, &["--checkpoint", "kept"]).exits(1).says("written anew");
}

#[test]
fn spent_tickets_keys_and_counters_are_cleared_and_live_ones_stay() {
    let (project, _upstream) = Project::standard();
    project.bind(json!([
        {"internal_tool_name": "pay", "mcp_tool_name": "write", "side_effect_level": "external_write", "tier": "financial"},
        {"internal_tool_name": "write", "side_effect_level": "internal_write", "idempotency_required": true},
    ]));
    project.more_policy("limits: [{ name: few, tools: [write], max: 5, per: 1d, by: [tenant] }]");
    let clock = Clock::of(&project);
    let spend = |caller| {
        project.run(&["call", "--caller", caller, "write"]).ok();
        project.run(&["call", "--caller", caller, "pay"]).exits(1);
    };
    let counts = || ["tickets", "claims", "spends", "totals", "runs"].map(|of| project.count(of));
    spend("bot");
    assert_eq!(counts(), [1; 5]);
    project.sql("INSERT INTO claims SELECT 'failed', 'repeatable', ends, body, NULL FROM claims");
    clock.advance_minutes(30 * 24 * 60);
    spend("other");

    let _proxy = project.serve();
    eventually("the sweep", || counts() == [1; 5]);
    project.run(&["call", "--json", "--caller", "other", "write"]).ok().says("replayed");
}

#[test]
fn an_entry_from_a_clock_that_ran_ahead_does_not_hold_back_the_old_ones_after_it() {
    let (project, _upstream) = Project::standard();
    let clock = Clock::of(&project);
    clock.advance_minutes(100_000);
    call(&project, "echo");
    clock.set_back_minutes(100_000);
    archive(&project, "1h").ok().says("0 entries");
    call(&project, "echo");
    clock.advance_minutes(120);
    call(&project, "write");
    archive(&project, "1h").ok();
    assert_includes(&json!(project.audit()), json!([{"tool_name": "write"}]));
}

#[test]
fn half_a_line_costs_the_checkpoint_file_only_that_checkpoint() {
    let (project, _upstream) = Project::standard();
    project.configure(json!({"audit": {"checkpoints": {"file": "kept"}}}));
    call(&project, "echo");
    project.write("kept", r#"{"taken_at":"2026-"#);
    let mut proxy = project.serve();
    eventually("a checkpoint", || project.read("kept").contains("chains"));
    proxy.process.terminate();
    verify(&project, &["--checkpoint", "kept"]).ok().says("Line 1 was cut short");
    project.sql("DELETE FROM audit WHERE id > 1");
    verify(&project, &["--checkpoint", "kept"]).exits(1);
}
