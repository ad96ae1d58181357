//! How a datum lies in a tuple or an array: its length and alignment.
//!
//! This is all it takes to step over a column, so it also serves for dropped columns and for
//! types that we cannot decode.

/// How the end of a stored value is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// Always this many bytes.
    Fixed(u16),
    /// A header gives the length.
    Varlena,
    /// A NUL byte ends it.
    CString,
}

/// What may be done to a column's values to make a long row fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Nothing.
    Plain,
    /// They are compressed, and moved out of line only as a last resort.
    Main,
    /// They are moved out of line, but not compressed.
    External,
    /// They are compressed, and then moved out of line.
    Extended,
}

/// The length and alignment of a column's stored values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// How the end of a value is found.
    pub length: Length,
    /// A value starts at a multiple of this: 1, 2, 4 or 8. Short varlenas in tuples are exempt.
    pub alignment: u8,
}

impl Layout {
    /// Reads `pg_attribute`'s `attlen` and `attalign`, or `pg_type`'s equivalents.
    pub fn from_catalog(attlen: i16, attalign: u8) -> Option<Layout> {
        let length = match attlen {
            1.. => Length::Fixed(attlen.unsigned_abs()),
            -1 => Length::Varlena,
            -2 => Length::CString,
            _ => return None,
        };
        let alignment = match attalign {
            b'c' => 1,
            b's' => 2,
            b'i' => 4,
            b'd' => 8,
            _ => return None,
        };
        Some(Layout { length, alignment })
    }

    /// Rounds `offset` up to where a value may start.
    #[inline]
    pub(crate) fn align(self, offset: usize) -> usize {
        let mask = usize::from(self.alignment.saturating_sub(1));
        (offset + mask) & !mask
    }
}

/// How one column is stored. Dropped columns count, because old tuples still hold them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attribute {
    /// Its length and alignment.
    pub layout: Layout,
    /// Its datum in tuples written before the column was added; NULL if `None`.
    pub missing: Option<Vec<u8>>,
}

impl Attribute {
    /// A column that is NULL in any tuple from before it was added.
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            missing: None,
        }
    }
}

/// Every length in a header has 30 bits.
pub(crate) const LENGTH_MASK: u32 = (1 << 30) - 1;
