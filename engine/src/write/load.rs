//! Inserting many rows.

use std::rc::Rc;

use access_heap::Insertion;
use storage_page::TupleId;

use super::merges::Merges;
use super::open_table::OpenTable;
use super::statement::Statement;
use super::{RowBatch, WriteTransaction};
use crate::Error;

/// Loads batches of rows into a table: all of them if it is [finished](Self::finish), and else none.
///
/// Its transaction can do nothing else meanwhile. After its first rows, it sorts the entries for B-trees and adds them
/// at the end, so a duplicate key may show only then.
#[derive(Debug)]
pub struct Loader<'t> {
    merges: Option<Merges<'t>>,
    /// Where each run of neighbouring tuples starts, with that row's number, if their keys are yet to be checked.
    runs: Vec<(TupleId, usize)>,
    /// `None` after an error.
    statement: Option<Statement<'t>>,
    table: Rc<OpenTable>,
    rows: u64,
}

/// Up to here, a duplicate key fails its own batch.
const IMMEDIATE_ROWS_MAX: usize = 10_000;

const HAS_FAILED: Error = Error::Misuse("the load has failed, and none of its rows are kept");

impl<'t> Loader<'t> {
    pub(super) fn begin(
        transaction: &'t WriteTransaction<'t>,
        table: Rc<OpenTable>,
    ) -> Result<Self, Error> {
        Ok(Self {
            merges: None,
            runs: Vec::new(),
            statement: Some(Statement::begin(transaction)?),
            table,
            rows: 0,
        })
    }

    /// Stores a batch. An error ends the load, and [`Error::row`] says if one row was the cause.
    pub fn append(&mut self, batch: &RowBatch) -> Result<(), Error> {
        let statement: Statement<'t> = self.statement.take().ok_or(HAS_FAILED)?;
        if !batch.table.suits(&self.table.definition) {
            return Err(Error::Misuse(
                "the batch was made for a table with other columns",
            ));
        }
        if self.table.indexes.is_empty() || self.rows as usize + batch.len() <= IMMEDIATE_ROWS_MAX {
            self.table
                .insert(statement.context, batch, Insertion::Bulk)?;
        } else {
            let rows = self
                .table
                .store(statement.context, batch, Insertion::Bulk)?;
            let merges = self
                .merges
                .get_or_insert_with(|| Merges::new(statement.context, Rc::clone(&self.table)));
            merges.insert(batch, &rows)?;
            let mut number = self.rows as usize;
            for run in rows.chunk_by(|left, right| {
                left.block == right.block && left.item.0 + 1 == right.item.0
            }) {
                self.runs.push((run[0], number));
                number += run.len();
            }
        }
        self.rows += batch.len() as u64;
        self.statement = Some(statement);
        Ok(())
    }

    /// Makes the rows part of the transaction, and counts them. [`Error::row`] counts from the start of the load here.
    pub fn finish(self) -> Result<u64, Error> {
        let statement = self.statement.ok_or(HAS_FAILED)?;
        let number_of = |row: TupleId| {
            let (first, number) = self
                .runs
                .iter()
                .filter(|it| it.0.block == row.block && it.0 <= row)
                .max()?;
            Some(number + usize::from(row.item.0 - first.item.0))
        };
        self.merges
            .map_or(Ok(()), |merges| merges.finish(number_of))?;
        statement.finish();
        Ok(self.rows)
    }
}
