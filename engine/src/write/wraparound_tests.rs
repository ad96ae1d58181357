//! Transaction IDs are driven round their whole range, by skipping most of them.

#![allow(clippy::unwrap_used)]

use crate::embedded::outcomes::AGE_MAX;
use crate::{Database, Options, Query, ReadTransaction};

/// Inserts `number` in a transaction that then uses up `skipped` IDs, and commits it or not.
fn insert(
    database: &Database,
    number: i64,
    skipped: u64,
    commits: bool,
) -> Result<(), crate::Error> {
    let transaction = database.begin_write()?;
    transaction.table("numbers")?.insert(&[&number])?;
    transaction.state().next_transaction.0 += skipped;
    transaction.new_context()?;
    if commits {
        transaction.commit()?;
    }
    Ok(())
}

fn numbers(snapshot: &ReadTransaction<'_>) -> Vec<i64> {
    let rows: Vec<(i64,)> = snapshot.select("numbers", &Query::new()).unwrap();
    let mut numbers: Vec<i64> = rows.into_iter().map(|row| row.0).collect();
    numbers.sort_unstable();
    numbers
}

fn create(folder: &tempfile::TempDir) -> Database {
    let database = Database::create(folder.path(), Options::default()).unwrap();
    let transaction = database.begin_write().unwrap();
    transaction.create_table("numbers", "number int8").unwrap();
    transaction.commit().unwrap();
    database
}

#[test]
fn no_row_is_lost_or_revived_when_ids_wrap_around() {
    let folder = tempfile::tempdir().unwrap();
    let mut database = create(&folder);
    let next_id = |database: &Database| database.begin_write().unwrap().state().next_transaction.0;
    let (mut expected, mut number) = (Vec::new(), 0);
    // Small steps across the wrap itself, so that the reserved IDs are met.
    let step = |next: u64| match (1_u64 << 32).checked_sub(next + 20) {
        Some(left) => left.min(AGE_MAX / 5),
        None if next < (1 << 32) + 20 => 0,
        None => AGE_MAX / 5,
    };
    while next_id(&database) < (1 << 32) + AGE_MAX {
        number += 1;
        insert(&database, -number, 0, false).unwrap();
        insert(&database, number, step(next_id(&database)), true).unwrap();
        expected.push(number);
        assert_eq!(numbers(&database.begin_read()), expected);
        if number % 20 == 0 {
            drop(database);
            database = Database::open(folder.path(), Options::default()).unwrap();
        }
    }
}

#[test]
fn writing_stops_before_an_old_snapshot_could_be_overtaken() {
    let folder = tempfile::tempdir().unwrap();
    let database = create(&folder);
    insert(&database, 0, 0, true).unwrap();
    let old = database.begin_read();
    insert(&database, 1, AGE_MAX - 100, true).unwrap();
    let error = (2..200)
        .find_map(|number| insert(&database, number, 0, true).err())
        .unwrap();
    assert!(error.to_string().contains("wrap around"), "{error}");
    assert_eq!(numbers(&old), [0]);
    drop(old);
    insert(&database, -1, 0, true).unwrap();
    assert_eq!(numbers(&database.begin_read())[..3], [-1, 0, 1]);
}
