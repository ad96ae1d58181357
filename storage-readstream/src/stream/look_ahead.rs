//! Moving blocks from the source to the pinned queue: when to ask for more, and when to start a read.

use storage_bufmgr::{Error, StartedRun};
use storage_page::{BlockNumber, BlockRange};

use super::{Pinned, ReadStream, StreamStatistics};
use crate::BlockSource;

/// What the consumer is doing while the stream looks ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Consumer {
    /// It has asked for a block, which is pinned even beyond the budget.
    Waiting,
    /// It has its block, so everything further is optional.
    Served,
}

impl<'a, Source: BlockSource> ReadStream<'a, Source> {
    /// Looks as far ahead as the distances and limits allow. Afterwards a block is pinned for a
    /// waiting consumer, unless none is left or this fails because the pool has no frame for it.
    #[inline]
    pub(super) fn look_ahead(&mut self, consumer: Consumer) -> Result<(), Error> {
        let result: Result<(), Error> = self.fill_window(consumer);
        // With no concurrency the read stays unsubmitted, and so is performed by its waiter.
        if self.settings.concurrency > 0 {
            self.runs.submit();
        }
        if self.pinned.is_empty() {
            result
        } else {
            Ok(())
        }
    }

    #[inline]
    fn fill_window(&mut self, consumer: Consumer) -> Result<(), Error> {
        while self.reads_in_flight < self.reads_max {
            let wants_block: bool = self.wants_block();
            if self.should_start(wants_block) {
                if !self.start_pending(consumer)? {
                    break;
                }
            } else if wants_block {
                self.take_block();
            } else {
                break;
            }
        }
        Ok(())
    }

    #[inline]
    fn wants_block(&self) -> bool {
        let pending: usize = self.pending.len();
        let has_more: bool = self.pushback.is_some() || self.feed.is_open();
        let window_has_room: bool = self.pinned.len() + pending < self.distance.read_ahead;
        // The consumer is about to wait anyway, so it may as well wait for a read of full size.
        let completes_first_run: bool = self.pinned.is_empty() && pending < self.distance.combine;
        has_more && (window_has_room || completes_first_run)
    }

    #[inline]
    fn should_start(&self, wants_block: bool) -> bool {
        let is_full: bool = self.pending.len() >= self.distance.combine;
        let cannot_grow: bool = self.pushback.is_some() || !self.feed.is_open();
        let consumer_waits: bool = self.pinned.is_empty() && !wants_block;
        !self.pending.is_empty() && (is_full || cannot_grow || consumer_waits)
    }

    /// Adds the next block to the pending run, or to pushback if it does not continue the run.
    #[inline]
    fn take_block(&mut self) {
        let block: BlockNumber = match self.pushback.take() {
            Some(block) => block,
            None => {
                let Some((block, data)) = self.feed.pull() else {
                    return;
                };
                self.data.push_back(data);
                block
            }
        };
        if !self.pending.try_push(block) {
            self.pushback = Some(block);
        }
    }

    /// Starts the front of the pending run, or returns false if that has to wait for spare pins.
    fn start_pending(&mut self, consumer: Consumer) -> Result<bool, Error> {
        let allowed: usize = self.owner.spare_pins() + self.runs.forwarded();
        let needed_now: bool = consumer == Consumer::Waiting && self.pinned.is_empty();
        if allowed < self.pending.len() {
            self.distance.shrink_to(self.pinned.len() + allowed);
            if !needed_now {
                // Better to wait for the consumer to free pins than to make a small read.
                return Ok(false);
            }
        }

        let run: BlockRange = self.pending.front(self.pending.len().min(allowed).max(1));
        let StartedRun { pins, mut read, .. } = self.runs.start(run, self.settings.strategy)?;
        let started: BlockRange = self.pending.front(pins.len());
        self.pending.remove_front(pins.len());

        if let Some(read) = &read {
            self.reads_in_flight += 1;
            if let Some(advice) = &mut self.advice
                && advice.is_needed_for(&started)
                && !needed_now
            {
                read.advise();
            }
        } else if self.reads_in_flight == 0 {
            self.distance.after_hit();
        }
        self.pinned.extend(pins.map(|pin| Pinned {
            read: read.take(),
            pin,
        }));
        if !self.settings.batching && self.settings.concurrency > 0 {
            self.runs.submit();
        }

        let statistics: &mut StreamStatistics = &mut self.statistics;
        statistics.reads_in_flight_max = statistics.reads_in_flight_max.max(self.reads_in_flight);
        statistics.pins_max = statistics.pins_max.max(self.pinned.len());
        Ok(true)
    }
}
