//! Taking a running server's page back to an earlier snapshot.
//!
//! The server sets hint bits without logging them, so a page can vouch for commits that are later than its LSN.

use access_common::{MultiXactId, TransactionId};
use storage_page::{ItemNumber, ItemState, Page, PageError, PageHeader};

use crate::HeapTuple;
use crate::tuple::HeaderEditor;
use crate::tuple::infomask::*;

/// Removes from a table's page the hints about transactions for which `is_later` holds. Returns whether the page is
/// then fit for that snapshot: not if a multixact from `next_multixact` on has updated a row, as its members are unknown.
pub fn forget_later_hints(
    page: &mut Page,
    is_later: impl Fn(TransactionId) -> bool,
    next_multixact: MultiXactId,
) -> Result<bool, PageError> {
    let mut is_fit = true;
    for index in 0..page.line_pointers().len() {
        let item = ItemNumber::from_index(index);
        if page.line_pointers()[index].state() != ItemState::Normal {
            continue;
        }
        let Some(tuple) = HeapTuple::parse(page.item(item)?) else {
            continue;
        };
        let (mask, xmax) = (tuple.infomask(), tuple.raw_xmax());
        let mut later = 0;
        if !tuple.is_frozen() && is_later(tuple.xmin()) {
            later |= XMIN_COMMITTED;
        }
        if mask & XMAX_COMMITTED != 0 && is_later(TransactionId(xmax)) {
            later |= XMAX_COMMITTED;
        }
        is_fit &= mask & (XMAX_IS_MULTI | XMAX_LOCK_ONLY | XMAX_INVALID) != XMAX_IS_MULTI
            || xmax.wrapping_sub(next_multixact.0).cast_signed() < 0;
        if later != 0 {
            HeaderEditor::of(page, item)?.set_flags(HeaderEditor::INFOMASK, later, false);
            page.header_mut().pd_flags &= !PageHeader::ALL_VISIBLE;
        }
    }
    Ok(is_fit)
}
