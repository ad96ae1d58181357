//! A chain of incremental backups, seen as the full one that `pg_combinebackup` would make.
//!
//! The newest backup says which files exist. A relation's segment is there whole, or as `INCREMENTAL.NAME` with the
//! pages that have changed: three words (a magic number, the count of pages and the truncation length), each page's
//! block number, padding to a whole page, and the pages. PostgreSQL defines that in `backup/basebackup_incremental.h`.

use std::ffi::{OsStr, OsString};
use std::io::{self, IoSliceMut, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use storage_page::PAGE_SIZE;
use storage_smgr::{Caching, MemoryFiles, ReadFile, ReadFiles};

use crate::Label;
use crate::error::{invalid, unless_absent};
use crate::files::{Folder, Slice, limited};

pub(crate) const PREFIX: &str = "INCREMENTAL.";

const MAGIC: u32 = 0xD3AE_1F0D;
const HEADER_BYTES: u64 = 12;
const PAGE_BYTES: u64 = PAGE_SIZE as u64;

#[derive(Debug)]
pub(crate) struct Combined {
    /// Newest first.
    links: Vec<Folder>,
    label: Vec<u8>,
}

/// The pages of one segment in one backup.
#[derive(Debug)]
struct Changes {
    /// Ascending, and counted from the start of the segment.
    blocks: Vec<u32>,
    /// The segment has been no shorter than this since the prior backup.
    truncation: u32,
    pages: Slice,
}

impl Changes {
    fn read(link: &Folder, relative: &Path, caching: Caching) -> io::Result<Option<Self>> {
        let mut name = OsString::from(PREFIX);
        name.push(relative.file_name().unwrap_or_default());
        let path = link.join(relative.with_file_name(name));
        let Some(length) = unless_absent(link.files.length(&path))? else {
            return Ok(None);
        };
        let malformed = || {
            invalid(format_args!(
                "the header of {path:?} does not fit that file"
            ))
        };
        let header = Slice::new(link.files.open(&path, Caching::Buffered)?, 0, length);
        // The file's length says how many pages it can have, whatever it claims.
        let bytes = header
            .part(0, HEADER_BYTES + length / PAGE_BYTES * 4)
            .to_vec()?;
        let words: Vec<_> = bytes
            .as_chunks()
            .0
            .iter()
            .map(|word| u32::from_le_bytes(*word))
            .collect();
        let &[MAGIC, count, truncation, ref rest @ ..] = words.as_slice() else {
            return Err(malformed());
        };
        let start = match u64::from(count) {
            0 => HEADER_BYTES,
            count => (HEADER_BYTES + count * 4).next_multiple_of(PAGE_BYTES),
        };
        let page_bytes = u64::from(count) * PAGE_BYTES;
        let blocks = (rest.get(..count as usize))
            .filter(|blocks| {
                start + page_bytes == length && blocks.is_sorted_by(|left, right| left < right)
            })
            .ok_or_else(malformed)?;
        Ok(Some(Self {
            blocks: blocks.to_vec(),
            truncation,
            pages: Slice::new(link.files.open(&path, caching)?, start, page_bytes),
        }))
    }

    /// That of the segment.
    fn length(&self) -> u64 {
        let end = self.blocks.last().map_or(0, |&last| u64::from(last) + 1);
        end.max(self.truncation.into()) * PAGE_BYTES
    }
}

impl Combined {
    pub fn new(links: Vec<Folder>, label: Vec<u8>) -> Self {
        Self { links, label }
    }

    fn newest(&self) -> &dyn ReadFiles {
        &*self.links[0].files
    }

    fn is_label(&self, path: &Path) -> bool {
        path == self.links[0].join(Label::FILE)
    }

    /// What the newest backup has in place of the file at `path`, and that path within it.
    fn changes<'a>(
        &self,
        path: &'a Path,
        caching: Caching,
    ) -> io::Result<Option<(Changes, &'a Path)>> {
        let Ok(relative) = path.strip_prefix(&self.links[0].path) else {
            return Ok(None);
        };
        Ok(Changes::read(&self.links[0], relative, caching)?.map(|changes| (changes, relative)))
    }
}

impl ReadFiles for Combined {
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn ReadFile>> {
        if self.is_label(path) {
            return Ok(MemoryFiles::single(self.label.clone()));
        }
        let Some((newest, relative)) = self.changes(path, caching)? else {
            return self.newest().open(path, caching);
        };
        let mut changes = vec![newest];
        for link in &self.links[1..] {
            let path = link.join(relative);
            let name_it = |cause: io::Error| {
                io::Error::new(cause.kind(), format!("in {:?}, {cause}", link.path))
            };
            if let Some(length) = unless_absent(link.files.length(&path)).map_err(name_it)? {
                let whole =
                    Slice::new(link.files.open(&path, caching).map_err(name_it)?, 0, length);
                return Ok(Arc::new(CombinedFile { changes, whole }));
            }
            let older = Changes::read(link, relative, caching).map_err(name_it)?;
            changes.push(
                older.ok_or_else(|| {
                    invalid(format_args!("it builds on {path:?}, which is missing"))
                })?,
            );
        }
        Err(invalid("no backup of the chain has it whole"))
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        match self.changes(path, Caching::Buffered)? {
            _ if self.is_label(path) => Ok(self.label.len() as u64),
            Some((changes, _)) => Ok(changes.length()),
            None => self.newest().length(path),
        }
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        let restored = |name: OsString| match name.as_bytes().strip_prefix(PREFIX.as_bytes()) {
            Some(rest) => OsStr::from_bytes(rest).to_owned(),
            None => name,
        };
        Ok(self
            .newest()
            .list(directory)?
            .into_iter()
            .map(restored)
            .collect())
    }

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        self.newest().read_link(path)
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        self.newest().real_path(path)
    }
}

#[derive(Debug)]
struct CombinedFile {
    /// Newest first.
    changes: Vec<Changes>,
    whole: Slice,
}

impl CombinedFile {
    /// The file that has a block, and where. `None` for a page of zeros.
    fn locate(&self, block: u64) -> Option<(&Slice, u64)> {
        let is_kept = block < self.changes[0].truncation.into();
        for changes in self
            .changes
            .iter()
            .take(if is_kept { usize::MAX } else { 1 })
        {
            if let Ok(position) = changes.blocks.binary_search_by_key(&block, |&it| it.into()) {
                return Some((&changes.pages, position as u64 * PAGE_BYTES));
            }
        }
        (is_kept && block < self.whole.length / PAGE_BYTES)
            .then_some((&self.whole, block * PAGE_BYTES))
    }

    /// Reads the pages from `offset` on that lie together in one file.
    fn read_run(
        &self,
        buffers: &mut [IoSliceMut<'_>],
        offset: u64,
        read: impl Fn(&Slice, &mut [IoSliceMut<'_>], u64) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let room = buffers
            .iter()
            .map(|buffer| buffer.len() as u64)
            .sum::<u64>();
        let end = self.changes[0].length().min(offset.saturating_add(room));
        if offset >= end {
            return Ok(0);
        }
        let first = offset / PAGE_BYTES;
        let file_of = |block| self.locate(block).map(|(file, _)| std::ptr::from_ref(file));
        let other =
            (first..end.div_ceil(PAGE_BYTES)).find(|&block| file_of(block) != file_of(first));
        let mut buffers = limited(
            buffers,
            other.map_or(end, |block| block * PAGE_BYTES) - offset,
        );
        match self.locate(first) {
            Some((file, start)) => read(file, &mut buffers, start + offset % PAGE_BYTES),
            None => io::repeat(0).read_vectored(&mut buffers),
        }
    }

    fn read_runs(
        &self,
        buffers: &mut [IoSliceMut<'_>],
        offset: u64,
        read: impl Fn(&Slice, &mut [IoSliceMut<'_>], u64) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let (mut all, mut done) = (limited(buffers, u64::MAX), 0);
        let mut rest = all.as_mut_slice();
        loop {
            match self.read_run(rest, offset + done as u64, &read) {
                Err(cause) if done == 0 => return Err(cause),
                Ok(0) | Err(_) => return Ok(done),
                Ok(count) => {
                    IoSliceMut::advance_slices(&mut rest, count);
                    done += count;
                }
            }
        }
    }
}

impl ReadFile for CombinedFile {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        self.read_runs(buffers, offset, Slice::read_at)
    }

    fn read_cached(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        self.read_runs(buffers, offset, Slice::read_cached)
    }
}
