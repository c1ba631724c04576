//! The fuzzer's check of session ids, which are private to this module.

use std::sync::LazyLock;

use axum::http::HeaderValue;

use super::sessions::{Sessions, seal};
use crate::mcp::session::Session;
use crate::model::{Caller, Object, StoreKey};

static KEY: LazyLock<Option<StoreKey>> = LazyLock::new(|| StoreKey::from_hex(&"5f".repeat(32)));

/// The input is an id, then a user's name, then changes to a real id. Only the real one opens, and
/// only for its owner.
pub fn session_ids(input: &[u8]) {
    let (Some(key), sessions) = (KEY.as_ref(), Sessions::default()) else { return };
    let opens = |caller: &Caller, id: &[u8]| {
        HeaderValue::from_bytes(id).is_ok_and(|id| sessions.find(key, caller, &id).is_ok())
    };
    let name = String::from_utf8_lossy(input);
    let (owner, other) = (Caller::of_user(&format!("{name}.")), Caller::of_user(&name));
    let params: Object = serde_json::from_slice(input).unwrap_or_default();
    let real = seal(key, &owner, &Session::negotiate(&params)).into_bytes();
    assert!(!opens(&owner, input) && !opens(&other, &real));
    assert!(opens(&owner, &real) && !opens(&other, &real));

    let mut changed = real.clone();
    for change in input.chunks_exact(2) {
        match changed.get_mut(usize::from(change[0])) {
            Some(byte) => *byte = change[1],
            None => changed.push(change[1]),
        }
    }
    assert_eq!(opens(&owner, &changed), changed == real);
}
