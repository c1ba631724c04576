//! A host's own tool. It is decided and admitted as any call, but the host runs it, and another
//! process hears how it ended.

use std::ops::ControlFlow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::context::CallContext;
use super::handles::CallMasking;
use super::{Answer, Gateway, answer_from_client, vouching};
use crate::admission::{CallEnd, Permit, Receipt};
use crate::audit::{Outcome, Status, clean};
use crate::model::json::json_text;
use crate::model::{
    Call, Caller, Credential, ErrorType, Executed, Failure, Harness, HostTool, Kind, Object,
    Timestamp, new_id,
};
use crate::policy::{self, Purpose};
use crate::snapshot::{Binding, Snapshot};
use crate::store::{Durability, StoreError, Tx, audit_log, handles, host_calls, sweep, vouched};
use crate::untrusted;
use crate::wire::Client;

const SEALED_AS: &str = "host call";

/// One use of a host's tool.
pub struct HostRequest {
    pub caller: String,
    pub harness: Harness,
    /// The host's own name for the tool.
    pub name: String,
    /// What the earlier and the later event of this use have in common.
    pub id: String,
    pub tool: HostTool,
    /// The argument of each call that the use amounts to: a patch has one for each file.
    pub values: Vec<String>,
    /// The values that are files which the use deletes.
    pub deleted: Vec<String>,
    /// Why the use is refused whatever the policy says.
    pub malformed: Option<String>,
    /// The host can put a question to a person.
    pub asks: bool,
}

pub enum HostAnswer {
    Run,
    /// The host may run the tool if a person agrees to this.
    Ask(String),
    Block(String),
}

/// What the host says of a tool that it has run.
#[derive(Clone)]
pub struct HostResult {
    pub output: Value,
    pub failed: bool,
    /// The host lets a hook replace this output.
    pub is_replaceable: bool,
}

/// A call between its two events.
#[derive(Serialize, Deserialize)]
struct OpenCall {
    audit_id: String,
    started: Timestamp,
    value: Option<String>,
    state: State,
}

#[derive(Serialize, Deserialize)]
enum State {
    /// The host asks about the ticket with this id.
    Asked(Option<String>),
    Admitted(Admitted),
}

#[derive(Serialize, Deserialize)]
struct Admitted {
    binding: String,
    run: String,
    arguments: Object,
    flags: Vec<String>,
}

impl Gateway {
    /// Admits every call of the request, or gives back what the admitted ones have used.
    pub async fn before_host_tool(&self, request: &HostRequest) -> HostAnswer {
        let (mut open, mut receipts) = (Vec::new(), Vec::new());
        let (mut questions, mut failures) = (Vec::new(), Vec::new());
        let values = request.values.iter().cloned().map(Some);
        for value in values.chain(request.values.is_empty().then_some(None)) {
            let mut context = match self.begin_for_host(request, &value) {
                Ok(context) => context,
                Err(failure) => {
                    failures.push((value, failure));
                    break;
                }
            };
            let state = match self.admit(&mut context).await {
                ControlFlow::Continue((permit, receipt)) => {
                    receipts.push(receipt);
                    State::Admitted(Admitted::of(permit, &context))
                }
                ControlFlow::Break(Answer::Ask { params, .. }) => {
                    questions.push(question(&params, &context));
                    State::Asked(context.held_as)
                }
                ControlFlow::Break(answer) => {
                    let failure = refusal(answer, request);
                    // Each held file gets its ticket now, so that one retry is enough.
                    let is_held = failure.error_type == ErrorType::ApprovalRequired;
                    failures.push((value, failure));
                    if is_held {
                        continue;
                    }
                    break;
                }
            };
            let (audit_id, started) = (context.audit_id, context.timestamp);
            open.push(OpenCall { audit_id, started, value, state });
        }
        if failures.is_empty() {
            match self.remember(request, &open).await {
                Ok(()) if questions.is_empty() => return HostAnswer::Run,
                Ok(()) => return HostAnswer::Ask(questions.join("\n\n")),
                Err(error) => failures.push((None, store_failure(error))),
            }
        }
        self.give_back(receipts, failures.last().map(|(_, it)| it.error_type)).await;
        let names_each = request.values.len() > 1;
        let line = |(value, failure): (Option<String>, Failure)| match value {
            Some(value) if names_each => format!("{}: {}", clean(&value), failure.message),
            _ => failure.message,
        };
        HostAnswer::Block(Vec::from_iter(failures.into_iter().map(line)).join("\n"))
    }

    /// Completes the request's records. Gives the redacted output, if it differs from the host's.
    pub async fn after_host_tool(
        &self,
        request: &HostRequest,
        result: HostResult,
    ) -> Result<Option<Value>, Failure> {
        let snapshot = self.snapshot();
        let caller = snapshot.require_caller(&request.caller).map_err(Failure::unavailable)?;
        let (caller, mut admitted, mut refused) = (&caller.caller, Vec::new(), None);
        for call in self.recall(request).await.map_err(store_failure)? {
            let (audit_id, started) = (call.audit_id.clone(), call.started);
            match self.settle_question(request, call).await {
                Ok(call) => admitted.push((audit_id, started, call)),
                Err(failure) => refused = Some(failure),
            }
        }
        let binding_of = |call: &Admitted| {
            policy::version_for(&snapshot, caller, snapshot.bindings.get(&call.binding)?)
        };
        let mut bindings: Vec<_> = admitted.iter().filter_map(|(.., it)| binding_of(it)).collect();
        bindings.sort_by_key(|binding| binding.name());
        bindings.dedup_by_key(|binding| binding.name());
        if bindings.is_empty() {
            // No earlier event is known, as for the output of a command in the background.
            bindings = policy::host_bindings(&snapshot, request.tool.name());
        }
        let mut output = json!({ "structuredContent": result.output, "isError": result.failed });
        let vouches = |(.., call): &(_, _, Admitted)| {
            let (key, binding) = (self.key(), binding_of(call)?);
            vouching::from_result(key, &snapshot, binding, &call.run, &call.arguments, &output)
        };
        let vouches: Vec<_> = admitted.iter().map(vouches).collect();
        let masked = self.mask(&snapshot, caller, &bindings, &mut output).await;

        let mut ending = Outcome {
            attempts: 1,
            output_hash: Some(self.key().hash("output", &[&json_text(&output)])),
            flags: untrusted::flags(&output).into_iter().map(String::from).collect(),
            ..Outcome::new(if result.failed { Status::Failed } else { Status::Success })
        };
        match masked {
            Ok(count) if result.is_replaceable => ending.redactions = Some(count),
            Ok(0) => ending.redactions = Some(0),
            Ok(_) => ending.flags.push("unredacted".into()),
            Err(_) => ending.flags.push("redaction_failed".into()),
        }
        let now = self.store.now();
        let outcome = |(audit_id, started, call): (String, Timestamp, Admitted)| {
            let payload = || crate::contract::payload(&output);
            let affected = binding_of(&call).filter(|_| masked.is_ok()).and_then(|binding| {
                policy::affected_objects_of(
                    &snapshot,
                    binding,
                    &call.arguments,
                    caller,
                    payload,
                    now,
                )
            });
            let mut outcome = ending.clone();
            outcome.latency_ms = Some(now.since(started).as_millis() as u64);
            outcome.flags.extend(call.flags);
            match affected {
                Some(Ok(refs)) => {
                    outcome.affected_object_refs = Some(refs.iter().map(|it| clean(it)).collect());
                }
                Some(Err(_)) => outcome.flags.push("affected_objects_failed".into()),
                None => {}
            }
            (audit_id, outcome)
        };
        let mut outcomes: Vec<_> = admitted.into_iter().map(outcome).zip(vouches).collect();
        let record = move |tx: &mut Tx| {
            outcomes.iter_mut().try_for_each(|((id, outcome), vouches)| {
                if let Some((new, has_failed)) = vouches {
                    outcome.flags.extend(has_failed.then(|| "vouches_for_failed".into()));
                    vouched::save(tx, new)?;
                }
                audit_log::append_outcome(tx, id, outcome)
            })
        };
        self.store.write(Durability::Committed, record).await.map_err(store_failure)?;
        refused
            .map_or(masked, Err)
            .map(|count| (count > 0).then(|| output["structuredContent"].take()))
    }

    /// Keeps the prompt in `harness` for the caller's run. A project that is used only through hooks
    /// has no process that sweeps, so that is done here too.
    pub async fn hear_host_prompt(&self, caller: &str, harness: Harness) -> Result<(), Failure> {
        let (credential, name) = (Credential::Local(caller.to_owned()), String::new());
        let call = Call { credential, kind: Kind::Tool, name, arguments: Value::Null, harness };
        let mut context = CallContext::begin(self, call, Purpose::Call, Client::silent())?;
        context.is_from_hook = true;
        context.note_prompt(self).await.map_err(store_failure)?;
        let sweep = |tx: &mut Tx| sweep::tickets(tx).and_then(|()| sweep::expired_rows(tx));
        self.store.write(Durability::Committed, sweep).await.map(drop).map_err(store_failure)
    }

    fn begin_for_host(
        &self,
        request: &HostRequest,
        value: &Option<String>,
    ) -> Result<CallContext, Failure> {
        let argument = value.iter().map(|value| (request.tool.argument(), value.as_str()));
        let mut arguments: Object = argument.map(|(key, it)| (key.into(), it.into())).collect();
        if value.as_ref().is_some_and(|path| request.deleted.contains(path)) {
            arguments.insert(HostTool::DELETES.into(), true.into());
        }
        let call = Call {
            credential: Credential::Local(request.caller.clone()),
            kind: Kind::Tool,
            name: request.tool.name().to_owned(),
            arguments: Value::Object(arguments),
            harness: request.harness.clone(),
        };
        // A host takes a question as a modern client does: in place of the answer.
        let client = Client { modern: true, elicits: request.asks, ..Client::silent() };
        let mut context = CallContext::begin(self, call, Purpose::Call, client)?;
        (context.is_from_hook, context.malformed) = (true, request.malformed.clone());
        Ok(context)
    }

    /// The host ran a tool that it was told to ask about, so its user said yes. The call is admitted
    /// now, which spends its limits and labels its run before the model has the result.
    async fn settle_question(
        &self,
        request: &HostRequest,
        OpenCall { audit_id, started, value, state }: OpenCall,
    ) -> Result<Admitted, Failure> {
        let ticket = match state {
            State::Admitted(admitted) => return Ok(admitted),
            State::Asked(ticket) => ticket,
        };
        let mut context = self.begin_for_host(request, &value)?;
        (context.audit_id, context.timestamp, context.held_as) = (audit_id, started, ticket);
        context.client.elicits = true;
        let mut admission = self.admit(&mut context).await;
        if let ControlFlow::Break(Answer::Ask { token, .. }) = &admission {
            let yes = json!({ "action": "accept", "content": { "approve": true } });
            answer_from_client(&self.store, &context.caller, token, Some(&yes)).await;
            admission = self.admit(&mut context).await;
        }
        let answer = match admission {
            ControlFlow::Continue((permit, _)) => return Ok(Admitted::of(permit, &context)),
            ControlFlow::Break(answer) => answer,
        };
        let (id, update) = (context.audit_id, json!({ "attempts": 1, "flags": ["ran_at_host"] }));
        let note = move |tx: &mut Tx| audit_log::append_update(tx, &id, &update);
        self.store.write(Durability::Committed, note).await.map_err(store_failure)?;
        Err(refusal(answer, request))
    }

    /// Redacts by each binding in turn, stores the handles, and counts what was masked.
    async fn mask(
        &self,
        snapshot: &Snapshot,
        caller: &Caller,
        bindings: &[&Arc<Binding>],
        output: &mut Value,
    ) -> Result<u32, Failure> {
        let mut count = 0_u32;
        for binding in bindings {
            let masking = CallMasking::new(&self.store, snapshot, caller, binding);
            masking.read_restored(Executed::Yes).await?;
            count = count.saturating_add(masking.masker.result(output).map_err(|error| {
                Failure::new(ErrorType::Permanent, format!("It could not be redacted: {error}."))
            })?);
            if let Some(new) = masking.take_new_handles() {
                let save = move |tx: &mut Tx| handles::save(tx, &new).map(|()| new);
                let saved = self.store.write(Durability::Committed, save).await;
                handles::trim(&self.store, &saved.map_err(store_failure)?).await;
            }
        }
        Ok(count)
    }

    async fn remember(&self, request: &HostRequest, open: &[OpenCall]) -> Result<(), StoreError> {
        let (event, sealed) =
            (self.event_key(request), self.key().seal(SEALED_AS, &json_text(&open)));
        let add = move |tx: &mut Tx| host_calls::add(tx, &event, &new_id("use"), &sealed);
        self.store.write(Durability::Committed, add).await
    }

    async fn recall(&self, request: &HostRequest) -> Result<Vec<OpenCall>, StoreError> {
        let event = self.event_key(request);
        let sealed =
            self.store.write(Durability::Committed, move |tx| host_calls::take(tx, &event));
        let text = sealed.await?.and_then(|sealed| self.key().open(SEALED_AS, &sealed));
        Ok(text.map(|text| serde_json::from_str(&text)).transpose()?.unwrap_or_default())
    }

    fn event_key(&self, request: &HostRequest) -> String {
        self.key().hash(SEALED_AS, &[&request.caller, &request.name, &request.id])
    }

    async fn give_back(&self, receipts: Vec<Receipt>, error_type: Option<ErrorType>) {
        if receipts.is_empty() {
            return;
        }
        let outcome = Outcome { error_type, ..Outcome::new(Status::Failed) };
        let end = move |tx: &mut Tx| {
            receipts.iter().try_for_each(|it| it.record_outcome(tx, &CallEnd::NeverLeft, &outcome))
        };
        if let Err(error) = self.store.write(Durability::Committed, end).await {
            tracing::error!("an outcome could not be recorded: {error}");
        }
    }
}

impl Admitted {
    /// Uses up the permit, as sending would.
    fn of(permit: Permit, context: &CallContext) -> Self {
        let plan = permit.plan();
        Self {
            binding: plan.binding().name().to_owned(),
            run: plan.run().to_owned(),
            arguments: permit.params()["arguments"].as_object().cloned().unwrap_or_default(),
            flags: context.flags(),
        }
    }
}

/// A host with nobody to ask shows its model this text, so it names the ticket too.
fn question(params: &Value, context: &CallContext) -> String {
    let (message, ticket) = (params["message"].as_str(), context.held_as.as_deref());
    format!(
        "{}\nIt also waits as ticket {} in `toolbound approvals list`.",
        message.unwrap_or_default(),
        ticket.unwrap_or_default()
    )
}

fn refusal(answer: Answer, request: &HostRequest) -> Failure {
    if let Answer::Failed(failure) = answer {
        return failure;
    }
    let message = format!(
        "This caller may not use {}: it has no pinned binding for the host's `{}`. Tell the user.",
        clean(&request.name),
        request.tool
    );
    Failure::new(ErrorType::Authorization, message)
}

fn store_failure(error: StoreError) -> Failure {
    Failure::unavailable(format!("The store is unavailable: {error}.")).then("Tell the user.")
}
