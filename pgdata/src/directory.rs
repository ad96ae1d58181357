//! A data directory as a whole: what it is, what state it is in, and where its files lie.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use access_common::RelationFile;
use access_heap::Heap;
use storage_page::LogPosition;
use storage_readstream::{BufferPool, Fork, OsFileSystem, PoolFile, PoolSettings, ReadFiles};

use crate::backup_label::BackupLabel;
use crate::control::ControlFile;
use crate::files::Root;
use crate::layouts::Layouts;
use crate::places::Places;
use crate::server::{Presence, ServerWatch};
use crate::transactions::Transactions;
use crate::transactions::prepared::{self, Prepared};
use crate::wal::Wal;
use crate::{
    DirectoryState, Error, Oid, OutsidePlace, Persistence, TablespaceMapping, Version, files,
};

pub(crate) const DEFAULT_TABLESPACE: Oid = Oid(1663);
pub(crate) const GLOBAL_TABLESPACE: Oid = Oid(1664);

/// Long enough for a server to finish writing a page that we read half of.
const REREAD_PAUSE: Duration = Duration::from_millis(20);

/// An open data directory. Clones share it.
#[derive(Clone, Debug)]
pub struct DataDirectory(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    root: Root,
    version: Version,
    control: ControlFile,
    label: Option<BackupLabel>,
    opened_as: DirectoryState,
    server: ServerWatch,
    places: Places,
    log_end: OnceLock<Option<LogPosition>>,
    transactions: Arc<Transactions>,
}

impl DataDirectory {
    /// Checks that `root` is a directory that we can read rightly.
    pub fn open(root: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(Arc::new(OsFileSystem), root, &[])
    }

    /// The same for a directory among any `files`, whose `tablespaces` may not be where its links lead.
    pub fn open_with(
        files: Arc<dyn ReadFiles>,
        root: impl AsRef<Path>,
        tablespaces: &[TablespaceMapping],
    ) -> Result<Self, Error> {
        let path = root.as_ref().to_owned();
        let root = &Root { files, path };
        let version: Version = read_version(root)?;
        let control: ControlFile = ControlFile::read(root, version)?;
        let label = BackupLabel::read(root)?;
        refuse_incremental_backup(root, label.as_ref())?;

        let server = ServerWatch::default();
        let opened_as = state_of(control.is_shut_down && label.is_none(), server.look(root));
        let consistent = opened_as == DirectoryState::Consistent;
        Ok(Self(Arc::new(Shared {
            transactions: Arc::new(Transactions::open(root, version, &control, consistent)?),
            root: root.clone(),
            version,
            control,
            label,
            opened_as,
            server,
            places: Places::new(root, tablespaces)?,
            log_end: OnceLock::new(),
        })))
    }

    /// The path that it was opened with.
    pub fn root(&self) -> &Path {
        &self.0.root.path
    }

    pub(crate) fn files(&self) -> &Root {
        &self.0.root
    }

    /// The major version of its server.
    pub fn version(&self) -> Version {
        self.0.version
    }

    /// The heap in `main`, one of this directory's files, for `access-heap` to scan and measure.
    pub fn heap(&self, main: RelationFile) -> Heap {
        Heap::new(main, self.0.transactions.clone())
    }

    /// Looks at the directory again. It is consistent only if no server has touched it since it was
    /// opened, so ask after the work.
    pub fn state(&self) -> DirectoryState {
        let is_untouched = || {
            ControlFile::read(self.files(), self.version()).is_ok_and(|now| now == self.0.control)
        };
        let server = self.0.server.look(self.files());
        match self.0.opened_as {
            DirectoryState::Consistent => state_of(is_untouched(), server),
            DirectoryState::NotShutDown if server != Presence::Seen => DirectoryState::NotShutDown,
            _ => state_of(false, server),
        }
    }

    /// The places outside it from which something has been read so far, such as tablespaces.
    pub fn outside_places(&self) -> BTreeSet<OutsidePlace> {
        self.0.places.visited_outside()
    }

    /// The names of the transactions that await `COMMIT PREPARED`, in any database. Unless the cluster is
    /// shut down, those prepared since its last checkpoint are not known.
    pub fn prepared_transactions(&self) -> Result<Vec<String>, Error> {
        let all: Vec<Prepared> = prepared::read_all(self.files(), self.version())?;
        Ok(all.into_iter().map(|prepared| prepared.name).collect())
    }

    /// `settings`, with what this directory dictates: its files, no writing, checksums, segment size and rereading.
    pub fn adapt(&self, mut settings: PoolSettings) -> PoolSettings {
        settings.storage.file_system = Arc::clone(&self.files().files);
        settings.storage.writable = false;
        settings.verify_checksums = self.0.control.has_checksums;
        settings.storage.segment_blocks = self.0.control.segment_blocks;
        if !self.was_consistent() {
            settings.reread_pause = REREAD_PAUSE;
        }
        settings
    }

    pub(crate) fn was_consistent(&self) -> bool {
        self.0.opened_as == DirectoryState::Consistent
    }

    pub(crate) fn awaits_recovery(&self) -> bool {
        self.0.opened_as == DirectoryState::Unrecovered
    }

    pub(crate) fn places(&self) -> &Places {
        &self.0.places
    }

    pub(crate) fn transactions(&self) -> &Arc<Transactions> {
        &self.0.transactions
    }

    /// A fork of the relation at `path`, relative to the root. Outside the directory it may be another
    /// cluster's, so there its pages must not be newer than the WAL. Unlogged pages have no true LSN.
    pub(crate) fn fork(
        &self,
        pool: &BufferPool,
        path: &Path,
        fork: Fork,
        persistence: Persistence,
    ) -> PoolFile {
        let file = pool.open(&self.0.places.resolve(path), fork);
        if self.0.places.visit_file(&fork.path(path))
            && persistence == Persistence::Permanent
            && let Some(end) = self.0.log_end.get_or_init(|| self.find_log_end())
        {
            return file.with_log_end(*end);
        }
        file
    }

    /// The highest LSN that a page can have. `None` if the log may be growing, or is not all here.
    fn find_log_end(&self) -> Option<LogPosition> {
        let control = &self.0.control;
        let checkpoint = match (self.0.opened_as, &self.0.label) {
            (DirectoryState::Consistent, _) => return Some(control.checkpoint.record),
            (DirectoryState::Unrecovered, None) => control.checkpoint,
            // Unlike other tools, pg_basebackup takes either no WAL or all that the pages need.
            (DirectoryState::Unrecovered, Some(label))
                if self.files().has_file(&self.root().join("backup_manifest")) =>
            {
                label.checkpoint().ok()?
            }
            _ => return None,
        };
        let wal = Wal::list(self.files(), self.version(), control).ok()?;
        wal.require(checkpoint).ok()?;
        Some(wal.end().ok()??.max(control.minimum_recovery_point))
    }

    /// Where a database keeps its files in a tablespace, relative to the root.
    pub(crate) fn folder(&self, tablespace: Oid, database: Oid) -> PathBuf {
        match tablespace {
            GLOBAL_TABLESPACE => "global".into(),
            DEFAULT_TABLESPACE => format!("base/{database}").into(),
            _ => self
                .tablespace_folder(tablespace)
                .join(database.to_string()),
        }
    }

    /// Fails if a tablespace was not copied or mounted, which would make its files seem lost.
    pub(crate) fn require_tablespace(&self, tablespace: Oid) -> Result<(), Error> {
        if matches!(tablespace, DEFAULT_TABLESPACE | GLOBAL_TABLESPACE) {
            return Ok(());
        }
        let path: PathBuf = self.0.places.resolve(&self.tablespace_folder(tablespace));
        match self.files().has_directory(&path)? {
            true => Ok(()),
            false => Err(Error::MissingTablespace {
                oid: tablespace.0,
                path,
            }),
        }
    }

    fn tablespace_folder(&self, tablespace: Oid) -> PathBuf {
        let version: Version = self.version();
        format!(
            "pg_tblspc/{tablespace}/PG_{version}_{}",
            version.catalog_version()
        )
        .into()
    }
}

/// A server writes `postmaster.pid` before it first changes the control file, and removes it after it last
/// does. So that file outweighs `is_shut_down`.
fn state_of(is_shut_down: bool, server: Presence) -> DirectoryState {
    match (server, is_shut_down) {
        (Presence::Seen, _) => DirectoryState::Running,
        (Presence::Absent, true) => DirectoryState::Consistent,
        (Presence::Absent | Presence::Elsewhere, false) => DirectoryState::Unrecovered,
        (Presence::Unseen, _) | (Presence::Elsewhere, true) => DirectoryState::NotShutDown,
    }
}

fn read_version(root: &Root) -> Result<Version, Error> {
    let not_one = |reason: &'static str| Error::NotDataDirectory {
        path: root.path.clone(),
        reason,
    };
    match root.files.list(&root.path).map_err(|cause| cause.kind()) {
        Err(io::ErrorKind::NotFound) => return Err(not_one("it does not exist")),
        Err(io::ErrorKind::NotADirectory) => return Err(not_one("it is a file")),
        _ => {}
    }
    let path = root.join("PG_VERSION");
    let has_control_file = || root.has_file(&root.join("global/pg_control"));
    let Some(bytes) = root.read_start(&path, 32)? else {
        if has_control_file() {
            return Err(files::damaged(&path, "it is missing"));
        }
        let names: Vec<String> = root.list(&root.path)?;
        return Err(not_one(
            if names.iter().any(|name| name.starts_with("base.tar")) {
                "it holds a backup in tar format, which must be unpacked first"
            } else if names.iter().any(|name| name == "postgresql.conf") {
                "it has no PG_VERSION; see data_directory in its postgresql.conf"
            } else {
                "it has no PG_VERSION"
            },
        ));
    };
    let text: String = String::from_utf8_lossy(&bytes).trim().to_owned();
    if !text.starts_with(|first: char| first.is_ascii_digit()) && has_control_file() {
        return Err(files::damaged(&path, "it holds no version"));
    }
    text.parse()
        .ok()
        .and_then(Version::from_major)
        .ok_or_else(|| Error::Unsupported {
            path: root.path.clone(),
            found: format!("PostgreSQL version {}", text.escape_debug()),
            supported: "14 to 18".to_owned(),
        })
}

/// An incremental backup lacks most files, and must never pass for a directory of empty tables.
fn refuse_incremental_backup(root: &Root, label: Option<&BackupLabel>) -> Result<(), Error> {
    if label.is_some_and(BackupLabel::is_incremental)
        || root
            .list(&root.join("global"))?
            .iter()
            .any(|name| name.starts_with("INCREMENTAL."))
    {
        return Err(Error::IncrementalBackup {
            path: root.path.clone(),
        });
    }
    Ok(())
}
