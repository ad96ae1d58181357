//! The workers' queue, over loom's locks: one sender, which never waits, and many receivers.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

#[derive(Debug)]
struct Channel<T> {
    /// The messages, and whether the sender is gone.
    state: Mutex<(VecDeque<T>, bool)>,
    changed: Condvar,
    capacity: usize,
}

#[derive(Debug)]
pub struct Sender<T>(Arc<Channel<T>>);

#[derive(Clone)]
pub struct Receiver<T>(Arc<Channel<T>>);

thread_local! {
    static HANG_UP: Cell<Option<Box<dyn FnOnce()>>> = const { Cell::new(None) };
}

/// Lets the workers end although their sender has been forgotten. Loom waits for every thread.
pub fn hang_up() {
    HANG_UP.take().into_iter().for_each(|hang_up| hang_up());
}

pub fn bounded<T: 'static>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let channel = Arc::new(Channel {
        state: Mutex::new((VecDeque::new(), false)),
        changed: Condvar::new(),
        capacity,
    });
    let latest = Arc::downgrade(&channel);
    HANG_UP.set(Some(Box::new(move || drop(latest.upgrade().map(Sender)))));
    (Sender(Arc::clone(&channel)), Receiver(channel))
}

impl<T> Sender<T> {
    pub fn try_send(&self, message: T) -> Result<(), T> {
        let (messages, _) = &mut *self.0.state.lock();
        if messages.len() == self.0.capacity {
            return Err(message);
        }
        messages.push_back(message);
        self.0.changed.notify_all();
        Ok(())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.0.state.lock().1 = true;
        self.0.changed.notify_all();
    }
}

impl<T> Receiver<T> {
    pub fn iter(&self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| {
            let mut state = self.0.state.lock();
            while state.0.is_empty() && !state.1 {
                self.0.changed.wait(&mut state);
            }
            state.0.pop_front()
        })
    }
}
