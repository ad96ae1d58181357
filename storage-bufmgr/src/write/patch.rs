//! Small changes to one page, which are made in place. A draft would copy the page twice and compare it once.

#![expect(unsafe_code, reason = "changes a frame under its lock")]

use parking_lot::lock_api::RawRwLock as _;
use storage_page::{LinePointer, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageHeader};
use storage_wal::Flush;

use super::record::{self, SHIFT, SHIFT_BYTES};
use super::writer::target_of;
use crate::{Error, Pin, Writer};

/// Some writes to a page, in order.
#[derive(Debug)]
pub struct Patch {
    /// As a log record has them.
    ranges: Vec<u8>,
    count: u16,
}

impl Default for Patch {
    #[inline]
    fn default() -> Self {
        Self {
            ranges: Vec::with_capacity(256),
            count: 0,
        }
    }
}

impl Patch {
    /// Puts `bytes` at `offset`.
    ///
    /// # Panics
    ///
    /// If they would end past the page.
    #[inline]
    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        assert!(
            offset + bytes.len() <= PAGE_SIZE,
            "a patch goes past its page"
        );
        self.start(offset as u16, bytes.len());
        self.ranges.extend_from_slice(bytes);
    }

    /// Does what [`Page::insert_item`] would do to `page`.
    ///
    /// # Panics
    ///
    /// Unless the page has room for the item, and `index` line pointers at least.
    #[inline]
    pub fn insert_item(&mut self, page: &Page, index: usize, item: &[u8]) {
        assert!(page.has_room_for(item.len()) && index <= page.line_pointers().len());
        let (lower, place) = (
            usize::from(page.header().pd_lower),
            PAGE_HEADER_SIZE + index * SHIFT_BYTES,
        );
        let upper = usize::from(page.header().pd_upper) - item.len().next_multiple_of(8);
        if place < lower {
            self.start(place as u16 | SHIFT, lower - place);
        }
        self.write(
            place,
            bytemuck::bytes_of(&LinePointer::normal(upper, item.len())),
        );
        self.write(upper, item);
        let bounds = [(lower + SHIFT_BYTES) as u16, upper as u16];
        self.write(
            std::mem::offset_of!(PageHeader, pd_lower),
            bytemuck::bytes_of(&bounds),
        );
    }

    #[inline]
    fn start(&mut self, offset: u16, length: usize) {
        self.ranges
            .extend_from_slice(bytemuck::bytes_of(&[offset, length as u16]));
        self.count += 1;
    }
}

/// A change that is in the log, and may not be durable yet. From [`Writer::patch_durably`].
#[derive(Debug)]
#[must_use]
pub struct PendingFlush(Option<Flush>);

impl PendingFlush {
    /// Returns once the change and all before it are durable. This needs no writer, and those who wait together
    /// share one sync.
    ///
    /// After [`Error::InDoubt`], recovery decides whether the change happened, and writing stops until then.
    pub fn wait(self) -> Result<(), Error> {
        (self.0.map_or(Ok(()), |flush| flush.wait_or_stop()))
            .map_err(|error| Error::InDoubt(Box::new(error)))
    }
}

impl Writer<'_> {
    /// Logs and makes a change to a page, whose lock the caller must not hold. After an error nothing has changed.
    #[inline]
    pub fn patch(&self, pin: Pin<'_>, patch: &Patch) -> Result<(), Error> {
        assert!(
            std::sync::Arc::ptr_eq(pin.owner.frames(), self.owner().frames()),
            "a page is from another pool"
        );
        let mut state = self.prepare(&[])?;
        if pin.frame().state().is_writing() {
            state.dirty.wait()?;
        }
        let (target, page) = (
            target_of(pin.file, pin.block()),
            pin.owner.frames().page(pin.frame_id),
        );
        // SAFETY: the frame is valid and pinned, and only the writer changes it.
        let old = Some(unsafe { &*page });
        // A page's first change after a checkpoint is logged as an image.
        let old = old.filter(|old| old.log_position() <= state.log.start());
        let end = (state.log)
            .append(|out| record::encode_ranges(target, old, (patch.count, &patch.ranges), out))?;
        pin.frame().content_lock.lock_exclusive();
        // SAFETY: the exclusive lock keeps readers from its bytes, and only the writer starts a write of it.
        let page = unsafe { &mut *page };
        record::overwrite(&patch.ranges, page);
        page.set_log_position(end);
        // SAFETY: the lock was taken above, and has no guard.
        unsafe { pin.frame().content_lock.unlock_exclusive() };
        state.dirty.add(&pin, false);
        Ok(())
    }

    /// The same, for a change that must become durable. Until it is, the caller has to keep others from believing it.
    pub fn patch_durably(&self, pin: Pin<'_>, patch: &Patch) -> Result<PendingFlush, Error> {
        // A full disk most likely shows here, where it still leaves no doubt.
        self.prepare(&[])?.log.write()?;
        self.patch(pin, patch)?;
        self.begin_flush()
    }

    /// Sends all changes so far on their way to the device.
    pub fn begin_flush(&self) -> Result<PendingFlush, Error> {
        let log = &mut self.state().log;
        let flush = log
            .begin_flush(log.end())
            .inspect_err(|error| log.stop(error));
        flush
            .map(PendingFlush)
            .map_err(|error| Error::InDoubt(Box::new(error)))
    }
}
