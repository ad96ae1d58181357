//! How the databases of an archive are made. The way to their contents is roundabout, so that the files hold
//! every kind of structure and of debris.

use std::ops::Range;
use std::path::Path;
use std::process::Command;

use engine::{Database, NewTable, Options, Query, Vacuum, WriteTransaction};

use crate::expected::{Expected, Texts};

pub fn those(condition: &str) -> Query {
    Query::new().filter(condition.parse().unwrap())
}

pub fn load(transaction: &WriteTransaction<'_>, table: &str, rows: &[Texts]) {
    let table = transaction.table(table).unwrap();
    let (mut loader, mut batch) = (table.loader().unwrap(), table.batch());
    rows.iter().for_each(|row| batch.push(&row.0).unwrap());
    loader.append(&batch).unwrap();
    loader.finish().unwrap();
}

/// The same rows, with IDs that are greater by `offset`.
pub fn renumbered(rows: &[Texts], offset: i32) -> Vec<Texts> {
    let renumber = |row: &Texts| {
        let mut copy = row.clone();
        copy.0[0] = Some((row.id() + offset).to_string());
        copy
    };
    rows.iter().map(renumber).collect()
}

pub fn commit(database: &Database, work: impl FnOnce(&WriteTransaction<'_>)) {
    let transaction = database.begin_write().unwrap();
    work(&transaction);
    transaction.commit().unwrap();
}

/// Makes `closed` and `unreplayed` in `folder`. The second is what a killed process would leave.
pub fn make(folder: &Path, expected: &Expected) {
    let items = |range: Range<usize>| &expected.tables["items"].rows[range];
    let create_table = |transaction: &WriteTransaction<'_>, name: &str| {
        let table = NewTable::new(expected.tables[name].columns.join(", ")).fillfactor(90);
        transaction.create_table(name, table).unwrap();
    };
    let create_indexes = |transaction: &WriteTransaction<'_>, table: &str| {
        for index in expected.indexes.iter().filter(|index| index.table == table) {
            (transaction.create_index(&index.name, table, index.definition())).unwrap();
        }
    };
    let delete_extras = |transaction: &WriteTransaction<'_>| {
        let table = transaction.table("items").unwrap();
        assert!(table.delete(&those("id >= 10000")).unwrap() > 0);
    };

    // Indexes that were built and then grew, and a vacuum that freezes, frees and makes the maps.
    let closed = folder.join("closed");
    let database = Database::create(&closed, Options::default()).unwrap();
    commit(&database, |transaction| {
        create_table(transaction, "items");
        load(transaction, "items", items(0..1200));
        create_indexes(transaction, "items");
        load(transaction, "items", &renumbered(items(100..200), 10_000));
        load(transaction, "items", items(1200..2900));
        transaction.create_table("dropped", "note text").unwrap();
    });
    commit(&database, delete_extras);
    database.vacuum(&Vacuum::new()).unwrap();
    database.close().unwrap();

    // From here on all is only in the log: a new table, aborted and dead rows, HOT chains, a pending list.
    let database = Database::open(&closed, Options::default()).unwrap();
    let aborted = database.begin_write().unwrap();
    load(&aborted, "items", &renumbered(items(10..30), 20_000));
    (aborted.table("items").unwrap().delete(&those("id < 20"))).unwrap();
    aborted.rollback();
    commit(&database, |transaction| {
        create_table(transaction, "types");
        load(transaction, "types", &expected.tables["types"].rows);
        create_indexes(transaction, "types");
        load(transaction, "items", items(2900..3000));
        load(transaction, "items", &renumbered(items(2985..2995), 10_000));
    });
    // This keeps the dropped table's files, whose removal would bring a checkpoint.
    let snapshot = database.begin_read();
    commit(&database, |transaction| {
        delete_extras(transaction);
        transaction.drop_relation("dropped").unwrap();
        let types = transaction.table("types").unwrap();
        types.update(&those("id = 3"), &[("id", &-3)]).unwrap();
        types.update(&those("id = -3"), &[("id", &3)]).unwrap();
    });

    // A transaction that never ends, long enough for its beginning to reach the log's file.
    let unfinished = database.begin_write().unwrap();
    unfinished.create_table("stray", "note text").unwrap();
    (unfinished
        .table("items")
        .unwrap()
        .delete(&those("id >= 2950")))
    .unwrap();
    let stray = unfinished.table("stray").unwrap();
    (0..200).for_each(|_| stray.insert(&[&"-".repeat(1500)]).unwrap());
    let mut copy = Command::new("cp");
    copy.arg("-R").arg(&closed).arg(folder.join("unreplayed"));
    assert!(copy.status().unwrap().success());
    unfinished.rollback();
    drop(snapshot);
    database.close().unwrap();
}
