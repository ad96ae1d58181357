//! One file: what reads show, what the device holds, and the changes that lie between the two.

use std::ops::Range;

use fastrand::Rng;

const SECTOR_BYTES: usize = 512;

#[derive(Clone, Debug)]
enum Change {
    /// Whole sectors, except at the end of the file. It does not make the file longer.
    Write(usize, Vec<u8>),
    Grow(usize),
    Shrink(usize),
}

/// What becomes of a file's unsynced changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    Lost,
    Kept,
    /// Each change is kept or lost whole, so a later one can overtake an earlier one.
    Reordered,
    /// One sector in so many is lost.
    Torn(u32),
    /// The device has worked from the back: what lies before this offset is lost.
    KeptFrom(usize),
}

impl Fate {
    fn draw(changes: &[Change], random: &mut Rng) -> Self {
        match random.u8(..11) {
            0 | 1 => Self::Lost,
            2 => Self::Kept,
            3 | 4 => Self::Reordered,
            5 => Self::Torn(2),
            6 => Self::Torn(16),
            7 => Self::Torn(128),
            _ => match changes.last() {
                Some(Change::Write(offset, bytes)) => Self::KeptFrom(
                    offset + random.usize(..bytes.len()) / SECTOR_BYTES * SECTOR_BYTES,
                ),
                _ => Self::Lost,
            },
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Contents {
    cached: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
    /// Whether the cache holds writes that a failed sync has given up on.
    is_stale: bool,
}

impl Contents {
    pub fn bytes(&self) -> &[u8] {
        &self.cached
    }

    pub fn has_unsynced_shrink(&self) -> bool {
        (self.unsynced.iter()).any(|change| matches!(change, Change::Shrink(_)))
    }

    pub fn write(&mut self, bytes: &[u8], offset: usize) {
        if bytes.is_empty() {
            return;
        }
        let end = offset + bytes.len();
        self.resize(end.max(self.cached.len()));
        self.cached[offset..end].copy_from_slice(bytes);
        let start = offset - offset % SECTOR_BYTES;
        let end = end.next_multiple_of(SECTOR_BYTES).min(self.cached.len());
        (self.unsynced).push(Change::Write(start, self.cached[start..end].to_vec()));
    }

    pub fn resize(&mut self, length: usize) {
        if length > self.cached.len() {
            self.unsynced.push(Change::Grow(length));
        } else if length < self.cached.len() {
            self.unsynced.push(Change::Shrink(length));
        }
        self.cached.resize(length, 0);
    }

    pub fn sync(&mut self) {
        for change in self.unsynced.drain(..) {
            change.apply(&mut self.durable);
        }
    }

    /// As on Linux, the writes that failed are not tried again, and reads go on showing them.
    pub fn fail_sync(&mut self, random: &mut Rng) {
        let fate = Fate::draw(&self.unsynced, random);
        for change in self.unsynced.drain(..) {
            match change {
                Change::Write(..) => change.suffer(fate, &mut self.durable, random),
                _ => change.apply(&mut self.durable),
            }
        }
        self.is_stale = true;
    }

    /// Drops the clean part of the cache within `range`.
    pub fn evict(&mut self, range: Range<usize>) {
        if self.is_stale {
            let mut fresh = self.durable.clone();
            (self.unsynced.iter()).for_each(|change| change.apply(&mut fresh));
            let range = range.start.min(fresh.len())..range.end.min(fresh.len());
            self.cached[range.clone()].copy_from_slice(&fresh[range]);
        }
    }

    pub fn lose_power(&mut self, random: &mut Rng) {
        if self.unsynced.is_empty() && !self.is_stale {
            return;
        }
        let fate = Fate::draw(&self.unsynced, random);
        for change in self.unsynced.drain(..) {
            change.suffer(fate, &mut self.durable, random);
        }
        self.cached.clone_from(&self.durable);
        self.is_stale = false;
    }
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Self::Write(offset, bytes) => overwrite(file, *offset, bytes),
            Self::Grow(length) => file.resize(file.len().max(*length), 0),
            Self::Shrink(length) => file.truncate(*length),
        }
    }

    fn suffer(&self, fate: Fate, file: &mut Vec<u8>, random: &mut Rng) {
        match (fate, self) {
            (Fate::Lost, _) => {}
            (Fate::Torn(odds), Self::Write(offset, bytes)) => {
                for (number, sector) in bytes.chunks(SECTOR_BYTES).enumerate() {
                    if random.u32(..odds) > 0 {
                        overwrite(file, offset + number * SECTOR_BYTES, sector);
                    }
                }
            }
            (Fate::KeptFrom(start), Self::Write(offset, bytes)) => {
                let lost = start.saturating_sub(*offset).min(bytes.len());
                overwrite(file, offset + lost, &bytes[lost..]);
            }
            (Fate::Torn(odds), &Self::Grow(length)) if random.u32(..odds) == 0 => {
                let reached = random.usize(file.len().min(length)..=length);
                Self::Grow(reached - reached % SECTOR_BYTES).apply(file);
            }
            (Fate::Reordered, _) | (Fate::Torn(_), Self::Shrink(_)) if random.bool() => {}
            _ => self.apply(file),
        }
    }
}

/// What lies past the end of the file is lost.
fn overwrite(file: &mut [u8], offset: usize, bytes: &[u8]) {
    if let Some(rest) = file.get_mut(offset..) {
        let length = rest.len().min(bytes.len());
        rest[..length].copy_from_slice(&bytes[..length]);
    }
}
