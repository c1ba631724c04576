use fastrand::Rng;

use super::*;
use crate::snapshot::StoreLocation;
use crate::store::{Durability, Store};

const COLUMNS: [Column; 2] = [Column::Caller, Column::Tool];
/// More blocks than a search reads in its first three statements.
const LAST: i64 = 100 * BLOCK;

/// Low numbers are common.
fn value(random: &mut Rng) -> String {
    random.u8(..12).min(random.u8(..12)).to_string()
}

fn row(random: &mut Rng) -> IndexRow {
    let mut row = IndexRow::default();
    COLUMNS.into_iter().for_each(|column| row.set(column, Some(&value(random))));
    row
}

fn save(tx: &mut Tx, rows: &[(i64, IndexRow)]) -> StoreResult<()> {
    let mut postings = Postings::default();
    rows.iter().for_each(|(id, row)| postings.file(*id, row.values()));
    postings.save(tx)
}

/// Often at the edge of a block.
fn id(random: &mut Rng) -> i64 {
    match random.bool() {
        true => random.i64(1..=LAST),
        false => random.i64(1..LAST / BLOCK) * BLOCK + random.i64(-1..=1),
    }
}

#[tokio::test]
async fn the_postings_answer_as_a_plain_map_of_rows_does_after_changes_and_removals() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&StoreLocation::Embedded(folder.path().join("store"))).unwrap();
    let check = store.write(Durability::Committed, |tx| {
        let (random, mut plain) = (&mut Rng::with_seed(1), BTreeMap::new());
        for _ in 0..3 {
            let batch = BTreeMap::from_iter((0..400).map(|_| (id(random), row(random))));
            let batch = Vec::from_iter(batch);
            save(tx, &batch)?;
            plain.extend(batch);
        }
        // Saving its records again mends a block, even if its rows are not text.
        let damage = "UPDATE audit_postings SET ids = CAST(ids AS BLOB) WHERE block = 5";
        assert!(tx.execute(damage, &[])? > 0);
        let block = plain.split_off(&(5 * BLOCK)).into_iter();
        let (block, later): (Vec<_>, Vec<_>) = block.partition(|(id, _)| *id < 6 * BLOCK);
        save(tx, &block)?;
        plain.extend(block.into_iter().chain(later));
        remove_through(tx, 3 * BLOCK)?;
        plain.retain(|id, _| *id > 3 * BLOCK);
        assert!(BTreeMap::from_iter(rows(tx, 0..=LAST)?) == plain);

        for round in 0..150 {
            let mut any_of = |column| vec![(column, value(random)), (column, value(random))];
            let conditions = COLUMNS.map(&mut any_of);
            let conditions = &conditions[..1 + round % 2];
            let (ends, count) = ([id(random), id(random)], random.usize(1..200));
            let (after, through) = (ends[0].min(ends[1]), ends[0].max(ends[1]));
            let range = Range { after, through, newest_first: random.bool() };
            let meets = |row: &IndexRow| {
                let has = |(column, value): &(_, String)| row.get(*column) == Some(value);
                conditions.iter().all(|any_of| any_of.iter().any(has))
            };
            let expected = plain.iter().filter(|(id, row)| range.contains(**id) && meets(row));
            let found = look_up(tx, &conditions[0], &conditions[1..], range, count)?;
            let expected = range.first(expected.map(|(id, _)| *id), count);
            assert_eq!(range.first(found, count), expected, "round {round}");
        }
        Ok(())
    });
    check.await.unwrap();
}
