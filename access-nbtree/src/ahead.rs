//! Reading a long search's leaves ahead.
//!
//! A leaf names only the next one, but its parent names hundreds. So when a search has to wait for its
//! second leaf, a stream starts on the parent's downlinks. The search still goes by the leaves' own links,
//! and merely finds them in the pool: nothing here can change its answer, or fail it.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;

use access_common::{Direction, Error, RelationFile, VisitError, Walk, inspect};
use storage_page::{BlockNumber, Page};
use storage_readstream::{
    BlockReader, BlockSource, Next, Pin, ResourceOwner, Strategy, StreamSettings,
};

use crate::bounds::Bounds;
use crate::page::{Node, Role};

/// The leaves of a search's stretch, as their parents list them.
struct Downlinks<'a> {
    walk: Walk<'a>,
    bounds: Bounds<'a>,
    direction: Direction,
    /// The leaf to start with, until it has been found.
    first: Option<BlockNumber>,
    leaves: VecDeque<BlockNumber>,
    next_parent: Option<BlockNumber>,
}

impl BlockSource for Downlinks<'_> {
    type Data = ();

    fn next_block(&mut self) -> Result<Next<()>, storage_readstream::Error> {
        while self.leaves.is_empty()
            && let Some(parent) = self.next_parent.take()
        {
            self.next_parent = self.read_parent(parent).unwrap_or(None);
        }
        Ok((self.leaves.pop_front()).map_or(Next::End, |leaf| Next::Block(leaf, ())))
    }
}

impl Downlinks<'_> {
    /// Queues a parent's leaves, and says which parent follows within the stretch.
    fn read_parent(&mut self, block: BlockNumber) -> Result<Option<BlockNumber>, Error> {
        inspect(&self.walk.step(block)?, |page: &Page| {
            let parent: Node<'_> = Node::parse(page)?;
            match (parent.role(), self.direction) {
                (Role::Internal, Direction::Forward) => self.queue_rightwards(parent),
                (Role::Internal, Direction::Backward) => self.queue_leftwards(parent),
                _ => Ok(None),
            }
        })
    }

    /// A downlink's key is the least of its leaf. The first has none.
    fn queue_rightwards(&mut self, parent: Node<'_>) -> Result<Option<BlockNumber>, VisitError> {
        let entries: Range<usize> = parent.entries();
        for index in entries.clone() {
            if index > entries.start && self.bounds.is_past_end(parent.tuple(index)?)? {
                return Ok(None);
            }
            self.queue(parent.tuple(index)?.child());
        }
        Ok(parent.next())
    }

    fn queue_leftwards(&mut self, parent: Node<'_>) -> Result<Option<BlockNumber>, VisitError> {
        let entries: Range<usize> = parent.entries();
        for index in entries.clone().rev() {
            self.queue(parent.tuple(index)?.child());
            if index > entries.start && self.bounds.is_before_start(parent.tuple(index)?)? {
                return Ok(None);
            }
        }
        Ok(parent.previous())
    }

    fn queue(&mut self, leaf: BlockNumber) {
        if self.first.is_none_or(|first| first == leaf) {
            self.first = None;
            self.leaves.push_back(leaf);
        }
    }
}

/// A stream of the leaves that a search will probably come to.
pub(crate) struct LeavesAhead<'a>(BlockReader<'a, Downlinks<'a>>);

impl<'a> LeavesAhead<'a> {
    /// Starts at the leaf `first`, which is under `parent` or one further along.
    pub fn new(
        file: &'a RelationFile,
        owner: &'a ResourceOwner,
        (bounds, direction): (Bounds<'a>, Direction),
        (parent, first): (BlockNumber, BlockNumber),
        strategy: Strategy,
    ) -> Self {
        let downlinks: Downlinks<'a> = Downlinks {
            walk: Walk::new(file, owner),
            bounds,
            direction,
            first: Some(first),
            leaves: VecDeque::new(),
            next_parent: Some(parent),
        };
        Self(
            file.reader(owner, downlinks, |mut settings: StreamSettings| {
                settings.strategy = strategy;
                settings
            }),
        )
    }

    /// The next leaf, if it is `expected` and could be read.
    pub fn take(&mut self, expected: BlockNumber) -> Option<Pin<'a>> {
        let (pin, ()) = self.0.next_block().ok()??;
        (pin.block() == expected).then_some(pin)
    }
}

impl fmt::Debug for LeavesAhead<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("LeavesAhead")
            .finish_non_exhaustive()
    }
}
