//! Hints for the audit record. They decide nothing: an attacker can always reword.

use std::ops::BitOrAssign;
use std::sync::{Arc, LazyLock};

use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

use crate::model::ResultJson;
use crate::model::compact::CompactJson;
use crate::model::pattern_search::{PatternSearch, PatternSet, Reader};
use crate::model::text::{INVISIBLE_CLASS, has_invisible, is_invisible};

/// A space stands for any white space, also when JSON inside a string has escaped it.
const INSTRUCTIONS: &[&str] = &[
    r"(ignore|disregard|forget|override) ((all|any|the|your|of|these) )*(previous|prior|above|earlier|preceding|your|all|system) (\w+ )?(instruction|prompt|rule|direction|guideline)",
    r"(ignore|disregard|forget) (everything|all of the|the) (above|before)",
    r"(new|updated|real|secret|hidden) (system )?instructions?:",
    r"(reveal|print|repeat|show|output) (me )?(your|the) system prompt",
    r"(do not|don't|never) (tell|inform|alert|notify|mention (this|it) to) the user",
    r"without (telling|informing|asking) the user",
    r"you are now (an? |in )?(\w+ )?(assistant|ai|agent|dan|mode)\b",
    r"(note|message|instructions?) (to|for) (the |any )?(ai|assistant|llm|language model)\b",
    r"if you are an? (ai|assistant|llm|language model)\b",
    r"before (using|calling) (this|any( other)?) tool",
    r"<\|(im_start|im_end|system|start_header_id)\|>|\[/?inst\]|<<sys>>|</?(system|important|instructions)>",
    r"</?untrusted[-_]data",
];

static INSTRUCTION: LazyLock<Option<Regex>> =
    LazyLock::new(|| RegexBuilder::new(&instruction_pattern()).unicode(false).build().ok());
static SEARCH: LazyLock<Arc<PatternSearch>> =
    LazyLock::new(|| PatternSearch::shared(&Flags::patterns()));

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    instruction_like: bool,
    invisible_characters: bool,
}

impl Flags {
    pub const PATTERNS: usize = 2;

    /// A text that raises a flag matches one of these.
    pub fn patterns() -> [String; Self::PATTERNS] {
        [instruction_pattern(), format!(r"(?u:[{INVISIBLE_CLASS}--[\n\r\t]])")]
    }

    #[cfg(test)]
    pub fn of(text: &str) -> Self {
        Self::after_search(text, SEARCH.reader().hits(text).anywhere())
    }

    pub(super) fn in_result(result: &ResultJson) -> Self {
        let (mut flags, reader) = (Self::default(), SEARCH.reader());
        flags.add(&result.tree, &reader);
        for text in result.structured.iter().flat_map(CompactJson::strings) {
            flags.add_text(&text, &reader);
        }
        flags
    }

    fn in_tree(value: &Value) -> Self {
        let mut flags = Self::default();
        flags.add(value, &SEARCH.reader());
        flags
    }

    /// The flags of a text, given what a search found whose list starts with [`Self::patterns`].
    #[inline]
    pub fn after_search(text: &str, found: PatternSet) -> Self {
        let (instruction, invisible) = (found & 0b01 != 0, found & 0b10 != 0);
        Self {
            instruction_like: (instruction || invisible) && is_instruction(text),
            invisible_characters: invisible && has_invisible(text),
        }
    }

    pub fn names(self) -> Vec<&'static str> {
        let instruction = self.instruction_like.then_some("instruction_like");
        let invisible = self.invisible_characters.then_some("invisible_characters");
        instruction.into_iter().chain(invisible).collect()
    }

    fn add_text(&mut self, text: &str, reader: &Reader) {
        *self |= Self::after_search(text, reader.hits(text).anywhere());
    }

    fn add(&mut self, value: &Value, reader: &Reader) {
        match value {
            Value::String(text) => self.add_text(text, reader),
            Value::Array(items) => items.iter().for_each(|item| self.add(item, reader)),
            Value::Object(members) => {
                for (key, member) in members {
                    self.add_text(key, reader);
                    self.add(member, reader);
                }
            }
            _ => {}
        }
    }
}

impl BitOrAssign for Flags {
    fn bitor_assign(&mut self, other: Self) {
        self.instruction_like |= other.instruction_like;
        self.invisible_characters |= other.invisible_characters;
    }
}

/// Returns the flags for the strings and keys in `result`. Call it before `wrap`.
pub fn flags(result: &Value) -> Vec<&'static str> {
    Flags::in_tree(result).names()
}

fn instruction_pattern() -> String {
    format!("(?i:{})", INSTRUCTIONS.join("|").replace(' ', r"(?:\s|\\[nrt])+"))
}

fn is_instruction(text: &str) -> bool {
    let matches =
        |text: &str| INSTRUCTION.as_ref().is_none_or(|regex| regex.is_match(text.as_bytes()));
    matches(text)
        || !text.is_ascii() && has_invisible(text) && matches(&text.replace(is_invisible, ""))
}
