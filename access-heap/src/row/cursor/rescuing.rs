//! The cursor's way through deleted and damaged rows, which goes on after a failure.

use access_common::{Direction, Error, VisitError};
use storage_page::TupleId;
use types::Varlena;

use super::row::Place;
use super::{Cursor, Row};
use crate::row::decoder::Columns;
use crate::row::rescue::stored_items;
use crate::{HeapTuple, Loss, Lost, SystemColumn};

impl Cursor<'_> {
    /// What a [`Rescue`](crate::Rescue) has lost since the last call.
    pub fn take_losses(&mut self) -> Vec<Loss> {
        std::mem::take(&mut self.losses)
    }

    /// Makes the current row's column at `position` NULL.
    pub fn forget(&mut self, position: usize) {
        self.row.places[self.row.first_place + position] = Place::Null;
    }

    #[inline(never)]
    pub(super) fn advance_rescuing(&mut self) -> Result<bool, Error> {
        loop {
            if let Some(position) = self.batch.step(Direction::Forward) {
                return self.rescue_row(position).map(|()| true);
            }
            let (selection, bytes) = (self.selection, &mut self.row.tuples);
            self.batch.clear();
            bytes.clear();
            let outcome = self.scan.try_next_page(|block, page, visibility| {
                for id in stored_items(page).map(|item| TupleId { block, item }) {
                    let mut select = || match selection.rescue.wanted(page, id, visibility)? {
                        Some(tuple) if self.decoder.passes(tuple, &selection.keys)? => {
                            Ok(tuple.bytes())
                        }
                        _ => Ok::<_, VisitError>(&[][..]),
                    };
                    match select() {
                        Ok([]) => {}
                        Ok(tuple) => {
                            self.batch
                                .tuples
                                .push((id, bytes.len()..bytes.len() + tuple.len()));
                            bytes.extend_from_slice(tuple);
                        }
                        Err(error) if !selection.rescue.salvages => return Err(error),
                        Err(error) => self
                            .losses
                            .push((Lost::Row(id), self.table.damage(id, error))),
                    }
                }
                Ok(())
            });
            match outcome {
                None => return Ok(false),
                Some(Ok(())) => {}
                Some(Err((_, error))) if !selection.rescue.salvages => return Err(error),
                Some(Err((block, error))) => self.losses.push((Lost::Page(block), error)),
            }
        }
    }

    fn rescue_row(&mut self, position: usize) -> Result<(), Error> {
        let (id, range) = self.batch.tuples[position].clone();
        let Row {
            places,
            tuples,
            expanded,
            ..
        } = &mut self.row;
        let tuple = HeapTuple::parse(&tuples[range]).expect("it parsed on its page");
        let (mut columns, mut broken) = (Columns::new(&self.table.attributes, tuple), None);
        expanded.clear();
        for &(column, place) in &self.selection.columns {
            // Past a value whose end is unknown, no other can be found.
            let stored = match broken.filter(|_| SystemColumn::at(column).is_none()) {
                Some(error) => Err(error),
                None => columns
                    .stored(column)
                    .inspect_err(|error| broken = Some(*error)),
            };
            let (start, is_external) = (
                expanded.len(),
                matches!(stored, Ok(Some(Varlena::External(_)))),
            );
            let append = |stored: Option<Varlena<'_>>| {
                match stored {
                    None => return Ok(Place::Null),
                    Some(_) if column == SystemColumn::Ctid.position() => {
                        expanded.extend(id.to_bytes())
                    }
                    Some(stored) => {
                        self.decoder
                            .append_datum(stored, expanded)
                            .or_else(|error| {
                                expanded.truncate(start);
                                self.decoder.rescue(stored, error, expanded)
                            })?
                    }
                }
                Ok(Place::Expanded(start..expanded.len()))
            };
            places[place] = match stored.map_err(VisitError::from).and_then(append) {
                Ok(found) => found,
                Err(error) if self.selection.rescue.salvages || is_external => {
                    self.losses
                        .push((Lost::Value(id, place), self.table.damage(id, error)));
                    Place::Null
                }
                Err(error) => return Err(self.table.damage(id, error)),
            };
        }
        self.row.id = id;
        Ok(())
    }
}
