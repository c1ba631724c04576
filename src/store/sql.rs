//! The values that go into statements and come out of them. Every statement outside the migrations must
//! mean the same to SQLite and to PostgreSQL, with its values bound as `$1`.

use std::borrow::Cow;

use rusqlite::types::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Durability, StoreError, StoreResult};
use crate::model::Timestamp;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// A reader sees one consistent moment, and blocks nobody.
    Read,
    /// A writer holds the embedded store's one lock, or on PostgreSQL its [`super::Locks`].
    Write(Durability),
}

/// Why a transaction was not committed.
#[derive(Clone)]
pub struct CommitError {
    pub error: StoreError,
    pub failed: Failed,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Failed {
    ForCertain,
    /// The commit was sent and its answer was lost, so it may have taken effect.
    InDoubt,
    /// The transaction had no lock, and what it assumed has changed. Its jobs may run again at once.
    Outdated,
}

#[derive(Clone, Copy)]
pub(super) enum Param<'a> {
    Integer(Option<i64>),
    Text(Option<&'a str>),
}

pub(super) struct Row(pub Vec<Value>);

macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::store::sql::Param::from($value)),*] };
}
pub(super) use params;

impl Row {
    pub fn integer(&self, column: usize) -> StoreResult<i64> {
        match self.0.get(column) {
            Some(Value::Integer(integer)) => Ok(*integer),
            _ => Err(damaged()),
        }
    }

    pub fn optional_text(&self, column: usize) -> Option<&str> {
        match self.0.get(column) {
            Some(Value::Text(text)) => Some(text),
            _ => None,
        }
    }

    pub fn text(&self, column: usize) -> StoreResult<&str> {
        self.optional_text(column).ok_or_else(damaged)
    }

    pub fn json<T: DeserializeOwned>(&self, column: usize) -> StoreResult<T> {
        Ok(serde_json::from_str(self.text(column)?)?)
    }
}

pub(super) fn json(value: &impl Serialize) -> StoreResult<String> {
    // Most bodies fit, and so are never copied into a larger buffer.
    let mut text = Vec::with_capacity(640);
    serde_json::to_writer(&mut text, value)?;
    String::from_utf8(text).map_err(|_| damaged())
}

/// The marks and the values for a condition `IN (…)`. There must be at least one text.
pub(super) fn list(texts: &[String]) -> (String, Vec<Param<'_>>) {
    let marks = Vec::from_iter((1..=texts.len()).map(|number| format!("${number}")));
    (marks.join(", "), texts.iter().map(Param::from).collect())
}

/// The list for a condition `IN (…)` on entries' numbers. With none it has 0, which no entry has.
pub(super) fn numbers(ids: impl IntoIterator<Item = i64>) -> String {
    Vec::from_iter(ids.into_iter().chain([0]).map(|id| id.to_string())).join(",")
}

pub(super) fn damaged() -> StoreError {
    StoreError("a stored value is damaged".into())
}

/// PostgreSQL refuses NUL in text. JSON escapes it, so a body never has one.
pub(super) fn storable(text: &str) -> Cow<'_, str> {
    if text.as_bytes().contains(&0) { text.replace('\0', "\u{fffd}").into() } else { text.into() }
}

impl From<i64> for Param<'_> {
    fn from(integer: i64) -> Self {
        Self::Integer(Some(integer))
    }
}

impl From<Timestamp> for Param<'_> {
    fn from(time: Timestamp) -> Self {
        time.0.into()
    }
}

impl From<Option<Timestamp>> for Param<'_> {
    fn from(time: Option<Timestamp>) -> Self {
        Self::Integer(time.map(|time| time.0))
    }
}

impl<'a> From<&'a str> for Param<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Some(text))
    }
}

impl<'a> From<&'a String> for Param<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(Some(text))
    }
}

impl<'a> From<Option<&'a str>> for Param<'a> {
    fn from(text: Option<&'a str>) -> Self {
        Self::Text(text)
    }
}

impl From<StoreError> for CommitError {
    fn from(error: StoreError) -> Self {
        Self { error, failed: Failed::ForCertain }
    }
}

impl From<CommitError> for StoreError {
    fn from(uncommitted: CommitError) -> Self {
        uncommitted.error
    }
}
