//! A result on its way from a server to a client.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::compact::CompactJson;
use super::compact::tokens::{after_space, byte, members};
use super::print::{push_object, push_printed, push_value};
use super::tree::{self, Limits, MAX_LEVELS, weight};

pub const STRUCTURED: &str = "structuredContent";
const CONTENT: &str = "content";
/// A `content` whose weight is in this range is kept as printed JSON too. A smaller one is quick to print
/// twice, and a copy of a larger one would take too much memory.
const PRINTED_ONCE: Range<usize> = 2 << 10..256 << 10;

/// The protocol's part of a result is a tree. Its `structuredContent` stays text until something
/// needs the values in it.
#[derive(Clone, Debug, Default)]
pub struct ResultJson {
    /// While `structuredContent` is text, it is `{}` here if it is an object, and otherwise `[]`.
    pub tree: Value,
    pub structured: Option<CompactJson>,
    /// The tree's `content` as JSON. Whatever changes `content` must clear this.
    pub printed_content: Option<String>,
}

impl ResultJson {
    /// Parses a result whose tree would take at most `memory`. Fails as [`tree::parse`] does.
    pub fn parse(bytes: &[u8], memory: usize) -> serde_json::Result<Self> {
        parse_around(bytes, &[STRUCTURED], memory, tree::parse)
            .map(|(tree, structured)| Self { structured, ..tree.into() })
    }

    pub fn is_error(&self) -> bool {
        self.tree["isError"] == true
    }

    /// The bytes that it takes in memory. `printed_content` is left out: it is bounded, and adds no work
    /// for which the result would have to move to another thread.
    pub fn weight(&self) -> usize {
        weight(&self.tree) + self.structured.as_ref().map_or(0, |json| json.as_str().len())
    }

    /// The bytes that it would take as one tree.
    pub fn weight_as_tree(&self) -> usize {
        weight(&self.tree) + self.structured.as_ref().map_or(0, CompactJson::tree_bytes)
    }

    /// Makes `structuredContent` a part of the tree, and gives the text that it was.
    pub fn expand(&mut self) -> Result<Option<CompactJson>, String> {
        if let (Some(json), Some(place)) = (&self.structured, self.tree.get_mut(STRUCTURED)) {
            *place = json.to_tree()?;
        }
        Ok(self.structured.take())
    }

    /// Undoes [`Self::expand`], for a tree that was only read.
    pub fn collapse(&mut self, json: CompactJson) {
        if let Some(place) = self.tree.get_mut(STRUCTURED) {
            *place = if place.is_object() { json!({}) } else { json!([]) };
            self.structured = Some(json);
        }
    }

    pub fn to_tree(&self) -> Result<Cow<'_, Value>, String> {
        let Some(json) = &self.structured else { return Ok(Cow::Borrowed(&self.tree)) };
        let mut tree = self.tree.clone();
        if let Some(place) = tree.get_mut(STRUCTURED) {
            *place = json.to_tree()?;
        }
        Ok(Cow::Owned(tree))
    }

    /// `structuredContent` as JSON text, in whichever form it is kept.
    pub fn structured_text(&self) -> Option<String> {
        match &self.structured {
            Some(json) => Some(json.as_str().to_owned()),
            None => self.tree.get(STRUCTURED).map(Value::to_string),
        }
    }

    pub fn remove_structured(&mut self) {
        self.structured = None;
        if let Value::Object(members) = &mut self.tree {
            members.shift_remove(STRUCTURED);
        }
    }

    /// Prints a finished result's `content` once, for both its hash and its client.
    pub fn print_content(&mut self) {
        let content = self.tree.get(CONTENT).filter(|it| PRINTED_ONCE.contains(&weight(it)));
        self.printed_content = content.map(|content| {
            let mut text = String::new();
            push_value(&mut text, content);
            text
        });
    }

    pub fn print(&self, out: &mut String) {
        let Value::Object(members) = &self.tree else { return push_value(out, &self.tree) };
        push_object(out, members, |out, key, value| {
            match (key, &self.structured, &self.printed_content) {
                (STRUCTURED, Some(json), _) => push_printed(out, json.as_str()),
                (CONTENT, _, Some(json)) => push_printed(out, json),
                _ => push_value(out, value),
            }
        });
    }

    pub fn to_json(&self) -> String {
        let mut text = String::with_capacity(256);
        self.print(&mut text);
        text
    }
}

/// Parses JSON, and keeps the `structuredContent` at `path` as text if it can. Whatever is unusual, such
/// as a key that is given twice, is left to `parse`, so that every error is that parser's.
pub fn parse_around<T>(
    bytes: &[u8],
    path: &[&str],
    memory: usize,
    parse: Parser<T>,
) -> serde_json::Result<(T, Option<CompactJson>)> {
    match split(bytes, path, memory, parse) {
        Some((tree, json)) => Ok((tree, Some(json))),
        None => parse(bytes, Limits::memory(memory)).map(|tree| (tree, None)),
    }
}

type Parser<T> = fn(&[u8], Limits) -> serde_json::Result<T>;

fn split<T>(
    bytes: &[u8],
    path: &[&str],
    memory: usize,
    parse: Parser<T>,
) -> Option<(T, CompactJson)> {
    static NAME: LazyLock<Finder> = LazyLock::new(|| Finder::new(STRUCTURED));
    // In a text that only mentions the name, a quote after it is escaped.
    NAME.find_iter(bytes).find(|at| bytes.get(at + STRUCTURED.len()) == Some(&b'"'))?;
    let text = std::str::from_utf8(bytes).ok()?;
    let member = |open, name: &&str| Some(members(text, open).find(|(key, _)| key == name)?.1);
    let start = path.iter().try_fold(after_space(text, 0), member)?;
    let empty = match byte(text, start) {
        b'{' => "{}",
        b'[' | b'-' | b'0'..=b'9' => "[]",
        _ => return None,
    };
    let (before, rest) = text.split_at_checked(start)?;
    let (json, end) = CompactJson::read(rest, MAX_LEVELS - path.len())?;
    // The search above checked nothing. This parse shows that the path was real, and the only one.
    let limits =
        Limits { unique_keys: true, ..Limits::memory(memory.checked_sub(json.tree_bytes())?) };
    let tree = parse([before, empty, rest.get(end..)?].concat().as_bytes(), limits).ok()?;
    Some((tree, json))
}

impl From<Value> for ResultJson {
    fn from(tree: Value) -> Self {
        Self { tree, ..Self::default() }
    }
}

/// For the rare ways out. A client's answer goes through [`ResultJson::print`].
impl Serialize for ResultJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let (Value::Object(members), Some(json)) = (&self.tree, &self.structured) else {
            return self.tree.serialize(serializer);
        };
        let mut map = serializer.serialize_map(Some(members.len()))?;
        for (key, value) in members {
            match key.as_str() {
                STRUCTURED => map.serialize_entry(key, json)?,
                _ => map.serialize_entry(key, value)?,
            }
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for ResultJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Box::<RawValue>::deserialize(deserializer)?;
        Self::parse(text.get().as_bytes(), usize::MAX).map_err(serde::de::Error::custom)
    }
}
