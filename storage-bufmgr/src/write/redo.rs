//! Recovery: doing again what the log says was done.
//!
//! Every entry is replayed, whatever its page holds by now. A page's first entry is an image, so the
//! outcome depends on the log alone, and a crash during recovery needs no special care.

use storage_page::LogPosition;
use storage_wal::Records;

use super::record::{Entry, Kind, Target};
use super::writer::{State, publish};
use crate::{Draft, Error, PoolFile, Writer};

impl Writer<'_> {
    /// Replays the log, if need be, and starts it afresh.
    pub(super) fn recover(&self, needs_replay: bool) -> Result<(), Error> {
        let mut end: LogPosition = self.state().log.start();
        if needs_replay {
            for ((number, fork), last_segment) in self.store().forks()? {
                let file: PoolFile = self.store().file(number, fork);
                file.fork.repair(last_segment)?;
                self.state().dirty.note_changed(&file);
            }
            let records: Records = self.state().log.records()?;
            end = self.replay(records)?;
        }
        let state: &mut State = &mut self.state();
        self.sync_files(state)?;
        Ok(state.log.restart(end)?)
    }

    fn replay(&self, mut records: Records) -> Result<LogPosition, Error> {
        while let Some((end, mut record)) = records.next_record()? {
            while !record.is_empty() {
                match Entry::take(&mut record) {
                    Some(entry) => self.redo(&entry, end)?,
                    None => return Err(records.damage("a record is malformed").into()),
                }
            }
        }
        Ok(records.position())
    }

    fn redo(&self, entry: &Entry<'_>, end: LogPosition) -> Result<(), Error> {
        let Target { file, fork, block } = entry.target;
        let file: PoolFile = self.store().file(file, fork);
        if file.known_block_count().is_none() {
            // The relation may have been removed since.
            file.fork.create()?;
        }
        let mut draft: Draft<'_> = match entry.kind {
            Kind::Create => return self.cut_off(&file, 0),
            Kind::Image => self.blank(&file, block)?,
            Kind::Delta => self.edit(&file, block)?,
        };
        entry.overwrite(&mut draft);
        if !draft.is_new() {
            draft.verify_header().map_err(|fault| draft.damage(fault))?;
        }
        draft.set_log_position(end);
        let drafts: &[Draft<'_>] = std::slice::from_ref(&draft);
        self.state().wait_for(drafts)?;
        publish(&mut self.state(), drafts);
        Ok(())
    }
}
