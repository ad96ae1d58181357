//! Choosing blocks at random without remembering them.
//!
//! Each block in turn is taken with the probability "still wanted" over "still to come". That gives
//! exactly the wanted number, every subset being as likely, and already in file order.

use access_common::PageItems;
use storage_page::{BlockNumber, BlockRange};

pub(super) struct Sampler {
    to_come: BlockRange,
    wanted: u32,
    random: fastrand::Rng,
}

impl Sampler {
    pub fn new(blocks: BlockRange, wanted: u32, seed: u64) -> Self {
        Self {
            to_come: blocks,
            wanted,
            random: fastrand::Rng::with_seed(seed),
        }
    }
}

impl Iterator for Sampler {
    type Item = (BlockNumber, PageItems);

    fn next(&mut self) -> Option<Self::Item> {
        while self.wanted > 0 {
            let candidates: u32 = self.to_come.block_count();
            let block: BlockNumber = self.to_come.next()?;
            if self.random.u32(..candidates) < self.wanted {
                self.wanted -= 1;
                return Some((block, PageItems::All));
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_block_is_as_likely_and_the_count_is_exact() {
        let mut times_taken = [0; 10];
        for seed in 0..3000 {
            let sample: Vec<_> = Sampler::new(BlockRange::new(0, 10), 3, seed).collect();
            assert_eq!(sample.len(), 3);
            sample
                .iter()
                .for_each(|(block, _)| times_taken[block.0 as usize] += 1);
        }
        assert!(
            times_taken.iter().all(|times| (800..1000).contains(times)),
            "{times_taken:?}"
        );
        assert_eq!(Sampler::new(BlockRange::new(0, 10), 99, 0).count(), 10);
    }
}
