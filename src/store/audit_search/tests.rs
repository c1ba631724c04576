use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use super::*;
use crate::audit::{Record, RecordedDecision, Status};
use crate::snapshot::StoreLocation;
use crate::store::{Durability, Store, audit_log};

/// The first two are common. One has a character that PostgreSQL cannot store.
const NAMES: [&str; 6] = ["ann", "Bob", "JoANNa", "Émile", "o'%_\0", "x"];

fn name(random: &mut Rng) -> &'static str {
    let most = if random.u8(..10) == 0 { NAMES.len() } else { 2 };
    NAMES[random.usize(..most)]
}

fn any<T: Copy>(random: &mut Rng, names: &[(&str, T)]) -> T {
    names[random.usize(..names.len())].1
}

/// Appends calls, updates to any earlier call, and actions, under a clock that sometimes jumps.
fn append(tx: &mut Tx, random: &mut Rng, calls: &mut Vec<Record>) -> StoreResult<()> {
    let jump = if random.u16(..1500) == 0 { random.i64(-2000..2000) } else { 0 };
    tx.now = Timestamp(tx.head.seq + jump);
    let earlier = (!calls.is_empty()).then(|| random.usize(..calls.len()));
    match (random.u8(..10), earlier) {
        (0, _) => {
            let action = Action::new("alice", "kill", "all", tx.now);
            audit_log::append_action(tx, &action.for_tenant(Some(name(random))))
        }
        (1, Some(earlier)) => {
            let call = &mut calls[earlier];
            (call.decision, call.rule) = (any(random, RecordedDecision::NAMES), None);
            audit_log::append_update(tx, &call.audit_id, call)
        }
        (2..5, Some(earlier)) => {
            // Most calls end soon, and so in the batch that they began in.
            let latest = calls.len() - 1;
            let call = &mut calls[earlier.max(latest.saturating_sub(random.usize(..8)))];
            call.outcome.status = any(random, Status::NAMES);
            audit_log::append_outcome(tx, &call.audit_id, &call.outcome)
        }
        (5..7, Some(earlier)) => {
            let call = &mut calls[earlier];
            call.outcome.status = any(random, Status::NAMES);
            audit_log::append_update(tx, &call.audit_id, &json!({"status": call.outcome.status}))
        }
        _ => {
            let mut fields = json!({
                "audit_id": calls.len().to_string(), "timestamp": tx.now, "request_id": "r",
                "caller": name(random), "tool_name": name(random), "shadow": false,
                "decision": any(random, RecordedDecision::NAMES), "status": "unknown",
                "policy_revision": "p", "input_hash": "i", "attempts": 0, "flags": [],
                "context": {"run": name(random)}, "arguments": {"user_id": "x", "status": "failed"},
            });
            for field in ["user_id", "tenant_id", "run_id", "upstream", "rule"] {
                fields[field] = json!(random.bool().then(|| name(random)));
            }
            calls.push(serde_json::from_value(fields)?);
            audit_log::append_call(tx, &calls[calls.len() - 1])
        }
    }
}

fn filter(random: &mut Rng) -> AuditFilter {
    let mut filter = AuditFilter::default();
    for _ in 0..random.usize(1..4) {
        let wanted = Some(match random.u8(..3) {
            0 => NameFilter::Part(random.choice(["AN", "éM", "%", "none"]).unwrap().into()),
            _ => random.choice(NAMES).unwrap().into(),
        });
        match random.u8(..13) {
            0 => filter.caller = wanted,
            1 => filter.tool = wanted,
            2 => filter.user = wanted,
            3 => filter.tenant = wanted,
            4 => filter.run = wanted,
            5 => filter.upstream = wanted,
            6 => filter.rule = wanted,
            7 => filter.status = Some(any(random, Status::NAMES)),
            8 => filter.decision = Some(any(random, RecordedDecision::NAMES)),
            9 => filter.since = Some(Timestamp(random.i64(0..3000))),
            10 => filter.until = Some(Timestamp(random.i64(0..3000))),
            11 => filter.tenants = Some(vec![name(random).into(), "x".into()]),
            _ => filter.actions = true,
        }
    }
    filter.actions &= !filter.asks_about_calls();
    filter
}

fn search(tx: &mut Tx, filter: &AuditFilter, from: Cursor) -> StoreResult<Vec<(i64, AuditRecord)>> {
    let search = Search::new(tx, filter.clone())?;
    let (mut found, mut next) = (Vec::new(), Some(from));
    while let Some(from) = next {
        let page = search.page(tx, from, 37)?;
        found.extend(page.records);
        next = page.next;
    }
    Ok(found)
}

#[tokio::test]
async fn gathered_batches_match_the_record_despite_failed_commits_and_other_writers() {
    let folder = tempfile::tempdir().unwrap();
    let location = StoreLocation::Embedded(folder.path().join("store"));
    let [ours, other] = [(); 2].map(|()| Store::open(&location).unwrap());
    let (mut random, mut calls) = (Rng::with_seed(2), Vec::new());
    for round in 1..=150 {
        let (store, fails) = (if round % 37 == 0 { &other } else { &ours }, round % 41 == 0);
        let (mut forked, mut longer) = (random.fork(), calls.clone());
        let write = store.write(Durability::Committed, move |tx| {
            (0..40).try_for_each(|_| append(tx, &mut forked, &mut longer))?;
            if fails { Err(crate::store::sql::damaged()) } else { Ok(longer) }
        });
        calls = write.await.unwrap_or(calls);
        if round % 50 == 0 {
            ours.update_index(Duration::MAX).await.unwrap();
        }
    }
    let check = ours.scan(|tx| {
        assert!(audit_index::covered(tx)? > 5600);
        for after in (0..6000).step_by(1000) {
            let entries = audit_log::entries_after(tx, after)?;
            assert_eq!(audit_index::first_misfiled(tx, &entries)?, None);
        }
        Ok(())
    });
    check.await.unwrap();
}

#[tokio::test]
async fn the_entries_of_a_gathered_batch_are_not_read_again() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&StoreLocation::Embedded(folder.path().join("store"))).unwrap();
    let write = store.write(Durability::Committed, |tx| {
        let (mut random, mut calls) = (Rng::with_seed(3), Vec::new());
        (0..300).try_for_each(|_| append(tx, &mut random, &mut calls))?;
        tx.send("UPDATE audit SET body = ''", &[])
    });
    write.await.unwrap();
    store.update_index(Duration::MAX).await.unwrap();
    let callers = store.scan(|tx| audit_postings::values(tx, Column::Caller, 10)).await.unwrap();
    assert!(callers.unwrap().contains(&"ann".to_owned()));
}

#[tokio::test]
async fn a_gathered_batch_is_dropped_if_its_last_entries_were_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let location = StoreLocation::Embedded(folder.path().join("store"));
    let [ours, other] = [(); 2].map(|()| Store::open(&location).unwrap());
    let append_many = |count, seed| {
        move |tx: &mut Tx| {
            let (mut random, mut calls) = (Rng::with_seed(seed), Vec::new());
            (0..count).try_for_each(|_| append(tx, &mut random, &mut calls))
        }
    };
    ours.write(Durability::Committed, append_many(300, 3)).await.unwrap();
    let cut = |tx: &mut Tx| tx.send("DELETE FROM audit WHERE id > 1", &[]);
    other.write(Durability::Committed, cut).await.unwrap();
    other.write(Durability::Committed, append_many(250, 4)).await.unwrap();
    ours.update_index(Duration::MAX).await.unwrap();
    let filed = ours.scan(|tx| audit_postings::rows(tx, 1..=300)).await.unwrap();
    assert!(filed.len() > 50 && filed.keys().all(|id| *id <= 251));
}

#[tokio::test]
async fn a_search_in_either_direction_finds_what_reading_every_record_finds() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&StoreLocation::Embedded(folder.path().join("store"))).unwrap();
    let (mut random, mut calls) = (Rng::with_seed(1), Vec::new());
    // The last entries stay out of the index, and update calls that are in it.
    for count in [1300, 900, 150] {
        let write = store.write(Durability::Committed, move |tx| {
            (0..count).try_for_each(|_| append(tx, &mut random, &mut calls))?;
            Ok((random, calls))
        });
        (random, calls) = write.await.unwrap();
        store.update_index(Duration::MAX).await.unwrap();
    }
    let check = store.scan(move |tx| {
        assert_eq!(audit_index::covered(tx)?, 2200);
        for after in [0, 1000, 2000] {
            let entries = audit_log::entries_after(tx, after)?;
            assert_eq!(audit_index::first_misfiled(tx, &entries)?, None);
        }
        let everything = Range { after: 0, through: tx.head.seq, newest_first: false };
        let all = read_all(tx, &Vec::from_iter(1..=tx.head.seq), everything)?;
        let mut matched = 0;
        for round in 0..80 {
            let filter = filter(&mut random);
            let expected = all.iter().filter(|(_, logged)| filter.matches(logged));
            let mut expected = Vec::from_iter(expected.map(|(id, _)| *id));
            let from = if round % 2 == 0 { Cursor::After(0) } else { Cursor::Before(i64::MAX) };
            if round % 2 == 1 {
                expected.reverse();
            }
            let found = Vec::from_iter(search(tx, &filter, from)?.into_iter().map(|(id, _)| id));
            assert_eq!(found, expected, "round {round}");
            matched += usize::from(!found.is_empty());
        }
        Ok(matched)
    });
    assert!(check.await.unwrap() > 30);
}
