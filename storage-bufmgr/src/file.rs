//! A fork as the pool knows it.

// From `core`, because tests/model replaces the atomics of `std` with ones that cannot be static.
use core::sync::atomic::{AtomicU32, Ordering};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use storage_page::{BlockNumber, LogPosition, PageError};
use storage_smgr::{Fork, ForkFile};

use crate::frames::Tag;
use crate::hashes::ForkHashes;
use crate::{Damage, Error};
use std::path::Path;

/// Unique across pools, so that a handle used with another pool cannot alias that pool's pages.
static NEXT_FILE_ID: AtomicU32 = AtomicU32::new(1);

/// What a reader wants done with a page that fails verification.
///
/// A page that is let through stays in the pool, where other readers get it without a warning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnDamage {
    /// Return an error.
    #[default]
    Fail,
    /// Use the page despite a wrong checksum, if its header is sound.
    IgnoreChecksum,
    /// Use an all-zero page in its place. The file is left as it is.
    Zero,
}

/// One fork of one relation, from [`BufferPool::open`](crate::BufferPool::open). Cheap to clone.
#[derive(Clone, Debug)]
pub struct PoolFile {
    pub(crate) id: u32,
    /// Absent if it does not come from a store.
    pub(crate) stored: Option<Arc<StoredFork>>,
    pub(crate) on_damage: OnDamage,
    pub(crate) log_end: Option<LogEnd>,
    pub(crate) fork: Arc<ForkFile>,
}

/// The highest LSN that a fork's pages can have.
#[derive(Clone, Copy, Debug)]
pub(crate) enum LogEnd {
    Own(LogPosition),
    /// The fork may be another database's.
    Doubtful(LogPosition),
}

impl LogEnd {
    pub fn verify(self, position: LogPosition) -> Result<(), PageError> {
        match self {
            Self::Own(end) if position > end => Err(PageError::LostLog { position, end }),
            Self::Doubtful(end) if position > end => Err(PageError::PastLog { position, end }),
            _ => Ok(()),
        }
    }
}

/// What a store knows of one of its forks.
#[derive(Debug)]
pub(crate) struct StoredFork {
    pub name: ForkName,
    pub hashes: Mutex<ForkHashes>,
}

/// How the log and the manifest name a fork.
pub(crate) type ForkName = (FileNumber, Fork);

impl PoolFile {
    pub(crate) fn new(fork: ForkFile) -> Self {
        let id: u32 = NEXT_FILE_ID
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |id: u32| {
                id.checked_add(1)
            })
            .expect("a process opens fewer than 2^32 relation forks");
        Self {
            id,
            stored: None,
            on_damage: OnDamage::Fail,
            log_end: None,
            fork: Arc::new(fork),
        }
    }

    /// The same fork, with another treatment of bad pages read through this handle.
    #[must_use]
    pub fn on_damage(self, on_damage: OnDamage) -> Self {
        Self { on_damage, ..self }
    }

    /// The same fork, in which a page that is read through this handle is [bad](PageError::PastLog) if
    /// its LSN is above `end`.
    #[must_use]
    pub fn with_log_end(self, end: LogPosition) -> Self {
        let log_end = Some(LogEnd::Doubtful(end));
        Self { log_end, ..self }
    }

    /// The same for a fork that surely belongs to that log, so that such a page means [lost log](PageError::LostLog).
    #[must_use]
    pub fn with_own_log_end(self, end: LogPosition) -> Self {
        let log_end = Some(LogEnd::Own(end));
        Self { log_end, ..self }
    }

    /// Its length. This measures the files and checks that they fit together, unless the length is
    /// [known](Self::known_block_count). A store's fork must be as long as the store left it.
    pub fn block_count(&self) -> Result<u32, Error> {
        let (None, Some(stored)) = (self.known_block_count(), &self.stored) else {
            return Ok(self.fork.block_count()?);
        };
        let expected = stored.hashes.lock().block_count();
        match self.known_block_count() {
            // The writer has measured it meanwhile, and may be extending it.
            Some(blocks) => Ok(blocks),
            None => Ok(self.fork.require_length(expected).map(|()| expected)?),
        }
    }

    /// The present length of a fork in a writable pool, once it has been measured.
    #[inline]
    pub fn known_block_count(&self) -> Option<u32> {
        self.fork.known_block_count()
    }

    /// The blocks up to the last byte of its last segment, for a fork that cannot be measured.
    pub fn extent(&self) -> Result<u32, Error> {
        Ok(self.fork.extent()?)
    }

    /// Whether the segment that would hold `block` exists, even if it is empty, or a store knows that it should.
    pub fn has_segment_for(&self, block: BlockNumber) -> Result<bool, Error> {
        let is_expected = self.stored.is_some() && block.0 < self.hashes().block_count();
        Ok(is_expected || self.fork.has_segment_for(block)?)
    }

    /// Whether its first segment [is remote](crate::ReadFile::is_remote).
    pub fn is_remote(&self) -> bool {
        (self.fork.locate(BlockNumber(0))).is_ok_and(|(segment, _)| segment.is_remote())
    }

    /// The segment file that holds `block`.
    pub fn path_of(&self, block: BlockNumber) -> PathBuf {
        self.fork.path_of(block)
    }

    /// An error that places `page_error` at `block` of this fork.
    #[cold]
    pub fn damage(&self, block: BlockNumber, page_error: PageError) -> Error {
        Error::Damaged(self.describe_damage(block, page_error))
    }

    pub(crate) fn describe_damage(&self, block: BlockNumber, page_error: PageError) -> Box<Damage> {
        Box::new(Damage {
            path: self.path_of(block),
            block,
            page_error,
            changing: false,
            more_bad_pages: 0,
        })
    }

    pub(crate) fn name(&self) -> ForkName {
        self.stored().name
    }

    pub(crate) fn hashes(&self) -> MutexGuard<'_, ForkHashes> {
        self.stored().hashes.lock()
    }

    fn stored(&self) -> &StoredFork {
        (self.stored.as_ref()).expect("the writer changes only files from its store")
    }

    #[inline]
    pub(crate) fn tag(&self, block: BlockNumber) -> Tag {
        Tag::new(self.id, block)
    }
}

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
