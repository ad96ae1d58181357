//! The stream's twin: one block, one read, no look-ahead.
//!
//! It is the baseline of every benchmark and the cross-check of every test.

use storage_bufmgr::{Error, Pin, PoolFile, ResourceOwner, Strategy};

use crate::BlockSource;
use crate::source::Feed;

/// Reads a source's blocks as they are asked for. Its methods mean what a
/// [`ReadStream`](crate::ReadStream)'s do.
#[derive(Debug)]
pub(crate) struct PerBlockReader<'a, Source> {
    owner: &'a ResourceOwner,
    file: &'a PoolFile,
    feed: Feed<Source>,
    strategy: Strategy,
}

impl<'a, Source: BlockSource> PerBlockReader<'a, Source> {
    /// A reader of the blocks of `file` that `source` names.
    pub fn new(
        owner: &'a ResourceOwner,
        file: &'a PoolFile,
        source: Source,
        strategy: Strategy,
    ) -> Self {
        Self {
            owner,
            file,
            feed: Feed::new(source),
            strategy,
        }
    }

    /// The next block and its data, or `None` when the source has paused or ended.
    #[inline]
    pub fn next_block(&mut self) -> Result<Option<(Pin<'a>, Source::Data)>, Error> {
        let Some((block, data)) = self.feed.pull() else {
            return self.feed.exhausted();
        };
        Ok(Some((
            self.owner.read(self.file, block, self.strategy)?,
            data,
        )))
    }

    /// The source.
    pub fn source_mut(&mut self) -> &mut Source {
        &mut self.feed.source
    }

    /// Whether the source's last answer was [`Next::Pause`](crate::Next::Pause).
    pub fn is_paused(&self) -> bool {
        self.feed.is_paused()
    }

    /// Lets a paused source be asked again.
    pub fn resume(&mut self) {
        self.feed.resume();
    }

    /// Lets the source be asked again, however it stopped.
    pub fn reset(&mut self) {
        self.feed.reopen();
    }

    /// Changes where missing pages get their frames.
    pub fn set_strategy(&mut self, strategy: Strategy) {
        self.strategy = strategy;
    }
}
