//! Holding the tuples of a PostgreSQL table's page, dead ones too, against the records of transactions, the table's limits
//! and the visibility map. All of that must be of one moment.

use access_common::check::{Code, ForkFindings};
use access_common::{Error, MultiXactId, Outcome, RelationFile, TransactionId, VisitError};
use storage_page::{BlockNumber, BlockRange, ItemNumber, ItemState, Page, PageError, PageHeader};
use storage_readstream::ResourceOwner;

use super::{RowCheck, redirect_target, split};
use crate::HeapTuple;
use crate::maps::MapReader;
use crate::page::{HeapPage, TUPLES_PER_PAGE_MAX};
use crate::tuple::infomask::*;
use crate::visibility::TupleState;

type Problem = (Code, &'static str);

/// What a table's tuples can name.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// `relfrozenxid` and `relminmxid`.
    pub oldest: (TransactionId, MultiXactId),
    /// The first multixact that does not exist.
    pub next_multixact: MultiXactId,
}

/// What the visibility map says of a page.
#[derive(Clone, Copy, Debug, Default)]
pub struct MapBits {
    is_visible: bool,
    is_frozen: bool,
}

impl MapBits {
    /// Whether they agree with each other, and with the page's own flag.
    pub(super) fn fit(self, page: &Page) -> bool {
        match self.is_visible {
            true => {
                page.header().pd_flags & PageHeader::ALL_VISIBLE != 0
                    || page.line_pointers().is_empty()
            }
            false => !self.is_frozen,
        }
    }
}

/// What `map` says of each of `blocks`.
pub fn read_map_bits(
    map: &RelationFile,
    owner: &ResourceOwner,
    blocks: BlockRange,
) -> Result<Vec<MapBits>, Error> {
    let mut reader = MapReader::new(owner, Some(map));
    let unpack = |bits: u8| MapBits {
        is_visible: bits & 1 != 0,
        is_frozen: bits & 2 != 0,
    };
    blocks
        .map(|block| Ok(unpack(reader.visibility_bits(block)?)))
        .collect()
}

fn is_normal(transaction: TransactionId) -> bool {
    transaction.reserved_outcome().is_none()
}

fn has_unfrozen_xmin(tuple: HeapTuple<'_>) -> bool {
    !tuple.is_frozen() && is_normal(tuple.xmin())
}

impl RowCheck<'_> {
    /// Notes the first problem of each kind on a page that passes [`check_page`](super::check_page).
    pub fn check_versions(
        &mut self,
        (block, page): (BlockNumber, &Page),
        limits: Limits,
        bits: MapBits,
        findings: &mut ForkFindings,
    ) -> Result<(), VisitError> {
        let (heap_page, mut noted, mut has_chains) = (HeapPage::parse(page)?, Vec::new(), false);
        let mut note = |item: Option<ItemNumber>, problem: Problem| {
            if !noted.contains(&problem.0) {
                noted.push(problem.0);
                findings.add(problem, block, || {
                    item.map_or(problem.1.to_owned(), |item| {
                        format!("item {item}: {}", problem.1)
                    })
                });
            }
        };
        // Scans believe the page's own flag, and index-only scans the map.
        let is_flagged = page.header().pd_flags & PageHeader::ALL_VISIBLE != 0;
        let invisible = match bits.is_visible {
            true => "the visibility map calls its page all-visible, but not everyone sees it",
            false => "its page is marked all-visible, but not everyone sees it",
        };
        let mut fields = Vec::new();
        for (index, &pointer) in page.line_pointers().iter().enumerate() {
            let item = ItemNumber::from_index(index);
            let mut is_visible = pointer.state() != ItemState::Dead;
            has_chains |= pointer.state() == ItemState::Redirect;
            if pointer.state() == ItemState::Normal {
                let tuple = heap_page.tuple_at(item, pointer)?;
                has_chains |= tuple.is_in_hot_chain();
                if tuple.is_frozen()
                    && tuple.infomask() & XMAX_INVALID != 0
                    && tuple.raw_xmax() == 0
                {
                    continue;
                }
                if let Some(problem) = self.transaction_problem(tuple, limits)? {
                    note(Some(item), problem);
                    continue;
                }
                let state = self.visibility.state_of(tuple)?;
                is_visible = state == TupleState::Live;
                if let (TupleState::Deleted, Some(attributes)) = (state, self.attributes) {
                    split(tuple, attributes, &mut fields)
                        .map_err(|problem| PageError::Item { item, problem })?;
                }
                let has_xmax = tuple.raw_xmax() != 0
                    && (tuple.infomask() & XMAX_IS_MULTI != 0
                        || is_normal(TransactionId(tuple.raw_xmax())));
                if bits.is_frozen && is_visible && (has_unfrozen_xmin(tuple) || has_xmax) {
                    note(
                        Some(item),
                        (
                            Code::VisibilityMap,
                            "the visibility map calls its page all-frozen, but it is not frozen",
                        ),
                    );
                }
            }
            if !is_visible && (bits.is_visible || is_flagged) {
                note(Some(item), (Code::VisibilityMap, invisible));
            }
        }
        if !bits.fit(page) {
            note(
                None,
                (
                    Code::VisibilityMap,
                    "the visibility map's bits do not fit the page's own flag",
                ),
            );
        }
        if has_chains {
            self.check_chains(block, heap_page, page)
        } else {
            Ok(())
        }
    }

    #[inline]
    fn transaction_problem(
        &mut self,
        tuple: HeapTuple<'_>,
        limits: Limits,
    ) -> Result<Option<Problem>, VisitError> {
        let (mask, xmax) = (tuple.infomask(), TransactionId(tuple.raw_xmax()));
        let found = |code, problem| Ok(Some((code, problem)));
        if has_unfrozen_xmin(tuple) && mask & (MOVED_IN | MOVED_OFF) == 0 {
            if tuple.xmin().precedes(limits.oldest.0) {
                return found(
                    Code::UnfrozenRow,
                    "its xmin is older than the table's relfrozenxid",
                );
            }
            match (
                mask & XMIN_FROZEN,
                self.visibility.outcome(tuple.xmin())? == Outcome::Committed,
            ) {
                (XMIN_COMMITTED, false) => {
                    return found(
                        Code::TransactionStatus,
                        "it is marked as committed, but pg_xact says otherwise",
                    );
                }
                (XMIN_INVALID, true) => {
                    return found(
                        Code::TransactionStatus,
                        "it is marked as aborted, but pg_xact says otherwise",
                    );
                }
                _ => {}
            }
        }
        // Before 9.3 a multixact had only lockers and no kind of lock, and an upgrade keeps none of those.
        let is_old_lock =
            mask & (XMAX_LOCK_ONLY | XMAX_EXCLUSIVE_LOCK | XMAX_KEY_SHARE_LOCK) == XMAX_LOCK_ONLY;
        if mask & XMAX_INVALID != 0 || (mask & XMAX_IS_MULTI != 0 && is_old_lock) {
            return Ok(None);
        }
        if mask & XMAX_IS_MULTI != 0 {
            let is_before = |other: MultiXactId| xmax.0.wrapping_sub(other.0).cast_signed() < 0;
            if xmax.0 == 0 || !is_before(limits.next_multixact) {
                return found(
                    Code::TransactionStatus,
                    "its xmax is a multixact that does not exist",
                );
            } else if is_before(limits.oldest.1) {
                return found(
                    Code::UnfrozenRow,
                    "its xmax is older than the table's relminmxid",
                );
            }
            self.status.updater_outcome(MultiXactId(xmax.0))?;
        } else if is_normal(xmax) && xmax.precedes(limits.oldest.0) {
            return found(
                Code::UnfrozenRow,
                "its xmax is older than the table's relfrozenxid",
            );
        } else if mask & (XMAX_COMMITTED | XMAX_LOCK_ONLY) == XMAX_COMMITTED
            && self.visibility.outcome(xmax)? != Outcome::Committed
        {
            return found(
                Code::TransactionStatus,
                "it is marked as deleted, but pg_xact says otherwise",
            );
        }
        Ok(None)
    }

    /// A version follows another if that one's `t_ctid` leads to it, and that one's updater inserted it.
    fn check_chains(
        &mut self,
        block: BlockNumber,
        heap_page: HeapPage<'_>,
        page: &Page,
    ) -> Result<(), VisitError> {
        let mut is_led_to = [false; TUPLES_PER_PAGE_MAX];
        let invalid = |item, problem| Err(PageError::Item { item, problem }.into());
        for (index, &pointer) in page.line_pointers().iter().enumerate() {
            let item = ItemNumber::from_index(index);
            let next = match pointer.state() {
                ItemState::Redirect => redirect_target(pointer),
                ItemState::Normal => {
                    let tuple = heap_page.tuple_at(item, pointer)?;
                    let (next, is_hot) = (tuple.successor(), tuple.hot_successor().is_some());
                    let Some(later) = (next.block == block && next.item != item)
                        .then(|| heap_page.tuple(next.item).ok())
                        .flatten()
                    else {
                        continue;
                    };
                    if tuple.infomask() & XMAX_IS_MULTI != 0 {
                        // Its members are not at hand, so nothing is concluded from this link.
                        is_led_to[next.item.index()] |=
                            is_hot && self.visibility.state_of(tuple)? == TupleState::Deleted;
                        continue;
                    }
                    if later.is_frozen()
                        || tuple.raw_xmax() == 0
                        || tuple.raw_xmax() != later.xmin().0
                    {
                        continue;
                    }
                    if is_hot != later.is_heap_only() {
                        return invalid(
                            item,
                            "it and its next version disagree on whether the update was HOT",
                        );
                    }
                    if !self.has_committed(tuple)? && self.has_committed(later)? {
                        return invalid(
                            item,
                            "its insert has not committed, but that of its next version has",
                        );
                    }
                    next.item
                }
                _ => continue,
            };
            if is_led_to
                .get_mut(next.index())
                .is_some_and(|it| std::mem::replace(it, true))
            {
                return invalid(next, "two chains of row versions lead to it");
            }
        }
        heap_page.for_each_tuple(|item, tuple| {
            match tuple.is_heap_only() && !is_led_to[item.index()] && self.has_committed(tuple)? {
                true => invalid(
                    item,
                    "it is a row's later version, but no chain leads to it",
                ),
                false => Ok(()),
            }
        })
    }

    fn has_committed(&mut self, tuple: HeapTuple<'_>) -> Result<bool, VisitError> {
        Ok(matches!(
            self.visibility.state_of(tuple)?,
            TupleState::Live | TupleState::Deleted
        ))
    }
}
