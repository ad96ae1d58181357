//! Testing a tuple against scan keys.
//!
//! Most conditions compare integers that lie at the same place in every tuple. Those become ranges, which take a few
//! instructions each. Any other condition, and any tuple with a NULL, takes the walk along its columns.

use std::ops::RangeInclusive;

use access_common::{Comparison, ScanKey, Test, VisitError};
use types::Type;

use super::decoder::{Decoder, fixed_place};
use super::{Attribute, Selection};
use crate::HeapTuple;
use crate::scan::Reached;

/// The values that pass one key.
#[derive(Debug)]
struct IntegerRange {
    offset: usize,
    is_wide: bool,
    values: RangeInclusive<i64>,
}

impl IntegerRange {
    fn new(key: &ScanKey, attributes: &[Attribute]) -> Option<Self> {
        let Test::Compare(comparison, constant) = &key.test else {
            return None;
        };
        let place = fixed_place(attributes, key.column)
            .filter(|place| place.len() == constant.datum.len())?;
        let (is_wide, value) = match constant.value_type {
            Type::Int4 | Type::Date => (
                false,
                i32::from_le_bytes(*constant.datum.first_chunk()?).into(),
            ),
            Type::Int8 | Type::Time | Type::Timestamp | Type::TimestampTz => {
                (true, i64::from_le_bytes(*constant.datum.first_chunk()?))
            }
            _ => return None,
        };
        let values = match comparison {
            Comparison::Less => i64::MIN..=value.checked_sub(1)?,
            Comparison::LessOrEqual => i64::MIN..=value,
            Comparison::Equal => value..=value,
            Comparison::GreaterOrEqual => value..=i64::MAX,
            Comparison::Greater => value.checked_add(1)?..=i64::MAX,
            _ => return None,
        };
        Some(Self {
            offset: place.start,
            is_wide,
            values,
        })
    }

    /// `None` if `data` ends before the column.
    #[inline(always)]
    fn admits(&self, data: &[u8]) -> Option<bool> {
        let datum = data.get(self.offset..)?;
        let value = match self.is_wide {
            true => i64::from_le_bytes(*datum.first_chunk()?),
            false => i32::from_le_bytes(*datum.first_chunk()?).into(),
        };
        Some((*self.values.start() <= value) & (value <= *self.values.end()))
    }
}

/// Some keys, in column order.
struct Keys<'a> {
    all: &'a [ScanKey],
    /// One for each, or none.
    ranges: Vec<IntegerRange>,
    last_column: usize,
}

impl<'a> Keys<'a> {
    fn new(all: &'a [ScanKey], attributes: &[Attribute]) -> Self {
        let ranges: Option<_> = all
            .iter()
            .map(|key| IntegerRange::new(key, attributes))
            .collect();
        Self {
            all,
            ranges: ranges.unwrap_or_default(),
            last_column: all.last().map_or(0, |key| key.column),
        }
    }

    #[inline(always)]
    fn test_ranges(&self, tuple: HeapTuple<'_>) -> Option<bool> {
        let data = tuple
            .gapless_data()
            .filter(|_| self.last_column < tuple.column_count())?;
        let (first, others) = self.ranges.split_first()?;
        others
            .iter()
            .try_fold(first.admits(data)?, |passes, range| {
                Some(passes & range.admits(data)?)
            })
    }
}

/// The keys of a [`Selection`], ready for one table.
pub(super) struct Filter<'a> {
    by_page: Keys<'a>,
    by_index: Keys<'a>,
}

impl<'a> Filter<'a> {
    pub fn new(selection: &'a Selection, attributes: &[Attribute]) -> Self {
        Self {
            by_page: Keys::new(&selection.keys, attributes),
            by_index: Keys::new(&selection.keys_after_index, attributes),
        }
    }

    #[inline(always)]
    pub fn passes(
        &self,
        decoder: &mut Decoder<'_>,
        tuple: HeapTuple<'_>,
        reached: Reached,
    ) -> Result<bool, VisitError> {
        let keys = match reached {
            Reached::ByIndex => &self.by_index,
            Reached::ByPage => &self.by_page,
        };
        if keys.all.is_empty() {
            return Ok(true);
        }
        match keys.test_ranges(tuple) {
            Some(passes) => Ok(passes),
            None => decoder.passes(tuple, keys.all),
        }
    }
}
