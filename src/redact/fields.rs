//! Decides whether a key ends in a listed name, in any letter case and with any separators.

use serde_json::Value;

use super::extent::{self, QUOTES};
use super::{Kind, pair, vocabulary};

/// A last word that names a credential only in some keys: `SMTP_PASS`, but not `boarding_pass`.
#[derive(Debug)]
struct Ending {
    word: &'static str,
    /// The field or the detector that it belongs to.
    kind: &'static str,
    /// After one of these words, it names a credential.
    after: &'static str,
    /// After one of these, it never does. After any other, the value decides.
    never_after: &'static str,
    /// The length from which a random value is masked.
    min_bytes: usize,
}

const ACCOUNTS: &str = "db database smtp mail email imap mysql mariadb pg postgres redis mongo \
    rabbitmq amqp ldap bind ftp sftp ssh admin root user login auth keystore store wifi";

const ENDINGS: [Ending; 4] = [
    Ending {
        word: "token",
        kind: "secrets",
        after: "session auth api bearer id bot oauth private personal security secret service \
            admin app user deploy webhook github gh gitlab slack npm vault",
        never_after: "page next prev previous continuation continue cursor pagination paging sync \
            delta skip scroll resume start starting end marker progress idempotency client request \
            cancel cancellation change bos eos pad unk sep cls mask max",
        min_bytes: 12,
    },
    Ending {
        word: "key",
        kind: "secrets",
        after: "encryption signing master license licence subscription",
        never_after: "public pub cache partition sort primary foreign idempotency gpg object s3 \
            host site publishable routing row hash range",
        min_bytes: 16,
    },
    Ending {
        word: "pass",
        kind: "password",
        after: ACCOUNTS,
        never_after: "first second single multi render test tests boarding",
        min_bytes: 6,
    },
    Ending { word: "pwd", kind: "password", after: ACCOUNTS, never_after: "old", min_bytes: 6 },
];
/// Other spellings of `password`.
const PASSWORDS: [&str; 5] = ["passwd", "passphrase", "dbpassword", "dbpass", "requirepass"];
/// How much of a value is read to see whether it is random.
const MAX_VALUE_BYTES: usize = 64;

/// Patterns for what stands in and after a name, also where a quoted string has escaped it.
const BETWEEN_LETTERS: &str = r"(?:[^0-9A-Za-z]|\\[nrt])*";
const AFTER_NAME: &str = r"(?:[^A-Za-z]|\z)";
/// The dotted capital I and the Kelvin sign. [`lower`] turns them into `i` and `k`, so a key with one
/// can match a name although the name's own pattern does not match it.
const LIKE_ASCII: &str = r"(?u:[\u0130\u212A])";

#[derive(Debug)]
pub(super) struct FieldNames {
    /// The listed names, each as its lower-case letters and digits.
    names: Vec<(String, Kind)>,
    endings: Vec<(&'static Ending, Kind)>,
    /// The names of `except`, which no ending matches.
    lifted: Vec<String>,
    /// For each last letter, a bit for each letter that comes before it in a name. Most keys fail here.
    last_letters: [u32; 32],
}

impl FieldNames {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>, except: &[String]) -> Self {
        let is_lifted = |name: &str| except.iter().any(|lifted| same_name(lifted, name));
        let spellings = PASSWORDS.iter().filter(|_| !is_lifted("password"));
        let names: Vec<(String, Kind)> = names
            .map(|name| (name, name))
            .chain(spellings.map(|name| (*name, "password")))
            .filter(|(name, _)| !is_lifted(name))
            .map(|(name, kind)| (letters(name).collect::<String>(), Kind::Named(kind.into())))
            .filter(|(name, _)| !name.is_empty())
            .collect();
        let kind = |name: &str| name.parse().map_or(Kind::Named(name.into()), Kind::Detector);
        let endings = ENDINGS.iter().filter(|ending| !is_lifted(ending.kind));
        let endings: Vec<_> = endings.map(|ending| (ending, kind(ending.kind))).collect();
        let mut last_letters = [0; 32];
        let words = endings.iter().map(|(ending, _)| ending.word);
        for name in names.iter().map(|(name, _)| name.as_str()).chain(words) {
            let mut letters = name.chars().rev().map(slot);
            if let Some(before) = letters.next().and_then(|last| last_letters.get_mut(last)) {
                *before |= letters.next().map_or(u32::MAX, |letter| 1 << letter);
            }
        }
        let lifted = except.iter().map(|name| letters(name).collect()).collect();
        Self { names, endings, lifted, last_letters }
    }

    /// The first listed name that the key ends in.
    pub fn kind_of(&self, key: &str) -> Option<&Kind> {
        let key = key.trim_end_matches(|c: char| !c.is_alphanumeric());
        if !self.may_match(key) {
            return None;
        }
        let last = key.chars().next_back().map(lower)?;
        let mut names = self.names.iter().filter(|(name, _)| name.ends_with(last));
        let found = names.find(|(name, _)| ends_in_words(key, name));
        found.map(|(_, kind)| kind).or_else(|| {
            let (ending, kind, before) = self.ending_of(key)?;
            ending.is_certain(key, before).then_some(kind)
        })
    }

    /// The kind of a JSON member, in an object that may be a pair that names the field `named`.
    pub fn kind_of_member<'a>(
        &'a self,
        key: &str,
        value: &Value,
        named: Option<&'a Kind>,
    ) -> Option<&'a Kind> {
        let kind = self.kind_of(key).filter(|kind| !(value.is_boolean() && is_flag(key, kind)));
        // Only a string, since a published schema lets only a listed key change its type.
        kind.or(named.filter(|_| value.is_string() && pair::holds_value(key)))
    }

    /// The kind of a key such as `token`, which is a credential if the value that `rest` starts with is random.
    pub fn kind_by_value(&self, key: &str, rest: &str) -> Option<&Kind> {
        let (ending, kind, before) = self.may_match(key).then(|| self.ending_of(key))??;
        let is_spaced = rest.starts_with(' ');
        let rest = extent::first_bytes(rest, MAX_VALUE_BYTES).trim_start_matches(' ');
        let is_end =
            |c: char| c.is_whitespace() || QUOTES.contains(&c) || ",;&()[]{}<>".contains(c);
        let value = rest.trim_start_matches(QUOTES).split(is_end).next()?;
        let value = value.strip_prefix("base64:").unwrap_or(value);
        let is_capitals = !key.contains(char::is_lowercase);
        let is_random = value.len() >= ending.min_bytes
            && vocabulary::looks_random(value)
            && !value.contains(':');
        let is_variable = is_capitals && !is_spaced && value.contains(char::is_alphabetic);
        let is_masked = match ending.word {
            // Most keys are no secret, so a name in code or in YAML does not count.
            "key" => {
                is_random
                    && (is_capitals && !before.is_empty()
                        || vocabulary::is_among(before, "account access"))
            }
            "token" => is_random || is_variable,
            // A test prints `PASS: name`, and a shell sets `PWD`.
            "pass" => is_random && !is_capitals || is_variable,
            _ => is_random && !value.starts_with('/'),
        };
        is_masked.then_some(kind)
    }

    fn may_match(&self, key: &str) -> bool {
        let mut letters = key.chars().rev().filter(|c| c.is_alphanumeric()).map(lower).map(slot);
        let before = letters.next().and_then(|last| self.last_letters.get(last)).unwrap_or(&0);
        *before != 0 && letters.next().is_none_or(|letter| before & (1 << letter) != 0)
    }

    /// The ending of a key, with the word before it.
    fn ending_of<'k>(&self, key: &'k str) -> Option<(&'static Ending, &Kind, &'k str)> {
        let (ending, kind) = self.endings.iter().find(|(it, _)| ends_in_words(key, it.word))?;
        let before = ending.word_before(key)?;
        let is_lifted = self.lifted.iter().any(|name| ends_in_words(key, name));
        (!is_lifted).then_some((ending, kind, before))
    }

    /// Patterns that match at least the keys that [`Self::kind_of`] and [`Self::kind_by_value`] take.
    pub fn patterns(&self) -> impl Iterator<Item = String> {
        let letter =
            |c: char| if c.is_ascii() { format!("(?i:{c})") } else { format!("(?iu:{c})") };
        let names = self.names.iter().map(move |(name, _)| {
            name.chars().map(letter).collect::<Vec<_>>().join(BETWEEN_LETTERS) + AFTER_NAME
        });
        // Matching the words before an ending would make the automaton a third larger.
        let endings = self.endings.iter().map(|(it, _)| format!("(?i:{}){AFTER_NAME}", it.word));
        names.chain(endings).chain([LIKE_ASCII.to_owned()])
    }
}

impl Ending {
    /// The word before this ending in `key`, which may be empty; `None` if that word rules it out.
    fn word_before<'k>(&self, key: &'k str) -> Option<&'k str> {
        let stem = key.get(..key.len().checked_sub(self.word.len())?)?;
        let before =
            vocabulary::of(extent::last_bytes(stem, MAX_VALUE_BYTES)).last().unwrap_or_default();
        (!vocabulary::is_among(before, self.never_after)).then_some(before)
    }

    /// Whether the key names a credential whatever its value, as any variable such as `CI_TOKEN` does.
    fn is_certain(&self, key: &str, before: &str) -> bool {
        let name = key.rsplit(' ').next().unwrap_or(key);
        let is_variable = !name.contains(char::is_lowercase)
            && name.rsplit_once('_').is_some_and(|(_, last)| last.len() == self.word.len());
        vocabulary::is_among(before, self.after) || is_variable && self.word != "key"
    }
}

/// Whether a key is masked by default for its ending, so that `except` may name it.
pub(super) fn has_credential_ending(key: &str) -> bool {
    PASSWORDS.iter().any(|name| same_name(name, key))
        || ENDINGS.iter().any(|it| ends_in_words(key, it.word) && it.word_before(key).is_some())
}

/// Whether `true` under this key only says that there is a secret, as under `has_password`.
pub(super) fn is_flag(key: &str, kind: &Kind) -> bool {
    kind.is_secret() && !same_name(key, kind.name())
}

pub(super) fn same_name(one: &str, other: &str) -> bool {
    letters(one).eq(letters(other))
}

/// Whether the last words of `key` are those of `name`.
pub(super) fn ends_in_name(key: &str, name: &str) -> bool {
    ends_in_words(key, &letters(name).collect::<String>())
}

/// As [`ends_in_name`], for a name of lower-case letters and digits.
pub(super) fn ends_in_words(key: &str, name: &str) -> bool {
    let mut rest = key.chars().rev();
    let (mut first, mut second) = (' ', ' ');
    for expected in name.chars().rev() {
        match rest.find(|c| c.is_alphanumeric()) {
            Some(found) if lower(found) == expected => (first, second) = (found, first),
            _ => return false,
        }
    }
    rest.next().is_none_or(|before| starts_word(before, first, second))
}

/// `db_password`, `dbPassword`, `DBPassword` and `db2password` each start a word at the `p`.
fn starts_word(before: char, first: char, second: char) -> bool {
    !(before.is_lowercase() || before.is_uppercase())
        || first.is_uppercase() && (before.is_lowercase() || second.is_lowercase())
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| c.is_alphanumeric()).map(lower)
}

fn lower(c: char) -> char {
    if c.is_ascii() { c.to_ascii_lowercase() } else { c.to_lowercase().next().unwrap_or(c) }
}

fn slot(letter: char) -> usize {
    letter as usize % 32
}
