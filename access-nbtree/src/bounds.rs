//! Turning scan keys into a stretch of the index.
//!
//! Entries are sorted column by column. So equalities on the leading columns, and then a range on one
//! more, mark out one contiguous stretch, between a start bound and an end bound. Any other key has
//! to be tested on each entry within it.
//!
//! Bounds are in the *index's* order: on a descending column, `x < 5` is where the stretch starts.

use std::cmp::Ordering;

use access_common::{Comparison, Constant, Fields, KeyColumn, ScanKey, Test};
use storage_page::PageError;

use crate::tuple::BtreeTuple;

/// One end of the stretch: values for the leading columns, with `None` for NULL.
#[derive(Clone, Debug)]
struct Bound<'k> {
    values: Vec<Option<&'k Constant>>,
    /// Whether entries equal to the values are within the stretch.
    inclusive: bool,
}

impl<'k> Bound<'k> {
    fn end_with(&mut self, value: Option<&'k Constant>, inclusive: bool) {
        self.values.push(value);
        self.inclusive = inclusive;
    }
}

/// The stretch that a search covers, and the keys that it still has to test.
#[derive(Clone, Debug)]
pub(crate) struct Bounds<'k> {
    columns: &'k [KeyColumn],
    start: Bound<'k>,
    end: Bound<'k>,
    /// In column order.
    filters: Vec<&'k ScanKey>,
    /// For compressed keys.
    scratch: Vec<u8>,
}

impl<'k> Bounds<'k> {
    pub fn new(columns: &'k [KeyColumn], keys: &'k [ScanKey]) -> Self {
        let open: Bound<'k> = Bound {
            values: Vec::new(),
            inclusive: true,
        };
        let mut bounds: Self = Self {
            columns,
            start: open.clone(),
            end: open,
            filters: keys.iter().collect(),
            scratch: Vec::new(),
        };
        bounds.filters.sort_by_key(|key| key.column);
        for (position, column) in columns
            .iter()
            .enumerate()
            .take_while(|(_, column)| column.is_ordered)
        {
            if !bounds.fix_column(position) {
                bounds.limit_column(position, column);
                break;
            }
        }
        bounds
    }

    /// Removes a filter on `column` from which `choose` gets something.
    fn take_filter<T>(
        &mut self,
        column: usize,
        choose: impl Fn(&'k Test) -> Option<T>,
    ) -> Option<T> {
        let (position, chosen) = (self.filters.iter().enumerate())
            .filter(|(_, key)| key.column == column)
            .find_map(|(position, key)| Some((position, choose(&key.test)?)))?;
        self.filters.remove(position);
        Some(chosen)
    }

    /// Adds the column to both bounds if a key gives it one value.
    fn fix_column(&mut self, column: usize) -> bool {
        let fixed: Option<Option<&Constant>> = self.take_filter(column, |test: &Test| match test {
            Test::IsNull => Some(None),
            _ => test.required_value().map(Some),
        });
        self.start.values.extend(fixed);
        self.end.values.extend(fixed);
        fixed.is_some()
    }

    /// Ends the bounds with the column's tightest limits.
    fn limit_column(&mut self, position: usize, column: &KeyColumn) {
        let least: Option<(&Constant, bool)> =
            self.take_tightest(position, Comparison::Greater, Comparison::GreaterOrEqual);
        let greatest: Option<(&Constant, bool)> =
            self.take_tightest(position, Comparison::Less, Comparison::LessOrEqual);
        let not_null: Option<()> =
            self.take_filter(position, |test| (*test == Test::IsNotNull).then_some(()));
        let excludes_null: bool = least.is_some() || greatest.is_some() || not_null.is_some();

        let (first, last) = if column.descending {
            (greatest, least)
        } else {
            (least, greatest)
        };
        let sides = [
            (&mut self.start, first, column.nulls_first),
            (&mut self.end, last, !column.nulls_first),
        ];
        for (bound, limit, is_beside_nulls) in sides {
            match limit {
                Some((constant, inclusive)) => bound.end_with(Some(constant), inclusive),
                None if excludes_null && is_beside_nulls => bound.end_with(None, false),
                None => {}
            }
        }
    }

    /// Removes the keys that limit `column` from one side, and returns the tightest of them.
    fn take_tightest(
        &mut self,
        column: usize,
        strict: Comparison,
        lenient: Comparison,
    ) -> Option<(&'k Constant, bool)> {
        let as_limit = |test: &'k Test| match test {
            Test::Compare(comparison, constant) if [strict, lenient].contains(comparison) => {
                Some((constant, *comparison))
            }
            _ => None,
        };
        let (constant, comparison) = std::iter::from_fn(|| self.take_filter(column, as_limit))
            .reduce(|kept, other| {
                // If the other limit's own value passes the kept test, the other is at least as tight.
                let passes: bool = kept
                    .0
                    .compared_with(&other.0.datum)
                    .is_ok_and(|ordering| kept.1.admits(ordering));
                if passes { other } else { kept }
            })?;
        Some((constant, comparison == lenient))
    }

    #[inline]
    pub fn is_before_start(&mut self, tuple: BtreeTuple<'_>) -> Result<bool, PageError> {
        let ordering: Ordering = compare(tuple, &self.start, self.columns, &mut self.scratch)?;
        Ok(ordering.is_lt() || (ordering.is_eq() && !self.start.inclusive))
    }

    #[inline]
    pub fn is_past_end(&mut self, tuple: BtreeTuple<'_>) -> Result<bool, PageError> {
        let ordering: Ordering = compare(tuple, &self.end, self.columns, &mut self.scratch)?;
        Ok(ordering.is_gt() || (ordering.is_eq() && !self.end.inclusive))
    }

    #[inline]
    pub fn has_filters(&self) -> bool {
        !self.filters.is_empty()
    }

    /// Whether an entry within the stretch passes the other keys.
    #[inline]
    pub fn passes_filters(&mut self, tuple: BtreeTuple<'_>) -> Result<bool, PageError> {
        Ok(self.filters.is_empty() || self.test_filters(tuple)?)
    }

    /// Kept out of a leaf's loop, which mostly has no filters and needs its registers.
    #[inline(never)]
    fn test_filters(&mut self, tuple: BtreeTuple<'_>) -> Result<bool, PageError> {
        let mut fields: Fields<'_> = tuple.fields();
        for same_column in self
            .filters
            .chunk_by(|left, right| left.column == right.column)
        {
            let column: usize = same_column[0].column;
            while fields.position() < column {
                fields.next_field(self.columns[fields.position()].layout)?;
            }
            let datum: Option<&[u8]> =
                fields.next_datum(self.columns[column].layout, &mut self.scratch)?;
            for key in same_column {
                if !key.test.passes(datum)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

/// Where `tuple` lies relative to `bound`, in the index's order and on the bound's columns only.
fn compare(
    tuple: BtreeTuple<'_>,
    bound: &Bound<'_>,
    columns: &[KeyColumn],
    scratch: &mut Vec<u8>,
) -> Result<Ordering, PageError> {
    let mut fields: Fields<'_> = tuple.fields();
    for (value, column) in bound.values.iter().zip(columns) {
        if tuple.kept_columns() == Some(fields.position()) {
            // A column that a pivot has dropped counts as less than everything.
            return Ok(Ordering::Less);
        }
        let ordering: Ordering = match (fields.next_datum(column.layout, scratch)?, value) {
            (Some(datum), Some(value)) if column.descending => {
                value.compared_with(datum)?.reverse()
            }
            (Some(datum), Some(value)) => value.compared_with(datum)?,
            (datum, value) if column.nulls_first => datum.is_some().cmp(&value.is_some()),
            (datum, value) => datum.is_none().cmp(&value.is_none()),
        };
        if ordering.is_ne() {
            return Ok(ordering);
        }
    }
    Ok(Ordering::Equal)
}
