//! Turns a decision into a [`Permit`], which no other module can make.
//!
//! One transaction checks that the kills and the run are as the decision saw them, applies idempotency,
//! limits and approval, and records the call. It touches only the store. Start reading at [`admit`].

mod approval;
mod client_answer;
mod idempotency;
mod limits;
mod locks;
mod new_values;
mod permit;
mod receipt;
mod restored;
mod suspension;

use std::sync::Arc;

pub use client_answer::answer_at_client;
use futures_util::TryFutureExt;
pub use permit::{AdmittedCall, Permit};
pub use receipt::{CallEnd, Receipt};

use self::approval::{Approval, TicketKeys};
use self::idempotency::{EarlierCall, KeyLookup};
use self::limits::{Limits, SpendKeys};
use self::restored::RestoredValues;
use crate::audit::{Outcome, Record, RecordedDecision, Status, clean};
use crate::model::{Caller, ErrorType, Executed, Failure, Object, StoreKey};
use crate::policy::{
    ArgumentTexts, CallIds, Decision, History, KillsAndGrants, NewValue, Objection, Plan, Purpose,
    Run, Spend, Verdict,
};
use crate::redact::MARKER;
use crate::snapshot::Snapshot;
use crate::store::{
    Durability, IdempotencyKey, JobHints, Locks, Store, StoreError, StoreResult, Ticket, Tx,
    audit_log, kills_and_grants, runs,
};

/// A decision, with what it was made from.
pub struct AdmissionRequest {
    pub snapshot: Arc<Snapshot>,
    pub caller: Arc<Caller>,
    /// The operator who calls from the command line.
    pub requested_by: Option<String>,
    pub process: Arc<str>,
    pub run: Run,
    pub kills_and_grants_revision: i64,
    /// A grant of this tool to this caller has a number of calls.
    pub has_counted_grant: bool,
    pub history: History,
    /// The values that nothing vouches for, of each guard that matched.
    pub new_values: Vec<NewValue>,
    pub record: Record,
    /// The ticket that the call was held for, in which case its record exists already.
    pub held_as: Option<String>,
    /// False once the client has gone, or the proxy is stopping.
    pub may_wait: bool,
}

pub enum Admission {
    Permitted(Box<(Permit, Receipt)>),
    /// The store's facts are not those that the decision read: decide again on these.
    Stale(KillsAndGrants, History),
    /// Nothing was recorded, since the kills changed during the commit: admit the call again.
    Outdated,
    /// A limit has more expired spends than one transaction drops: admit the call again.
    HasExpiredSpends,
    /// The ticket with this id needs the arguments: admit the call again, to seal them for it.
    NeedsSealedArguments(String),
    /// Nothing else refuses the call: post this request to its inspectors, and decide again.
    NeedsInspection(Arc<str>),
    Held(Box<Ticket>, Failure),
    /// The same call is running, under the key with this scope.
    Duplicate(String),
    /// The same call has run, under this key.
    Replay(Box<IdempotencyKey>),
    Refused(Failure),
    Hidden,
    /// The store works, but is not the one that operators would reach.
    StoreReplaced(StoreError),
}

/// All that is hashed or sealed from the arguments. They may be large, so this is made before the
/// store is locked.
#[derive(Default)]
struct HashedArguments {
    lookup: Option<KeyLookup>,
    spends: Vec<SpendKeys>,
    ticket: Option<TicketKeys>,
    restored: Option<RestoredValues>,
}

impl HashedArguments {
    fn of(
        secret: &StoreKey,
        request: &AdmissionRequest,
        plan: &mut Plan,
        seal_for: Option<String>,
    ) -> Self {
        let spends = plan.spends().iter().map(|it| SpendKeys::of(secret, it, plan.run())).collect();
        let restored = RestoredValues::of(secret, request, plan);
        let Some(ArgumentTexts { identity, for_approver, from_run }) = plan.take_texts() else {
            return Self { spends, restored, ..Self::default() };
        };
        let lookup = KeyLookup::of(secret, request, plan, &identity);
        let ticket = for_approver.map(|text| {
            TicketKeys::of(secret, request, plan, (&identity, &text, from_run), seal_for)
        });
        Self { lookup, spends, ticket, restored }
    }
}

/// Admits or refuses one call. `seal_for` is the id from an [`Admission::NeedsSealedArguments`].
pub fn admit(
    store: &Store,
    mut request: Box<AdmissionRequest>,
    mut decision: Decision,
    seal_for: Option<String>,
) -> impl Future<Output = StoreResult<Admission>> {
    let (plan, keys) = match &mut decision.verdict {
        Verdict::Proceed(plan) => {
            let keys = HashedArguments::of(store.key(), &request, plan, seal_for);
            (Some(&**plan), keys)
        }
        _ => (None, HashedArguments::default()),
    };
    let has_effect = plan.is_some_and(|plan| plan.binding().writes());
    let key_scope = keys.lookup.as_ref().map(|lookup| lookup.scope.meaning.clone());
    let durability = if has_effect { Durability::Synced } else { Durability::Committed };
    // Two kinds of limit may take long: `distinct` reads its whole window to refuse a call, and one that asks
    // for approval stores the arguments in a ticket.
    let is_plain = |spend: &Spend| spend.item.is_none() && spend.limit.approval.is_none();
    let is_brief = keys.restored.is_none()
        && plan.is_none_or(|plan| plan.spends().iter().all(is_plain) && plan.needs().is_empty());
    let locks = match store.has_replicas() {
        true => locks::needed(&request, &decision, &keys),
        false => Locks::Store,
    };
    let hints = JobHints { locks: locks.clone(), key_scope, is_brief };
    let undo = |(admission, _)| {
        if let Admission::Permitted(permitted) = admission {
            let (_, receipt) = *permitted;
            tokio::spawn(receipt.refund_if_committed(store.clone()));
        }
    };
    let check = move |tx: &mut Tx| {
        let admission = request.check(tx, decision, keys, locks)?;
        let is_uncounted = matches!(&admission, Admission::Refused(failure) if !tx.has_store_lock()
            && suspension::counts(&request.snapshot, &request.record.caller, failure.error_type));
        Ok((admission, is_uncounted.then_some(request)))
    };
    store.try_call(durability, hints, check, undo).and_then(async |checked| match checked {
        None => Ok(Admission::Outdated),
        // Counting a refusal may kill the caller, which takes the store's lock.
        Some((Admission::Refused(failure), Some(request))) => {
            let error_type = failure.error_type;
            let count = move |tx: &mut Tx| {
                suspension::count_denial(tx, &request.snapshot, &request.record, error_type)
            };
            if let Err(error) = Box::pin(store.write(Durability::Committed, count)).await {
                tracing::error!("a refusal was not counted toward a suspension: {error}");
            }
            Ok(Admission::Refused(failure))
        }
        Some((admission, _)) => Ok(admission),
    })
}

impl AdmissionRequest {
    fn spends_grant(&self, plan: &Plan) -> bool {
        self.has_counted_grant
            && plan.binding().profile.hidden_until_approved
            && *plan.purpose() == Purpose::Call
    }

    fn check(
        &mut self,
        tx: &mut Tx,
        decision: Decision,
        keys: HashedArguments,
        locks: Locks,
    ) -> StoreResult<Admission> {
        if let Err(error) = tx.check_files() {
            return Ok(Admission::StoreReplaced(error));
        }
        let reads_history = decision.binding.is_some_and(|binding| binding.reads.run_history());
        let history = match &self.run.key {
            Some(run) if reads_history => runs::history(tx, run)?,
            _ => self.history.clone(),
        };
        if tx.revisions.kills_and_grants != self.kills_and_grants_revision
            || history != self.history
        {
            return Ok(Admission::Stale(kills_and_grants::load(tx)?, history));
        }
        match decision.verdict {
            Verdict::Hidden(objection) => self.refuse(tx, objection).map(|_| Admission::Hidden),
            Verdict::Refused(objection) => self.refuse(tx, objection),
            Verdict::Proceed(plan) => self.proceed(tx, plan, (keys, locks), decision.shadowed),
        }
    }

    /// Everything is checked before anything is spent, so a refusal leaves only its record.
    fn proceed(
        &mut self,
        tx: &mut Tx,
        mut plan: Box<Plan>,
        (keys, locks): (HashedArguments, Locks),
        mut shadowed: Option<Objection>,
    ) -> StoreResult<Admission> {
        let key = match idempotency::look_up(tx, self, &plan, keys.lookup)? {
            EarlierCall::Unneeded => None,
            EarlierCall::Fresh(key) => Some(key),
            EarlierCall::Running(scope) if self.may_wait => return Ok(Admission::Duplicate(scope)),
            EarlierCall::Running(_) => {
                let mut objection =
                    Objection::new(ErrorType::Unavailable, "The same call is still running.")
                        .then("Repeat it shortly to get its result; it will not run twice.");
                objection.failure.executed = Executed::Unknown;
                return self.refuse(tx, objection);
            }
            EarlierCall::Conflict(objection) => return self.refuse(tx, objection),
            EarlierCall::Done(key) => return self.replay(tx, &plan, key),
        };
        let charges = match limits::check(tx, &mut plan, keys.spends, &mut shadowed)? {
            Limits::Fit(charges) => charges,
            Limits::Refused(objection) => return self.refuse(tx, objection),
            Limits::Unknown => return Ok(Admission::HasExpiredSpends),
        };
        if let Some(request) = plan.uninspected() {
            return Ok(Admission::NeedsInspection(request.clone()));
        }
        let ticket = match approval::look_up(tx, self, &plan, keys.ticket)? {
            Approval::Unneeded => None,
            Approval::Given(ticket) => Some(ticket),
            Approval::NeedsSealedArguments(id) => return Ok(Admission::NeedsSealedArguments(id)),
            Approval::Pending(ticket) => return self.hold(tx, ticket),
            Approval::Refused(objection) => return self.refuse(tx, objection),
        };
        let ids = CallIds {
            request_id: self.record.request_id.clone(),
            idempotency_key: self.record.idempotency_key.clone(),
            approval_id: ticket.as_ref().map(|ticket| ticket.approval_id.clone()),
        };
        let mut volatile = match plan.volatile_arguments(
            &self.snapshot,
            &self.caller,
            (&self.run, &self.history),
            &ids,
            tx.now,
        ) {
            Ok(volatile) => volatile,
            Err(objection) => return self.refuse(tx, objection),
        };
        volatile.extend(ticket.iter().flat_map(|it| approval::approved_from_run(tx.key, it)));
        if let Some(restored) = keys.restored
            && let Some(objection) =
                restored.note(tx, tx.now + self.snapshot.settings.run_memory)?
        {
            return self.refuse(tx, objection);
        }

        self.note_intent(&plan, ticket.as_ref(), shadowed, &volatile);
        self.log(tx)?;
        self.extend_run(tx, &plan)?;
        let receipt = Receipt::take(tx, (self, locks), &plan, key, ticket, charges)?;
        let permit = Permit::new(plan, self.caller.clone(), &volatile, &receipt);
        Ok(Admission::Permitted(Box::new((permit, receipt))))
    }

    fn note_intent(
        &mut self,
        plan: &Plan,
        ticket: Option<&Ticket>,
        shadowed: Option<Objection>,
        volatile: &Object,
    ) {
        let record = &mut self.record;
        record.outcome.attempts = 1;
        if let Some(ticket) = ticket {
            record.decision = RecordedDecision::Approved;
            record.approvers = Some(ticket.votes.iter().map(|vote| vote.by.clone()).collect());
            record.reason = ticket.needs.first().map(|need| need.reason.clone());
            record.rule = ticket.needs.iter().find_map(|need| need.rule.clone());
        }
        if let Some(objection) = shadowed {
            record.decision =
                if objection.holds() { RecordedDecision::Held } else { RecordedDecision::Denied };
            (record.reason, record.rule, record.shadow) =
                (Some(clean(&objection.reason)), objection.rule, true);
        }
        let trusted = plan.trusted().iter().chain(volatile).map(|(path, value)| {
            let is_restored = plan.is_made_from_restored(path);
            (path.clone(), if is_restored { MARKER.into() } else { value.clone() })
        });
        record.trusted_context =
            crate::audit::recordable(trusted.collect(), &plan.binding().redactor);
    }

    fn refuse(&mut self, tx: &mut Tx, objection: Objection) -> StoreResult<Admission> {
        let Objection { failure, reason, rule, .. } = objection;
        (self.record.decision, self.record.reason, self.record.rule) =
            (RecordedDecision::Denied, Some(clean(&reason)), rule);
        self.end(tx, Status::Denied, Some(failure.error_type))?;
        if tx.has_store_lock() {
            suspension::count_denial(tx, &self.snapshot, &self.record, failure.error_type)?;
        }
        Ok(Admission::Refused(*failure))
    }

    fn hold(&mut self, tx: &mut Tx, ticket: Ticket) -> StoreResult<Admission> {
        let reasons: Vec<_> = ticket.unmet_needs().map(|need| need.reason.as_str()).collect();
        let reason = reasons.join(" ");
        if self.held_as.as_ref() != Some(&ticket.approval_id) {
            self.record.rule = ticket.unmet_needs().find_map(|need| need.rule.clone());
            (self.record.decision, self.record.reason) =
                (RecordedDecision::Held, Some(clean(&reason)));
            self.end(tx, Status::ApprovalRequired, Some(ErrorType::ApprovalRequired))?;
        }
        let failure = approval::held_failure(&ticket, &reason);
        Ok(Admission::Held(Box::new(ticket), failure))
    }

    /// Records a replay. The run reads the result a second time, so it gains the labels too.
    fn replay(&mut self, tx: &mut Tx, plan: &Plan, key: IdempotencyKey) -> StoreResult<Admission> {
        self.record.reason = Some("replayed: the same call has already run".into());
        self.record.outcome.flags.push("replayed".into());
        let digest = key.answer.as_ref();
        self.record.outcome.output_hash = digest.map(|digest| digest.output_hash.clone());
        let failed = digest.is_some_and(|digest| digest.is_error);
        self.end(tx, if failed { Status::Failed } else { Status::Success }, None)?;
        self.extend_run(tx, plan)?;
        Ok(Admission::Replay(Box::new(key)))
    }

    /// Records a call that ends here, with nothing sent.
    fn end(
        &mut self,
        tx: &mut Tx,
        status: Status,
        error_type: Option<ErrorType>,
    ) -> StoreResult<()> {
        let latency_ms = Some(tx.now.since(self.record.timestamp).as_millis() as u64);
        self.record.outcome =
            Outcome { status, error_type, latency_ms, ..self.record.outcome.clone() };
        self.log(tx)
    }

    fn log(&self, tx: &mut Tx) -> StoreResult<()> {
        match self.held_as {
            Some(_) => audit_log::append_update(tx, &self.record.audit_id, &self.record),
            None => audit_log::append_call(tx, &self.record),
        }
    }

    fn extend_run(&self, tx: &mut Tx, plan: &Plan) -> StoreResult<()> {
        let ends = tx.now + self.snapshot.settings.run_memory;
        if plan.is_noted_as_untrusted(&self.snapshot) {
            runs::note_untrusted(tx, plan.run(), &self.caller, plan.binding().name(), ends)?;
        }
        runs::extend(tx, plan.run(), &self.caller, plan.binding().name(), plan.labels(), ends)
    }
}
