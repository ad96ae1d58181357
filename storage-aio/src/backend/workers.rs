//! The `worker` back end: threads that make ordinary blocking reads.
//!
//! Workers also finish the reads, so checksums are verified in parallel with the scan.

use std::io;
use std::num::NonZeroUsize;
use std::thread;

use crossbeam_channel::{Receiver, Sender};

use crate::Read;

/// Reads that may wait for a worker.
const QUEUE_LENGTH: usize = 256;

/// The threads end by themselves once this is dropped and the queue is empty.
#[derive(Debug)]
pub(crate) struct Workers {
    queue: Sender<Read>,
}

impl Workers {
    pub fn start(count: NonZeroUsize) -> io::Result<Self> {
        let (queue, reads) = crossbeam_channel::bounded::<Read>(QUEUE_LENGTH);
        for number in 0..count.get() {
            let reads: Receiver<Read> = reads.clone();
            thread::Builder::new()
                .name(format!("io-worker-{number}"))
                .spawn(move || {
                    reads
                        .iter()
                        .for_each(|read: Read| read.perform_if_waiting())
                })?;
        }
        Ok(Self { queue })
    }

    pub fn submit(&self, reads: &[Read]) {
        for read in reads {
            // When the workers are this far behind, the read's waiter will get to it first.
            let _ = self.queue.try_send(read.clone());
        }
    }
}
