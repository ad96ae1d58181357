//! Pages that a heap has lost without a trace of their own: zeroed, or cut off its end.

use access_common::RelationFile;
use access_common::check::{Code, ForkFindings};
use access_heap::check::{is_all_visible, last_all_visible};
use catalog::RelationKind;
use storage_page::BlockNumber;
use storage_readstream::ResourceOwner;

use super::heap::HeapCheck;
use super::index::IndexCheck;
use super::summary::{RowSummary, State};
use super::table::Table;

impl HeapCheck<'_> {
    /// A page of zeros is healthy, unless something shows that it has been written.
    pub(super) fn find_zeroed(&self, table: &Table<'_>, summary: &RowSummary) -> ForkFindings {
        let mut findings: ForkFindings = ForkFindings::default();
        let mut zeroed = (summary
            .blocks()
            .filter(|&block| summary.state(block) == Some(State::Zeroed)))
        .peekable();
        if zeroed.peek().is_none() {
            return findings;
        }
        let owner: ResourceOwner =
            ResourceOwner::with_budget(table.heap.file().pool(), "zeroed pages", 0);
        for block in zeroed {
            let is_vouched_for =
                |map: &RelationFile| is_all_visible(map, &owner, block).unwrap_or(false);
            let witness: String = if let Some(index) = self
                .indexes
                .iter()
                .find(|index| index.leads_to_zeroed(block))
            {
                format!("{} has entries for rows on it", index.relation.name())
            } else if table.visibility.as_ref().is_some_and(is_vouched_for) {
                "the visibility map shows that it has been written".to_owned()
            } else if self.relation.kind() == RelationKind::Sequence {
                "it should hold the sequence's row".to_owned()
            } else {
                continue;
            };
            findings.add(
                (Code::LostPage, "a page in use that is all zeros"),
                block,
                || format!("the page is all zeros, but {witness}"),
            );
        }
        findings
    }

    /// What shows that the file was longer, if anything does.
    pub(super) fn witness_of_tail(&self, table: &Table<'_>, end: BlockNumber) -> Option<String> {
        let vouched = |map: &RelationFile| last_all_visible(map, end).ok()?;
        if let Some(last) = table.visibility.as_ref().and_then(vouched) {
            return Some(format!(
                "the visibility map shows that it reached block {last}"
            ));
        }
        if end == BlockNumber(0) && self.relation.kind() == RelationKind::Sequence {
            return Some("it should hold the sequence's row".to_owned());
        }
        // An index that is outdated or damaged can lead past the end too. Its fellows then do not.
        let mut witnesses = self
            .indexes
            .iter()
            .filter(|index| index.is_sound_but_for_tail());
        let all_agree: bool = (witnesses.clone().filter(|index| index.holds_every_row()))
            .all(|index| index.last_block_past_end().is_some());
        let describe = |index: &IndexCheck<'_>| {
            let last: BlockNumber = index.last_block_past_end()?;
            Some(format!(
                "{} has entries for rows up to block {last}",
                index.relation.name()
            ))
        };
        witnesses.find_map(describe).filter(|_| all_agree)
    }
}
