//! Inserting many rows.

use std::rc::Rc;

use access_heap::Insertion;

use super::open_table::OpenTable;
use super::statement::Statement;
use super::{RowBatch, WriteTransaction};
use crate::Error;

/// Loads batches of rows into a table: all of them if it is [finished](Self::finish), and else none.
///
/// Its transaction can do nothing else meanwhile. An index is far quicker built afterwards.
#[derive(Debug)]
pub struct Loader<'t> {
    /// `None` after an error.
    statement: Option<Statement<'t>>,
    table: Rc<OpenTable>,
    rows: u64,
}

const HAS_FAILED: Error = Error::Misuse("the load has failed, and none of its rows are kept");

impl<'t> Loader<'t> {
    pub(super) fn begin(
        transaction: &'t WriteTransaction<'t>,
        table: Rc<OpenTable>,
    ) -> Result<Self, Error> {
        Ok(Self {
            statement: Some(Statement::begin(transaction)?),
            table,
            rows: 0,
        })
    }

    /// Stores a batch. An error ends the load, and [`Error::row`] says if one row was the cause.
    pub fn append(&mut self, batch: &RowBatch) -> Result<(), Error> {
        let statement: Statement<'t> = self.statement.take().ok_or(HAS_FAILED)?;
        if batch.table.key_types() != self.table.definition.key_types() {
            return Err(Error::Misuse(
                "the batch was made for a table with other columns",
            ));
        }
        self.table
            .insert(statement.context, batch, Insertion::Bulk)?;
        self.rows += batch.len() as u64;
        self.statement = Some(statement);
        Ok(())
    }

    /// Makes the rows part of the transaction, and counts them.
    pub fn finish(self) -> Result<u64, Error> {
        self.statement.ok_or(HAS_FAILED)?.finish();
        Ok(self.rows)
    }
}
