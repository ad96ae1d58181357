//! Whether a TOAST table holds the out-of-line values of its table's live rows.
//!
//! Chunks that no live row points to are healthy: `VACUUM FULL` leaves some behind. A value whose chunks lie close
//! together is decoded as they are met. The few others are fetched afterwards.

use std::cmp::Ordering;
use std::sync::OnceLock;

use access_common::check::{Code, Fingerprint, ForkFindings};
use access_heap::check::CHUNK_BYTES;
use hashbrown::HashMap;
use parking_lot::Mutex;
use query::Relation;
use storage_readstream::ResourceOwner;
use types::Varlena;

use super::keys::Fields;
use super::table::Table;
use super::values::{BadValue, Value};

/// The memory that looking for one value takes.
pub(super) const FOOTPRINT_BYTES: usize =
    size_of::<Value>() + size_of::<Found>() + size_of::<Verdict>();

/// What one thread may hold of values that still lack chunks.
const ASSEMBLY_BYTES_MAX: usize = 4 << 20;

type Verdict = OnceLock<Result<(), BadValue>>;

fn chunk_count(value: Value) -> u32 {
    value.pointer.stored_length().div_ceil(CHUNK_BYTES) as u32
}

/// What a value's chunks must add up to.
fn total_weight(value: Value) -> u64 {
    (0..chunk_count(value)).fold(0, |sum, number| {
        let rest = value.pointer.stored_length() - number as usize * CHUNK_BYTES;
        sum.wrapping_add(weight(number, rest.min(CHUNK_BYTES)))
    })
}

fn weight(number: u32, length: usize) -> u64 {
    Fingerprint::default()
        .with(u64::from(number) << 32 | length as u64)
        .0
}

/// A live row of a TOAST table that belongs to one of some [`Values`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Chunk {
    position: usize,
    /// Stands for its number and its length.
    weight: u64,
}

/// The chunks of one value that have been met.
#[derive(Clone, Default)]
struct Found {
    count: u32,
    sum: u64,
}

/// The values that are looked for, by their IDs.
pub(super) struct Values {
    wanted: Vec<Value>,
    found: Mutex<Vec<Found>>,
    verdicts: Vec<Verdict>,
}

impl Values {
    pub fn new(mut wanted: Vec<Value>) -> Self {
        wanted.sort_unstable_by_key(|value| (value.pointer.value_id, value.row));
        wanted.dedup_by_key(|value| value.pointer.value_id);
        Self {
            found: vec![Found::default(); wanted.len()].into(),
            verdicts: vec![Verdict::new(); wanted.len()],
            wanted,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.wanted.is_empty()
    }

    pub fn count(&self, chunks: &[Chunk]) {
        let mut all = self.found.lock();
        for chunk in chunks {
            let found = &mut all[chunk.position];
            (found.count, found.sum) = (
                found.count.saturating_add(1),
                found.sum.wrapping_add(chunk.weight),
            );
        }
    }

    /// Notes the values of `table` that are not whole or do not decode, now that all of `toast` has been read.
    pub fn report(self, table: &Table<'_>, toast: Relation<'_>) -> ForkFindings {
        let owner = ResourceOwner::new(table.heap.file().pool(), "scattered values");
        let (mut findings, mut expander, mut scratch) =
            (ForkFindings::default(), table.expander(&owner), Vec::new());
        for ((value, found), verdict) in self
            .wanted
            .into_iter()
            .zip(self.found.into_inner())
            .zip(self.verdicts)
        {
            let (count, expected) = (found.count, chunk_count(value));
            let (kind, problem) = match count.cmp(&expected) {
                Ordering::Less => ("missing TOAST chunks", "has missing chunks"),
                Ordering::Greater => ("surplus TOAST chunks", "has surplus chunks"),
                _ if found.sum != total_weight(value) => (
                    "misshapen TOAST chunks",
                    "has chunks of the wrong size or number",
                ),
                _ => {
                    let fetch = || {
                        let chunks = table
                            .rules
                            .looks_into(value)
                            .then(|| expander.chunks(value.pointer))??;
                        Some(table.rules.check_chunks(value, &chunks, &mut scratch))
                    };
                    if let Some(Err(problem)) = verdict.into_inner().or_else(fetch) {
                        table
                            .rules
                            .note(problem, value.row, value.column.into(), &mut findings);
                    }
                    continue;
                }
            };
            findings.add((Code::ToastValue, kind), value.row.block, || {
                let (id, row, toast) = (value.pointer.value_id, value.row, toast.name());
                format!("TOAST value {id} of the live row {row} {problem}: {toast} holds {count} of {expected}")
            });
        }
        findings
    }
}

/// Some values, and the table whose rows point to them.
pub(super) type Wanted<'a> = (&'a Values, &'a Table<'a>);

/// Takes the live rows of some pages of a TOAST table.
#[derive(Default)]
pub(super) struct Assembly {
    pub chunks: Vec<Chunk>,
    /// By the position of each value: its bytes, and how many of them have yet to come.
    partial: HashMap<usize, (Vec<u8>, usize)>,
    partial_bytes: usize,
    scratch: Vec<u8>,
}

impl Assembly {
    pub fn add(
        &mut self,
        fields: &Fields<'_>,
        wanted: Option<Wanted<'_>>,
    ) -> Result<(), &'static str> {
        let (id, number, bytes) = parse(fields).ok_or("it is not a TOAST chunk")?;
        if let Some((values, table)) = wanted
            && let Ok(position) = values
                .wanted
                .binary_search_by_key(&id, |value| value.pointer.value_id)
        {
            self.chunks.push(Chunk {
                position,
                weight: weight(number, bytes.len()),
            });
            let value = values.wanted[position];
            if table.rules.looks_into(value)
                && let Some(whole) = self.place(
                    position,
                    value.pointer.stored_length(),
                    number as usize * CHUNK_BYTES,
                    bytes,
                )
            {
                values.verdicts[position]
                    .get_or_init(|| table.rules.check_chunks(value, &whole, &mut self.scratch));
            }
        }
        Ok(())
    }

    /// Returns the value if this was its last chunk.
    fn place(
        &mut self,
        position: usize,
        length: usize,
        offset: usize,
        bytes: &[u8],
    ) -> Option<Vec<u8>> {
        if !self.partial.contains_key(&position) {
            self.partial_bytes =
                Some(self.partial_bytes + length).filter(|&it| it <= ASSEMBLY_BYTES_MAX)?;
        }
        let (whole, lacking) = self
            .partial
            .entry(position)
            .or_insert_with(|| (vec![0; length], length));
        whole
            .get_mut(offset..offset + bytes.len())?
            .copy_from_slice(bytes);
        *lacking = lacking.saturating_sub(bytes.len());
        if *lacking > 0 {
            return None;
        }
        self.partial_bytes -= length;
        Some(self.partial.remove(&position)?.0)
    }
}

/// A chunk's value ID, number and bytes.
fn parse<'a>(fields: &Fields<'a>) -> Option<(u32, u32, &'a [u8])> {
    let plain = |column: usize| match *fields.get(column)? {
        Some(Varlena::Plain(datum)) => Some(datum),
        _ => None,
    };
    let number = |column| Some(u32::from_le_bytes(*plain(column)?.first_chunk()?));
    Some((number(0)?, number(1)?, plain(2)?))
}
