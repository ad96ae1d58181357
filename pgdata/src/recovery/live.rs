//! Taking a running server's pages back to the moment that is being read, or noting how far that fails.

use std::io;

use access_heap::redo as heap;
use pgwal::Locator;
use storage_page::{BlockNumber, BlockRange, ItemNumber, ItemState, PAGE_SIZE, Page};
use storage_readstream::Fork;

use super::follower::{Earlier, Follower, Later};
use super::pages::{Pages, Slot, State};
use crate::Drift;
use crate::transactions::Transactions;

/// A running server's directory, as of one moment.
pub(super) struct Live<'a> {
    pub pages: &'a Pages,
    pub follower: &'a Follower,
    pub transactions: &'a Transactions,
}

pub(super) fn changed(what: &str) -> io::Error {
    let message = format!("the running server has {what} since the moment that is being read");
    io::Error::new(io::ErrorKind::ResourceBusy, message)
}

/// For a file that is absent, where the record that dropped it could have been missed.
pub(super) fn missed() -> io::Error {
    changed("reused WAL before it could be read, and may have dropped it")
}

impl Live<'_> {
    /// To be called after a relation's file has been measured or read: fails if it has been dropped.
    pub fn require_present(&self, later: &Later, locator: Locator) -> io::Result<()> {
        if later.is_incomplete {
            self.follower.note_drift(locator, Drift::Rows);
        }
        if later.relation(locator).is_dropped {
            self.follower.note_drift(locator, Drift::Gone);
            return Err(changed("dropped or rewritten it"));
        }
        Ok(())
    }

    /// Finishes `slots`, which have been redone as far as the WAL before the moment goes.
    pub fn take_back(
        &self,
        locator: Locator,
        fork: Fork,
        first: BlockNumber,
        slots: &mut [Slot<'_>],
    ) -> io::Result<()> {
        let later = self.follower.catch_up();
        self.require_present(&later, locator)?;
        let (is_cut, has_advanced) = (later.relation(locator).is_cut, later.has_advanced);
        let blocks = BlockRange::new(first.0, u32::MAX);
        for (slot, block) in slots.iter_mut().zip(blocks.clone()) {
            let is_overwritten = match slot.state {
                State::Later => true,
                State::Stored => is_cut && slot.page.is_new(),
                State::Failed(_) => is_cut,
                State::Invalid | State::Changed => false,
            };
            let drift = match fork {
                _ if !is_overwritten => Drift::None,
                Fork::Main => self.replace(&later, (locator, block), slot)?,
                _ => Drift::Pages,
            };
            self.follower.note_drift(locator, drift);
        }
        drop(later);
        for (slot, block) in slots
            .iter_mut()
            .zip(blocks)
            .filter(|_| has_advanced && fork == Fork::Main)
        {
            if matches!(slot.state, State::Stored | State::Later)
                && self.pages.is_valid(slot.page, block)
            {
                slot.state = State::Changed;
            }
            if matches!(slot.state, State::Changed) && !self.forget_later_hints(slot.page) {
                self.follower.note_drift(locator, Drift::Rows);
            }
        }
        Ok(())
    }

    /// An index's page stays as it is, since no earlier one would fit its neighbours.
    fn replace(
        &self,
        later: &Later,
        name: (Locator, BlockNumber),
        slot: &mut Slot<'_>,
    ) -> io::Result<Drift> {
        let is_gone = !matches!(slot.state, State::Later);
        let drift = match later.pages.get(&name) {
            _ if !is_gone && !is_table_page(slot.page) => return Ok(Drift::Rows),
            Some(&Earlier::Image(offset, drift)) => {
                (later.spool.read_at(slot.page.bytes_mut(), offset)).map_err(io::Error::other)?;
                drift
            }
            Some(Earlier::Stored) if !is_gone => return Ok(Drift::Pages),
            Some(Earlier::Lost) | None if !is_gone => return Ok(Drift::Rows),
            // A page that is cut off without having been changed had no tuples.
            Some(Earlier::Empty) | None => {
                *slot.page = Page::zeroed();
                Drift::None
            }
            Some(_) => {
                *slot.page = Page::zeroed();
                Drift::Rows
            }
        };
        slot.state = State::Changed;
        Ok(drift)
    }

    /// Returns whether the page then gives the moment's rows.
    fn forget_later_hints(&self, page: &mut Page) -> bool {
        if is_table_page(page) {
            let is_later = |transaction| self.transactions.may_commit_later(transaction);
            // Whoever reads a damaged page says so.
            return heap::forget_later_hints(page, is_later, self.transactions.next_multixact())
                .unwrap_or(true);
        }
        // An index entry is marked as dead once its row is, which may be later. Where a page keeps other things in the
        // place of line pointers, they lead to no item.
        for index in 0..page.line_pointers().len() {
            let pointer = page.line_pointers()[index];
            let item = page.item_at(ItemNumber::from_index(index), pointer);
            if pointer.state() == ItemState::Dead && item.is_ok_and(|item| !item.is_empty()) {
                page.line_pointers_mut()[index] = pointer.with_state(ItemState::Normal);
            }
        }
        true
    }
}

fn is_table_page(page: &Page) -> bool {
    usize::from(page.header().pd_special) == PAGE_SIZE
}
