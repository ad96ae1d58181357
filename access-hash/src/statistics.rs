//! `pgstathashindex`, and `pgstattuple` for hash indexes.

use access_common::{Error, FreeSpaceRule, Merge, RelationFile, TupleStatistics, percent};
use storage_page::{BlockNumber, Page};

use crate::metadata::Metadata;
use crate::page::Role;

/// What `pgstathashindex` reports, under its names.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct HashStatistics {
    /// The version of the hash index format.
    pub version: u32,
    /// Primary pages of buckets.
    pub bucket_pages: u64,
    /// Their further pages.
    pub overflow_pages: u64,
    /// Pages that track the overflow pages.
    pub bitmap_pages: u64,
    /// Pages that are reserved or were freed.
    pub unused_pages: u64,
    /// Entries.
    pub live_items: u64,
    /// Entries that scans have marked dead.
    pub dead_items: u64,
    /// The share of the room for entries that is free, unrounded.
    pub free_percent: f64,
}

#[derive(Default)]
struct PageCounts {
    buckets: u64,
    overflows: u64,
    bitmaps: u64,
    unused: u64,
    entries: TupleStatistics,
}

impl Merge for PageCounts {
    fn merge(&mut self, later: Self) {
        self.buckets += later.buckets;
        self.overflows += later.overflows;
        self.bitmaps += later.bitmaps;
        self.unused += later.unused;
        self.entries.merge(later.entries);
    }
}

fn count_pages(index: &RelationFile, rule: FreeSpaceRule) -> Result<PageCounts, Error> {
    index.fold_pages(
        index.blocks_from(1),
        |counts: &mut PageCounts, _: BlockNumber, page: &Page| {
            let role: Role = Role::of(page)?;
            match role {
                Role::Bucket => counts.buckets += 1,
                Role::Overflow => counts.overflows += 1,
                Role::Bitmap => counts.bitmaps += 1,
                Role::Unused => counts.unused += 1,
            }
            if matches!(role, Role::Bucket | Role::Overflow) {
                counts.entries.add_index_page(page, 0, rule)?;
            }
            Ok(())
        },
    )
}

/// Counts a hash index's pages by role, and its entries.
pub fn index_statistics(index: &RelationFile) -> Result<HashStatistics, Error> {
    let metadata: Metadata = Metadata::read(index)?;
    let counts: PageCounts = count_pages(index, FreeSpaceRule::Exact)?;
    let page_capacity: u64 = metadata.hashm_bsize.into();
    let free: u64 = counts.entries.free_space + counts.unused * page_capacity;
    let capacity: u64 = (counts.buckets + counts.overflows + counts.unused) * page_capacity;
    Ok(HashStatistics {
        version: metadata.hashm_version,
        bucket_pages: counts.buckets,
        overflow_pages: counts.overflows,
        bitmap_pages: counts.bitmaps,
        unused_pages: counts.unused,
        live_items: counts.entries.tuple_count,
        dead_items: counts.entries.dead_tuple_count,
        free_percent: percent(free, capacity),
    })
}

/// Counts the entries of a hash index. An unused page is all free space.
pub fn tuple_statistics(
    index: &RelationFile,
    rule: FreeSpaceRule,
) -> Result<TupleStatistics, Error> {
    Metadata::read(index)?;
    let mut counts: PageCounts = count_pages(index, rule)?;
    counts.entries.free_space += counts.unused * storage_page::PAGE_SIZE as u64;
    Ok(counts.entries.with_table_len(index.size_bytes()))
}
