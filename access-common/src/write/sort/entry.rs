//! One entry of a sort, and how its row and length are packed.

use storage_page::{BlockNumber, ItemNumber, TupleId};

/// What is sorted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SortEntry<'a> {
    /// As much of the key as fits a number of the same order.
    pub prefix: u64,
    /// Whatever else is needed of it, which may be nothing. At most 65,535 bytes.
    pub payload: &'a [u8],
    /// The row.
    pub row: TupleId,
}

/// In a slot's low half: what follows is an offset among the payloads, and not the row.
pub(super) const HAS_PAYLOAD: u64 = 1 << 63;

/// A row and a payload's length in one word, which sorts as the row does.
#[inline]
pub(super) fn pack(row: TupleId, payload_length: usize) -> u64 {
    let length: u16 = u16::try_from(payload_length).expect("keys are smaller than a page");
    u64::from(row.block.0) << 32 | u64::from(row.item.0) << 16 | u64::from(length)
}

#[inline]
pub(super) fn unpack(word: u64) -> (TupleId, usize) {
    let (block, item) = (
        BlockNumber((word >> 32) as u32),
        ItemNumber((word >> 16) as u16),
    );
    (TupleId { block, item }, usize::from(word as u16))
}
