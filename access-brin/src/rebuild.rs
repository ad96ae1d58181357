//! Estimating a rebuilt BRIN index: a summary for each range of its table, as long as those that it has now.

use access_common::method::{Forecast, IndexShape, VersionCounter};
use access_common::value::{Layout, Length};
use access_common::{Error, ItemNumber, Page, RelationFile, SpaceMap};

use crate::page::{DATA_OFFSET, IS_EMPTY, IS_PLACEHOLDER, PAGE_BYTES, PageKind, RANGES_PER_PAGE};

const DEFAULT_RANGE_BLOCKS: u32 = 128;
const HEADER_BYTES: u64 = 8;
const LINE_POINTER_BYTES: u64 = 4;

/// For a value of variable length, in an index that has no summary to go by.
const GUESSED_BYTES: u16 = 16;

pub(crate) fn forecast(
    index: &RelationFile,
    shape: &IndexShape,
    _: &mut VersionCounter<'_>,
    map: &mut SpaceMap,
) -> Result<Forecast, Error> {
    let (owner, mut count, mut bytes) = (index.pass_owner(), 0, 0);
    index.visit_pages(&owner, index.blocks_from(1), |block, page: &Page| {
        if page.is_new() || PageKind::of(page)? != PageKind::Summaries {
            return Ok(());
        }
        for (position, &pointer) in page
            .line_pointers()
            .iter()
            .enumerate()
            .filter(|(_, it)| it.length() > 0)
        {
            let tuple = page.item_at(ItemNumber::from_index(position), pointer)?;
            let has_values = |&info: &u8| {
                info & (IS_EMPTY | IS_PLACEHOLDER) == 0
                    && usize::from(info & DATA_OFFSET) < tuple.len()
            };
            if tuple.get(4).is_some_and(has_values) {
                (count, bytes) = (count + 1, bytes + tuple.len() as u64);
            }
            map.add(block, tuple.len(), 0);
        }
        Ok(())
    })?;
    let pair = |layout: &Layout| {
        2 * u64::from(if let Length::Fixed(length) = layout.length {
            length
        } else {
            GUESSED_BYTES
        })
    };
    let length = bytes
        .checked_div(count)
        .unwrap_or((HEADER_BYTES + shape.keys.iter().map(pair).sum::<u64>()).next_multiple_of(8));
    let per_page = (PAGE_BYTES as u64 / (length + LINE_POINTER_BYTES)).max(1);
    let range_blocks = shape
        .options
        .pages_per_range
        .unwrap_or(DEFAULT_RANGE_BLOCKS)
        .max(1);
    let [reindexed_blocks, blocks] = shape.table_blocks.map(|blocks| {
        let ranges = blocks.div_ceil(range_blocks.into()).max(1);
        1 + ranges.div_ceil(RANGES_PER_PAGE.into()) + ranges.div_ceil(per_page)
    });
    Ok(Forecast {
        blocks,
        blocks_max: blocks,
        reindexed_blocks,
    })
}
