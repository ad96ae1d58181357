//! Running, crashed and backed-up clusters, whose files do not agree with each other until they are recovered.

use std::fs;
use std::process::Stdio;

use tests::{Cluster, newest, run};

use super::victim::*;

#[test]
fn a_cluster_under_load_its_backup_and_its_crash() {
    let cluster = Cluster::new(newest());
    // With so few buffers, pages reach the files all the time and in any order.
    let server = cluster.start_with(&["shared_buffers=1MB", "full_page_writes=on"]);
    let socket = server.client().value("SHOW unix_socket_directories");
    let pgbench = |arguments: &[&str]| {
        let mut command = newest().program("pgbench");
        command
            .args(["--username=postgres", "--host", &socket])
            .args(arguments)
            .arg("postgres");
        command
    };
    run(&mut pgbench(&["--initialize", "--quiet"]));
    server.client().execute("CHECKPOINT");
    let mut load = pgbench(&["--time=3600", "--client=2"])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();

    for change in [
        "VACUUM",
        "CHECKPOINT",
        "CREATE INDEX ON pgbench_history (aid)",
        "VACUUM FULL pgbench_tellers",
        "TRUNCATE pgbench_history",
    ] {
        server.client().execute(change);
        assert_nothing(&check(&cluster, ""));
    }
    let backup = server.base_backup(&[]);
    assert!(load.try_wait().unwrap().is_none(), "the load has lasted");
    server.crash();
    load.wait().unwrap();

    for copy in [&backup, &cluster] {
        assert_nothing(check(copy, "").assert_quiet_success());
    }
}

#[test]
fn damage_is_found_as_after_a_shutdown_unless_wal_is_lost() {
    let (cluster, file, bare) = (with_checksums(), file("orders"), file("bare"));
    let server = cluster.start();
    let (backup, without_wal) = (
        server.base_backup(&["--no-manifest"]),
        server.base_backup(&["--no-manifest", "-Xnone"]),
    );
    for copy in [&cluster, &backup, &without_wal] {
        copy.edit_page(file, 3, |page| page[5000] ^= 1);
        copy.edit_page(file, 5, |page| page.fill(0));
        fs::remove_file(copy.file(bare)).unwrap();
    }
    for copy in [&cluster, &backup] {
        let outcome = check(copy, "");
        let expected = [
            ("bare", bare, None, "missing"),
            ("orders", file, Some(3), "checksum"),
            ("orders", file, Some(5), "zeros"),
        ];
        assert_findings(&outcome, &expected);
        assert_eq!(outcome.rows()[0]["consistent"], true);
    }

    let outcome = check(&without_wal, "");
    let rows = outcome
        .assert_code(3)
        .assert_warning(&["left out", "missing files", "TOAST"])
        .rows();
    let expected = ("orders", file, Some(3), "unverified: wrong checksum");
    assert!(rows.len() == 2 && is_match(&rows[1], expected), "{outcome}");
    assert_eq!(rows[0]["consistent"], false);
}
