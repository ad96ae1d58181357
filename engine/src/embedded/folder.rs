//! The folder of a Millrace database: recognising it, its format's version, and its lock.
//!
//! The marker file is made first and filled last. Until it holds a whole line, the database was never finished.

use std::ffi::OsString;
use std::io;
use std::num::NonZeroU32;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use storage_bufmgr::{FileNumber, StoreFiles};
use storage_readstream::{Error as StorageError, FileError};
use storage_smgr::{Caching, Fork, LockMode, ReadFile, ReadFiles, StorageSettings, WriteFile};

use super::marker::{FORMAT_VERSION, MARKER, Marker, Unusable};
use super::outcomes::{self, FIRST_OID};
use crate::Error;

/// No marker of this format is longer.
const MARKER_BYTES_MAX: usize = 512;

/// What every PostgreSQL data directory has.
const POSTGRES_MARKER: &str = "PG_VERSION";

/// A database's folder, locked until this is dropped.
#[derive(Debug)]
pub(crate) struct Folder {
    path: PathBuf,
    file_system: Arc<dyn ReadFiles>,
    marker: Arc<dyn ReadFile>,
    /// The same file, if the lock is exclusive. NFS grants that only on a file that is open for writing.
    writable_marker: Option<Arc<dyn WriteFile>>,
    format: Marker,
}

/// Whether `path` holds a Millrace database, its beginning or its remains.
pub(crate) fn is_marked(file_system: &dyn ReadFiles, path: &Path) -> Result<bool, Error> {
    Ok(
        (length_of(file_system, path, MARKER)?.is_some() || has_store(file_system, path))
            && file_system.length(&path.join(POSTGRES_MARKER)).is_err(),
    )
}

/// Whether it holds one that was finished, even if its marker has since been harmed.
pub(crate) fn is_complete(file_system: &dyn ReadFiles, path: &Path) -> Result<bool, Error> {
    if length_of(file_system, path, MARKER)?.is_none() {
        return Ok(has_store(file_system, path));
    }
    let bytes: Vec<u8> = (file_system.open(&path.join(MARKER), Caching::Buffered))
        .and_then(|file| read_marker(&*file))
        .map_err(|cause: io::Error| unreadable(path, cause))?;
    Ok(Marker::parse(&bytes) != Err(Unusable::Unfinished) || was_used(file_system, path))
}

/// Whether it may hold something of a user's. After a crash, that can be in the log alone.
fn was_used(file_system: &dyn ReadFiles, path: &Path) -> bool {
    has_user_files(file_system, path).unwrap_or(false)
        || StoreFiles::has_later_changes(file_system, path).unwrap_or(false)
}

/// Whether the files are there that every database has beside its marker.
fn has_store(file_system: &dyn ReadFiles, path: &Path) -> bool {
    let has = |name: &Path| file_system.length(&path.join(name)).is_ok();
    has(&outcomes::FILE.path())
        && (has(StoreFiles::LOG.as_ref()) || has(StoreFiles::MANIFEST.as_ref()))
}

/// An error that says that one of the files in the folder at `path` is damaged.
fn damage(path: &Path, name: &str, bytes: u64, problem: &'static str) -> Error {
    let path = path.join(name);
    StorageError::from(FileError::Length {
        path,
        bytes,
        problem,
    })
    .into()
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    problem(
        path,
        format_args!("cannot read its file {MARKER:?}: {cause}"),
    )
}

fn unwritable(path: &Path, cause: io::Error) -> Error {
    problem(
        path,
        format_args!("cannot write its file {MARKER:?}: {cause}"),
    )
}

fn read_marker(file: &dyn ReadFile) -> io::Result<Vec<u8>> {
    let mut bytes: Vec<u8> = vec![0; MARKER_BYTES_MAX];
    let length: usize = file.read_fully(&mut bytes, 0)?;
    bytes.truncate(length);
    Ok(bytes)
}

/// `None` only if the file is known to be absent.
fn length_of(file_system: &dyn ReadFiles, folder: &Path, name: &str) -> Result<Option<u64>, Error> {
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
fn has_user_files(file_system: &dyn ReadFiles, path: &Path) -> io::Result<bool> {
    let is_users =
        |name: &OsString| Fork::parse_name(name).is_none_or(|(number, ..)| number >= FIRST_OID);
    Ok(relation_files(file_system, path)?.iter().any(is_users))
}

fn relation_files(file_system: &dyn ReadFiles, path: &Path) -> io::Result<Vec<OsString>> {
    match file_system.list(&path.join(FileNumber::FOLDER)) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        names => names,
    }
}

/// Those of an interrupted creation may have any length, and no recovery mends them.
fn remove_store(file_system: &dyn ReadFiles, path: &Path) -> io::Result<()> {
    let relations = path.join(FileNumber::FOLDER);
    let names = relation_files(file_system, path)?;
    let own = [StoreFiles::LOG, StoreFiles::MANIFEST].map(|name| path.join(name));
    for file in names.iter().map(|name| relations.join(name)).chain(own) {
        match file_system.writer().remove(&file) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            result => result?,
        }
    }
    Ok(())
}

/// Makes the way to a folder durable. Any part of it may be new, if only from an earlier attempt.
fn sync_ancestors(file_system: &dyn ReadFiles, path: &Path) -> io::Result<()> {
    use io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem, Unsupported};
    for ancestor in std::path::absolute(path)?.ancestors().skip(1) {
        match file_system.writer().sync_names(ancestor) {
            // Further up there may be other people's directories, and file systems with nothing to sync.
            Err(cause)
                if matches!(
                    cause.kind(),
                    PermissionDenied | ReadOnlyFilesystem | Unsupported
                ) => {}
            result => result?,
        }
    }
    Ok(())
}

impl Folder {
    pub fn open(
        file_system: &Arc<dyn ReadFiles>,
        path: &Path,
        mode: LockMode,
    ) -> Result<Self, Error> {
        let marker_path = path.join(MARKER);
        let marker = match mode {
            LockMode::Shared => {
                (file_system.open(&marker_path, Caching::Buffered)).map(|it| (it, None))
            }
            LockMode::Exclusive => {
                refuse_postgres(&**file_system, path)?;
                (file_system
                    .writer()
                    .open_writable(&marker_path, Caching::Buffered, false))
                .map(|it| (it.clone() as _, Some(it)))
            }
        };
        let (marker, writable) = marker.map_err(|cause| match (cause.kind(), mode) {
            (io::ErrorKind::NotFound, _) => {
                StorageError::from(FileError::Missing { path: marker_path }).into()
            }
            (_, LockMode::Shared) => unreadable(path, cause),
            (_, LockMode::Exclusive) => unwritable(path, cause),
        })?;
        let mut folder = Self::lock(file_system, path, marker, writable)?;
        folder.format = folder.read_format()?;
        // Its creator may have died before the marker was synced, or have failed to sync it.
        if mode == LockMode::Exclusive && !has_user_files(&**file_system, path).unwrap_or(false) {
            folder.mark_complete()?;
        }
        Ok(folder)
    }

    fn read_format(&self) -> Result<Marker, Error> {
        let (file_system, path) = (&*self.file_system, self.path());
        let bytes = read_marker(&*self.marker).map_err(|cause| unreadable(path, cause))?;
        let damaged = |problem| damage(path, MARKER, bytes.len() as u64, problem);
        let format = Marker::parse(&bytes).map_err(|unusable| match unusable {
            Unusable::Unfinished if was_used(file_system, path) => {
                damaged("and is empty or cut short")
            }
            Unusable::Unfinished => problem(
                path,
                format_args!(
                    "its file {MARKER:?} is empty or cut short; if its creation was interrupted, create it again"
                ),
            ),
            Unusable::Foreign if has_store(file_system, path) => {
                damaged("and does not name a format version")
            }
            Unusable::Foreign => problem(
                path,
                format_args!("its file {MARKER:?} does not name a format version"),
            ),
            Unusable::Newer(reason) => problem(path, format_args!("{reason}; use a newer Millrace")),
        })?;
        // The marker is the last thing that a migration changes.
        if format.version > 1 && !StoreFiles::has_manifest(file_system, path)? {
            return Err(damaged(
                "and names a later format than the log beside it has",
            ));
        }
        Ok(format)
    }

    /// Locks a folder that is absent or empty, or in which a database was begun but not finished.
    pub fn create(storage: &StorageSettings, path: &Path) -> Result<Self, Error> {
        let file_system: &Arc<dyn ReadFiles> = &storage.file_system;
        refuse_postgres(&**file_system, path)?;
        let failure = |cause: io::Error| {
            problem(
                path,
                format_args!("cannot create a database there: {cause}"),
            )
        };
        file_system
            .writer()
            .create_directory(path)
            .map_err(failure)?;
        let names: Vec<OsString> = file_system.list(path).map_err(failure)?;
        // The root of a file system always has `lost+found`.
        if names.iter().any(|name| name != "lost+found")
            && length_of(&**file_system, path, MARKER)?.is_none()
        {
            return Err(problem(
                path,
                "it is not empty; a new database needs an empty folder",
            ));
        }
        let marker =
            (file_system
                .writer()
                .open_writable(&path.join(MARKER), Caching::Buffered, true))
            .map_err(failure)?;
        let mut folder: Self = Self::lock(file_system, path, marker.clone(), Some(marker))?;
        folder.format.segment_blocks = storage.segment_blocks;
        if is_complete(&**file_system, path)?
            || has_user_files(&**file_system, path).map_err(failure)?
        {
            return Err(problem(path, "it holds a database already"));
        }
        file_system
            .writer()
            .copy_access(path, path)
            .map_err(failure)?;
        remove_store(&**file_system, path).map_err(failure)?;
        file_system.writer().sync_names(path).map_err(failure)?;
        sync_ancestors(&**file_system, path).map_err(failure)?;
        Ok(folder)
    }

    fn lock(
        file_system: &Arc<dyn ReadFiles>,
        path: &Path,
        marker: Arc<dyn ReadFile>,
        writable_marker: Option<Arc<dyn WriteFile>>,
    ) -> Result<Self, Error> {
        let mode = (writable_marker.as_ref()).map_or(LockMode::Shared, |_| LockMode::Exclusive);
        let is_locked = (marker.acquire_soon(mode))
            .map_err(|cause| problem(path, format_args!("cannot lock it: {cause}")))?;
        let path = path.to_owned();
        if !is_locked {
            return Err(Error::InUse { path });
        }
        Ok(Self {
            path,
            file_system: Arc::clone(file_system),
            marker,
            format: Marker::default(),
            writable_marker,
        })
    }

    /// Declares the database finished, durably.
    pub fn mark_complete(&self) -> Result<(), Error> {
        let marker = (self.writable_marker.as_ref()).expect("only a writer completes a database");
        (marker.write_fully(self.format.to_string().as_bytes(), 0))
            .and_then(|()| marker.sync())
            .map_err(|cause| unwritable(&self.path, cause))
    }

    /// Ends a migration, once the other files are in the present format.
    pub fn mark_migrated(&mut self) -> Result<(), Error> {
        match std::mem::replace(&mut self.format.version, FORMAT_VERSION) {
            FORMAT_VERSION => Ok(()),
            _ => self.mark_complete(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn segment_blocks(&self) -> NonZeroU32 {
        self.format.segment_blocks
    }

    pub fn is_writable(&self) -> bool {
        self.writable_marker.is_some()
    }
}

/// Nothing is ever written in a PostgreSQL directory or a backup, or anywhere below one.
fn refuse_postgres(file_system: &dyn ReadFiles, path: &Path) -> Result<(), Error> {
    if pgbackup::is_in_object_store(path) {
        return Err(problem(
            path,
            "a Millrace database cannot be in an object store",
        ));
    }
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
        if pgbackup::is_part_of_backup(file_system, folder) {
            return Err(problem(
                path,
                format_args!("{folder:?} is a backup, in which nothing is written"),
            ));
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
