//! Tests of what the `engine` crate offers beyond the binary, on files that a real server wrote.

#![allow(clippy::unwrap_used)]

mod allocations;
mod catalogs;
mod conditions;
mod cursors;
mod file_systems;
mod in_memory;
mod layers;
mod single_crates;

use std::sync::LazyLock;

use engine::{Database, Options, ReadMode, ReadModes, Rows};
use tests::{Cluster, newest};

/// Rows are stored in the order of their IDs, with gaps of whole pages and an empty partition.
const SCRIPT: &str = "
    CREATE TABLE numbers (id int, note text) WITH (fillfactor = 10);
    INSERT INTO numbers SELECT g, md5(g::text) FROM generate_series(1, 20000) g;
    CREATE INDEX numbers_id ON numbers (id);
    DELETE FROM numbers WHERE id % 7 = 0 OR id BETWEEN 30 AND 90;
    CREATE TABLE parts (id int) PARTITION BY RANGE (id);
    CREATE TABLE parts_1 PARTITION OF parts FOR VALUES FROM (0) TO (40) WITH (fillfactor = 10);
    CREATE TABLE parts_2 PARTITION OF parts FOR VALUES FROM (40) TO (41);
    CREATE TABLE parts_3 PARTITION OF parts DEFAULT WITH (fillfactor = 10);
    INSERT INTO parts SELECT g FROM generate_series(1, 120) g WHERE g <> 40;
";

const READ_MODES: [ReadMode; 2] = [ReadMode::Stream, ReadMode::Block];

fn cluster() -> &'static Cluster {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        let cluster = Cluster::new(newest());
        cluster.execute(SCRIPT);
        cluster
    });
    &CLUSTER
}

fn open(mode: ReadMode, pool_pages: usize) -> Database {
    let mut options = Options::default();
    options.read_modes = ReadModes::all(mode);
    options.pool.pages = pool_pages;
    Database::open(cluster().path(), options).unwrap()
}

/// The first column of the next row.
fn next_id(rows: &mut Rows<'_>) -> Option<i32> {
    Some(rows.next_row().unwrap()?.get(0).unwrap())
}
