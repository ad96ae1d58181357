//! The short cut for a stream that must keep a distance while every block is a hit.
//!
//! Such a window neither grows nor shrinks, and has no run to gather. So each new pin simply takes the
//! slot of the oldest, which goes to the consumer. The first miss puts everything back in the queue.

use std::mem;

use storage_bufmgr::{PendingPin, Pin};

use super::{Pinned, ReadStream};
use crate::BlockSource;

type Slot<'a, Data> = (PendingPin<'a>, Data);

pub(super) struct HitQueue<'a, Data> {
    slots: Vec<Slot<'a, Data>>,
    oldest: usize,
}

impl<'a, Data> HitQueue<'a, Data> {
    pub fn new() -> Self {
        Self {
            slots: Vec::new(),
            oldest: 0,
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    #[inline]
    fn exchange(&mut self, newest: Slot<'a, Data>) -> Slot<'a, Data> {
        let oldest: Slot<'a, Data> = mem::replace(&mut self.slots[self.oldest], newest);
        self.oldest += 1;
        if self.oldest == self.slots.len() {
            self.oldest = 0;
        }
        oldest
    }
}

impl<'a, Source: BlockSource> ReadStream<'a, Source> {
    /// Moves the window here if it is at its least distance, full of hits, and likely to stay so.
    #[inline]
    pub(super) fn board_hit_queue_if_resting(&mut self) {
        if self.reads_in_flight == 0
            && self.distance.rests_at(self.pinned.len())
            && self.data.len() == self.pinned.len()
            && self.feed.is_open()
            && self.owner.spare_pins() > 0
        {
            let pins = self.pinned.drain(..).map(|entry: Pinned<'a>| entry.pin);
            self.hit_queue.slots.extend(pins.zip(self.data.drain(..)));
        }
    }

    /// Takes one more hit in, and the oldest out. Anything else is left for the queue.
    #[inline]
    pub(super) fn turn_hit_queue(&mut self) -> Option<Slot<'a, Source::Data>> {
        if self.owner.spare_pins() == 0 {
            return None;
        }
        let (block, data) = self.feed.pull()?;
        let hit: Option<Pin<'a>> =
            (self.owner).pin_cached(self.file, block, self.settings.strategy);
        let Some(pin) = hit else {
            self.pushback = Some(block);
            self.data.push_back(data);
            return None;
        };
        Some(self.hit_queue.exchange((pin.into(), data)))
    }

    /// Puts the window back, in front of the block that missed.
    #[cold]
    pub(super) fn leave_hit_queue(&mut self) {
        let HitQueue { slots, oldest } = &mut self.hit_queue;
        slots.rotate_left(mem::take(oldest));
        for (pin, data) in slots.drain(..).rev() {
            self.pinned.push_front(Pinned { read: None, pin });
            self.data.push_front(data);
        }
    }
}
