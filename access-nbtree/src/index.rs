//! An open B-tree, and what can be asked of it.

use access_common::{
    ChunkIndex, Comparison, Constant, Direction, Error, KeyColumn, RelationFile, ScanKey, Test,
    TidSource,
};
use storage_page::{BlockNumber, TupleId};
use storage_readstream::ResourceOwner;
use types::Type;

use crate::Search;
use crate::page::Metadata;

/// A B-tree that can be searched.
#[derive(Clone, Debug)]
pub struct BtreeIndex {
    pub(crate) file: RelationFile,
    pub(crate) columns: Vec<KeyColumn>,
    /// The root when it was opened, which only a settled file is sure to keep.
    root: Option<BlockNumber>,
}

impl BtreeIndex {
    /// Reads the metapage. `columns` are the key columns, without those of `INCLUDE`.
    pub fn open(file: RelationFile, columns: Vec<KeyColumn>) -> Result<Self, Error> {
        Ok(Self {
            root: Metadata::read(&file)?.root(),
            file,
            columns,
        })
    }

    pub(crate) fn root(&self, owner: &ResourceOwner) -> Result<Option<BlockNumber>, Error> {
        match self.file.is_settled() {
            true => Ok(self.root),
            false => Ok(Metadata::read_as(owner, &self.file)?.root()),
        }
    }

    /// Finds exactly the entries that pass `keys`, a leaf at a time. The keys name key columns.
    ///
    /// An entry that is added or removed meanwhile may or may not be found, and not in order.
    ///
    /// # Panics
    ///
    /// The search may, if a key names a column that the index was not opened with.
    pub fn search<'a>(
        &'a self,
        owner: &'a ResourceOwner,
        keys: &'a [ScanKey],
        direction: Direction,
    ) -> Search<'a> {
        Search::new(self, owner, keys, direction)
    }
}

/// A TOAST table's index is on `(value ID, chunk number)`.
impl ChunkIndex for BtreeIndex {
    fn find_chunks(
        &self,
        owner: &ResourceOwner,
        value_id: u32,
        out: &mut Vec<TupleId>,
    ) -> Result<(), Error> {
        let value: Constant = Constant {
            value_type: Type::Oid,
            datum: value_id.to_le_bytes().into(),
        };
        let keys: [ScanKey; 1] = [ScanKey {
            column: 0,
            test: Test::Compare(Comparison::Equal, value),
        }];
        let mut search: Search<'_> = self.search(owner, &keys, Direction::Forward);
        while search.next_batch(out)? {}
        Ok(())
    }
}
