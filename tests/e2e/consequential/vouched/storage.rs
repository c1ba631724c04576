//! How vouched values are shared, bounded, ended and moved with the store.

use super::*;

#[test]
fn values_are_shared_by_processes_and_end_as_labels_do() {
    let (project, upstream) = mail();
    project.write("policies/more.yaml", RULE.replace(r#""untrusted" in run.labels && "#, ""));
    upstream.on("contacts", listing(["ann@a.test"]));
    let (proxy, stdio) = (project.serve(), project.stdio("bot", Era::Modern));
    let bot = proxy.client("bot");
    let (here, there) = (Run(&bot, "one"), Run(&stdio, "one"));
    let everyone = json!(["ann@a.test", "cy@a.test", "di@a.test"]);
    for ending in ["expiry", "clear"] {
        here.say("contacts", "Ask cy@a.test").ok();
        approve(&project, &ticket_of(here.send("di@a.test", ending)));
        there.send(everyone.clone(), "").ok();
        if ending == "clear" {
            let runs = project.run(&["runs", "list", "--json"]).ok().json();
            project
                .run(&["runs", "clear", runs[0]["id"].as_str().unwrap(), "--reason", "over"])
                .ok();
        } else {
            for table in ["vouched", "prompts"] {
                project.sql(&format!("UPDATE {table} SET ends = ends - 86400000"));
            }
        }
        let ticket = ticket_of(there.send(everyone.clone(), ending));
        assert_eq!(shown(&project, &ticket)["new_value_counts"], json!({"address": 3}));
    }
}

/// Leaves a stopped project whose run `one` trusts a value from a result, a prompt and an approval.
fn with_three_sources(project: &Project, upstream: &Upstream) -> Value {
    upstream.on("contacts", listing(["ann@a.test"]));
    let mut proxy = project.serve();
    let bot = proxy.client("bot");
    let run = Run::after_untrusted(&bot, "one");
    run.say("contacts", "Ask cy@a.test").ok();
    approve(project, &ticket_of(run.send("di@a.test", "")));
    let everyone = json!(["ann@a.test", "cy@a.test", "di@a.test"]);
    run.send(everyone.clone(), "").ok();
    proxy.process.terminate();
    everyone
}

#[test]
fn a_restored_store_keeps_a_runs_labels_and_vouches_for_nothing() {
    let (mut project, upstream) = mail();
    let everyone = with_three_sources(&project, &upstream);
    project.run(&["store", "backup", "saved"]).ok();
    match project.postgres() {
        Some(_) => project.keep_store_in(Some(Database::fresh())),
        None => std::fs::remove_file(project.path(".toolbound/state.db")).unwrap(),
    }
    for journal in ["wal", "shm"] {
        let _absent = std::fs::remove_file(project.path(&format!(".toolbound/state.db-{journal}")));
    }
    project.run(&["store", "restore", "saved"]).ok();
    let proxy = project.serve();
    let ticket = ticket_of(Run(&proxy.client("bot"), "one").send(everyone, "restored"));
    assert_eq!(shown(&project, &ticket)["new_value_counts"], json!({"address": 3}));
    assert!(!upstream.saw("restored"));
}

#[test]
fn values_outlast_a_new_key_and_a_move_to_postgres() {
    let (mut project, upstream) = mail();
    project.keep_store_in(None);
    let everyone = with_three_sources(&project, &upstream);
    project.run(&["store", "rotate-key"]).ok();
    project.keep_store_in(Some(Database::fresh()));
    project.env("TOOLBOUND_STORE_KEY", project.read(".toolbound/state.db.key").trim());
    project.run(&["store", "move"]).ok();
    let proxy = project.serve();
    let bot = proxy.client("bot");
    Run(&bot, "one").send(everyone, "moved").ok();
    ticket_of(Run(&bot, "one").send("eve@a.test", "moved"));
}

#[test]
fn past_a_bound_values_are_not_vouched_for_and_calls_go_on() {
    let (project, upstream) = mail();
    let numbered = Vec::from_iter((0..10_001).map(|number| format!("n{number}")));
    project.bind(bindings(json!({"vouches_for": {"address": "result.all"}}), json!({})));
    upstream.once("contacts", Behaviour::structured(json!({"all": numbered})));
    upstream.once("contacts", Behaviour::structured(json!({"all": ["n0", "late"]})));
    let proxy = project.serve();
    let bot = proxy.client("bot");
    let run = Run::after_untrusted(&bot, "one");
    run.call("contacts").ok();
    run.call("contacts").ok();
    assert_eq!(project.count("vouched"), 10_000);
    run.send(json!(["n0", "n9999"]), "").ok();
    ticket_of(run.send("n10000", ""));
    approve(&project, &ticket_of(run.send("late", "")));
    run.send("late", "An approval still has room.").ok();

    for number in 0..5 {
        run.say("inbox", &format!("p{number} {} tail", "x".repeat(70_000))).ok();
    }
    assert_eq!(project.count("prompts"), 4);
    run.send("p4", "").ok();
    ticket_of(run.send("tail", ""));
}
