//! What the access methods' checks share: a scan that carries on past bad pages, a bounded list of what
//! it met, and the terms in which an index is compared with its table.

mod code;
mod findings;
mod index;
mod key;

use storage_page::{
    BlockNumber, BlockRange, ItemNumber, ItemState, LinePointer, PAGE_SIZE, Page, PageError,
};
use storage_readstream::{BlockReader, ResourceOwner, StreamSettings};

pub use code::Code;
pub use findings::{BlockFinding, Cause, ForkFindings, Series};
pub use index::{
    Coverage, Entry, IndexChecker, Placement, RowEntry, RowKeys, Summaries, Summary, Targets,
    Unkeyed,
};
pub use key::{CheckedKey, Fingerprint, KeyOrder};

use crate::{RelationFile, VisitError};

impl RelationFile {
    /// Shows each page of `blocks` to `visit`. A page that cannot be read, or that `visit` rejects, is
    /// noted in the result and does not end the scan.
    pub fn check_pages(
        &self,
        owner: &ResourceOwner,
        blocks: BlockRange,
        mut visit: impl FnMut(BlockNumber, &Page) -> Result<(), VisitError>,
    ) -> ForkFindings {
        let mut findings: ForkFindings = ForkFindings::default();
        let mut reader: BlockReader<'_, BlockRange> =
            self.reader(owner, blocks.clone(), StreamSettings::full_scan);
        for block in blocks {
            match reader.next_block() {
                Ok(Some((pin, ()))) => {
                    let page = pin.lock_shared();
                    if let Some(end) = self.log_end.filter(|&end| page.log_position() > end) {
                        findings.add(
                            (Code::FuturePage, "a page from after the end of the WAL"),
                            block,
                            || {
                                format!(
                                    "it was written at {}, after the end of the WAL at {end}",
                                    page.log_position()
                                )
                            },
                        );
                    }
                    if let Err(page_error) = visit(block, &page) {
                        findings.add_visit_error(block, page_error);
                    }
                }
                Ok(None) => break,
                Err(error) => findings.add_error(block, error.into()),
            }
        }
        findings
    }
}

/// Checks a page that has line pointers: each item lies among the items, and shares no byte with another.
pub fn check_line_pointers(page: &Page) -> Result<(), PageError> {
    if !page.lower_part().len().is_multiple_of(4) {
        return Err(PageError::Header("pd_lower cuts a line pointer in two"));
    }
    let is_stacked = check_usual_pointers(page).map_or_else(|| check_each_pointer(page), Ok)?;
    // Items mostly lie in the order of their numbers, each below the last, and then cannot overlap.
    if is_stacked {
        Ok(())
    } else {
        check_overlap(page)
    }
}

/// Finds the first line pointer that is wrong, or else says whether each item lies below the one before.
fn check_each_pointer(page: &Page) -> Result<bool, PageError> {
    let mut lowest: usize = PAGE_SIZE;
    let mut is_stacked: bool = true;
    for (index, &pointer) in page.line_pointers().iter().enumerate() {
        let item: ItemNumber = ItemNumber::from_index(index);
        let problem: &'static str = match (pointer.state(), pointer.length()) {
            (ItemState::Normal, 0) => "its line pointer is in use, but has no length",
            (ItemState::Unused | ItemState::Redirect, 1..) => {
                "its line pointer has a length, but no item"
            }
            (_, 0) => continue,
            (_, length) => {
                page.item_at(item, pointer)?;
                is_stacked &= pointer.offset() + length <= lowest;
                lowest = pointer.offset();
                continue;
            }
        };
        return Err(PageError::Item { item, problem });
    }
    Ok(is_stacked)
}

/// If every line pointer is in use and sound, says whether each item lies below the one before. Without an early exit,
/// this takes several to an instruction.
#[inline]
fn check_usual_pointers(page: &Page) -> Option<bool> {
    let pointers = page.line_pointers();
    let (first, last) = (
        i32::from(page.header().pd_upper),
        i32::from(page.header().pd_special.min(PAGE_SIZE as u16)),
    );
    let extent = |it: &LinePointer| (it.offset() as i32, it.offset() as i32 + it.length() as i32);
    let is_sound = |it: &LinePointer| {
        let (start, end) = extent(it);
        (*it == it.with_state(ItemState::Normal))
            & (first <= start)
            & (start < end)
            & (end <= last)
            & (start & 7 == 0)
    };
    let pairs = pointers.iter().zip(pointers.get(1..)?);
    (pointers.iter().fold(true, |all, it| all & is_sound(it))).then(|| {
        pairs.fold(true, |all, (above, below)| {
            all & (extent(below).1 <= extent(above).0)
        })
    })
}

/// For items that are known to be aligned and within the page.
fn check_overlap(page: &Page) -> Result<(), PageError> {
    const WORD_BYTES: usize = 8;
    let mut is_taken: [bool; PAGE_SIZE / WORD_BYTES] = [false; PAGE_SIZE / WORD_BYTES];
    for (index, pointer) in page.line_pointers().iter().enumerate() {
        let words = is_taken.iter_mut().skip(pointer.offset() / WORD_BYTES);
        for word in words.take(pointer.length().div_ceil(WORD_BYTES)) {
            if std::mem::replace(word, true) {
                return Err(PageError::Item {
                    item: ItemNumber::from_index(index),
                    problem: "it overlaps another item",
                });
            }
        }
    }
    Ok(())
}
