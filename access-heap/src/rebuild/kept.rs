//! How many versions of each row a rebuild keeps.

use access_common::write::DeadRows;
use storage_page::TupleId;

/// The rows of one range of a heap that a rebuild would not keep exactly one version of. A row goes by
/// the TID in its index entries.
#[derive(Debug, Default)]
pub struct KeptVersions {
    pub(super) none: DeadRows,
    /// In file order. A rewrite undoes HOT chains, so each of these versions gets entries of its own.
    pub(super) several: Vec<(TupleId, u8)>,
}

impl KeptVersions {
    /// How many index entries would take the place of one that leads to `row`.
    #[inline(always)]
    pub fn of(&self, row: TupleId) -> u8 {
        if self.none.contains(row) {
            return 0;
        }
        let found = self.several.binary_search_by_key(&row, |&(root, _)| root);
        found.map_or(1, |position| self.several[position].1)
    }

    /// The memory that it takes, which is 0 if every row keeps one version.
    pub fn size_bytes(&self) -> usize {
        self.none.size_bytes() + size_of_val(&*self.several)
    }
}
