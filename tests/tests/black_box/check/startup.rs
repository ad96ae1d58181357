//! What a server needs in order to start, beside relations.

use std::fs;
use std::path::Path;

use tests::{Cluster, Installation, newest, on_every_installation, run, temporary_folder};

use super::victim::{assert_among, assert_findings, assert_nothing, check, check_with};

/// Leaves a multixact, a slot and an origin, but no row that needs them.
const SCRIPT: &str = "
    CREATE TABLE t AS SELECT 1 AS id;
    BEGIN; SELECT FROM t FOR KEY SHARE; SAVEPOINT s; SELECT FROM t FOR UPDATE; COMMIT;
    SELECT FROM pg_create_physical_replication_slot('held'), pg_replication_origin_create('o');
    VACUUM FREEZE;
";

fn filled(installation: &'static Installation) -> Cluster {
    let cluster = Cluster::new(installation);
    cluster.execute(SCRIPT);
    cluster
}

/// The segment that has the checkpoint's redo point.
fn segment(cluster: &Cluster) -> String {
    let control = run(&mut cluster.program("pg_controldata"));
    let line = control.lines().find(|line| line.contains("REDO WAL file"));
    format!("pg_wal/{}", line.unwrap().split(' ').next_back().unwrap())
}

/// Whether a server gets through a start, a new multixact and a checkpoint on a copy.
fn server_works(cluster: &Cluster) -> bool {
    let (copy, folder) = (cluster.copy(), temporary_folder());
    let input = folder.path().join("input");
    let script =
        "BEGIN; SELECT FROM t FOR KEY SHARE; SAVEPOINT s; SELECT FROM t FOR UPDATE; COMMIT";
    fs::write(&input, format!("{script}\nCHECKPOINT\n")).unwrap();
    let mut single = copy.installation().program("postgres");
    single
        .args(["--single", "-c", "exit_on_error=on", "-D"])
        .arg(copy.path())
        .arg("postgres");
    let output = single
        .stdin(fs::File::open(input).unwrap())
        .output()
        .unwrap();
    output.status.success()
}

/// All that is not a relation's or a configuration file, down to two levels.
fn candidates(cluster: &Cluster) -> Vec<String> {
    let list = |folder: &str| {
        let entries = fs::read_dir(cluster.file(folder)).into_iter().flatten();
        let name = |entry: fs::DirEntry| Path::new(folder).join(entry.file_name());
        Vec::from_iter(entries.map(|entry| name(entry.unwrap()).display().to_string()))
    };
    let mut found = list("");
    found.retain(|name| name.starts_with("pg_") && !name.ends_with(".conf"));
    for folder in [
        "pg_logical",
        "pg_multixact",
        "pg_multixact/members",
        "pg_multixact/offsets",
    ] {
        found.extend(list(folder));
    }
    found.extend(
        ["pg_xact", "pg_subtrans", "pg_replslot/held"]
            .into_iter()
            .flat_map(list),
    );
    let database = cluster
        .copy()
        .execute("SELECT oid FROM pg_database WHERE datname = 'postgres'");
    found.push(format!("base/{}/PG_VERSION", database.trim()));
    found.extend([
        "PG_VERSION".into(),
        "global/pg_control".into(),
        segment(cluster),
    ]);
    found
}

#[test]
fn a_loss_is_damage_exactly_if_a_server_fails_for_it() {
    on_every_installation(|installation| {
        let (cluster, aside) = (filled(installation), temporary_folder());
        let mut fatal = 0;
        for name in candidates(&cluster) {
            fs::rename(cluster.file(&name), aside.path().join("it")).unwrap();
            let outcome = check(&cluster, "-d postgres");
            if server_works(&cluster) {
                assert_eq!(outcome.code, 0, "without {name}: {outcome}");
            } else {
                let rows = outcome.assert_code(3).rows();
                let mut files = rows.iter().filter_map(|row| row["file"].as_str());
                assert!(
                    files.any(|file| file.starts_with(&name)),
                    "{name}: {outcome}"
                );
                fatal += 1;
            }
            fs::rename(aside.path().join("it"), cluster.file(&name)).unwrap();
        }
        assert!(fatal >= 20, "only {fatal} losses were fatal");
    });
}

#[test]
fn files_that_are_short_or_wrong() {
    let cluster = filled(newest());
    let (wal, stranger) = (segment(&cluster), Cluster::vacant(newest()));
    stranger.initialize(&["--wal-segsize=1"]);
    let identifier = fs::read(stranger.file("global/pg_control")).unwrap();
    let assert_found = |file: &str, words, damage: &dyn Fn(&mut Vec<u8>)| {
        let outcome = check_with(&cluster, "", file, damage);
        assert_findings(&outcome, &[("", file, None, words)]);
    };
    assert_found(&wal, "length", &|bytes| bytes.truncate(8192));
    assert_found(&wal, "its name says", &|bytes| bytes.fill(0));
    assert_found(&wal, "another cluster", &|bytes| {
        bytes[24..32].copy_from_slice(&identifier[..8])
    });
    assert_found(&wal, "checkpoint", &|bytes| {
        let control = fs::read(cluster.file("global/pg_control")).unwrap();
        let start = u32::from_le_bytes(*control[32..].first_chunk().unwrap()) as usize % (1 << 20);
        bytes[start] ^= 1;
    });
    assert_found("pg_multixact/offsets/0000", "too short", &|bytes| {
        bytes.truncate(100)
    });
    assert_found("pg_replslot/held/state", "checksum", &|bytes| {
        bytes[40] ^= 1
    });
    assert_found("pg_logical/replorigin_checkpoint", "checksum", &|bytes| {
        bytes[0] ^= 1
    });
    assert_found("PG_VERSION", "no version", &Vec::clear);
}

#[test]
fn a_stopped_cluster_is_read_without_its_wal() {
    let cluster = filled(newest());
    fs::remove_dir_all(cluster.file("pg_wal")).unwrap();
    assert_eq!(cluster.tools("scan t").text(), "id\n1\n");
    assert_nothing(&check(&cluster, "t"));
}

#[test]
fn backups_standbys_and_crashes_need_their_own_checkpoint() {
    on_every_installation(|installation| {
        let cluster = filled(installation);
        let server = cluster.start();
        let without_wal = server.base_backup(&["-Xnone"]);
        assert_among(
            &check(&without_wal, ""),
            ("", &segment(&without_wal), None, "missing"),
        );

        let (backup, standby) = (server.base_backup(&[]), server.base_backup(&["-R"]));
        standby.start().stop();
        let promoted = standby.copy();
        let successor = promoted.start();
        successor.client().execute("SELECT pg_promote()");
        successor.crash();
        assert_nothing(&check(&promoted, ""));
        server.crash();

        for copy in [&backup, &standby, &cluster] {
            assert_nothing(&check(copy, ""));
            let wal = segment(copy);
            copy.truncate(&wal, 0);
            fs::remove_file(copy.file("pg_multixact/offsets/0000")).unwrap();
            let outcome = check(copy, "");
            assert_among(&outcome, ("", &wal, None, "length"));
            assert_among(&outcome, ("", "pg_multixact/offsets/0000", None, "missing"));
        }
    });
}

#[test]
fn a_checkpoint_across_pages_and_segments() {
    let cluster = filled(newest());
    let control = || fs::read(cluster.file("global/pg_control")).unwrap();
    for boundary in [8192, 1 << 20] {
        // Messages fill the log until the shutdown's checkpoint does not fit before the boundary.
        let is_across = |_| {
            cluster.execute(&format!(
                "DO $$ DECLARE room int; BEGIN LOOP
                    room := {boundary} - (pg_current_wal_insert_lsn() - '0/0') % {boundary};
                    EXIT WHEN room BETWEEN 24 AND 104;
                    PERFORM pg_logical_emit_message(false, '', repeat('x', room / 2000 * 3));
                 END LOOP; END $$"
            ));
            let start = u32::from_le_bytes(*control()[32..].first_chunk().unwrap());
            start % boundary + 114 > boundary
        };
        assert!((0..5).any(is_across));
        assert_nothing(&check(&cluster, "-d postgres"));
    }
}

#[test]
fn pg_resetwal_and_pg_upgrade_leave_nothing_to_find() {
    let cluster = filled(newest());
    for options in [
        &[][..],
        &["--wal-segsize=16"],
        &["-l", "0000000700000003000000A1"],
    ] {
        run(cluster.program("pg_resetwal").args(options));
        assert_nothing(&check(&cluster, "-d postgres"));
    }

    let (old, new) = (filled(newest()), Cluster::vacant(newest()));
    new.initialize(&["--wal-segsize=1"]);
    let folder = temporary_folder();
    run(newest()
        .program("pg_upgrade")
        .current_dir(folder.path())
        .args(["--username=postgres", "--no-sync", "--link", "--old-bindir"])
        .arg(newest().path_of("postgres").parent().unwrap())
        .args(["-d".as_ref(), old.path(), "-D".as_ref(), new.path()]));
    assert_nothing(&check(&new, ""));
    check(&old, "").assert_error(1, &["pg_upgrade"]);
}
