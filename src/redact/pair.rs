//! Pairs that give a field's name as data, such as `{"name": "DB_PASSWORD", "value": "a"}`.

use serde_json::{Map, Value};

use super::Kind;
use super::edit::tail;
use super::extent::{self, QUOTES};
use super::fields::{FieldNames, ends_in_words};
use super::key::Key;

/// How far from a value its name is looked for.
pub(super) const MAX_PAIR_BYTES: usize = 200;
/// The screen's pattern for the key of a pair's value. It must match the end of every key that
/// [`field_in_text`] or [`holds_value`] accepts, or the scan skips that key's line.
pub(super) const VALUE_KEYS: &str = "(?:lue|LUE|default)[^A-Za-z]";
const NAME_KEYS: [&str; 7] =
    ["name", "key", "field", "variable", "setting", "parameter", "property"];

/// Whether a key or a column holds the value of a pair: `value`, `ParameterValue`.
pub(super) fn holds_value(key: &str) -> bool {
    (key.ends_with("lue") || key.ends_with("LUE")) && ends_in_words(key, "value")
}

pub(super) fn holds_name(key: &str) -> bool {
    NAME_KEYS.iter().any(|name| ends_in_words(key, name))
}

/// Whether `lead` ends in the start of an attribute such as `name="`.
pub(super) fn is_name_attribute(lead: &str) -> bool {
    lead.trim_end_matches(QUOTES).strip_suffix('=').is_some_and(holds_name)
}

/// The listed field that an object names.
pub(super) fn field_of<'a>(
    members: &Map<String, Value>,
    fields: &'a FieldNames,
) -> Option<&'a Kind> {
    members.keys().find(|key| holds_value(key))?;
    members
        .iter()
        .find_map(|(key, name)| fields.kind_of(name.as_str()?).filter(|_| holds_name(key)))
}

/// The listed field that the record around `key` names, in JSON, YAML, XML or HCL.
pub(super) fn field_in_text<'a>(key: &Key, rest: &str, fields: &'a FieldNames) -> Option<&'a Kind> {
    let before = extent::last_bytes(key.lead, MAX_PAIR_BYTES);
    if key.words == "default" {
        let (_, block) = before.rsplit_once("variable \"").filter(|(_, it)| !it.contains("\n}"))?;
        return fields.kind_of(block.split('"').next()?);
    }
    if !holds_value(key.words) || key.names_tag("</") {
        return None;
    }
    let is_element = key.names_tag("<");
    let is_edge = |text: &str, at: usize| match text.as_bytes().get(at) {
        Some(b'{' | b'}') => true,
        Some(b'<') if is_element => tail(text, at).starts_with("</value"),
        Some(b'<') => true,
        Some(b'-') => tail(text, at).starts_with("- "),
        _ => false,
    };
    let after = extent::first_bytes(rest, MAX_PAIR_BYTES).trim_start();
    let after =
        if after.starts_with(QUOTES) { tail(after, extent::quoted(after).1) } else { after };
    // In `<add value="a" key="b"/>` the key is a first attribute, and its own tag names the field.
    if is_element
        && key.words.contains(' ')
        && let Some(name) = after.split(['<', '>']).next().and_then(|tag| names(tag).next())
    {
        return fields.kind_of(name);
    }
    let start = (0..before.len()).rfind(|at| is_edge(before, *at)).unwrap_or(0);
    if let Some(name) = names(tail(before, start)).last() {
        return fields.kind_of(name);
    }
    let end = (0..after.len()).find(|at| is_edge(after, *at)).unwrap_or(after.len());
    fields.kind_of(names(extent::first_bytes(after, end)).next().filter(|_| !is_element)?)
}

/// The values of the keys in `record` that hold a name.
fn names(record: &str) -> impl Iterator<Item = &str> {
    let is_padding = |c: char| QUOTES.contains(&c) || " \t\\".contains(c);
    record.match_indices([':', '=', '>']).filter_map(move |(at, _)| {
        let (key, value) = record.split_at_checked(at)?;
        if !holds_name(key.trim_end_matches(is_padding)) {
            return None;
        }
        let opens_element =
            value.starts_with('>') && key.rsplit('<').next().is_some_and(|it| !it.starts_with('/'));
        let mut value = tail(value, 1).trim_start_matches(is_padding);
        // The text may have a line of its own, after a line number or a diff's mark.
        if opens_element && value.starts_with(['\r', '\n']) {
            value = value.trim_start_matches(|c: char| !c.is_alphabetic() && c != '<');
        }
        let name = value.split(|c: char| !c.is_alphanumeric() && !"_-./: ".contains(c)).next()?;
        Some(name).filter(|name| !name.is_empty())
    })
}
