//! The device's own limit: the best of several read sizes and queue depths, with direct I/O and
//! none of our code.

use std::fs::{File, OpenOptions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;
use std::{fmt, thread};

use io_uring::{IoUring, opcode, squeue, types};
use memmap2::{Advice, MmapMut};
use tests::PAGE_SIZE;

use super::files::{self, EXTRA};
use super::statistics::Sorted;

const SEQUENTIAL_BYTES: usize = 128 << 20;
const RANDOM_READS: usize = 5000;
const RUNS: usize = 3;

/// The order in which an experiment reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// Long runs of adjacent blocks.
    Sequential,
    /// Single blocks.
    Random,
}

impl Pattern {
    /// Both, in order.
    pub const ALL: [Self; 2] = [Self::Sequential, Self::Random];
}

/// The best speed for one pattern, and how it was reached.
pub struct Limit {
    /// The median of that setting's runs.
    pub bytes_per_second: f64,
    read_bytes: usize,
    depth: usize,
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let megabytes: f64 = self.bytes_per_second / 1e6;
        let (kilobytes, depth): (usize, usize) = (self.read_bytes >> 10, self.depth);
        write!(
            formatter,
            "{megabytes:.0} MB/s ({depth} reads of {kilobytes} kB in flight)"
        )
    }
}

/// Measures the limit for `pattern`.
pub fn limit(pattern: Pattern) -> Limit {
    let path: PathBuf = EXTRA.stopped.file(&files::segments(&EXTRA, "narrow")[0]);
    let mut direct: OpenOptions = File::options();
    let file: File = (direct.read(true).custom_flags(libc::O_DIRECT).open(path)).unwrap();
    let settings: &[(usize, usize)] = match pattern {
        Pattern::Sequential => &[
            (128, 16),
            (128, 64),
            (1024, 2),
            (1024, 8),
            (1024, 32),
            (4096, 4),
        ],
        Pattern::Random => &[(8, 16), (8, 64), (8, 256)],
    };
    (settings.iter())
        .map(|&(kilobytes, depth)| measure(&file, pattern, kilobytes << 10, depth))
        .max_by(|left, right| left.bytes_per_second.total_cmp(&right.bytes_per_second))
        .unwrap()
}

fn measure(file: &File, pattern: Pattern, read_bytes: usize, depth: usize) -> Limit {
    let pages: usize = file.metadata().unwrap().len() as usize / PAGE_SIZE;
    let offsets: Vec<usize> = match pattern {
        Pattern::Sequential => (0..SEQUENTIAL_BYTES).step_by(read_bytes).collect(),
        Pattern::Random => (0..RANDOM_READS)
            .map(|_| fastrand::usize(..pages) * PAGE_SIZE)
            .collect(),
    };
    // Huge pages, as the pool has, let a large read reach the device in one piece.
    let mut memory: MmapMut = MmapMut::map_anon((read_bytes * depth).max(4 << 20)).unwrap();
    let _ = memory.advise(Advice::HugePage);
    memory.fill(1);
    let mut buffers: Vec<&mut [u8]> = memory.chunks_mut(read_bytes).take(depth).collect();

    let run = |_| {
        let ring: Option<IoUring> = IoUring::new(depth as u32).ok();
        let start: Instant = Instant::now();
        match ring {
            Some(ring) => read_with_ring(ring, file, &offsets, &mut buffers),
            None => read_with_threads(file, &offsets, &mut buffers),
        }
        (offsets.len() * read_bytes) as f64 / start.elapsed().as_secs_f64()
    };
    Limit {
        bytes_per_second: (0..RUNS).map(run).collect::<Sorted>().median(),
        read_bytes,
        depth,
    }
}

#[expect(unsafe_code, reason = "the kernel fills the buffers")]
fn read_with_ring(mut ring: IoUring, file: &File, offsets: &[usize], buffers: &mut [&mut [u8]]) {
    let mut idle: Vec<usize> = (0..buffers.len()).collect();
    let mut offsets = offsets.iter();
    let mut is_whole: bool = true;
    while offsets.len() > 0 || idle.len() < buffers.len() {
        while offsets.len() > 0
            && let Some(slot) = idle.pop()
        {
            let (buffer, descriptor): (&mut [u8], i32) = (buffers[slot], file.as_raw_fd());
            let read: squeue::Entry = opcode::Read::new(
                types::Fd(descriptor),
                buffer.as_mut_ptr(),
                buffer.len() as u32,
            )
            .offset(*offsets.next().unwrap() as u64)
            .build()
            .user_data(slot as u64);
            // SAFETY: a buffer has one read at a time, and this function neither returns nor
            // unwinds before all have completed. The ring has an entry for each buffer.
            unsafe { ring.submission().push(&read) }.unwrap();
        }
        if let Err(cause) = ring.submit_and_wait(1)
            && cause.kind() != std::io::ErrorKind::Interrupted
        {
            eprintln!("io_uring failed with reads in flight: {cause}");
            std::process::abort();
        }
        for completion in ring.completion() {
            let slot: usize = completion.user_data() as usize;
            is_whole &= completion.result() as usize == buffers[slot].len();
            idle.push(slot);
        }
    }
    assert!(is_whole, "a read of the device failed");
}

fn read_with_threads(file: &File, offsets: &[usize], buffers: &mut [&mut [u8]]) {
    let next: AtomicUsize = AtomicUsize::new(0);
    thread::scope(|scope| {
        for buffer in buffers {
            scope.spawn(|| {
                while let Some(&offset) = offsets.get(next.fetch_add(1, Ordering::Relaxed)) {
                    file.read_exact_at(buffer, offset as u64).unwrap();
                }
            });
        }
    });
}
