//! Masks secrets in what an upstream returns, and leaves every other byte as it was.
//!
//! Start with `scan.rs`. `assignment.rs` judges a listed key's value, and `detect.rs` has the detectors.

mod assignment;
mod blob;
mod code;
mod compact_walk;
mod detect;
mod detection;
mod edit;
mod extent;
mod fields;
mod handle;
mod issuer;
mod key;
mod kind;
mod known;
mod literal;
mod masker;
mod neighbours;
mod own_credentials;
mod pair;
mod passes;
mod pattern;
mod personal;
mod placeholder;
mod positional;
mod prefilter;
mod prose;
mod restored;
mod restored_cache;
mod scan;
mod screen;
mod table;
mod vocabulary;
mod walk;
mod word;

#[cfg(test)]
mod code_tests;
#[cfg(test)]
mod handle_tests;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod screen_tests;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::{LazyLock, OnceLock};

use serde_json::Value;

pub use detect::Detector;
use fields::FieldNames;
pub use handle::{Handle, Hidden, restore_text};
pub use issuer::{Issued, MAX_HANDLES, Owner, lines_with_marker};
pub use kind::Kind;
use known::Known;
pub use masker::Masker;
pub use own_credentials::{mask_own_credentials, register_credential, register_credential_until};
pub use pattern::{MAX_PATTERNS, Pattern};
pub use restored::Restored;
pub use restored_cache::{RestoredCopy, mask_restored_values};
use scan::Scanner;
use screen::Screen;
use walk::Walk;

/// What a redacted value reads.
pub const MARKER: &str = "[REDACTED]";
/// What a handle starts with.
pub const RESERVED_PREFIX: &str = "[REDACTED:";

const ALWAYS_ON_FIELDS: &[&str] = &[
    "ssn",
    "national_id",
    "access_token",
    "refresh_token",
    "api_key",
    "authorization",
    "secret",
    "private_key",
    "password",
];

/// Credentials with no shape of their own, which the `secrets` detector knows by name.
const SECRET_NAMES: &[&str] = &["secret_access_key", "secret_key", "secret_key_base", "pgpassword"];

/// Compiled redaction settings.
#[derive(Debug)]
pub struct Redactor {
    fields: FieldNames,
    detectors: Vec<Detector>,
    patterns: Vec<Pattern>,
    /// Built for the first text, since that takes milliseconds and a hook reads with few of its redactors.
    screen: OnceLock<Screen>,
    /// Masks in results and errors are handles.
    pub is_reversible: bool,
}

/// What a policy and a binding add to, and lift from, the defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    pub fields: Vec<String>,
    pub detect: Vec<Detector>,
    pub patterns: Vec<Pattern>,
    /// Fields and detectors to lift, by name. Held credentials cannot be lifted.
    pub except: Vec<String>,
}

impl Settings {
    /// The kinds that these settings add to the defaults.
    pub fn listed_names(&self) -> impl Iterator<Item = &str> {
        let detectors = self.detect.iter().map(|detector| detector.name());
        self.fields
            .iter()
            .map(String::as_str)
            .chain(detectors)
            .chain(self.patterns.iter().map(Pattern::name))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RedactError {
    #[error("the value nests more than {} levels deep, too deep to redact", walk::MAX_DEPTH)]
    TooDeep,
    #[error(
        "a text in it has more than {} values to mask, or more than {} MiB in layers of quoting",
        scan::MAX_EDITS,
        scan::MAX_UNQUOTED_BYTES >> 20
    )]
    TooLarge,
}

impl Redactor {
    pub fn new(settings: &Settings) -> Redactor {
        let is_lifted =
            |name: &str| settings.except.iter().any(|lifted| fields::same_name(lifted, name));
        let detectors: Vec<Detector> = Detector::NAMES
            .iter()
            .filter(|(_, detector)| {
                *detector == Detector::Secrets || settings.detect.contains(detector)
            })
            .filter(|(name, _)| !is_lifted(name))
            .map(|(_, detector)| *detector)
            .collect();
        let secret_names = if detectors.contains(&Detector::Secrets) { SECRET_NAMES } else { &[] };
        let names = ALWAYS_ON_FIELDS.iter().chain(secret_names).copied();
        let names = names.chain(settings.fields.iter().map(String::as_str));
        let fields = FieldNames::new(names, &settings.except);
        let patterns =
            settings.patterns.iter().filter(|it| !is_lifted(it.name())).cloned().collect();
        Redactor { fields, detectors, patterns, screen: OnceLock::new(), is_reversible: false }
    }

    pub fn reversible(self, is_reversible: bool) -> Redactor {
        Redactor { is_reversible, ..self }
    }

    /// The defaults alone, for text that belongs to no binding.
    pub fn standard() -> &'static Redactor {
        static STANDARD: LazyLock<Redactor> = LazyLock::new(|| Redactor::new(&Settings::default()));
        &STANDARD
    }

    /// Redacts a whole `tools/call`, `resources/read` or `prompts/get` result, and counts the values masked.
    /// A call goes through [`Masker::result`].
    #[cfg(any(test, fuzzing))]
    pub fn result(&self, result: &mut Value) -> Result<u32, RedactError> {
        Walk::new(&Scanner::new(self, Known::new(&own_credentials::current()))).result(result)
    }

    /// Redacts any JSON, and counts the values masked.
    pub fn value(&self, value: &mut Value) -> Result<u32, RedactError> {
        Walk::new(&Scanner::new(self, Known::new(&own_credentials::current()))).value(value)
    }

    /// Redacts text. What cannot be judged becomes the marker.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match passes::redact(&Scanner::new(self, Known::new(&own_credentials::current())), text) {
            Some(redacted) => Cow::Owned(redacted.text),
            None => Cow::Borrowed(text),
        }
    }

    /// Whether the value under `key` becomes the marker, whatever its type.
    pub fn masks_key(&self, key: &str) -> bool {
        self.fields.kind_of(key).is_some()
    }

    /// Whether a number under any other key can become the marker. A restored value may be a number.
    pub fn may_mask_numbers(&self) -> bool {
        self.is_reversible
            || self.detectors.contains(&Detector::CreditCard)
            || self.has_number_pattern()
            || own_credentials::current().has_number()
    }

    fn screen(&self) -> &Screen {
        self.screen.get_or_init(|| Screen::new(&self.fields, &self.detectors))
    }

    fn has_number_pattern(&self) -> bool {
        self.patterns.iter().any(|pattern| pattern.may_match_number)
    }
}

/// Whether `name` is a field or a detector that applies without being listed.
pub fn is_always_on(name: &str) -> bool {
    always_on_names().any(|known| fields::same_name(known, name))
        || fields::has_credential_ending(name)
}

pub fn always_on_names<'a>() -> impl Iterator<Item = &'a str> {
    ALWAYS_ON_FIELDS.iter().chain(SECRET_NAMES).chain(&["secrets"]).copied()
}

/// Whether a string or a key in `value` shows that it was copied from a redacted result.
pub fn contains_marker(value: &Value) -> bool {
    let is_marked = |text: &str| text.contains(MARKER) || text.contains(RESERVED_PREFIX);
    match value {
        Value::String(text) => is_marked(text),
        Value::Array(items) => items.iter().any(contains_marker),
        Value::Object(members) => {
            members.iter().any(|(key, member)| is_marked(key) || contains_marker(member))
        }
        _ => false,
    }
}
