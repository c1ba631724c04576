//! Reads a server's results and error codes by its revision, and mends what clients would reject.

use rmcp::model::ErrorCode;
use serde_json::Value;

use super::fault::Fault;
use crate::model::ResultJson;
use crate::model::json::member;
use crate::wire::{HEADER_MISMATCH, RpcError};

/// The members of a result that hold what was asked for.
const PAYLOADS: [&str; 5] = ["content", "structuredContent", "contents", "messages", "completion"];
/// The members whose shape MCP defines. Any other holds the server's own data, where null has meaning.
const PROTOCOL_PARTS: [&str; 7] =
    ["content", "contents", "messages", "completion", "resource", "annotations", "icons"];

/// Fails a result of a type that is not known, which would otherwise pass for an empty success.
pub fn read(mut result: ResultJson, is_modern: bool) -> Result<ResultJson, Fault> {
    leave_out_nulls(&mut result.tree);
    let is_known = match result.tree.get("resultType") {
        None => true,
        Some(name) if name == "complete" => true,
        Some(name) if is_modern => name == "input_required",
        // Older revisions leave the name free, so beside a payload it is the server's own.
        Some(_) => PAYLOADS.iter().any(|payload| result.tree.get(payload).is_some()),
    };
    if is_known { Ok(result) } else { Err(Fault::UnknownResultType) }
}

/// What an error in answer to a call means. Older revisions leave the codes from -32020 to servers.
pub fn read_error(error: RpcError, method: &str, is_modern: bool) -> Fault {
    match ErrorCode(error.code) {
        code if is_modern && code == HEADER_MISMATCH => Fault::HeaderMismatch,
        ErrorCode::UNSUPPORTED_PROTOCOL_VERSION if is_modern => Fault::VersionDropped,
        // Revision 2026-07-28 has this code for it, which the TypeScript SDK uses in every revision.
        ErrorCode::INVALID_PARAMS if method == "resources/read" => {
            Fault::Rejected(RpcError { code: ErrorCode::RESOURCE_NOT_FOUND.0, ..error })
        }
        _ => Fault::Rejected(error),
    }
}

/// Many servers write an absent member as null, and the SDKs refuse the whole message for it.
fn leave_out_nulls(part: &mut Value) {
    match part {
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(leave_out_nulls);
        }
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            let is_text = member(members, "type").is_some_and(|name| name == "text");
            if is_text && member(members, "text").is_none() {
                members.insert("text".into(), "".into());
            }
            let parts =
                members.iter_mut().filter(|(key, _)| PROTOCOL_PARTS.contains(&key.as_str()));
            parts.for_each(|(_, part)| leave_out_nulls(part));
        }
        _ => {}
    }
}
