//! The order of a B-tree's tuples.
//!
//! Entries sort by their columns and then by their rows, so no two are equal and each has one place.
//! What a pivot has dropped counts as less than everything. A page holds the keys that are greater
//! than its downlink, up to and including its high key.

use std::cmp::Ordering;
use std::ops::Range;

use access_common::write::{IndexValues, form_index_tuple};
use access_common::{Error, Fields, partition_point};
use smallvec::SmallVec;
use storage_page::{BlockNumber, ItemNumber, PageError, TupleId};
use types::{Layout, Type, Varlena};

use crate::form::{ENTRY_BYTES_MAX, make_pivot};
use crate::page::Node;
use crate::tuple::BtreeTuple;

/// Items are numbered from 1, so no row has this address or a lower one.
pub(super) const BEFORE_ALL_ROWS: TupleId = TupleId {
    block: BlockNumber(0),
    item: ItemNumber(0),
};

/// Evenly spread integers are found in fewer guesses than this. Others are left to a binary search.
const GUESSES_MAX: usize = 6;

/// What an entry of one integer takes.
pub(super) const INTEGER_ENTRY_BYTES: usize = 16;

/// How many of those a leaf mostly has.
const INTEGERS_PER_LEAF: Range<i64> = 150..408;

/// The datums of a tuple.
pub(super) type Values<'a> = SmallVec<[Option<&'a [u8]>; 8]>;

/// A place in the order: an entry's, or with parts missing a pivot's.
#[derive(Clone, Copy, Debug)]
pub(super) struct Key<'a> {
    pub values: &'a IndexValues<'a>,
    pub row: Option<TupleId>,
}

/// About the least and the greatest integer on a page, as far as the pages above have shown them. Only a search's speed
/// depends on it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    bounds: [Option<i64>; 2],
    wanted: i64,
}

impl Span {
    /// The wanted key's place among a leaf's entries, if that seems to have every integer between its bounds.
    #[inline]
    pub fn place_among_consecutive(self) -> Option<usize> {
        let (least, end) = (self.bounds[0]?, self.bounds[1]?);
        let place = usize::try_from(self.wanted.checked_sub(least)?).ok()?;
        (self.wanted <= end && INTEGERS_PER_LEAF.contains(&end.checked_sub(least)?))
            .then_some(place)
    }
}

#[derive(Debug)]
struct Column {
    column_type: Type,
    layout: Layout,
    is_descending: bool,
}

impl Column {
    #[inline(always)]
    fn read<'a>(&self, fields: &mut Fields<'a>) -> Result<Option<&'a [u8]>, PageError> {
        match fields.next_field(self.layout)? {
            None => Ok(None),
            Some(Varlena::Plain(datum)) => Ok(Some(datum)),
            Some(_) => Err(PageError::Content("a key is compressed or out of line")),
        }
    }

    #[inline(always)]
    fn compare(&self, left: Option<&[u8]>, right: Option<&[u8]>) -> Result<Ordering, PageError> {
        let ordering = match (left, right) {
            (Some(left), Some(right)) => self.column_type.compare(left, right)?,
            _ => left.is_none().cmp(&right.is_none()),
        };
        Ok(if self.is_descending {
            ordering.reverse()
        } else {
            ordering
        })
    }
}

/// The key columns of an index.
#[derive(Debug)]
pub(super) struct Columns {
    columns: Vec<Column>,
    /// Whether equal keys have equal bytes, and so may share a posting tuple.
    pub is_equal_image: bool,
}

impl Columns {
    pub fn new(types: Vec<Type>, descending: &[usize]) -> Self {
        let column = |(position, column_type): (usize, Type)| Column {
            is_descending: descending.contains(&position),
            layout: column_type.layout(),
            column_type,
        };
        Self {
            is_equal_image: types.iter().all(Type::is_equal_image),
            columns: types.into_iter().enumerate().map(column).collect(),
        }
    }

    #[inline]
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.columns.iter().map(|column| &column.column_type)
    }

    /// Whether the first column sorts from the greatest down.
    #[inline]
    pub fn starts_descending(&self) -> bool {
        self.columns
            .first()
            .is_some_and(|column| column.is_descending)
    }

    /// The first of `indexes` whose tuple is not less than `key`, or else their end. `span` is that of `node`, and
    /// becomes that of the child before the result.
    #[inline]
    pub fn first_not_below(
        &self,
        node: Node<'_>,
        indexes: Range<usize>,
        key: Key<'_>,
        span: &mut Span,
    ) -> Result<usize, PageError> {
        let wanted = key
            .values
            .first()
            .copied()
            .flatten()
            .filter(|_| !self.starts_descending());
        match (self.types().next(), wanted) {
            (Some(Type::Int8 | Type::Timestamp | Type::TimestampTz), Some(datum))
                if let Ok(word) = datum.try_into() =>
            {
                self.search_integers(node, indexes, (key, span), word, i64::from_le_bytes)
            }
            (Some(Type::Int4 | Type::Date), Some(datum)) if let Ok(word) = datum.try_into() => {
                self.search_integers(node, indexes, (key, span), word, i32::from_le_bytes)
            }
            _ => partition_point(indexes, |index| {
                Ok(self.compare(node.tuple(index)?, key)?.is_lt())
            }),
        }
    }

    /// The same where the first column is an integer, which mostly decides by itself.
    #[inline]
    fn search_integers<const N: usize, Number: Into<i64>>(
        &self,
        node: Node<'_>,
        Range { mut start, mut end }: Range<usize>,
        (key, span): (Key<'_>, &mut Span),
        wanted: [u8; N],
        read: impl Fn([u8; N]) -> Number,
    ) -> Result<usize, PageError> {
        let (wanted, number_of) = (read(wanted).into(), |tuple: BtreeTuple<'_>| {
            tuple.leading_word().map(|it| read(it).into())
        });
        let bound = |side: usize, index| match span.bounds[side] {
            Some(number) => Ok::<_, PageError>(Some(number)),
            None => node.tuple(index).map(number_of),
        };
        // Each step waits for memory. Integer keys are mostly spread evenly, so the first ones go to the likely place.
        let (mut guesses, mut next, mut density) = (0, start.midpoint(end), 0.0);
        let entries_from =
            |number: i64, density: f64| ((wanted as f64 - number as f64) * density) as isize;
        if end > start + GUESSES_MAX
            && let (Some(first), Some(last)) = (bound(0, start)?, bound(1, end - 1)?)
        {
            (guesses, density) = (
                GUESSES_MAX,
                (end - start) as f64 / (last as f64 - first as f64),
            );
            next = start
                .saturating_add_signed(entries_from(first, density))
                .min(end);
            (next.saturating_sub(1)..next + 2).for_each(|near| node.prefetch(near));
        }
        span.wanted = wanted;
        while start < end {
            let probe = next.clamp(start, end - 1);
            if guesses == 0 {
                node.prefetch(start.midpoint(probe));
                node.prefetch(probe.midpoint(end));
            }
            let tuple = node.tuple(probe)?;
            let own = number_of(tuple);
            let is_below = match own {
                Some(own) if own != wanted => own < wanted,
                _ => self.compare(tuple, key)?.is_lt(),
            };
            span.bounds[usize::from(!is_below)] = own;
            (start, end) =
                std::hint::select_unpredictable(is_below, (probe + 1, end), (start, probe));
            guesses = guesses.saturating_sub(1);
            next = match own.filter(|_| guesses > 0) {
                Some(own) => probe.saturating_add_signed(entries_from(own, density)),
                None => start.midpoint(end),
            };
        }
        Ok(start)
    }

    /// Replaces `out` with a leaf's tuple for one row.
    #[inline]
    pub fn form_entry(
        &self,
        values: &IndexValues<'_>,
        row: TupleId,
        out: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let layouts = self.columns.iter().map(|column| column.layout);
        form_index_tuple(layouts, values, row, ENTRY_BYTES_MAX, out)
    }

    /// The datums of the columns that `tuple` has kept.
    pub fn values<'a>(&self, tuple: BtreeTuple<'a>) -> Result<Values<'a>, PageError> {
        let mut fields: Fields<'a> = tuple.fields();
        (self.columns.iter())
            .take(tuple.kept_columns().unwrap_or(usize::MAX))
            .map(|column| column.read(&mut fields))
            .collect()
    }

    /// Where `tuple` lies relative to `key`.
    #[inline]
    pub fn compare(&self, tuple: BtreeTuple<'_>, key: Key<'_>) -> Result<Ordering, PageError> {
        match self.compare_values(tuple, key.values)? {
            Ordering::Equal => Ok(tuple.first_row()?.cmp(&key.row)),
            unequal => Ok(unequal),
        }
    }

    /// The same without regard to rows.
    #[inline]
    pub fn compare_values(
        &self,
        tuple: BtreeTuple<'_>,
        values: &IndexValues<'_>,
    ) -> Result<Ordering, PageError> {
        let kept: usize = tuple.kept_columns().unwrap_or(self.columns.len());
        let mut fields: Fields<'_> = tuple.fields();
        for (column, &value) in self.columns.iter().zip(values).take(kept) {
            let ordering: Ordering = column.compare(column.read(&mut fields)?, value)?;
            if ordering.is_ne() {
                return Ok(ordering);
            }
        }
        Ok(kept.cmp(&values.len()))
    }

    /// The first column in which two tuples of a leaf differ, and how.
    #[inline]
    pub fn first_difference(
        &self,
        left: BtreeTuple<'_>,
        right: BtreeTuple<'_>,
    ) -> Result<Option<(usize, Ordering)>, PageError> {
        let (mut left, mut right): (Fields<'_>, Fields<'_>) = (left.fields(), right.fields());
        for (position, column) in self.columns.iter().enumerate() {
            let ordering: Ordering =
                column.compare(column.read(&mut left)?, column.read(&mut right)?)?;
            if ordering.is_ne() {
                return Ok(Some((position, ordering)));
            }
        }
        Ok(None)
    }

    /// The pivot with the fewest columns that separates two neighbours on a leaf.
    pub fn separator(
        &self,
        left: BtreeTuple<'_>,
        right: BtreeTuple<'_>,
    ) -> Result<Vec<u8>, PageError> {
        let mut values: Values<'_> = self.values(right)?;
        let mut row: Option<TupleId> = None;
        match self.first_difference(left, right)? {
            Some((position, _)) => values.truncate(position + 1),
            None => row = left.rows()?.last().copied().map(TupleId::from_bytes),
        }
        let mut pivot: Vec<u8> = Vec::new();
        (self.form_entry(&values, BEFORE_ALL_ROWS, &mut pivot))
            .map_err(|_| PageError::Content("a key is larger than a B-tree allows"))?;
        make_pivot(&mut pivot, values.len(), row);
        Ok(pivot)
    }
}
