//! Plain backups against their manifests.

use std::fs;

use tests::{Cluster, newest, temporary_file, temporary_folder};

use crate::support::{Harm, IMAGES, Origin, assert_found, copy_of};

fn with_counter() -> Cluster {
    let cluster = Cluster::new(newest()).without_checksums();
    cluster.execute("CREATE TABLE counter AS SELECT generate_series(1, 1000) AS id");
    cluster
}

#[test]
fn a_file_that_is_lost_cut_edited_or_older_is_found_under_every_checksum() {
    let cluster = with_counter();
    let server = cluster.start();
    let (file, older) = (server.client().file_of("counter"), temporary_file(""));
    fs::copy(cluster.file(&file), older.path()).unwrap();
    server.client().execute("DELETE FROM counter WHERE id = 1");
    for algorithm in ["CRC32C", "SHA224", "SHA256", "SHA384", "SHA512"] {
        let backup = server.base_backup(&["--manifest-checksums", algorithm]);
        assert!(
            backup
                .tools("check")
                .text()
                .contains("with the backup's manifest")
        );
        let harms = Harm::all(older.path());
        for harm in &harms[if algorithm == "CRC32C" { 0 } else { 3 }..] {
            harm.during(&backup.file(&file), || {
                assert_eq!(
                    assert_found(backup.tools("check"), &file)
                        .stdout
                        .lines()
                        .count(),
                    2
                );
                assert_found(backup.tools("check counter"), &file);
            });
        }
    }
}

#[test]
fn every_file_counts_but_those_that_pg_verifybackup_passes_over() {
    let backup = with_counter()
        .start()
        .base_backup(&["--manifest-force-encode"]);
    for name in [
        "pg_xact/0000",
        "postgresql.conf",
        "PG_VERSION",
        "global/pg_control",
        "backup_manifest",
    ] {
        for harm in [Harm::Cut, Harm::Edited] {
            harm.during(&backup.file(name), || {
                assert_found(backup.tools("check"), name)
            });
        }
    }
    Harm::Lost.during(&backup.file("pg_xact/0000"), || {
        assert_found(backup.tools("check"), "pg_xact/0000")
    });
    for name in [
        "postgresql.auto.conf",
        "recovery.signal",
        "standby.signal",
        "pg_wal/note",
    ] {
        fs::write(backup.file(name), "# mine").unwrap();
    }
    backup.tools("check").text();
    fs::write(backup.file("base/1/99999"), "").unwrap();
    assert_found(backup.tools("check"), "base/1/99999");
}

#[test]
fn a_file_of_the_wrong_length_gives_no_wrong_rows() {
    let cluster = with_counter();
    let server = cluster.start();
    let (file, backup) = (server.client().file_of("counter"), server.base_backup(&[]));
    backup.truncate(&file, 0);
    for command in ["scan counter --count", "pgstattuple counter"] {
        backup
            .tools(command)
            .run()
            .assert_error(3, &[&file, "manifest"]);
    }
}

#[test]
fn a_restored_cluster_is_not_held_to_its_manifest() {
    let restored = with_counter().start().base_backup(&[]);
    let server = restored.start_with(&[IMAGES]);
    server.client().execute("DELETE FROM counter");
    let later = server.base_backup(&["--no-manifest"]);
    server.stop();
    restored.tools("check").text();

    // A backup that is made by copying takes that manifest along.
    fs::copy(
        restored.file("backup_manifest"),
        later.file("backup_manifest"),
    )
    .unwrap();
    later
        .tools("check --format json")
        .run()
        .assert_code(0)
        .assert_warning(&["not verified", "no manifest"]);
}

#[test]
fn a_manifest_without_checksums_is_named() {
    let backup = with_counter()
        .start()
        .base_backup(&["--manifest-checksums=NONE"]);
    assert!(
        backup
            .tools("check")
            .text()
            .contains("manifest has no checksums")
    );
}

#[test]
fn a_tablespace_is_verified_wherever_it_is() {
    let (origin, placed) = (Origin::new(newest()), temporary_folder());
    let server = origin.cluster.start();
    let mapping = format!(
        "{}={}",
        origin.tablespace.path().display(),
        placed.path().display()
    );
    let (file, backup) = (
        server.client().file_of("far"),
        server.base_backup(&["-T", &mapping]),
    );
    backup.tools("check").run().assert_code(0);
    let (oid, inside) = file["pg_tblspc/".len()..].split_once('/').unwrap();
    let moved = copy_of(placed.path());
    drop(placed);
    let check = || {
        backup.tools(&format!(
            "check --tablespace {oid}={}",
            moved.path().display()
        ))
    };
    check().run().assert_code(0);
    Harm::Cut.during(&moved.path().join(inside), || assert_found(check(), inside));
}
