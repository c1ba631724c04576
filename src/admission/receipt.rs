//! Records a call's outcome, and gives back what a call that never left had used.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::AdmissionRequest;
use super::limits::Charge;
use crate::audit::{Outcome, Status};
use crate::model::{ErrorType, StoreKey, Timestamp};
use crate::policy::{Grant, Plan};
use crate::store::audit_log::Mark;
use crate::store::{
    Durability, IdempotencyKey, JobHints, KeyState, Locks, PrintedAnswer, SealedAnswer, Store,
    StoreResult, Ticket, TicketState, Tx, audit_log, grants, idempotency_keys, spends, tickets,
};

const REFUND_RETRY: Duration = Duration::from_secs(1);
/// Storing a longer answer would hold up the other calls on its thread.
const MAX_BRIEF_ANSWER_BYTES: usize = 32 << 10;

/// What an admitted call has used up, so that it can be given back if the call never leaves.
pub struct Receipt {
    pub(super) audit_id: String,
    pub(super) at: Timestamp,
    key_entry: Option<Box<IdempotencyKey>>,
    ticket: Option<Box<Ticket>>,
    buckets: Vec<String>,
    grant: Option<Box<Grant>>,
    /// The admission's locks, which giving everything back needs too.
    locks: Locks,
    admitted: Mark,
    /// The last try to record the outcome, committed or not.
    outcome_written: Mutex<Option<Mark>>,
}

pub enum CallEnd {
    NeverLeft,
    /// The call failed in a way that makes a repeat safe.
    Repeatable,
    /// The call was answered. If it has a key, this is what a repeat gets.
    Answered(Option<SealedAnswer>),
    Unknown,
}

impl Receipt {
    pub(super) fn take(
        tx: &mut Tx,
        (request, locks): (&AdmissionRequest, Locks),
        plan: &Plan,
        key_entry: Option<IdempotencyKey>,
        ticket: Option<Ticket>,
        charges: Vec<Charge>,
    ) -> StoreResult<Self> {
        let record = &request.record;
        if let Some(key_entry) = &key_entry {
            idempotency_keys::save(tx, key_entry, None)?;
        }
        if let Some(ticket) = &ticket {
            let used = Ticket { state: TicketState::Used, used_at: Some(tx.now), ..ticket.clone() };
            tickets::save(tx, &used)?;
        }
        charges.iter().try_for_each(|charge| charge.store(tx, &record.audit_id))?;
        let granted = request.spends_grant(plan);
        let (user, tool) = (record.user_id.as_deref(), plan.binding().name());
        let grant = granted.then(|| grants::spend(tx, &record.caller, user, tool));
        let grant = grant.transpose()?.flatten().map(Box::new);
        let buckets = charges.into_iter().map(|charge| charge.bucket).collect();
        Ok(Self {
            audit_id: record.audit_id.clone(),
            at: tx.now,
            key_entry: key_entry.map(Box::new),
            ticket: ticket.map(Box::new),
            buckets,
            grant,
            locks,
            admitted: audit_log::mark(tx),
            outcome_written: Mutex::default(),
        })
    }

    pub fn has_key(&self) -> bool {
        self.key_entry.is_some()
    }

    /// The ending of a call that got this answer.
    pub fn answered(&self, key: &StoreKey, answer: PrintedAnswer) -> CallEnd {
        CallEnd::Answered(
            self.key_entry.as_ref().map(|key_entry| SealedAnswer::new(key, key_entry, answer)),
        )
    }

    /// What recording the outcome asks of the store.
    pub fn hints(&self, ending: &CallEnd) -> JobHints {
        let locks = match ending {
            CallEnd::NeverLeft => self.locks.clone(),
            _ => Locks::rows(self.key_entry.as_ref().map(|it| it.scope.as_str())),
        };
        let is_long = matches!(ending, CallEnd::Answered(Some(it)) if it.digest.bytes > MAX_BRIEF_ANSWER_BYTES);
        JobHints { locks, key_scope: None, is_brief: !is_long }
    }

    /// Records the outcome. It may be tried again after a commit whose answer was lost, and gives
    /// nothing back twice.
    pub fn record_outcome(
        &self,
        tx: &mut Tx,
        ending: &CallEnd,
        outcome: &Outcome,
    ) -> StoreResult<()> {
        let mut outcome_written = self.outcome_written.lock();
        if let Some(mark) = &*outcome_written
            && audit_log::was_committed(tx, mark, &self.audit_id)?
        {
            return Ok(());
        }
        self.release(tx, ending)?;
        audit_log::append_outcome(tx, &self.audit_id, outcome)?;
        *outcome_written = Some(audit_log::mark(tx));
        Ok(())
    }

    /// Gives everything back if an admission whose commit was in doubt did take effect. Its call was
    /// refused.
    pub(super) async fn refund_if_committed(self, store: Store) {
        let receipt = Arc::new(self);
        loop {
            let receipt = receipt.clone();
            let withdrawn = store.write(Durability::Synced, move |tx| {
                if !audit_log::was_committed(tx, &receipt.admitted, &receipt.audit_id)? {
                    return Ok(());
                }
                let error_type = Some(ErrorType::Unavailable);
                let outcome = Outcome {
                    error_type,
                    latency_ms: Some(tx.now.since(receipt.at).as_millis() as u64),
                    ..Outcome::new(Status::Failed)
                };
                receipt.record_outcome(tx, &CallEnd::NeverLeft, &outcome)
            });
            if withdrawn.await.is_ok() {
                return;
            }
            tokio::time::sleep(REFUND_RETRY).await;
        }
    }

    fn release(&self, tx: &mut Tx, ending: &CallEnd) -> StoreResult<()> {
        if let Some(key_entry) = &self.key_entry {
            let (state, answer) = match ending {
                CallEnd::NeverLeft => (KeyState::Released, None),
                CallEnd::Repeatable => (KeyState::Repeatable, None),
                CallEnd::Answered(answer) => (KeyState::Done, answer.as_ref()),
                CallEnd::Unknown => (KeyState::Unknown, None),
            };
            idempotency_keys::end(tx, key_entry, state, answer)?;
        }
        if !matches!(ending, CallEnd::NeverLeft) {
            return Ok(());
        }
        if let Some(ticket) = &self.ticket {
            tickets::save(tx, &Ticket { state: TicketState::Approved, ..Ticket::clone(ticket) })?;
        }
        if let Some(grant) = &self.grant {
            grants::refund(tx, grant)?;
        }
        self.buckets
            .iter()
            .try_for_each(|bucket| spends::refund(tx, bucket, self.at, &self.audit_id))
    }
}
