//! We only ever read a PostgreSQL directory.

use std::process::Command;

use tests::{Fingerprint, Fixture, Function, assert_same_rows, io_methods, newest, run};

#[test]
fn the_directory_is_unchanged_afterwards() {
    // Its tuples lack hint bits, which a server would set.
    let cluster = Fixture::hard(newest()).cluster.copy();
    let before = Fingerprint::of(cluster.path());

    cluster.tools("list --all-databases --system").text();
    cluster.tools("pgstatbloomindex --all").text();
    for function in Function::ALL {
        cluster.tools(function.command()).argument("--all").text();
    }
    for method in io_methods() {
        let flags = format!("--io-method {method} --direct --buffers 256kB");
        cluster
            .tools(&format!("pgstattuple unhinted multi pending bulk {flags}"))
            .text();
    }

    before.assert_unchanged();
}

#[test]
fn read_permission_is_enough() {
    let fixture = Fixture::hard(newest());
    let cluster = fixture.questioned.copy();
    run(Command::new("chmod")
        .args(["-R", "a-w"])
        .arg(cluster.path()));

    for method in io_methods() {
        let command = format!("pgstattuple --all --io-method {method}");
        let ours = cluster.tools(&command).unprivileged().json();
        assert_same_rows(&ours, &fixture.answers.reports(Function::Tuple), &command);
    }
}
