//! The metapage's arithmetic for growing: more buckets, and more spares.
//!
//! Spares are numbered in file order, and a spare's number is its bit in the bitmap pages. Each
//! bitmap page is itself the first of the spares that it covers.

use bytemuck::Zeroable;
use storage_page::{BlockNumber, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageError};

use super::entry::{ENTRY_SPACE, PAGE_CAPACITY};
use crate::metadata::{MAGIC, Metadata, PHASES_MAX, buckets_through, phase_of};
use crate::page::Special;

const VERSION: u32 = 4;

/// How full a bucket's page gets on average, in percent, unless the index says otherwise.
const FILL: u8 = 75;

/// The most buckets that a build makes, and that splits do.
const BUILT_BUCKETS_MAX: u64 = 1 << 30;
const BUCKETS_MAX: u32 = 1 << 31;

pub(super) const BITMAP_BYTES: usize = 4096;
pub(super) const BITMAP_BITS: u32 = 8 * BITMAP_BYTES as u32;

/// The metapage lists the bitmap pages after its other fields, with room for this many.
pub(crate) const BITMAPS_MAX: usize = 1024;
pub(crate) const BITMAP_LIST_OFFSET: usize = PAGE_HEADER_SIZE + size_of::<Metadata>();
const METADATA_END: usize = (BITMAP_LIST_OFFSET + 4 * BITMAPS_MAX).next_multiple_of(8);

/// The blocks that one more overflow page takes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extension {
    /// A bitmap page that has to come first.
    pub bitmap: Option<BlockNumber>,
    pub overflow: BlockNumber,
}

impl Metadata {
    /// That of an empty index with the buckets for `rows`, rounded up to the end of a phase.
    pub(super) fn sized_for(rows: u64, function_oid: u32) -> Self {
        Self::filled_to(None, rows, function_oid)
    }

    /// The same with another fillfactor.
    pub(super) fn filled_to(fillfactor: Option<u8>, rows: u64, function_oid: u32) -> Self {
        let fill_bytes: usize = PAGE_SIZE * usize::from(fillfactor.unwrap_or(FILL)) / 100;
        Self::with_buckets_of(
            (fill_bytes / ENTRY_SPACE).max(10) as u16,
            rows,
            function_oid,
        )
    }

    /// The same for a number of entries per bucket, which is not 0.
    pub(crate) fn with_buckets_of(entries_per_bucket: u16, rows: u64, function_oid: u32) -> Self {
        let wanted: u64 = (rows / u64::from(entries_per_bucket)).clamp(2, BUILT_BUCKETS_MAX);
        let phase: u32 = phase_of(wanted as u32 - 1);
        let buckets: u32 = buckets_through(phase);
        let high_mask: u32 = (buckets + 1).next_power_of_two() - 1;
        let mut metadata: Self = Self {
            hashm_magic: MAGIC,
            hashm_version: VERSION,
            hashm_ffactor: entries_per_bucket,
            hashm_bsize: PAGE_CAPACITY as u16,
            hashm_bmsize: BITMAP_BYTES as u16,
            hashm_bmshift: BITMAP_BITS.ilog2() as u16,
            hashm_maxbucket: buckets - 1,
            hashm_highmask: high_mask,
            hashm_lowmask: high_mask >> 1,
            hashm_ovflpoint: phase,
            hashm_nmaps: 1,
            hashm_procid: function_oid,
            ..Self::zeroed()
        };
        metadata.hashm_spares[phase as usize] = 1;
        metadata
    }

    /// Checks what the other functions here rely on, beyond what a search does.
    pub(super) fn verify_growth(&self, block_count: u32) -> Result<(), PageError> {
        let phase: usize = self.hashm_ovflpoint as usize;
        let fits: bool = self.hashm_version == VERSION
            && self.hashm_ffactor > 0
            && usize::from(self.hashm_bmsize) == BITMAP_BYTES
            && (1..PHASES_MAX).contains(&phase)
            && self.hashm_ovflpoint == phase_of(self.hashm_maxbucket)
            && self.hashm_spares[..=phase].is_sorted()
            && (1..=BITMAPS_MAX).contains(&(self.hashm_nmaps as usize))
            && self.hashm_nmaps == self.spare_count().div_ceil(BITMAP_BITS)
            && self.last_block().0 < block_count;
        match fits {
            true => Ok(()),
            false => Err(PageError::Content(
                "its counts of pages do not fit each other and the file",
            )),
        }
    }

    /// Makes `page` the metapage.
    pub(crate) fn write(&self, page: &mut Page) {
        page.format(Special::METAPAGE);
        page.set_contents(self);
        page.header_mut().pd_lower = METADATA_END as u16;
        let (slots, _) = page.bytes_mut()[BITMAP_LIST_OFFSET..].as_chunks_mut();
        for (slot, bitmap) in slots.iter_mut().zip(self.bitmap_pages()) {
            *slot = bitmap.0.to_le_bytes();
        }
    }

    pub(super) fn entry_count(&self) -> u64 {
        f64::from_le_bytes(self.hashm_ntuples) as u64
    }

    pub(super) fn set_entry_count(&mut self, count: u64) {
        self.hashm_ntuples = (count as f64).to_le_bytes();
    }

    pub(super) fn bucket_count(&self) -> u32 {
        self.hashm_maxbucket + 1
    }

    pub(super) fn needs_another_bucket(&self) -> bool {
        let capacity: u64 = u64::from(self.hashm_ffactor) * u64::from(self.bucket_count());
        self.entry_count() > capacity && self.bucket_count() < BUCKETS_MAX
    }

    /// Adds a bucket, and says whether that began a phase.
    pub(super) fn add_bucket(&mut self) -> bool {
        self.hashm_maxbucket += 1;
        if self.hashm_maxbucket > self.hashm_highmask {
            self.hashm_lowmask = self.hashm_highmask;
            self.hashm_highmask = 2 * self.hashm_highmask + 1;
        }
        let phase: u32 = phase_of(self.hashm_maxbucket);
        self.hashm_spares[phase as usize] = self.spare_count();
        std::mem::replace(&mut self.hashm_ovflpoint, phase) != phase
    }

    pub(super) fn spare_count(&self) -> u32 {
        self.hashm_spares[self.hashm_ovflpoint as usize]
    }

    /// Where the index ends, which may be before its file does.
    pub(super) fn last_block(&self) -> BlockNumber {
        BlockNumber(buckets_through(self.hashm_ovflpoint)).plus(self.spare_count())
    }

    /// Adds an overflow page at the end, as no spare is free. `None` if no bitmap can cover it.
    pub(super) fn add_overflow_page(&mut self) -> Option<Extension> {
        let mut bitmap: Option<BlockNumber> = None;
        if self.spare_count().is_multiple_of(BITMAP_BITS) {
            if self.hashm_nmaps as usize == BITMAPS_MAX {
                return None;
            }
            self.hashm_nmaps += 1;
            bitmap = Some(self.add_spare());
        }
        let overflow: BlockNumber = self.add_spare();
        self.hashm_firstfree = self.spare_count();
        Some(Extension { bitmap, overflow })
    }

    fn add_spare(&mut self) -> BlockNumber {
        self.hashm_spares[self.hashm_ovflpoint as usize] += 1;
        self.last_block()
    }

    pub(super) fn block_of_spare(&self, spare: u32) -> BlockNumber {
        let earlier_phases: &[u32] = &self.hashm_spares[..self.hashm_ovflpoint as usize];
        let phase: usize = earlier_phases.partition_point(|&count| count <= spare);
        BlockNumber(buckets_through(phase as u32)).plus(spare + 1)
    }

    /// The inverse, unless `block` is no spare.
    pub(super) fn spare_at(&self, block: BlockNumber) -> Option<u32> {
        (1..=self.hashm_ovflpoint).find_map(|phase: u32| {
            let spare: u32 = block.0.checked_sub(buckets_through(phase) + 1)?;
            let counts: &[u32] = &self.hashm_spares[phase as usize - 1..];
            (counts[0]..counts[1]).contains(&spare).then_some(spare)
        })
    }

    /// The bitmap page that covers a spare.
    pub(super) fn bitmap_page_of(&self, spare: u32) -> BlockNumber {
        self.block_of_spare(spare - spare % BITMAP_BITS)
    }

    pub(super) fn bitmap_pages(&self) -> impl Iterator<Item = BlockNumber> {
        (0..self.hashm_nmaps).map(|map: u32| self.block_of_spare(map * BITMAP_BITS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_block_is_handed_out_once_and_found_again() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut metadata = Metadata::sized_for(0, 0);
        let (mut primaries, mut spares, mut bitmaps) = (vec![1, 2], vec![3], vec![3]);
        while metadata.bucket_count() < 5120 {
            for _ in 0..random.u32(..30) {
                let extension = metadata.add_overflow_page().unwrap();
                bitmaps.extend(extension.bitmap.map(|block| block.0));
                spares.extend(extension.bitmap.map(|block| block.0));
                spares.push(extension.overflow.0);
            }
            metadata.add_bucket();
            primaries.push(metadata.primary_page_of(metadata.hashm_maxbucket).0);
            assert_eq!(metadata.verify_growth(u32::MAX), Ok(()));
        }
        for (spare, &block) in (0..).zip(&spares) {
            assert_eq!(metadata.block_of_spare(spare).0, block);
            assert_eq!(metadata.spare_at(BlockNumber(block)), Some(spare));
        }
        for (bucket, &block) in (0..).zip(&primaries) {
            assert_eq!(metadata.primary_page_of(bucket).0, block);
            assert_eq!(metadata.spare_at(BlockNumber(block)), None);
        }
        assert_eq!(bitmaps.len(), 3);
        assert!(metadata.bitmap_pages().map(|block| block.0).eq(bitmaps));
        let mut all = [primaries, spares].concat();
        all.sort_unstable();
        assert!(all.into_iter().eq(1..=metadata.last_block().0));
    }
}
