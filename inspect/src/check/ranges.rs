//! Holding a table's rows against an index that summarizes ranges of its blocks, as BRIN does.

use access_common::VisitError;
use access_common::check::{Code, ForkFindings, Summaries, Summary};
use storage_page::{BlockNumber, BlockRange, TupleId};
use storage_readstream::ResourceOwner;

use super::index::IndexCheck;
use super::keys::{Fields, Keyed};
use super::table::Table;

/// The summaries that one index has of some blocks.
pub(super) struct Ranges<'a> {
    pub position: usize,
    index: &'a IndexCheck<'a>,
    rules: &'a dyn Summaries,
    /// Those of the blocks still to come, the last first.
    summaries: Vec<Summary>,
    pub findings: ForkFindings,
}

impl<'a> Ranges<'a> {
    pub fn read(
        (position, index): (usize, &'a IndexCheck<'a>),
        owner: &ResourceOwner,
        blocks: BlockRange,
    ) -> Option<Self> {
        let (rules, mut findings) = (index.summaries.as_deref()?, ForkFindings::default());
        let mut summaries = rules.read(owner, blocks).unwrap_or_else(|error| {
            findings.add_visit_error(BlockNumber::INVALID, VisitError::Elsewhere(error.into()));
            Vec::new()
        });
        summaries.reverse();
        Some(Self {
            position,
            index,
            rules,
            summaries,
            findings,
        })
    }

    pub fn check(&mut self, table: &Table<'_>, row: TupleId, fields: &Fields<'_>) {
        while self
            .summaries
            .pop_if(|summary| summary.blocks.end <= row.block)
            .is_some()
        {}
        let (Some(summary), Some(keys)) = (
            self.summaries
                .last()
                .filter(|it| it.blocks.start <= row.block),
            &self.index.keys,
        ) else {
            return;
        };
        match keys.of_row(fields, |values| self.rules.covers(summary, values)) {
            Keyed::Known(true) | Keyed::Excluded => {}
            Keyed::UnknownKey | Keyed::UnknownPredicate => self.index.miss_row(),
            Keyed::Known(false) => {
                self.findings.add((Code::WrongSummary, "a summary that does not cover its rows"), summary.place, || {
                    let (first, table) = (summary.blocks.start, table.relation.name());
                    format!("the live row {row} of {table} is missing from the summary of the range that starts at block {first}")
                });
                self.summaries.pop();
            }
        }
    }
}
