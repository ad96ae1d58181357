//! Testing a tuple against scan keys.
//!
//! Most conditions compare integers that lie at the same place in every tuple. Those become ranges, which take a few
//! instructions each. Any other condition, and any tuple with a NULL, takes the walk along its columns.

use access_common::{Comparison, ScanKey, Test, VisitError};
use types::Type;

use super::decoder::{Decoder, fixed_place};
use super::{Attribute, Selection};
use crate::HeapTuple;
use crate::scan::Reached;

/// An `int4` or an `int8` at a fixed place.
#[derive(Clone, Copy, Debug)]
pub(super) struct IntegerColumn {
    position: usize,
    offset: usize,
    is_wide: bool,
}

impl IntegerColumn {
    /// The caller knows that it holds an integer.
    pub fn new(attributes: &[Attribute], position: usize) -> Option<Self> {
        let place =
            fixed_place(attributes, position).filter(|place| matches!(place.len(), 4 | 8))?;
        Some(Self {
            position,
            offset: place.start,
            is_wide: place.len() == 8,
        })
    }

    /// `None` unless the tuple has it there.
    #[inline(always)]
    pub fn read(self, tuple: HeapTuple<'_>) -> Option<i64> {
        let datum = tuple
            .gapless_data()
            .filter(|_| self.position < tuple.column_count())?
            .get(self.offset..)?;
        Some(match self.is_wide {
            true => i64::from_le_bytes(*datum.first_chunk()?),
            false => i32::from_le_bytes(*datum.first_chunk()?).into(),
        })
    }
}

/// The values that pass one key.
#[derive(Clone, Copy, Debug)]
pub(super) struct IntegerRange {
    column: IntegerColumn,
    least: i64,
    /// The greatest, less the least.
    span: u64,
}

impl IntegerRange {
    fn new(key: &ScanKey, attributes: &[Attribute]) -> Option<Self> {
        let Test::Compare(comparison, constant) = &key.test else {
            return None;
        };
        let column = IntegerColumn::new(attributes, key.column)?;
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
        let (least, span) = (*values.start(), values.end().abs_diff(*values.start()));
        (is_wide == column.is_wide).then_some(Self {
            column,
            least,
            span,
        })
    }

    /// `None` unless the tuple has the column in its place.
    #[inline(always)]
    pub fn admits(self, tuple: HeapTuple<'_>) -> Option<bool> {
        Some(
            self.column
                .read(tuple)?
                .wrapping_sub(self.least)
                .cast_unsigned()
                <= self.span,
        )
    }
}

/// Some keys, in column order.
struct Keys<'a> {
    all: &'a [ScanKey],
    /// One for each, if each can be one.
    ranges: Option<Vec<IntegerRange>>,
}

impl<'a> Keys<'a> {
    fn new(all: &'a [ScanKey], attributes: &[Attribute]) -> Self {
        Self {
            all,
            ranges: all
                .iter()
                .map(|key| IntegerRange::new(key, attributes))
                .collect(),
        }
    }
}

#[inline(always)]
pub(super) fn all_admit(ranges: &[IntegerRange], tuple: HeapTuple<'_>) -> Option<bool> {
    ranges
        .iter()
        .try_fold(true, |passes, range| Some(passes & range.admits(tuple)?))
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
    fn keys(&self, reached: Reached) -> &Keys<'a> {
        match reached {
            Reached::ByIndex => &self.by_index,
            Reached::ByPage => &self.by_page,
        }
    }

    /// All that such a tuple must pass, if that is only ranges.
    #[inline(always)]
    pub fn ranges(&self, reached: Reached) -> Option<&[IntegerRange]> {
        self.keys(reached).ranges.as_deref()
    }

    #[inline(always)]
    pub fn passes(
        &self,
        decoder: &mut Decoder<'_>,
        tuple: HeapTuple<'_>,
        reached: Reached,
    ) -> Result<bool, VisitError> {
        match self
            .ranges(reached)
            .and_then(|ranges| all_admit(ranges, tuple))
        {
            Some(passes) => Ok(passes),
            None => decoder.passes(tuple, self.keys(reached).all),
        }
    }
}
