//! Overflow pages: putting them into chains, taking them out, and the bitmap of those in use.
//!
//! The bits of spares that do not exist yet are set, so growing the file leaves the bitmap alone.

use std::io;
use std::ops::Range;

use access_common::{Error, RelationFile, inspect};
use storage_page::{BlockNumber, PAGE_HEADER_SIZE, Page, PageError};
use storage_readstream::FileError;

use super::editor::{Editor, Stop};
use super::growth::{BITMAP_BITS, BITMAP_BYTES, Extension};
use crate::metadata::{METAPAGE, Metadata};
use crate::page::{Role, Special};

const BITMAP: Range<usize> = PAGE_HEADER_SIZE..PAGE_HEADER_SIZE + BITMAP_BYTES;

impl Editor<'_> {
    /// Drafts an empty page into the chain after `stop`, and returns its block.
    pub fn link_after(&mut self, stop: Stop) -> Result<BlockNumber, Error> {
        let following: Option<Stop> = stop.then(self.special_at(stop)?.next());
        let block: BlockNumber = self.allocate()?;
        self.draft_unused(block, Special::overflow(stop.bucket, stop.block))?;
        self.join(stop.block, Some(block))?;
        if let Some(following) = following {
            self.special_at(following)?;
            self.join(block, Some(following.block))?;
        }
        Ok(block)
    }

    /// Drafts the page at `stop` out of its chain, in which it follows `previous`, and frees it.
    pub fn unlink(&mut self, previous: BlockNumber, stop: Stop) -> Result<(), Error> {
        let next: Option<BlockNumber> = self.special_at(stop)?.next();
        if let Some(following) = stop.then(next) {
            self.special_at(following)?;
        }
        self.join(previous, next)?;
        self.change(stop.block, |page: &mut Page| {
            page.format(Special::UNUSED);
            Ok(())
        })?;

        let misplaced = || (self.file).damage(stop.block, "no overflow page can be here");
        let spare: u32 = self.metadata.spare_at(stop.block).ok_or_else(misplaced)?;
        self.mark(spare, false)?;
        if spare < self.metadata.hashm_firstfree {
            self.metadata.hashm_firstfree = spare;
            self.draft_metapage()?;
        }
        Ok(())
    }

    pub fn count_free_pages(&self) -> Result<u32, Error> {
        let count_in = |block: BlockNumber| {
            inspect(&self.pin(block)?, |page: &Page| {
                Ok(bits_of(page)?
                    .iter()
                    .map(|byte| byte.count_zeros())
                    .sum::<u32>())
            })
        };
        self.metadata.bitmap_pages().map(count_in).sum()
    }

    fn join(&mut self, left: BlockNumber, right: Option<BlockNumber>) -> Result<(), Error> {
        let next: BlockNumber = right.unwrap_or(BlockNumber::INVALID);
        self.change_special(left, |special| special.hasho_nextblkno = next.0)?;
        match right {
            Some(right) => self.change_special(right, |special| special.hasho_prevblkno = left.0),
            None => Ok(()),
        }
    }

    /// Takes the first free spare, or else a new one.
    fn allocate(&mut self) -> Result<BlockNumber, Error> {
        let block: BlockNumber = match self.first_free_spare()? {
            Some(spare) => {
                self.mark(spare, true)?;
                self.metadata.hashm_firstfree = spare + 1;
                self.metadata.block_of_spare(spare)
            }
            None => {
                let extension: Extension = extend(&mut self.metadata, self.file)?;
                if let Some(bitmap) = extension.bitmap {
                    self.draft_unused(bitmap, Special::BITMAP)?;
                    self.change(bitmap, |page: &mut Page| {
                        format_bitmap_page(page);
                        Ok(())
                    })?;
                }
                extension.overflow
            }
        };
        self.draft_metapage()?;
        Ok(block)
    }

    fn first_free_spare(&self) -> Result<Option<u32>, Error> {
        let count: u32 = self.metadata.spare_count();
        let mut from: u32 = self.metadata.hashm_firstfree;
        while from < count {
            let first: u32 = from - from % BITMAP_BITS;
            let end: u32 = count.min(first + BITMAP_BITS);
            let bitmap: BlockNumber = self.metadata.bitmap_page_of(from);
            let free: Option<u32> = inspect(&self.pin(bitmap)?, |page: &Page| {
                let bits: &[u8] = bits_of(page)?;
                Ok((from..end).find(|&spare| {
                    let (byte, mask) = place_of(spare);
                    bits[byte] & mask == 0
                }))
            })?;
            if free.is_some() {
                return Ok(free);
            }
            from = end;
        }
        Ok(None)
    }

    fn mark(&mut self, spare: u32, is_used: bool) -> Result<(), Error> {
        self.change(self.metadata.bitmap_page_of(spare), |page: &mut Page| {
            let (byte, mask) = place_of(spare);
            if (bits_of(page)?[byte] & mask != 0) == is_used {
                return Err(PageError::Content("it has a page in use as free"));
            }
            page.bytes_mut()[BITMAP][byte] ^= mask;
            Ok(())
        })
    }
}

/// Adds an overflow page to `metadata`. The format has room for 256 GB of them.
pub(super) fn extend(metadata: &mut Metadata, file: &RelationFile) -> Result<Extension, Error> {
    metadata.add_overflow_page().ok_or_else(|| {
        let problem: &str = "a hash index cannot have more overflow pages";
        let cause: io::Error = io::Error::new(io::ErrorKind::FileTooLarge, problem);
        let path: std::path::PathBuf = file.file().path_of(METAPAGE);
        Error::Storage(FileError::Write { path, cause }.into())
    })
}

/// Makes `page` a bitmap page with nothing free.
pub(crate) fn format_bitmap_page(page: &mut Page) {
    page.format(Special::BITMAP);
    page.set_contents(&[u8::MAX; BITMAP_BYTES]);
}

fn bits_of(page: &Page) -> Result<&[u8], PageError> {
    match Role::of(page)? {
        Role::Bitmap => Ok(&page.bytes()[BITMAP]),
        _ => Err(PageError::Content("it should be a bitmap page")),
    }
}

/// A spare's byte on its bitmap page, and its bit in that.
pub(crate) fn place_of(spare: u32) -> (usize, u8) {
    ((spare % BITMAP_BITS / 8) as usize, 1 << (spare % 8))
}
