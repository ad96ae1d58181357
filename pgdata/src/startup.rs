//! What a server needs in order to start, beside the files of relations.
//!
//! Configuration files are not among it: they often lie elsewhere.

use std::path::Path;

use crate::files;
use crate::recovery;
use crate::{DataDirectory, DatabaseEntry, DirectoryState, Error, Startup};

/// A server stops without one of these, at the latest in its first checkpoint. The others it makes, or
/// does without.
const FOLDERS: [&str; 11] = [
    "pg_commit_ts",
    "pg_logical/mappings",
    "pg_logical/snapshots",
    "pg_multixact/members",
    "pg_multixact/offsets",
    "pg_notify",
    "pg_replslot",
    "pg_subtrans",
    "pg_twophase",
    "pg_wal",
    "pg_xact",
];

/// Far more than the progress of all replication origins.
const STATE_BYTES_MAX: u64 = 16 << 20;

impl DataDirectory {
    /// Looks for the folders, WAL, status files and replication state without which no server starts.
    pub fn check_startup(&self) -> Startup {
        let mut startup = Startup::default();
        // Recovery goes through the tablespaces, to empty the unlogged relations.
        let for_recovery = self.recovered().view.is_some().then_some("pg_tblspc");
        for folder in FOLDERS.into_iter().chain(for_recovery) {
            startup.problems.extend(self.require_folder(folder).err());
        }
        startup.problems.extend(match &self.recovered().view {
            None if self.is_settled() => recovery::require_checkpoint(self.source()).err(),
            _ => self.lost_wal(),
        });
        startup.problems.extend(self.check_status_files());
        startup.problems.extend(self.require_origins().err());
        (startup.problems).extend(self.replication_slots().into_iter().filter_map(Result::err));
        startup
    }

    fn require_folder(&self, name: &str) -> Result<(), Error> {
        let path = self.root().join(name);
        self.places().visit(Path::new(name));
        match self.files().has_directory(&path)? || !self.keeps_empty_folders() {
            true => Ok(()),
            false => Err(Error::MissingFolder { path }),
        }
    }

    fn check_status_files(&self) -> Vec<Error> {
        let mut problems = self.transactions().check_last_pages();
        // The lost WAL may have made the newest pages, and a running server may have removed the checkpoint's.
        if self.state() != DirectoryState::Consistent {
            let has_others = |path: &Path| {
                (path.parent())
                    .is_some_and(|it| self.files().list(it).is_ok_and(|all| !all.is_empty()))
            };
            problems
                .retain(|it| !matches!(it, Error::DamagedFile { path, .. } if has_others(path)));
        }
        problems
    }

    fn require_origins(&self) -> Result<(), Error> {
        let path = self.root().join("pg_logical/replorigin_checkpoint");
        match self.files().read_start(&path, STATE_BYTES_MAX)? {
            Some(bytes) if !files::has_crc_at(&bytes, bytes.len().saturating_sub(4)) => {
                Err(files::damaged(&path, "its checksum is wrong"))
            }
            _ => Ok(()),
        }
    }

    /// Fails without the `PG_VERSION` that a server needs in order to connect to a database.
    pub(crate) fn require_version_file(&self, database: &DatabaseEntry) -> Result<(), Error> {
        let folder = self.places().folder(database.tablespace, database.oid);
        let path = self.places().resolve(&folder).join("PG_VERSION");
        match self.files().read_start(&path, 32)? {
            Some(text) if text.trim_ascii() == self.version().to_string().as_bytes() => Ok(()),
            Some(_) => Err(files::damaged(&path, "it is not the cluster's version")),
            None => Err(files::damaged(&path, "it is missing")),
        }
    }
}
