//! Making a long row fit: compressing its values, and moving them out to the TOAST table.
//!
//! The longest values go first, and only for as long as the row is too long.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use access_common::write::{IndexWriter, WriteContext};
use access_common::{ChunkIndex, Error, RelationFile};
use storage_page::{BlockNumber, TupleId};
use types::{Compressed, Layout, Length, ToastPointer, Type, Varlena};

use super::form::tuple_length;
use super::insert::{Inserter, TUPLE_BYTES_MAX};
use super::{HeapWriter, Insertion, Tuples};
use crate::page::TUPLES_PER_PAGE_MAX;

/// A row up to this length is stored as it is: four fit a page.
pub(crate) const ROW_BYTES_TARGET: usize = 2032;

/// So do four chunks. PostgreSQL insists on exactly this size for all but a value's last.
pub(crate) const CHUNK_BYTES: usize = 1996;

/// A shorter value would take no less room as a pointer, padding included.
pub(crate) const MOVABLE_BYTES_MIN: usize = 25;

/// A TOAST table that can be changed.
#[derive(Debug)]
pub struct ToastWriter {
    /// The chunks.
    pub heap: HeapWriter,
    /// Its OID, which every pointer holds.
    pub oid: u32,
    /// Its index, to change.
    pub index: Box<dyn IndexWriter>,
    /// The same index, to search.
    pub chunks: Arc<dyn ChunkIndex>,
    /// Where to start looking for an unused value ID. Tables may share it.
    pub next_value_id: Arc<AtomicU32>,
}

/// Forms a tuple of `fields` in `out`, made short enough for a page. Nothing is stored if it cannot be.
pub(super) fn form_to_fit(
    context: WriteContext<'_>,
    toast: Option<&ToastWriter>,
    insertion: Insertion,
    (layouts, fields): (&[Layout], &[Option<Varlena<'_>>]),
    out: &mut Tuples,
) -> Result<(), Error> {
    if let length @ ..=ROW_BYTES_TARGET = tuple_length(layouts, fields) {
        out.reserve(length);
        out.push(layouts, fields.iter().copied());
        return Ok(());
    }
    let mut compressed: Vec<Vec<u8>> = vec![Vec::new(); fields.len()];
    let mut fields: Vec<Option<Varlena<'_>>> = fields.to_vec();
    let is_too_long =
        |fields: &[Option<Varlena<'_>>]| tuple_length(layouts, fields) > ROW_BYTES_TARGET;

    let mut buffers = compressed.iter_mut();
    for (column, field) in longest_first(layouts, &fields) {
        if let (Varlena::Plain(datum), Some(buffer)) = (field, buffers.next())
            && is_too_long(&fields)
            && Compressed::compress(datum, buffer)
            && let Ok(shorter) = Compressed::parse(buffer)
        {
            fields[column] = Some(Varlena::Compressed(shorter));
        }
    }

    let mut moved: Vec<(usize, Varlena<'_>)> = Vec::new();
    for (column, field) in longest_first(layouts, &fields) {
        if toast.is_some() && is_too_long(&fields) {
            fields[column] = Some(Varlena::External(pointer_to(field, 0, 0)));
            moved.push((column, field));
        }
    }
    let (bytes, bytes_max) = (tuple_length(layouts, &fields), TUPLE_BYTES_MAX);
    if bytes > bytes_max {
        return Err(Error::RowTooLarge { bytes, bytes_max });
    }
    for (toast, (column, field)) in toast.into_iter().cycle().zip(moved) {
        fields[column] = Some(Varlena::External(toast.store(context, insertion, field)?));
    }
    out.push(layouts, fields.into_iter());
    Ok(())
}

/// The values that are worth shortening, with their columns.
fn longest_first<'f>(
    layouts: &[Layout],
    fields: &[Option<Varlena<'f>>],
) -> Vec<(usize, Varlena<'f>)> {
    let mut found: Vec<(usize, Varlena<'f>)> = (0..fields.len())
        .filter(|&column| layouts[column].length == Length::Varlena)
        .filter_map(|column| Some((column, fields[column]?)))
        .filter(|(_, field)| field.stored_length() >= MOVABLE_BYTES_MIN)
        .collect();
    found.sort_by_key(|(_, field)| std::cmp::Reverse(field.stored_length()));
    found
}

fn pointer_to(field: Varlena<'_>, value_id: u32, toast_oid: u32) -> ToastPointer {
    let datum_length: usize = match field {
        Varlena::Compressed(compressed) => compressed.datum_length(),
        _ => chunk_bytes(field).len(),
    };
    ToastPointer::new(value_id, toast_oid, datum_length, chunk_bytes(field).len())
}

/// What the chunks of an inline value would hold.
fn chunk_bytes(field: Varlena<'_>) -> &[u8] {
    match field {
        Varlena::Plain(datum) => datum,
        Varlena::Compressed(compressed) => compressed.bytes(),
        Varlena::External(_) => &[],
    }
}

impl ToastWriter {
    fn store(
        &self,
        context: WriteContext<'_>,
        insertion: Insertion,
        field: Varlena<'_>,
    ) -> Result<ToastPointer, Error> {
        let value_id: u32 = self.unused_value_id(context)?;
        let id_bytes: [u8; 4] = value_id.to_le_bytes();
        let layouts: [Layout; 3] =
            [Type::Oid, Type::Int4, Type::Bytea].map(|column| column.layout());

        let mut inserter: Inserter<'_> = Inserter::new(&self.heap, context, insertion);
        let mut tuples: Tuples = Tuples::default();
        let mut rows: Vec<TupleId> = Vec::new();
        for (number, chunk) in (0_u32..).zip(chunk_bytes(field).chunks(CHUNK_BYTES)) {
            let number: [u8; 4] = number.to_le_bytes();
            tuples.clear();
            tuples.push(
                &layouts,
                [&id_bytes, &number, chunk]
                    .map(Varlena::Plain)
                    .map(Some)
                    .into_iter(),
            );
            for tuple in tuples.iter() {
                rows.push(inserter.insert(tuple, |_| ())?);
            }
        }
        inserter.finish()?;
        for (number, row) in (0_u32..).zip(rows) {
            (self.index).insert(
                context,
                &[Some(&id_bytes), Some(&number.to_le_bytes())],
                row,
            )?;
        }
        Ok(pointer_to(field, value_id, self.oid))
    }

    /// The counter may have wrapped around, or been set back by a crash.
    fn unused_value_id(&self, context: WriteContext<'_>) -> Result<u32, Error> {
        // Each ID that is taken has a line pointer, but a damaged index can claim to have them all.
        let file: &RelationFile = self.heap.heap().file();
        for _ in 0..u64::from(file.block_count()) * TUPLES_PER_PAGE_MAX as u64 + 2 {
            let value_id: u32 = self.next_value_id.fetch_add(1, Ordering::Relaxed);
            if value_id != 0 && self.find_chunks(context, value_id)?.is_empty() {
                return Ok(value_id);
            }
        }
        let problem: &str = "its index has more values than the TOAST table has room for";
        Err(file.damage(BlockNumber(0), problem))
    }

    /// Deletes the chunks of a live value.
    pub(super) fn delete(
        &self,
        context: WriteContext<'_>,
        pointer: ToastPointer,
    ) -> Result<(), Error> {
        self.heap
            .delete(context, &self.find_chunks(context, pointer.value_id)?)
    }

    fn find_chunks(&self, context: WriteContext<'_>, value_id: u32) -> Result<Vec<TupleId>, Error> {
        let mut rows: Vec<TupleId> = Vec::new();
        self.chunks
            .find_chunks(context.writer.owner(), value_id, &mut rows)?;
        Ok(rows)
    }
}
