//! Walking a tuple's columns, which heap and index tuples lay out alike.
//!
//! A NULL takes no space. Every other column starts at its type's alignment, except a
//! variable-length value with a one-byte header, which starts at once. Padding is zeros and no such
//! header is, so one look tells the two apart.

use storage_page::PageError;

use types::{Layout, Length, Varlena};

const TRUNCATED: PageError = PageError::Content("a tuple ends in the middle of a column");

/// A position in a tuple's columns. It has to be told each column's layout in turn.
#[derive(Clone, Copy, Debug)]
pub struct Fields<'a> {
    data: &'a [u8],
    /// A set bit for each column that is not NULL. Absent if none is.
    present: Option<&'a [u8]>,
    column: usize,
    offset: usize,
}

impl<'a> Fields<'a> {
    /// The position before the first column of `data`, which starts at an aligned place.
    #[inline]
    pub fn new(data: &'a [u8], null_bitmap: Option<&'a [u8]>) -> Self {
        Self {
            data,
            present: null_bitmap,
            column: 0,
            offset: 0,
        }
    }

    /// The bytes of all the columns, and whatever follows them.
    #[inline]
    pub fn data(&self) -> &'a [u8] {
        self.data
    }

    /// How many columns have been passed.
    #[inline]
    pub fn position(&self) -> usize {
        self.column
    }

    /// How many bytes the columns passed take, with the padding between them.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The next column as it is stored, or `None` if it is NULL. Fixed-width values are `Plain`.
    #[inline(always)]
    pub fn next_field(&mut self, layout: Layout) -> Result<Option<Varlena<'a>>, PageError> {
        Ok(self.next_measured(layout)?.map(|(field, _)| field))
    }

    /// The same, with the bytes that it takes: its header counts, and the padding before it does not.
    #[inline(always)]
    pub fn next_measured(
        &mut self,
        layout: Layout,
    ) -> Result<Option<(Varlena<'a>, usize)>, PageError> {
        let column: usize = self.column;
        self.column += 1;
        if let Some(bitmap) = self.present
            && bitmap.get(column / 8).ok_or(TRUNCATED)? >> (column % 8) & 1 == 0
        {
            return Ok(None);
        }

        let alignment_mask: usize = usize::from(layout.alignment) - 1;
        let aligned: usize = (self.offset + alignment_mask) & !alignment_mask;
        let (field, start, end): (Varlena<'a>, usize, usize) = match layout.length {
            Length::Fixed(length) => {
                let end: usize = aligned + usize::from(length);
                (
                    Varlena::Plain(self.data.get(aligned..end).ok_or(TRUNCATED)?),
                    aligned,
                    end,
                )
            }
            Length::Varlena => {
                let is_padding: bool = self.data.get(self.offset) == Some(&0);
                let start: usize = if is_padding { aligned } else { self.offset };
                let (field, length) = Varlena::parse(self.data.get(start..).ok_or(TRUNCATED)?)?;
                (field, start, start + length)
            }
            Length::CString => {
                let rest: &[u8] = self.data.get(aligned..).ok_or(TRUNCATED)?;
                let length: usize = rest.iter().position(|&byte| byte == 0).ok_or(TRUNCATED)?;
                (
                    Varlena::Plain(&rest[..length]),
                    aligned,
                    aligned + length + 1,
                )
            }
        };
        self.offset = end;
        Ok(Some((field, end - start)))
    }

    /// The next column's datum, for tuples that never point into a TOAST table: those of indexes.
    /// A compressed one is expanded into `scratch`.
    #[inline]
    pub fn next_datum<'out>(
        &mut self,
        layout: Layout,
        scratch: &'out mut Vec<u8>,
    ) -> Result<Option<&'out [u8]>, PageError>
    where
        'a: 'out,
    {
        match self.next_field(layout)? {
            None => Ok(None),
            Some(Varlena::Plain(datum)) => Ok(Some(datum)),
            Some(Varlena::Compressed(compressed)) => {
                scratch.clear();
                compressed.decompress_into(scratch)?;
                Ok(Some(scratch))
            }
            Some(Varlena::External(_)) => {
                Err(PageError::Content("a value that must be inline is not"))
            }
        }
    }
}
