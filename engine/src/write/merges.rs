//! The index entries of a statement that changes many rows.
//!
//! They are sorted, and added at its end. Row by row, an index that is larger than the pool would have a page read,
//! logged and written for each.

use std::rc::Rc;

use access_common::write::{IndexMerger, IndexValues, WriteContext};
use access_heap::Privacy;
use storage_page::TupleId;

use super::RowBatch;
use super::one_row::Changes;
use super::open_table::OpenTable;
use crate::Error;

#[derive(Debug)]
pub(super) struct Merges<'t> {
    context: WriteContext<'t>,
    table: Rc<OpenTable>,
    /// For each index. One that has no merger is never unique, and gets its entries at once.
    mergers: Vec<Option<Box<dyn IndexMerger + 't>>>,
    /// For each index, whether some entry may have another key than its row had before.
    have_new_keys: Vec<bool>,
}

impl<'t> Merges<'t> {
    pub fn new(context: WriteContext<'t>, table: Rc<OpenTable>) -> Self {
        let shared = WriteContext {
            memory_bytes: context.memory_bytes / table.indexes.len().max(1),
            ..context
        };
        let mergers = table
            .indexes
            .iter()
            .map(|index| index.entries.merger(shared))
            .collect();
        Self {
            context,
            have_new_keys: vec![false; table.indexes.len()],
            table,
            mergers,
        }
    }

    /// Takes in the entries of a batch that has been stored at `rows`.
    pub fn insert(&mut self, batch: &RowBatch, rows: &[TupleId]) -> Result<(), Error> {
        self.have_new_keys.fill(true);
        let table = Rc::clone(&self.table);
        table.for_each_key(self.context, batch, |index, values, position| {
            self.add(index, values, rows[position])
        })
    }

    pub fn update(&mut self, old: TupleId, changes: &Changes<'_>) -> Result<(), Error> {
        let Some(row) = self
            .table
            .replace(self.context, old, changes, Privacy::Shared)?
        else {
            return Ok(());
        };
        let table = Rc::clone(&self.table);
        for (position, index) in table.indexes.iter().enumerate() {
            self.have_new_keys[position] |= index.is_on_any(changes);
            table.with_key(self.context, row, index, |values| {
                self.add(position, values, row)
            })?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        position: usize,
        values: &IndexValues<'_>,
        row: TupleId,
    ) -> Result<(), Error> {
        let index = &self.table.indexes[position];
        match &mut self.mergers[position] {
            Some(merger) => merger
                .add(values, row)
                .map_err(|cause| index.definition.failure(cause)),
            None => index.add(self.context, values, row),
        }
    }

    /// `number_of` tells which of the statement's rows a tuple is.
    pub fn finish(self, number_of: impl Fn(TupleId) -> Option<usize>) -> Result<(), Error> {
        let (context, table) = (&self.context, &self.table);
        let is_live = |root| table.rows.heap().is_live(*context, root);
        for ((index, merger), has_new_keys) in table
            .indexes
            .iter()
            .zip(self.mergers)
            .zip(self.have_new_keys)
        {
            match merger.map_or(Ok(()), |it| {
                it.finish(has_new_keys.then_some(&is_live as _))
            }) {
                Ok(()) => {}
                Err(access_common::Error::DuplicateKey { row }) => {
                    let error = table
                        .with_key(*context, row, index, |values| Ok(index.duplicate(values)))?;
                    return Err(number_of(row).into_iter().fold(error, Error::at_row));
                }
                Err(cause) => return Err(index.definition.failure(cause)),
            }
        }
        Ok(())
    }
}
