//! Spreading work over threads: across small tables, and within large ones.

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};

use query::{ReadSettings, Relation};

use crate::scope::Family;

/// A family up to this size is one thread's work: one range of a parallel scan.
const SMALL_FAMILY_BYTES: u64 = 32 << 20;

/// The frames that a thread needs to read ahead beside others.
const POOL_PAGES_PER_JOB: usize = 128;

/// How large families take their turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Turns {
    OneByOne,
    /// Two at a time, for work that leaves threads idle in places and needs little memory.
    Overlapping,
}

/// Runs `work` on every family, and tells it how many threads it may use. Results keep their order.
pub(crate) fn for_each_family<'db, T: Send>(
    families: &[Family<'db>],
    (settings, turns): (&ReadSettings, Turns),
    work: impl Fn(&Family<'db>, NonZeroUsize) -> T + Sync,
) -> Vec<T> {
    let affordable = NonZeroUsize::new(settings.pool.settings().pages / POOL_PAGES_PER_JOB)
        .unwrap_or(NonZeroUsize::MIN);
    let jobs = settings.options.jobs.min(affordable);
    // The pool cannot keep a page of each of so many, and remembering their files would only take memory.
    let are_many = families.len() > settings.pool.settings().pages;
    let work = |family: &Family<'db>, jobs| {
        let result = work(family, jobs);
        for member in family.members().filter(|_| are_many) {
            member.transaction().catalog().release(member.entry());
        }
        result
    };
    let mut results = map(families, jobs, |family| {
        let size_of = |member: Relation<'_>| member.size_bytes().ok()?;
        match family.members().filter_map(size_of).sum() {
            ..=SMALL_FAMILY_BYTES => Ok(work(family, NonZeroUsize::MIN)),
            large_bytes => Err(large_bytes),
        }
    });
    let sizes = results.iter().map(|it| it.as_ref().err().copied());
    let mut large: Vec<_> = sizes
        .enumerate()
        .filter_map(|(place, it)| Some((Reverse(it?), place)))
        .collect();
    // The largest first, so that they end together.
    large.sort_unstable();
    let threads_max = || affordable.min(settings.pool.settings().storage.readers_max());
    let overlaps =
        turns == Turns::Overlapping && (2..=threads_max().get() / 2).contains(&jobs.get());
    let at_once = NonZeroUsize::MIN.saturating_add(overlaps.into());
    for (place, result) in map(&large, at_once, |&(_, place)| {
        (place, work(&families[place], jobs))
    }) {
        results[place] = Ok(result);
    }
    results.into_iter().flatten().collect()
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
