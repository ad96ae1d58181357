//! The pages of a hash index. Block 0 is the metapage. Each bucket is a chain of one primary page
//! and any number of overflow pages, and bitmap pages record which overflow pages are free.
//!
//! Primary pages are reserved many at a time, so a healthy index holds runs of all-zero pages.

use access_common::{Error, RelationFile};
use bytemuck::{Pod, Zeroable};
use storage_page::{BlockNumber, Page, PageFault};

const MAGIC: u32 = 0x644_0640;
const PAGE_ID: u16 = 0xFF80;

const OVERFLOW: u16 = 1 << 0;
const BUCKET: u16 = 1 << 1;
const BITMAP: u16 = 1 << 2;
const META: u16 = 1 << 3;
const BEING_POPULATED: u16 = 1 << 4;
const ROLE_MASK: u16 = OVERFLOW | BUCKET | BITMAP | META;

/// The start of the metapage.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Metadata {
    hashm_magic: u32,
    pub hashm_version: u32,
    /// A double, split so that the struct needs no padding.
    hashm_ntuples: [u32; 2],
    hashm_ffactor: u16,
    /// The bytes of a page that entries can use.
    pub hashm_bsize: u16,
    hashm_bmsize: u16,
    hashm_bmshift: u16,
    hashm_maxbucket: u32,
    hashm_highmask: u32,
    hashm_lowmask: u32,
    hashm_ovflpoint: u32,
    hashm_firstfree: u32,
    hashm_nmaps: u32,
    hashm_procid: u32,
    /// How many overflow and bitmap pages had been added by the end of each phase of growth.
    hashm_spares: [u32; 98],
}

impl Metadata {
    pub fn read(index: &RelationFile) -> Result<Self, Error> {
        index.inspect_metapage(|page: &Page| {
            let metadata: Self = page.contents();
            if metadata.hashm_magic != MAGIC
                || page.special::<Special>()?.hasho_flag & ROLE_MASK != META
            {
                return Err(PageFault::Content("it is not a hash index's metapage").into());
            }
            Ok(metadata)
        })
    }

    /// Checks what a lookup steers by, which could otherwise lead it to a wrong, but sound, bucket.
    pub fn verify_buckets(&self, block_count: u32) -> Result<(), PageFault> {
        let (low, last, high) = (
            u64::from(self.hashm_lowmask),
            self.hashm_maxbucket,
            u64::from(self.hashm_highmask),
        );
        let masks_fit: bool = (low + 1).is_power_of_two()
            && high == 2 * low + 1
            && (low..=high).contains(&last.into());
        if !masks_fit || last >= block_count {
            return Err(PageFault::Content(
                "its bucket count and masks do not fit each other and the file",
            ));
        }
        Ok(())
    }

    /// Buckets are split one at a time. A hash whose bucket does not exist yet is still in the parent.
    pub fn bucket_of(&self, hash: u32) -> u32 {
        match hash & self.hashm_highmask {
            bucket if bucket > self.hashm_maxbucket => bucket & self.hashm_lowmask,
            bucket => bucket,
        }
    }

    /// Primary pages are reserved in phases, with the overflow pages of each phase before the next.
    /// A phase doubles the buckets, until from 512 on each doubling takes four.
    pub fn primary_page_of(&self, bucket: u32) -> BlockNumber {
        let phase: u32 = match u32::BITS - bucket.leading_zeros() {
            doubling @ ..10 => doubling,
            doubling => 10 + 4 * (doubling - 10) + (bucket >> (doubling - 3) & 3),
        };
        let previous: Option<&u32> = phase
            .checked_sub(1)
            .and_then(|previous| self.hashm_spares.get(previous as usize));
        let spares: u32 = previous.copied().unwrap_or(0);
        BlockNumber(bucket).plus(1).plus(spares)
    }
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Special {
    hasho_prevblkno: u32,
    hasho_nextblkno: u32,
    hasho_bucket: u32,
    hasho_flag: u16,
    hasho_page_id: u16,
}

/// A page's place in its bucket's chain.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub next: Option<BlockNumber>,
    /// On a primary page: the split that creates the bucket was never finished.
    pub is_being_populated: bool,
}

impl Link {
    /// Checks that `page` has this role in this bucket.
    pub fn of(page: &Page, role: Role, bucket: u32) -> Result<Self, PageFault> {
        if Role::of(page)? != role || page.special::<Special>()?.hasho_bucket != bucket {
            return Err(PageFault::Content(
                "it does not belong to the bucket that leads to it",
            ));
        }
        let special: Special = page.special()?;
        Ok(Self {
            next: Some(BlockNumber(special.hasho_nextblkno))
                .filter(|&next| next != BlockNumber::INVALID),
            is_being_populated: special.hasho_flag & BEING_POPULATED != 0,
        })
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
    pub fn of(page: &Page) -> Result<Self, PageFault> {
        if page.is_new() {
            return Ok(Self::Unused);
        }
        let special: Special = page.special()?;
        match (special.hasho_page_id, special.hasho_flag & ROLE_MASK) {
            (PAGE_ID, 0) => Ok(Self::Unused),
            (PAGE_ID, BUCKET) => Ok(Self::Bucket),
            (PAGE_ID, OVERFLOW) => Ok(Self::Overflow),
            (PAGE_ID, BITMAP) => Ok(Self::Bitmap),
            _ => Err(PageFault::Content(
                "it is no kind of page that a hash index has here",
            )),
        }
    }
}
