//! A statement: a part of a transaction that happens whole or not at all.
//!
//! Its tuples carry an ID of its own, which is aborted if it does not finish. Its changes to the catalog
//! are stored as it goes, and made in memory only at the end.

use std::sync::Arc;

use access_common::FullTransactionId;
use access_common::write::WriteContext;
use access_heap::Insertion;
use catalog::RelationEntry;
use storage_bufmgr::FileNumber;
use storage_page::TupleId;

use super::transaction::{Changes, Phase};
use super::{RowBatch, WriteTransaction};
use crate::Error;
use crate::embedded::outcomes::FIRST_OID;
use crate::embedded::relations::{CATALOG, Definition, Relations};

#[derive(Debug)]
pub(super) struct Statement<'t> {
    pub transaction: &'t WriteTransaction<'t>,
    pub context: WriteContext<'t>,
    defined: Vec<Definition>,
    undefined: Vec<RelationEntry>,
    created: Vec<FileNumber>,
    dropped: Vec<FileNumber>,
    is_finished: bool,
}

impl<'t> Statement<'t> {
    pub fn begin(transaction: &'t WriteTransaction<'t>) -> Result<Self, Error> {
        let context: WriteContext<'t> = transaction.new_context()?;
        transaction.phase.set(Phase::InStatement);
        Ok(Self {
            transaction,
            context,
            defined: Vec::new(),
            undefined: Vec::new(),
            created: Vec::new(),
            dropped: Vec::new(),
            is_finished: false,
        })
    }

    /// The first of `count` new numbers, for relations or their files.
    pub fn take_numbers(&self, count: u32) -> Result<u32, Error> {
        let next: &mut u32 = &mut self.transaction.state().counters.next_oid;
        let after: u32 = (next.checked_add(count))
            .ok_or(Error::Misuse("the database has used all its file numbers"))?;
        Ok(std::mem::replace(next, after))
    }

    /// Makes a relation's empty main fork.
    pub fn create_file(&mut self, definition: &Definition) -> Result<(), Error> {
        self.created.push(definition.file);
        (self.context.writer.create(definition.file))
            .map_err(|cause| definition.failure(cause.into()))?;
        Ok(())
    }

    /// Adds a relation to the catalog, or replaces what that says of it.
    pub fn define(&mut self, mut definition: Definition) -> Result<(), Error> {
        let old: Option<Arc<Definition>> =
            self.transaction.catalog().get(definition.oid()).cloned();
        if let Some(old) = old {
            self.erase(&old)?;
            self.dropped
                .extend(Some(old.file).filter(|&file| file != definition.file));
        }
        if definition.oid().0 >= FIRST_OID {
            let catalog = self.transaction.open_table(CATALOG)?;
            let mut batch: RowBatch = RowBatch::new(&catalog.definition);
            definition.push_row(&mut batch)?;
            let rows: Vec<TupleId> = catalog.insert(self.context, &batch, Insertion::Ordinary)?;
            definition.row = rows.first().copied();
        }
        self.defined.push(definition);
        Ok(())
    }

    /// Takes a relation out of the catalog. Its files go when no snapshot has it any more.
    pub fn undefine(&mut self, definition: &Definition) -> Result<(), Error> {
        self.erase(definition)?;
        self.undefined.push(definition.entry.clone());
        self.dropped.push(definition.file);
        Ok(())
    }

    fn erase(&self, definition: &Definition) -> Result<(), Error> {
        (self.transaction.open_table(CATALOG)?).delete(self.context, definition.row.as_slice())
    }

    pub fn finish(mut self) {
        let changes: &mut Changes = &mut self.transaction.changes.borrow_mut();
        if !self.defined.is_empty() || !self.undefined.is_empty() {
            changes.open_tables.retain(|&oid, _| oid == CATALOG);
            let catalog: &mut Relations = Arc::make_mut(&mut changes.catalog);
            self.undefined
                .drain(..)
                .for_each(|entry| catalog.undefine(&entry));
            self.defined
                .drain(..)
                .for_each(|definition| catalog.define(definition));
        }
        changes.created.append(&mut self.created);
        changes.dropped.append(&mut self.dropped);
        self.is_finished = true;
    }
}

impl Drop for Statement<'_> {
    fn drop(&mut self) {
        let WriteContext {
            writer,
            transaction: id,
            ..
        } = self.context;
        let WriteTransaction {
            embedded, phase, ..
        } = self.transaction;
        if phase.get() == Phase::InStatement {
            phase.set(Phase::Idle);
        }
        if self.is_finished {
            return;
        }
        self.transaction.has_aborted.set(true);
        let state: &mut super::WriterState = &mut self.transaction.state();
        state.dropped_files.extend(
            self.created
                .drain(..)
                .map(|file| (FullTransactionId(0), file)),
        );
        state.remove_dropped(embedded, writer);
        if embedded.outcomes.abort(writer, id.0..id.0 + 1).is_err() {
            phase.set(Phase::Broken);
        }
    }
}
