//! Directories that we cannot read are refused with one clear message.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use tests::{Cluster, Fixture, Tools, assert_same_rows, newest, temporary_folder};

use crate::support::{file_of, shop, shop_report};

const CONTROL_FILE: &str = "global/pg_control";
const BLOCK_SIZE_OFFSET: usize = 216;

#[test]
fn something_that_is_not_a_data_directory() {
    let folder = temporary_folder();
    let file = folder.path().join("file");
    fs::write(&file, "text").unwrap();

    for path in [folder.path(), &file, &folder.path().join("absent")] {
        let outcome = Tools::new("list -D").argument(path).run();
        outcome.assert_error(1, &[path.to_str().unwrap(), "directory"]);
    }
}

#[test]
fn a_directory_without_permission() {
    let cluster = shop().cluster.copy();
    fs::set_permissions(cluster.path(), Permissions::from_mode(0o000)).unwrap();
    let outcome = cluster.tools("list").unprivileged().run();
    outcome.assert_error(1, &["permission", cluster.path().to_str().unwrap()]);
}

#[test]
fn a_file_without_permission() {
    let cluster = shop().cluster.copy();
    let file = file_of(&cluster, "orders");
    fs::set_permissions(cluster.file(&file), Permissions::from_mode(0o000)).unwrap();

    let outcome = cluster
        .tools("pgstattuple orders customers --format json")
        .unprivileged()
        .run();
    outcome.assert_error(1, &["permission", "orders", &file]);
    assert_same_rows(
        &outcome.rows(),
        &[shop_report("customers")],
        "the readable table",
    );
}

#[test]
fn an_unsupported_version() {
    let cluster = shop().cluster.copy();
    for version in ["9.6", "13", "19"] {
        fs::write(cluster.file("PG_VERSION"), format!("{version}\n")).unwrap();
        cluster
            .tools("list")
            .run()
            .assert_error(1, &["support", version]);
    }
}

#[test]
fn an_unsupported_block_size() {
    let cluster = shop().cluster.copy();
    set_control_field(&cluster, BLOCK_SIZE_OFFSET, 16384);
    cluster
        .tools("list")
        .run()
        .assert_error(1, &["block", "16384"]);
}

/// Changes a field of the control file, and keeps its checksum right.
fn set_control_field(cluster: &Cluster, offset: usize, value: u32) {
    cluster.edit_page(CONTROL_FILE, 0, |bytes| {
        let checksum = |bytes: &[u8], end: usize| crc32c::crc32c(&bytes[..end]).to_le_bytes();
        // The checksum follows the fields that it covers, whose length depends on the version.
        let end = (offset..)
            .find(|&end| bytes[end..end + 4] == checksum(bytes, end))
            .unwrap();
        bytes[offset..offset + 4].copy_from_slice(&value.to_le_bytes());
        let updated = checksum(bytes, end);
        bytes[end..end + 4].copy_from_slice(&updated);
    });
}

#[test]
fn a_missing_tablespace() {
    let cluster = Fixture::hard(newest()).cluster.copy();
    let tablespace = fs::read_dir(cluster.file("pg_tblspc"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let oid = tablespace.file_name().into_string().unwrap();
    let assert_refused = || {
        let outcome = cluster
            .tools("pgstattuple elsewhere plain --format json")
            .run();
        outcome.assert_error(1, &["tablespace", &oid, "elsewhere"]);
        assert_eq!(outcome.rows()[0]["relation"], "public.plain");
    };

    fs::remove_dir_all(tablespace.path()).unwrap();
    assert_refused();

    // This is how a directory looks that was copied from another machine without its tablespaces.
    std::os::unix::fs::symlink(cluster.file("not mounted"), tablespace.path()).unwrap();
    assert_refused();
}
