//! The page checksum: 32 independent FNV-like hashes, folded into 16 bits.
//!
//! The lanes exist so that the work can be vectorised. This is the portable form, and the twin against
//! which the kernels for particular processors are tested.
//!
//! PostgreSQL defines the format in `storage/checksum_impl.h`.

#[cfg(target_arch = "x86_64")]
mod x86;

use bytemuck::{Pod, Zeroable};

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

/// The 32 bits that a page's checksum is folded from, wherever the page lies. It tells one version of a page
/// from another, which a checksum that the page itself carries cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct PageHash(u32);

impl PageHash {
    /// That of a page that was never formatted.
    pub const NEW: Self = Self(0);

    /// The hashes of `pages`. Two at a time are quickest.
    pub fn of<const N: usize>(pages: [&Page; N]) -> [Self; N] {
        let hashes = hashes(pages);
        std::array::from_fn(|page| match pages[page].is_new() {
            true => Self::NEW,
            false => hashes[page],
        })
    }

    /// The checksum that a formatted page with this hash should carry at `block`. Never 0.
    pub fn checksum(self, block: BlockNumber) -> u16 {
        ((self.0 ^ block.0) % 65_535 + 1) as u16
    }
}

pub(crate) fn hashes<const N: usize>(pages: [&Page; N]) -> [PageHash; N] {
    #[cfg(target_arch = "x86_64")]
    if let Some(kernel) = x86::kernels().next() {
        return kernel(pages).map(PageHash);
    }
    pages.map(hash).map(PageHash)
}

fn hash(page: &Page) -> u32 {
    let mut lanes: Row = first_round(page);
    for row in &rows_of(page)[1..] {
        mix(&mut lanes, row);
    }
    last_rounds(lanes)
}

#[inline(always)]
fn rows_of(page: &Page) -> &[Row; ROWS] {
    bytemuck::cast_ref(page)
}

#[inline(always)]
fn first_round(page: &Page) -> Row {
    let mut lanes: Row = SEEDS;
    mix(
        &mut lanes,
        &std::array::from_fn(|lane: usize| rows_of(page)[0][lane] & FIRST_ROW_MASK[lane]),
    );
    lanes
}

/// Two empty rounds spread the last row's bits.
#[inline(always)]
fn last_rounds(mut lanes: Row) -> u32 {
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
        for hash in PageHash::of([&page; 2]) {
            let checksums = [0, 1, 131_072].map(|block| hash.checksum(BlockNumber(block)));
            assert_eq!(checksums, [25952, 25951, 25950]);
        }
    }
}
