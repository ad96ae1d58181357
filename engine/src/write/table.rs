//! A table as a write transaction lends it: insert, update and delete.

use std::rc::Rc;
use std::sync::Arc;

use access_common::write::WriteContext;
use storage_page::TupleId;
use types::{FromValue, ToValue, Type};

use super::merges::Merges;
use super::open_table::OpenTable;
use super::statement::Statement;
use super::transaction::Phase;
use super::{Loader, NewRow, RowBatch, ToRow, WriteTransaction};
use crate::embedded::relations::Definition;
use crate::{Error, FromRow, Query, Row};

/// Rows are deleted in batches of this many, so that each page changes once.
const DELETE_BATCH_ROWS: usize = 4096;

/// A table to change, from a [`WriteTransaction`].
///
/// Values are Rust's own, converted as [`ToValue`] describes. Text is read as the column's type, so a date
/// or a `numeric` can be given as a string. A *key* has a value for each column of the primary key.
#[derive(Clone, Debug)]
pub struct Table<'t> {
    transaction: &'t WriteTransaction<'t>,
    definition: Arc<Definition>,
}

/// The address of a row.
struct Address(TupleId);

impl FromRow for Address {
    fn from_row(row: &Row<'_>) -> Result<Self, Error> {
        Ok(Self(row.id()))
    }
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

    /// The names and types of the columns that it had when it was lent.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, &Type)> {
        Vec::from_iter(
            self.definition
                .live_columns()
                .map(|column| (column.name.as_str(), &column.value_type)),
        )
        .into_iter()
    }

    /// The row with this key, as the transaction has left it so far.
    pub fn get<T: FromRow>(&self, key: &[&dyn ToValue]) -> Result<Option<T>, Error> {
        self.transaction.require_idle()?;
        self.transaction
            .peek()
            .relation_by_oid(self.open()?.definition.oid())?
            .get(key)
    }

    /// Inserts one row, with a value for each column. For many, a [`Self::loader`] is quicker.
    pub fn insert(&self, values: &[&dyn ToValue]) -> Result<(), Error> {
        let table = self.open()?;
        let mut batch = RowBatch::new(&table.definition);
        batch.push(values)?;
        self.insert_one(&table, &batch)
    }

    /// Inserts one row by the names of its columns. Returns the value of its identity column, if the table has one.
    pub fn add(&self, row: &(impl ToRow + ?Sized)) -> Result<Option<i64>, Error> {
        let table = self.open()?;
        self.add_new(&table, NewRow::of(&table.definition, row)?)
    }

    /// The same for a list of names and values.
    pub fn insert_named(&self, values: &[(&str, &dyn ToValue)]) -> Result<Option<i64>, Error> {
        self.add(values)
    }

    fn add_new(&self, table: &OpenTable, mut row: NewRow<'_>) -> Result<Option<i64>, Error> {
        row.complete()?;
        let mut batch = RowBatch::new(&table.definition);
        batch.push_datums(|column| row.datum(column.position)?);
        self.insert_one(table, &batch)?;
        let identity = table.definition.identity_column();
        Ok(identity.and_then(|it| {
            i64::from_value(it.value_type.decode(row.datum(it.position)??).ok()).ok()
        }))
    }

    fn insert_one(&self, table: &OpenTable, batch: &RowBatch) -> Result<(), Error> {
        let context = self.transaction.shared_context()?;
        table.check_keys(context, batch)?;
        self.irrevocably(|| table.insert_checked(context, batch))
    }

    /// Updates the row that has the same primary key, or else adds one. Says whether there was one.
    pub fn upsert(&self, row: &(impl ToRow + ?Sized)) -> Result<bool, Error> {
        let (table, context) = (self.open()?, self.transaction.shared_context()?);
        let new = NewRow::of(&table.definition, row)?;
        match table.find(context, &new)? {
            Some(old) => self.update_one(&table, old, &new, true).map(|()| true),
            None => self.add_new(&table, new).map(|_| false),
        }
    }

    /// Gives the named columns new values in the row with this key. Says whether there is one.
    pub fn set(
        &self,
        key: &[&dyn ToValue],
        values: &[(&str, &dyn ToValue)],
    ) -> Result<bool, Error> {
        let table = self.open()?;
        let new = NewRow::of(&table.definition, values)?;
        let old = table.find_key(self.transaction.shared_context()?, key)?;
        old.map_or(Ok(false), |old| {
            self.update_one(&table, old, &new, false).map(|()| true)
        })
    }

    /// Deletes the row with this key. Says whether there was one.
    pub fn remove(&self, key: &[&dyn ToValue]) -> Result<bool, Error> {
        let table = self.open()?;
        let old = table.find_key(self.transaction.shared_context()?, key)?;
        old.map_or(Ok(false), |old| self.delete_one(&table, old).map(|()| true))
    }

    /// An empty batch for its rows.
    pub fn batch(&self) -> RowBatch {
        RowBatch::new(
            self.transaction
                .catalog()
                .get(self.definition.oid())
                .unwrap_or(&self.definition),
        )
    }

    /// Begins a bulk load.
    pub fn loader(&self) -> Result<Loader<'t>, Error> {
        Loader::begin(self.transaction, self.open()?)
    }

    /// Gives the named columns new values in the rows that `query` finds, and counts those rows.
    pub fn update(&self, query: &Query, values: &[(&str, &dyn ToValue)]) -> Result<u64, Error> {
        let table = self.open()?;
        let (new, query) = (
            NewRow::of(&table.definition, values)?,
            query.clone().columns([""; 0]),
        );
        if let Some(only) = self.at_most_one(&query)? {
            return only.map_or(Ok(0), |old| {
                self.update_one(&table, old, &new, false).map(|()| 1)
            });
        }
        let changes = new.changes();
        self.update_each(&table, &query, |row, merges| {
            merges.update(row.id(), &changes)
        })
    }

    /// The same, where `change` works out each row's new values from its old ones, which `query` selects. Its error
    /// takes back all. Unique keys need to differ only at the end.
    pub fn update_with<E: From<Error>>(
        &self,
        query: &Query,
        mut change: impl FnMut(&Row<'_>, &mut NewRow<'_>) -> Result<(), E>,
    ) -> Result<u64, E> {
        let (table, phase) = (self.open()?, &self.transaction.phase);
        let mut new_row = |row: &Row<'_>| {
            let mut new = NewRow::new(&table.definition);
            change(row, &mut new).map(|()| new)
        };
        if self.at_most_one(query)?.is_none() {
            return self.update_each(&table, query, |row, merges| {
                Ok(merges.update(row.id(), &new_row(row)?.changes())?)
            });
        }
        let (mut only, now) = (None, self.transaction.peek());
        let scan = now.relation_by_oid(self.definition.oid())?.scan(query)?;
        scan.for_each(|row| {
            // `change` must not change anything itself.
            phase.set(Phase::InStatement);
            let new = new_row(&row);
            phase.set(if phase.get() == Phase::InStatement {
                Phase::Idle
            } else {
                Phase::Broken
            });
            new.map(|new| only = Some((row.id(), new)))
        })?;
        Ok(only.map_or(Ok(0), |(old, new)| {
            self.update_one(&table, old, &new, false).map(|()| 1)
        })?)
    }

    /// Deletes the rows that `query` finds, and counts them.
    pub fn delete(&self, query: &Query) -> Result<u64, Error> {
        let (table, query) = (self.open()?, query.clone().columns([""; 0]));
        if let Some(only) = self.at_most_one(&query)? {
            return only.map_or(Ok(0), |old| self.delete_one(&table, old).map(|()| 1));
        }
        let (statement, mut batch) = (Statement::begin(self.transaction)?, Vec::new());
        let count = self.for_each_row(statement.context, &query, |row| {
            batch.push(row.id());
            if batch.len() == DELETE_BATCH_ROWS {
                table.delete(statement.context, &std::mem::take(&mut batch))?;
            }
            Ok::<(), Error>(())
        })?;
        table.delete(statement.context, &batch)?;
        statement.finish();
        Ok(count)
    }

    /// The query's row or its absence, unless it has several. One row needs no statement of its own.
    fn at_most_one(&self, query: &Query) -> Result<Option<Option<TupleId>>, Error> {
        self.transaction.require_idle()?;
        let now = self.transaction.peek();
        let mut rows = now
            .relation_by_oid(self.definition.oid())?
            .select::<Address>(&query.clone().at_most(2))?;
        Ok((rows.len() < 2).then(|| rows.pop().map(|it| it.0)))
    }

    fn update_each<E: From<Error>>(
        &self,
        table: &Rc<OpenTable>,
        query: &Query,
        mut update: impl FnMut(&Row<'_>, &mut Merges<'_>) -> Result<(), E>,
    ) -> Result<u64, E> {
        let statement = Statement::begin(self.transaction)?;
        let mut merges = Merges::new(statement.context, Rc::clone(table));
        let count = self.for_each_row(statement.context, query, |row| update(row, &mut merges))?;
        merges.finish(|_| None)?;
        statement.finish();
        Ok(count)
    }

    /// Shows `visit` the query's rows as they were before the statement of `context`, and counts them.
    fn for_each_row<E: From<Error>>(
        &self,
        context: WriteContext<'_>,
        query: &Query,
        mut visit: impl FnMut(&Row<'_>) -> Result<(), E>,
    ) -> Result<u64, E> {
        let before = self
            .transaction
            .embedded
            .writers_snapshot(self.transaction.catalog(), context.transaction);
        let before = self.transaction.database.read(Arc::new(before));
        let scan = before.relation_by_oid(self.definition.oid())?.scan(query)?;
        let (mut rows, mut count) = (scan.rows(context.writer.owner()), 0);
        while let Some(row) = rows.next_row()? {
            visit(&row)?;
            count += 1;
        }
        Ok(count)
    }

    /// With `has_same_key`, `new` is known to have the row's primary key.
    fn update_one(
        &self,
        table: &OpenTable,
        old: TupleId,
        new: &NewRow<'_>,
        has_same_key: bool,
    ) -> Result<(), Error> {
        let (context, changes) = (self.transaction.shared_context()?, new.changes());
        table.check_changes(context, old, &changes, has_same_key)?;
        self.irrevocably(|| {
            table.update_checked(context, old, &changes, self.transaction.private_from())
        })
    }

    fn delete_one(&self, table: &OpenTable, old: TupleId) -> Result<(), Error> {
        let context = self.transaction.shared_context()?;
        self.irrevocably(|| table.delete_one(context, old, self.transaction.private_from()))
    }

    /// Single rows share an ID, so a change to one cannot be taken back alone once it has begun.
    fn irrevocably(&self, change: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        self.transaction.phase.set(Phase::Broken);
        let result = change();
        // A row that is too large is refused before anything is stored.
        if matches!(result, Ok(()) | Err(Error::TooLarge { .. })) {
            self.transaction.phase.set(Phase::Idle);
        }
        result
    }

    fn open(&self) -> Result<Rc<OpenTable>, Error> {
        self.transaction.open_table(self.definition.oid())
    }
}
