//! Two questions about `pg_wal` that need no replay: is a checkpoint there, and where does the log end?
//!
//! The layouts are those of `access/xlog_internal.h` and `access/xlogrecord.h`. Old segments are renamed
//! for later use, so a page counts only if its header has the address that its place gives it.

use std::path::PathBuf;
use std::sync::Arc;

use storage_page::LogPosition;
use storage_readstream::ReadFile;

use crate::control::{Checkpoint, ControlFile};
use crate::files::Root;
use crate::files::{self, u16_at, u32_at, u64_at};
use crate::layouts::Layouts;
use crate::{Error, Version};

const PAGE_ADDRESS: usize = 8;
const CONTINUED_BYTES: usize = 16;
const SHORT_HEADER_BYTES: usize = 24;
/// Only a segment's first page has it.
const SYSTEM_IDENTIFIER: usize = 24;
const LONG_HEADER_BYTES: usize = 40;

const RECORD_INFO: usize = 16;
const RECORD_MANAGER: usize = 17;
const RECORD_CRC: usize = 20;
const RECORD_HEADER_BYTES: usize = 24;
/// The header, two bytes for the length of the data, and a `CheckPoint`.
const CHECKPOINT_RECORD_BYTES: usize = RECORD_HEADER_BYTES + 2 + 88;
/// The kinds of record of resource manager 0 that are checkpoints: at shutdown, and online.
const CHECKPOINT_KINDS: [u8; 2] = [0x00, 0x10];

const NO_CHECKPOINT: &str = "it lacks a valid record of the checkpoint that a server starts from";

/// What a segment file's name says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct SegmentName {
    number: u64,
    timeline: u32,
}

/// The segments in `pg_wal`.
pub(crate) struct Wal {
    root: Root,
    folder: PathBuf,
    magic: u16,
    system_identifier: u64,
    page_bytes: u64,
    segment_bytes: u64,
    /// In order.
    names: Vec<SegmentName>,
}

/// A segment of the right length, whose first page is the one that its name says.
struct Segment {
    path: PathBuf,
    file: Arc<dyn ReadFile>,
}

impl Wal {
    pub fn list(root: &Root, version: Version, control: &ControlFile) -> Result<Self, Error> {
        let mut wal = Self {
            root: root.clone(),
            folder: root.join("pg_wal"),
            magic: version.wal_magic(),
            system_identifier: control.system_identifier,
            page_bytes: control.wal_page_bytes.into(),
            segment_bytes: control.wal_segment_bytes.into(),
            names: Vec::new(),
        };
        let names = root.list(&wal.folder)?;
        wal.names = names.iter().filter_map(|it| wal.parse_name(it)).collect();
        wal.names.sort_unstable();
        Ok(wal)
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// Fails unless the checkpoint's record is whole, and each segment from its redo point on is there.
    pub fn require(&self, checkpoint: Checkpoint) -> Result<(), Error> {
        let Checkpoint {
            record,
            redo,
            timeline,
        } = checkpoint;
        for number in redo.0 / self.segment_bytes..record.0 / self.segment_bytes {
            self.on_any_timeline(number, timeline, |name| self.open(name).map(drop))?;
        }
        self.on_any_timeline(record.0 / self.segment_bytes, timeline, |name| {
            self.require_record(name, record)
        })
    }

    /// A position that no record in these files ends after. `None` if they hold none.
    pub fn end(&self) -> Result<Option<LogPosition>, Error> {
        let mut end = None;
        for &name in self.names.iter().rev() {
            // Another timeline may reach further into the same segment, but no earlier segment does.
            if end.is_some_and(|end| end / self.segment_bytes > name.number) {
                break;
            }
            match self.open(name) {
                Ok(segment) => end = end.max(self.end_of(&segment, name)?),
                Err(Error::DamagedFile { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(end.map(LogPosition))
    }

    /// Tries the expected timeline, whose error counts, and then the others: a promotion copies the
    /// start of a segment to the new timeline.
    fn on_any_timeline(
        &self,
        number: u64,
        timeline: u32,
        attempt: impl Fn(SegmentName) -> Result<(), Error>,
    ) -> Result<(), Error> {
        attempt(SegmentName { number, timeline }).or_else(|error| {
            let mut later = (self.names.iter())
                .filter(|name| name.number == number && name.timeline != timeline)
                .filter(|name| name.timeline > timeline || !self.has(number, timeline));
            later.find_map(|&name| attempt(name).ok()).ok_or(error)
        })
    }

    fn has(&self, number: u64, timeline: u32) -> bool {
        self.names.contains(&SegmentName { number, timeline })
    }

    fn require_record(&self, name: SegmentName, start: LogPosition) -> Result<(), Error> {
        let mut record = Vec::new();
        let mut position = start.0;
        while record.len() < CHECKPOINT_RECORD_BYTES {
            let number = position / self.segment_bytes;
            let segment = self.open(SegmentName { number, ..name })?;
            let address = position - position % self.page_bytes;
            let page = (self.read_page(&segment, address)?)
                .ok_or_else(|| files::damaged(&segment.path, NO_CHECKPOINT))?;
            let offset = ((position - address) as usize).max(self.header_bytes(address));
            record.extend(&page[offset..]);
            position = address.wrapping_add(self.page_bytes);
        }
        let (header, data) = record[..CHECKPOINT_RECORD_BYTES].split_at(RECORD_HEADER_BYTES);
        let crc = crc32c::crc32c_append(crc32c::crc32c(data), &header[..RECORD_CRC]);
        let is_checkpoint = u32_at(header, 0) == Some(CHECKPOINT_RECORD_BYTES as u32)
            && u32_at(header, RECORD_CRC) == Some(crc)
            && header[RECORD_MANAGER] == 0
            && CHECKPOINT_KINDS.contains(&(header[RECORD_INFO] & 0xF0));
        match is_checkpoint {
            true => Ok(()),
            false => Err(files::damaged(&self.path_of(name), NO_CHECKPOINT)),
        }
    }

    /// Steps over the records of the segment's last written page.
    fn end_of(&self, segment: &Segment, name: SegmentName) -> Result<Option<u64>, Error> {
        for page_number in (0..self.segment_bytes / self.page_bytes).rev() {
            let address = name.number * self.segment_bytes + page_number * self.page_bytes;
            let Some(page) = self.read_page(segment, address)? else {
                continue;
            };
            let length_at = |at| (u32_at(&page, at).unwrap_or(0) as usize).next_multiple_of(8);
            let mut offset = self.header_bytes(address) + length_at(CONTINUED_BYTES);
            while length_at(offset) > 0 {
                offset += length_at(offset);
            }
            return Ok(Some(address.saturating_add(offset.min(page.len()) as u64)));
        }
        Ok(None)
    }

    fn open(&self, name: SegmentName) -> Result<Segment, Error> {
        let path = self.path_of(name);
        let damaged = |problem| Err(files::damaged(&path, problem));
        let file = match self
            .root
            .open(&path)
            .map_err(|cause| files::failed(&path, cause))?
        {
            Some((file, length)) if length == self.segment_bytes => file,
            Some(_) => return damaged("it does not have the length of a WAL segment"),
            None => return damaged("it is missing, and a server needs this WAL segment to start"),
        };
        let segment = Segment {
            file,
            path: path.clone(),
        };
        match self.read_page(&segment, name.number * self.segment_bytes)? {
            None => damaged("it does not hold the part of the WAL that its name says"),
            Some(page) if u64_at(&page, SYSTEM_IDENTIFIER) != Some(self.system_identifier) => {
                damaged("it is a WAL segment of another cluster")
            }
            Some(_) => Ok(segment),
        }
    }

    /// The page at `address`, if it has been written.
    fn read_page(&self, segment: &Segment, address: u64) -> Result<Option<Vec<u8>>, Error> {
        let mut page = vec![0; self.page_bytes as usize];
        (segment.file)
            .read_fully(&mut page, address % self.segment_bytes)
            .map_err(|cause| files::failed(&segment.path, cause))?;
        let is_written =
            u16_at(&page, 0) == Some(self.magic) && u64_at(&page, PAGE_ADDRESS) == Some(address);
        Ok(is_written.then_some(page))
    }

    fn header_bytes(&self, address: u64) -> usize {
        match address % self.segment_bytes {
            0 => LONG_HEADER_BYTES,
            _ => SHORT_HEADER_BYTES,
        }
    }

    /// A name has the timeline, the high half of the address, and the segment within those 4 GB.
    fn parse_name(&self, name: &str) -> Option<SegmentName> {
        let part = |at: usize| u32::from_str_radix(name.get(at..at + 8)?, 16).ok();
        let (high, low) = (u64::from(part(8)?), u64::from(part(16)?));
        (name.len() == 24 && low < self.segments_per_half()).then_some(SegmentName {
            number: high * self.segments_per_half() + low,
            timeline: part(0)?,
        })
    }

    fn path_of(&self, SegmentName { number, timeline }: SegmentName) -> PathBuf {
        let (high, low) = (
            number / self.segments_per_half(),
            number % self.segments_per_half(),
        );
        (self.folder).join(format!("{timeline:08X}{high:08X}{low:08X}"))
    }

    fn segments_per_half(&self) -> u64 {
        (1 << 32) / self.segment_bytes
    }
}
