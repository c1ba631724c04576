//! The search index's next batches, gathered as this process appends to the embedded store's record.
//! Indexing those entries then needs no reading or parsing of them.
//!
//! The batches are only a shortcut. Entries that none of them covers are read from the record.

use std::collections::HashMap;

use super::audit_index::{Batch, Column, MIN_BATCH, indexed};
use super::audit_log::PAGE;
use crate::audit::{Head, Record, Status};

/// A process that never indexes stops gathering at this many.
const MAX_BATCHES: usize = 64;

/// What an entry holds, as far as its writer knows without parsing it.
#[derive(Clone, Copy)]
pub enum Content<'a> {
    Call(&'a Record),
    Outcome(Status),
    Unknown,
}

/// Batches of committed entries, oldest first.
#[derive(Default)]
pub struct GatheredBatches(Vec<OpenBatch>);

/// A batch of the entries up to the head of the chain.
pub struct OpenBatch {
    batch: Batch,
    /// The entry of each call in this batch that has no outcome yet, by its audit id.
    running: HashMap<String, i64>,
}

impl GatheredBatches {
    /// Gives the batch that a transaction goes on with. If it fails, the batch is lost with its entries.
    pub fn resume(&mut self, head: &Head) -> Option<OpenBatch> {
        let unfinished = self.0.pop_if(|it| it.entries() < PAGE && it.batch.last == *head);
        unfinished.or_else(|| {
            // Another process has appended. So short a batch would not be worth its commit.
            self.0.pop_if(|it| it.entries() < MIN_BATCH);
            let batch = Batch { after: head.seq, last: head.clone(), ..Batch::default() };
            (self.0.len() < MAX_BATCHES).then(|| OpenBatch { batch, running: HashMap::new() })
        })
    }

    pub fn committed(&mut self, batch: OpenBatch) {
        self.0.push(batch);
    }

    /// The batch that follows the entry `covered`, or else how many entries to read from the record.
    pub fn take(&mut self, covered: i64) -> Result<Batch, i64> {
        self.0.retain(|it| it.batch.after >= covered && it.entries() > 0);
        match self.0.first().map(|next| next.batch.after - covered) {
            Some(0) => Ok(self.0.remove(0).batch),
            gap => Err(gap.map_or(PAGE, |gap| gap.min(PAGE))),
        }
    }
}

impl OpenBatch {
    /// Adds the entry at `head`.
    pub fn add(&mut self, head: &Head, audit_id: String, content: Content) {
        if self.entries() == 0 {
            self.batch.first = head.clone();
        }
        let Batch { last, postings, unread, .. } = &mut self.batch;
        last.seq = head.seq;
        last.mac.clone_from(&head.mac);
        match content {
            Content::Call(record) => {
                let values = values_of(record).map(|(column, value)| (column, indexed(value)));
                postings.file(head.seq, values);
                self.running.insert(audit_id, head.seq);
            }
            Content::Outcome(status) => match self.running.remove(&audit_id) {
                Some(call) => postings.change(call, Column::Status, status.name()),
                None => _ = unread.insert(audit_id),
            },
            Content::Unknown => _ = unread.insert(audit_id),
        }
    }

    fn entries(&self) -> i64 {
        self.batch.last.seq - self.batch.after
    }
}

fn values_of(record: &Record) -> impl Iterator<Item = (Column, &str)> {
    let values = [
        (Column::Caller, Some(record.caller.as_str())),
        (Column::Tool, Some(record.tool_name.as_str())),
        (Column::User, record.user_id.as_deref()),
        (Column::Tenant, record.tenant_id.as_deref()),
        (Column::RunId, record.run_id.as_deref()),
        (Column::RunKey, record.context.as_ref().and_then(|context| context.run.as_deref())),
        (Column::Upstream, record.upstream.as_deref()),
        (Column::Rule, record.rule.as_deref()),
        (Column::Status, Some(record.outcome.status.name())),
        (Column::Decision, Some(record.decision.name())),
    ];
    values.into_iter().filter_map(|(column, value)| Some((column, value?)))
}
