//! Copies whose links still lead to the original's tablespaces.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use tests::{Cluster, Installation, Server, newest, on_every_installation, run, temporary_folder};

const SUM: &str = "scan away --sum id -d postgres";
const CHANGE: &str = "UPDATE away SET id = -id; VACUUM FREEZE away; CHECKPOINT";

/// A cluster with a table and a database in a tablespace.
struct Original {
    cluster: Cluster,
    location: TempDir,
    oid: String,
}

impl Original {
    fn new(installation: &'static Installation) -> Self {
        let (cluster, location) = (Cluster::new(installation), temporary_folder());
        let oid = cluster.execute(&format!(
            "CREATE TABLESPACE annex LOCATION '{}';
             CREATE DATABASE moved TABLESPACE annex;
             SET default_tablespace = annex;
             CREATE TABLE away AS SELECT generate_series(1, 100) AS id;
             CREATE TABLE points AS SELECT point(g, g) p FROM generate_series(1, 500) g;
             CREATE INDEX ON points USING gist (p);
             CREATE UNLOGGED TABLE scratch (LIKE points INCLUDING ALL);
             INSERT INTO scratch TABLE points;
             SELECT oid FROM pg_tablespace WHERE spcname = 'annex';
             \\c moved
             CREATE TABLE inside AS SELECT 1 AS id;",
            location.path().display()
        ));
        let oid = oid.trim().to_owned();
        Self {
            cluster,
            location,
            oid,
        }
    }

    fn location(&self) -> &str {
        self.location.path().to_str().unwrap()
    }

    /// The directory with its link as it is, and the tablespace.
    fn copy(&self) -> (Cluster, TempDir) {
        let copied = temporary_folder();
        run(Command::new("cp")
            .arg("-a")
            .arg(self.location.path().join("."))
            .arg(copied.path()));
        (self.cluster.copy(), copied)
    }
}

fn mapping(old: &str, new: &Path) -> String {
    format!("--tablespace {old}={}", new.display())
}

#[test]
fn pages_newer_than_a_stopped_copy_are_refused_until_it_is_mapped() {
    let original = Original::new(newest());
    let (copy, copied) = original.copy();
    assert_eq!(copy.tools(SUM).text(), "5050\n");
    (original.cluster).execute(&format!("{CHANGE};\n\\c moved\nDROP TABLE inside"));

    for command in [
        SUM,
        "pgstattuple away -d postgres",
        "check away -d postgres",
        "list -d moved",
    ] {
        let outcome = copy.tools(command).run();
        outcome.assert_error(1, &["newer", "WAL", "--tablespace"]);
        assert!(!outcome.stdout.contains("No damage"), "{outcome}");
    }
    for old in [&original.oid, original.location()] {
        let mapped = |command| copy.tools(&format!("{command} {}", mapping(old, copied.path())));
        assert_eq!(mapped(SUM).text(), "5050\n");
        assert_eq!(mapped("scan inside --count").text(), "1\n");
        let text = mapped("check").text();
        assert!(text.contains(copied.path().to_str().unwrap()), "{text}");
        assert!(!text.contains(original.location()), "{text}");
    }

    // A copy that was made without links.
    fs::remove_file(copy.file("pg_tblspc").join(&original.oid)).unwrap();
    copy.tools(SUM)
        .run()
        .assert_error(1, &["missing", "--tablespace"]);
    let mapped = format!("{SUM} {}", mapping(&original.oid, copied.path()));
    assert_eq!(copy.tools(&mapped).text(), "5050\n");
}

#[test]
fn a_snapshot_is_held_against_the_end_of_its_wal() {
    on_every_installation(|installation| {
        let original = Original::new(installation);
        let server = original.cluster.start_with(&["shared_buffers=1MB"]);
        // These pages are newer than the last checkpoint, and pushed out to the file.
        server.client().execute(
            "INSERT INTO points SELECT point(g, 0) FROM generate_series(1, 20000) g;
             SELECT count(*) FROM pg_proc, LATERAL (SELECT count(*) FROM pg_depend) d",
        );
        let (snapshot, copied) = original.copy();
        let check = format!("check {}", mapping(&original.oid, copied.path()));
        snapshot.tools(&check).run().assert_code(0);

        server.client().execute(CHANGE);
        let sum = format!("{SUM} --allow-inconsistent");
        snapshot
            .tools(&sum)
            .run()
            .assert_error(1, &["newer", "--tablespace"]);
        assert_eq!(
            original.cluster.tools(&sum).run().assert_code(0).stdout,
            "-5050\n"
        );
        snapshot.tools(&check).run().assert_code(0);
    });
}

fn back_up(original: &Original, server: &Server<'_>, wal: &str) -> (Cluster, TempDir) {
    let target = temporary_folder();
    let mapping = format!("-T{}={}", original.location(), target.path().display());
    (server.base_backup(&[&mapping, wal]), target)
}

#[test]
fn a_directorys_own_tablespace_is_never_too_new() {
    let original = Original::new(newest());
    let server = original.cluster.start();
    server.client().execute(CHANGE);
    for wal in ["-Xstream", "-Xnone"] {
        let (backup, _target) = back_up(&original, &server, wal);
        backup
            .tools(&format!("{SUM} --allow-inconsistent"))
            .run()
            .assert_code(0);
    }

    let (standby, _target) = back_up(&original, &server, "-R");
    let follower = standby.start();
    server.client().execute("INSERT INTO away VALUES (0)");
    while follower.client().value("SELECT count(*) FROM away") != "101" {}
    standby.tools("check").run().assert_code(0);
    follower.stop();
    standby.tools("check").run().assert_code(0);

    server.crash();
    original.cluster.tools("check").run().assert_code(0);
    original.cluster.start().stop();
    original.cluster.tools("check").text();
    run(&mut original.cluster.program("pg_resetwal"));
    original.cluster.tools("check").text();
}

#[test]
fn check_names_each_place_outside_that_it_read() {
    let (original, elsewhere) = (Original::new(newest()), temporary_folder());
    let (cluster, wal) = (&original.cluster, elsewhere.path().join("wal"));
    fs::rename(cluster.file("pg_wal"), &wal).unwrap();
    std::os::unix::fs::symlink(&wal, cluster.file("pg_wal")).unwrap();

    let text = cluster.tools("check").text();
    let outcome = cluster.tools("check --format json").run();
    for place in [original.location(), wal.to_str().unwrap()] {
        assert_eq!(text.matches(place).count(), 1, "{text}");
        outcome.assert_code(0).assert_warning(&["outside", place]);
    }
    assert!(
        !cluster
            .tools("check pg_am -d postgres")
            .text()
            .contains("outside")
    );
}

#[test]
fn a_mapping_that_fits_nothing_is_an_error() {
    let original = Original::new(newest());
    let (oid, folder) = (&original.oid, original.location());
    let list = |mapping: String| {
        original
            .cluster
            .tools(&format!("list --tablespace {mapping}"))
            .run()
    };
    list(format!("99999={folder}")).assert_error(1, &["99999", "no tablespace"]);
    list(format!("1663={folder}")).assert_error(1, &["1663", "data directory"]);
    list(format!("/no/such={folder}")).assert_error(1, &["/no/such", oid, folder]);
    list(format!("{oid}=/no/such")).assert_error(1, &["/no/such", "not a folder"]);
    list(format!("{oid}={folder} --tablespace {folder}={folder}")).assert_error(1, &["twice"]);
    list(oid.clone())
        .assert_code(2)
        .assert_message(&["OLD=NEW"]);
}
