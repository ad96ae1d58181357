//! Estimating a rebuilt GiST index from its live entries.
//!
//! Where a page splits is up to the operator class. So this takes the share of a page that builds were seen to fill.

use access_common::method::{Forecast, IndexShape, VersionCounter};
use access_common::{Error, IndexTuple, RelationFile, SpaceMap};
use storage_page::Page;

use crate::page::{DELETED, LEAF, flags_of};

const PAGE_BYTES: f64 = 8152.0;
const LINE_POINTER_BYTES: usize = 4;
const DEFAULT_FILLFACTOR: u8 = 90;

/// Rows that are inserted in order leave pages half full, and at random 0.7. A class's own splits can do better.
const INSERTED_FILLS: (f64, f64) = (0.45, 0.9);

/// From version 15 on, a sorted build splits a few full pages at a time, and ignores the fillfactor.
const SORTED_FILL: f64 = 0.7;
const SORTED_FILL_SINCE_18: f64 = 0.82;

pub(crate) fn forecast(
    index: &RelationFile,
    shape: &IndexShape,
    counter: &mut VersionCounter<'_>,
    map: &mut SpaceMap,
) -> Result<Forecast, Error> {
    let (owner, mut live_bytes) = (index.pass_owner(), 0);
    let (mut downlinks, mut downlink_bytes, mut leaves_now) = (0, 0, 0);
    index.visit_pages(&owner, index.blocks_from(0), |block, page: &Page| {
        if page.is_new() || flags_of(page)? & DELETED != 0 {
            return Ok(());
        }
        let is_leaf = flags_of(page)? & LEAF != 0;
        leaves_now += u32::from(is_leaf);
        for position in 0..page.line_pointers().len() {
            let tuple = IndexTuple::at(page, position)?;
            let bytes = tuple.bytes().len() + LINE_POINTER_BYTES;
            let versions = if is_leaf {
                counter.versions_of(tuple.tuple_id())
            } else {
                1
            };
            match is_leaf {
                true => live_bytes += bytes * usize::from(versions),
                false => (downlinks, downlink_bytes) = (downlinks + 1, downlink_bytes + bytes),
            }
            map.add(
                block,
                bytes * usize::from(versions > 0),
                bytes * usize::from(versions == 0),
            );
        }
        Ok(())
    })?;
    let room =
        PAGE_BYTES * f64::from(shape.options.fillfactor.unwrap_or(DEFAULT_FILLFACTOR)) / 100.0;
    let per_page = match (shape.has_sort_support, shape.major_version) {
        (true, ..15) => room,
        (true, ..18) => PAGE_BYTES * SORTED_FILL,
        (true, _) => PAGE_BYTES * SORTED_FILL_SINCE_18,
        // The same insertions made the present leaves, when the table was full.
        (false, _) => {
            let [now, after] = shape.table_blocks.map(|blocks| blocks.max(1) as f64);
            let seen = live_bytes as f64 * now / after / f64::from(leaves_now.max(1));
            let (least, most) = INSERTED_FILLS;
            let limit = room * if room >= PAGE_BYTES * most { 0.95 } else { 0.6 };
            seen.clamp(PAGE_BYTES * least, PAGE_BYTES * most).min(limit)
        }
    };
    let leaves = if live_bytes as f64 <= room {
        1.0
    } else {
        (live_bytes as f64 / per_page).ceil()
    };
    let share_above = (downlink_bytes as f64 / f64::from(downlinks.max(1)) / per_page).min(0.5);
    let above = if leaves > 1.0 {
        (leaves * share_above / (1.0 - share_above)).ceil().max(1.0)
    } else {
        0.0
    };
    Ok(Forecast::exactly((leaves + above) as u64))
}
