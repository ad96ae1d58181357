//! Who may read a database's files.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tests::{Tools, temporary_folder};

/// Makes a database, rewrites a table in it, and returns all the modes of its folders and files.
fn modes_of_new_database(path: &Path) -> Vec<u32> {
    for command in [
        &["init"][..],
        &["create-table", "t", "id int4"],
        &["vacuum", "--full"],
    ] {
        Tools::new("-D").argument(path).arguments(command).text();
    }
    let entries = [path.to_owned(), path.join("base")].map(|folder| fs::read_dir(folder).unwrap());
    let paths = entries
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let modes: BTreeSet<u32> = paths.chain([path.to_owned()]).map(mode).collect();
    modes.into_iter().collect()
}

#[test]
fn a_new_database_is_its_owners_alone() {
    let folder = temporary_folder();
    let absent = folder.path().join("absent");
    assert_eq!(modes_of_new_database(&absent), [0o600, 0o700]);

    let open = folder.path().join("open");
    fs::create_dir(&open).unwrap();
    fs::set_permissions(&open, Permissions::from_mode(0o755)).unwrap();
    assert_eq!(modes_of_new_database(&open), [0o600, 0o700]);
}

#[test]
fn a_folder_that_is_shared_with_its_group_passes_that_on() {
    let folder = temporary_folder();
    fs::set_permissions(folder.path(), Permissions::from_mode(0o750)).unwrap();
    assert_eq!(modes_of_new_database(folder.path()), [0o640, 0o750]);
}
