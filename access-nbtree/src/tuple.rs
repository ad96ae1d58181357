//! The three kinds of B-tree tuple. The method flag says that the TID field is not a row's address:
//!
//! | Kind    | Flag  | TID's block         | TID's item                         |
//! |---------|-------|---------------------|------------------------------------|
//! | Entry   | clear | the row's           | the row's                          |
//! | Posting | set   | offset of the list  | `POSTING` and the number of rows   |
//! | Pivot   | set   | the child, if any   | the number of key columns it keeps |
//!
//! A posting tuple stands for several rows with equal keys. Pivots are high keys and downlinks; they
//! drop the trailing columns that are not needed to separate two pages. The row counts as one more
//! column: a pivot that needs even that has `HAS_ROW` in its TID's item, and ends with the row.
//!
//! PostgreSQL defines the format in `access/nbtree.h`.

use access_common::{Fields, IndexTuple};
use storage_page::{BlockNumber, PageError, TupleId};

const COUNT_MASK: u16 = 0x0FFF;
pub(crate) const HAS_ROW: u16 = 0x1000;
pub(crate) const POSTING: u16 = 0x2000;

pub(crate) const HEADER_SIZE: usize = 8;

/// A row's TID as tuples hold it.
pub(crate) type StoredRow = [u8; TupleId::SIZE];

const MALFORMED_POSTING: PageError = PageError::Content("a posting list is malformed");

/// Whether two leaf tuples, without their posting lists, have the same columns byte for byte.
#[inline]
pub(crate) fn has_same_key(left: &[u8], right: &[u8]) -> bool {
    let has_nulls = |key: &[u8]| IndexTuple::new(key).map(IndexTuple::has_nulls);
    // Neighbours in key order mostly differ near their ends, and a word is quicker to compare than a slice.
    let ends_alike: bool =
        left.len() <= HEADER_SIZE || left.last_chunk::<8>() == right.last_chunk();
    ends_alike
        && left.get(HEADER_SIZE..) == right.get(HEADER_SIZE..)
        && has_nulls(left) == has_nulls(right)
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct BtreeTuple<'page>(pub IndexTuple<'page>);

impl<'page> BtreeTuple<'page> {
    #[inline]
    pub fn fields(self) -> Fields<'page> {
        self.0.fields()
    }

    /// How many key columns it has, if it is a pivot that may have dropped some.
    #[inline]
    pub fn kept_columns(self) -> Option<usize> {
        let item: u16 = self.0.tuple_id().item.0;
        (self.0.has_method_flag() && item & POSTING == 0).then_some(usize::from(item & COUNT_MASK))
    }

    #[inline]
    pub fn is_posting_with_pivot_flag(self) -> bool {
        self.0.has_method_flag()
            && self.0.tuple_id().item.0 & (POSTING | HAS_ROW) == POSTING | HAS_ROW
    }

    /// The first bytes of its first column, if it has that and no NULL.
    #[inline]
    pub fn leading_word<const N: usize>(self) -> Option<[u8; N]> {
        let has_column = !self.0.has_nulls() && self.kept_columns() != Some(0);
        self.bytes()
            .get(HEADER_SIZE..)?
            .first_chunk()
            .copied()
            .filter(|_| has_column)
    }

    /// Where a downlink leads.
    pub fn child(self) -> BlockNumber {
        self.0.tuple_id().block
    }

    #[inline]
    pub fn bytes(self) -> &'page [u8] {
        self.0.bytes()
    }

    /// The row that it sorts by: the first of a leaf's tuple, or the one that a pivot may have kept.
    #[inline]
    pub fn first_row(self) -> Result<Option<TupleId>, PageError> {
        let row: Option<&StoredRow> = match self.kept_columns() {
            None => self.rows()?.first(),
            Some(_) if self.0.tuple_id().item.0 & HAS_ROW != 0 => self.bytes().last_chunk(),
            Some(_) => None,
        };
        Ok(row.copied().map(TupleId::from_bytes))
    }

    /// The rows of a leaf's tuple, in ascending order. There is at least one.
    #[inline]
    pub fn rows(self) -> Result<&'page [StoredRow], PageError> {
        Ok(self.key_and_rows()?.1)
    }

    /// A leaf's tuple without its posting list, and its rows.
    #[inline]
    pub fn key_and_rows(self) -> Result<(&'page [u8], &'page [StoredRow]), PageError> {
        if !self.0.has_method_flag() {
            return Ok((self.bytes(), self.bytes()[..TupleId::SIZE].as_chunks().0));
        }
        let id: TupleId = self.0.tuple_id();
        let (offset, count): (usize, usize) =
            (id.block.0 as usize, usize::from(id.item.0 & COUNT_MASK));
        if id.item.0 & POSTING == 0 || offset < HEADER_SIZE || count == 0 {
            return Err(MALFORMED_POSTING);
        }
        let (key, list) = (self.bytes().split_at_checked(offset)).ok_or(MALFORMED_POSTING)?;
        Ok((
            key,
            list.as_chunks().0.get(..count).ok_or(MALFORMED_POSTING)?,
        ))
    }

    /// Appends the rows of a leaf's tuple, in ascending order.
    #[inline(always)]
    pub fn append_rows(self, out: &mut Vec<TupleId>) -> Result<(), PageError> {
        match self.0.has_method_flag() {
            false => out.push(self.0.tuple_id()),
            true => out.extend(self.rows()?.iter().copied().map(TupleId::from_bytes)),
        }
        Ok(())
    }
}
