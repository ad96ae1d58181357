//! Either way of reading behind one type, so that a caller can move to streams without a rewrite.

use storage_bufmgr::{Error, Pin, PoolFile, ResourceOwner, Strategy};
use storage_page::BlockRange;

use crate::{BlockSource, PerBlockReader, ReadStream, StreamSettings};

/// How a routine gets its blocks. Its results are the same either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReadMode {
    /// Through a [`ReadStream`].
    #[default]
    Stream,
    /// Through a [`PerBlockReader`].
    Block,
}

/// A [`ReadStream`] or its per-block twin. The methods are documented on the stream.
#[expect(
    clippy::large_enum_variant,
    reason = "one per scan, and a box would slow every block"
)]
pub enum BlockReader<'a, Source: BlockSource> {
    /// Looks ahead.
    Stream(ReadStream<'a, Source>),
    /// Does not.
    Block(PerBlockReader<'a, Source>),
}

/// Calls the same method on whichever reader it is.
macro_rules! either {
    ($self:ident.$method:ident($($argument:expr),*)) => {
        match $self {
            Self::Stream(stream) => stream.$method($($argument),*),
            Self::Block(reader) => reader.$method($($argument),*),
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
        match mode {
            ReadMode::Stream => Self::Stream(ReadStream::new(owner, file, source, settings)),
            ReadMode::Block => {
                Self::Block(PerBlockReader::new(owner, file, source, settings.strategy))
            }
        }
    }

    /// See [`ReadStream::next_block`].
    #[inline]
    pub fn next_block(&mut self) -> Result<Option<(Pin<'a>, Source::Data)>, Error> {
        either!(self.next_block())
    }

    /// See [`ReadStream::source_mut`].
    #[inline]
    pub fn source_mut(&mut self) -> &mut Source {
        either!(self.source_mut())
    }

    /// See [`ReadStream::is_paused`].
    pub fn is_paused(&self) -> bool {
        either!(self.is_paused())
    }

    /// See [`ReadStream::resume`].
    pub fn resume(&mut self) {
        either!(self.resume())
    }

    /// See [`ReadStream::reset`].
    pub fn reset(&mut self) {
        either!(self.reset())
    }

    /// See [`ReadStream::set_strategy`].
    pub fn set_strategy(&mut self, strategy: Strategy) {
        either!(self.set_strategy(strategy))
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
