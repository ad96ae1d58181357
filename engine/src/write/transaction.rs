//! The write transaction: beginning, commit and rollback.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::thread;

use access_common::FullTransactionId;
use access_common::write::WriteContext;
use catalog::Oid;
use hashbrown::HashMap;
use parking_lot::MutexGuard;
use storage_bufmgr::{FileNumber, Writer};

use super::WriterState;
use super::open_table::OpenTable;
use crate::embedded::outcomes::{AGE_MAX, Counters};
use crate::embedded::relations::Relations;
use crate::embedded::{Embedded, Writing};
use crate::{Database, Error, ReadTransaction};

/// Changes that happen together or not at all. Dropping it without [`Self::commit`] rolls them back.
///
/// A call that is refused, as for a duplicate key, changes nothing, and the transaction can go on. After
/// a failure to read or write, it may only be possible to roll back.
#[derive(Debug)]
pub struct WriteTransaction<'db> {
    pub(super) database: &'db Database,
    pub(super) embedded: &'db Embedded,
    writing: &'db Writing,
    pub(super) changes: RefCell<Changes>,
    pub(super) phase: Cell<Phase>,
    /// The ID that changes can share, as long as nothing has to tell them apart.
    shared_id: Cell<Option<FullTransactionId>>,
    /// Whether it may go past the greatest age, because it is what mends that.
    pub(super) is_vacuum: bool,
    pub(super) writer: Writer<'db>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Idle,
    InStatement,
    /// Something was half done, and could not be taken back alone.
    Broken,
    Committed,
}

/// What has become of the relations.
#[derive(Debug, Default)]
pub(super) struct Changes {
    pub catalog: Arc<Relations>,
    pub created: Vec<FileNumber>,
    pub dropped: Vec<FileNumber>,
    pub open_tables: HashMap<Oid, Rc<OpenTable>>,
}

impl<'db> WriteTransaction<'db> {
    pub(crate) fn begin(database: &'db Database) -> Result<Self, Error> {
        let embedded: &Embedded = database.embedded()?;
        let writing: &Writing = embedded.require_writing()?;
        if *writing.writer_thread.lock() == Some(thread::current().id()) {
            return Err(Error::Misuse(
                "this thread has a write transaction already; end that one first",
            ));
        }
        let writer: Writer<'db> = writing.store.writer();
        writer.require_running()?;
        let state: &mut WriterState = &mut writing.state.lock();
        state.abort_unsettled(embedded, &writer)?;
        state.remove_dropped(embedded, &writer);
        *writing.writer_thread.lock() = Some(thread::current().id());
        Ok(Self {
            database,
            embedded,
            writing,
            changes: RefCell::new(Changes {
                catalog: embedded.snapshots.catalog(),
                ..Changes::default()
            }),
            phase: Cell::new(Phase::Idle),
            shared_id: Cell::new(None),
            is_vacuum: false,
            writer,
        })
    }

    /// The database with this transaction's changes so far, and none that it makes later.
    pub fn snapshot(&self) -> Result<ReadTransaction<'_>, Error> {
        self.require_idle()?;
        self.shared_id.set(None);
        Ok(self.peek())
    }

    /// A snapshot that is good only until the next change.
    pub(super) fn peek(&self) -> ReadTransaction<'_> {
        let sees_before: FullTransactionId = self.state().next_transaction;
        let snapshot = self.embedded.writers_snapshot(self.catalog(), sees_before);
        self.database.read(Arc::new(snapshot))
    }

    /// Makes the changes durable, and then visible.
    ///
    /// After an error they are rolled back, unless it was the log's flush that failed. Then the database
    /// takes no more changes until it is opened again, with either all of these or none.
    pub fn commit(self) -> Result<(), Error> {
        self.require_idle()?;
        let catalog: Arc<Relations> = self.catalog();
        let state: &mut WriterState = &mut self.state();
        if state.is_unsettled() {
            let settled: Counters = Counters {
                relations: catalog.stored_count(),
                ..state.settled_counters()
            };
            (self.writer).apply_durably(
                self.embedded
                    .outcomes
                    .draft_counters(&self.writer, &settled)?,
            )?;
            state.counters = settled;
            self.embedded
                .snapshots
                .publish(catalog, settled.ended_before());
            let dropped: Vec<FileNumber> = std::mem::take(&mut self.changes.borrow_mut().dropped);
            state.dropped_files.extend(
                dropped
                    .into_iter()
                    .map(|file| (settled.ended_before(), file)),
            );
        }
        self.phase.set(Phase::Committed);
        Ok(())
    }

    /// Discards the changes, as dropping it does.
    pub fn rollback(self) {}

    pub(super) fn catalog(&self) -> Arc<Relations> {
        Arc::clone(&self.changes.borrow().catalog)
    }

    pub(super) fn state(&self) -> MutexGuard<'db, WriterState> {
        self.writing.state.lock()
    }

    pub(super) fn require_idle(&self) -> Result<(), Error> {
        match self.phase.get() {
            Phase::Idle | Phase::Committed => Ok(()),
            Phase::InStatement => Err(Error::Misuse(
                "a load is under way; finish or drop its loader first",
            )),
            Phase::Broken => Err(Error::Misuse(
                "an earlier failure left a change half done; roll the transaction back",
            )),
        }
    }

    /// The context of a change that cannot be refused once it has begun.
    pub(super) fn shared_context(&self) -> Result<WriteContext<'_>, Error> {
        self.require_idle()?;
        let context: WriteContext<'_> = match self.shared_id.get() {
            Some(shared) => self.context_of(shared),
            None => self.new_context()?,
        };
        self.shared_id.set(Some(context.transaction));
        Ok(context)
    }

    /// A context with an ID of its own, later than all before.
    pub(super) fn new_context(&self) -> Result<WriteContext<'_>, Error> {
        self.require_idle()?;
        self.shared_id.set(None);
        let state: &mut WriterState = &mut self.state();
        if !self.is_vacuum && state.next_transaction.0 - state.counters.frozen_before >= AGE_MAX {
            return Err(Error::Misuse(
                "a transaction has been open for so long that transaction IDs would wrap around; end it",
            ));
        }
        Ok(self.context_of(state.take_transaction(&self.embedded.outcomes, &self.writer)?))
    }

    fn context_of(&self, transaction: FullTransactionId) -> WriteContext<'_> {
        WriteContext {
            writer: &self.writer,
            transaction,
            horizon: self.embedded.snapshots.horizon(),
            memory_bytes: self.database.options().work_memory,
        }
    }
}

impl Drop for WriteTransaction<'_> {
    fn drop(&mut self) {
        let state: &mut WriterState = &mut self.state();
        if self.phase.get() != Phase::Committed {
            let created: Vec<FileNumber> = std::mem::take(&mut self.changes.get_mut().created);
            state
                .dropped_files
                .extend(created.into_iter().map(|file| (FullTransactionId(0), file)));
        }
        // Files go first, which helps if the disk is full.
        state.remove_dropped(self.embedded, &self.writer);
        // Nobody sees an unsettled transaction, and the next one tries this again.
        let _ = state.abort_unsettled(self.embedded, &self.writer);
        *self.writing.writer_thread.lock() = None;
    }
}
