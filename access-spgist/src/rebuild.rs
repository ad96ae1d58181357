//! Estimating a rebuilt SP-GiST index from its live entries.
//!
//! A build inserts the rows one by one, as the index has grown. So the inner tuples shrink in proportion to the leaves, and
//! both fill the share of their pages that builds were seen to.

use access_common::method::{Forecast, IndexShape, VersionCounter};
use access_common::{Error, Page, RelationFile, ResourceOwner, SpaceMap};

use crate::page::for_each_tuple;

const PAGE_BYTES: f64 = 8160.0;
const LINE_POINTER_BYTES: usize = 4;
const DEFAULT_FILLFACTOR: u8 = 80;

/// Of the room that the fillfactor leaves.
const FILL: f64 = 0.9;

/// The metapage and the two roots.
const FIXED_BLOCKS: u64 = 3;

pub(crate) fn forecast(
    index: &RelationFile,
    shape: &IndexShape,
    counter: &mut VersionCounter<'_>,
    map: &mut SpaceMap,
) -> Result<Forecast, Error> {
    let owner = ResourceOwner::new(index.pool(), "SP-GiST forecast");
    let (mut leaf_bytes, mut live_bytes, mut inner_bytes) = (0, 0, 0);
    index.visit_pages(&owner, index.blocks_from(1), |block, page: &Page| {
        if page.is_new() {
            return Ok(());
        }
        Ok(for_each_tuple(page, |tuple, row| {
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
        })?)
    })?;
    // Inner tuples outlast their leaves, but a tree has fewer bytes in them.
    let inner_share = (inner_bytes as f64 / leaf_bytes.max(1) as f64).min(0.5);
    let fillfactor = f64::from(shape.options.fillfactor.unwrap_or(DEFAULT_FILLFACTOR)) / 100.0;
    let blocks = live_bytes as f64 * (1.0 + inner_share) / (PAGE_BYTES * fillfactor * FILL);
    Ok(Forecast::exactly(
        FIXED_BLOCKS
            + if live_bytes as f64 <= PAGE_BYTES {
                0
            } else {
                blocks.ceil() as u64
            },
    ))
}
