//! The bytes of one history, from whichever copy of each segment has them.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::archive::{OpenSegment, SegmentFile};
use crate::assemble::{Source, Window};
use crate::layout::{LONG_HEADER_BYTES, SegmentName};
use crate::{Archive, Error, History};

/// Small enough to stay in the processor's cache until its records have been looked at.
const WINDOW_BYTES: u64 = 256 << 10;

/// A copy of a segment, and the position at which its timeline stops counting.
pub(crate) type Candidate = (Arc<SegmentFile>, u64);

#[derive(Debug)]
pub(crate) struct Segments {
    pub archive: Arc<Archive>,
    pub history: History,
    /// Whether a server is writing them. Segments are then looked for by name, and read a page at a time.
    pub is_growing: bool,
    /// Which candidate is read, for the segments where it is not the first.
    pub choices: HashMap<u64, usize>,
    /// The files that have been read, each with the position from which it counts.
    pub used: Vec<(u64, Arc<SegmentFile>)>,
    open: Option<Open>,
    /// The segment before it, in a growing log. A record that starts there may not be whole until the server has renamed it.
    earlier: Option<Open>,
    window: Window,
}

#[derive(Debug)]
struct Open {
    number: u64,
    candidate: Candidate,
    segment: OpenSegment,
}

impl Segments {
    pub fn new(archive: Arc<Archive>, history: History) -> Self {
        Self {
            archive,
            history,
            is_growing: false,
            choices: HashMap::new(),
            used: Vec::new(),
            open: None,
            earlier: None,
            window: Window::default(),
        }
    }

    /// The copies of a segment, the most promising first.
    pub fn candidates(&self, number: u64) -> Vec<Candidate> {
        let (archive, bytes) = (&self.archive, self.archive.layout.segment_bytes);
        let mut all = Vec::new();
        let start = number.saturating_mul(bytes);
        for (timeline, end) in self.history.covering(start, start.saturating_add(bytes)) {
            let name = SegmentName { number, timeline };
            match (archive.segments.get(&name), archive.folders.last()) {
                (_, Some(folder)) if self.is_growing => {
                    let (_, file) = SegmentFile::named(folder, &archive.layout.file_name(name));
                    all.push((Arc::new(file), end));
                }
                (files, _) => all.extend(files.into_iter().flatten().map(|it| (it.clone(), end))),
            }
        }
        all
    }

    /// Goes on to the next copy of a segment, or back to the first.
    pub fn choose_another(&mut self, number: u64) {
        *self.choices.entry(number).or_default() += 1;
        (self.open, self.earlier) = (None, None);
        self.window.clear();
    }

    /// The copy of a segment that is being read, and its length, unless there is none.
    pub fn current(
        &mut self,
        number: u64,
    ) -> Result<Option<(&Arc<SegmentFile>, &OpenSegment)>, Error> {
        if self.open.as_ref().is_none_or(|open| open.number != number) {
            let wanted = self.earlier.take_if(|it| it.number == number);
            let left = std::mem::replace(&mut self.open, wanted);
            if self.is_growing && left.as_ref().is_some_and(|it| it.number < number) {
                self.earlier = left;
            }
        }
        if self.open.is_none() {
            let candidates = self.candidates(number);
            let choice = self.choices.get(&number).copied().unwrap_or(0);
            let Some(candidate) = candidates.get(choice % candidates.len().max(1)) else {
                return Ok(None);
            };
            let Some(mut segment) = self.archive.open(&candidate.0)? else {
                return Ok(None);
            };
            let mut header = [0; LONG_HEADER_BYTES as usize];
            (segment.read(&mut header, 0)).map_err(Error::io(&candidate.0.path))?;
            if self.archive.layout.is_foreign(&header) {
                segment.length = 0;
            }
            let candidate = candidate.clone();
            self.open = Some(Open {
                number,
                candidate,
                segment,
            });
        }
        Ok((self.open.as_ref()).map(|open| (&open.candidate.0, &open.segment)))
    }

    /// Has the bytes be read again, since more may have been written.
    pub fn refresh(&mut self) {
        self.window.clear();
    }

    /// Forgets which files were read from `position` on.
    pub fn rewind(&mut self, position: u64) {
        (self.used).truncate(self.used.partition_point(|(start, _)| *start < position));
        self.window.clear();
    }

    #[cold]
    fn load(&mut self, position: u64) -> Result<(), Error> {
        let layout = self.archive.layout;
        let number = layout.segment_of(position);
        self.current(number)?;
        let Some(Open {
            candidate: (file, end),
            segment,
            ..
        }) = &self.open
        else {
            return self.window.load(position, 0, |_| Ok(0));
        };
        if !self.is_growing
            && self
                .used
                .last()
                .is_none_or(|(_, last)| !Arc::ptr_eq(last, file))
        {
            self.used.push((position, file.clone()));
        }
        let size = if self.is_growing {
            layout.page_bytes
        } else {
            WINDOW_BYTES
        };
        let length = ((position / size + 1) * size)
            .min(*end)
            .saturating_sub(position);
        self.window.load(position, length as usize, |buffer| {
            (segment.read(buffer, position % layout.segment_bytes)).map_err(Error::io(&file.path))
        })
    }
}

impl Source for Segments {
    #[inline]
    fn bytes(&mut self, position: u64, wanted: usize) -> Result<&[u8], Error> {
        if !self.window.has(position, wanted) {
            self.load(position)?;
        }
        Ok(self.window.from(position))
    }
}
