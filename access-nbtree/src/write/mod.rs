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
mod find;
mod insert;
mod key;
mod merge;
mod split;
mod split_point;
mod tree;
mod unlink;
mod vacuum;

use std::sync::Arc;

use access_common::write::{
    DeadRows, FreeSpaceMap, IndexBuilder, IndexMerger, IndexValues, IndexWriter, Sorter,
    WriteContext,
};
use access_common::{Error, FullTransactionId, RelationFile};
use parking_lot::Mutex;
use storage_page::TupleId;
use types::Type;

use build::Builder;
pub use find::KeyFinder;
use key::{BEFORE_ALL_ROWS, Columns};
use merge::Merger;
use tree::{Hints, Tree};
use vacuum::Survey;

/// A B-tree that can be changed. NULL is greater than any value, and text is in bytewise order.
#[derive(Debug)]
pub struct BtreeWriter {
    file: RelationFile,
    free_space: FreeSpaceMap,
    columns: Arc<Columns>,
    is_unique: bool,
    hints: Hints,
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
            columns: Arc::new(Columns::new(types, &[])),
            is_unique,
            hints: Hints::default(),
            survey: Mutex::new(None),
        }
    }

    /// The same, where the columns at these positions sort from the greatest down.
    #[must_use]
    pub fn descending(self, positions: &[usize]) -> Self {
        let columns = Arc::new(Columns::new(
            self.columns.types().cloned().collect(),
            positions,
        ));
        Self { columns, ..self }
    }

    fn tree<'a>(&'a self, context: WriteContext<'a>) -> Tree<'a> {
        Tree {
            file: &self.file,
            free_space: &self.free_space,
            columns: &self.columns,
            hints: &self.hints,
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

    fn merger<'a>(&self, context: WriteContext<'a>) -> Option<Box<dyn IndexMerger + 'a>> {
        let columns = Arc::clone(&self.columns);
        Some(Box::new(Merger {
            context,
            file: self.file.clone(),
            free_space: self.free_space.clone(),
            columns: Arc::clone(&columns),
            is_unique: self.is_unique,
            sorter: Sorter::new(context, move |left: &[u8], right: &[u8]| {
                columns.compare_payloads(left, right)
            }),
            scratch: Vec::new(),
        }))
    }

    fn remove(
        &self,
        context: WriteContext<'_>,
        values: &IndexValues<'_>,
        row: TupleId,
    ) -> Result<(), Error> {
        self.tree(context).remove(values, row)
    }

    fn delete_some(
        &self,
        context: WriteContext<'_>,
        dead: &DeadRows,
        place: &mut Vec<u8>,
        pages: u32,
    ) -> Result<(), Error> {
        self.tree(context).sweep_some(dead, place, pages)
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
