//! The files of a store, and what each should hold.
//!
//! ```text
//! wal          the log
//! manifest     the forks at the last checkpoint, with the hash of each page
//! base/16384   a main fork, beside its 16384.1, 16384_fsm and 16384_vm
//! ```

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use storage_page::{BlockNumber, BlockRange, LogPosition, PAGE_SIZE, Page, PageHash};
use storage_smgr::{FileError, Fork, ReadFiles};
use storage_wal::{Log, LogStatus, StoredManifest};

use super::batch::{Aligned, COMBINE_LIMIT};
use super::manifest;
use crate::FileNumber;
use crate::file::{ForkName, StoredFork};
use crate::hashes::ForkHashes;
use crate::{BufferPool, Error, PoolFile};

/// The relation files of a [`Store`](crate::Store). A fork or page that is not as the store left it is
/// an error for whoever measures or reads it.
#[derive(Debug)]
pub struct StoreFiles {
    pub(super) folder: PathBuf,
    pub(super) pool: BufferPool,
    forks: Mutex<BTreeMap<ForkName, PoolFile>>,
}

impl StoreFiles {
    /// The log's name in a store's folder.
    pub const LOG: &str = "wal";

    /// The manifest's name in a store's folder.
    pub const MANIFEST: &str = "manifest";

    /// Opens a store that [needs no recovery](crate::Store::needs_recovery), for reading. One in format 1
    /// has no manifest and gives `None`: read its files through the pool.
    pub fn open(folder: &Path, pool: BufferPool) -> Result<Option<Self>, Error> {
        let files = Self::new(folder, pool);
        let status = LogStatus::read(files.file_system(), &folder.join(Self::LOG))?;
        Ok(files.read_manifest(status)?.map(|_| files))
    }

    /// Whether the log in `folder` names a manifest, as it does from format 2 on.
    pub fn has_manifest(file_system: &dyn ReadFiles, folder: &Path) -> Result<bool, Error> {
        let status = LogStatus::read(file_system, &folder.join(Self::LOG))?;
        Ok(status.manifest.is_some())
    }

    /// Whether the log in `folder` may hold changes from after the store's first checkpoint.
    pub fn has_later_changes(file_system: &dyn ReadFiles, folder: &Path) -> Result<bool, Error> {
        let status = LogStatus::read(file_system, &folder.join(Self::LOG))?;
        Ok(!status.is_closed && status.start > Log::FIRST_POSITION)
    }

    /// With no fork known yet.
    pub(super) fn new(folder: &Path, pool: BufferPool) -> Self {
        Self {
            folder: folder.to_owned(),
            pool,
            forks: Mutex::default(),
        }
    }

    /// Learns the forks from the manifest, if the log names one, and says how far that log has been durable.
    pub(super) fn read_manifest(&self, log: LogStatus) -> Result<Option<LogPosition>, Error> {
        let path = self.folder.join(Self::MANIFEST);
        let Some(stored) = StoredManifest::read(self.file_system(), &path, log)? else {
            return Ok(None);
        };
        let forks = manifest::decode(&stored.bytes, self.segment_blocks());
        for (name, hashes) in forks.map_err(|problem| stored.damage(problem))? {
            *self.file(name.0, name.1).hashes() = hashes;
        }
        Ok(Some(stored.flushed))
    }

    /// One fork. No file is touched yet.
    pub fn file(&self, number: FileNumber, fork: Fork) -> PoolFile {
        let name = (number, fork);
        let open = || {
            let mut file = self.pool.open(&self.folder.join(number.path()), fork);
            let hashes = Mutex::default();
            file.stored = Some(Arc::new(StoredFork { name, hashes }));
            file
        };
        self.forks.lock().entry(name).or_insert_with(open).clone()
    }

    /// The forks that should have files.
    pub(super) fn existing(&self) -> Vec<Arc<StoredFork>> {
        let forks = self.forks.lock();
        let existing = forks.values().filter(|file| file.hashes().exists());
        existing.filter_map(|file| file.stored.clone()).collect()
    }

    /// Takes a fork out of later manifests, and its pages out of the pool.
    pub(super) fn forget(&self, (number, fork): ForkName) {
        self.forks.lock().remove(&(number, fork));
        self.pool.forget(&self.folder.join(number.path()), fork);
    }

    /// The forks that do have files, each with its last segment.
    pub(super) fn list(&self) -> Result<BTreeMap<ForkName, u32>, Error> {
        let path = self.folder.join(FileNumber::FOLDER);
        let names = match self.file_system().list(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Err(FileError::Missing { path })
            }
            names => names.map_err(|cause| FileError::Io { path, cause }),
        }?;
        let mut forks = BTreeMap::new();
        // Someone's copy named after a date is no segment, and recovery must not fill the gap before it.
        let segment_max = u32::MAX / self.segment_blocks();
        let parsed = names.iter().filter_map(|name| Fork::parse_name(name));
        for (number, fork, segment) in parsed.filter(|parts| parts.2 <= segment_max) {
            let last = forks.entry((FileNumber(number), fork)).or_default();
            *last = segment.max(*last);
        }
        Ok(forks)
    }

    /// Takes what a fork's files hold for what they should hold. A page that is bad by itself stays so.
    pub(super) fn adopt(&self, (number, fork): ForkName) -> Result<PoolFile, Error> {
        let file = self.file(number, fork);
        let blocks = file.fork.block_count()?;
        let mut adopted = ForkHashes {
            is_created: fork == Fork::Main,
            ..ForkHashes::default()
        };
        adopted.resize(blocks);
        visit_stored(&file, BlockRange::new(0, blocks), |block, page| {
            let [hash] = PageHash::of([page]);
            adopted.set(block, hash, page.log_position());
            Ok(())
        })?;
        *file.hashes() = adopted;
        Ok(file)
    }

    /// Makes the names in `directory`, a part of the store's folder, durable.
    pub(super) fn sync_names(&self, directory: &str) -> Result<(), Error> {
        let path = self.folder.join(directory);
        (self.file_system().writer().sync_names(&path)).map_err(write_error(&path))
    }

    pub(super) fn file_system(&self) -> &dyn ReadFiles {
        &*self.pool.settings().storage.file_system
    }

    pub(super) fn segment_blocks(&self) -> u32 {
        self.pool.settings().storage.segment_blocks.get()
    }
}

/// Shows `visit` these blocks as the files have them: unverified, and around the pool.
pub(super) fn visit_stored(
    file: &PoolFile,
    mut blocks: BlockRange,
    mut visit: impl FnMut(BlockNumber, &Page) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut buffer = Vec::new();
    while blocks.start < blocks.end {
        let first = blocks.start;
        let count = (blocks.end.0 - first.0).min(file.fork.blocks_left_in_segment(first));
        buffer.resize(COMBINE_LIMIT.min(count as usize), Aligned(Page::zeroed()));
        let (segment, offset) = file.fork.locate(first)?;
        let filled = segment.read_fully(bytemuck::cast_slice_mut(&mut buffer), offset);
        match filled {
            Ok(bytes) if bytes == buffer.len() * PAGE_SIZE => {}
            _ => {
                return Err(Error::Read {
                    path: file.path_of(first),
                    block: first,
                    cause: filled.err().unwrap_or(io::ErrorKind::UnexpectedEof.into()),
                });
            }
        }
        for (Aligned(page), block) in buffer.iter().zip(&mut blocks) {
            visit(block, page)?;
        }
    }
    Ok(())
}

pub(super) fn write_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    |cause| {
        let path = path.to_owned();
        FileError::Write { path, cause }.into()
    }
}
