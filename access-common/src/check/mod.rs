//! What the access methods' checks share: a scan that carries on past bad pages, a bounded list of what
//! it met, and the terms in which an index is compared with its table.

mod code;
mod findings;
mod index;
mod key;

use storage_page::{BlockNumber, BlockRange, ItemNumber, ItemState, PAGE_SIZE, Page, PageError};
use storage_readstream::{BlockReader, ResourceOwner, StreamSettings};

pub use code::Code;
pub use findings::{BlockFinding, Cause, ForkFindings, Series};
pub use index::{
    Coverage, Entry, IndexChecker, Placement, RowEntry, RowKeys, Summaries, Summary, Targets,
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
    // Items mostly lie in the order of their numbers, each below the last, and then cannot overlap.
    if is_stacked {
        Ok(())
    } else {
        check_overlap(page)
    }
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
