//! The metapage, and how it leads from a hash to a bucket's primary page.
//!
//! Primary pages are reserved in *phases*. The overflow and bitmap pages that are added during a
//! phase, its *spares*, follow its primary pages:
//!
//! ```text
//! | meta | buckets 0-1 | spares | buckets 2-3 | spares | buckets 4-7 | spares | ...
//! ```
//!
//! So a primary page never moves, and an old copy of the metapage is right about every bucket it knows.
//!
//! PostgreSQL defines the format in `access/hash.h`.

use access_common::{Error, RelationFile};
use bytemuck::{Pod, Zeroable};
use storage_page::{BlockNumber, Page, PageError};

use crate::page::Special;

pub(crate) const METAPAGE: BlockNumber = BlockNumber(0);
pub(crate) const MAGIC: u32 = 0x644_0640;
pub(crate) const PHASES_MAX: usize = 98;

/// A phase doubles the buckets, until from this one on each doubling takes four.
const FIRST_QUARTER_PHASE: u32 = 10;

/// The start of the metapage.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Metadata {
    pub hashm_magic: u32,
    pub hashm_version: u32,
    /// The number of entries: a double, as bytes so that the struct needs no padding.
    pub hashm_ntuples: [u8; 8],
    /// The entries per bucket at which another bucket is added.
    pub hashm_ffactor: u16,
    /// The bytes of a page that entries can use.
    pub hashm_bsize: u16,
    /// The bytes of a bitmap page that are used, and the logarithm of their bits.
    pub hashm_bmsize: u16,
    pub hashm_bmshift: u16,
    pub hashm_maxbucket: u32,
    pub hashm_highmask: u32,
    pub hashm_lowmask: u32,
    /// The present phase.
    pub hashm_ovflpoint: u32,
    /// No spare before this one is free.
    pub hashm_firstfree: u32,
    /// The number of bitmap pages.
    pub hashm_nmaps: u32,
    /// The OID of the hash function.
    pub hashm_procid: u32,
    /// How many spares there were by the end of each phase.
    pub hashm_spares: [u32; PHASES_MAX],
}

impl Metadata {
    pub fn read(index: &RelationFile) -> Result<Self, Error> {
        index.inspect_metapage(|page: &Page| Ok(Self::of(page)?))
    }

    pub fn of(page: &Page) -> Result<Self, PageError> {
        let metadata: Self = page.contents();
        if metadata.hashm_magic != MAGIC || !page.special::<Special>()?.is_metapage() {
            return Err(PageError::Content("it is not a hash index's metapage"));
        }
        Ok(metadata)
    }

    /// Reads it and checks what a search steers by, which could otherwise lead to a wrong, but sound,
    /// bucket.
    pub fn verified(page: &Page, index: &RelationFile) -> Result<Self, PageError> {
        let metadata: Self = Self::of(page)?;
        let (low, last, high) = (
            u64::from(metadata.hashm_lowmask),
            metadata.hashm_maxbucket,
            u64::from(metadata.hashm_highmask),
        );
        let masks_fit: bool = (low + 1).is_power_of_two()
            && high == 2 * low + 1
            && (low..=high).contains(&last.into());
        if !masks_fit || last >= index.block_count() {
            return Err(PageError::Content(
                "its bucket count and masks do not fit each other and the file",
            ));
        }
        Ok(metadata)
    }

    /// Buckets are split one at a time. A hash whose bucket does not exist yet is still in the parent.
    #[inline]
    pub fn bucket_of(&self, hash: u32) -> u32 {
        let bucket: u32 = hash & self.hashm_highmask;
        let is_unmade: bool = bucket > self.hashm_maxbucket;
        std::hint::select_unpredictable(is_unmade, bucket & self.hashm_lowmask, bucket)
    }

    pub fn primary_page_of(&self, bucket: u32) -> BlockNumber {
        let previous: Option<&u32> = phase_of(bucket)
            .checked_sub(1)
            .and_then(|previous| self.hashm_spares.get(previous as usize));
        let spares: u32 = previous.copied().unwrap_or(0);
        BlockNumber(bucket).plus(1).plus(spares)
    }
}

/// The phase that reserves a bucket's primary page.
pub(crate) fn phase_of(bucket: u32) -> u32 {
    match u32::BITS - bucket.leading_zeros() {
        doubling @ ..FIRST_QUARTER_PHASE => doubling,
        doubling => {
            let quarter: u32 = bucket >> (doubling - 3) & 3;
            FIRST_QUARTER_PHASE + 4 * (doubling - FIRST_QUARTER_PHASE) + quarter
        }
    }
}

/// The buckets reserved by the end of `phase`, which is below [`PHASES_MAX`].
pub(crate) fn buckets_through(phase: u32) -> u32 {
    match phase.checked_sub(FIRST_QUARTER_PHASE) {
        None => 1 << phase,
        Some(quarters) => (5 + quarters % 4) << (FIRST_QUARTER_PHASE - 3 + quarters / 4),
    }
}

/// The bucket that another is split from: its number without the highest bit. The first has none.
pub(crate) fn parent_of(bucket: u32) -> Option<u32> {
    Some(bucket ^ 1 << bucket.checked_ilog2()?)
}
