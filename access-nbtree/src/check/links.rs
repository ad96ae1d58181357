//! Checks a page against the bounds and neighbours that its parent gives it.
//!
//! Neighbours by downlink are nearly always neighbours by their own links too. What may lie between them,
//! left by a crash or a cancelled vacuum, is the right half of an unfinished split or a page on its way
//! out. Only then are other pages read.

use access_common::IndexTuple;
use storage_page::{BlockNumber, ItemNumber, Page, PageError};
use storage_readstream::{Pin, ResourceOwner};

use super::order::Key;
use super::plan::{KeyBounds, Neighbour, Plan, pivot_fingerprint};
use super::{BtreeCheck, is_abandoned};
use crate::page::{METAPAGE, Node, Role};
use crate::tuple::BtreeTuple;

/// What is needed of a neighbour.
#[derive(Clone, Copy)]
struct Links {
    level: u32,
    previous: Option<BlockNumber>,
    next: Option<BlockNumber>,
    is_deleted: bool,
    is_half_split: bool,
    /// A half-dead leaf, or what may be one of the ancestors that go with it.
    is_leaving: bool,
}

impl Links {
    fn of(node: Node<'_>) -> Self {
        Self {
            level: node.level(),
            previous: node.previous(),
            next: node.next(),
            is_deleted: node.role() == Role::Deleted,
            is_half_split: node.is_half_split(),
            is_leaving: node.role() == Role::HalfDead
                || (node.role() == Role::Internal && node.entries().len() == 1),
        }
    }

    fn is_on(self, level: u32) -> bool {
        self.level == level && !self.is_deleted
    }
}

fn require(holds: bool, problem: &'static str) -> Result<(), PageError> {
    holds.then_some(()).ok_or(PageError::Content(problem))
}

impl BtreeCheck<'_> {
    /// Checks the place in the tree of a page that has passed [`Self::check_alone`], and that `plan` covers.
    pub(super) fn check_place(
        &self,
        plan: &Plan,
        owner: &ResourceOwner,
        block: BlockNumber,
        page: &Page,
    ) -> Result<(), PageError> {
        if block == METAPAGE {
            return require(
                self.has_fast_root(owner),
                "its fast root is not a page of the B-tree on the level that it gives",
            );
        }
        let node: Node<'_> = Node::parse(page)?;
        let own: Links = Links::of(node);
        let Some(bounds) = plan.bounds(block) else {
            let is_split_off = || {
                let left = own.previous.map(|left: BlockNumber| self.peek(owner, left));
                left.is_some_and(|left| {
                    left.is_none_or(|left| left.is_half_split && left.next == Some(block))
                })
            };
            let needs_none: bool = own.is_deleted || own.is_leaving || is_abandoned(page, node);
            return require(
                needs_none || !plan.is_whole || is_split_off(),
                "it is in use, but no downlink of the B-tree leads to it",
            );
        };
        require(
            !bounds.is_repeated,
            "two downlinks of the B-tree lead to it",
        )?;
        require(
            !is_abandoned(page, node) && Node::parse_on_level(page, bounds.level).is_ok(),
            "a link from above leads to it, but it is deleted or on another level of the B-tree",
        )?;
        require(
            self.is_linked_left(owner, block, own, bounds.left),
            "its left link does not lead to the page before it in the B-tree",
        )?;
        require(
            self.is_linked_right(owner, block, own, bounds.right),
            "its right link does not lead to the page after it in the B-tree",
        )?;
        self.check_bounds(node, bounds)
    }

    fn check_bounds(&self, node: Node<'_>, bounds: &KeyBounds) -> Result<(), PageError> {
        require(
            node.is_half_split() || node.high_key()?.map(pivot_fingerprint) == bounds.upper,
            "its high key is not the bound that its parent gives",
        )?;
        let first: Option<usize> = node.entries().nth(usize::from(node.level() > 0));
        let lower: Option<IndexTuple<'_>> = bounds.lower.as_deref().and_then(IndexTuple::new);
        let (Some(first), Some(lower)) = (first, lower) else {
            return Ok(());
        };
        let (mut bound, mut key): (Key<'_>, Key<'_>) = Default::default();
        self.read_key(BtreeTuple(lower), &mut bound)?;
        self.read_key(node.tuple(first)?, &mut key)?;
        let problem = "its key is out of order with the bound that the page's parent gives";
        let error = PageError::KeyOrder {
            item: ItemNumber::from_index(first),
            problem,
        };
        self.may_precede(&bound, &key)?.then_some(()).ok_or(error)
    }

    fn has_fast_root(&self, owner: &ResourceOwner) -> bool {
        self.metadata.is_none_or(|metadata| {
            (self.peek(owner, BlockNumber(metadata.btm_fastroot)))
                .is_none_or(|root: Links| root.is_deleted || root.level == metadata.btm_fastlevel)
        })
    }

    fn is_linked_left(
        &self,
        owner: &ResourceOwner,
        block: BlockNumber,
        own: Links,
        promised: Neighbour,
    ) -> bool {
        let links_back = |left: Links| left.is_on(own.level) && left.next == Some(block);
        promised == Neighbour::Known(own.previous)
            || match own.previous {
                Some(left) => self.peek(owner, left).is_none_or(links_back),
                None => promised == Neighbour::Unknown,
            }
    }

    fn is_linked_right(
        &self,
        owner: &ResourceOwner,
        mut block: BlockNumber,
        mut own: Links,
        promised: Neighbour,
    ) -> bool {
        let Neighbour::Known(goal) = promised else {
            return true;
        };
        if own.next == goal {
            return true;
        }
        for _ in 0..self.file.block_count() {
            let Some(next) = own.next else {
                return goal.is_none();
            };
            let Some(right) = self.peek(owner, next) else {
                return true;
            };
            if !right.is_on(own.level) || right.previous != Some(block) {
                return false;
            }
            if Some(next) == goal {
                return true;
            }
            if !own.is_half_split && !right.is_leaving {
                return false;
            }
            (block, own) = (next, right);
        }
        false
    }

    /// `None` for a page that is absent, zeroed or unreadable, which is a finding of its own.
    fn peek(&self, owner: &ResourceOwner, block: BlockNumber) -> Option<Links> {
        let pin: Pin<'_> = self.file.pin(owner, block).ok()?;
        let page: &Page = &pin.lock_shared();
        Node::parse(page)
            .ok()
            .filter(|_| !page.is_new())
            .map(Links::of)
    }
}
