//! Requests that go through the gateway: starting one, relaying what it says, and answering.

use std::future::poll_fn;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::Poll;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rmcp::model::ErrorCode;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connecting::{self, AccountWaits};
use super::exchange::{Outbox, Outgoing};
use super::parked::{Parked, Question, Running, input_required};
use super::pending::Pending;
use super::replica_bus::ReplicaBus;
use super::request::{Request, invalid_params};
use super::revision::log_level;
use crate::gateway::{Answer, Gateway, answer_from_client};
use crate::model::text::shorten;
use crate::model::{ErrorType, Executed, Failure, Kind, ResultJson, new_id};
use crate::wire::reservation::Holder;
use crate::wire::{Client, RpcError, ToClient, event_queue};

/// The ids of the gateway's own questions start with this, unlike those of an upstream's.
pub const ASK_PREFIX: &str = "ask.";
const ASK_KEY: &str = "approval";
const MAX_OPEN_QUESTIONS: usize = 8;
const MAX_QUOTED_BYTES: usize = 2048;

/// What the calls of one transport share.
pub struct Calls {
    pub gateway: Arc<Gateway>,
    /// The calls that are inside the gateway, also those whose client has gone.
    pub tasks: TaskTracker,
    /// Upstreams' questions that legacy clients have yet to answer, by owner and id.
    pub questions: Pending<oneshot::Sender<Value>>,
    pub parked: Parked,
    pub account_waits: AccountWaits,
    pub bus: ReplicaBus,
}

enum Step {
    Answered(Answer),
    /// A modern client can be asked only by ending its request.
    Asked(Running, Question),
}

impl Calls {
    /// Handles `tools/call`, `resources/read` and `prompts/get`. A name or arguments of the
    /// wrong type go on to the gateway too, so that the refusal is in the record.
    pub async fn call(
        &self,
        kind: Kind,
        request: &mut Request,
        outbox: &Outbox,
    ) -> Result<ResultJson, RpcError> {
        let name = request.text(kind.key_field()).unwrap_or_default().to_owned();
        if let Some(error) = request.harness_error.take() {
            return self.record_malformed(kind, request, error).await;
        }
        let state = request.text("requestState").filter(|_| request.revision.is_modern());
        let running = match state {
            Some(state) if !state.starts_with(ASK_PREFIX) => {
                match self.parked.resume(state, &name, request) {
                    Ok(Ok(running)) => running,
                    Ok(Err(asked_again)) => return Ok(asked_again.into()),
                    Err(error) => return self.record_malformed(kind, request, error).await,
                }
            }
            _ => {
                let answer = request.params.get("inputResponses").and_then(|all| all.get(ASK_KEY));
                if let (Some(token), Some(_)) = (state, answer) {
                    let caller = &request.peer.caller;
                    Box::pin(answer_from_client(&self.gateway.store, caller, token, answer)).await;
                }
                if state.is_some() {
                    Box::pin(connecting::resume_modern(self, request, outbox)).await;
                }
                self.start_call(kind, &name, request)
            }
        };
        let mut step = self.relay(running, request, outbox).await?;
        if let Step::Answered(Answer::Failed(Failure {
            connect_url: Some(url),
            executed: Executed::No,
            ..
        })) = &step
            && std::mem::take(&mut request.opens_links)
        {
            if request.revision.is_modern() {
                return Ok(connecting::ask_modern(url).into());
            }
            if Box::pin(connecting::ask_legacy(self, url, request, outbox)).await {
                let running = self.start_call(kind, &name, request);
                step = Box::pin(self.relay(running, request, outbox)).await?;
            }
        }
        let mut result = match step {
            Step::Asked(running, question) => {
                return self.parked.park(running, question, &name, request).map(Into::into);
            }
            Step::Answered(Answer::Ask { token, params }) => {
                return Ok(input_required(ASK_KEY, &params, &token).into());
            }
            Step::Answered(Answer::Failed(failure)) if kind == Kind::Tool => {
                failure.to_tool_result().into()
            }
            Step::Answered(answer) => to_rpc_outcome(answer, kind, &name)?,
        };
        match kind {
            Kind::Tool => request.revision.adapt_tool_result(&mut result),
            Kind::Prompt => request.revision.adapt_prompt(&mut result.tree),
            Kind::Resource | Kind::Template => request.revision.forbid_caching(&mut result.tree),
        }
        Ok(result)
    }

    pub async fn record_malformed(
        &self,
        kind: Kind,
        request: &mut Request,
        error: RpcError,
    ) -> Result<ResultJson, RpcError> {
        let arguments = request.params.remove("arguments").unwrap_or_default();
        let name = request.text(kind.key_field()).unwrap_or_default();
        let call = request.to_call(kind, name, arguments);
        Box::pin(self.gateway.record_malformed(call, &error.message)).await;
        Err(error)
    }

    pub async fn complete(
        &self,
        request: &mut Request,
        outbox: &Outbox,
    ) -> Result<ResultJson, RpcError> {
        // Completion cannot be answered with a question.
        request.elicits = false;
        let mut params = Value::Object(std::mem::take(&mut request.params));
        let text = |pointer: &str| {
            let text = params.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
            text.ok_or_else(|| invalid_params(format!("`{pointer}` must be a string")))
        };
        let (kind, name) = match text("/ref/type")?.as_str() {
            "ref/prompt" => (Kind::Prompt, text("/ref/name")?),
            "ref/resource" => (Kind::Template, text("/ref/uri")?),
            _ => return Err(invalid_params("`/ref/type` must be ref/prompt or ref/resource")),
        };
        let (argument, value) = (text("/argument/name")?, text("/argument/value")?);
        let context = params.pointer_mut("/context/arguments").map(Value::take);
        let call = request.to_call(kind, &name, context.unwrap_or_default());
        let gateway = self.gateway.clone();
        let running = self.start(request, |client| async move {
            gateway.complete(call, &argument, &value, client).await
        });
        match self.relay(running, request, outbox).await? {
            Step::Answered(answer) => to_rpc_outcome(answer, kind, &name),
            Step::Asked(..) => Err(cannot_ask()),
        }
    }

    fn start_call(&self, kind: Kind, name: &str, request: &mut Request) -> Running {
        let gateway = self.gateway.clone();
        request.opens_links = request.opens_links && gateway.snapshot().settings.sign_in.is_some();
        // The arguments are needed again only by a call that can be parked, or made once more.
        let keeps =
            if request.revision.is_modern() { request.elicits } else { request.opens_links };
        let arguments = match keeps {
            true => request.params.get("arguments").cloned(),
            false => request.params.remove("arguments"),
        };
        let call = request.to_call(kind, name, arguments.unwrap_or_default());
        self.start(request, |client| async move { gateway.call(call, client).await })
    }

    fn start<F>(&self, request: &Request, run: impl FnOnce(Client) -> F) -> Running
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        let (sender, events) = event_queue();
        let cancel = CancellationToken::new();
        let client = Client {
            events: sender,
            cancel: cancel.clone(),
            modern: request.revision.is_modern(),
            elicits: request.elicits,
            wants_progress: request.progress_token.is_some(),
            log_level: request.log_level.map(|level| level.to_string()),
            trace: request.trace.clone(),
            request: Some((request.id.clone(), request.revision.name())),
        };
        let memory = request.memory.clone();
        // A call's future is large and mostly unused, so it is made in place and not copied.
        let call = Box::into_pin(Box::write(Box::new_uninit(), run(client)));
        let call = Holder::scope(call).inspect(|_| drop(memory));
        Running { answer: self.tasks.spawn(call), events, _cancel: cancel.drop_guard() }
    }

    async fn relay(
        &self,
        mut running: Running,
        request: &Request,
        outbox: &Outbox,
    ) -> Result<Step, RpcError> {
        let mut questions = Vec::<BoxFuture<()>>::new();
        let answer = loop {
            let next = poll_fn(|context| {
                questions.retain_mut(|question| question.poll_unpin(context).is_pending());
                match running.events.poll_next(context) {
                    Poll::Ready(event) => Poll::Ready(ControlFlow::Continue(event)),
                    Poll::Pending => running.answer.poll_unpin(context).map(ControlFlow::Break),
                }
            });
            match next.await {
                ControlFlow::Continue(ToClient::Elicit { key, params, reply })
                    if request.elicits && params["mode"] != "url" =>
                {
                    let question = Question::new(key, params, reply);
                    if request.revision.is_modern() {
                        return Ok(Step::Asked(running, question));
                    } else if questions.len() < MAX_OPEN_QUESTIONS {
                        questions.push(Box::pin(self.ask_legacy(question, request, outbox)));
                    }
                }
                ControlFlow::Continue(event) => {
                    Box::pin(forward_event(event, request, outbox)).await
                }
                ControlFlow::Break(answer) => break answer,
            }
        };
        while let Some(event) = running.events.try_next() {
            Box::pin(forward_event(event, request, outbox)).await;
        }
        let failed = |_| RpcError::new(ErrorCode::INTERNAL_ERROR, "The call ended with no outcome");
        answer.map(Step::Answered).map_err(failed)
    }

    pub async fn ask_legacy(
        &self,
        Question { params, mut reply, .. }: Question,
        request: &Request,
        outbox: &Outbox,
    ) {
        let id = new_id("elicit");
        let (sender, answer) = oneshot::channel();
        let _entry = self.questions.add(request.peer.caller.owner() + &id, sender);
        outbox.ask(&id, params).await;
        tokio::select! {
            answer = answer => if let Ok(answer) = answer {
                let _ = reply.send(answer);
            },
            () = reply.closed() => {
                outbox.notify("notifications/cancelled", json!({ "requestId": id })).await;
            }
        }
    }
}

/// Converts the gateway's answer for a method whose failures are JSON-RPC errors.
pub fn to_rpc_outcome(answer: Answer, kind: Kind, name: &str) -> Result<ResultJson, RpcError> {
    let name = shorten(name, MAX_QUOTED_BYTES);
    match answer {
        Answer::Result(result) => Ok(result),
        Answer::Unknown if matches!(kind, Kind::Resource | Kind::Template) => {
            Err(invalid_params(format!("Unknown resource: {name}")).with_data(json!({"uri": name})))
        }
        Answer::Unknown => Err(invalid_params(format!("Unknown {kind}: {name}"))),
        Answer::Failed(failure) => {
            let code = match failure.error_type {
                ErrorType::Validation | ErrorType::NotFound => ErrorCode::INVALID_PARAMS,
                _ => ErrorCode::INTERNAL_ERROR,
            };
            Err(RpcError::new(code, &failure.message).with_data(json!(failure)))
        }
        Answer::Ask { .. } => Err(cannot_ask()),
    }
}

fn cannot_ask() -> RpcError {
    RpcError::new(ErrorCode::INTERNAL_ERROR, "This request needs input that it cannot carry")
}

/// Passes on an event, if this request asked for its kind.
async fn forward_event(event: ToClient, request: &Request, outbox: &Outbox) {
    match event {
        ToClient::Progress(mut params @ Value::Object(_)) => {
            if let Some(token) = &request.progress_token {
                params["progressToken"] = token.clone();
                outbox.notify("notifications/progress", params).await;
            }
        }
        ToClient::Log(params) => {
            if let (Some(least), Ok(level)) = (request.log_level, log_level(&params["level"]))
                && level >= least
            {
                outbox.notify("notifications/message", params).await;
            }
        }
        ToClient::Ask { token, params } => outbox.ask(&token, params).await,
        ToClient::Held => outbox.send(Outgoing::Held).await,
        ToClient::Progress(_) | ToClient::Elicit { .. } => {}
    }
}
