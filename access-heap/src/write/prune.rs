//! Pruning and freezing one page.
//!
//! A tuple is *gone* when no snapshot can see it: its insert aborted, or its delete committed before
//! the horizon. Along a HOT chain the gone versions come first, and their bytes are freed. Index
//! entries lead to the chain's first line pointer, its *root*, so that one stays:
//!
//! ```text
//! some versions left:   root -> redirect to the first of them
//! none left:            root -> dead, and unused once the indexes have forgotten it
//! ```
//!
//! A tuple whose insert committed before the horizon is *frozen*: marked as visible to everyone, so that
//! its transaction's number can be used again.

use access_common::write::WriteContext;
use access_common::{TransactionId, VisitError};
use storage_page::{
    BlockNumber, ItemNumber, ItemState, LinePointer, Page, PageError, PageHeader, TupleId,
};

use crate::HeapTuple;
use crate::page::HeapPage;
use crate::tuple::HeaderEditor;
use crate::visibility::{TupleState, Visibility};

/// What is to become of a line pointer and its tuple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Leave,
    /// The tuple stays, and forgets an aborted delete or is frozen.
    Tidy {
        undeletes: bool,
        freezes: bool,
    },
    Redirect(ItemNumber),
    Kill,
    Free,
}

/// What pruning would do to a page. It is reused from page to page.
#[derive(Debug, Default)]
pub(super) struct Plan {
    steps: Vec<Step>,
    /// The tuples that are gone.
    pub gone_tuples: u64,
    /// Those that a new snapshot sees.
    pub live_tuples: u64,
    /// Whether some tuple that stays is not seen by every snapshot, or some dead root stays.
    pub has_recent_tuples: bool,
    /// The earliest delete among those.
    oldest_deleter: TransactionId,
}

impl Plan {
    /// Works the plan out for `page`.
    pub fn survey(
        &mut self,
        page: &Page,
        visibility: &mut Visibility<'_>,
        context: WriteContext<'_>,
    ) -> Result<(), VisitError> {
        let heap_page: HeapPage<'_> = HeapPage::parse(page)?;
        let mut steps: Vec<Step> = std::mem::take(&mut self.steps);
        steps.clear();
        *self = Self {
            steps,
            ..Self::default()
        };

        let mut has_chains: bool = false;
        for (index, &pointer) in page.line_pointers().iter().enumerate() {
            let step: Step = match pointer.state() {
                ItemState::Normal => {
                    let tuple: HeapTuple<'_> =
                        heap_page.tuple_at(ItemNumber::from_index(index), pointer)?;
                    has_chains |= tuple.is_heap_only();
                    self.judge_tuple(tuple, visibility, context)?
                }
                ItemState::Dead => Step::Kill,
                ItemState::Redirect | ItemState::Unused => Step::Leave,
            };
            self.steps.push(step);
        }
        if has_chains {
            self.redirect_roots(page, visibility)?;
        }
        Ok(())
    }

    #[inline]
    fn judge_tuple(
        &mut self,
        tuple: HeapTuple<'_>,
        visibility: &mut Visibility<'_>,
        context: WriteContext<'_>,
    ) -> Result<Step, VisitError> {
        let is_past =
            |transaction: TransactionId| context.is_past(context.horizon.widen(transaction));
        let deleter: TransactionId = TransactionId(tuple.raw_xmax());
        let state: TupleState = visibility.state_of(tuple)?;
        if state == TupleState::Aborted || (state == TupleState::Deleted && is_past(deleter)) {
            self.gone_tuples += 1;
            return Ok(if tuple.is_heap_only() {
                Step::Free
            } else {
                Step::Kill
            });
        }
        let freezes: bool = !tuple.is_frozen() && is_past(tuple.xmin());
        if state == TupleState::Deleted {
            self.oldest_deleter = earlier(self.oldest_deleter, deleter);
        }
        self.live_tuples += u64::from(state == TupleState::Live);
        self.has_recent_tuples |= state != TupleState::Live || !(freezes || tuple.is_frozen());
        let undeletes: bool = state == TupleState::Live && deleter != TransactionId(0);
        Ok(match undeletes || freezes {
            true => Step::Tidy { undeletes, freezes },
            false => Step::Leave,
        })
    }

    /// Points each root whose version is gone at the first that is not.
    fn redirect_roots(
        &mut self,
        page: &Page,
        visibility: &mut Visibility<'_>,
    ) -> Result<(), VisitError> {
        for (root, &pointer) in page.line_pointers().iter().enumerate() {
            let first: ItemNumber = match (pointer.state(), self.steps[root]) {
                (ItemState::Redirect, _) => ItemNumber(pointer.offset() as u16),
                (ItemState::Normal, Step::Kill) => ItemNumber::from_index(root),
                _ => continue,
            };
            self.steps[root] = match self.first_survivor(page, first, visibility)? {
                Some(survivor) if survivor == first => Step::Leave,
                Some(survivor) => Step::Redirect(survivor),
                None => Step::Kill,
            };
        }
        Ok(())
    }

    fn first_survivor(
        &self,
        page: &Page,
        first: ItemNumber,
        visibility: &mut Visibility<'_>,
    ) -> Result<Option<ItemNumber>, VisitError> {
        let mut item: ItemNumber = first;
        for _ in &self.steps {
            let tuple: HeapTuple<'_> = HeapPage::parse(page)?.tuple(item)?;
            if !matches!(self.steps[item.index()], Step::Kill | Step::Free) {
                return Ok(Some(item));
            }
            match (visibility.state_of(tuple)?, tuple.hot_successor()) {
                (TupleState::Deleted, Some(successor)) => item = successor.item,
                _ => return Ok(None),
            }
        }
        let problem: &str = "its chain of row versions never ends";
        Err(PageError::Item {
            item: first,
            problem,
        }
        .into())
    }

    /// The roots that have no version left. Indexes may still lead to them.
    pub fn dead_roots(&self) -> impl Iterator<Item = ItemNumber> {
        let dead = self
            .steps
            .iter()
            .enumerate()
            .filter(|(_, step)| **step == Step::Kill);
        dead.map(|(index, _)| ItemNumber::from_index(index))
    }

    /// Frees those dead roots too that no index leads to.
    pub fn free_dead_roots(&mut self, is_forgotten: impl Fn(ItemNumber) -> bool) {
        for (index, step) in self
            .steps
            .iter_mut()
            .enumerate()
            .filter(|(_, step)| **step == Step::Kill)
        {
            match is_forgotten(ItemNumber::from_index(index)) {
                true => *step = Step::Free,
                false => self.has_recent_tuples = true,
            }
        }
    }

    pub fn changes_nothing(&self) -> bool {
        self.steps.iter().all(|step| *step == Step::Leave)
    }

    /// Changes the page that was surveyed.
    pub fn carry_out(&self, page: &mut Page, block: BlockNumber) -> Result<(), PageError> {
        for (index, &step) in self.steps.iter().enumerate() {
            let item: ItemNumber = ItemNumber::from_index(index);
            match step {
                Step::Leave => {}
                Step::Tidy { undeletes, freezes } => {
                    let mut header: HeaderEditor<'_> = HeaderEditor::of(page, item)?;
                    if undeletes {
                        header.undelete(TupleId { block, item });
                    }
                    if freezes {
                        header.freeze();
                    }
                }
                Step::Redirect(target) => {
                    page.line_pointers_mut()[index] = LinePointer::redirect(target)
                }
                Step::Kill => page.line_pointers_mut()[index] = LinePointer::DEAD,
                Step::Free => page.line_pointers_mut()[index] = LinePointer::UNUSED,
            }
        }
        let is_used = |pointer: &LinePointer| pointer.state() != ItemState::Unused;
        let last_used: Option<usize> = page.line_pointers().iter().rposition(is_used);
        page.truncate_line_pointers(last_used.map_or(0, |last| last + 1));
        if self.gone_tuples > 0 {
            page.compact()?;
        }
        if !page.line_pointers().iter().all(is_used) {
            page.header_mut().pd_flags |= PageHeader::HAS_FREE_LINES;
        }
        page.header_mut().pd_prune_xid = self.oldest_deleter.0;
        Ok(())
    }
}

/// Records that the page will have something to prune once `deleter` is past the horizon.
pub(super) fn note_prunable(page: &mut Page, deleter: TransactionId) {
    page.header_mut().pd_prune_xid = earlier(TransactionId(page.header().pd_prune_xid), deleter).0;
}

pub(super) fn may_be_prunable(page: &Page, context: WriteContext<'_>) -> bool {
    let deleter: TransactionId = TransactionId(page.header().pd_prune_xid);
    deleter != TransactionId(0) && context.is_past(context.horizon.widen(deleter))
}

/// `known` may be 0, for none.
pub(super) fn earlier(known: TransactionId, other: TransactionId) -> TransactionId {
    match known.0 == 0 || other.0.wrapping_sub(known.0).cast_signed() < 0 {
        true => other,
        false => known,
    }
}
