//! The embedded database through its public interface.

#![allow(clippy::unwrap_used)]

mod autovacuum;
mod choice;
mod damage;
mod items;
mod keyed;
mod model;
mod readers;
mod schema;
mod space;
mod streams;
mod transactions;

use std::path::Path;

use engine::{Database, Options, Query};
use tempfile::TempDir;

/// A small pool flushes the log all the time, and these tests never cut the power.
fn scratch() -> TempDir {
    tempfile::tempdir_in("/dev/shm")
        .or_else(|_| tempfile::tempdir())
        .unwrap()
}

fn options(pool_pages: usize) -> Options {
    let mut options = Options::default();
    options.pool.pages = pool_pages;
    options.store.log_bytes_max = 4 << 20;
    options.work_memory = 32 << 10;
    options
}

fn create(folder: &TempDir) -> Database {
    Database::create(folder.path(), options(256)).unwrap()
}

fn those(condition: &str) -> Query {
    Query::new().filter(condition.parse().unwrap())
}

/// The files of users' relations.
fn relation_files(folder: &Path) -> Vec<String> {
    let entries = folder.join("base").read_dir().unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<String> = names.filter(|name| name.starts_with("16")).collect();
    names.sort();
    names
}
