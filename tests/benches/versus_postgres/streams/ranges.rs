//! A bitmap scan over 16 ranges. A query has no OR, so this goes through the access methods.

use std::path::{Path, PathBuf};

use access_common::value::Type;
use access_common::{
    Comparison, Constant, Direction, KeyColumn, ReadOptions, RelationFile, ScanKey, Test, TidBitmap,
};
use access_heap::{Scan, Selection, Table};
use access_nbtree::BtreeIndex;
use engine::{BufferPool, Database, Options, ReadTransaction, ResourceOwner};
use pgdata::DataDirectory;

use super::files::EXTRA;
use super::task::Prepared;

/// The table that is scanned.
pub const TABLE: &str = "narrow";
/// Its index.
pub const INDEX: &str = "narrow_id";

const RANGES: i32 = 16;
const RANGE_ROWS: i32 = 50_000;
const RANGE_STEP: i32 = 1_250_000;

/// The first and last key of each range.
fn ranges() -> impl Iterator<Item = (i32, i32)> {
    (0..RANGES).map(|range: i32| (range * RANGE_STEP + 1, range * RANGE_STEP + RANGE_ROWS))
}

/// The ranges in SQL.
pub fn condition() -> String {
    let between = |(first, last): (i32, i32)| format!("id BETWEEN {first} AND {last}");
    ranges().map(between).collect::<Vec<String>>().join(" OR ")
}

/// Opens the table and its index in the pool of `database`.
pub fn prepare<'a>(
    database: &'a Database,
    snapshot: &ReadTransaction<'_>,
    options: &Options,
) -> Prepared<'a> {
    let pool: &BufferPool = database.cluster().pool();
    let root: &Path = EXTRA.stopped.path();
    let mut reading: ReadOptions = ReadOptions::default();
    reading.mode = options.read_modes.heap;
    reading.stream = options.stream;
    let open = |name: &str| {
        let path: PathBuf = root.join(snapshot.relation(name).unwrap().path().unwrap());
        RelationFile::open(pool, path, reading.clone()).unwrap()
    };
    let index: BtreeIndex =
        BtreeIndex::open(open(INDEX), vec![KeyColumn::ascending(&Type::Int4)]).unwrap();
    let table: Table = Table::new(
        DataDirectory::open(root).unwrap().heap(open(TABLE)),
        Vec::new(),
        None,
    );
    let memory_bytes: usize = options.work_memory;

    Box::new(move || {
        let owner: ResourceOwner = database.owner();
        let mut bitmap: TidBitmap = TidBitmap::new(memory_bytes);
        for (first, last) in ranges() {
            let keys: [ScanKey; 2] = [
                key(Comparison::GreaterOrEqual, first),
                key(Comparison::LessOrEqual, last),
            ];
            (bitmap.add_all(&mut index.search(&owner, &keys, Direction::Forward))).unwrap();
        }
        // The bitmap is too small to turn lossy, so on neither side is there anything to recheck.
        let selection: Selection = Selection::new(Vec::new(), &[]);
        let scan: Scan<'_> = table.heap.bitmap_scan(&owner, bitmap);
        let count: u64 = table.cursor(&owner, scan, &selection).count().unwrap();
        count.to_string()
    })
}

fn key(comparison: Comparison, value: i32) -> ScanKey {
    let constant: Constant = Constant {
        value_type: Type::Int4,
        datum: value.to_ne_bytes().to_vec(),
    };
    ScanKey {
        column: 0,
        test: Test::Compare(comparison, constant),
    }
}
