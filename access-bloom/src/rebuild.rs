//! Forecasting a `REINDEX`, which packs the live entries into full pages.

use access_common::{Error, RelationFile, SpaceMap};
use storage_page::{BlockNumber, Page, TupleId};
use storage_readstream::ResourceOwner;

use crate::BloomShape;
use crate::page::{COLUMNS_MAX, Metadata, PAGE_CAPACITY, SIGNATURE_BITS_MAX};

/// The pages that `index` would have if it were built again from the rows that `is_live`, with signatures
/// of this length or the default. That is asked about each entry once. The entries' bytes are added to `map`.
pub fn forecast(
    index: &RelationFile,
    signature_bits: Option<u16>,
    mut is_live: impl FnMut(TupleId) -> bool,
    map: &mut SpaceMap,
) -> Result<u64, Error> {
    let old: Metadata = Metadata::read(index)?;
    let mut live_entries: u64 = 0;
    let owner: ResourceOwner = ResourceOwner::new(index.pool(), "bloom forecast");
    index.visit_pages(
        &owner,
        index.blocks_from(1),
        |block: BlockNumber, page: &Page| {
            let entries: &[u8] = old.entries_of(page)?.unwrap_or_default();
            let rows = (entries.chunks_exact(old.entry_bytes())).filter_map(<[u8]>::first_chunk);
            let live: usize = rows
                .filter(|&&row| is_live(TupleId::from_bytes(row)))
                .count();
            let live_bytes: usize = live * old.entry_bytes();
            map.add(block, live_bytes, entries.len() - live_bytes);
            live_entries += live as u64;
            Ok(())
        },
    )?;
    let bits: u16 = signature_bits.unwrap_or(BloomShape::DEFAULT_SIGNATURE_BITS);
    let new: Metadata = Metadata::new(bits.min(SIGNATURE_BITS_MAX), [0; COLUMNS_MAX]);
    Ok(1 + live_entries.div_ceil((PAGE_CAPACITY / new.entry_bytes()) as u64))
}
