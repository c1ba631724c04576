//! The search index's next batches, gathered as this process appends to the embedded store's record.
//! Indexing those entries then needs no reading or parsing of them.
//!
//! The batches are only a shortcut. Entries that none of them covers are read from the record.

use std::collections::HashMap;

use super::audit_index::{Batch, Column, MIN_BATCH, indexed};
use super::audit_log::PAGE;
use crate::audit::{Head, Record, Status};

/// Bounds the memory of a process whose index is behind, or that never indexes.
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

/// Where the index's next batch comes from.
pub enum NextBatch {
    Gathered(Box<Batch>),
    /// At most this many entries, read from the record.
    Unread(i64),
}

/// A batch of the entries up to the head of the chain.
pub struct OpenBatch {
    batch: Batch,
    /// The entry of each call in this batch that has no outcome yet, by its audit id.
    running: HashMap<String, i64>,
}

impl GatheredBatches {
    /// Gives the batch to which a transaction adds its entries. If the transaction fails, the batch is
    /// dropped, and the index reads its earlier entries from the record.
    pub fn resume(&mut self, head: &Head) -> Option<OpenBatch> {
        let unfinished = self.0.pop_if(|it| it.entries() < PAGE && it.batch.last == *head);
        unfinished.or_else(|| {
            // A batch is cut short if another process appends. A very short one is not worth a commit.
            self.0.pop_if(|it| it.entries() < MIN_BATCH);
            let batch = Batch { after: head.seq, last: head.clone(), ..Batch::default() };
            (self.0.len() < MAX_BATCHES).then(|| OpenBatch { batch, running: HashMap::new() })
        })
    }

    pub fn committed(&mut self, batch: OpenBatch) {
        self.0.push(batch);
    }

    /// Gives the batch that starts just after the entry `covered`, or else how much of the record to read.
    pub fn take(&mut self, covered: i64) -> NextBatch {
        self.0.retain(|it| it.batch.after >= covered && it.entries() > 0);
        match self.0.first().map(|next| next.batch.after - covered) {
            Some(0) => NextBatch::Gathered(Box::new(self.0.remove(0).batch)),
            gap => NextBatch::Unread(gap.map_or(PAGE, |gap| gap.min(PAGE))),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gathering_stops_while_the_index_is_far_behind_and_then_goes_on() {
        let (mut batches, mut head) = (GatheredBatches::default(), Head::default());
        for _ in 0..MAX_BATCHES {
            let mut batch = batches.resume(&head).unwrap();
            for _ in 0..PAGE {
                head.seq += 1;
                batch.add(&head, "aud".into(), Content::Unknown);
            }
            batches.committed(batch);
        }
        assert!(batches.resume(&head).is_none());
        assert!(matches!(batches.take(0), NextBatch::Gathered(it) if it.last.seq == PAGE));
        assert!(batches.resume(&head).is_some());
        assert!(matches!(batches.take(2 * PAGE - 7), NextBatch::Unread(7)));
    }
}
