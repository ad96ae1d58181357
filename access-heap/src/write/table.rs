//! Inserting, updating and deleting rows, long values included. The indexes are the caller's job.

use std::sync::Arc;

use access_common::write::{IndexValues, WriteContext};
use access_common::{Error, Fields, VisitError};
use smallvec::SmallVec;
use storage_page::{PageError, TupleId};
use types::{Layout, Varlena};

use super::insert::Inserter;
use super::toast::{ROW_BYTES_TARGET, form_to_fit};
use super::{HeapWriter, Insertion, Privacy, ToastWriter, Tuples};
use crate::page::HeapPage;
use crate::{Attribute, HeapTuple, Table, Toast};

type Stored<'t> = SmallVec<[Option<Varlena<'t>>; 8]>;

/// A table that can be changed.
#[derive(Debug)]
pub struct TableWriter {
    heap: HeapWriter,
    toast: Option<ToastWriter>,
    layouts: Vec<Layout>,
    table: Table,
}

/// Where an update has put a row's new version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Updated {
    /// Its address.
    pub row: TupleId,
    /// Whether the old index entries lead to it. If not, every index needs a new one.
    pub is_hot: bool,
}

impl TableWriter {
    /// A writer for a table with these columns. Without `toast`, long values can only be compressed.
    pub fn new(heap: HeapWriter, toast: Option<ToastWriter>, layouts: Vec<Layout>) -> Self {
        let table: Table = Table::new(
            heap.heap.clone(),
            layouts.iter().copied().map(Attribute::new).collect(),
            toast.as_ref().map(|toast: &ToastWriter| {
                Toast::new(toast.heap.heap.clone(), Arc::clone(&toast.chunks))
            }),
        );
        Self {
            heap,
            toast,
            layouts,
            table,
        }
    }

    /// The same, where a tuple from before a column was added reads as having that column's datum here.
    #[must_use]
    pub fn with_missing(mut self, datums: impl Iterator<Item = Option<Vec<u8>>>) -> Self {
        (self.table.attributes.iter_mut().zip(datums))
            .for_each(|(attribute, datum)| attribute.missing = datum);
        self
    }

    /// The table to read, with all changes so far.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Its heap.
    pub fn heap(&self) -> &HeapWriter {
        &self.heap
    }

    /// Inserts tuples with the table's columns, and appends their addresses to `rows`. After an error,
    /// those tell which tuple caused it.
    pub fn insert(
        &self,
        context: WriteContext<'_>,
        tuples: &Tuples,
        insertion: Insertion,
        rows: &mut Vec<TupleId>,
    ) -> Result<(), Error> {
        let mut inserter: Inserter<'_> = Inserter::new(&self.heap, context, insertion);
        let mut shortened: Tuples = Tuples::default();
        for mut tuple in tuples.iter() {
            if tuple.length() > ROW_BYTES_TARGET {
                let fields = self.fields_of(tuple).expect("it was formed for this table");
                tuple = self.form(context, insertion, &fields, &mut shortened)?;
            }
            if insertion == Insertion::Ordinary
                && tuples.count() == 1
                && let Some(row) = self.heap.try_insert(context, tuple, false)?
            {
                rows.push(row);
                break;
            }
            rows.push(inserter.insert(tuple, |_| ())?);
        }
        inserter.finish()
    }

    /// Gives the live row at `row` new datums for some columns. `is_indexed` says which columns some
    /// index is on. A version that is not [`Privacy::Shared`] is overwritten if its keys stay.
    pub fn update(
        &self,
        context: WriteContext<'_>,
        row: TupleId,
        changes: &[(usize, Option<&[u8]>)],
        is_indexed: impl Fn(usize) -> bool,
        privacy: Privacy,
    ) -> Result<Updated, Error> {
        self.with_tuple(context, row, |old: HeapTuple<'_>| {
            let mut fields = self.fields_of(old)?;
            let mut keeps_keys: bool = true;
            let mut replaced = Stored::new();
            for &(column, datum) in changes {
                let old: Option<Varlena<'_>> =
                    std::mem::replace(&mut fields[column], datum.map(Varlena::Plain));
                keeps_keys &= !is_indexed(column) || is_same(old, datum);
                replaced.push(old);
            }
            let mut formed: Tuples = Tuples::default();
            let new: HeapTuple<'_> =
                self.form(context, Insertion::Ordinary, &fields, &mut formed)?;
            self.delete_values(context, replaced)?;
            if keeps_keys
                && privacy != Privacy::Shared
                && self.heap.overwrite(context, row, old, new)?
            {
                return Ok(Updated { row, is_hot: true });
            }
            Ok(self.heap.replace(context, row, new, keeps_keys)?)
        })
    }

    /// Deletes live rows. It is quickest when those of one page come together.
    pub fn delete(&self, context: WriteContext<'_>, rows: &[TupleId]) -> Result<(), Error> {
        if (self.toast.as_ref()).is_some_and(|toast| toast.heap.heap.main.block_count() > 0) {
            for &row in rows {
                self.with_tuple(context, row, |tuple: HeapTuple<'_>| {
                    Ok(self.delete_values(context, self.fields_of(tuple)?)?)
                })?;
            }
        }
        self.heap.delete(context, rows)
    }

    /// Shows the datums of `columns` in the tuple at `row` to `look`, with no lock held.
    pub fn with_values<T>(
        &self,
        context: WriteContext<'_>,
        row: TupleId,
        columns: &[usize],
        look: impl FnOnce(&IndexValues<'_>) -> T,
    ) -> Result<T, Error> {
        self.with_tuple(context, row, |tuple: HeapTuple<'_>| {
            (self.table.projection(context.writer.owner(), columns)).with_values(tuple, look)
        })
    }

    /// Shows `work` a copy of the tuple at `row`, so that it can change pages.
    fn with_tuple<T>(
        &self,
        context: WriteContext<'_>,
        row: TupleId,
        work: impl FnOnce(HeapTuple<'_>) -> Result<T, VisitError>,
    ) -> Result<T, Error> {
        let bytes = self
            .heap
            .heap
            .main
            .inspect(context.writer.owner(), row.block, |page| {
                Ok(HeapPage::parse(page)?.tuple(row.item)?.bytes().to_vec())
            })?;
        work(HeapTuple::parse(&bytes).expect("it parsed on its page"))
            .map_err(|page_error: VisitError| self.table.damage(row, page_error))
    }

    fn fields_of<'t>(&'t self, tuple: HeapTuple<'t>) -> Result<Stored<'t>, PageError> {
        let mut fields: Fields<'t> = tuple.fields();
        let mut all = Stored::new();
        for (position, attribute) in self.table.attributes.iter().enumerate() {
            all.push(match position < tuple.column_count() {
                true => fields.next_field(attribute.layout)?,
                false => attribute.missing.as_deref().map(Varlena::Plain),
            });
        }
        Ok(all)
    }

    fn form<'out>(
        &self,
        context: WriteContext<'_>,
        insertion: Insertion,
        fields: &[Option<Varlena<'_>>],
        out: &'out mut Tuples,
    ) -> Result<HeapTuple<'out>, Error> {
        out.clear();
        form_to_fit(
            context,
            self.toast.as_ref(),
            insertion,
            (&self.layouts, fields),
            out,
        )?;
        Ok(out.iter().next().expect("one was formed"))
    }

    fn delete_values(&self, context: WriteContext<'_>, fields: Stored<'_>) -> Result<(), Error> {
        fields
            .into_iter()
            .try_for_each(|field| match (field, &self.toast) {
                (Some(Varlena::External(pointer)), Some(toast)) => toast.delete(context, pointer),
                _ => Ok(()),
            })
    }
}

/// A value that is not stored plainly counts as changed, which costs only an index entry.
fn is_same(stored: Option<Varlena<'_>>, datum: Option<&[u8]>) -> bool {
    match stored {
        None => datum.is_none(),
        Some(stored) => matches!(stored, Varlena::Plain(old) if Some(old) == datum),
    }
}
