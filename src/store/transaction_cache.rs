//! What one transaction has read or written already. The jobs that share a commit then share their
//! round trips too.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use rust_decimal::Decimal;

use crate::model::Timestamp;

/// A statement that changes these tables in any other way must clear the cache.
#[derive(Default)]
pub struct TransactionCache {
    /// The JSON of each idempotency key by its scope, or `None` where there is none.
    pub keys: HashMap<String, Option<String>>,
    pub totals: HashMap<String, BucketTotal>,
    /// The rows of `runs` that were written: their end, and their key as one text.
    pub runs: BTreeSet<(Timestamp, String)>,
    pub files_checked: bool,
}

#[derive(Clone, Copy)]
pub struct BucketTotal {
    pub window: Duration,
    pub total: Decimal,
    /// No expired spend is left in `total`.
    pub is_exact: bool,
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rust_decimal::Decimal;
    use serde_json::{Value, json};

    use crate::model::{Caller, Timestamp};
    use crate::snapshot::StoreLocation;
    use crate::store::{
        Durability, IdempotencyKey, KeyState, Store, StoreResult, Tx, idempotency_keys, runs,
        spends, sweep,
    };

    /// One random change, and all that can then be read.
    fn step(tx: &mut Tx, random: &mut fastrand::Rng, number: usize) -> StoreResult<Value> {
        let name = random.choice(["a", "b", "c"]).unwrap();
        let window = Duration::from_secs(random.u64(1..3));
        match random.u8(0..12) {
            0..=3 => {
                let total = spends::total(tx, name, window, Decimal::ZERO)?.unwrap() + Decimal::ONE;
                spends::add(tx, (name, window), &number.to_string(), (Decimal::ONE, None), total)?;
            }
            4 => spends::refund(tx, name, tx.now, &number.saturating_sub(1).to_string())?,
            5 => runs::clear(tx, name)?,
            6 => _ = sweep::expired_rows(tx)?,
            7 | 8 => {
                let tool = random.choice(["read", "write"]).unwrap();
                runs::extend(tx, name, &Caller::of_user("ada"), tool, &[], tx.now + window)?;
            }
            9 => idempotency_keys::prefetch(tx, &["a".into(), "b".into()])?,
            _ => {
                let entry = IdempotencyKey {
                    scope: name.into(),
                    idempotency_key: number.to_string(),
                    state: random.choice([KeyState::Done, KeyState::Unknown]).unwrap(),
                    input_hash: String::new(),
                    audit_id: String::new(),
                    caller: String::new(),
                    tenant_id: None,
                    tool_name: String::new(),
                    process: String::new(),
                    claimed_at: tx.now,
                    deadline: tx.now,
                    window_ms: random.u64(0..2) * 1000,
                    answer: None,
                };
                idempotency_keys::save(tx, &entry, None)?;
            }
        }
        Ok(json!([
            spends::total(tx, name, window, Decimal::ZERO)?.unwrap().to_string(),
            idempotency_keys::get(tx, name)?,
            runs::history(tx, name)?
        ]))
    }

    async fn play(seed: u64, remembers: bool) -> Vec<Value> {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&StoreLocation::Embedded(folder.path().join("store"))).unwrap();
        let mut seen = Vec::new();
        for batch in 0..40_usize {
            let write = store.write(Durability::Committed, move |tx| {
                tx.now = Timestamp(batch as i64 * 700);
                let mut random = fastrand::Rng::with_seed(seed * 1000 + batch as u64);
                let each = |number| {
                    if !remembers {
                        tx.clear_cache();
                    }
                    step(tx, &mut random, batch * 100 + number)
                };
                (0..25).map(each).collect::<StoreResult<Vec<_>>>()
            });
            seen.extend(write.await.unwrap());
        }
        seen
    }

    #[tokio::test]
    async fn jobs_that_share_a_transaction_read_what_they_would_have_read_from_the_tables() {
        for seed in 0..4 {
            assert_eq!(play(seed, true).await, play(seed, false).await, "seed {seed}");
        }
    }
}
