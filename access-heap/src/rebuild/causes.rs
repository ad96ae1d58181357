//! What a heap's bytes are spent on.

use std::ops::AddAssign;

/// A heap's size, split by cause. The parts add up to the whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Causes {
    /// The values of live rows.
    pub live_bytes: u64,
    /// The headers of pages and live rows, and their line pointers.
    pub header_bytes: u64,
    /// Alignment in and after live rows. Only another order of the columns would save it.
    pub padding_bytes: u64,
    /// What live rows still hold of dropped columns.
    pub dropped_bytes: u64,
    /// Dead rows, and their line pointers.
    pub dead_bytes: u64,
    /// Free space that the fillfactor asks for.
    pub reserved_bytes: u64,
    /// Other free space.
    pub free_bytes: u64,
    /// The pages after the last live row, if a plain vacuum would cut them off.
    pub tail_bytes: u64,
}

impl AddAssign for Causes {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.live_bytes += other.live_bytes;
        self.header_bytes += other.header_bytes;
        self.padding_bytes += other.padding_bytes;
        self.dropped_bytes += other.dropped_bytes;
        self.dead_bytes += other.dead_bytes;
        self.reserved_bytes += other.reserved_bytes;
        self.free_bytes += other.free_bytes;
        self.tail_bytes += other.tail_bytes;
    }
}
