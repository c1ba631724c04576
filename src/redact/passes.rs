//! Scans a text until nothing more is found, and then writes its markers or handles.
//!
//! The scanner only ever reads the plain marker. What a later pass finds is traced back to the
//! original text, so a handle always stands for the upstream's own bytes.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use super::edit::{self, Edit, Mask, Source, With, part};
use super::scan::{MAX_EDITS, Scanner};
use super::{Handle, Hidden, Kind, MARKER};
use crate::model::pattern_search::Hits;
use crate::untrusted::Flags;

/// Masking can join two pieces into a new match. A text that needs more passes is masked whole.
const MAX_PASSES: usize = 5;

pub(super) struct Redacted {
    pub text: String,
    pub count: usize,
}

/// Redacts a text, or returns `None` if nothing is masked. A second pass finds nothing more.
pub(super) fn redact(scanner: &Scanner, text: &str) -> Option<Redacted> {
    redact_at(scanner, text, &scanner.hits(text))
}

/// As [`redact`], with the flags of the text as it leaves.
pub(super) fn redact_and_flag(scanner: &Scanner, text: &str) -> (Option<Redacted>, Flags) {
    let hits = scanner.hits(text);
    let Some(redacted) = redact_at(scanner, text, &hits) else {
        return (None, Flags::after_search(text, hits.anywhere()));
    };
    let flags = Flags::after_search(&redacted.text, scanner.hits(&redacted.text).anywhere());
    (Some(redacted), flags)
}

#[inline]
fn redact_at(scanner: &Scanner, text: &str, hits: &Hits) -> Option<Redacted> {
    let edits = find_at(scanner, text, hits);
    (!edits.is_empty() || scanner.gave_up()).then(|| complete(scanner, text, edits))?
}

/// Adds what later passes find to the edits of the first, and writes the text.
fn complete(scanner: &Scanner, text: &str, mut edits: Vec<Edit>) -> Option<Redacted> {
    let handles = handles_in(scanner, text);
    if !handles.is_empty() {
        edits = handles;
    }
    for _ in 1..MAX_PASSES {
        let masked = edit::apply(text, &edits);
        let more = find(scanner, &masked);
        if scanner.gave_up() {
            break;
        } else if more.is_empty() {
            return write(scanner, text, &edits, masked);
        }
        edits = combine(edits, more);
    }
    write(scanner, text, &[Edit::mask(0..text.len(), Kind::SECRETS)], MARKER.to_owned())
}

/// The kind of the first value that would be masked in a text.
pub(super) fn first_kind(scanner: &Scanner, text: &str) -> Option<Kind> {
    find(scanner, text).into_iter().next().map(|edit| match edit.with {
        With::Mask(mask) => mask.kind,
        With::Base64(_) => Kind::SECRETS,
    })
}

/// What stands in the place of a whole JSON value.
pub(super) fn marker_for(scanner: &Scanner, kind: &Kind, value: &serde_json::Value) -> String {
    let Some(issuer) = scanner.known.issuer.filter(|_| scanner.redactor.is_reversible) else {
        return MARKER.to_owned();
    };
    let handle = issuer.issue(scanner.known, kind, Hidden::of(value));
    handle.map(|handle| handle.to_string()).unwrap_or_else(|| {
        issuer.note_plain_markers(MARKER);
        MARKER.to_owned()
    })
}

/// Whether a text is a handle and no more, as in the arguments that a record keeps.
pub(super) fn is_handle(scanner: &Scanner, text: &str) -> bool {
    Handle::parse(text).is_some_and(|handle| handle.may_be_issued())
        && !scanner.known.occurs_in(text.as_bytes())
}

fn find(scanner: &Scanner, text: &str) -> Vec<Edit> {
    find_at(scanner, text, &scanner.hits(text))
}

#[inline]
fn find_at(scanner: &Scanner, text: &str, hits: &Hits) -> Vec<Edit> {
    let mut edits = scanner.edits_at(text, hits, 0);
    // The scanner passes over short stretches, in which a short restored value still fits.
    if !scanner.known.restored.is_empty() {
        edits.extend(scanner.known.find_restored(text.as_bytes()));
        if edits.len() > MAX_EDITS {
            edits = vec![Edit::mask(0..text.len(), Kind::SECRETS)];
        }
        edit::normalize(text, &mut edits);
    }
    edits
}

/// The handles that are in a text already. Read as they stand, `password:ID` would be a setting.
fn handles_in(scanner: &Scanner, text: &str) -> Vec<Edit> {
    let ranges = Handle::all_in(text).map(|(range, _)| range);
    let ranges = ranges.filter(|range| is_handle(scanner, part(text, range.clone())));
    ranges.map(|range| Edit::mask(range, Kind::SECRETS).with_source(Source::Handle)).collect()
}

/// Adds `later`, which are edits of the text that `earlier` made, to those edits of the original.
fn combine(earlier: Vec<Edit>, mut later: Vec<Edit>) -> Vec<Edit> {
    // Where each earlier edit lies in the text that they made.
    let (mut copied, mut length) = (0, 0);
    let made = earlier.iter().map(|edit| {
        let start = length + edit.range.start - copied;
        (copied, length) = (edit.range.end, start + edit.replacement().len());
        start..length
    });
    let made: Vec<Range<usize>> = made.collect();
    let before =
        |count: usize| count.checked_sub(1).and_then(|at| made.get(at).zip(earlier.get(at)));
    for edit in &mut later {
        let Range { start, end } = edit.range;
        edit.range.start = match before(made.partition_point(|it| it.start <= start)) {
            Some((made, old)) if start < made.end => old.range.start,
            Some((made, old)) => old.range.end + start - made.end,
            None => start,
        };
        let end = match before(made.partition_point(|it| it.start < end)) {
            Some((made, old)) => old.range.end + end.saturating_sub(made.end),
            None => end,
        };
        edit.range.end = end.max(edit.range.start);
    }
    later.extend(earlier);
    edit::join_overlapping(&mut later);
    later
}

/// Writes the final text. `masked` is the text with a plain marker for each edit.
fn write(scanner: &Scanner, text: &str, edits: &[Edit], masked: String) -> Option<Redacted> {
    let is_kept =
        |edit: &&Edit| matches!(&edit.with, With::Mask(it) if it.source == Source::Handle);
    let count = edits.len() - edits.iter().filter(is_kept).count();
    if count == 0 {
        return None;
    }
    let issuer = scanner.known.issuer;
    if issuer.is_none() && count == edits.len() {
        return Some(Redacted { text: masked, count });
    }
    drop(masked);
    let lacks_handle = Cell::new(false);
    let text = edit::apply_with(text, edits, &|text, range, mask: &Mask| {
        if mask.source == Source::Handle {
            return Cow::Owned(part(text, range).to_owned());
        }
        let wanted = scanner.redactor.is_reversible || mask.source == Source::Restored;
        let Some(issuer) = issuer.filter(|_| wanted) else { return Cow::Borrowed(MARKER) };
        let handle = issuer.issue(scanner.known, &mask.kind, Hidden::in_text(text, range, mask));
        lacks_handle.set(lacks_handle.get() || handle.is_none());
        handle.map_or(Cow::Borrowed(MARKER), |handle| Cow::Owned(handle.to_string()))
    });
    if let Some(issuer) = issuer.filter(|_| lacks_handle.get()) {
        issuer.note_plain_markers(&text);
    }
    Some(Redacted { text, count })
}
