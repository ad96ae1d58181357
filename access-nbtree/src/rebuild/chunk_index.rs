//! Forecasting a TOAST table's index, which a `VACUUM FULL` does not build but grows by insertion.
//!
//! Values keep their IDs and arrive in the order of their rows. Where updates have shuffled those, pages
//! split in the middle, and the index ends up much larger than a build would make it. So the leaves are
//! followed through their splits. All entries have one length, which makes that a matter of counting.

use std::collections::BTreeMap;

use storage_page::item_space;

use super::levels::Levels;
use crate::fill::{LEAF_FILL, PIVOT_ROW_BYTES};
use crate::page::NODE_CAPACITY;

/// That of an entry, and of a pivot.
const TUPLE_BYTES: usize = 16;
const TUPLE_SPACE: usize = item_space(TUPLE_BYTES);
const TUPLES_PER_PAGE: usize = NODE_CAPACITY / TUPLE_SPACE;

/// A split moves by up to a twentieth of the entries, so as not to part one value's chunks.
const LEEWAY_ENTRIES: usize = TUPLES_PER_PAGE / 20;

/// What following one entry costs, in a leaf that may be half empty.
const MEMORY_PER_ENTRY: usize = 2 * size_of::<Key>();

/// A value's ID, and a chunk's number.
type Key = (u32, u32);

/// The index of a TOAST table that is being filled.
#[derive(Debug)]
pub struct ChunkIndexForecast {
    /// By the least key that belongs in each.
    leaves: BTreeMap<Key, Vec<Key>>,
    entries: u64,
    followed: u64,
    followed_max: u64,
}

impl ChunkIndexForecast {
    /// An empty index. Once it has outgrown `memory_bytes`, it is taken to go on growing at the same rate.
    pub fn new(memory_bytes: usize) -> Self {
        Self {
            leaves: BTreeMap::from([((0, 0), Vec::new())]),
            entries: 0,
            followed: 0,
            followed_max: (memory_bytes / MEMORY_PER_ENTRY).max(1000 * TUPLES_PER_PAGE) as u64,
        }
    }

    /// Inserts the entries of one value.
    pub fn add(&mut self, value_id: u32, chunks: u32) {
        self.entries += u64::from(chunks);
        let room: u64 = self.followed_max - self.followed;
        for number in (0..chunks).take(room as usize) {
            self.insert((value_id, number));
            self.followed += 1;
        }
    }

    fn insert(&mut self, key: Key) {
        let is_rightmost: bool = (self.leaves.keys().next_back()).is_some_and(|last| *last <= key);
        let (_, leaf) =
            (self.leaves.range_mut(..=key).next_back()).expect("the first leaf has the least key");
        let Err(position) = leaf.binary_search(&key) else {
            return;
        };
        leaf.insert(position, key);
        // Every other leaf has a high key.
        if leaf.len() + usize::from(!is_rightmost) <= TUPLES_PER_PAGE {
            return;
        }
        let kept: usize = split_point(leaf, position, is_rightmost);
        let right: Vec<Key> = leaf.split_off(kept);
        let is_within_value: bool = leaf[kept - 1].0 == right[0].0;
        leaf.shrink_to_fit();
        let least: Key = if is_within_value {
            right[0]
        } else {
            (right[0].0, 0)
        };
        self.leaves.insert(least, right);
    }

    /// The number of pages, with the metapage.
    pub fn finish(self) -> u64 {
        if self.entries == 0 {
            return 1;
        }
        let leaves: u64 =
            (self.leaves.len() as f64 * self.entries as f64 / self.followed as f64) as u64;
        let mut levels: Levels = Levels::new(LEAF_FILL);
        (1..leaves).for_each(|_| levels.add_downlink(0, TUPLE_BYTES));
        levels.finish().max(2)
    }
}

/// How many entries stay in an overfull leaf, whose newest is at `position`.
fn split_point(leaf: &[Key], position: usize, is_rightmost: bool) -> usize {
    // A value's next chunk suggests that more will follow it, so they get the room.
    let continues_value: bool = position > 0 && leaf[position - 1].0 == leaf[position].0;
    let is_near_end: bool = 100 * (position + 2) > LEAF_FILL * (leaf.len() + 1);
    let share: f64 = match (is_rightmost, continues_value, is_near_end) {
        (true, _, _) | (false, true, true) => LEAF_FILL as f64 / 100.0,
        (false, true, false) => return position + 1,
        (false, false, _) => 0.5,
    };
    let imbalance = |kept: usize| {
        let left: usize = (kept + 1) * TUPLE_SPACE + PIVOT_ROW_BYTES;
        let right: usize = (leaf.len() - kept + usize::from(!is_rightmost)) * TUPLE_SPACE;
        let free = |used: usize| NODE_CAPACITY as f64 - used as f64;
        (share * free(left) - (1.0 - share) * free(right)).abs() as u32
    };
    let mut points: Vec<usize> = (1..leaf.len()).collect();
    points.sort_by_key(|&kept: &usize| imbalance(kept));
    let near = (points.iter()).take_while(|kept| kept.abs_diff(points[0]) <= LEEWAY_ENTRIES);
    (near.copied())
        .find(|&kept: &usize| leaf[kept - 1].0 != leaf[kept].0)
        .unwrap_or(points[0])
}
