//! Working through a fork on several threads, a range of blocks at a time.
//!
//! Ranges have a fixed size and their results are merged in block order, so neither the answer nor
//! the error depends on the number of threads.

use std::thread;

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;
use storage_page::{BlockNumber, BlockRange, Page};
use storage_readstream::{BlockReader, ResourceOwner, StreamSettings};

use crate::{Error, Fault, RelationFile, inspect};

/// The frames that a job needs to make reads of a useful size beside other jobs.
const POOL_PAGES_PER_JOB: usize = 16;

/// More pins than this do not make a stream faster.
const JOB_BUDGET_MAX: usize = 1024;

/// A result over some blocks that can absorb the result over the following ones.
pub trait Merge: Default + Send {
    /// Adds `later` to this.
    fn merge(&mut self, later: Self);
}

impl RelationFile {
    /// The size of a range when its result is small: 32 MB. The kernel's read-ahead starts afresh at
    /// each jump, which makes much shorter ranges slower on a cold file.
    pub const RANGE_BLOCKS: u32 = 4096;

    /// Shows every page of `blocks` to `visit`, under a shared lock, and merges the totals.
    pub fn fold_pages<Totals: Merge>(
        &self,
        blocks: BlockRange,
        visit: impl Fn(&mut Totals, BlockNumber, &Page) -> Result<(), Fault> + Sync,
    ) -> Result<Totals, Error> {
        self.fold_ranges(blocks, |owner: &ResourceOwner, range: BlockRange| {
            let mut totals: Totals = Totals::default();
            let mut reader: BlockReader<'_, BlockRange> =
                self.reader(owner, range, StreamSettings::full_scan);
            while let Some((pin, ())) = reader.next_block()? {
                inspect(&pin, |page: &Page| visit(&mut totals, pin.block(), page))?;
            }
            Ok(totals)
        })
    }

    /// Runs `work` on each range of `blocks`, and merges the totals.
    pub fn fold_ranges<Totals: Merge>(
        &self,
        blocks: BlockRange,
        work: impl Fn(&ResourceOwner, BlockRange) -> Result<Totals, Error> + Sync,
    ) -> Result<Totals, Error> {
        let mut totals: Totals = Totals::default();
        self.map_ranges(blocks, Self::RANGE_BLOCKS, work, |later: Totals| {
            totals.merge(later);
            Ok(())
        })?;
        Ok(totals)
    }

    /// Runs `work` on each range of `range_blocks` blocks, and gives the results to `consume` on the
    /// calling thread, in block order. Only a few results per job wait at any time, and the first
    /// error ends the work.
    pub fn map_ranges<T: Send, E: Send>(
        &self,
        mut blocks: BlockRange,
        range_blocks: u32,
        work: impl Fn(&ResourceOwner, BlockRange) -> Result<T, E> + Sync,
        mut consume: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let range_blocks: u32 = range_blocks.max(1);
        let pool_pages: usize = self.pool.settings().pages;
        let jobs: usize = (self.options.jobs.get())
            .min(blocks.block_count().div_ceil(range_blocks) as usize)
            .min(pool_pages / POOL_PAGES_PER_JOB)
            .max(1);
        let budget: usize = JOB_BUDGET_MAX.min(pool_pages / (2 * jobs));
        let new_owner = || ResourceOwner::with_budget(&self.pool, "scan job", budget);
        let work = |owner: &ResourceOwner, range: BlockRange| {
            let result: Result<T, E> = work(owner, range.clone());
            if let Some(progress) = &self.options.progress {
                (progress.0)(range.block_count());
            }
            result
        };
        let mut ranges = std::iter::from_fn(move || {
            Some(blocks.split_front(range_blocks)).filter(|range| !range.is_empty())
        });

        if jobs > 1 && run_on_threads(jobs, &mut ranges, &new_owner, &work, &mut consume)? {
            return Ok(());
        }
        let owner: ResourceOwner = new_owner();
        ranges.try_for_each(|range: BlockRange| consume(work(&owner, range)?))
    }
}

/// Returns false, with no range taken, if the system would not start even one thread.
fn run_on_threads<T: Send, E: Send>(
    jobs: usize,
    ranges: &mut (impl Iterator<Item = BlockRange> + Send),
    new_owner: &(impl Fn() -> ResourceOwner + Sync),
    work: &(impl Fn(&ResourceOwner, BlockRange) -> Result<T, E> + Sync),
    consume: &mut impl FnMut(T) -> Result<(), E>,
) -> Result<bool, E> {
    // A job that takes a range queues a ticket for its result in the same step, so the tickets are
    // in block order. The queue's bound holds the jobs back, and dropping its end stops them.
    type Ticket<T, E> = Receiver<Result<T, E>>;
    let (ticket_queue, tickets) = crossbeam_channel::bounded::<Ticket<T, E>>(2 * jobs);
    let ranges = Mutex::new(ranges);
    let take_range = |queue: &Sender<Ticket<T, E>>| {
        let mut ranges = ranges.lock();
        let range: BlockRange = ranges.next()?;
        let (reply, ticket) = crossbeam_channel::bounded(1);
        queue.send(ticket).ok().map(|()| (range, reply))
    };

    thread::scope(|scope| {
        let mut started: bool = false;
        for queue in std::iter::repeat_n(ticket_queue, jobs) {
            let job = move || {
                let owner: ResourceOwner = new_owner();
                while let Some((range, reply)) = take_range(&queue) {
                    // Nobody listens once an earlier range has failed.
                    let _ = reply.send(work(&owner, range));
                }
            };
            started |= thread::Builder::new().spawn_scoped(scope, job).is_ok();
        }
        // A ticket goes unanswered only if its job panicked, which the scope then reports.
        (tickets
            .into_iter()
            .map_while(|ticket: Ticket<T, E>| ticket.recv().ok()))
        .try_for_each(|result: Result<T, E>| consume(result?))?;
        Ok(started)
    })
}
