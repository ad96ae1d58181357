//! Telling an index's live entries from its dead ones, in bounded memory.
//!
//! A heap's dead rows take a few bytes for each page that has any, so they mostly fit in memory, and one
//! pass over each index does. If not, the heap is taken a *window* at a time. Every pass meets the entries in
//! the same order, so it can leave its counts for the next in a temporary file, at one byte each.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use storage_page::TupleId;

use crate::RelationFile;
use crate::write::DeadRows;

/// The rows of one range of a heap that a rebuild would not keep exactly one version of. A row goes by
/// the TID in its index entries.
#[derive(Debug, Default)]
pub struct KeptVersions {
    /// Those with no version left.
    pub none: DeadRows,
    /// The others, in file order. A rewrite undoes HOT chains, so each of these versions gets entries of its own.
    pub several: Vec<(TupleId, u8)>,
}

impl KeptVersions {
    /// How many index entries would take the place of one that leads to `row`.
    #[inline(always)]
    pub fn of(&self, row: TupleId) -> u8 {
        if self.none.contains(row) {
            return 0;
        }
        let found = self.several.binary_search_by_key(&row, |&(root, _)| root);
        found.map_or(1, |position| self.several[position].1)
    }

    /// The memory that it takes, which is 0 if every row keeps one version.
    pub fn size_bytes(&self) -> usize {
        self.none.size_bytes() + size_of_val(&*self.several)
    }
}

/// The dead rows of some consecutive ranges of a heap.
#[derive(Debug, Default)]
pub struct VersionWindow {
    first_range: usize,
    ranges: Vec<KeptVersions>,
    size_bytes: usize,
}

impl VersionWindow {
    /// Adds the next range.
    pub fn push(&mut self, range: KeptVersions) {
        self.size_bytes += range.size_bytes();
        self.ranges.push(range);
    }

    /// The memory that it takes.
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
pub struct VersionFile(Option<File>);

impl VersionFile {
    /// Starts a pass over the index, which keeps its counts if another is to follow.
    pub fn begin_pass<'a>(
        &mut self,
        dead: &'a VersionWindow,
        has_sequel: bool,
    ) -> io::Result<VersionCounter<'a>> {
        let later: Option<File> = has_sequel.then(tempfile::tempfile).transpose()?;
        Ok(VersionCounter {
            dead,
            uses_files: has_sequel || self.0.is_some(),
            earlier: self.0.take().map(BufReader::new),
            later: later.map(BufWriter::new),
            failure: None,
        })
    }
}

/// One pass over an index's entries.
#[derive(Debug)]
pub struct VersionCounter<'a> {
    dead: &'a VersionWindow,
    uses_files: bool,
    earlier: Option<BufReader<File>>,
    later: Option<BufWriter<File>>,
    failure: Option<io::Error>,
}

impl VersionCounter<'_> {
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

    /// Whether that would be one, and need not be asked. This does not count as a step of the pass.
    #[inline(always)]
    pub fn keeps_one_version(&self, row: TupleId) -> bool {
        !self.uses_files && self.dead.versions_of(row) == 1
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
        let count = if versions == 1 { earlier[0] } else { versions };
        if let Some(file) = &mut self.later {
            file.write_all(&[count])?;
        }
        Ok(count)
    }

    /// Ends the pass, and keeps its counts for the next.
    pub fn finish(self) -> io::Result<VersionFile> {
        let rewind = |writer: BufWriter<File>| {
            let mut file: File = writer.into_inner()?;
            file.rewind().map(|()| file)
        };
        match self.failure {
            Some(cause) => Err(cause),
            None => self.later.map(rewind).transpose().map(VersionFile),
        }
    }
}
