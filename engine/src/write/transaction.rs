//! The write transaction: beginning, commit and rollback.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use access_common::FullTransactionId;
use access_common::write::WriteContext;
use catalog::Oid;
use hashbrown::HashMap;
use parking_lot::MutexGuard;
use storage_bufmgr::{FileNumber, PendingFlush, Writer};

use super::WriterState;
use super::open_table::OpenTable;
use crate::embedded::outcomes::{AGE_MAX, Counters};
use crate::embedded::relations::{CATALOG, Relations};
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
    pub(super) shared_id: Cell<Option<FullTransactionId>>,
    /// Whether it may go past the greatest age, because it is what mends that.
    pub(super) is_vacuum: bool,
    /// Its first ID.
    first_id: FullTransactionId,
    /// For each of its snapshots and savepoints, the first ID that came later. Those that have ended have lost their tokens.
    pub(super) watchers: RefCell<Vec<(FullTransactionId, Weak<()>)>>,
    /// Whether some of its changes have been taken back.
    pub(super) has_aborted: Cell<bool>,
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
    /// The heaps that it has opened, each with the bytes of its dead tuples before.
    pub touched: BTreeMap<Oid, u64>,
}

impl<'db> WriteTransaction<'db> {
    pub(crate) fn begin(database: &'db Database) -> Result<Self, Error> {
        Self::begin_within(database, Duration::MAX)
    }

    pub(crate) fn begin_within(database: &'db Database, patience: Duration) -> Result<Self, Error> {
        let embedded: &Embedded = database.embedded()?;
        let writing: &Writing = embedded.require_writing()?;
        if *writing.writer_thread.lock() == Some(thread::current().id()) {
            return Err(Error::Misuse(
                "this thread has a write transaction already; end that one first",
            ));
        }
        let writer = writing
            .store
            .writer_within(patience)
            .ok_or(Error::Busy(patience))?;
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
            first_id: state.next_transaction,
            watchers: RefCell::default(),
            has_aborted: Cell::new(false),
            writer,
        })
    }

    /// The database with this transaction's changes so far, and none that it makes later.
    pub fn snapshot(&self) -> Result<ReadTransaction<'_>, Error> {
        self.require_idle()?;
        let (sees_before, token) = self.watch();
        let mut snapshot = self.embedded.writers_snapshot(self.catalog(), sees_before);
        snapshot.token = Some(token);
        Ok(self.database.read(Arc::new(snapshot)))
    }

    /// Sets the changes so far apart from later ones, for as long as the token lives. Returns the first later ID.
    pub(super) fn watch(&self) -> (FullTransactionId, Arc<()>) {
        self.shared_id.set(None);
        self.private_from();
        let (next, token) = (self.state().next_transaction, Arc::new(()));
        self.watchers
            .borrow_mut()
            .push((next, Arc::downgrade(&token)));
        (next, token)
    }

    /// No snapshot sees the tuples from this ID on, and no rollback keeps them without what is done to them now.
    pub(super) fn private_from(&self) -> FullTransactionId {
        let watchers = &mut *self.watchers.borrow_mut();
        while watchers.pop_if(|it| it.1.strong_count() == 0).is_some() {}
        watchers.last().map_or(self.first_id, |it| it.0)
    }

    /// The number that [`Self::set_schema_version`] has last set, or 0.
    pub fn schema_version(&self) -> u64 {
        self.changes.borrow().catalog.schema_version
    }

    /// Records a number of the application's own, by which it can tell which of its migrations have run.
    pub fn set_schema_version(&self, version: u64) -> Result<(), Error> {
        self.shared_context()?;
        Arc::make_mut(&mut self.changes.borrow_mut().catalog).schema_version = version;
        Ok(())
    }

    /// A snapshot that is good only until the next change.
    pub(super) fn peek(&self) -> ReadTransaction<'_> {
        let sees_before: FullTransactionId = self.state().next_transaction;
        let snapshot = self.embedded.writers_snapshot(self.catalog(), sees_before);
        self.database.read(Arc::new(snapshot))
    }

    /// Makes the changes durable, and then visible. The next write transaction can begin while this waits for the
    /// disk, and commits that wait together share one sync.
    ///
    /// After an error they are rolled back, unless it was the log's flush that failed. Then the database
    /// takes no more changes until it is opened again, with either all of these or none.
    pub fn commit(self) -> Result<(), Error> {
        self.require_idle()?;
        let (embedded, writing, catalog) = (self.embedded, self.writing, self.catalog());
        let is_changed = self.state().is_unsettled();
        let flush = match is_changed {
            true => self.log_commit(&catalog)?,
            // What it has read of earlier commits must be durable too.
            false if embedded.snapshots.awaits_flush() => self.writer.begin_flush()?,
            false => {
                self.phase.set(Phase::Committed);
                return Ok(());
            }
        };
        self.phase.set(Phase::Committed);
        let ended_before = self.state().counters.ended_before();
        // Removing files and emptying the log both need the writer's turn, and a commit that is durable.
        let has_long_log = self.writer.has_long_log();
        let must_tidy = has_long_log || !self.state().dropped_files.is_empty();
        let kept = must_tidy.then_some(self);
        flush.wait()?;
        embedded.snapshots.confirm(ended_before);
        if let Some(transaction) = kept.as_ref().filter(|_| has_long_log) {
            // The commit stands. The next change tries this again, or reports that writing has stopped.
            let _ = transaction.writer.shorten_log();
        }
        drop(kept);
        writing.store.note_flushed();
        Ok(())
    }

    fn log_commit(&self, catalog: &Arc<Relations>) -> Result<PendingFlush, Error> {
        let touched = Vec::from_iter(
            self.changes
                .borrow()
                .touched
                .keys()
                .filter_map(|&oid| catalog.get(oid)),
        );
        for (table, row) in touched
            .into_iter()
            .filter(|it| it.identity_column().is_some())
            .filter_map(|it| Some((it, it.row?)))
        {
            let next = table.next_identity.load(Ordering::Relaxed);
            (self.open_table(CATALOG)?.rows.heap()).overwrite_end(
                self.shared_context()?,
                row,
                &next.to_le_bytes(),
            )?;
        }
        let state = &mut *self.state();
        let settled = Counters {
            relations: catalog.stored_count(),
            schema_version: catalog.schema_version,
            ..state.settled_counters()
        };
        let flush = self.embedded.outcomes.commit(&self.writer, &settled)?;
        state.counters = settled;
        (self.embedded.snapshots).end(Arc::clone(catalog), settled.ended_before(), true);
        let dropped = std::mem::take(&mut self.changes.borrow_mut().dropped);
        state.dropped_files.extend(
            dropped
                .into_iter()
                .map(|file| (settled.ended_before(), file)),
        );
        Ok(flush)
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
        let has_aborted = self.has_aborted.get() || self.phase.get() != Phase::Committed;
        let (catalog, next) = (self.embedded.snapshots.catalog(), state.next_transaction);
        for (&oid, &retired_before) in &self.changes.get_mut().touched {
            catalog.get(oid).inspect(|heap| {
                state
                    .autovacuum
                    .note(self.embedded, heap, retired_before, has_aborted, next)
            });
        }
        *self.writing.writer_thread.lock() = None;
    }
}
