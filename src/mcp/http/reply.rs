//! Turns an exchange into an HTTP response: plain JSON unless there is something to stream.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use rmcp::model::ErrorCode;
use serde_json::Value;
use tokio::time::timeout;

use super::backlog::Backlog;
use super::refusal::Refusal;
use crate::mcp::exchange::{Exchange, Outgoing};
use crate::mcp::request::Request;
use crate::mcp::revision::Revision;
use crate::wire::{Message, RpcError};

/// The Python clients give up after five seconds of silence.
const KEEP_ALIVE: Duration = Duration::from_secs(2);
const JSON: &str = "application/json";
const EVENT_STREAM: &str = "text/event-stream";
const COMMENT: &str = ": waiting\n\n";

/// When an answer is sent as an event stream.
#[derive(Clone, Copy, PartialEq)]
pub enum Streaming {
    /// The client does not accept an event stream.
    Never,
    /// The client asked for no events, so a slow answer stays JSON: some clients limit the size of
    /// an event, but not of a JSON body.
    IfHeld,
    IfSlow,
}

impl Streaming {
    /// Chooses by the `Accept` header, and turns off the request's events if none can be sent.
    pub fn choose(headers: &HeaderMap, request: &mut Request) -> Result<Self, Refusal> {
        let mut accepted = headers.get_all(ACCEPT).iter().filter_map(|it| it.to_str().ok());
        let streams = |it: &str| it.to_ascii_lowercase().contains(EVENT_STREAM) || it.contains('*');
        if !headers.contains_key(ACCEPT) || accepted.any(streams) {
            let expected = request.takes_events() || request.method == "subscriptions/listen";
            return Ok(if expected { Self::IfSlow } else { Self::IfHeld });
        }
        if request.method == "subscriptions/listen" {
            return Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, "Accept text/event-stream"));
        }
        (request.progress_token, request.log_level) = (None, None);
        request.elicits &= request.revision.is_modern();
        request.opens_links &= request.revision.is_modern();
        Ok(Self::Never)
    }
}

pub async fn respond(
    mut exchange: Exchange,
    id: Value,
    revision: Revision,
    streaming: Streaming,
    backlog: Backlog,
) -> Response {
    match timeout(KEEP_ALIVE, exchange.next()).await {
        Ok(Some(Outgoing::Message(response @ Message::Response { .. }))) => {
            let unknown_method = matches!(&response, Message::Response { outcome: Err(error), .. }
                if error.code == ErrorCode::METHOD_NOT_FOUND.0 && revision.is_modern());
            let status = if unknown_method { StatusCode::NOT_FOUND } else { StatusCode::OK };
            let content_type = [(CONTENT_TYPE, HeaderValue::from_static(JSON))];
            (status, content_type, Body::from(backlog.charge_answer(response.into_json())))
                .into_response()
        }
        _ if streaming == Streaming::Never => padded_json(exchange, id, backlog),
        Err(_) if streaming == Streaming::IfHeld => padded_json(exchange, id, backlog),
        Ok(first) => event_stream(first, exchange, backlog),
        Err(_) => event_stream(None, exchange, backlog),
    }
}

/// Hyper drops the body when the client disconnects, and with it the exchange.
pub fn event_stream(first: Option<Outgoing>, exchange: Exchange, backlog: Backlog) -> Response {
    fn event(outgoing: Option<Outgoing>) -> String {
        match outgoing {
            Some(Outgoing::Message(it)) => format!("event: message\ndata: {}\n\n", it.into_json()),
            Some(Outgoing::Held) | None => COMMENT.to_owned(),
        }
    }
    let rest = stream::unfold(exchange, |mut exchange| async {
        let outgoing = match timeout(KEEP_ALIVE, exchange.next()).await {
            Ok(outgoing) => Some(outgoing?),
            Err(_) => None,
        };
        Some((event(outgoing), exchange))
    });
    streamed(EVENT_STREAM, event(first), rest, backlog)
}

/// Sends spaces until the answer is ready, so that the client does not time out.
fn padded_json(exchange: Exchange, id: Value, backlog: Backlog) -> Response {
    let rest = stream::unfold(Some((exchange, id)), |state| async {
        let (mut exchange, id) = state?;
        let response = match timeout(KEEP_ALIVE, exchange.next()).await {
            Ok(Some(Outgoing::Message(response @ Message::Response { .. }))) => response,
            // The body of a cancelled request must still be a response.
            Ok(None) => {
                let error = RpcError::new(ErrorCode::INTERNAL_ERROR, "The request was cancelled");
                Message::Response { id, outcome: Err(error) }
            }
            _ => return Some((" ".to_owned(), Some((exchange, id)))),
        };
        Some((response.into_json(), None))
    });
    streamed(JSON, " ".to_owned(), rest, backlog)
}

fn streamed(
    content_type: &'static str,
    first: String,
    rest: impl Stream<Item = String> + Send + 'static,
    backlog: Backlog,
) -> Response {
    let headers = [
        (CONTENT_TYPE, content_type),
        (CACHE_CONTROL, "no-store, no-transform"),
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    let chunks = stream::iter([first])
        .chain(rest)
        .map(move |text| Ok::<_, Infallible>(backlog.charge_answer(text)));
    (headers, Body::from_stream(chunks)).into_response()
}
