//! Calls that wait for a modern client to come back with the answer to an upstream's question.

use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use super::request::{Request, invalid_params};
use crate::gateway::Answer;
use crate::model::json::canonical;
use crate::model::{new_id, sha256_hex};
use crate::wire::quota::{Quota, Slot};
use crate::wire::{EventReceiver, RpcError};

const MAX_PARKED: usize = 1024;
const MAX_PARKED_FOR_EACH_OWNER: usize = 64;
/// The binding's deadline usually ends the call first. Its outcome is then kept this long.
const PARKED_FOR: Duration = Duration::from_secs(600);
const DEFAULT_KEY: &str = "input";
const MAX_KEY_BYTES: usize = 32;

pub struct Parked {
    /// The calls by [`key`], which no other owner and no other call can produce.
    calls: Arc<DashMap<String, Waiting>>,
    process: Arc<str>,
    quota: Quota,
    stop: CancellationToken,
}

/// A call inside the gateway. Dropping this cancels the call, which still records its outcome.
pub struct Running {
    pub answer: JoinHandle<Answer>,
    pub events: EventReceiver,
    pub _cancel: DropGuard,
}

/// An upstream's `elicitation/create`.
pub struct Question {
    key: String,
    pub params: Value,
    pub reply: oneshot::Sender<Value>,
}

impl Question {
    /// The upstream's key is kept only if it is a plain word, because keys are not redacted.
    pub fn new(key: Option<String>, params: Value, reply: oneshot::Sender<Value>) -> Self {
        let is_word = |key: &String| {
            key.len() <= MAX_KEY_BYTES && key.chars().all(|c| c.is_ascii_lowercase() || c == '_')
        };
        Self { key: key.filter(is_word).unwrap_or_else(|| DEFAULT_KEY.into()), params, reply }
    }
}

struct Waiting {
    running: Running,
    question: Question,
    /// The original request, from which a retry that reached another replica is rebuilt.
    request: Request,
    _slot: Slot,
    _expiry: AbortOnDropHandle<()>,
}

impl Parked {
    pub fn new(process: Arc<str>, stop: CancellationToken) -> Self {
        let quota = Quota::new("calls waiting for input", MAX_PARKED, MAX_PARKED_FOR_EACH_OWNER);
        Self { calls: Arc::default(), process, quota, stop }
    }

    /// Parks the call, and returns the result that asks the client the question.
    pub fn park(
        &self,
        running: Running,
        question: Question,
        name: &str,
        request: &Request,
    ) -> Result<Value, RpcError> {
        let slot = self.quota.take(&request.peer.caller)?;
        let state = format!("{}@{}", new_id("parked"), self.process);
        let result = input_required(&question.key, &question.params, &state);
        let key = key(&state, name, request);
        let (calls, stop) = (self.calls.clone(), self.stop.clone());
        // The entry is locked first, so that the expiry cannot come before it.
        let entry = self.calls.entry(key.clone());
        let expiry = AbortOnDropHandle::new(tokio::spawn(async move {
            stop.run_until_cancelled(tokio::time::sleep(PARKED_FOR)).await;
            calls.remove(&key);
        }));
        let request = request.clone();
        entry.insert(Waiting { running, question, request, _slot: slot, _expiry: expiry });
        Ok(result)
    }

    /// Returns the call, or the same question again if the retry does not answer it.
    pub fn resume(
        &self,
        state: &str,
        name: &str,
        request: &Request,
    ) -> Result<Result<Running, Value>, RpcError> {
        let key = key(state, name, request);
        let answer = {
            let question = &self.calls.get(&key).ok_or_else(unknown_state)?.question;
            let answer =
                request.params.get("inputResponses").and_then(|all| all.get(&question.key));
            match answer.filter(|answer| answer["action"].is_string()) {
                Some(answer) => answer,
                None => return Ok(Err(input_required(&question.key, &question.params, state))),
            }
        };
        let (_, waiting) = self.calls.remove(&key).ok_or_else(unknown_state)?;
        // If the call has ended meanwhile, its outcome is the answer to this retry.
        let _ = waiting.question.reply.send(answer.clone());
        Ok(Ok(waiting.running))
    }

    /// Builds the request that resumes the call under `key`.
    pub fn retry_request(&self, key: &str, state: &str, responses: &Value) -> Option<Request> {
        let mut request = self.calls.get(key)?.request.clone();
        request.params.insert("requestState".into(), state.into());
        request.params.insert("inputResponses".into(), responses.clone());
        Some(request)
    }
}

pub fn unknown_state() -> RpcError {
    invalid_params("`requestState` has expired, or belongs to another call")
}

/// The process at which the call with this `requestState` is parked.
pub fn process_of(state: &str) -> Option<&str> {
    state.split_once('@').map(|(_, process)| process)
}

pub fn key(state: &str, name: &str, request: &Request) -> String {
    let (owner, arguments) = (request.peer.caller.owner(), request.params.get("arguments"));
    sha256_hex(canonical(&json!([state, owner, request.method, name, arguments])).as_bytes())
}

pub fn input_required(key: &str, params: &Value, state: &str) -> Value {
    json!({
        "resultType": "input_required",
        "inputRequests": { key: { "method": "elicitation/create", "params": params } },
        "requestState": state,
    })
}
