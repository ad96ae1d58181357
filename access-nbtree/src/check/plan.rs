//! Works out from the pages above the leaves where each of their children belongs.
//!
//! A plan covers as many blocks as its memory allows. For the next ones, the tree is walked again.

use access_common::check::{Fingerprint, Targets};
use storage_page::{BlockNumber, BlockRange, Page, PageError};
use storage_readstream::ResourceOwner;

use super::BtreeCheck;
use super::tree::LEVEL_MAX;
use crate::page::Node;
use crate::tuple::BtreeTuple;

/// A plan is never shorter, however little memory there is.
const BLOCKS_MIN: u32 = 16;

/// What lies beside a page, going by the downlinks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Neighbour {
    /// A page, or the end of the level.
    Known(Option<BlockNumber>),
    /// Its parent is damaged.
    Unknown,
}

/// The level, neighbours and keys that a downlink requires of its page.
#[derive(Clone, Debug)]
pub(super) struct KeyBounds {
    pub level: u32,
    pub left: Neighbour,
    pub right: Neighbour,
    /// The pivot that all the page's keys are greater than.
    pub lower: Option<Box<[u8]>>,
    /// The pivot that its high key is a copy of.
    pub upper: Option<Fingerprint>,
    /// Whether another downlink leads there too.
    pub is_repeated: bool,
}

/// The bounds of some blocks of a B-tree.
#[derive(Debug)]
pub(super) struct Plan {
    blocks: BlockRange,
    bounds: Vec<Option<KeyBounds>>,
    /// Whether every page above the leaves could be followed.
    pub(super) is_whole: bool,
}

impl Plan {
    /// The blocks that it covers.
    pub fn blocks(&self) -> BlockRange {
        self.blocks.clone()
    }

    pub(super) fn bounds(&self, block: BlockNumber) -> Option<&KeyBounds> {
        self.bounds.get(self.position(block))?.as_ref()
    }

    fn position(&self, block: BlockNumber) -> usize {
        block.0.wrapping_sub(self.blocks.start.0) as usize
    }

    fn set_right(&mut self, left: Neighbour, right: Option<BlockNumber>) {
        if let Neighbour::Known(Some(left)) = left
            && let position = self.position(left)
            && let Some(Some(bounds)) = self.bounds.get_mut(position)
        {
            bounds.right = Neighbour::Known(right);
        }
    }
}

/// All of a pivot but its downlink.
pub(super) fn pivot_fingerprint(pivot: BtreeTuple<'_>) -> Fingerprint {
    let after_header: &[u8] = &pivot.bytes()[crate::tuple::HEADER_SIZE..];
    (after_header.iter()).fold(Fingerprint::default(), |print, &byte| {
        print.with(byte.into())
    })
}

impl BtreeCheck<'_> {
    /// Plans the blocks from `first` on, or as many of them as fit about `memory_bytes`.
    pub(super) fn plan(&self, first: BlockNumber, memory_bytes: usize) -> Plan {
        let affordable: usize = memory_bytes / 2 / size_of::<Option<KeyBounds>>();
        let mut length: u32 = u32::try_from(affordable).unwrap_or(u32::MAX);
        loop {
            let blocks: BlockRange =
                (self.file.blocks_from(first.0)).split_front(length.max(BLOCKS_MIN));
            length = blocks.block_count();
            let mut planner: Planner<'_> = Planner {
                check: self,
                owner: ResourceOwner::with_budget(self.file.pool(), "B-tree plan", 0),
                latest: [Neighbour::Known(None); LEVEL_MAX as usize],
                steps_left: self.file.block_count(),
                spare_bytes: Some(if length <= BLOCKS_MIN {
                    usize::MAX
                } else {
                    memory_bytes / 2
                }),
                plan: Plan {
                    bounds: vec![None; length as usize],
                    blocks,
                    is_whole: true,
                },
            };
            planner.walk();
            if planner.spare_bytes.is_some() {
                return planner.plan;
            }
            length /= 2;
        }
    }
}

struct Planner<'a> {
    check: &'a BtreeCheck<'a>,
    owner: ResourceOwner,
    plan: Plan,
    /// The page last met on each level.
    latest: [Neighbour; LEVEL_MAX as usize],
    /// Bad links could lead to the same pages again and again.
    steps_left: u32,
    /// For lower bounds. `None` once they have not fitted.
    spare_bytes: Option<usize>,
}

type Bound<'page> = Option<BtreeTuple<'page>>;

impl Planner<'_> {
    fn walk(&mut self) {
        match (self.check.metadata).filter(|metadata| metadata.btm_level < LEVEL_MAX) {
            None => self.plan.is_whole = false,
            Some(metadata) => {
                if let Some(root) = metadata.root() {
                    self.descend(root, metadata.btm_level, None, None);
                }
            }
        }
        for latest in self.latest {
            self.plan.set_right(latest, None);
        }
    }

    /// Follows one downlink. If the page has split and its parent was never told, it stands for the
    /// pages to its right too.
    fn descend(&mut self, mut block: BlockNumber, level: u32, lower: Bound<'_>, upper: Bound<'_>) {
        let mut split_page: Option<Box<Page>> = None;
        while self.spare_bytes.is_some() {
            let split_at: Bound<'_> =
                (split_page.as_deref()).and_then(|page| Node::parse(page).ok()?.high_key().ok()?);
            let lower: Bound<'_> = split_at.or(lower);
            self.bounds(block, level, lower, upper);
            if level == 0 {
                return;
            }
            let page: Option<Box<Page>> = self.read(block);
            match page
                .as_deref()
                .map(|page| self.visit_children(page, level, lower))
            {
                Some(Ok(Some(right))) => (block, split_page) = (right, page),
                Some(Ok(None)) => return,
                // What is wrong with the page shows when its turn comes.
                None | Some(Err(_)) => {
                    self.plan.is_whole = false;
                    return self.latest[..level as usize].fill(Neighbour::Unknown);
                }
            }
        }
    }

    /// Returns the right half of the page's split, if that is unfinished.
    fn visit_children(
        &mut self,
        page: &Page,
        level: u32,
        lower: Bound<'_>,
    ) -> Result<Option<BlockNumber>, PageError> {
        let node: Node<'_> = Node::parse_on_level(page, level)?;
        for index in node.entries() {
            let downlink: BtreeTuple<'_> = node.tuple(index)?;
            let lower: Bound<'_> = if index == node.first_entry() {
                lower
            } else {
                Some(downlink)
            };
            let upper: Bound<'_> = match index + 1 < node.entries().end {
                true => Some(node.tuple(index + 1)?),
                false => node.high_key()?,
            };
            self.descend(downlink.child(), level - 1, lower, upper);
        }
        Ok(node.next().filter(|_| node.is_half_split()))
    }

    /// A copy of a page that is sound in itself, so that no pins pile up on the way down.
    fn read(&mut self, block: BlockNumber) -> Option<Box<Page>> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        let page: Box<Page> =
            Box::new(*self.check.file.pin(&self.owner, block).ok()?.lock_shared());
        let is_sound: bool = self
            .check
            .check_alone(block, &page, &mut Targets::default())
            .is_ok();
        is_sound.then_some(page)
    }

    fn bounds(&mut self, block: BlockNumber, level: u32, lower: Bound<'_>, upper: Bound<'_>) {
        let left: Neighbour = std::mem::replace(
            &mut self.latest[level as usize],
            Neighbour::Known(Some(block)),
        );
        self.plan.set_right(left, Some(block));
        let position: usize = self.plan.position(block);
        match self.plan.bounds.get_mut(position) {
            None => {}
            Some(Some(earlier)) => earlier.is_repeated = true,
            Some(vacant) => {
                let bytes: usize = lower.map_or(0, |lower| lower.bytes().len());
                self.spare_bytes = self.spare_bytes.and_then(|spare| spare.checked_sub(bytes));
                *vacant = Some(KeyBounds {
                    level,
                    left,
                    right: Neighbour::Unknown,
                    lower: lower.map(|lower| lower.bytes().into()),
                    upper: upper.map(pivot_fingerprint),
                    is_repeated: false,
                });
            }
        }
    }
}
