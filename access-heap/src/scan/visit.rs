//! What the kinds of scan have in common.

use access_common::RelationFile;
use storage_readstream::Strategy;

/// Why a scan shows a tuple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reached {
    /// An index entry leads to it.
    ByIndex,
    /// It lies on a page that is read whole.
    ByPage,
}

/// A table that would fill much of the pool is read through a ring. A smaller one may stay cached.
pub(super) fn strategy_for(main: &RelationFile) -> Strategy {
    match main.block_count() as usize > main.pool().settings().pages / 4 {
        true => Strategy::BulkRead,
        false => Strategy::Normal,
    }
}
