//! Whole stores: backing one up, restoring one, and moving one. All three are one copy, table by
//! table, in one transaction at each end.

use std::path::Path;

use super::connection::Connection;
use super::pending_kills::PendingKills;
use super::sql::{Access, Param, Row, params};
use super::transaction::InitialState;
use super::{
    Durability, Store, StoreError, StoreResult, Tx, archive, audit_log, format, key_file,
    processes, sync_folder_of, tie, untied,
};
use crate::audit::{Action, Broken, Verifier};
use crate::model::StoreKey;
use crate::snapshot::StoreLocation;

/// Each table with its primary key, whose columns come first, and how many rows to read at once.
/// `processes` and `letters` are left behind, and `revisions` belongs to the store that it is in.
/// The record's index is made again where it is needed.
const TABLES: [(&str, &str, usize); 17] = [
    ("settings", "name", 1000),
    ("audit", "id", 1000),
    ("kills", "subject", 1000),
    ("grants", "caller, tool", 1000),
    ("tickets", "id", 32),
    ("spends", "bucket, at, audit_id", 1000),
    ("totals", "bucket", 1000),
    ("claims", "scope", 32),
    ("runs", "run, kind, name", 1000),
    ("outbox", "id", 1000),
    ("credentials", "name", 1000),
    ("handles", "owner, id, kind, upstream", 128),
    ("restored_values", "owner, id, kind", 128),
    ("sign_ins", "kind, id", 128),
    ("vouched", "run, id, ticket", 1000),
    ("prompts", "run, id", 32),
    ("host_calls", "event, id", 128),
];
/// The tables that the first format lacks, each with the format that brought it.
const LATER_TABLES: [(&str, i64); 6] = [
    ("handles", 2),
    ("restored_values", 2),
    ("sign_ins", 3),
    ("vouched", 5),
    ("prompts", 5),
    ("host_calls", 6),
];
/// PostgreSQL may have one fact about a run in several rows.
const DISTINCT_RUNS: &str = "(SELECT run, kind, name, max(ends) AS ends, max(owner) AS owner \
                             FROM runs GROUP BY run, kind, name) runs";
const SYNCED: Access = Access::Write(Durability::Synced);

/// Why an embedded store's contents go into another store.
#[derive(Clone, Copy, PartialEq)]
pub enum CopyKind {
    /// The source is closed for good.
    Move,
    /// The source is old, so what it permits may have been used since.
    Restore,
}

impl Store {
    /// Writes the store as of one moment to a new file, which is an embedded store without its
    /// key. Calls go on meanwhile. Gives the number of the last entry.
    pub fn back_up(&self, file: &Path) -> StoreResult<i64> {
        if file.try_exists()? {
            return Err(StoreError(format!("{} exists already", file.display())));
        }
        // The file gets its name only when it is whole.
        let folder = tempfile::tempdir_in(file.parent().unwrap_or(Path::new(".")))?;
        let draft = folder.path().join("backup");
        let last = super::on_own_thread(|| {
            let mut source = Connection::open(&self.location())?.with_long_timeouts();
            let mut target = format::open(&StoreLocation::Embedded(draft.clone()))?;
            let initial = InitialState::begin(&mut source, Access::Read)?;
            target.begin(SYNCED)?;
            copy(&mut source, &mut target)?;
            // The copy has one chain, so what waits in the replicas' chains is tied there.
            let copied = InitialState::read(&mut target)?;
            let mut backup = Tx::new(&mut target, self.key(), copied);
            untied::for_each_page(&mut Tx::new(&mut source, self.key(), initial), |mut page| {
                tie::append(&mut backup, &mut page)
            })?;
            let last = backup.head.seq;
            target.commit()?;
            // A backup is one file, with no journal beside it.
            target.rows("PRAGMA journal_mode = DELETE", &[]).map(|_| last)
        })?;
        std::fs::rename(draft, file)?;
        sync_folder_of(file)?;
        Ok(last)
    }

    /// Fills the unused store at `location` from the embedded store or backup in `file`.
    /// If the chain in `file` is broken, nothing is copied unless `even_if_broken`.
    pub fn fill(
        location: &StoreLocation,
        file: &Path,
        kind: CopyKind,
        even_if_broken: bool,
        by: &str,
    ) -> StoreResult<Result<(), Broken>> {
        let origin = StoreLocation::Embedded(file.to_owned());
        if !file.is_file() {
            return Err(StoreError(format!("there is no file {}", file.display())));
        }
        if matches!(location, StoreLocation::Embedded(own) if own.canonicalize().ok() == file.canonicalize().ok())
        {
            let advice = "first set `store` to where it should go";
            return Err(StoreError(format!("{} is the store itself; {advice}", file.display())));
        }
        super::on_own_thread(|| {
            let (mut source, key) = begin_source(&origin, location, kind)
                .map_err(|why| StoreError(format!("{origin} cannot be taken: {why}")))?;
            let initial = InitialState::read(&mut source)?;
            let mut taken = Tx::new(&mut source, &key, initial);
            if !even_if_broken && let Err(broken) = verify(&mut taken)? {
                return Ok(Err(broken));
            }
            PendingKills::beside(file)?.apply(&mut taken, SYNCED)?;
            let mut target = begin_target(location, &key)
                .map_err(|why| StoreError(format!("{location} cannot be filled: {why}")))?;
            copy(&mut source, &mut target)?;
            let initial = InitialState::read(&mut target)?;
            finish_copy(&mut Tx::new(&mut target, &key, initial), kind, &origin, by)?;
            target.commit()?;
            if kind == CopyKind::Move {
                source
                    .send("UPDATE revisions SET moved_to = $1", params![&location.to_string()])?;
            }
            Ok(Ok(source.commit()?))
        })
    }
}

fn begin_source(
    origin: &StoreLocation,
    destination: &StoreLocation,
    kind: CopyKind,
) -> StoreResult<(Connection, StoreKey)> {
    // The source keeps its format, so that the version which made a backup can still restore it.
    let mut source = Connection::open(origin)?;
    if !source.has_tables()? {
        return Err(StoreError("it is not a store".into()));
    }
    let initial = InitialState::begin(&mut source, SYNCED)?;
    let sealed = key_file::sealed_key(&mut source)?.unwrap_or_default();
    let key = key_file::unlock(destination, &sealed)?;
    if kind == CopyKind::Move {
        require_no_process(&mut Tx::new(&mut source, &key, initial))?;
    }
    Ok((source, key))
}

fn verify(tx: &mut Tx) -> StoreResult<Result<(), Broken>> {
    let mut verifier = Verifier::new(tx.key, &[]);
    verifier.skip_to(archive::last_archived(tx)?);
    let mut position = i64::MIN;
    loop {
        let page = audit_log::entries_after(tx, position)?;
        let Some((last, _)) = page.last() else { return Ok(verifier.finish().map(drop)) };
        position = *last;
        if let Err(broken) = page.into_iter().try_for_each(|(_, entry)| verifier.next(entry)) {
            return Ok(Err(broken));
        }
    }
}

fn begin_target(location: &StoreLocation, key: &StoreKey) -> StoreResult<Connection> {
    let mut target = format::open(location)?.with_long_timeouts();
    let initial = InitialState::begin(&mut target, SYNCED)?;
    let mut has_record = initial.head.seq != 0;
    let mut tx = Tx::new(&mut target, key, initial);
    untied::for_each_page(&mut tx, |page| {
        has_record |= !page.ids.is_empty();
        Ok(())
    })?;
    if has_record {
        return Err(StoreError("it has a record of its own; use an empty one".into()));
    }
    require_no_process(&mut tx)?;
    Ok(target)
}

fn copy(source: &mut Connection, target: &mut Connection) -> StoreResult<()> {
    let marks = |count: usize| (1..=count).map(|n| format!("${n}")).collect::<Vec<_>>().join(", ");
    let format = format::read(source)?;
    for (table, key, page) in TABLES {
        target.send(&format!("DELETE FROM {table}"), &[])?;
        if LATER_TABLES.iter().any(|(later, since)| *later == table && format < *since) {
            continue;
        }
        let key_length = key.split(',').count();
        let order = format!("ORDER BY {key} LIMIT {page}");
        let from = if table == "runs" { DISTINCT_RUNS } else { table };
        let rest = format!("SELECT * FROM {from} WHERE ({key}) > ({}) {order}", marks(key_length));
        let mut rows = source.rows(&format!("SELECT * FROM {from} {order}"), &[])?;
        while let Some(last) = rows.last() {
            let insert = format!("INSERT INTO {table} VALUES ({})", marks(last.0.len()));
            rows.iter()
                .try_for_each(|row| target.send(&insert, &values(row).collect::<Vec<_>>()))?;
            rows = source.rows(&rest, &values(last).take(key_length).collect::<Vec<_>>())?;
        }
    }
    Ok(())
}

fn values(row: &Row) -> impl Iterator<Item = Param<'_>> {
    (0..row.0.len()).map(|at| row.integer(at).map_or(row.optional_text(at).into(), Param::from))
}

fn require_no_process(tx: &mut Tx) -> StoreResult<()> {
    match processes::list(tx)?.into_iter().find(|(_, running)| *running) {
        Some((process, _)) => Err(StoreError(format!(
            "`{}` is using it, as process {} on {}; stop that first",
            process.command, process.pid, process.host
        ))),
        None => Ok(()),
    }
}

fn finish_copy(tx: &mut Tx, kind: CopyKind, origin: &StoreLocation, by: &str) -> StoreResult<()> {
    if kind == CopyKind::Restore {
        tx.send("DELETE FROM grants", &[])?;
        tx.send("DELETE FROM tickets WHERE state IN ('pending', 'approved')", &[])?;
        tx.send("DELETE FROM outbox", &[])?;
        tx.send("DELETE FROM vouched", &[])?;
        tx.send("DELETE FROM prompts", &[])?;
        // A sign-in may have been ended since. A client's registration grants nothing, and stays.
        tx.send(
            "DELETE FROM sign_ins WHERE kind NOT IN ('client', 'registration', 'signed out')",
            &[],
        )?;
    }
    let action = if kind == CopyKind::Move { "move_store" } else { "restore_store" };
    audit_log::append_action(tx, &Action::new(by, action, &origin.to_string(), tx.now))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_table_is_copied_or_left_on_purpose() {
        let folder = tempfile::tempdir().unwrap();
        let mut store = format::open(&StoreLocation::Embedded(folder.path().join("db"))).unwrap();
        for row in store.rows("SELECT name FROM sqlite_master WHERE type = 'table'", &[]).unwrap() {
            let name = row.text(0).unwrap();
            let copied = TABLES.iter().any(|(table, ..)| *table == name);
            let left = ["audit_indexed", "audit_postings", "letters", "processes", "revisions"];
            assert!(copied || left.contains(&name), "{name}");
        }
    }
}
