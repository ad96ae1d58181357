//! Snapshots, and the register of those that are open.
//!
//! A snapshot is one number and the catalog of that moment. It sees the transactions before the number
//! that did not abort. The oldest open snapshot is the *horizon*, behind which the writer may clean up.

use std::collections::{BTreeMap, VecDeque};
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
    /// The transactions that have ended for the writer but not for snapshots, in order. The first is not durable yet.
    ending: VecDeque<Ending>,
    /// How many are open with each number.
    open: BTreeMap<FullTransactionId, usize>,
}

#[derive(Debug)]
struct Ending {
    catalog: Arc<Relations>,
    ended_before: FullTransactionId,
    awaits_flush: bool,
}

impl Register {
    fn publish_up_to(&mut self, durable_before: FullTransactionId) {
        while let Some(ending) = self
            .ending
            .pop_front_if(|it| !it.awaits_flush || it.ended_before <= durable_before)
        {
            (self.catalog, self.ended_before) = (ending.catalog, ending.ended_before);
        }
    }
}

impl Snapshots {
    pub fn new(catalog: Relations, ended_before: FullTransactionId) -> Self {
        Self(Mutex::new(Register {
            catalog: Arc::new(catalog),
            ended_before,
            ending: VecDeque::new(),
            open: BTreeMap::new(),
        }))
    }

    /// Notes the end of a transaction. New snapshots see it once all commits up to it are durable.
    pub fn end(
        &self,
        catalog: Arc<Relations>,
        ended_before: FullTransactionId,
        awaits_flush: bool,
    ) {
        let register = &mut *self.0.lock();
        register.ending.push_back(Ending {
            catalog,
            ended_before,
            awaits_flush,
        });
        register.publish_up_to(FullTransactionId(0));
    }

    /// Notes that the commits before this number are durable.
    pub fn confirm(&self, durable_before: FullTransactionId) {
        self.0.lock().publish_up_to(durable_before);
    }

    pub fn awaits_flush(&self) -> bool {
        !self.0.lock().ending.is_empty()
    }

    /// The catalog as the writer has it.
    pub fn catalog(&self) -> Arc<Relations> {
        let register = &*self.0.lock();
        Arc::clone(
            register
                .ending
                .back()
                .map_or(&register.catalog, |it| &it.catalog),
        )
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
    /// By this a write transaction tells that one of its own snapshots is still open.
    pub token: Option<Arc<()>>,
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
            token: None,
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
            token: None,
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
