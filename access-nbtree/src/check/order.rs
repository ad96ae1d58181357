//! Comparing keys whose order may be known only in part, as under a linguistic collation.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::atomic;

use access_common::Fields;
use access_common::check::Fingerprint;
use storage_page::{PageError, TupleId};
use types::Varlena;

use super::BtreeCheck;
use crate::page::{Metadata, VERSION};
use crate::tuple::BtreeTuple;

/// The columns that a tuple has kept, and its row.
#[derive(Debug, Default)]
pub(super) struct Key<'a> {
    values: Vec<Option<Cow<'a, [u8]>>>,
    pub row: Option<TupleId>,
}

impl<'a> Key<'a> {
    pub fn of(values: &'a [Option<Vec<u8>>], row: Option<TupleId>) -> Self {
        let borrow = |value: &'a Option<Vec<u8>>| value.as_deref().map(Cow::Borrowed);
        let values: Vec<Option<Cow<'a, [u8]>>> = values.iter().map(borrow).collect();
        Self { values, row }
    }
}

impl BtreeCheck<'_> {
    /// Replaces `key` with that of `tuple`.
    #[inline]
    pub(super) fn read_key<'page>(
        &self,
        tuple: BtreeTuple<'page>,
        key: &mut Key<'page>,
    ) -> Result<(), PageError> {
        let mut fields: Fields<'page> = tuple.fields();
        key.values.clear();
        for column in self
            .keys
            .iter()
            .take(tuple.kept_columns().unwrap_or(usize::MAX))
        {
            key.values
                .push(match fields.next_field(column.column.layout)? {
                    None => None,
                    Some(Varlena::Plain(datum)) => Some(Cow::Borrowed(datum)),
                    Some(Varlena::Compressed(compressed)) => {
                        let mut datum: Vec<u8> = Vec::new();
                        compressed.decompress_into(&mut datum)?;
                        Some(Cow::Owned(datum))
                    }
                    Some(Varlena::External(_)) => {
                        return Err(PageError::Content("a key is out of line"));
                    }
                });
        }
        key.row = tuple.first_row()?;
        Ok(())
    }

    /// That of a leaf's tuple, whose `key` has been read. `None` if its padding is not zeros, or is too long.
    #[inline]
    pub(super) fn fingerprint(
        &self,
        tuple: BtreeTuple<'_>,
        key: &Key<'_>,
    ) -> Result<Option<Fingerprint>, PageError> {
        let mut print = (self.keys.iter().zip(&key.values))
            .fold(Fingerprint::default(), |print, (column, value)| {
                print.with_datum(column, value.as_deref())
            });
        if self.keys.is_empty() {
            return Ok(Some(print));
        }
        let (mut fields, mut scratch) = (tuple.fields(), Vec::new());
        let data = (tuple
            .key_and_rows()?
            .0
            .get(tuple.bytes().len() - fields.data().len()..))
        .unwrap_or_default();
        let is_padding = |bytes: Option<&[u8]>| {
            bytes.is_some_and(|it| it.len() < 8 && it.iter().all(|&byte| byte == 0))
        };
        for column in self.keys.iter().chain(self.included) {
            let (layout, start) = (column.column.layout, fields.offset());
            if column.is_included {
                print = print.with_datum(column, fields.clone().next_datum(layout, &mut scratch)?);
            }
            let length = fields
                .next_measured(layout)?
                .map_or(0, |(_, length)| length);
            if !is_padding(data.get(start..fields.offset() - length)) {
                return Ok(None);
            }
        }
        Ok(is_padding(data.get(fields.offset()..)).then_some(print))
    }

    /// `None` if that cannot be told. What a pivot has dropped is less than everything.
    #[inline]
    pub(super) fn compare(
        &self,
        left: &Key<'_>,
        right: &Key<'_>,
    ) -> Result<Option<Ordering>, PageError> {
        Ok(self.break_tie(self.compare_columns(left, right)?, left, right))
    }

    /// Whether a unique index would refuse a row with the key of `right`, given that its columns equal those of `left`.
    #[inline]
    pub(super) fn conflicts(&self, left: &Key<'_>, right: &Key<'_>) -> bool {
        left.values.len() == right.values.len()
            && (self.keys.iter().zip(&left.values))
                .all(|(key, value)| value.is_some() || key.has_equal_nulls)
    }

    /// Compares as many columns as both have.
    #[inline]
    pub(super) fn compare_columns(
        &self,
        left: &Key<'_>,
        right: &Key<'_>,
    ) -> Result<Option<Ordering>, PageError> {
        if self.keys.is_empty() {
            return Ok(None);
        }
        for (column, (left, right)) in self.keys.iter().zip(left.values.iter().zip(&right.values)) {
            match column.compare(left.as_deref(), right.as_deref())? {
                Some(Ordering::Equal) => {}
                None if !self.has_unknown_order.load(atomic::Ordering::Relaxed) => {
                    self.has_unknown_order
                        .store(true, atomic::Ordering::Relaxed);
                    return Ok(None);
                }
                ordering => return Ok(ordering),
            }
        }
        Ok(Some(Ordering::Equal))
    }

    #[inline]
    pub(super) fn break_tie(
        &self,
        by_columns: Option<Ordering>,
        left: &Key<'_>,
        right: &Key<'_>,
    ) -> Option<Ordering> {
        // Formats before this one keep equal keys in no order.
        let orders_rows = |metadata: &Metadata| metadata.btm_version == VERSION;
        match by_columns {
            Some(Ordering::Equal) => (self.metadata.as_ref().is_some_and(orders_rows))
                .then(|| (left.values.len(), left.row).cmp(&(right.values.len(), right.row))),
            decided => decided,
        }
    }

    /// Whether, for all we know, `left` is less than `right`.
    #[inline]
    pub(super) fn may_precede(&self, left: &Key<'_>, right: &Key<'_>) -> Result<bool, PageError> {
        Ok(self.compare(left, right)?.is_none_or(Ordering::is_lt))
    }
}
