//! What a tuple holds beside its key.
//!
//! | Tuple           | Its TID field                                     | After the key |
//! |-----------------|---------------------------------------------------|---------------|
//! | Pending         | The row                                           |               |
//! | Downlink        | The child                                         |               |
//! | With a list     | The list's offset, and the number of rows         | One segment   |
//! | With a tree     | The root, and a mark                              |               |

use access_common::IndexTuple;
use storage_page::{BlockNumber, ItemNumber, PageError, TupleId};

use crate::entry::{HAS_POSTING_TREE, IS_COMPRESSED};
use crate::posting::{self, MALFORMED, Row, SEGMENT_HEADER_BYTES};

/// The longest tuple, of which a page holds three.
pub(super) const TUPLE_BYTES_MAX: usize = 2712;

pub(super) const BAD_KEY: PageError = PageError::Content("a key is not one of this index");

/// A TID field that holds something else.
pub(super) fn field(block: u32, item: u16) -> TupleId {
    TupleId {
        block: BlockNumber(block),
        item: ItemNumber(item),
    }
}

/// Pads a tuple, and gives it its TID field.
#[inline]
pub(super) fn end(tuple: &mut Vec<u8>, tuple_id: TupleId) {
    tuple.resize(tuple.len().next_multiple_of(8), 0);
    IndexTuple::rewrite_header(tuple, tuple_id, false);
}

/// Ends a leaf's tuple with a posting list, unless the rows do not fit.
pub(super) fn end_with_list(tuple: &mut Vec<u8>, rows: &[Row]) -> bool {
    let offset: usize = tuple.len();
    let room: usize = TUPLE_BYTES_MAX.saturating_sub(offset) & !1;
    let fits: bool = rows.is_empty()
        || (SEGMENT_HEADER_BYTES + rows.len() - 1 <= room
            && posting::encode_segment(rows, room, tuple) == rows.len());
    match fits {
        true => end(
            tuple,
            field(IS_COMPRESSED | offset as u32, rows.len() as u16),
        ),
        false => tuple.truncate(offset),
    }
    fits
}

/// Ends a leaf's tuple with the root of a posting tree.
pub(super) fn end_with_tree(tuple: &mut Vec<u8>, root: BlockNumber) {
    end(tuple, field(root.0, HAS_POSTING_TREE));
}

/// Where a leaf's tuple has its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Postings<'a> {
    None,
    /// It starts with one segment.
    List(&'a [u8]),
    Tree(BlockNumber),
}

/// Divides a leaf's tuple into its header and key, and its rows.
#[inline]
pub(super) fn divide(tuple: &[u8]) -> Result<(&[u8], Postings<'_>), PageError> {
    let TupleId { block, item } = IndexTuple::new(tuple).ok_or(BAD_KEY)?.tuple_id();
    if item.0 == HAS_POSTING_TREE {
        return Ok((tuple, Postings::Tree(block)));
    }
    // Without the flag the offset is out of bounds: we never write the older form.
    let offset: usize = (block.0 ^ IS_COMPRESSED) as usize;
    match tuple.split_at_checked(offset) {
        Some((key, _)) if IndexTuple::new(key).is_none() => Err(BAD_KEY),
        Some((key, _)) if item.0 == 0 => Ok((key, Postings::None)),
        Some((key, list)) if offset.is_multiple_of(2) => Ok((key, Postings::List(list))),
        _ => Err(MALFORMED),
    }
}
