//! The pages of a B-tree. Block 0 is the metapage; every other page is a node, linked to its
//! neighbours on the same level.
//!
//! On every page but the rightmost of its level, item 1 is the *high key*: an upper bound for the
//! page's keys, not an entry.
//!
//! PostgreSQL defines the format in `access/nbtree.h`.

use std::ops::Range;

use access_common::{Error, FullTransactionId, IndexTuple, RelationFile, inspect};
use bytemuck::{Pod, Zeroable};
use storage_page::{
    BlockNumber, ItemState, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageError, TupleId, prefetch_far,
};
use storage_readstream::ResourceOwner;

use crate::tuple::BtreeTuple;

pub(crate) const METAPAGE: BlockNumber = BlockNumber(0);

/// The bytes that a node has for tuples and their line pointers.
pub(crate) const NODE_CAPACITY: usize = PAGE_SIZE - PAGE_HEADER_SIZE - size_of::<Special>();

pub(crate) const BROKEN_LINK: PageError =
    PageError::Content("it is not the node that the B-tree's links promise");

const MAGIC: u32 = 0x05_3162;
/// The format in which the row is the last key column, and pivots are truncated.
pub(crate) const VERSION: u32 = 4;

const LEAF: u16 = 1 << 0;
pub(crate) const ROOT: u16 = 1 << 1;
pub(crate) const DELETED: u16 = 1 << 2;
const META: u16 = 1 << 3;
pub(crate) const HALF_DEAD: u16 = 1 << 4;
pub(crate) const HAS_GARBAGE: u16 = 1 << 6;
pub(crate) const INCOMPLETE_SPLIT: u16 = 1 << 7;
/// In place of line pointers, a deleted page holds the transaction that deleted it.
pub(crate) const HAS_FULL_TRANSACTION: u16 = 1 << 8;

/// The contents of the metapage.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Metadata {
    btm_magic: u32,
    pub btm_version: u32,
    /// 0 while the index has never held an entry.
    pub btm_root: u32,
    pub btm_level: u32,
    /// The lowest page that is alone on its level.
    pub btm_fastroot: u32,
    pub btm_fastlevel: u32,
    /// Deleted pages that the last vacuum kept out of the free-space map. Ours keeps none.
    pub btm_last_cleanup_num_delpages: u32,
    padding: u32,
    /// No longer used.
    btm_last_cleanup_num_heap_tuples: f64,
    /// Whether equal keys may share a posting tuple.
    btm_allequalimage: u8,
    end_padding: [u8; 7],
}

const _: () = assert!(size_of::<Metadata>() == 48);

impl Metadata {
    /// That of a tree with no root.
    pub fn new(is_equal_image: bool) -> Self {
        Self {
            btm_magic: MAGIC,
            btm_version: VERSION,
            btm_last_cleanup_num_heap_tuples: -1.0,
            btm_allequalimage: is_equal_image.into(),
            ..Self::zeroed()
        }
    }

    pub fn read(index: &RelationFile) -> Result<Self, Error> {
        index.inspect_metapage(|page: &Page| Ok(Self::parse(page)?))
    }

    /// The same for a caller that has an owner already.
    pub fn read_as(owner: &ResourceOwner, index: &RelationFile) -> Result<Self, Error> {
        inspect(&index.pin(owner, METAPAGE)?, |page| Ok(Self::parse(page)?))
    }

    pub fn parse(page: &Page) -> Result<Self, PageError> {
        let metadata: Self = page.contents();
        if metadata.btm_magic != MAGIC || page.special::<Special>()?.btpo_flags & META == 0 {
            return Err(PageError::Content("it is not a B-tree's metapage"));
        }
        if (metadata.btm_root == 0) != (metadata.btm_fastroot == 0) {
            return Err(PageError::Content(
                "it has only one of a root and a fast root",
            ));
        }
        Ok(metadata)
    }

    pub fn is_equal_image(self) -> bool {
        self.btm_allequalimage != 0
    }

    pub fn root(self) -> Option<BlockNumber> {
        link(self.btm_root)
    }

    /// With a new root. The level below it has several pages, so it is the fast root too.
    pub fn with_root(self, root: BlockNumber, level: u32) -> Self {
        Self {
            btm_root: root.0,
            btm_level: level,
            ..self.with_fast_root(root, level)
        }
    }

    pub fn with_fast_root(self, fast_root: BlockNumber, level: u32) -> Self {
        Self {
            btm_fastroot: fast_root.0,
            btm_fastlevel: level,
            ..self
        }
    }

    /// Makes `page` the metapage.
    pub fn write(self, page: &mut Page) {
        page.format(Special {
            btpo_flags: META,
            ..Special::zeroed()
        });
        page.set_contents(&self);
    }
}

#[inline]
fn link(block: u32) -> Option<BlockNumber> {
    (block != 0).then_some(BlockNumber(block))
}

/// The end of every page. A link of 0 leads nowhere.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Special {
    pub btpo_prev: u32,
    pub btpo_next: u32,
    /// 0 for a leaf.
    pub btpo_level: u32,
    pub btpo_flags: u16,
    /// Lets PostgreSQL's vacuum notice splits. No page splits during ours.
    pub btpo_cycleid: u16,
}

impl Special {
    /// That of a node with no neighbours.
    pub fn on_level(level: u32) -> Self {
        Self {
            btpo_level: level,
            btpo_flags: if level == 0 { LEAF } else { 0 },
            ..Self::zeroed()
        }
    }

    pub fn with_flags(self, flags: u16) -> Self {
        Self {
            btpo_flags: self.btpo_flags | flags,
            ..self
        }
    }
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
    pub fn parse(page: &'page Page) -> Result<Self, PageError> {
        // Hash and GiST pages have a special space of the same size, and end in a larger ID.
        const CYCLE_ID_MAX: u16 = 0xFF7F;
        let special: Special = if page.is_new() {
            Special::zeroed()
        } else {
            page.special()?
        };
        if special.btpo_cycleid > CYCLE_ID_MAX || special.btpo_flags & META != 0 {
            return Err(PageError::Content("it is not a node of a B-tree"));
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

    /// The node, if it is part of the tree on this level.
    #[inline]
    pub fn parse_on_level(page: &'page Page, level: u32) -> Result<Self, PageError> {
        let node: Self = Self::parse(page)?;
        match (node.role(), level) {
            (Role::Leaf, 0) | (Role::Internal, 1..) if node.level() == level => Ok(node),
            _ => Err(BROKEN_LINK),
        }
    }

    #[inline]
    pub fn special(self) -> Special {
        self.special
    }

    /// A root that splits loses its flag.
    #[inline]
    pub fn is_root(self) -> bool {
        self.special.btpo_flags & ROOT != 0
    }

    /// Its height above the leaves.
    #[inline]
    pub fn level(self) -> u32 {
        self.special.btpo_level
    }

    /// The transaction that deleted it, if one did and is recorded.
    pub fn deleted_by(self) -> Option<FullTransactionId> {
        const BOTH: u16 = DELETED | HAS_FULL_TRANSACTION;
        (self.special.btpo_flags & BOTH == BOTH).then(|| FullTransactionId(self.page.contents()))
    }

    /// Whether it has split, and its parent has no downlink to the right half yet. Ours never has.
    pub fn is_half_split(self) -> bool {
        self.special.btpo_flags & INCOMPLETE_SPLIT != 0
    }

    /// The right neighbour.
    #[inline]
    pub fn next(self) -> Option<BlockNumber> {
        link(self.special.btpo_next)
    }

    /// The left neighbour.
    #[inline]
    pub fn previous(self) -> Option<BlockNumber> {
        link(self.special.btpo_prev)
    }

    /// The indexes of the line pointers that are entries or downlinks.
    #[inline]
    pub fn entries(self) -> Range<usize> {
        self.first_entry()..self.page.line_pointers().len().max(self.first_entry())
    }

    /// The tuple at line pointer `index`.
    #[inline]
    pub fn tuple(self, index: usize) -> Result<BtreeTuple<'page>, PageError> {
        IndexTuple::at(self.page, index).map(BtreeTuple)
    }

    /// Hints to the processor that the tuple at `index` will be wanted soon.
    #[inline]
    pub fn prefetch(self, index: usize) {
        if let Some(pointer) = self.page.line_pointers().get(index) {
            storage_page::prefetch(self.page.bytes().as_ptr().wrapping_add(pointer.offset()));
        }
    }

    /// The upper bound of the page's keys, unless it is the rightmost.
    pub fn high_key(self) -> Result<Option<BtreeTuple<'page>>, PageError> {
        self.next().map(|_| self.tuple(0)).transpose()
    }

    /// Whether a scan has found that no one can see the entry's rows.
    #[inline]
    pub fn is_killed(self, index: usize) -> bool {
        self.page.line_pointers()[index].state() == ItemState::Dead
    }

    /// Appends the rows of the entries at `indexes` for as long as each has one and is not killed. Says where that ended.
    #[inline(never)]
    pub fn append_single_rows(self, indexes: Range<usize>, out: &mut Vec<TupleId>) -> usize {
        let (known, pointers) = (
            out.len(),
            self.page
                .line_pointers()
                .get(indexes.clone())
                .unwrap_or_default(),
        );
        out.reserve(pointers.len());
        // Whoever takes a whole leaf will want the next, which is often in the next frame and laid out like this one.
        let ahead = PAGE_SIZE * usize::from(indexes == self.entries());
        let next_page = self.page.bytes().as_ptr().wrapping_add(ahead);
        out.extend(pointers.iter().map_while(|place| {
            let pointer = *place;
            prefetch_far(std::ptr::from_ref(place).wrapping_byte_add(ahead));
            prefetch_far(next_page.wrapping_add(pointer.offset()));
            let tuple = IndexTuple::behind(self.page, 0, pointer).ok()?;
            (pointer.state() != ItemState::Dead && !tuple.has_method_flag())
                .then(|| tuple.tuple_id())
        }));
        indexes.start + out.len() - known
    }

    /// Visits the entries at `indexes` that are not killed.
    #[inline]
    pub fn for_each_unkilled(
        self,
        indexes: Range<usize>,
        mut visit: impl FnMut(BtreeTuple<'page>) -> Result<(), PageError>,
    ) -> Result<(), PageError> {
        let pointers = self.page.line_pointers().iter().enumerate();
        for (index, &pointer) in pointers.take(indexes.end).skip(indexes.start) {
            if pointer.state() != ItemState::Dead {
                visit(BtreeTuple(IndexTuple::behind(self.page, index, pointer)?))?;
            }
        }
        Ok(())
    }

    /// The index of the first line pointer that is not the high key.
    #[inline]
    pub fn first_entry(self) -> usize {
        usize::from(self.next().is_some())
    }
}
