//! Timeline histories: which timeline has each part of the log.
//!
//! `0000000N.history` has a line for each ancestor of timeline N: its number, the position at which it ended, and
//! a reason. The segment that holds a switch starts, on the new timeline, with a copy of the old one's bytes.

use storage_page::LogPosition;

use crate::{Archive, Error, Timeline};

/// Far more than the lines of a million promotions.
const FILE_BYTES_MAX: u64 = 64 << 20;

/// One timeline and its ancestors.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct History {
    /// Oldest first, each with the position at which it ends. The last never does.
    ends: Vec<(Timeline, u64)>,
}

impl History {
    /// That of `timeline`. Without a file, it has no ancestors.
    pub fn read(archive: &Archive, timeline: Timeline) -> Result<Self, Error> {
        let mut ends = Vec::new();
        if let Some(file) = archive.histories.get(&timeline) {
            let malformed = || Error::Timeline(format!("the history {:?} is malformed", file.path));
            let bytes = archive.read_start(file, FILE_BYTES_MAX)?;
            for line in String::from_utf8_lossy(&bytes).lines() {
                let mut words = line.split_whitespace();
                let Some(ancestor) = words.next().filter(|word| !word.starts_with('#')) else {
                    continue;
                };
                let end = words.next().and_then(LogPosition::parse);
                let ancestor = Timeline(ancestor.parse().map_err(|_| malformed())?);
                ends.push((ancestor, end.ok_or_else(malformed)?.0));
            }
            // A later ancestor can branch off before an earlier one's end, which then counts for nothing.
            for later in (1..ends.len()).rev() {
                ends[later - 1].1 = ends[later - 1].1.min(ends[later].1);
            }
        }
        ends.push((timeline, u64::MAX));
        Ok(Self { ends })
    }

    /// The highest timeline that `archive` has a history of.
    pub fn latest(archive: &Archive) -> Option<Timeline> {
        archive.histories.keys().next_back().copied()
    }

    /// Whether `archive` has a history of `timeline`.
    pub fn exists(archive: &Archive, timeline: Timeline) -> bool {
        archive.histories.contains_key(&timeline)
    }

    /// The timeline that it is the history of.
    pub fn timeline(&self) -> Timeline {
        self.ends.last().expect("it has its own timeline").0
    }

    /// The timeline that has the byte at `position`.
    pub fn timeline_at(&self, position: LogPosition) -> Timeline {
        let found = self.ends.iter().find(|(_, end)| position.0 < *end);
        found.map_or(self.timeline(), |(timeline, _)| *timeline)
    }

    /// Where it leaves `ancestor`, if that is one. It never leaves its own timeline.
    pub fn end_of(&self, ancestor: Timeline) -> Option<LogPosition> {
        let found = self.ends.iter().find(|(timeline, _)| *timeline == ancestor);
        found.map(|(_, end)| LogPosition(*end))
    }

    /// Where its own timeline begins.
    pub(crate) fn last_switch(&self) -> u64 {
        self.ends.iter().rev().nth(1).map_or(0, |(_, end)| *end)
    }

    /// The timelines whose files can have bytes from `start` to `end`, newest first, each with the position at
    /// which its bytes stop counting.
    pub(crate) fn covering(&self, start: u64, end: u64) -> impl Iterator<Item = (Timeline, u64)> {
        let begins = |at: usize| at.checked_sub(1).map_or(0, |before| self.ends[before].1);
        (self.ends.iter().copied().enumerate().rev())
            .filter(move |&(at, (_, own_end))| begins(at) < end && own_end > start)
            .map(|(_, entry)| entry)
    }
}
