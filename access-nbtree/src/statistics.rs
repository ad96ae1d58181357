//! `pgstatindex`, and `pgstattuple` for B-trees. Both read the file in block order, not tree order.

use access_common::{
    Error, FreeSpaceRule, Merge, RelationFile, TupleStatistics, round_to_hundredths,
};
use storage_page::{BlockNumber, PAGE_HEADER_SIZE, Page};

use crate::page::{Metadata, Node, Role};

/// What `pgstatindex` reports, under its names.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct BtreeStatistics {
    /// The version of the B-tree format.
    pub version: u32,
    /// The root's height above the leaves.
    pub tree_level: u32,
    /// The size of the main fork, in bytes.
    pub index_size: u64,
    /// The root's block, or 0 if there is none.
    pub root_block_no: u32,
    /// Pages above the leaves, and pages that were never formatted.
    pub internal_pages: u64,
    /// Leaves.
    pub leaf_pages: u64,
    /// Pages whose deletion was interrupted.
    pub empty_pages: u64,
    /// Pages that wait to be reused.
    pub deleted_pages: u64,
    /// How full the leaves are, in percent to two decimals. NaN without leaves.
    pub avg_leaf_density: f64,
    /// The share of leaves whose right neighbour lies earlier in the file. NaN without leaves.
    pub leaf_fragmentation: f64,
}

#[derive(Default)]
struct PageCounts {
    internal: u64,
    leaves: u64,
    half_dead: u64,
    deleted: u64,
    fragments: u64,
    leaf_capacity_bytes: u64,
    leaf_free_bytes: u64,
}

impl Merge for PageCounts {
    fn merge(&mut self, later: Self) {
        self.internal += later.internal;
        self.leaves += later.leaves;
        self.half_dead += later.half_dead;
        self.deleted += later.deleted;
        self.fragments += later.fragments;
        self.leaf_capacity_bytes += later.leaf_capacity_bytes;
        self.leaf_free_bytes += later.leaf_free_bytes;
    }
}

/// Counts a B-tree's pages by role, and measures its leaves.
pub fn index_statistics(
    index: &RelationFile,
    rule: FreeSpaceRule,
) -> Result<BtreeStatistics, Error> {
    let metadata: Metadata = Metadata::read(index)?;
    let visit = |counts: &mut PageCounts, block: BlockNumber, page: &Page| {
        let node: Node<'_> = Node::parse(page)?;
        match node.role() {
            Role::Deleted => counts.deleted += 1,
            Role::HalfDead => counts.half_dead += 1,
            Role::New | Role::Internal => counts.internal += 1,
            Role::Leaf => {
                counts.leaves += 1;
                counts.fragments += u64::from(node.next().is_some_and(|next| next < block));
                counts.leaf_capacity_bytes +=
                    u64::from(page.header().pd_special) - PAGE_HEADER_SIZE as u64;
                counts.leaf_free_bytes += rule.free_space(page);
            }
        }
        Ok(())
    };
    let counts: PageCounts = index.fold_pages(index.blocks_from(1), visit)?;

    // Divided first and then scaled, as by the server: the order decides the last digit.
    let share = |part: u64, whole: u64| part as f64 / whole as f64 * 100.0;
    let free_percent: f64 = share(counts.leaf_free_bytes, counts.leaf_capacity_bytes);
    Ok(BtreeStatistics {
        version: metadata.btm_version,
        tree_level: metadata.btm_level,
        index_size: index.size_bytes(),
        root_block_no: metadata.btm_root,
        internal_pages: counts.internal,
        leaf_pages: counts.leaves,
        empty_pages: counts.half_dead,
        deleted_pages: counts.deleted,
        avg_leaf_density: round_to_hundredths(100.0 - free_percent),
        leaf_fragmentation: round_to_hundredths(share(counts.fragments, counts.leaves)),
    })
}

/// Counts the entries on a B-tree's leaves. A posting list is one tuple.
pub fn tuple_statistics(
    index: &RelationFile,
    rule: FreeSpaceRule,
) -> Result<TupleStatistics, Error> {
    Metadata::read(index)?;
    let visit = |totals: &mut TupleStatistics, _: BlockNumber, page: &Page| {
        let node: Node<'_> = Node::parse(page)?;
        match node.role() {
            Role::New | Role::Deleted | Role::HalfDead => totals.add_free_page(),
            Role::Leaf => totals.add_index_page(page, node.first_entry(), rule)?,
            Role::Internal => {}
        }
        Ok(())
    };
    let totals: TupleStatistics = index.fold_pages(index.blocks_from(1), visit)?;
    Ok(totals.with_table_len(index.size_bytes()))
}
