//! Changing a B-tree.
//!
//! There is one writer, and all the pages of a step change together. So, unlike in PostgreSQL, a split
//! is never left incomplete: the step that splits a page also gives its parent the new downlink. The
//! writer can therefore trust downlinks, and never has to move right as it descends.
//!
//! What a crash can leave behind is harmless, and the next vacuum clears it up:
//!
//! * a half-dead leaf, perhaps with a branch above it, which [`unlink`] had begun to remove;
//! * an all-zero or deleted page that the free-space map does not know of.

mod build;
mod insert;
mod key;
mod split;
mod split_point;
mod tree;
mod unlink;
mod vacuum;

use access_common::write::{
    DeadRows, FreeSpaceMap, IndexBuilder, IndexValues, IndexWriter, WriteContext,
};
use access_common::{Error, FullTransactionId, RelationFile};
use parking_lot::Mutex;
use storage_page::TupleId;
use types::Type;

use build::Builder;
use key::{BEFORE_ALL_ROWS, Columns};
use tree::Tree;
use vacuum::Survey;

/// A B-tree that can be changed. Its columns are ascending, with NULL last and text in bytewise order.
#[derive(Debug)]
pub struct BtreeWriter {
    file: RelationFile,
    free_space: FreeSpaceMap,
    columns: Columns,
    is_unique: bool,
    /// What a vacuum's last pass saw, which spares its clean-up another.
    survey: Mutex<Option<(FullTransactionId, Survey)>>,
}

impl BtreeWriter {
    /// A writer for the index in `file`, whose columns have these types. It does no I/O.
    ///
    /// With `is_unique`, a build refuses equal keys unless they hold a NULL. An insertion never
    /// does, as versions of a row share their key: ask [`IndexWriter::find_conflicts`] first.
    pub fn new(
        file: RelationFile,
        free_space: FreeSpaceMap,
        types: Vec<Type>,
        is_unique: bool,
    ) -> Self {
        Self {
            file,
            free_space,
            columns: Columns::new(types),
            is_unique,
            survey: Mutex::new(None),
        }
    }

    fn tree<'a>(&'a self, context: WriteContext<'a>) -> Tree<'a> {
        Tree {
            file: &self.file,
            free_space: &self.free_space,
            columns: &self.columns,
            context,
        }
    }
}

impl IndexWriter for BtreeWriter {
    fn build<'a>(
        &'a self,
        context: WriteContext<'a>,
        _expected_rows: u64,
    ) -> Result<Box<dyn IndexBuilder + 'a>, Error> {
        let compare = |left: &[u8], right: &[u8]| self.columns.compare_payloads(left, right);
        let tree: Tree<'a> = self.tree(context);
        Ok(Box::new(Builder::new(tree, self.is_unique, compare)))
    }

    fn check_size(&self, values: &IndexValues<'_>) -> Result<(), Error> {
        (self.columns).form_entry(values, BEFORE_ALL_ROWS, &mut Vec::with_capacity(64))
    }

    fn find_conflicts(
        &self,
        context: WriteContext<'_>,
        values: &IndexValues<'_>,
        out: &mut Vec<TupleId>,
    ) -> Result<(), Error> {
        if !self.is_unique || values.contains(&None) {
            return Ok(());
        }
        self.tree(context).find_rows(values, out)
    }

    /// An entry that is there already is left as it is.
    fn insert(
        &self,
        context: WriteContext<'_>,
        values: &IndexValues<'_>,
        row: TupleId,
    ) -> Result<(), Error> {
        self.tree(context).insert(values, row)
    }

    fn bulk_delete(&self, context: WriteContext<'_>, dead: &DeadRows) -> Result<u64, Error> {
        *self.survey.lock() = None;
        let (removed, survey) = self.tree(context).sweep(dead)?;
        *self.survey.lock() = Some((context.transaction, survey));
        Ok(removed)
    }

    fn clean_up(&self, context: WriteContext<'_>) -> Result<u32, Error> {
        let tree: Tree<'_> = self.tree(context);
        let kept: Option<(FullTransactionId, Survey)> = self.survey.lock().take();
        tree.reclaim(match kept {
            Some((transaction, survey)) if transaction == context.transaction => survey,
            _ => tree.sweep(&DeadRows::default())?.1,
        })
    }
}
