//! Visits every string, number and key of a JSON value, and judges each.

use std::fmt::Display;

use serde_json::{Map, Value};

use super::blob::{self, Blob, Encoding};
use super::scan::Scanner;
use super::{Detector, Kind, MARKER, RESERVED_PREFIX, RedactError, compact_walk, pair, passes};
use crate::model::compact::CompactJson;
use crate::model::result::{ResultJson, STRUCTURED};
use crate::untrusted::Flags;

/// Above what the JSON parser accepts, and far below what the stack holds.
pub(super) const MAX_DEPTH: usize = 160;
/// Rows repeat their keys, so the first harmless ones are not judged again.
const MAX_KNOWN_KEYS: usize = 48;
const SMALLEST_CARD_NUMBER: u64 = 1_000_000_000_000;

/// The members of a result that MCP defines. Listing `name` or `text` as a field must not blank them.
const PROTOCOL_KEYS: &[&str] = &[
    "content",
    "contents",
    "messages",
    "resource",
    "annotations",
    "icons",
    "type",
    "text",
    "data",
    "blob",
    "mimeType",
    "uri",
    "name",
    "title",
    "description",
    "size",
    "role",
    "isError",
    "resultType",
    "audience",
    "priority",
    "lastModified",
    "src",
    "sizes",
    "theme",
    "ttlMs",
    "cacheScope",
];
/// The members of a result whose content is the upstream's own.
const DATA_KEYS: &[&str] = &[STRUCTURED, "_meta"];
const PROTOCOL_WORDS: &[&str] =
    &["text", "image", "audio", "resource", "resource_link", "user", "assistant", "complete"];
const MEDIA_TYPES: &[&str] = &["text", "image", "audio", "video", "font", "application"];

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Protocol,
    Data,
}

/// A method that takes a text or a value gives what replaces it, if anything is masked.
pub(super) struct Walk<'a> {
    pub scanner: &'a Scanner<'a>,
    count: usize,
    /// Those of every text that leaves, and perhaps of others.
    flags: Flags,
    harmless_keys: Vec<String>,
    /// Whether a number that is no card's could be masked.
    masks_any_number: bool,
    /// The result's `structuredContent`, if that is kept as text.
    structured: Option<CompactJson>,
}

pub struct Walked {
    /// The values masked.
    pub count: u32,
    /// False if no text that is left in the result raises a flag, which spares a second search.
    pub may_be_flagged: bool,
}

pub(super) struct JudgedKey<'a> {
    /// Set if the value under the key is masked whole.
    pub kind: Option<&'a Kind>,
    /// The key itself has something to mask.
    pub is_secret: bool,
    /// Outside a pair it is neither of those, whatever its value.
    pub is_harmless: bool,
}

impl<'a> Walk<'a> {
    pub fn new(scanner: &'a Scanner<'a>) -> Self {
        let masks_any_number = scanner.redactor.has_number_pattern() || scanner.known.has_number();
        Self {
            scanner,
            count: 0,
            flags: Flags::default(),
            harmless_keys: Vec::new(),
            masks_any_number,
            structured: None,
        }
    }

    pub fn result(mut self, result: &mut Value) -> Result<u32, RedactError> {
        self.run(result, Part::Protocol)
    }

    pub fn result_json(mut self, result: &mut ResultJson) -> Result<Walked, RedactError> {
        self.structured = result.structured.take();
        let count = self.run(&mut result.tree, Part::Protocol)?;
        result.structured = self.structured;
        Ok(Walked { count, may_be_flagged: self.flags != Flags::default() })
    }

    pub fn value(mut self, value: &mut Value) -> Result<u32, RedactError> {
        self.run(value, Part::Data)
    }

    fn run(&mut self, value: &mut Value, part: Part) -> Result<u32, RedactError> {
        self.visit(value, part, 0)?;
        if self.scanner.gave_up() {
            return Err(RedactError::TooLarge);
        }
        Ok(u32::try_from(self.count).unwrap_or(u32::MAX))
    }

    fn visit(&mut self, value: &mut Value, part: Part, depth: usize) -> Result<(), RedactError> {
        let masked = match value {
            _ if depth > MAX_DEPTH => return Err(RedactError::TooDeep),
            Value::String(text) => self.string(text),
            Value::Number(number) if part == Part::Data => {
                let kind = self.kind_of_number(number.as_u64(), number);
                kind.and_then(|kind| self.mask(value, &kind))
            }
            Value::Array(items) => {
                return items.iter_mut().try_for_each(|item| self.visit(item, part, depth + 1));
            }
            Value::Object(members) => return self.object(members, part, depth + 1),
            _ => None,
        };
        put(value, masked);
        Ok(())
    }

    fn object(
        &mut self,
        members: &mut Map<String, Value>,
        part: Part,
        depth: usize,
    ) -> Result<(), RedactError> {
        let mut has_secret_key = false;
        let has_mime_type = members.keys().any(|key| key == "mimeType");
        let named = pair::field_of(members, &self.scanner.redactor.fields);
        for (key, member) in members.iter_mut() {
            let key = key.as_str();
            let is_protocol = part == Part::Protocol && PROTOCOL_KEYS.contains(&key);
            if !(is_protocol
                || part == Part::Protocol && DATA_KEYS.contains(&key)
                || named.is_none() && self.harmless_keys.iter().any(|known| known == key))
            {
                let judged = self.judge_key(key, member, named);
                has_secret_key |= judged.is_secret;
                if let Some(kind) = judged.kind {
                    let masked = self.mask(member, kind);
                    put(member, masked);
                    continue;
                }
                if judged.is_harmless && self.harmless_keys.len() < MAX_KNOWN_KEYS {
                    self.harmless_keys.push(key.to_owned());
                }
            }
            match member {
                Value::String(text) if is_protocol && is_protocol_word(key, text) => {
                    self.only_flag(text)
                }
                Value::String(text) => {
                    let masked = self.string_under(key, text, || has_mime_type);
                    put(member, masked);
                }
                _ if depth == 1 && key == STRUCTURED && self.structured.is_some() => {
                    self.structured =
                        self.structured.take().map(|it| compact_walk::redact(self, it));
                }
                // Only a string under `data` is the protocol's; anything else there is a server's own addition.
                _ if is_protocol && key != "data" => self.visit(member, Part::Protocol, depth)?,
                _ => self.visit(member, Part::Data, depth)?,
            }
        }
        if has_secret_key {
            // The text is found by its key, which may be among those that change.
            if let Some(json) = self.structured.take_if(|_| depth == 1) {
                members
                    .insert(STRUCTURED.into(), json.to_tree().map_err(|_| RedactError::TooLarge)?);
            }
            self.rename_keys(members);
        }
        Ok(())
    }

    /// Judges a key in an object that may be a pair that names the field `named`. Of `member` it
    /// reads only the type.
    pub fn judge_key(
        &mut self,
        key: &str,
        member: &Value,
        named: Option<&'a Kind>,
    ) -> JudgedKey<'a> {
        let fields = &self.scanner.redactor.fields;
        let (new_key, flags) = passes::redact_and_flag(self.scanner, key);
        self.flags |= flags;
        let is_harmless = new_key.is_none() && fields.kind_of(key).is_none();
        let of_new_key = || fields.kind_of(&new_key.as_ref()?.text);
        let kind = match is_harmless && named.is_none() {
            true => None,
            false => fields.kind_of_member(key, member, named).or_else(of_new_key),
        };
        JudgedKey { kind, is_secret: new_key.is_some(), is_harmless }
    }

    /// Keeps the order, and numbers the keys that would otherwise become one.
    pub fn rename_keys(&mut self, members: &mut Map<String, Value>) {
        let mut number = 1_usize;
        for (key, member) in std::mem::take(members) {
            let mut key = self.string(&key).unwrap_or(key);
            while members.contains_key(&key) {
                number += 1;
                key = format!("{RESERVED_PREFIX}{number}]");
            }
            members.insert(key, member);
        }
    }

    pub fn string(&mut self, text: &str) -> Option<String> {
        let (redacted, flags) = passes::redact_and_flag(self.scanner, text);
        self.flags |= flags;
        self.count += redacted.as_ref().map_or(0, |it| it.count);
        redacted.map(|it| it.text)
    }

    fn only_flag(&mut self, text: &str) {
        self.flags |= Flags::after_search(text, self.scanner.hits(text).anywhere());
    }

    pub fn string_under(
        &mut self,
        key: &str,
        text: &str,
        has_mime_type: impl FnOnce() -> bool,
    ) -> Option<String> {
        if self.scanner.known.credentials.is_word_under(key, text) {
            self.mask(&text.into(), &Kind::SECRETS)
        } else if blob::KEYS.contains(&key) {
            self.base64(text, key == "blob" || key == "data" && has_mime_type())
        } else {
            self.string(text)
        }
    }

    /// A string that is not declared to be base64 may only look like it, so it is also read as it stands.
    fn base64(&mut self, encoded: &str, is_declared: bool) -> Option<String> {
        let decoded = Blob::decode(encoded);
        let masked = match &decoded {
            Some(Blob::Text(text, encoding)) => self.string(text).map(|it| encoding.encode(&it)),
            Some(Blob::Binary(bytes)) if self.scanner.known.occurs_in_data(bytes) => {
                self.count += 1;
                Some(Encoding::Utf8.encode(MARKER))
            }
            _ => None,
        };
        let encoded = masked.as_deref().unwrap_or(encoded);
        let is_read = decoded.is_none()
            || !is_declared
            || self.scanner.known.occurs_in_data(encoded.as_bytes());
        if is_read {
            return self.string(encoded).or(masked);
        }
        self.only_flag(encoded);
        masked
    }

    /// Judges a number by the digits that the client would get.
    #[inline]
    pub fn kind_of_number(&self, as_u64: Option<u64>, digits: &impl Display) -> Option<Kind> {
        let may_be_card = as_u64.is_some_and(|number| number >= SMALLEST_CARD_NUMBER)
            && self.scanner.redactor.detectors.contains(&Detector::CreditCard);
        (may_be_card || self.masks_any_number)
            .then(|| passes::first_kind(self.scanner, &digits.to_string()))?
    }

    pub fn mask(&mut self, value: &Value, kind: &Kind) -> Option<String> {
        let is_masked = |text: &str| text == MARKER || passes::is_handle(self.scanner, text);
        if value.is_null() || value.as_str().is_some_and(is_masked) {
            return None;
        }
        self.count += 1;
        Some(passes::marker_for(self.scanner, kind, value))
    }
}

fn put(value: &mut Value, masked: Option<String>) {
    if let Some(masked) = masked {
        *value = masked.into();
    }
}

fn is_protocol_word(key: &str, text: &str) -> bool {
    match key {
        "type" | "role" | "resultType" => PROTOCOL_WORDS.contains(&text),
        "mimeType" => {
            !text.contains(';')
                && text.split_once('/').is_some_and(|(kind, _)| MEDIA_TYPES.contains(&kind))
        }
        _ => false,
    }
}
