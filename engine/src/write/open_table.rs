//! A table that is open for changes, with its indexes.
//!
//! A tuple is always stored before its index entries, so that no entry leads to a place that another row
//! could take. A crash between the two leaves a dead tuple that some indexes lack, which does no harm.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use access_common::write::{IndexValues, WriteContext};
use access_common::{FullTransactionId, KeyColumn, RelationFile};
use access_heap::{
    Heap, HeapWriter, Insertion, Privacy, Projection, TableWriter, ToastWriter, Updated,
};
use access_nbtree::BtreeIndex;
use catalog::Oid;
use storage_bufmgr::Store;
use storage_page::TupleId;
use storage_readstream::Fork;
use types::Type;

use super::one_row::Changes;
use super::open_index::OpenIndex;
use super::{RowBatch, WriteTransaction};
use crate::embedded::outcomes::AGE_MAX;
use crate::embedded::relations::{Definition, Relations, Settings};
use crate::{Error, Options};

#[derive(Debug)]
pub(super) struct OpenTable {
    pub definition: Arc<Definition>,
    pub rows: TableWriter,
    pub indexes: Vec<OpenIndex>,
}

pub(super) fn open_main(
    store: &Store,
    options: &Options,
    definition: &Definition,
) -> Result<RelationFile, Error> {
    let options = (options.read_settings(store.pool().clone()))
        .for_method(definition.entry.access_method.as_ref());
    RelationFile::measure(
        store.pool(),
        store.file(definition.file, Fork::Main),
        options,
    )
    .map_err(|cause| definition.failure(cause))
}

impl WriteTransaction<'_> {
    /// The table with this OID, as the catalog has it now.
    pub(super) fn open_table(&self, oid: Oid) -> Result<Rc<OpenTable>, Error> {
        if let Some(table) = self.changes.borrow().open_tables.get(&oid) {
            return Ok(Rc::clone(table));
        }
        let table: Rc<OpenTable> = Rc::new(self.open_table_in(&self.catalog(), oid)?);
        let changes = &mut *self.changes.borrow_mut();
        changes.open_tables.insert(oid, Rc::clone(&table));
        for heap in [Some(oid), table.definition.entry.toast]
            .into_iter()
            .filter_map(|it| changes.catalog.get(it?))
        {
            changes
                .touched
                .entry(heap.oid())
                .or_insert(heap.activity.retired_bytes.load(Ordering::Relaxed));
        }
        Ok(table)
    }

    pub(super) fn open_table_in(&self, catalog: &Relations, oid: Oid) -> Result<OpenTable, Error> {
        let definition: &Arc<Definition> = catalog
            .get(oid)
            .ok_or(Error::Misuse("the table has been dropped"))?;
        let toast: Option<&Arc<Definition>> =
            definition.entry.toast.and_then(|toast| catalog.get(toast));
        let toast: Option<ToastWriter> = (toast.iter())
            .flat_map(|toast| {
                catalog
                    .indexes_of(toast.oid())
                    .map(|index| self.open_toast(toast, index))
            })
            .next()
            .transpose()?;
        let layouts = definition
            .columns
            .iter()
            .map(|column| column.value_type.layout());
        Ok(OpenTable {
            definition: Arc::clone(definition),
            rows: TableWriter::new(self.open_heap(definition)?, toast, layouts.collect())
                .with_missing(definition.columns.iter().map(|it| it.default.clone())),
            indexes: catalog
                .indexes_of(oid)
                .map(|index| self.open_index(index))
                .collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn open_main(&self, definition: &Definition) -> Result<RelationFile, Error> {
        open_main(self.writer.store(), self.database.options(), definition)
    }

    pub(super) fn open_heap(&self, definition: &Definition) -> Result<HeapWriter, Error> {
        let Settings::Heap { fillfactor } = definition.settings else {
            return Err(definition.refusal("it is not a table"));
        };
        // Later than any ID that this transaction can take.
        let everything: FullTransactionId =
            FullTransactionId(self.state().next_transaction.0 + AGE_MAX);
        let map = |fork: Fork| self.writer.store().file(definition.file, fork);
        let heap: Heap = Heap::new(
            self.open_main(definition)?,
            self.embedded.outcomes.as_of(everything),
        );
        Ok(HeapWriter::new(
            heap,
            map(Fork::Visibility),
            map(Fork::FreeSpace),
            fillfactor,
        )
        .counting(Arc::clone(&definition.activity)))
    }

    fn open_toast(
        &self,
        toast: &Definition,
        index: &Arc<Definition>,
    ) -> Result<ToastWriter, Error> {
        let OpenIndex { file, entries, .. } = self.open_index(index)?;
        let chunks: BtreeIndex = BtreeIndex::open(file, vec![KeyColumn::ascending(&Type::Oid)])
            .map_err(|cause| index.failure(cause))?;
        let heap: HeapWriter = self.open_heap(toast)?;
        Ok(ToastWriter {
            heap,
            oid: toast.oid().0,
            index: entries,
            chunks: Arc::new(chunks),
            next_value_id: Arc::clone(&self.state().next_value_id),
        })
    }

    pub(super) fn open_index(&self, definition: &Arc<Definition>) -> Result<OpenIndex, Error> {
        OpenIndex::new(self.writer.store(), self.database.options(), definition)
    }
}

impl OpenTable {
    /// Fails, changing nothing, if an index would refuse the batch's only row.
    pub fn check_keys(&self, context: WriteContext<'_>, batch: &RowBatch) -> Result<(), Error> {
        self.for_each_key(context, batch, |index, values, _| {
            let index = &self.indexes[index];
            (index.entries.check_size(values)).map_err(|cause| index.definition.failure(cause))?;
            index.check_unique(context, self, values)
        })
    }

    /// Inserts rows, and says where they are. An error can leave some of them behind.
    pub fn insert(
        &self,
        context: WriteContext<'_>,
        batch: &RowBatch,
        insertion: Insertion,
    ) -> Result<Vec<TupleId>, Error> {
        let rows: Vec<TupleId> = self.store(context, batch, insertion)?;
        self.for_each_key(context, batch, |index, values, position| {
            let index = &self.indexes[index];
            index.check_unique(context, self, values)?;
            index.add(context, values, rows[position])
        })?;
        Ok(rows)
    }

    /// The same for a row that has passed [`Self::check_keys`].
    pub fn insert_checked(&self, context: WriteContext<'_>, batch: &RowBatch) -> Result<(), Error> {
        let rows: Vec<TupleId> = self.store(context, batch, Insertion::Ordinary)?;
        self.for_each_key(context, batch, |index, values, position| {
            self.indexes[index].add(context, values, rows[position])
        })
    }

    /// Inserts rows, and leaves the indexes alone.
    pub fn store(
        &self,
        context: WriteContext<'_>,
        batch: &RowBatch,
        insertion: Insertion,
    ) -> Result<Vec<TupleId>, Error> {
        let mut rows: Vec<TupleId> = Vec::with_capacity(batch.len());
        match self
            .rows
            .insert(context, &batch.tuples, insertion, &mut rows)
        {
            Ok(()) => Ok(rows),
            Err(cause) => Err(self.failure(cause).at_row(rows.len())),
        }
    }

    /// Shows `visit` an index's position, a key and its row's position. One index at a time, so that its pages stay in the pool.
    pub fn for_each_key(
        &self,
        context: WriteContext<'_>,
        batch: &RowBatch,
        mut visit: impl FnMut(usize, &IndexValues<'_>, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for (number, index) in self.indexes.iter().enumerate() {
            let mut keys: Projection<'_> = self
                .rows
                .table()
                .projection(context.writer.owner(), &index.columns);
            for (position, tuple) in batch.tuples.iter().enumerate() {
                (keys.with_values(tuple, |values: &IndexValues<'_>| {
                    visit(number, values, position)
                }))
                .expect("a batch is formed for its table, with plain values")
                .map_err(|error: Error| error.at_row(position))?;
            }
        }
        Ok(())
    }

    /// Stores a row's next version, and returns its address if it needs index entries.
    pub fn replace(
        &self,
        context: WriteContext<'_>,
        old: TupleId,
        changes: &Changes<'_>,
        privacy: Privacy,
    ) -> Result<Option<TupleId>, Error> {
        let is_indexed = |column: usize| {
            self.indexes
                .iter()
                .any(|index| index.columns.contains(&column))
        };
        let Updated { row, is_hot } = self
            .rows
            .update(context, old, changes, is_indexed, privacy)
            .map_err(|cause| self.failure(cause))?;
        Ok((!is_hot).then_some(row))
    }

    /// Shows `look` the key in `index` of the tuple at `row`.
    pub fn with_key<T>(
        &self,
        context: WriteContext<'_>,
        row: TupleId,
        index: &OpenIndex,
        look: impl FnOnce(&IndexValues<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        (self.rows.with_values(context, row, &index.columns, look))
            .map_err(|cause| self.failure(cause))?
    }

    /// Their index entries stay until a vacuum.
    pub fn delete(&self, context: WriteContext<'_>, rows: &[TupleId]) -> Result<(), Error> {
        self.rows
            .delete(context, rows)
            .map_err(|cause| self.failure(cause))
    }

    pub fn failure(&self, cause: access_common::Error) -> Error {
        self.definition.failure(cause)
    }
}
