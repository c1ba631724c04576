//! Headers that repeat parts of the body. Something in front may have acted on them, so they
//! have to agree with it.

use axum::http::HeaderMap;
use serde_json::Value;

use super::VERSION_HEADER;
use crate::mcp::request::Request;
use crate::model::{Kind, Object};
use crate::wire::{HEADER_MISMATCH, MODERN_VERSION, RpcError, decode_header, meta};

/// First, since a mismatch outranks a version that is not supported.
pub fn check_version(headers: &HeaderMap, params: &Object) -> Result<(), RpcError> {
    match params.get("_meta").and_then(|meta| meta.get(meta::PROTOCOL_VERSION)) {
        Some(Value::String(stated)) => {
            compare(headers, VERSION_HEADER, Some(stated), stated == MODERN_VERSION)
        }
        _ => Ok(()),
    }
}

/// A legacy request need not have these headers, but may not have wrong ones. `Mcp-Param-*` is
/// not among them: no published schema has `x-mcp-header`.
pub fn check(headers: &HeaderMap, request: &Request) -> Result<(), RpcError> {
    let required = request.revision.is_modern();
    compare(headers, "mcp-method", Some(&request.method), required)?;
    match Kind::called_by(&request.method) {
        Some(kind) => compare(headers, "mcp-name", request.text(kind.key_field()), required),
        None => Ok(()),
    }
}

fn compare(
    headers: &HeaderMap,
    name: &str,
    body: Option<&str>,
    required: bool,
) -> Result<(), RpcError> {
    let mut values = headers.get_all(name).iter();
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
