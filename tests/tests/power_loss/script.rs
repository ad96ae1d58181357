//! The steps of the scripted tests: one table with a hash index, and rows that are numbered from 0.

use std::rc::Rc;
use std::sync::Arc;

use engine::{Database, Error, IoMethod, Options};
use fastrand::Rng;

use crate::disk::{Disk, FOLDER, Power};
use crate::model::{COLUMNS, Index, Item, Model, Table, Width};
use crate::verdict::{self, TABLES};

pub const TABLE: &str = TABLES[0];
pub const INDEX: Index = Index::HashedId;

/// With a checkpoint before every change, any of them can be the last to survive.
pub const NO_LOG: u64 = 1;
pub const LARGE_LOG: u64 = 16 << 20;

pub fn options(disk: &Disk, log_bytes_max: u64) -> Options {
    let mut options = Options::default();
    options.pool.pages = 64;
    options.pool.io.method = IoMethod::Sync;
    options.pool.storage.file_system = Arc::new(disk.clone());
    options.store.log_bytes_max = log_bytes_max;
    options.jobs = std::num::NonZeroUsize::MIN;
    options.pool.storage.segment_blocks = 2.try_into().unwrap();
    options
}

pub fn try_open(disk: &Disk, log_bytes_max: u64) -> Result<Database, Error> {
    Database::open_or_create(FOLDER, options(disk, log_bytes_max))
}

pub fn open(disk: &Disk, log_bytes_max: u64) -> Database {
    try_open(disk, log_bytes_max).unwrap()
}

pub fn create_table(database: &Database) {
    let transaction = database.begin_write().unwrap();
    transaction.create_table(TABLE, COLUMNS).unwrap();
    (transaction.create_index(&INDEX.name(TABLE), TABLE, INDEX.definition())).unwrap();
    transaction.commit().unwrap();
}

/// A closed database whose table has this many rows.
pub fn stocked(rows: i32) -> Disk {
    let disk = Disk::new(0, None);
    let database = open(&disk, LARGE_LOG);
    create_table(&database);
    insert(&database, 0..rows).unwrap();
    database.close().unwrap();
    disk
}

/// Ends the process that has, or failed to get, `database`.
pub fn crash<T>(disk: &Disk, database: T, power: Power) {
    disk.kill();
    drop(database);
    disk.restart(power);
}

fn item(id: i32) -> Item {
    Item::random(id, Width::Narrow, &mut Rng::with_seed(id as u64))
}

pub fn insert(database: &Database, ids: std::ops::Range<i32>) -> Result<(), Error> {
    let transaction = database.begin_write()?;
    for id in ids {
        transaction.table(TABLE)?.insert(&item(id).values())?;
    }
    transaction.commit()
}

/// How many rows there are, if all is well.
pub fn judge(database: &Database, permitted: [i32; 2]) -> i32 {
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
