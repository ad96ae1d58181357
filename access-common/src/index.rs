//! What indexes share: their columns, and the form of their answers.

use std::fmt::Debug;

use storage_page::TupleId;
use storage_readstream::ResourceOwner;

use crate::Error;
use types::{Layout, Type};

/// One key column of an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyColumn {
    /// How its datums are stored in the index.
    pub layout: Layout,
    /// Whether the index sorts it as [`Type::compare`] does. If not, as
    /// under most collations, a search can test its values but not steer by them.
    pub is_ordered: bool,
    /// Whether text that is equal in the index has equal bytes, as under every deterministic collation.
    pub is_deterministic: bool,
    /// `DESC`.
    pub descending: bool,
    /// `NULLS FIRST`.
    pub nulls_first: bool,
}

impl KeyColumn {
    /// A column of this type in its own order, with NULL last.
    pub fn ascending(column_type: &Type) -> Self {
        Self {
            is_ordered: true,
            ..Self::unordered(column_type.layout())
        }
    }

    /// A column whose order is not known.
    pub fn unordered(layout: Layout) -> Self {
        Self {
            layout,
            is_ordered: false,
            is_deterministic: true,
            descending: false,
            nulls_first: false,
        }
    }
}

/// An index search under way, which yields the TIDs of its matches a batch at a time.
///
/// The tuples may be dead, and unless the search says otherwise may not match after all.
pub trait TidSource {
    /// Appends the next batch, which may be empty. Returns false, appending nothing, at the end.
    fn next_batch(&mut self, out: &mut Vec<TupleId>) -> Result<bool, Error>;
}

/// TIDs that are known already: one batch.
impl TidSource for Vec<TupleId> {
    fn next_batch(&mut self, out: &mut Vec<TupleId>) -> Result<bool, Error> {
        let has_batch: bool = !self.is_empty();
        out.append(self);
        Ok(has_batch)
    }
}

impl<Source: TidSource + ?Sized> TidSource for Box<Source> {
    fn next_batch(&mut self, out: &mut Vec<TupleId>) -> Result<bool, Error> {
        (**self).next_batch(out)
    }
}

/// The index of a TOAST table, through which a heap finds the pieces of a large value.
pub trait ChunkIndex: Debug + Send + Sync {
    /// Appends the TIDs of a value's chunks, in the order of their numbers.
    fn find_chunks(
        &self,
        owner: &ResourceOwner,
        value_id: u32,
        out: &mut Vec<TupleId>,
    ) -> Result<(), Error>;
}
