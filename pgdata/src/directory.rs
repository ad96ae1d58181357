//! A data directory as a whole: what it is, what state it is in, and where its files lie.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use access_common::RelationFile;
use access_heap::Heap;
use pgbackup::{Backup, BackupKind};
use pgwal::Locator;
use storage_readstream::{BufferPool, Fork, OsFileSystem, PoolFile, PoolSettings, ReadFiles};

use crate::backup_label::BackupLabel;
use crate::control::ControlFile;
use crate::files::Root;
use crate::places::{DEFAULT_TABLESPACE, GLOBAL_TABLESPACE, Places};
use crate::recovery::{self, Recovered, Source};
use crate::server::{Presence, ServerWatch};
use crate::transactions::Transactions;
use crate::{
    DirectoryState, Drift, Error, Moment, Oid, OutsidePlace, Persistence, RecoveryOptions,
    TablespaceMapping, Version, backups, files,
};

/// Long enough for a server to finish writing a page that we read half of.
const REREAD_PAUSE: Duration = Duration::from_millis(20);

/// An open data directory. Clones share it.
#[derive(Clone, Debug)]
pub struct DataDirectory(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    /// The files as they lie.
    source: Source,
    /// The same as recovery leaves them.
    root: Root,
    version: Version,
    server: ServerWatch,
    recovered: Recovered,
    backup: Option<Backup>,
}

impl DataDirectory {
    /// Checks that `root` is a directory or a backup that we can read rightly, and replays its WAL if it is not shut down.
    pub fn open(root: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(
            Arc::new(OsFileSystem),
            root,
            &[],
            &RecoveryOptions::default(),
        )
    }

    /// The same for a directory among any `files`, whose `tablespaces` may not be where its links lead.
    pub fn open_with(
        files: Arc<dyn ReadFiles>,
        root: impl AsRef<Path>,
        tablespaces: &[TablespaceMapping],
        options: &RecoveryOptions,
    ) -> Result<Self, Error> {
        let path = root.as_ref();
        let others = options
            .archives
            .iter()
            .chain(&options.backup.priors)
            .map(AsRef::as_ref);
        let files = backups::reach(
            files,
            others
                .chain(tablespaces.iter().map(|it| it.folder()))
                .chain([path]),
        )?;
        let mut opened = None;
        for candidate in backups::candidates(&files, path, options)? {
            let backup =
                Backup::open(files.clone(), path, &candidate).map_err(backups::backup_error)?;
            let (files, path) =
                (backup.as_ref()).map_or((&files, path), |it| (it.files(), it.root()));
            let root = Root {
                files: files.clone(),
                path: path.to_owned(),
            };
            if !matches!(
                opened.insert(Self::open_root(root, backup, tablespaces, options)),
                Err(Error::Target(_))
            ) {
                break;
            }
        }
        opened.expect("there is a candidate")
    }

    fn open_root(
        root: Root,
        backup: Option<Backup>,
        tablespaces: &[TablespaceMapping],
        options: &RecoveryOptions,
    ) -> Result<Self, Error> {
        let version = read_version(&root)?;
        let server = ServerWatch::default();
        let mut source = Source {
            control: ControlFile::read(&root, version)?,
            label: BackupLabel::read(&root)?,
            server: server.look(&root),
            places: Arc::new(Places::new(&root, version, tablespaces)?),
            options: options.clone(),
            version,
            root,
        };
        refuse_incremental_backup(&source.root)?;
        if let Some(backup) = &backup {
            (source.places.mapped_tablespaces())
                .try_for_each(|(oid, folder)| backup.move_tablespace(oid.0, folder))
                .map_err(backups::backup_error)?;
        }
        let recovered = recovery::run(&mut source)?;
        if let Some(lost) = (recovered.lost_wal.as_ref()).filter(|_| !options.allow_inconsistent) {
            return Err(lost.to_error());
        }
        let mut root = source.root.clone();
        if let Some(view) = &recovered.view {
            root.files = Arc::new(view.clone());
        }
        Ok(Self(Arc::new(Shared {
            source,
            root,
            version,
            server,
            recovered,
            backup,
        })))
    }

    /// The backup that it is read from, if it is one.
    pub fn backup(&self) -> Option<&Backup> {
        self.0.backup.as_ref()
    }

    /// An object store has no empty folders, unless they are in an archive.
    pub(crate) fn keeps_empty_folders(&self) -> bool {
        !pgbackup::is_in_object_store(self.root())
            || (self.backup())
                .is_some_and(|it| matches!(it.kind(), BackupKind::Tar | BackupKind::PgBackRest(_)))
    }

    /// The path that it was opened with, or the [root](Backup::root) of its backup.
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
        Heap::new(main, self.transactions().clone())
    }

    /// Looks at the directory again, since a server may have been started on it. So ask after the work.
    pub fn state(&self) -> DirectoryState {
        let (source, recovered) = (&self.0.source, &self.0.recovered);
        let is_untouched = || {
            // A server writes `postmaster.pid` before it first changes the control file.
            self.0.server.look(&source.root) == source.server
                && ControlFile::read(&source.root, self.version())
                    .is_ok_and(|now| now == source.control)
        };
        match recovered.follower() {
            _ if recovered.lost_wal.is_some() => DirectoryState::Unrecovered,
            Some(later) if source.server == Presence::Seen || later.has_advanced() => {
                DirectoryState::Running
            }
            _ if is_untouched() => DirectoryState::Consistent,
            Some(_) => DirectoryState::Running,
            None => DirectoryState::Disturbed,
        }
    }

    /// What it is, and which moment of it is being read.
    pub fn moment(&self) -> &Moment {
        &self.0.recovered.moment
    }

    /// What is wrong with its WAL, if it is [unrecovered](DirectoryState::Unrecovered).
    pub fn lost_wal(&self) -> Option<Error> {
        self.0
            .recovered
            .lost_wal
            .as_ref()
            .map(|lost| lost.to_error())
    }

    /// The places outside it from which something has been read so far, such as tablespaces.
    pub fn outside_places(&self) -> BTreeSet<OutsidePlace> {
        self.places().visited_outside()
    }

    /// The names of the transactions that await `COMMIT PREPARED`, in any database.
    pub fn prepared_transactions(&self) -> Result<Vec<String>, Error> {
        Ok(self
            .transactions()
            .prepared()
            .map(|it| it.name.clone())
            .collect())
    }

    /// `settings`, with what this directory dictates: its files, no writing, checksums, segment size and rereading.
    pub fn adapt(&self, mut settings: PoolSettings) -> PoolSettings {
        settings.storage.file_system = Arc::clone(&self.files().files);
        settings.storage.writable = false;
        settings.verify_checksums = self.0.source.control.has_checksums;
        settings.storage.segment_blocks = self.0.source.control.segment_blocks;
        if self.0.source.server != Presence::Absent {
            settings.reread_pause = REREAD_PAUSE;
        }
        settings
    }

    /// Whether its files are all of one moment, for as long as no server is started on them.
    pub(crate) fn is_settled(&self) -> bool {
        self.0.recovered.lost_wal.is_none()
    }

    pub(crate) fn source(&self) -> &Source {
        &self.0.source
    }

    pub(crate) fn recovered(&self) -> &Recovered {
        &self.0.recovered
    }

    pub(crate) fn places(&self) -> &Places {
        &self.0.source.places
    }

    pub(crate) fn transactions(&self) -> &Arc<Transactions> {
        &self.0.recovered.transactions
    }

    /// How the WAL names the relation at `path`, relative to the root.
    pub(crate) fn locator(&self, path: &Path) -> Option<Locator> {
        Some(Locator {
            folder: self
                .places()
                .folder_at(self.places().resolve(path).parent()?)?,
            number: Fork::parse_name(path.file_name()?)?.0,
        })
    }

    /// That of the relation at `path`.
    pub(crate) fn drift(&self, path: &Path) -> Drift {
        (self.0.recovered.follower())
            .map_or(Drift::None, |later| later.drift(|| self.locator(path)))
    }

    /// A fork of the relation at `path`, relative to the root. Its pages must not be newer than the WAL: if they
    /// are, either WAL is lost or, outside the directory, they are another cluster's. Unlogged pages have no true LSN.
    pub(crate) fn fork(
        &self,
        pool: &BufferPool,
        path: &Path,
        fork: Fork,
        persistence: Persistence,
    ) -> PoolFile {
        let file = pool.open(&self.places().resolve(path), fork);
        let (recovered, end) = (&self.0.recovered, self.moment().position);
        let is_outside = self.places().visit_file(&fork.path(path));
        match &recovered.view {
            _ if persistence != Persistence::Permanent || !self.is_settled() => file,
            _ if recovered.follower().is_some() => file,
            _ if is_outside => file.with_log_end(end),
            Some(_) => file.with_own_log_end(end),
            None => file,
        }
    }

    /// Fails if a tablespace was not copied or mounted, which would make its files seem lost.
    pub(crate) fn require_tablespace(&self, tablespace: Oid) -> Result<(), Error> {
        if matches!(tablespace, DEFAULT_TABLESPACE | GLOBAL_TABLESPACE) {
            return Ok(());
        }
        let path: PathBuf = self
            .places()
            .resolve(&self.places().tablespace_folder(tablespace));
        match self.files().has_directory(&path)? {
            true => Ok(()),
            false => Err(Error::MissingTablespace {
                oid: tablespace.0,
                path,
            }),
        }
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
            if names.iter().any(|name| name == "postgresql.conf") {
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

/// Without its label, nothing says what an incremental backup builds on. It must not pass for a directory of empty tables.
fn refuse_incremental_backup(root: &Root) -> Result<(), Error> {
    match (root.list(&root.join("global"))?.iter()).any(|name| name.starts_with("INCREMENTAL.")) {
        true => Err(files::damaged(
            &root.join("backup_label"),
            "an incremental backup needs the one that it was taken with",
        )),
        false => Ok(()),
    }
}
