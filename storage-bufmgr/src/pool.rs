//! The pool as a whole: its settings, its files, and the pin budgets that it hands out.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use hashbrown::HashMap;
use parking_lot::{Mutex, MutexGuard};
use storage_aio::{IoEngine, IoMethod, IoSettings};
use storage_smgr::{Fork, StorageManager, StorageSettings};

use crate::frames::{Frames, Tag};
use crate::{PoolError, PoolFile, PoolStatistics};

/// The smallest pool, as in PostgreSQL: 128 kB. A model checker can only explore smaller ones.
const PAGES_MIN: usize = if cfg!(feature = "model-check") { 1 } else { 16 };

/// How a [`BufferPool`] is sized, and how it reads.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PoolSettings {
    /// How many pages the pool holds. Memory is only touched as pages are loaded.
    pub pages: usize,
    /// Whether pages carry checksums. Headers are always checked.
    pub verify_checksums: bool,
    /// The pause before rereading a bad page. Set it when another process may be writing the files,
    /// so that a half-written page gets time to become whole.
    pub reread_pause: Duration,
    /// How files are laid out and opened.
    pub storage: StorageSettings,
    /// How reads are carried out.
    pub io: IoSettings,
}

impl Default for PoolSettings {
    /// 128 MB, with checksums verified.
    fn default() -> Self {
        Self {
            pages: 16_384,
            verify_checksums: true,
            reread_pause: Duration::ZERO,
            storage: StorageSettings::default(),
            io: IoSettings::default(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Shared {
    pub settings: PoolSettings,
    pub frames: Arc<Frames>,
    pub io: IoEngine,
    pub has_store: AtomicBool,
    /// How many pages have stayed bad, byte for byte, through all their rereads.
    pub steady_bad_pages: AtomicUsize,
    storage: StorageManager,
    files: Mutex<HashMap<PathBuf, PoolFile>>,
    /// Frames that no owner's budget lays claim to.
    unbudgeted: Mutex<usize>,
    statistics: Mutex<PoolStatistics>,
}

/// A fixed number of page frames, shared by threads. Clones are handles to the same pool.
///
/// The pool assumes that a file changes only through the pool while its pages are cached.
#[derive(Clone, Debug)]
pub struct BufferPool(pub(crate) Arc<Shared>);

impl BufferPool {
    /// Reserves the memory and starts the I/O method.
    pub fn new(settings: PoolSettings) -> Result<Self, PoolError> {
        let pages: usize = settings.pages;
        if pages < PAGES_MIN || pages >= u32::MAX as usize {
            let pages_min: usize = PAGES_MIN;
            return Err(PoolError::Size { pages, pages_min });
        }
        let frames: Frames =
            Frames::new(pages).map_err(|cause| PoolError::Memory { pages, cause })?;
        Ok(Self(Arc::new(Shared {
            frames: Arc::new(frames),
            io: IoEngine::start(settings.io.clone())?,
            storage: StorageManager::new(settings.storage.clone()),
            has_store: AtomicBool::new(false),
            steady_bad_pages: AtomicUsize::new(0),
            files: Mutex::default(),
            unbudgeted: Mutex::new(pages),
            statistics: Mutex::default(),
            settings,
        })))
    }

    /// The settings that it was made with.
    pub fn settings(&self) -> &PoolSettings {
        &self.0.settings
    }

    /// The I/O method in use, which is never [`IoMethod::Auto`].
    pub fn io_method(&self) -> IoMethod {
        self.0.io.method()
    }

    /// A fork of the relation whose main fork starts at `relation`. No file is touched yet.
    ///
    /// Handles opened with the same path share their cached pages.
    pub fn open(&self, relation: &Path, fork: Fork) -> PoolFile {
        let mut files: MutexGuard<'_, HashMap<PathBuf, PoolFile>> = self.0.files.lock();
        let create = || PoolFile::new(self.0.storage.fork(relation, fork));
        files
            .entry(fork.path(relation))
            .or_insert_with(create)
            .clone()
    }

    /// Forgets a fork that was dropped or replaced: the next [`Self::open`] sees none of its cached
    /// pages. Existing handles, pins and reads stay sound, and the pages age out.
    pub fn forget(&self, relation: &Path, fork: Fork) {
        self.0.files.lock().remove(&fork.path(relation));
    }

    /// The counters of all owners that have ended since the last call.
    pub fn take_statistics(&self) -> PoolStatistics {
        std::mem::take(&mut self.0.statistics.lock())
    }

    /// How many frames are pinned or being read. It looks at every frame.
    pub fn frames_in_use(&self) -> usize {
        self.0.frames.count_in_use()
    }

    /// The file behind a tag, for messages. It searches all files.
    pub(crate) fn path_of(&self, tag: Tag) -> Option<PathBuf> {
        let files: MutexGuard<'_, HashMap<PathBuf, PoolFile>> = self.0.files.lock();
        let file: &PoolFile = files.values().find(|file| file.tag(tag.block()) == tag)?;
        Some(file.path_of(tag.block()))
    }

    /// Grants at most half of what is left, and never the last quarter of the pool. That stays free
    /// of look-ahead, however many owners there are, for the pages that they need now.
    pub(crate) fn grant_budget(&self, wanted: usize) -> usize {
        if wanted == 0 {
            return 0;
        }
        let mut unbudgeted: MutexGuard<'_, usize> = self.0.unbudgeted.lock();
        let reserve: usize = self.settings().pages / 4;
        let granted: usize = wanted.min(*unbudgeted / 2).min(*unbudgeted - reserve);
        *unbudgeted -= granted;
        granted
    }

    pub(crate) fn close_account(&self, budget: usize, statistics: &PoolStatistics) {
        if budget > 0 {
            *self.0.unbudgeted.lock() += budget;
        }
        self.0.statistics.lock().merge(statistics);
    }
}
