//! One owner's record of the pins and locks that it holds.
//!
//! A pin carries the number of its entry, and free entries form a stack. So recording and erasing
//! take a few instructions however many pins are held: no search, no hashing, no allocation.

use crate::frames::FrameId;

/// One pin, and how many shared content locks are held through it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub frame: FrameId,
    pub locks: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct EntryId(u32);

#[derive(Debug)]
pub(crate) struct PinList {
    entries: Vec<Entry>,
    free: Vec<EntryId>,
}

impl PinList {
    /// A list that allocates again only if more than `pins` are held at once.
    pub fn with_capacity(pins: usize) -> Self {
        Self {
            entries: Vec::with_capacity(pins),
            free: Vec::with_capacity(pins),
        }
    }

    #[inline]
    pub fn record(&mut self, frame: FrameId) -> EntryId {
        let entry: Entry = Entry { frame, locks: 0 };
        if let Some(id) = self.free.pop() {
            self.entries[id.0 as usize] = entry;
            return id;
        }
        self.grow(entry)
    }

    #[cold]
    fn grow(&mut self, entry: Entry) -> EntryId {
        // Two pins with one number would release each other's frames.
        let id: u32 = u32::try_from(self.entries.len()).expect("an owner holds under 2^32 pins");
        self.entries.push(entry);
        EntryId(id)
    }

    #[inline]
    pub fn locks(&mut self, id: EntryId) -> &mut u32 {
        &mut self.entries[id.0 as usize].locks
    }

    #[inline]
    pub fn erase(&mut self, id: EntryId) -> Entry {
        self.free.push(id);
        self.entries[id.0 as usize]
    }

    /// Takes out what was never erased.
    pub fn take_remaining(&mut self) -> Vec<Entry> {
        if self.free.len() == self.entries.len() {
            return Vec::new();
        }
        let mut entries: Vec<Option<Entry>> = self.entries.drain(..).map(Some).collect();
        for id in self.free.drain(..) {
            entries[id.0 as usize] = None;
        }
        entries.into_iter().flatten().collect()
    }
}
