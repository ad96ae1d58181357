//! Laying columns out in a tuple: the inverse of [`Fields`](crate::Fields).

use storage_page::TupleId;

use super::IndexValues;
use crate::Error;
use crate::index_tuple::{HAS_NULLS, HAS_VARIABLE_WIDTH, HEADER_SIZE, HEADER_SIZE_WITH_NULLS};
use types::{Layout, Length, Varlena};

/// Appends a column that is not NULL. The tuple starts at a multiple of 8 in `out`. A fixed-width
/// value is `Plain`.
#[inline]
pub fn write_field(layout: Layout, field: Varlena<'_>, out: &mut Vec<u8>) {
    let align =
        |out: &mut Vec<u8>| out.resize(out.len().next_multiple_of(layout.alignment.into()), 0);
    match (layout.length, field) {
        (Length::Fixed(_), Varlena::Plain(datum)) => {
            align(out);
            out.extend_from_slice(datum);
        }
        _ => {
            if field.needs_alignment() {
                align(out);
            }
            field.write(out);
        }
    }
}

/// Sets a bit in the all-zero `bitmap` for each column that is present.
pub fn write_null_bitmap(present: impl Iterator<Item = bool>, bitmap: &mut [u8]) {
    for (column, is_present) in present.enumerate() {
        bitmap[column / 8] |= u8::from(is_present) << (column % 8);
    }
}

/// Replaces `out` with the index tuple for `values` and `row`, padded to a multiple of 8 bytes, unless
/// that is more than `bytes_max`. Values are never compressed.
#[inline]
pub fn form_index_tuple(
    layouts: impl IntoIterator<Item = Layout>,
    values: &IndexValues<'_>,
    row: TupleId,
    bytes_max: usize,
    out: &mut Vec<u8>,
) -> Result<(), Error> {
    let mut info: u16 = 0;
    out.clear();
    out.extend(row.to_bytes());
    if values.contains(&None) {
        info |= HAS_NULLS;
        out.resize(HEADER_SIZE_WITH_NULLS, 0);
        write_null_bitmap(values.iter().map(Option::is_some), &mut out[HEADER_SIZE..]);
    } else {
        out.resize(HEADER_SIZE, 0);
    }
    for (layout, datum) in layouts.into_iter().zip(values) {
        let Some(datum) = datum else { continue };
        if layout.length == Length::Varlena {
            info |= HAS_VARIABLE_WIDTH;
        }
        write_field(layout, Varlena::Plain(datum), out);
    }
    let bytes: usize = out.len().next_multiple_of(8);
    if bytes > bytes_max {
        return Err(Error::KeyTooLarge { bytes, bytes_max });
    }
    out.resize(bytes, 0);
    out[TupleId::SIZE..HEADER_SIZE].copy_from_slice(&(info | bytes as u16).to_le_bytes());
    Ok(())
}
