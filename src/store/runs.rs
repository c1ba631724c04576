//! What each run has called and been labelled with.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::sql::{json, params, storable};
use super::{Locks, StoreResult, Tx, prompts, spends, vouched};
use crate::model::{Caller, Timestamp};
use crate::policy::History;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunOwner {
    pub caller: String,
    pub user_id: Option<String>,
    pub tenant_id: Option<String>,
}

#[derive(Serialize)]
pub struct RunSummary {
    pub id: String,
    #[serde(flatten)]
    pub owner: RunOwner,
    #[serde(flatten)]
    pub history: History,
}

pub fn history(tx: &mut Tx, run: &str) -> StoreResult<History> {
    let mut history = History::default();
    for row in
        tx.rows("SELECT kind, name FROM runs WHERE run = $1 AND ends > $2", params![run, tx.now])?
    {
        add(&mut history, row.text(0)?, row.text(1)?);
    }
    Ok(history)
}

/// Notes a call and the labels that it brings. Each is kept until `ends` or the next whole second,
/// so that a busy run writes its rows once a second.
pub fn extend(
    tx: &mut Tx,
    run: &str,
    caller: &Caller,
    tool: &str,
    labels: &[String],
    ends: Timestamp,
) -> StoreResult<()> {
    let labels = labels.iter().map(|label| ("label", label.as_str()));
    note(tx, run, caller, labels.chain([("called", tool)]), ends)
}

/// Notes that the tool gave the run untrusted content.
pub fn note_untrusted(
    tx: &mut Tx,
    run: &str,
    caller: &Caller,
    tool: &str,
    ends: Timestamp,
) -> StoreResult<()> {
    note(tx, run, caller, [("untrusted", tool)], ends)
}

fn note<'a>(
    tx: &mut Tx,
    run: &str,
    caller: &Caller,
    rows: impl IntoIterator<Item = (&'a str, &'a str)>,
    ends: Timestamp,
) -> StoreResult<()> {
    let ends = Timestamp(ends.0.saturating_add(999) / 1000 * 1000);
    for (kind, name) in rows {
        if !tx.cache.runs.insert((ends, [run, kind, name].join(" "))) {
            continue;
        }
        let (user_id, tenant_id) = (caller.user.clone(), caller.tenant.clone());
        let owner = json(&RunOwner { caller: caller.id.clone(), user_id, tenant_id })?;
        if let Some(batch) = tx.own_batch.as_mut().filter(|batch| batch.locks == Locks::None) {
            batch.run_notes.push((run.into(), kind.into(), storable(name).into(), ends.0, owner));
            continue;
        }
        let statement = match tx.connection.is_postgres() {
            true => "SELECT note_run($1, $2, $3, $4, $5)",
            false => {
                "INSERT INTO runs VALUES ($1, $2, $3, $4, $5) ON CONFLICT (run, kind, name) \
                 DO UPDATE SET ends = excluded.ends WHERE runs.ends < excluded.ends"
            }
        };
        tx.send(statement, params![run, kind, name, ends, &owner])?;
    }
    Ok(())
}

pub fn list(tx: &mut Tx) -> StoreResult<Vec<RunSummary>> {
    let mut runs = BTreeMap::new();
    for row in
        tx.rows("SELECT run, owner, kind, name FROM runs WHERE ends > $1", params![tx.now])?
    {
        let id = row.text(0)?.to_owned();
        let new = RunSummary { id: id.clone(), owner: row.json(1)?, history: History::default() };
        add(&mut runs.entry(id).or_insert(new).history, row.text(2)?, row.text(3)?);
    }
    Ok(runs.into_values().collect())
}

/// Forgets a run's labels, calls and vouched values, and what it has spent of limits that count by run.
pub fn clear(tx: &mut Tx, run: &str) -> StoreResult<()> {
    tx.send("DELETE FROM runs WHERE run = $1", params![run])?;
    vouched::clear(tx, run)?;
    prompts::clear(tx, run)?;
    spends::clear_buckets(tx, run)
}

fn add(history: &mut History, kind: &str, name: &str) {
    let names = match kind {
        "label" => &mut history.labels,
        "untrusted" => &mut history.untrusted,
        _ => &mut history.called,
    };
    names.insert(name.to_owned());
}
