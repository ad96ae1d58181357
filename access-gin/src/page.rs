//! The pages of a GIN index. Block 0 is the metapage, and block 1 the root of the tree of keys.

use access_common::{Error, RelationFile};
use bytemuck::{Pod, Zeroable};
use storage_page::{Page, PageFault};

const META: u16 = 1 << 3;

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

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Special {
    rightlink: u32,
    maxoff: u16,
    flags: u16,
}
