//! The tuples of the key tree and of the pending list.
//!
//! A tuple holds a key, preceded by its column's number if the index has several columns. They sort
//! by column, then by key. After a column's keys come placeholders, stored as NULL, for NULL elements
//! and for empty and NULL arrays; no search for elements wants those.
//!
//! PostgreSQL defines the format in `access/ginblock.h`.

use std::cmp::Ordering;

use access_common::{Fields, IndexTuple, KeyColumn};
use storage_page::{BlockNumber, PageError, TupleId};
use types::{Layout, Length, Type};

use crate::posting::{self, MALFORMED};

pub(crate) const COLUMN_NUMBER: Layout = Layout {
    length: Length::Fixed(2),
    alignment: 2,
};

/// In a leaf's tuple, the item of the TID field counts the rows, unless it has this value.
pub(crate) const HAS_POSTING_TREE: u16 = 0xFFFF;

/// Otherwise the block of the TID field is the posting list's offset, with this flag.
pub(crate) const IS_COMPRESSED: u32 = 1 << 31;

/// Compares tuples with keys of one column.
#[derive(Debug)]
pub(crate) struct KeyComparer<'a> {
    columns: &'a [KeyColumn],
    column: usize,
    key_type: &'a Type,
    scratch: Vec<u8>,
}

impl<'a> KeyComparer<'a> {
    pub fn new(columns: &'a [KeyColumn], column: usize, key_type: &'a Type) -> Self {
        Self {
            columns,
            column,
            key_type,
            scratch: Vec::new(),
        }
    }

    /// Whether [`Self::compare`] tells which side of a tuple a key lies on, and not only equality.
    pub fn is_ordered(&self) -> bool {
        self.columns[self.column].is_ordered
    }

    /// Where `tuple` lies relative to `key`.
    pub fn compare(&mut self, tuple: IndexTuple<'_>, key: &[u8]) -> Result<Ordering, PageError> {
        let mut fields: Fields<'_> = tuple.fields();
        if self.columns.len() > 1 {
            let number: Option<&[u8; 2]> = fields
                .next_datum(COLUMN_NUMBER, &mut self.scratch)?
                .and_then(<[u8]>::first_chunk);
            let number: u16 =
                u16::from_le_bytes(*number.ok_or(PageError::Content("a key has no column"))?);
            if usize::from(number) != self.column + 1 {
                return Ok(usize::from(number).cmp(&(self.column + 1)));
            }
        }
        match fields.next_datum(self.columns[self.column].layout, &mut self.scratch)? {
            Some(datum) => Ok(self.key_type.compare(datum, key)?),
            None => Ok(Ordering::Greater),
        }
    }
}

/// Appends the rows in a leaf tuple's posting list, or returns the root of its posting tree.
pub(crate) fn read_rows(
    tuple: IndexTuple<'_>,
    out: &mut Vec<TupleId>,
) -> Result<Option<BlockNumber>, PageError> {
    let TupleId { block, item } = tuple.tuple_id();
    let list = || {
        tuple
            .bytes()
            .get((block.0 & !IS_COMPRESSED) as usize..)
            .ok_or(MALFORMED)
    };
    match item.0 {
        HAS_POSTING_TREE => return Ok(Some(block)),
        // A key can outlast its rows.
        0 => {}
        count if block.0 & IS_COMPRESSED == 0 => posting::decode_plain(list()?, count, out)?,
        _ => drop(posting::read_segment(list()?, out)?),
    }
    Ok(None)
}
