//! The page checksum: 32 independent FNV-like hashes, folded into 16 bits.
//!
//! The lanes exist so that the work can be vectorised. One portable body is compiled once per
//! instruction set, and the best that the processor has is chosen at run time.

use crate::{BlockNumber, PAGE_SIZE, Page};

const LANES: usize = 32;
const ROWS: usize = PAGE_SIZE / size_of::<Row>();
const PRIME: u32 = 16_777_619;

/// One word for each lane.
type Row = [u32; LANES];

/// The lanes' starting values, fixed by the file format.
const SEEDS: Row = [
    0x5B1F36E9, 0xB8525960, 0x02AB50AA, 0x1DE66D2A, 0x79FF467A, 0x9BB9F8A3, 0x217E7CD2, 0x83E13D2C,
    0xF8D4474F, 0xE39EB970, 0x42C6AE16, 0x993216FA, 0x7B093B5D, 0x98DAFF3C, 0xF718902A, 0x0B1C9CDB,
    0xE58F764B, 0x187636BC, 0x5D7B3BB1, 0xE73DE7DE, 0x92BEC979, 0xCCA6C0B2, 0x304A0979, 0x85AA43D4,
    0x783125BB, 0x6CA8EAA2, 0xE407EAC6, 0x4B5CFC3E, 0x9FBF8C76, 0x15CA20BE, 0xF2CA9FD3, 0x959BD756,
];

/// Masks the stored checksum, the low half of the third word, out of the first row.
const FIRST_ROW_MASK: Row = {
    let mut mask: Row = [u32::MAX; LANES];
    mask[2] = 0xFFFF_0000;
    mask
};

/// The checksum that `page` should carry when stored at `block`. Never 0.
pub(crate) fn checksum(page: &Page, block: BlockNumber) -> u16 {
    ((hash_fastest(page) ^ block.0) % 65_535 + 1) as u16
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "calls kernels built for newer processors")]
fn hash_fastest(page: &Page) -> u32 {
    #[target_feature(enable = "avx2")]
    fn hash_avx2(page: &Page) -> u32 {
        hash(page)
    }
    #[target_feature(enable = "sse4.1")]
    fn hash_sse41(page: &Page) -> u32 {
        hash(page)
    }

    // Each lane is one chain of dependent multiplications, so registers wider than AVX2's would
    // only wait on the same latency.
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        unsafe { hash_avx2(page) }
    } else if is_x86_feature_detected!("sse4.1") {
        // SAFETY: the processor has SSE4.1.
        unsafe { hash_sse41(page) }
    } else {
        hash(page)
    }
}

#[cfg(not(target_arch = "x86_64"))]
use hash as hash_fastest;

#[inline(always)]
fn hash(page: &Page) -> u32 {
    let rows: &[Row; ROWS] = bytemuck::cast_ref(page);
    let first: Row = std::array::from_fn(|lane| rows[0][lane] & FIRST_ROW_MASK[lane]);

    let mut lanes: Row = SEEDS;
    mix(&mut lanes, &first);
    for row in &rows[1..] {
        mix(&mut lanes, row);
    }
    // Two empty rounds spread the last row's bits.
    mix(&mut lanes, &[0; LANES]);
    mix(&mut lanes, &[0; LANES]);
    lanes.into_iter().fold(0, |folded, lane| folded ^ lane)
}

#[inline(always)]
fn mix(lanes: &mut Row, row: &Row) {
    for (lane, word) in lanes.iter_mut().zip(row) {
        let mixed: u32 = *lane ^ word;
        *lane = mixed.wrapping_mul(PRIME) ^ (mixed >> 17);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_servers_checksums() {
        let page = Page::empty();
        assert_eq!(checksum(&page, BlockNumber(0)), 25952);
        assert_eq!(checksum(&page, BlockNumber(1)), 25951);
        assert_eq!(checksum(&page, BlockNumber(131_072)), 25950);
    }

    #[test]
    fn the_dispatched_kernel_matches_the_portable_one() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut page = Page::zeroed();
        for _ in 0..200 {
            random.fill(page.bytes_mut());
            assert_eq!(hash_fastest(&page), hash(&page));
        }
    }
}
