//! Finds the rows that an index is wrong about, once their sums show that it is. That takes another reading of the
//! index, for the first few of the table's blocks.

use std::collections::BTreeMap;

use access_common::Merge;
use access_common::check::{Code, Fingerprint, ForkFindings, RowEntry, Targets};
use access_common::write::IndexValues;
use access_heap::check::LiveRow;
use storage_page::{BlockNumber, BlockRange, TupleId};

use super::entries::{Against, Tally};
use super::files::fold;
use super::keys::{Keyed, Keys};
use super::pass::{Pass, check_page};

const KIND: (Code, &str) = (
    Code::MissingEntry,
    "a block of the table with live rows that are missing from the index",
);

/// The first two entries of some rows, each with the page that holds it.
#[derive(Default)]
struct Entries(BTreeMap<TupleId, Vec<(BlockNumber, Fingerprint)>>);

impl Entries {
    fn add(&mut self, row: TupleId, entry: (BlockNumber, Fingerprint)) {
        let entries = self.0.entry(row).or_default();
        if entries.len() < 2 {
            entries.push(entry);
        }
    }
}

impl Merge for Entries {
    fn merge(&mut self, later: Self) {
        for (row, entries) in later.0 {
            entries.into_iter().for_each(|entry| self.add(row, entry));
        }
    }
}

/// One finding for each block of the table that the index is wrong about. It is placed on the index's page that has
/// the wrong entry, or should have the missing one.
pub(super) fn name_rows(
    pass: &Pass<'_>,
    keys: &Keys<'_>,
    entry_for: impl Fn(&IndexValues<'_>) -> RowEntry,
) -> ForkFindings {
    let mut findings = ForkFindings::default();
    let Some(Against {
        table,
        summary,
        tally: Tally::ByBlock(sum),
        met,
    }) = pass.against
    else {
        return findings;
    };
    let blocks: Vec<_> = summary
        .unbalanced(sum)
        .take(ForkFindings::KEPT_MAX)
        .collect();
    if blocks.is_empty() {
        return findings;
    }
    let (entries, mut unnamed) = (entries_into(pass, &blocks), summary.unbalanced(sum).count());
    let compare = |block, live: LiveRow<'_>| {
        let row = TupleId {
            block,
            item: live.root,
        };
        let found = entries.0.get(&row).map_or(&[][..], Vec::as_slice);
        let (place, how) = match (keys.of_row(live.fields, &entry_for), found) {
            (Keyed::UnknownPredicate, _) | (Keyed::Excluded | Keyed::Known(RowEntry::None), []) => {
                return None;
            }
            (Keyed::Excluded | Keyed::Known(RowEntry::None), &[(place, _), ..]) => (
                place,
                "has an entry, though it does not belong in the index",
            ),
            (_, []) => (place_of(pass, keys, live, row), "is missing from the index"),
            (_, &[_, (place, _)]) if met.is_none() => {
                (place, "has more than one entry in the index")
            }
            (Keyed::Known(RowEntry::Key(own)), _) => (
                found.iter().find(|(_, key)| *key != own)?.0,
                "is missing from the index, whose entry for it has another key",
            ),
            _ => return None,
        };
        Some((row, place, how))
    };
    for block in blocks {
        table.for_each_page(BlockRange::new(block.0, block.0 + 1), compare, |wrong| {
            if let Some((&(row, place, how), others)) = wrong.split_first() {
                unnamed -= 1;
                findings.add(KIND, place, || {
                    let problem = format!("the live row {row} of {} {how}", table.relation.name());
                    match others.len() {
                        0 => problem,
                        more => format!("{problem} (and {more} more on that block)"),
                    }
                });
            }
        });
    }
    findings.add_more(KIND.1, unnamed as u64);
    findings
}

fn entries_into(pass: &Pass<'_>, blocks: &[BlockNumber]) -> Entries {
    fold(pass.file, pass.file.blocks_from(0), |owner, range| {
        let (mut found, mut targets) = (Entries::default(), Targets::default());
        pass.file.check_pages(owner, range, |place, page| {
            check_page(pass.checker, place, page, &mut targets)?;
            if pass
                .reachable
                .is_none_or(|pages| pages.contains(place.0 as usize))
            {
                for entry in targets
                    .entries
                    .iter()
                    .filter(|entry| !entry.is_killed && blocks.contains(&entry.row.block))
                {
                    found.add(entry.row, (place, entry.key));
                }
            }
            Ok(())
        });
        found
    })
}

/// Where a search ends for as much of a row's key as is known.
fn place_of(pass: &Pass<'_>, keys: &Keys<'_>, live: LiveRow<'_>, row: TupleId) -> BlockNumber {
    let known = keys.proper().iter().take_while(|key| key.is_known).count();
    let leading = match keys.of_row(live.fields, |values| {
        values[..known]
            .iter()
            .map(|it| it.map(<[u8]>::to_vec))
            .collect()
    }) {
        Keyed::Known(values) => values,
        _ => Vec::new(),
    };
    pass.checker.place_of(&leading, row)
}
