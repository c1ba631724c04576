//! Sliding windows. A running total beside the rows keeps a call's cost the same however many
//! calls the window holds.

use std::time::Duration;

use rust_decimal::Decimal;

use super::sql::{Row, damaged, params};
use super::sweep::{SLICE, delete_slice};
use super::transaction_cache::BucketTotal;
use super::{StoreResult, Tx};
use crate::model::Timestamp;

/// How many of the oldest spends are read to say when there will be room.
const LOOK_AHEAD: i64 = 1000;
/// Each bucket that a sweep drops costs a round trip.
const BUCKETS_IN_A_SLICE: i64 = 50;

/// The total inside the window, or `None` if a later transaction must drop more expired spends to tell.
/// A transaction drops one slice of a bucket. A total up to `low_enough` may therefore be too high, but one
/// above it is exact.
pub fn total(
    tx: &mut Tx,
    bucket: &str,
    window: Duration,
    low_enough: Decimal,
) -> StoreResult<Option<Decimal>> {
    let known = match tx.cache.totals.get(bucket).filter(|it| it.window == window) {
        Some(known) => *known,
        None => read_total(tx, bucket, window)?,
    };
    Ok((known.is_exact || known.total <= low_enough).then_some(known.total))
}

/// The exact total, for which every expired spend is dropped now. Use it only for a bucket with few spends.
pub fn exact_total(tx: &mut Tx, bucket: &str, window: Duration) -> StoreResult<Decimal> {
    loop {
        if let Some(total) = total(tx, bucket, window, Decimal::ZERO)? {
            return Ok(total);
        }
        // Forgetting the total makes the next try drop another slice.
        tx.cache.totals.remove(bucket);
    }
}

fn read_total(tx: &mut Tx, bucket: &str, window: Duration) -> StoreResult<BucketTotal> {
    let query = "SELECT total, (SELECT min(at) FROM spends WHERE bucket = $1) FROM totals WHERE bucket = $1";
    let stored = tx.row(query, params![bucket])?;
    let oldest = stored.as_ref().and_then(|row| row.integer(1).ok());
    let (total, is_exact) = if oldest.is_some_and(|at| Timestamp(at) <= tx.now - window) {
        let gone = drop_slice(tx, bucket, tx.now - window)?;
        (subtract(tx, bucket, &gone)?, gone.len() < SLICE)
    } else {
        (stored.as_ref().map_or(Ok(Decimal::ZERO), amount)?, true)
    };
    let known = BucketTotal { window, total, is_exact };
    tx.cache.totals.insert(bucket.to_owned(), known);
    Ok(known)
}

/// Drops a slice of the buckets whose every spend has expired. Gives whether more may be left.
pub(super) fn drop_ended(tx: &mut Tx) -> StoreResult<bool> {
    let query = "SELECT bucket FROM totals WHERE ends <= $1 LIMIT $2";
    let (ended, mut dropped) = (tx.rows(query, params![tx.now, BUCKETS_IN_A_SLICE])?, 0);
    for row in &ended {
        let bucket = row.text(0)?;
        let gone = drop_slice(tx, bucket, Timestamp(i64::MAX))?;
        dropped += gone.len();
        match gone.len() {
            SLICE => _ = subtract(tx, bucket, &gone)?,
            _ => tx.send("DELETE FROM totals WHERE bucket = $1", params![bucket])?,
        }
        if dropped >= SLICE {
            return Ok(true);
        }
    }
    Ok(ended.len() as i64 == BUCKETS_IN_A_SLICE)
}

fn drop_slice(tx: &mut Tx, bucket: &str, until: Timestamp) -> StoreResult<Vec<Row>> {
    let delete = delete_slice(tx, "spends", "bucket = $1 AND at <= $2 ORDER BY at");
    tx.rows(&format!("{delete} RETURNING amount, item"), params![bucket, until])
}

pub fn has_item(tx: &mut Tx, bucket: &str, item: &str) -> StoreResult<bool> {
    Ok(tx
        .row("SELECT 1 FROM spends WHERE bucket = $1 AND item = $2 LIMIT 1", params![bucket, item])?
        .is_some())
}

/// Stores one spend, and `total` as the bucket's new total.
pub fn add(
    tx: &mut Tx,
    (bucket, window): (&str, Duration),
    audit_id: &str,
    (amount, item): (Decimal, Option<&str>),
    total: Decimal,
) -> StoreResult<()> {
    if let Some(known) = tx.cache.totals.get_mut(bucket) {
        known.total = total;
    }
    let amount = amount.to_string();
    let row = params![bucket, tx.now, audit_id, &amount, item];
    tx.send("INSERT INTO spends VALUES ($1, $2, $3, $4, $5)", row)?;
    tx.send(
        "INSERT INTO totals VALUES ($1, $2, $3) \
         ON CONFLICT (bucket) DO UPDATE SET total = excluded.total, ends = excluded.ends",
        params![bucket, &total.to_string(), tx.now + window],
    )
}

/// Takes back a spend made at `at`, or later if the clock has been set forward since.
pub fn refund(tx: &mut Tx, bucket: &str, at: Timestamp, audit_id: &str) -> StoreResult<()> {
    let query = "DELETE FROM spends WHERE bucket = $1 AND at >= $2 AND audit_id = $3 RETURNING amount, item";
    let gone = tx.rows(query, params![bucket, at, audit_id])?;
    tx.cache.totals.remove(bucket);
    subtract(tx, bucket, &gone).map(drop)
}

/// Empties every bucket whose name starts with `prefix`.
pub fn clear_buckets(tx: &mut Tx, prefix: &str) -> StoreResult<()> {
    tx.clear_cache();
    let end = format!("{prefix}~");
    let range = params![prefix, &end];
    tx.send("DELETE FROM spends WHERE bucket >= $1 AND bucket < $2", range)?;
    tx.send("DELETE FROM totals WHERE bucket >= $1 AND bucket < $2", range)
}

/// How long until `excess` has left the window. With very many spends it is a lower bound.
pub fn time_to_free(
    tx: &mut Tx,
    bucket: &str,
    window: Duration,
    mut excess: Decimal,
) -> StoreResult<Duration> {
    let query =
        "SELECT amount, at FROM spends WHERE bucket = $1 AND item IS NULL ORDER BY at LIMIT $2";
    let mut oldest = tx.rows(query, params![bucket, LOOK_AHEAD])?;
    if oldest.is_empty() {
        let query =
            "SELECT '1', max(at) FROM spends WHERE bucket = $1 GROUP BY item ORDER BY 2 LIMIT $2";
        oldest = tx.rows(query, params![bucket, LOOK_AHEAD])?;
    }
    let mut last = tx.now;
    for row in oldest {
        last = Timestamp(row.integer(1)?);
        excess = excess.saturating_sub(amount(&row)?);
        if excess <= Decimal::ZERO {
            break;
        }
    }
    Ok((last + window).since(tx.now))
}

fn subtract(tx: &mut Tx, bucket: &str, gone: &[Row]) -> StoreResult<Decimal> {
    let stored = tx.row("SELECT total FROM totals WHERE bucket = $1", params![bucket])?;
    let mut total = stored.map_or(Ok(Decimal::ZERO), |row| amount(&row))?;
    let mut items = std::collections::HashSet::new();
    for row in gone {
        // An item counts once, until its last use is gone.
        let counted = match row.optional_text(1) {
            Some(item) => items.insert(item) && !has_item(tx, bucket, item)?,
            None => true,
        };
        if counted {
            total = total.saturating_sub(amount(row)?).max(Decimal::ZERO);
        }
    }
    if !gone.is_empty() {
        tx.send(
            "UPDATE totals SET total = $2 WHERE bucket = $1",
            params![bucket, &total.to_string()],
        )?;
    }
    Ok(total)
}

fn amount(row: &Row) -> StoreResult<Decimal> {
    row.text(0)?.parse().map_err(|_| damaged())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::StoreLocation;
    use crate::store::{Durability, Store, sweep};

    const WINDOW: Duration = Duration::from_secs(10);
    const OLD: usize = 3 * SLICE + 7;

    /// Runs `check` on a bucket with [`OLD`] spends at second 0, and two at second 5.
    async fn on_full_bucket(distinct: bool, check: fn(&mut Tx) -> StoreResult<()>) {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&StoreLocation::Embedded(folder.path().join("store"))).unwrap();
        let work = store.write(Durability::Committed, move |tx| {
            for number in 0..OLD + 2 {
                tx.now = Timestamp(if number < OLD { 0 } else { 5000 });
                let (id, sum) = (number.to_string(), Decimal::from(number + 1));
                add(tx, ("b", WINDOW), &id, (Decimal::ONE, distinct.then_some(&id)), sum)?;
            }
            check(tx)
        });
        work.await.unwrap();
    }

    fn rows_left(tx: &mut Tx) -> usize {
        tx.rows("SELECT 1 FROM spends", &[]).unwrap().len()
    }

    #[tokio::test]
    async fn a_transaction_drops_one_slice_and_gives_a_total_only_if_it_is_exact_or_low_enough() {
        for distinct in [false, true] {
            on_full_bucket(distinct, |tx| {
                tx.now = Timestamp(12_000);
                assert_eq!(total(tx, "b", WINDOW, OLD.into())?, Some((OLD + 2 - SLICE).into()));
                assert_eq!(rows_left(tx), OLD + 2 - SLICE);
                for slices in 1..=3 {
                    assert_eq!(total(tx, "b", WINDOW, Decimal::ONE)?, None);
                    assert_eq!(total(tx, "b", WINDOW, Decimal::ONE)?, None);
                    assert_eq!(rows_left(tx), OLD + 2 - slices * SLICE);
                    tx.clear_cache();
                }
                assert_eq!(total(tx, "b", WINDOW, Decimal::ONE)?, Some(Decimal::TWO));
                assert_eq!(rows_left(tx), 2);
                Ok(())
            })
            .await;
        }
    }

    #[tokio::test]
    async fn a_sweep_drops_one_slice_and_leaves_a_total_that_fits_the_rest() {
        on_full_bucket(false, |tx| {
            tx.now = Timestamp(20_000);
            assert!(sweep::expired_rows(tx)?);
            assert_eq!(rows_left(tx), OLD + 2 - SLICE);
            let stored = tx.row("SELECT total FROM totals", &[])?.unwrap();
            assert_eq!(amount(&stored)?, rows_left(tx).into());
            while sweep::expired_rows(tx)? {}
            assert_eq!((rows_left(tx), tx.rows("SELECT 1 FROM totals", &[])?.len()), (0, 0));
            Ok(())
        })
        .await;
    }
}
