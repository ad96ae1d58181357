//! Signatures: each value of a row sets a few bits, chosen by its hash and its column. A row can match
//! only if its signature has all the bits of the values searched for.

use storage_page::{CACHE_LINE_BYTES, PAGE_HEADER_SIZE, PAGE_SIZE, Page, TupleId, prefetch_far};
use wide::u8x16;

use crate::page::{COLUMNS_MAX, Metadata};

const WINDOW_BYTES: usize = 16;

const GROUP_BYTES: usize = 8 * WINDOW_BYTES;

/// The "minimal standard" generator of Park and Miller, which the format builds on.
#[derive(Clone, Copy)]
struct Generator(u32);

impl Generator {
    const MODULUS: u32 = (1 << 31) - 1;

    /// The seed counts as signed. A negative state draws what its residue does.
    #[inline]
    const fn seeded(seed: u32) -> Self {
        let state: i32 = seed as i32 % (Self::MODULUS as i32 - 1) + 1;
        Self((state + (state >> 31 & Self::MODULUS as i32)) as u32)
    }

    /// `None` for the two seeds that leave the generator stuck at zero.
    #[inline]
    const fn draw(&mut self) -> Option<u32> {
        // 2^31 is 1 under this modulus, so the bits above it can be added to those below.
        let product: u64 = self.0 as u64 * 16_807;
        let folded: u32 = (product as u32 & Self::MODULUS) + (product >> 31) as u32;
        self.0 = (folded & Self::MODULUS) + (folded >> 31);
        self.0.checked_sub(1)
    }
}

/// What makes equal values in different columns choose different bits.
const COLUMN_SALTS: [u32; COLUMNS_MAX] = {
    let mut salts: [u32; COLUMNS_MAX] = [0; COLUMNS_MAX];
    let mut column: usize = 0;
    while column < COLUMNS_MAX {
        salts[column] = (Generator::seeded(column as u32).draw()).expect("the seed is positive");
        column += 1;
    }
    salts
};

/// Chooses the bits of values, as one index's options say.
#[derive(Debug)]
pub(crate) struct Signer {
    bits_per_column: [u32; COLUMNS_MAX],
    signature_bits: Divisor,
}

impl Signer {
    pub fn new(metadata: &Metadata) -> Self {
        Self {
            bits_per_column: metadata.bits_per_column,
            signature_bits: Divisor::new(8 * metadata.signature_bytes() as u32),
        }
    }

    /// Whether the server's choice of bits for a value is defined.
    #[inline]
    pub fn is_defined(column: usize, hash: u32) -> bool {
        COLUMN_SALTS
            .get(column)
            .is_some_and(|salt| Generator::seeded(hash ^ salt).0 != 0)
    }

    /// Sets the bits of a value with `hash` in `column`. Where the server's choice is undefined,
    /// none is set, so that a search demands none.
    #[inline]
    pub fn add_value(&self, signature: &mut [u8], column: usize, hash: u32) {
        let Some(&bit_count) = self.bits_per_column.get(column) else {
            return;
        };
        let mut generator: Generator = Generator::seeded(hash ^ COLUMN_SALTS[column]);
        for drawn in (0..bit_count).map_while(|_| generator.draw()) {
            let bit = self.signature_bits.remainder(drawn) as usize;
            signature[bit / 8] |= 1 << (bit % 8);
        }
    }

    /// Sets the bits of one value in each of many signatures of at most 128 bits, which come as their low and their high
    /// halves. NULL has no hash. `None` where the server's choice is undefined.
    pub fn add_column(
        &self,
        halves: [&mut [u64]; 2],
        column: usize,
        hashes: &[Option<u32>],
    ) -> Option<()> {
        draw_bits(
            halves,
            hashes,
            *COLUMN_SALTS.get(column)?,
            self.bits_per_column[column],
            self.signature_bits,
        )
    }
}

/// Each row has a generator of its own, so these loops take as many rows at once as the processor's vectors hold.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512vl+avx512dq+avx512bw", "x86_64+avx2"))]
fn draw_bits(
    halves: [&mut [u64]; 2],
    hashes: &[Option<u32>],
    salt: u32,
    bit_count: u32,
    signature_bits: Divisor,
) -> Option<()> {
    let (mut generators, mut is_defined) = (vec![Generator(0); hashes.len()], true);
    for (generator, hash) in generators.iter_mut().zip(hashes) {
        *generator = hash.map_or(Generator(0), |hash| Generator::seeded(hash ^ salt));
        is_defined &= hash.is_none() | (generator.0 != 0);
    }
    let [low, high] = halves;
    for _ in 0..bit_count {
        for ((generator, low), high) in generators.iter_mut().zip(&mut *low).zip(&mut *high) {
            let one = u64::from(generator.draw().is_some());
            let bit = signature_bits.remainder(generator.0.wrapping_sub(1));
            let is_high = u64::from(bit / 64 % 2);
            *low |= (one & !is_high) << (bit % 64);
            *high |= (one & is_high) << (bit % 64);
        }
    }
    is_defined.then_some(())
}

/// Division by multiplying with a reciprocal, which is exact for numbers below 2^31.
#[derive(Clone, Copy, Debug)]
struct Divisor {
    value: u32,
    /// 2 to the power of `shift`, over `value`, rounded up.
    reciprocal: u32,
    shift: u32,
}

impl Divisor {
    fn new(value: u32) -> Self {
        let shift = 31 + value.next_power_of_two().ilog2();
        Self {
            value,
            reciprocal: (1_u64 << shift).div_ceil(value.into()) as u32,
            shift,
        }
    }

    #[inline(always)]
    fn remainder(self, number: u32) -> u32 {
        let quotient = (u64::from(number) * u64::from(self.reciprocal)) >> self.shift;
        number.wrapping_sub((quotient as u32).wrapping_mul(self.value))
    }
}

/// Sixteen bytes of an entry, and the bits required among them.
#[derive(Clone, Copy, Debug)]
struct Window {
    offset: usize,
    required: u8x16,
}

impl Window {
    #[inline(always)]
    fn admits(&self, entry: &[u8]) -> bool {
        let bytes: u8x16 = bytemuck::pod_read_unaligned(&entry[self.offset..][..WINDOW_BYTES]);
        (bytes & self.required) == self.required
    }
}

/// Tests entries against a signature, sixteen bytes to an instruction. With the default signature
/// length that is a whole entry.
#[derive(Debug)]
pub(crate) struct Matcher {
    entry_bytes: usize,
    /// The window with the most required bits, which alone turns nearly every entry away.
    sharpest: Window,
    others: Vec<Window>,
}

impl Matcher {
    pub fn new(signature: &[u8]) -> Self {
        let entry_bytes: usize = TupleId::SIZE + signature.len();
        // An entry shorter than a window is padded with bits that nothing requires. On a page that
        // reaches at most 8 bytes past the last entry, where the special space is.
        let mut required: Vec<u8> = [&[0; TupleId::SIZE], signature].concat();
        required.resize(entry_bytes.max(WINDOW_BYTES), 0);

        let mut offsets: Vec<usize> = (0..required.len())
            .step_by(WINDOW_BYTES)
            .map(|offset: usize| offset.min(required.len() - WINDOW_BYTES))
            .collect();
        let bytes_at = |offset: usize| &required[offset..][..WINDOW_BYTES];
        let bits_at = |offset: usize| {
            bytes_at(offset)
                .iter()
                .map(|byte| byte.count_ones())
                .sum::<u32>()
        };
        offsets.sort_by_key(|&offset| std::cmp::Reverse(bits_at(offset)));
        let window_at = |&offset: &usize| Window {
            offset,
            required: bytemuck::pod_read_unaligned(bytes_at(offset)),
        };
        Self {
            entry_bytes,
            sharpest: window_at(&offsets[0]),
            others: offsets[1..]
                .iter()
                .filter(|&&offset| bits_at(offset) > 0)
                .map(window_at)
                .collect(),
        }
    }

    /// Appends the TIDs of the matching entries among the first `length` bytes of them on `page`.
    pub fn collect(&self, page: &Page, length: usize, out: &mut Vec<TupleId>) {
        let sharpest: Window = self.sharpest;
        let mut test = |start: usize| {
            let entry = &page.bytes()[PAGE_HEADER_SIZE + start..];
            if sharpest.admits(entry) && self.others.iter().all(|window| window.admits(entry)) {
                out.push(TupleId::from_bytes(bytemuck::pod_read_unaligned(
                    &entry[..TupleId::SIZE],
                )));
            }
        };
        let mut tested = 0;
        if self.entry_bytes == WINDOW_BYTES {
            // Such an entry is just its window, and a group of them takes one branch.
            for group in page.bytes()[PAGE_HEADER_SIZE..][..length]
                .as_chunks::<GROUP_BYTES>()
                .0
            {
                // The processor's own prefetching stops at every 4 kB. The next page is usually in the next frame.
                for line in (0..GROUP_BYTES).step_by(CACHE_LINE_BYTES) {
                    prefetch_far(group.as_ptr().wrapping_add(PAGE_SIZE + line));
                }
                let passes = |entry: &[u8; WINDOW_BYTES]| {
                    (u8x16::from(*entry) & sharpest.required) == sharpest.required
                };
                if group
                    .as_chunks()
                    .0
                    .iter()
                    .fold(false, |any, entry| any | passes(entry))
                {
                    (tested..tested + GROUP_BYTES)
                        .step_by(WINDOW_BYTES)
                        .for_each(&mut test);
                }
                tested += GROUP_BYTES;
            }
        }
        (tested..length).step_by(self.entry_bytes).for_each(test);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::page::PAGE_CAPACITY;

    fn signer(words: usize, column_bits: u32) -> Signer {
        Signer::new(&Metadata::new(
            16 * words as u16,
            [column_bits; COLUMNS_MAX],
        ))
    }

    #[test]
    fn the_shortcuts_choose_the_bits_that_division_does() {
        const MODULUS: i64 = (1 << 31) - 1;
        let draws = |seed: u32| {
            let first = i64::from(seed as i32) % (MODULUS - 1) + 1;
            std::iter::successors(Some(first), |state| {
                Some((state * 16_807).rem_euclid(MODULUS))
            })
            .skip(1)
            .map_while(|state| u32::try_from(state - 1).ok())
        };
        let mut random = fastrand::Rng::with_seed(5);
        let edges = (0..8).flat_map(|near| [near, !near, (1 << 31) + near, (1 << 31) - near]);
        for seed in edges.chain((0..5000).map(|seed: u32| seed.wrapping_mul(0x9E37_79B9))) {
            let (words, column) = (random.usize(1..=256), random.usize(..COLUMNS_MAX));
            let (mut signature, mut expected) = (vec![0; 2 * words], vec![0; 2 * words]);
            let hash = seed ^ draws(column as u32).next().unwrap();
            signer(words, 20).add_value(&mut signature, column, hash);
            for bit in draws(seed)
                .take(20)
                .map(|drawn| drawn as usize % (16 * words))
            {
                expected[bit / 8] |= 1 << (bit % 8);
            }
            assert_eq!(signature, expected, "seed {seed}");
        }
    }

    #[test]
    fn many_rows_at_once_get_the_signatures_of_one_at_a_time() {
        let mut random = fastrand::Rng::with_seed(9);
        for words in 1..=8 {
            let (signer, mut halves) = (signer(words, 3), [[0; 100]; 2]);
            let mut expected = [[0; 16]; 100];
            for column in 0..3 {
                let hashes = [(); 100].map(|()| (random.u8(..5) > 0).then(|| random.u32(..)));
                signer
                    .add_column(halves.each_mut().map(|it| &mut it[..]), column, &hashes)
                    .unwrap();
                for (signature, hash) in expected.iter_mut().zip(hashes) {
                    hash.inspect(|&hash| signer.add_value(signature, column, hash));
                }
            }
            let whole = |row: usize| u128::from(halves[1][row]) << 64 | u128::from(halves[0][row]);
            assert_eq!(
                std::array::from_fn(whole),
                expected.map(u128::from_le_bytes)
            );
            assert_eq!(
                signer.add_column([&mut [0], &mut [0]], 0, &[Some(!16_806)]),
                None
            );
        }
    }

    #[test]
    fn signatures_match_the_servers() {
        let bits_of = |column, hash| {
            let mut signature = [0; 10];
            signer(5, 2).add_value(&mut signature, column, hash);
            (0..80)
                .filter(|bit| signature[bit / 8] >> (bit % 8) & 1 == 1)
                .collect::<Vec<_>>()
        };
        // The integer 1, and the text `a`.
        assert_eq!(bits_of(0, 0x8e73_1746), [8, 39]);
        assert_eq!(bits_of(1, 0x4013_70b1), [57, 71]);
        // The first column's salt is 16806, so this seeds the generator with -1.
        assert_eq!(bits_of(0, !16_806), []);
    }

    #[test]
    fn the_vector_test_agrees_with_a_bytewise_one_at_every_length() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut page = Page::zeroed();
        for words in 1..=256 {
            page.bytes_mut().fill_with(|| random.u8(..) | random.u8(..));
            let mut signature = vec![0; 2 * words];
            signer(words, 3).add_value(&mut signature, 0, random.u32(..));
            let entry_bytes = TupleId::SIZE + signature.len();
            let length = PAGE_CAPACITY / entry_bytes * entry_bytes;

            let expected: Vec<TupleId> = page.bytes()[PAGE_HEADER_SIZE..][..length]
                .chunks(entry_bytes)
                .filter(|entry| {
                    entry[6..]
                        .iter()
                        .zip(&signature)
                        .all(|(has, needs)| has & needs == *needs)
                })
                .map(|entry| TupleId::from_bytes(*entry.first_chunk().unwrap()))
                .collect();
            let mut found = Vec::new();
            Matcher::new(&signature).collect(&page, length, &mut found);
            assert_eq!(found, expected, "{words} words");
        }
    }
}
