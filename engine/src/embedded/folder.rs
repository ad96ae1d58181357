//! The folder of a Millrace database: recognising it, its format's version, and its lock.
//!
//! The marker file is made first and filled last. Until it holds a whole line, the database was never finished.

use std::ffi::OsString;
use std::io;
use std::num::NonZeroU32;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use storage_readstream::FileNumber;
use storage_smgr::{Caching, File, FileSystem, Fork, LockMode, StorageSettings};

use super::marker::{MARKER, Marker};
use super::outcomes::FIRST_OID;
use crate::Error;

/// No marker of this format is longer.
const MARKER_BYTES_MAX: usize = 512;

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
    format: Marker,
    mode: LockMode,
}

/// Whether `path` holds a Millrace database, or the beginning of one.
pub(crate) fn is_marked(file_system: &dyn FileSystem, path: &Path) -> Result<bool, Error> {
    Ok(length_of(file_system, path, MARKER)?.is_some()
        && file_system.length(&path.join(POSTGRES_MARKER)).is_err())
}

/// Whether it holds a whole one.
pub(crate) fn is_complete(file_system: &dyn FileSystem, path: &Path) -> Result<bool, Error> {
    if length_of(file_system, path, MARKER)?.is_none() {
        return Ok(false);
    }
    let bytes: Vec<u8> = (file_system.open(&path.join(MARKER), Caching::Buffered))
        .and_then(|file: Arc<dyn File>| read_marker(&*file))
        .map_err(|cause: io::Error| unreadable(path, cause))?;
    Ok(Marker::parse(&bytes) != Ok(None))
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    problem(
        path,
        format_args!("cannot read its file {MARKER:?}: {cause}"),
    )
}

fn read_marker(file: &dyn File) -> io::Result<Vec<u8>> {
    let mut bytes: Vec<u8> = vec![0; MARKER_BYTES_MAX];
    let length: usize = file.read_fully(&mut bytes, 0)?;
    bytes.truncate(length);
    Ok(bytes)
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
    Ok(relation_files(file_system, path)?.iter().any(is_users))
}

fn relation_files(file_system: &dyn FileSystem, path: &Path) -> io::Result<Vec<OsString>> {
    match file_system.list(&path.join(FileNumber::FOLDER)) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        names => names,
    }
}

/// Those of an interrupted creation may have any length, and no recovery mends them.
fn remove_relation_files(file_system: &dyn FileSystem, path: &Path) -> io::Result<()> {
    let folder: PathBuf = path.join(FileNumber::FOLDER);
    (relation_files(file_system, path)?.iter())
        .try_for_each(|name: &OsString| file_system.remove(&folder.join(name)))
}

/// Makes the way to a folder durable. Any part of it may be new, if only from an earlier attempt.
fn sync_ancestors(file_system: &dyn FileSystem, path: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem, Unsupported};
    for ancestor in std::path::absolute(path)?.ancestors().skip(1) {
        match file_system.sync_directory(ancestor) {
            // Further up there may be other people's directories, and file systems with nothing to sync.
            Err(cause)
                if matches!(
                    cause.kind(),
                    PermissionDenied | InvalidInput | ReadOnlyFilesystem | Unsupported
                ) => {}
            result => result?,
        }
    }
    Ok(())
}

impl Folder {
    pub fn open(
        file_system: &Arc<dyn FileSystem>,
        path: &Path,
        mode: LockMode,
    ) -> Result<Self, Error> {
        let marker: Arc<dyn File> = (file_system.open(&path.join(MARKER), Caching::Buffered))
            .map_err(|cause: io::Error| unreadable(path, cause))?;
        let mut folder: Self = Self::lock(file_system, path, marker, mode)?;
        let unfinished = || {
            let advice: &str = "if its creation was interrupted, create it again";
            problem(
                path,
                format_args!("its file {MARKER:?} is empty or cut short; {advice}"),
            )
        };
        let bytes: Vec<u8> =
            read_marker(&*folder.marker).map_err(|cause: io::Error| unreadable(path, cause))?;
        folder.format = (Marker::parse(&bytes).map_err(|reason: String| problem(path, reason))?)
            .ok_or_else(unfinished)?;
        if mode == LockMode::Exclusive {
            refuse_postgres(&**file_system, path)?;
            // Its creator may have died before the marker was synced, or have failed to sync it.
            if !has_user_files(&**file_system, path).unwrap_or(false) {
                folder.mark_complete()?;
            }
        }
        Ok(folder)
    }

    /// Locks a folder that is absent or empty, or in which a database was begun but not finished.
    pub fn create(storage: &StorageSettings, path: &Path) -> Result<Self, Error> {
        let file_system: &Arc<dyn FileSystem> = &storage.file_system;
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
        if names.iter().any(|name| name != "lost+found") && !is_marked(&**file_system, path)? {
            return Err(problem(
                path,
                "it is not empty; a new database needs an empty folder",
            ));
        }
        let marker: Arc<dyn File> =
            (file_system.open_writable(&path.join(MARKER), Caching::Buffered, true))
                .map_err(failure)?;
        let mut folder: Self = Self::lock(file_system, path, marker, LockMode::Exclusive)?;
        folder.format.segment_blocks = storage.segment_blocks;
        if is_complete(&**file_system, path)?
            || has_user_files(&**file_system, path).map_err(failure)?
        {
            return Err(problem(path, "it holds a database already"));
        }
        remove_relation_files(&**file_system, path).map_err(failure)?;
        file_system.sync_directory(path).map_err(failure)?;
        sync_ancestors(&**file_system, path).map_err(failure)?;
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
                    format: Marker::default(),
                    mode,
                });
            }
            std::thread::sleep(LOCK_PAUSE);
        }
        let path: PathBuf = path.to_owned();
        Err(Error::InUse { path })
    }

    /// Declares the database finished, durably.
    pub fn mark_complete(&self) -> Result<(), Error> {
        let text: String = self.format.to_string();
        (self
            .file_system
            .open_writable(&self.path.join(MARKER), Caching::Buffered, false))
        .and_then(|file: Arc<dyn File>| {
            file.write_fully(text.as_bytes(), 0)
                .and_then(|()| file.sync())
        })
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

    pub fn segment_blocks(&self) -> NonZeroU32 {
        self.format.segment_blocks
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
