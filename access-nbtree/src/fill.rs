//! When a build closes a page. PostgreSQL packs by the same rule, so the same entries take the same
//! number of pages.

use storage_page::{PAGE_SIZE, item_space};

/// How full leaves are left where keys arrive in order, in percent, unless the index says otherwise.
pub(crate) const LEAF_FILL: usize = 90;
/// The same for the levels above them.
pub(crate) const INTERNAL_FILL: usize = 70;

/// The longest posting tuple that a build makes: a tenth of a page, so that it can meet its fill.
pub(crate) const POSTING_BYTES_MAX: usize = 808;

/// What a row adds to a pivot, with its padding.
pub(crate) const PIVOT_ROW_BYTES: usize = 8;

/// How far a page has been filled.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Filling {
    pub free_bytes: usize,
    pub tuples: usize,
    /// The size of its last tuple's posting list, which a high key would not keep.
    pub last_list_bytes: usize,
}

impl Filling {
    /// Whether the page has to close before a tuple of this length. `leaf_fill` is `None` above the leaves.
    #[inline]
    pub fn is_full(self, length: usize, leaf_fill: Option<usize>) -> bool {
        let (fill, growth): (usize, usize) =
            leaf_fill.map_or((INTERNAL_FILL, 0), |fill: usize| (fill, PIVOT_ROW_BYTES));
        let reserve: usize = PAGE_SIZE * (100 - fill) / 100 + item_space(0);
        self.free_bytes < item_space(length + growth)
            || (self.free_bytes + self.last_list_bytes < reserve && self.tuples > 1)
    }
}
