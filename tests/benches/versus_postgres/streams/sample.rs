//! One timed run, on either side.

use std::time::{Duration, Instant};

use engine::BufferPool;
use storage_readstream::PoolStatistics;

/// What a run cost, and what it found.
pub struct Sample {
    /// The elapsed time.
    pub milliseconds: f64,
    /// The read calls, each of one or more blocks.
    pub reads: f64,
    /// The blocks that they covered.
    pub blocks_read: f64,
    /// The time spent waiting for them.
    pub wait_milliseconds: f64,
    /// User and system time, I/O workers included.
    pub cpu_milliseconds: f64,
    /// The result, on which all sides must agree.
    pub answer: String,
}

impl Sample {
    /// Times `work`, which reads through `pool` and returns its answer.
    pub fn take(pool: &BufferPool, work: impl FnOnce() -> String) -> Self {
        pool.take_statistics();
        let cpu_before: Duration = cpu_time();
        let start: Instant = Instant::now();
        let answer: String = work();
        let elapsed: Duration = start.elapsed();
        let cpu: Duration = cpu_time() - cpu_before;
        let statistics: PoolStatistics = pool.take_statistics();
        Self {
            milliseconds: elapsed.as_secs_f64() * 1000.0,
            reads: statistics.reads as f64,
            blocks_read: statistics.blocks_read as f64,
            wait_milliseconds: statistics.io_wait.as_secs_f64() * 1000.0,
            cpu_milliseconds: cpu.as_secs_f64() * 1000.0,
            answer,
        }
    }
}

/// The processor time of all this process's threads, those that serve its io_urings among them.
#[expect(unsafe_code, reason = "the standard library has no such clock")]
fn cpu_time() -> Duration {
    let mut time: libc::timespec = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call writes only to `time`, which outlives it.
    let status: i32 = unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    assert_eq!(status, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
