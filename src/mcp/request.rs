//! One request, with what its `_meta`, its headers and its session say about it.

use std::sync::Arc;

use axum::http::HeaderMap;
use rmcp::model::ErrorCode;
use serde_json::Value;

use super::revision::{LogLevel, Revision, log_level, opens_links, shows_forms};
use super::session::Session;
use crate::http_server::header;
use crate::model::json::member;
use crate::model::{Call, Caller, Credential, Harness, Kind, Object};
use crate::wire::headers::PROTOCOL_VERSION;
use crate::wire::quota::Slot;
use crate::wire::{RpcError, meta};

/// A longer harness value is refused, since cutting it could make two step ids equal.
const MAX_HARNESS_BYTES: usize = 1024;
const MAX_TRACE_BYTES: usize = 512;

/// Who is calling, as the transport found out.
#[derive(Clone)]
pub struct Peer {
    pub credential: Credential,
    pub caller: Arc<Caller>,
    pub session: Option<Arc<Session>>,
}

#[derive(Clone)]
pub struct Request {
    pub peer: Peer,
    pub id: Value,
    pub method: String,
    /// The params, without `_meta`.
    pub params: Object,
    pub revision: Revision,
    pub elicits: bool,
    /// The client takes URL elicitation, and has not yet been asked for this request.
    pub opens_links: bool,
    pub progress_token: Option<Value>,
    pub log_level: Option<LogLevel>,
    pub harness: Harness,
    /// Why a call's harness values cannot be read. The call is recorded, then refused.
    pub harness_error: Option<RpcError>,
    pub trace: Object,
    /// The request's part of its owner's memory quota. The call keeps it even if the client goes.
    pub memory: Option<Arc<Slot>>,
}

impl Request {
    /// Over stdio, `headers` is empty.
    pub fn read(
        peer: Peer,
        id: Value,
        method: String,
        mut params: Object,
        headers: &HeaderMap,
    ) -> Result<Box<Self>, RpcError> {
        let meta = params.remove("_meta").unwrap_or_default();
        let revision = revision(&peer, &method, &meta, headers)?;
        let (elicits, log_level) = if revision.is_modern() {
            let capabilities = &meta[meta::CLIENT_CAPABILITIES];
            if !capabilities.is_object() {
                return Err(missing_meta(meta::CLIENT_CAPABILITIES));
            }
            (shows_forms(capabilities), meta.get(meta::LOG_LEVEL).map(log_level).transpose()?)
        } else {
            let session = peer.session.as_deref();
            (session.is_some_and(|it| it.elicits), session.and_then(|it| *it.log_level.lock()))
        };
        let opens_links = match revision.is_modern() {
            true => opens_links(&meta[meta::CLIENT_CAPABILITIES], revision),
            false => peer.session.as_ref().is_some_and(|session| session.opens_links),
        };
        let token = meta.get("progressToken").filter(|it| it.is_string() || it.is_number());
        let (harness, harness_error) = match harness(&meta, headers) {
            Err(error) if Kind::called_by(&method).is_some() => (Harness::default(), Some(error)),
            read => (read?, None),
        };
        Ok(Box::new(Self {
            progress_token: token.cloned(),
            harness,
            harness_error,
            memory: None,
            trace: trace(&meta, headers),
            peer,
            id,
            method,
            params,
            revision,
            elicits,
            opens_links,
            log_level,
        }))
    }

    pub fn text(&self, param: &str) -> Option<&str> {
        member(&self.params, param)?.as_str()
    }

    pub fn required_text(&self, param: &str) -> Result<&str, RpcError> {
        self.text(param).ok_or_else(|| invalid_params(format!("`{param}` must be a string")))
    }

    pub fn to_call(&self, kind: Kind, name: &str, arguments: Value) -> Call {
        let (credential, harness) = (self.peer.credential.clone(), self.harness.clone());
        Call { credential, kind, name: name.to_owned(), arguments, harness }
    }

    /// Whether anything but the response can be sent for this request.
    pub fn takes_events(&self) -> bool {
        self.progress_token.is_some()
            || self.log_level.is_some()
            || ((self.elicits || self.opens_links) && !self.revision.is_modern())
    }
}

pub fn invalid_params(message: impl Into<String>) -> RpcError {
    RpcError::new(ErrorCode::INVALID_PARAMS, message)
}

fn missing_meta(key: &str) -> RpcError {
    invalid_params(format!("`_meta` must have `{key}`"))
}

fn revision(
    peer: &Peer,
    method: &str,
    meta: &Value,
    headers: &HeaderMap,
) -> Result<Revision, RpcError> {
    if let Some(stated) = meta.get(meta::PROTOCOL_VERSION) {
        return Revision::parse(stated.as_str().unwrap_or_default());
    }
    if method == "initialize" {
        return Ok(Revision::NEWEST_LEGACY);
    }
    let header = header(headers, PROTOCOL_VERSION.as_str()).map(Revision::parse).transpose()?;
    if method == "server/discover" || header.is_some_and(Revision::is_modern) {
        return Err(missing_meta(meta::PROTOCOL_VERSION));
    }
    let agreed = peer.session.as_ref().map(|session| session.revision);
    Ok(agreed.or(header).unwrap_or(Revision::NEWEST_LEGACY))
}

/// Reads the harness values. `_meta` wins over a header, since it is set for each request.
fn harness(meta: &Value, headers: &HeaderMap) -> Result<Harness, RpcError> {
    // Most requests have no harness values, and one look at the header names shows that.
    if meta.is_null() && !headers.keys().any(|name| name.as_str().starts_with("toolbound-")) {
        return Ok(Harness::default());
    }
    let read = |key: &str, header_name: &str| {
        let text = match &meta[key] {
            Value::Null => header(headers, header_name).unwrap_or_default().to_owned(),
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => return Err(invalid_params(format!("`{key}` must be a string"))),
        };
        if text.len() > MAX_HARNESS_BYTES {
            return Err(invalid_params(format!("`{key}` is over {MAX_HARNESS_BYTES} bytes")));
        }
        Ok(Some(text).filter(|text| !text.is_empty()))
    };
    let prompt = match &meta["toolbound/prompt"] {
        Value::Null => None,
        Value::String(text) => Some(text.as_str().into()),
        _ => return Err(invalid_params("`toolbound/prompt` must be a string".to_owned())),
    };
    Ok(Harness {
        folder: None,
        prompt,
        run_id: read("toolbound/run_id", "toolbound-run-id")?,
        step_id: read("toolbound/step_id", "toolbound-step-id")?,
        state: read("toolbound/state", "toolbound-state")?,
        workflow: read("toolbound/workflow", "toolbound-workflow")?,
        model: read("toolbound/model", "toolbound-model")?,
    })
}

/// Reads the trace context. `baggage` is left out: it is free text that no policy has seen.
fn trace(meta: &Value, headers: &HeaderMap) -> Object {
    let from_meta = meta.get("traceparent").is_some();
    let read = |key: &str| {
        let text = if from_meta { meta[key].as_str() } else { header(headers, key) }?;
        let plain = text.len() <= MAX_TRACE_BYTES && text.bytes().all(|b| matches!(b, b' '..=b'~'));
        plain.then_some(text)
    };
    let is_traceparent = |text: &&str| {
        text.split('-').map(str::len).eq([2, 32, 16, 2])
            && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
    };
    let mut trace = Object::new();
    if let Some(parent) = read("traceparent").filter(is_traceparent) {
        trace.insert("traceparent".into(), parent.into());
        trace.extend(read("tracestate").map(|state| ("tracestate".into(), state.into())));
    }
    trace
}
