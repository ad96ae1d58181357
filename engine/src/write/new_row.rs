//! A row by the names of its columns.

use smallvec::SmallVec;
use types::ToValue;

use super::batch::Place;
use super::one_row::Change;
use crate::Error;
use crate::embedded::column::Column;
use crate::embedded::relations::Definition;

/// What can be written as a row: a struct that derives [`Record`](crate::Record), a slice of names and values, or a type
/// of your own.
pub trait ToRow {
    /// Gives `row` the columns that it has. In a new row the others get their defaults.
    fn to_row(&self, row: &mut NewRow<'_>) -> Result<(), Error>;
}

impl ToRow for [(&str, &dyn ToValue)] {
    fn to_row(&self, row: &mut NewRow<'_>) -> Result<(), Error> {
        self.iter()
            .try_for_each(|(name, value)| row.set(name, value))
    }
}

/// New values for some of a table's columns.
#[derive(Debug)]
pub struct NewRow<'a> {
    table: &'a Definition,
    datums: Vec<u8>,
    /// Each with its column's position.
    places: SmallVec<[(usize, Place); 4]>,
}

impl<'a> NewRow<'a> {
    pub(super) fn new(table: &'a Definition) -> Self {
        Self {
            table,
            datums: Vec::with_capacity(64),
            places: SmallVec::new(),
        }
    }

    pub(super) fn of(table: &'a Definition, values: &(impl ToRow + ?Sized)) -> Result<Self, Error> {
        let mut row = Self::new(table);
        values.to_row(&mut row).map(|()| row)
    }

    /// Gives a value to the column with this name, as SQL writes it.
    pub fn set(&mut self, column: &str, value: impl ToValue) -> Result<(), Error> {
        let column = self.table.column(column)?;
        if self.places.iter().any(|it| it.0 == column.position) {
            return Err(self.table.refusal(format_args!(
                "column {} is given two values",
                column.quoted()
            )));
        }
        self.push(column, value)
    }

    pub(super) fn push(&mut self, column: &Column, value: impl ToValue) -> Result<(), Error> {
        self.places.push((
            column.position,
            self.table.write(column, value, &mut self.datums)?,
        ));
        Ok(())
    }

    /// Gives the other columns their defaults.
    pub(super) fn complete(&mut self) -> Result<(), Error> {
        for column in self.table.live_columns() {
            if self.datum(column.position).is_none() {
                self.places.push((
                    column.position,
                    self.table.write_default(column, &mut self.datums)?,
                ));
            }
        }
        Ok(())
    }

    /// `None` if the column has not been set.
    pub(super) fn datum(&self, position: usize) -> Option<Option<&[u8]>> {
        let (_, place) = self.places.iter().find(|it| it.0 == position)?;
        Some(place.clone().map(|place| &self.datums[place]))
    }

    pub(super) fn changes(&self) -> SmallVec<[Change<'_>; 4]> {
        (self
            .places
            .iter()
            .map(|(position, place)| (*position, place.clone().map(|place| &self.datums[place]))))
        .collect()
    }
}
