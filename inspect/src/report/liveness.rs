//! Telling an index's live entries from its dead ones, in bounded memory.
//!
//! A heap's dead rows take a few bytes for each page that has any, so they mostly fit in memory, and one
//! pass over each index does. If not, the heap is taken a *window* at a time. Every pass meets the entries in
//! the same order, so it can leave its verdicts for the next in a temporary file, at one byte each.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use access_common::RelationFile;
use access_heap::KeptVersions;
use storage_page::TupleId;

/// The dead rows of some consecutive ranges of a heap.
#[derive(Debug, Default)]
pub(super) struct DeadWindow {
    first_range: usize,
    ranges: Vec<KeptVersions>,
    size_bytes: usize,
}

impl DeadWindow {
    pub fn push(&mut self, range: KeptVersions) {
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
    fn versions_of(&self, row: TupleId) -> u8 {
        if self.size_bytes == 0 {
            return 1;
        }
        let range: usize = (row.block.0 / RelationFile::RANGE_BLOCKS) as usize;
        (self.ranges.get(range.wrapping_sub(self.first_range))).map_or(1, |kept| kept.of(row))
    }
}

/// How many versions each of one index's entries stands for, as far as that is known yet.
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
            failure: None,
        })
    }
}

pub(super) struct Pass<'a> {
    dead: &'a DeadWindow,
    uses_files: bool,
    earlier: Option<BufReader<File>>,
    later: Option<BufWriter<File>>,
    failure: Option<io::Error>,
}

impl Pass<'_> {
    /// How many versions are kept of the next entry's row.
    #[inline(always)]
    pub fn versions_of(&mut self, row: TupleId) -> u8 {
        let versions = self.dead.versions_of(row);
        match self.uses_files {
            false => versions,
            true => self.combine(versions).unwrap_or_else(|cause| {
                self.failure = Some(cause);
                versions
            }),
        }
    }

    /// A row lies in one window, and every other window gives it 1.
    #[inline(never)]
    fn combine(&mut self, versions: u8) -> io::Result<u8> {
        let mut earlier = [1];
        if let Some(file) = &mut self.earlier
            && let Err(cause) = file.read_exact(&mut earlier)
            // An index that is in use may have grown since the last pass.
            && cause.kind() != io::ErrorKind::UnexpectedEof
        {
            return Err(cause);
        }
        let verdict = if versions == 1 { earlier[0] } else { versions };
        if let Some(file) = &mut self.later {
            file.write_all(&[verdict])?;
        }
        Ok(verdict)
    }

    pub fn finish(self) -> io::Result<Verdicts> {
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
