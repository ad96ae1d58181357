//! A model of a server's serial build.
//!
//! That gathers the keys of as many rows as fit its memory, inserts them in order, and goes on with the next batch. A page
//! that overflows splits in half. So one batch leaves pages half full, and later ones fill them or split them again.

/// The default `maintenance_work_mem`.
const MEMORY_BYTES: f64 = (64 << 20) as f64;

/// What a batch takes for a key beside its bytes, and for each row in lists that grow by doubling.
const MEMORY_PER_KEY: f64 = 104.0;
const MEMORY_PER_ROW: f64 = 8.7;

const KEY_PAGE_BYTES: u64 = 8160;
const LINE_POINTER_BYTES: u64 = 4;
const LIST_HEADER_BYTES: u64 = 8;

/// A key whose tuple would be longer gets a posting tree.
const TUPLE_BYTES_MAX: u64 = 2712;

/// The distances on a full leaf of a posting tree, and the downlinks on a page above.
const POSTING_LEAF_BYTES: u64 = 7900;
const DOWNLINKS_PER_PAGE: u64 = 815;

/// Past this many keys, only some runs of neighbours are kept.
const SAMPLE_KEYS_MAX: usize = 1 << 18;
const RUN_KEYS: usize = 1 << 13;

/// With more batches than this, pages are as full as they will get.
const BATCHES_MAX: f64 = 64.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Key {
    /// Its tuple without rows.
    pub tuple_bytes: u16,
    pub rows: u64,
    /// The table's first and last block with one of them.
    pub blocks: (u32, u32),
    /// Their distances, as they are and after a full vacuum.
    pub list_bytes: [u64; 2],
}

impl Key {
    /// The share of its rows that lie before a place in the table.
    fn share_before(&self, block: f64) -> f64 {
        let (first, last) = (f64::from(self.blocks.0), f64::from(self.blocks.1));
        ((block - first) / (last - first + 1.0).max(1.0)).clamp(0.0, 1.0)
    }

    fn length_with(&self, list_bytes: u64) -> Option<u64> {
        let length =
            (u64::from(self.tuple_bytes) + LIST_HEADER_BYTES + list_bytes).next_multiple_of(8);
        (length <= TUPLE_BYTES_MAX).then_some(length)
    }
}

pub(super) struct Build {
    table_blocks: f64,
    sample: Vec<Key>,
    /// One run in this many is in the sample.
    stride: usize,
    keys: usize,
    rows: u64,
    posting_blocks: [u64; 2],
}

impl Build {
    pub fn new(table_blocks: u64) -> Self {
        Self {
            table_blocks: table_blocks as f64,
            sample: Vec::new(),
            stride: 1,
            keys: 0,
            rows: 0,
            posting_blocks: [0; 2],
        }
    }

    pub fn add(&mut self, key: Key) {
        if key.rows == 0 {
            return;
        }
        for (blocks, bytes) in self.posting_blocks.iter_mut().zip(key.list_bytes) {
            if key.length_with(bytes).is_none() {
                let leaves = bytes.div_ceil(POSTING_LEAF_BYTES);
                *blocks += leaves + u64::from(leaves > 1) * leaves.div_ceil(DOWNLINKS_PER_PAGE);
            }
        }
        if self.sample.len() == SAMPLE_KEYS_MAX {
            self.sample = self
                .sample
                .chunks(RUN_KEYS)
                .step_by(2)
                .flatten()
                .copied()
                .collect();
            self.stride *= 2;
        }
        if (self.keys / RUN_KEYS).is_multiple_of(self.stride) {
            self.sample.push(key);
        }
        (self.keys, self.rows) = (self.keys + 1, self.rows + key.rows);
    }

    /// The index's pages after a `REINDEX`, and after a full vacuum.
    pub fn finish(self) -> [u64; 2] {
        let (width, count) = (self.batch_blocks(), self.sample.len().max(1) as u64);
        let downlink = self
            .sample
            .iter()
            .map(|key| u64::from(key.tuple_bytes))
            .sum::<u64>()
            / count
            + LINE_POINTER_BYTES;
        [0, 1].map(|side| {
            let mut level = (self.leaves(width, side) as f64 * self.scale())
                .round()
                .max(1.0) as u64;
            let mut blocks = 1 + level + self.posting_blocks[side];
            while level > 1 {
                level = (2 * level * downlink / KEY_PAGE_BYTES).clamp(1, level / 2);
                blocks += level;
            }
            blocks
        })
    }

    fn scale(&self) -> f64 {
        self.keys as f64 / self.sample.len().max(1) as f64
    }

    /// How many of the table's blocks one batch takes.
    fn batch_blocks(&self) -> f64 {
        let fits = |width: f64| {
            let start = (self.table_blocks - width) / 2.0;
            let memory_of = |key: &Key| {
                let share = key.share_before(start + width) - key.share_before(start);
                let chance = 1.0 - (1.0 - share).powf(key.rows as f64);
                // A key of up to eight bytes needs no copy.
                let copy = if key.tuple_bytes > 16 {
                    f64::from(key.tuple_bytes)
                } else {
                    0.0
                };
                chance * (MEMORY_PER_KEY + copy)
            };
            let of_rows = self.rows as f64 * width / self.table_blocks * MEMORY_PER_ROW;
            self.sample.iter().map(memory_of).sum::<f64>() * self.scale() + of_rows <= MEMORY_BYTES
        };
        let (mut low, mut high) = (self.table_blocks / BATCHES_MAX, self.table_blocks);
        if fits(high) {
            return high;
        }
        for _ in 0..10 {
            let middle = (low * high).sqrt();
            *(if fits(middle) { &mut low } else { &mut high }) = middle;
        }
        low
    }

    /// The pages that the sample's keys take, after batches of `width` blocks.
    fn leaves(&self, width: f64, side: usize) -> usize {
        let mut sizes = vec![0; self.sample.len()];
        // Each page has the keys up to its end.
        let mut ends = vec![self.sample.len()];
        for batch in 1..=(self.table_blocks / width).ceil() as u32 {
            let mut waiting: Vec<_> = ends.drain(..).rev().collect();
            let mut position = 0;
            while let Some(mut end) = waiting.pop() {
                let mut start = ends.last().copied().unwrap_or(0);
                let mut used: u64 = sizes[start..end].iter().sum();
                while position < end {
                    let key = &self.sample[position];
                    let share = key.share_before(f64::from(batch) * width);
                    if share > 0.0 {
                        let length = key.length_with((key.list_bytes[side] as f64 * share) as u64);
                        let size = length.unwrap_or(key.tuple_bytes.into()) + LINE_POINTER_BYTES;
                        used = used + size - std::mem::replace(&mut sizes[position], size);
                    }
                    position += 1;
                    if used > KEY_PAGE_BYTES {
                        let (mut middle, mut left) = (start, 0);
                        while left <= used / 2 && middle + 1 < end {
                            (left, middle) = (left + sizes[middle], middle + 1);
                        }
                        if position < middle {
                            waiting.push(std::mem::replace(&mut end, middle));
                            used = left;
                        } else {
                            ends.push(middle);
                            (start, used) = (middle, used - left);
                        }
                    }
                }
                ends.push(end);
            }
        }
        ends.len()
    }
}
