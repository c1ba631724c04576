//! Ties the replicas' chains into the root chain: it moves their batches there, in bulk and in one
//! order. Calls never wait for it. A proxy does it once a second, and a reader before it reads.

use std::sync::Once;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::audit_index_batches::Content;
use super::sql::{damaged, params};
use super::untied::{Page, StoredHead, Untied};
use super::{Store, StoreResult, Tx, audit_log};
use crate::audit::Broken;

/// This many chains stay in the note. Of any more, those that have long been silent are forgotten.
const CHAINS_KEPT: usize = 32;
const FORGET_AFTER: Duration = Duration::from_secs(15 * 60);
/// What is not tied in this time is left for the next process.
const WAIT_AT_EXIT: Duration = Duration::from_secs(1);
const WAITING: &str = "SELECT max(id), (has_table_privilege('audit_batches', 'DELETE') \
    AND NOT pg_is_in_recovery() AND current_setting('default_transaction_read_only') = 'off')::int \
    FROM audit_batches";

impl Store {
    /// Makes the root chain hold every entry that is committed by now. If it cannot, the root chain is
    /// still right as far as it goes, so that is only a warning.
    pub async fn tie(&self) {
        if let Err(why) = self.try_tie().await {
            tracing::warn!("the record's newest entries may not be shown yet: {why}");
        }
    }

    /// As [`Self::tie`], for a process that is about to end, if it has recorded anything.
    pub async fn tie_before_exit(&self) {
        if self.has_appended.swap(false, Ordering::Relaxed) {
            let _ = tokio::time::timeout(WAIT_AT_EXIT, self.try_tie()).await;
        }
    }

    async fn try_tie(&self) -> StoreResult<()> {
        if !self.has_replicas() {
            return Ok(());
        }
        let row = self.scan(|tx| tx.row(WAITING, &[])?.ok_or_else(damaged)).await?;
        let Ok(newest) = row.integer(0) else { return Ok(()) };
        if row.integer(1)? == 0 {
            static WARNED: Once = Once::new();
            WARNED.call_once(|| {
                tracing::warn!(
                    "this account cannot write, so the record's newest entries are shown only once \
                     a proxy has tied them into the root chain"
                );
            });
            return Ok(());
        }
        while self.write_root_chain(tie_page).await?.is_some_and(|reached| reached < newest) {}
        Ok(())
    }
}

/// Ties the oldest batches. If more wait, it gives the id of the last that it took.
fn tie_page(tx: &mut Tx) -> StoreResult<Option<i64>> {
    let mut untied = Untied::begin(tx)?;
    let mut page = untied.next_page(tx)?;
    let forgotten = if page.entries.is_empty() { Vec::new() } else { forget(tx, &mut untied) };
    if let Some(broken) = page.reports.first().and_then(Broken::reported_by) {
        tracing::error!("the record was tampered with: {broken}");
    }
    append(tx, &mut page)?;
    let ids = |ids: &[i64]| format!("{ids:?}").replace('[', "{").replace(']', "}");
    let rows = "FROM audit_batches WHERE id = ANY ($1::bigint[])";
    if !page.refused_ids.is_empty() {
        let keep = format!("INSERT INTO audit_refused SELECT * {rows}");
        tx.send(&keep, params![&ids(&page.refused_ids)])?;
    }
    tx.send(&format!("DELETE {rows}"), params![&ids(&page.ids)])?;
    for chain in page.lost_chains.iter().chain(&forgotten) {
        tx.send("DELETE FROM audit_heads WHERE chain = $1", params![chain])?;
    }
    tx.send("DELETE FROM audit_tied", &[])?;
    tx.send("INSERT INTO audit_tied VALUES ($1)", params![&untied.sealed_note(tx.key)?])?;
    Ok(page.ids.last().copied().filter(|_| !page.is_last))
}

/// Appends the page's entries to the root chain, and then its reports of damage.
pub(super) fn append(tx: &mut Tx, page: &mut Page) -> StoreResult<()> {
    page.entries.drain(..).try_for_each(|entry| audit_log::append(tx, entry, Content::Unknown))?;
    page.reports.iter().try_for_each(|report| audit_log::append_action(tx, report))
}

/// Takes the longest silent chains out of the note, and gives their names.
fn forget(tx: &Tx, untied: &mut Untied) -> Vec<String> {
    let is_over = |StoredHead { place, seen, .. }: &&StoredHead| {
        *seen < tx.now - FORGET_AFTER
            && untied.reached.get(&place.chain) == Some(&place.seq)
            && !untied.has_advanced(&place.chain)
    };
    let oldest = untied.heads.iter().rev().skip(CHAINS_KEPT);
    let chains = Vec::from_iter(oldest.filter(is_over).map(|head| head.place.chain.clone()));
    for chain in &chains {
        untied.reached.remove(chain);
    }
    chains
}
