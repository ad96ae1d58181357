//! Choosing where to split a page.
//!
//! The halves get equal shares, unless there is a sign that keys arrive in order: the left half will
//! then get no more, and is left nearly full. Among the cuts that are about as good, the one with the
//! shortest pivot wins, which keeps the levels above small and equal keys together.

use std::ops::Range;

use storage_page::{PageError, item_space};

use super::key::Columns;
use crate::fill::{INTERNAL_FILL, LEAF_FILL, PIVOT_ROW_BYTES};
use crate::form::view;
use crate::page::{NODE_CAPACITY, Node};
use crate::tuple::{BtreeTuple, HEADER_SIZE};

/// The left half's share when new rows keep coming at the end of a run of equal keys, in percent.
const DUPLICATES_FILL: usize = 96;

/// How much further from its share a cut may be for the sake of a shorter pivot.
const TOLERANCE_BYTES: usize = NODE_CAPACITY / 25;

const CANNOT_SPLIT: PageError = PageError::Content("it is full, yet cannot be split");

/// The tuple that a page is split to make room for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival<'a> {
    /// The line pointer that it would get.
    pub index: usize,
    pub tuple: &'a [u8],
}

/// One way to split, with the bytes that each half would hold once the new tuple is in.
#[derive(Clone, Copy, Debug)]
struct Cut {
    first_right: usize,
    left_bytes: usize,
    right_bytes: usize,
}

impl Cut {
    /// How many bytes the left half is from having `fill` percent. A half that would have to split
    /// again is worse than any other.
    fn miss(self, fill: usize) -> usize {
        let share: usize = (self.left_bytes + self.right_bytes) * fill / 100;
        let overflows: bool = self.left_bytes.max(self.right_bytes) > NODE_CAPACITY;
        self.left_bytes.abs_diff(share) + if overflows { 2 * NODE_CAPACITY } else { 0 }
    }
}

/// The index of the first tuple that moves right. Each half gets at least one.
pub(super) fn choose(
    columns: &Columns,
    node: Node<'_>,
    arrival: Arrival<'_>,
) -> Result<usize, PageError> {
    let cuts: Vec<Cut> = possible_cuts(node, arrival)?;
    let best = |fill: usize| best_cut(columns, node, &cuts, fill);
    match (node.level(), node.next()) {
        (0, None) => return best(LEAF_FILL),
        (_, None) => return best(INTERNAL_FILL),
        (0, Some(_)) => {}
        (_, Some(_)) => return best(50),
    }

    // A table grows at its end, so a run of equal keys mostly does too. A cut through the middle
    // of such a run would leave a half-empty page for good.
    let middle: usize = best(50)?;
    let is_in_run = |index: usize| -> Result<bool, PageError> {
        let difference = columns.first_difference(node.tuple(index)?, view(arrival.tuple));
        Ok(difference?.is_none())
    };
    if !is_in_run(middle - 1)? {
        return Ok(middle);
    }
    if arrival.index == node.entries().end {
        return best(DUPLICATES_FILL);
    }
    let can_cut_at_end: bool =
        !is_in_run(arrival.index)? && cuts.iter().any(|cut| cut.first_right == arrival.index);
    Ok(if can_cut_at_end {
        arrival.index
    } else {
        middle
    })
}

/// The cuts that leave the left half room for its new high key.
fn possible_cuts(node: Node<'_>, arrival: Arrival<'_>) -> Result<Vec<Cut>, PageError> {
    let entries: Range<usize> = node.entries();
    let space = |index: usize| Ok(item_space(node.tuple(index)?.bytes().len()));
    let total: usize = (0..entries.end).map(space).sum::<Result<_, PageError>>()?;
    let mut cuts: Vec<Cut> = Vec::with_capacity(entries.len());
    let mut kept: usize = 0;
    for first_right in entries.skip(1) {
        kept += space(first_right - 1)?;
        let tuple: BtreeTuple<'_> = node.tuple(first_right)?;
        let mut cut: Cut = Cut {
            first_right,
            left_bytes: kept,
            right_bytes: total - kept,
        };
        if node.level() == 0 {
            cut.left_bytes += item_space(tuple.key_and_rows()?.0.len() + PIVOT_ROW_BYTES);
        } else {
            // The downlink's key becomes the high key, and leaves the right half.
            cut.left_bytes += space(first_right)?;
            cut.right_bytes -= space(first_right)? - item_space(HEADER_SIZE);
        }
        if cut.left_bytes <= NODE_CAPACITY {
            match arrival.index <= first_right {
                true => cut.left_bytes += item_space(arrival.tuple.len()),
                false => cut.right_bytes += item_space(arrival.tuple.len()),
            }
            cuts.push(cut);
        }
    }
    Ok(cuts)
}

fn best_cut(
    columns: &Columns,
    node: Node<'_>,
    cuts: &[Cut],
    fill: usize,
) -> Result<usize, PageError> {
    let least_miss: usize = (cuts.iter().map(|cut| cut.miss(fill)).min()).ok_or(CANNOT_SPLIT)?;
    let mut best: (usize, usize, usize) = (usize::MAX, usize::MAX, 0);
    for cut in (cuts.iter()).filter(|cut| cut.miss(fill) <= least_miss + TOLERANCE_BYTES) {
        let right: BtreeTuple<'_> = node.tuple(cut.first_right)?;
        // Leaves count columns, and the levels above bytes.
        let pivot_length: usize = match node.level() {
            0 => (columns.first_difference(node.tuple(cut.first_right - 1)?, right)?)
                .map_or(usize::MAX, |(column, _)| column),
            _ => right.bytes().len(),
        };
        best = best.min((pivot_length, cut.miss(fill), cut.first_right));
    }
    Ok(best.2)
}
