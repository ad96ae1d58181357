//! A table as a write transaction lends it: insert, update and delete.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use access_common::write::WriteContext;
use storage_page::TupleId;
use types::{ToValue, Type};

use super::open_table::OpenTable;
use super::statement::Statement;
use super::transaction::Phase;
use super::{Loader, RowBatch, WriteTransaction};
use crate::embedded::relations::{Column, Definition};
use crate::{Error, Query, ReadTransaction, Row, Scan};

/// Rows are deleted in batches of this many, so that each page changes once.
const DELETE_BATCH_ROWS: usize = 4096;

/// A table to change, from a [`WriteTransaction`].
///
/// Values are Rust's own, converted as [`ToValue`] describes. Text is read as the column's type, so a date
/// or a `numeric` can be given as a string.
#[derive(Clone, Debug)]
pub struct Table<'t> {
    transaction: &'t WriteTransaction<'t>,
    definition: Arc<Definition>,
}

impl<'t> Table<'t> {
    pub(super) fn new(transaction: &'t WriteTransaction<'t>, definition: Arc<Definition>) -> Self {
        Self {
            transaction,
            definition,
        }
    }

    /// `schema.name`, each part quoted as `quote_ident` would.
    pub fn name(&self) -> String {
        self.definition.name()
    }

    /// The names and types of its columns.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, &Type)> {
        (self.definition.columns.iter()).map(|column| (column.name.as_str(), &column.value_type))
    }

    /// Inserts one row, with a value for each column. For many, a [`Self::loader`] is quicker.
    pub fn insert(&self, values: &[&dyn ToValue]) -> Result<(), Error> {
        let mut batch: RowBatch = self.batch();
        batch.push(values)?;
        let table: Rc<OpenTable> = self.open()?;
        let context: WriteContext<'_> = self.transaction.shared_context()?;
        table.check_keys(context, &batch)?;

        // Rows share an ID, so from here on this one cannot be taken back alone.
        self.transaction.phase.set(Phase::Broken);
        let result: Result<(), Error> = table.insert_checked(context, &batch);
        // A row that is too large is refused before anything is stored.
        if matches!(result, Ok(()) | Err(Error::TooLarge { .. })) {
            self.transaction.phase.set(Phase::Idle);
        }
        result
    }

    /// An empty batch for its rows.
    pub fn batch(&self) -> RowBatch {
        RowBatch::new(&self.definition)
    }

    /// Begins a bulk load.
    pub fn loader(&self) -> Result<Loader<'t>, Error> {
        Loader::begin(self.transaction, self.open()?)
    }

    /// Gives the named columns new values in the rows that `query` finds, and counts those rows.
    pub fn update(&self, query: &Query, values: &[(&str, &dyn ToValue)]) -> Result<u64, Error> {
        let mut datums: Vec<u8> = Vec::new();
        let mut places: Vec<(usize, Option<Range<usize>>)> = Vec::new();
        for (name, value) in values {
            let column: &Column = self.definition.column(name)?;
            if places
                .iter()
                .any(|(earlier, _)| *earlier == column.position)
            {
                return Err(self
                    .definition
                    .refusal(format_args!("column {name} is given two values")));
            }
            places.push((column.position, column.write(value, &mut datums)?));
        }
        let changes: Vec<(usize, Option<&[u8]>)> = (places
            .into_iter()
            .map(|(column, place)| (column, place.map(|place| &datums[place]))))
        .collect();
        self.change_rows(query, 1, |table, context, rows| {
            rows.iter()
                .try_for_each(|&row| table.update(context, row, &changes))
        })
    }

    /// Deletes the rows that `query` finds, and counts them.
    pub fn delete(&self, query: &Query) -> Result<u64, Error> {
        self.change_rows(query, DELETE_BATCH_ROWS, OpenTable::delete)
    }

    /// Runs one statement that gives the rows of `query` to `change`, up to `batch_rows` at a time.
    fn change_rows(
        &self,
        query: &Query,
        batch_rows: usize,
        change: impl Fn(&OpenTable, WriteContext<'_>, &[TupleId]) -> Result<(), Error>,
    ) -> Result<u64, Error> {
        let table: Rc<OpenTable> = self.open()?;
        let before: ReadTransaction<'_> = self.transaction.snapshot()?;
        let query: Query = query.clone().columns([""; 0]);
        let scan: Scan<'_> = before
            .relation_by_oid(self.definition.oid())?
            .scan(&query)?;

        let statement: Statement<'_> = Statement::begin(self.transaction)?;
        let (mut batch, mut count): (Vec<TupleId>, u64) = (Vec::new(), 0);
        let mut rows = scan.rows(statement.context.writer.owner());
        while let Some(row) = rows.next_row()? {
            batch.push(Row::id(&row));
            count += 1;
            if batch.len() == batch_rows {
                change(&table, statement.context, &batch)?;
                batch.clear();
            }
        }
        change(&table, statement.context, &batch)?;
        statement.finish();
        Ok(count)
    }

    fn open(&self) -> Result<Rc<OpenTable>, Error> {
        self.transaction.open_table(self.definition.oid())
    }
}
