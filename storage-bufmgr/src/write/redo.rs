//! Recovery: doing again what the log says was done.
//!
//! Every entry is replayed, whatever its page holds by now. A page's first entry is an image, so the
//! outcome depends on the manifest and the log alone, and a crash during recovery needs no special care.

use storage_page::{BlockNumber, BlockRange, LogPosition};

use super::record::visit_entries;
use super::record::{Entry, Kind, Target};
use super::verify::{Logged, LoggedFork};
use super::writer::publish;
use crate::file::ForkName;
use crate::{Draft, Error, PoolFile, Writer};

impl Writer<'_> {
    /// Replays the log over the `listed` forks, whose segments have been made to fit together.
    pub(super) fn replay(
        &self,
        listed: impl Iterator<Item = ForkName>,
        logged: &Logged,
    ) -> Result<(), Error> {
        for name in listed {
            self.reset_growth(&self.store().file(name.0, name.1), logged.fork(name))?;
        }
        let mut records = self.state().log.records()?;
        records.require(logged.end);
        visit_entries(records, |entry, end| self.redo(entry, end)).map(drop)
    }

    /// Leaves nothing past the length in the manifest but what the log will bring back. The space of
    /// that is kept, so that recovery works on a full disk.
    fn reset_growth(&self, file: &PoolFile, logged: &LoggedFork) -> Result<(), Error> {
        let recorded = file.hashes().block_count();
        let needed = logged
            .blocks
            .last()
            .map_or(0, |last| last.0.saturating_add(1));
        self.cut_off(file, recorded.max(needed))?;
        let grown = BlockRange::new(recorded, file.block_count()?.max(recorded));
        for block in grown.filter(|block: &BlockNumber| !logged.blocks.contains(block)) {
            self.restore(self.blank(file, block)?)?;
        }
        Ok(())
    }

    fn redo(&self, entry: &Entry<'_>, end: LogPosition) -> Result<(), Error> {
        let Target { file, fork, block } = entry.target;
        let file: PoolFile = self.store().file(file, fork);
        if file.known_block_count().is_none() {
            // The relation may have been removed since.
            self.cut_off(&file, 0)?;
        }
        let mut draft: Draft<'_> = match entry.kind {
            Kind::Create => return self.start_empty(&file),
            Kind::Image => self.blank(&file, block)?,
            Kind::Delta => self.edit(&file, block)?,
        };
        entry.overwrite(&mut draft);
        if !draft.is_new() {
            draft
                .verify_header()
                .map_err(|page_error| draft.damage(page_error))?;
        }
        draft.set_log_position(end);
        self.restore(draft)
    }

    fn restore(&self, draft: Draft<'_>) -> Result<(), Error> {
        let drafts: &[Draft<'_>] = std::slice::from_ref(&draft);
        self.state().wait_for(drafts)?;
        publish(&mut self.state(), drafts);
        Ok(())
    }
}
