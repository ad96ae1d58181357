//! Adding rows to a posting tree.

use access_common::{Error, partition_point};
use storage_page::{BlockNumber, PageError};

use super::items::Items;
use super::node::Node;
use super::pages::Pages;
use super::split::OpenLeaf;
use crate::page::Structure;
use crate::posting::{self, MALFORMED, Row};

/// A search skips whole segments, and a change rewrites them, so they are kept short.
const SEGMENT_BYTES_MAX: usize = 256;

/// However far apart they are, a full leaf and this many more rows fit two pages.
const ROWS_PER_STEP_MAX: usize = 1000;

/// Adds the rows, which ascend, unless they are there already.
pub(super) fn insert(pages: Pages<'_>, root: BlockNumber, mut rows: &[Row]) -> Result<(), Error> {
    while let Some(&first) = rows.first() {
        let is_before = |branch: &Node, index: usize| Ok(branch.child_bound(index)? < first);
        let mut leaf: OpenLeaf<'_> =
            OpenLeaf::find(pages, root, Structure::PostingTree, is_before)?;
        let blame = pages.blame(leaf.node.block);
        let belongs = |&row: &Row| leaf.node.right.is_none() || row <= leaf.node.bound;
        let (own, rest) = rows.split_at(rows.partition_point(belongs).min(ROWS_PER_STEP_MAX));
        if own.is_empty() {
            return Err(blame(PageError::Content(
                "its parent gives it another bound",
            )));
        }
        leaf.is_appending = add_to_leaf(&mut leaf.node, own).map_err(blame)?;
        leaf.store(None)?;
        rows = rest;
    }
    Ok(())
}

/// Rewrites the segments from the first that gets a row. Returns whether all went to the tree's end.
fn add_to_leaf(leaf: &mut Node, rows: &[Row]) -> Result<bool, PageError> {
    let starts_before = |index: usize| Ok(posting::read_row(leaf.items.get(index))? <= rows[0]);
    let after: usize = partition_point::<PageError>(0..leaf.items.count(), starts_before)?;
    let mut old: Vec<Row> = Vec::new();
    for segment in leaf.items.split_off(after.saturating_sub(1)).iter() {
        posting::decode_segment(segment, |row: Row| old.push(row))?;
    }
    if !old.is_sorted() {
        return Err(MALFORMED);
    }
    let is_appending: bool = leaf.right.is_none() && old.last() < rows.first();
    unite(&mut old, rows);
    push_segments(&mut leaf.items, &old);
    Ok(is_appending)
}

/// Adds `more` to `rows`. Both ascend.
pub(super) fn unite(rows: &mut Vec<Row>, more: &[Row]) {
    let is_in_order: bool = rows.last() < more.first();
    rows.extend_from_slice(more);
    if !is_in_order {
        // The stable sort finds the two runs, and merges them.
        rows.sort();
        rows.dedup();
    }
}

/// Adds the rows, which ascend, as segments.
pub(super) fn push_segments(items: &mut Items, mut rows: &[Row]) {
    while !rows.is_empty() {
        let encode = |out: &mut Vec<u8>| posting::encode_segment(rows, SEGMENT_BYTES_MAX, out);
        rows = &rows[items.push_with(encode)..];
    }
}
