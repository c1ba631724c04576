//! How the search index is stored: for each value and each block of entries, a bit for every record
//! that has the value. Calls mostly repeat their values, so indexing a block writes few rows.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;

use super::audit_index::{Column, IndexRow};
use super::sql::{self, Row, params};
use super::{StoreResult, Tx};

const WORDS: usize = 16;
const BLOCK: i64 = 64 * WORDS as i64;
/// How many blocks a search reads at first, and at most in one statement.
const FIRST_STEP: usize = 4;
const MAX_STEP: usize = 1024;

/// A record meets this if it has any of the values.
pub type AnyOf = Vec<(Column, String)>;

/// Some of one block's entries.
#[derive(Clone, Copy, Default, PartialEq)]
struct Ids([u64; WORDS]);

/// Records that are yet to be saved, by block.
#[derive(Default)]
pub struct Postings(BTreeMap<i64, Block>);

#[derive(Default)]
struct Block {
    changed: Ids,
    /// For each column, the records that have each value.
    values: [BTreeMap<String, Ids>; Column::NAMES.len()],
}

/// The entries after `after`, up to and with `through`, and the end to read them from.
#[derive(Clone, Copy)]
pub struct Range {
    pub after: i64,
    pub through: i64,
    pub newest_first: bool,
}

impl Ids {
    /// A damaged number holds no entry, which `audit verify` then reports.
    fn parse(text: &str) -> Self {
        let mut words = text.split(',').map(|word| u64::from_str_radix(word, 16).unwrap_or(0));
        Self(std::array::from_fn(|_| words.next().unwrap_or(0)))
    }

    fn print(self) -> String {
        self.0.map(|word| if word == 0 { String::new() } else { format!("{word:x}") }).join(",")
    }

    /// The word and the bit of an entry.
    fn place(id: i64) -> (usize, u64) {
        let place = id.rem_euclid(BLOCK) as usize;
        (place / 64, 1 << (place % 64))
    }

    fn contains(&self, id: i64) -> bool {
        let (word, bit) = Self::place(id);
        self.0[word] & bit != 0
    }

    fn insert(&mut self, id: i64) {
        let (word, bit) = Self::place(id);
        self.0[word] |= bit;
    }

    fn remove(&mut self, id: i64) {
        let (word, bit) = Self::place(id);
        self.0[word] &= !bit;
    }

    fn merge(self, other: Self, merge: fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|word| merge(self.0[word], other.0[word])))
    }

    fn positions(self, block: i64) -> impl Iterator<Item = i64> {
        let words = (0..).zip(self.0).filter(|(_, word)| *word != 0);
        let places = words.flat_map(|(number, word)| {
            (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| 64 * number + bit)
        });
        places.map(move |place| block.saturating_mul(BLOCK).saturating_add(place))
    }
}

impl Range {
    pub fn order(self) -> &'static str {
        if self.newest_first { "DESC" } else { "ASC" }
    }

    /// The part that is read first, if the range is cut after the entry `at`.
    pub fn cut(self, at: i64) -> Self {
        match self.newest_first {
            _ if at <= self.after || at >= self.through => self,
            true => Self { after: at, ..self },
            false => Self { through: at, ..self },
        }
    }

    pub fn contains(self, id: i64) -> bool {
        id > self.after && id <= self.through
    }

    /// The `count` items that are read first, in the order of reading.
    pub fn first<T>(
        self,
        ascending: impl IntoIterator<Item = T, IntoIter: DoubleEndedIterator>,
        count: usize,
    ) -> Vec<T> {
        match self.newest_first {
            true => ascending.into_iter().rev().take(count).collect(),
            false => ascending.into_iter().take(count).collect(),
        }
    }
}

impl Postings {
    /// Files a record under these values, and under no others.
    pub fn file(&mut self, id: i64, values: impl Iterator<Item = (Column, impl AsRef<str>)>) {
        let block = self.0.entry(id / BLOCK).or_default();
        if block.changed.contains(id) {
            block.values.iter_mut().flat_map(BTreeMap::values_mut).for_each(|ids| ids.remove(id));
        }
        block.changed.insert(id);
        values.for_each(|(column, value)| block.add(id, column, value.as_ref()));
    }

    /// Changes one value of a record that is filed here.
    pub fn change(&mut self, id: i64, column: Column, value: &str) {
        let block = self.0.entry(id / BLOCK).or_default();
        block.values[column as usize].values_mut().for_each(|ids| ids.remove(id));
        block.add(id, column, value);
    }

    pub fn save(self, tx: &mut Tx) -> StoreResult<()> {
        self.0.into_iter().try_for_each(|(number, block)| replace(tx, number, block))
    }
}

impl Block {
    fn add(&mut self, id: i64, column: Column, value: &str) {
        let values = &mut self.values[column as usize];
        match values.get_mut(value) {
            Some(ids) => ids.insert(id),
            None => values.entry(value.to_owned()).or_default().insert(id),
        }
    }
}

/// Removes the records up to and with the entry `last`.
pub fn remove_through(tx: &mut Tx, last: i64) -> StoreResult<()> {
    let (block, mut removed) = (last / BLOCK, Block::default());
    (block * BLOCK..=last).for_each(|id| removed.changed.insert(id));
    tx.send("DELETE FROM audit_postings WHERE block < $1", params![block])?;
    replace(tx, block, removed)
}

/// Takes the `changed` records from all their stored values, and adds them to the new ones.
fn replace(tx: &mut Tx, block: i64, Block { changed, mut values }: Block) -> StoreResult<()> {
    let query = "SELECT field, value, ids FROM audit_postings WHERE block = $1";
    for row in &tx.rows(query, params![block])? {
        // A damaged row must not stop the index from being made again.
        let Some((field, value)) = row.optional_text(0).zip(row.optional_text(1)) else { continue };
        let old = Ids::parse(row.optional_text(2).unwrap_or_default());
        let added = column_named(field).and_then(|column| values[column as usize].remove(value));
        let kept = old.merge(changed, |old, changed| old & !changed);
        let ids = kept.merge(added.unwrap_or_default(), |a, b| a | b);
        if ids == Ids::default() {
            let delete =
                "DELETE FROM audit_postings WHERE field = $1 AND value = $2 AND block = $3";
            tx.send(delete, params![field, value, block])?;
        } else if ids != old {
            tx.send(
                "UPDATE audit_postings SET ids = $4 WHERE field = $1 AND value = $2 AND block = $3",
                params![field, value, block, &ids.print()],
            )?;
        }
    }
    for ((field, _), values) in Column::NAMES.iter().zip(&values) {
        for (value, ids) in values.iter().filter(|(_, ids)| **ids != Ids::default()) {
            let insert = "INSERT INTO audit_postings VALUES ($1, $2, $3, $4)";
            tx.connection.append(insert, params![*field, value, block, &ids.print()])?;
        }
    }
    Ok(())
}

/// Unlike `parse`, it takes only the exact spelling, as a search of the index does.
fn column_named(field: &str) -> Option<Column> {
    Column::NAMES.iter().find(|(name, _)| *name == field).map(|(_, column)| *column)
}

/// The rows of the records among these entries, as the index has them.
pub fn rows(tx: &mut Tx, entries: RangeInclusive<i64>) -> StoreResult<HashMap<i64, IndexRow>> {
    let query =
        "SELECT block, ids, field, value FROM audit_postings WHERE block >= $1 AND block <= $2";
    let mut rows = HashMap::<_, IndexRow>::new();
    for posting in tx.rows(query, params![entries.start() / BLOCK, entries.end() / BLOCK])? {
        let column = posting.optional_text(2).and_then(column_named);
        let Some((column, value)) = column.zip(posting.optional_text(3)) else { continue };
        for id in positions(&posting).filter(|id| entries.contains(id)) {
            rows.entry(id).or_default().set(column, Some(value));
        }
    }
    Ok(rows)
}

/// The first `count` records in the range that meet `first` and all the `others`, and perhaps more.
pub fn look_up(
    tx: &mut Tx,
    first: &AnyOf,
    others: &[AnyOf],
    range: Range,
    count: usize,
) -> StoreResult<BTreeSet<i64>> {
    let (mut found, mut step) = (BTreeSet::new(), FIRST_STEP);
    let mut unread = range.after / BLOCK..=range.through / BLOCK;
    loop {
        let mut blocks = range.first(blocks_with(tx, first, &unread, range, step)?, step);
        let (Some(&(near, _)), Some(&(far, _))) = (blocks.first(), blocks.last()) else { break };
        for other in others {
            let between = near.min(far)..=near.max(far);
            let met = blocks_with(tx, other, &between, range, i32::MAX as usize)?;
            for (block, ids) in &mut blocks {
                *ids = ids.merge(met.get(block).copied().unwrap_or_default(), |a, b| a & b);
            }
        }
        for (block, ids) in &blocks {
            if found.len() < count {
                found.extend(ids.positions(*block).filter(|id| range.contains(*id)));
            }
        }
        if blocks.len() < step || found.len() >= count {
            break;
        }
        unread = match range.newest_first {
            true => *unread.start()..=far - 1,
            false => far + 1..=*unread.end(),
        };
        step = MAX_STEP.min(4 * step);
    }
    Ok(found)
}

/// For each value, the first `count` of the blocks that have it, in the range's order.
fn blocks_with(
    tx: &mut Tx,
    any_of: &AnyOf,
    blocks: &RangeInclusive<i64>,
    range: Range,
    count: usize,
) -> StoreResult<BTreeMap<i64, Ids>> {
    let query = format!(
        "SELECT block, ids FROM audit_postings WHERE field = $1 AND value = $2 \
         AND block >= $3 AND block <= $4 ORDER BY block {} LIMIT {count}",
        range.order()
    );
    let mut found = BTreeMap::<_, Ids>::new();
    for (column, value) in any_of {
        for row in tx.rows(&query, params![column.name(), value, *blocks.start(), *blocks.end()])? {
            let ids = found.entry(row.integer(0)?).or_default();
            *ids = ids.merge(Ids::parse(row.optional_text(1).unwrap_or_default()), |a, b| a | b);
        }
    }
    Ok(found)
}

/// Every record with one of these values, each of which must be rare.
pub fn all_with(tx: &mut Tx, column: Column, values: &[String]) -> StoreResult<Vec<i64>> {
    let (marks, values) = sql::list(values);
    let query = format!(
        "SELECT block, ids FROM audit_postings WHERE field = '{column}' AND value IN ({marks})"
    );
    Ok(tx.rows(&query, &values)?.iter().flat_map(positions).collect())
}

/// The column's distinct values, if there are at most `limit`. Each takes one step in the table's key.
pub fn values(tx: &mut Tx, column: Column, limit: i64) -> StoreResult<Option<Vec<String>>> {
    let least = format!("SELECT min(value) FROM audit_postings WHERE field = '{column}'");
    let query = format!(
        "WITH RECURSIVE found (name) AS ({least} UNION ALL \
         SELECT ({least} AND value > found.name) FROM found WHERE name IS NOT NULL) \
         SELECT name FROM found LIMIT $1"
    );
    let rows = tx.rows(&query, params![limit + 1])?;
    let names =
        Vec::from_iter(rows.iter().filter_map(|row| row.optional_text(0).map(String::from)));
    Ok((names.len() as i64 <= limit).then_some(names))
}

/// The entries in a row that starts with `block` and `ids`.
fn positions(row: &Row) -> impl Iterator<Item = i64> + use<> {
    let ids = Ids::parse(row.optional_text(1).unwrap_or_default());
    ids.positions(row.integer(0).unwrap_or_default())
}

#[cfg(test)]
mod tests;
