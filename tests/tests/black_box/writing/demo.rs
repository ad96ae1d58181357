//! `demo`, which is the first thing that anyone runs.

use std::fs;

use tests::{Fingerprint, Tools, temporary_folder};

use crate::support::shop;

#[test]
fn it_works_in_a_temporary_folder_and_never_in_pgdata() {
    let cluster = shop().cluster.copy();
    let files = Fingerprint::of(cluster.path());
    let temporary = temporary_folder();

    let demo = Tools::new("demo").variable("PGDATA", cluster.path());
    let story = demo
        .variable("TMPDIR", temporary.path())
        .text()
        .to_lowercase();
    for word in ["vacuum", "block", "stream"] {
        assert!(story.contains(word), "{story}");
    }
    files.assert_unchanged();
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
}

#[test]
fn it_leaves_a_database_to_explore_where_it_is_told_to() {
    let parent = temporary_folder();
    let folder = parent.path().join("demo");
    let tools = |command: &str| Tools::new(command).argument("-D").argument(&folder);
    tools("demo").text();

    let tables = tools("pgstattuple --all").json();
    assert!(
        tables.iter().any(|table| table["tuple_count"] != 0),
        "{tables:?}"
    );
    assert!(
        tables.iter().all(|table| table["dead_tuple_count"] == 0),
        "{tables:?}"
    );
}
