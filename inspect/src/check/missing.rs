//! Finds the rows that a B-tree lacks, once their checksums show that some are missing. That takes a second
//! reading of the index, for the first few of the table's blocks.

use std::collections::BTreeMap;

use access_common::check::{CheckedKey, Entry, Fingerprint, ForkFindings, IndexChecker, Targets};
use access_common::{Merge, RelationFile};
use access_heap::check::{Root, RowCheck};
use storage_page::{BlockNumber, BlockRange, Page, TupleId};
use storage_readstream::ResourceOwner;
use types::Varlena;

use super::files::fold;
use super::summary::{RowSummary, key_of};
use super::table::Table;

const KIND: &str = "a block of the table with live rows that are missing from the index";

/// The entries of some rows, each with the page that holds it.
#[derive(Default)]
struct Entries(BTreeMap<TupleId, Vec<(BlockNumber, Fingerprint)>>);

impl Entries {
    /// Two show that a row has too many.
    fn add(&mut self, row: TupleId, entry: (BlockNumber, Fingerprint)) {
        let entries: &mut Vec<(BlockNumber, Fingerprint)> = self.0.entry(row).or_default();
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

/// One finding for each block of the table that the tree is wrong about. It is placed on the tree's page
/// that has the wrong entry, or should have the missing one.
pub(super) fn name_rows(
    (checker, file, keys): (&dyn IndexChecker, &RelationFile, &[CheckedKey]),
    tree: usize,
    (table, summary): (&Table<'_>, &RowSummary),
) -> ForkFindings {
    let mut findings: ForkFindings = ForkFindings::default();
    let blocks: Vec<BlockNumber> = summary
        .unbalanced(tree)
        .take(ForkFindings::KEPT_MAX)
        .collect();
    if blocks.is_empty() {
        return findings;
    }
    let entries: Entries = entries_into(checker, file, &blocks);
    let owner: ResourceOwner = ResourceOwner::with_budget(file.pool(), "missing rows", 0);
    let mut rows: RowCheck<'_> = table.heap.row_check(table.attributes.as_deref());
    let mut unnamed: usize = summary.unbalanced(tree).count();
    for block in blocks {
        let mut first: Option<(TupleId, BlockNumber, &str)> = None;
        let mut count: usize = 0;
        let mut visit = |root: Root<'_>| {
            let Root::Live(live) = root else {
                return Ok(());
            };
            let row: TupleId = TupleId {
                block,
                item: live.root,
            };
            let (place, how): (Option<BlockNumber>, &str) =
                match entries.0.get(&row).map(Vec::as_slice) {
                    Some(&[(_, key)]) if key_of(keys, live.fields).is_none_or(|own| own == key) => {
                        return Ok(());
                    }
                    Some(&[(place, _)]) => (
                        Some(place),
                        "is missing from the index, whose entry for it has another key",
                    ),
                    Some(&[_, (place, _)]) => (Some(place), "has more than one entry in the index"),
                    _ => (None, "is missing from the index"),
                };
            count += 1;
            first.get_or_insert_with(|| {
                let search = || checker.place_of(&leading_values(keys, live.fields), row);
                (row, place.unwrap_or_else(search), how)
            });
            Ok(())
        };
        let one_block: BlockRange = BlockRange::new(block.0, block.0 + 1);
        (table.heap.file()).check_pages(&owner, one_block, |_, page: &Page| {
            rows.for_each_root(page, &mut visit)
        });
        if let Some((row, place, how)) = first {
            unnamed -= 1;
            findings.add(KIND, place, || {
                let problem: String =
                    format!("the live row {row} of {} {how}", table.relation.name());
                match count - 1 {
                    0 => problem,
                    more => format!("{problem} (and {more} more on that block)"),
                }
            });
        }
    }
    findings.add_more(KIND, unnamed as u64);
    findings
}

fn entries_into(
    checker: &dyn IndexChecker,
    file: &RelationFile,
    blocks: &[BlockNumber],
) -> Entries {
    fold(
        file,
        file.blocks_from(1),
        |owner: &ResourceOwner, range: BlockRange| {
            let (mut found, mut targets): (Entries, Targets) = Default::default();
            let is_wanted = |entry: &&Entry| !entry.is_killed && blocks.contains(&entry.row.block);
            file.check_pages(owner, range, |place: BlockNumber, page: &Page| {
                targets.clear();
                checker.check_page(place, page, &mut targets)?;
                for entry in targets.entries.iter().filter(is_wanted) {
                    found.add(entry.row, (place, entry.key));
                }
                Ok(())
            });
            found
        },
    )
}

/// A row's key, up to the first column that is an expression or would need detoasting.
fn leading_values(keys: &[CheckedKey], fields: &[Option<Varlena<'_>>]) -> Vec<Option<Vec<u8>>> {
    let value = |key: &CheckedKey| match *fields.get(key.source.as_ref()?.0)? {
        None => Some(None),
        Some(Varlena::Plain(datum)) => Some(Some(datum.to_vec())),
        Some(_) => None,
    };
    keys.iter().map_while(value).collect()
}
