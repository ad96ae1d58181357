//! The replication slots and prepared transactions that make a rebuild keep dead rows, or wait.

use access_common::TransactionId;
use catalog::Oid;
use hashbrown::HashMap;
use query::{Error, ReadTransaction, Relation};

use super::Holder;

/// The oldest transaction whose deleted rows one holder needs.
#[derive(Clone, Copy)]
struct Horizon {
    of_tables: Option<TransactionId>,
    of_catalogs: Option<TransactionId>,
}

/// All of a cluster's, as one database sees them.
#[derive(Default)]
pub(super) struct Horizons {
    all: Vec<(Holder, Horizon)>,
    /// The name of a prepared transaction that has locked each relation.
    lockers: HashMap<Oid, String>,
}

impl Horizons {
    /// Reads what it can, and returns the errors too.
    pub fn read(snapshot: &ReadTransaction<'_>) -> (Self, Vec<Error>) {
        let (mut horizons, mut failures) = (Self::default(), Vec::new());
        let Some(server) = snapshot.catalog().server() else {
            return (horizons, failures);
        };
        for slot in server.replication_slots() {
            let Ok(slot) = slot.map_err(|error| failures.push(snapshot.failure(error))) else {
                continue;
            };
            let horizon = Horizon {
                of_tables: slot.xmin,
                of_catalogs: slot.xmin.into_iter().chain(slot.catalog_xmin).reduce(older),
            };
            horizons
                .all
                .push((Holder::ReplicationSlot(slot.name), horizon));
        }
        // One in any database counts, because the rebuild's own snapshot sees it running.
        let prepared = (server.prepared_transactions())
            .map_err(|error| failures.push(snapshot.failure(error)));
        for transaction in prepared.unwrap_or_default() {
            let locks = transaction
                .locked
                .iter()
                .map(|&oid| (oid, transaction.name.clone()));
            horizons.lockers.extend(locks);
            let horizon = Horizon {
                of_tables: Some(transaction.id),
                of_catalogs: Some(transaction.id),
            };
            horizons
                .all
                .push((Holder::PreparedTransaction(transaction.name), horizon));
        }
        (horizons, failures)
    }

    pub fn holders(&self) -> impl Iterator<Item = &Holder> {
        self.all.iter().map(|(holder, _)| holder)
    }

    /// The holders that matter to a catalog, or to another table, and the horizon of each.
    pub fn of(&self, is_catalog: bool) -> (Vec<&Holder>, Vec<TransactionId>) {
        let applying = self
            .all
            .iter()
            .filter_map(|(holder, horizon)| match is_catalog {
                true => Some((holder, horizon.of_catalogs?)),
                false => Some((holder, horizon.of_tables?)),
            });
        applying.unzip()
    }

    /// The prepared transaction that has locked a relation.
    pub fn locker(&self, relation: Relation<'_>) -> Option<&str> {
        self.lockers.get(&relation.entry().oid).map(String::as_str)
    }
}

fn older(left: TransactionId, right: TransactionId) -> TransactionId {
    match left.0.wrapping_sub(right.0).cast_signed() {
        ..0 => left,
        _ => right,
    }
}
