//! A pool over one relation whose pages tell which block they are, and ways to read and check it.

use std::fs;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::vec;

use storage_bufmgr::{InFlight, PendingPin, RunReader};
use storage_page::{PAGE_HEADER_SIZE, PAGE_SIZE};
use storage_readstream::{
    BlockNumber, BlockRange, BlockSource, Blocks, BufferPool, Caching, Error, Fork, IoMethod, Page,
    Pin, PoolFile, PoolSettings, ReadStream, ResourceOwner, Strategy, StreamSettings,
};
use tempfile::TempDir;

use crate::disk::Disk;

/// How a scenario's reads are carried out.
#[derive(Clone, Copy, Debug)]
pub struct Io {
    pub method: IoMethod,
    pub caching: Caching,
}

impl Io {
    pub fn buffered(method: IoMethod) -> Self {
        let caching = Caching::Buffered;
        Self { method, caching }
    }
}

pub type ListStream<'a> = ReadStream<'a, Blocks<vec::IntoIter<BlockNumber>>>;

pub struct Rig {
    pub pool: BufferPool,
    pub file: PoolFile,
    pub disk: Disk,
    pub path: PathBuf,
    _folder: TempDir,
}

impl Rig {
    /// A relation of `blocks` blocks, and an empty pool with room to spare.
    pub fn new(io: Io, blocks: u32) -> Self {
        Self::with_pool(io, blocks, 2048)
    }

    pub fn with_pool(io: Io, blocks: u32, pages: usize) -> Self {
        Self::with_settings(io, blocks, |settings| settings.pages = pages)
    }

    pub fn with_settings(io: Io, blocks: u32, adjust: impl FnOnce(&mut PoolSettings)) -> Self {
        let mut settings = PoolSettings::default();
        settings.io.method = io.method;
        settings.storage.caching = io.caching;
        adjust(&mut settings);
        let segment_blocks = settings.storage.segment_blocks.get();
        let disk = Disk::new(segment_blocks);
        settings.storage.file_system = Arc::new(disk.clone());
        let pool = BufferPool::new(settings).unwrap_or_else(|error| {
            panic!(
                "this test needs a machine that allows {}: {error}",
                io.method
            )
        });

        // The system's temporary folder is often in memory, where direct I/O is refused or faked.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let path = folder.path().join("16384");
        let file = pool.open(&path, Fork::Main);
        let pages: Vec<_> = (0..blocks).map(|block| *page_for(block).bytes()).collect();
        for (segment, pages) in (0..).zip(pages.chunks(segment_blocks as usize)) {
            let path = file.path_of(BlockNumber(segment * segment_blocks));
            fs::write(path, pages.as_flattened()).unwrap();
        }
        Self {
            pool,
            file,
            disk,
            path,
            _folder: folder,
        }
    }

    pub fn owner(&self) -> ResourceOwner {
        ResourceOwner::new(&self.pool, "test")
    }

    pub fn stream<'a>(
        &'a self,
        owner: &'a ResourceOwner,
        blocks: impl IntoIterator<Item = u32>,
        settings: StreamSettings,
    ) -> ListStream<'a> {
        ReadStream::new(owner, &self.file, list(blocks), settings)
    }

    /// Streams `blocks` to the end, and checks that exactly they arrive.
    #[track_caller]
    pub fn scan(
        &self,
        owner: &ResourceOwner,
        blocks: impl IntoIterator<Item = u32> + Clone,
        settings: StreamSettings,
    ) {
        expect_rest(&mut self.stream(owner, blocks.clone(), settings), blocks);
    }

    /// Reads one block without a stream, and checks its contents.
    pub fn read<'a>(&'a self, owner: &'a ResourceOwner, block: u32) -> Result<Pin<'a>, Error> {
        let pin = owner.read(&self.file, BlockNumber(block), Strategy::Normal)?;
        assert_holds(&pin, block);
        Ok(pin)
    }

    /// Loads `blocks` into the pool, through an owner of their own.
    pub fn warm(&self, blocks: impl IntoIterator<Item = u32>) {
        let owner = self.owner();
        for block in blocks {
            self.read(&owner, block).unwrap();
        }
    }

    /// Which of `blocks` are in the pool. Asking leaves a used page's usage count as it is.
    pub fn cached(&self, blocks: impl IntoIterator<Item = u32>) -> Vec<u32> {
        let owner = self.owner();
        let pin = |block| owner.pin_cached(&self.file, BlockNumber(block), Strategy::BulkRead);
        (blocks.into_iter())
            .filter(|&block| pin(block).is_some())
            .collect()
    }

    /// Replaces a block on disk.
    pub fn overwrite(&self, block: u32, page: &Page) {
        let segment_blocks = self.pool.settings().storage.segment_blocks.get();
        let offset = u64::from(block % segment_blocks) * PAGE_SIZE as u64;
        let path = self.file.path_of(BlockNumber(block));
        let file = fs::File::options().write(true).open(path).unwrap();
        file.write_all_at(page.bytes(), offset).unwrap();
    }

    /// Gives a block on disk a wrong checksum, and returns what it now holds.
    pub fn corrupt(&self, block: u32) -> Page {
        let mut page = page_for(block);
        page.bytes_mut()[8] ^= 1;
        self.overwrite(block, &page);
        page
    }

    /// Ends the last owner, and checks that nothing is left pinned or being read.
    #[track_caller]
    pub fn close(&self, owner: ResourceOwner) {
        assert_eq!(owner.pins_held(), 0);
        assert_eq!(owner.close(), []);
        assert_eq!(self.pool.frames_in_use(), 0);
    }
}

/// A healthy page that differs from every other block's throughout.
pub fn page_for(block: u32) -> Page {
    let mut page = Page::empty();
    fastrand::Rng::with_seed(block.into()).fill(&mut page.bytes_mut()[PAGE_HEADER_SIZE..]);
    page.set_checksum(BlockNumber(block));
    page
}

pub fn list(blocks: impl IntoIterator<Item = u32>) -> Blocks<vec::IntoIter<BlockNumber>> {
    let blocks: Vec<_> = blocks.into_iter().map(BlockNumber).collect();
    Blocks(blocks.into_iter())
}

/// Settings under which a stream looks a whole read ahead from its first block on.
pub fn eager() -> StreamSettings {
    let mut settings = sixteen();
    settings.full = true;
    settings
}

#[track_caller]
pub fn assert_holds(pin: &Pin<'_>, block: u32) {
    assert_eq!(pin.block(), BlockNumber(block));
    assert_eq!(*pin.lock_shared(), page_for(block), "block {block}");
}

/// Checks that the stream delivers `blocks` next.
#[track_caller]
pub fn expect(
    stream: &mut ReadStream<'_, impl BlockSource>,
    blocks: impl IntoIterator<Item = u32>,
) {
    for block in blocks {
        let (pin, _) = stream
            .next_block()
            .unwrap()
            .expect("the stream ended early");
        assert_holds(&pin, block);
    }
}

/// Checks that the stream delivers `blocks`, and then no more.
#[track_caller]
pub fn expect_rest(
    stream: &mut ReadStream<'_, impl BlockSource>,
    blocks: impl IntoIterator<Item = u32>,
) {
    expect(stream, blocks);
    assert!(stream.next_block().unwrap().is_none());
}

/// Claims the front of `blocks` and stages its read, which runs once submitted or waited for.
pub fn start<'a>(
    reader: &mut RunReader<'a>,
    blocks: Range<u32>,
) -> (Vec<PendingPin<'a>>, Option<InFlight<'a>>) {
    let run = BlockRange::new(blocks.start, blocks.end);
    let started = reader.start(run, Strategy::Normal).unwrap();
    (started.pins.collect(), started.read)
}

/// Waits for `pins`, and checks that they hold `blocks`.
#[track_caller]
pub fn expect_pins(pins: Vec<PendingPin<'_>>, blocks: Range<u32>) {
    assert_eq!(pins.len(), blocks.len());
    for (pin, block) in pins.into_iter().zip(blocks) {
        assert_holds(&pin.wait().unwrap(), block);
    }
}

/// Up to 16 reads of 16 blocks, for tests that count.
pub fn sixteen() -> StreamSettings {
    let mut settings = StreamSettings::default();
    (settings.combine_limit, settings.concurrency) = (16, 16);
    settings
}
