//! Snapshots, and the register of those that are open.
//!
//! A snapshot is one number and the catalog of that moment. It sees the transactions before the number
//! that did not abort. The oldest open snapshot is the *horizon*, behind which the writer may clean up.

use std::collections::BTreeMap;
use std::sync::Arc;

use access_common::{FullTransactionId, TransactionStatus};
use parking_lot::Mutex;

use super::Embedded;
use super::relations::Relations;

#[derive(Debug)]
pub(crate) struct Snapshots(Mutex<Register>);

#[derive(Debug)]
struct Register {
    /// What the next snapshot gets.
    catalog: Arc<Relations>,
    ended_before: FullTransactionId,
    /// How many are open with each number.
    open: BTreeMap<FullTransactionId, usize>,
}

impl Snapshots {
    pub fn new(catalog: Relations, ended_before: FullTransactionId) -> Self {
        Self(Mutex::new(Register {
            catalog: Arc::new(catalog),
            ended_before,
            open: BTreeMap::new(),
        }))
    }

    /// Lets new snapshots see the end of a transaction.
    pub fn publish(&self, catalog: Arc<Relations>, ended_before: FullTransactionId) {
        let register: &mut Register = &mut self.0.lock();
        (register.catalog, register.ended_before) = (catalog, ended_before);
    }

    pub fn catalog(&self) -> Arc<Relations> {
        Arc::clone(&self.0.lock().catalog)
    }

    pub fn horizon(&self) -> FullTransactionId {
        let register: &Register = &self.0.lock();
        *register
            .open
            .keys()
            .next()
            .unwrap_or(&register.ended_before)
    }
}

#[derive(Debug)]
pub(crate) struct Snapshot<'db> {
    pub embedded: &'db Embedded,
    pub catalog: Arc<Relations>,
    pub status: Arc<dyn TransactionStatus>,
    registered_as: Option<FullTransactionId>,
}

impl Embedded {
    /// A snapshot of all that has committed.
    pub fn snapshot(&self) -> Snapshot<'_> {
        let register: &mut Register = &mut self.snapshots.0.lock();
        *register.open.entry(register.ended_before).or_default() += 1;
        Snapshot {
            embedded: self,
            catalog: Arc::clone(&register.catalog),
            status: self.outcomes.as_of(register.ended_before),
            registered_as: Some(register.ended_before),
        }
    }

    /// The writer's snapshot of its own work so far. It needs no entry in the register, because the
    /// horizon cannot pass a transaction that has not ended.
    pub fn writers_snapshot(
        &self,
        catalog: Arc<Relations>,
        sees_before: FullTransactionId,
    ) -> Snapshot<'_> {
        Snapshot {
            embedded: self,
            catalog,
            status: self.outcomes.as_of(sees_before),
            registered_as: None,
        }
    }
}

impl Drop for Snapshot<'_> {
    fn drop(&mut self) {
        let Some(number) = self.registered_as else {
            return;
        };
        let open: &mut BTreeMap<FullTransactionId, usize> =
            &mut self.embedded.snapshots.0.lock().open;
        if let Some(others @ 1..) = open.remove(&number).map(|count| count - 1) {
            open.insert(number, others);
        }
    }
}
