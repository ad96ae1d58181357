//! Pinning and unpinning cached pages while others are held, as a stream does.

use std::collections::VecDeque;
use std::path::PathBuf;

use storage_readstream::{BlockNumber, BufferPool, Fork, Pin, PoolFile, ResourceOwner, Strategy};

use super::files::{self, EXTRA};
use super::sample::Sample;
use super::setup::{Setup, State};
use super::trial::{Runner, Subject};

/// How many pins one run takes. Short runs let all sides meet the same moods of the machine.
const PINS: u32 = 100_000;
/// The same pages whatever is held, so that the processor's caches favour no side.
const BLOCKS: u32 = 2048;

/// Releases the oldest pin and takes a new one, over and over.
pub struct Pinning;

impl Subject for Pinning {
    fn ours(&self, state: State, setup: &Setup) -> Runner<'_> {
        let pool: BufferPool = BufferPool::new(setup.options(state).pool).unwrap();
        let path: PathBuf = EXTRA.stopped.file(&files::segments(&EXTRA, "striped")[0]);
        let file: PoolFile = pool.open(&path, Fork::Main);
        let pins_held: usize = setup.pins_held;
        cycle(&pool, &file, pins_held, BLOCKS);
        Box::new(move || Sample::take(&pool, || cycle(&pool, &file, pins_held, PINS).to_string()))
    }
}

/// Returns how many of the pins were hits.
fn cycle(pool: &BufferPool, file: &PoolFile, pins_held: usize, pins: u32) -> u64 {
    let owner: ResourceOwner = ResourceOwner::new(pool, "pins");
    let mut held: VecDeque<Pin<'_>> = VecDeque::with_capacity(BLOCKS as usize);
    for step in 0..pins {
        if held.len() == pins_held {
            held.pop_front();
        }
        let block: BlockNumber = BlockNumber(step % BLOCKS);
        held.push_back(owner.read(file, block, Strategy::Normal).unwrap());
    }
    owner.statistics().hits
}
