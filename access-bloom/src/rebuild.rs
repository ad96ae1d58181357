//! Forecasting a `REINDEX`, which packs the live entries into full pages.

use access_common::{Error, RelationFile, SpaceMap};
use storage_page::{BlockNumber, Page, TupleId};
use storage_readstream::ResourceOwner;

use crate::BloomShape;
use crate::page::{COLUMNS_MAX, Metadata, PAGE_CAPACITY, SIGNATURE_BITS_MAX};

/// The pages that `index` would have if it were built again, with signatures of this length or the default.
/// `versions_of` is asked once about each entry's row, and says how many entries would take its place. The
/// entries' bytes are added to `map`.
pub fn forecast(
    index: &RelationFile,
    signature_bits: Option<u16>,
    mut versions_of: impl FnMut(TupleId) -> u8,
    map: &mut SpaceMap,
) -> Result<u64, Error> {
    let old: Metadata = Metadata::read(index)?;
    let mut new_entries: u64 = 0;
    let owner: ResourceOwner = ResourceOwner::new(index.pool(), "bloom forecast");
    index.visit_pages(
        &owner,
        index.blocks_from(1),
        |block: BlockNumber, page: &Page| {
            let entries: &[u8] = old.entries_of(page)?.unwrap_or_default();
            let rows = (entries.chunks_exact(old.entry_bytes())).filter_map(<[u8]>::first_chunk);
            let mut live = 0;
            for &row in rows {
                let versions = versions_of(TupleId::from_bytes(row));
                live += usize::from(versions > 0);
                new_entries += u64::from(versions);
            }
            let live_bytes: usize = live * old.entry_bytes();
            map.add(block, live_bytes, entries.len() - live_bytes);
            Ok(())
        },
    )?;
    let bits: u16 = signature_bits.unwrap_or(BloomShape::DEFAULT_SIGNATURE_BITS);
    let new: Metadata = Metadata::new(bits.min(SIGNATURE_BITS_MAX), [0; COLUMNS_MAX]);
    Ok(1 + new_entries.div_ceil((PAGE_CAPACITY / new.entry_bytes()) as u64))
}
