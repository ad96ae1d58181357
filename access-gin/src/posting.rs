//! Posting lists, and the pages of posting trees.
//!
//! A list is a series of *segments*: a first TID in full, a 16-bit length, and then the distance from
//! each TID to the next, seven bits to a byte, low bits first. Distances are between TIDs read as
//! `block << 11 | item`.
//!
//! PostgreSQL defines the format in `access/ginblock.h`.

use storage_page::{BlockNumber, ItemNumber, PAGE_HEADER_SIZE, Page, PageError, TupleId};

use crate::page::{Special, Structure};
use crate::varint::{self, WORD_BYTES};

const ITEM_BITS: u32 = 11;
const TID_BITS: u32 = 32 + ITEM_BITS;

/// A posting tree's page starts with its upper bound, padded to this length.
pub(crate) const BOUND_BYTES: usize = 8;

pub(crate) const SEGMENT_HEADER_BYTES: usize = 8;

/// No distance between rows takes more.
const DISTANCE_BYTES_MAX: usize = 7;

pub(crate) const MALFORMED: PageError = PageError::Content("a posting list is malformed");

/// A TID as the number that distances are measured in.
pub(crate) type Row = u64;

/// The number of a table's row. No page has enough items for them to reach the block's bits.
#[inline]
pub(crate) fn row(id: TupleId) -> Row {
    u64::from(id.block.0) << ITEM_BITS | u64::from(id.item.0)
}

#[inline]
pub(crate) fn tuple_id(row: Row) -> TupleId {
    TupleId {
        block: BlockNumber((row >> ITEM_BITS) as u32),
        item: ItemNumber((row & ((1 << ITEM_BITS) - 1)) as u16),
    }
}

/// The row whose TID `bytes` start with.
#[inline]
pub(crate) fn read_row(bytes: &[u8]) -> Result<Row, PageError> {
    let id: TupleId = TupleId::from_bytes(*bytes.first_chunk().ok_or(MALFORMED)?);
    (id.item.0 >> ITEM_BITS == 0)
        .then(|| row(id))
        .ok_or(MALFORMED)
}

#[inline]
fn distance_bytes(segment: &[u8]) -> Result<usize, PageError> {
    let &[.., low, high] = segment
        .first_chunk::<SEGMENT_HEADER_BYTES>()
        .ok_or(MALFORMED)?;
    Ok(u16::from_le_bytes([low, high]).into())
}

/// The length, with padding, that the segment at the start of `bytes` claims.
#[inline]
pub(crate) fn segment_length(bytes: &[u8]) -> Result<usize, PageError> {
    Ok(SEGMENT_HEADER_BYTES + distance_bytes(bytes)?.next_multiple_of(2))
}

/// Shows `visit` the rows of the segment at the start of `bytes`, and returns what follows it.
#[inline]
pub(crate) fn decode_segment(bytes: &[u8], mut visit: impl FnMut(Row)) -> Result<&[u8], PageError> {
    let end: usize = SEGMENT_HEADER_BYTES + distance_bytes(bytes)?;
    if end > bytes.len() {
        return Err(MALFORMED);
    }
    let (mut row, mut offset): (Row, usize) = (read_row(bytes)?, SEGMENT_HEADER_BYTES);
    visit(row);
    while offset < end {
        let (distance, length) = varint::decode(&bytes[offset..]);
        (row, offset) = (row + distance, offset + length);
        if length > DISTANCE_BYTES_MAX || offset > end || row >> TID_BITS != 0 {
            return Err(MALFORMED);
        }
        visit(row);
    }
    Ok(bytes.get(end.next_multiple_of(2)..).unwrap_or_default())
}

/// Appends a segment of as many of `rows` as fit `bytes_max`, and counts them. There must be some, in
/// ascending order, and `bytes_max` must be even and have room for the header.
pub(crate) fn encode_segment(rows: &[Row], bytes_max: usize, out: &mut Vec<u8>) -> usize {
    let start: usize = out.len();
    let bytes_max: usize = bytes_max.min(SEGMENT_HEADER_BYTES + DISTANCE_BYTES_MAX * rows.len());
    out.resize(start + bytes_max + WORD_BYTES, 0);
    let segment: &mut [u8] = &mut out[start..];
    let (mut end, mut count): (usize, usize) = (SEGMENT_HEADER_BYTES, 1);
    for pair in rows.windows(2) {
        let (word, length) = varint::encode(pair[1] - pair[0]);
        if end + length > bytes_max {
            break;
        }
        segment[end..][..WORD_BYTES].copy_from_slice(&word);
        (end, count) = (end + length, count + 1);
    }
    let length: u16 = (end - SEGMENT_HEADER_BYTES) as u16;
    segment[..TupleId::SIZE].copy_from_slice(&tuple_id(rows[0]).to_bytes());
    segment[TupleId::SIZE..SEGMENT_HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
    out.truncate(start + end.next_multiple_of(2));
    count
}

/// Appends the TIDs of the segment at the start of `bytes`, and returns what follows it.
pub(crate) fn read_segment<'a>(
    bytes: &'a [u8],
    out: &mut Vec<TupleId>,
) -> Result<&'a [u8], PageError> {
    decode_segment(bytes, |row: Row| out.push(tuple_id(row)))
}

/// Appends `count` TIDs stored in full, as servers before 9.4 did.
pub(crate) fn decode_plain(
    bytes: &[u8],
    count: u16,
    out: &mut Vec<TupleId>,
) -> Result<(), PageError> {
    let ids: &[[u8; TupleId::SIZE]] = bytes.as_chunks().0.get(..count.into()).ok_or(MALFORMED)?;
    out.extend(ids.iter().copied().map(TupleId::from_bytes));
    Ok(())
}

/// One step of reading a whole posting tree: down its left edge, then along its leaves, appending their
/// TIDs. Returns the next page.
pub(crate) fn visit_tree_page(
    page: &Page,
    out: &mut Vec<TupleId>,
) -> Result<Option<BlockNumber>, PageError> {
    let special: Special = Special::of(page, Structure::PostingTree)?;
    let items: &[u8] = &page.bytes()[PAGE_HEADER_SIZE + BOUND_BYTES..];
    if !special.is_leaf() {
        // A downlink starts with its block number, in the same form as a TID's.
        return Ok(Some(
            TupleId::from_bytes(*items.first_chunk().ok_or(MALFORMED)?).block,
        ));
    }
    if special.is_compressed() {
        let mut segments: &[u8] = page.lower_part().get(BOUND_BYTES..).ok_or(MALFORMED)?;
        while !segments.is_empty() {
            segments = read_segment(segments, out)?;
        }
    } else {
        decode_plain(items, special.maxoff, out)?;
    }
    Ok(special.right())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distances_carry_from_items_into_blocks() {
        let mut ids = Vec::new();
        let rest = read_segment(&[0, 0, 7, 0, 5, 0, 3, 0, 1, 0xFB, 0x0F, 0, 9], &mut ids).unwrap();
        assert_eq!(
            ids.iter().map(ToString::to_string).collect::<Vec<_>>(),
            ["(7,5)", "(7,6)", "(8,1)"]
        );
        assert_eq!(rest, [9]);
    }

    #[test]
    fn endless_and_cut_distances_are_refused() {
        let header = |length: u8| [0, 0, 0, 0, 1, 0, length, 0];
        assert!(read_segment(&[&header(20)[..], &[0x80; 20]].concat(), &mut Vec::new()).is_err());
        assert!(read_segment(&[&header(1)[..], &[0x80]].concat(), &mut Vec::new()).is_err());
        assert!(read_segment(&header(1), &mut Vec::new()).is_err());
    }
}
