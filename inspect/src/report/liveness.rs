//! Telling an index's live entries from its dead ones, in bounded memory.
//!
//! A heap's dead rows take a few bytes for each page that has any, so they mostly fit in memory, and one
//! pass over each index does. If not, the heap is taken a *window* at a time. Every pass meets the entries in
//! the same order, so it can leave its verdicts for the next in a temporary file, at one bit each.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use access_common::RelationFile;
use access_common::write::DeadRows;
use storage_page::TupleId;

/// The dead rows of some consecutive ranges of a heap.
#[derive(Debug, Default)]
pub(super) struct DeadWindow {
    first_range: usize,
    ranges: Vec<DeadRows>,
    size_bytes: usize,
}

impl DeadWindow {
    pub fn push(&mut self, range: DeadRows) {
        self.size_bytes += range.size_bytes();
        self.ranges.push(range);
    }

    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }

    /// Forgets its ranges, and goes on with those after them.
    pub fn move_on(&mut self) {
        *self = Self {
            first_range: self.first_range + self.ranges.len(),
            ..Self::default()
        };
    }

    #[inline(always)]
    fn contains(&self, row: TupleId) -> bool {
        let range: usize = (row.block.0 / RelationFile::RANGE_BLOCKS) as usize;
        self.size_bytes > 0
            && (self.ranges.get(range.wrapping_sub(self.first_range)))
                .is_some_and(|dead| dead.contains(row))
    }
}

/// Which of one index's entries have been found dead so far.
#[derive(Debug, Default)]
pub(super) struct Verdicts(Option<File>);

impl Verdicts {
    /// Starts a pass over the index, which keeps its verdicts if another is to follow.
    pub fn begin_pass<'a>(
        &mut self,
        dead: &'a DeadWindow,
        has_sequel: bool,
    ) -> io::Result<Pass<'a>> {
        let later: Option<File> = has_sequel.then(tempfile::tempfile).transpose()?;
        Ok(Pass {
            dead,
            uses_files: has_sequel || self.0.is_some(),
            earlier: self.0.take().map(BufReader::new),
            later: later.map(BufWriter::new),
            word: 0,
            position: 0,
            failure: None,
        })
    }
}

pub(super) struct Pass<'a> {
    dead: &'a DeadWindow,
    uses_files: bool,
    earlier: Option<BufReader<File>>,
    later: Option<BufWriter<File>>,
    /// The verdicts on the 64 entries at hand: a set bit for a dead one.
    word: u64,
    position: u32,
    failure: Option<io::Error>,
}

impl Pass<'_> {
    /// The verdict on the next entry, which leads to `row`.
    #[inline(always)]
    pub fn is_live(&mut self, row: TupleId) -> bool {
        let is_dead: bool = self.dead.contains(row);
        match self.uses_files {
            false => !is_dead,
            true => !self.combine(is_dead),
        }
    }

    #[inline(never)]
    fn combine(&mut self, is_dead: bool) -> bool {
        if self.position == 0 {
            self.word = self
                .read_word()
                .map_err(|cause| self.failure = Some(cause))
                .unwrap_or(0);
        }
        self.word |= u64::from(is_dead) << self.position;
        let verdict: bool = self.word >> self.position & 1 == 1;
        self.position = (self.position + 1) % u64::BITS;
        if self.position == 0 {
            self.write_word();
        }
        verdict
    }

    fn read_word(&mut self) -> io::Result<u64> {
        let mut bytes: [u8; 8] = [0; 8];
        match self
            .earlier
            .as_mut()
            .map(|file| file.read_exact(&mut bytes))
        {
            // An index that is in use may have grown since the last pass.
            Some(Err(cause)) if cause.kind() != io::ErrorKind::UnexpectedEof => Err(cause),
            _ => Ok(u64::from_le_bytes(bytes)),
        }
    }

    fn write_word(&mut self) {
        if let Some(file) = &mut self.later
            && let Err(cause) = file.write_all(&self.word.to_le_bytes())
        {
            self.failure = Some(cause);
        }
    }

    pub fn finish(mut self) -> io::Result<Verdicts> {
        if self.position > 0 {
            self.write_word();
        }
        let rewind = |writer: BufWriter<File>| {
            let mut file: File = writer.into_inner()?;
            file.rewind().map(|()| file)
        };
        match self.failure {
            Some(cause) => Err(cause),
            None => self.later.map(rewind).transpose().map(Verdicts),
        }
    }
}
