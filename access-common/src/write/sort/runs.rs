//! Sorted runs in a temporary file, and their merge.
//!
//! The file has no name, so nothing is left of it after a crash. An entry in it is its prefix, its
//! packed row and its payload.

use std::cmp::Ordering;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::sync::Arc;

use storage_page::TupleId;
use storage_smgr::WriteFile;

use super::SortEntry;
use super::entry::{pack, unpack};
use super::tournament::Tournament;
use crate::Error;

const HEADER_BYTES: usize = 16;

/// Larger reads and writes are no quicker, and leave the processor's cache.
const BUFFER_BYTES_MAX: usize = 128 << 10;
const BUFFER_BYTES_MIN: usize = 4 << 10;

#[derive(Debug)]
pub(super) struct Runs {
    file: Arc<dyn WriteFile>,
    extents: Vec<Range<u64>>,
}

/// Writes one run.
pub(super) struct RunWriter {
    file: Arc<dyn WriteFile>,
    offset: u64,
}

impl Write for RunWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_fully(bytes, self.offset)?;
        self.offset += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl RunWriter {
    pub fn store<'e>(self, entries: impl Iterator<Item = SortEntry<'e>>) -> io::Result<()> {
        let mut out: BufWriter<Self> = BufWriter::with_capacity(BUFFER_BYTES_MAX, self);
        for entry in entries {
            out.write_all(bytemuck::bytes_of(&[
                entry.prefix,
                pack(entry.row, entry.payload.len()),
            ]))?;
            if !entry.payload.is_empty() {
                out.write_all(entry.payload)?;
            }
        }
        out.flush()
    }
}

impl Runs {
    pub fn new(file: Arc<dyn WriteFile>) -> Self {
        Self {
            file,
            extents: Vec::new(),
        }
    }

    /// Adds a run for these entries, which need not be in order yet.
    pub fn add<'e>(&mut self, entries: impl Iterator<Item = SortEntry<'e>>) -> RunWriter {
        let start: u64 = self.extents.last().map_or(0, |extent| extent.end);
        let bytes: usize = entries
            .map(|entry| HEADER_BYTES + entry.payload.len())
            .sum();
        self.extents.push(start..start + bytes as u64);
        RunWriter {
            file: Arc::clone(&self.file),
            offset: start,
        }
    }

    /// Shows the entries of all runs to `visit`, in order.
    pub fn merge(
        &self,
        memory_bytes: usize,
        compare: impl Fn(SortEntry<'_>, SortEntry<'_>) -> Ordering,
        mut visit: impl FnMut(SortEntry<'_>) -> Result<(), Error>,
        failure: impl Fn(io::Error) -> Error,
    ) -> Result<(), Error> {
        let buffer_bytes: usize =
            (memory_bytes / self.extents.len()).clamp(BUFFER_BYTES_MIN, BUFFER_BYTES_MAX);
        let open = |extent: &Range<u64>| RunReader::open(&*self.file, extent.clone(), buffer_bytes);
        let mut readers: Vec<RunReader<'_>> = (self.extents.iter().map(open))
            .collect::<io::Result<_>>()
            .map_err(&failure)?;

        let prefixes: Vec<u64> = readers.iter().map(|reader| reader.prefix).collect();
        let mut tournament: Tournament = Tournament::new(&prefixes, |left, right| {
            readers[left].precedes(&readers[right], &compare)
        });
        while let Some(entry) = readers[tournament.winner()].entry() {
            visit(entry)?;
            let reader: &mut RunReader<'_> = &mut readers[tournament.winner()];
            reader.advance().map_err(&failure)?;
            tournament.replay(reader.prefix, |left, right| {
                readers[left].precedes(&readers[right], &compare)
            });
        }
        Ok(())
    }
}

/// A position in one run.
struct RunReader<'a> {
    file: &'a dyn WriteFile,
    unread: Range<u64>,
    buffer: Vec<u8>,
    buffer_bytes: usize,
    /// Of the current entry. At the end the prefix is the greatest, and there is no row.
    prefix: u64,
    row: Option<TupleId>,
    payload: Range<usize>,
}

impl<'a> RunReader<'a> {
    fn open(file: &'a dyn WriteFile, unread: Range<u64>, buffer_bytes: usize) -> io::Result<Self> {
        let mut reader: Self = Self {
            file,
            unread,
            buffer: Vec::new(),
            buffer_bytes,
            prefix: 0,
            row: None,
            payload: 0..0,
        };
        reader.advance()?;
        Ok(reader)
    }

    #[inline]
    fn entry(&self) -> Option<SortEntry<'_>> {
        Some(SortEntry {
            prefix: self.prefix,
            row: self.row?,
            payload: &self.buffer[self.payload.clone()],
        })
    }

    #[inline]
    fn precedes(
        &self,
        other: &Self,
        compare: impl Fn(SortEntry<'_>, SortEntry<'_>) -> Ordering,
    ) -> bool {
        match (self.entry(), other.entry()) {
            (Some(own), Some(other)) => compare(own, other).is_lt(),
            (own, _) => own.is_some(),
        }
    }

    #[inline]
    fn advance(&mut self) -> io::Result<()> {
        if self.payload.end == self.buffer.len() && self.unread.is_empty() {
            (self.prefix, self.row) = (u64::MAX, None);
            return Ok(());
        }
        self.take(HEADER_BYTES)?;
        let [prefix, packed]: [u64; 2] =
            bytemuck::pod_read_unaligned(&self.buffer[self.payload.clone()]);
        let (row, length) = unpack(packed);
        (self.prefix, self.row) = (prefix, Some(row));
        self.take(length)
    }

    /// Moves `payload` on to the next `length` bytes.
    #[inline]
    fn take(&mut self, length: usize) -> io::Result<()> {
        if self.payload.end + length > self.buffer.len() {
            self.refill(length)?;
        }
        self.payload = self.payload.end..self.payload.end + length;
        Ok(())
    }

    #[cold]
    fn refill(&mut self, wanted: usize) -> io::Result<()> {
        self.buffer.drain(..self.payload.end);
        self.payload = 0..0;
        let kept: usize = self.buffer.len();
        let more: u64 =
            (wanted.max(self.buffer_bytes) as u64).min(self.unread.end - self.unread.start);
        self.buffer.resize(kept + more as usize, 0);
        let filled: usize = (self.file).read_fully(&mut self.buffer[kept..], self.unread.start)?;
        self.unread.start += more;
        match filled as u64 == more && self.buffer.len() >= wanted {
            true => Ok(()),
            false => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }
}
