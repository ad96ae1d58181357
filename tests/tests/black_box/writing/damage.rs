//! Files that were cut, lost, zeroed or mixed up: each is damage, and nothing is written over it.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use engine::{Database, Options, Query};
use tests::{Fingerprint, Millrace, PAGE_SIZE};

use super::items::{INDEXES, Items, STOCK, stocked};

const READING: [&str; 3] = ["scan items", "check", "report"];
const WRITING: [&str; 3] = ["delete items --all", "vacuum --full", "vacuum"];

/// Where the log's first record starts.
const RECORDS_OFFSET: u64 = 4096;

/// What a process leaves that is killed after it committed an update of some rows, too few for a checkpoint. With so small a pool,
/// some of the changed pages have reached their files.
fn killed_after_update(database: &Millrace) -> Millrace {
    let mut options = Options::default();
    options.pool.pages = 256;
    let open = Database::open(database.path(), options).unwrap();
    let transaction = open.begin_write().unwrap();
    let table = transaction.table("items").unwrap();
    table
        .update(
            &Query::new().filter("id < 1500".parse().unwrap()),
            &[("a", &1)],
        )
        .unwrap();
    transaction.commit().unwrap();
    database.copy()
}

fn table_file(database: &Millrace) -> PathBuf {
    let closed = stocked();
    let file = &closed.relation_files()["public.items"];
    database.file(file.strip_prefix(closed.path()).unwrap())
}

fn writable(path: &Path) -> fs::File {
    (OpenOptions::new().read(true).write(true).open(path)).unwrap()
}

fn cut(path: &Path, bytes: u64) {
    writable(path).set_len(bytes).unwrap();
}

fn flip_bit(path: &Path, offset: u64) {
    let (file, mut byte) = (writable(path), [0]);
    file.read_exact_at(&mut byte, offset).unwrap();
    file.write_all_at(&[byte[0] ^ 4], offset).unwrap();
}

#[track_caller]
fn assert_damage(database: &Millrace, commands: &[&str]) {
    for command in commands {
        database.tools(command).run().assert_code(3);
    }
}

/// Asserts that every command, and the library, refuse the database and leave it as it is.
#[track_caller]
fn assert_refused(database: &Millrace) {
    let files = Fingerprint::of(database.path());
    assert_damage(database, &READING);
    assert_damage(database, &WRITING);
    let more = Items::new(10_000..10_100).csv();
    database.try_load("items", &more).assert_code(3);
    let error = Database::open(database.path(), Options::default()).unwrap_err();
    assert!(error.is_damage(), "{error}");
    files.assert_unchanged();
}

#[test]
fn an_unharmed_log_is_replayed() {
    let updated = Items::new(STOCK).changed(|id, item| item.a = if id < 1500 { 1 } else { item.a });
    updated.assert_in(&killed_after_update(&stocked()), &INDEXES);
}

#[test]
fn a_log_that_lost_durable_records() {
    let killed = killed_after_update(&stocked());
    for harm in [
        |log: &Path| flip_bit(log, RECORDS_OFFSET + 20),
        |log: &Path| flip_bit(log, RECORDS_OFFSET + 300_000),
        |log: &Path| cut(log, RECORDS_OFFSET),
        |log: &Path| cut(log, 0),
        |log: &Path| fs::remove_file(log).unwrap(),
    ] {
        let database = killed.copy();
        harm(&database.file("wal"));
        assert_refused(&database);
    }
}

#[test]
fn a_table_that_is_lost_or_cut() {
    for original in [stocked(), killed_after_update(&stocked())] {
        for harm in [
            |table: &Path| fs::remove_file(table).unwrap(),
            |table: &Path| cut(table, 0),
            |table: &Path| cut(table, 10 * PAGE_SIZE as u64),
        ] {
            let database = original.copy();
            harm(&table_file(&database));
            assert_refused(&database);
        }
    }
}

#[test]
fn a_manifest_that_is_lost_or_changed() {
    for harm in [
        |manifest: &Path| fs::remove_file(manifest).unwrap(),
        |manifest: &Path| cut(manifest, 4096),
        |manifest: &Path| flip_bit(manifest, 3),
    ] {
        let database = stocked();
        harm(&database.file("manifest"));
        assert_refused(&database);
    }
}

#[test]
fn a_zeroed_page_is_neither_read_as_empty_nor_used_again() {
    let database = stocked();
    let table = table_file(&database);
    let (file, zeros) = (writable(&table), [0; PAGE_SIZE]);
    file.write_all_at(&zeros, 0).unwrap();
    let harmed = fs::read(&table).unwrap();

    for _ in 0..2 {
        assert_damage(&database, &READING);
        assert_damage(&database, &WRITING);
        for command in ["scan", "delete"] {
            let by_index = format!("{command} items --index {} --where id=1", INDEXES[0].name());
            assert_damage(&database, &[&by_index]);
        }
        // New rows go to other pages.
        database.try_load("items", &Items::new(10_000..10_500).csv());
        assert_eq!(fs::read(&table).unwrap()[..PAGE_SIZE], harmed[..PAGE_SIZE]);
    }
}

#[test]
fn files_from_two_moments() {
    let earlier = stocked();
    let later = earlier.copy();
    later.tools("update items --all --set a=1").text();

    for (most, others) in [(&earlier, &later), (&later, &earlier)] {
        for names in [&["wal"][..], &["wal", "manifest"]] {
            let mixed = most.copy();
            for name in names {
                fs::copy(others.file(name), mixed.file(name)).unwrap();
            }
            assert_refused(&mixed);
        }
    }
}
