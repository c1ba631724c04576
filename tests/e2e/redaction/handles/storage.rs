//! How long handles last, and how many an owner may have.

use super::*;

#[test]
fn handles_outlast_a_crash_a_new_key_and_a_restore_into_postgres() {
    let (mut project, upstream) = reversible();
    project.keep_store_in(None);
    let mut proxy = project.serve();
    let (email, password) = both_handles(&proxy.client("bot"), &upstream);
    proxy.client("bot").call("save", json!({"text": password})).ok();
    proxy.process.kill();
    project.run(&["store", "rotate-key"]).ok();
    project.run(&["store", "backup", "backup.db"]).ok();
    project.keep_store_in(Some(Database::fresh()));
    project.env("TOOLBOUND_STORE_KEY", project.read(".toolbound/state.db.key").trim());
    project.run(&["store", "restore", "backup.db"]).ok();

    let client = project.connect(Transport::Http, "bot", Era::Modern);
    client.call("mail", json!({"to": email})).ok();
    assert_eq!(last_arguments(&upstream), json!({"to": EMAIL}));
    assert_eq!(shown(&client, &upstream, PASSWORD), password);
}

#[test]
fn a_handle_ends_with_the_runs_memory_and_works_again_once_it_is_read_again() {
    let (project, upstream) = reversible();
    project.more_policy(&format!("{POLICY}\nruns: {{ forget_after: 1h }}"));
    let client = project.connect(Transport::Http, "bot", Era::Modern);
    let email = both_handles(&client, &upstream).0;
    project.sql("UPDATE handles SET ends = ends - 50 * 60000");
    client.call("mail", json!({"to": email})).ok();
    project.sql("UPDATE handles SET ends = ends - 60 * 60000");
    assert!(invalid(&client, &upstream, "mail", json!({"to": email})).contains("expired"));
    assert_eq!(both_handles(&client, &upstream).0, email);
    client.call("mail", json!({"to": email})).ok();
}

#[test]
fn a_result_is_withheld_if_its_handles_cannot_be_stored_or_restored_values_read() {
    for table in ["handles", "restored_values"] {
        let (project, upstream) = reversible();
        let client = project.connect(Transport::Http, "bot", Era::Modern);
        project.sql(&format!("ALTER TABLE {table} RENAME TO gone"));
        upstream.once("echo", Behaviour::text(EMAIL));
        let reply = client.call("echo", json!({}));
        reply.refused("temporary_unavailable");
        assert!(!reply.mentions("REDACTED"), "{reply:?}");
        project.sql(&format!("ALTER TABLE gone RENAME TO {table}"));
    }
}

#[test]
fn an_owner_with_too_many_handles_loses_the_oldest_and_no_other_owner_does() {
    let (project, upstream) = reversible();
    let proxy = project.serve();
    let (bot, other) = (proxy.client("bot"), proxy.client("other"));
    let (old, theirs) = (both_handles(&bot, &upstream).0, both_handles(&other, &upstream).0);
    project.sql("UPDATE handles SET bytes = 16 * 1024 * 1024, ends = ends - 1000");
    let many: Vec<_> = (0..1000).map(|number| format!("n{number}@example.com")).collect();
    let new = handle_in(&shown(&bot, &upstream, &many.join(" ")));

    assert!(invalid(&bot, &upstream, "mail", json!({"to": old})).contains("expired"));
    bot.call("save", json!({"text": new})).ok();
    other.call("mail", json!({"to": theirs})).ok();
}

#[test]
fn the_oldest_handles_also_go_when_an_outcome_is_recorded_late() {
    let (project, upstream) = reversible();
    let client = project.connect(Transport::Http, "bot", Era::Modern);
    both_handles(&client, &upstream);
    project.sql("UPDATE handles SET bytes = 32 * 1024 * 1024, ends = ends - 1000");
    let many: Vec<_> = (0..1000).map(|number| format!("n{number}@example.com")).collect();
    upstream.once("echo", Behaviour::text(&many.join(" ")));

    project.sql("ALTER TABLE handles RENAME TO gone");
    client.call("echo", json!({})).refused("temporary_unavailable");
    project.sql("ALTER TABLE gone RENAME TO handles");
    eventually("only the new handles", || project.count("handles") == 1000);
}

#[test]
fn an_owner_with_too_many_restored_values_can_restore_only_those() {
    let (project, upstream) = reversible();
    let client = project.connect(Transport::Http, "bot", Era::Modern);
    let (email, password) = both_handles(&client, &upstream);
    client.call("save", json!({"text": password})).ok();
    project.sql("UPDATE restored_values SET bytes = 1024 * 1024");
    client.call("mail", json!({"to": email})).refused("rate_limited");
    assert!(!upstream.saw(EMAIL));
    client.call("save", json!({"text": format!("again {password}")})).ok();
}

#[test]
fn values_that_have_ended_are_swept_and_no_longer_masked() {
    let (project, upstream) = reversible();
    let mut proxy = project.serve();
    let (email, password) = both_handles(&proxy.client("bot"), &upstream);
    proxy.client("bot").call("save", json!({"text": format!("{email} {password}")})).ok();
    for table in ["handles", "restored_values"] {
        project.sql(&format!("UPDATE {table} SET ends = 1 WHERE kind = 'password'"));
    }
    proxy.restart();
    let counts = || [project.count("handles"), project.count("restored_values")];
    eventually("the sweep", || counts() == [1, 1]);
    assert_eq!(shown(&proxy.client("bot"), &upstream, PASSWORD), PASSWORD);
}
