//! What one kind of index can do. PostgreSQL's counterpart is `IndexAmRoutine`, in `access/amapi.h`.
//!
//! Each kind has a crate that implements [`IndexMethod`], and every part but the name is optional. Nothing
//! above those crates asks which kind it has before it.

mod forecast;
mod search;
mod versions;

use std::fmt::Debug;
use std::sync::Arc;

use pgwal::Redo;
use types::Type;

pub use forecast::{Forecast, Forecaster, IndexShape, StorageOptions};
pub use search::{IndexSearch, Matches, Planner, SearchRequest};
pub use versions::{KeptVersions, VersionCounter, VersionFile, VersionWindow};

use crate::check::{CheckedKey, IndexChecker, RowKeys, Summaries};
use crate::write::{FreeSpaceMap, IndexWriter};
use crate::{Error, FreeSpaceRule, RelationFile, TupleStatistics};

/// One kind of index.
pub trait IndexMethod: Debug + Sync {
    /// Its name in `pg_am`.
    fn name(&self) -> &'static str;

    /// What sets it apart from the least that an index can be.
    fn properties(&self) -> Properties {
        Properties::default()
    }

    /// Whether an operator class that is not built in, with this name and the OID of its input type, is one
    /// that the method's own extension brings.
    fn has_operator_class(&self, _name: &str, _input_type: u32) -> bool {
        false
    }

    /// How it is searched.
    fn planner(&self) -> Option<Planner> {
        None
    }

    /// How it is built and changed.
    fn writing(&self) -> Option<&dyn IndexWriting> {
        None
    }

    /// The rules of the pages in `file`. With `is_settled`, they are all of one moment.
    fn checker<'a>(
        &self,
        _file: &'a RelationFile,
        _keys: &'a [CheckedKey],
        _is_settled: bool,
    ) -> Option<Box<dyn IndexChecker + 'a>> {
        None
    }

    /// What it holds for a row, if it has entries for rows.
    fn row_keys(&self, _file: &RelationFile, _keys: Arc<[CheckedKey]>) -> Option<Box<dyn RowKeys>> {
        None
    }

    /// What it holds for ranges of blocks, if it has that instead.
    fn summaries(
        &self,
        _file: &RelationFile,
        _keys: Arc<[CheckedKey]>,
    ) -> Option<Box<dyn Summaries>> {
        None
    }

    /// How its size after a rebuild is predicted.
    fn forecaster(&self) -> Option<Forecaster> {
        None
    }

    /// The pages of new entries that wait for a vacuum to put them in their places, if it has such a list.
    fn pending_blocks(&self, _file: &RelationFile) -> Result<Option<u32>, Error> {
        Ok(None)
    }

    /// How `pgstattuple` counts it.
    fn counter(&self) -> Option<Counter> {
        None
    }

    /// How PostgreSQL's WAL changes its pages.
    fn redo(&self) -> Option<Redo> {
        None
    }
}

/// Counts an index's tuples and free space.
pub type Counter = fn(&RelationFile, FreeSpaceRule) -> Result<TupleStatistics, Error>;

/// What sets a kind of index apart. By default, none of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Properties {
    /// It holds each row's whole key, in order. So its searches are exact, and can go either way.
    pub is_ordered: bool,
    /// It can refuse duplicate keys.
    pub can_be_unique: bool,
    /// A build takes its size from the table's statistics, which should be fresh.
    pub is_sized_by_statistics: bool,
    /// A crash can leave pages that no link leads to, whose entries mean nothing.
    pub has_unlinked_pages: bool,
    /// A row can have several entries.
    pub repeats_rows: bool,
    /// A row whose key is NULL has no entry.
    pub omits_nulls: bool,
    /// Its entries' keys are made by functions that only a server has.
    pub has_derived_keys: bool,
    /// By how many percent its forecast may be off, if that is an estimate.
    pub forecast_error_percent: u8,
}

/// What is chosen when an index is created.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IndexOptions {
    /// Whether it refuses duplicate keys.
    pub is_unique: bool,
    /// Whether it is its table's primary key.
    pub is_primary: bool,
    /// The positions of the key columns that sort from the greatest down, with NULL first.
    pub descending: Vec<usize>,
    /// The length of each row's signature.
    pub signature_bits: Option<u16>,
    /// How many bits of that a value of each column sets.
    pub column_bits: Vec<u16>,
}

impl IndexOptions {
    /// The same options, unless they describe a signature.
    pub fn without_signature(self) -> Result<Self, String> {
        match self.signature_bits.is_none() && self.column_bits.is_empty() {
            true => Ok(self),
            false => Err("only a bloom index has a length and bits".to_owned()),
        }
    }
}

/// The part of an [`IndexMethod`] that builds and changes indexes.
pub trait IndexWriting: Debug + Sync {
    /// `options` with its defaults filled in, or why no such index can be on `columns`, each a name and a type.
    fn complete(
        &self,
        _columns: &[(String, &Type)],
        options: IndexOptions,
    ) -> Result<IndexOptions, String> {
        options.without_signature()
    }

    /// The type of the keys that it makes of a column.
    fn key_type(&self, column_type: &Type) -> Type {
        column_type.clone()
    }

    /// A writer for the index in `file`, whose `options` are [complete](Self::complete).
    fn open(
        &self,
        file: RelationFile,
        free_space: FreeSpaceMap,
        key_types: Vec<Type>,
        options: &IndexOptions,
    ) -> Box<dyn IndexWriter>;
}
