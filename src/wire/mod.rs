//! The parts of the protocol that both sides of the proxy share: messages, framing, headers and
//! memory limits. It opens no socket or file. Payloads stay JSON values, since typed models drop
//! the fields that they do not know. Start at [`Message`].

pub mod bulk;
mod client;
mod events;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod headers;
mod lines;
mod message;
mod offload;
mod printed;
pub mod quota;
pub mod reservation;

pub use client::{Client, ToClient};
pub use events::{EventReceiver, event_queue};
pub use headers::{decode_header, encode_header};
pub use lines::{Line, LineReader, without_byte_order_marks};
pub use message::{Message, RpcError, Unreadable, parse_json};
pub use printed::Printed;

pub const MODERN_VERSION: &str = "2026-07-28";
/// The revisions that have `initialize`, newest first.
pub const LEGACY_VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub const HEADER_MISMATCH: rmcp::model::ErrorCode = rmcp::model::ErrorCode(-32020);

pub const MAX_REQUEST_BYTES: usize = 8 << 20;
pub const MAX_REQUEST_MEMORY: usize = 64 << 20;
pub const MAX_RESULT_BYTES: usize = 32 << 20;

/// The reserved `_meta` keys, which rmcp keeps private.
pub mod meta {
    pub const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
}

/// The `clientInfo` or `serverInfo` of this program.
pub fn implementation() -> serde_json::Value {
    serde_json::json!({ "name": "toolbound", "version": env!("CARGO_PKG_VERSION") })
}
