//! Arrays: their stored form, order and containment.
//!
//! ```text
//! 0   number of dimensions (i32), 0 for an empty array
//! 4   offset of the elements (i32), 0 if there is no NULL bitmap
//! 8   the element type's OID
//! 12  each dimension's length (i32), then each dimension's lower bound (i32)
//!     NULL bitmap: a bit per element, low bit first, set if the element is present
//!     elements in row-major order, without the NULLs, each padded to its alignment
//! ```
//!
//! The stored offset, and the elements' alignment to eight bytes, count from a four-byte varlena
//! header that the datum no longer has. Elements are never compressed or moved out of line.
//!
//! PostgreSQL defines the format in `utils/array.h`.

use std::cmp::Ordering;

use crate::bytes::{take_word, until_nul};
use crate::{Layout, Length, MalformedValue, Type, Varlena, varlena};

pub(crate) const DIMENSIONS_MAX: usize = 6;
/// The server's own limit.
pub(crate) const ELEMENTS_MAX: usize = (1 << 27) - 1;

const CUT_SHORT: MalformedValue = MalformedValue("array is cut short");

/// An array whose header has been checked. Its elements are checked as they are reached.
#[derive(Clone, Copy, Debug)]
pub struct Array<'a> {
    element_type: &'a Type,
    body: Body<'a>,
}

/// The extent of an array along one axis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Dimension {
    pub(crate) length: u32,
    pub(crate) lower_bound: i32,
}

impl<'a> Array<'a> {
    pub(crate) fn decode(element_type: &'a Type, datum: &'a [u8]) -> Result<Self, MalformedValue> {
        let body = Body::parse(datum)?;
        Ok(Self { element_type, body })
    }

    /// The type of the elements.
    pub fn element_type(&self) -> &'a Type {
        self.element_type
    }

    /// The elements' datums in row-major order, with `None` for NULL. An error ends the iteration.
    pub fn elements(
        &self,
    ) -> impl Iterator<Item = Result<Option<&'a [u8]>, MalformedValue>> + use<'a> {
        self.body.elements(self.element_type.layout())
    }

    /// The `@>` operator: whether every element of `other` is also here. NULL is never here.
    pub fn contains(&self, other: &Array<'_>) -> Result<bool, MalformedValue> {
        for element in other.elements() {
            if !self.has_element(element?)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The `&&` operator: whether the arrays share an element other than NULL.
    pub fn overlaps(&self, other: &Array<'_>) -> Result<bool, MalformedValue> {
        for element in other.elements() {
            if self.has_element(element?)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn has_element(&self, wanted: Option<&[u8]>) -> Result<bool, MalformedValue> {
        let Some(wanted) = wanted else {
            return Ok(false);
        };
        for element in self.elements() {
            if let Some(datum) = element?
                && self.element_type.compare(datum, wanted)?.is_eq()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Elements decide, with NULL greatest. The shape only breaks ties.
    pub(crate) fn compare(&self, other: &Array<'_>) -> Result<Ordering, MalformedValue> {
        for (left, right) in self.elements().zip(other.elements()) {
            let order = match (left?, right?) {
                (Some(left), Some(right)) => self.element_type.compare(left, right)?,
                (left, right) => left.is_none().cmp(&right.is_none()),
            };
            if order.is_ne() {
                return Ok(order);
            }
        }
        let (left, right) = (&self.body, &other.body);
        Ok((left.count.cmp(&right.count))
            .then(left.lengths.len().cmp(&right.lengths.len()))
            .then_with(|| integers(left.lengths).cmp(integers(right.lengths)))
            .then_with(|| integers(left.lower_bounds).cmp(integers(right.lower_bounds))))
    }

    /// Whether its elements say all about it: it has one dimension at most, which starts at 1.
    pub fn is_list(&self) -> bool {
        self.body.lengths.len() <= 1 && integers(self.body.lower_bounds).all(|bound| bound == 1)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.body.count == 0
    }

    /// The dimensions, outermost first.
    pub(crate) fn dimensions(&self) -> impl Iterator<Item = Dimension> {
        integers(self.body.lengths)
            .zip(integers(self.body.lower_bounds))
            .map(|(length, lower_bound)| Dimension {
                length: length.cast_unsigned(),
                lower_bound,
            })
    }
}

/// The elements of an array whose element type is known only by its layout, as in
/// `attmissingval`, `int2vector` and `oidvector`. See [`Array::elements`].
pub fn array_elements(
    datum: &[u8],
    element: Layout,
) -> Result<impl Iterator<Item = Result<Option<&[u8]>, MalformedValue>>, MalformedValue> {
    Ok(Body::parse(datum)?.elements(element))
}

fn integers(words: &[[u8; 4]]) -> impl Iterator<Item = i32> {
    words.iter().copied().map(i32::from_le_bytes)
}

/// The parts of an array datum.
#[derive(Clone, Copy, Debug)]
struct Body<'a> {
    lengths: &'a [[u8; 4]],
    lower_bounds: &'a [[u8; 4]],
    count: usize,
    /// Empty if no element is NULL.
    bitmap: &'a [u8],
    data: &'a [u8],
}

impl<'a> Body<'a> {
    fn parse(datum: &'a [u8]) -> Result<Self, MalformedValue> {
        let mut rest = datum;
        let dimensions = take_word(&mut rest)? as usize;
        let stored_offset = take_word(&mut rest)? as usize;
        let _element_oid = take_word(&mut rest)?;
        if dimensions > DIMENSIONS_MAX {
            return Err(MalformedValue("array has too many dimensions"));
        }
        let (shape, rest) = rest.split_at_checked(8 * dimensions).ok_or(CUT_SHORT)?;
        let (lengths, lower_bounds) = shape.as_chunks().0.split_at(dimensions);

        let count = integers(lengths)
            .try_fold(dimensions.min(1), |count, length| {
                count.checked_mul(length.try_into().ok()?)
            })
            .filter(|&count| count <= ELEMENTS_MAX)
            .ok_or(MalformedValue("array has a dimension out of range"))?;

        let (bitmap, data) = if stored_offset == 0 {
            (&[][..], rest)
        } else if stored_offset == elements_offset(dimensions, count.div_ceil(8)) {
            let data = datum.get(stored_offset - varlena::HEADER_LENGTH..);
            data.and_then(|data| Some((rest.get(..count.div_ceil(8))?, data)))
                .ok_or(CUT_SHORT)?
        } else {
            return Err(MalformedValue("array's elements start at the wrong offset"));
        };
        Ok(Self {
            lengths,
            lower_bounds,
            count,
            bitmap,
            data,
        })
    }

    fn elements(&self, layout: Layout) -> Elements<'a> {
        Elements {
            layout,
            bitmap: self.bitmap,
            data: self.data,
            index: 0,
            count: self.count,
        }
    }
}

/// Where the elements start, counting from the varlena header.
pub(crate) const fn elements_offset(dimensions: usize, bitmap_length: usize) -> usize {
    (varlena::HEADER_LENGTH + 12 + 8 * dimensions + bitmap_length).next_multiple_of(8)
}

struct Elements<'a> {
    layout: Layout,
    bitmap: &'a [u8],
    /// Starts at the next element that is not NULL.
    data: &'a [u8],
    index: usize,
    count: usize,
}

impl<'a> Elements<'a> {
    #[inline]
    fn take_datum(&mut self) -> Result<&'a [u8], MalformedValue> {
        let (datum, stored_length) = match self.layout.length {
            Length::Fixed(length) => {
                let length = usize::from(length);
                (self.data.get(..length).ok_or(CUT_SHORT)?, length)
            }
            Length::Varlena => Varlena::parse_plain(self.data)?,
            Length::CString => {
                let text = until_nul(self.data);
                self.data.get(text.len()).ok_or(CUT_SHORT)?;
                (text, text.len() + 1)
            }
        };
        let next = self.layout.align(stored_length);
        self.data = self.data.get(next..).unwrap_or_default();
        Ok(datum)
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = Result<Option<&'a [u8]>, MalformedValue>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let index = self.index;
        if index == self.count {
            return None;
        }
        self.index += 1;
        let bits = self.bitmap.get(index / 8);
        if bits.is_some_and(|bits| bits & (1 << (index % 8)) == 0) {
            return Some(Ok(None));
        }
        let datum = self.take_datum();
        if datum.is_err() {
            self.index = self.count;
        }
        Some(datum.map(Some))
    }
}
