//! Idempotency keys, and the answers that they replay.

use std::sync::LazyLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::sql::{Param, json, params};
use super::{StoreResult, Tx, processes};
use crate::model::{ResultJson, StoreKey, Timestamp, named};

const SAVE: &str = "INSERT INTO claims VALUES ($1, $2, $3, $4, $5) ON CONFLICT (scope) DO UPDATE \
    SET state = excluded.state, ends = excluded.ends, body = excluded.body, sealed = excluded.sealed";

/// One use of an idempotency key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IdempotencyKey {
    /// A keyed hash of what makes two calls the same call.
    pub scope: String,
    /// The key as the record shows it, and as the upstream may get it.
    pub idempotency_key: String,
    pub state: KeyState,
    pub input_hash: String,
    pub audit_id: String,
    pub caller: String,
    pub tenant_id: Option<String>,
    pub tool_name: String,
    pub process: String,
    pub claimed_at: Timestamp,
    /// A call that is still running after this time counts as lost.
    pub deadline: Timestamp,
    pub window_ms: u64,
    /// Set when the key is saved with an answer.
    #[serde(default)]
    pub answer: Option<Digest>,
}

/// What a repeat's record says of the answer, so that admission need not read the answer itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Digest {
    pub output_hash: String,
    pub is_error: bool,
    pub bytes: usize,
}

/// An answer, printed and hashed once for both its record and its key.
pub struct PrintedAnswer {
    pub digest: Digest,
    text: String,
}

impl PrintedAnswer {
    pub fn new(key: &StoreKey, answer: &ResultJson) -> Self {
        let text = answer.to_json();
        let (output_hash, is_error) = (key.hash("output", &[&text]), answer.is_error());
        Self { digest: Digest { output_hash, is_error, bytes: text.len() }, text }
    }
}

/// An answer as it is kept for repeats. It may be large, so it is sealed and opened outside the lock.
pub struct SealedAnswer {
    pub digest: Digest,
    purpose: String,
    sealed: String,
}

impl SealedAnswer {
    pub fn new(key: &StoreKey, entry: &IdempotencyKey, answer: PrintedAnswer) -> Self {
        let (PrintedAnswer { digest, text }, purpose) = (answer, entry.purpose());
        Self { digest, sealed: key.seal(&purpose, &text), purpose }
    }

    /// The answer's JSON text.
    pub fn open(self, key: &StoreKey) -> Option<String> {
        key.open(&self.purpose, &self.sealed)
    }
}

impl IdempotencyKey {
    fn purpose(&self) -> String {
        format!("claim {}", self.scope)
    }
}

named! {
    pub enum KeyState {
        Running = "running",
        Done = "done",
        /// The call never ran, so the key is free for any arguments.
        Released = "released",
        /// The call may be tried again, with the same arguments and key.
        Repeatable = "repeatable",
        Unknown = "unknown",
    }
}

/// A running key whose process has gone or whose deadline has passed reads as `Unknown`.
pub fn get(tx: &mut Tx, scope: &str) -> StoreResult<Option<IdempotencyKey>> {
    let entry = match tx.cache.keys.get(scope) {
        Some(body) => body.as_deref().map(serde_json::from_str).transpose()?,
        None => tx.body(
            "SELECT body FROM claims WHERE scope = $1 AND ends > $2",
            params![scope, tx.now],
        )?,
    };
    entry.map(|entry| with_current_state(tx, entry)).transpose()
}

/// Reads several keys into the transaction's cache in one round trip.
pub(super) fn prefetch(tx: &mut Tx, scopes: &[String]) -> StoreResult<()> {
    if scopes.is_empty() {
        return Ok(());
    }
    let places: Vec<_> = (2..scopes.len() + 2).map(|place| format!("${place}")).collect();
    let query = format!(
        "SELECT scope, body FROM claims WHERE ends > $1 AND scope IN ({})",
        places.join(",")
    );
    let values: Vec<_> =
        [Param::from(tx.now)].into_iter().chain(scopes.iter().map(Param::from)).collect();
    tx.cache.keys.extend(scopes.iter().map(|scope| (scope.clone(), None)));
    for row in tx.rows(&query, &values)? {
        tx.cache.keys.insert(row.text(0)?.into(), Some(row.text(1)?.into()));
    }
    Ok(())
}

pub fn unsettled(tx: &mut Tx) -> StoreResult<Vec<IdempotencyKey>> {
    let open = tx.bodies("SELECT body FROM claims WHERE state IN ('running', 'unknown')", &[])?;
    let mut keys = open
        .into_iter()
        .map(|entry| with_current_state(tx, entry))
        .collect::<StoreResult<Vec<_>>>()?;
    keys.retain(|entry| entry.state == KeyState::Unknown);
    keys.sort_by_key(|entry| entry.claimed_at);
    Ok(keys)
}

pub fn save(tx: &mut Tx, entry: &IdempotencyKey, answer: Option<&SealedAnswer>) -> StoreResult<()> {
    let (body, ends) = stored_form(entry.clone(), answer, tx.now)?;
    let sealed = answer.map(|stored| stored.sealed.as_str());
    tx.send(SAVE, params![&entry.scope, entry.state.name(), ends, &body, sealed])?;
    tx.cache.keys.insert(entry.scope.clone(), (ends > tx.now).then_some(body));
    Ok(())
}

/// As [`save`], unless an operator has settled the key meanwhile and another call has taken it.
pub fn end(
    tx: &mut Tx,
    entry: &IdempotencyKey,
    state: KeyState,
    answer: Option<&SealedAnswer>,
) -> StoreResult<()> {
    static END: LazyLock<String> =
        LazyLock::new(|| format!("{SAVE} WHERE claims.ends <= $6 OR claims.body LIKE $7"));
    let (body, ends) = stored_form(IdempotencyKey { state, ..entry.clone() }, answer, tx.now)?;
    let sealed = answer.map(|stored| stored.sealed.as_str());
    // No other field can hold this text, since its quotes would be escaped there.
    let is_ours = format!(r#"%"audit_id":"{}"%"#, entry.audit_id);
    tx.cache.keys.remove(&entry.scope);
    tx.send(&END, params![&entry.scope, state.name(), ends, &body, sealed, tx.now, &is_ours])
}

/// The key's JSON and its end. A key that is running or unknown never expires by itself.
fn stored_form(
    mut entry: IdempotencyKey,
    answer: Option<&SealedAnswer>,
    now: Timestamp,
) -> StoreResult<(String, Timestamp)> {
    entry.answer = answer.map(|stored| stored.digest.clone());
    let ends = match entry.state {
        KeyState::Running | KeyState::Unknown => Timestamp(i64::MAX),
        KeyState::Done | KeyState::Released | KeyState::Repeatable => {
            now + Duration::from_millis(entry.window_ms)
        }
    };
    Ok((json(&entry)?, ends))
}

/// Gives the key's answer, unless another call has taken the key since.
pub fn stored_answer(tx: &mut Tx, entry: &IdempotencyKey) -> StoreResult<Option<SealedAnswer>> {
    let query = "SELECT body, sealed FROM claims WHERE scope = $1";
    let Some(row) = tx.row(query, params![&entry.scope])? else { return Ok(None) };
    let stored: IdempotencyKey = row.json(0)?;
    let digest = (stored.audit_id == entry.audit_id).then(|| stored.answer.unwrap_or_default());
    let stored = |(digest, sealed): (_, &str)| SealedAnswer {
        digest,
        purpose: entry.purpose(),
        sealed: sealed.into(),
    };
    Ok(digest.zip(row.optional_text(1)).map(stored))
}

fn with_current_state(tx: &mut Tx, mut entry: IdempotencyKey) -> StoreResult<IdempotencyKey> {
    if entry.state == KeyState::Running
        && (tx.now > entry.deadline || !processes::is_alive(tx, &entry.process)?)
    {
        entry.state = KeyState::Unknown;
    }
    Ok(entry)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::snapshot::StoreLocation;
    use crate::store::{Durability, Store};

    fn taken_by(audit_id: &str, state: KeyState) -> IdempotencyKey {
        // A caller's name must not pass for the field that tells whose key it is.
        let key = json!({
            "scope": "s", "idempotency_key": "k", "state": state, "input_hash": "i",
            "audit_id": audit_id, "caller": r#"","audit_id":"aud_1""#, "tool_name": "t", "process": "p",
            "claimed_at": Timestamp(0), "deadline": Timestamp(0), "window_ms": 1000,
        });
        serde_json::from_value(key).unwrap()
    }

    #[tokio::test]
    async fn a_call_ends_its_own_key_or_an_expired_one_but_not_one_that_another_has_taken() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&StoreLocation::Embedded(folder.path().join("store"))).unwrap();
        let check = store.write(Durability::Committed, |tx| {
            let first = taken_by("aud_1", KeyState::Running);
            for (stored, later_seconds, expected) in [
                (first.clone(), 0, ("aud_1", KeyState::Done)),
                (taken_by("aud_2", KeyState::Unknown), 5, ("aud_2", KeyState::Unknown)),
                (taken_by("aud_2", KeyState::Repeatable), 0, ("aud_2", KeyState::Repeatable)),
                (taken_by("aud_2", KeyState::Repeatable), 5, ("aud_1", KeyState::Done)),
            ] {
                save(tx, &stored, None)?;
                tx.now = tx.now + Duration::from_secs(later_seconds);
                end(tx, &first, KeyState::Done, None)?;
                let found = get(tx, "s")?.unwrap();
                assert_eq!((found.audit_id.as_str(), found.state), expected);
            }
            Ok(())
        });
        check.await.unwrap();
    }
}
