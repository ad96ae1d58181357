//! Counting a page's rows and summing an integer of theirs, in one tight loop.
//!
//! It declines a page on which anything is unusual, such as a NULL, a HOT chain or damage. That one goes row by row.

use access_common::PageItems;
use storage_page::{ItemNumber, ItemState, LinePointer};

use super::filter::{Filter, IntegerColumn, all_admit};
use crate::HeapTuple;
use crate::page::HeapPage;
use crate::scan::Reached;
use crate::visibility::{TupleState, Visibility};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Totals {
    pub rows: u64,
    pub sum: i128,
}

impl Totals {
    /// Adds the rows among `items` that pass `filter`, unless it declines the page. Says whether it has.
    #[inline]
    pub fn add_page(
        &mut self,
        (page, items, visibility): (HeapPage<'_>, &PageItems, &mut Visibility<'_>),
        filter: &Filter<'_>,
        summed: Option<IntegerColumn>,
    ) -> bool {
        let reached = if matches!(items, PageItems::All) {
            Reached::ByPage
        } else {
            Reached::ByIndex
        };
        // The usual cases each get a loop of their own.
        let added = match (filter.ranges(reached), summed) {
            (None, _) => None,
            (Some(&[]), Some(column)) => of_items(page, items, visibility, move |tuple| {
                Some((true, column.read(tuple)?))
            }),
            (Some(&[range]), None) => of_items(page, items, visibility, move |tuple| {
                Some((range.admits(tuple)?, 0))
            }),
            (Some(ranges), _) => of_items(page, items, visibility, |tuple| {
                Some((
                    all_admit(ranges, tuple)?,
                    summed.map_or(Some(0), |it| it.read(tuple))?,
                ))
            }),
        };
        added
            .map(|it| {
                *self = Self {
                    rows: self.rows + it.rows,
                    sum: self.sum + it.sum,
                }
            })
            .is_some()
    }
}

/// `judge` says whether a tuple passes, and what it would add.
#[inline(never)]
fn of_items(
    page: HeapPage<'_>,
    items: &PageItems,
    visibility: &mut Visibility<'_>,
    judge: impl Fn(HeapTuple<'_>) -> Option<(bool, i64)>,
) -> Option<Totals> {
    let pointers = page.line_pointers();
    match items {
        PageItems::All => {
            page.prefetch_next_line_pointers();
            let all = pointers
                .iter()
                .enumerate()
                .map(|(index, &pointer)| (ItemNumber::from_index(index), pointer));
            add_up::<false>(page, all, visibility, judge)
        }
        PageItems::Exact(roots) => {
            let with_pointer = |root: ItemNumber| {
                (
                    root,
                    pointers
                        .get(root.index())
                        .copied()
                        .unwrap_or(LinePointer::UNUSED),
                )
            };
            add_up::<true>(page, roots.iter().map(with_pointer), visibility, judge)
        }
    }
}

/// If the items `ARE_ROOTS`, one without a live tuple may lead to another.
#[inline(always)]
fn add_up<const ARE_ROOTS: bool>(
    page: HeapPage<'_>,
    items: impl Iterator<Item = (ItemNumber, LinePointer)>,
    visibility: &mut Visibility<'_>,
    judge: impl Fn(HeapTuple<'_>) -> Option<(bool, i64)>,
) -> Option<Totals> {
    let (mut totals, is_all_visible) = (Totals::default(), page.is_all_visible());
    for (item, pointer) in items {
        if pointer.state() == ItemState::Normal {
            page.prefetch_counterpart(pointer);
            let tuple = page.tuple_at(item, pointer).ok()?;
            if is_all_visible || visibility.state_of(tuple).ok()? == TupleState::Live {
                let (passes, value) = judge(tuple)?;
                totals.rows += u64::from(passes);
                totals.sum += i128::from(value * i64::from(passes));
                continue;
            }
        }
        if ARE_ROOTS {
            return None;
        }
    }
    Some(totals)
}
