//! Running, crashed and backed-up clusters, in which pages need not agree with each other.

use std::fs;
use std::process::Stdio;

use tests::{Cluster, newest, run};

use super::victim::*;

#[track_caller]
fn assert_nothing_in_what_is_left(cluster: &Cluster) {
    assert_nothing(check(cluster, "").assert_warning(&["left out", "missing files", "TOAST"]));
}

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
        assert_nothing_in_what_is_left(&cluster);
    }
    let backup = server.base_backup(&[]);
    assert!(load.try_wait().unwrap().is_none(), "the load has lasted");
    server.crash();
    load.wait().unwrap();

    for copy in [&backup, &cluster] {
        assert_nothing_in_what_is_left(copy);
        copy.start().stop();
        assert_nothing(check(copy, "").assert_quiet_success());
    }
}

#[test]
fn a_wrong_checksum_is_still_reported() {
    let (cluster, file) = (with_checksums(), file("orders"));
    let server = cluster.start();
    let backup = server.base_backup(&[]);
    for copy in [&cluster, &backup] {
        copy.edit_page(file, 3, |page| page[5000] ^= 1);
        // These would be findings after a clean shutdown.
        copy.edit_page(file, 5, |page| page.fill(0));
        fs::remove_file(copy.file(super::victim::file("bare"))).unwrap();
    }
    let outcome = check(&cluster, "");
    assert_findings(&outcome, &[("orders", file, Some(3), "checksum")]);
    assert_eq!(outcome.rows()[0]["consistent"], false);

    let outcome = check(&backup, "");
    let rows = outcome.assert_error(1, &["unverified"]).rows();
    let expected = ("orders", file, Some(3), "unverified: wrong checksum");
    assert!(rows.len() == 1 && is_match(&rows[0], expected), "{outcome}");
}
