//! The pages of a GIN index. Block 0 is the metapage, and block 1 the root of the tree of keys.
//!
//! PostgreSQL defines the format in `access/ginblock.h`.

use access_common::{Error, RelationFile};
use bytemuck::{Pod, Zeroable};
use storage_page::{BlockNumber, Page, PageError};

pub(crate) const METAPAGE: BlockNumber = BlockNumber(0);
pub(crate) const KEY_TREE_ROOT: BlockNumber = BlockNumber(1);

const DATA: u16 = 1 << 0;
const LEAF: u16 = 1 << 1;
const DELETED: u16 = 1 << 2;
const META: u16 = 1 << 3;
const LIST: u16 = 1 << 4;
const ENDS_ROW: u16 = 1 << 5;
const INCOMPLETE_SPLIT: u16 = 1 << 6;
const COMPRESSED: u16 = 1 << 7;

const VERSION: i32 = 2;

/// The metapage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Metadata {
    /// The first page of the pending list, where new rows wait to be merged into the tree.
    pub head: u32,
    pub tail: u32,
    pub tail_free_size: u32,
    pub pending_pages: u32,
    pub pending_heap_tuples: i64,
    /// For PostgreSQL's planner, as of the last build or vacuum, like the three counts after it.
    pub total_pages: u32,
    pub key_pages: u32,
    pub posting_pages: u32,
    padding: u32,
    pub keys: i64,
    pub version: i32,
    end_padding: u32,
}

impl Metadata {
    pub fn empty() -> Self {
        Self {
            head: BlockNumber::INVALID.0,
            tail: BlockNumber::INVALID.0,
            version: VERSION,
            ..Self::zeroed()
        }
    }

    pub fn read(index: &RelationFile) -> Result<Self, Error> {
        index.inspect_metapage(|page: &Page| Ok(Self::of(page)?))
    }

    pub fn of(page: &Page) -> Result<Self, PageError> {
        if page.special::<Special>()?.flags != META {
            return Err(PageError::Content("it is not a GIN index's metapage"));
        }
        Ok(page.contents())
    }

    /// Counts one more page of a tree.
    pub fn count_page(&mut self, structure: Structure) {
        match structure {
            Structure::PostingTree => self.posting_pages += 1,
            _ => self.key_pages += 1,
        }
    }

    /// Shortens the pending list by its first page, whose special space is `first`.
    pub fn drop_first_page(&mut self, first: Special) {
        self.head = first.rightlink;
        self.pending_pages = self.pending_pages.saturating_sub(1);
        self.pending_heap_tuples = self.pending_heap_tuples.saturating_sub(first.maxoff.into());
        if first.right().is_none() {
            self.tail = first.rightlink;
            (
                self.tail_free_size,
                self.pending_pages,
                self.pending_heap_tuples,
            ) = (0, 0, 0);
        }
    }
}

/// The end of every page.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Special {
    rightlink: u32,
    /// On a page of a posting tree that is not compressed, its number of items. In the pending list,
    /// the number of rows that end on the page.
    pub maxoff: u16,
    flags: u16,
}

/// The three structures that share a GIN index's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Structure {
    KeyTree,
    PostingTree,
    PendingList,
}

impl Structure {
    fn flags(self) -> u16 {
        match self {
            Self::KeyTree => 0,
            Self::PostingTree => DATA,
            Self::PendingList => LIST,
        }
    }
}

impl Special {
    pub const METAPAGE: Self = Self::alone(META);

    /// Of a page that has left the pending list.
    pub const FREE: Self = Self::alone(DELETED);

    const fn alone(flags: u16) -> Self {
        Self {
            rightlink: BlockNumber::INVALID.0,
            maxoff: 0,
            flags,
        }
    }

    pub fn new(structure: Structure, is_leaf: bool, right: Option<BlockNumber>) -> Self {
        let leaf_flags: u16 = match structure {
            Structure::PostingTree => LEAF | COMPRESSED,
            _ => LEAF,
        };
        Self {
            rightlink: right.unwrap_or(BlockNumber::INVALID).0,
            maxoff: 0,
            flags: structure.flags() | if is_leaf { leaf_flags } else { 0 },
        }
    }

    /// For a page of the pending list that holds the end of one row.
    pub fn ending_row(self) -> Self {
        Self {
            maxoff: 1,
            flags: self.flags | ENDS_ROW,
            ..self
        }
    }

    pub fn compressed(self) -> Self {
        Self {
            maxoff: 0,
            flags: self.flags | COMPRESSED,
            ..self
        }
    }

    pub fn deleted(self) -> Self {
        Self {
            flags: self.flags | DELETED,
            ..self
        }
    }

    /// The special space of `page`, which must belong to `structure`.
    pub fn of(page: &Page, structure: Structure) -> Result<Self, PageError> {
        let special: Self = page.special()?;
        if special.flags & (DATA | DELETED | META | LIST) != structure.flags() {
            return Err(PageError::Content(
                "it is not the kind of page that the GIN index's links promise",
            ));
        }
        Ok(special)
    }

    /// The special space of `page` if a vacuum has taken it out of the tree `structure`.
    pub fn of_deleted(page: &Page, structure: Structure) -> Option<Self> {
        let special: Self = page.special().ok()?;
        let kind: u16 = special.flags & (DATA | DELETED | META | LIST);
        (kind == structure.flags() | DELETED && page.header().pd_prune_xid != 0).then_some(special)
    }

    /// What a page after the metapage belongs to, unless it is free.
    pub fn of_page_in_use(page: &Page) -> Result<Option<(Structure, Self)>, PageError> {
        if page.is_new() || page.special::<Self>()?.is_deleted() {
            return Ok(None);
        }
        let structure: Structure = match page.special::<Self>()?.flags & (DATA | LIST | LEAF) {
            LIST => Structure::PendingList,
            flags if flags & DATA != 0 => Structure::PostingTree,
            _ => Structure::KeyTree,
        };
        Ok(Some((structure, Self::of(page, structure)?)))
    }

    /// Its parent now leads to its right half too.
    pub fn complete_split(&mut self) {
        self.flags &= !INCOMPLETE_SPLIT;
    }

    pub fn set_right(&mut self, right: BlockNumber) {
        self.rightlink = right.0;
    }

    pub fn is_deleted(self) -> bool {
        self.flags & DELETED != 0
    }

    pub fn right(self) -> Option<BlockNumber> {
        link(self.rightlink)
    }

    pub fn is_leaf(self) -> bool {
        self.flags & LEAF != 0
    }

    /// False only on pages written before PostgreSQL 9.4.
    pub fn is_compressed(self) -> bool {
        self.flags & COMPRESSED != 0
    }
}

pub(crate) fn link(block: u32) -> Option<BlockNumber> {
    Some(BlockNumber(block)).filter(|&block| block != BlockNumber::INVALID)
}
