//! The pages of a GIN index. Block 0 is the metapage, and block 1 the root of the tree of keys.

use access_common::{Error, RelationFile};
use bytemuck::{Pod, Zeroable};
use storage_page::{BlockNumber, Page, PageFault};

pub(crate) const KEY_TREE_ROOT: BlockNumber = BlockNumber(1);

const DATA: u16 = 1 << 0;
const LEAF: u16 = 1 << 1;
const DELETED: u16 = 1 << 2;
const META: u16 = 1 << 3;
const LIST: u16 = 1 << 4;
const COMPRESSED: u16 = 1 << 7;

/// The metapage.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Metadata {
    /// The first page of the pending list, where new rows wait to be merged into the tree.
    pub head: u32,
    tail: u32,
    tail_free_size: u32,
    pub pending_pages: u32,
    pub pending_heap_tuples: i64,
    planner_statistics: [u64; 3],
    pub version: i32,
    padding: u32,
}

impl Metadata {
    pub fn read(index: &RelationFile) -> Result<Self, Error> {
        index.inspect_metapage(|page: &Page| {
            if page.special::<Special>()?.flags != META {
                return Err(PageFault::Content("it is not a GIN index's metapage").into());
            }
            Ok(page.contents())
        })
    }
}

/// The end of every page.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Special {
    rightlink: u32,
    /// On a page of a posting tree that is not compressed, its number of items.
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

impl Special {
    /// The special space of `page`, which must belong to `structure`.
    pub fn of(page: &Page, structure: Structure) -> Result<Self, PageFault> {
        let special: Self = page.special()?;
        let expected: u16 = match structure {
            Structure::KeyTree => 0,
            Structure::PostingTree => DATA,
            Structure::PendingList => LIST,
        };
        if special.flags & (DATA | DELETED | META | LIST) != expected {
            return Err(PageFault::Content(
                "it is not the kind of page that the GIN index's links promise",
            ));
        }
        Ok(special)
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
