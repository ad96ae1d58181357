//! From tuples to rows: columns, conditions and TOAST.

mod cursor;
mod decoder;
mod filter;
mod projection;
mod rescue;
mod system;
mod toast;
mod totals;

use std::sync::{Arc, OnceLock};

use access_common::{ChunkIndex, ScanKey};
use types::Attribute;

pub use cursor::{Cursor, Datums, Fetched, Row};
pub use projection::Projection;
pub use rescue::{Loss, Lost, Rescue, is_missing_chunks};
pub use system::SystemColumn;
pub(crate) use toast::ToastReader;

use crate::Heap;

/// Where a table keeps values too large for its pages, cut into chunks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Toast {
    /// The chunks.
    pub heap: Heap,
    /// Their index.
    pub index: Arc<dyn ChunkIndex>,
    /// Listed when a [`Rescue`] first needs a value that the index does not give.
    all_chunks: Arc<OnceLock<Vec<rescue::Chunk>>>,
}

impl Toast {
    /// A TOAST table with its index: a `BtreeIndex` of `access-nbtree`, opened with one `oid` column.
    pub fn new(heap: Heap, index: Arc<dyn ChunkIndex>) -> Self {
        Self {
            heap,
            index,
            all_chunks: Arc::default(),
        }
    }

    /// One that only a [`Rescue`] can read.
    pub fn without_index(heap: Heap) -> Self {
        Self::new(heap, Arc::new(rescue::NoIndex))
    }
}

/// A heap whose columns are known.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Table {
    /// The tuples.
    pub heap: Heap,
    /// Every column that it has ever had.
    pub attributes: Vec<Attribute>,
    /// Its TOAST table. It can be left out if only fixed-width columns are read.
    pub toast: Option<Toast>,
}

impl Table {
    /// The table whose tuples are in `heap`.
    pub fn new(heap: Heap, attributes: Vec<Attribute>, toast: Option<Toast>) -> Self {
        Self {
            heap,
            attributes,
            toast,
        }
    }
}

/// Which rows a [`Cursor`] returns, and which of their columns.
///
/// Everything is kept in column order, so that a tuple is walked once for each purpose.
#[derive(Clone, Debug)]
pub struct Selection {
    keys: Vec<ScanKey>,
    /// The keys still to test on a row that an index entry has led to.
    keys_after_index: Vec<ScanKey>,
    /// Pairs of a table's column and its place in the result.
    columns: Vec<(usize, usize)>,
    /// The same by column, up to the last one. `None` if one is a system column, or is there twice.
    positions: Option<Vec<Option<usize>>>,
    rescue: Rescue,
}

impl Selection {
    /// The rows that pass all `keys`, with `columns` in this order. Columns are counted from 0, and
    /// must exist in the table that is read, or be a [`SystemColumn::position`].
    pub fn new(mut keys: Vec<ScanKey>, columns: &[usize]) -> Self {
        keys.sort_by_key(|key: &ScanKey| key.column);
        let mut columns: Vec<(usize, usize)> = columns.iter().copied().zip(0..).collect();
        columns.sort_unstable();
        let add = |mut positions: Vec<Option<usize>>, &(column, position): &(usize, usize)| {
            (column >= positions.len() && SystemColumn::at(column).is_none()).then(|| {
                positions.resize(column, None);
                positions.push(Some(position));
                positions
            })
        };
        Self {
            positions: columns.iter().try_fold(Vec::new(), add),
            keys_after_index: keys.clone(),
            keys,
            columns,
            rescue: Rescue::default(),
        }
    }

    /// The same, for a forward sequential scan that reads more than a query would. Only [`Cursor::advance`] heeds that.
    #[must_use]
    pub fn with_rescue(self, rescue: Rescue) -> Self {
        Self { rescue, ..self }
    }

    /// Skips the keys that the index has answered exactly, for rows that its entries lead to. Rows of
    /// a bitmap's lossy pages still get every test.
    #[must_use]
    pub fn trusting_index(mut self, is_answered: impl Fn(&ScanKey) -> bool) -> Self {
        self.keys_after_index
            .retain(|key: &ScanKey| !is_answered(key));
        self
    }
}
