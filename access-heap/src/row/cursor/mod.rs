//! The cursor, which lends one row at a time.
//!
//! It copies a page's wanted tuples into a buffer that it reuses, so no lock is held while the caller
//! has a row. Counts and sums return only at the end, and so work on the page itself.

mod batch;
mod point;
mod rescuing;
mod row;

use std::cell::RefCell;

use access_common::{Direction, Error, PageItems, VisitError};
use storage_page::{PageError, TupleId};
use storage_readstream::ResourceOwner;
use types::Sum;

use super::decoder::{Decoder, SoleColumn};
use super::filter::{Filter, IntegerColumn};
use super::totals::Totals;
use super::{Loss, Selection, Table};
use crate::scan::Reached;
use crate::{HeapTuple, Scan};
use batch::Batch;
pub use point::Fetched;
pub use row::{Datums, Row};

/// Reads the rows that a [`Scan`] reaches and a [`Selection`] wants. Nothing is allocated per row,
/// except to fetch out-of-line values.
pub struct Cursor<'a> {
    table: &'a Table,
    selection: &'a Selection,
    scan: Scan<'a>,
    decoder: Decoder<'a>,
    filter: Filter<'a>,
    batch: Batch<'a>,
    row: Row,
    losses: Vec<Loss>,
}

impl Table {
    /// A cursor before the first row of `scan`, which must be a scan of this table's heap.
    ///
    /// # Panics
    ///
    /// The cursor may, if `selection` names a column that the table lacks.
    pub fn cursor<'a>(
        &'a self,
        owner: &'a ResourceOwner,
        scan: Scan<'a>,
        selection: &'a Selection,
    ) -> Cursor<'a> {
        Cursor {
            table: self,
            selection,
            scan,
            decoder: Decoder::new(self, owner),
            filter: Filter::new(selection, &self.attributes),
            batch: Batch::new(&self.attributes, selection),
            losses: Vec::new(),
            row: Row::new(selection),
        }
    }

    /// An error that places `page_error`, such as a value that does not decode, in the tuple at `id`.
    #[cold]
    pub fn damage(&self, id: TupleId, page_error: impl Into<VisitError>) -> Error {
        page_error.into().placed(|page_error: PageError| {
            let page_error: PageError = match page_error {
                PageError::Content(problem) => PageError::Item {
                    item: id.item,
                    problem,
                },
                page_error => page_error,
            };
            self.heap.file().file().damage(id.block, page_error)
        })
    }
}

impl Cursor<'_> {
    /// The next row, or `None` at the end.
    #[inline]
    pub fn next_row(&mut self) -> Result<Option<&Row>, Error> {
        Ok(self.advance()?.then_some(&self.row))
    }

    /// Moves to the next row, and says whether there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool, Error> {
        if self.selection.rescue.is_on() {
            return self.advance_rescuing();
        }
        loop {
            if let Some(position) = self.batch.step(self.scan.direction()) {
                self.load_row(position)
                    .map_err(|page_error: VisitError| self.table.damage(self.row.id, page_error))?;
                return Ok(true);
            }
            if !self.load_batch().inspect_err(|_| self.batch.clear())? {
                return Ok(false);
            }
        }
    }

    /// Moves to the next row if that takes no work, as for most on a page, and says whether it has. It cannot fail.
    #[inline(always)]
    pub fn advance_within_page(&mut self) -> bool {
        if self.scan.direction() == Direction::Forward
            && let Some(next) = self.batch.step_to_split()
        {
            self.row.move_to(next, self.batch.tuples[next].0);
            return true;
        }
        false
    }

    /// The current row, and at most `limit` of those that [`Self::advance_within_page`] would go on to. It moves to the last.
    #[inline(always)]
    pub fn take_within_page(&mut self, limit: usize) -> impl ExactSizeIterator<Item = Datums<'_>> {
        let is_forward = self.scan.direction() == Direction::Forward;
        let numbers = self
            .batch
            .step_over_split(if is_forward { limit } else { 0 });
        let (tuples, first_place) = (&self.batch.tuples[numbers.clone()], self.row.first_place);
        if let [_, .., (id, _)] = tuples {
            self.row.move_to(numbers.end - 1, *id);
        }
        self.row.datums_of(tuples, first_place)
    }

    /// The row that [`Self::advance`] has just moved to.
    #[inline]
    pub fn row(&self) -> &Row {
        &self.row
    }

    /// Turns a sequential scan round, so that the next row is the one before the current. Returns
    /// false, changing nothing, for other scans.
    pub fn reverse(&mut self) -> bool {
        self.scan
            .as_sequential()
            .map(|scan| scan.reverse())
            .is_some()
    }

    /// Starts a sequential scan over. Returns false, changing nothing, for other scans.
    pub fn rewind(&mut self) -> bool {
        let Some(scan) = self.scan.as_sequential() else {
            return false;
        };
        scan.rewind();
        self.batch.clear();
        true
    }

    /// Counts the rows of the pages that the cursor has not reached.
    pub fn count(mut self) -> Result<u64, Error> {
        if self.selection.keys.is_empty()
            && let Some(count) = self.scan.count_quickly()?
        {
            return Ok(count);
        }
        let (mut count, mut totals) = (0, Totals::default());
        while self.scan.offer_next_page(
            |(_, page), items, visibility| {
                totals.add_page((page, items, visibility), &self.filter, None)
            },
            #[inline(always)]
            |_, tuple: HeapTuple<'_>, reached: Reached| {
                count += u64::from(self.filter.passes(&mut self.decoder, tuple, reached)?);
                Ok(())
            },
        )? {}
        Ok(count + totals.rows)
    }

    /// Adds one column of those rows to `sum`, which must be for its type. Within a
    /// page of a backward scan, they still come in ascending order.
    pub fn sum(mut self, column: usize, sum: &mut Sum) -> Result<(), Error> {
        let integer =
            IntegerColumn::new(&self.table.attributes, column).filter(|_| sum.is_of_integers());
        let (column, mut totals) = (
            SoleColumn::new(&self.table.attributes, column),
            Totals::default(),
        );
        while self.scan.offer_next_page(
            |(_, page), items, visibility| {
                integer.is_some()
                    && totals.add_page((page, items, visibility), &self.filter, integer)
            },
            #[inline(always)]
            |_, tuple: HeapTuple<'_>, reached: Reached| {
                if self.filter.passes(&mut self.decoder, tuple, reached)?
                    && let Some(stored) = column.stored(tuple)?
                {
                    sum.add(self.decoder.datum(stored)?)?;
                }
                Ok(())
            },
        )? {}
        if totals.rows > 0 {
            sum.add_integers(totals.sum);
        }
        Ok(())
    }

    fn load_batch(&mut self) -> Result<bool, Error> {
        self.batch.clear();
        self.row.clear();
        let takes_all = self.selection.keys.is_empty();
        let filled = RefCell::new((&mut self.batch, &mut self.row));
        self.scan.offer_next_page(
            |page, items, visibility| {
                let (batch, row) = &mut *filled.borrow_mut();
                if !takes_all || !matches!(items, PageItems::All) {
                    return false;
                }
                let is_sound = batch.fill(row, page, visibility).is_some();
                if !is_sound {
                    batch.clear();
                }
                is_sound
            },
            |id: TupleId, tuple: HeapTuple<'_>, reached: Reached| {
                if self.filter.passes(&mut self.decoder, tuple, reached)? {
                    let (batch, row) = &mut *filled.borrow_mut();
                    batch.push(row, id, tuple);
                }
                Ok(())
            },
        )
    }

    #[inline]
    fn load_row(&mut self, position: usize) -> Result<(), VisitError> {
        let (id, range) = self.batch.tuples[position].clone();
        self.row.move_to(position, id);
        match position < self.batch.split {
            true => Ok(()),
            false => self
                .row
                .load(range, self.table, self.selection, &mut self.decoder),
        }
    }
}
