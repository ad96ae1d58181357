//! What a caller tells a stream about its scan.

use storage_bufmgr::Strategy;

/// Limits and hints for one stream, captured when it is created.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamSettings {
    /// The most blocks in one read, from 1 to [`COMBINE_LIMIT_MAX`](crate::COMBINE_LIMIT_MAX).
    pub combine_limit: u32,
    /// The most reads in flight. With 0, each read happens on the consumer's thread when it is
    /// needed, still combined.
    pub concurrency: u32,
    /// How many blocks it looks ahead even while all are cached. More than 1 finds the first miss after
    /// a long run of hits sooner.
    pub distance_min: u32,
    /// Where missing pages get their frames.
    pub strategy: Strategy,
    /// The consumer will take every block, so reads start at full size instead of growing.
    pub full: bool,
    /// The kernel's own read-ahead suits these blocks, so it gets no advice, and no short gaps.
    pub sequential: bool,
    /// Reads that start together are submitted together. Turn it off if the source is slow, so that
    /// reads do not sit waiting for it. It is safe either way: a source may block on anything.
    pub batching: bool,
}

impl Default for StreamSettings {
    fn default() -> Self {
        Self {
            combine_limit: 32,
            concurrency: 32,
            distance_min: 1,
            strategy: Strategy::Normal,
            full: false,
            sequential: false,
            batching: true,
        }
    }
}

impl StreamSettings {
    /// The same limits, for reading a whole range once and in order.
    #[must_use]
    pub fn full_scan(self) -> Self {
        Self {
            strategy: Strategy::BulkRead,
            full: true,
            sequential: true,
            ..self
        }
    }
}
