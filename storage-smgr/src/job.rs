//! Writing that goes on while the writer does something else.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::WriteFiles;

/// Work that is offered to another thread. If none has begun it, whoever waits for it does it.
///
/// Dropping a job cancels it or waits for it, so no work outlasts its owner.
pub struct Job<T>(Arc<Mutex<Stage<T>>>);

/// It stays locked while the work is being done.
struct Stage<T> {
    work: Option<Box<dyn FnOnce() -> T + Send>>,
    outcome: Option<std::thread::Result<T>>,
}

impl<T> Stage<T> {
    fn run(&mut self) {
        if let Some(work) = self.work.take() {
            self.outcome = Some(panic::catch_unwind(AssertUnwindSafe(work)));
        }
    }
}

impl<T: Send + 'static> Job<T> {
    /// Offers `work` to [`WriteFiles::spawn`].
    pub fn start(file_system: &dyn WriteFiles, work: impl FnOnce() -> T + Send + 'static) -> Self {
        let stage: Arc<Mutex<Stage<T>>> = Arc::new(Mutex::new(Stage {
            work: Some(Box::new(work)),
            outcome: None,
        }));
        let offered: Arc<Mutex<Stage<T>>> = Arc::clone(&stage);
        file_system.spawn(Box::new(move || {
            // If it is locked, its owner has come first.
            if let Some(mut stage) = offered.try_lock() {
                stage.run();
            }
        }));
        Self(stage)
    }

    /// The work's result. If it panicked, so does this.
    pub fn wait(self) -> T {
        let mut stage: MutexGuard<'_, Stage<T>> = self.0.lock();
        stage.run();
        (stage.outcome.take().expect("the work has been done"))
            .unwrap_or_else(|panic: Box<dyn std::any::Any + Send>| panic::resume_unwind(panic))
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        self.0.lock().work = None;
    }
}

impl<T> fmt::Debug for Job<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Job").finish_non_exhaustive()
    }
}
