//! Either way of reading behind one type, so that a caller can move to streams without a rewrite.

use std::fmt;

use storage_bufmgr::{Error, Pin, PoolFile, ResourceOwner, Strategy};
use storage_page::BlockRange;

use crate::per_block::PerBlockReader;
use crate::{BlockSource, ReadStream, StreamSettings};

/// How a routine gets its blocks. Its results are the same either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReadMode {
    /// Through a [`ReadStream`].
    #[default]
    Stream,
    /// One block at a time, each read when it is asked for.
    Block,
}

/// A [`ReadStream`] or its per-block twin. The methods are documented on the stream.
pub struct BlockReader<'a, Source: BlockSource>(Either<'a, Source>);

#[expect(
    clippy::large_enum_variant,
    reason = "one per scan, and a box would slow every block"
)]
enum Either<'a, Source: BlockSource> {
    Stream(ReadStream<'a, Source>),
    Block(PerBlockReader<'a, Source>),
}

/// Calls the same method on whichever reader it is.
macro_rules! either {
    ($reader:expr, $method:ident($($argument:expr),*)) => {
        match $reader {
            Either::Stream(stream) => stream.$method($($argument),*),
            Either::Block(reader) => reader.$method($($argument),*),
        }
    };
}

impl<'a, Source: BlockSource> BlockReader<'a, Source> {
    /// A reader of the blocks of `file` that `source` names.
    pub fn new(
        mode: ReadMode,
        owner: &'a ResourceOwner,
        file: &'a PoolFile,
        source: Source,
        settings: StreamSettings,
    ) -> Self {
        Self(match mode {
            ReadMode::Stream => Either::Stream(ReadStream::new(owner, file, source, settings)),
            ReadMode::Block => {
                Either::Block(PerBlockReader::new(owner, file, source, settings.strategy))
            }
        })
    }

    /// See [`ReadStream::next_block`].
    #[inline]
    pub fn next_block(&mut self) -> Result<Option<(Pin<'a>, Source::Data)>, Error> {
        either!(&mut self.0, next_block())
    }

    /// See [`ReadStream::source_mut`].
    #[inline]
    pub fn source_mut(&mut self) -> &mut Source {
        either!(&mut self.0, source_mut())
    }

    /// See [`ReadStream::is_paused`].
    pub fn is_paused(&self) -> bool {
        either!(&self.0, is_paused())
    }

    /// See [`ReadStream::resume`].
    pub fn resume(&mut self) {
        either!(&mut self.0, resume())
    }

    /// See [`ReadStream::reset`].
    pub fn reset(&mut self) {
        either!(&mut self.0, reset())
    }

    /// See [`ReadStream::set_strategy`].
    pub fn set_strategy(&mut self, strategy: Strategy) {
        either!(&mut self.0, set_strategy(strategy))
    }
}

impl<Source: BlockSource> fmt::Debug for BlockReader<'_, Source> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode: ReadMode = match self.0 {
            Either::Stream(_) => ReadMode::Stream,
            Either::Block(_) => ReadMode::Block,
        };
        write!(formatter, "BlockReader({mode:?})")
    }
}

/// Loads `blocks` into the pool, to stay there for as long as it has room.
pub fn prewarm(
    mode: ReadMode,
    owner: &ResourceOwner,
    file: &PoolFile,
    blocks: BlockRange,
    settings: StreamSettings,
) -> Result<(), Error> {
    let settings: StreamSettings = StreamSettings {
        strategy: Strategy::Normal,
        ..settings.full_scan()
    };
    let mut reader: BlockReader<'_, BlockRange> =
        BlockReader::new(mode, owner, file, blocks, settings);
    while reader.next_block()?.is_some() {}
    Ok(())
}
