//! Forming tuples from columns. It needs no page, so any thread can do it.

use access_common::write::{write_field, write_null_bitmap};
use types::{Layout, Length, Varlena};

use crate::tuple::infomask::{HAS_EXTERNAL, HAS_NULLS, HAS_VARIABLE_WIDTH, XMAX_INVALID};
use crate::tuple::{HEADER_SIZE, HeapTuple};

/// The most columns of a table, as in PostgreSQL.
pub const COLUMNS_MAX: usize = 1600;

/// Tuples that are ready to be stored, back to back.
#[derive(Clone, Debug, Default)]
pub struct Tuples {
    /// Each starts at a multiple of 8.
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Tuples {
    /// Adds a tuple with these columns, of which there are at most [`COLUMNS_MAX`]. A fixed-width
    /// value is `Plain`.
    #[inline]
    pub fn push<'f>(
        &mut self,
        layouts: &[Layout],
        fields: impl Iterator<Item = Option<Varlena<'f>>> + Clone,
    ) {
        let out: &mut Vec<u8> = &mut self.bytes;
        let start: usize = out.len().next_multiple_of(8);
        let has_nulls: bool = fields.clone().any(|field| field.is_none());
        let data_offset: usize = data_offset(layouts.len(), has_nulls);
        out.resize(start + data_offset, 0);

        let mut infomask: u16 = XMAX_INVALID;
        if has_nulls {
            infomask |= HAS_NULLS;
            let present = fields.clone().map(|field| field.is_some());
            write_null_bitmap(present, &mut out[start + HEADER_SIZE..]);
        }
        for (&layout, field) in layouts.iter().zip(fields) {
            let Some(field) = field else { continue };
            if layout.length == Length::Varlena {
                infomask |= HAS_VARIABLE_WIDTH;
            }
            if matches!(field, Varlena::External(_)) {
                infomask |= HAS_EXTERNAL;
            }
            write_field(layout, field, out);
        }
        let masks: [u16; 2] = [layouts.len() as u16, infomask];
        out[start + 18..start + 22].copy_from_slice(bytemuck::bytes_of(&masks));
        out[start + 22] = data_offset as u8;
        self.ends.push(out.len());
    }

    pub(super) fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes);
    }

    /// The tuples, in order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = HeapTuple<'_>> {
        let mut start: usize = 0;
        self.ends.iter().map(move |&end: &usize| {
            let bytes: &[u8] = &self.bytes[start..end];
            start = end.next_multiple_of(8);
            HeapTuple::parse(bytes).expect("it was formed here")
        })
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// The memory that they take.
    pub fn size_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Removes them all, and keeps the memory.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }
}

#[inline]
pub(crate) fn data_offset(columns: usize, has_nulls: bool) -> usize {
    let bitmap: usize = if has_nulls { columns.div_ceil(8) } else { 0 };
    (HEADER_SIZE + bitmap).next_multiple_of(8)
}

/// The length of the tuple that these columns would make.
pub(super) fn tuple_length(layouts: &[Layout], fields: &[Option<Varlena<'_>>]) -> usize {
    let start: usize = data_offset(layouts.len(), fields.iter().any(Option::is_none));
    (layouts.iter().zip(fields)).fold(start, |offset: usize, (layout, field)| {
        let aligned: usize = offset.next_multiple_of(layout.alignment.into());
        match (layout.length, *field) {
            (_, None) => offset,
            (Length::Fixed(length), _) => aligned + usize::from(length),
            (_, Some(field)) if field.needs_alignment() => aligned + field.stored_length(),
            (_, Some(field)) => offset + field.stored_length(),
        }
    })
}
