//! Claimed frames as the destination of a read, and their verification when it ends.

#![expect(unsafe_code, reason = "a read writes into the frames that it claimed")]

use std::io::{self, IoSliceMut};
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;
use storage_aio::{Buffers, Destination, Read};
use storage_page::{BlockNumber, PAGE_SIZE, Page, PageError, PageHash};
use storage_smgr::FileError;

use crate::file::{LogEnd, StoredFork};
use crate::frames::{FrameId, Frames, ReadOutcome};
use crate::{OnDamage, PendingPin, Pin, ResourceOwner};

/// What went wrong in a read of one page.
pub(super) enum Failure {
    Io(io::Error),
    /// With the bytes, to compare with those of the next attempt.
    Rejected(PageError, Box<Page>),
    /// The page was bad, but its reader's policy let it through.
    Excused,
}

/// Where a read of one page leaves its failure for the thread that asked.
pub(super) type Report = Arc<Mutex<Option<Failure>>>;

/// A read that has claimed the frames of some adjacent blocks.
pub(super) struct Claim {
    pub read: Read,
    pub blocks: usize,
}

/// Claims as many of `pins`, which are for adjacent blocks of one segment, as nobody else has, and
/// makes a read for them. The read is known to other threads but has not begun. It starts up to
/// `gap_blocks` early, and throws those away.
pub(super) fn claim<'a: 'b, 'b>(
    pins: impl Iterator<Item = &'b PendingPin<'a>>,
    gap_blocks: u32,
    on_damage: OnDamage,
    report: Option<Report>,
) -> Result<Option<Claim>, FileError> {
    let mut pins = pins.map(|pending: &PendingPin<'a>| &pending.0).peekable();
    let Some(&first): Option<&&Pin<'a>> = pins.peek() else {
        return Ok(None);
    };
    let owner: &ResourceOwner = first.owner;
    // Nothing may block or fail between claiming and publishing, so the file is opened first.
    let (segment, offset) = first.file.fork.locate(first.block())?;
    let gap: Vec<u8> = vec![0; (gap_blocks as usize * PAGE_SIZE).min(offset as usize)];
    let gap_bytes: usize = gap.len();

    let claimed: SmallVec<[FrameId; 16]> = pins
        .take_while(|pin: &&Pin<'a>| pin.frame().claim_read())
        .map(|pin: &Pin<'a>| pin.frame_id)
        .collect();
    if claimed.is_empty() {
        return Ok(None);
    }
    let fill: Fill = Fill {
        frames: Arc::clone(owner.frames()),
        claimed: claimed.clone(),
        gap,
        first_block: first.block(),
        verify_checksums: owner.pool().settings().verify_checksums,
        log_end: first.file.log_end,
        stored: first.file.stored.clone(),
        on_damage,
        report,
    };
    let read: Read = Read::new(segment, offset - gap_bytes as u64, Box::new(fill));
    owner.frames().publish_read(&claimed, &read);

    let blocks: usize = claimed.len();
    owner.counters().reads += 1;
    owner.counters().blocks_read += blocks as u64;
    owner.pool().0.io.throttle(gap_bytes + blocks * PAGE_SIZE);
    Ok(Some(Claim { read, blocks }))
}

/// Holds the claim on its frames, and keeps their memory alive, until the read ends.
struct Fill {
    frames: Arc<Frames>,
    claimed: SmallVec<[FrameId; 16]>,
    /// For the bytes before the first block.
    gap: Vec<u8>,
    first_block: BlockNumber,
    verify_checksums: bool,
    log_end: Option<LogEnd>,
    stored: Option<Arc<StoredFork>>,
    on_damage: OnDamage,
    report: Option<Report>,
}

impl Fill {
    fn report(&self, failure: impl FnOnce() -> Failure) {
        if let Some(report) = &self.report {
            *report.lock() = Some(failure());
        }
    }

    /// Verifies `N` frames that have been filled, from the one at `position` on, and ends their reads.
    fn settle<const N: usize>(&self, ids: [FrameId; N], position: usize) {
        // SAFETY: the transfer is over, the frames are distinct, and the claim on each lasts until its
        // `end_read` below.
        let pages: [&mut Page; N] = ids.map(|id: FrameId| unsafe { &mut *self.frames.page(id) });
        let checksums = self.verify_contents(
            pages.each_ref().map(|page| &**page),
            self.first_block.plus(position as u32),
        );
        for ((id, page), checksum) in ids.into_iter().zip(pages).zip(checksums) {
            let outcome: ReadOutcome = self.outcome_of(page, checksum);
            self.frames.get(id).end_read(outcome);
        }
    }

    /// Checks the checksums of adjacent pages, and in a store that they are the ones last written.
    fn verify_contents<const N: usize>(
        &self,
        pages: [&Page; N],
        first_block: BlockNumber,
    ) -> [Result<(), PageError>; N] {
        if !self.verify_checksums && self.stored.is_none() {
            return [Ok(()); N];
        }
        let hashes = PageHash::of(pages);
        let expected = self.stored.as_ref().map(|stored| stored.hashes.lock());
        std::array::from_fn(|page| {
            let block = first_block.plus(page as u32);
            if self.verify_checksums {
                pages[page].verify_checksum_with(hashes[page], block)?;
            }
            (expected.as_ref()).map_or(Ok(()), |expected| expected.verify(block, hashes[page]))
        })
    }

    fn outcome_of(&self, page: &mut Page, checksum: Result<(), PageError>) -> ReadOutcome {
        let position = (self.log_end).map_or(Ok(()), |end| end.verify(page.log_position()));
        let header = page.verify_header().and(position);
        let Err(page_error) = checksum.and(header) else {
            return ReadOutcome::Valid;
        };
        match self.on_damage {
            OnDamage::Zero => *page = Page::zeroed(),
            OnDamage::IgnoreChecksum if header.is_ok() => {}
            OnDamage::IgnoreChecksum | OnDamage::Fail => {
                self.report(|| Failure::Rejected(page_error, Box::new(*page)));
                return ReadOutcome::Rejected;
            }
        }
        self.report(|| Failure::Excused);
        ReadOutcome::Valid
    }
}

impl Destination for Fill {
    fn buffers(&mut self) -> Buffers<'_> {
        let buffer_of = |&id: &FrameId| {
            // SAFETY: the claim gives this read sole use of each frame's bytes, no frame is claimed
            // twice, and the result borrows `self` exclusively.
            IoSliceMut::new(unsafe { &mut *self.frames.page(id) }.bytes_mut())
        };
        let gap: Option<IoSliceMut<'_>> =
            (!self.gap.is_empty()).then(|| IoSliceMut::new(&mut self.gap));
        gap.into_iter()
            .chain(self.claimed.iter().map(buffer_of))
            .collect()
    }

    fn finish(self: Box<Self>, filled: usize, result: io::Result<()>) {
        if let Err(cause) = result {
            self.report(|| Failure::Io(cause));
        }
        let (arrived, lost) = self.claimed.split_at(
            self.claimed
                .len()
                .min(filled.saturating_sub(self.gap.len()) / PAGE_SIZE),
        );
        let (pairs, odd) = arrived.as_chunks::<2>();
        for (number, &pair) in pairs.iter().enumerate() {
            self.settle(pair, 2 * number);
        }
        if let &[id] = odd {
            self.settle([id], arrived.len() - 1);
        }
        for &id in lost {
            self.frames.get(id).end_read(ReadOutcome::Failed);
        }
    }
}
