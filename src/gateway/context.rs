//! One call's own state, from its arrival to its answer.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::inspect::InspectorClients;
use super::load::Slot;
use super::vouching::{self, CallAnswers};
use super::{Answer, Gateway, handles};
use crate::admission::AdmissionRequest;
use crate::audit::{
    Context, Outcome, Record, RecordedDecision, Status, clean, recordable, run_key,
};
use crate::model::json::canonical;
use crate::model::{Call, Caller, Credential, ErrorType, Failure, Kind, Object, Timestamp, new_id};
use crate::policy::{
    self, Decision, Facts, Handles, History, Inspections, KillsAndGrants, Objection, Purpose,
    Question, Run, Verdict,
};
use crate::snapshot::{Binding, Masks, RunScope, Snapshot};
use crate::store::{StoreError, StoreResult};
use crate::telemetry::Span;
use crate::wire::{Client, bulk};

pub struct CallContext {
    pub client: Client,
    pub caller: Arc<Caller>,
    /// What the latest decision was made from.
    pub snapshot: Arc<Snapshot>,
    pub kills_and_grants_revision: i64,
    pub started: Instant,
    pub timestamp: Timestamp,
    pub audit_id: String,
    /// The ticket that the call waits for, or last waited for.
    pub held_as: Option<String>,
    pub asked_at_client: bool,
    /// The call names one of a host's own tools, and not a binding.
    pub is_from_hook: bool,
    /// Why the transport found the call malformed, which refuses it whatever the policy says.
    pub malformed: Option<String>,
    pub binding: Option<Arc<Binding>>,
    pub span: Option<Span>,
    pub answers: CallAnswers,
    call: Call,
    purpose: Purpose,
    request_id: String,
    /// What the latest decision did to the arguments, as flags.
    mends: Vec<&'static str>,
    /// The size of the arguments, as `bulk` counts it.
    weight: usize,
    /// What the store knew of the call's handles just before the latest decision.
    handles: Handles,
    inspections: Inspections,
    recorded: bool,
    slot: Slot,
    _running: TaskTrackerToken,
}

impl CallContext {
    pub fn begin(
        gateway: &Gateway,
        call: Call,
        purpose: Purpose,
        client: Client,
    ) -> Result<Self, Failure> {
        let snapshot = gateway.snapshot();
        let caller = snapshot.caller(&call.credential).ok_or_else(|| *revoked().failure)?;
        let most = snapshot.callers.get(&caller.id).map_or(0, |entry| entry.max_calls);
        let slot = gateway.load.enter(&caller, most);
        let slot = slot.inspect_err(|_| _ = gateway.metrics.shed_calls.inc())?;
        let running = gateway.shutdown.calls.token();
        let method = match purpose {
            Purpose::Call => call.kind.call_method(),
            Purpose::Subscribe => "resources/subscribe",
            Purpose::Complete { .. } => "completion/complete",
        };
        let tracer = gateway.tracer.as_ref();
        let span = tracer.and_then(|tracer| tracer.begin(method, &client, &call.credential));
        let weight = bulk::weight(&call.arguments);
        Ok(Self {
            client,
            caller,
            snapshot,
            kills_and_grants_revision: 0,
            started: Instant::now(),
            audit_id: new_id("aud"),
            held_as: None,
            asked_at_client: false,
            is_from_hook: false,
            malformed: None,
            binding: None,
            span,
            answers: CallAnswers::default(),
            mends: Vec::new(),
            weight,
            call,
            purpose,
            request_id: new_id("req"),
            timestamp: gateway.store.now(),
            handles: Handles::default(),
            inspections: Inspections::default(),
            recorded: true,
            slot,
            _running: running,
        })
    }

    /// How much work deciding is. A path counts as endless, since resolving one can hang on a bad
    /// mount. So does a handle, whose value may be far longer than itself.
    pub fn weight(&self, gateway: &Gateway) -> usize {
        let snapshot = gateway.snapshot();
        let candidates = match self.call.kind {
            Kind::Tool => snapshot.bindings.get(&self.call.name).map_or(&[][..], Vec::as_slice),
            _ => &snapshot.documents,
        };
        let mut constraints = candidates.iter().flat_map(|binding| &binding.constraints);
        let resolves = constraints.any(|(_, it)| it.reads_the_disk());
        if resolves || !self.handles.issued.is_empty() { usize::MAX } else { self.weight }
    }

    /// Keeps the user's words for the run, whatever becomes of this call.
    pub async fn note_prompt(&self, gateway: &Gateway) -> StoreResult<()> {
        let Some(text) = &self.call.harness.prompt else { return Ok(()) };
        let Some(run) = self.run(gateway).key else { return Ok(()) };
        Box::pin(vouching::note_prompt(&gateway.store, &self.snapshot, &run, text)).await
    }

    pub async fn look_up_handles(&mut self, gateway: &Gateway) -> StoreResult<()> {
        if gateway.snapshot().masks != Masks::Plain {
            let found = handles::look_up(&gateway.store, &self.caller, &self.call, self.weight);
            self.handles = Box::pin(found).await?;
        }
        Ok(())
    }

    pub async fn ask_inspectors(&mut self, clients: &InspectorClients, request: Arc<str>) {
        let Some(binding) = &self.binding else { return };
        // A reason may quote any part of a restored value, which no redactor would recognise.
        let has_restored = !self.handles.issued.is_empty();
        let mask = |reason: &str| match has_restored {
            true => "Its reason is withheld, since the call has masked values.".to_owned(),
            false => binding.redactor.text(reason).into_owned(),
        };
        let asked = clients.ask(&binding.inspectors, request, mask, &self.client.cancel);
        self.inspections = asked.await;
    }

    /// `stored` is the run's history, if the store has just been asked for it.
    pub fn decide(
        &mut self,
        gateway: &Gateway,
        kills_and_grants: &KillsAndGrants,
        stored: Option<History>,
    ) -> (Box<AdmissionRequest>, Decision) {
        (self.snapshot, self.kills_and_grants_revision) =
            (gateway.snapshot(), kills_and_grants.revision);
        let expired = matches!(&self.call.credential, Credential::Token(token) if self.held_as.is_some() && token.expires_at < Timestamp::now());
        let current = self
            .snapshot
            .caller(&self.call.credential)
            .filter(|now| now.has_owner_of(&self.caller));
        let run = self.run(gateway);
        let is_guess = stored.is_none();
        let guess = || gateway.recent_runs.guess(run.key.as_ref()?);
        let history = stored.map(Arc::new).or_else(guess).unwrap_or_default();
        let mut decision = match (current, &self.malformed) {
            (None, _) => Decision::refused(revoked()),
            _ if expired => Decision::refused(expired_while_held()),
            (_, Some(why)) => Decision::refused(Objection::new(ErrorType::Validation, why)),
            (Some(caller), None) => {
                self.caller = caller;
                let Call { kind, name, arguments, .. } = &self.call;
                let question = Question {
                    caller: &self.caller,
                    kind: *kind,
                    name,
                    arguments,
                    purpose: &self.purpose,
                    run: &run,
                };
                gateway.store_cache.with_facts(kills_and_grants, &history, |facts| {
                    let facts = Facts {
                        handles: &self.handles,
                        inspections: &self.inspections,
                        vouched: &self.answers.known,
                        ..*facts
                    };
                    match self.is_from_hook {
                        true => policy::decide_for_host(&self.snapshot, &facts, &question),
                        false => policy::decide_for_mcp(&self.snapshot, &facts, &question),
                    }
                })
            }
        };
        self.binding.clone_from(&decision.binding);
        let reads_history = self.binding.as_ref().is_some_and(|it| it.reads.run_history());
        if let Some(run) = run.key.as_ref().filter(|_| reads_history && !is_guess) {
            gateway.recent_runs.set(run, history.clone());
        }
        let mended = decision.mended.take();
        self.mends = mended.iter().flat_map(|mended| &mended.flags).copied().collect();
        if matches!(&decision.verdict, Verdict::Proceed(plan) if plan.restoration().is_some()) {
            self.mends.push("restored");
        }
        let judged = mended.as_ref().map_or(&self.call.arguments, |mended| &mended.arguments);
        let request = Box::new(AdmissionRequest {
            snapshot: self.snapshot.clone(),
            caller: self.caller.clone(),
            requested_by: match &self.call.credential {
                Credential::Assumed { by, .. } => by.clone(),
                _ => None,
            },
            process: gateway.process.clone(),
            record: self.record(gateway, &decision, judged, &run),
            run,
            kills_and_grants_revision: kills_and_grants.revision,
            has_counted_grant: (self.binding.as_ref())
                .is_some_and(|it| kills_and_grants.has_counted_grant(&self.caller, it.name())),
            history: if reads_history { History::clone(&history) } else { History::default() },
            new_values: std::mem::take(&mut decision.asked.new),
            held_as: self.held_as.clone(),
            may_wait: !self.client.cancel.is_cancelled()
                && !gateway.shutdown.draining.is_cancelled(),
        });
        (request, decision)
    }

    /// Refuses a call that the store could not record.
    pub fn refuse_unrecorded(&mut self, gateway: &Gateway, error: &StoreError) -> Failure {
        tracing::error!("a call was refused because the store failed: {error}");
        self.recorded = self.held_as.is_some();
        gateway.load.count_shed(&self.caller.id);
        gateway.metrics.shed_calls.inc();
        gateway.metrics.store_errors.inc();
        Failure::unavailable(
            "The call could not be recorded, so it was not made: the store is unavailable.",
        )
        .then("Try again shortly; if it lasts, tell the user.")
    }

    pub fn with_audit_id(&self, answer: Answer) -> Answer {
        match answer {
            Answer::Failed(failure) if self.recorded => {
                Answer::Failed(Failure { audit_id: Some(self.audit_id.clone()), ..failure })
            }
            other => other,
        }
    }

    /// Marks mended and restored arguments, and tells completions and subscriptions from calls.
    pub fn flags(&self) -> Vec<String> {
        match self.purpose {
            Purpose::Call => self.mends.iter().map(|flag| (*flag).to_owned()).collect(),
            Purpose::Subscribe => vec!["subscription".into()],
            Purpose::Complete { .. } => vec!["completion".into()],
        }
    }

    /// Works out the call's run. The harness's id counts only if the policy says so, since a run must
    /// not shed its labels by renaming itself.
    fn run(&self, gateway: &Gateway) -> Run {
        let own_process = matches!(self.call.credential, Credential::Local(_));
        let part = match self.snapshot.callers.get(&self.caller.id).and_then(|entry| entry.run) {
            Some(RunScope::Harness) => {
                self.call.harness.run_id.as_deref().filter(|id| !id.is_empty())
            }
            // A hook's process lasts for one call, so the host's session stands in for it.
            Some(RunScope::Process) | None if self.is_from_hook => {
                Some(self.call.harness.run_id.as_deref().unwrap_or_default())
            }
            Some(RunScope::Process) | None if own_process => Some(&*gateway.process),
            _ => Some(""),
        };
        let key = part.map(|part| run_key(gateway.key(), &self.slot.owner, part));
        Run { key, harness: self.call.harness.clone() }
    }

    fn record(&self, gateway: &Gateway, decision: &Decision, judged: &Value, run: &Run) -> Record {
        let binding = decision.binding.as_deref();
        let profile = binding.map(|binding| &binding.profile);
        let harness = &self.call.harness;
        let arguments = match &decision.verdict {
            Verdict::Proceed(plan) => Some(plan.arguments()),
            _ => judged.as_object(),
        };
        let is_valid = matches!(decision.verdict, Verdict::Proceed(_));
        let kept = binding.zip(arguments).and_then(|(binding, arguments)| {
            // A refused call may hold any names, so `*` stands only for those that the tool has.
            let is_declared = |name: &str| is_valid || binding.input.names().any(|it| it == name);
            let others =
                arguments.keys().filter(|it| binding.profile.audits(it) && is_declared(it));
            let names = binding.profile.audit_arguments.iter().chain(others);
            let mut kept = Object::new();
            for (name, value) in names.filter_map(|name| arguments.get_key_value(name)) {
                kept.entry(name).or_insert_with(|| value.clone());
            }
            recordable(kept, &binding.redactor)
        });
        let (hidden, token) = (matches!(decision.verdict, Verdict::Hidden(_)), &self.caller.token);
        let names = judged.as_object().into_iter().flat_map(Object::keys);
        let input = if judged.is_null() { "{}".into() } else { canonical(judged) };
        Record {
            audit_id: self.audit_id.clone(),
            timestamp: self.timestamp,
            request_id: self.request_id.clone(),
            run_id: harness.run_id.as_deref().map(clean),
            workflow: harness.workflow.as_deref().map(clean),
            model: harness.model.as_deref().map(clean),
            caller: self.caller.id.clone(),
            user_id: self.caller.user.clone(),
            tenant_id: self.caller.tenant.clone(),
            client_id: token.as_ref().and_then(|token| token.client_id()).map(clean),
            roles: Some(self.caller.roles.clone()),
            tool_name: profile
                .map_or_else(|| clean(&self.call.name), |profile| profile.name.clone()),
            tool_version: profile.map(|profile| profile.internal_version.clone()),
            upstream: profile.map(|profile| profile.mcp_server_name.clone()),
            tier: profile.map(|profile| profile.tier),
            side_effect_level: profile.map(|profile| profile.side_effect_level),
            risk_level: profile.map(|profile| profile.risk_level),
            decision: RecordedDecision::Allowed,
            reason: None,
            rule: None,
            shadow: false,
            policy_revision: self.snapshot.revision.clone(),
            input_hash: gateway.key().hash("input", &[&self.call.name, &input]),
            arguments: kept,
            trusted_context: None,
            approval_id: self.held_as.clone(),
            approvers: None,
            idempotency_key: None,
            context: Some(Context {
                roles: Vec::new(),
                cost: profile.map(|profile| profile.cost.clone()).unwrap_or_default(),
                hidden,
                sent: is_valid.then(|| names.cloned().collect()),
                run: run.key.clone(),
                granted: !hidden && profile.is_some_and(|profile| profile.hidden_until_approved),
                by_token: self.caller.claims().is_some(),
                roles_claimed: match &self.call.credential {
                    Credential::Assumed { given, .. } => given.roles.is_some(),
                    _ => token.as_ref().is_some_and(|token| token.roles.is_some()),
                },
                vouched: self.answers.for_record(gateway.key(), &self.audit_id, &self.snapshot),
                matched: self
                    .caller
                    .claims()
                    .and_then(|_| self.snapshot.match_digest(&self.caller.id))
                    .cloned(),
                labels: match &decision.verdict {
                    Verdict::Proceed(plan) => plan.labels().to_vec(),
                    _ => Vec::new(),
                },
                process: Some(gateway.process.to_string()),
            }),
            outcome: Outcome { flags: self.flags(), ..Outcome::new(Status::Unknown) },
        }
    }
}

fn revoked() -> Objection {
    Objection::new(ErrorType::Authorization, "This caller's credential is no longer valid.")
        .for_the_user("the client must sign in again.")
}

/// A client renews its token by itself, so nobody need sign in.
fn expired_while_held() -> Objection {
    Objection::new(ErrorType::Authorization, "The access token expired while the call was held.")
        .then("Repeat the call: its ticket still stands.")
}
