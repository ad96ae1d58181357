//! Fetching records again by their positions, from any thread.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use storage_page::LogPosition;

use crate::archive::{OpenSegment, SegmentFile};
use crate::assemble::{Source, Window, assemble};
use crate::{Archive, Error, Record};

/// What is read for a record of unknown length. Most that have no image are shorter.
const GUESS_BYTES: u64 = 256;

/// Copying this much costs about as much as another system call.
const GAP_BYTES_MAX: u64 = 4096;

const READ_BYTES_MAX: u64 = 128 << 10;

/// The part of the WAL that a [`Reader`](crate::Reader) has been through.
#[derive(Debug)]
pub struct Log {
    archive: Arc<Archive>,
    /// In order, each with the position from which it counts.
    files: Vec<(u64, Arc<SegmentFile>)>,
    /// A file's slot is its place in `files`, modulo the size.
    open: Box<[Mutex<Slot>]>,
}

/// An open file, with its place in the list.
type Slot = Option<(usize, OpenSegment)>;

impl Log {
    pub(crate) fn new(
        archive: Arc<Archive>,
        files: Vec<(u64, Arc<SegmentFile>)>,
        open_files_max: usize,
    ) -> Self {
        let slots = open_files_max.min(files.len()).max(1);
        Self {
            archive,
            files,
            open: (0..slots).map(|_| Mutex::new(None)).collect(),
        }
    }

    /// Shows `visit` the records that start at `positions`, which ascend. Near ones are read together. Each is
    /// verified again, since its file may have been reused.
    pub fn fetch(
        &self,
        positions: &[LogPosition],
        mut visit: impl FnMut(&Record<'_>),
    ) -> Result<(), Error> {
        let layout = &self.archive.layout;
        let mut source = Fetch {
            log: self,
            ahead: positions,
            window: Window::default(),
        };
        let mut copy = Vec::new();
        for (done, &start) in positions.iter().enumerate() {
            source.ahead = &positions[done + 1..];
            let Ok(extent) = assemble(&mut source, layout, start.0, &mut copy)? else {
                let changed = io::Error::other("it has changed since it was first read; try again");
                return Err(Error::io(&self.files[self.place_of(start.0)].1.path)(
                    changed,
                ));
            };
            let bytes = extent.bytes(&mut source, &copy)?;
            visit(&Record::parse(
                bytes,
                start,
                LogPosition(extent.end),
                layout.major,
            )?);
        }
        Ok(())
    }

    fn place_of(&self, position: u64) -> usize {
        (self.files.partition_point(|(start, _)| *start <= position)).saturating_sub(1)
    }

    fn read(&self, buffer: &mut [u8], position: u64) -> Result<usize, Error> {
        let place = self.place_of(position);
        let file = &self.files[place].1;
        let slot = &self.open[place % self.open.len()];
        let cached = slot.lock().clone().filter(|(own, _)| *own == place);
        let segment = match cached {
            Some((_, segment)) => segment,
            None => match self.archive.open(file)? {
                Some(segment) => slot.lock().insert((place, segment)).1.clone(),
                None => return Ok(0),
            },
        };
        let end = self.files.get(place + 1).map_or(u64::MAX, |next| next.0);
        let length = (end - position).min(buffer.len() as u64) as usize;
        let offset = position % self.archive.layout.segment_bytes;
        (segment.read(&mut buffer[..length], offset)).map_err(Error::io(&file.path))
    }
}

struct Fetch<'a> {
    log: &'a Log,
    /// The records that will be wanted next.
    ahead: &'a [LogPosition],
    window: Window,
}

impl Source for Fetch<'_> {
    #[inline]
    fn bytes(&mut self, position: u64, wanted: usize) -> Result<&[u8], Error> {
        if !self.window.has(position, wanted) {
            // What spans pages is mostly an image, which takes about one more.
            let layout = &self.log.archive.layout;
            let is_long = wanted as u64 > GUESS_BYTES || layout.offset_in_page(position) == 0;
            let mut end = position
                + wanted as u64
                + if is_long {
                    layout.page_bytes
                } else {
                    GUESS_BYTES
                };
            for next in self.ahead {
                if next.0 > end + GAP_BYTES_MAX || next.0 > position + READ_BYTES_MAX {
                    break;
                }
                end = end.max(next.0 + GUESS_BYTES);
            }
            (self.window).load(position, (end - position) as usize, |buffer| {
                self.log.read(buffer, position)
            })?;
        }
        Ok(self.window.from(position))
    }
}
