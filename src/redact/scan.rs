//! One pass over a text: quoted strings are unescaped and scanned as texts of their own, the values of listed
//! keys are masked, and the detectors read what lies between.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use memchr::{memchr, memchr3};

use super::assignment::{self, Masked};
use super::blob::{self, Blob};
use super::edit::{self, Decoded, Edit, With, part, tail};
use super::key::Key;
use super::known::Known;
use super::screen::{self, JsonHits, NAME, PAIR_VALUE, SUSPECT};
use super::table::Table;
use super::{Kind, Redactor, literal, pair, positional};
use crate::model::pattern_search::{Hits, PatternSet, Reader};

/// Layers of quoting and base64 that are opened. What lies deeper is masked unread.
const MAX_LAYERS: usize = 12;
/// An edit takes several times the memory of the short value that it masks.
pub(super) const MAX_EDITS: usize = 1_000_000;
/// Each layer that is open holds a copy of its text.
pub(super) const MAX_UNQUOTED_BYTES: usize = 96 << 20;
/// How far from a match the ends of a JSON number are looked for.
const MAX_NUMBER_BYTES: usize = 40;
/// No built-in detector matches less, which spares the punctuation between JSON strings.
const MIN_DETECTED_BYTES: usize = 6;
/// The furthest that a pair's value can be from its listed name, with eight bytes for the separator.
const MAX_BYTES_FROM_NAME: usize = pair::MAX_PAIR_BYTES + 8;

/// The bytes that [`Pass::read`] has a case for.
const MAY_START: [bool; 256] = {
    let (mut table, mut bytes) = ([false; 256], b"\"'-E:=>%(;\n[{".as_slice());
    while let [byte, rest @ ..] = bytes {
        (table[*byte as usize], bytes) = (true, rest);
    }
    table
};

pub(super) struct Scanner<'a> {
    pub redactor: &'a Redactor,
    pub known: Known<'a>,
    /// The bytes in the layers that are open.
    pub unquoted: Cell<usize>,
    gave_up: Cell<bool>,
    reader: Reader<'a>,
}

impl<'a> Scanner<'a> {
    pub fn new(redactor: &'a Redactor, known: Known<'a>) -> Self {
        let reader = redactor.screen().reader();
        Self { redactor, known, unquoted: Cell::new(0), gave_up: Cell::new(false), reader }
    }

    /// Where the screen matches in a text.
    #[inline]
    pub fn hits(&self, text: &str) -> Hits {
        self.reader.hits(text)
    }

    /// Reads JSON as it is written, to tell which of its strings need not be unescaped and scanned.
    pub fn json_hits(&self, json: &str) -> JsonHits {
        let is_screened = self.redactor.patterns.is_empty()
            && self.known.restored.is_empty()
            && !self.known.credentials.may_occur_in(json.as_bytes());
        JsonHits(is_screened.then(|| self.hits(json)))
    }

    /// Whether a text would have taken too much memory. From then on, every text is masked whole.
    pub fn gave_up(&self) -> bool {
        self.gave_up.get()
    }

    /// As [`Self::edits`], for a text that was copied out of another.
    fn edits_of_copy(&self, text: &str, layer: usize) -> Vec<Edit> {
        let outer = self.unquoted.get();
        self.unquoted.set(outer + text.len());
        if self.unquoted.get() > MAX_UNQUOTED_BYTES {
            self.gave_up.set(true);
        }
        let edits = self.edits(text, layer);
        self.unquoted.set(outer);
        edits
    }

    /// What to mask in a text that lies under `layer` layers of quoting, in order.
    pub fn edits(&self, text: &str, layer: usize) -> Vec<Edit> {
        self.edits_at(text, &self.hits(text), layer)
    }

    /// As [`Self::edits`], given the text's hits.
    #[inline]
    pub fn edits_at(&self, text: &str, hits: &Hits, layer: usize) -> Vec<Edit> {
        if self.gave_up() {
            return Vec::new();
        }
        let has_credential = self.known.occurs_in(text.as_bytes());
        let is_all_suspect =
            has_credential || self.redactor.patterns.iter().any(|it| it.may_match(text));
        if !is_all_suspect && hits.anywhere() & SUSPECT == 0 {
            return Vec::new();
        }
        let mut pass = Pass {
            scanner: self,
            text,
            layer,
            hits,
            is_all_suspect,
            edits: Vec::new(),
            unread: 0,
            table_end: 0,
            seen_bracket: false,
            keyless_until: Some(0),
        };
        if layer > MAX_LAYERS {
            pass.edits.push(Edit::mask(0..text.len(), Kind::SECRETS));
        } else {
            pass.run();
        }
        if has_credential {
            // The pass reads strings and the text between them apart, so it misses a credential that spans both,
            // and a word that is one only by the key before it.
            let spans_quoting = |found: &Edit| {
                let found = part(text, found.range.clone());
                found.contains(['"', '\\']) || self.known.credentials.is_word(found)
            };
            for found in self.known.find(text.as_bytes()).filter(spans_quoting) {
                pass.add(found);
            }
        }
        edit::normalize(text, &mut pass.edits);
        pass.edits
    }
}

struct Pass<'a> {
    scanner: &'a Scanner<'a>,
    text: &'a str,
    layer: usize,
    hits: &'a Hits,
    /// The text has a known value or a policy's pattern, which the screen does not search for.
    is_all_suspect: bool,
    edits: Vec<Edit>,
    /// Where the text starts that the detectors have yet to read.
    unread: usize,
    /// Where the last table ends. Its rows are not headers.
    table_end: usize,
    seen_bracket: bool,
    /// The current line has no listed name and no key of a pair up to here. `None` once it may have one.
    keyless_until: Option<usize>,
}

impl Pass<'_> {
    fn run(&mut self) {
        let (mut at, end) = (0, self.text.len());
        self.table(0);
        for lines in self.hits.lines(self.text, 0..end, NAME | PAIR_VALUE) {
            at = self.read_strings(at, lines.start);
            while let Some(rest) = self.text.as_bytes().get(at..lines.end)
                && !rest.is_empty()
                && !self.scanner.gave_up()
            {
                let next = rest.iter().position(|byte| MAY_START[usize::from(*byte)]);
                at = next.map_or(lines.end, |next| self.read(at + next));
            }
        }
        self.read_strings(at, end);
        self.skip(end..end);
    }

    /// On a line with no name and no key of a pair, only quotes and the first bracket matter. Returns
    /// where to go on.
    fn read_strings(&mut self, mut at: usize, end: usize) -> usize {
        while let Some(rest) = self.text.as_bytes().get(at..end).filter(|_| !self.scanner.gave_up())
        {
            let next = if self.seen_bracket {
                memchr(b'"', rest)
            } else {
                memchr3(b'"', b'[', b'{', rest)
            };
            let Some(next) = next else { return end };
            at = self.read(at + next);
        }
        at
    }

    /// Judges what the byte at `at` may start. Returns where to go on.
    #[inline(always)]
    fn read(&mut self, at: usize) -> usize {
        let fields = &self.scanner.redactor.fields;
        let next = match self.text.as_bytes().get(at) {
            Some(b'"') => self
                .positional_string(at)
                .or_else(|| literal::content_at(self.text, at).map(|content| self.string(content))),
            Some(b'\'') => self.positional_string(at),
            Some(b'-' | b'E') => {
                positional::word_at(self.text, at, fields).and_then(|value| self.mask(value))
            }
            Some(b':' | b'=' | b'>' | b'%') if self.line_may_have_key(at) => {
                assignment::value_at(self.text, at, fields).and_then(|value| self.mask(value))
            }
            Some(b'(') => assignment::argument_at(self.text, at, fields)
                .or_else(|| positional::second_argument_at(self.text, at, fields))
                .and_then(|value| self.mask(value)),
            Some(b';') => {
                blob::data_url_payload(self.text, at).and_then(|payload| self.base64(payload))
            }
            Some(b'\n') => {
                self.keyless_until = Some(at);
                self.table(at + 1);
                None
            }
            Some(b'[' | b'{') => {
                self.seen_bracket = true;
                None
            }
            _ => None,
        };
        next.unwrap_or(at).max(at + 1)
    }

    fn may_hold(&self, patterns: PatternSet, range: Range<usize>) -> bool {
        screen::found_in(self.hits, range) & patterns != 0
    }

    /// Whether a listed name or the key of a pair may be on this line before `at`. Each part of a line is
    /// checked once.
    fn line_may_have_key(&mut self, at: usize) -> bool {
        let Some(from) = self.keyless_until else { return true };
        let may_have_key = self.may_hold(NAME | PAIR_VALUE, from..at);
        self.keyless_until = (!may_have_key).then_some(at);
        may_have_key
    }

    fn add(&mut self, edit: Edit) {
        if self.edits.len() < MAX_EDITS {
            self.edits.push(edit);
        } else {
            self.scanner.gave_up.set(true);
        }
    }

    /// Masks the string at `open` if a listed name comes just before it. Returns where to go on.
    fn positional_string(&mut self, open: usize) -> Option<usize> {
        if !self.may_hold(NAME, open.saturating_sub(pair::MAX_PAIR_BYTES)..open) {
            return None;
        }
        self.mask(positional::string_at(self.text, open, &self.scanner.redactor.fields)?)
    }

    /// Masks the listed columns of the table whose header starts at `line`, if one does.
    fn table(&mut self, line: usize) {
        let Some(length) = memchr(b'\n', tail(self.text, line).as_bytes()) else { return };
        let header = line..line + length;
        if line >= self.table_end
            && self.may_hold(NAME | PAIR_VALUE, header.clone())
            && let Some(mut table) = Table::at(self.text, header, &self.scanner.redactor.fields)
        {
            while let Some(edits) = table.next_row() {
                edits.into_iter().for_each(|edit| self.add(edit));
            }
            self.table_end = table.end;
        }
    }

    /// Scans a quoted string and, if it is a key, judges its value. Returns where to go on.
    fn string(&mut self, content: Range<usize>) -> usize {
        let after = content.end + 1;
        let raw = part(self.text, content.clone());
        let unescaped = literal::unescape(raw);
        self.skip(content.clone());
        let inner = match &unescaped {
            _ if !self.is_all_suspect && !self.may_hold(SUSPECT, content.clone()) => Vec::new(),
            Cow::Borrowed(text) => self.scanner.edits(text, self.layer + 1),
            Cow::Owned(copy) => self.scanner.edits_of_copy(copy, self.layer + 1),
        };
        literal::in_raw(raw, content.start, inner).for_each(|edit| self.add(edit));

        let Some(rest) = tail(self.text, after).trim_ascii_start().strip_prefix(':') else {
            return after;
        };
        let colon = self.text.len() - rest.len() - 1;
        let fields = &self.scanner.redactor.fields;
        let key = Key {
            lead: part(self.text, 0..content.start),
            words: &unescaped,
            gap: part(self.text, content.end..colon),
        };
        let kind = fields.kind_of(key.words).or_else(|| {
            let around =
                content.start.saturating_sub(MAX_BYTES_FROM_NAME)..colon + MAX_BYTES_FROM_NAME;
            (pair::holds_value(key.words) && self.may_hold(NAME, around))
                .then(|| pair::field_in_text(&key, rest, fields))?
        });
        let next = if let Some(kind) = kind {
            assignment::json_value_at(self.text, key, colon, kind)
                .and_then(|value| self.mask(value))
        } else if blob::KEYS.contains(&unescaped.as_ref())
            && rest.trim_ascii_start().starts_with('"')
        {
            let open = self.text.len() - rest.trim_ascii_start().len();
            literal::content_at(self.text, open)
                .and_then(|value| self.base64(value))
                .map(|end| end + 1)
        } else {
            None
        };
        next.unwrap_or(colon + 1)
    }

    /// Returns where to go on, if not straight after the separator.
    fn mask(&mut self, value: Masked) -> Option<usize> {
        match value {
            Masked::Parts(edits) => {
                edits.into_iter().for_each(|edit| self.add(edit));
                None
            }
            Masked::Value { edit, next, is_delimited } => {
                // An unquoted value may be the first line of something longer that a detector knows, such as a PEM key.
                if is_delimited {
                    self.skip(edit.range.clone());
                }
                self.add(edit);
                Some(next)
            }
        }
    }

    /// Redacts inside base64 that spells text. Returns its end if that changed it.
    fn base64(&mut self, encoded: Range<usize>) -> Option<usize> {
        let Blob::Text(text, encoding) =
            Blob::decode(&literal::unescape(part(self.text, encoded.clone())))?
        else {
            return None;
        };
        let inner = self.scanner.edits_of_copy(&text, self.layer + 1);
        if inner.is_empty() {
            return None;
        }
        self.skip(encoded.clone());
        self.add(Edit::base64(encoded.clone(), Decoded { text, encoding, edits: inner }));
        Some(encoded.end)
    }

    /// Runs the detectors up to `handled`, and has them go on behind it.
    fn skip(&mut self, handled: Range<usize>) {
        let start = std::mem::replace(&mut self.unread, handled.end);
        let plain = part(self.text, start..handled.start);
        let (redactor, patterns) = (self.scanner.redactor, &self.scanner.redactor.patterns);
        if plain.len() < MIN_DETECTED_BYTES && patterns.is_empty() {
            return;
        }
        let signs = screen::found_in(self.hits, start..handled.start);
        if !self.is_all_suspect && signs & SUSPECT == 0 {
            return;
        }
        let mut found: Vec<Edit> = self.scanner.known.find(plain.as_bytes()).collect();
        let mut ranges = Vec::new();
        for (row, sign) in redactor.screen().rows().filter(|(_, sign)| signs & sign != 0) {
            let lines = self.hits.lines(self.text, start..start + plain.len(), sign);
            row.find(plain, lines.map(|it| it.start - start..it.end - start), &mut ranges);
            found.extend(ranges.drain(..).map(|at| Edit::mask(at, Kind::Detector(row.detector))));
        }
        for pattern in patterns {
            pattern.find(plain, &mut ranges);
            found.extend(ranges.drain(..).map(|at| Edit::mask(at, pattern.kind.clone())));
        }
        for mut edit in found {
            edit.range = start + edit.range.start..start + edit.range.end;
            if self.seen_bracket
                && let Some(number) = json_number_around(self.text, &edit.range)
                && let With::Mask(mask) = &mut edit.with
            {
                (edit.range, mask.as_string) = (number, true);
            }
            self.add(edit);
        }
    }
}

fn json_number_around(text: &str, found: &Range<usize>) -> Option<Range<usize>> {
    let is_numeric = |b: &u8| b.is_ascii_digit() || b"+-.eE".contains(b);
    let start = found.start
        - part(text, 0..found.start)
            .bytes()
            .rev()
            .take(MAX_NUMBER_BYTES)
            .take_while(is_numeric)
            .count();
    let end = found.end
        + tail(text, found.end).bytes().take(MAX_NUMBER_BYTES).take_while(is_numeric).count();
    let is_value = part(text, found.clone()).bytes().all(|b| is_numeric(&b))
        && part(text, 0..start).trim_ascii_end().ends_with(['[', ',', ':'])
        && tail(text, end).trim_ascii_start().starts_with([']', ',', '}']);
    is_value.then_some(start..end)
}
