//! Asking an index for rows.
//!
//! An index only has to find a superset of them: whatever it has not answered exactly is tested on the
//! table's tuples. What it must never do is miss one.

use std::fmt::Debug;

use storage_readstream::ResourceOwner;

use crate::{Constant, Direction, Error, KeyColumn, RelationFile, ScanKey, TidBitmap, TidSource};

/// Prepares a search. It fails with [`Error::Unsearchable`] if none of the keys is of any use to the index.
pub type Planner = fn(SearchRequest) -> Result<Box<dyn IndexSearch>, Error>;

/// What is asked of an index.
#[derive(Clone, Debug)]
pub struct SearchRequest {
    /// The index.
    pub file: RelationFile,
    /// Its key columns.
    pub columns: Vec<KeyColumn>,
    /// The conditions on those.
    pub keys: Vec<ScanKey>,
}

impl SearchRequest {
    /// The keys on columns whose equal values have equal bytes in the index.
    pub fn deterministic_keys(&self) -> impl Iterator<Item = &ScanKey> {
        (self.keys.iter()).filter(|key| self.columns[key.column].is_deterministic)
    }

    /// Those of them that require one value, as its column and that value.
    pub fn required_values(&self) -> impl Iterator<Item = (usize, &Constant)> {
        (self.deterministic_keys()).filter_map(|key| Some((key.column, key.test.required_value()?)))
    }
}

/// A search that is ready to run, any number of times.
pub trait IndexSearch: Debug + Send + Sync {
    /// Starts it. A bitmap gets `memory_bytes`, and only an ordered index minds the `direction`.
    fn run<'a>(
        &'a self,
        owner: &'a ResourceOwner,
        direction: Direction,
        memory_bytes: usize,
    ) -> Result<Matches<'a>, Error>;
}

/// What a search finds.
pub enum Matches<'a> {
    /// Rows one after another, in the index's order.
    InOrder(Box<dyn TidSource + 'a>),
    /// Rows in file order.
    Bitmap(TidBitmap),
    /// The conditions are ones that any row may meet.
    Unrestricted,
}
