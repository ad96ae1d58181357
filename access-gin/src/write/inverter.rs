//! Turning entries in row order into each key's rows, in key order and in bounded memory.
//!
//! Sorting every entry would be slow, as there are far more entries than keys. Appending each to its
//! key's list would be slow too, as the ends of many lists do not fit the processor's cache. So:
//!
//! 1. A dictionary numbers the keys, and each entry is appended to the *group* of 256 that has its key.
//! 2. When a group is large, or memory is full, its entries are sorted by key within the cache.
//! 3. Each key's rows go to an external sort as one *piece*, and are joined to the key's other pieces
//!    when they come out.

use std::cmp::Ordering;
use std::ops::Range;

use access_common::Error;
use access_common::write::{SortEntry, Sorter, WriteContext};
use storage_page::{BlockNumber, ItemNumber, TupleId};

use super::dictionary::{Dictionary, Probe, take_key};
use super::items::Items;
use super::key::{Key, KeyTypes, Refusal};
use crate::posting::Row;

/// How many entries are announced to the dictionary before the first of them is looked up.
const WAITING_MAX: usize = 32;

const GROUP_KEYS: usize = 1 << u8::BITS;

/// A group is sorted when it has grown to this. It then still fits the cache, and one piece.
const GROUP_ENTRIES_MAX: usize = 15_000;

/// A key's rows are offered whenever this many have gathered.
const BATCH_ROWS: usize = 16 << 10;

/// What is left of a TID's 48 bits beside the 11 of a zone.
const COUNT_BITS: u32 = 37;

/// Keeps the numbers of keys within 32 bits.
const GATHERED_BYTES_MAX: usize = 1 << 30;

pub(super) struct Inverter<'a> {
    types: &'a KeyTypes,
    waiting: Vec<(Probe, u32)>,
    waiting_elements: Items,
    dictionary: Dictionary,
    groups: Vec<Vec<Entry>>,
    /// What the groups have allocated, and what they and the dictionary may take.
    group_bytes: usize,
    memory_bytes: usize,
    pieces: Pieces<'a>,
}

/// A row within its zone, and which of its group's keys it has.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed)]
struct Entry {
    row: u32,
    key: u8,
}

impl<'a> Inverter<'a> {
    pub fn new(context: WriteContext<'a>, types: &'a KeyTypes) -> Self {
        let memory_bytes: usize = context.memory_bytes / 2;
        let compare = |left: &[u8], right: &[u8]| types.order(take_key(left).0, take_key(right).0);
        Self {
            types,
            waiting: Vec::new(),
            waiting_elements: Items::default(),
            dictionary: Dictionary::new(),
            groups: Vec::new(),
            group_bytes: 0,
            memory_bytes: memory_bytes.min(GATHERED_BYTES_MAX),
            pieces: Pieces {
                types,
                sorter: Sorter::new(
                    WriteContext {
                        memory_bytes,
                        ..context
                    },
                    Box::new(compare),
                ),
                count: 0,
                rows: Vec::new(),
                payload: Vec::new(),
            },
        }
    }

    #[inline(always)]
    pub fn add(&mut self, key: Key<'_>, row: Row) -> Result<(), Refusal> {
        let probe: Probe = Probe::new(key, (row >> u32::BITS) as u16, self.types)?;
        self.dictionary.announce(probe);
        self.waiting.push((probe, row as u32));
        if probe.needs_element() {
            self.waiting_elements.push(key.datum);
        }
        if self.waiting.len() == WAITING_MAX {
            self.file_waiting()?;
        }
        Ok(())
    }

    /// Moves the waiting entries to their groups.
    #[inline(never)]
    fn file_waiting(&mut self) -> Result<(), Error> {
        let mut elements = self.waiting_elements.iter();
        for &(probe, row) in &self.waiting {
            let datum: &[u8] =
                (probe.needs_element().then(|| elements.next()).flatten()).unwrap_or_default();
            let number: usize = (self.dictionary.find(probe, datum, self.types))
                .unwrap_or_else(|| self.dictionary.insert(probe, datum));
            let index: usize = number / GROUP_KEYS;
            if index == self.groups.len() {
                self.groups.push(Vec::new());
            }
            let group: &mut Vec<Entry> = &mut self.groups[index];
            if group.len() == group.capacity() {
                group.reserve(1);
                self.group_bytes += (group.capacity() - group.len()) * size_of::<Entry>();
            }
            group.push(Entry {
                row,
                key: number as u8,
            });
            if group.len() == GROUP_ENTRIES_MAX {
                self.pieces.cut(group, index, &self.dictionary)?;
            }
        }
        drop(elements);
        self.waiting.clear();
        self.waiting_elements.clear();
        if self.group_bytes + self.dictionary.size_bytes() >= self.memory_bytes {
            self.spill()?;
        }
        Ok(())
    }

    /// Hands all groups to the sort, and forgets their keys.
    #[cold]
    fn spill(&mut self) -> Result<(), Error> {
        for (index, mut group) in self.groups.drain(..).enumerate() {
            self.pieces.cut(&mut group, index, &self.dictionary)?;
        }
        self.dictionary.clear();
        self.group_bytes = 0;
        Ok(())
    }

    /// Shows each key to `visit` in order, with its rows ascending and without repeats.
    ///
    /// A key with many rows is shown before it is complete too, so that `visit` can take some away.
    /// Those that are still to come were added later than the ones that it sees, or lie further on.
    pub fn finish(
        mut self,
        mut visit: impl FnMut(Key<'_>, &mut Vec<Row>, bool) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.file_waiting()?;
        self.spill()?;
        drop((self.dictionary, self.groups));
        let mut show = |key: &[u8], rows: &mut Vec<Row>, is_complete: bool| {
            if !rows.is_sorted_by(|left, right| left < right) {
                rows.sort_unstable();
                rows.dedup();
            }
            visit(take_key(key).0, rows, is_complete)
        };
        let (mut current, mut rows): (Vec<u8>, Vec<Row>) = Default::default();
        self.pieces.sorter.finish(|entry: SortEntry<'_>| {
            let (key, zone, piece) = take_key(entry.payload);
            if !current.is_empty() && self.types.order(take_key(&current).0, key).is_ne() {
                show(&current, &mut rows, true)?;
                current.clear();
                rows.clear();
            }
            if current.is_empty() {
                current.extend_from_slice(&entry.payload[..entry.payload.len() - piece.len()]);
            } else if rows.len() >= BATCH_ROWS {
                show(&current, &mut rows, false)?;
            }
            let widen =
                |row: &[u8; 4]| Row::from(zone) << u32::BITS | Row::from(u32::from_ne_bytes(*row));
            rows.extend(piece.as_chunks().0.iter().map(widen));
            Ok(())
        })?;
        match current.is_empty() {
            true => Ok(()),
            false => show(&current, &mut rows, true),
        }
    }
}

type CompareKeys<'a> = Box<dyn Fn(&[u8], &[u8]) -> Ordering + 'a>;

/// The external sort, and room to prepare its entries.
struct Pieces<'a> {
    types: &'a KeyTypes,
    /// A payload is a key and some of its rows. In place of a row, an entry has its zone and a count,
    /// which keep a key's pieces in order.
    sorter: Sorter<'a, CompareKeys<'a>>,
    count: u64,
    rows: Vec<u32>,
    payload: Vec<u8>,
}

impl Pieces<'_> {
    /// Empties the group at `index` into the sort.
    #[inline(never)]
    fn cut(
        &mut self,
        group: &mut Vec<Entry>,
        index: usize,
        dictionary: &Dictionary,
    ) -> Result<(), Error> {
        let ends: [usize; GROUP_KEYS] = self.sort_by_key(group);
        group.clear();
        let mut start: usize = 0;
        for (number, end) in (index * GROUP_KEYS..).zip(ends) {
            if start < end {
                self.push(dictionary.stored_key(number), start..end)?;
            }
            start = end;
        }
        Ok(())
    }

    /// Puts a group's rows in `self.rows` with a counting sort, and says where each key's end.
    fn sort_by_key(&mut self, group: &[Entry]) -> [usize; GROUP_KEYS] {
        let mut places: [usize; GROUP_KEYS] = [0; GROUP_KEYS];
        for entry in group {
            places[usize::from(entry.key)] += 1;
        }
        let mut total: usize = 0;
        for place in &mut places {
            total += std::mem::replace(place, total);
        }
        self.rows.resize(total, 0);
        for entry in group {
            let place: &mut usize = &mut places[usize::from(entry.key)];
            self.rows[*place] = entry.row;
            *place += 1;
        }
        places
    }

    fn push(&mut self, stored_key: &[u8], rows: Range<usize>) -> Result<(), Error> {
        let (key, zone, _) = take_key(stored_key);
        stored_key.clone_into(&mut self.payload);
        (self.payload).extend_from_slice(bytemuck::cast_slice(&self.rows[rows]));
        self.count += 1;
        let rank: u64 = u64::from(zone) << COUNT_BITS | self.count;
        self.sorter.push(SortEntry {
            prefix: self.types.sort_prefix(key),
            payload: &self.payload,
            row: TupleId {
                block: BlockNumber((rank >> u16::BITS) as u32),
                item: ItemNumber(rank as u16),
            },
        })
    }
}
