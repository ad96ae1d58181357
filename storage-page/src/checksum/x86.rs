//! Checksum kernels for x86-64, chosen at run time.
//!
//! Each lane is one chain of dependent multiplications, so a single page leaves the processor mostly
//! waiting. A kernel therefore hashes several pages side by side.

#![expect(unsafe_code, reason = "calls code built for newer processors")]

use std::arch::x86_64::*;

use super::{PRIME, ROWS, Row, first_round, last_rounds, rows_of};
use crate::Page;

type Kernel<const N: usize> = fn([&Page; N]) -> [u32; N];

/// Defines a kernel that keeps a page's lanes in `$count` registers.
macro_rules! kernel {
    ($name:ident, $feature:literal, [$vector:ty; $count:literal], $splat:ident, $xor:ident, $multiply:ident, $shift:ident) => {
        #[target_feature(enable = $feature)]
        fn $name<const N: usize>(pages: [&Page; N]) -> [u32; N] {
            let prime: $vector = $splat(PRIME as i32);
            let mut states: [[$vector; $count]; N] = [[prime; $count]; N];
            for page in 0..N {
                states[page] = bytemuck::cast(first_round(pages[page]));
            }
            for row in 1..ROWS {
                for page in 0..N {
                    let words: [$vector; $count] = bytemuck::cast(rows_of(pages[page])[row]);
                    for (lanes, words) in states[page].iter_mut().zip(words) {
                        let mixed: $vector = $xor(*lanes, words);
                        *lanes = $xor($multiply(mixed, prime), $shift::<17>(mixed));
                    }
                }
            }
            let mut hashes: [u32; N] = [0; N];
            for page in 0..N {
                hashes[page] = last_rounds(bytemuck::cast::<_, Row>(states[page]));
            }
            hashes
        }
    };
}

kernel!(
    avx512,
    "avx512f",
    [__m512i; 2],
    _mm512_set1_epi32,
    _mm512_xor_si512,
    _mm512_mullo_epi32,
    _mm512_srli_epi32
);
kernel!(
    avx2,
    "avx2",
    [__m256i; 4],
    _mm256_set1_epi32,
    _mm256_xor_si256,
    _mm256_mullo_epi32,
    _mm256_srli_epi32
);
kernel!(
    sse41,
    "sse4.1",
    [__m128i; 8],
    _mm_set1_epi32,
    _mm_xor_si128,
    _mm_mullo_epi32,
    _mm_srli_epi32
);

/// The kernels that this processor can run, the fastest first.
#[inline]
pub(super) fn kernels<const N: usize>() -> impl Iterator<Item = Kernel<N>> {
    // SAFETY: each is handed out only if the processor has its feature.
    let all: [(bool, Kernel<N>); 3] = unsafe {
        [
            (is_x86_feature_detected!("avx512f"), |pages| avx512(pages)),
            (is_x86_feature_detected!("avx2"), |pages| avx2(pages)),
            (is_x86_feature_detected!("sse4.1"), |pages| sse41(pages)),
        ]
    };
    all.into_iter()
        .filter_map(|(is_supported, kernel)| is_supported.then_some(kernel))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checksum::hash;

    #[test]
    fn every_kernel_matches_the_portable_form() {
        assert!(kernels::<1>().count() > 0);
        let mut random = fastrand::Rng::with_seed(1);
        let mut pages = [Page::zeroed(); 2];
        for _ in 0..200 {
            pages
                .iter_mut()
                .for_each(|page| random.fill(page.bytes_mut()));
            let expected = pages.each_ref().map(hash);
            kernels().for_each(|kernel| assert_eq!(kernel(pages.each_ref()), expected));
            kernels().for_each(|kernel| assert_eq!(kernel([&pages[0]]), [expected[0]]));
        }
    }
}
