//! The pages of a hash index. Block 0 is the metapage. Each bucket is a chain of one primary page
//! and any number of overflow pages, and bitmap pages record which overflow pages are free.
//!
//! Primary pages are reserved many at a time, so a healthy index holds runs of all-zero pages.
//!
//! PostgreSQL defines the format in `access/hash.h`.

use access_common::IndexTuple;
use bytemuck::{Pod, Zeroable};
use storage_page::{BlockNumber, Page, PageError};

const PAGE_ID: u16 = 0xFF80;

const OVERFLOW: u16 = 1 << 0;
const BUCKET: u16 = 1 << 1;
const BITMAP: u16 = 1 << 2;
const META: u16 = 1 << 3;
const ROLE_MASK: u16 = OVERFLOW | BUCKET | BITMAP | META;

/// The bucket is new, and does not have all its parent's entries for it yet.
pub(crate) const BEING_POPULATED: u16 = 1 << 4;
/// It is that parent.
pub(crate) const BEING_SPLIT: u16 = 1 << 5;
/// It was, and still has entries that now belong to the new bucket.
pub(crate) const NEEDS_SPLIT_CLEANUP: u16 = 1 << 6;
/// Some entry may be marked as dead.
pub(crate) const HAS_DEAD_ENTRIES: u16 = 1 << 7;

/// What every page ends with.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Special {
    /// On a primary page this is no link, but the highest bucket when it was made or last split.
    pub hasho_prevblkno: u32,
    pub hasho_nextblkno: u32,
    pub hasho_bucket: u32,
    pub hasho_flag: u16,
    hasho_page_id: u16,
}

impl Special {
    pub const UNUSED: Self = Self::unlinked(0);
    pub const BITMAP: Self = Self::unlinked(BITMAP);
    pub const METAPAGE: Self = Self::unlinked(META);

    const fn unlinked(hasho_flag: u16) -> Self {
        Self {
            hasho_prevblkno: BlockNumber::INVALID.0,
            hasho_nextblkno: BlockNumber::INVALID.0,
            hasho_bucket: u32::MAX,
            hasho_flag,
            hasho_page_id: PAGE_ID,
        }
    }

    pub fn primary(bucket: u32, highest_bucket: u32) -> Self {
        Self {
            hasho_prevblkno: highest_bucket,
            hasho_bucket: bucket,
            ..Self::unlinked(BUCKET)
        }
    }

    pub fn overflow(bucket: u32, previous: BlockNumber) -> Self {
        Self {
            hasho_prevblkno: previous.0,
            hasho_bucket: bucket,
            ..Self::unlinked(OVERFLOW)
        }
    }

    /// That of a page which must have this role in this bucket.
    #[inline]
    pub fn in_chain(page: &Page, role: Role, bucket: u32) -> Result<Self, PageError> {
        if Role::of(page)? != role || page.special::<Self>()?.hasho_bucket != bucket {
            return Err(PageError::Content(
                "it does not belong to the bucket that leads to it",
            ));
        }
        page.special()
    }

    pub fn is_metapage(self) -> bool {
        self.hasho_flag & ROLE_MASK == META
    }

    /// Whether any of these flags is set.
    pub fn has(self, flags: u16) -> bool {
        self.hasho_flag & flags != 0
    }

    pub fn next(self) -> Option<BlockNumber> {
        Some(BlockNumber(self.hasho_nextblkno)).filter(|&next| next != BlockNumber::INVALID)
    }
}

/// What a page other than the metapage is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Unused,
    Bucket,
    Overflow,
    Bitmap,
}

impl Role {
    #[inline]
    pub fn of(page: &Page) -> Result<Self, PageError> {
        if page.is_new() {
            return Ok(Self::Unused);
        }
        let special: Special = page.special()?;
        match (special.hasho_page_id, special.hasho_flag & ROLE_MASK) {
            (PAGE_ID, 0) => Ok(Self::Unused),
            (PAGE_ID, BUCKET) => Ok(Self::Bucket),
            (PAGE_ID, OVERFLOW) => Ok(Self::Overflow),
            (PAGE_ID, BITMAP) => Ok(Self::Bitmap),
            _ => Err(PageError::Content(
                "it is no kind of page that a hash index has here",
            )),
        }
    }
}

/// The hash of the entry at `index`. Entries are sorted by it within each page, but not across pages.
#[inline]
pub(crate) fn hash_at(page: &Page, index: usize) -> Result<u32, PageError> {
    let tuple: IndexTuple<'_> = IndexTuple::at(page, index)?;
    let hash: Option<&[u8; 4]> = tuple.bytes().get(8..).and_then(<[u8]>::first_chunk);
    Ok(u32::from_le_bytes(*hash.ok_or(PageError::Content(
        "an entry is too short for its hash",
    ))?))
}
