//! What all forks share: the file system, the segment size and the descriptor cache.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::descriptors::{self, DescriptorCache};
use crate::{Caching, Fork, ForkFile, OsFileSystem, ReadFiles};

/// PostgreSQL's default: segments of 1 GiB.
const DEFAULT_SEGMENT_BLOCKS: NonZeroU32 = NonZeroU32::new(131_072).expect("not zero");

/// How relation files are laid out and opened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StorageSettings {
    /// Where the files live.
    pub file_system: Arc<dyn ReadFiles>,
    /// Whether reads go through the kernel's page cache.
    pub caching: Caching,
    /// The blocks in a full segment file.
    pub segment_blocks: NonZeroU32,
    /// How many files stay open between reads: at most a quarter of those that the process may yet open.
    pub open_files_max: usize,
    /// Whether files may be changed. If so, nobody else may change them.
    pub writable: bool,
}

impl Default for StorageSettings {
    fn default() -> Self {
        Self {
            file_system: Arc::new(OsFileSystem),
            caching: Caching::Buffered,
            segment_blocks: DEFAULT_SEGMENT_BLOCKS,
            open_files_max: 64,
            writable: false,
        }
    }
}

impl StorageSettings {
    /// How many threads can read at once within the process's limit on open files.
    pub fn readers_max(&self) -> NonZeroUsize {
        /// An io_uring, a status file, and the segments that reads in flight keep open.
        const FILES_PER_READER: usize = 8;
        let spare = descriptors::spare();
        let readers = spare.saturating_sub(self.cached_files(spare)) / FILES_PER_READER;
        NonZeroUsize::new(readers).unwrap_or(NonZeroUsize::MIN)
    }

    fn cached_files(&self, spare: usize) -> usize {
        self.open_files_max.min(spare / 4)
    }
}

#[derive(Debug)]
pub(crate) struct Shared {
    pub settings: StorageSettings,
    pub descriptors: Mutex<DescriptorCache>,
    next_fork_id: AtomicU64,
}

/// Hands out [`ForkFile`]s that share one bounded set of descriptors.
#[derive(Clone, Debug)]
pub struct StorageManager(Arc<Shared>);

impl StorageManager {
    /// A manager with no file open yet.
    pub fn new(settings: StorageSettings) -> Self {
        let capacity = settings.cached_files(descriptors::spare());
        Self(Arc::new(Shared {
            descriptors: Mutex::new(DescriptorCache::new(capacity)),
            settings,
            next_fork_id: AtomicU64::new(0),
        }))
    }

    /// The settings that it was made with.
    pub fn settings(&self) -> &StorageSettings {
        &self.0.settings
    }

    /// A fork of the relation whose main fork starts at `relation`. Nothing is opened until needed.
    pub fn fork(&self, relation: &Path, fork: Fork) -> ForkFile {
        let id: u64 = self.0.next_fork_id.fetch_add(1, Ordering::Relaxed);
        ForkFile::new(Arc::clone(&self.0), id, relation, fork)
    }
}
