//! A store in a temporary folder with one relation, for the tests of each access method's writing.

#![allow(dead_code, reason = "each crate's tests use a part of it")]

use access_common::write::{FreeSpaceMap, WriteContext};
use access_common::{FullTransactionId, ReadOptions, RelationFile};
use storage_bufmgr::{FileNumber, Store, StoreSettings, Writer};
use storage_page::{BlockNumber, ItemNumber, TupleId};
use storage_readstream::{BufferPool, Fork, PoolSettings, ReadMode};
use tempfile::TempDir;

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const RELATION: FileNumber = FileNumber(16_384);

pub struct Rig {
    pub store: Store,
    pub mode: ReadMode,
    folder: TempDir,
}

impl Rig {
    /// The relation starts empty.
    pub fn new(pool_pages: usize, mode: ReadMode) -> Outcome<Self> {
        // A small pool flushes the log all the time, and these tests never cut the power.
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
        let store = Store::create(folder.path(), pool(pool_pages)?, settings())?;
        store.writer().create(RELATION)?;
        Ok(Self {
            store,
            mode,
            folder,
        })
    }

    /// Loses the pool and what the log has not flushed, which can be the end of any series of steps.
    pub fn crash(self) -> Outcome<Self> {
        let pages = self.store.pool().settings().pages;
        drop(self.store);
        let store = Store::open(self.folder.path(), pool(pages)?, settings())?;
        Ok(Self { store, ..self })
    }

    /// Runs `work`, and crashes as if only some of its steps had been taken: `survivors` is told how
    /// many there were, and says how many. The pool must be so large that `work` writes no page back.
    pub fn crash_during(
        self,
        work: impl FnOnce(&Self) -> Outcome,
        survivors: impl FnOnce(usize) -> usize,
    ) -> Outcome<Self> {
        const RECORDS_OFFSET: usize = 4096;
        let path = self.folder.path().join("wal");
        let log = std::fs::File::options().write(true).open(&path)?;
        self.store.writer().checkpoint()?;
        log.set_len(RECORDS_OFFSET as u64)?;
        let manifest_path = self.folder.path().join("manifest");
        let (header, manifest) = (std::fs::read(&path)?, std::fs::read(&manifest_path)?);
        work(&self)?;
        self.commit()?;
        // Nothing may say that the flush ended.
        std::os::unix::fs::FileExt::write_all_at(&log, &header, 0)?;
        std::fs::write(manifest_path, manifest)?;

        let bytes = std::fs::read(&path)?;
        let length_at = |start: usize| {
            let length = u32::from_le_bytes(*bytes.get(start..)?.first_chunk()?);
            (length > 0).then_some(length as usize)
        };
        let next_record = |&start: &usize| {
            Some(start + 8 + length_at(start)?).filter(|&next| length_at(next).is_some())
        };
        // The last record is the commit's.
        let starts: Vec<usize> = std::iter::successors(Some(RECORDS_OFFSET), next_record).collect();
        log.set_len(starts[survivors(starts.len() - 1)] as u64)?;
        self.crash()
    }

    /// Makes everything so far survive a crash, through the log alone.
    pub fn commit(&self) -> Outcome {
        let writer = self.store.writer();
        let marker = self.store.file(FileNumber(1), Fork::FreeSpace);
        Ok(writer.apply_durably(writer.blank(&marker, BlockNumber(0))?)?)
    }

    pub fn main(&self) -> Outcome<RelationFile> {
        let mut options = ReadOptions::default();
        options.mode = self.mode;
        let file = self.store.file(RELATION, Fork::Main);
        Ok(RelationFile::measure(self.store.pool(), file, options)?)
    }

    pub fn free_space(&self) -> FreeSpaceMap {
        FreeSpaceMap::new(self.store.file(RELATION, Fork::FreeSpace))
    }
}

/// The context of a transaction beside which no snapshot is open, with little memory.
pub fn context<'a>(writer: &'a Writer<'a>, transaction: u64) -> WriteContext<'a> {
    WriteContext {
        writer,
        transaction: FullTransactionId(transaction),
        horizon: FullTransactionId(transaction),
        memory_bytes: 64 << 10,
    }
}

/// The address of the row with this number, in a table with 100 to a page.
pub fn row(number: u32) -> TupleId {
    TupleId {
        block: BlockNumber(number / 100),
        item: ItemNumber((number % 100) as u16 + 1),
    }
}

fn pool(pages: usize) -> Outcome<BufferPool> {
    let mut settings = PoolSettings::default();
    settings.pages = pages;
    settings.storage.writable = true;
    Ok(BufferPool::new(settings)?)
}

fn settings() -> StoreSettings {
    let mut settings = StoreSettings::default();
    settings.log_bytes_max = 8 << 20;
    settings
}
