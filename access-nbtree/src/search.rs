//! Searching a B-tree: down from the root to one end of the wanted stretch, then along the leaves.
//!
//! Only one page is pinned at a time. That is safe because a page that splits keeps its lower half and
//! links to the rest, so a search that lands too far left can always move right.

use std::ops::Range;

use access_common::value::Type;
use access_common::{
    ChunkIndex, Comparison, Constant, Error, Fault, KeyColumn, RelationFile, ScanKey, Test,
    TidSource, Walk, inspect, partition_point,
};
use storage_page::{BlockNumber, Page, PageFault, TupleId};
use storage_readstream::ResourceOwner;

use crate::bounds::Bounds;
use crate::page::{Metadata, Node, Role};
use crate::tuple::BtreeTuple;

/// Which end of its stretch a search starts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// The index's own order.
    #[default]
    Forward,
    /// Its reverse.
    Backward,
}

/// A B-tree that can be searched.
#[derive(Clone, Debug)]
pub struct Btree {
    file: RelationFile,
    columns: Vec<KeyColumn>,
    root: Option<BlockNumber>,
}

impl Btree {
    /// Reads the metapage. `columns` are the key columns, without those of `INCLUDE`.
    pub fn open(file: RelationFile, columns: Vec<KeyColumn>) -> Result<Self, Error> {
        let root: u32 = Metadata::read(&file)?.btm_root;
        Ok(Self {
            file,
            columns,
            root: (root != 0).then_some(BlockNumber(root)),
        })
    }

    /// Finds exactly the entries that pass `keys`, a leaf at a time. The keys name key columns.
    pub fn search<'a>(
        &'a self,
        owner: &'a ResourceOwner,
        keys: &'a [ScanKey],
        order: Order,
    ) -> Search<'a> {
        Search {
            walk: Walk::new(&self.file, owner),
            bounds: Bounds::new(&self.columns, keys),
            order,
            checks_links: self.file.is_settled() || order == Order::Backward,
            next: self.root,
            previous_leaf: None,
        }
    }
}

/// A TOAST table's index is on `(value ID, chunk number)`.
impl ChunkIndex for Btree {
    fn find_chunks(
        &self,
        owner: &ResourceOwner,
        value_id: u32,
        out: &mut Vec<TupleId>,
    ) -> Result<(), Error> {
        let value: Constant = Constant {
            value_type: Type::Oid,
            datum: value_id.to_le_bytes().into(),
        };
        let keys: [ScanKey; 1] = [ScanKey {
            column: 0,
            test: Test::Compare(Comparison::Equal, value),
        }];
        let mut search: Search<'_> = self.search(owner, &keys, Order::Forward);
        while search.next_batch(out)? {}
        Ok(())
    }
}

/// A search under way.
#[derive(Debug)]
pub struct Search<'a> {
    walk: Walk<'a>,
    /// Whether every leaf must link back to the one before. Where pages can split meanwhile, moving right
    /// is safe without that; moving left would skip the new half.
    checks_links: bool,
    bounds: Bounds<'a>,
    order: Order,
    next: Option<BlockNumber>,
    /// `None` while still descending.
    previous_leaf: Option<BlockNumber>,
}

impl TidSource for Search<'_> {
    fn next_batch(&mut self, out: &mut Vec<TupleId>) -> Result<bool, Error> {
        let Some(block) = self.next.take() else {
            return Ok(false);
        };
        let known: usize = out.len();
        self.next = inspect(&self.walk.step(block)?, |page: &Page| {
            self.visit(block, Node::parse(page)?, out)
        })
        .inspect_err(|_| out.truncate(known))?;
        Ok(true)
    }
}

impl Search<'_> {
    /// Deals with one page, and says which is next.
    fn visit(
        &mut self,
        block: BlockNumber,
        node: Node<'_>,
        out: &mut Vec<TupleId>,
    ) -> Result<Option<BlockNumber>, Fault> {
        let (behind, ahead) = match self.order {
            Order::Forward => (node.previous(), node.next()),
            Order::Backward => (node.next(), node.previous()),
        };
        let is_descending: bool = self.previous_leaf.is_none();
        match node.role() {
            Role::Deleted | Role::HalfDead if is_descending && node.next().is_some() => {
                return Ok(node.next());
            }
            Role::Leaf | Role::Internal if is_descending && self.lies_to_the_right(node)? => {
                return Ok(node.next());
            }
            Role::Internal if is_descending => return Ok(Some(self.choose_child(node)?)),
            Role::Leaf | Role::HalfDead
                if is_descending || !self.checks_links || behind == self.previous_leaf => {}
            _ => {
                return Err(PageFault::Content(
                    "it is not the node that the B-tree's links promise",
                )
                .into());
            }
        }
        self.previous_leaf = Some(block);
        if let Some(ahead) = ahead.filter(|_| !is_descending) {
            // A search that has come this far is a long one.
            self.walk.prefetch(ahead);
        }
        let continues: bool = node.role() == Role::HalfDead || self.collect(node, out)?;
        Ok(ahead.filter(|_| continues))
    }

    /// Whether the search starts at or after this pivot.
    fn starts_right_of(&mut self, pivot: BtreeTuple<'_>) -> Result<bool, PageFault> {
        match self.order {
            Order::Forward => self.bounds.is_before_start(pivot),
            Order::Backward => Ok(!self.bounds.is_past_end(pivot)?),
        }
    }

    fn lies_to_the_right(&mut self, node: Node<'_>) -> Result<bool, PageFault> {
        node.high_key()?
            .map_or(Ok(false), |high_key| self.starts_right_of(high_key))
    }

    /// The first downlink has no key: it covers everything below the second.
    fn choose_child(&mut self, node: Node<'_>) -> Result<BlockNumber, PageFault> {
        let with_keys: Range<usize> = node.entries().start + 1..node.entries().end;
        let too_far: usize =
            partition_point(with_keys, |index| self.starts_right_of(node.tuple(index)?))?;
        Ok(node.tuple(too_far - 1)?.child())
    }

    /// Appends a leaf's matches, and says whether the next leaf may have more.
    fn collect(&mut self, leaf: Node<'_>, out: &mut Vec<TupleId>) -> Result<bool, PageFault> {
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
        for index in (start..end).filter(|&index| !leaf.is_killed(index)) {
            let tuple: BtreeTuple<'_> = leaf.tuple(index)?;
            if bounds.passes_filters(tuple)? {
                tuple.append_rows(out)?;
            }
        }
        match self.order {
            Order::Forward => leaf
                .high_key()?
                .map_or(Ok(false), |high_key| Ok(!bounds.is_past_end(high_key)?)),
            Order::Backward => {
                out[known..].reverse();
                Ok(start == entries.start)
            }
        }
    }
}
