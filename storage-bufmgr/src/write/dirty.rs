//! The pages that differ from their files, and when they are written back.
//!
//! Pages that a pass over a relation leaves behind are written soon, so that their frames return to
//! the writer's ring. The others stay for as long as there is room, as they may well change again.
//!
//! A large batch is written by a thread of its own, so that the writer does not wait for the device. There
//! is at most one such batch. Before the writer changes one of its pages, it helps to finish it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use storage_page::BlockNumber;
use storage_smgr::{Job, ReadFiles};
use storage_wal::Log;

use super::batch::{Batch, DirtyPage};
use crate::frames::Frames;
use crate::{BufferPool, Error, Pin, PoolFile};

/// A smaller batch is not worth a thread.
const BACKGROUND_PAGES_MIN: usize = 32;

/// Dirty pages, oldest first.
#[derive(Debug)]
struct Queue {
    pages: VecDeque<DirtyPage>,
    /// The length at which a batch leaves it, and how many pages then stay.
    full: usize,
    kept: usize,
}

impl Queue {
    /// The queue and its latest batch hold about `limit` pages together.
    fn new(limit: usize, batch: usize) -> Self {
        let full: usize = (limit - batch).max(1);
        Self {
            pages: VecDeque::new(),
            full,
            kept: full.saturating_sub(batch.max(1)),
        }
    }
}

/// Dropping it ends its job, as no write may outlast the store, and so the lock on its folder.
#[derive(Debug)]
struct InFlight {
    job: Job<Result<(), Error>>,
    batch: Arc<Batch>,
}

#[derive(Debug)]
pub(super) struct DirtyPages {
    frames: Arc<Frames>,
    file_system: Arc<dyn ReadFiles>,
    /// Ordinary pages, then streamed ones.
    queues: [Queue; 2],
    in_flight: Option<InFlight>,
    /// The forks that have changed since the last checkpoint.
    pub unsynced: BTreeMap<u32, PoolFile>,
}

impl DirtyPages {
    /// Keeps to about `limit` pages, of which streamed ones may be `streamed`, half at most.
    pub fn new(pool: &BufferPool, limit: usize, streamed: usize) -> Self {
        Self {
            frames: Arc::clone(&pool.0.frames),
            file_system: Arc::clone(&pool.settings().storage.file_system),
            queues: [
                Queue::new(limit, limit / 4),
                Queue::new(streamed, streamed / 2),
            ],
            in_flight: None,
            unsynced: BTreeMap::new(),
        }
    }

    #[inline]
    pub fn add(&mut self, pin: &Pin<'_>, is_streamed: bool) {
        if pin.frame().mark_dirty() {
            self.note_changed(pin.file);
            let (file, block, frame) = (pin.file.clone(), pin.block(), pin.frame_id);
            self.queues[usize::from(is_streamed)]
                .pages
                .push_back(DirtyPage { file, block, frame });
        }
    }

    pub fn note_changed(&mut self, file: &PoolFile) {
        self.unsynced.entry(file.id).or_insert_with(|| file.clone());
    }

    /// Starts writing the oldest pages of each queue that is full.
    #[inline]
    pub fn make_room(&mut self, log: &mut Log) -> Result<(), Error> {
        let streamed = &self.queues[1];
        if streamed.pages.len() >= streamed.full {
            self.start_batch(1, streamed.kept, log)?;
        }
        // Ordinary pages have all the room that streamed ones leave.
        let (ordinary, taken) = (&self.queues[0], self.queues[1].pages.len());
        if ordinary.pages.len() + taken >= ordinary.full {
            self.start_batch(0, ordinary.kept.saturating_sub(taken), log)?;
        }
        Ok(())
    }

    pub fn write_all(&mut self, log: &mut Log) -> Result<(), Error> {
        (0..self.queues.len()).try_for_each(|queue| self.start_batch(queue, 0, log))?;
        self.wait()
    }

    #[cold]
    fn start_batch(&mut self, queue: usize, kept: usize, log: &mut Log) -> Result<(), Error> {
        self.wait()?;
        let pages: &mut VecDeque<DirtyPage> = &mut self.queues[queue].pages;
        let count: usize = pages.len().saturating_sub(kept);
        let batch: Arc<Batch> = Arc::new(Batch::new(
            &self.frames,
            pages.range(..count).cloned().collect(),
            log,
        )?);
        pages.drain(..count);

        if count >= BACKGROUND_PAGES_MIN {
            let shared: Arc<Batch> = Arc::clone(&batch);
            let job: Job<_> = Job::start(self.file_system.writer(), move || shared.write());
            self.in_flight = Some(InFlight { job, batch });
            return Ok(());
        }
        self.end_batch(&batch, batch.write())
    }

    /// Finishes the batch that is being written, if there is one, and reports its failure.
    pub fn wait(&mut self) -> Result<(), Error> {
        let Some(InFlight { job, batch }) = self.in_flight.take() else {
            return Ok(());
        };
        let own = batch.write();
        self.end_batch(&batch, job.wait().and(own))
    }

    /// After a failure its pages all stay dirty.
    fn end_batch(&mut self, batch: &Batch, result: Result<(), Error>) -> Result<(), Error> {
        match result {
            Ok(()) => batch
                .pages
                .iter()
                .for_each(|page| self.frames.get(page.frame).mark_clean()),
            Err(_) => self.queues[0].pages.extend(batch.pages.iter().cloned()),
        }
        result
    }

    /// Forgets the changes to the blocks of `file` from `first` on.
    pub fn discard(&mut self, file: &PoolFile, first: BlockNumber) {
        // Pages that could not be written come back, and fail again when their turn comes.
        let _ = self.wait();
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
