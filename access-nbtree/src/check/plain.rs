//! The quick way through a leaf whose key columns have fixed widths, and so lie at the same places in every entry.
//!
//! It only accepts. At the first entry that is unusual or wrong it stops, and the general check goes on from there.

use std::cmp::Ordering;
use std::ops::Range;

use access_common::check::{CheckedKey, Entry, Fingerprint, KeyOrder};
use storage_page::TupleId;
use types::{Length, Type};

use crate::page::Node;
use crate::tuple::HEADER_SIZE;

/// The form of an entry with one row and no NULL.
#[derive(Debug)]
pub(super) struct PlainEntries<'a> {
    columns: Vec<(&'a CheckedKey, &'a Type, Range<usize>)>,
    /// For each word that has padding, its offset and those bits.
    padding: Vec<(usize, u64)>,
    length: usize,
}

impl<'a> PlainEntries<'a> {
    /// `None` unless each of `keys` has a fixed width and a known order.
    pub fn new(keys: &'a [CheckedKey]) -> Option<Self> {
        let (mut columns, mut is_padding) = (Vec::new(), vec![0; HEADER_SIZE]);
        for key in keys {
            let (Length::Fixed(length), Some(KeyOrder::Of(order)), false) =
                (key.column.layout.length, &key.order, key.is_included)
            else {
                return None;
            };
            let start = is_padding
                .len()
                .next_multiple_of(key.column.layout.alignment.into());
            is_padding.resize(start, u8::MAX);
            is_padding.resize(start + usize::from(length), 0);
            columns.push((key, order, start..is_padding.len()));
        }
        is_padding.resize(is_padding.len().next_multiple_of(8), u8::MAX);
        let words = (0..).step_by(8).zip(
            is_padding
                .as_chunks()
                .0
                .iter()
                .map(|&it| u64::from_le_bytes(it)),
        );
        let padding = words.filter(|it| it.1 != 0).collect();
        (!keys.is_empty()).then_some(Self {
            columns,
            padding,
            length: is_padding.len(),
        })
    }

    /// Appends the leaf's first entries, as far as they are sound, and counts them.
    pub fn accept(&self, leaf: Node<'_>, out: &mut Vec<Entry>) -> usize {
        let (start, mut previous) = (out.len(), None);
        out.extend(
            leaf.entries()
                .map_while(|index| self.accept_one(leaf, index, &mut previous)),
        );
        out.len() - start
    }

    #[inline(always)]
    fn accept_one<'page>(
        &self,
        leaf: Node<'page>,
        index: usize,
        previous: &mut Option<(&'page [u8], TupleId)>,
    ) -> Option<Entry> {
        let tuple = leaf.tuple(index).ok()?.0;
        let (bytes, row) = (tuple.bytes(), tuple.tuple_id());
        let is_zero = |&(offset, bits): &(usize, u64)| {
            bytes[offset..]
                .first_chunk()
                .is_some_and(|&it| u64::from_le_bytes(it) & bits == 0)
        };
        let is_plain = (bytes.len() == self.length)
            & tuple.has_its_length()
            & !tuple.has_nulls()
            & !tuple.has_method_flag();
        if !is_plain || !self.padding.iter().all(is_zero) {
            return None;
        }
        let (mut key, mut by_columns) = (
            Fingerprint::default(),
            previous.map_or(Ordering::Less, |_| Ordering::Equal),
        );
        for (column, order, place) in &self.columns {
            let datum = &bytes[place.clone()];
            if let (Ordering::Equal, Some((earlier, _))) = (by_columns, *previous) {
                let ordering = order.compare(&earlier[place.clone()], datum).ok()?;
                by_columns = if column.column.descending {
                    ordering.reverse()
                } else {
                    ordering
                };
            }
            key = key.with_datum(column, Some(datum));
        }
        let earlier = previous.replace((bytes, row));
        let is_in_order = by_columns
            .then_with(|| earlier.map(|it| it.1).cmp(&Some(row)))
            .is_lt();
        is_in_order.then(|| Entry {
            row,
            key,
            is_killed: leaf.is_killed(index),
            repeats_key: by_columns.is_eq(),
        })
    }
}
