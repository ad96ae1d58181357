//! Jobs whose results are large, and so are passed on to the calling thread while the work goes on.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;
use storage_page::BlockRange;
use storage_readstream::ResourceOwner;

/// Results that a range may have waiting before its job is held back.
const RESULTS_PER_RANGE_MAX: usize = 16;

/// The receiving end of one range's results.
type Results<T, E> = Receiver<Result<T, E>>;

/// Ends the jobs when the consumer is done, however that comes about.
struct StopJobs<'a, T, E> {
    is_abandoned: &'a AtomicBool,
    queued: &'a Receiver<Results<T, E>>,
}

impl<T, E> Drop for StopJobs<'_, T, E> {
    fn drop(&mut self) {
        self.is_abandoned.store(true, Ordering::Relaxed);
        // A job that is held back wakes only when its range's receiver is dropped, and a channel keeps
        // what is queued in it for as long as any job lives.
        self.queued.iter().for_each(drop);
    }
}

/// Returns false, with no range taken, if the system would not start even one thread.
pub(super) fn run_on_threads<T: Send, WorkError: Send, E: From<WorkError>>(
    jobs: usize,
    ranges: &mut (impl Iterator<Item = BlockRange> + Send),
    new_owner: &(impl Fn() -> ResourceOwner + Sync),
    work: &(impl Fn(&ResourceOwner, BlockRange, Emit<'_, T>) -> Result<(), WorkError> + Sync),
    consume: &mut impl FnMut(T) -> Result<(), E>,
) -> Result<bool, E> {
    // Each range gets a channel for its results. A job queues that channel in the same step as it takes
    // the range, so the queue is in block order. The bounds hold the jobs back.
    let (queue, queued) = crossbeam_channel::bounded::<Results<T, WorkError>>(jobs);
    let ranges = Mutex::new(ranges);
    let is_abandoned: AtomicBool = AtomicBool::new(false);
    let take_range = |queue: &Sender<Results<T, WorkError>>| {
        let mut ranges = ranges.lock();
        let range: BlockRange = ranges
            .next()
            .filter(|_| !is_abandoned.load(Ordering::Relaxed))?;
        let (reply, results) = crossbeam_channel::bounded(RESULTS_PER_RANGE_MAX);
        queue.send(results).ok().map(|()| (range, reply))
    };

    thread::scope(|scope| {
        let mut started: bool = false;
        for queue in std::iter::repeat_n(queue, jobs) {
            let job = move || {
                let owner: ResourceOwner = new_owner();
                while let Some((range, reply)) = take_range(&queue) {
                    if let Err(error) =
                        work(&owner, range, &mut |result| reply.send(Ok(result)).is_ok())
                    {
                        // Nobody listens once an earlier range has failed.
                        let _ = reply.send(Err(error));
                    }
                }
            };
            started |= thread::Builder::new().spawn_scoped(scope, job).is_ok();
        }
        let _stop: StopJobs<'_, T, WorkError> = StopJobs {
            is_abandoned: &is_abandoned,
            queued: &queued,
        };
        queued
            .iter()
            .flatten()
            .try_for_each(|result| consume(result?))?;
        Ok(started)
    })
}

/// Takes a result from a job, and says whether more are wanted.
pub type Emit<'a, T> = &'a mut dyn FnMut(T) -> bool;

/// Gives what `work` emits straight to `consume`, for work that stays on the calling thread.
pub fn run_inline<T, WorkError, E: From<WorkError>>(
    work: impl FnOnce(Emit<'_, T>) -> Result<(), WorkError>,
    mut consume: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    let mut failure: Option<E> = None;
    let result: Result<(), WorkError> = work(&mut |result: T| {
        failure = failure.take().or_else(|| consume(result).err());
        failure.is_none()
    });
    failure.map_or(result.map_err(E::from), Err)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use storage_readstream::{BufferPool, PoolSettings};

    use super::*;

    /// Every range has more results than may wait, so jobs are blocked when the consumer gives up.
    #[test]
    fn jobs_that_are_held_back_end_when_the_consumer_fails() {
        let (done, outcome) = mpsc::channel();
        thread::spawn(move || {
            let pool = BufferPool::new(PoolSettings::default()).unwrap();
            for stop_at in [0, 50, 450] {
                let mut seen = Vec::new();
                let result = run_on_threads(
                    3,
                    &mut (0..20).map(|start| BlockRange::new(start, start + 1)),
                    &|| ResourceOwner::new(&pool, "test"),
                    &|_, range, emit: Emit<'_, u32>| {
                        let _ = (0..100).all(|number| emit(range.start.0 * 100 + number));
                        Ok::<(), u32>(())
                    },
                    &mut |number| {
                        seen.push(number);
                        if number == stop_at {
                            // Gives the jobs time to fill their queues.
                            thread::sleep(Duration::from_millis(20));
                            return Err(number);
                        }
                        Ok(())
                    },
                );
                done.send((result, seen, stop_at)).unwrap();
            }
        });
        for _ in 0..3 {
            let (result, seen, stop_at) = outcome
                .recv_timeout(Duration::from_secs(20))
                .expect("no deadlock");
            assert_eq!((result, seen), (Err(stop_at), (0..=stop_at).collect()));
        }
    }
}
