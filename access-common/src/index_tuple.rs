//! The tuples of B-tree, hash and GIN indexes, and the binary search among them.
//!
//! ```text
//! 0       6        8              8 or 16
//! | t_tid | t_info | null bitmap? | columns
//! ```
//!
//! PostgreSQL defines the format in `access/itup.h`.

use storage_page::{ItemNumber, LinePointer, Page, PageError, TupleId};

use crate::Fields;

pub(crate) const HEADER_SIZE: usize = 8;
pub(crate) const HEADER_SIZE_WITH_NULLS: usize = 16;

const SIZE_MASK: u16 = 0x1FFF;
const METHOD_FLAG: u16 = 0x2000;
pub(crate) const HAS_VARIABLE_WIDTH: u16 = 0x4000;
pub(crate) const HAS_NULLS: u16 = 0x8000;

/// An index tuple that is at least as long as its header.
#[derive(Clone, Copy, Debug)]
pub struct IndexTuple<'page> {
    bytes: &'page [u8],
    header: &'page [u8; HEADER_SIZE],
}

impl<'page> IndexTuple<'page> {
    /// The tuple of the line pointer at `index`, counted from 0.
    #[inline]
    pub fn at(page: &'page Page, index: usize) -> Result<Self, PageError> {
        let item: ItemNumber = ItemNumber::from_index(index);
        let problem: &str = "it is missing";
        let pointer: Option<&LinePointer> = page.line_pointers().get(index);
        Self::behind(
            page,
            index,
            *pointer.ok_or(PageError::Item { item, problem })?,
        )
    }

    /// The same, for a loop that has the line pointer already.
    #[inline]
    pub fn behind(
        page: &'page Page,
        index: usize,
        pointer: LinePointer,
    ) -> Result<Self, PageError> {
        let item: ItemNumber = ItemNumber::from_index(index);
        let problem: &str = "it is too short";
        Self::new(page.item_at(item, pointer)?).ok_or(PageError::Item { item, problem })
    }

    /// The tuple in `bytes`, unless they are too few.
    #[inline]
    pub fn new(bytes: &'page [u8]) -> Option<Self> {
        let header: &[u8; HEADER_SIZE] = bytes.first_chunk()?;
        Some(Self { bytes, header })
    }

    /// Gives a [formed](crate::write::form_index_tuple) tuple another TID field and method flag, and
    /// brings the length in its header up to date.
    #[inline]
    pub fn rewrite_header(tuple: &mut [u8], tuple_id: TupleId, method_flag: bool) {
        let kept: u16 = u16::from_le_bytes([tuple[6], tuple[7]]) & !(SIZE_MASK | METHOD_FLAG);
        let info: u16 = kept | if method_flag { METHOD_FLAG } else { 0 } | tuple.len() as u16;
        tuple[..TupleId::SIZE].copy_from_slice(&tuple_id.to_bytes());
        tuple[TupleId::SIZE..HEADER_SIZE].copy_from_slice(&info.to_le_bytes());
    }

    /// The whole tuple.
    #[inline]
    pub fn bytes(self) -> &'page [u8] {
        self.bytes
    }

    /// Its TID field: usually the table's tuple, though each method has other uses for it.
    #[inline]
    pub fn tuple_id(self) -> TupleId {
        let [tid @ .., _, _] = *self.header;
        TupleId::from_bytes(tid)
    }

    /// The header bit whose meaning is up to the access method.
    #[inline]
    pub fn has_method_flag(self) -> bool {
        self.info() & METHOD_FLAG != 0
    }

    /// Whether the length in its header is its own.
    #[inline]
    pub fn has_its_length(self) -> bool {
        usize::from(self.info() & SIZE_MASK) == self.bytes.len()
    }

    /// Whether some column is NULL.
    #[inline]
    pub fn has_nulls(self) -> bool {
        self.info() & HAS_NULLS != 0
    }

    /// Its columns.
    #[inline]
    pub fn fields(self) -> Fields<'page> {
        let after = |offset: usize| self.bytes.get(offset..).unwrap_or_default();
        match self.has_nulls() {
            true => Fields::new(after(HEADER_SIZE_WITH_NULLS), Some(after(HEADER_SIZE))),
            false => Fields::new(after(HEADER_SIZE), None),
        }
    }

    #[inline]
    fn info(self) -> u16 {
        u16::from_le_bytes([self.header[6], self.header[7]])
    }
}

/// The first index in `range` for which `is_before` is false, if it is true of some prefix only.
pub fn partition_point<E>(
    mut range: std::ops::Range<usize>,
    mut is_before: impl FnMut(usize) -> Result<bool, E>,
) -> Result<usize, E> {
    while !range.is_empty() {
        let middle: usize = range.start + range.len() / 2;
        if is_before(middle)? {
            range.start = middle + 1;
        } else {
            range.end = middle;
        }
    }
    Ok(range.start)
}
