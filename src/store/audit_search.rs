//! Pages of records, each joined with its updates, in either direction. A page costs about the same
//! in a record of any length: names are found in the index, and times by their spans.

use std::collections::BTreeSet;

use super::audit_index::{self, ACTION, Column, indexed};
use super::audit_log::SPAN;
use super::audit_postings::{self, AnyOf, Range, look_up};
use super::sql::{self, Row, damaged, params};
use super::{AuditFilter, AuditRecord, NameFilter, StoreResult, Tx};
use crate::audit::{Action, EntryKind};
use crate::model::{Object, Timestamp};

/// How many entries one page may pass over, so that no search outlasts a statement's time limit.
const MAX_SCANNED: i64 = 2_000_000;
/// How many entries beyond the index are checked for updates to the calls in it.
const MAX_UNINDEXED: i64 = 20_000;
/// How many of a column's values are tried against a part of a name, and how many may match.
const MAX_NAMES: i64 = 10_000;
const MAX_MATCHING_NAMES: usize = 100;
/// How many matches of each condition show which of them is the rarest.
const SAMPLE: usize = 200;
/// The entry `found`, and its updates as JSON with commas between.
const WITH_UPDATES: &str = "SELECT id, kind, body, \
    (SELECT string_agg(later.body, ',' ORDER BY later.id) FROM audit later \
     WHERE later.kind = 'update' AND later.audit_id = found.audit_id) FROM audit found";

/// A place between entries, and the way to read from it.
#[derive(Clone, Copy)]
pub enum Cursor {
    /// Oldest first, from the entry after this one.
    After(i64),
    /// Newest first, from the entry before this one.
    Before(i64),
}

/// Records with their positions, in the cursor's order. An empty page may have a next.
pub struct Page {
    pub records: Vec<(i64, AuditRecord)>,
    pub next: Option<Cursor>,
    /// The number of the newest entry when the page was read.
    pub head: i64,
}

/// A filter, with the way to find its records.
pub struct Search {
    filter: AuditFilter,
    /// What a record's row in the index must meet, the rarest first.
    conditions: Vec<AnyOf>,
    /// The last entry that the index covered when the conditions were made.
    covered: i64,
}

impl Cursor {
    pub fn position(self) -> i64 {
        let (Self::After(position) | Self::Before(position)) = self;
        position
    }

    /// The cursor in the same direction that begins with the entry at `position`.
    pub fn starting_at(self, position: i64) -> Self {
        match self {
            Self::After(_) => Self::After(position - 1),
            Self::Before(_) => Self::Before(position + 1),
        }
    }
}

impl Search {
    pub fn new(tx: &mut Tx, filter: AuditFilter) -> StoreResult<Self> {
        let mut conditions = Vec::new();
        for (wanted, columns) in [
            (&filter.caller, &[Column::Caller][..]),
            (&filter.tool, &[Column::Tool]),
            (&filter.user, &[Column::User]),
            (&filter.tenant, &[Column::Tenant]),
            (&filter.run, &[Column::RunId, Column::RunKey]),
            (&filter.upstream, &[Column::Upstream]),
            (&filter.rule, &[Column::Rule]),
        ] {
            let Some(wanted) = wanted else { continue };
            conditions.extend(condition(tx, wanted, columns)?);
        }
        conditions.extend(filter.status.map(|it| vec![(Column::Status, it.to_string())]));
        conditions.extend(filter.decision.map(|it| vec![(Column::Decision, it.to_string())]));
        if let Some(tenants) = &filter.tenants {
            conditions
                .push(tenants.iter().map(|it| (Column::Tenant, indexed(it).into())).collect());
        }
        if filter.actions && !conditions.is_empty() {
            conditions.push(vec![(Column::Decision, ACTION.to_owned())]);
        }
        let covered = if conditions.is_empty() { 0 } else { audit_index::covered(tx)? };
        if conditions.len() > 1 {
            conditions = rarest_first(tx, conditions, covered)?;
        }
        Ok(Self { filter, conditions, covered })
    }

    /// Reads at most `size` records from the cursor on, and gives those that match.
    pub fn page(&self, tx: &mut Tx, from: Cursor, size: usize) -> StoreResult<Page> {
        let Some(range) = self.next_range(tx, from)? else {
            return Ok(Page { records: Vec::new(), next: None, head: tx.head.seq });
        };
        let kind = if self.filter.actions { EntryKind::Action } else { EntryKind::Call };
        let mut range = range.cut(self.covered);
        let changed = match range.through <= self.covered {
            true => self.changed_since_indexed(tx)?,
            false => None,
        };
        let ids = match (changed, self.conditions.split_first()) {
            (Some(mut ids), Some((rarest, others))) => {
                if !others.is_empty() {
                    let edge = match range.newest_first {
                        true => range.through - MAX_SCANNED,
                        false => range.after + MAX_SCANNED,
                    };
                    range = range.cut(edge);
                }
                ids.retain(|id| range.contains(*id));
                ids.extend(look_up(tx, rarest, others, range, size)?);
                range.first(ids, size)
            }
            _ => {
                // The kind is written into the SQL, since a partial index is not used for a bound value.
                let query = format!(
                    "SELECT id FROM audit WHERE kind = '{kind}' AND id > $1 AND id <= $2 \
                     AND at >= $3 AND at < $4 ORDER BY id {} LIMIT {size}",
                    range.order()
                );
                let (since, until) = self.times();
                integers(tx.rows(&query, params![range.after, range.through, since, until])?)?
            }
        };
        let last = ids.last().copied().filter(|_| ids.len() == size);
        let next = match range.newest_first {
            true => Some(last.unwrap_or(range.after + 1)).filter(|it| *it > 1).map(Cursor::Before),
            false => Some(last.unwrap_or(range.through))
                .filter(|it| *it < tx.head.seq)
                .map(Cursor::After),
        };
        let mut records = read_all(tx, &ids, range)?;
        records.retain(|(_, logged)| self.filter.matches(logged));
        Ok(Page { records, next, head: tx.head.seq })
    }

    fn times(&self) -> (Timestamp, Timestamp) {
        let AuditFilter { since, until, .. } = self.filter;
        (since.unwrap_or(Timestamp(i64::MIN)), until.unwrap_or(Timestamp(i64::MAX)))
    }

    /// The calls whose rows may be out of date, or `None` if there are too many to tell.
    fn changed_since_indexed(&self, tx: &mut Tx) -> StoreResult<Option<BTreeSet<i64>>> {
        let AuditFilter { status, decision, rule, upstream, run, .. } = &self.filter;
        // A held call is decided again, perhaps by other files, but its caller and tool stay.
        let may_change = status.is_some()
            || decision.is_some()
            || [rule, upstream, run].iter().any(|name| name.is_some());
        if !may_change {
            return Ok(Some(BTreeSet::new()));
        }
        let covered = audit_index::covered(tx)?;
        if tx.head.seq - covered > MAX_UNINDEXED {
            return Ok(None);
        }
        let query = "SELECT (SELECT id FROM audit part \
                     WHERE part.audit_id = later.audit_id AND part.kind = 'call' LIMIT 1) \
                     FROM audit later WHERE id > $1 AND id <= $2 AND kind = 'update'";
        let rows = tx.rows(query, params![covered, tx.head.seq])?;
        Ok(Some(rows.iter().filter_map(|row| row.integer(0).ok()).collect()))
    }

    /// The next run of entries that may hold the filter's times. Entries are nearly in the order of
    /// time, but nothing here relies on it: clocks jump.
    fn next_range(&self, tx: &mut Tx, from: Cursor) -> StoreResult<Option<Range>> {
        let head = tx.head.seq;
        let mut range = match from {
            Cursor::After(after) => {
                Range { after: after.clamp(0, head), through: head, newest_first: false }
            }
            Cursor::Before(before) => {
                Range { after: 0, through: before.clamp(1, head + 1) - 1, newest_first: true }
            }
        };
        let AuditFilter { since, until, .. } = self.filter;
        // The newest entries have no span yet.
        let spanned = head - head % SPAN;
        if since.is_none() && until.is_none() {
            return Ok(Some(range).filter(|range| range.after < range.through));
        } else if range.newest_first && range.through > spanned {
            return Ok(Some(Range { after: spanned, ..range }));
        }
        let query = format!(
            "SELECT min(id), max(id) FROM (SELECT id FROM audit WHERE latest IS NOT NULL \
             AND id > $1 AND id < $2 AND latest >= $3 AND earliest < $4 ORDER BY id {} LIMIT $5) spans",
            range.order()
        );
        let (since, until) = self.times();
        let values = params![range.after, range.through + SPAN, since, until, MAX_SCANNED / SPAN];
        let row = tx.row(&query, values)?.ok_or_else(damaged)?;
        let (after, through) = match row.integer(0).ok().zip(row.integer(1).ok()) {
            Some((first, last)) => (first - SPAN, last),
            None => (spanned, head),
        };
        (range.after, range.through) = (range.after.max(after), range.through.min(through));
        Ok(Some(range).filter(|range| range.after < range.through))
    }
}

/// What the index must hold for a name, or `None` if the records themselves must be read.
fn condition(tx: &mut Tx, wanted: &NameFilter, columns: &[Column]) -> StoreResult<Option<AnyOf>> {
    let whole = |name: &str| columns.iter().map(|column| (*column, indexed(name).into())).collect();
    let part = match wanted {
        NameFilter::Whole(name) => return Ok(Some(whole(name))),
        NameFilter::Part(part) => part,
    };
    let mut matching = AnyOf::new();
    for column in columns {
        let Some(names) = audit_postings::values(tx, *column, MAX_NAMES)? else {
            // Among so many, a text that is a whole name is taken for that name.
            let all = Range { after: 0, through: tx.head.seq, newest_first: true };
            let as_whole = whole(part);
            return Ok((!look_up(tx, &as_whole, &[], all, 1)?.is_empty()).then_some(as_whole));
        };
        matching.extend(names.into_iter().filter(|it| wanted.matches(it)).map(|it| (*column, it)));
    }
    Ok((matching.len() <= MAX_MATCHING_NAMES).then_some(matching))
}

/// The rarest condition has the fewest matches, or must go furthest back for a sample of them.
fn rarest_first(tx: &mut Tx, conditions: Vec<AnyOf>, covered: i64) -> StoreResult<Vec<AnyOf>> {
    let all = Range { after: 0, through: covered, newest_first: true };
    let mut ranked = Vec::new();
    for condition in conditions {
        let sample = all.first(look_up(tx, &condition, &[], all, SAMPLE)?, SAMPLE);
        ranked.push((sample.len(), sample.last().copied(), condition));
    }
    ranked.sort();
    Ok(ranked.into_iter().map(|(.., condition)| condition).collect())
}

fn integers(rows: Vec<Row>) -> StoreResult<Vec<i64>> {
    rows.iter().map(|row| row.integer(0)).collect()
}

fn read_all(tx: &mut Tx, ids: &[i64], range: Range) -> StoreResult<Vec<(i64, AuditRecord)>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let ids = sql::numbers(ids.iter().copied());
    let query = format!(
        "{WITH_UPDATES} WHERE id IN ({ids}) AND kind <> 'update' ORDER BY id {}",
        range.order()
    );
    tx.rows(&query, &[])?.iter().map(|row| Ok((row.integer(0)?, read(row)?))).collect()
}

fn read(row: &Row) -> StoreResult<AuditRecord> {
    if row.text(1)? == EntryKind::Action.name() {
        return Ok(AuditRecord::Action(row.json(2)?));
    }
    let mut fields: Object = row.json(2)?;
    let updates = format!("[{}]", row.optional_text(3).unwrap_or_default());
    fields.extend(serde_json::from_str::<Vec<Object>>(&updates)?.into_iter().flatten());
    Ok(AuditRecord::Call(serde_json::from_value(fields.into())?))
}

pub fn by_id(tx: &mut Tx, audit_id: &str) -> StoreResult<Option<AuditRecord>> {
    let query = format!("{WITH_UPDATES} WHERE audit_id = $1 AND kind <> 'update'");
    tx.row(&query, params![audit_id])?.as_ref().map(read).transpose()
}

/// What was done to these tickets, oldest first. The record keeps it longer than a ticket lasts.
pub fn actions_on(tx: &mut Tx, tickets: &[String]) -> StoreResult<Vec<Action>> {
    if tickets.is_empty() {
        return Ok(Vec::new());
    }
    let indexed = sql::numbers(audit_postings::all_with(tx, Column::Ticket, tickets)?);
    let covered = audit_index::covered(tx)?;
    let query = format!(
        "SELECT body, id FROM audit WHERE id IN ({indexed}) AND id <= {covered} \
         UNION ALL SELECT body, id FROM audit \
         WHERE kind = 'action' AND id > {covered} AND body LIKE '%apr_%' ORDER BY id"
    );
    let rows = tx.rows(&query, &[])?;
    let actions = rows.iter().filter_map(|row| row.json::<Action>(0).ok());
    Ok(actions.filter(|action| tickets.contains(&action.target)).collect())
}

#[cfg(test)]
mod tests;
