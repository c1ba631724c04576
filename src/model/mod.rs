//! The types that every other module shares: calls, callers, tiers, failures, keys and time.
//!
//! It does no I/O, except that it reads the clock and makes random ids. Start with `call.rs`.

mod call;
mod caller;
pub mod compact;
mod failure;
mod host_tool;
pub mod json;
mod keys;
mod kill;
mod named;
pub mod pattern_search;
mod place;
pub mod print;
pub mod result;
pub mod text;
mod tier;
mod time;
pub mod tree;

pub use call::{Call, Harness, Kind};
pub use caller::{Caller, Credential, Given, Holder, VerifiedToken};
pub use failure::{ErrorType, Executed, Failure};
pub use host_tool::HostTool;
pub use keys::{ApiKey, KeyHash, StoreKey, sha256_hex};
pub use kill::{Kill, KillScope};
pub(crate) use named::named;
pub use place::Place;
pub use result::ResultJson;
pub use tier::{Risk, SideEffect, Tier};
pub use time::Timestamp;

pub type Object = serde_json::Map<String, serde_json::Value>;

/// A new id that sorts by age, such as `aud_0193…`.
pub fn new_id(prefix: &str) -> String {
    [prefix, "_", uuid::Uuid::now_v7().simple().encode_lower(&mut [0; 32])].concat()
}
