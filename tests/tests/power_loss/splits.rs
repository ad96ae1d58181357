//! The split of a hash bucket takes several changes. It is over too soon for a random history to end in it.

use std::rc::Rc;
use std::sync::Arc;

use engine::{Database, Error, IoMethod, Options};
use fastrand::Rng;

use crate::disk::{Disk, FOLDER, Hazards};
use crate::model::{COLUMNS, Index, Item, Model, Table, Width};
use crate::tally::Tally;
use crate::verdict::{self, TABLES};
use crate::wreckage;

const TABLE: &str = TABLES[0];
const INDEX: Index = Index::HashedId;

fn open(disk: &Disk, log_bytes_max: u64) -> Database {
    let mut options = Options::default();
    options.pool.pages = 64;
    options.pool.io.method = IoMethod::Sync;
    options.pool.storage.file_system = Arc::new(disk.clone());
    options.store.log_bytes_max = log_bytes_max;
    options.jobs = std::num::NonZeroUsize::MIN;
    Database::open_or_create(FOLDER, options).unwrap()
}

fn item(id: i32) -> Item {
    Item::random(id, Width::Narrow, &mut Rng::with_seed(id as u64))
}

fn insert(database: &Database, ids: std::ops::Range<i32>) -> Result<(), Error> {
    let transaction = database.begin_write()?;
    for id in ids {
        transaction.table(TABLE)?.insert(&item(id).values())?;
    }
    transaction.commit()
}

/// How many rows there are, if all is well.
fn judge(database: &Database, permitted: [i32; 2]) -> i32 {
    let models = permitted.map(|count| {
        let rows = (0..count).map(|id| (id, Rc::new(item(id)))).collect();
        let indexes = [INDEX].into();
        Model::from([(TABLE, Table { rows, indexes })])
    });
    let snapshot = database.begin_read();
    let found = verdict::identify(&snapshot, &models.each_ref()).unwrap();
    verdict::verify_indexes(&snapshot, &models[found], &mut Rng::with_seed(0)).unwrap();
    verdict::verify_check_is_clean(&snapshot).unwrap();
    permitted[found]
}

/// The ID of the row that brings the first split.
fn find_splitting_row(database: &Database) -> i32 {
    let buckets = || {
        let snapshot = database.begin_read();
        let index = snapshot.relation(&INDEX.name(TABLE)).unwrap();
        index.pgstathashindex().unwrap().bucket_pages
    };
    let before = buckets();
    let splits = |id: &i32| {
        insert(database, *id..id + 1)
            .map(|()| buckets() > before)
            .unwrap()
    };
    (0..).find(splits).unwrap()
}

#[test]
fn a_split_that_was_cut_short_is_searched_and_then_finished() {
    let start = Disk::new(0, None);
    let database = open(&start, 1 << 20);
    let transaction = database.begin_write().unwrap();
    transaction.create_table(TABLE, COLUMNS).unwrap();
    (transaction.create_index(&INDEX.name(TABLE), TABLE, INDEX.definition())).unwrap();
    transaction.commit().unwrap();
    let last = find_splitting_row(&open(&start.copy(), 1 << 20));
    insert(&database, 0..last).unwrap();
    database.close().unwrap();

    let mut tally = Tally::default();
    for _ in 0..30 {
        // With a checkpoint before every change, any of them can be the last to survive.
        let disk = start.copy();
        let database = open(&disk, 1);
        disk.set_hazards(Hazards::at_one_sync_in(20));
        let least = insert(&database, last..last + 1).map_or(last, |()| last + 1);
        disk.kill();
        drop(database);
        disk.restart();

        open(&disk, 1 << 20).close().unwrap();
        wreckage::count_structures(&disk, &mut tally);
        let database = open(&disk, 1 << 20);
        let count = judge(&database, [least, last + 1]);
        insert(&database, count..count + 3).unwrap();
        judge(&database, [count + 3; 2]);
    }
    println!("{tally}");
    assert!(tally.has("hash splits cut short"));
}
