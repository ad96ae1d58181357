//! The pages of a B-tree. Block 0 is the metapage; every other page is a node, linked to its
//! neighbours on the same level.
//!
//! On every page but the rightmost of its level, item 1 is the *high key*: an upper bound for the
//! page's keys, not an entry.

use std::ops::Range;

use access_common::{Error, IndexTuple, RelationFile};
use bytemuck::{Pod, Zeroable};
use storage_page::{BlockNumber, ItemState, Page, PageFault};

use crate::tuple::BtreeTuple;

const MAGIC: u32 = 0x05_3162;

const LEAF: u16 = 1 << 0;
const DELETED: u16 = 1 << 2;
const META: u16 = 1 << 3;
const HALF_DEAD: u16 = 1 << 4;

/// The start of the metapage.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Metadata {
    btm_magic: u32,
    pub btm_version: u32,
    /// 0 while the index has never held an entry.
    pub btm_root: u32,
    pub btm_level: u32,
    /// The lowest page that is alone on its level.
    btm_fastroot: u32,
}

impl Metadata {
    pub fn read(index: &RelationFile) -> Result<Self, Error> {
        index.inspect_metapage(|page: &Page| {
            let metadata: Self = page.contents();
            if metadata.btm_magic != MAGIC || page.special::<Special>()?.btpo_flags & META == 0 {
                return Err(PageFault::Content("it is not a B-tree's metapage").into());
            }
            if (metadata.btm_root == 0) != (metadata.btm_fastroot == 0) {
                return Err(PageFault::Content("it has only one of a root and a fast root").into());
            }
            Ok(metadata)
        })
    }
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Special {
    btpo_prev: u32,
    btpo_next: u32,
    btpo_level: u32,
    btpo_flags: u16,
    btpo_cycleid: u16,
}

/// What a node is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Never formatted.
    New,
    /// Out of the tree, and waiting to be reused.
    Deleted,
    /// Unlinked from its parent, but not yet from its neighbours.
    HalfDead,
    Leaf,
    Internal,
}

/// Any page but the metapage.
#[derive(Clone, Copy)]
pub(crate) struct Node<'page> {
    page: &'page Page,
    special: Special,
}

impl<'page> Node<'page> {
    #[inline]
    pub fn parse(page: &'page Page) -> Result<Self, PageFault> {
        // Hash and GiST pages have a special space of the same size, and end in a larger ID.
        const CYCLE_ID_MAX: u16 = 0xFF7F;
        let special: Special = if page.is_new() {
            Special::zeroed()
        } else {
            page.special()?
        };
        if special.btpo_cycleid > CYCLE_ID_MAX || special.btpo_flags & META != 0 {
            return Err(PageFault::Content("it is not a node of a B-tree"));
        }
        Ok(Self { page, special })
    }

    #[inline]
    pub fn role(self) -> Role {
        match self.special.btpo_flags {
            _ if self.page.is_new() => Role::New,
            flags if flags & DELETED != 0 => Role::Deleted,
            flags if flags & HALF_DEAD != 0 => Role::HalfDead,
            flags if flags & LEAF != 0 => Role::Leaf,
            _ => Role::Internal,
        }
    }

    /// The right neighbour.
    #[inline]
    pub fn next(self) -> Option<BlockNumber> {
        (self.special.btpo_next != 0).then_some(BlockNumber(self.special.btpo_next))
    }

    /// The left neighbour.
    #[inline]
    pub fn previous(self) -> Option<BlockNumber> {
        (self.special.btpo_prev != 0).then_some(BlockNumber(self.special.btpo_prev))
    }

    /// The indexes of the line pointers that are entries or downlinks.
    #[inline]
    pub fn entries(self) -> Range<usize> {
        self.first_entry()..self.page.line_pointers().len().max(self.first_entry())
    }

    /// The tuple at line pointer `index`.
    #[inline]
    pub fn tuple(self, index: usize) -> Result<BtreeTuple<'page>, PageFault> {
        IndexTuple::at(self.page, index).map(BtreeTuple)
    }

    /// The upper bound of the page's keys, unless it is the rightmost.
    pub fn high_key(self) -> Result<Option<BtreeTuple<'page>>, PageFault> {
        self.next().map(|_| self.tuple(0)).transpose()
    }

    /// Whether a scan has found that no one can see the entry's rows.
    #[inline]
    pub fn is_killed(self, index: usize) -> bool {
        self.page.line_pointers()[index].state() == ItemState::Dead
    }

    /// The index of the first line pointer that is not the high key.
    #[inline]
    pub fn first_entry(self) -> usize {
        usize::from(self.next().is_some())
    }
}
