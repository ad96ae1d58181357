//! Tells whether anything in a folder has been written to.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// What any write, however small or soon undone, would change about a file or folder.
#[derive(Debug, PartialEq)]
struct Entry {
    modified: (i64, i64),
    status_changed: (i64, i64),
    checksum: Option<u32>,
}

/// The state of a folder and of everything in it, at one moment.
#[derive(Debug)]
pub struct Fingerprint {
    root: PathBuf,
    entries: BTreeMap<PathBuf, Entry>,
}

impl Fingerprint {
    /// The state of `root` now.
    pub fn of(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            entries: entries(root),
        }
    }

    /// The paths that have since been created, changed or removed.
    pub fn changes(&self) -> Vec<PathBuf> {
        let now: BTreeMap<PathBuf, Entry> = entries(&self.root);
        let created = now.keys().filter(|path| !self.entries.contains_key(*path));
        let changed =
            (self.entries.keys()).filter(|path| now.get(*path) != self.entries.get(*path));
        created.chain(changed).cloned().collect()
    }

    /// Asserts that nothing has been written since.
    #[track_caller]
    pub fn assert_unchanged(&self) {
        let changes: Vec<PathBuf> = self.changes();
        assert!(changes.is_empty(), "these were written to: {changes:?}");
    }
}

fn entries(path: &Path) -> BTreeMap<PathBuf, Entry> {
    let metadata: Metadata = fs::metadata(path).unwrap();
    let entry: Entry = Entry {
        modified: (metadata.mtime(), metadata.mtime_nsec()),
        status_changed: (metadata.ctime(), metadata.ctime_nsec()),
        checksum: metadata
            .is_file()
            .then(|| crc32c::crc32c(&fs::read(path).unwrap())),
    };
    let mut found: BTreeMap<PathBuf, Entry> = BTreeMap::from([(path.to_owned(), entry)]);
    if metadata.is_dir() {
        for child in fs::read_dir(path).unwrap() {
            found.extend(entries(&child.unwrap().path()));
        }
    }
    found
}
