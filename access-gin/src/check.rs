//! Checking a GIN index's pages.
//!
//! Pages of the pending list and of posting trees are written before anything leads to them. A crash can
//! leave them stranded, where no vacuum reaches them, so only pages that links lead to speak for the index.

use access_common::check::{IndexChecker, Targets, check_line_pointers};
use access_common::{IndexTuple, VisitError};
use storage_page::{BlockNumber, PAGE_HEADER_SIZE, Page, PageError, TupleId};

use crate::entry::read_rows;
use crate::page::{KEY_TREE_ROOT, METAPAGE, Metadata, Special, Structure, link};
use crate::posting::{BOUND_BYTES, MALFORMED, visit_tree_page};

/// A posting tree's downlink: a block number and a TID.
const DOWNLINK_BYTES: usize = 10;

pub(crate) struct GinCheck;

impl IndexChecker for GinCheck {
    fn check_page(
        &self,
        block: BlockNumber,
        page: &Page,
        out: &mut Targets,
    ) -> Result<(), VisitError> {
        if block == METAPAGE {
            out.links.extend(link(Metadata::of(page)?.head));
            out.links.push(KEY_TREE_ROOT);
            return Ok(());
        }
        let Some((structure, special)) = Special::of_page_in_use(page)? else {
            return Ok(());
        };
        out.links.extend(special.right());
        let mut rows: Vec<TupleId> = Vec::new();
        if structure != Structure::PostingTree {
            check_line_pointers(page)?;
            for index in 0..page.line_pointers().len() {
                let tuple: IndexTuple<'_> = IndexTuple::at(page, index)?;
                match (structure, special.is_leaf()) {
                    (Structure::PendingList, _) => rows.push(tuple.tuple_id()),
                    (_, true) => out.links.extend(read_rows(tuple, &mut rows)?),
                    (_, false) => out.links.push(tuple.tuple_id().block),
                }
            }
        } else if special.is_leaf() {
            visit_tree_page(page, &mut rows)?;
            if !rows.is_sorted_by(|left, right| left < right) {
                return Err(PageError::Content("its posting list is out of order").into());
            }
        } else {
            let (slots, _) =
                page.bytes()[PAGE_HEADER_SIZE + BOUND_BYTES..].as_chunks::<DOWNLINK_BYTES>();
            for &[child @ .., _, _, _, _] in slots.get(..special.maxoff.into()).ok_or(MALFORMED)? {
                out.links.push(TupleId::from_bytes(child).block);
            }
        }
        out.add_rows(rows);
        Ok(())
    }
}
