//! What the kinds of scan have in common.

use access_common::{PageItems, RelationFile};
use storage_page::BlockNumber;
use storage_readstream::Strategy;

use crate::page::HeapPage;
use crate::visibility::Visibility;

/// Is offered the wanted items of a page all at once, and says whether it has dealt with them.
pub(crate) trait TakeWhole:
    FnOnce((BlockNumber, HeapPage<'_>), &PageItems, &mut Visibility<'_>) -> bool
{
}

impl<T: FnOnce((BlockNumber, HeapPage<'_>), &PageItems, &mut Visibility<'_>) -> bool> TakeWhole
    for T
{
}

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
