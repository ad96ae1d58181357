//! Entries, which all have one size, and pages as lists of them.

use access_common::partition_point;
use bytemuck::{Pod, Zeroable};
use storage_page::{
    ItemNumber, ItemState, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageError, TupleId, item_space,
};

use crate::page::{Special, hash_at};

/// The bytes of a page that entries can use, and what one takes of them.
pub(super) const PAGE_CAPACITY: usize = PAGE_SIZE - PAGE_HEADER_SIZE - size_of::<Special>();
pub(super) const ENTRY_SPACE: usize = item_space(size_of::<Entry>());
pub(super) const ENTRIES_PER_PAGE: usize = PAGE_CAPACITY / ENTRY_SPACE;

/// In `t_info`, above the tuple's length.
const MOVED_BY_SPLIT: u16 = 0x2000;

/// An index tuple whose one column is a hash.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Entry {
    t_tid: [u8; TupleId::SIZE],
    t_info: u16,
    pub hash: u32,
    padding: u32,
}

impl Entry {
    #[inline]
    pub fn new(hash: u32, row: TupleId) -> Self {
        Self {
            t_tid: row.to_bytes(),
            t_info: size_of::<Self>() as u16,
            hash,
            padding: 0,
        }
    }

    #[inline]
    pub fn row(&self) -> TupleId {
        TupleId::from_bytes(self.t_tid)
    }

    /// Its copy for a new bucket. The mark stays, but means nothing once the split has ended.
    pub fn moved_by_split(self) -> Self {
        Self {
            t_info: self.t_info | MOVED_BY_SPLIT,
            ..self
        }
    }

    pub fn is_moved_by_split(&self) -> bool {
        self.t_info & MOVED_BY_SPLIT != 0
    }

    /// Adds it to a page with room, after the entries with the same hash or a lower one.
    pub fn insert_into(&self, page: &mut Page) -> Result<(), PageError> {
        let index: usize = partition_point(0..page.line_pointers().len(), |index: usize| {
            Ok::<bool, PageError>(hash_at(page, index)? <= self.hash)
        })?;
        page.insert_item(index, bytemuck::bytes_of(self))
    }
}

/// Replaces `out` with the entries of `page` that `keep` accepts, and counts the others. Those that
/// a server's scan has marked dead are never kept.
#[inline]
pub(super) fn read_entries(
    page: &Page,
    keep: impl Fn(&Entry) -> bool,
    out: &mut Vec<Entry>,
) -> Result<usize, PageError> {
    let count: usize = page.line_pointers().len();
    if count > ENTRIES_PER_PAGE {
        return Err(PageError::Content("it has more entries than fit a page"));
    }
    out.resize(count, Entry::zeroed());
    let mut kept: usize = 0;
    for (index, &pointer) in page.line_pointers().iter().enumerate() {
        let item: ItemNumber = ItemNumber::from_index(index);
        let problem: &str = "it has not the size of a hash entry";
        let entry: Entry = bytemuck::try_pod_read_unaligned(page.item_at(item, pointer)?)
            .map_err(|_| PageError::Item { item, problem })?;
        // Every entry is stored, because a branch on keeping it could not be predicted.
        out[kept] = entry;
        kept += usize::from(keep(&entry) & (pointer.state() != ItemState::Dead));
    }
    out.truncate(kept);
    Ok(count - kept)
}

/// Makes `page` hold just these entries, which are sorted by hash.
pub(super) fn write_entries(
    page: &mut Page,
    special: Special,
    entries: &[Entry],
) -> Result<(), PageError> {
    page.format(special);
    (entries.iter()).try_for_each(|entry: &Entry| page.push_item(bytemuck::bytes_of(entry)))
}
