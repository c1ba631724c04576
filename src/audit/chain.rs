//! The chain of audit entries, and the verifier that finds one that was edited or removed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::json::json_text;
use crate::model::{StoreKey, Timestamp, named};

pub const ROOT_CHAIN: &str = "root";

/// One row of the audit table. Its `mac` covers every other field and the entry before it, so
/// the columns that filters read cannot be edited either.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// [`ROOT_CHAIN`], or the entry's place in the replica's chain that it came from.
    pub chain: String,
    pub seq: i64,
    pub at: Timestamp,
    pub kind: String,
    pub audit_id: String,
    pub caller: Option<String>,
    pub tool: Option<String>,
    pub decision: Option<String>,
    pub body: String,
    pub mac: String,
    /// The earliest and latest `at` of the stretch of entries that this one closes, if it does.
    pub span: Option<(Timestamp, Timestamp)>,
}

named! {
    pub enum EntryKind {
        Call = "call",
        /// Fields that replace those of the call with the same audit id.
        Update = "update",
        Action = "action",
    }
}

/// The last entry of a chain. An empty chain has sequence number zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub seq: i64,
    pub mac: String,
}

/// The heads at one moment. A copy outside the store shows whether entries were cut off later.
#[derive(Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub taken_at: Timestamp,
    pub chains: BTreeMap<String, Head>,
}

#[derive(Debug, Serialize, thiserror::Error)]
#[error("entry {seq} of chain {chain} {problem}")]
pub struct Broken {
    pub chain: String,
    pub seq: i64,
    pub problem: &'static str,
}

impl Entry {
    /// Makes this the entry after `head`, and returns the new head.
    pub fn link(&mut self, head: &Head, key: &StoreKey) -> Head {
        self.seq = head.seq + 1;
        self.mac = self.mac_after(head, key);
        Head { seq: self.seq, mac: self.mac.clone() }
    }

    fn mac_after(&self, head: &Head, key: &StoreKey) -> String {
        let (mut seq, mut at) = (itoa::Buffer::new(), itoa::Buffer::new());
        let position = [seq.format(self.seq), at.format(self.at.0)].join(" ");
        let span = self.span.map(|(earliest, latest)| [earliest.0, latest.0]);
        let columns = json_text(&(&self.caller, &self.tool, &self.decision, span));
        key.hash(
            "audit",
            &[&head.mac, &self.chain, &position, &self.kind, &self.audit_id, &columns, &self.body],
        )
    }
}

/// Checks entries one at a time, in stored order, in constant memory.
pub struct Verifier<'a> {
    key: &'a StoreKey,
    /// The checkpoints' heads that have not been reached yet, the latest first.
    expected: Vec<&'a Head>,
    head: Head,
    checked: i64,
    skipped_checkpoint: bool,
    met_checkpoint: bool,
    /// The first damage to a replica's chain that the root chain tells of.
    reported: Option<Broken>,
}

impl<'a> Verifier<'a> {
    pub fn new(key: &'a StoreKey, checkpoints: &'a [Checkpoint]) -> Self {
        let heads = checkpoints.iter().flat_map(|checkpoint| checkpoint.chains.values());
        let mut expected: Vec<_> = heads.filter(|head| head.seq > 0).collect();
        expected.sort_by_key(|head| std::cmp::Reverse(head.seq));
        let (head, checked, skipped_checkpoint, met_checkpoint, reported) = Default::default();
        Self { key, expected, head, checked, skipped_checkpoint, met_checkpoint, reported }
    }

    pub fn reached(&self) -> Head {
        self.head.clone()
    }

    /// Continues after `head`, without checking the entries up to it.
    pub fn skip_to(&mut self, head: Head) {
        while self.expected.pop_if(|kept| kept.seq < head.seq).is_some() {
            self.skipped_checkpoint = true;
        }
        self.head = head;
    }

    pub fn skipped_every_checkpoint(&self) -> bool {
        self.skipped_checkpoint && !self.met_checkpoint && self.expected.is_empty()
    }

    pub fn next(&mut self, entry: Entry) -> Result<(), Broken> {
        self.check_checkpoints()?;
        let seq = self.head.seq + 1;
        if entry.seq != seq {
            return Err(broken(seq, "was removed or moved"));
        }
        if entry.mac != entry.mac_after(&self.head, self.key) {
            return Err(broken(seq, "was edited or moved"));
        }
        self.reported = self.reported.take().or_else(|| Broken::reported_in(&entry));
        self.head = Head { seq, mac: entry.mac };
        self.checked += 1;
        Ok(())
    }

    /// Returns the number of entries that were checked.
    pub fn finish(mut self) -> Result<i64, Broken> {
        self.check_checkpoints()?;
        if !self.expected.is_empty() {
            let problem = "and all after it are gone, though the checkpoint has them";
            return Err(broken(self.head.seq + 1, problem));
        }
        self.reported.map_or(Ok(self.checked), Err)
    }

    fn check_checkpoints(&mut self) -> Result<(), Broken> {
        while let Some(kept) = self.expected.pop_if(|kept| kept.seq == self.head.seq) {
            self.met_checkpoint = true;
            if *kept != self.head {
                let problem =
                    "is not the one in the checkpoint: the chain was cut and written anew";
                return Err(broken(kept.seq, problem));
            }
        }
        Ok(())
    }
}

fn broken(seq: i64, problem: &'static str) -> Broken {
    Broken { chain: ROOT_CHAIN.to_owned(), seq, problem }
}
