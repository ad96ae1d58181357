//! Where a page or an export is written, which is never in a database's folders.

use std::fs::{self, DirBuilder, DirEntry, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use engine::backup::{OsFileSystem, is_part_of_backup};
use tempfile::NamedTempFile;

use crate::console::Failure;

/// As many symbolic links in a row as Linux follows.
const LINKS_MAX: usize = 40;

/// What gives away a data directory, and the `global` and `pg_wal` folders that may lie outside it.
const MARKERS: [&str; 3] = ["PG_VERSION", "pg_control", "archive_status"];

/// A file that may be written.
#[derive(Debug)]
pub struct Destination {
    given: PathBuf,
    /// With no link left in it.
    real: PathBuf,
}

impl Destination {
    /// Checks `path` before any work is done. `source` is the directory that is to be read.
    pub fn vet(path: &Path, source: &Path) -> Result<Self, Failure> {
        let real: PathBuf = vet(path, source).map_err(|cause: io::Error| failure(path, cause))?;
        Ok(Self {
            given: path.to_owned(),
            real,
        })
    }

    /// Replaces the file in one step, so that nobody sees half a page, and so that nothing is written
    /// through a hard link to some other file.
    ///
    /// The page names what a private directory holds, so a new file is for its owner alone.
    pub fn write(&self, page: &str) -> Result<(), Failure> {
        let write = || -> io::Result<()> {
            let mut file: NamedTempFile = tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o600))
                .tempfile_in(folder_of(&self.real))?;
            if let Ok(old) = fs::metadata(&self.real) {
                inherit_access(file.as_file(), &old)?;
            }
            file.as_file_mut().write_all(page.as_bytes())?;
            file.persist(&self.real)?;
            Ok(())
        };
        write().map_err(|cause: io::Error| failure(&self.given, cause))
    }
}

/// Lets those read `file` who could read the one that it replaces, and no others.
fn inherit_access(file: &File, old: &Metadata) -> io::Result<()> {
    const GROUP_BITS: u32 = 0o070;
    // Only root can give a file away.
    let kept = fchown(file, Some(old.uid()), Some(old.gid()))
        .or_else(|_| fchown(file, None, Some(old.gid())));
    let mode = if kept.is_ok() {
        old.mode()
    } else {
        old.mode() & !GROUP_BITS
    };
    file.set_permissions(Permissions::from_mode(mode & 0o777))
}

fn failure(path: &Path, cause: io::Error) -> Failure {
    Failure::Page {
        path: path.to_owned(),
        cause,
    }
}

fn vet(path: &Path, source: &Path) -> io::Result<PathBuf> {
    let is_special: bool = fs::metadata(path).is_ok_and(|found: Metadata| !found.is_file());
    if is_special || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(io::Error::other("it is not a regular file"));
    }
    let real: PathBuf = resolve(path)?;
    require_outside(folder_of(&real), source)?;
    // Finds out now, not after an hour's reading, that the folder is read-only.
    tempfile::tempfile_in(folder_of(&real))?;
    Ok(real)
}

/// Makes a folder, and those above it, for their owner alone. Returns its path without links.
pub fn create_folder(path: &Path, source: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let mut real = PathBuf::new();
    // Step by step, since `..` after a new folder may lead anywhere.
    for step in path.components() {
        if !real.join(step).try_exists()? {
            require_outside(&real, source)?;
            // Another part of the same export may be quicker.
            DirBuilder::new()
                .mode(0o700)
                .recursive(true)
                .create(real.join(step))?;
        }
        real = real.join(step).canonicalize()?;
    }
    require_outside(&real, source).map(|()| real)
}

/// `folder` has no links in it.
fn require_outside(folder: &Path, source: &Path) -> io::Result<()> {
    let source = source.canonicalize().ok();
    match folder
        .ancestors()
        .find(|&it| Some(it) == source.as_deref() || is_postgres(it))
    {
        Some(forbidden) => Err(io::Error::other(format!(
            "it would be inside {forbidden:?}, which is or belongs to a data directory or a backup; choose a place outside it"
        ))),
        None => Ok(()),
    }
}

/// Where `path` leads. Unlike `canonicalize`, this follows a link to a file that is not there yet.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path: PathBuf = std::path::absolute(path)?;
    for _ in 0..LINKS_MAX {
        let folder: PathBuf = folder_of(&path).canonicalize()?;
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok(folder.join(path.file_name().ok_or(io::ErrorKind::NotFound)?)),
        }
    }
    Err(io::Error::other("its symbolic links go round in a circle"))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn is_postgres(folder: &Path) -> bool {
    let mut children = fs::read_dir(folder).into_iter().flatten().flatten();
    (MARKERS.iter()).any(|marker: &&str| folder.join(marker).exists())
        || is_part_of_backup(&OsFileSystem, folder)
        || children.any(|child: DirEntry| is_in_tablespace(&child.file_name().to_string_lossy()))
}

/// A tablespace holds a folder like `PG_18_202506291` for each cluster that uses it.
fn is_in_tablespace(name: &str) -> bool {
    let versions: Option<(&str, &str)> =
        (name.strip_prefix("PG_")).and_then(|rest: &str| rest.split_once('_'));
    versions.is_some_and(|(major, catalog): (&str, &str)| {
        major.parse::<f32>().is_ok() && catalog.len() == 9 && catalog.parse::<u32>().is_ok()
    })
}
