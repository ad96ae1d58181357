//! Checking a GIN index's pages.
//!
//! Pages of the pending list and of posting trees are written before anything leads to them. A crash can
//! leave them stranded, where no vacuum reaches them, so only pages that links lead to speak for the index.

use access_common::check::{
    CheckedKey, Coverage, IndexChecker, KeyOrder, Targets, check_line_pointers,
};
use access_common::{IndexTuple, VisitError};
use storage_page::{BlockNumber, ItemNumber, PAGE_HEADER_SIZE, Page, PageError, TupleId};
use types::Type;

use crate::entry::{COLUMN_NUMBER, read_rows};
use crate::page::{KEY_TREE_ROOT, METAPAGE, Metadata, Special, Structure, link};
use crate::posting::{BOUND_BYTES, MALFORMED, visit_tree_page};

/// A posting tree's downlink: a block number and a TID.
const DOWNLINK_BYTES: usize = 10;

pub(crate) struct GinCheck<'a>(pub &'a [CheckedKey]);

impl GinCheck<'_> {
    /// The keys of arrays are in the order of their elements. The last downlink of a level stands for all later keys.
    fn check_order(&self, page: &Page, special: Special) -> Result<(), PageError> {
        let count = (page.line_pointers().len())
            .saturating_sub(usize::from(!special.is_leaf() && special.right().is_none()));
        let (mut previous, mut scratch) = (None::<(usize, Vec<u8>)>, Vec::new());
        for index in 0..count {
            let mut fields = IndexTuple::at(page, index)?.fields();
            let column = match self.0.len() {
                ..=1 => 0,
                _ => fields
                    .next_datum(COLUMN_NUMBER, &mut scratch)?
                    .and_then(<[u8]>::first)
                    .map_or(0, |&it| usize::from(it))
                    .wrapping_sub(1),
            };
            let Some(CheckedKey {
                order: Some(KeyOrder::Of(Type::Array(element))),
                column: stored,
                ..
            }) = self.0.get(column)
            else {
                continue;
            };
            let Some(key) = fields.next_datum(stored.layout, &mut scratch)? else {
                continue;
            };
            if let Some((_, before)) = previous
                .replace((column, key.to_vec()))
                .filter(|it| it.0 == column)
                && element.compare(&before, key)?.is_ge()
            {
                let (item, problem) = (
                    ItemNumber::from_index(index),
                    "its key is out of order with the one before it",
                );
                return Err(PageError::KeyOrder { item, problem });
            }
        }
        Ok(())
    }
}

impl IndexChecker for GinCheck<'_> {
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
            if structure == Structure::KeyTree {
                self.check_order(page, special)?;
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

    fn coverage(&self) -> Coverage {
        Coverage::UnknownKeys
    }
}
