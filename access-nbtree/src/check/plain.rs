//! The quick way through a leaf whose key columns have fixed widths, and so lie at the same places in every entry.
//!
//! It only accepts. At the first entry that is unusual or wrong it stops, and the general check goes on from there.

use std::cmp::Ordering;
use std::ops::Range;

use access_common::IndexTuple;
use access_common::check::{CheckedKey, Entry, Fingerprint, KeyOrder};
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

    /// Appends the leaf's first entries, as far as they are sound, and counts them. It takes one column of them all at a
    /// time, so that each loop is short and knows its type.
    pub fn accept(&self, leaf: Node<'_>, out: &mut Vec<Entry>) -> usize {
        let (start, mut tuples) = (out.len(), Vec::with_capacity(leaf.entries().len()));
        tuples.extend(
            leaf.entries()
                .map_while(|index| self.plain_tuple(leaf, index)),
        );
        for &(offset, bits) in &self.padding {
            let is_padded = |it: &&IndexTuple<'_>| {
                it.bytes()[offset..]
                    .first_chunk()
                    .is_some_and(|&word| u64::from_le_bytes(word) & bits == 0)
            };
            tuples.truncate(tuples.iter().take_while(is_padded).count());
        }
        // An entry repeats the key before it until some column differs.
        out.extend(leaf.entries().zip(&tuples).map(|(index, tuple)| Entry {
            is_killed: leaf.is_killed(index),
            repeats_key: index > leaf.first_entry(),
            ..Entry::new(tuple.tuple_id(), Fingerprint::default())
        }));
        for (key, order, place) in &self.columns {
            let entries = (&mut out[start..], &*tuples);
            let at = |length: usize| place.start..place.start + length;
            let image = |print: Fingerprint, datum: &[u8]| print.with_image(datum);
            let sound = match (order, place.len(), key.is_compared_whole()) {
                (Type::Int4 | Type::Date, 4, true) => {
                    add_column(entries, key, (&Type::Int4, at(4)), image)
                }
                (Type::Int8 | Type::Timestamp | Type::TimestampTz, 8, true) => {
                    add_column(entries, key, (&Type::Int8, at(8)), image)
                }
                _ => add_column(entries, key, (order, place.clone()), |print, datum| {
                    print.with_datum(key, Some(datum))
                }),
            };
            out.truncate(start + sound);
        }
        let is_misplaced = |pair: &[Entry]| pair[1].repeats_key && pair[0].row >= pair[1].row;
        if let Some(last_sound) = out[start..].windows(2).position(is_misplaced) {
            out.truncate(start + last_sound + 1);
        }
        out.len() - start
    }

    #[inline(always)]
    fn plain_tuple<'page>(&self, leaf: Node<'page>, index: usize) -> Option<IndexTuple<'page>> {
        let tuple = leaf.tuple(index).ok()?.0;
        ((tuple.bytes().len() == self.length)
            & tuple.has_its_length()
            & !tuple.has_nulls()
            & !tuple.has_method_flag())
        .then_some(tuple)
    }
}

/// Takes one more column into the entries' keys, and says how many of them are still in order.
#[inline(always)]
fn add_column(
    (entries, tuples): (&mut [Entry], &[IndexTuple<'_>]),
    key: &CheckedKey,
    (order, place): (&Type, Range<usize>),
    add: impl Fn(Fingerprint, &[u8]) -> Fingerprint,
) -> usize {
    let Some(mut previous) = tuples.first().map(|it| &it.bytes()[place.clone()]) else {
        return 0;
    };
    let forward = if key.column.descending {
        Ordering::Greater
    } else {
        Ordering::Less
    };
    for (position, (entry, tuple)) in entries.iter_mut().zip(tuples).enumerate() {
        let datum = &tuple.bytes()[place.clone()];
        if entry.repeats_key {
            match order.compare(previous, datum) {
                Ok(Ordering::Equal) => {}
                Ok(ordering) if ordering == forward => entry.repeats_key = false,
                _ => return position,
            }
        }
        (entry.key, previous) = (add(entry.key, datum), datum);
    }
    entries.len()
}
