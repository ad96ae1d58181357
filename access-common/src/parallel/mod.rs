//! Working through a fork on several threads, a range of blocks at a time.
//!
//! The ranges' results are merged exactly and in block order, so neither the answer nor the error depends
//! on the number of threads. Small results are [`gather`]ed at the end, and large ones go by [`relay`].

mod gather;
mod relay;

use storage_page::{BlockNumber, BlockRange, Page};
use storage_readstream::ResourceOwner;

use crate::{Error, RelationFile, VisitError};
pub use gather::on_threads;
use relay::run_on_threads;
pub use relay::{Emit, run_inline};

/// The frames that a job needs to make reads of a useful size beside other jobs.
const POOL_PAGES_PER_JOB: usize = 16;

/// More pins than this do not make a stream faster.
const JOB_BUDGET_MAX: usize = 1024;

/// Fewer blocks than this can be counted in the time that it takes to start a thread for them.
const GATHERED_BLOCKS_PER_JOB: u32 = 2048;

/// A result over some blocks that can absorb the result over the following ones.
pub trait Merge: Default + Send {
    /// Adds `later` to this.
    fn merge(&mut self, later: Self);
}

/// How many blocks each range has.
#[derive(Clone, Copy, Debug)]
pub enum RangeLength {
    /// So many, but for the last.
    Fixed(u32),
    /// At most so many, and fewer towards the end, so that the jobs finish together.
    Shortening(u32),
}

impl From<u32> for RangeLength {
    fn from(blocks: u32) -> Self {
        Self::Fixed(blocks)
    }
}

impl RelationFile {
    /// The usual size of a range whose results are relayed: 32 MB. The kernel's read-ahead starts afresh at
    /// each jump, which makes much shorter ranges slower on a cold file.
    pub const RANGE_BLOCKS: u32 = 4096;

    /// Shows every page of `blocks` to `visit`, under a shared lock, and merges the totals.
    pub fn fold_pages<Totals: Merge>(
        &self,
        blocks: BlockRange,
        visit: impl Fn(&mut Totals, BlockNumber, &Page) -> Result<(), VisitError> + Sync,
    ) -> Result<Totals, Error> {
        self.fold_ranges(blocks, |owner: &ResourceOwner, range: BlockRange| {
            let mut totals: Totals = Totals::default();
            self.visit_pages(owner, range, |block, page| visit(&mut totals, block, page))?;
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
        for later in self.collect_ranges(blocks, work)? {
            totals.merge(later);
        }
        Ok(totals)
    }

    /// Runs `work` on ranges of any size that together make up `blocks`, and returns their results,
    /// which should be small, in block order.
    pub fn collect_ranges<T: Send>(
        &self,
        blocks: BlockRange,
        work: impl Fn(&ResourceOwner, BlockRange) -> Result<T, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let jobs: usize = self.jobs_for(&blocks, GATHERED_BLOCKS_PER_JOB);
        let work = |owner: &ResourceOwner, range: BlockRange| {
            let result: T = work(owner, range.clone())?;
            self.report_progress(range.block_count());
            Ok(result)
        };
        gather::gather(jobs, blocks, || self.job_owner(jobs), work)
    }

    /// Runs `work` on each range of [`Self::RANGE_BLOCKS`], and gives its one result to `consume`, in
    /// block order.
    pub fn for_each_range<T: Send>(
        &self,
        blocks: BlockRange,
        work: impl Fn(&ResourceOwner, BlockRange) -> Result<T, Error> + Sync,
        mut consume: impl FnMut(T),
    ) -> Result<(), Error> {
        let emit_once = |owner: &ResourceOwner, range: BlockRange, emit: Emit<'_, T>| {
            emit(work(owner, range)?);
            Ok::<(), Error>(())
        };
        self.map_ranges(blocks, Self::RANGE_BLOCKS, emit_once, |result: T| {
            consume(result);
            Ok(())
        })
    }

    /// Runs `work` on each range of the given `length`, and gives what it emits to `consume` on the
    /// calling thread, in block order. Only a bounded number of results wait at any time, and the
    /// first error ends the work.
    pub fn map_ranges<T: Send, WorkError: Send, E: From<WorkError>>(
        &self,
        mut blocks: BlockRange,
        length: impl Into<RangeLength>,
        work: impl Fn(&ResourceOwner, BlockRange, Emit<'_, T>) -> Result<(), WorkError> + Sync,
        mut consume: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let length = length.into();
        let (RangeLength::Fixed(range_blocks) | RangeLength::Shortening(range_blocks)) = length;
        let range_blocks = range_blocks.max(1);
        let jobs: usize = self.jobs_for(&blocks, range_blocks);
        let new_owner = || self.job_owner(jobs);
        let work = |owner: &ResourceOwner, range: BlockRange, emit: Emit<'_, T>| {
            work(owner, range.clone(), emit)?;
            self.report_progress(range.block_count());
            Ok(())
        };
        let mut ranges = std::iter::from_fn(move || {
            let next = match length {
                RangeLength::Fixed(_) => range_blocks,
                RangeLength::Shortening(_) => range_blocks.min(gather::share_of(&blocks, jobs)),
            };
            Some(blocks.split_front(next)).filter(|range| !range.is_empty())
        });
        if jobs > 1 && run_on_threads(jobs, &mut ranges, &new_owner, &work, &mut consume)? {
            return Ok(());
        }

        let owner: ResourceOwner = new_owner();
        ranges.try_for_each(|range: BlockRange| {
            run_inline(|emit| work(&owner, range, emit), &mut consume)
        })
    }

    /// As many jobs as the options, the amount of work and the pool allow.
    fn jobs_for(&self, blocks: &BlockRange, blocks_per_job: u32) -> usize {
        (blocks.block_count().div_ceil(blocks_per_job) as usize).clamp(1, self.jobs_max())
    }

    fn jobs_max(&self) -> usize {
        (self.pool.settings().pages / POOL_PAGES_PER_JOB).clamp(1, self.options.jobs.get())
    }

    /// The owner for one thread's pass over the fork, while the other jobs do the same to other forks.
    pub fn pass_owner(&self) -> ResourceOwner {
        self.job_owner(self.jobs_max())
    }

    /// The owner for one of `jobs`, which together look ahead through a quarter of the pool at most.
    fn job_owner(&self, jobs: usize) -> ResourceOwner {
        let budget: usize = JOB_BUDGET_MAX.min(self.pool.settings().pages / (4 * jobs));
        ResourceOwner::with_budget(&self.pool, "scan job", budget)
    }
}
