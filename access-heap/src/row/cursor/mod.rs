//! The cursor, which lends one row at a time.
//!
//! It copies a page's wanted tuples into a buffer that it reuses, so no lock is held while the caller
//! has a row. Counts and sums return only at the end, and so work on the page itself.

mod point;
mod rescuing;

use std::ops::Range;

use access_common::{Direction, Error, VisitError};
use storage_page::{PageError, TupleId};
use storage_readstream::ResourceOwner;
use types::{Sum, Varlena};

use super::decoder::{Columns, Decoder, SoleColumn};
use super::filter::{Filter, IntegerColumn};
use super::totals::Totals;
use super::{Loss, Selection, SystemColumn, Table};
use crate::scan::Reached;
use crate::{HeapTuple, Scan};
pub use point::Fetched;

/// The wanted tuples of the scan's current page.
#[derive(Default)]
struct Batch {
    /// Where each lies in [`Row::tuples`].
    tuples: Vec<(TupleId, Range<usize>)>,
    /// The tuple last returned; `None` before the first, whichever way the scan moves.
    current: Option<usize>,
}

impl Batch {
    fn clear(&mut self) {
        self.tuples.clear();
        self.current = None;
    }

    #[inline]
    fn step(&mut self, direction: Direction) -> Option<usize> {
        let next: usize = match direction {
            Direction::Forward => self.current.map_or(0, |current| current + 1),
            Direction::Backward => self.current.unwrap_or(self.tuples.len()).checked_sub(1)?,
        };
        self.current = Some(next).filter(|&next| next < self.tuples.len());
        self.current
    }
}

/// Where a datum of the current row is.
#[derive(Clone, Debug)]
enum Place {
    Null,
    InTuple(Range<usize>),
    Expanded(Range<usize>),
}

/// The selected columns of one row, detoasted. It lives until the cursor moves.
#[derive(Clone, Debug)]
pub struct Row {
    id: TupleId,
    datums: Vec<Place>,
    /// The batch's tuples, this row's among them.
    tuples: Vec<u8>,
    /// This row's datums that its tuple does not hold as they are.
    expanded: Vec<u8>,
}

impl Row {
    /// Where the row's tuple is.
    #[inline]
    pub fn tuple_id(&self) -> TupleId {
        self.id
    }

    /// The datum of the selected column at `position`, or `None` if it is NULL.
    ///
    /// # Panics
    ///
    /// If fewer columns were selected.
    #[inline]
    pub fn datum(&self, position: usize) -> Option<&[u8]> {
        match self.datums[position].clone() {
            Place::Null => None,
            Place::InTuple(range) => Some(&self.tuples[range]),
            Place::Expanded(range) => Some(&self.expanded[range]),
        }
    }
}

/// Reads the rows that a [`Scan`] reaches and a [`Selection`] wants. Nothing is allocated per row,
/// except to fetch out-of-line values.
pub struct Cursor<'a> {
    table: &'a Table,
    selection: &'a Selection,
    scan: Scan<'a>,
    decoder: Decoder<'a>,
    filter: Filter<'a>,
    batch: Batch,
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
            batch: Batch::default(),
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
            |page, items, visibility| {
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
            |page, items, visibility| {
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
        let batch: &mut Batch = &mut self.batch;
        batch.clear();
        self.row.datums.fill(Place::Null);
        let bytes: &mut Vec<u8> = &mut self.row.tuples;
        bytes.clear();
        self.scan
            .next_page(|id: TupleId, tuple: HeapTuple<'_>, reached: Reached| {
                if self.filter.passes(&mut self.decoder, tuple, reached)? {
                    let start: usize = bytes.len();
                    bytes.extend_from_slice(tuple.bytes());
                    batch.tuples.push((id, start..bytes.len()));
                }
                Ok(())
            })
    }

    #[inline]
    fn load_row(&mut self, position: usize) -> Result<(), VisitError> {
        let (id, range) = self.batch.tuples[position].clone();
        self.row
            .load(id, range, self.table, self.selection, &mut self.decoder)
    }
}

impl Row {
    fn new(selection: &Selection) -> Self {
        Self {
            id: TupleId::from_bytes([0; TupleId::SIZE]),
            tuples: Vec::new(),
            expanded: Vec::new(),
            datums: vec![Place::Null; selection.columns.len()],
        }
    }

    /// Finds the columns of the tuple that lies at `range` of its bytes.
    #[inline]
    fn load(
        &mut self,
        id: TupleId,
        range: Range<usize>,
        table: &Table,
        selection: &Selection,
        decoder: &mut Decoder<'_>,
    ) -> Result<(), VisitError> {
        let Row {
            id: row_id,
            datums,
            tuples,
            expanded,
        } = self;
        let tuple: HeapTuple<'_> = HeapTuple::parse(&tuples[range]).expect("it parsed on its page");
        *row_id = id;
        expanded.clear();
        let mut columns: Columns<'_> = Columns::new(&table.attributes, tuple);
        for &(column, position) in &selection.columns {
            datums[position] = match columns.stored(column)? {
                None => Place::Null,
                // The default of a column that was added later is plain too, but lies elsewhere.
                Some(Varlena::Plain(datum)) if column < tuple.column_count() => {
                    let start: usize = datum.as_ptr().addr() - tuples.as_ptr().addr();
                    Place::InTuple(start..start + datum.len())
                }
                Some(stored) => {
                    let start: usize = expanded.len();
                    match column == SystemColumn::Ctid.position() {
                        true => expanded.extend(id.to_bytes()),
                        false => decoder.append_datum(stored, expanded)?,
                    }
                    Place::Expanded(start..expanded.len())
                }
            };
        }
        Ok(())
    }
}
