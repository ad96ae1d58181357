//! The vacuum of a table with one index, on a fresh copy for each run.

use std::cell::OnceCell;
use std::path::PathBuf;

use engine::value::ToValue;
use engine::{
    Database, Loader, NewIndex, Options, Query, ReadTransaction, RowBatch, Table, TupleStatistics,
    Vacuum, WriteTransaction,
};
use tempfile::TempDir;
use tests::Client;

use super::files::{self, EXTRA};
use super::sample::Sample;
use super::session::{self, Sitting};
use super::setup::{Setup, State};
use super::trial::{Runner, Subject};

/// As in `cases/streams.sql`, which makes the same table for PostgreSQL.
const ROWS: i32 = 200_000;
const TABLE: &str = "doomed";
const INDEX: &str = "doomed_index";

/// The vacuum of a table that has lost 30% of its rows.
pub struct Vacuuming {
    method: &'static str,
    template: OnceCell<TempDir>,
}

impl Vacuuming {
    /// With an index of this access method: `bloom`, `hash` or `gin`.
    pub fn new(method: &'static str) -> Self {
        Self {
            method,
            template: OnceCell::new(),
        }
    }

    fn build(&self) -> TempDir {
        let folder: TempDir = files::scratch_folder();
        let database: Database = Database::create(folder.path(), Options::default()).unwrap();
        let transaction: WriteTransaction<'_> = database.begin_write().unwrap();
        let columns: &str = "id int4, tenth int4, tags int4[]";
        load(&transaction.create_table(TABLE, columns).unwrap());
        let index: NewIndex = match self.method {
            "bloom" => NewIndex::bloom("id, tenth"),
            "hash" => NewIndex::hash("id"),
            _ => NewIndex::gin("tags"),
        };
        transaction.create_index(INDEX, TABLE, index).unwrap();
        transaction.commit().unwrap();

        let transaction: WriteTransaction<'_> = database.begin_write().unwrap();
        let doomed: Query = Query::new().filter("tenth < 3".parse().unwrap());
        transaction.table(TABLE).unwrap().delete(&doomed).unwrap();
        transaction.commit().unwrap();
        database.close().unwrap();
        folder
    }
}

fn load(table: &Table<'_>) {
    let mut batch: RowBatch = table.batch();
    for id in 1..=ROWS * EXTRA.scale as i32 {
        let tags: Vec<i32> = vec![id % 1000, 1000 + id % 50_021];
        let row: [&dyn ToValue; 3] = [&id, &(id % 10), &tags];
        batch.push(row).unwrap();
    }
    let mut loader: Loader<'_> = table.loader().unwrap();
    loader.append(&batch).unwrap();
    loader.finish().unwrap();
}

fn vacuum(database: &Database, state: State) -> Sample {
    if state == State::InPool {
        let snapshot: ReadTransaction<'_> = database.begin_read();
        for name in [TABLE, INDEX] {
            snapshot.relation(name).unwrap().prewarm().unwrap();
        }
    }
    let mut sample: Sample = Sample::take(database.cluster().pool(), || {
        database.vacuum(&Vacuum::new().table(TABLE)).unwrap();
        String::new()
    });
    let snapshot: ReadTransaction<'_> = database.begin_read();
    let left: TupleStatistics = snapshot.relation(TABLE).unwrap().pgstattuple().unwrap();
    sample.answer = format!("{}|{}", left.tuple_count, left.dead_tuple_count);
    sample
}

impl Subject for Vacuuming {
    fn ours(&self, state: State, setup: &Setup) -> Runner<'_> {
        let template: &TempDir = self.template.get_or_init(|| self.build());
        let options: Options = setup.options(state);
        Box::new(move || {
            let copy: TempDir = files::restore(template.path(), state);
            let database: Database = Database::open(copy.path(), options.clone()).unwrap();
            let sample: Sample = vacuum(&database, state);
            database.close().unwrap();
            sample
        })
    }

    fn postgres(&self, state: State, io_method: &str) -> Option<Runner<'_>> {
        // Ours is durable, and protected against torn pages.
        let settings: [String; 2] = ["fsync=on", "full_page_writes=on"].map(str::to_owned);
        let sitting: Sitting = Sitting::start(&EXTRA.served, state, io_method, &settings);
        Some(Box::new(move || {
            sitting.client("postgres").execute(&format!(
                "DROP DATABASE IF EXISTS copy;
                 CREATE DATABASE copy TEMPLATE vacuum_{} STRATEGY file_copy",
                self.method
            ));
            let client: Client<'_> = sitting.client("copy");
            let before: String = match state {
                State::Cold | State::Direct => {
                    let file = |name: &str| -> PathBuf { EXTRA.served.file(client.file_of(name)) };
                    session::evict([TABLE, INDEX].into_iter().map(file))
                }
                State::PageCached => String::new(),
                State::InPool => format!("SELECT pg_prewarm('{TABLE}'), pg_prewarm('{INDEX}');"),
            };
            let after: String =
                format!("SELECT tuple_count, dead_tuple_count FROM pgstattuple('{TABLE}')");
            session::measure(&client, &before, &format!("VACUUM {TABLE}"), &after)
        }))
    }
}
