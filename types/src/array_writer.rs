//! Builds an array datum in place, an element at a time.
//!
//! The header's size depends on the shape and on whether any element is NULL, which are known
//! only at the end. We leave room for the usual case, one dimension without NULLs, and otherwise
//! move the elements once.

use smallvec::SmallVec;

use crate::array::{Dimension, ELEMENTS_MAX, elements_offset};
use crate::varlena::{HEADER_LENGTH, plain_header};
use crate::{Layout, Length, Type, Varlena};

const USUAL_HEADER_LENGTH: usize = elements_offset(1, 0) - HEADER_LENGTH;

/// An array that is being appended to a buffer. If it is abandoned, the caller truncates that.
pub(crate) struct ArrayWriter<'a> {
    element_type: &'a Type,
    layout: Layout,
    out: &'a mut Vec<u8>,
    start: usize,
    count: usize,
    /// A set bit for each NULL, as far as the last one.
    nulls: SmallVec<[u8; 128]>,
}

impl<'a> ArrayWriter<'a> {
    #[inline(always)]
    pub(crate) fn new(element_type: &'a Type, out: &'a mut Vec<u8>) -> Self {
        let start: usize = out.len();
        out.extend_from_slice(&[0; USUAL_HEADER_LENGTH]);
        Self {
            element_type,
            layout: element_type.layout(),
            out,
            start,
            count: 0,
            nulls: SmallVec::new(),
        }
    }

    /// Adds the element that `write` appends, or NULL if it returns false.
    #[inline]
    pub(crate) fn push<E>(
        &mut self,
        write: impl FnOnce(&Type, &mut Vec<u8>) -> Result<bool, E>,
    ) -> Result<(), E> {
        let start: usize = self.out.len();
        let is_varlena: bool = self.layout.length == Length::Varlena;
        if is_varlena {
            self.out.extend_from_slice(&[0; HEADER_LENGTH]);
        }
        if !write(self.element_type, self.out)? {
            self.out.truncate(start);
            self.nulls.resize(self.count / 8 + 1, 0);
            self.nulls[self.count / 8] |= 1 << (self.count % 8);
        } else if is_varlena {
            // Only these need padding: each fixed width is a multiple of its alignment. An
            // element too long for a header makes `finish` fail.
            let length: usize = self.out.len() - start;
            let header: [u8; 4] = plain_header(length - HEADER_LENGTH).unwrap_or_default();
            self.out[start..start + HEADER_LENGTH].copy_from_slice(&header);
            self.out.resize(start + self.layout.align(length), 0);
        }
        self.count += 1;
        Ok(())
    }

    /// Adds an element of a fixed-width type.
    #[inline]
    pub(crate) fn push_fixed<const WIDTH: usize>(&mut self, datum: [u8; WIDTH]) {
        self.out.extend_from_slice(&datum);
        self.count += 1;
    }

    /// Ends an array of one dimension that counts from 1, or an empty one.
    #[inline(always)]
    pub(crate) fn finish_list(&mut self) -> Option<()> {
        match self.count {
            0 => self.finish(&[]),
            count => self.finish(&[Dimension {
                length: count.try_into().ok()?,
                lower_bound: 1,
            }]),
        }
    }

    /// Writes the header, or returns `None` if the array is too large. We know only the built-in
    /// types' OIDs and never read that field, so it is 0 for other elements.
    #[inline(always)]
    pub(crate) fn finish(&mut self, dimensions: &[Dimension]) -> Option<()> {
        let has_nulls: bool = !self.nulls.is_empty();
        let bitmap_length: usize = if has_nulls { self.count.div_ceil(8) } else { 0 };
        let offset: usize = elements_offset(dimensions.len(), bitmap_length);
        if offset != HEADER_LENGTH + USUAL_HEADER_LENGTH {
            self.resize_header(offset - HEADER_LENGTH);
        }
        let datum: &mut [u8] = &mut self.out[self.start..];
        if self.count > ELEMENTS_MAX || datum.len() > Varlena::DATUM_LENGTH_MAX {
            return None;
        }

        let (header, bitmap): (&mut [u8], &mut [u8]) =
            datum.split_at_mut(12 + 8 * dimensions.len());
        let words: &mut [[u8; 4]] = header.as_chunks_mut().0;
        words[0] = (dimensions.len() as u32).to_le_bytes();
        words[1] = (if has_nulls { offset as u32 } else { 0 }).to_le_bytes();
        words[2] = self.element_type.oid().unwrap_or(0).to_le_bytes();
        for (index, axis) in dimensions.iter().enumerate() {
            words[3 + index] = axis.length.to_le_bytes();
            words[3 + dimensions.len() + index] = axis.lower_bound.to_le_bytes();
        }
        for (index, present) in bitmap[..bitmap_length].iter_mut().enumerate() {
            let used: u8 = u8::MAX >> (8 * (index + 1)).saturating_sub(self.count);
            *present = used & !self.nulls.get(index).unwrap_or(&0);
        }
        Some(())
    }

    /// Moves the elements so that `length` zeros precede them.
    fn resize_header(&mut self, length: usize) {
        let usual_end: usize = self.start + USUAL_HEADER_LENGTH;
        (self.out).splice(self.start..usual_end, std::iter::repeat_n(0, length));
    }
}
