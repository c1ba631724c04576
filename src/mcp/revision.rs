//! Revisions of the protocol, what a client of each can read, and what it may ask for.

use rmcp::model::ErrorCode;
use serde_json::{Value, json};

use crate::model::named;
use crate::model::result::{ResultJson, STRUCTURED};
use crate::model::text::shorten;
use crate::wire::{self, LEGACY_VERSIONS, MODERN_VERSION, RpcError, meta};

const MAX_QUOTED_BYTES: usize = 64;

/// A revision's name is a date, so revisions compare by age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision(&'static str);

impl Revision {
    pub const MODERN: Self = Self(MODERN_VERSION);
    pub const NEWEST_LEGACY: Self = Self(LEGACY_VERSIONS[0]);
    const WITH_AUDIO: Self = Self("2025-03-26");
    const WITH_RESOURCE_LINKS: Self = Self("2025-06-18");
    const WITH_URL_ELICITATION: Self = Self("2025-11-25");

    /// The supported revisions, newest first.
    pub fn names() -> impl Iterator<Item = &'static str> {
        std::iter::once(MODERN_VERSION).chain(LEGACY_VERSIONS)
    }

    pub fn parse(name: &str) -> Result<Self, RpcError> {
        Self::names().find(|known| *known == name).map(Self).ok_or_else(|| {
            let supported: Vec<_> = Self::names().collect();
            let data =
                json!({ "supported": supported, "requested": shorten(name, MAX_QUOTED_BYTES) });
            let code = ErrorCode::UNSUPPORTED_PROTOCOL_VERSION;
            RpcError::new(code, "Unsupported protocol version").with_data(data)
        })
    }

    pub fn name(self) -> &'static str {
        self.0
    }

    pub fn is_modern(self) -> bool {
        self == Self::MODERN
    }

    /// Adds what every result of this revision carries.
    pub fn add_required_fields(self, result: &mut Value) {
        if self.is_modern()
            && let Value::Object(result) = result
        {
            result.entry("resultType").or_insert_with(|| "complete".into());
            match result.entry("_meta").or_insert(Value::Null) {
                slot @ Value::Object(_) => slot[meta::SERVER_INFO] = wire::implementation(),
                slot => *slot = json!({ meta::SERVER_INFO: wire::implementation() }),
            }
        }
    }

    /// A cached answer would outlive a revocation and escape the record, so none may be cached.
    pub fn forbid_caching(self, result: &mut Value) {
        if self.is_modern() && result.is_object() {
            result["ttlMs"] = 0.into();
            result["cacheScope"] = "private".into();
        }
    }

    /// Legacy clients refuse a whole list for one output schema that is not an object's.
    pub fn adapt_definition(self, definition: &mut Value) {
        if !self.is_modern()
            && let Value::Object(definition) = definition
            && definition.get("outputSchema").is_some_and(|schema| schema["type"] != "object")
        {
            definition.shift_remove("outputSchema");
        }
    }

    pub fn adapt_tool_result(self, result: &mut ResultJson) {
        let mut removed = None;
        if !self.is_modern() && result.tree.get(STRUCTURED).is_some_and(|it| !it.is_object()) {
            removed = result.structured_text();
            result.remove_structured();
        }
        let Value::Object(members) = &mut result.tree else { return };
        if let Value::Array(blocks) = members.entry("content").or_insert_with(|| json!([])) {
            for block in blocks.iter_mut() {
                if let Some(note) = self.stand_in_for(block) {
                    (*block, result.printed_content) = (note, None);
                }
            }
            if blocks.is_empty() {
                blocks.extend(removed.map(text_block));
                result.printed_content = None;
            }
        }
    }

    pub fn adapt_prompt(self, result: &mut Value) {
        let messages = result.get_mut("messages").and_then(Value::as_array_mut);
        for block in messages.into_iter().flatten().filter_map(|each| each.get_mut("content")) {
            if let Some(note) = self.stand_in_for(block) {
                *block = note;
            }
        }
    }

    /// Gives a text block to replace one that this revision lacks. Clients refuse a whole result for
    /// one block of a type that they do not know.
    fn stand_in_for(self, block: &Value) -> Option<Value> {
        let note = match block["type"].as_str() {
            Some("text" | "image" | "resource") => return None,
            Some("audio") if self >= Self::WITH_AUDIO => return None,
            Some("resource_link") if self >= Self::WITH_RESOURCE_LINKS => return None,
            Some("audio") => format!("[Audio was left out: MCP {} cannot carry it.]", self.0),
            Some("resource_link") => format!("[A link to the resource {}]", block["uri"]),
            _ => "[Content of an unknown type was left out.]".to_owned(),
        };
        Some(text_block(note))
    }
}

named! {
    /// The protocol's log levels, least severe first.
    pub enum LogLevel {
        Debug = "debug",
        Info = "info",
        Notice = "notice",
        Warning = "warning",
        Error = "error",
        Critical = "critical",
        Alert = "alert",
        Emergency = "emergency",
    }
}

/// Whether a client can show a form. An `elicitation` capability that names no mode means yes.
pub fn shows_forms(capabilities: &Value) -> bool {
    let modes = capabilities["elicitation"].as_object();
    modes.is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
}

/// Whether a client can send its person to a URL. Revisions before 2025-11-25 cannot ask for that.
pub fn opens_links(capabilities: &Value, revision: Revision) -> bool {
    revision >= Revision::WITH_URL_ELICITATION && capabilities["elicitation"]["url"].is_object()
}

pub fn log_level(name: &Value) -> Result<LogLevel, RpcError> {
    let level = name.as_str().unwrap_or_default().parse();
    level.map_err(|expected| {
        RpcError::new(ErrorCode::INVALID_PARAMS, format!("Unknown log level; {expected}"))
    })
}

fn text_block(text: String) -> Value {
    json!({ "type": "text", "text": text })
}
