//! Reading records in order.

use std::sync::Arc;

use storage_page::LogPosition;

use crate::assemble::{Absence, Extent, assemble, continuation};
use crate::ending::examine;
use crate::layout::Continuation;
use crate::record::previous_of;
use crate::segments::Segments;
use crate::{Archive, Ending, Error, History, Layout, Log, Record};

/// Reads the records of one history in order, and verifies each.
#[derive(Debug)]
pub struct Reader {
    segments: Segments,
    layout: Layout,
    /// Where the next record starts, or its page does.
    position: u64,
    /// Where the last record started.
    previous: Option<u64>,
    /// Why there was no record at `position`.
    absence: Option<Absence>,
    copy: Vec<u8>,
}

impl Reader {
    /// A reader whose first record is the one at `start`.
    pub fn new(archive: Arc<Archive>, history: History, start: LogPosition) -> Self {
        Self {
            layout: archive.layout,
            segments: Segments::new(archive, history),
            position: start.0,
            previous: None,
            absence: None,
            copy: Vec::new(),
        }
    }

    /// The same for a log that a server is writing into the archive's last folder. After the last record, a later
    /// call may find another.
    #[must_use]
    pub fn following(mut self) -> Self {
        self.segments.is_growing = true;
        self
    }

    /// A reader of the oldest record from which the segments run on without a gap up to `position`, and that is at most
    /// `segments_max` before that one's.
    pub fn from_oldest(
        archive: Arc<Archive>,
        history: History,
        position: LogPosition,
        segments_max: u64,
    ) -> Result<Self, Error> {
        let mut reader = Self::new(archive, history, position);
        let (layout, segments) = (reader.layout, &mut reader.segments);
        let mut number = layout.segment_of(position.0);
        let oldest = number.saturating_sub(segments_max);
        while number > oldest && !segments.candidates(number - 1).is_empty() {
            number -= 1;
        }
        for address in
            (number * layout.segment_bytes..position.0).step_by(layout.page_bytes as usize)
        {
            let continued = match continuation(segments, &layout, address)? {
                None => continue,
                Some(Continuation::Bytes(bytes)) => u64::from(bytes).next_multiple_of(8),
                Some(_) => 0,
            };
            if layout.header_bytes(address) + continued < layout.page_bytes {
                reader.position = address + layout.header_bytes(address) + continued;
                break;
            }
        }
        Ok(reader)
    }

    /// Where it will look for the next record.
    pub fn position(&self) -> LogPosition {
        LogPosition(self.position)
    }

    /// About how many bytes of segments lie ahead.
    pub fn bytes_ahead(&self) -> u64 {
        let first = self.layout.segment_of(self.position);
        let segments = (first..).take_while(|&number| !self.segments.candidates(number).is_empty());
        segments.count() as u64 * self.layout.segment_bytes
    }

    /// The next record, or `None` where there is no valid one. [`Self::ending`] then tells why.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, Error> {
        let extent = match self.find()? {
            Ok(extent) => extent,
            Err(absence) => match self.find_in_other_copies(absence)? {
                Some(extent) => extent,
                None => return Ok(None),
            },
        };
        let bytes = extent.bytes(&mut self.segments, &self.copy)?;
        let (start, end) = (LogPosition(extent.start), LogPosition(extent.end));
        let mut record = Record::parse(bytes, start, end, self.layout.major)?;
        if record.is_switch() {
            record.end.0 = extent.end.next_multiple_of(self.layout.segment_bytes);
        }
        (self.previous, self.position) = (Some(extent.start), record.end.0);
        Ok(Some(record))
    }

    #[inline]
    fn find(&mut self) -> Result<Result<Extent, Absence>, Error> {
        let (segments, layout, position) = (&mut self.segments, &self.layout, self.position);
        let absent = |problem| Ok(Err(Absence { position, problem }));
        // Only the first record can be on a page whose header has not been seen.
        let address = position - layout.offset_in_page(position);
        if self.previous.is_none()
            && (position % 8 != 0 || continuation(segments, layout, address)?.is_none())
        {
            return absent("its page is absent, or is not the one that belongs there");
        }
        let found = assemble(segments, layout, position, &mut self.copy)?;
        if let (Ok(extent), Some(_)) = (found, self.previous)
            && previous_of(extent.bytes(segments, &self.copy)?) != self.previous
        {
            return absent("a record does not lead back to the one before it");
        }
        Ok(found)
    }

    /// One copy of a segment can be partial or damaged where another is whole.
    #[cold]
    fn find_in_other_copies(&mut self, absence: Absence) -> Result<Option<Extent>, Error> {
        self.absence = Some(absence);
        let [first, last] = [self.position, absence.position].map(|it| self.layout.segment_of(it));
        for number in [Some(last), (first != last).then_some(first)]
            .into_iter()
            .flatten()
        {
            let copies = self.segments.candidates(number).len();
            // The last turn leads back to the copy that was being read.
            for _ in (0..copies).filter(|_| copies > 1) {
                self.segments.choose_another(number);
                self.segments.rewind(self.position);
                if let Ok(extent) = self.find()? {
                    return Ok(Some(extent));
                }
            }
        }
        self.segments.refresh();
        Ok(None)
    }

    /// Looks beyond the place where [`Self::next_record`] has found none. The server allowed `connections_max`.
    pub fn ending(&self, connections_max: u32) -> Result<Ending, Error> {
        let absence = self.absence.expect("the reader has come to an end");
        examine(&self.segments, self.position, absence, connections_max)
    }

    /// For a reader that is [following](Self::following), after the last record: whether the server has removed
    /// what comes next, or gone on along another timeline.
    pub fn is_left_behind(&self) -> Result<bool, Error> {
        let archive = &self.segments.archive;
        let number = self.layout.segment_of(self.position);
        let exists = |number| {
            (self.segments.candidates(number).iter())
                .any(|(file, _)| archive.files.length(&file.path).is_ok())
        };
        if exists(number) {
            return Ok(false);
        }
        let now = Archive::list(
            archive.files.clone(),
            &archive.folders[archive.folders.len() - 1..],
            self.layout,
        )?;
        Ok((now.segments.keys().next()).is_some_and(|oldest| oldest.number > number))
    }

    /// What has been read, to fetch records from again. It keeps at most `open_files_max` files open.
    pub fn into_log(self, open_files_max: usize) -> Log {
        Log::new(self.segments.archive, self.segments.used, open_files_max)
    }
}
