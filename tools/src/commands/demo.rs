//! `demo`: a tour of the engine on a database of its own.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use engine::value::ToValue;
use engine::{
    Caching, Comparison, Condition, Database, Loader, NewIndex, Options, PoolStatistics, Query,
    ReadMode, ReadModes, ReadTransaction, RowBatch, Table, Vacuum, WriteTransaction,
};
use inspect::{Report, Scope};
use tempfile::TempDir;

use super::writing::vacuum_listing;
use crate::arguments::Common;
use crate::console::Failure;
use crate::output::{Cell, Format, Listing};
use crate::report::Survey;

const ROWS: i32 = 400_000;
const CUSTOMERS: i32 = 1000;
const BATCH_ROWS: usize = 8192;

/// Each read mode's best time of this many counts.
const TIMED_RUNS: usize = 3;

pub fn run(flags: &Common) -> Result<(), Failure> {
    let scratch: TempDir;
    let path: PathBuf = match flags.directory() {
        Ok(path) => path,
        Err(_) => {
            scratch = tempfile::tempdir().map_err(Failure::Scratch)?;
            scratch.path().to_owned()
        }
    };
    let database: Database = Database::create(&path, flags.engine_options())?;
    step(format_args!(
        "Loading {ROWS} orders, and building a B-tree, a hash, a bloom and a GIN index"
    ))?;
    fill(&database)?;

    let (updated, deleted) = churn(&database)?;
    step(format_args!(
        "Updating {updated} orders and deleting {deleted} leaves dead rows (report)"
    ))?;
    report(&database)?;

    step("Vacuum removes them and their index entries")?;
    let mut vacuumed = database.vacuum(&Vacuum::new())?;
    vacuumed.retain(|report| report.relation.starts_with("public."));
    print(vacuum_listing(vacuumed))?;

    step("Their space is free for new rows now, but only a rebuild would give it back")?;
    report(&database)?;
    database.close()?;

    compare_read_modes(&path, flags.engine_options())?;
    if flags.directory().is_ok() {
        step(format_args!(
            "The database stays in {path:?}, for any other command's -D"
        ))?;
    }
    Ok(())
}

fn step(text: impl std::fmt::Display) -> io::Result<()> {
    writeln!(io::stdout(), "== {text}")
}

fn print(listing: Listing) -> io::Result<()> {
    listing.print(Format::Table)?;
    writeln!(io::stdout())
}

fn fill(database: &Database) -> Result<(), engine::Error> {
    let transaction: WriteTransaction<'_> = database.begin_write()?;
    let orders: Table<'_> =
        transaction.create_table("orders", "id int4, customer int4, status text, tags int4[]")?;
    let (mut loader, mut batch): (Loader<'_>, RowBatch) = (orders.loader()?, orders.batch());
    for id in 1..=ROWS {
        let values: [&dyn ToValue; 4] = [&id, &(id % CUSTOMERS), &"ordered", &[id % 7, id % 101]];
        batch.push(values)?;
        if batch.len() == BATCH_ROWS || id == ROWS {
            loader.append(&batch)?;
            batch.clear();
        }
    }
    loader.finish()?;
    transaction.create_index("orders_id", "orders", NewIndex::btree("id").unique())?;
    transaction.create_index("orders_id_hash", "orders", NewIndex::hash("id"))?;
    transaction.create_index("orders_bloom", "orders", NewIndex::bloom("id, customer"))?;
    transaction.create_index("orders_tags", "orders", NewIndex::gin("tags"))?;
    transaction.commit()
}

fn churn(database: &Database) -> Result<(u64, u64), engine::Error> {
    let those = |column: &str, comparison: Comparison, value: i32| {
        Query::new().filter(Condition::compare(column, comparison, value))
    };
    let transaction: WriteTransaction<'_> = database.begin_write()?;
    let orders: Table<'_> = transaction.table("orders")?;
    let updated: u64 = orders.update(
        &those("customer", Comparison::Less, CUSTOMERS / 20),
        &[("status", &"shipped")],
    )?;
    let deleted: u64 = orders.delete(&those(
        "customer",
        Comparison::GreaterOrEqual,
        CUSTOMERS * 7 / 10,
    ))?;
    transaction.commit()?;
    Ok((updated, deleted))
}

/// What `tools report orders` prints.
fn report(database: &Database) -> Result<(), Failure> {
    let snapshot: ReadTransaction<'_> = database.begin_read();
    let found: Report =
        inspect::report(&snapshot, Scope::Relations(&[snapshot.relation("orders")?]));
    if let Some(error) = found.failures.into_iter().next() {
        return Err(error.into());
    }
    let mut survey: Survey = Survey::default();
    survey.request.names_relations = true;
    survey.add(database.name(), Vec::new(), found.tables);
    survey.print(Format::Table)?;
    Ok(writeln!(io::stdout())?)
}

/// Times one report with an empty pool, from the device if the file system allows that.
fn compare_read_modes(path: &Path, mut options: Options) -> Result<(), Failure> {
    options.read_only = true;
    options.pool.storage.caching = Caching::Direct;
    let mut source: &str = "with direct I/O";
    if Database::open(path, options.clone()).is_err() {
        (options.pool.storage.caching, source) = (Caching::Buffered, "from the kernel's cache");
    }
    step(format_args!(
        "Reading the table {source}: block by block, and through a read stream"
    ))?;

    let mut rows: Vec<Vec<Cell>> = Vec::new();
    for (name, mode) in [("block", ReadMode::Block), ("stream", ReadMode::Stream)] {
        options.read_modes = ReadModes::all(mode);
        let (mut best_microseconds, mut counters): (u128, PoolStatistics) =
            (u128::MAX, PoolStatistics::default());
        for _ in 0..TIMED_RUNS {
            let database: Database = Database::open(path, options.clone())?;
            database.cluster().pool().take_statistics();
            let start: Instant = Instant::now();
            database.begin_read().relation("orders")?.pgstattuple()?;
            best_microseconds = best_microseconds.min(start.elapsed().as_micros());
            counters = database.cluster().pool().take_statistics();
        }
        let milliseconds: f64 = (best_microseconds / 100) as f64 / 10.0;
        rows.push(vec![
            name.to_owned().into(),
            counters.blocks_read.into(),
            counters.reads.into(),
            milliseconds.into(),
        ]);
    }
    Ok(print(Listing::exact(
        &["read_mode", "blocks_read", "reads", "elapsed_ms"],
        rows,
    ))?)
}
