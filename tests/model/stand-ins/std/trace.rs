//! What the threads have done in the current schedule, to be shown if it fails.

use std::cell::RefCell;
use std::panic::Location;

use loom::thread::ThreadId;

type Step = (ThreadId, &'static str, &'static Location<'static>);

thread_local! {
    // Loom runs all the threads of a schedule on one real thread.
    static STEPS: RefCell<Vec<Step>> = const { RefCell::new(Vec::new()) };
}

/// Notes that the caller has just done `action`.
#[track_caller]
pub fn record(action: &'static str) {
    let step = (loom::thread::current().id(), action, Location::caller());
    STEPS.with_borrow_mut(|steps| steps.push(step));
}

pub(crate) fn length() -> usize {
    STEPS.with_borrow(Vec::len)
}

pub fn clear() {
    STEPS.with_borrow_mut(Vec::clear);
}

/// One line for each step, with each thread's in a column of its own.
pub fn render() -> String {
    let mut threads = Vec::new();
    let line = |&(thread, action, place): &Step| {
        if !threads.contains(&thread) {
            threads.push(thread);
        }
        let indent = 24 * threads.iter().take_while(|&&other| other != thread).count();
        let file = place.file().rsplit('/').next().unwrap_or_default();
        format!("{:indent$}{action} at {file}:{}\n", "", place.line())
    };
    STEPS.with_borrow(|steps| steps.iter().map(line).collect())
}
