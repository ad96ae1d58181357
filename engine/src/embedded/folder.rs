//! The folder of a Millrace database: recognising it, its format's version, and its lock.
//!
//! The marker file is made first and filled last. While it is empty, the database was never finished.

use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use storage_readstream::FileNumber;
use storage_smgr::{Caching, File, FileSystem, Fork, LockMode};

use super::outcomes::FIRST_OID;
use crate::Error;

const MARKER: &str = "millrace";

/// The format that this release writes.
const FORMAT_VERSION: u32 = 1;

/// What every PostgreSQL data directory has.
const POSTGRES_MARKER: &str = "PG_VERSION";

/// A process that is ending, or one between `fork` and `exec`, holds a lock for a moment longer.
const LOCK_ATTEMPTS: u32 = 20;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

/// A database's folder, locked until this is dropped.
#[derive(Debug)]
pub(crate) struct Folder {
    path: PathBuf,
    file_system: Arc<dyn FileSystem>,
    marker: Arc<dyn File>,
    mode: LockMode,
}

/// Whether `path` holds a Millrace database, or the beginning of one.
pub(crate) fn is_marked(file_system: &dyn FileSystem, path: &Path) -> bool {
    file_system.length(&path.join(MARKER)).is_ok()
        && file_system.length(&path.join(POSTGRES_MARKER)).is_err()
}

/// Whether it holds a whole one.
pub(crate) fn is_complete(file_system: &dyn FileSystem, path: &Path) -> Result<bool, Error> {
    Ok(length_of(file_system, path, MARKER)?.is_some_and(|bytes| bytes > 0))
}

/// `None` only if the file is known to be absent.
fn length_of(
    file_system: &dyn FileSystem,
    folder: &Path,
    name: &str,
) -> Result<Option<u64>, Error> {
    match file_system.length(&folder.join(name)) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(cause)
            if matches!(
                cause.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            Ok(None)
        }
        Err(cause) => Err(problem(
            folder,
            format_args!("cannot look for its file {name:?}: {cause}"),
        )),
    }
}

/// Whether a user has created anything there, whatever the marker says.
fn has_user_files(file_system: &dyn FileSystem, path: &Path) -> io::Result<bool> {
    let is_users =
        |name: &OsString| Fork::parse_name(name).is_none_or(|(number, ..)| number >= FIRST_OID);
    match file_system.list(&path.join(FileNumber::FOLDER)) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
        names => Ok(names?.iter().any(is_users)),
    }
}

impl Folder {
    pub fn open(
        file_system: &Arc<dyn FileSystem>,
        path: &Path,
        mode: LockMode,
    ) -> Result<Self, Error> {
        let marker: Arc<dyn File> = (file_system.open(&path.join(MARKER), Caching::Buffered))
            .map_err(|cause| {
                problem(
                    path,
                    format_args!("cannot read its file {MARKER:?}: {cause}"),
                )
            })?;
        let folder: Self = Self::lock(file_system, path, marker, mode)?;
        folder.check_version()?;
        if mode == LockMode::Exclusive {
            refuse_postgres(&**file_system, path)?;
        }
        Ok(folder)
    }

    /// Locks a folder that is absent or empty, or in which a database was begun but not finished.
    pub fn create(file_system: &Arc<dyn FileSystem>, path: &Path) -> Result<Self, Error> {
        refuse_postgres(&**file_system, path)?;
        let failure = |cause: io::Error| {
            problem(
                path,
                format_args!("cannot create a database there: {cause}"),
            )
        };
        file_system.create_directory(path).map_err(failure)?;
        let names: Vec<OsString> = file_system.list(path).map_err(failure)?;
        // The root of a file system always has `lost+found`.
        if !is_marked(&**file_system, path) && names.iter().any(|name| name != "lost+found") {
            return Err(problem(
                path,
                "it is not empty; a new database needs an empty folder",
            ));
        }
        let marker: Arc<dyn File> =
            (file_system.open_writable(&path.join(MARKER), Caching::Buffered, true))
                .map_err(failure)?;
        let folder: Self = Self::lock(file_system, path, marker, LockMode::Exclusive)?;
        if is_complete(&**file_system, path)?
            || has_user_files(&**file_system, path).map_err(failure)?
        {
            return Err(problem(path, "it holds a database already"));
        }
        file_system.sync_directory(path).map_err(failure)?;
        Ok(folder)
    }

    fn lock(
        file_system: &Arc<dyn FileSystem>,
        path: &Path,
        marker: Arc<dyn File>,
        mode: LockMode,
    ) -> Result<Self, Error> {
        for _ in 0..LOCK_ATTEMPTS {
            if (marker.acquire(mode))
                .map_err(|cause| problem(path, format_args!("cannot lock it: {cause}")))?
            {
                return Ok(Self {
                    path: path.to_owned(),
                    file_system: Arc::clone(file_system),
                    marker,
                    mode,
                });
            }
            std::thread::sleep(LOCK_PAUSE);
        }
        let path: PathBuf = path.to_owned();
        Err(Error::InUse { path })
    }

    fn check_version(&self) -> Result<(), Error> {
        let mut bytes: [u8; 64] = [0; 64];
        let length: usize = (self.marker.read_fully(&mut bytes, 0)).map_err(|cause| {
            problem(
                &self.path,
                format_args!("cannot read its file {MARKER:?}: {cause}"),
            )
        })?;
        let version: Option<u64> = (String::from_utf8_lossy(&bytes[..length]).lines().next())
            .and_then(|line: &str| line.strip_prefix(MARKER)?.trim().parse().ok());
        let reason: String = match version {
            Some(version) if version == FORMAT_VERSION.into() => return Ok(()),
            Some(version @ 1..) => format!(
                "it has format version {version}, and this release reads up to {FORMAT_VERSION}; use a newer Millrace"
            ),
            _ if length == 0 => format!(
                "its file {MARKER:?} is empty; if its creation was interrupted, create it again"
            ),
            _ => format!("its file {MARKER:?} does not name a format version"),
        };
        Err(problem(&self.path, reason))
    }

    /// Declares the database finished, durably.
    pub fn mark_complete(&self) -> Result<(), Error> {
        let text: String = format!("{MARKER} {FORMAT_VERSION}\n");
        (self.marker.write_fully(text.as_bytes(), 0))
            .and_then(|()| self.marker.sync())
            .and_then(|()| self.file_system.sync_directory(&self.path.join("..")))
            .map_err(|cause| {
                problem(
                    &self.path,
                    format_args!("cannot write its file {MARKER:?}: {cause}"),
                )
            })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_writable(&self) -> bool {
        self.mode == LockMode::Exclusive
    }
}

/// Nothing is ever written in a PostgreSQL directory, or anywhere below one.
fn refuse_postgres(file_system: &dyn FileSystem, path: &Path) -> Result<(), Error> {
    // A link or a `..` may lead in from elsewhere, also after a part that has yet to be made.
    let mut resolved: PathBuf = PathBuf::new();
    for part in std::path::absolute(path)
        .as_deref()
        .unwrap_or(path)
        .components()
    {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            _ => resolved.push(part),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    // Each of a cluster's databases has the file too, so the search starts from the top.
    let folders: Vec<&Path> = resolved.ancestors().collect();
    for folder in folders.into_iter().rev() {
        if length_of(file_system, folder, POSTGRES_MARKER)?.is_some() {
            return Err(Error::PostgresIsReadOnly {
                path: folder.to_owned(),
            });
        }
    }
    Ok(())
}

pub(crate) fn problem(path: &Path, reason: impl ToString) -> Error {
    Error::Folder {
        path: path.to_owned(),
        reason: reason.to_string(),
    }
}
