//! Forecasting a `REINDEX`, which packs the live entries into full pages.

use access_common::method::{Forecast, IndexShape, VersionCounter};
use access_common::{Error, RelationFile, SpaceMap};
use storage_page::{BlockNumber, Page, TupleId};

use crate::BloomShape;
use crate::page::{COLUMNS_MAX, Metadata, PAGE_CAPACITY, SIGNATURE_BITS_MAX};

pub(crate) fn forecast(
    index: &RelationFile,
    shape: &IndexShape,
    counter: &mut VersionCounter<'_>,
    map: &mut SpaceMap,
) -> Result<Forecast, Error> {
    let old: Metadata = Metadata::read(index)?;
    let mut new_entries: u64 = 0;
    let owner = index.pass_owner();
    index.visit_pages(
        &owner,
        index.blocks_from(1),
        |block: BlockNumber, page: &Page| {
            let entries: &[u8] = old.entries_of(page)?.unwrap_or_default();
            let rows = (entries.chunks_exact(old.entry_bytes())).filter_map(<[u8]>::first_chunk);
            let mut live = 0;
            for &row in rows {
                let versions = counter.versions_of(TupleId::from_bytes(row));
                live += usize::from(versions > 0);
                new_entries += u64::from(versions);
            }
            let live_bytes: usize = live * old.entry_bytes();
            map.add(block, live_bytes, entries.len() - live_bytes);
            Ok(())
        },
    )?;
    let bits = (shape.options.length).unwrap_or(BloomShape::DEFAULT_SIGNATURE_BITS);
    let new: Metadata = Metadata::new(bits.min(SIGNATURE_BITS_MAX), [0; COLUMNS_MAX]);
    let per_page = (PAGE_CAPACITY / new.entry_bytes()) as u64;
    Ok(Forecast::exactly(1 + new_entries.div_ceil(per_page)))
}
