//! `pgstatbloomindex`, which PostgreSQL lacks.

use access_common::{Error, Merge, RelationFile, percent, round_to_hundredths};
use storage_page::{BlockNumber, Page, TupleId};

use crate::page::{Metadata, PAGE_CAPACITY};

/// How large and how saturated a bloom index is.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct BloomStatistics {
    /// The size of the main fork, in bytes.
    pub index_size: u64,
    /// The length of a signature.
    pub signature_bits: u64,
    /// Pages in use for entries.
    pub data_pages: u64,
    /// Pages that wait to be reused, or were never formatted.
    pub deleted_pages: u64,
    /// Entries, one for each indexed tuple.
    pub entries: u64,
    /// Bytes free for entries, on both kinds of page.
    pub free_space: u64,
    /// The share of all signature bits that are set, to two decimals. A search for `n` bits matches
    /// about this share to the power of `n` of the rows by chance.
    pub bits_set_percent: f64,
}

#[derive(Default)]
struct Counts {
    data_pages: u64,
    deleted_pages: u64,
    entries: u64,
    bits_set: u64,
}

impl Merge for Counts {
    fn merge(&mut self, later: Self) {
        self.data_pages += later.data_pages;
        self.deleted_pages += later.deleted_pages;
        self.entries += later.entries;
        self.bits_set += later.bits_set;
    }
}

/// Counts a bloom index's pages, entries and set bits.
pub fn index_statistics(index: &RelationFile) -> Result<BloomStatistics, Error> {
    let metadata: Metadata = Metadata::read(index)?;
    let visit = |counts: &mut Counts, _: BlockNumber, page: &Page| {
        let Some(entries) = metadata.entries_of(page)? else {
            counts.deleted_pages += 1;
            return Ok(());
        };
        counts.data_pages += 1;
        for entry in entries.chunks_exact(metadata.entry_bytes()) {
            counts.entries += 1;
            counts.bits_set += count_bits(&entry[TupleId::SIZE..]);
        }
        Ok(())
    };
    let counts: Counts = index.fold_pages(index.blocks_from(1), visit)?;

    let signature_bits: u64 = 8 * metadata.signature_bytes() as u64;
    let capacity: u64 = (counts.data_pages + counts.deleted_pages) * PAGE_CAPACITY as u64;
    Ok(BloomStatistics {
        index_size: index.size_bytes(),
        signature_bits,
        data_pages: counts.data_pages,
        deleted_pages: counts.deleted_pages,
        entries: counts.entries,
        free_space: capacity - counts.entries * metadata.entry_bytes() as u64,
        bits_set_percent: round_to_hundredths(percent(
            counts.bits_set,
            counts.entries * signature_bits,
        )),
    })
}

#[inline]
fn count_bits(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks::<8>();
    let in_words: u32 = words
        .iter()
        .map(|word| u64::from_le_bytes(*word).count_ones())
        .sum();
    let in_rest: u32 = rest.iter().map(|byte| byte.count_ones()).sum();
    u64::from(in_words + in_rest)
}
