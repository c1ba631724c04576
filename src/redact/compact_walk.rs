//! Visits every string, number and key of JSON that is kept as text. [`Walk`] judges each, as it
//! does in a tree, and all that is not masked is copied through.

use std::cell::LazyCell;
use std::ops::Range;

use serde_json::{Map, Value};

use super::screen::JsonHits;
use super::walk::Walk;
use super::{Kind, blob, pair};
use crate::model::compact::tokens::{
    byte, members, part, string_at, string_end, unescape, value_end,
};
use crate::model::compact::{CompactJson, Rewrite};
use crate::model::print::{push_object, push_string};
use crate::model::tree::{self, Limits};

/// Rows repeat their keys, so harmless ones are remembered, each in a place that its letters give.
const KEY_PLACES: usize = 256;

pub(super) fn redact(walk: &mut Walk, mut json: CompactJson) -> CompactJson {
    let text = json.as_str();
    let (hits, harmless_keys) = (walk.scanner.json_hits(text), [None; KEY_PLACES]);
    let mut visitor = Visitor { walk, text, hits, copy: Rewrite::new(text), harmless_keys };
    visitor.value(0);
    if visitor.copy.is_changed() {
        let masked = visitor.copy.finish(text.len());
        json.set_rewritten(masked);
    }
    json
}

/// Each method takes the place where something starts, and gives the place after it.
struct Visitor<'w, 'a, 't> {
    walk: &'w mut Walk<'a>,
    text: &'t str,
    hits: JsonHits,
    copy: Rewrite<'t>,
    /// As they are written.
    harmless_keys: [Option<&'t str>; KEY_PLACES],
}

impl<'a, 't> Visitor<'_, 'a, 't> {
    fn value(&mut self, at: usize) -> usize {
        match byte(self.text, at) {
            b'"' => self.clean_string(at).unwrap_or_else(|| {
                let (text, end) = string_at(self.text, at);
                let masked = self.walk.string(&text);
                self.put(at..end, masked)
            }),
            b'{' => self.object(at),
            b'[' => self.array(at),
            b't' | b'f' | b'n' => value_end(self.text, at),
            _ => {
                let end = value_end(self.text, at);
                let digits = part(self.text, at..end);
                match self.walk.kind_of_number(digits.parse().ok(), &digits) {
                    Some(kind) => self.mask(at, &kind),
                    None => end,
                }
            }
        }
    }

    /// Passes over a string in which the search has found nothing.
    #[inline]
    fn clean_string(&self, open: usize) -> Option<usize> {
        Some(string_end(self.text, open).0).filter(|end| self.hits.is_clean(open..*end))
    }

    fn array(&mut self, open: usize) -> usize {
        if byte(self.text, open + 1) == b']' {
            return open + 2;
        }
        let mut at = self.value(open + 1);
        while byte(self.text, at) == b',' {
            at = self.value(at + 1);
        }
        at + 1
    }

    fn object(&mut self, open: usize) -> usize {
        if byte(self.text, open + 1) == b'}' {
            return open + 2;
        }
        let (text, scanner) = (self.text, self.walk.scanner);
        let named = LazyCell::new(|| {
            let strings = members(text, open).filter(|(_, at)| byte(text, *at) == b'"');
            let mut names = strings.filter(|(key, _)| pair::holds_name(&unescape(key)));
            names.find_map(|(_, at)| scanner.redactor.fields.kind_of(&string_at(text, at).0))
        });
        let has_mime_type = || members(text, open).any(|(key, _)| key == "mimeType");
        let (start_in_copy, mut has_secret_key) = (self.copy.place_of(open), false);
        let mut at = open;
        while matches!(byte(text, at), b'{' | b',') {
            let (key, colon) = string_at(text, at + 1);
            let (written, value) = (part(text, at + 1..colon), colon + 1);
            let is_string = byte(text, value) == b'"';
            let named = if is_string && pair::holds_value(&key) { *named } else { None };
            let (kind, is_secret) = self.judge_key(&key, written, value, named);
            has_secret_key |= is_secret;
            at = match kind {
                Some(kind) => self.mask(value, kind),
                None if is_string => {
                    let clean = self.clean_string(value).filter(|_| !blob::KEYS.contains(&&*key));
                    clean.unwrap_or_else(|| {
                        let (string, end) = string_at(text, value);
                        let masked = self.walk.string_under(&key, &string, has_mime_type);
                        self.put(value..end, masked)
                    })
                }
                None => self.value(value),
            };
        }
        if has_secret_key {
            self.rename_keys(start_in_copy, at + 1);
        }
        at + 1
    }

    /// The kind as which the value under a key is masked whole, and whether the key holds a secret.
    #[inline]
    fn judge_key(
        &mut self,
        key: &str,
        written: &'t str,
        value: usize,
        named: Option<&'a Kind>,
    ) -> (Option<&'a Kind>, bool) {
        let letters = [1, written.len() / 2, written.len().saturating_sub(2)];
        let mix = |sum: usize, at| sum.wrapping_mul(31) + usize::from(byte(written, at));
        let place = letters.into_iter().fold(written.len(), mix) % KEY_PLACES;
        if named.is_none() && self.harmless_keys[place] == Some(written) {
            return (None, false);
        }
        let of_same_type = match byte(self.text, value) {
            b'"' => Value::String(String::new()),
            b't' | b'f' => Value::Bool(true),
            _ => Value::Null,
        };
        let judged = self.walk.judge_key(key, &of_same_type, named);
        if judged.is_harmless {
            self.harmless_keys[place] = Some(written);
        }
        (judged.kind, judged.is_secret)
    }

    /// Renames the keys of the object that ends at `end`, whose values are in the copy already.
    fn rename_keys(&mut self, start_in_copy: usize, end: usize) {
        let copy = self.copy.replace(end..end);
        let object = part(copy, start_in_copy..copy.len());
        let printed = |at| Value::from(part(object, at..value_end(object, at)));
        let mut renamed: Map<_, _> =
            members(object, 0).map(|(key, at)| (unescape(key).into_owned(), printed(at))).collect();
        self.walk.rename_keys(&mut renamed);
        copy.truncate(start_in_copy);
        push_object(copy, &renamed, |out, _, value| out.extend(value.as_str()));
    }

    /// Masks a whole value. Only that value becomes a tree, for its handle.
    fn mask(&mut self, at: usize, kind: &Kind) -> usize {
        let end = value_end(self.text, at);
        let written = part(self.text, at..end);
        // The parser refuses a number that is too large for a double.
        let value = tree::parse(written.as_bytes(), Limits::memory(usize::MAX));
        let masked = self.walk.mask(&value.unwrap_or_else(|_| written.into()), kind);
        self.put(at..end, masked)
    }

    #[inline]
    fn put(&mut self, range: Range<usize>, masked: Option<String>) -> usize {
        if let Some(masked) = masked {
            push_string(self.copy.replace(range.clone()), &masked);
        }
        range.end
    }
}
