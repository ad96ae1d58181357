//! A backup's files, held against its manifest as they are used.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, IoSliceMut};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use storage_smgr::{Caching, ReadFile, ReadFiles};

use super::checksum::Pieces;
use super::{Algorithm, Listed, Manifest};
use crate::BackupOptions;
use crate::error::{invalid, unless_absent};
use crate::files::{Folder, Slice};

/// Files of which none can be lost or cut without an error for whoever uses it.
#[derive(Debug)]
pub(crate) struct Verified {
    pub(super) stored: Folder,
    pub(super) manifest: Option<Manifest>,
    will_verify: bool,
    /// Each tablespace that is elsewhere: its path in the data directory, and its folder.
    moved: RwLock<Vec<(PathBuf, PathBuf)>>,
    /// The files that have been opened.
    pub(super) opened: Mutex<BTreeMap<PathBuf, Arc<Mutex<Knowledge>>>>,
}

/// What has been learnt of a file's checksum.
#[derive(Debug, Default)]
pub(super) struct Knowledge {
    pieces: Pieces,
    matches: Option<bool>,
}

impl Verified {
    pub fn new(stored: Folder, manifest: Option<Manifest>, options: &BackupOptions) -> Self {
        Self {
            stored,
            manifest,
            will_verify: options.will_verify,
            moved: RwLock::default(),
            opened: Mutex::default(),
        }
    }

    pub fn folder(self: &Arc<Self>) -> Folder {
        Folder::new(self.clone(), &self.stored.path)
    }

    pub fn move_tablespace(&self, oid: u32, folder: &Path) {
        self.moved
            .write()
            .push((format!("pg_tblspc/{oid}").into(), folder.to_owned()));
    }

    /// Where a file of the data directory is.
    pub(super) fn resolve(&self, relative: &Path) -> PathBuf {
        let moved = |(place, folder): &(PathBuf, PathBuf)| {
            Some(folder.join(relative.strip_prefix(place).ok()?))
        };
        (self.moved.read().iter().find_map(moved)).unwrap_or_else(|| self.stored.join(relative))
    }

    /// The manifest's entry for the file at `path`.
    fn listed(&self, path: &Path) -> Option<(&PathBuf, &Listed)> {
        let moved = |(place, folder): &(PathBuf, PathBuf)| {
            Some(place.join(path.strip_prefix(folder).ok()?))
        };
        let moved = self.moved.read().iter().find_map(moved);
        let relative = moved
            .as_deref()
            .or(path.strip_prefix(&self.stored.path).ok())?;
        self.manifest.as_ref()?.files.get_key_value(relative)
    }

    /// Fails unless the file at `path` is there, with the right length.
    pub(super) fn require_length(&self, path: &Path, listed: &Listed) -> io::Result<u64> {
        match unless_absent(self.stored.files.length(path))? {
            Some(length) if length == listed.length => Ok(length),
            Some(length) => Err(invalid(format_args!(
                "it is {length} bytes long, but the backup's manifest says {}",
                listed.length
            ))),
            None => Err(invalid("it is missing, but the backup's manifest lists it")),
        }
    }

    /// Whether the file has the checksum that is listed, if one is. It is worked out only once.
    pub(super) fn matches(
        &self,
        path: &Path,
        listed: &Listed,
        knowledge: &mut Knowledge,
    ) -> io::Result<bool> {
        if let (None, Some(checksum)) = (knowledge.matches, &listed.checksum) {
            let file = Slice::new(
                self.stored.files.open(path, Caching::Buffered)?,
                0,
                listed.length,
            );
            knowledge.matches =
                Some(checksum.matches(&file, &std::mem::take(&mut knowledge.pieces))?);
        }
        Ok(knowledge.matches != Some(false))
    }
}

pub(super) fn mismatch() -> io::Error {
    invalid("it does not have the checksum that the backup's manifest gives")
}

impl ReadFiles for Verified {
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn ReadFile>> {
        let Some((relative, listed)) = self.listed(path) else {
            return self.stored.files.open(path, caching);
        };
        self.require_length(path, listed)?;
        let file = self.stored.files.open(path, caching)?;
        let knowledge = self
            .opened
            .lock()
            .entry(relative.clone())
            .or_default()
            .clone();
        let is_encoded = self.manifest.as_ref().is_some_and(|it| it.is_encoded);
        match listed.checksum.as_ref().map(|it| it.algorithm) {
            Some(Algorithm::Crc32c) if self.will_verify => {
                return Ok(Arc::new(Summed { file, knowledge }));
            }
            // A hash needs the bytes in order. Those who verify later want to see a damaged file's pages too.
            Some(_) if self.will_verify => _ = self.matches(path, listed, &mut knowledge.lock())?,
            Some(_) if is_encoded && !self.matches(path, listed, &mut knowledge.lock())? => {
                return Err(mismatch());
            }
            _ => {}
        }
        Ok(file)
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        match self.listed(path) {
            Some((_, listed)) => self.require_length(path, listed),
            None => self.stored.files.length(path),
        }
    }

    /// With the names of lost files too, so that nobody overlooks one.
    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        let mut names = self.stored.files.list(directory)?;
        if let (Some(manifest), Ok(relative)) =
            (&self.manifest, directory.strip_prefix(&self.stored.path))
        {
            let below = manifest
                .files
                .range(relative.to_owned()..)
                .map(|(path, _)| path);
            let inside = (below.take_while(|path| path.starts_with(relative)))
                .filter(|path| path.parent() == Some(relative));
            names.extend(inside.filter_map(|path| path.file_name().map(OsString::from)));
            names.sort_unstable();
            names.dedup();
        }
        Ok(names)
    }

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        self.stored.files.read_link(path)
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        self.stored.files.real_path(path)
    }
}

/// A file that notes the CRC of what is read of it.
#[derive(Debug)]
struct Summed {
    file: Arc<dyn ReadFile>,
    knowledge: Arc<Mutex<Knowledge>>,
}

impl ReadFile for Summed {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        let count = self.file.read_at(buffers, offset)?;
        self.knowledge.lock().pieces.add(offset, buffers, count);
        Ok(count)
    }

    fn read_cached(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        let count = self.file.read_cached(buffers, offset)?;
        self.knowledge.lock().pieces.add(offset, buffers, count);
        Ok(count)
    }

    fn advise(&self, offset: u64, length: u64) {
        self.file.advise(offset, length);
    }

    /// Its reads must pass through here, so threads take the place of io_uring.
    fn is_remote(&self) -> bool {
        self.file.is_remote() || self.file.descriptor().is_some()
    }
}
