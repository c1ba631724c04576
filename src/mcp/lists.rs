//! The four lists, a page at a time.

use serde_json::{Value, json};

use super::request::{Request, invalid_params};
use crate::gateway::Gateway;
use crate::model::Kind;
use crate::wire::RpcError;

/// Large, because many clients read only the first page.
const PAGE_DEFINITIONS: usize = 1000;

/// A cursor is the last name sent, so a change between pages neither skips nor repeats another.
pub async fn page(gateway: &Gateway, kind: Kind, request: &Request) -> Result<Value, RpcError> {
    fn name(kind: Kind, definition: &Value) -> &str {
        definition[kind.key_field()].as_str().unwrap_or_default()
    }
    let mut definitions = gateway.list(&request.peer.caller, kind).await;
    if let Some(cursor) = request.params.get("cursor").filter(|it| !it.is_null() && *it != "") {
        let last = cursor.as_str().and_then(|it| gateway.key().open(kind.list_method(), it));
        let last = last.ok_or_else(|| invalid_params("Invalid cursor"))?;
        definitions.retain(|definition| name(kind, definition) > last.as_str());
    }
    definitions.sort_by(|a, b| name(kind, a).cmp(name(kind, b)));

    let page = definitions.iter().take(PAGE_DEFINITIONS).map(|definition| {
        let mut definition = Value::clone(definition);
        request.revision.fit_definition(&mut definition);
        definition
    });
    let mut result = json!({});
    result[kind.list_field()] = page.collect();
    if let Some([last, _, ..]) = definitions.get(PAGE_DEFINITIONS - 1..) {
        result["nextCursor"] = gateway.key().seal(kind.list_method(), name(kind, last)).into();
    }
    request.revision.forbid_caching(&mut result);
    Ok(result)
}
