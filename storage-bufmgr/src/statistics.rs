//! Counters. Each thread keeps its own, so that counting a hit touches no shared memory.

use std::time::Duration;

/// What one resource owner, or all that have ended, asked of the pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStatistics {
    /// Reads started, each of one or more blocks.
    pub reads: u64,
    /// The blocks that those reads covered.
    pub blocks_read: u64,
    /// Blocks that were in the pool, or on their way there through another read.
    pub hits: u64,
    /// Time spent waiting for reads, summed over threads.
    pub io_wait: Duration,
    /// The most pins that one thread held at once.
    pub pins_max: usize,
    /// Pins that were still held when their owner ended.
    pub pins_leaked: u64,
    /// Bad pages replaced under [`OnDamage::Zero`](crate::OnDamage::Zero).
    pub pages_zeroed: u64,
    /// Bad pages used under [`OnDamage::IgnoreChecksum`](crate::OnDamage::IgnoreChecksum).
    pub checksums_ignored: u64,
}

impl PoolStatistics {
    pub(crate) fn merge(&mut self, other: &Self) {
        self.reads += other.reads;
        self.blocks_read += other.blocks_read;
        self.hits += other.hits;
        self.io_wait += other.io_wait;
        self.pins_max = self.pins_max.max(other.pins_max);
        self.pins_leaked += other.pins_leaked;
        self.pages_zeroed += other.pages_zeroed;
        self.checksums_ignored += other.checksums_ignored;
    }
}
