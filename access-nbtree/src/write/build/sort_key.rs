//! How entries pass through the sort.
//!
//! The prefix is that of the first column, and the payload is the whole tuple. But a lone column of at
//! most eight bytes can nearly always be worked out from its prefix again, and then has no payload. The
//! exceptions are a descending column, NULL, and the floats that equal others with different bits: -0 and NaN.

use std::cmp::Ordering;

use access_common::write::{IndexValues, SortEntry};
use access_common::{Error, IndexTuple};
use storage_page::TupleId;
use types::Type;

use crate::tuple::{BtreeTuple, HEADER_SIZE};
use crate::write::key::Columns;

impl Columns {
    /// The entry to sort for a row. Its payload, if any, is in `scratch`.
    #[inline]
    pub fn sort_entry<'a>(
        &self,
        values: &IndexValues<'_>,
        row: TupleId,
        scratch: &'a mut Vec<u8>,
    ) -> Result<SortEntry<'a>, Error> {
        let malformed = |cause| Error::MalformedKey { row, cause };
        let mut entry: SortEntry<'a> = SortEntry {
            prefix: if self.starts_descending() {
                0
            } else {
                u64::MAX
            },
            payload: &[],
            row,
        };
        if let (Some(first), [Some(datum), others @ ..]) = (self.types().next(), values) {
            entry.prefix = first.sort_prefix(datum).map_err(malformed)?;
            let word = || (datum.iter().rev()).fold(0, |word, &byte| word << 8 | u64::from(byte));
            if self.starts_descending() {
                entry.prefix = !entry.prefix;
            } else if others.is_empty()
                && unpack(first, entry.prefix).is_some_and(|own| own == word())
            {
                return Ok(entry);
            }
        }
        self.form_entry(values, row, scratch)?;
        // The sort's comparisons have no way to fail, so a bad datum has to show here.
        for (column_type, value) in self.types().zip(values) {
            if let Some(datum) = value {
                column_type.compare(datum, datum).map_err(malformed)?;
            }
        }
        entry.payload = scratch;
        Ok(entry)
    }

    /// Orders two entries with equal prefixes, of which at least one has a payload.
    #[inline]
    pub fn compare_payloads(&self, left: &[u8], right: &[u8]) -> Ordering {
        match (IndexTuple::new(left), IndexTuple::new(right)) {
            (Some(left), Some(right)) => {
                match self.first_difference(BtreeTuple(left), BtreeTuple(right)) {
                    Ok(Some((_, ordering))) => ordering,
                    _ => Ordering::Equal,
                }
            }
            // The prefix is the whole value, though NULL shares the greatest.
            (left, right) => (left.is_some_and(IndexTuple::has_nulls))
                .cmp(&right.is_some_and(IndexTuple::has_nulls)),
        }
    }

    /// A sorted entry's tuple, but for its TID and length. `unpacked` must be zeros.
    #[inline]
    pub fn key_of<'a>(&self, entry: SortEntry<'a>, unpacked: &'a mut [u8; 16]) -> &'a [u8] {
        if !entry.payload.is_empty() {
            return entry.payload;
        }
        let word: Option<u64> = (self.types().next()).and_then(|only| unpack(only, entry.prefix));
        unpacked[HEADER_SIZE..].copy_from_slice(&word.unwrap_or_default().to_le_bytes());
        unpacked
    }
}

/// The inverse of [`Type::sort_prefix`] where it has one: the datum, as a little-endian number.
#[inline]
fn unpack(column_type: &Type, prefix: u64) -> Option<u64> {
    const SIGN: u64 = 1 << 63;
    let double_bits: u64 = if prefix & SIGN == 0 {
        !prefix
    } else {
        prefix ^ SIGN
    };
    Some(match column_type {
        Type::Bool => prefix >> 56,
        Type::Int2 => (prefix ^ SIGN) >> 48,
        Type::Int4 | Type::Date => (prefix ^ SIGN) >> 32,
        Type::Int8 | Type::Timestamp | Type::TimestampTz => prefix ^ SIGN,
        Type::Float4 => (f64::from_bits(double_bits) as f32).to_bits().into(),
        Type::Float8 => double_bits,
        _ => return None,
    })
}
