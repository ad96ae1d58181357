//! Estimating a rebuilt SP-GiST index from its live entries.
//!
//! A build inserts the rows one by one, as the index has grown. So the inner tuples shrink in proportion to the leaves, and
//! both fill the share of their pages that builds were seen to.

use access_common::method::{Forecast, IndexShape, VersionCounter};
use access_common::{Error, Page, RelationFile, SpaceMap};

use crate::page::for_each_tuple;

const PAGE_BYTES: f64 = 8160.0;
const LINE_POINTER_BYTES: usize = 4;
const DEFAULT_FILLFACTOR: u8 = 80;

/// Rows that come in key order fill this much of the room that the fillfactor leaves.
const ORDERED_FILL: f64 = 0.8;

/// Others come back to each page, and use its reserve.
const RANDOM_FILL: f64 = 0.72;

/// The rows count as ordered if those of an average page lie within this share of the table.
const ORDERED_SPREAD_MAX: f64 = 0.4;

/// The metapage and the two roots.
const FIXED_BLOCKS: u64 = 3;

/// Inner tuples below the root go to pages by their depth modulo three, so even a few of them take more pages.
const THREE_LEVEL_BLOCKS_MIN: u64 = 6;

pub(crate) fn forecast(
    index: &RelationFile,
    shape: &IndexShape,
    counter: &mut VersionCounter<'_>,
    map: &mut SpaceMap,
) -> Result<Forecast, Error> {
    let owner = index.pass_owner();
    let (mut leaf_bytes, mut live_bytes, mut inner_bytes) = (0, 0, 0);
    let (mut spread, mut leaf_pages) = (0, 0);
    index.visit_pages(&owner, index.blocks_from(1), |block, page: &Page| {
        if page.is_new() {
            return Ok(());
        }
        let (mut first, mut last) = (u32::MAX, 0);
        for_each_tuple(page, |tuple, row| {
            if let Some(row) = row {
                (first, last) = (first.min(row.block.0), last.max(row.block.0));
            }
            let (bytes, versions) = (
                tuple.len() + LINE_POINTER_BYTES,
                row.map(|row| counter.versions_of(row)),
            );
            match versions {
                Some(versions) => {
                    (leaf_bytes, live_bytes) = (
                        leaf_bytes + bytes,
                        live_bytes + bytes * usize::from(versions),
                    )
                }
                None => inner_bytes += bytes,
            }
            map.add(
                block,
                bytes * usize::from(versions != Some(0)),
                bytes * usize::from(versions == Some(0)),
            );
            Ok(())
        })?;
        if let Some(blocks) = last.checked_sub(first) {
            (spread, leaf_pages) = (spread + u64::from(blocks), leaf_pages + 1);
        }
        Ok(())
    })?;
    // Inner tuples outlast their leaves, but a tree has fewer bytes in them.
    let inner_share = (inner_bytes as f64 / leaf_bytes.max(1) as f64).min(0.5);
    let fillfactor = f64::from(shape.options.fillfactor.unwrap_or(DEFAULT_FILLFACTOR)) / 100.0;
    let is_ordered =
        (spread as f64) < ORDERED_SPREAD_MAX * (leaf_pages * shape.table_blocks[0]) as f64;
    let fill = if is_ordered {
        fillfactor * ORDERED_FILL
    } else {
        RANDOM_FILL
    };
    let blocks = live_bytes as f64 * (1.0 + inner_share) / (PAGE_BYTES * fill);
    Ok(Forecast::exactly(
        FIXED_BLOCKS
            + if live_bytes as f64 <= PAGE_BYTES {
                0
            } else {
                (blocks.ceil() as u64).max(if blocks > 3.0 {
                    THREE_LEVEL_BLOCKS_MIN
                } else {
                    0
                })
            },
    ))
}
