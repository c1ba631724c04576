//! JSON-RPC messages, and how they are parsed and written.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use rmcp::model::ErrorCode;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::{MAX_REQUEST_BYTES, MAX_REQUEST_MEMORY, offload, without_byte_order_marks};
use crate::model::Object;
use crate::model::json::json_text;
use crate::model::print::push_value;
use crate::model::result::{ResultJson, STRUCTURED, parse_around};
use crate::model::tree::{self, Limits, MAX_RESULT_MEMORY, Members, weight, weight_of};

/// A key given twice is refused, since readers differ on which one wins.
const CLIENT_LIMITS: Limits =
    Limits { values: 250_000, memory: MAX_REQUEST_MEMORY, unique_keys: true };
const MEMBERS: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];

type Envelope = Members<{ MEMBERS.len() }>;

/// Parses a client's JSON.
pub fn parse_json(bytes: &[u8]) -> serde_json::Result<Value> {
    tree::parse(bytes, CLIENT_LIMITS)
}

fn parse_envelope(bytes: &[u8], limits: Limits) -> serde_json::Result<Envelope> {
    tree::parse_members(bytes, limits, &MEMBERS)
}

/// One JSON-RPC message.
#[derive(Clone, Debug)]
pub enum Message {
    Request {
        id: Value,
        method: String,
        params: Object,
    },
    Notification {
        method: String,
        params: Object,
    },
    /// The id is null when the request's own could not be read.
    Response {
        id: Value,
        outcome: Result<ResultJson, RpcError>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RpcError {
    pub code: i32,
    #[serde(default)]
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

/// Why a server's message cannot be read.
#[derive(Debug, PartialEq)]
pub enum Unreadable {
    Malformed,
    TooLarge,
}

impl RpcError {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code: code.0, message: message.into(), data: None }
    }

    pub fn too_large() -> Self {
        let message = format!("A request may have at most {MAX_REQUEST_BYTES} bytes");
        Self::new(ErrorCode::INVALID_REQUEST, message)
    }

    pub fn with_data(self, data: Value) -> Self {
        Self { data: Some(data), ..self }
    }
}

impl Message {
    /// Reads a client's message.
    pub fn parse(bytes: &[u8]) -> Result<Self, RpcError> {
        let envelope = parse_envelope(bytes, CLIENT_LIMITS).map_err(|error| {
            let code =
                if error.is_data() { ErrorCode::INVALID_REQUEST } else { ErrorCode::PARSE_ERROR };
            RpcError::new(code, format!("Invalid JSON: {error}"))
        })?;
        Self::from_envelope(envelope)
    }

    /// Reads a server's message. Half a surrogate pair, which JavaScript writes when it cuts a text
    /// short, becomes U+FFFD. Of a key that is given twice, the last value is kept.
    pub fn parse_from_server(bytes: &[u8]) -> Result<Self, Unreadable> {
        static ESCAPES: LazyLock<Option<Regex>> = LazyLock::new(|| {
            Regex::new(r"(?i-u)\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))").ok()
        });
        let parse = |bytes: &[u8]| {
            parse_around(bytes, &["result", STRUCTURED], MAX_RESULT_MEMORY, parse_envelope)
        };
        let repair = |found: &Captures| match found.get(1) {
            Some(_) => br"\ufffd".to_vec(),
            None => found[0].to_vec(),
        };
        let bytes = without_byte_order_marks(bytes);
        let parsed = parse(bytes).or_else(|error| match ESCAPES.as_ref() {
            Some(escapes) if !error.is_data() => parse(&escapes.replace_all(bytes, repair)),
            _ => Err(error),
        });
        match parsed {
            Ok((envelope, structured)) => {
                let mut message =
                    Self::from_envelope(envelope).map_err(|_| Unreadable::Malformed)?;
                if let Self::Response { outcome: Ok(result), .. } = &mut message {
                    result.structured = structured;
                }
                Ok(message)
            }
            Err(error) if error.is_data() => Err(Unreadable::TooLarge),
            Err(_) => Err(Unreadable::Malformed),
        }
    }

    fn from_envelope(envelope: Envelope) -> Result<Self, RpcError> {
        let invalid = |message: &str| RpcError::new(ErrorCode::INVALID_REQUEST, message);
        let [version, id, method, params, result, error] =
            envelope.map_err(|other| match other {
                Value::Array(_) => invalid("Batches are not supported"),
                _ => invalid("A message must be a JSON object"),
            })?;
        if version.is_none_or(|version| version != "2.0") {
            return Err(invalid("`jsonrpc` must be \"2.0\""));
        }
        let method = match method {
            Some(Value::String(method)) => method,
            Some(_) => return Err(invalid("`method` must be a string")),
            None => {
                let outcome = match (error, result) {
                    (None | Some(Value::Null), Some(result)) => Ok(result.into()),
                    (Some(error), _) => Err(serde_json::from_value(error).unwrap_or_else(|_| {
                        RpcError::new(ErrorCode::INTERNAL_ERROR, "Malformed error")
                    })),
                    (None, None) => return Err(invalid("`method` is missing")),
                };
                return Ok(Self::Response { id: id.unwrap_or_default(), outcome });
            }
        };
        let params = match params {
            Some(Value::Object(params)) => params,
            None | Some(Value::Null) => Object::new(),
            Some(_) => return Err(invalid("`params` must be an object")),
        };
        match id {
            None => Ok(Self::Notification { method, params }),
            Some(id @ (Value::String(_) | Value::Number(_))) => {
                Ok(Self::Request { id, method, params })
            }
            Some(_) => Err(invalid("`id` must be a string or a number")),
        }
    }

    /// The bytes that this message takes in memory.
    pub fn weight(&self) -> usize {
        match self {
            Self::Request { id, method, params } => weight(id) + method.len() + weight_of(params),
            Self::Notification { method, params } => method.len() + weight_of(params),
            Self::Response { id, outcome: Ok(result) } => weight(id) + result.weight(),
            Self::Response { id, outcome: Err(error) } => {
                weight(id) + error.message.len() + error.data.as_ref().map_or(0, weight)
            }
        }
    }

    /// Like [`Self::to_json`], but a large message is written and freed without stalling calls.
    pub fn into_json(self) -> String {
        offload::run(self.weight(), move || self.to_json())
    }

    /// One line of JSON, without its line break.
    pub fn to_json(&self) -> String {
        let Self::Response { id, outcome: Ok(result) } = self else { return json_text(self) };
        let mut text = String::with_capacity(512);
        text.push_str(r#"{"jsonrpc":"2.0","id":"#);
        push_value(&mut text, id);
        text.push_str(r#","result":"#);
        result.print(&mut text);
        text.push('}');
        text
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("jsonrpc", "2.0")?;
        if let Self::Request { id, .. } | Self::Response { id, .. } = self {
            map.serialize_entry("id", id)?;
        }
        match self {
            Self::Request { method, params, .. } | Self::Notification { method, params } => {
                map.serialize_entry("method", method)?;
                map.serialize_entry("params", params)?;
            }
            Self::Response { outcome: Ok(result), .. } => map.serialize_entry("result", result)?,
            Self::Response { outcome: Err(error), .. } => map.serialize_entry("error", error)?,
        }
        map.end()
    }
}
