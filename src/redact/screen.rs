//! One search for all that a scan could find or a flag could report, so that most texts are read once and
//! never copied. In the others, it tells the scan what to look for, and where.

use std::ops::Range;
use std::sync::Arc;

use super::Detector;
use super::detect::Row;
use super::fields::FieldNames;
use super::pair::VALUE_KEYS;
use crate::model::pattern_search::{Hits, PatternSearch, PatternSet, Reader};
use crate::untrusted::Flags;

/// Signs that a text spells something in a way that the other patterns would not see.
const ENCODINGS: &str = concat!(
    r"\\[u/\\bf]|base64|mimeType|blob",
    r#"|"(?:data|content)\\?"(?:\s|\\[nrt])*:(?:\s|\\[nrt])*\\?"(?:[\w+/-]|\\[nr]){7}"#,
);

/// A listed name, or an encoding. The patterns of the flags come before it.
pub(super) const NAME: PatternSet = 1 << Flags::PATTERNS;
/// The key or the heading of a pair's value, whose listed name may be on another line.
pub(super) const PAIR_VALUE: PatternSet = NAME << 1;
const FIRST_ROW: PatternSet = NAME << 2;
/// All that can lead to a mask: a name, or the row of any detector.
pub(super) const SUSPECT: PatternSet = NAME | !(FIRST_ROW - 1);

#[derive(Debug)]
pub(super) struct Screen {
    pub search: Arc<PatternSearch>,
    rows: Vec<&'static Row>,
}

impl Screen {
    pub fn new(fields: &FieldNames, detectors: &[Detector]) -> Self {
        let rows = Vec::from_iter(detectors.iter().flat_map(|detector| detector.rows()));
        let names = Vec::from_iter(fields.patterns().chain([ENCODINGS.to_owned()])).join("|");
        // An escape such as `\n` puts a letter where the unescaped text has a word boundary.
        let signs = rows.iter().map(|row| row.sign.replace(r"\b", r"(?:\b|\\[nrt])"));
        let patterns = Flags::patterns().into_iter().chain([names, VALUE_KEYS.to_owned()]);
        Self { search: PatternSearch::shared(&Vec::from_iter(patterns.chain(signs))), rows }
    }

    pub fn reader(&self) -> Reader<'_> {
        self.search.reader()
    }

    /// The detectors' rows, each with its pattern.
    pub fn rows(&self) -> impl Iterator<Item = (&'static Row, PatternSet)> {
        // With more rows than bits there is no automaton, and every pattern matches everywhere.
        let pattern = |index| FIRST_ROW.rotate_left(index as u32);
        self.rows.iter().enumerate().map(move |(index, row)| (*row, pattern(index)))
    }
}

/// The patterns that may match in a range. That of a name also takes the byte after the name.
pub(super) fn found_in(hits: &Hits, range: Range<usize>) -> PatternSet {
    hits.within(range.start..range.end + 1)
}

/// Which strings of a JSON text need no closer look. Without hits, all do.
pub(super) struct JsonHits(pub Option<Hits>);

impl JsonHits {
    /// Whether no string or key in this range of the text would be masked or raise a flag.
    pub fn is_clean(&self, range: Range<usize>) -> bool {
        self.0.as_ref().is_some_and(|hits| found_in(hits, range) & !PAIR_VALUE == 0)
    }
}
