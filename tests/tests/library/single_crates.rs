//! `pgdata` and the access methods without `engine`, through their documented API alone.

use std::sync::Arc;

use access_heap::{Attribute, Selection, Table, Toast};
use access_nbtree::BtreeIndex;
use pgdata::common::value::Type;
use pgdata::common::{
    BufferPool, Comparison, Constant, Direction, Fork, KeyColumn, PoolSettings, ReadOptions,
    RelationFile, ResourceOwner, ScanKey, Test,
};
use pgdata::{
    Catalog, DataDirectory, DirectoryState, Error, PostgresCatalog, RelationEntry, RelationFiles,
};
use storage_page::{BlockNumber, ItemNumber, TupleId};
use tests::Cluster;

use crate::cluster;

/// The calls on `pgdata`'s front page.
fn open(cluster: &Cluster) -> (DataDirectory, BufferPool, PostgresCatalog) {
    let directory = DataDirectory::open(cluster.path()).unwrap();
    let pool = BufferPool::new(directory.adapt(PoolSettings::default())).unwrap();
    let options = ReadOptions::default();
    let databases = directory.databases(&pool, &options).unwrap();
    let database = databases.iter().find(|found| found.name == "postgres");
    let catalog = directory.catalog(&pool, &options, database.unwrap());
    (directory, pool, catalog.unwrap())
}

fn named<'a>(catalog: &'a PostgresCatalog, name: &str) -> &'a RelationEntry {
    let mut relations = catalog.relations();
    relations.find(|entry| entry.name == name).unwrap()
}

fn main_fork(
    catalog: &PostgresCatalog,
    entry: &RelationEntry,
) -> Result<Option<RelationFile>, Error> {
    catalog.open(entry, Fork::Main, ReadOptions::default())
}

#[test]
fn a_catalog_leads_to_the_rows_that_the_server_has() {
    let served = cluster().copy();
    let expected = served.execute(
        "UPDATE numbers SET note = (SELECT string_agg(md5(g::text), '') FROM generate_series(1, 500) g)
             WHERE id = 19998;
         SELECT note FROM numbers WHERE id > 19990 ORDER BY id DESC;",
    );

    let (directory, pool, catalog) = open(&served);
    let file = |entry: &RelationEntry| main_fork(&catalog, entry).unwrap().unwrap();
    let index_of = |table: &RelationEntry, key_type: Type| {
        let index = catalog.indexes_of(table.oid).next().unwrap();
        BtreeIndex::open(file(index), vec![KeyColumn::ascending(&key_type)]).unwrap()
    };
    let numbers = named(&catalog, "numbers");
    let chunks = catalog.relation(numbers.toast.unwrap()).unwrap();
    assert!(file(chunks).block_count() > 0);
    let toast = Toast::new(
        directory.heap(file(chunks)),
        Arc::new(index_of(chunks, Type::Oid)),
    );
    let attributes = [Type::Int4, Type::Text].map(|column| Attribute::new(column.layout()));
    let table = Table::new(
        directory.heap(file(numbers)),
        attributes.into(),
        Some(toast),
    );

    let least = Constant {
        value_type: Type::Int4,
        datum: Type::Int4.parse(b"19990").unwrap(),
    };
    let keys = [ScanKey {
        column: 0,
        test: Test::Compare(Comparison::Greater, least),
    }];
    let (index, owner) = (
        index_of(numbers, Type::Int4),
        ResourceOwner::new(&pool, "test"),
    );
    let search = index.search(&owner, &keys, Direction::Backward);
    let selection = Selection::new(Vec::new(), &[1]);
    let mut cursor = table.cursor(
        &owner,
        table.heap.index_scan(&owner, Box::new(search)),
        &selection,
    );
    let mut notes = Vec::new();
    while let Some(row) = cursor.next_row().unwrap() {
        notes.push(String::from_utf8(row.datum(0).unwrap().to_vec()).unwrap());
    }
    assert_eq!(notes, expected.lines().collect::<Vec<&str>>());
    assert_eq!(directory.state(), DirectoryState::Consistent);
}

#[test]
fn an_index_scan_gives_the_rows_before_a_bad_entry_however_often_their_pages_have_been_used() {
    let (directory, pool, catalog) = open(cluster());
    let main = main_fork(&catalog, named(&catalog, "numbers"));
    let attributes = [Type::Int4, Type::Text].map(|column| Attribute::new(column.layout()));
    let table = Table::new(
        directory.heap(main.unwrap().unwrap()),
        attributes.into(),
        None,
    );
    let (owner, selection) = (
        ResourceOwner::new(&pool, "test"),
        Selection::new(Vec::new(), &[0]),
    );
    let id = |block, item| TupleId {
        block: BlockNumber(block),
        item: ItemNumber(item),
    };
    for (bad, problem) in [
        (id(9, 200), "it is unused"),
        (id(90_000, 1), "the table ends before it"),
    ] {
        for _ in 0..8 {
            let ids = vec![id(1, 1), id(0, 1), id(0, 2), bad, id(0, 3)];
            let scan = table.heap.index_scan(&owner, Box::new(ids.clone()));
            let mut cursor = table.cursor(&owner, scan, &selection);
            for expected in &ids[..3] {
                assert_eq!(cursor.next_row().unwrap().unwrap().tuple_id(), *expected);
            }
            let error = cursor.next_row().unwrap_err().to_string();
            assert!(
                error.contains(problem) && error.contains(&format!("block {}", bad.block)),
                "{error}"
            );
        }
    }
}

#[test]
fn a_lost_file_is_an_error_and_a_relation_without_files_is_none() {
    let copy = cluster().copy();
    let (directory, _, catalog) = open(&copy);
    assert!(
        main_fork(&catalog, named(&catalog, "parts"))
            .unwrap()
            .is_none()
    );

    let numbers = named(&catalog, "numbers");
    std::fs::remove_file(directory.root().join(numbers.path.as_ref().unwrap())).unwrap();
    let error = main_fork(&catalog, numbers).unwrap_err();
    assert!(
        matches!(&error, Error::Relation { name, .. } if name == "public.numbers"),
        "{error}"
    );
}
