//! Space is used again.

use engine::{Database, NewIndex, Query, Vacuum};

use crate::{create, scratch, those};

fn size_of(database: &Database, relation: &str) -> u64 {
    database
        .begin_read()
        .relation(relation)
        .unwrap()
        .size_bytes()
        .unwrap()
        .unwrap()
}

#[test]
fn hot_updates_need_no_index_entries_and_no_vacuum() {
    let folder = scratch();
    let database = create(&folder);
    let transaction = database.begin_write().unwrap();
    let table = transaction
        .create_table("counters", "id int4, value int8")
        .unwrap();
    transaction
        .create_index("counters_id", "counters", NewIndex::btree("id").unique())
        .unwrap();
    (0..100).for_each(|id| table.insert(&[&id, &0]).unwrap());
    transaction.commit().unwrap();

    for value in 1..=2000 {
        let transaction = database.begin_write().unwrap();
        let query = those(&format!("id = {}", value % 7)).index("counters_id");
        let table = transaction.table("counters").unwrap();
        // Setting an indexed column to what it is already changes no key.
        assert_eq!(
            table
                .update(&query, &[("value", &value), ("id", &(value % 7))])
                .unwrap(),
            1
        );
        transaction.commit().unwrap();
    }
    assert_eq!(size_of(&database, "counters"), 8192);
    let snapshot = database.begin_read();
    assert_eq!(
        snapshot
            .relation("counters_id")
            .unwrap()
            .pgstattuple()
            .unwrap()
            .tuple_count,
        100
    );
    let found: Vec<(i32, i64)> = snapshot
        .select("counters", &those("id = 5").index("counters_id"))
        .unwrap();
    assert_eq!(found, [(5, 2000)]);
}

#[test]
fn long_values_are_shared_by_updates_and_freed_with_their_rows() {
    let folder = scratch();
    let database = create(&folder);
    let noise: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..))
        .take(100_000)
        .collect();
    let transaction = database.begin_write().unwrap();
    let table = transaction
        .create_table("files", "id int4, content bytea")
        .unwrap();
    (0..10).for_each(|id| table.insert(&[&id, &noise]).unwrap());
    transaction.commit().unwrap();
    let toast = "pg_toast.pg_toast_16384";
    let loaded = size_of(&database, toast);
    assert!((1_000_000..1_100_000).contains(&loaded));

    let transaction = database.begin_write().unwrap();
    transaction
        .table("files")
        .unwrap()
        .update(&Query::new(), &[("id", &1)])
        .unwrap();
    transaction.commit().unwrap();
    database.vacuum(&Vacuum::new()).unwrap();
    assert_eq!(size_of(&database, toast), loaded);
    let rows: Vec<(i32, Vec<u8>)> = database
        .begin_read()
        .select("files", &Query::new())
        .unwrap();
    assert!(rows == vec![(1, noise); 10]);

    let transaction = database.begin_write().unwrap();
    transaction
        .table("files")
        .unwrap()
        .delete(&Query::new())
        .unwrap();
    transaction.commit().unwrap();
    database.vacuum(&Vacuum::new()).unwrap();
    assert_eq!(
        (size_of(&database, "files"), size_of(&database, toast)),
        (0, 0)
    );
}

#[test]
fn vacuum_reads_only_the_pages_that_have_changed() {
    let folder = scratch();
    let database = create(&folder);
    let transaction = database.begin_write().unwrap();
    let table = transaction.create_table("numbers", "number int4").unwrap();
    (0..200_000).for_each(|number| table.insert(&[&number]).unwrap());
    transaction.commit().unwrap();
    let blocks_read = |vacuum: Vacuum| {
        database.cluster().pool().take_statistics();
        database.vacuum(&vacuum).unwrap();
        database.cluster().pool().take_statistics().blocks_read
    };
    assert!(blocks_read(Vacuum::new()) > 600);
    assert!(blocks_read(Vacuum::new()) < 30);
    assert!(blocks_read(Vacuum::new().freeze()) > 600);
    let approximate = database
        .begin_read()
        .relation("numbers")
        .unwrap()
        .pgstattuple_approx()
        .unwrap();
    assert_eq!(
        (approximate.scanned_percent, approximate.approx_tuple_count),
        (0.0, 200_000)
    );
}
