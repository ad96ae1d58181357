//! What the writer keeps from one transaction to the next, and the tidying on opening and closing.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use access_common::{FullTransactionId, TransactionId};
use hashbrown::HashSet;
use storage_bufmgr::{FileNumber, Writer};

use super::autovacuum::Autovacuum;
use crate::Error;
use crate::embedded::outcomes::{self, Counters, Outcomes};
use crate::embedded::relations::Relations;
use crate::embedded::{Embedded, Writing, folder};

/// How many transaction IDs one log record reserves.
const RESERVATION: u64 = 1024;

#[derive(Debug)]
pub(crate) struct WriterState {
    /// The transaction counters are as logged. The others may be ahead, and are logged with a commit.
    pub counters: Counters,
    pub next_transaction: FullTransactionId,
    pub next_value_id: Arc<AtomicU32>,
    /// Files that only the snapshots before a number still use.
    pub dropped_files: Vec<(FullTransactionId, FileNumber)>,
    /// After an unasked vacuum has failed, the horizon from which it is tried again.
    pub freeze_retry: FullTransactionId,
    pub autovacuum: Autovacuum,
    /// Whether the files are known to be sound, and have yet to be closed.
    needs_closing: bool,
}

impl WriterState {
    pub fn new(counters: Counters) -> Self {
        Self {
            counters,
            // After a crash, any of the reserved numbers may be in a tuple.
            next_transaction: FullTransactionId(counters.reserved_before),
            next_value_id: Arc::new(AtomicU32::new(counters.next_value_id)),
            dropped_files: Vec::new(),
            freeze_retry: FullTransactionId(0),
            autovacuum: Autovacuum::default(),
            needs_closing: false,
        }
    }

    pub fn take_transaction(
        &mut self,
        outcomes: &Outcomes,
        writer: &Writer<'_>,
    ) -> Result<FullTransactionId, Error> {
        let mut taken: FullTransactionId = self.next_transaction;
        while TransactionId::reserved_outcome(taken.short()).is_some() {
            taken.0 += 1;
        }
        if taken.0 >= self.counters.reserved_before {
            outcomes.reserve(writer, &mut self.counters, taken.0 + RESERVATION)?;
        }
        self.next_transaction = FullTransactionId(taken.0 + 1);
        Ok(taken)
    }

    /// Whether some transaction has begun and not ended.
    pub fn is_unsettled(&self) -> bool {
        self.counters.ended_before() < self.next_transaction
    }

    /// The counters that say that every transaction so far has ended.
    pub fn settled_counters(&self) -> Counters {
        Counters {
            ended_before: self.next_transaction.0,
            next_value_id: self.next_value_id.load(Ordering::Relaxed),
            ..self.counters
        }
    }

    /// Aborts the transactions that have not ended. This need not be durable: recovery would do it again.
    pub fn abort_unsettled(
        &mut self,
        embedded: &Embedded,
        writer: &Writer<'_>,
    ) -> Result<(), Error> {
        if self.is_unsettled() {
            embedded
                .outcomes
                .abort(writer, self.counters.ended_before..self.next_transaction.0)?;
            let settled: Counters = self.settled_counters();
            writer.apply([embedded.outcomes.draft_counters(writer, &settled)?])?;
            self.counters = settled;
            (embedded.snapshots).end(embedded.snapshots.catalog(), settled.ended_before(), false);
        }
        Ok(())
    }

    /// Removes the files that no snapshot uses any more. After a failure they are tried again next time.
    pub fn remove_dropped(&mut self, embedded: &Embedded, writer: &Writer<'_>) {
        if self.dropped_files.is_empty() {
            return;
        }
        let horizon: FullTransactionId = embedded.snapshots.horizon();
        let unused = self
            .dropped_files
            .iter()
            .filter(|(used_before, _)| *used_before <= horizon);
        if writer
            .remove(&unused.map(|(_, file)| *file).collect::<Vec<FileNumber>>())
            .is_ok()
        {
            self.dropped_files
                .retain(|(used_before, _)| *used_before > horizon);
        }
    }
}

impl Embedded {
    pub(super) fn require_writing(&self) -> Result<&Writing, Error> {
        (self.writing.as_ref())
            .ok_or_else(|| folder::problem(self.path(), "it was opened read-only"))
    }

    /// Ends the opening: installs the catalog, and clears away what a crash has left.
    pub fn start(&self, catalog: Relations) -> Result<(), Error> {
        let catalog: Arc<Relations> = Arc::new(catalog);
        self.snapshots
            .end(Arc::clone(&catalog), self.snapshots.horizon(), false);
        let Some(Writing { store, state, .. }) = &self.writing else {
            return Ok(());
        };
        let (writer, state): (Writer<'_>, &mut WriterState) = (store.writer(), &mut state.lock());
        let known: HashSet<FileNumber> = catalog
            .definitions()
            .map(|definition| definition.file)
            .collect();
        let mut strays: Vec<FileNumber> = store.file_numbers()?;
        strays.retain(|file| file.0 >= outcomes::FIRST_OID && !known.contains(file));
        if !strays.is_empty() {
            writer.remove_strays(&strays)?;
            // Their numbers may be given out again, and then no crash must bring their maps back.
            writer.checkpoint()?;
        }
        state
            .autovacuum
            .restore(&catalog, self.outcomes.read_dead_bytes()?);
        state.abort_unsettled(self, &writer)?;
        state.needs_closing = true;
        Ok(())
    }

    /// Called when no transaction is left.
    pub fn close(&self) -> Result<(), Error> {
        let Some(Writing {
            store,
            state,
            writer_thread,
        }) = &self.writing
        else {
            return Ok(());
        };
        if writer_thread.lock().is_some() {
            return Err(Error::Misuse(
                "a write transaction was forgotten, and never ended",
            ));
        }
        let (writer, state): (Writer<'_>, &mut WriterState) = (store.writer(), &mut state.lock());
        if !std::mem::take(&mut state.needs_closing) {
            return Ok(());
        }
        state.abort_unsettled(self, &writer)?;
        state.remove_dropped(self, &writer);
        if state.counters.reserved_before > state.counters.ended_before {
            state.counters.reserved_before = state.counters.ended_before;
            writer.apply([self.outcomes.draft_counters(&writer, &state.counters)?])?;
        }
        (self.outcomes).write_dead_bytes(
            &writer,
            &state.counters,
            state.autovacuum.save(&self.snapshots.catalog()),
        )?;
        drop(writer);
        Ok(store.close()?)
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        // If this fails, the next opening recovers from the log.
        let _ = self.close();
    }
}
