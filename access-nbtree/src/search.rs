//! Searching a B-tree: down from the root to one end of the wanted stretch, then along the leaves.
//!
//! Only one page is locked at a time, and none between batches, so any link may be stale by the time
//! that it is followed. That is safe because keys only ever move right. A page that splits keeps its
//! lower half and links to the rest, and a deleted page keeps its link to the neighbour that took
//! over. So a search that lands too far left can always move right.
//!
//! Moving left is the hard direction: the page there may have split, and its upper half must not be
//! skipped. So it has to link back, and if it does not, the search returns for a fresh link.
//!
//! All this needs the caller to hold a snapshot, which keeps deleted pages from being reused.

use std::ops::Range;

use access_common::{
    Direction, Error, RelationFile, ScanKey, TidSource, VisitError, Walk, inspect, partition_point,
};
use storage_page::{BlockNumber, Page, PageError, TupleId};
use storage_readstream::{Pin, ReadMode, ResourceOwner, Strategy};

use crate::BtreeIndex;
use crate::ahead::LeavesAhead;
use crate::bounds::Bounds;
use crate::page::{BROKEN_LINK, Node, Role};
use crate::tuple::BtreeTuple;

/// Where a search goes next.
#[derive(Clone, Copy, Debug)]
enum Step {
    Start,
    /// Down or right, towards the first leaf.
    Descend(BlockNumber),
    /// From one leaf to its neighbour.
    Cross {
        from: BlockNumber,
        to: BlockNumber,
    },
    /// Back to a leaf whose left link has gone stale.
    Retreat(BlockNumber),
    End,
}

impl Step {
    fn cross(from: BlockNumber, to: Option<BlockNumber>) -> Self {
        to.map_or(Self::End, |to| Self::Cross { from, to })
    }
}

/// A search under way: a [`TidSource`] with a batch for each page.
#[derive(Debug)]
pub struct Search<'a> {
    tree: &'a BtreeIndex,
    owner: &'a ResourceOwner,
    walk: Walk<'a>,
    bounds: Bounds<'a>,
    direction: Direction,
    next: Step,
    retreats: u64,
    /// The page above the first leaf, until reading ahead has been tried.
    parent: Option<BlockNumber>,
    ahead: Option<Box<LeavesAhead<'a>>>,
}

impl TidSource for Search<'_> {
    fn next_batch(&mut self, out: &mut Vec<TupleId>) -> Result<bool, Error> {
        let known: usize = out.len();
        let next: Result<Step, Error> = match std::mem::replace(&mut self.next, Step::End) {
            Step::End => return Ok(false),
            Step::Start => Ok(self.tree.root(self.owner)?.map_or(Step::End, Step::Descend)),
            Step::Descend(block) => inspect(&self.walk.step(block)?, |page: &Page| {
                self.descend(block, Node::parse(page)?, out)
            }),
            Step::Cross { from, to } => inspect(&self.pin_neighbour(to)?, |page: &Page| {
                self.arrive(from, to, Node::parse(page)?, out)
            }),
            Step::Retreat(block) => self.retreat(block),
        };
        self.next = next.inspect_err(|_| out.truncate(known))?;
        Ok(true)
    }
}

impl<'a> Search<'a> {
    pub(crate) fn new(
        tree: &'a BtreeIndex,
        owner: &'a ResourceOwner,
        keys: &'a [ScanKey],
        direction: Direction,
    ) -> Self {
        Self {
            tree,
            owner,
            walk: Walk::new(&tree.file, owner),
            bounds: Bounds::new(&tree.columns, keys),
            direction,
            next: Step::Start,
            retreats: 0,
            parent: None,
            ahead: None,
        }
    }

    /// Pins the next leaf, and from the first that is not in the pool on, reads ahead.
    fn pin_neighbour(&mut self, leaf: BlockNumber) -> Result<Pin<'a>, Error> {
        let file: &'a RelationFile = &self.tree.file;
        let needs_stream = |_: &mut BlockNumber| {
            file.options().mode == ReadMode::Stream && !self.owner.is_cached(file.file(), leaf)
        };
        if let Some(parent) = self.parent.take_if(needs_stream) {
            let stretch: (Bounds<'a>, Direction) = (self.bounds.clone(), self.direction);
            self.ahead = Some(Box::new(LeavesAhead::new(
                file,
                self.owner,
                stretch,
                (parent, leaf),
                Strategy::Normal,
            )));
        }
        match self.ahead.as_mut().and_then(|ahead| ahead.take(leaf)) {
            Some(pin) => self.walk.count_step(leaf).map(|()| pin),
            None => {
                self.ahead = None;
                self.walk.step(leaf)
            }
        }
    }

    fn descend(
        &mut self,
        block: BlockNumber,
        node: Node<'_>,
        out: &mut Vec<TupleId>,
    ) -> Result<Step, VisitError> {
        let right: Result<Step, PageError> = node.next().map(Step::Descend).ok_or(BROKEN_LINK);
        Ok(match node.role() {
            Role::New => return Err(BROKEN_LINK.into()),
            Role::Deleted | Role::HalfDead => right?,
            _ if self.lies_to_the_right(node)? => right?,
            Role::Internal => {
                self.parent = Some(block);
                let child = self.choose_child(node)?;
                if node.level() == 1 {
                    self.walk.prefetch(child);
                }
                Step::Descend(child)
            }
            Role::Leaf => {
                self.restart_walk();
                self.read_leaf(block, node, out)?
            }
        })
    }

    /// Deals with the page that the leaf `from` named as its neighbour.
    fn arrive(
        &mut self,
        from: BlockNumber,
        block: BlockNumber,
        node: Node<'_>,
        out: &mut Vec<TupleId>,
    ) -> Result<Step, VisitError> {
        let (behind, ahead) = self.neighbours(node);
        let links_back: bool = match node.role() {
            Role::Leaf | Role::HalfDead => behind == Some(from),
            Role::Deleted if node.next().is_some() => false,
            _ => return Err(BROKEN_LINK.into()),
        };
        if !links_back && self.tree.file.is_settled() {
            return Err(BROKEN_LINK.into());
        }
        if !links_back && self.direction == Direction::Backward {
            // Each takes a split or a deletion, and under one snapshot a page is the outcome of at
            // most one of either.
            self.retreats += 1;
            return match self.retreats <= 2 * u64::from(self.tree.file.block_count()) {
                true => Ok(Step::Retreat(from)),
                false => Err(BROKEN_LINK.into()),
            };
        }
        if let Some(ahead) = ahead {
            // A search that has come this far is a long one.
            self.walk.prefetch(ahead);
        }
        Ok(match node.role() {
            Role::Leaf => self.read_leaf(block, node, out)?,
            _ => Step::cross(block, ahead),
        })
    }

    /// Takes a fresh left link from `block`, or if that has been deleted, from the page that took over.
    fn retreat(&mut self, mut block: BlockNumber) -> Result<Step, Error> {
        self.restart_walk();
        loop {
            let (role, previous, next) = inspect(&self.walk.step(block)?, |page: &Page| {
                let node: Node<'_> = Node::parse(page)?;
                Ok((node.role(), node.previous(), node.next()))
            })?;
            match (role, next) {
                (Role::Leaf | Role::HalfDead, _) => return Ok(Step::cross(block, previous)),
                (Role::Deleted, Some(next)) => block = next,
                _ => return Err(self.tree.file.file().damage(block, BROKEN_LINK).into()),
            }
        }
    }

    /// A search that turns round comes to pages a second time, which is no circle.
    fn restart_walk(&mut self) {
        self.walk = Walk::new(&self.tree.file, self.owner);
    }

    /// The neighbours behind and ahead, in the search's direction.
    fn neighbours(&self, node: Node<'_>) -> (Option<BlockNumber>, Option<BlockNumber>) {
        match self.direction {
            Direction::Forward => (node.previous(), node.next()),
            Direction::Backward => (node.next(), node.previous()),
        }
    }

    fn read_leaf(
        &mut self,
        block: BlockNumber,
        leaf: Node<'_>,
        out: &mut Vec<TupleId>,
    ) -> Result<Step, PageError> {
        let continues: bool = self.collect(leaf, out)?;
        let (_, ahead) = self.neighbours(leaf);
        Ok(Step::cross(block, ahead.filter(|_| continues)))
    }

    /// Whether the search starts at or after this pivot.
    fn starts_right_of(&mut self, pivot: BtreeTuple<'_>) -> Result<bool, PageError> {
        match self.direction {
            Direction::Forward => self.bounds.is_before_start(pivot),
            Direction::Backward => Ok(!self.bounds.is_past_end(pivot)?),
        }
    }

    fn lies_to_the_right(&mut self, node: Node<'_>) -> Result<bool, PageError> {
        node.high_key()?
            .map_or(Ok(false), |high_key| self.starts_right_of(high_key))
    }

    /// The first downlink has no key: it covers everything below the second.
    fn choose_child(&mut self, node: Node<'_>) -> Result<BlockNumber, PageError> {
        let with_keys: Range<usize> = node.entries().start + 1..node.entries().end;
        let too_far: usize =
            partition_point(with_keys, |index| self.starts_right_of(node.tuple(index)?))?;
        Ok(node.tuple(too_far - 1)?.child())
    }

    /// Appends a leaf's matches, and says whether the next leaf may have more.
    fn collect(&mut self, leaf: Node<'_>, out: &mut Vec<TupleId>) -> Result<bool, PageError> {
        let entries: Range<usize> = leaf.entries();
        let bounds: &mut Bounds<'_> = &mut self.bounds;
        // Most leaves of a long stretch lie wholly within it, which their outermost entries show.
        let start: usize = match entries.clone().next() {
            Some(first) if bounds.is_before_start(leaf.tuple(first)?)? => {
                partition_point(entries.clone(), |index| {
                    bounds.is_before_start(leaf.tuple(index)?)
                })?
            }
            _ => entries.start,
        };
        let end: usize = match entries.clone().next_back() {
            Some(last) if bounds.is_past_end(leaf.tuple(last)?)? => {
                partition_point(start..last, |index| {
                    bounds.is_past_end(leaf.tuple(index)?).map(|past| !past)
                })?
            }
            _ => entries.end,
        };

        let known: usize = out.len();
        let start_of_rest = if bounds.has_filters() {
            start
        } else {
            leaf.append_single_rows(start..end, out)
        };
        leaf.for_each_unkilled(start_of_rest..end, |tuple: BtreeTuple<'_>| {
            if bounds.passes_filters(tuple)? {
                tuple.append_rows(out)?;
            }
            Ok(())
        })?;
        match self.direction {
            Direction::Forward => leaf
                .high_key()?
                .map_or(Ok(false), |high_key| Ok(!bounds.is_past_end(high_key)?)),
            Direction::Backward => {
                out[known..].reverse();
                Ok(start == entries.start)
            }
        }
    }
}
