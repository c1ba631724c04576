//! Checks that headers which repeat parts of the body agree with it, since a load balancer or a
//! firewall may have acted on them.

use axum::http::{HeaderMap, HeaderName};
use serde_json::Value;

use crate::mcp::request::Request;
use crate::model::json::member;
use crate::model::{Kind, Object};
use crate::wire::headers::{METHOD, NAME, PROTOCOL_VERSION};
use crate::wire::{HEADER_MISMATCH, MODERN_VERSION, RpcError, decode_header, meta};

/// This check runs first, since a mismatch is reported before an unsupported version.
pub fn check_version(headers: &HeaderMap, params: &Object) -> Result<(), RpcError> {
    match member(params, "_meta").and_then(|meta| meta.get(meta::PROTOCOL_VERSION)) {
        Some(Value::String(stated)) => {
            compare(headers, PROTOCOL_VERSION, Some(stated), stated == MODERN_VERSION)
        }
        _ => Ok(()),
    }
}

/// A legacy request need not have these headers, but may not have wrong ones. `Mcp-Param-*` is
/// not among them: no published schema has `x-mcp-header`.
pub fn check(headers: &HeaderMap, request: &Request) -> Result<(), RpcError> {
    let required = request.revision.is_modern();
    compare(headers, METHOD, Some(&request.method), required)?;
    match Kind::called_by(&request.method) {
        Some(kind) => compare(headers, NAME, request.text(kind.key_field()), required),
        None => Ok(()),
    }
}

fn compare(
    headers: &HeaderMap,
    name: HeaderName,
    body: Option<&str>,
    required: bool,
) -> Result<(), RpcError> {
    let mut values = headers.get_all(&name).iter();
    let problem = match (values.next(), values.next()) {
        (None, _) if required && body.is_some() => "is missing",
        (None, _) => return Ok(()),
        (Some(_), Some(_)) => "is given twice",
        (Some(value), None) => match value.to_str().ok().and_then(decode_header) {
            Some(text) if Some(text.as_str()) == body => return Ok(()),
            Some(_) => "does not match the body",
            None => "is malformed",
        },
    };
    Err(RpcError::new(HEADER_MISMATCH, format!("Header mismatch: {name} {problem}")))
}
