//! The tar format of `pg_basebackup`.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use tests::{Cluster, Fingerprint, on_every_installation, postgres_18, run, temporary_folder};

use crate::support::{
    Harm, IMAGES, Origin, assert_found, assert_same_answers, copy_of, file_with, tools_on,
    under_load,
};

/// Unpacks a backup with `tar`, and has a server recover it.
pub fn restore(backup: &Cluster) -> (Cluster, TempDir) {
    let (restored, tablespace) = (Cluster::vacant(backup.installation()), temporary_folder());
    let map = restored.file("tablespace_map");
    let unpack = |stem: &str, folder: &Path| {
        let tar = file_with(backup.path(), &format!("{stem}.tar"));
        let mut command = Command::new("tar");
        command.args(tar.extension().filter(|it| *it == "lz4").map(|_| "-Ilz4"));
        run(command.arg("-xf").arg(tar).arg("-C").arg(folder));
    };
    unpack("base", restored.path());
    unpack("pg_wal", &restored.file("pg_wal"));
    let oid = fs::read_to_string(&map)
        .unwrap()
        .split(' ')
        .next()
        .unwrap()
        .to_owned();
    unpack(&oid, tablespace.path());
    fs::write(&map, format!("{oid} {}\n", tablespace.path().display())).unwrap();
    for folder in [restored.path(), tablespace.path()] {
        run(Command::new("chown")
            .arg("-R")
            .arg("--reference")
            .arg(backup.path())
            .arg(folder));
    }
    restored.start().stop();
    (restored, tablespace)
}

#[test]
fn every_compression_answers_as_the_restored_cluster() {
    on_every_installation(|installation| {
        let origin = Origin::new(installation);
        let server = origin.cluster.start_with(&[IMAGES]);
        let flags: &[&str] = match installation.major {
            18 => &[
                "--compress=none",
                "--compress=client-gzip:1",
                "--compress=server-lz4",
                "--compress=client-zstd",
            ],
            _ => &["--compress=1"],
        };
        for (salt, flag) in (0..).zip(flags) {
            let backup = under_load(&server, salt, || {
                server.base_backup(&["--format=tar", flag])
            });
            let (before, (restored, _tablespace)) =
                (Fingerprint::of(backup.path()), restore(&backup));
            assert_same_answers(
                |command| backup.tools(command).arguments(["--at", "latest"]),
                &restored,
            );
            assert_eq!(backup.tools("info").json()[0]["source"], "tar backup");
            before.assert_unchanged();
        }
    });
}

#[test]
fn a_member_that_is_lost_cut_edited_or_older_is_found() {
    let origin = Origin::new(postgres_18());
    let server = origin.cluster.start_with(&[IMAGES]);
    let file = server.client().file_of("counter");
    let older = tests::temporary_file("");
    fs::copy(origin.cluster.file(&file), older.path()).unwrap();
    server.client().execute("DELETE FROM counter WHERE id = 1");
    let backup = server.base_backup(&["--format=tar", "--wal-method=fetch"]);
    let unpacked = temporary_folder();
    run(Command::new("tar")
        .arg("-xf")
        .arg(backup.file("base.tar"))
        .arg("-C")
        .arg(unpacked.path()));
    fs::remove_file(backup.file("base.tar")).unwrap();

    for (name, flags) in [("base.tar", "--format=pax"), ("base.tar.zst", "--zstd")] {
        let pack = || {
            run(Command::new("tar")
                .args([flags, "-cf"])
                .arg(backup.file(name))
                .arg("-C")
                .arg(unpacked.path())
                .arg("."))
        };
        pack();
        tools_on(&backup.file(name), "check").run().assert_code(0);
        for harm in Harm::all(older.path()) {
            harm.during(&unpacked.path().join(&file), pack);
            assert_found(backup.tools("check"), &file);
        }
        fs::remove_file(backup.file(name)).unwrap();
    }
}

#[test]
fn a_tar_that_is_cut_edited_or_lost_is_damage() {
    let origin = Origin::new(postgres_18());
    let server = origin.cluster.start_with(&[IMAGES]);
    let oid = server
        .client()
        .value("SELECT oid FROM pg_tablespace WHERE spcname = 'elsewhere'");
    for compression in ["none", "gzip:1", "lz4", "zstd"] {
        let backup = server.base_backup(&["--format=tar", "--compress", compression]);
        for stem in ["base", "pg_wal", &oid] {
            let tar = file_with(backup.path(), &format!("{stem}.tar"));
            Harm::Cut.during(&tar, || {
                assert_found(backup.tools("check"), &format!("{stem}.tar"));
                backup
                    .tools("scan counter")
                    .run()
                    .assert_error(3, &[stem, "tar"]);
            });
            Harm::Lost.during(&tar, || assert_found(backup.tools("check"), stem));
        }
        let tar = file_with(backup.path(), &format!("{oid}.tar"));
        Harm::Edited.during(&tar, || assert_found(backup.tools("check"), &oid));
    }
}

#[test]
fn a_question_spools_only_what_it_needs() {
    let cluster = Cluster::new(postgres_18());
    let server = cluster.start();
    let table = |name: &str| {
        format!(
            "CREATE TABLE {name} WITH (fillfactor = 10) AS SELECT g AS id, repeat('x', 900) FROM generate_series(1, 1500) g;"
        )
    };
    let names: Vec<_> = (0..10).map(|number| format!("t{number}")).collect();
    server
        .client()
        .execute(&names.iter().map(|name| table(name)).collect::<String>());
    let backup = server.base_backup(&["--format=tar", "--compress=zstd"]);

    // The catalogs take 23 MB, and each table 12.
    let within = |arguments: &str| backup.tools(arguments).with_file_size_limit(45_000_000);
    assert_eq!(within("scan t5 --sum id").text(), "1125750\n");
    within("report")
        .run()
        .assert_error(1, &["temporary file", "TMPDIR"]);
    // In whatever order they lie, and however many passes that takes.
    let folder = temporary_folder();
    let rows = backup
        .tools("pgstattuple")
        .arguments(&names)
        .variable("TMPDIR", folder.path())
        .json();
    assert!(rows.len() == 10 && rows.iter().all(|row| row["tuple_count"] == 1500));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn names_and_sizes_in_a_tar_are_not_believed() {
    let backup = Cluster::new(postgres_18())
        .start()
        .base_backup(&["--format=tar"]);
    let original = fs::read(backup.file("base.tar")).unwrap();
    for (field, text, words) in [
        (0, &b"../outside\0"[..], "no path"),
        (0, b"/outside\0", "no path"),
        (124, b"77777777777", "cut short"),
    ] {
        let (mut bytes, copy) = (original.clone(), copy_of(backup.path()));
        bytes[field..][..text.len()].copy_from_slice(text);
        bytes[148..156].fill(b' ');
        let sum: u32 = bytes[..512].iter().map(|&byte| u32::from(byte)).sum();
        bytes[148..155].copy_from_slice(format!("{sum:06o}\0").as_bytes());
        fs::write(copy.path().join("base.tar"), bytes).unwrap();
        tools_on(copy.path(), "list")
            .run()
            .assert_error(3, &["base.tar", words]);
        run(Command::new("zstd")
            .args(["--quiet", "--rm"])
            .arg(copy.path().join("base.tar")));
        tools_on(copy.path(), "check").run().assert_code(3);
    }
}

#[test]
fn nothing_is_written_in_a_backup() {
    let backup = Cluster::new(postgres_18())
        .start()
        .base_backup(&["--format=tar"]);
    let (before, other) = (Fingerprint::of(backup.path()), Cluster::new(postgres_18()));
    tools_on(&backup.file("new"), "init")
        .run()
        .assert_error(1, &["backup"]);
    other
        .tools("report --html")
        .argument(backup.file("page.html"))
        .run()
        .assert_error(1, &["backup"]);
    backup.tools("vacuum").run().assert_code(1);
    before.assert_unchanged();
    tools_on("s3://backups/new".as_ref(), "init")
        .run()
        .assert_error(1, &["object store"]);
}
