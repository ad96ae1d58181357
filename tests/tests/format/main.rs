//! Databases in each released format, which every later version must open. Never change or remove one.
//!
//! The folder of a format has `databases.tar.xz`, with one database that was closed and one whose log was
//! never replayed. Both hold what the CSV files beside it say. Those were not written by Millrace.
//!
//! For a new format, copy the CSV files to a new folder and name it in [`FORMATS`]. Then run these tests with
//! `KEEP` set to an empty folder, and pack what they leave there.

#![allow(clippy::unwrap_used)]

mod expected;
mod make;

use std::path::{Path, PathBuf};
use std::process::Command;

use engine::{Database, Error, Options, Vacuum};
use tempfile::TempDir;
use tests::Fingerprint;

use expected::Expected;
use make::{commit, load, renumbered, those};

const FORMATS: [&str; 2] = ["1", "2"];

fn folder_of(format: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/format")
        .join(format)
}

fn unpack(format: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut tar = Command::new("tar");
    tar.arg("-xJf")
        .arg(folder_of(format).join("databases.tar.xz"));
    assert!(tar.current_dir(folder.path()).status().unwrap().success());
    folder
}

fn assert_can_be_read(path: &Path, expected: &Expected) {
    let mut options = Options::default();
    options.read_only = true;
    expected.assert_is_in(&Database::open(path, options).unwrap());
}

fn assert_can_be_written(path: &Path, mut expected: Expected) {
    let database = Database::open(path, Options::default()).unwrap();
    commit(&database, |transaction| {
        let again = &expected.tables["items"].rows[0].0;
        let values: Vec<_> = again.iter().map(|value| value as _).collect();
        let error = transaction.table("items").unwrap().insert(&values);
        assert!(matches!(error, Err(Error::DuplicateKey { .. })));

        for (name, table) in &mut expected.tables {
            let more = renumbered(&table.rows[..table.rows.len().min(700)], 5000);
            load(transaction, name, &more);
            table.rows.extend(more);
            (transaction.table(name).unwrap().delete(&those("id < 6"))).unwrap();
            table.rows.retain(|row| row.id() >= 6);
        }
    });
    database.vacuum(&Vacuum::new()).unwrap();
    database.close().unwrap();
    assert_can_be_read(path, &expected);
}

fn assert_is_usable(name: &str) {
    for format in FORMATS {
        let (folder, expected) = (unpack(format), Expected::read(&folder_of(format)));
        assert_can_be_read(&folder.path().join(name), &expected);
        assert_can_be_written(&unpack(format).path().join(name), expected);
    }
}

#[test]
fn a_closed_database_of_each_format_is_read_and_written() {
    assert_is_usable("closed");
}

#[test]
fn an_unreplayed_log_of_each_format_is_recovered() {
    assert_is_usable("unreplayed");
}

fn marker_of(database: &Path) -> String {
    std::fs::read_to_string(database.join("millrace")).unwrap()
}

#[test]
fn only_a_writer_migrates_a_closed_database() {
    let folder = unpack("1");
    let (path, expected) = (
        folder.path().join("closed"),
        Expected::read(&folder_of("1")),
    );
    let files = Fingerprint::of(&path);
    assert_can_be_read(&path, &expected);
    files.assert_unchanged();

    Database::open(&path, Options::default())
        .unwrap()
        .close()
        .unwrap();
    assert_eq!(marker_of(&path), "millrace 2\n");
    assert_can_be_read(&path, &expected);

    // From now on its files' lengths are known.
    std::fs::write(path.join("base/16384"), "").unwrap();
    assert!(
        Database::open(&path, Options::default())
            .unwrap_err()
            .is_damage()
    );
}

/// A migration writes the manifest, then the log's header, then the marker.
#[test]
fn an_interrupted_migration_is_finished() {
    for name in ["closed", "unreplayed"] {
        let folders = [unpack("1"), unpack("1")];
        let [early, late] = folders.each_ref().map(|folder| folder.path().join(name));
        Database::open(&late, Options::default())
            .unwrap()
            .close()
            .unwrap();
        std::fs::copy(late.join("manifest"), early.join("manifest")).unwrap();
        std::fs::copy(early.join("millrace"), late.join("millrace")).unwrap();
        for path in [early, late] {
            assert_eq!(marker_of(&path), "millrace 1\n");
            assert_can_be_written(&path, Expected::read(&folder_of("1")));
            assert_eq!(marker_of(&path), "millrace 2\n");
        }
    }
}

#[test]
fn this_version_writes_the_last_of_those_formats() {
    let (format, scratch) = (FORMATS[FORMATS.len() - 1], tempfile::tempdir().unwrap());
    let folder = std::env::var_os("KEEP").map_or(scratch.path().to_owned(), PathBuf::from);
    let expected = Expected::read(&folder_of(format));
    make::make(&folder, &expected);
    let marker = marker_of(&folder.join("closed"));
    assert_eq!(marker, format!("millrace {format}\n"));
    assert_can_be_read(&folder.join("closed"), &expected);
}
