//! A fork to read, and the ways in which access methods get at its pages.

use std::path::Path;
use std::sync::Arc;

use storage_bufmgr::{FileNumber, Writer};
use storage_page::{BlockNumber, BlockRange, LogPosition, Page, PageError};
use storage_readstream::{
    BlockReader, BlockSource, BufferPool, Fork, Pin, PoolFile, ResourceOwner, Strategy,
    StreamSettings,
};

use crate::{Error, ReadOptions, VisitError, inspect};

/// The file of a table or index, with the pool and the options by which it is read.
#[derive(Clone, Debug)]
pub struct RelationFile {
    pub(crate) pool: BufferPool,
    file: PoolFile,
    block_count: u32,
    is_settled: bool,
    pub(crate) log_end: Option<LogPosition>,
    _lease: Option<Arc<()>>,
    pub(crate) options: ReadOptions,
}

impl RelationFile {
    /// Opens the main fork whose first segment is at `path`, such as `base/5/16384`, and measures it.
    ///
    /// The pool's settings must suit the file: see [`PoolSettings`](crate::PoolSettings) for checksums
    /// and the size of segments.
    pub fn open(
        pool: &BufferPool,
        path: impl AsRef<Path>,
        options: ReadOptions,
    ) -> Result<Self, Error> {
        Self::measure(pool, pool.open(path.as_ref(), Fork::Main), options)
    }

    /// Its length in blocks.
    #[inline]
    pub fn block_count(&self) -> u32 {
        self.file.known_block_count().unwrap_or(self.block_count)
    }

    /// Its length in bytes.
    pub fn size_bytes(&self) -> u64 {
        u64::from(self.block_count()) * storage_page::PAGE_SIZE as u64
    }

    /// All its blocks from `first` on.
    pub fn blocks_from(&self, first: u32) -> BlockRange {
        BlockRange::new(first, self.block_count())
    }

    /// Measures `file`, a fork in `pool`. Blocks that are added later are seen only if this pool adds them.
    pub fn measure(pool: &BufferPool, file: PoolFile, options: ReadOptions) -> Result<Self, Error> {
        let block_count = match file.block_count() {
            Err(_)
                if options.takes_remains
                    && let Ok(extent @ 1..) = file.extent() =>
            {
                extent
            }
            measured => measured?,
        };
        Ok(Self::unmeasured(pool, file, options).reaching(block_count))
    }

    /// The same file, taken to have this many blocks.
    #[must_use]
    pub fn reaching(self, block_count: u32) -> Self {
        Self {
            block_count,
            ..self
        }
    }

    /// Makes the empty main fork of a new relation in the writer's store.
    pub fn create(writer: &Writer<'_>, number: FileNumber) -> Result<Self, Error> {
        Self::measure(
            writer.store().pool(),
            writer.create(number)?,
            ReadOptions::default(),
        )
    }

    /// A file that cannot be measured, for a caller that knows which of its blocks are there.
    pub fn unmeasured(pool: &BufferPool, file: PoolFile, options: ReadOptions) -> Self {
        Self {
            pool: pool.clone(),
            block_count: 0,
            is_settled: false,
            log_end: None,
            _lease: None,
            file,
            options,
        }
    }

    /// Declares that this file and those that lead into it are from one moment, and do not change.
    ///
    /// Pages that disagree with each other are then damage. Otherwise a page may have split, or a vacuum
    /// have removed a tuple, since the page that leads there was read.
    #[must_use]
    pub fn settled(self, is_settled: bool) -> Self {
        Self { is_settled, ..self }
    }

    /// Has [`Self::check_pages`] find the pages that are newer than `log_end`, and still look at them.
    #[must_use]
    pub fn checked_against(self, log_end: Option<LogPosition>) -> Self {
        Self { log_end, ..self }
    }

    /// Keeps `lease` for as long as it or a clone lives, by which a writer can tell that it has readers.
    #[must_use]
    pub fn holding(self, lease: Arc<()>) -> Self {
        Self {
            _lease: Some(lease),
            ..self
        }
    }

    /// See [`Self::settled`].
    #[inline]
    pub fn is_settled(&self) -> bool {
        self.is_settled
    }

    /// The pool that it is read through.
    pub fn pool(&self) -> &BufferPool {
        &self.pool
    }

    /// The fork in that pool.
    #[inline]
    pub fn file(&self) -> &PoolFile {
        &self.file
    }

    /// How it is read.
    pub fn options(&self) -> &ReadOptions {
        &self.options
    }

    /// A reader of the blocks that `source` names, in the chosen mode. `hints` adds what the caller
    /// knows of its scan to the stream's limits.
    pub fn reader<'a, Source: BlockSource>(
        &'a self,
        owner: &'a ResourceOwner,
        source: Source,
        hints: impl FnOnce(StreamSettings) -> StreamSettings,
    ) -> BlockReader<'a, Source> {
        let settings: StreamSettings = hints(self.options.stream);
        BlockReader::new(self.options.mode, owner, &self.file, source, settings)
    }

    /// Reads `blocks` once and in order, and shows each page to `visit` under a shared lock.
    pub fn visit_pages(
        &self,
        owner: &ResourceOwner,
        blocks: BlockRange,
        mut visit: impl FnMut(BlockNumber, &Page) -> Result<(), VisitError>,
    ) -> Result<(), Error> {
        let mut reader: BlockReader<'_, BlockRange> =
            self.reader(owner, blocks, StreamSettings::full_scan);
        while let Some((pin, ())) = reader.next_block()? {
            inspect(&pin, |page: &Page| visit(pin.block(), page))?;
        }
        Ok(())
    }

    /// Pins a block that a link leads to. One past the end is damage.
    pub fn pin<'a>(
        &'a self,
        owner: &'a ResourceOwner,
        block: BlockNumber,
    ) -> Result<Pin<'a>, Error> {
        self.require(block)?;
        Ok(owner.read(&self.file, block, Strategy::Normal)?)
    }

    /// Looks at such a block under a shared lock.
    #[inline(always)]
    pub fn inspect<T>(
        &self,
        owner: &ResourceOwner,
        block: BlockNumber,
        look: impl FnOnce(&Page) -> Result<T, VisitError>,
    ) -> Result<T, Error> {
        self.require(block)?;
        (owner.inspect(&self.file, block, look)?)
            .map_err(|error| error.placed(|page_error| self.file.damage(block, page_error)))
    }

    #[inline]
    fn require(&self, block: BlockNumber) -> Result<(), Error> {
        match block.0 < self.block_count() {
            true => Ok(()),
            false => Err(self.damage(block, "it is needed, but the file ends before it")),
        }
    }

    /// Looks at block 0, where indexes keep their metapage.
    pub fn inspect_metapage<T>(
        &self,
        look: impl FnOnce(&Page) -> Result<T, VisitError>,
    ) -> Result<T, Error> {
        let owner: ResourceOwner = ResourceOwner::with_budget(&self.pool, "metapage", 0);
        self.inspect(&owner, BlockNumber(0), look)
    }

    /// Tells whoever wants to know that this many more blocks are done.
    pub fn report_progress(&self, blocks: u32) {
        if let Some(progress) = &self.options.progress {
            (progress.0)(blocks);
        }
    }

    /// An error that says what is wrong with `block`.
    #[cold]
    pub fn damage(&self, block: BlockNumber, problem: &'static str) -> Error {
        self.file.damage(block, PageError::Content(problem)).into()
    }
}
