//! Whether a store's files belong together, found out before any of them is changed.
//!
//! This takes time for each fork and for the log, not for each page. Any other page is compared with its
//! hash when it is read.

use std::collections::{BTreeMap, BTreeSet};

use storage_page::{BlockNumber, BlockRange, LogPosition, Page, PageError, PageHash};
use storage_smgr::Fork;
use storage_wal::Records;

use super::files::visit_stored;
use super::record::{Kind, visit_entries};
use crate::file::ForkName;
use crate::hashes::MISMATCHED;
use crate::{Error, FileNumber, PoolFile, StoreFiles};

/// What the records of a log change.
#[derive(Debug)]
pub(super) struct Logged {
    pub end: LogPosition,
    forks: BTreeMap<ForkName, LoggedFork>,
}

#[derive(Debug, Default)]
pub(super) struct LoggedFork {
    /// Whether the log starts it from nothing.
    pub is_created: bool,
    pub blocks: BTreeSet<BlockNumber>,
}

impl Logged {
    pub fn read(records: Records) -> Result<Self, Error> {
        let mut forks = BTreeMap::<ForkName, LoggedFork>::new();
        let end = visit_entries(records, |entry, _| {
            let target = entry.target;
            let fork = forks.entry((target.file, target.fork)).or_default();
            if entry.kind == Kind::Create {
                fork.is_created = true;
                fork.blocks.clear();
            } else {
                fork.blocks.insert(target.block);
            }
            Ok(())
        })?;
        Ok(Self { end, forks })
    }

    pub fn fork(&self, name: ForkName) -> &LoggedFork {
        static UNCHANGED: LoggedFork = LoggedFork {
            is_created: false,
            blocks: BTreeSet::new(),
        };
        self.forks.get(&name).unwrap_or(&UNCHANGED)
    }
}

impl StoreFiles {
    /// Checks a store that was closed with its log at `end`. `listed` are the forks that have files.
    pub(super) fn verify_closed(
        &self,
        listed: &BTreeMap<ForkName, u32>,
        end: LogPosition,
    ) -> Result<(), Error> {
        for stored in self.existing() {
            let file = self.file(stored.name.0, stored.name.1);
            file.block_count()?;
            verify_last_write(&file, &BTreeSet::new())?;
        }
        for (&(number, fork), &last_segment) in listed {
            let file = self.file(number, fork);
            if self.file(number, Fork::Main).hashes().exists() {
                file.block_count()?;
            } else {
                // A relation whose removal failed, unless it is one that this log never knew.
                verify_positions(&file, last_segment, &LoggedFork::default(), end)?;
            }
        }
        Ok(())
    }

    /// Finds a page from after the log's `end` anywhere in these relations.
    pub(super) fn verify_unread(
        &self,
        numbers: &[FileNumber],
        end: LogPosition,
    ) -> Result<(), Error> {
        let replaced = LoggedFork {
            is_created: true,
            ..LoggedFork::default()
        };
        let mut forks = self
            .list()?
            .into_iter()
            .filter(|(name, _)| numbers.contains(&name.0));
        forks.try_for_each(|((number, fork), last_segment)| {
            verify_positions(&self.file(number, fork), last_segment, &replaced, end)
        })
    }

    /// Checks that the files hold all that the log cannot bring back, and nothing from after its end.
    pub(super) fn verify_unclosed(
        &self,
        listed: &BTreeMap<ForkName, u32>,
        logged: &Logged,
    ) -> Result<(), Error> {
        for stored in self.existing() {
            let (file, changes) = (
                self.file(stored.name.0, stored.name.1),
                logged.fork(stored.name),
            );
            if !changes.is_created {
                let blocks = file.hashes().block_count();
                file.fork.require_blocks(blocks)?;
                verify_last_write(&file, &changes.blocks)?;
            }
        }
        for (&name, &last_segment) in listed {
            let file = self.file(name.0, name.1);
            verify_positions(&file, last_segment, logged.fork(name), logged.end)?;
        }
        Ok(())
    }
}

/// Finds a file that is from before the last checkpoint.
fn verify_last_write(file: &PoolFile, logged: &BTreeSet<BlockNumber>) -> Result<(), Error> {
    let Some(last) = file.hashes().last_write else {
        return Ok(());
    };
    let verify = |page: &Page| match logged.contains(&last.block) {
        // It may have been written again, and torn, but its first sector is whole.
        true if page.is_new() || page.log_position() >= last.position => Ok(()),
        true => Err(MISMATCHED),
        false => {
            let [hash] = PageHash::of([page]);
            page.verify_checksum_with(hash, last.block)?;
            file.hashes().verify(last.block, hash)
        }
    };
    let only = BlockRange::new(last.block.0, last.block.0 + 1);
    visit_stored(file, only, |block, page| {
        verify(page).map_err(|page_error| file.damage(block, page_error))
    })
}

/// Finds a page from after the log's `end`, among those that recovery would replace or cut off: the `logged`
/// ones, and any that the manifest does not have. No page is written before its record is durable.
fn verify_positions(
    file: &PoolFile,
    last_segment: u32,
    logged: &LoggedFork,
    end: LogPosition,
) -> Result<(), Error> {
    let recorded = match logged.is_created {
        true => BlockNumber(0),
        false => BlockNumber(file.hashes().block_count()),
    };
    let logged = &logged.blocks;
    let verify = |block: BlockNumber, page: &Page| match page.log_position() {
        position if position > end && page.verify_checksum(block).is_ok() => {
            Err(file.damage(block, PageError::PastLog { position, end }))
        }
        _ => Ok(()),
    };
    for segment in 0..=last_segment {
        let stored = file.fork.blocks_in_segment(segment)?;
        let boundary = recorded.clamp(stored.start, stored.end);
        let changed: Vec<BlockNumber> = logged.range(stored.start..boundary).copied().collect();
        for run in changed.chunk_by(|left, right| left.plus(1) == *right) {
            visit_stored(
                file,
                BlockRange::new(run[0].0, run[0].0 + run.len() as u32),
                verify,
            )?;
        }
        visit_stored(file, BlockRange::new(boundary.0, stored.end.0), verify)?;
    }
    Ok(())
}
