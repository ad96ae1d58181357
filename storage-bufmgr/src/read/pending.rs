//! A pin whose page may not have arrived, and the last resort of reading it oneself.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use storage_page::{BlockNumber, Page, PageError};

use super::fill::{self, Failure, Report};
use crate::frames::Frame;
use crate::{Damage, Error, OnDamage, Pin, ResourceOwner};

/// How often a page that fails verification is read again before it counts as bad.
const REREADS: usize = 3;

/// After this many steadily bad pages a pool rereads without pausing, or a ruined file would take hours.
const PAUSED_PAGES_MAX: usize = 32;

/// A pinned frame that holds its page, or will. [`Self::wait`] turns it into a [`Pin`].
#[derive(Debug)]
pub struct PendingPin<'a>(pub(crate) Pin<'a>);

impl<'a> From<Pin<'a>> for PendingPin<'a> {
    #[inline]
    fn from(pin: Pin<'a>) -> Self {
        Self(pin)
    }
}

impl<'a> PendingPin<'a> {
    /// Which block is pinned.
    #[inline]
    pub fn block(&self) -> BlockNumber {
        self.0.block()
    }

    /// Whether a read has brought the page, and it failed verification.
    pub fn is_rejected(&self) -> bool {
        self.0.frame().state().is_rejected()
    }

    /// Waits for the page, and reads it here if no other read has brought it.
    #[inline]
    pub fn wait(self) -> Result<Pin<'a>, Error> {
        if !self.0.frame().state().is_valid() {
            self.load()?;
        }
        Ok(self.0)
    }

    /// Succeeds only once the frame is valid.
    fn load(&self) -> Result<(), Error> {
        let Some((mut page_error, first_bytes)) = self.attempt(OnDamage::Fail)? else {
            return Ok(());
        };
        let mut changing: bool = false;
        let steady: &AtomicUsize = &self.0.owner.pool().0.steady_bad_pages;
        for reread in 1..=REREADS {
            if changing || steady.load(Ordering::Relaxed) < PAUSED_PAGES_MAX {
                std::thread::sleep(self.0.owner.pool().settings().reread_pause);
            }
            let on_damage: OnDamage = match reread {
                REREADS => self.0.file.on_damage,
                _ => OnDamage::Fail,
            };
            let Some((latest_fault, bytes)) = self.attempt(on_damage)? else {
                return Ok(());
            };
            page_error = latest_fault;
            changing |= bytes != first_bytes;
        }
        steady.fetch_add(usize::from(!changing), Ordering::Relaxed);
        let mut damage: Box<Damage> = self.0.file.describe_damage(self.block(), page_error);
        damage.changing = changing;
        Err(Error::Damaged(damage))
    }

    /// Makes the frame valid, or reads the page once and returns the bad bytes and their error.
    fn attempt(&self, on_damage: OnDamage) -> Result<Option<(PageError, Box<Page>)>, Error> {
        let owner: &ResourceOwner = self.0.owner;
        let frame: &Frame = self.0.frame();
        while !frame.state().is_valid() {
            let report: Report = Report::default();
            let Some(claim) = fill::claim([self].into_iter(), 0, on_damage, Some(report.clone()))?
            else {
                // Another thread has the claim. If its read fails, the next round is ours.
                owner.timed(|| frame.wait_while_reading());
                continue;
            };
            owner.timed(|| claim.read.wait());
            match report.lock().take() {
                None => {}
                Some(Failure::Excused) if on_damage == OnDamage::Zero => {
                    owner.counters().pages_zeroed += 1;
                }
                Some(Failure::Excused) => owner.counters().checksums_ignored += 1,
                Some(Failure::Rejected(page_error, bytes)) => return Ok(Some((page_error, bytes))),
                Some(Failure::Io(cause)) => return Err(self.read_error(cause)),
            }
        }
        Ok(None)
    }

    fn read_error(&self, cause: io::Error) -> Error {
        Error::Read {
            path: self.0.file.path_of(self.block()),
            block: self.block(),
            cause,
        }
    }
}
