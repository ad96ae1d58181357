//! We only ever read a PostgreSQL directory.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tests::{Fixture, Function, assert_same_rows, io_methods, newest, run};

/// What any write, however small or soon undone, would change about a file or folder.
#[derive(Debug, PartialEq)]
struct Fingerprint {
    modified: (i64, i64),
    status_changed: (i64, i64),
    checksum: Option<u32>,
}

fn fingerprints(path: &Path) -> BTreeMap<PathBuf, Fingerprint> {
    let metadata = fs::metadata(path).unwrap();
    let fingerprint = Fingerprint {
        modified: (metadata.mtime(), metadata.mtime_nsec()),
        status_changed: (metadata.ctime(), metadata.ctime_nsec()),
        checksum: metadata
            .is_file()
            .then(|| crc32c::crc32c(&fs::read(path).unwrap())),
    };
    let mut found = BTreeMap::from([(path.to_owned(), fingerprint)]);
    if metadata.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            found.extend(fingerprints(&entry.unwrap().path()));
        }
    }
    found
}

#[test]
fn the_directory_is_unchanged_afterwards() {
    // Its tuples lack hint bits, which a server would set.
    let cluster = Fixture::hard(newest()).cluster.copy();
    let before = fingerprints(cluster.path());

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

    let after = fingerprints(cluster.path());
    assert!(
        before.keys().eq(after.keys()),
        "files were created or removed"
    );
    for (path, fingerprint) in &before {
        assert_eq!(&after[path], fingerprint, "{}", path.display());
    }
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
