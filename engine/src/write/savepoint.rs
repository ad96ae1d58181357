//! Savepoints. Rolling back to one aborts the IDs that were taken since, as a failed statement does with its own.

use std::sync::Arc;

use access_common::FullTransactionId;

use super::WriteTransaction;
use super::transaction::Phase;
use crate::Error;
use crate::embedded::relations::Relations;

/// A place in a transaction to go back to. Dropping it without [`Self::release`] does go back.
#[derive(Debug)]
#[must_use]
pub struct Savepoint<'t> {
    transaction: &'t WriteTransaction<'t>,
    first_id: FullTransactionId,
    catalog: Arc<Relations>,
    /// How many files had been created, and how many dropped.
    files: (usize, usize),
    /// `None` once it has ended.
    token: Option<Arc<()>>,
}

impl WriteTransaction<'_> {
    /// Marks the present state. Savepoints nest: going back to one ends the later ones.
    pub fn savepoint(&self) -> Result<Savepoint<'_>, Error> {
        self.require_idle()?;
        let ((first_id, token), changes) = (self.watch(), self.changes.borrow());
        let files = (changes.created.len(), changes.dropped.len());
        Ok(Savepoint {
            transaction: self,
            first_id,
            catalog: Arc::clone(&changes.catalog),
            files,
            token: Some(token),
        })
    }
}

impl Savepoint<'_> {
    /// Keeps the changes since, as part of the transaction.
    pub fn release(mut self) {
        self.token = None;
    }

    /// Takes back the changes since, even after a failure that left one half done. The transaction's snapshots from
    /// after the savepoint lose them too. After an error, only the whole transaction can be rolled back.
    pub fn rollback(mut self) -> Result<(), Error> {
        self.go_back()
    }

    fn go_back(&mut self) -> Result<(), Error> {
        let (Some(token), transaction) = (self.token.take(), self.transaction) else {
            return Ok(());
        };
        let watchers = &mut *transaction.watchers.borrow_mut();
        let own = watchers
            .iter()
            .position(|it| it.1.as_ptr() == Arc::as_ptr(&token));
        watchers.truncate(own.ok_or(Error::Misuse(
            "the transaction has gone back to an earlier savepoint",
        ))?);
        // This comes first, so that after a failure no call is refused for a name that has been taken back.
        self.restore_relations();
        if transaction.phase.replace(Phase::Broken) == Phase::InStatement {
            return Err(Error::Misuse(
                "a load was under way; roll the transaction back",
            ));
        }
        transaction.shared_id.set(None);
        transaction.has_aborted.set(true);
        let next = transaction.state().next_transaction;
        (transaction.embedded.outcomes).abort(&transaction.writer, self.first_id.0..next.0)?;
        transaction.phase.set(Phase::Idle);
        Ok(())
    }

    fn restore_relations(&self) {
        let changes = &mut *self.transaction.changes.borrow_mut();
        changes.catalog = Arc::clone(&self.catalog);
        changes.open_tables.clear();
        // A snapshot may still be reading the new files, so they go when the transaction ends.
        changes.dropped.truncate(self.files.1);
        changes.dropped.extend(&changes.created[self.files.0..]);
    }
}

impl Drop for Savepoint<'_> {
    fn drop(&mut self) {
        // After a failure the transaction refuses to commit.
        let _ = self.go_back();
    }
}
