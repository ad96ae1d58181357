//! Damage to the database's own files must not spread to the users'.

use engine::{Database, Query};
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
