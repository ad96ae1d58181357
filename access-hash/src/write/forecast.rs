//! Forecasting a `REINDEX`: the buckets follow from the table's rows, and the overflow pages from how the
//! live entries' hashes fall into them.

use access_common::{Error, IndexTuple, RelationFile, SpaceMap};
use storage_page::{BlockNumber, Page, TupleId};
use storage_readstream::ResourceOwner;

use super::entry::{ENTRIES_PER_PAGE, ENTRY_SPACE};
use crate::metadata::Metadata;
use crate::page::{Role, Special, hash_at};

/// The pages that `index` would have if it were built again from the rows that `is_live`, in a table of
/// `table_rows`. That is asked about each entry once. The entries' bytes are added to `map`.
pub fn forecast(
    index: &RelationFile,
    (table_rows, fillfactor): (u64, Option<u8>),
    mut is_live: impl FnMut(TupleId) -> bool,
    map: &mut SpaceMap,
) -> Result<u64, Error> {
    let old: Metadata = Metadata::read(index)?;
    let mut new: Metadata = Metadata::filled_to(fillfactor, table_rows, old.hashm_procid);
    let mut entries_by_bucket: Vec<u64> = vec![0; new.bucket_count() as usize];
    let owner: ResourceOwner = ResourceOwner::new(index.pool(), "hash forecast");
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
                // A split leaves copies of what it moved, until the bucket is cleaned up.
                if is_live(IndexTuple::at(page, entry)?.tuple_id()) && old.bucket_of(hash) == bucket
                {
                    entries_by_bucket[new.bucket_of(hash) as usize] += 1;
                    live += 1;
                }
            }
            map.add(block, live * ENTRY_SPACE, (entries - live) * ENTRY_SPACE);
            Ok(())
        },
    )?;
    for entries in &entries_by_bucket {
        for _ in 1..entries.div_ceil(ENTRIES_PER_PAGE as u64) {
            new.add_overflow_page();
        }
    }
    // The number of buckets was rounded down, so a build may end by splitting one.
    new.set_entry_count(entries_by_bucket.iter().sum());
    while new.needs_another_bucket() {
        new.add_bucket();
    }
    Ok(u64::from(new.last_block().0) + 1)
}
