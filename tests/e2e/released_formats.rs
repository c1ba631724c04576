//! What each release stored still opens, and all of it still has its effect. `tests/released/make`
//! wrote the files, with the release's own binary.

use std::fs;
use std::path::{Path, PathBuf};

use crate::consequential::clock::Clock;
use crate::support::*;

const RELEASES: [&str; 1] = ["a24c8c0"];

/// The project with a release's lock, and with the files that the release saved beside one store.
struct Released {
    project: Project,
    saved: PathBuf,
}

impl Released {
    fn new(release: &str, store: &str, database: Option<Database>) -> Released {
        let (mut project, folder) = (Project::empty(), repository("tests/released"));
        project.env("STORE", database.as_ref().map_or(".toolbound/state.db", |it| &it.url));
        project.keep_store_in(database);
        project.env("TOOLBOUND_STORE_KEY", STORE_KEY);
        project.env("TOOLBOUND_OPERATOR_KEY", &key("first"));
        let saved = folder.join(release).join(store);
        copy(&folder.join("project"), &project);
        copy(&saved, &project);
        let lock = fs::read(folder.join(release).join("toolbound.lock")).unwrap();
        project.write("toolbound.lock", lock);
        Released { project, saved }
    }

    /// Sets the clock to just after the files were written, so that nothing in them has expired.
    fn go_back_in_time(&self) {
        let checkpoint: Value =
            serde_json::from_str(&self.project.read("checkpoint.json")).unwrap();
        let then = chrono::DateTime::parse_from_rfc3339(checkpoint["taken_at"].as_str().unwrap());
        let age = chrono::Utc::now().signed_duration_since(then.unwrap()).num_minutes();
        Clock::of(&self.project).set_back_minutes((age - 1).max(0) as u64);
    }

    fn call(&self, tool: &str, to: &str, amount: &str, options: &[&str]) -> Output {
        let arguments = format!(r#"{{"to": "{to}", "amount": {amount}}}"#);
        let call = ["call", "--json", "--caller", "bot", tool, "--args", &arguments];
        self.project.run_as("caller", &[&call, options].concat())
    }

    /// The `to` of each call that the server has seen since this was last asked.
    fn take_calls(&self) -> Vec<String> {
        let calls = fs::read_to_string(self.project.path("calls.jsonl")).unwrap_or_default();
        self.project.write("calls.jsonl", "");
        let to = |line| serde_json::from_str::<Value>(line).unwrap()["to"].as_str().unwrap().into();
        calls.lines().map(to).collect()
    }

    fn record_is_whole(&self) {
        let records = fs::read_to_string(self.saved.join("records.jsonl")).unwrap();
        let records = records.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_includes(&json!(self.project.audit()), Value::Array(records));
        self.chain_verifies();
    }

    fn chain_verifies(&self) {
        let verify = ["audit", "verify", "--archive", "archive", "--checkpoint", "checkpoint.json"];
        self.project.run(&verify).ok().says("intact");
    }

    fn kills_and_labels_hold(&self) {
        self.project.run(&["kills"]).ok().says("for good").says("for a while");
        for tool in ["killed", "paused"] {
            self.call(tool, "north", "1", &[]).exits(1).says("temporary_unavailable");
        }
        self.call("send_mail", "north", "1", &[]).exits(1).says("authorization_error");
        assert!(self.take_calls().is_empty());
        self.project.run(&["restore", "tool", "killed"]).ok();
        self.call("killed", "restored", "1", &[]).ok();
        assert_eq!(self.take_calls(), ["restored"]);
    }

    fn spends_count(&self) {
        self.call("budgeted", "north", "41", &[]).exits(1).says("rate_limited");
        self.call("counted", "third", "3", &[]).exits(1).says("rate_limited");
        assert!(self.take_calls().is_empty());
        self.call("budgeted", "north", "40", &[]).ok();
        self.call("counted", "first", "1", &[]).ok();
        self.call("counted", "second", "2.0", &[]).ok();
        assert_eq!(self.take_calls(), ["north", "first", "second"]);
    }

    fn idempotency_keys_replay(&self) {
        let step = ["--run-id", "run-1", "--step-id", "step-1"];
        for (tool, to, amount, options) in [
            ("once", "whole", "100", &[][..]),
            ("once", "decimal", "100.0", &[]),
            ("once", "step", "100.0", &step),
            ("once_in_run", "run", "1", &step[..2]),
        ] {
            self.call(tool, to, amount, options).ok().says("replayed").says(&format!("done: {to}"));
        }
        self.call("once", "step", "7", &step).exits(1).says("conflict");
        self.call("once", "crash", "1", &[]).exits(1).says("conflict");
        assert_eq!(self.project.run(&["unsettled", "--json"]).ok().json()[0]["tool_name"], "once");
        assert!(self.take_calls().is_empty());
    }

    fn grants_and_tickets_are_used_once(&self) {
        self.call("pay", "denied", "100", &[]).exits(1).says("Paid already.");
        let open = self.project.run(&["approvals", "list", "--json"]).ok().says("half-approved");
        let ticket = open.json()[0]["approval_id"].as_str().unwrap().to_owned();
        self.call("pay", "half-approved", "100", &[]).exits(1).says(&ticket);
        self.project.run_as("second", &["approvals", "approve", &ticket]).ok();
        for code in [0, 1] {
            self.call("granted", "granted", "1", &[]).exits(code);
            self.call("pay", "approved", "100.0", &[]).exits(code);
            self.call("pay", "half-approved", "100", &[]).exits(code);
        }
        assert_eq!(self.take_calls(), ["granted", "approved", "half-approved"]);
    }

    /// Ends the chain's validity: it adds copies of an entry, so that the index is worth making.
    fn new_filters_find_its_records(&self) {
        let all = self.project.audit();
        self.project.copy_entry("kind = 'action'", 200);
        for (option, field) in [
            ("--upstream", "upstream"),
            ("--status", "status"),
            ("--rule", "rule"),
            ("--run", "run_id"),
        ] {
            let value = all.iter().find_map(|record| record[field].as_str()).unwrap();
            let found = self.project.run(&["audit", "list", "--json", option, value]).ok();
            let expected = Vec::from_iter(all.iter().filter(|it| it[field] == value).cloned());
            assert_eq!(found.json_lines(), expected, "{option} {value}");
        }
        assert!(self.project.count("audit_postings WHERE field = 'caller'") > 0);
    }

    /// All that a backup keeps, which leaves out grants and open tickets.
    fn restrictions_hold(&self) {
        self.record_is_whole();
        self.project.run(&["pin", "--check"]).ok();
        self.kills_and_labels_hold();
        self.spends_count();
        self.idempotency_keys_replay();
        self.chain_verifies();
    }
}

fn copy(folder: &Path, project: &Project) {
    for entry in walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap) {
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(folder).unwrap().to_str().unwrap();
            project.write(name, fs::read(entry.path()).unwrap());
        }
    }
}

#[test]
fn a_released_sqlite_store_and_lock_work_whole() {
    for release in RELEASES {
        let released = Released::new(release, "sqlite", None);
        let store = fs::read(released.saved.join("state.db")).unwrap();
        released.project.write(".toolbound/state.db", store);
        released.go_back_in_time();
        released.restrictions_hold();
        released.grants_and_tickets_are_used_once();
        released.new_filters_find_its_records();
    }
}

#[test]
fn a_released_postgres_store_and_lock_work_whole() {
    for release in RELEASES {
        let released = Released::new(release, "postgres", Some(Database::fresh()));
        released.project.sql(&released.project.read("dump.sql"));
        released.go_back_in_time();
        released.restrictions_hold();
        released.grants_and_tickets_are_used_once();
        released.new_filters_find_its_records();
    }
}

#[test]
fn a_released_backup_restores_into_the_other_kind_of_store() {
    for release in RELEASES {
        for (source, target) in [("postgres", None), ("sqlite", Some(Database::fresh()))] {
            let released = Released::new(release, source, target);
            released.go_back_in_time();
            released.project.run(&["store", "restore", "backup.db"]).ok().says("intact");
            released.restrictions_hold();
            // The release that made the backup can still read it.
            let backup = rusqlite::Connection::open(released.project.path("backup.db")).unwrap();
            let format =
                backup.query_row("SELECT format FROM revisions", [], |row| row.get::<_, i64>(0));
            assert_eq!(format.unwrap(), 1);
        }
    }
}
