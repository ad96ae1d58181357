//! All that the catalogs say of a database's stored relations.

use std::ops::Deref;

use catalog::Oid;
use hashbrown::HashMap;
use query::{Error, ReadTransaction, Relation};

#[derive(Debug)]
pub(crate) struct Definitions {
    described: query::Definitions,
    parents: HashMap<Oid, Oid>,
}

impl Definitions {
    pub fn read(snapshot: &ReadTransaction<'_>) -> Result<Self, Error> {
        Ok(Self {
            described: snapshot.describe(snapshot.relations().filter(|it| it.path().is_some()))?,
            parents: snapshot.partition_parents()?,
        })
    }

    /// The partitioned table or index that a relation is a partition of.
    pub fn parent<'db>(&self, partition: Relation<'db>) -> Option<Relation<'db>> {
        let parent = *self.parents.get(&partition.entry().oid)?;
        partition.transaction().relation_by_oid(parent).ok()
    }
}

impl Deref for Definitions {
    type Target = query::Definitions;

    fn deref(&self) -> &Self::Target {
        &self.described
    }
}
