//! Bob Jenkins's lookup3 hash of words and bytes, as PostgreSQL uses it.

const SEED: u32 = 0x9E37_79B9 + 3_923_095;

/// [`hash_bytes`] of four bytes, without copying them. Index builds on integers spend their time here.
#[inline]
pub(crate) fn hash_word(word: u32) -> u32 {
    let seed: u32 = SEED + 4;
    finish([seed.wrapping_add(word), seed, seed])
}

pub(crate) fn hash_bytes(bytes: &[u8]) -> u32 {
    let mut state = [SEED.wrapping_add(bytes.len() as u32); 3];

    let (blocks, tail) = bytes.as_chunks::<12>();
    for block in blocks {
        absorb(&mut state, block);
        for (round, rotation) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
            let [target, next, source] = [round % 3, (round + 1) % 3, (round + 2) % 3];
            state[target] =
                state[target].wrapping_sub(state[source]) ^ state[source].rotate_left(rotation);
            state[source] = state[source].wrapping_add(state[next]);
        }
    }

    // The tail is padded with zeros and leaves the low byte of its third word empty.
    let mut block = [0; 12];
    block[..tail.len()].copy_from_slice(tail);
    block[8..].rotate_right(1);
    absorb(&mut state, &block);
    finish(state)
}

#[inline]
fn finish(mut state: [u32; 3]) -> u32 {
    for (round, rotation) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let (target, source) = ((round + 2) % 3, state[(round + 1) % 3]);
        state[target] = (state[target] ^ source).wrapping_sub(source.rotate_left(rotation));
    }
    state[2]
}

fn absorb(state: &mut [u32; 3], block: &[u8; 12]) {
    for (lane, word) in state.iter_mut().zip(block.as_chunks().0) {
        *lane = lane.wrapping_add(u32::from_le_bytes(*word));
    }
}
