//! Telling the end of the log from damage in its middle.
//!
//! A server takes the first bad record for the end. That is right after a power cut, which can lose any sectors of
//! what had not been synced, and keep later ones. So valid records further on prove damage only if they show that the
//! bad spot had been synced, or that it is no lost sector.

use storage_page::LogPosition;
use types::Timestamp;

use crate::assemble::{Absence, Source, assemble, continuation};
use crate::layout::SegmentName;
use crate::record::previous_of;
use crate::segments::Segments;
use crate::{Error, Event, Record};

/// What a disk writes whole or not at all.
const SECTOR_BYTES: u64 = 512;

/// The longest that a server can be set to wait between syncs.
const SYNC_MICROSECONDS_MAX: i64 = 10_000_000;

/// Why there are no more records.
#[derive(Debug)]
pub struct Ending {
    /// What is wrong, if the log should go on.
    pub problem: Error,
    /// Whether the WAL itself proves that it should.
    pub is_premature: bool,
    /// How many commits lie beyond, which no server would replay.
    pub later_commits: u32,
}

/// The valid records between a bad spot and the end of its segment.
#[derive(Default)]
struct Beyond {
    first: Option<u64>,
    commits: u32,
    times: Option<(Timestamp, Timestamp)>,
    has_later_checkpoint: bool,
}

pub(crate) fn examine(
    read: &Segments,
    position: u64,
    absence: Absence,
    connections_max: u32,
) -> Result<Ending, Error> {
    let mut segments = Segments::new(read.archive.clone(), read.history.clone());
    let layout = segments.archive.layout;
    let number = layout.segment_of(absence.position);
    let timeline =
        (segments.history).timeline_at(LogPosition(absence.position | (layout.segment_bytes - 1)));
    let name = layout.file_name(SegmentName { number, timeline });
    let mut ending = Ending {
        problem: Error::Missing {
            path: (segments.archive.folders.last())
                .map_or_else(Default::default, |it| it.join(&name)),
            name,
            position: LogPosition(absence.position),
        },
        // A server syncs each segment before it begins the next.
        is_premature: position < segments.history.last_switch()
            || has_later_segment(&segments, number)?,
        later_commits: 0,
    };
    for (file, end) in segments.candidates(number) {
        let header = segments.archive.header_of(&file)?;
        let path = file.path.clone();
        let length = segments.current(number)?.map(|(_, open)| open.length);
        if layout.is_foreign(&header) {
            (ending.problem, ending.is_premature) = (Error::Foreign { path }, true);
        } else if let Some(length) = length.filter(|_| absence.position < end) {
            let beyond = look_beyond(&mut segments, position, number)?;
            let is_cut = length < layout.segment_bytes && !file.is_partial;
            let is_written = layout
                .continuation(&header, number * layout.segment_bytes)
                .is_some();
            let is_damaged = is_cut
                || beyond.shows_a_sync(connections_max)
                || !(beyond.first).map_or(Ok(true), |first| {
                    may_be_lost_sectors(&mut segments, position, first)
                })?;
            let problem = match (is_cut, is_written) {
                (true, _) => "the file does not have the length of a WAL segment",
                (_, false) => "the file does not hold the part of the WAL that its name says",
                _ => absence.problem,
            };
            ending.problem = Error::Damaged {
                path,
                position: LogPosition(position),
                problem: match beyond.commits {
                    0 => problem.to_owned(),
                    commits => format!("{problem}, and at least {commits} commits follow"),
                },
            };
            ending.is_premature |= is_damaged;
            ending.later_commits = ending.later_commits.max(beyond.commits);
            if is_damaged {
                break;
            }
        }
        segments.choose_another(number);
    }
    Ok(ending)
}

fn has_later_segment(segments: &Segments, number: u64) -> Result<bool, Error> {
    let archive = &segments.archive;
    for name in archive.segments.keys().filter(|name| name.number > number) {
        for (file, _) in segments.candidates(name.number) {
            let (header, address) = (
                archive.header_of(&file)?,
                name.number * archive.layout.segment_bytes,
            );
            if archive.layout.continuation(&header, address).is_some() {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Tries each place at which a record could follow the bad one at `bad`, up to the end of the segment `last`.
fn look_beyond(segments: &mut Segments, bad: u64, last: u64) -> Result<Beyond, Error> {
    let layout = segments.archive.layout;
    let (mut beyond, mut copy) = (Beyond::default(), Vec::new());
    let end = (last + 1) * layout.segment_bytes;
    let (mut position, mut valid_page) = (bad - bad % 8 + 8, None);
    while position < end {
        let address = position - layout.offset_in_page(position);
        if valid_page != Some(address) {
            if continuation(segments, &layout, address)?.is_none() {
                position = address + layout.page_bytes;
                continue;
            }
            (position, valid_page) = (
                position.max(address + layout.header_bytes(address)),
                Some(address),
            );
        }
        let is_plausible = position + 16 > address + layout.page_bytes
            || previous_of(segments.bytes(position, 16)?)
                .is_some_and(|it| (bad..position).contains(&it));
        if is_plausible && let Ok(extent) = assemble(segments, &layout, position, &mut copy)? {
            let (start, end) = (LogPosition(extent.start), LogPosition(extent.end));
            beyond.note(
                &Record::parse(extent.bytes(segments, &copy)?, start, end, layout.major)?,
                bad,
            )?;
            position = extent.end;
        } else {
            position += 8;
        }
    }
    Ok(beyond)
}

impl Beyond {
    fn note(&mut self, record: &Record<'_>, bad: u64) -> Result<(), Error> {
        self.first.get_or_insert(record.start.0);
        match record.event()? {
            Some(Event::TransactionEnd(end)) if end.is_commit => {
                self.commits += 1;
                self.times.get_or_insert((end.time, end.time)).1 = end.time;
            }
            Some(Event::Checkpoint { checkpoint, .. }) => {
                self.has_later_checkpoint |= checkpoint.redo.0 > bad
            }
            _ => {}
        }
        Ok(())
    }

    /// A connection waits for its commit to be synced before it makes another. If it is set not to, the server
    /// still syncs every few seconds.
    fn shows_a_sync(&self, connections_max: u32) -> bool {
        let span = |(first, last): (Timestamp, Timestamp)| {
            last.microseconds().saturating_sub(first.microseconds())
        };
        self.has_later_checkpoint
            || self.commits > connections_max
            || self.times.map_or(0, span) > SYNC_MICROSECONDS_MAX
    }
}

/// Whether the bytes from `bad` to the valid record at `next` can hold a sector as it was before its last write. That
/// is zeros, or in a segment that was used before, anything.
fn may_be_lost_sectors(segments: &mut Segments, bad: u64, next: u64) -> Result<bool, Error> {
    let layout = segments.archive.layout;
    let is_zero = |segments: &mut Segments, start: u64, end: u64| {
        let length = (end - start) as usize;
        Ok::<_, Error>(
            segments
                .bytes(start, length)?
                .iter()
                .take(length)
                .all(|&byte| byte == 0),
        )
    };
    let last_page = (layout.segment_of(next) + 1) * layout.segment_bytes - layout.page_bytes;
    let was_used = continuation(segments, &layout, last_page)?.is_none()
        && !is_zero(segments, last_page, last_page + SECTOR_BYTES)?;
    let mut start = bad;
    while let end = (start + 1).next_multiple_of(SECTOR_BYTES)
        && end <= next
    {
        // A server writes whole pages, so the rest of the page at which it last synced is zeros.
        let is_on_later_page = start - layout.offset_in_page(start) >= bad;
        if (was_used && is_on_later_page) || is_zero(segments, start, end)? {
            return Ok(true);
        }
        start = end;
    }
    Ok(false)
}
