//! The values behind each owner's handles. When an owner has too many, the oldest go.

use super::sql::{Param, Row, damaged, json, params};
use super::sweep::SLICE;
use super::{Locks, Store, StoreResult, Tx, restored_values};
use crate::model::{StoreKey, Timestamp};
use crate::redact::{Handle, Hidden, Issued};

const MAX_ROWS: i64 = 100_000;
const MAX_BYTES: i64 = 32 << 20;
/// An owner's rows are counted about once for this share of a limit that is added to them.
const SHARES: i64 = 100;
const IDS_PER_QUERY: usize = 32;

/// A handle with its value, which is sealed before the store is locked.
pub struct SealedHandle {
    pub(super) handle: Handle,
    pub(super) bytes: i64,
    pub(super) sealed: String,
}

/// What one result adds to an owner's handles.
pub struct NewHandles {
    owner: String,
    upstream: String,
    ends: Timestamp,
    rows: Vec<SealedHandle>,
    /// The ids of restored values that came back.
    returned: Vec<String>,
}

pub struct StoredHandle {
    pub handle: Handle,
    pub upstream: String,
    pub value: Hidden,
}

impl SealedHandle {
    pub fn new(key: &StoreKey, owner: &str, handle: &Handle, value: &Hidden) -> Self {
        let sealed = key.seal(&purpose(owner, &handle.id), &json(value).unwrap_or_default());
        Self { handle: handle.clone(), bytes: value.bytes() as i64, sealed }
    }
}

impl NewHandles {
    pub fn new(key: &StoreKey, owner: &str, upstream: &str, ends: Timestamp, new: Issued) -> Self {
        let rows = new.values.iter();
        let rows = rows.map(|(handle, value)| SealedHandle::new(key, owner, handle, value));
        let (owner, upstream) = (owner.to_owned(), upstream.to_owned());
        Self { rows: rows.collect(), owner, upstream, ends, returned: new.returned }
    }

    pub fn locks(&self) -> Locks {
        Locks::rows([self.owner.as_str()])
    }

    /// Whether saving them is quick enough for the runtime's own thread.
    pub fn is_brief(&self) -> bool {
        self.share() < 0.02
    }

    /// How much they add, where one stands for a share of either limit.
    fn share(&self) -> f64 {
        let bytes: i64 = self.rows.iter().map(|row| row.bytes).sum();
        let of_limit = self.rows.len() as f64 / MAX_ROWS as f64 + bytes as f64 / MAX_BYTES as f64;
        of_limit * SHARES as f64
    }
}

/// Adds the handles, and gives those that exist already a new end.
pub fn save(tx: &mut Tx, new: &NewHandles) -> StoreResult<()> {
    let NewHandles { owner, upstream, ends, .. } = new;
    for SealedHandle { handle, bytes, sealed } in &new.rows {
        tx.send(
            "INSERT INTO handles VALUES ($1, $2, $3, $4, $5, $6, $7) \
             ON CONFLICT (owner, id, kind, upstream) DO UPDATE SET ends = excluded.ends",
            params![owner, &handle.id, &handle.kind, upstream, *ends, *bytes, sealed],
        )?;
    }
    new.returned.iter().try_for_each(|id| restored_values::extend(tx, owner, id, *ends))
}

/// Drops the owner's oldest handles if there are too many. Call it after `new` is committed. A failure is
/// only logged, since a later result tries again.
pub async fn trim(store: &Store, new: &NewHandles) {
    // Counting reads every row of the owner, so a small result seldom pays for it.
    if fastrand::f64() >= new.share() {
        return;
    }
    let trim = drop_oldest(store, &new.owner, (MAX_ROWS, MAX_BYTES), new.ends);
    if let Err(error) = Box::pin(store.handle_trims.run(&new.owner, trim)).await {
        tracing::error!("an owner's oldest handles could not be dropped: {error}");
    }
}

/// The owner's handles that have one of these ids and have not ended.
pub fn find(tx: &mut Tx, owner: &str, ids: &[String]) -> StoreResult<Vec<StoredHandle>> {
    let mut found = Vec::new();
    for ids in ids.chunks(IDS_PER_QUERY) {
        let marks: Vec<_> = (0..ids.len()).map(|at| format!("${}", at + 3)).collect();
        let query = format!(
            "SELECT id, kind, upstream, sealed FROM handles \
             WHERE owner = $1 AND ends > $2 AND id IN ({})",
            marks.join(", ")
        );
        let values = [owner.into(), tx.now.into()].into_iter().chain(ids.iter().map(Param::from));
        for row in tx.rows(&query, &values.collect::<Vec<_>>())? {
            let handle = Handle { id: row.text(0)?.into(), kind: row.text(1)?.into() };
            let value = open(tx.key, owner, &handle.id, row.text(3)?)?;
            found.push(StoredHandle { handle, upstream: row.text(2)?.into(), value });
        }
    }
    Ok(found)
}

pub(super) fn open(key: &StoreKey, owner: &str, id: &str, sealed: &str) -> StoreResult<Hidden> {
    Ok(serde_json::from_str(&key.open(&purpose(owner, id), sealed).ok_or_else(damaged)?)?)
}

/// A value opens only in a row of its owner and id.
fn purpose(owner: &str, id: &str) -> String {
    format!("handle {owner} {id}")
}

/// Keeps the newest rows that fit in both limits, and always those that end at `spared`. The owner's
/// rows are counted without the store's lock, so that other calls are admitted meanwhile.
async fn drop_oldest(
    store: &Store,
    owner: &str,
    limits: (i64, i64),
    spared: Timestamp,
) -> StoreResult<()> {
    let counted = owner.to_owned();
    let mut oldest = store.scan(move |tx| excess(tx, &counted, limits, spared)).await?;
    while !oldest.is_empty() {
        let slice = oldest.split_off(oldest.len().saturating_sub(SLICE));
        let delete_slice = move |tx: &mut Tx| slice.iter().try_for_each(|row| delete(tx, row));
        store.write_rows(Locks::rows([owner]), delete_slice).await?;
    }
    Ok(())
}

/// Deletes a row that [`excess`] gave. If its handle was shown again since, it has a new end and stays.
fn delete(tx: &mut Tx, row: &Row) -> StoreResult<()> {
    tx.send(
        "DELETE FROM handles WHERE owner = $1 AND id = $2 AND kind = $3 AND upstream = $4 AND ends = $5",
        params![row.text(0)?, row.text(1)?, row.text(2)?, row.text(3)?, row.integer(4)?],
    )
}

/// The key and the end of each row that is past a limit.
fn excess(
    tx: &mut Tx,
    owner: &str,
    (rows, bytes): (i64, i64),
    spared: Timestamp,
) -> StoreResult<Vec<Row>> {
    // Most owners are within the limits, and a count shows that without a sort.
    let count =
        "SELECT count(*) FROM handles WHERE owner = $1 HAVING count(*) > $2 OR sum(bytes) > $3";
    if tx.row(count, params![owner, rows, bytes])?.is_none() {
        return Ok(Vec::new());
    }
    tx.rows(
        "SELECT owner, id, kind, upstream, ends FROM (\
           SELECT owner, id, kind, upstream, ends, \
               count(*) OVER newer AS number, sum(bytes) OVER newer AS total \
           FROM handles WHERE owner = $1 WINDOW newer AS (ORDER BY ends DESC)\
         ) AS counted WHERE ends <> $2 AND (number > $3 OR total > $4)",
        params![owner, spared, rows, bytes],
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::snapshot::StoreLocation;
    use crate::store::Durability;

    #[tokio::test]
    async fn the_oldest_rows_go_until_both_limits_hold_except_those_just_saved() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&StoreLocation::Embedded(folder.path().join("store"))).unwrap();
        let fill = store.write(Durability::Committed, |tx| {
            let insert = "INSERT INTO handles VALUES ('o', $1, 'email', 'u', $2, 10, '')";
            (1..=1200_i64).try_for_each(|end| tx.send(insert, params![&end.to_string(), end]))
        });
        fill.await.unwrap();
        for (limits, spared, expected) in [
            ((1200, 12_000), 1200, (1200, 1)),
            ((100, 12_000), 1200, (100, 1101)),
            ((100, 500), 1200, (50, 1151)),
            ((10, 500), 1160, (11, 1160)),
        ] {
            drop_oldest(&store, "o", limits, Timestamp(spared)).await.unwrap();
            let left = store.read(|tx| tx.row("SELECT count(*), min(ends) FROM handles", &[]));
            let left = left.await.unwrap().unwrap();
            assert_eq!((left.integer(0).unwrap(), left.integer(1).unwrap()), expected);
        }
        let shown_again = store.write(Durability::Committed, |tx| {
            let oldest = excess(tx, "o", (10, 500), Timestamp(1200))?;
            tx.send("UPDATE handles SET ends = 1300 WHERE ends = 1160", &[])?;
            oldest.iter().try_for_each(|row| delete(tx, row))?;
            Ok((oldest.len(), tx.rows("SELECT 1 FROM handles", &[])?.len()))
        });
        assert_eq!(shown_again.await.unwrap(), (1, 11));
    }
}
