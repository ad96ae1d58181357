//! `pgstattuple` for GiST indexes.

use access_common::{Error, FreeSpaceRule, RelationFile, TupleStatistics};
use storage_page::{BlockNumber, ItemState, Page};

use crate::page::{DELETED, LEAF, flags_of};

/// Counts the entries on a GiST index's leaves.
///
/// The server skips block 0 as if it were a metapage, although it is the root. So an index of one
/// page reports no tuples, here as there.
pub fn tuple_statistics(
    index: &RelationFile,
    rule: FreeSpaceRule,
) -> Result<TupleStatistics, Error> {
    index.inspect_metapage(flags_of)?;
    let visit = |totals: &mut TupleStatistics, _: BlockNumber, page: &Page| {
        if page.is_new() {
            totals.add_free_page();
            return Ok(());
        }
        match flags_of(page)? & (LEAF | DELETED) {
            LEAF => totals.add_index_page(page, 0, rule)?,
            flags if flags & LEAF != 0 => add_deleted_leaf(totals, page, rule),
            _ => {}
        }
        Ok(())
    };
    let totals: TupleStatistics = index.fold_pages(index.blocks_from(1), visit)?;
    Ok(totals.with_table_len(index.size_bytes()))
}

/// A deleted leaf keeps a transaction ID where line pointers belong, and the server counts whatever
/// items its bits spell. They lead nowhere, so they are not checked.
fn add_deleted_leaf(totals: &mut TupleStatistics, page: &Page, rule: FreeSpaceRule) {
    totals.free_space += rule.free_space(page);
    for pointer in page.line_pointers() {
        totals.add_tuple(pointer.length(), pointer.state() != ItemState::Dead);
    }
}
