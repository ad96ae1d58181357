//! A server in a container, whose process ID and path mean nothing outside it.

use std::fs;

use tests::{Cluster, Outcome};

use crate::support::shop;

/// The server's `postmaster.pid`, and the same as it would be written in a container.
fn lock_files(cluster: &Cluster) -> (String, String) {
    let own = fs::read_to_string(cluster.file("postmaster.pid")).unwrap();
    let rest = own.splitn(3, '\n').nth(2).unwrap();
    let contained = format!("{}\n/no/such/volume\n{rest}", i32::MAX);
    (own, contained)
}

fn scan(cluster: &Cluster, rest: &str) -> Outcome {
    cluster
        .tools(&format!("scan --count {rest}"))
        .unprivileged()
        .run()
}

#[test]
fn it_is_found_by_its_working_directory() {
    let cluster = shop().cluster.copy();
    let _server = cluster.start();
    let (own, contained) = lock_files(&cluster);
    fs::write(cluster.file("postmaster.pid"), contained).unwrap();
    let outcome = cluster.tools("info --format json").unprivileged().run();
    fs::write(cluster.file("postmaster.pid"), own).unwrap();
    assert_eq!(outcome.rows()[0]["state"], "running");
}

#[test]
fn out_of_sight_it_may_be_running() {
    let cluster = shop().cluster.copy();
    cluster.execute("CREATE UNLOGGED TABLE scratch AS SELECT 1");
    // A server that is starting has not yet changed the control file.
    let starting = cluster.copy();
    let server = cluster.start();
    let (_, contained) = lock_files(&cluster);
    server.crash();

    for directory in [&cluster, &starting] {
        fs::write(directory.file("postmaster.pid"), &contained).unwrap();
        assert_eq!(
            scan(directory, "customers").assert_quiet_success().stdout,
            "100\n"
        );
        // If the server is alive, so are these rows.
        scan(directory, "scratch")
            .assert_error(1, &["unlogged", "may be running", "--allow-inconsistent"]);
        let outcome = scan(directory, "scratch --allow-inconsistent");
        outcome
            .assert_code(0)
            .assert_warning(&["unlogged", "approximate"]);
        assert_eq!(outcome.stdout, "1\n");
    }
}
