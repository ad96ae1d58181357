//! Holding what an index's pages lead to against its own file, and against a summary of its table.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};

use access_common::Merge;
use access_common::check::{Code, Entry, ForkFindings, Targets};
use storage_page::{BlockNumber, TupleId};

use super::summary::{RowSummary, Slot, State};
use super::table::Table;

/// Numbers below some limit, which threads can add to.
pub(super) struct NumberSet(Vec<AtomicU64>);

impl NumberSet {
    pub fn new(limit: usize) -> Self {
        Self((0..limit.div_ceil(64)).map(|_| AtomicU64::new(0)).collect())
    }

    /// Says whether it is new to the set.
    #[inline]
    pub fn insert(&self, number: usize) -> bool {
        let bit = 1 << (number % 64);
        !self.contains(number) && self.0[number / 64].fetch_or(bit, Ordering::Relaxed) & bit == 0
    }

    #[inline]
    pub fn contains(&self, number: usize) -> bool {
        self.0
            .get(number / 64)
            .is_some_and(|word| word.load(Ordering::Relaxed) >> (number % 64) & 1 != 0)
    }
}

/// How the entries of live rows are counted. Each way is slower than the one before, and tells more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tally {
    /// Into one total, without a look at the summary. If that comes out right, they did all lead to live rows.
    Trusting,
    /// Into one total.
    Total,
    /// They are subtracted from the summary's sums with this number, which shows the blocks that disagree.
    ByBlock(usize),
}

/// What one reading of an index is held against.
#[derive(Clone, Copy)]
pub(super) struct Against<'a> {
    pub table: &'a Table<'a>,
    pub summary: &'a RowSummary,
    pub tally: Tally,
    /// The slots that have been subtracted, if a row can have several entries.
    pub met: Option<&'a NumberSet>,
}

/// The entries of a unique index that have one key.
#[derive(Default)]
pub(super) struct Repeats {
    /// Those on one page that lead to live rows.
    pub certain: ForkFindings,
    /// Whether there may be others.
    pub is_possible: bool,
}

impl Merge for Repeats {
    fn merge(&mut self, later: Self) {
        self.certain.merge(later.certain);
        self.is_possible |= later.is_possible;
    }
}

impl Repeats {
    /// Looks through the entries of the index's page `place`.
    pub fn look_up(&mut self, summary: &RowSummary, place: BlockNumber, targets: &Targets) {
        // `None` for a row of another summary.
        let is_live = |entry: &Entry| match summary.state(entry.row.block)? {
            State::Counted { start, length } => Some(matches!(
                summary.slot(start, length, entry.row.item),
                Slot::Live | Slot::Opaque
            )),
            _ => Some(false),
        };
        let mut runs = targets
            .entries
            .chunk_by(|_, next| next.repeats_key)
            .peekable();
        while let Some(run) = runs.next() {
            let goes_on = targets.ends_within_key && runs.peek().is_none();
            if run.len() == 1 && !goes_on {
                continue;
            }
            let mut live = run.iter().filter(|entry| is_live(entry) == Some(true));
            let (Some(first), second) = (live.next(), live.next()) else {
                continue;
            };
            self.is_possible |=
                goes_on || second.is_some() || run.iter().any(|entry| is_live(entry).is_none());
            if let Some(second) = second {
                self.certain.add(DUPLICATE, place, || {
                    format!(
                        "the live rows {} and {} have the same key",
                        first.row, second.row
                    )
                });
            }
        }
    }
}

pub(super) const DUPLICATE: (Code, &str) =
    (Code::DuplicateKey, "a key that several live rows have");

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
    /// The total of the others.
    pub weight: u64,
    pub to_unused: ForkFindings,
    /// The table's zeroed pages that some lead to.
    pub to_zeroed: BTreeSet<BlockNumber>,
    pub overhang: Option<Overhang>,
}

impl Merge for Strays {
    fn merge(&mut self, later: Self) {
        self.weight = self.weight.wrapping_add(later.weight);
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

    /// Looks up the entries of the index's page `place`, and counts those of live rows.
    pub fn look_up(&mut self, against: Against<'_>, place: BlockNumber, entries: &[Entry]) {
        let Against {
            table,
            summary,
            met,
            ..
        } = against;
        if against.tally == Tally::Trusting
            && !entries.iter().fold(false, |any, it| any | it.is_killed)
        {
            let weights = entries.iter().map(|it| Slot::Live.weight(it.row, it.key));
            self.weight = weights.fold(self.weight, u64::wrapping_add);
            return;
        }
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
                        } else if !entry.is_killed
                            && met.is_none_or(|met| {
                                met.insert(RowSummary::slot_number(start, entry.row.item))
                            })
                        {
                            sum = sum.wrapping_add(slot.weight(entry.row, entry.key));
                        }
                    }
                    match against.tally {
                        Tally::ByBlock(index) => summary.subtract(index, block, sum),
                        _ => self.weight = self.weight.wrapping_add(sum),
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
                (
                    Code::StrayEntry,
                    "a page with entries that point at unused items",
                ),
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
