//! The slotted page that every access method builds on.
//!
//! ```text
//! 0        24              pd_lower     pd_upper       pd_special     8192
//! | header | line pointers ->  |   free    |  <- items    | special space |
//! ```
//!
//! A page of nothing but zeros is healthy too: files grow before their new pages are formatted.
//!
//! PostgreSQL defines the format in `storage/bufpage.h`.

use std::fmt;
use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};

use crate::checksum::hashes;
use crate::{BlockNumber, ItemNumber, LinePointer, LogPosition, PageError, PageHash};

/// The size of every page.
pub const PAGE_SIZE: usize = 8192;

/// The size of the header, and so the offset of the first line pointer.
pub const PAGE_HEADER_SIZE: usize = size_of::<PageHeader>();

/// Items and the special space start at multiples of this.
pub(crate) const ALIGNMENT: usize = 8;

/// The page size in the high byte and the layout version, 4, in the low byte.
const SIZE_AND_VERSION: u16 = PAGE_SIZE as u16 | 4;

/// The first bytes of a page, under PostgreSQL's field names.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct PageHeader {
    /// The log position of the last change, high half first.
    pub pd_lsn: [u32; 2],
    /// The checksum, in clusters that keep them.
    pub pd_checksum: u16,
    /// The flag bits below.
    pub pd_flags: u16,
    /// The start of the free space.
    pub pd_lower: u16,
    /// The end of the free space.
    pub pd_upper: u16,
    /// The start of the special space.
    pub pd_special: u16,
    /// The page size and layout version.
    pub pd_pagesize_version: u16,
    /// The oldest transaction that left something to prune, or 0.
    pub pd_prune_xid: u32,
}

const _: () = assert!(PAGE_HEADER_SIZE == 24);
const _: () = assert!(offset_of!(PageHeader, pd_checksum) == 8);
const _: () = assert!(offset_of!(PageHeader, pd_lower) == 12);

impl PageHeader {
    /// Some line pointer may be unused.
    pub const HAS_FREE_LINES: u16 = 0x1;
    /// Every tuple on the page is visible to everyone.
    pub const ALL_VISIBLE: u16 = 0x4;
    const KNOWN_FLAGS: u16 = 0x7;
}

/// One block's bytes.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(8))]
pub struct Page([u8; PAGE_SIZE]);

impl Page {
    /// A page that was never formatted.
    pub const fn zeroed() -> Self {
        Self([0; PAGE_SIZE])
    }

    /// A formatted page with no items and no special space.
    pub fn empty() -> Self {
        let mut page: Self = Self::zeroed();
        let header: &mut PageHeader = page.header_mut();
        header.pd_lower = PAGE_HEADER_SIZE as u16;
        header.pd_upper = PAGE_SIZE as u16;
        header.pd_special = PAGE_SIZE as u16;
        header.pd_pagesize_version = SIZE_AND_VERSION;
        page
    }

    /// The whole page.
    #[inline]
    pub const fn bytes(&self) -> &[u8; PAGE_SIZE] {
        &self.0
    }

    /// The whole page, to change.
    #[inline]
    pub const fn bytes_mut(&mut self) -> &mut [u8; PAGE_SIZE] {
        &mut self.0
    }

    /// The header, which [`Self::verify_header`] vouches for.
    #[inline]
    pub fn header(&self) -> &PageHeader {
        bytemuck::from_bytes(&self.0[..PAGE_HEADER_SIZE])
    }

    /// The header, to change.
    #[inline]
    pub fn header_mut(&mut self) -> &mut PageHeader {
        bytemuck::from_bytes_mut(&mut self.0[..PAGE_HEADER_SIZE])
    }

    /// Where the log record of its latest change ends.
    #[inline]
    pub fn log_position(&self) -> LogPosition {
        let [high, low] = self.header().pd_lsn;
        LogPosition(u64::from(high) << 32 | u64::from(low))
    }

    /// Records that.
    #[inline]
    pub fn set_log_position(&mut self, position: LogPosition) {
        self.header_mut().pd_lsn = [(position.0 >> 32) as u32, position.0 as u32];
    }

    /// Whether the page was never formatted.
    #[inline]
    pub fn is_new(&self) -> bool {
        self.header().pd_upper == 0
    }

    /// The bytes between the line pointers and the items.
    #[inline]
    pub fn free_gap(&self) -> usize {
        let header: &PageHeader = self.header();
        usize::from(header.pd_upper.saturating_sub(header.pd_lower))
    }

    /// Everything from the header to `pd_lower`: line pointers on most pages, but metapages and
    /// some indexes keep other things here.
    #[inline]
    pub fn lower_part(&self) -> &[u8] {
        let lower: usize = usize::from(self.header().pd_lower);
        self.0.get(PAGE_HEADER_SIZE..lower).unwrap_or_default()
    }

    /// The line pointers, not yet checked against the page.
    #[inline]
    pub fn line_pointers(&self) -> &[LinePointer] {
        let lower: usize = usize::from(self.header().pd_lower);
        let slots: &[LinePointer; PAGE_SIZE / 4] = bytemuck::cast_ref(self);
        slots
            .get(PAGE_HEADER_SIZE / 4..lower / 4)
            .unwrap_or_default()
    }

    /// The bytes of item `item`, whose line pointer is `pointer`.
    #[inline]
    pub fn item_at(&self, item: ItemNumber, pointer: LinePointer) -> Result<&[u8], PageError> {
        let header: &PageHeader = self.header();
        let start: usize = pointer.offset();
        let end: usize = start + pointer.length();
        let items_end: usize = usize::from(header.pd_special).min(PAGE_SIZE);
        if start < usize::from(header.pd_upper)
            || end > items_end
            || !start.is_multiple_of(ALIGNMENT)
        {
            return Err(PageError::Item {
                item,
                problem: "its line pointer leads outside the page's items",
            });
        }
        Ok(&self.0[start..end])
    }

    /// The special space as a `T`, if it has exactly that size.
    #[inline]
    pub fn special<T: Pod>(&self) -> Result<T, PageError> {
        let start: usize = PAGE_SIZE - size_of::<T>();
        if usize::from(self.header().pd_special) != start {
            return Err(PageError::Content(
                "its special space has the wrong size for this kind of relation",
            ));
        }
        Ok(bytemuck::pod_read_unaligned(&self.0[start..]))
    }

    /// The `T` that directly follows the header, where metapages keep their fields.
    #[inline]
    pub fn contents<T: Pod>(&self) -> T {
        const { assert!(size_of::<T>() <= PAGE_SIZE - PAGE_HEADER_SIZE) };
        bytemuck::pod_read_unaligned(&self.0[PAGE_HEADER_SIZE..][..size_of::<T>()])
    }

    /// Stores the checksum that the page should carry at `block`.
    pub fn set_checksum(&mut self, block: BlockNumber) {
        let [hash] = hashes([self]);
        self.header_mut().pd_checksum = hash.checksum(block);
    }

    /// Checks the stored checksum. A new page has none.
    pub fn verify_checksum(&self, block: BlockNumber) -> Result<(), PageError> {
        let [result] = Self::verify_checksums([self], block);
        result
    }

    /// The same for adjacent blocks. Two at a time are quickest.
    pub fn verify_checksums<const N: usize>(
        pages: [&Self; N],
        first_block: BlockNumber,
    ) -> [Result<(), PageError>; N] {
        let hashes = hashes(pages);
        std::array::from_fn(|page| {
            pages[page].verify_checksum_with(hashes[page], first_block.plus(page as u32))
        })
    }

    /// The same for a caller that has the page's hash.
    pub fn verify_checksum_with(
        &self,
        hash: PageHash,
        block: BlockNumber,
    ) -> Result<(), PageError> {
        let (stored, computed) = (self.header().pd_checksum, hash.checksum(block));
        match stored == computed || self.is_new() {
            true => Ok(()),
            false => Err(PageError::Checksum { stored, computed }),
        }
    }

    /// Checks that the header describes a possible page, or that the whole page is zeros.
    pub fn verify_header(&self) -> Result<(), PageError> {
        let header: &PageHeader = self.header();
        let problem: &'static str = if self.is_new() {
            if self.0 == [0; PAGE_SIZE] {
                return Ok(());
            }
            "it marks the page as new, yet the page holds data"
        } else if header.pd_pagesize_version != SIZE_AND_VERSION {
            "unknown page size or layout version"
        } else if header.pd_flags & !PageHeader::KNOWN_FLAGS != 0 {
            "unknown flags"
        } else if ![
            PAGE_HEADER_SIZE as u16,
            header.pd_lower,
            header.pd_upper,
            header.pd_special,
            PAGE_SIZE as u16,
        ]
        .is_sorted()
        {
            "pd_lower, pd_upper and pd_special are out of order or off the page"
        } else if !usize::from(header.pd_special).is_multiple_of(ALIGNMENT) {
            "pd_special is not aligned"
        } else {
            return Ok(());
        };
        Err(PageError::Header(problem))
    }
}

impl fmt::Debug for Page {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Page").field(self.header()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_page_must_be_all_zeros() {
        let mut page = Page::zeroed();
        assert_eq!(page.verify_header(), Ok(()));
        page.bytes_mut()[PAGE_SIZE - 1] = 1;
        assert!(page.verify_header().is_err());
    }

    #[test]
    fn impossible_headers_are_refused() {
        let edits: [fn(&mut PageHeader); 6] = [
            |header| header.pd_lower = 20,
            |header| header.pd_upper = 16,
            |header| header.pd_special = 8200,
            |header| (header.pd_upper, header.pd_special) = (8000, 8190),
            |header| header.pd_flags = 8,
            |header| header.pd_pagesize_version = 0x4004,
        ];
        assert_eq!(Page::empty().verify_header(), Ok(()));
        for edit in edits {
            let mut page = Page::empty();
            edit(page.header_mut());
            assert!(page.verify_header().is_err(), "{page:?}");
        }
    }

    #[test]
    fn items_of_random_pages_stay_between_upper_and_special() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut page = Page::zeroed();
        let mut items_found = 0;
        for _ in 0..2000 {
            random.fill(page.bytes_mut());
            page.header_mut().pd_lower %= 9000;
            page.header_mut().pd_upper %= 9000;
            for &pointer in page.line_pointers() {
                if let Ok(item) = page.item_at(ItemNumber(1), pointer) {
                    assert!(pointer.offset() >= page.header().pd_upper.into());
                    assert!(pointer.offset() + item.len() <= page.header().pd_special.into());
                    items_found += 1;
                }
            }
        }
        assert!(items_found > 0);
    }
}
