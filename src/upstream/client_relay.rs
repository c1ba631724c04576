//! Relays a server's progress, logs and questions to the client of a call, redacted like a result.

use rmcp::model::ErrorCode;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::model::{Caller, Object};
use crate::redact::{Masker, mask_own_credentials};
use crate::wire::{Client, Message, RpcError, ToClient, bulk, meta};

const LOG_LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/// Events are queued as parsed JSON, so one that takes more memory than this is dropped.
const MAX_EVENT_MEMORY: usize = 1 << 20;

/// The caller's side of one call.
#[derive(Clone, Copy)]
pub struct ClientRelay<'a> {
    pub caller: &'a Caller,
    pub client: &'a Client,
    pub may_elicit: bool,
    pub masker: &'a Masker<'a>,
}

impl ClientRelay<'_> {
    /// Adds trace context, progress token and log level. The client's other `_meta` is not sent.
    pub fn add_meta(&self, request_id: u64, modern: bool, meta: &mut Object) {
        meta.extend(self.client.trace.clone());
        if self.client.wants_progress {
            meta.insert("progressToken".into(), request_id.into());
        }
        if let (true, Some(level)) = (modern, &self.client.log_level) {
            meta.insert(meta::LOG_LEVEL.into(), level.as_str().into());
        }
    }

    pub fn notify(&self, request_id: u64, method: &str, mut params: Object) {
        params.remove("_meta");
        // The SDKs drop a notification whose optional member is null. A log's `data` may be null.
        params.retain(|key, member| key == "data" || !member.is_null());
        let token = params.remove("progressToken").and_then(|token| token.as_u64());
        let event = match method {
            "notifications/progress" if self.client.wants_progress && token == Some(request_id) => {
                ToClient::Progress
            }
            "notifications/message" if self.wants_log(&params) => ToClient::Log,
            _ => return,
        };
        if let Some(params) = self.redacted(params) {
            self.client.events.send(event(params));
        }
    }

    /// A server may ask only with a form, since no binding has reviewed a URL that it sends.
    pub fn may_ask(&self, method: &str, params: &Object) -> bool {
        method == "elicitation/create"
            && self.may_elicit
            && self.client.elicits
            && params.get("mode").is_none_or(|mode| mode == "form")
    }

    /// Returns the person's answer, or `cancel` if there was none.
    pub async fn ask(&self, key: Option<String>, mut params: Object) -> Value {
        params.remove("_meta");
        let (reply, answer) = oneshot::channel();
        // A question that is not sent drops `reply`, which ends the wait below.
        let question =
            self.redacted_form(params).map(|params| ToClient::Elicit { key, params, reply });
        if let Some(question) = question {
            self.client.events.send(question);
        }
        let mut answer = answer.await.unwrap_or_default();
        let content = answer.get_mut("content").map(Value::take).filter(Value::is_object);
        match answer["action"].as_str() {
            Some("accept") if content.is_some() => {
                json!({ "action": "accept", "content": content })
            }
            Some("accept") => json!({ "action": "accept" }),
            Some("decline") => json!({ "action": "decline" }),
            _ => json!({ "action": "cancel" }),
        }
    }

    fn redacted(&self, params: Object) -> Option<Value> {
        let (weight, mut params) = (bulk::weight_of(&params), Value::Object(params));
        if weight > MAX_EVENT_MEMORY {
            return None;
        }
        bulk::run(weight, || self.masker.value(&mut params)).ok().map(|_| params)
    }

    /// A form's schema names what to ask for, and masking a field called `password` would break it.
    fn redacted_form(&self, mut params: Object) -> Option<Value> {
        if bulk::weight_of(&params) > MAX_EVENT_MEMORY {
            return None;
        }
        let schema = params.get_mut("requestedSchema").map(Value::take);
        let mut params = self.redacted(params)?;
        if let Some(schema) = schema {
            params["requestedSchema"] =
                mask_own_credentials(&self.masker.restored_only(&schema.to_string()))
                    .parse()
                    .ok()?;
        }
        Some(params)
    }

    fn wants_log(&self, params: &Object) -> bool {
        let severity = |level: &str| LOG_LEVELS.iter().position(|known| *known == level);
        let least = self.client.log_level.as_deref().and_then(severity);
        least.is_some() && params.get("level").and_then(Value::as_str).and_then(severity) >= least
    }
}

/// The proxy's own answer to a server's request. Sampling and roots are refused.
pub fn standard_reply(id: Value, method: &str) -> Message {
    let outcome = match method {
        "ping" => Ok(json!({})),
        "elicitation/create" => Ok(json!({ "action": "cancel" })),
        _ => Err(RpcError::new(ErrorCode::METHOD_NOT_FOUND, "Method not found")),
    };
    Message::Response { id, outcome: outcome.map(Into::into) }
}

pub fn cancellation(request_id: u64) -> Message {
    let params = Object::from_iter([("requestId".into(), request_id.into())]);
    Message::Notification { method: "notifications/cancelled".into(), params }
}
