//! Forecasting a `REINDEX`: the buckets follow from the table's rows, and the overflow pages from how the
//! live entries' hashes fall into them.

use access_common::method::{Forecast, IndexShape, VersionCounter};
use access_common::{Error, IndexTuple, RelationFile, SpaceMap};
use storage_page::{BlockNumber, Page};

use super::entry::{ENTRIES_PER_PAGE, ENTRY_SPACE};
use crate::metadata::Metadata;
use crate::page::{Role, Special, hash_at};

pub(crate) fn forecast(
    index: &RelationFile,
    shape: &IndexShape,
    counter: &mut VersionCounter<'_>,
    map: &mut SpaceMap,
) -> Result<Forecast, Error> {
    let old: Metadata = Metadata::read(index)?;
    let sized_for = |rows| Metadata::filled_to(shape.options.fillfactor, rows, old.hashm_procid);
    let mut exact = Build::new(sized_for(shape.table_rows));
    let estimates = [
        shape.table_rows.saturating_sub(shape.row_error),
        shape.table_rows + shape.row_error,
    ];
    let mut others: Vec<Build> = (estimates.into_iter().map(sized_for))
        .filter(|other| other.bucket_count() != exact.metadata.bucket_count())
        .map(Build::new)
        .collect();
    let owner = index.pass_owner();
    index.visit_pages(
        &owner,
        index.blocks_from(1),
        |block: BlockNumber, page: &Page| {
            if !matches!(Role::of(page)?, Role::Bucket | Role::Overflow) {
                return Ok(());
            }
            let bucket: u32 = page.special::<Special>()?.hasho_bucket;
            let (entries, mut live): (usize, usize) = (page.line_pointers().len(), 0);
            for entry in 0..entries {
                let hash: u32 = hash_at(page, entry)?;
                let versions = counter.versions_of(IndexTuple::at(page, entry)?.tuple_id());
                // A split leaves copies of what it moved, until the bucket is cleaned up.
                if versions > 0 && old.bucket_of(hash) == bucket {
                    exact.add(hash, versions);
                    others
                        .iter_mut()
                        .for_each(|other| other.add(hash, versions));
                    live += 1;
                }
            }
            map.add(block, live * ENTRY_SPACE, (entries - live) * ENTRY_SPACE);
            Ok(())
        },
    )?;
    let blocks = exact.finish();
    let blocks_max = others.into_iter().map(Build::finish).fold(blocks, u64::max);
    Ok(Forecast {
        blocks,
        blocks_max,
        reindexed_blocks: blocks_max,
    })
}

/// A build whose entries are only counted.
struct Build {
    metadata: Metadata,
    entries_by_bucket: Vec<u64>,
}

impl Build {
    fn new(metadata: Metadata) -> Self {
        Self {
            entries_by_bucket: vec![0; metadata.bucket_count() as usize],
            metadata,
        }
    }

    #[inline]
    fn add(&mut self, hash: u32, entries: u8) {
        self.entries_by_bucket[self.metadata.bucket_of(hash) as usize] += u64::from(entries);
    }

    /// The number of pages.
    fn finish(self) -> u64 {
        let mut metadata = self.metadata;
        for entries in &self.entries_by_bucket {
            for _ in 1..entries.div_ceil(ENTRIES_PER_PAGE as u64) {
                metadata.add_overflow_page();
            }
        }
        // The number of buckets was rounded down, so a build may end by splitting one.
        metadata.set_entry_count(self.entries_by_bucket.iter().sum());
        while metadata.needs_another_bucket() {
            metadata.add_bucket();
        }
        u64::from(metadata.last_block().0) + 1
    }
}
