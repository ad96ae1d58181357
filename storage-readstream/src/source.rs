//! The half of a scan that chooses blocks.

use storage_bufmgr::Error;
use storage_page::{BlockNumber, BlockRange};

/// A source's answer to "which block next?".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next<Data> {
    /// This block, with data that the consumer gets beside its pin.
    Block(BlockNumber, Data),
    /// None for now. The source is not asked again until the reader is resumed or reset.
    Pause,
    /// None. The source is not asked again until the reader is reset.
    End,
}

/// Chooses the blocks of a scan, in any order and with any repeats.
///
/// A stream calls it ahead of the consumer, so its position is not the scan's. It may read pages and
/// take locks of its own. Any closure with the signature of [`Self::next_block`] is a source.
pub trait BlockSource {
    /// What travels with each block.
    type Data;

    /// The next block. An error ends the source, and reaches the consumer after the blocks before it.
    fn next_block(&mut self) -> Result<Next<Self::Data>, Error>;
}

impl<Data, Callback: FnMut() -> Result<Next<Data>, Error>> BlockSource for Callback {
    type Data = Data;

    #[inline]
    fn next_block(&mut self) -> Result<Next<Data>, Error> {
        self()
    }
}

impl BlockSource for BlockRange {
    type Data = ();

    #[inline]
    fn next_block(&mut self) -> Result<Next<()>, Error> {
        Blocks(self).next_block()
    }
}

/// The blocks that an iterator yields, as a source.
#[derive(Clone, Debug)]
pub struct Blocks<I>(pub I);

impl<I: Iterator<Item = BlockNumber>> BlockSource for Blocks<I> {
    type Data = ();

    #[inline]
    fn next_block(&mut self) -> Result<Next<()>, Error> {
        Ok(self
            .0
            .next()
            .map_or(Next::End, |block: BlockNumber| Next::Block(block, ())))
    }
}

#[derive(Debug)]
enum Flow {
    Open,
    Paused,
    Ended,
    /// Ended, with an error that the consumer has yet to see.
    Failed(Error),
}

/// A source, and whether it may be asked.
#[derive(Debug)]
pub(crate) struct Feed<Source> {
    pub source: Source,
    flow: Flow,
}

impl<Source: BlockSource> Feed<Source> {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            flow: Flow::Open,
        }
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        matches!(self.flow, Flow::Open)
    }

    pub fn is_paused(&self) -> bool {
        matches!(self.flow, Flow::Paused)
    }

    #[inline]
    pub fn pull(&mut self) -> Option<(BlockNumber, Source::Data)> {
        if self.is_open() {
            self.flow = match self.source.next_block() {
                Ok(Next::Block(block, data)) => return Some((block, data)),
                Ok(Next::Pause) => Flow::Paused,
                Ok(Next::End) => Flow::Ended,
                Err(error) => Flow::Failed(error),
            };
        }
        None
    }

    /// What the consumer is told when no block is left: nothing, or once the source's error.
    pub fn exhausted<T>(&mut self) -> Result<Option<T>, Error> {
        match std::mem::replace(&mut self.flow, Flow::Ended) {
            Flow::Failed(error) => Err(error),
            flow => {
                self.flow = flow;
                Ok(None)
            }
        }
    }

    pub fn resume(&mut self) {
        if self.is_paused() {
            self.reopen();
        }
    }

    pub fn reopen(&mut self) {
        self.flow = Flow::Open;
    }
}
