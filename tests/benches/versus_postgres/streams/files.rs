//! The kept databases, and copies to write on.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use engine::{Options, ReadTransaction};
use tempfile::TempDir;
use tests::{cache_folder, run};

use super::setup::State;
use crate::database::Database;
pub use crate::page_cache::{evict, reload};

/// A database that is built when it is first needed.
pub type Kept = &'static LazyLock<Database>;

/// The database that the other groups read too.
pub static COMMON: LazyLock<Database> = LazyLock::new(Database::open_or_build);
/// What only this group needs.
pub static EXTRA: LazyLock<Database> =
    LazyLock::new(|| Database::from_script("streams", include_str!("../../../cases/streams.sql")));

/// The segments of a relation's main fork, relative to either copy of the database.
pub fn segments(database: &Database, relation: &str) -> Vec<PathBuf> {
    let opened: engine::Database =
        engine::Database::open(database.stopped.path(), Options::default()).unwrap();
    let snapshot: ReadTransaction<'_> = opened.begin_read();
    let first: &Path = snapshot.relation(relation).unwrap().path().unwrap();
    let later = (1..).map(|number: u32| first.with_extension(number.to_string()));
    std::iter::once(first.to_owned())
        .chain(later.take_while(|path| database.stopped.file(path).exists()))
        .collect()
}

/// A new folder on the benchmark's disk. The usual temporary folder may be in memory.
pub fn scratch_folder() -> TempDir {
    tempfile::tempdir_in(cache_folder()).unwrap()
}

/// A copy of one of our folders, with nothing left to write back and its files as `state` says.
pub fn restore(template: &Path, state: State) -> TempDir {
    let copy: TempDir = scratch_folder();
    run(Command::new("cp")
        .args(["-a", "--reflink=never"])
        .arg(template.join("."))
        .arg(copy.path()));
    settle(copy.path(), state);
    copy
}

fn settle(path: &Path, state: State) {
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            settle(&entry.unwrap().path(), state);
        }
    } else if state.is_cold() {
        evict(path);
    } else {
        File::open(path).unwrap().sync_all().unwrap();
    }
}
