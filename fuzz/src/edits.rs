//! Damage to files, read from an input. Any bytes make an edit.
//!
//! Most of a page is keys and free space, where a change shows nothing. So an edit names a part of the
//! page's structure, and prefers the values that break parsers: ends of ranges, near misses and links.

use std::ops::Range;

use storage_page::{BlockNumber, PAGE_HEADER_SIZE, PAGE_SIZE, Page};

pub const EDIT_BYTES: usize = 11;

/// Covers the header of a tuple or a log entry, and the start of what follows.
const HEAD_BYTES: usize = 32;

/// Covers the fields of every metapage.
const METADATA_BYTES: usize = 96;

#[derive(Clone, Copy, Debug)]
pub struct Edit {
    file: usize,
    block: usize,
    part: u8,
    /// Which item, or which byte that is not zero.
    position: usize,
    /// Which byte of the part.
    offset: usize,
    action: u8,
    value: u32,
}

impl Edit {
    pub fn all(input: &[u8]) -> impl Iterator<Item = Self> {
        (input.as_chunks::<EDIT_BYTES>().0.iter()).map(|bytes| Self {
            file: bytes[0].into(),
            block: bytes[1].into(),
            part: bytes[2],
            position: u16::from_le_bytes([bytes[3], bytes[4]]).into(),
            offset: bytes[5].into(),
            action: bytes[6],
            value: u32::from_le_bytes([bytes[7], bytes[8], bytes[9], bytes[10]]),
        })
    }

    /// Which of so many files it applies to.
    pub fn file(&self, count: usize) -> usize {
        self.file % count
    }

    /// Changes a file that has no pages.
    pub fn apply_to_bytes(&self, bytes: &mut Vec<u8>) {
        let offset = match self.part % 16 {
            _ if bytes.is_empty() => return,
            0 => return bytes.truncate(self.position % bytes.len()),
            1..7 => self.offset % bytes.len().min(HEAD_BYTES),
            7..12 => self.nonzero_offset(bytes),
            _ => self.position % bytes.len(),
        };
        self.overwrite(bytes, offset, 64);
    }

    /// Changes one of `blocks` in a relation's file, and makes its checksum right.
    pub fn apply_to_pages(&self, file: &mut Vec<u8>, blocks: &[usize]) {
        let (block, count) = (blocks[self.block % blocks.len()], file.len() / PAGE_SIZE);
        if block >= count {
            return;
        }
        let mut page = page_of(file, block);
        match self.part {
            ..250 => {
                let offset = self.offset_on(&page);
                self.overwrite(page.bytes_mut(), offset, count as u32 + 2);
            }
            250..253 => page = page_of(file, self.position % count),
            253..255 => page = Page::zeroed(),
            255 => return file.truncate(block * PAGE_SIZE),
        }
        if !page.is_new() {
            page.set_checksum(BlockNumber(block as u32));
        }
        file[block * PAGE_SIZE..][..PAGE_SIZE].copy_from_slice(page.bytes());
    }

    fn offset_on(&self, page: &Page) -> usize {
        let (items, special) = (items_of(page), usize::from(page.header().pd_special));
        let index = self.position % items.len().max(1);
        let start =
            |part: &Range<usize>, length: usize| part.start + self.offset % part.len().min(length);
        match (self.part % 16, items.get(index)) {
            (0, _) => self.offset % PAGE_HEADER_SIZE,
            (1..3, Some(_)) => PAGE_HEADER_SIZE + 4 * index + self.offset % 4,
            (3..7, Some(item)) if !item.is_empty() => start(item, HEAD_BYTES),
            (7..10, Some(item)) if !item.is_empty() => start(item, 256),
            (10, Some(item)) if !item.is_empty() => item.end - 1 - self.offset % item.len().min(24),
            (11..14, _) if special < PAGE_SIZE => start(&(special..PAGE_SIZE), HEAD_BYTES),
            (..7 | 14, _) => PAGE_HEADER_SIZE + self.offset % METADATA_BYTES,
            _ => self.nonzero_offset(page.bytes()),
        }
    }

    /// At or just after a byte that is in use.
    fn nonzero_offset(&self, bytes: &[u8]) -> usize {
        let mut offsets = (0..bytes.len()).filter(|&offset| bytes[offset] != 0);
        let chosen = self.position % offsets.clone().count().max(1);
        (offsets.nth(chosen).unwrap_or(0) + self.offset % 2).min(bytes.len() - 1)
    }

    /// Changes the aligned number of 1, 2, 4 or 8 bytes that holds `offset`.
    fn overwrite(&self, bytes: &mut [u8], offset: usize, links: u32) {
        let width = [1, 1, 2, 2, 2, 4, 4, 8][usize::from(self.action % 8)];
        let Some(field) = bytes[offset / width * width..].get_mut(..width) else {
            return;
        };
        let mut old = [0; 8];
        old[..width].copy_from_slice(field);
        let (old, value) = (u64::from_le_bytes(old), u64::from(self.value));
        let bit: u64 = 1 << (value % (8 * width as u64));
        let sign: u64 = 1 << (8 * width - 1);
        let new = match self.action / 8 % 8 {
            0 | 1 => old ^ bit,
            2 => old.wrapping_add(value % 17).wrapping_sub(8),
            3 | 4 => value % u64::from(links),
            5 | 6 => [0, 0, 1, sign - 1, sign, !1, !0, !0][self.value as usize % 8],
            _ => value << 32 | value,
        };
        field.copy_from_slice(&new.to_le_bytes()[..width]);
    }
}

pub fn page_of(file: &[u8], block: usize) -> Page {
    let mut page = Page::zeroed();
    (page.bytes_mut()).copy_from_slice(&file[block * PAGE_SIZE..][..PAGE_SIZE]);
    page
}

/// Where each line pointer leads, or nothing if the page holds something else in their place.
pub fn items_of(page: &Page) -> Vec<Range<usize>> {
    let upper = usize::from(page.header().pd_upper);
    let is_item =
        |item: &Range<usize>| item.is_empty() || (upper <= item.start && item.end <= PAGE_SIZE);
    (page.line_pointers().iter())
        .map(|pointer| pointer.offset()..pointer.offset() + pointer.length())
        .map(|item| Some(item).filter(is_item))
        .collect::<Option<_>>()
        .unwrap_or_default()
}
