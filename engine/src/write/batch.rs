//! Rows on their way into a table.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use access_heap::Tuples;
use query::ValueError;
use types::{FromValue, Layout, ToValue, Varlena};

use crate::embedded::column::Column;
use crate::embedded::relations::Definition;

/// Where a datum lies in a buffer. NULL has no place.
pub(super) type Place = Option<Range<usize>>;

/// Rows in a table's stored form, for a [`Loader`](crate::Loader). Any thread can fill one.
#[derive(Clone, Debug)]
pub struct RowBatch {
    pub(super) table: Arc<Definition>,
    layouts: Vec<Layout>,
    pub(super) tuples: Tuples,
    /// The datums of the row that is being added, and where each is.
    datums: Vec<u8>,
    places: Vec<Place>,
    /// The positions of the columns that get their defaults.
    omitted: Vec<usize>,
}

impl Definition {
    /// Appends the datum for `value` in `column`, and says where it is. NULL in an identity column takes its next value.
    #[inline]
    pub(super) fn write(
        &self,
        column: &Column,
        value: impl ToValue,
        out: &mut Vec<u8>,
    ) -> Result<Place, ValueError> {
        let start = out.len();
        let is_present = value
            .write_datum(&column.value_type, out)
            .map_err(|problem| self.refuse_value(column, problem))?;
        match (is_present, column.is_identity) {
            (false, false) if column.is_not_null => {
                Err(self.refuse_value(column, "it is not null, and needs a value"))
            }
            (_, false) => Ok(is_present.then_some(start..out.len())),
            (_, true) => self.write_identity(column, start, out),
        }
    }

    /// `out` has the row's own value from `start` on, if it has one. Later rows get greater ones.
    fn write_identity(
        &self,
        column: &Column,
        start: usize,
        out: &mut Vec<u8>,
    ) -> Result<Place, ValueError> {
        let given = column
            .value_type
            .decode(&out[start..])
            .ok()
            .and_then(|it| i64::from_value(Some(it)).ok());
        if let Some(given) = given {
            self.next_identity
                .fetch_max(given.saturating_add(1), Ordering::Relaxed);
        } else {
            let next =
                self.next_identity
                    .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |it| it.checked_add(1));
            let written = next
                .ok()
                .and_then(|it| it.write_datum(&column.value_type, out).ok());
            written
                .ok_or_else(|| self.refuse_value(column, "the identity has used all its values"))?;
        }
        Ok(Some(start..out.len()))
    }

    /// The same for a column that a row leaves out.
    pub(super) fn write_default(
        &self,
        column: &Column,
        out: &mut Vec<u8>,
    ) -> Result<Place, ValueError> {
        let Some(datum) = &column.default else {
            return self.write(column, None::<bool>, out);
        };
        out.extend(datum);
        Ok(Some(out.len() - datum.len()..out.len()))
    }

    /// Whether rows that were formed for this table are right for `other` too.
    pub(super) fn suits(&self, other: &Self) -> bool {
        let shape = |it: &Column| (it.value_type.clone(), it.is_dropped(), it.is_not_null);
        self.columns
            .iter()
            .map(shape)
            .eq(other.columns.iter().map(shape))
            && (other.identity_column().is_none()
                || Arc::ptr_eq(&self.next_identity, &other.next_identity))
    }

    #[cold]
    fn refuse_value(&self, column: &Column, problem: impl std::fmt::Display) -> ValueError {
        let number = self
            .live_columns()
            .take_while(|it| it.position < column.position)
            .count();
        ValueError::new(number, &column.name, problem)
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
            omitted: Vec::new(),
        }
    }

    /// From now on, a column that is counted in `columns` gets its default, whatever value a row has for it.
    pub fn omit(&mut self, columns: &[usize]) {
        let live = self.table.live_columns().enumerate();
        self.omitted = live
            .filter(|(number, _)| columns.contains(number))
            .map(|(_, column)| column.position)
            .collect();
    }

    /// Adds a row, with a value for each of the table's columns. After an error the batch is as it was.
    #[inline]
    pub fn push(
        &mut self,
        values: impl IntoIterator<Item = impl ToValue>,
    ) -> Result<(), ValueError> {
        self.datums.clear();
        self.places.clear();
        let (mut values, mut count) = (values.into_iter(), 0);
        for column in &self.table.columns {
            let place = match (!column.is_dropped()).then(|| values.next()) {
                None => None,
                Some(None) => break,
                Some(_) if self.omitted.contains(&column.position) => {
                    self.table.write_default(column, &mut self.datums)?
                }
                Some(Some(value)) => self.table.write(column, value, &mut self.datums)?,
            };
            count += usize::from(!column.is_dropped());
            self.places.push(place);
        }
        let surplus = values.count();
        if surplus > 0 || self.places.len() < self.layouts.len() {
            return Err(ValueError::wrong_count(
                self.table.live_columns().count(),
                count + surplus,
            ));
        }
        let datums = &self.datums[..];
        self.tuples.push(
            &self.layouts,
            self.places
                .iter()
                .map(|place| Some(Varlena::Plain(&datums[place.clone()?]))),
        );
        Ok(())
    }

    /// Adds a row whose datums are known to suit the table. `datum_of` is not asked about dropped columns.
    pub(super) fn push_datums<'a>(&mut self, datum_of: impl Fn(&Column) -> Option<&'a [u8]>) {
        let fields = self.table.columns.iter().map(|column| {
            Some(column)
                .filter(|it| !it.is_dropped())
                .and_then(&datum_of)
        });
        self.tuples
            .push(&self.layouts, fields.map(|datum| datum.map(Varlena::Plain)));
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
