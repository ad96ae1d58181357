//! The row that a cursor lends.

use std::ops::Range;

use access_common::VisitError;
use storage_page::TupleId;
use types::Varlena;

use crate::row::decoder::{Columns, Decoder};
use crate::{HeapTuple, Selection, SystemColumn, Table};

/// Where a datum is.
#[derive(Clone, Debug)]
pub(super) enum Place {
    Null,
    InTuple(Range<usize>),
    Expanded(Range<usize>),
}

impl Place {
    /// That of `datum` within a tuple's data, which begins at `data`.
    #[inline(always)]
    pub fn in_data(data: usize, datum: Option<Range<usize>>) -> Self {
        datum.map_or(Self::Null, |it| {
            Self::InTuple(data + it.start..data + it.end)
        })
    }
}

/// What a [`Row`] holds, in a form that a loop can keep in registers.
#[derive(Clone, Copy, Debug)]
pub struct Datums<'a> {
    /// Where the row's tuple is.
    pub id: TupleId,
    places: &'a [Place],
    tuples: &'a [u8],
    expanded: &'a [u8],
}

impl<'a> Datums<'a> {
    /// See [`Row::datum`].
    #[inline(always)]
    pub fn get(self, position: usize) -> Option<&'a [u8]> {
        match self
            .places
            .get(position)
            .expect("the row has such a column")
            .clone()
        {
            Place::Null => None,
            Place::InTuple(range) => Some(&self.tuples[range]),
            Place::Expanded(range) => Some(&self.expanded[range]),
        }
    }
}

/// The selected columns of one row, detoasted. It lives until the cursor moves.
#[derive(Clone, Debug)]
pub struct Row {
    pub(super) id: TupleId,
    /// The tuples of its page that the scan wants, its own among them.
    pub(super) tuples: Vec<u8>,
    /// For each of those, one for each selected column.
    pub(super) places: Vec<Place>,
    pub(super) width: usize,
    /// Where its own begin.
    pub(super) first_place: usize,
    /// Its datums that its tuple does not hold as they are.
    pub(super) expanded: Vec<u8>,
}

impl Row {
    pub(super) fn new(selection: &Selection) -> Self {
        Self {
            id: TupleId::from_bytes([0; TupleId::SIZE]),
            tuples: Vec::new(),
            places: vec![Place::Null; selection.columns.len()],
            width: selection.columns.len(),
            first_place: 0,
            expanded: Vec::new(),
        }
    }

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
        self.datums().get(position)
    }

    /// All its datums.
    #[inline(always)]
    pub fn datums(&self) -> Datums<'_> {
        Datums {
            id: self.id,
            places: &self.places[self.first_place..][..self.width],
            tuples: &self.tuples,
            expanded: &self.expanded,
        }
    }

    /// Those of `tuples`, whose places follow each other from `first_place` on.
    #[inline(always)]
    pub(super) fn datums_of<'a>(
        &'a self,
        tuples: &'a [(TupleId, Range<usize>)],
        first_place: usize,
    ) -> impl ExactSizeIterator<Item = Datums<'a>> {
        let (any, width, mut places) = (self.datums(), self.width, &self.places[first_place..]);
        tuples.iter().map(move |&(id, _)| {
            let own;
            (own, places) = places.split_at(width);
            Datums {
                id,
                places: own,
                ..any
            }
        })
    }

    /// Makes room for the places of so many tuples.
    #[inline(always)]
    pub(super) fn reserve(&mut self, tuples: usize) {
        if self.places.len() < tuples * self.width {
            self.places.resize(tuples * self.width, Place::Null);
        }
    }

    /// Becomes the row of the tuple with this number among [`Self::tuples`].
    #[inline(always)]
    pub(super) fn move_to(&mut self, number: usize, id: TupleId) {
        (self.id, self.first_place) = (id, number * self.width);
    }

    /// Has only NULLs, until it moves.
    #[inline]
    pub(super) fn clear(&mut self) {
        self.tuples.clear();
        self.first_place = 0;
        self.places[..self.width].fill(Place::Null);
    }

    /// Finds its columns in the tuple at `range` of its bytes, however they are stored.
    #[inline(never)]
    pub(super) fn load(
        &mut self,
        range: Range<usize>,
        table: &Table,
        selection: &Selection,
        decoder: &mut Decoder<'_>,
    ) -> Result<(), VisitError> {
        let Row {
            places,
            first_place,
            tuples,
            expanded,
            ..
        } = self;
        let tuple: HeapTuple<'_> = HeapTuple::parse(&tuples[range]).expect("it parsed on its page");
        expanded.clear();
        let mut columns: Columns<'_> = Columns::new(&table.attributes, tuple);
        for &(column, position) in &selection.columns {
            places[*first_place + position] = match columns.stored(column)? {
                None => Place::Null,
                // The default of a column that was added later is plain too, but lies elsewhere.
                Some(Varlena::Plain(datum)) if column < tuple.column_count() => {
                    let start: usize = datum.as_ptr().addr() - tuples.as_ptr().addr();
                    Place::InTuple(start..start + datum.len())
                }
                Some(stored) => {
                    let start: usize = expanded.len();
                    match column == SystemColumn::Ctid.position() {
                        true => expanded.extend(self.id.to_bytes()),
                        false => decoder.append_datum(stored, expanded)?,
                    }
                    Place::Expanded(start..expanded.len())
                }
            };
        }
        Ok(())
    }
}
