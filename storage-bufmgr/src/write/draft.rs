//! A private copy of a page, and how it is put in the page's place.

#![expect(unsafe_code, reason = "copies drafts into frames")]

use std::ops::{Deref, DerefMut};

use parking_lot::lock_api::RawRwLock as _;
use storage_page::{BlockNumber, LogPosition, Page, PageError};

use crate::frames::{Frame, ReadOutcome};
use crate::{Error, PendingPin, Pin, PoolFile};

/// A copy of a page to change, from a [`Writer`](crate::Writer). Nobody sees the changes until it is
/// applied, and dropping it discards them.
#[derive(Debug)]
pub struct Draft<'a> {
    /// The frame of a blank draft need not hold its page.
    pub(super) pin: PendingPin<'a>,
    page: Box<Page>,
    /// The log position of the page that it was copied from. `None` if it began as zeros.
    copied_at: Option<LogPosition>,
    /// Whether it belongs to a pass over its relation, and so is written back early.
    pub(super) is_streamed: bool,
}

impl<'a> Draft<'a> {
    pub(super) fn copy_of(pin: Pin<'a>, is_streamed: bool) -> Self {
        // Through a slice, the page is copied once and not by way of the stack.
        let copy: Box<[Page]> = std::slice::from_ref::<Page>(&pin.lock_shared()).into();
        let copy: Box<[Page; 1]> = copy.try_into().expect("it has one page");
        Self {
            copied_at: Some(copy[0].log_position()),
            page: bytemuck::allocation::cast_box(copy),
            pin: PendingPin(pin),
            is_streamed,
        }
    }

    pub(super) fn blank(pin: PendingPin<'a>, is_streamed: bool) -> Self {
        Self {
            pin,
            page: bytemuck::zeroed_box(),
            copied_at: None,
            is_streamed,
        }
    }

    /// Which block it is a draft of.
    #[inline]
    pub fn block(&self) -> BlockNumber {
        self.pin.block()
    }

    /// An error that places `page_error` on this page.
    pub fn damage(&self, page_error: PageError) -> Error {
        self.pin.0.damage(page_error)
    }

    pub(super) fn is_being_written(&self) -> bool {
        self.pin.0.frame().state().is_writing()
    }

    pub(super) fn file(&self) -> &'a PoolFile {
        self.pin.0.file
    }

    /// Looks at the page that it would replace, unless it is blank.
    pub(super) fn with_original<T>(&self, look: impl FnOnce(Option<&Page>) -> T) -> T {
        let Some(copied_at) = self.copied_at else {
            return look(None);
        };
        let original: &Page = &self.pin.0.lock_shared();
        assert_eq!(original.log_position(), copied_at, "a draft is out of date");
        look(Some(original))
    }
}

impl Deref for Draft<'_> {
    type Target = Page;

    #[inline]
    fn deref(&self) -> &Page {
        &self.page
    }
}

impl DerefMut for Draft<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Page {
        &mut self.page
    }
}

/// Copies drafts of distinct pages into their frames, so that a reader sees all of them or none.
pub(super) fn install(drafts: &[Draft<'_>]) {
    assert!(!drafts.iter().any(Draft::is_being_written));
    lock_all(drafts);
    for draft in drafts {
        let frame: &Frame = draft.pin.0.frame();
        let is_claimed: bool = claim_unless_valid(frame);
        // SAFETY: the frame is pinned. If it is valid, the exclusive lock and the assertion keep everyone from its
        // bytes; if not, the claim does.
        unsafe { *draft.pin.0.owner.frames().page(draft.pin.0.frame_id) = *draft.page };
        if is_claimed {
            frame.end_read(ReadOutcome::Valid);
        }
    }
    unlock(drafts.iter());
}

/// Never waits while it holds a lock, so readers may take theirs in any order.
fn lock_all(drafts: &[Draft<'_>]) {
    let mut awaited: usize = 0;
    while let Some(first) = drafts.get(awaited) {
        first.pin.0.frame().content_lock.lock_exclusive();
        let is_refused = |&other: &usize| {
            other != awaited
                && !drafts[other]
                    .pin
                    .0
                    .frame()
                    .content_lock
                    .try_lock_exclusive()
        };
        let Some(refused) = (0..drafts.len()).find(is_refused) else {
            return;
        };
        unlock(
            drafts[..refused]
                .iter()
                .chain((awaited > refused).then_some(first)),
        );
        awaited = refused;
    }
}

fn unlock<'a: 'b, 'b>(drafts: impl Iterator<Item = &'b Draft<'a>>) {
    // SAFETY: `lock_all` has taken the lock of each, and has made no guard for it.
    drafts.for_each(|draft| unsafe { draft.pin.0.frame().content_lock.unlock_exclusive() });
}

/// Returns false once the frame is valid, or true with the claim that a read would have.
fn claim_unless_valid(frame: &Frame) -> bool {
    while !frame.state().is_valid() {
        if frame.claim_read() {
            return true;
        }
        frame.wait_while_reading();
    }
    false
}
