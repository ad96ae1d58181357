//! Turning entries in row order into each key's rows, in key order and in bounded memory.
//!
//! Sorting every entry would be slow, as there are far more entries than keys. So a hash table gathers
//! a compressed list for each key, and only when that fills its share of the memory do the lists go to
//! a sort, as one entry each. A list holds the signed distance from each row to the next, because rows
//! need not come in order.
//!
//! Keys and lists lie in one buffer. A list is a chain of ever larger chunks, and so is never moved.
//!
//! ```text
//! key:    | column and category (u16) | length (u16) | element |     then its first chunk
//! chunk:  | next chunk (u32) | end of its distances (u32) | distances ...
//! ```

use std::cmp::Ordering;

use access_common::Error;
use access_common::write::{SortEntry, Sorter, WriteContext};
use hashbrown::HashTable;
use storage_page::{BlockNumber, ItemNumber, TupleId};

use super::key::{Category, Key, KeyTypes, Refusal};
use crate::posting::Row;
use crate::varint::{self, WORD_BYTES};

const KEY_HEADER_BYTES: usize = 4;
const CHUNK_HEADER_BYTES: usize = 8;
const CHUNK_BYTES_MIN: usize = 32;
const CHUNK_BYTES_MAX: usize = 1024;

/// A long list goes to the sort in pieces of about this size.
const PIECE_BYTES: usize = 16 << 10;

/// Keeps offsets within 32 bits, and the number of a list's pieces within 16.
const TABLE_BYTES_MAX: usize = 512 << 20;

/// A key's rows are offered whenever this many have gathered.
const BATCH_ROWS: usize = 16 << 10;

/// One key's list, in half a cache line.
#[derive(Debug)]
struct List {
    fingerprint: u64,
    last_row: Row,
    /// Offsets in the buffer: of the key, of the last chunk, and of the end of that chunk's distances.
    key: u32,
    chunk: u32,
    end: u32,
    room: u16,
    tag: u16,
}

type CompareKeys<'a> = Box<dyn Fn(&[u8], &[u8]) -> Ordering + 'a>;

pub(super) struct Inverter<'a> {
    types: &'a KeyTypes,
    lists: HashTable<List>,
    buffer: Vec<u8>,
    table_bytes: usize,
    /// A payload is a key and a piece of its list. The row numbers the spill, and the piece in it.
    sorter: Sorter<'a, CompareKeys<'a>>,
    spills: u32,
}

impl<'a> Inverter<'a> {
    pub fn new(context: WriteContext<'a>, types: &'a KeyTypes) -> Self {
        let memory_bytes: usize = context.memory_bytes / 2;
        let compare = |left: &[u8], right: &[u8]| types.order(take_key(left).0, take_key(right).0);
        Self {
            types,
            lists: HashTable::new(),
            buffer: Vec::new(),
            table_bytes: memory_bytes.min(TABLE_BYTES_MAX),
            sorter: Sorter::new(
                WriteContext {
                    memory_bytes,
                    ..context
                },
                Box::new(compare),
            ),
            spills: 0,
        }
    }

    #[inline]
    pub fn add(&mut self, key: Key<'_>, row: Row) -> Result<(), Refusal> {
        let (fingerprint, is_exact) = self.types.fingerprint(key)?;
        let tag: u16 = tag_of(key);
        let is_for_key = |list: &List| {
            let stored = || take_key(&self.buffer[list.key as usize..]).0;
            (list.fingerprint, list.tag) == (fingerprint, tag)
                && (is_exact || self.types.order(stored(), key).is_eq())
        };
        let Some(list) = self.lists.find_mut(hash(fingerprint, tag), is_for_key) else {
            return self.add_list(key, fingerprint, row);
        };
        list.push(row, &mut self.buffer);
        if usize::from(list.room) < WORD_BYTES {
            list.grow(&mut self.buffer);
            return self.spill_if_full();
        }
        Ok(())
    }

    #[inline(never)]
    fn add_list(&mut self, key: Key<'_>, fingerprint: u64, row: Row) -> Result<(), Refusal> {
        self.types.check(key)?;
        let mut list: List = List {
            fingerprint,
            last_row: 0,
            key: self.buffer.len() as u32,
            chunk: 0,
            end: 0,
            room: 0,
            tag: tag_of(key),
        };
        self.buffer.extend(list.tag.to_le_bytes());
        self.buffer.extend((key.datum.len() as u16).to_le_bytes());
        self.buffer.extend_from_slice(key.datum);
        list.start_chunk(CHUNK_BYTES_MIN, &mut self.buffer);
        list.push(row, &mut self.buffer);
        let hash_of = |list: &List| hash(list.fingerprint, list.tag);
        self.lists.insert_unique(hash_of(&list), list, hash_of);
        self.spill_if_full()
    }

    #[inline]
    fn spill_if_full(&mut self) -> Result<(), Refusal> {
        // A hash table may be less than half full.
        match self.buffer.len() + 2 * self.lists.len() * size_of::<List>() < self.table_bytes {
            true => Ok(()),
            false => Ok(self.spill()?),
        }
    }

    /// Hands all lists to the sort.
    #[cold]
    fn spill(&mut self) -> Result<(), Error> {
        let mut payload: Vec<u8> = Vec::new();
        for list in self.lists.drain() {
            let (key, rest) = take_key(&self.buffer[list.key as usize..]);
            let prefix: u64 = self.types.sort_prefix(key);
            let mut chunk: usize = self.buffer.len() - rest.len();
            payload.clear();
            payload.extend_from_slice(&self.buffer[list.key as usize..chunk]);
            let key_bytes: usize = payload.len();
            let mut row: TupleId = TupleId {
                block: BlockNumber(self.spills),
                item: ItemNumber(0),
            };
            loop {
                let is_last: bool = chunk == list.chunk as usize;
                let [next, end]: [u32; 2] = match is_last {
                    true => [0, list.end],
                    false => {
                        bytemuck::pod_read_unaligned(&self.buffer[chunk..][..CHUNK_HEADER_BYTES])
                    }
                };
                payload.extend_from_slice(&self.buffer[chunk + CHUNK_HEADER_BYTES..end as usize]);
                if is_last || payload.len() >= PIECE_BYTES {
                    self.sorter.push(SortEntry {
                        prefix,
                        payload: &payload,
                        row,
                    })?;
                    payload.truncate(key_bytes);
                    row.item.0 += 1;
                }
                if is_last {
                    break;
                }
                chunk = next as usize;
            }
        }
        self.buffer.clear();
        self.spills += 1;
        Ok(())
    }

    /// Shows each key to `visit` in order, with its rows ascending and without repeats.
    ///
    /// A key with many rows is shown before it is complete too, so that `visit` can take some away.
    /// Those that are still to come were added later than the ones that it sees.
    pub fn finish(
        mut self,
        mut visit: impl FnMut(Key<'_>, &mut Vec<Row>, bool) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.spill()?;
        drop((self.lists, self.buffer));
        let mut show = |key: &[u8], rows: &mut Vec<Row>, is_complete: bool| {
            if !rows.is_sorted_by(|left, right| left < right) {
                rows.sort_unstable();
                rows.dedup();
            }
            visit(take_key(key).0, rows, is_complete)
        };
        let (mut current, mut rows, mut last_row): (Vec<u8>, Vec<Row>, Row) = Default::default();
        self.sorter.finish(|entry: SortEntry<'_>| {
            let (key, distances) = take_key(entry.payload);
            if !current.is_empty() && self.types.order(take_key(&current).0, key).is_ne() {
                show(&current, &mut rows, true)?;
                current.clear();
                rows.clear();
            }
            if current.is_empty() {
                current.extend_from_slice(&entry.payload[..entry.payload.len() - distances.len()]);
            } else if rows.len() >= BATCH_ROWS {
                show(&current, &mut rows, false)?;
            }
            if entry.row.item.0 == 0 {
                last_row = 0;
            }
            last_row = unpack_rows(distances, last_row, &mut rows);
            Ok(())
        })?;
        match current.is_empty() {
            true => Ok(()),
            false => show(&current, &mut rows, true),
        }
    }
}

impl List {
    /// There is always room for a word.
    #[inline]
    fn push(&mut self, row: Row, buffer: &mut [u8]) {
        let distance: i64 = row.wrapping_sub(self.last_row).cast_signed();
        // The sign goes to the lowest bit, so that small distances are short either way.
        let (word, length) = varint::encode(((distance << 1) ^ (distance >> 63)).cast_unsigned());
        buffer[self.end as usize..][..WORD_BYTES].copy_from_slice(&word);
        self.last_row = row;
        self.end += length as u32;
        self.room -= length as u16;
    }

    fn grow(&mut self, buffer: &mut Vec<u8>) {
        let header: [u32; 2] = [buffer.len() as u32, self.end];
        buffer[self.chunk as usize..][..CHUNK_HEADER_BYTES]
            .copy_from_slice(bytemuck::bytes_of(&header));
        let old_bytes: usize = (self.end - self.chunk) as usize + usize::from(self.room);
        self.start_chunk(CHUNK_BYTES_MAX.min(2 * old_bytes), buffer);
    }

    fn start_chunk(&mut self, bytes: usize, buffer: &mut Vec<u8>) {
        self.chunk = buffer.len() as u32;
        self.end = self.chunk + CHUNK_HEADER_BYTES as u32;
        self.room = (bytes - CHUNK_HEADER_BYTES) as u16;
        buffer.resize(buffer.len() + bytes, 0);
    }
}

/// Appends the rows that follow `row` at these distances, and returns the last.
fn unpack_rows(mut distances: &[u8], mut row: Row, out: &mut Vec<Row>) -> Row {
    while !distances.is_empty() {
        let (number, length) = varint::decode(distances);
        row = row.wrapping_add((number >> 1) ^ (number & 1).wrapping_neg());
        out.push(row);
        distances = &distances[length..];
    }
    row
}

#[inline]
fn tag_of(key: Key<'_>) -> u16 {
    key.column << 2 | key.category as u16
}

/// The key that `bytes` start with, and what follows it.
#[inline]
fn take_key(bytes: &[u8]) -> (Key<'_>, &[u8]) {
    let (header, rest) = bytes.split_at(KEY_HEADER_BYTES);
    let tag: u16 = u16::from_le_bytes([header[0], header[1]]);
    let (datum, rest) = rest.split_at(u16::from_le_bytes([header[2], header[3]]).into());
    let key: Key<'_> = Key {
        column: tag >> 2,
        category: Category::ALL[usize::from(tag & 3)],
        datum,
    };
    (key, rest)
}

/// Folds a wide product, so that every bit of a fingerprint reaches both ends of the hash.
#[inline]
fn hash(fingerprint: u64, tag: u16) -> u64 {
    let product: u128 =
        u128::from(fingerprint.rotate_left(32) ^ u64::from(tag) << 40) * 0x9E37_79B9_7F4A_7C15;
    product as u64 ^ (product >> 64) as u64
}
