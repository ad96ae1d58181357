//! Predicting an index's size after a rebuild.

use types::Layout;

use super::VersionCounter;
use crate::{Error, RelationFile, SpaceMap};

/// Says what an index would come to if it were built again. The counter is asked once about each entry's
/// row, and the entries' bytes are added to the map.
pub type Forecaster = fn(
    &RelationFile,
    &IndexShape,
    &mut VersionCounter<'_>,
    &mut SpaceMap,
) -> Result<Forecast, Error>;

/// A relation's storage parameters. `None` stands for its access method's default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StorageOptions {
    /// How full a rebuild makes its pages, in percent.
    pub fillfactor: Option<u8>,
    /// The length to which a long row is cut down.
    pub toast_tuple_target: Option<u16>,
    /// Whether a B-tree's equal keys share an entry.
    pub deduplicate_items: Option<bool>,
    /// Whether vacuum cuts off a table's empty tail.
    pub vacuum_truncate: Option<bool>,
    /// The bits in a bloom index's signatures.
    pub length: Option<u16>,
    /// The blocks of its table that a BRIN index has one summary for.
    pub pages_per_range: Option<u32>,
    /// Whether logical decoding treats a table as a catalog.
    pub user_catalog_table: bool,
}

/// What decides the size of a rebuilt index, besides its entries.
#[derive(Clone, Debug, Default)]
pub struct IndexShape {
    /// Its key columns, without those of `INCLUDE`.
    pub keys: Vec<Layout>,
    /// Its storage parameters.
    pub options: StorageOptions,
    /// Whether it is unique.
    pub is_unique: bool,
    /// Whether a full vacuum takes that on trust, as a server's does, and builds it like any other.
    pub trusts_uniqueness: bool,
    /// Whether equal keys have equal bytes. `None` leaves that to what the index recorded when it was built.
    pub is_equal_image: Option<bool>,
    /// Whether its pages are of one moment, so that its links hold.
    pub has_sound_links: bool,
    /// The rows of its table.
    pub table_rows: u64,
    /// By how many rows a build's estimate of them may be off.
    pub row_error: u64,
    /// The pages of its table, now and after a full vacuum.
    pub table_blocks: [u64; 2],
    /// Whether all its operator classes let a build sort the rows.
    pub has_sort_support: bool,
    /// The major version of the server that would build it.
    pub major_version: u32,
}

/// The pages of a rebuilt index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forecast {
    /// After a full vacuum.
    pub blocks: u64,
    /// The most after a full vacuum, if the build's estimates are off.
    pub blocks_max: u64,
    /// The most after a `REINDEX`.
    pub reindexed_blocks: u64,
}

impl Forecast {
    /// The same number in any case.
    pub fn exactly(blocks: u64) -> Self {
        Self {
            blocks,
            blocks_max: blocks,
            reindexed_blocks: blocks,
        }
    }
}
