//! Holding what an index's pages lead to against its own file, and against a summary of its table.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};

use access_common::Merge;
use access_common::check::{Entry, ForkFindings};
use storage_page::{BlockNumber, TupleId};

use super::summary::{RowSummary, Slot, State};
use super::table::Table;

/// Blocks of one file, which threads can add to.
pub(super) struct BlockSet(Vec<AtomicU64>);

impl BlockSet {
    pub fn new(block_count: u32) -> Self {
        Self(
            (0..block_count.div_ceil(64))
                .map(|_| AtomicU64::new(0))
                .collect(),
        )
    }

    /// Adds a block of the file, and says whether it is new to the set.
    pub fn insert(&self, block: BlockNumber) -> bool {
        let bit: u64 = 1 << (block.0 % 64);
        self.0[block.0 as usize / 64].fetch_or(bit, Ordering::Relaxed) & bit == 0
    }

    pub fn contains(&self, block: BlockNumber) -> bool {
        let word: Option<&AtomicU64> = self.0.get(block.0 as usize / 64);
        word.is_some_and(|word| word.load(Ordering::Relaxed) >> (block.0 % 64) & 1 != 0)
    }
}

/// The entries that lead past the end of the table. However many they are, they have one cause.
#[derive(Clone, Copy, Debug)]
pub(super) struct Overhang {
    pub count: u64,
    /// The first page of the index that has one, and that one's row.
    pub first: (BlockNumber, TupleId),
    pub last_block: BlockNumber,
}

impl Overhang {
    fn join(self, earlier: Option<Self>) -> Self {
        earlier.map_or(self, |earlier: Self| Self {
            count: earlier.count + self.count,
            first: earlier.first,
            last_block: earlier.last_block.max(self.last_block),
        })
    }
}

/// The entries that lead to no row.
#[derive(Default)]
pub(super) struct Strays {
    pub to_unused: ForkFindings,
    /// The table's zeroed pages that some lead to.
    pub to_zeroed: BTreeSet<BlockNumber>,
    pub overhang: Option<Overhang>,
}

impl Merge for Strays {
    fn merge(&mut self, later: Self) {
        self.to_unused.merge(later.to_unused);
        self.to_zeroed.extend(later.to_zeroed);
        self.overhang = later
            .overhang
            .map(|later| later.join(self.overhang))
            .or(self.overhang);
    }
}

impl Strays {
    pub fn is_empty(&self) -> bool {
        self.to_unused.is_empty() && self.to_zeroed.is_empty() && self.overhang.is_none()
    }

    /// Looks up the entries of the index's page `place`. With `tree`, it subtracts those of live rows.
    pub fn look_up(
        &mut self,
        (table, summary): (&Table<'_>, &RowSummary),
        tree: Option<usize>,
        place: BlockNumber,
        entries: &[Entry],
    ) {
        let end: BlockNumber = BlockNumber(table.heap.file().block_count());
        let mut unused: Option<(TupleId, usize)> = None;
        for run in entries.chunk_by(|left, right| left.row.block == right.row.block) {
            let block: BlockNumber = run[0].row.block;
            match summary.state(block) {
                Some(State::Counted { start, length }) => {
                    let mut sum: u64 = 0;
                    for entry in run {
                        let slot: Slot = summary.slot(start, length, entry.row.item);
                        if slot == Slot::Unused {
                            unused.get_or_insert((entry.row, 0)).1 += 1;
                        } else if tree.is_some() && !entry.is_killed {
                            sum = sum.wrapping_add(slot.weight(entry.row, entry.key));
                        }
                    }
                    if let Some(tree) = tree {
                        summary.subtract(tree, block, sum);
                    }
                }
                Some(State::Zeroed) => drop(self.to_zeroed.insert(block)),
                // The table's last summary speaks for what lies past it.
                None if block >= end && summary.blocks().end == end => {
                    let overhang: Overhang = Overhang {
                        count: run.len() as u64,
                        first: (place, run[0].row),
                        last_block: block,
                    };
                    self.overhang = Some(overhang.join(self.overhang));
                }
                None | Some(State::Damaged) => {}
            }
        }
        if let Some((row, count)) = unused {
            self.to_unused.add(
                "a page with entries that point at unused items",
                place,
                || {
                    let table: String = table.relation.name();
                    match count {
                        1 => format!("an entry points at the unused item {row} of {table}"),
                        _ => format!(
                            "{count} entries point at unused items of {table}, the first at {row}"
                        ),
                    }
                },
            );
        }
    }
}
