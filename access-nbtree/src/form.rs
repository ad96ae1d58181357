//! Making the tuples that [`crate::tuple`] describes.

use access_common::IndexTuple;
use storage_page::{BlockNumber, ItemNumber, Page, PageError, TupleId};

use crate::fill::PIVOT_ROW_BYTES;
use crate::page::Node;
use crate::tuple::{BtreeTuple, HAS_ROW, HEADER_SIZE, POSTING, StoredRow, has_same_key};

/// The largest pivot of which three fit a page.
pub(crate) const PIVOT_BYTES_MAX: usize = 2712;

/// The largest entry: any may have to become a pivot with a row.
pub(crate) const ENTRY_BYTES_MAX: usize = PIVOT_BYTES_MAX - PIVOT_ROW_BYTES;

/// A view of a tuple that was made here.
#[inline]
pub(crate) fn view(tuple: &[u8]) -> BtreeTuple<'_> {
    BtreeTuple(IndexTuple::new(tuple).expect("a formed tuple has a header"))
}

/// Turns an entry with this many columns into a pivot that leads nowhere.
pub(crate) fn make_pivot(tuple: &mut Vec<u8>, columns: usize, row: Option<TupleId>) {
    let mut item: ItemNumber = ItemNumber(columns as u16);
    if let Some(row) = row {
        item.0 |= HAS_ROW;
        tuple.extend([0; PIVOT_ROW_BYTES - TupleId::SIZE]);
        tuple.extend(row.to_bytes());
    }
    let block: BlockNumber = BlockNumber(0);
    IndexTuple::rewrite_header(tuple, TupleId { block, item }, true);
}

/// Makes a pivot lead to `child`.
pub(crate) fn set_child(pivot: &mut [u8], child: BlockNumber) {
    let item: ItemNumber = view(pivot).0.tuple_id().item;
    IndexTuple::rewrite_header(pivot, TupleId { block: child, item }, true);
}

/// A pivot with no columns, as the first downlink of a page is.
pub(crate) fn bare_pivot(child: BlockNumber) -> [u8; HEADER_SIZE] {
    let mut pivot: [u8; HEADER_SIZE] = [0; HEADER_SIZE];
    set_child(&mut pivot, child);
    pivot
}

/// Empties `page`, and gives it the place and the high key of `node`.
pub(crate) fn start_copy(node: Node<'_>, page: &mut Page) -> Result<(), PageError> {
    page.format(node.special());
    (node.high_key()?).map_or(Ok(()), |high_key| page.push_item(high_key.bytes()))
}

/// A leaf's tuple in the making: a key, and the rows that share it.
#[derive(Debug, Default)]
pub(crate) struct Posting {
    bytes: Vec<u8>,
    key_length: usize,
}

impl Posting {
    /// Starts afresh, with no rows. `key` is a tuple without its posting list.
    #[inline]
    pub fn start(&mut self, key: &[u8]) {
        self.bytes.clear();
        self.bytes.extend_from_slice(key);
        self.key_length = key.len();
    }

    /// Empty until it is started.
    #[inline]
    pub fn key(&self) -> &[u8] {
        &self.bytes[..self.key_length]
    }

    /// Whether `key` has the same columns, byte for byte.
    #[inline]
    pub fn has_key(&self, key: &[u8]) -> bool {
        has_same_key(self.key(), key)
    }

    #[inline]
    pub fn rows(&self) -> &[StoredRow] {
        self.bytes[self.key_length..].as_chunks().0
    }

    /// Whether it stays within `bytes_max`, a multiple of 8, with this many more rows.
    #[inline]
    pub fn has_room_for(&self, rows: usize, bytes_max: usize) -> bool {
        self.bytes.len() + rows * TupleId::SIZE <= bytes_max
    }

    /// Adds rows that come after those that it has.
    #[inline]
    pub fn extend(&mut self, rows: &[StoredRow]) {
        self.bytes.extend_from_slice(rows.as_flattened());
    }

    /// The tuple, unless it has no rows: a plain entry for one, and a posting tuple for more. It
    /// must be started again afterwards.
    #[inline]
    pub fn finish(&mut self) -> Option<&[u8]> {
        match *self.rows() {
            [] => return None,
            [row] => {
                self.bytes.truncate(self.key_length);
                IndexTuple::rewrite_header(&mut self.bytes, TupleId::from_bytes(row), false);
            }
            ref rows => {
                let list: TupleId = TupleId {
                    block: BlockNumber(self.key_length as u32),
                    item: ItemNumber(POSTING | rows.len() as u16),
                };
                self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
                IndexTuple::rewrite_header(&mut self.bytes, list, true);
            }
        }
        Some(&self.bytes)
    }

    /// [Finishes](Self::finish) it as the last item of `page`.
    #[inline]
    pub fn finish_on(&mut self, page: &mut Page) -> Result<(), PageError> {
        self.finish().map_or(Ok(()), |tuple| page.push_item(tuple))
    }
}
