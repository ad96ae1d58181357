//! Jobs whose results are small, and so can all wait for the end.
//!
//! Nobody has to receive them meanwhile, so the calling thread is one of the jobs, and no job waits for
//! another. Ranges shorten towards the end of the fork, so that the jobs finish together.

use std::panic::resume_unwind;
use std::thread;

use parking_lot::{Mutex, MutexGuard};
use storage_page::{BlockNumber, BlockRange};
use storage_readstream::ResourceOwner;

/// The shortest range, except for the last: 2 MB.
const RANGE_BLOCKS_MIN: u32 = 256;

/// The longest: 128 MB. Looking ahead starts afresh in each range, but progress shows only at its end.
const RANGE_BLOCKS_MAX: u32 = 16_384;

/// What one job has done: the start of each of its ranges, with the result.
type Done<T, E> = Vec<(BlockNumber, Result<T, E>)>;

/// The results of `work` on each range of `blocks` in block order, or the error of the earliest range.
pub(super) fn gather<T: Send, E: Send>(
    jobs: usize,
    blocks: BlockRange,
    new_owner: impl Fn() -> ResourceOwner + Sync,
    work: impl Fn(&ResourceOwner, BlockRange) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let remaining: Mutex<BlockRange> = Mutex::new(blocks);
    let job = || {
        let owner: ResourceOwner = new_owner();
        let mut done: Done<T, E> = Vec::new();
        while let Some(range) = take_range(&remaining, jobs) {
            let result: Result<T, E> = work(&owner, range.clone());
            if result.is_err() {
                // Earlier ranges have all been taken, so an earlier error will still be found.
                *remaining.lock() = BlockRange::default();
            }
            done.push((range.start, result));
        }
        done
    };

    let mut done = on_threads(jobs, job);
    done.sort_by_key(|&(start, _)| start);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Runs `job` on up to `jobs` threads, the caller's among them, and returns all that they have done. The work
/// of a thread that the system will not start must fall to the others.
pub fn on_threads<T: Send>(jobs: usize, job: impl Fn() -> Vec<T> + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let start = |_| thread::Builder::new().spawn_scoped(scope, &job).ok();
        let others: Vec<_> = (1..jobs).filter_map(start).collect();
        let mut done = job();
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        done
    })
}

/// One job takes half as much as it leaves for each other, in case this range or this core is a slow one.
pub(super) fn share_of(remaining: &BlockRange, jobs: usize) -> u32 {
    (remaining.block_count() / (2 * jobs as u32 - 1)).max(RANGE_BLOCKS_MIN)
}

fn take_range(remaining: &Mutex<BlockRange>, jobs: usize) -> Option<BlockRange> {
    let mut remaining: MutexGuard<'_, BlockRange> = remaining.lock();
    let length = share_of(&remaining, jobs).min(RANGE_BLOCKS_MAX);
    (!remaining.is_empty()).then(|| remaining.split_front(length))
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use storage_readstream::{BufferPool, PoolSettings};

    use super::*;

    fn owners() -> impl Fn() -> ResourceOwner + Sync {
        let pool = BufferPool::new(PoolSettings::default()).unwrap();
        move || ResourceOwner::new(&pool, "test")
    }

    #[test]
    fn ranges_cover_the_blocks_in_order_and_let_equal_jobs_finish_together() {
        for jobs in [1, 2, 3, 16] {
            for count in [0, 1, 4097, 20_000, 86_207] {
                let blocks = BlockRange::new(1, count + 1);
                let work = |_: &ResourceOwner, range| {
                    thread::yield_now();
                    Ok::<_, ()>(range)
                };
                let ranges = gather(jobs, blocks.clone(), owners(), work).unwrap();
                assert!(ranges.iter().cloned().flatten().eq(blocks));

                let mut loads = vec![0; jobs];
                for range in ranges {
                    *loads.iter_mut().min().unwrap() += range.block_count();
                }
                let longest = loads.into_iter().max().unwrap();
                assert!(longest <= count / jobs as u32 + 256, "{jobs} jobs, {count}");
            }
        }
    }

    #[test]
    fn the_earliest_error_counts_and_ends_the_work() {
        for _ in 0..20 {
            let (together, taken) = (Barrier::new(3), Mutex::new(0));
            let work = |_: &ResourceOwner, range: BlockRange| {
                *taken.lock() += 1;
                together.wait();
                Err::<(), _>(range.start.0)
            };
            let blocks = BlockRange::new(7, 7 + 100 * RANGE_BLOCKS_MAX);
            assert_eq!(gather(3, blocks, owners(), work), Err(7));
            assert_eq!(taken.into_inner(), 3);
        }
    }
}
