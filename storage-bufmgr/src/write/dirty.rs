//! The pages that differ from their files, and writing them back.
//!
//! Pages that a pass over a relation leaves behind are written soon, so that their frames return to
//! the writer's ring. The others stay for as long as there is room, as they may well change again.

#![expect(unsafe_code, reason = "copies dirty frames out")]

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use hashbrown::HashMap;
use memmap2::MmapMut;
use storage_page::{BlockNumber, LogPosition, PAGE_SIZE, Page};
use storage_wal::Log;

use super::Draft;
use crate::frames::{FrameId, Frames};
use crate::{Error, PoolFile};

/// The most adjacent pages in one write: 256 kB.
const COMBINE_LIMIT: usize = 32;

#[derive(Debug)]
struct DirtyPage {
    file: PoolFile,
    block: BlockNumber,
    frame: FrameId,
}

/// Dirty pages, oldest first.
#[derive(Debug)]
struct Queue {
    pages: VecDeque<DirtyPage>,
    limit: usize,
}

#[derive(Debug)]
pub(super) struct DirtyPages {
    frames: Arc<Frames>,
    /// Ordinary pages, then streamed ones.
    queues: [Queue; 2],
    /// Where pages get their checksums, out of readers' sight. Aligned as direct I/O needs.
    staging: MmapMut,
    /// The forks that have changed since the last checkpoint.
    pub unsynced: HashMap<u32, PoolFile>,
}

impl DirtyPages {
    /// Keeps to about `limit` pages, of which `streamed_limit` for streamed ones.
    pub fn new(frames: Arc<Frames>, limit: usize, streamed_limit: usize) -> io::Result<Self> {
        let queue = |limit: usize| Queue {
            pages: VecDeque::new(),
            limit,
        };
        Ok(Self {
            frames,
            queues: [queue(limit - streamed_limit), queue(streamed_limit)],
            staging: MmapMut::map_anon(COMBINE_LIMIT * PAGE_SIZE)?,
            unsynced: HashMap::new(),
        })
    }

    pub fn add(&mut self, draft: &Draft<'_>) {
        let frame: FrameId = draft.pin.0.frame_id;
        if self.frames.get(frame).mark_dirty() {
            let (file, block) = (draft.file().clone(), draft.block());
            let queue: &mut Queue = &mut self.queues[usize::from(draft.is_streamed)];
            queue.pages.push_back(DirtyPage { file, block, frame });
        }
    }

    pub fn note_changed(&mut self, file: &PoolFile) {
        self.unsynced.entry(file.id).or_insert_with(|| file.clone());
    }

    /// Writes the older half of each queue that is full.
    #[inline]
    pub fn make_room(&mut self, log: &mut Log) -> Result<(), Error> {
        for queue in 0..self.queues.len() {
            let Queue { pages, limit } = &self.queues[queue];
            if pages.len() >= *limit {
                self.write_oldest(queue, pages.len() - limit / 2, log)?;
            }
        }
        Ok(())
    }

    pub fn write_all(&mut self, log: &mut Log) -> Result<(), Error> {
        (0..self.queues.len())
            .try_for_each(|queue| self.write_oldest(queue, self.queues[queue].pages.len(), log))
    }

    /// After a failure they all stay dirty.
    fn write_oldest(&mut self, queue: usize, count: usize, log: &mut Log) -> Result<(), Error> {
        let batch: &mut [DirtyPage] = &mut self.queues[queue].pages.make_contiguous()[..count];
        batch.sort_unstable_by_key(|page: &DirtyPage| (page.file.id, page.block));
        // SAFETY: a dirty frame is valid and stays in the pool, and only the writer, which holds
        // these queues exclusively, changes valid frames.
        let bytes_of = |page: &DirtyPage| unsafe { &*self.frames.page(page.frame) };

        // The rule that recovery rests on: no page reaches its file before its log record.
        let latest: Option<LogPosition> =
            batch.iter().map(|page| bytes_of(page).log_position()).max();
        log.flush(latest.unwrap_or_default())?;

        let staging: &mut [Page] = bytemuck::cast_slice_mut(&mut self.staging);
        for pages in batch.chunk_by(|left, right| left.file.id == right.file.id) {
            let file: &PoolFile = &pages[0].file;
            self.unsynced.entry(file.id).or_insert_with(|| file.clone());
            let runs = pages.chunk_by(|left, right| left.block.plus(1) == right.block);
            for run in runs.flat_map(|run: &[DirtyPage]| run.chunks(COMBINE_LIMIT)) {
                for (copy, page) in staging.iter_mut().zip(run) {
                    *copy = *bytes_of(page);
                    if copy.is_new() {
                        *copy = Page::zeroed();
                    } else {
                        copy.set_checksum(page.block);
                    }
                }
                (file.fork).write(run[0].block, bytemuck::cast_slice(&staging[..run.len()]))?;
            }
            file.fork.start_sync();
        }
        for page in self.queues[queue].pages.drain(..count) {
            self.frames.get(page.frame).mark_clean();
        }
        Ok(())
    }

    /// Forgets the changes to the blocks of `file` from `first` on.
    pub fn discard(&mut self, file: &PoolFile, first: BlockNumber) {
        for queue in &mut self.queues {
            queue.pages.retain(|page: &DirtyPage| {
                let is_doomed: bool = page.file.id == file.id && page.block >= first;
                if is_doomed {
                    self.frames.get(page.frame).mark_clean();
                }
                !is_doomed
            });
        }
    }
}
