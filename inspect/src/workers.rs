//! Spreading work over threads: across small tables, and within large ones.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};

use query::{ReadSettings, Relation};

use crate::scope::Family;

/// A family up to this size is one thread's work: one range of a parallel scan.
const SMALL_FAMILY_BYTES: u64 = 32 << 20;

/// The frames that a thread needs to read ahead beside others.
const POOL_PAGES_PER_JOB: usize = 128;

/// Runs `work` on every family, and tells it how many threads it may use. Results keep their order.
pub(crate) fn for_each_family<'db, T: Send>(
    families: &[Family<'db>],
    settings: &ReadSettings,
    work: impl Fn(&Family<'db>, NonZeroUsize) -> T + Sync,
) -> Vec<T> {
    let affordable: Option<NonZeroUsize> =
        NonZeroUsize::new(settings.pool.settings().pages / POOL_PAGES_PER_JOB);
    let jobs: NonZeroUsize = settings
        .options
        .jobs
        .min(affordable.unwrap_or(NonZeroUsize::MIN));
    // The pool cannot keep a page of each of so many, and remembering their files would only take memory.
    let are_many = families.len() > settings.pool.settings().pages;
    let work = |family: &Family<'db>, jobs| {
        let result = work(family, jobs);
        for member in family.members().filter(|_| are_many) {
            member.transaction().catalog().release(member.entry());
        }
        result
    };
    let small: Vec<Option<T>> = map(families, jobs, |family: &Family<'db>| {
        let size_of = |member: Relation<'_>| member.size_bytes().ok()?;
        let is_small: bool =
            family.members().filter_map(size_of).sum::<u64>() <= SMALL_FAMILY_BYTES;
        is_small.then(|| work(family, NonZeroUsize::MIN))
    });
    (small.into_iter().zip(families))
        .map(|(result, family)| result.unwrap_or_else(|| work(family, jobs)))
        .collect()
}

/// Runs `work` on every item, on up to `jobs` threads. Results keep their order.
pub(crate) fn map<Item: Sync, T: Send>(
    items: &[Item],
    jobs: NonZeroUsize,
    work: impl Fn(&Item) -> T + Sync,
) -> Vec<T> {
    let next: AtomicUsize = AtomicUsize::new(0);
    let take = || {
        let position: usize = next.fetch_add(1, Ordering::Relaxed);
        Some((position, work(items.get(position)?)))
    };
    let job = || std::iter::from_fn(take).collect::<Vec<(usize, T)>>();
    let mut results = access_common::on_threads(jobs.get().min(items.len()), job);
    results.sort_unstable_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}
