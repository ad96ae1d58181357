//! A folder of relation files with a log, and its life from recovery to the last checkpoint.
//!
//! ```text
//! wal          the log
//! base/16384   a main fork, beside its 16384.1, 16384_fsm and 16384_vm
//! ```

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use storage_smgr::{FileError, FileSystem, Fork};
use storage_wal::Log;

use super::dirty::DirtyPages;
use super::writer::State;
use crate::{BufferPool, Error, PoolFile, Writer};

const LOG_FILE: &str = "wal";

/// Below this size a pool has to keep more of its frames free, for the pages of one change.
const SMALL_POOL_PAGES: usize = 128;

/// The number that names a relation's files. It is not given to another while the store is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileNumber(pub u32);

impl FileNumber {
    /// Where in a store's folder the relations' files are.
    pub const FOLDER: &str = "base";

    /// The first segment of its main fork, relative to the store's folder.
    pub fn path(self) -> PathBuf {
        Path::new(Self::FOLDER).join(self.0.to_string())
    }
}

/// How a [`Store`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoreSettings {
    /// The size of the log at which a checkpoint empties it. It bounds the time of recovery too.
    pub log_bytes_max: u64,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self {
            log_bytes_max: 256 << 20,
        }
    }
}

/// Relation files whose changes survive a crash. Nobody else may write to them while it is open.
///
/// Dropping a store without [`Self::close`] is as a crash: the next opening replays the log.
#[derive(Debug)]
pub struct Store {
    folder: PathBuf,
    pool: BufferPool,
    pub(super) settings: StoreSettings,
    state: Mutex<RefCell<State>>,
}

impl Store {
    /// Makes an empty store in `folder`. The pool's storage must be `writable`.
    ///
    /// # Panics
    ///
    /// If the pool has been given to another store, as does [`Self::open`].
    pub fn create(folder: &Path, pool: BufferPool, settings: StoreSettings) -> Result<Self, Error> {
        let file_system: Arc<dyn FileSystem> = pool.settings().storage.file_system.clone();
        let relations: PathBuf = folder.join(FileNumber::FOLDER);
        (file_system.create_directory(&relations)).map_err(write_error(&relations))?;
        let log: Log = Log::create(&*file_system, &folder.join(LOG_FILE))?;
        (file_system.sync_directory(folder)).map_err(write_error(folder))?;
        Ok(Self::new(folder, pool, settings, log))
    }

    /// Opens the store in `folder`, and replays its log if it was not closed.
    pub fn open(folder: &Path, pool: BufferPool, settings: StoreSettings) -> Result<Self, Error> {
        let file_system: Arc<dyn FileSystem> = pool.settings().storage.file_system.clone();
        let needs_recovery: bool = Self::needs_recovery(&*file_system, folder)?;
        let log: Log = Log::open(&*file_system, &folder.join(LOG_FILE))?;
        let store: Self = Self::new(folder, pool, settings, log);
        store.writer().recover(needs_recovery)?;
        Ok(store)
    }

    /// Whether the store in `folder` was not closed. If it was, any pool can read its files.
    pub fn needs_recovery(file_system: &dyn FileSystem, folder: &Path) -> Result<bool, Error> {
        Ok(!Log::is_closed(file_system, &folder.join(LOG_FILE))?)
    }

    fn new(folder: &Path, pool: BufferPool, settings: StoreSettings, log: Log) -> Self {
        let is_taken: bool = pool.0.has_store.swap(true, Ordering::Relaxed);
        assert!(!is_taken, "a pool can have only one writer");
        let pages: usize = pool.settings().pages;
        let share: usize = if pages < SMALL_POOL_PAGES { 4 } else { 2 };
        let limit: usize = pool.grant_budget(pages / share).max(2);
        // The writer's ring has an eighth of the pool, and needs some of that for looking ahead.
        let streamed_limit: usize = (pages / 10).min(limit / 2);
        let dirty: DirtyPages = DirtyPages::new(&pool, limit, streamed_limit);
        Self {
            folder: folder.to_owned(),
            pool,
            settings,
            state: Mutex::new(RefCell::new(State::new(log, dirty))),
        }
    }

    /// The pool that its pages go through.
    pub fn pool(&self) -> &BufferPool {
        &self.pool
    }

    /// The folder that it is in.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// One fork, to read or change. No file is touched yet.
    pub fn file(&self, number: FileNumber, fork: Fork) -> PoolFile {
        let mut file: PoolFile = self.pool.open(&self.folder.join(number.path()), fork);
        file.logged_as = Some((number, fork));
        file
    }

    /// Waits for the writer's turn.
    pub fn writer(&self) -> Writer<'_> {
        Writer::new(self, self.state.lock())
    }

    /// The writer, unless someone has it.
    pub fn try_writer(&self) -> Option<Writer<'_>> {
        Some(Writer::new(self, self.state.try_lock()?))
    }

    /// The relations that have files.
    pub fn file_numbers(&self) -> Result<Vec<FileNumber>, Error> {
        let mut numbers: Vec<FileNumber> = self.forks()?.into_keys().map(|key| key.0).collect();
        numbers.dedup();
        Ok(numbers)
    }

    /// The forks that have files, each with its last segment.
    pub(super) fn forks(&self) -> Result<BTreeMap<(FileNumber, Fork), u32>, Error> {
        let path: PathBuf = self.folder.join(FileNumber::FOLDER);
        let names: Vec<OsString> =
            (self.file_system().list(&path)).map_err(|cause| FileError::Io { path, cause })?;
        let mut forks: BTreeMap<(FileNumber, Fork), u32> = BTreeMap::new();
        // Someone's copy named after a date is no segment, and recovery must not fill the gap before it.
        let segment_max: u32 = u32::MAX / self.pool.settings().storage.segment_blocks;
        let parsed = names.iter().filter_map(|name| Fork::parse_name(name));
        for (number, fork, segment) in parsed.filter(|parts| parts.2 <= segment_max) {
            let last: &mut u32 = forks.entry((FileNumber(number), fork)).or_default();
            *last = segment.max(*last);
        }
        Ok(forks)
    }

    pub(super) fn sync_names(&self) -> Result<(), Error> {
        let path: PathBuf = self.folder.join(FileNumber::FOLDER);
        (self.file_system().sync_directory(&path)).map_err(write_error(&path))
    }

    fn file_system(&self) -> &dyn FileSystem {
        &*self.pool.settings().storage.file_system
    }

    /// Brings the files up to date and marks the log as closed. Nothing can be changed afterwards.
    pub fn close(&self) -> Result<(), Error> {
        self.writer().close()
    }
}

fn write_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    |cause: io::Error| {
        let path: PathBuf = path.to_owned();
        FileError::Write { path, cause }.into()
    }
}
