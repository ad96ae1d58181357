//! One fork of a relation, seen as a single run of blocks across its segment files.
//!
//! Every segment but the last is full. Truncation leaves the segments past the new end in place,
//! but empty. Writing, and changing the length, are in `growth`.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use storage_page::{BlockNumber, BlockRange, PAGE_SIZE};

use crate::descriptors::{Segment, SegmentKey};
use crate::growth::Growth;
use crate::manager::Shared;
use crate::{FileError, ReadFile};

pub(crate) const PAGE_BYTES: u64 = PAGE_SIZE as u64;

/// The separate files that make up a relation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fork {
    /// The rows or index entries.
    Main,
    /// How much room each page has.
    FreeSpace,
    /// Which pages are visible to everyone.
    Visibility,
    /// What an unlogged relation is reset to after a crash.
    Init,
}

impl Fork {
    /// All of them, in the order of PostgreSQL's fork numbers.
    pub const ALL: [Self; 4] = [Self::Main, Self::FreeSpace, Self::Visibility, Self::Init];

    /// The fork's first segment, for the relation whose main fork starts at `relation`.
    pub fn path(self, relation: &Path) -> PathBuf {
        with_suffix(relation, self.suffix())
    }

    /// The relation's number, the fork and the segment in a file name such as `16384_vm.1`.
    pub fn parse_name(name: &OsStr) -> Option<(u32, Self, u32)> {
        let name: &str = name.to_str()?;
        let (stem, segment) = name.split_once('.').unwrap_or((name, "0"));
        let (number, suffix) = stem.split_at(stem.find('_').unwrap_or(stem.len()));
        let fork: Self = Self::ALL.into_iter().find(|fork| fork.suffix() == suffix)?;
        Some((number.parse().ok()?, fork, segment.parse().ok()?))
    }

    fn suffix(self) -> &'static str {
        match self {
            Self::Main => "",
            Self::FreeSpace => "_fsm",
            Self::Visibility => "_vm",
            Self::Init => "_init",
        }
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name: OsString = path.into();
    name.push(suffix);
    name.into()
}

/// The segment files of one fork.
#[derive(Debug)]
pub struct ForkFile {
    pub(crate) manager: Arc<Shared>,
    pub(crate) id: u64,
    pub(crate) path: PathBuf,
    pub(crate) fork: Fork,
    pub(crate) growth: Growth,
}

impl ForkFile {
    pub(crate) fn new(manager: Arc<Shared>, id: u64, relation: &Path, fork: Fork) -> Self {
        Self {
            manager,
            id,
            path: fork.path(relation),
            fork,
            growth: Growth::default(),
        }
    }

    /// The segment file that holds `block`.
    pub fn path_of(&self, block: BlockNumber) -> PathBuf {
        self.segment_path(block.0 / self.segment_blocks())
    }

    /// How many blocks, from `block` on, lie in the same segment. No read can span more.
    pub fn blocks_left_in_segment(&self, block: BlockNumber) -> u32 {
        self.segment_blocks() - block.0 % self.segment_blocks()
    }

    /// Opens the segment that holds `block`, and says at which byte the block starts.
    pub fn locate(&self, block: BlockNumber) -> Result<(Arc<dyn ReadFile>, u64), FileError> {
        let segment: u32 = block.0 / self.segment_blocks();
        let file = (self.open_segment(segment, false).map(Segment::for_reading))
            .map_err(|cause: io::Error| FileError::from_io(self.segment_path(segment), cause))?;
        Ok((
            file,
            u64::from(block.0 % self.segment_blocks()) * PAGE_BYTES,
        ))
    }

    pub(crate) fn open_segment(&self, segment: u32, create: bool) -> io::Result<Segment> {
        let fork_id: u64 = self.id;
        let key: SegmentKey = SegmentKey { fork_id, segment };
        if let Some(file) = self.manager.descriptors.lock().get(key) {
            return Ok(file);
        }
        // Opening can be slow, so it happens outside the lock. A race opens the file twice.
        let (settings, path) = (&self.manager.settings, self.segment_path(segment));
        let (files, caching) = (&settings.file_system, settings.caching);
        let file = match settings.writable {
            true => Segment::Writable(files.writer().open_writable(&path, caching, create)?),
            false => Segment::ReadOnly(files.open(&path, caching)?),
        };
        self.manager.descriptors.lock().insert(key, file.clone());
        Ok(file)
    }

    /// Its length. This measures the files and checks that they fit together, unless the length of a
    /// writable fork is known already.
    pub fn block_count(&self) -> Result<u32, FileError> {
        match self.known_block_count() {
            Some(blocks) => Ok(blocks),
            None if self.manager.settings.writable => self.start_tracking(),
            None => self.measure(),
        }
    }

    /// The blocks up to the last byte of its last segment, whether or not they are all there.
    pub fn extent(&self) -> Result<u32, FileError> {
        let (mut segment, mut blocks) = (0, 0);
        while self.segment_length(segment)?.is_some() || self.directory_holds_data_after(segment)? {
            if let Some(bytes @ 1..) = self.segment_length(segment)? {
                let own = bytes.div_ceil(PAGE_BYTES).min(self.segment_blocks().into()) as u32;
                blocks = segment
                    .saturating_mul(self.segment_blocks())
                    .saturating_add(own);
            }
            segment += 1;
        }
        Ok(blocks)
    }

    pub(crate) fn measure(&self) -> Result<u32, FileError> {
        let full_bytes: u64 = u64::from(self.segment_blocks()) * PAGE_BYTES;
        let mut blocks: u32 = 0;
        let mut segment: u32 = 0;
        while let Some(bytes) = self.segment_length(segment)? {
            let impossible = |problem: &'static str| FileError::Length {
                path: self.segment_path(segment),
                bytes,
                problem,
            };
            if !bytes.is_multiple_of(PAGE_BYTES) {
                return Err(impossible("which is not a whole number of pages"));
            }
            if bytes > full_bytes {
                return Err(impossible("which is more than a segment holds"));
            }
            blocks = blocks
                .checked_add((bytes / PAGE_BYTES) as u32)
                .ok_or_else(|| impossible("which is more than a relation holds"))?;
            if bytes < full_bytes {
                // A growing fork may have filled this segment since it was measured.
                if self.next_segments_hold_data(segment)?
                    && self.segment_length(segment)? == Some(bytes)
                {
                    return Err(impossible("yet a later segment holds data"));
                }
                return Ok(blocks);
            }
            segment += 1;
        }
        if segment == 0 || self.directory_holds_data_after(segment)? {
            let path: PathBuf = self.segment_path(segment);
            return Err(FileError::Missing { path });
        }
        Ok(blocks)
    }

    /// Fails unless its files hold at least `blocks`. They need not fit together beyond that.
    pub fn require_blocks(&self, blocks: u32) -> Result<(), FileError> {
        for segment in 0..blocks.div_ceil(self.segment_blocks()).max(1) {
            let needed = (blocks - segment * self.segment_blocks()).min(self.segment_blocks());
            let path = self.segment_path(segment);
            match self.segment_length(segment)? {
                None => return Err(FileError::Missing { path }),
                Some(bytes) if bytes < u64::from(needed) * PAGE_BYTES => {
                    let problem = "which is shorter than the database left it";
                    return Err(FileError::Length {
                        path,
                        bytes,
                        problem,
                    });
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// Fails unless it is exactly `blocks` long.
    pub fn require_length(&self, blocks: u32) -> Result<(), FileError> {
        let found = self.block_count()?;
        if found <= blocks {
            return if found == blocks {
                Ok(())
            } else {
                self.require_blocks(blocks)
            };
        }
        let segment = (found - 1) / self.segment_blocks();
        Err(FileError::Length {
            path: self.segment_path(segment),
            bytes: u64::from(found - segment * self.segment_blocks()) * PAGE_BYTES,
            problem: "which is longer than the database left it",
        })
    }

    /// The whole pages that one segment holds, whatever the others do.
    pub fn blocks_in_segment(&self, segment: u32) -> Result<BlockRange, FileError> {
        let pages = self.segment_length(segment)?.unwrap_or(0) / PAGE_BYTES;
        let first = segment * self.segment_blocks();
        let count = pages.min(self.segment_blocks().into()) as u32;
        Ok(BlockRange::new(first, first.saturating_add(count)))
    }

    /// Whether the segment that would hold `block` exists, even if it is empty.
    pub fn has_segment_for(&self, block: BlockNumber) -> Result<bool, FileError> {
        Ok(self
            .segment_length(block.0 / self.segment_blocks())?
            .is_some())
    }

    fn next_segments_hold_data(&self, segment: u32) -> Result<bool, FileError> {
        let mut next: u32 = segment + 1;
        loop {
            match self.segment_length(next)? {
                None => return Ok(false),
                Some(0) => next += 1,
                Some(_) => return Ok(true),
            }
        }
    }

    /// Looks past a gap of any size. Listing a directory is slow, but only a fork that ends exactly
    /// on a segment boundary gets here.
    fn directory_holds_data_after(&self, gap: u32) -> Result<bool, FileError> {
        let (Some(directory), Some(name)) = (self.path.parent(), self.path.file_name()) else {
            return Ok(false);
        };
        let directory = match directory.as_os_str().is_empty() {
            true => PathBuf::from("."),
            false => directory.to_owned(),
        };
        let prefix: String = format!("{}.", name.to_string_lossy());
        let names: Vec<OsString> = (self.manager.settings.file_system.list(&directory))
            .map_err(|cause: io::Error| FileError::from_io(directory, cause))?;
        for name in names {
            let segment: Option<u32> = (name.to_string_lossy().strip_prefix(&prefix))
                .and_then(|number: &str| number.parse().ok());
            if let Some(segment) = segment
                && segment > gap
                && self.segment_length(segment)?.is_some_and(|bytes| bytes > 0)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn segment_length(&self, segment: u32) -> Result<Option<u64>, FileError> {
        let path: PathBuf = self.segment_path(segment);
        match self.manager.settings.file_system.length(&path) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(FileError::Io { path, cause }),
        }
    }

    pub(crate) fn segment_path(&self, segment: u32) -> PathBuf {
        match segment {
            0 => self.path.clone(),
            _ => with_suffix(&self.path, &format!(".{segment}")),
        }
    }

    pub(crate) fn segment_blocks(&self) -> u32 {
        self.manager.settings.segment_blocks.get()
    }
}

impl Drop for ForkFile {
    fn drop(&mut self) {
        self.manager.descriptors.lock().forget(self.id);
    }
}
