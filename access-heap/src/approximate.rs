//! `pgstattuple_approx`: pages that the visibility map vouches for are never read. Their free space
//! is taken from the free-space map, and the rest of them counts as live.

use access_common::{
    Error, FreeSpaceRule, Merge, RelationFile, TupleStatistics, VisitError, inspect, percent,
};
use storage_page::{BlockRange, PAGE_HEADER_SIZE, PAGE_SIZE, Page};
use storage_readstream::{BlockReader, BlockSource, Next, ResourceOwner, StreamSettings};

use crate::Heap;
use crate::maps::MapReader;
use crate::statistics::add_page;
use crate::visibility::{TupleState, Visibility};

/// A heap's two maps, where it has them.
#[derive(Clone, Debug, Default)]
pub struct HeapMaps {
    /// The visibility map.
    pub visibility: Option<RelationFile>,
    /// The free-space map.
    pub free_space: Option<RelationFile>,
}

/// What the last vacuum or analyze recorded, and how the server extrapolates from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// `pg_class.relpages`.
    pub pages: u32,
    /// `pg_class.reltuples`: −1 if unknown.
    pub tuples: f32,
    /// Whether a very small sample leaves the count as recorded: from PostgreSQL 15.
    pub ignores_small_samples: bool,
    /// Whether `scanned_percent` is cut to a whole number: up to PostgreSQL 15.
    pub truncates_scanned_percent: bool,
}

impl Estimate {
    /// The live tuples of a heap of `blocks` pages, given those on the pages that were scanned.
    pub fn tuple_count(&self, blocks: u32, scanned: u32, live: u64) -> i64 {
        let (all, seen, live) = (f64::from(blocks), f64::from(scanned), live as f64);
        let recorded: f64 = f64::from(self.tuples);
        let is_small_sample: bool = scanned == 1 || (self.pages == blocks && seen < all * 0.02);
        let count: f64 = if scanned >= blocks {
            live
        } else if scanned == 0 || (self.ignores_small_samples && is_small_sample) {
            recorded
        } else if recorded < 0.0 || self.pages == 0 {
            (live / seen * all + 0.5).floor()
        } else {
            (recorded / f64::from(self.pages) * (all - seen) + live + 0.5).floor()
        };
        count as i64
    }
}

/// What `pgstattuple_approx` reports, under its names. Lengths are in bytes; nothing is rounded.
///
/// It takes figures from the catalog, so ask `engine` for it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ApproximateStatistics {
    /// The size of the main fork.
    pub table_len: u64,
    /// The share of pages that were read.
    pub scanned_percent: f64,
    /// Live tuples, extrapolated: −1 if nothing is known.
    pub approx_tuple_count: i64,
    /// Their total length, estimated.
    pub approx_tuple_len: u64,
    /// Their share.
    pub approx_tuple_percent: f64,
    /// Dead tuples, exactly.
    pub dead_tuple_count: u64,
    /// Their total length.
    pub dead_tuple_len: u64,
    /// Their share.
    pub dead_tuple_percent: f64,
    /// Free space, estimated.
    pub approx_free_space: u64,
    /// Its share.
    pub approx_free_percent: f64,
}

#[derive(Default)]
struct Totals {
    tuples: TupleStatistics,
    scanned_pages: u32,
}

impl Merge for Totals {
    fn merge(&mut self, later: Self) {
        self.tuples.merge(later.tuples);
        self.scanned_pages += later.scanned_pages;
    }
}

/// Yields the blocks that must be read, and accounts for the others as it passes them.
struct NotAllVisible<'a> {
    blocks: BlockRange,
    visibility: MapReader<'a>,
    free_space: MapReader<'a>,
    skipped: TupleStatistics,
}

impl BlockSource for NotAllVisible<'_> {
    type Data = ();

    fn next_block(&mut self) -> Result<Next<()>, storage_readstream::Error> {
        for block in &mut self.blocks {
            if !self.visibility.is_all_visible(block)? {
                return Ok(Next::Block(block, ()));
            }
            let free: u64 = self.free_space.recorded_free_space(block)?;
            self.skipped.free_space += free;
            self.skipped.tuple_len += PAGE_SIZE as u64 - free;
        }
        Ok(Next::End)
    }
}

impl Heap {
    /// Estimates the heap's contents. Tuples that a running transaction inserted count as dead.
    pub fn approximate_statistics(
        &self,
        maps: &HeapMaps,
        estimate: Estimate,
        rule: FreeSpaceRule,
    ) -> Result<ApproximateStatistics, Error> {
        let Totals {
            tuples,
            scanned_pages,
        } = self
            .main
            .fold_ranges(self.main.blocks_from(0), |owner, range| {
                self.approximate_range(owner, range, maps, rule)
            })?;
        let blocks: u32 = self.main.block_count();
        let table_len: u64 = self.main.size_bytes();
        let scanned_percent: f64 = percent(scanned_pages.into(), blocks.into());
        Ok(ApproximateStatistics {
            table_len,
            scanned_percent: match estimate.truncates_scanned_percent {
                true => scanned_percent.trunc(),
                false => scanned_percent,
            },
            approx_tuple_count: estimate.tuple_count(blocks, scanned_pages, tuples.tuple_count),
            approx_tuple_len: tuples.tuple_len,
            approx_tuple_percent: percent(tuples.tuple_len, table_len),
            dead_tuple_count: tuples.dead_tuple_count,
            dead_tuple_len: tuples.dead_tuple_len,
            dead_tuple_percent: percent(tuples.dead_tuple_len, table_len),
            approx_free_space: tuples.free_space,
            approx_free_percent: percent(tuples.free_space, table_len),
        })
    }

    fn approximate_range(
        &self,
        owner: &ResourceOwner,
        blocks: BlockRange,
        maps: &HeapMaps,
        rule: FreeSpaceRule,
    ) -> Result<Totals, Error> {
        let source: NotAllVisible<'_> = NotAllVisible {
            blocks,
            visibility: MapReader::new(owner, maps.visibility.as_ref()),
            free_space: MapReader::new(owner, maps.free_space.as_ref()),
            skipped: TupleStatistics::default(),
        };
        let hints = |settings: StreamSettings| {
            let mut settings: StreamSettings = settings.full_scan();
            settings.sequential = false;
            settings
        };
        let mut reader: BlockReader<'_, NotAllVisible<'_>> = self.main.reader(owner, source, hints);
        let mut visibility: Visibility<'_> = self.visibility();
        let mut totals: Totals = Totals::default();
        while let Some((pin, ())) = reader.next_block()? {
            totals.scanned_pages += 1;
            inspect(&pin, |page: &Page| {
                add_scanned_page(&mut totals.tuples, page, &mut visibility, rule)
            })?;
        }
        totals.tuples.merge(reader.source_mut().skipped);
        Ok(totals)
    }
}

fn add_scanned_page(
    totals: &mut TupleStatistics,
    page: &Page,
    visibility: &mut Visibility<'_>,
    rule: FreeSpaceRule,
) -> Result<(), VisitError> {
    if page.is_new() && rule == FreeSpaceRule::Usable {
        totals.free_space += (PAGE_SIZE - PAGE_HEADER_SIZE) as u64;
    }
    add_page(totals, page, visibility, rule, |state: TupleState| {
        state == TupleState::Live
    })
}
