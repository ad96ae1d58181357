//! `pgstatginindex`, which reads only the metapage.

use access_common::{Error, RelationFile};

use crate::page::Metadata;

/// What `pgstatginindex` reports, under its names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GinStatistics {
    /// The version of the GIN format.
    pub version: i32,
    /// Pages in the pending list.
    pub pending_pages: u32,
    /// Table rows in the pending list, aborted ones included.
    pub pending_tuples: i64,
}

/// Reports the size of a GIN index's pending list.
pub fn index_statistics(index: &RelationFile) -> Result<GinStatistics, Error> {
    let metadata: Metadata = Metadata::read(index)?;
    Ok(GinStatistics {
        version: metadata.version,
        pending_pages: metadata.pending_pages,
        pending_tuples: metadata.pending_heap_tuples,
    })
}
