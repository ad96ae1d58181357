//! Whether a TOAST table holds the out-of-line values of its table's live rows.
//!
//! Chunks that no live row points to are healthy: `VACUUM FULL` leaves some behind. Nobody reads the values
//! of a dropped column, so those are not looked for.

use std::cmp::Ordering;

use access_common::check::{Fingerprint, ForkFindings};
use access_heap::check::CHUNK_BYTES;
use query::Relation;
use storage_page::TupleId;
use types::{ToastPointer, Varlena};

/// An out-of-line value, and the row that points to it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Value {
    id: u32,
    length: u32,
    row: TupleId,
}

impl Value {
    /// The memory that looking for one takes.
    pub const FOOTPRINT_BYTES: usize = size_of::<Self>() + size_of::<Found>();

    pub fn new(pointer: ToastPointer, row: TupleId) -> Self {
        Self {
            id: pointer.value_id,
            length: pointer.stored_length() as u32,
            row,
        }
    }

    fn chunk_count(self) -> u32 {
        self.length.div_ceil(CHUNK_BYTES as u32)
    }

    /// What its chunks must add up to.
    fn sum(self) -> u64 {
        (0..self.chunk_count()).fold(0, |sum: u64, number: u32| {
            let rest: usize = self.length as usize - number as usize * CHUNK_BYTES;
            sum.wrapping_add(weight(number, rest.min(CHUNK_BYTES)))
        })
    }
}

fn weight(number: u32, length: usize) -> u64 {
    Fingerprint::default()
        .with(u64::from(number) << 32 | length as u64)
        .0
}

/// A live row of a TOAST table.
#[derive(Clone, Copy, Debug)]
pub(super) struct Chunk {
    value_id: u32,
    /// Stands for its number and its length.
    weight: u64,
}

impl Chunk {
    pub fn parse(fields: &[Option<Varlena<'_>>]) -> Result<Self, &'static str> {
        let plain = |column: usize| match *fields.get(column)? {
            Some(Varlena::Plain(datum)) => Some(datum),
            _ => None,
        };
        let number = |column: usize| Some(u32::from_le_bytes(*plain(column)?.first_chunk()?));
        let parse = || {
            Some(Self {
                value_id: number(0)?,
                weight: weight(number(1)?, plain(2)?.len()),
            })
        };
        parse().ok_or("it is not a TOAST chunk")
    }
}

/// The chunks of one value that have been met.
#[derive(Default)]
struct Found {
    count: u32,
    sum: u64,
}

/// The values that are looked for, by their IDs.
pub(super) struct Values {
    wanted: Vec<Value>,
    found: Vec<Found>,
}

impl Values {
    pub fn new(mut wanted: Vec<Value>) -> Self {
        wanted.sort_unstable_by_key(|value: &Value| (value.id, value.row));
        wanted.dedup_by_key(|value: &mut Value| value.id);
        let found: Vec<Found> = wanted.iter().map(|_| Found::default()).collect();
        Self { wanted, found }
    }

    pub fn is_empty(&self) -> bool {
        self.wanted.is_empty()
    }

    /// Counts those of `chunks` that are wanted.
    pub fn count(&mut self, chunks: &[Chunk]) {
        for chunks in chunks.chunk_by(|left, right| left.value_id == right.value_id) {
            let id: u32 = chunks[0].value_id;
            if let Ok(position) = self
                .wanted
                .binary_search_by_key(&id, |value: &Value| value.id)
            {
                let found: &mut Found = &mut self.found[position];
                found.count = found.count.saturating_add(chunks.len() as u32);
                found.sum =
                    (chunks.iter()).fold(found.sum, |sum, chunk| sum.wrapping_add(chunk.weight));
            }
        }
    }

    /// Notes the values that are not whole, unless some of `toast` could not be read, which says it all.
    pub fn report(&self, was_read: bool, toast: Relation<'_>, findings: &mut ForkFindings) {
        for (value, found) in self.wanted.iter().zip(&self.found).filter(|_| was_read) {
            let (count, expected): (u32, u32) = (found.count, value.chunk_count());
            let (kind, problem): (&'static str, &str) = match count.cmp(&expected) {
                Ordering::Less => ("missing TOAST chunks", "has missing chunks"),
                Ordering::Greater => ("surplus TOAST chunks", "has surplus chunks"),
                _ if found.sum == value.sum() => continue,
                _ => (
                    "misshapen TOAST chunks",
                    "has chunks of the wrong size or number",
                ),
            };
            findings.add(kind, value.row.block, || {
                let (id, row, toast) = (value.id, value.row, toast.name());
                format!("TOAST value {id} of the live row {row} {problem}: {toast} holds {count} of {expected}")
            });
        }
    }
}
