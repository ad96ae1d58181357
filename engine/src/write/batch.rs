//! Rows on their way into a table.

use std::ops::Range;
use std::sync::Arc;

use access_heap::Tuples;
use query::ValueError;
use types::{Layout, ToValue, Varlena};

use crate::embedded::relations::{Column, Definition};

/// Rows in a table's stored form, for a [`Loader`](crate::Loader). Any thread can fill one.
#[derive(Clone, Debug)]
pub struct RowBatch {
    pub(super) table: Arc<Definition>,
    layouts: Vec<Layout>,
    pub(super) tuples: Tuples,
    /// The datums of the row that is being added, and where each is.
    datums: Vec<u8>,
    places: Vec<Option<Range<usize>>>,
}

impl Column {
    /// Appends the datum for `value`, and says where it is. NULL has none.
    #[inline]
    pub(super) fn write(
        &self,
        value: impl ToValue,
        out: &mut Vec<u8>,
    ) -> Result<Option<Range<usize>>, ValueError> {
        let start: usize = out.len();
        let is_present: bool = (value.write_datum(&self.value_type, out))
            .map_err(|problem| ValueError::new(self.position, &self.name, problem))?;
        Ok(is_present.then_some(start..out.len()))
    }
}

impl RowBatch {
    pub(super) fn new(table: &Arc<Definition>) -> Self {
        Self {
            table: Arc::clone(table),
            layouts: table
                .columns
                .iter()
                .map(|column| column.value_type.layout())
                .collect(),
            tuples: Tuples::default(),
            datums: Vec::new(),
            places: Vec::new(),
        }
    }

    /// Adds a row, with a value for each of the table's columns. After an error the batch is as it was.
    #[inline]
    pub fn push(
        &mut self,
        values: impl IntoIterator<Item = impl ToValue>,
    ) -> Result<(), ValueError> {
        self.datums.clear();
        self.places.clear();
        let mut values = values.into_iter();
        for (column, value) in self.table.columns.iter().zip(&mut values) {
            self.places.push(column.write(value, &mut self.datums)?);
        }
        let count: usize = self.places.len() + values.count();
        if count != self.layouts.len() {
            return Err(ValueError::wrong_count(self.layouts.len(), count));
        }
        let datums: &[u8] = &self.datums;
        let fields =
            (self.places.iter()).map(|place| Some(Varlena::Plain(&datums[place.clone()?])));
        self.tuples.push(&self.layouts, fields);
        Ok(())
    }

    /// Adds a row that was read from a table with the same columns.
    pub(super) fn push_stored(&mut self, row: &access_heap::Row) {
        let fields = (0..self.layouts.len()).map(|column| row.datum(column).map(Varlena::Plain));
        self.tuples.push(&self.layouts, fields);
    }

    /// How many rows it has.
    pub fn len(&self) -> usize {
        self.tuples.count()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory that they take. A megabyte makes a good batch.
    pub fn size_bytes(&self) -> usize {
        self.tuples.size_bytes()
    }

    /// Removes all rows, and keeps the memory.
    pub fn clear(&mut self) {
        self.tuples.clear();
    }
}
