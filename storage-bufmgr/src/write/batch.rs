//! Writing some dirty pages back, on any number of threads.

#![expect(unsafe_code, reason = "copies dirty frames out")]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::{Pod, Zeroable};
use storage_page::{BlockNumber, LogPosition, Page, PageHash};
use storage_wal::{Flush, Log};

use crate::frames::{FrameId, Frames};
use crate::{Error, PoolFile};

/// The most adjacent pages in one transfer: 256 kB.
pub(super) const COMBINE_LIMIT: usize = 32;

/// A thread takes so many pages at a time, 4 MB, and then sets the device going on them.
const SHARE_PAGES: usize = 512;

#[derive(Clone, Debug)]
pub(super) struct DirtyPage {
    pub file: PoolFile,
    pub block: BlockNumber,
    pub frame: FrameId,
}

/// A page, aligned as direct I/O needs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(4096))]
pub(super) struct Aligned(pub Page);

/// Pages on their way to their files. They do not change meanwhile.
#[derive(Debug)]
pub(super) struct Batch {
    frames: Arc<Frames>,
    /// In file order.
    pub pages: Vec<DirtyPage>,
    /// The rule that recovery rests on: no page reaches its file before its log record.
    flush: Option<Flush>,
    shares_taken: AtomicUsize,
}

impl Batch {
    /// Takes `pages`, and marks their frames as being written until it is dropped.
    pub fn new(
        frames: &Arc<Frames>,
        mut pages: Vec<DirtyPage>,
        log: &mut Log,
    ) -> Result<Self, Error> {
        pages.sort_unstable_by_key(|page: &DirtyPage| (page.file.id, page.block));
        pages
            .iter()
            .for_each(|page| frames.get(page.frame).set_writing(true));
        let mut batch: Self = Self {
            frames: Arc::clone(frames),
            pages,
            flush: None,
            shares_taken: AtomicUsize::new(0),
        };
        let latest: Option<LogPosition> = batch
            .pages
            .iter()
            .map(|page| batch.bytes_of(page).log_position())
            .max();
        batch.flush = log.begin_flush(latest.unwrap_or_default())?;
        Ok(batch)
    }

    fn bytes_of(&self, page: &DirtyPage) -> &Page {
        // SAFETY: a dirty frame is valid and stays in the pool, and nothing is installed in a frame that
        // is being written.
        unsafe { &*self.frames.page(page.frame) }
    }

    /// Writes the pages that no other call has taken. They are all written once every call has succeeded.
    pub fn write(&self) -> Result<(), Error> {
        let take_share = || {
            let number = self.shares_taken.fetch_add(1, Ordering::Relaxed);
            self.pages.chunks(SHARE_PAGES).nth(number)
        };
        std::iter::from_fn(take_share).try_for_each(|share| self.write_share(share))
    }

    fn write_share(&self, share: &[DirtyPage]) -> Result<(), Error> {
        self.flush.as_ref().map_or(Ok(()), Flush::wait)?;
        // Checksums are set on copies, since readers may be looking at the pages.
        let mut copies: Vec<Aligned> = Vec::with_capacity(COMBINE_LIMIT.min(share.len()));
        for pages in share.chunk_by(|left, right| left.file.id == right.file.id) {
            let runs = pages.chunk_by(|left, right| left.block.plus(1) == right.block);
            for run in runs.flat_map(|run: &[DirtyPage]| run.chunks(COMBINE_LIMIT)) {
                copies.clear();
                copies.extend(run.iter().map(|page| Aligned(*self.bytes_of(page))));
                for (Aligned(copy), page) in copies.iter_mut().zip(run) {
                    let [hash] = PageHash::of([copy]);
                    match copy.is_new() {
                        true => *copy = Page::zeroed(),
                        false => copy.header_mut().pd_checksum = hash.checksum(page.block),
                    }
                    // Nobody reads it from its file before it is clean, which a failed write does not make it.
                    page.file
                        .hashes()
                        .set(page.block, hash, copy.log_position());
                }
                run[0]
                    .file
                    .fork
                    .write(run[0].block, bytemuck::cast_slice(&copies))?;
            }
            pages[0].file.fork.start_sync();
        }
        Ok(())
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        self.pages
            .iter()
            .for_each(|page| self.frames.get(page.frame).set_writing(false));
    }
}
