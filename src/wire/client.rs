//! How a call sends events to its client, whatever the client's transport and revision.

use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::events::{EventSender, event_queue};
use crate::model::Object;

#[derive(Clone)]
pub struct Client {
    /// The queue is bounded: progress and logs are dropped if the client reads slowly.
    pub events: EventSender,
    /// Cancelled when the client cancels or goes away.
    pub cancel: CancellationToken,
    /// The client speaks a revision without `initialize`.
    pub modern: bool,
    /// The client can show an elicitation form.
    pub elicits: bool,
    pub wants_progress: bool,
    /// The least severe log level that the client asked for.
    pub log_level: Option<String>,
    /// `traceparent` and `tracestate`: the only `_meta` that goes upstream.
    pub trace: Object,
    /// The request's JSON-RPC id and the client's revision, for its span.
    pub request: Option<(Value, &'static str)>,
}

pub enum ToClient {
    /// The params of `notifications/progress`, without the token.
    Progress(Value),
    /// The params of `notifications/message`.
    Log(Value),
    /// An upstream's `elicitation/create`. Dropping `reply` cancels it. `key` is a modern
    /// upstream's own name for the question.
    Elicit { key: Option<String>, params: Value, reply: oneshot::Sender<Value> },
    /// The proxy's own `elicitation/create` for a legacy client, with `token` as its id.
    Ask { token: String, params: Value },
    /// The call is held for approval, so the connection must be kept alive.
    Held,
}

impl Client {
    /// A client that takes the answer and nothing else.
    pub fn silent() -> Self {
        Self {
            events: event_queue().0,
            cancel: CancellationToken::new(),
            modern: false,
            elicits: false,
            wants_progress: false,
            log_level: None,
            trace: Object::new(),
            request: None,
        }
    }
}
