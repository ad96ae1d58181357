//! Posting lists, and the pages of posting trees.
//!
//! A list is a series of *segments*: a first TID in full, a 16-bit length, and then the distance from
//! each TID to the next, seven bits to a byte, low bits first. Distances are between TIDs read as
//! `block << 11 | item`.

use storage_page::{BlockNumber, ItemNumber, PAGE_HEADER_SIZE, Page, PageFault, TupleId};

use crate::page::{Special, Structure};

const ITEM_BITS: u32 = 11;
const TID_BITS: u32 = 32 + ITEM_BITS;

/// A posting tree's page starts with its upper bound, padded to this length.
const BOUND_BYTES: usize = 8;

pub(crate) const MALFORMED: PageFault = PageFault::Content("a posting list is malformed");

/// Appends the TIDs of the segment at the start of `bytes`, and returns what follows it.
pub(crate) fn decode_segment<'a>(
    bytes: &'a [u8],
    out: &mut Vec<TupleId>,
) -> Result<&'a [u8], PageFault> {
    let (first, rest) = bytes.split_first_chunk().ok_or(MALFORMED)?;
    let (length, rest) = rest.split_first_chunk().ok_or(MALFORMED)?;
    let length: usize = u16::from_le_bytes(*length).into();

    let first: TupleId = TupleId::from_bytes(*first);
    out.push(first);
    let mut position: u64 = u64::from(first.block.0) << ITEM_BITS | u64::from(first.item.0);
    let mut shift: u32 = 0;
    for &byte in rest.get(..length).ok_or(MALFORMED)? {
        position += u64::from(byte & 0x7F) << shift;
        shift = if byte & 0x80 == 0 { 0 } else { shift + 7 };
        if shift > TID_BITS || position >> TID_BITS != 0 {
            return Err(MALFORMED);
        }
        if shift == 0 {
            out.push(TupleId {
                block: BlockNumber((position >> ITEM_BITS) as u32),
                item: ItemNumber((position & ((1 << ITEM_BITS) - 1)) as u16),
            });
        }
    }
    if shift != 0 {
        return Err(MALFORMED);
    }
    Ok(rest.get(length.next_multiple_of(2)..).unwrap_or_default())
}

/// Appends `count` TIDs stored in full, as servers before 9.4 did.
pub(crate) fn decode_plain(
    bytes: &[u8],
    count: u16,
    out: &mut Vec<TupleId>,
) -> Result<(), PageFault> {
    let ids: &[[u8; TupleId::SIZE]] = bytes.as_chunks().0.get(..count.into()).ok_or(MALFORMED)?;
    out.extend(ids.iter().copied().map(TupleId::from_bytes));
    Ok(())
}

/// One step of reading a whole posting tree: down its left edge, then along its leaves, appending their
/// TIDs. Returns the next page.
pub(crate) fn visit_tree_page(
    page: &Page,
    out: &mut Vec<TupleId>,
) -> Result<Option<BlockNumber>, PageFault> {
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
            segments = decode_segment(segments, out)?;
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
        let rest =
            decode_segment(&[0, 0, 7, 0, 5, 0, 3, 0, 1, 0xFB, 0x0F, 0, 9], &mut ids).unwrap();
        assert_eq!(
            ids.iter().map(ToString::to_string).collect::<Vec<_>>(),
            ["(7,5)", "(7,6)", "(8,1)"]
        );
        assert_eq!(rest, [9]);
    }

    #[test]
    fn endless_and_cut_distances_are_refused() {
        let header = |length: u8| [0, 0, 0, 0, 1, 0, length, 0];
        assert!(decode_segment(&[&header(20)[..], &[0x80; 20]].concat(), &mut Vec::new()).is_err());
        assert!(decode_segment(&[&header(1)[..], &[0x80]].concat(), &mut Vec::new()).is_err());
        assert!(decode_segment(&header(1), &mut Vec::new()).is_err());
    }
}
