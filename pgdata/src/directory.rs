//! A data directory as a whole: what it is, what state it is in, and where its files lie.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use access_common::RelationFile;
use access_heap::Heap;
use rustix::process::Pid;
use storage_readstream::PoolSettings;

use crate::control::ControlFile;
use crate::transactions::Transactions;
use crate::transactions::prepared::{self, Prepared};
use crate::{Error, Oid, Version, files};

const DEFAULT_TABLESPACE: Oid = Oid(1663);
pub(crate) const GLOBAL_TABLESPACE: Oid = Oid(1664);

/// Long enough for a server to finish writing a page that we read half of.
const REREAD_PAUSE: Duration = Duration::from_millis(20);

/// How far a directory's files can be trusted to hold everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DirectoryState {
    /// The server shut down cleanly, so the files hold everything.
    Consistent,
    /// A server is running on these very files. Its latest changes may be only in memory and WAL.
    Running,
    /// A crashed cluster, a snapshot, a base backup or a stopped standby. Changes may be only in
    /// WAL, and pages may be torn.
    Unrecovered,
}

/// An open data directory. Clones share it.
#[derive(Clone, Debug)]
pub struct DataDirectory(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    root: PathBuf,
    version: Version,
    control: ControlFile,
    opened_consistent: bool,
    transactions: Arc<Transactions>,
}

impl DataDirectory {
    /// Checks that `root` is a directory that we can read rightly.
    pub fn open(root: impl AsRef<Path>) -> Result<Self, Error> {
        let root: &Path = root.as_ref();
        let version: Version = read_version(root)?;
        let control: ControlFile = ControlFile::read(root, version)?;
        let backup_label: Option<Vec<u8>> = files::read_start(&root.join("backup_label"), 1 << 16)?;
        refuse_incremental_backup(root, backup_label.as_deref())?;

        let consistent: bool = control.is_shut_down && backup_label.is_none();
        Ok(Self(Arc::new(Shared {
            transactions: Arc::new(Transactions::open(root, version, &control, consistent)?),
            root: root.to_owned(),
            version,
            control,
            opened_consistent: consistent,
        })))
    }

    /// The path that it was opened with.
    pub fn root(&self) -> &Path {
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
            ControlFile::read(self.root(), self.version()).is_ok_and(|now| now == self.0.control)
        };
        if self.0.opened_consistent && is_untouched() {
            DirectoryState::Consistent
        } else if has_live_server(self.root()).unwrap_or(false) {
            DirectoryState::Running
        } else {
            DirectoryState::Unrecovered
        }
    }

    /// The names of the transactions that await `COMMIT PREPARED`, in any database. Unless the cluster is
    /// shut down, those prepared since its last checkpoint are not known.
    pub fn prepared_transactions(&self) -> Result<Vec<String>, Error> {
        let all: Vec<Prepared> = prepared::read_all(self.root(), self.version())?;
        Ok(all.into_iter().map(|prepared| prepared.name).collect())
    }

    /// `settings`, with what this directory dictates: no writing, checksums, segment size and rereading.
    pub fn adapt(&self, mut settings: PoolSettings) -> PoolSettings {
        settings.storage.writable = false;
        settings.verify_checksums = self.0.control.has_checksums;
        settings.storage.segment_blocks = self.0.control.segment_blocks;
        if !self.0.opened_consistent {
            settings.reread_pause = REREAD_PAUSE;
        }
        settings
    }

    pub(crate) fn was_consistent(&self) -> bool {
        self.0.opened_consistent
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
        let path: PathBuf = self.root().join(self.tablespace_folder(tablespace));
        match files::unless_absent(&path, fs::metadata(&path))? {
            Some(_) => Ok(()),
            None => Err(Error::MissingTablespace {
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

fn read_version(root: &Path) -> Result<Version, Error> {
    let not_one = |reason: &'static str| Error::NotDataDirectory {
        path: root.to_owned(),
        reason,
    };
    match files::unless_absent(root, fs::metadata(root))? {
        None => return Err(not_one("it does not exist")),
        Some(metadata) if !metadata.is_dir() => return Err(not_one("it is a file")),
        Some(_) => {}
    }
    let Some(bytes) = files::read_start(&root.join("PG_VERSION"), 32)? else {
        let names: Vec<String> = files::list(root)?;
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
    text.parse()
        .ok()
        .and_then(Version::from_major)
        .ok_or_else(|| Error::Unsupported {
            path: root.to_owned(),
            found: format!("PostgreSQL version {}", text.escape_debug()),
            supported: "14 to 18".to_owned(),
        })
}

/// An incremental backup lacks most files, and must never pass for a directory of empty tables.
fn refuse_incremental_backup(root: &Path, backup_label: Option<&[u8]>) -> Result<(), Error> {
    let label: String = String::from_utf8_lossy(backup_label.unwrap_or_default()).into_owned();
    if label
        .lines()
        .any(|line| line.starts_with("INCREMENTAL FROM LSN"))
        || files::list(&root.join("global"))?
            .iter()
            .any(|name| name.starts_with("INCREMENTAL."))
    {
        return Err(Error::IncrementalBackup {
            path: root.to_owned(),
        });
    }
    Ok(())
}

/// A copy of a running cluster has its `postmaster.pid` too, so the directory named there must be
/// this very one.
fn has_live_server(root: &Path) -> Option<bool> {
    let bytes: Vec<u8> = files::read_start(&root.join("postmaster.pid"), 1 << 13).ok()??;
    let text: String = String::from_utf8_lossy(&bytes).into_owned();
    let mut lines = text.lines();
    // A server in single-user mode writes its process ID negated.
    let process: Pid = Pid::from_raw(lines.next()?.trim().parse::<i32>().ok()?.checked_abs()?)?;
    let identity = |path: &Path| {
        fs::metadata(path)
            .ok()
            .map(|found| (found.dev(), found.ino()))
    };
    let is_here: bool = identity(Path::new(lines.next()?))? == identity(root)?;
    Some(is_here && rustix::process::test_kill_process(process) != Err(rustix::io::Errno::SRCH))
}
