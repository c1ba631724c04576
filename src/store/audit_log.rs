//! Appends to the record, and reads its entries as they are stored. The root chain grows under one
//! lock, so entries become visible in the order of their numbers, with no gap. On PostgreSQL most
//! reach it by way of their writer's own chain.

use serde::Serialize;

use super::audit_index_batches::Content;
use super::sql::{Row, damaged, json, params, storable};
use super::{StoreResult, Tx, own_chain, untied};
use crate::audit::replica_chain::Place;
use crate::audit::{Action, Checkpoint, Entry, EntryKind, Head, Outcome, ROOT_CHAIN, Record};
use crate::model::Timestamp;

pub(super) const PAGE: i64 = 1000;
/// How many entries share one note of their earliest and latest time.
pub(super) const SPAN: i64 = 1000;

/// The earliest and latest time of some entries.
pub(super) type Span = (Timestamp, Timestamp);

/// Where a transaction has put its entries, by which to learn later whether it was committed.
#[derive(Clone)]
pub enum Mark {
    Root(Head),
    Own(Place),
}

pub fn append_call(tx: &mut Tx, record: &Record) -> StoreResult<()> {
    let entry = Entry {
        at: record.timestamp,
        caller: Some(storable(&record.caller).into()),
        tool: Some(storable(&record.tool_name).into()),
        decision: Some(record.decision.name().into()),
        ..entry(tx, EntryKind::Call, &record.audit_id, record.to_stored()?)
    };
    append(tx, entry, Content::Call(record))
}

pub fn append_outcome(tx: &mut Tx, audit_id: &str, outcome: &Outcome) -> StoreResult<()> {
    let entry = entry(tx, EntryKind::Update, audit_id, json(outcome)?);
    append(tx, entry, Content::Outcome(outcome.status))
}

/// The fields of `update` replace the record's.
pub fn append_update(tx: &mut Tx, audit_id: &str, update: &impl Serialize) -> StoreResult<()> {
    append(tx, entry(tx, EntryKind::Update, audit_id, json(update)?), Content::Unknown)
}

pub fn append_action(tx: &mut Tx, action: &Action) -> StoreResult<()> {
    append(tx, entry(tx, EntryKind::Action, &action.audit_id, json(action)?), Content::Unknown)
}

pub fn checkpoint(tx: &mut Tx) -> StoreResult<Checkpoint> {
    Ok(Checkpoint { taken_at: tx.now, chains: [(ROOT_CHAIN.to_owned(), tx.head.clone())].into() })
}

pub fn mark(tx: &Tx) -> Mark {
    match &tx.own_batch {
        Some(batch) => Mark::Own(batch.place().clone()),
        None => Mark::Root(tx.head.clone()),
    }
}

/// Whether the marked transaction, which had an entry for `audit_id`, was committed. Only a writer with
/// the same locks can be sure, since that transaction is then no longer under way.
pub fn was_committed(tx: &mut Tx, mark: &Mark, audit_id: &str) -> StoreResult<bool> {
    match mark {
        Mark::Root(head) => contains_head(tx, head),
        Mark::Own(place) => own_chain::was_committed(tx, place, audit_id),
    }
}

/// A call's record as it was first made, even if it has not reached the root chain.
pub(super) fn first_record(tx: &mut Tx, audit_id: &str) -> StoreResult<Option<Record>> {
    let query = "SELECT body FROM audit WHERE audit_id = $1 AND kind = 'call'";
    let record = tx.body(query, params![audit_id])?;
    if record.is_some() || !tx.connection.is_postgres() {
        return Ok(record);
    }
    match untied::call_body(tx, audit_id)? {
        Some(body) => Ok(serde_json::from_str(&body)?),
        // It may have been tied between the two looks.
        None => tx.body(query, params![audit_id]),
    }
}

pub fn contains_head(tx: &mut Tx, head: &Head) -> StoreResult<bool> {
    let query = "SELECT 1 FROM audit WHERE id = $1 AND mac = $2";
    Ok(tx.row(query, params![head.seq, &head.mac])?.is_some())
}

pub(super) fn contains_id(tx: &mut Tx, audit_id: &str) -> StoreResult<bool> {
    Ok(tx.row("SELECT 1 FROM audit WHERE audit_id = $1", params![audit_id])?.is_some())
}

/// The next entries as they are stored, each with its position. A column of the wrong type
/// reads as empty, so that verification names the entry.
pub fn entries_after(tx: &mut Tx, position: i64) -> StoreResult<Vec<(i64, Entry)>> {
    let query = "SELECT id, chain, seq, at, kind, audit_id, caller, tool, decision, body, mac, \
                 earliest, latest FROM audit WHERE id > $1 ORDER BY id LIMIT $2";
    let read = |row: Row| {
        let text = |column| row.optional_text(column).map(String::from);
        let time = |column| row.integer(column).ok().map(Timestamp);
        let entry = Entry {
            chain: text(1).unwrap_or_default(),
            seq: row.integer(2).unwrap_or_default(),
            at: time(3).unwrap_or_default(),
            kind: text(4).unwrap_or_default(),
            audit_id: text(5).unwrap_or_default(),
            caller: text(6),
            tool: text(7),
            decision: text(8),
            body: text(9).unwrap_or_default(),
            mac: text(10).unwrap_or_default(),
            span: (time(11).is_some() || time(12).is_some())
                .then(|| (time(11).unwrap_or_default(), time(12).unwrap_or_default())),
        };
        Ok((row.integer(0)?, entry))
    };
    tx.rows(query, params![position, PAGE])?.into_iter().map(read).collect()
}

fn entry(tx: &Tx, kind: EntryKind, audit_id: &str, body: String) -> Entry {
    Entry {
        chain: ROOT_CHAIN.to_owned(),
        seq: 0,
        at: tx.now,
        kind: kind.name().into(),
        audit_id: audit_id.to_owned(),
        caller: None,
        tool: None,
        decision: None,
        body,
        mac: String::new(),
        span: None,
    }
}

/// Counts the next entry's time in its span, and gives the span if that entry closes it.
fn extend_span(tx: &mut Tx, at: Timestamp) -> StoreResult<Option<Span>> {
    let place = tx.head.seq % SPAN;
    let closes = place == SPAN - 1;
    if place == 0 {
        tx.open_span = Some((at, at));
    } else if closes && tx.open_span.is_none() {
        let query = "SELECT min(at), max(at) FROM audit WHERE id > $1";
        let row = tx.row(query, params![tx.head.seq - place])?.ok_or_else(damaged)?;
        let time = |column| row.integer(column).map_or(at, Timestamp);
        tx.open_span = Some((time(0), time(1)));
    }
    tx.open_span = tx.open_span.map(|(earliest, latest)| (earliest.min(at), latest.max(at)));
    Ok(tx.open_span.filter(|_| closes))
}

pub(super) fn append(tx: &mut Tx, mut entry: Entry, content: Content) -> StoreResult<()> {
    if let Some(batch) = &mut tx.own_batch {
        batch.entries.push(entry);
        return Ok(());
    }
    entry.span = extend_span(tx, entry.at)?;
    tx.head = entry.link(&tx.head, tx.key);
    let Entry { chain, seq, at, kind, audit_id, caller, tool, decision, body, mac, span } = &entry;
    let (caller, tool, decision) = (caller.as_deref(), tool.as_deref(), decision.as_deref());
    let (earliest, latest) = span.unzip();
    tx.connection.append(
        "INSERT INTO audit VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)",
        params![
            *seq, chain, *seq, *at, kind, audit_id, caller, tool, decision, body, mac, earliest,
            latest
        ],
    )?;
    if let Some(batch) = &mut tx.index_batch {
        batch.add(&tx.head, entry.audit_id, content);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::StoreLocation;
    use crate::store::{Durability, Store};

    #[tokio::test]
    async fn a_span_has_its_entries_times_whoever_appends_them_and_whatever_is_rolled_back() {
        let folder = tempfile::tempdir().unwrap();
        let location = StoreLocation::Embedded(folder.path().join("store"));
        let stores = [(); 2].map(|()| Store::open(&location).unwrap());
        let (mut random, mut times) = (fastrand::Rng::with_seed(1), Vec::new());
        while times.len() < 6 * SPAN as usize {
            // Spans take turns: one writer, two writers, and one writer that sometimes fails.
            let turn = times.len() / SPAN as usize % 3;
            let store = &stores[usize::from(turn == 1 && random.bool())];
            let fails = turn == 2 && random.bool();
            let batch = Vec::from_iter((0..random.u8(1..90)).map(|_| random.i64(1..1 << 40)));
            times.extend(batch.iter().copied().filter(|_| !fails));
            let written = store.write(Durability::Committed, move |tx| {
                for time in batch {
                    tx.now = Timestamp(time);
                    append_update(tx, "aud", &0)?;
                }
                if fails { Err(damaged()) } else { Ok(()) }
            });
            assert_eq!(written.await.is_err(), fails);
        }
        let query = "SELECT earliest, latest FROM audit WHERE latest IS NOT NULL ORDER BY id";
        let rows = stores[0].read(|tx| tx.rows(query, &[])).await.unwrap();
        let stored = Vec::from_iter(rows.iter().map(|row| [0, 1].map(|it| row.integer(it).ok())));
        let span = |all: &[i64]| [all.iter().min().copied(), all.iter().max().copied()];
        assert_eq!(stored, Vec::from_iter(times.chunks_exact(SPAN as usize).map(span)));
    }
}
