//! Running a scenario under every schedule, and showing the one that fails.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::Once;
use std::{env, mem, panic, process, thread};

use stand_in_std::sync::atomic::LOADS_MAY_BE_STALE;
use stand_in_std::thread::Builder;
use stand_in_std::trace;

use crate::disk;

/// More steps than this in one schedule count as a loop that never ends.
const STEPS_MAX: usize = 5_000;

thread_local! {
    static SCHEDULES: Cell<u64> = const { Cell::new(0) };
}

/// Searches twice: with up to `preemptions`, and then with one less but with stale loads.
pub fn explore(preemptions: usize, scenario: fn()) {
    // Loom's threads end by a panic, which it hides behind a hook of its own, put in front of this one.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| panic::set_hook(Box::new(report_and_exit)));
    let more: usize = env::var("MORE_PREEMPTIONS").map_or(0, |more| more.parse().unwrap());
    let fresh = search(preemptions + more, false, scenario);
    let stale = search(preemptions + more - 1, true, scenario);
    assert!(fresh > 1, "nothing in this scenario races");
    println!(
        "{fresh:>7} schedules, {stale:>6} with stale loads: {}",
        test_name()
    );
}

fn search(preemptions: usize, loads_may_be_stale: bool, scenario: fn()) -> u64 {
    let mut search = loom::model::Builder::new();
    search.preemption_bound = Some(preemptions);
    search.max_branches = STEPS_MAX;
    LOADS_MAY_BE_STALE.set(loads_may_be_stale);
    let before = SCHEDULES.get();
    search.check(move || {
        // Only now have the previous schedule's I/O workers ended.
        disk::assert_freed();
        SCHEDULES.set(SCHEDULES.get() + 1);
        trace::clear();
        io_uring::CALLS_LEFT.set(u32::MAX);
        Builder::new().spawn(scenario).unwrap().join().unwrap();
    });
    disk::assert_freed();
    SCHEDULES.get() - before
}

/// Unwinding would run the pool's destructors in a broken schedule, and bury the first failure.
fn report_and_exit(failure: &panic::PanicHookInfo<'_>) {
    let (steps, test, schedule) = (trace::render(), test_name(), SCHEDULES.get());
    let _ = writeln!(
        io::stderr(),
        "\n{steps}\n{failure}\nin schedule {schedule}; to replay it: tests/model/run {test}"
    );
    process::exit(101);
}

fn test_name() -> String {
    thread::current().name().unwrap_or_default().to_owned()
}

/// Runs both at once, each as a thread, and returns when they have ended.
///
/// They may borrow owners that were made beforehand, so that no schedules are spent on making them.
pub fn race(first: impl FnOnce(), second: impl FnOnce()) {
    let first: Box<dyn FnOnce() + '_> = Box::new(first);
    // SAFETY: loom's threads take turns on one real thread. This one is joined before its borrows
    // end, and a panic ends the process.
    let first: Box<dyn FnOnce() + Send> = unsafe { mem::transmute(first) };
    let first = Builder::new().spawn(first).unwrap();
    second();
    first.join().unwrap();
}
