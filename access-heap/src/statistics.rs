//! `pgstattuple` for heaps: tuples and free space, in one pass.

use access_common::{Error, FreeSpaceRule, TupleStatistics, VisitError};
use storage_page::{BlockRange, Page};
use storage_readstream::ResourceOwner;

use crate::page::HeapPage;
use crate::visibility::{TupleState, Visibility};
use crate::{Heap, HeapTuple};

impl Heap {
    /// Counts every tuple. Those of running transactions count as live, inserted or deleted.
    pub fn tuple_statistics(&self, rule: FreeSpaceRule) -> Result<TupleStatistics, Error> {
        let measure = |owner: &ResourceOwner, range: BlockRange| {
            let mut totals: TupleStatistics = TupleStatistics::default();
            let mut visibility: Visibility<'_> = self.visibility();
            self.main.visit_pages(owner, range, |_, page: &Page| {
                add_page(
                    &mut totals,
                    page,
                    &mut visibility,
                    rule,
                    |state: TupleState| matches!(state, TupleState::Live | TupleState::Uncommitted),
                )
            })?;
            Ok(totals)
        };
        let totals: TupleStatistics = self.main.fold_ranges(self.main.blocks_from(0), measure)?;
        Ok(totals.with_table_len(self.main.size_bytes()))
    }
}

/// Adds one page's tuples and free space to `totals`.
// Out of line, so that the loop has the registers to itself.
#[inline(never)]
pub(crate) fn add_page(
    totals: &mut TupleStatistics,
    page: &Page,
    visibility: &mut Visibility<'_>,
    rule: FreeSpaceRule,
    counts_as_live: impl Fn(TupleState) -> bool,
) -> Result<(), VisitError> {
    let page: HeapPage<'_> = HeapPage::parse(page)?;
    let mut counts: TupleStatistics = *totals;
    counts.free_space += page.free_space(rule);
    page.for_each_tuple(|_, tuple: HeapTuple<'_>| {
        counts.add_tuple(tuple.length(), counts_as_live(visibility.state_of(tuple)?));
        Ok(())
    })?;
    *totals = counts;
    Ok(())
}
