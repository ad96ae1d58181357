//! Damage to the database's own files must not spread to the users'.

use engine::{Database, Options, Query};
use tempfile::TempDir;

use crate::{create, options, relation_files, scratch};

fn closed_database() -> TempDir {
    let folder = scratch();
    let database = create(&folder);
    let transaction = database.begin_write().unwrap();
    transaction
        .create_table("t", "id int4")
        .unwrap()
        .insert(&[&1])
        .unwrap();
    transaction.commit().unwrap();
    database.close().unwrap();
    folder
}

#[test]
fn lost_pages_of_the_catalog_or_the_outcomes_are_reported_and_remove_nothing() {
    for (file, kept_bytes, zeros) in [
        ("1", 0, 0),
        ("1", 0, 8192),
        ("4", 0, 16384),
        ("4", 8192, 0),
        ("4", 8192, 8192),
    ] {
        let folder = closed_database();
        let path = folder.path().join("base").join(file);
        let whole = std::fs::read(&path).unwrap();
        std::fs::write(&path, [&whole[..kept_bytes], &vec![0; zeros]].concat()).unwrap();
        let error = Database::open(folder.path(), options(16)).unwrap_err();
        assert!(error.is_damage(), "{error}");
        assert_eq!(relation_files(folder.path()), ["16384"]);

        std::fs::write(&path, whole).unwrap();
        let database = Database::open(folder.path(), options(16)).unwrap();
        assert_eq!(
            database
                .begin_read()
                .select::<(i32,)>("t", &Query::new())
                .unwrap(),
            [(1,)]
        );
    }
}

#[test]
fn an_empty_marker_is_started_over_only_if_there_is_nothing_to_lose() {
    let folder = closed_database();
    std::fs::write(folder.path().join("millrace"), "").unwrap();
    assert!(Database::open_or_create(folder.path(), options(16)).is_err());
    assert_eq!(relation_files(folder.path()), ["16384"]);

    let folder = scratch();
    drop(create(&folder));
    std::fs::write(folder.path().join("millrace"), "").unwrap();
    Database::open_or_create(folder.path(), options(16)).unwrap();
}

#[test]
fn a_dated_copy_of_a_file_is_not_taken_for_a_segment() {
    let (folder, crashed) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let database = Database::create(folder.path(), Options::default()).unwrap();
    let transaction = database.begin_write().unwrap();
    let table = transaction.create_table("kept", "id int4").unwrap();
    table.insert(&[&7]).unwrap();
    transaction.commit().unwrap();
    let mut copy = std::process::Command::new("cp");
    copy.arg("-a")
        .arg(folder.path().join("."))
        .arg(crashed.path());
    assert!(copy.status().unwrap().success());
    let base = crashed.path().join("base");
    std::fs::write(base.join("16384.40000"), [0; 8192]).unwrap();

    let recovered = Database::open(crashed.path(), Options::default()).unwrap();
    assert!(!base.join("16384.1").exists() && base.join("16384.40000").exists());
    let rows: Vec<(i32,)> = (recovered.begin_read().select("kept", &Query::new())).unwrap();
    assert_eq!(rows, [(7,)]);
}
