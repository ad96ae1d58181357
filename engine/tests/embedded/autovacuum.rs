//! Space that comes back unasked.

use std::path::Path;

use engine::{Database, Query};

use crate::{create, options, relation_files, scratch};

fn size(folder: &Path) -> u64 {
    relation_files(folder)
        .iter()
        .map(|name| folder.join("base").join(name).metadata().unwrap().len())
        .sum()
}

/// Passes 40,000 jobs through a queue of 1,000, and returns its size halfway and at the end.
fn run_queue(autovacuum: bool) -> [u64; 2] {
    let (folder, mut options) = (scratch(), options(256));
    options.autovacuum = autovacuum;
    let mut ids = 0..;
    [(); 2].map(|()| {
        // No one opening leaves enough dead rows for a vacuum.
        for _ in 0..100 {
            let database = Database::open_or_create(folder.path(), options.clone()).unwrap();
            for _ in 0..4 {
                let transaction = database.begin_write().unwrap();
                let jobs = transaction
                    .table("jobs")
                    .or_else(|_| transaction.create_table("jobs", "id int8 primary key, work text"))
                    .unwrap();
                for id in ids.by_ref().take(50) {
                    jobs.insert(&[&id, &"w".repeat(100)]).unwrap();
                    assert_eq!(jobs.remove(&[&(id - 1000)]).unwrap(), id >= 1000);
                }
                transaction.commit().unwrap();
            }
            assert_eq!(
                database
                    .begin_read()
                    .scan("jobs", &Query::new())
                    .unwrap()
                    .count()
                    .unwrap(),
                ids.start.min(1000) as u64
            );
        }
        size(folder.path())
    })
}

#[test]
fn a_queue_stays_level() {
    let ([halfway, end], [_, unvacuumed]) = (run_queue(true), run_queue(false));
    assert!(
        end <= halfway + halfway / 10 && end < unvacuumed / 8,
        "{halfway} {end} {unvacuumed}"
    );
}

#[test]
fn a_row_that_changes_again_and_again_in_one_transaction_leaves_nothing_behind() {
    let folder = scratch();
    let database = create(&folder);
    let transaction = database.begin_write().unwrap();
    let table = transaction
        .create_table("counter", "id int4 primary key, count int8")
        .unwrap();
    table.insert(&[&1, &0]).unwrap();
    (1..=16_000).for_each(|count| assert!(table.set(&[&1], &[("count", &count)]).unwrap()));
    transaction.commit().unwrap();
    assert_eq!(
        database.begin_read().get("counter", &[&1]).unwrap(),
        Some((1, 16_000))
    );
    database.close().unwrap();
    assert!(size(folder.path()) <= 4 * 8192, "{}", size(folder.path()));
}
