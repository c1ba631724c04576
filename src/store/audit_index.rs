//! The record's search index: for each record, the values that filters take.
//!
//! It is filled in batches after the entries are committed, so no call waits for it and a
//! record of any age gets one. It only proposes records: a search reads them, and the entries that
//! the index does not cover yet, from the record itself.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde::Deserialize;
use tokio::time::Instant;

use super::audit_index_batches::NextBatch;
use super::audit_postings::{self, Postings, Range};
use super::sql::{self, Row, damaged, params, storable};
use super::{Durability, Store, StoreResult, Tx, archive, audit_log};
use crate::audit::{Entry, EntryKind, Head};
use crate::model::named;
use crate::model::text::shorten;
use crate::model::tree::Text;

/// Fewer new entries than this are left for searches to read, so that an idle store is not written.
pub(super) const MIN_BATCH: i64 = 200;
/// More entries than this take long enough to index that the wait is announced.
const LONG_BACKLOG: i64 = 200_000;
/// PostgreSQL refuses an index entry of more than about 2,700 bytes.
const MAX_VALUE_BYTES: usize = 1024;
/// Stands in the `decision` column of an operator's action.
pub(super) const ACTION: &str = "action";

named! {
    pub enum Column {
        Caller = "caller",
        Tool = "tool",
        User = "user_id",
        Tenant = "tenant_id",
        RunId = "run_id",
        RunKey = "run_key",
        Upstream = "upstream",
        Rule = "rule",
        Status = "status",
        Decision = "decision",
        Ticket = "ticket",
    }
}

/// One record's value in each [`Column`].
#[derive(Default, PartialEq)]
pub struct IndexRow([Option<String>; Column::NAMES.len()]);

/// The fields of an entry's body that are indexed.
#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
struct Fields<'a> {
    caller: Option<Text<'a>>,
    tool_name: Option<Text<'a>>,
    user_id: Option<Text<'a>>,
    tenant_id: Option<Text<'a>>,
    run_id: Option<Text<'a>>,
    context: Option<RunKey<'a>>,
    upstream: Option<Text<'a>>,
    rule: Option<Text<'a>>,
    status: Option<Text<'a>>,
    decision: Option<Text<'a>>,
    action: Option<Text<'a>>,
    target: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct RunKey<'a> {
    #[serde(borrow)]
    run: Option<Text<'a>>,
}

/// What indexing reads of an entry.
struct Indexed<'a> {
    id: i64,
    kind: &'a str,
    audit_id: &'a str,
    body: &'a str,
}

/// What the entries after `after` add to the index.
#[derive(Default)]
pub(super) struct Batch {
    pub after: i64,
    pub first: Head,
    pub last: Head,
    pub postings: Postings,
    /// The audit ids of the records that have yet to be read and filed.
    pub unread: BTreeSet<String>,
}

impl IndexRow {
    pub fn get(&self, column: Column) -> Option<&str> {
        self.0[column as usize].as_deref()
    }

    pub(super) fn set(&mut self, column: Column, value: Option<&str>) {
        self.0[column as usize] = value.map(String::from);
    }

    pub(super) fn values(&self) -> impl Iterator<Item = (Column, &str)> {
        Column::NAMES.iter().filter_map(|(_, column)| Some((*column, self.get(*column)?)))
    }

    /// Applies one entry. An update holds either a whole record or only what its outcome changes.
    /// A damaged body adds nothing, and is left for `audit verify` to name.
    fn apply(&mut self, body: &str) {
        let it: Fields = serde_json::from_str(body).unwrap_or_default();
        let value = |text: Option<Text>| text.map(|Text(text)| indexed(&text).into_owned());
        if it.action.is_some() {
            self.set(Column::Decision, Some(ACTION));
            self.0[Column::Tenant as usize] = value(it.tenant_id);
            self.0[Column::Ticket as usize] =
                value(it.target.filter(|Text(target)| target.starts_with("apr_")));
        } else if it.caller.is_some() {
            let run_key = it.context.and_then(|context| context.run);
            let Fields { caller, tool_name, user_id, tenant_id, run_id, .. } = it;
            let Fields { upstream, rule, status, decision, .. } = it;
            let values = [
                caller, tool_name, user_id, tenant_id, run_id, run_key, upstream, rule, status,
                decision, None,
            ];
            self.0 = values.map(value);
        } else if it.status.is_some() {
            self.0[Column::Status as usize] = value(it.status);
        }
    }
}

/// A value as the index holds it.
pub(super) fn indexed(value: &str) -> Cow<'_, str> {
    match shorten(value, MAX_VALUE_BYTES) {
        Cow::Borrowed(whole) => storable(whole),
        Cow::Owned(start) => storable(&start).into_owned().into(),
    }
}

/// The number of the last entry that the index covers. It is zero if that entry is no longer in the
/// chain, since the rows may then describe other entries.
pub(super) fn covered(tx: &mut Tx) -> StoreResult<i64> {
    let query = "SELECT seq, (SELECT count(*) FROM audit \
                 WHERE audit.id = noted.seq AND audit.mac = noted.mac) FROM audit_indexed noted";
    let Some(row) = tx.row(query, &[])? else { return Ok(0) };
    let seq = row.integer(0)?;
    Ok(if row.integer(1)? > 0 || seq <= archive::last_archived(tx)?.seq { seq } else { 0 })
}

/// The rows of the records that begin among `entries`, and the audit ids of the earlier calls that
/// `entries` update.
fn rows_of<'a>(
    entries: impl Iterator<Item = Indexed<'a>>,
) -> (Vec<(i64, &'a str, IndexRow)>, BTreeSet<&'a str>) {
    let (mut rows, mut places, mut earlier) = (Vec::new(), HashMap::new(), BTreeSet::new());
    for Indexed { id, kind, audit_id, body } in entries {
        if kind != EntryKind::Update.name() {
            places.insert(audit_id, rows.len());
            rows.push((id, audit_id, IndexRow::default()));
        }
        match places.get(audit_id) {
            Some(place) => rows[*place].2.apply(body),
            None => _ = earlier.insert(audit_id),
        }
    }
    (rows, earlier)
}

/// The row of one record, from its entries up to `through`. `None` if it has been archived.
fn row_of(tx: &mut Tx, audit_id: &str, through: i64) -> StoreResult<Option<(i64, IndexRow)>> {
    let mut entries =
        tx.rows("SELECT id, kind, body FROM audit WHERE audit_id = $1", params![audit_id])?;
    entries.retain(|entry| entry.integer(0).is_ok_and(|id| id <= through));
    entries.sort_by_key(|entry| entry.integer(0).unwrap_or_default());
    let begins = |entry: &&Row| entry.optional_text(1) != Some(EntryKind::Update.name());
    let Some(first) = entries.first().filter(begins) else { return Ok(None) };
    let mut row = IndexRow::default();
    entries.iter().for_each(|entry| row.apply(entry.optional_text(2).unwrap_or_default()));
    Ok(Some((first.integer(0)?, row)))
}

/// Makes the next batch from the record, of at most `count` entries.
fn read_batch(tx: &mut Tx, count: i64) -> StoreResult<Option<Batch>> {
    let after = covered(tx)?;
    let query = "SELECT id, kind, audit_id, body FROM audit WHERE id > $1 ORDER BY id LIMIT $2";
    let entries = tx.rows(query, params![after, count])?;
    let Some((first, last)) = entries.first().zip(entries.last()) else { return Ok(None) };
    let mut head = |entry: &Row| -> StoreResult<Head> {
        let seq = entry.integer(0)?;
        let row = tx.row("SELECT mac FROM audit WHERE id = $1", params![seq])?;
        Ok(Head { seq, mac: row.ok_or_else(damaged)?.optional_text(0).unwrap_or_default().into() })
    };
    let (first, last) = (head(first)?, head(last)?);
    let (rows, earlier) = rows_of(entries.iter().map(|entry| {
        let [kind, audit_id, body] =
            [1, 2, 3].map(|it| entry.optional_text(it).unwrap_or_default());
        Indexed { id: entry.integer(0).unwrap_or_default(), kind, audit_id, body }
    }));
    let mut postings = Postings::default();
    rows.iter().for_each(|(id, _, row)| postings.file(*id, row.values()));
    let unread = earlier.into_iter().map(String::from).collect();
    complete(tx, Batch { after, first, last, postings, unread }).map(Some)
}

/// Reads and files the batch's `unread` records.
fn complete(tx: &mut Tx, mut batch: Batch) -> StoreResult<Batch> {
    for audit_id in std::mem::take(&mut batch.unread) {
        if let Some((id, row)) = row_of(tx, &audit_id, batch.last.seq)? {
            batch.postings.file(id, row.values());
        }
    }
    Ok(batch)
}

/// Saves the batch, unless another process has indexed, archived or replaced its entries meanwhile.
fn save(tx: &mut Tx, Batch { after, first, last, postings, .. }: Batch) -> StoreResult<()> {
    if covered(tx)? != after
        || !audit_log::contains_head(tx, &first)?
        || !audit_log::contains_head(tx, &last)?
    {
        return Ok(());
    }
    postings.save(tx)?;
    tx.send("DELETE FROM audit_indexed", &[])?;
    tx.send("INSERT INTO audit_indexed VALUES ($1, $2)", params![last.seq, &last.mac])
}

impl Store {
    /// Brings the index up to date, or as far as it gets in `time`.
    pub async fn update_index(&self, time: Duration) -> StoreResult<()> {
        let started = Instant::now();
        let progress = || self.read(|tx| Ok((covered(tx)?, tx.head.seq)));
        let (mut covered, mut head) = progress().await?;
        let count = head - covered;
        if count > LONG_BACKLOG {
            tracing::warn!("indexing {count} entries of the record; filters are slow until then");
        }
        while head - covered >= MIN_BATCH
            && started.elapsed() < time
            && self.index_batch(covered).await?
        {
            (covered, head) = progress().await?;
        }
        Ok(())
    }

    /// Gives whether there was anything to index.
    async fn index_batch(&self, covered: i64) -> StoreResult<bool> {
        // No call waits for the root chain's lock, and under it no two replicas make the same batch.
        if self.has_replicas() {
            let index = |tx: &mut Tx| {
                read_batch(tx, audit_log::PAGE)?.map(|batch| save(tx, batch)).transpose()
            };
            return Ok(self.write_root_chain(index).await?.is_some());
        }
        let gathered = self.index_batches.lock().take(covered);
        let next = move |tx: &mut Tx| match gathered {
            NextBatch::Gathered(batch) => complete(tx, *batch).map(Some),
            NextBatch::Unread(count) => read_batch(tx, count),
        };
        let Some(batch) = self.scan(next).await? else { return Ok(false) };
        self.write(Durability::Committed, move |tx| save(tx, batch)).await.map(|()| true)
    }
}

/// The first record among `entries` whose row is missing or wrong, and so would escape a search.
pub fn first_misfiled(tx: &mut Tx, entries: &[(i64, Entry)]) -> StoreResult<Option<i64>> {
    let through = covered(tx)?;
    let entries = entries.iter().take_while(|(id, _)| *id <= through);
    let (rows, _) = rows_of(entries.map(|(id, Entry { kind, audit_id, body, .. })| Indexed {
        id: *id,
        kind,
        audit_id,
        body,
    }));
    let (Some((first, ..)), Some((last, ..))) = (rows.first(), rows.last()) else {
        return Ok(None);
    };
    let stored = audit_postings::rows(tx, *first..=*last)?;
    for (id, audit_id, row) in &rows {
        // Until a call has ended for good, an update may lie beyond these entries.
        let is_final = !matches!(row.get(Column::Status), Some("unknown" | "approval_required"));
        if is_final && stored.get(id) == Some(row) {
            continue;
        }
        let latest = row_of(tx, audit_id, through)?.map(|(_, row)| row).unwrap_or_default();
        if *stored.get(id).unwrap_or(&IndexRow::default()) != latest {
            return Ok(Some(*id));
        }
    }
    Ok(None)
}

/// The rows of the newest calls as they began, newest first: at most `limit`, of any of the `tenants`.
pub fn newest(tx: &mut Tx, tenants: Option<&[String]>, limit: i64) -> StoreResult<Vec<IndexRow>> {
    let condition = match tenants {
        None => "id > 0".to_owned(),
        Some(tenants) => {
            let through = covered(tx)?;
            let any_of = tenants.iter().map(|it| (Column::Tenant, indexed(it).into())).collect();
            let range = Range { after: 0, through, newest_first: true };
            let mut ids = audit_postings::look_up(tx, &any_of, &[], range, limit as usize)?;
            ids.extend(through.max(tx.head.seq - audit_log::PAGE)..=tx.head.seq);
            format!("id IN ({})", sql::numbers(ids))
        }
    };
    let query = format!(
        "SELECT body FROM audit WHERE {condition} AND kind = 'call' ORDER BY id DESC LIMIT $1"
    );
    let mut rows = Vec::new();
    for entry in tx.rows(&query, params![limit])? {
        let mut row = IndexRow::default();
        row.apply(entry.optional_text(0).unwrap_or_default());
        let is_own = |tenant: &String| Some(tenant.as_str()) == row.get(Column::Tenant);
        if tenants.is_none_or(|all| all.iter().any(is_own)) {
            rows.push(row);
        }
    }
    Ok(rows)
}
