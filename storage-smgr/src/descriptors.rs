//! A bounded cache of open segments, because a database has more files than a process may open.
//!
//! Eviction only drops the cache's own reference. A read in flight holds another, so no file is
//! closed under it.

use std::io;
use std::sync::Arc;

use hashbrown::HashMap;
use rustix::process::{Resource, getrlimit};

use crate::{ReadFile, WriteFile};

/// How many more files the process may open.
pub(crate) fn spare() -> usize {
    let limit = getrlimit(Resource::Nofile).current;
    let limit = limit.map_or(usize::MAX, |it| it.try_into().unwrap_or(usize::MAX));
    // The listing has a descriptor of its own. Without one, only the standard streams are known.
    let open = std::fs::read_dir("/dev/fd").map_or(3, |all| all.count().saturating_sub(1));
    limit.saturating_sub(open)
}

/// Names one segment of one [`ForkFile`](crate::ForkFile).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SegmentKey {
    pub fork_id: u64,
    pub segment: u32,
}

/// An open segment file.
#[derive(Clone, Debug)]
pub(crate) enum Segment {
    ReadOnly(Arc<dyn ReadFile>),
    Writable(Arc<dyn WriteFile>),
}

impl Segment {
    pub fn for_reading(self) -> Arc<dyn ReadFile> {
        match self {
            Self::ReadOnly(file) => file,
            Self::Writable(file) => file,
        }
    }

    pub fn for_writing(self) -> io::Result<Arc<dyn WriteFile>> {
        match self {
            Self::ReadOnly(_) => Err(io::ErrorKind::ReadOnlyFilesystem.into()),
            Self::Writable(file) => Ok(file),
        }
    }
}

#[derive(Debug)]
struct Entry {
    file: Segment,
    last_used: u64,
}

/// Keeps the most recently used segments open.
#[derive(Debug)]
pub(crate) struct DescriptorCache {
    entries: HashMap<SegmentKey, Entry>,
    capacity: usize,
    clock: u64,
}

impl DescriptorCache {
    pub fn new(capacity: usize) -> Self {
        Self {
            entries: HashMap::new(),
            capacity,
            clock: 0,
        }
    }

    pub fn get(&mut self, key: SegmentKey) -> Option<Segment> {
        let entry: &mut Entry = self.entries.get_mut(&key)?;
        self.clock += 1;
        entry.last_used = self.clock;
        Some(entry.file.clone())
    }

    pub fn insert(&mut self, key: SegmentKey, file: Segment) {
        self.clock += 1;
        let last_used: u64 = self.clock;
        self.entries.insert(key, Entry { file, last_used });
        if self.entries.len() > self.capacity {
            // A linear search is cheap beside the `open` that has just happened.
            let oldest: Option<u64> = self.entries.values().map(|entry| entry.last_used).min();
            self.entries
                .retain(|_, entry| Some(entry.last_used) != oldest);
        }
    }

    /// Closes every segment of a fork.
    pub fn forget(&mut self, fork_id: u64) {
        self.entries.retain(|key, _| key.fork_id != fork_id);
    }
}
