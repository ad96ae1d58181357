//! The vacuum that happens by itself: a step at the start of each write transaction, while there is work.
//!
//! It has the three stages of any vacuum, and other transactions come between its steps. That is safe because a dead
//! row stays dead, and its place stays taken, until a vacuum frees it. No step needs to commit.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering;

use access_common::FullTransactionId;
use access_common::write::DeadRows;
use catalog::Oid;
use storage_bufmgr::FileNumber;
use storage_page::{BlockNumber, BlockRange, PAGE_SIZE};
use storage_readstream::Fork;

use super::WriteTransaction;
use crate::Error;
use crate::embedded::Embedded;
use crate::embedded::outcomes::DeadBytes;
use crate::embedded::relations::{Definition, Relations};

/// A heap is due when its dead tuples take this much, and a fifth of its file.
const DUE_BYTES_MIN: u64 = 32 << 10;
const DUE_SHARE: u64 = 5;

/// A step takes one more page for each so many bytes that have died since the last, so that it keeps up.
const STEP_PAGES: (u32, u32) = (64, 8192);
const BYTES_PER_EXTRA_PAGE: u64 = 256;

#[derive(Debug, Default)]
pub(crate) struct Autovacuum {
    /// Each heap that is due, with the horizon from which its dead rows can go.
    due: BTreeMap<Oid, FullTransactionId>,
    current: Option<Pass>,
    recent_bytes: u64,
}

/// The vacuum of one heap.
#[derive(Debug)]
struct Pass {
    heap: Oid,
    file: FileNumber,
    unread: BlockRange,
    dead: DeadRows,
    stage: Stage,
}

#[derive(Debug)]
enum Stage {
    Listing,
    /// The indexes before this OID are done, and that one up to this place. Later ones never had the dead rows.
    Indexes(Oid, Vec<u8>),
    Freeing(VecDeque<BlockNumber>),
}

impl Autovacuum {
    /// Takes note of a transaction that has ended before `ended_before`, and found `retired_before` bytes in `heap`.
    pub fn note(
        &mut self,
        embedded: &Embedded,
        heap: &Definition,
        retired_before: u64,
        has_aborted: bool,
        ended_before: FullTransactionId,
    ) {
        let inserted = heap.activity.inserted_bytes.swap(0, Ordering::Relaxed);
        let aborted = if has_aborted { inserted } else { 0 };
        let dead = heap
            .activity
            .retired_bytes
            .fetch_add(aborted, Ordering::Relaxed)
            + aborted;
        self.recent_bytes += dead.saturating_sub(retired_before);
        let size_bytes = || {
            u64::from(embedded.file(heap, Fork::Main).block_count().unwrap_or(0)) * PAGE_SIZE as u64
        };
        if dead >= DUE_BYTES_MIN
            && !self.due.contains_key(&heap.oid())
            && dead >= size_bytes() / DUE_SHARE
        {
            heap.activity.retired_bytes.store(0, Ordering::Relaxed);
            self.due.insert(heap.oid(), ended_before);
        }
    }

    /// Another vacuum may free the rows that this one has listed, and their places be used again.
    pub fn forget(&mut self, heap: &Definition) {
        self.current.take_if(|pass| pass.heap == heap.oid());
        self.due.remove(&heap.oid());
        heap.activity.retired_bytes.store(0, Ordering::Relaxed);
    }

    /// What the next opening should know, for the heaps with the most.
    pub fn save(&self, catalog: &Relations) -> DeadBytes {
        let bytes_of = |heap: &Definition| match self.due.contains_key(&heap.oid())
            || self
                .current
                .as_ref()
                .is_some_and(|it| it.heap == heap.oid())
        {
            true => u32::MAX,
            false => heap
                .activity
                .retired_bytes
                .load(Ordering::Relaxed)
                .try_into()
                .unwrap_or(u32::MAX),
        };
        let mut all: Vec<_> = catalog
            .definitions()
            .map(|it| [it.oid().0, bytes_of(it)])
            .filter(|it| it[1] > 0)
            .collect();
        all.sort_by_key(|it| std::cmp::Reverse(it[1]));
        std::array::from_fn(|position| all.get(position).copied().unwrap_or_default())
    }

    pub fn restore(&mut self, catalog: &Relations, saved: DeadBytes) {
        for (heap, bytes) in saved
            .iter()
            .filter_map(|&[oid, bytes]| Some((catalog.get(Oid(oid))?, bytes)))
        {
            match bytes {
                u32::MAX => drop(self.due.insert(heap.oid(), FullTransactionId(0))),
                _ => heap
                    .activity
                    .retired_bytes
                    .store(bytes.into(), Ordering::Relaxed),
            }
        }
    }
}

impl WriteTransaction<'_> {
    /// A failure only ends the pass: a damaged table must not stop the transaction that would drop it.
    pub(crate) fn vacuum_a_little(&self) {
        let (pass, pages) = {
            let own = &mut self.state().autovacuum;
            let extra = std::mem::take(&mut own.recent_bytes) / BYTES_PER_EXTRA_PAGE;
            if !self.database.options().autovacuum || (own.current.is_none() && own.due.is_empty())
            {
                return;
            }
            let pages = (u64::from(STEP_PAGES.0) + extra).min(STEP_PAGES.1.into()) as u32;
            (own.current.take().or_else(|| self.begin_pass(own)), pages)
        };
        let next = pass.and_then(|pass| self.step(pass, pages).ok()?);
        self.state().autovacuum.current = next;
    }

    fn begin_pass(&self, own: &mut Autovacuum) -> Option<Pass> {
        let (&oid, &from) = own.due.iter().min_by_key(|it| it.1)?;
        (from <= self.embedded.snapshots.horizon()).then(|| own.due.remove(&oid))?;
        let heap = self.catalog().get(oid)?.clone();
        let unread = self.open_main(&heap).ok()?.blocks_from(0);
        Some(Pass {
            heap: oid,
            file: heap.file,
            unread,
            dead: DeadRows::default(),
            stage: Stage::Listing,
        })
    }

    /// Returns what is left to do.
    fn step(&self, mut pass: Pass, pages: u32) -> Result<Option<Pass>, Error> {
        let table = self.open_table(pass.heap)?;
        if table.definition.file != pass.file {
            return Ok(None);
        }
        let (context, heap) = (self.shared_context()?, table.rows.heap());
        if let Stage::Listing = pass.stage {
            let dead = (!table.indexes.is_empty()).then_some(&mut pass.dead);
            heap.list_dead(context, &mut pass.unread, dead, pages)?;
            if pass.unread.is_empty() || pass.dead.size_bytes() >= context.memory_bytes {
                pass.stage = Stage::Indexes(Oid(0), Vec::new());
            }
        }
        if let Stage::Indexes(from, place) = &mut pass.stage {
            let mut left = table
                .indexes
                .iter()
                .filter(|it| it.definition.oid() >= *from && pass.dead.count() > 0)
                .collect::<VecDeque<_>>();
            if let Some(index) = left.pop_front() {
                if index.definition.oid() != *from {
                    place.clear();
                }
                index
                    .entries
                    .delete_some(context, &pass.dead, place, pages)?;
                *from = Oid(index.definition.oid().0 + u32::from(place.is_empty()));
                if !place.is_empty() || !left.is_empty() {
                    return Ok(Some(pass));
                }
            }
            pass.stage = Stage::Freeing(pass.dead.blocks().collect());
        }
        if let Stage::Freeing(blocks) = &mut pass.stage {
            heap.free_dead(
                context,
                &pass.dead,
                blocks.drain(..blocks.len().min(pages as usize)),
            )?;
            if blocks.is_empty() {
                (pass.dead, pass.stage) = (DeadRows::default(), Stage::Listing);
                return Ok((!pass.unread.is_empty()).then_some(pass));
            }
        }
        Ok(Some(pass))
    }
}
