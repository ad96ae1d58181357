//! Writing a fork, and changing its length. One thread may do each at a time.
//!
//! Disk space is reserved before a block is handed out, so a full disk stops the change that wanted
//! the block, and not the later write-back or recovery. Reserving is slow, so the files grow by more
//! than is needed and the fork's true length is kept in memory. [`ForkFile::sync`] cuts the surplus
//! off again. A crash leaves it as all-zero pages.

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::{Mutex, MutexGuard};
use storage_page::{BlockNumber, PAGE_SIZE};

use crate::descriptors::Segment;
use crate::fork::PAGE_BYTES;
use crate::{FileError, Fork, ForkFile, WriteFile};

/// A fork grows by an eighth at a time, and by at most this: 16 MB.
const SURPLUS_BLOCKS_MAX: u32 = 2048;

/// No fork is this long: its last block would have the invalid number.
const UNKNOWN: u32 = u32::MAX;

#[derive(Debug)]
pub(crate) struct Growth {
    blocks: AtomicU32,
    files: Mutex<Files>,
}

#[derive(Debug, Default)]
struct Files {
    /// The blocks that the files have room for.
    allocated: u32,
    /// Whether a growth that failed may have left more than that, up to the middle of a page.
    is_ragged: bool,
    unsynced_segments: BTreeSet<u32>,
}

impl Default for Growth {
    fn default() -> Self {
        Self {
            blocks: AtomicU32::new(UNKNOWN),
            files: Mutex::default(),
        }
    }
}

impl ForkFile {
    /// The present length of a writable fork that has been measured.
    #[inline]
    pub fn known_block_count(&self) -> Option<u32> {
        Some(self.growth.blocks.load(Ordering::Acquire)).filter(|&blocks| blocks != UNKNOWN)
    }

    pub(crate) fn start_tracking(&self) -> Result<u32, FileError> {
        let mut files: MutexGuard<'_, Files> = self.growth.files.lock();
        if let Some(blocks) = self.known_block_count() {
            return Ok(blocks);
        }
        // The maps are made when they first have something to hold.
        let is_unmade: bool = self.fork != Fork::Main && self.segment_length(0)?.is_none();
        files.allocated = if is_unmade { 0 } else { self.measure()? };
        self.growth.blocks.store(files.allocated, Ordering::Release);
        Ok(files.allocated)
    }

    /// Makes the first segment, if it is absent.
    pub fn create(&self) -> Result<(), FileError> {
        self.change_segment(&mut self.growth.files.lock(), 0, |_| Ok(()))
    }

    /// Grows the fork with all-zero blocks, if it is shorter than `blocks`.
    pub fn extend(&self, blocks: u32) -> Result<(), FileError> {
        if blocks <= self.block_count()? {
            return Ok(());
        }
        if blocks == UNKNOWN {
            return Err(self.write_error(0, io::ErrorKind::FileTooLarge.into()));
        }
        let files: &mut Files = &mut self.growth.files.lock();
        if blocks > files.allocated {
            let generous: u32 = blocks.saturating_add((blocks / 8).min(SURPLUS_BLOCKS_MAX));
            (self.allocate(files, generous)).or_else(|_| self.allocate(files, blocks))?;
        }
        self.growth.blocks.store(blocks, Ordering::Release);
        Ok(())
    }

    fn allocate(&self, files: &mut Files, blocks: u32) -> Result<(), FileError> {
        self.trim(files)?;
        while files.allocated < blocks {
            let segment: u32 = files.allocated / self.segment_blocks();
            let room: u32 = self.blocks_left_in_segment(BlockNumber(files.allocated));
            let more: u32 = room.min(blocks - files.allocated);
            let start: u64 = u64::from(files.allocated % self.segment_blocks()) * PAGE_BYTES;
            let mut is_open: bool = false;
            let result: Result<(), FileError> = self.change_segment(files, segment, |file| {
                is_open = true;
                file.allocate(start, start + u64::from(more) * PAGE_BYTES)
            });
            files.is_ragged = is_open && result.is_err();
            // If this fails too, it is tried again before the next change of length, or sync.
            let _ = self.trim(files);
            result?;
            files.allocated += more;
        }
        Ok(())
    }

    /// Takes back what a failed growth has left.
    fn trim(&self, files: &mut Files) -> Result<(), FileError> {
        if files.is_ragged {
            let segment: u32 = files.allocated / self.segment_blocks();
            let length: u64 = u64::from(files.allocated % self.segment_blocks()) * PAGE_BYTES;
            self.change_segment(files, segment, |file| file.resize(length))?;
            files.is_ragged = false;
        }
        Ok(())
    }

    /// Cuts the fork off, if it is longer than `blocks`.
    pub fn truncate(&self, blocks: u32) -> Result<(), FileError> {
        let blocks: u32 = blocks.min(self.block_count()?);
        let files: &mut Files = &mut self.growth.files.lock();
        self.trim(files)?;
        while files.allocated > blocks {
            let segment: u32 = (files.allocated - 1) / self.segment_blocks();
            let first: u32 = segment * self.segment_blocks();
            let kept: u32 = blocks.saturating_sub(first);
            self.change_segment(files, segment, |file| {
                file.resize(u64::from(kept) * PAGE_BYTES)
            })?;
            files.allocated = first + kept;
            (self.growth.blocks).fetch_min(files.allocated, Ordering::Release);
        }
        Ok(())
    }

    /// Writes adjacent pages that lie within the fork.
    pub fn write(&self, mut block: BlockNumber, mut pages: &[u8]) -> Result<(), FileError> {
        while !pages.is_empty() {
            let room: u32 = self.blocks_left_in_segment(block);
            let (here, rest) = pages.split_at(pages.len().min(room as usize * PAGE_SIZE));
            let offset: u64 = u64::from(block.0 % self.segment_blocks()) * PAGE_BYTES;
            let segment: u32 = block.0 / self.segment_blocks();
            self.growth.files.lock().unsynced_segments.insert(segment);
            self.use_segment(segment, |file| file.write_fully(here, offset))?;
            (block, pages) = (block.plus(room), rest);
        }
        Ok(())
    }

    /// Sets the device going on what has been written, so that [`Self::sync`] has less to wait for.
    pub fn start_sync(&self) {
        let segments: BTreeSet<u32> = self.growth.files.lock().unsynced_segments.clone();
        for segment in segments {
            if let Ok(file) = (self.open_segment(segment, false)).and_then(Segment::for_writing) {
                file.start_sync(0, u64::from(self.segment_blocks()) * PAGE_BYTES);
            }
        }
    }

    /// Gives back the space that was reserved ahead, and makes all changes to the files durable.
    /// Their names are not, until their directory is synced.
    pub fn sync(&self) -> Result<(), FileError> {
        self.truncate(self.block_count()?)?;
        let files: &mut Files = &mut self.growth.files.lock();
        while let Some(&segment) = files.unsynced_segments.first() {
            self.change_segment(files, segment, |file| file.sync())?;
            files.unsynced_segments.remove(&segment);
        }
        Ok(())
    }

    /// Makes the files fit together again after a crash, which may have kept the growth of one
    /// segment and lost that of an earlier one, or of half a page. Call it before anything else.
    pub fn repair(&self, last_segment: u32) -> Result<(), FileError> {
        let files: &mut Files = &mut self.growth.files.lock();
        let mut later_holds_data: bool = false;
        for segment in (0..=last_segment).rev() {
            let length: Option<u64> = self.segment_length(segment)?;
            let wanted: u64 = match later_holds_data {
                true => u64::from(self.segment_blocks()) * PAGE_BYTES,
                false => length.unwrap_or(0) / PAGE_BYTES * PAGE_BYTES,
            };
            if length != Some(wanted) {
                self.change_segment(files, segment, |file| file.resize(wanted))?;
            }
            // A process that was killed may have left changes in the kernel's cache.
            files.unsynced_segments.insert(segment);
            later_holds_data |= wanted > 0;
        }
        Ok(())
    }

    fn change_segment(
        &self,
        files: &mut Files,
        segment: u32,
        change: impl FnOnce(&dyn WriteFile) -> io::Result<()>,
    ) -> Result<(), FileError> {
        files.unsynced_segments.insert(segment);
        self.use_segment(segment, change)
    }

    fn use_segment(
        &self,
        segment: u32,
        change: impl FnOnce(&dyn WriteFile) -> io::Result<()>,
    ) -> Result<(), FileError> {
        (self.open_segment(segment, true))
            .and_then(|file| change(&*file.for_writing()?))
            .map_err(|cause: io::Error| self.write_error(segment, cause))
    }

    /// Removes its files, the last first, so that a crash leaves no gap.
    pub fn remove(&self) -> Result<(), FileError> {
        let mut segments: u32 = 0;
        while self.segment_length(segments)?.is_some() {
            segments += 1;
        }
        self.manager.descriptors.lock().forget(self.id);
        (0..segments).rev().try_for_each(|segment: u32| {
            (self
                .manager
                .settings
                .file_system
                .writer()
                .remove(&self.segment_path(segment)))
            .map_err(|cause: io::Error| self.write_error(segment, cause))
        })
    }

    fn write_error(&self, segment: u32, cause: io::Error) -> FileError {
        let path: std::path::PathBuf = self.segment_path(segment);
        FileError::Write { path, cause }
    }
}
