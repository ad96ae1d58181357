//! What is wrong in one fork. Of each kind the first few are kept and the rest only counted, so neither
//! memory nor output grows with the damage.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use storage_page::{BlockNumber, PageError};
use storage_readstream::Error as StorageError;

use super::Code;
use crate::{Error, Merge, VisitError};

/// How a finding showed.
#[derive(Debug)]
pub enum Cause {
    /// The page, or something that it needs, could not be read.
    Unread(Error),
    /// It was read, and breaks a rule of its access method.
    Page(PageError),
    /// It disagrees with another page, in these words.
    Disagreement(Code, String),
}

/// One thing that is wrong.
#[derive(Debug)]
pub struct BlockFinding {
    /// Where.
    pub block: BlockNumber,
    /// What.
    pub cause: Cause,
}

/// The findings of one kind.
#[derive(Debug, Default)]
pub struct Series {
    /// Those with the lowest blocks, in order.
    pub first: Vec<BlockFinding>,
    /// How many more there are.
    pub more: u64,
}

impl Series {
    fn add(&mut self, block: BlockNumber, cause: impl FnOnce() -> Cause) {
        let position: usize = self.first.partition_point(|finding| finding.block <= block);
        self.more += u64::from(self.first.len() == ForkFindings::KEPT_MAX);
        if position < ForkFindings::KEPT_MAX {
            let cause: Cause = cause();
            self.first.insert(position, BlockFinding { block, cause });
            self.first.truncate(ForkFindings::KEPT_MAX);
        }
    }
}

/// The findings of a fork, by a few words for their kind.
#[derive(Debug, Default)]
pub struct ForkFindings(BTreeMap<&'static str, Series>);

impl ForkFindings {
    /// How many of one kind are kept.
    pub const KEPT_MAX: usize = 10;

    /// Whether nothing is wrong.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Notes a disagreement, which is put into words only if it is kept.
    #[cold]
    pub fn add(
        &mut self,
        (code, kind): (Code, &'static str),
        block: BlockNumber,
        words: impl FnOnce() -> String,
    ) {
        self.series(kind)
            .add(block, || Cause::Disagreement(code, words()));
    }

    /// Counts disagreements that nobody has looked into.
    pub fn add_more(&mut self, kind: &'static str, count: u64) {
        if count > 0 {
            self.series(kind).more += count;
        }
    }

    /// Notes what looking at a page ended in.
    #[cold]
    pub fn add_visit_error(&mut self, block: BlockNumber, page_error: VisitError) {
        match page_error {
            VisitError::Page(page_error) => self
                .series(kind_of(page_error))
                .add(block, || Cause::Page(page_error)),
            VisitError::Elsewhere(error) => self.add_error(block, *error),
        }
    }

    /// Errors that mean different things are of different kinds, so that a flood of one hides no other.
    #[cold]
    pub(super) fn add_error(&mut self, block: BlockNumber, error: Error) {
        let kind: &'static str = match &error {
            Error::Storage(StorageError::Damaged(damage)) => match damage.changing {
                true => "a bad page that keeps changing",
                false => kind_of(damage.page_error),
            },
            Error::Storage(StorageError::Read { cause, .. })
                if cause.kind() != ErrorKind::UnexpectedEof =>
            {
                "a page that cannot be read"
            }
            Error::TransactionStatus { .. } => "a transaction whose status cannot be read",
            _ => "a page that cannot be reached",
        };
        self.series(kind).add(block, || Cause::Unread(error));
    }

    /// Each kind, with its findings.
    pub fn into_series(self) -> impl Iterator<Item = (&'static str, Series)> {
        self.0.into_iter()
    }

    fn series(&mut self, kind: &'static str) -> &mut Series {
        self.0.entry(kind).or_default()
    }
}

impl Merge for ForkFindings {
    fn merge(&mut self, later: Self) {
        for (kind, later) in later.0 {
            let series: &mut Series = self.series(kind);
            series.more += later.more;
            for finding in later.first {
                series.add(finding.block, || finding.cause);
            }
        }
    }
}

fn kind_of(page_error: PageError) -> &'static str {
    match page_error {
        PageError::Header(_) => "invalid page header",
        PageError::Item { problem, .. }
        | PageError::KeyOrder { problem, .. }
        | PageError::Content(problem) => problem,
        PageError::PastLog { .. } => "a page from after the end of the log",
        _ => "wrong checksum",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_blocks_are_kept_in_whatever_order_they_come() {
        let mut blocks: Vec<u32> = (0..100).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut blocks);
        let mut all = ForkFindings::default();
        for part in blocks.chunks(23) {
            let mut findings = ForkFindings::default();
            for &block in part {
                findings.add((Code::LostPage, "kind"), BlockNumber(block), String::new);
            }
            all.merge(findings);
        }
        let (_, series) = all.into_series().next().unwrap();
        assert!(series.first.iter().map(|finding| finding.block.0).eq(0..10));
        assert_eq!(series.more, 90);
    }
}
