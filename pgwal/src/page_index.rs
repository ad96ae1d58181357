//! Which records touch which page.
//!
//! Each fork has a *list* of entries, which are appended as the log is read and sorted only if somebody reads the
//! fork. When they outgrow their memory, all lists are sorted and moved to a temporary file as one *run* each.

use std::sync::OnceLock;

use parking_lot::Mutex;
use storage_page::{BlockNumber, BlockRange, LogPosition};

use crate::{Error, Spool};

/// An entry is packed into a word that sorts by block and then by position: 32 bits of block, 31 of the distance from
/// the run's start in units of 8 bytes, and the flag.
const DISTANCE_MAX: u64 = 8 << 31;

/// A run keeps every so many entries in memory, to know which part of it to read.
const PART_ENTRIES: usize = 512;

/// One fork's entries in a [`PageIndex`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListId(usize);

/// Says that a record touches a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The page.
    pub block: BlockNumber,
    /// Where the record starts.
    pub position: LogPosition,
    /// Whether the record needs nothing of what the page held.
    pub is_replaced: bool,
}

/// Lists of entries, in bounded memory.
#[derive(Debug)]
pub struct PageIndex {
    lists: Vec<List>,
    /// What the distances in memory are measured from.
    start: u64,
    in_memory: usize,
    in_memory_max: usize,
    spool: Spool,
}

#[derive(Debug, Default)]
struct List {
    runs: Vec<Run>,
    appended: Mutex<Vec<u64>>,
    /// What was appended, once it has been asked for.
    sorted: OnceLock<Vec<u64>>,
}

#[derive(Debug)]
struct Run {
    start: u64,
    offset: u64,
    count: usize,
    /// The first entry of each part.
    firsts: Vec<u64>,
}

impl PageIndex {
    /// An empty index, which keeps about `memory_bytes` of entries in memory.
    pub fn new(memory_bytes: usize) -> Self {
        Self {
            lists: Vec::new(),
            start: 0,
            in_memory: 0,
            in_memory_max: (memory_bytes / size_of::<u64>()).max(PART_ENTRIES),
            spool: Spool::default(),
        }
    }

    /// Starts another list.
    pub fn add_list(&mut self) -> ListId {
        self.lists.push(List::default());
        ListId(self.lists.len() - 1)
    }

    /// Appends to a list that has not been read. Positions never go down.
    #[inline]
    pub fn push(&mut self, list: ListId, entry: Entry) -> Result<(), Error> {
        if self.in_memory == self.in_memory_max || entry.position.0 - self.start >= DISTANCE_MAX {
            self.spill()?;
            self.start = entry.position.0;
        }
        let distance = (entry.position.0 - self.start) / 8;
        let word = u64::from(entry.block.0) << 32 | distance << 1 | u64::from(entry.is_replaced);
        self.lists[list.0].appended.get_mut().push(word);
        self.in_memory += 1;
        Ok(())
    }

    #[cold]
    fn spill(&mut self) -> Result<(), Error> {
        for list in &mut self.lists {
            let mut words = std::mem::take(list.appended.get_mut());
            if !words.is_empty() {
                words.sort_unstable();
                list.runs.push(Run {
                    start: self.start,
                    offset: self.spool.append(bytemuck::cast_slice(&words))?,
                    count: words.len(),
                    firsts: words.iter().copied().step_by(PART_ENTRIES).collect(),
                });
            }
        }
        self.in_memory = 0;
        Ok(())
    }

    /// Shows `visit` a list's entries for `blocks`, a run at a time and the oldest first. Within a run they are
    /// ordered by block, and then by position.
    pub fn for_each_run(
        &self,
        list: ListId,
        blocks: &BlockRange,
        mut visit: impl FnMut(&mut dyn Iterator<Item = Entry>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let list = &self.lists[list.0];
        let [low, high] = [blocks.start, blocks.end].map(|block| u64::from(block.0) << 32);
        let before = |words: &[u64], bound| words.partition_point(|&word| word < bound);
        let mut visit_words = |words: &[u64], start: u64| {
            let wanted = &words[before(words, low)..before(words, high)];
            visit(&mut wanted.iter().map(|word| Entry {
                block: BlockNumber((word >> 32) as u32),
                position: LogPosition(start + u64::from(*word as u32 >> 1) * 8),
                is_replaced: word & 1 != 0,
            }))
        };
        for run in &list.runs {
            let first = before(&run.firsts, low).saturating_sub(1) * PART_ENTRIES;
            let end = (before(&run.firsts, high) * PART_ENTRIES).min(run.count);
            let mut words = vec![0_u64; end - first];
            let offset = run.offset + (first * size_of::<u64>()) as u64;
            (self.spool).read_at(bytemuck::cast_slice_mut(&mut words), offset)?;
            visit_words(&words, run.start)?;
        }
        let sort = || {
            let mut words = std::mem::take(&mut *list.appended.lock());
            words.sort_unstable();
            words
        };
        visit_words(list.sorted.get_or_init(sort), self.start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spilled_lists_give_what_a_filter_does() -> Result<(), Error> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut index = PageIndex::new(20_000);
        let lists = [index.add_list(), index.add_list()];
        let (mut model, mut position) = (Vec::new(), 0);
        for step in 0..30_000 {
            position += if step % 7000 == 0 {
                DISTANCE_MAX
            } else {
                8 * random.u64(1..99)
            };
            let entry = Entry {
                block: BlockNumber(random.u32(..300)),
                position: LogPosition(position),
                is_replaced: random.bool(),
            };
            model.push((lists[random.usize(..2)], entry));
            index.push(model[step].0, entry)?;
        }
        for start in 0..310 {
            let (list, blocks) = (
                lists[start as usize % 2],
                BlockRange::new(start, start + start % 9),
            );
            let mut found = Vec::new();
            index.for_each_run(list, &blocks, |entries| {
                found.extend(entries);
                Ok(())
            })?;
            found.sort_by_key(|entry| entry.block);
            let of_block =
                |block| (model.iter()).filter(move |it| (it.0, it.1.block) == (list, block));
            let expected: Vec<_> = blocks.flat_map(of_block).map(|it| it.1).collect();
            assert_eq!(found, expected);
        }
        Ok(())
    }
}
