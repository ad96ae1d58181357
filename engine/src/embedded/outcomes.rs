//! What became of transactions.
//!
//! With one writer, transactions end in the order in which they began. So one number, `ended_before`,
//! says which have ended, and a commit is one change to it. Those that aborted have a bit set besides.
//!
//! Block 0 holds the [`Counters`]. The other blocks are a ring of bits, each cleared as its numbers are
//! reserved again. By then no tuple has the old ones: see [`AGE_MAX`].

use std::ops::Range;
use std::sync::Arc;

use access_common::{
    Error, FullTransactionId, MultiXactId, Outcome, ReadOptions, RelationFile, TransactionId,
    TransactionStatus, inspect,
};
use bytemuck::{Pod, Zeroable};
use hashbrown::HashMap;
use parking_lot::RwLock;
use storage_bufmgr::{Draft, FileNumber, Patch, PendingFlush, Writer};
use storage_page::{BlockNumber, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageError};
use storage_readstream::{BufferPool, PoolFile, ResourceOwner};

pub(crate) const FILE: FileNumber = FileNumber(4);

/// The first number of a user's relation, as in PostgreSQL.
pub(crate) const FIRST_OID: u32 = 16_384;

/// No transaction starts further than this from the oldest that a tuple may hold unfrozen.
pub(crate) const AGE_MAX: u64 = 1 << 29;

/// No database gets this far, and numbers up to here leave room to count on.
const TRANSACTION_MAX: u64 = 1 << 62;

const PER_PAGE: u64 = 8 * (PAGE_SIZE - PAGE_HEADER_SIZE) as u64;

/// Twice the greatest age, because an old snapshot may read a dropped table that nobody freezes.
const RING_PAGES: u64 = 2 * AGE_MAX / PER_PAGE + 2;

/// The cache starts over at this size, 2 MB.
const CACHED_PAGES_MAX: usize = 256;

/// The database's counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Counters {
    /// Earlier transactions have committed or aborted.
    pub ended_before: u64,
    /// No later transaction has begun, or can until this is raised. So a crash never repeats a number.
    pub reserved_before: u64,
    /// No table holds the number of an earlier transaction, except in a frozen tuple.
    pub frozen_before: u64,
    pub next_oid: u32,
    pub next_value_id: u32,
    /// The rows that the catalog should have. If it lost some, their files would be taken for strays.
    pub relations: u64,
    pub schema_version: u64,
}

/// After the counters, a closed database has the OIDs of some heaps, each with the bytes of its dead tuples. The rest is zeros.
pub(crate) type DeadBytes = [[u32; 2]; 512];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Closed(Counters, DeadBytes);

impl Counters {
    pub fn ended_before(&self) -> FullTransactionId {
        FullTransactionId(self.ended_before)
    }
}

#[derive(Debug)]
pub(crate) struct Outcomes {
    pub file: RelationFile,
    /// Copies of pages, since a table of many small transactions asks about nearly every tuple.
    cache: RwLock<HashMap<BlockNumber, Box<Page>>>,
}

/// The page, the offset on it and the mask of a transaction's bit.
fn locate(transaction: u64) -> (BlockNumber, usize, u8) {
    let block: BlockNumber = BlockNumber((1 + transaction / PER_PAGE % RING_PAGES) as u32);
    let bit: usize = (transaction % PER_PAGE) as usize;
    (block, PAGE_HEADER_SIZE + bit / 8, 1 << (bit % 8))
}

impl Outcomes {
    pub fn create(writer: &Writer<'_>) -> Result<(), Error> {
        let outcomes: Self = Self::open(writer.store().pool(), writer.create(FILE)?)?;
        let mut counters: Counters = Counters {
            next_oid: FIRST_OID,
            ..Counters::zeroed()
        };
        outcomes.reserve(writer, &mut counters, 1)
    }

    pub fn open(pool: &BufferPool, file: PoolFile) -> Result<Self, Error> {
        Ok(Self {
            file: RelationFile::measure(pool, file, ReadOptions::default())?,
            cache: RwLock::default(),
        })
    }

    pub fn read_counters(&self) -> Result<Counters, Error> {
        self.file.inspect_metapage(|page: &Page| {
            let counters: Counters = page.contents();
            let order: [u64; 3] = [
                counters.frozen_before,
                counters.ended_before,
                counters.reserved_before,
            ];
            match order.is_sorted()
                && order[2] - order[0] <= 2 * AGE_MAX
                && order[2] <= TRANSACTION_MAX
                && counters.next_oid >= FIRST_OID
            {
                true => Ok(counters),
                false => Err(PageError::Content("the database's counters are impossible").into()),
            }
        })
    }

    /// A draft of the first page with these counters.
    pub fn draft_counters<'a>(
        &'a self,
        writer: &'a Writer<'_>,
        counters: &Counters,
    ) -> Result<Draft<'a>, Error> {
        let mut draft: Draft<'a> = writer.edit_or_blank(self.file.file(), BlockNumber(0))?;
        draft.format(());
        draft.set_contents(counters);
        Ok(draft)
    }

    /// Logs the counters of a commit.
    pub fn commit(&self, writer: &Writer<'_>, counters: &Counters) -> Result<PendingFlush, Error> {
        let mut patch = Patch::default();
        patch.write(PAGE_HEADER_SIZE, bytemuck::bytes_of(counters));
        Ok(writer.patch_durably(self.file.pin(writer.owner(), BlockNumber(0))?, &patch)?)
    }

    pub fn read_dead_bytes(&self) -> Result<DeadBytes, Error> {
        self.file
            .inspect_metapage(|page| Ok(page.contents::<Closed>().1))
    }

    pub fn write_dead_bytes(
        &self,
        writer: &Writer<'_>,
        counters: &Counters,
        dead: DeadBytes,
    ) -> Result<(), Error> {
        if self.read_dead_bytes()? != dead {
            let mut draft = self.draft_counters(writer, counters)?;
            draft.set_contents(&Closed(*counters, dead));
            writer.apply([draft])?;
        }
        Ok(())
    }

    /// Raises `reserved_before` to `end`, in the log and then in `counters`.
    pub fn reserve(
        &self,
        writer: &Writer<'_>,
        counters: &mut Counters,
        end: u64,
    ) -> Result<(), Error> {
        let first_of_new_page: u64 = counters.reserved_before.next_multiple_of(PER_PAGE);
        for first in (first_of_new_page..end).step_by(PER_PAGE as usize) {
            let mut draft: Draft<'_> = writer.blank(self.file.file(), locate(first).0)?;
            draft.format(());
            self.apply(writer, draft)?;
        }
        let raised: Counters = Counters {
            reserved_before: end,
            ..*counters
        };
        writer.apply([self.draft_counters(writer, &raised)?])?;
        *counters = raised;
        Ok(())
    }

    /// Marks reserved transactions as aborted.
    pub fn abort(&self, writer: &Writer<'_>, mut transactions: Range<u64>) -> Result<(), Error> {
        while !transactions.is_empty() {
            let end: u64 = transactions
                .end
                .min((transactions.start + 1).next_multiple_of(PER_PAGE));
            let mut draft: Draft<'_> =
                writer.edit(self.file.file(), locate(transactions.start).0)?;
            for (_, offset, mask) in (transactions.start..end).map(locate) {
                draft.bytes_mut()[offset] |= mask;
            }
            self.apply(writer, draft)?;
            transactions.start = end;
        }
        Ok(())
    }

    fn apply(&self, writer: &Writer<'_>, draft: Draft<'_>) -> Result<(), Error> {
        let block: BlockNumber = draft.block();
        writer.apply([draft])?;
        self.cache.write().remove(&block);
        Ok(())
    }

    fn has_aborted(&self, transaction: FullTransactionId) -> Result<bool, Error> {
        let (block, offset, mask) = locate(transaction.0);
        if let Some(page) = self.cache.read().get(&block) {
            return Ok(page.bytes()[offset] & mask != 0);
        }
        // The lock is held across the read, or a copy could enter the cache after its own removal.
        let cache: &mut HashMap<BlockNumber, Box<Page>> = &mut self.cache.write();
        let owner: ResourceOwner = ResourceOwner::with_budget(self.file.pool(), "outcomes", 0);
        let page: Box<Page> = inspect(&self.file.pin(&owner, block)?, |page: &Page| {
            match page.is_new() {
                true => Err(PageError::Content(
                    "it should hold the outcomes of transactions, but is empty",
                )
                .into()),
                false => Ok(Box::new(*page)),
            }
        })?;
        if cache.len() >= CACHED_PAGES_MAX {
            cache.clear();
        }
        Ok(cache.entry(block).or_insert(page).bytes()[offset] & mask != 0)
    }

    /// The outcomes as they are to someone who sees only the transactions before `sees_before`.
    pub fn as_of(self: &Arc<Self>, sees_before: FullTransactionId) -> Arc<dyn TransactionStatus> {
        let outcomes: Arc<Self> = Arc::clone(self);
        Arc::new(SnapshotStatus {
            outcomes,
            sees_before,
        })
    }
}

#[derive(Debug)]
struct SnapshotStatus {
    outcomes: Arc<Outcomes>,
    sees_before: FullTransactionId,
}

impl TransactionStatus for SnapshotStatus {
    fn outcome(&self, transaction: TransactionId) -> Result<Outcome, Error> {
        let full: FullTransactionId = self.sees_before.widen(transaction);
        Ok(match transaction.reserved_outcome() {
            Some(outcome) => outcome,
            None if full >= self.sees_before => Outcome::Running,
            None if self.outcomes.has_aborted(full)? => Outcome::Aborted,
            None => Outcome::Committed,
        })
    }

    fn updater_outcome(&self, _: MultiXactId) -> Result<Outcome, Error> {
        let problem: &str = "a tuple names a multixact, which a Millrace database never has";
        Err(self.outcomes.file.damage(BlockNumber(0), problem))
    }
}
