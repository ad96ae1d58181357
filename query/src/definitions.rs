//! What the catalogs say of relations beyond their names: columns, keys, parameters and partitions.

use std::collections::BTreeSet;

use catalog::{Column, Description, Descriptions, IndexDefinition, Oid, StorageOptions};
use hashbrown::HashMap;

use crate::{Error, ReadTransaction, Relation};

/// The descriptions of some relations, from [`ReadTransaction::describe`].
#[derive(Debug)]
pub struct Definitions(Descriptions);

impl ReadTransaction<'_> {
    /// Describes any number of relations, in a fixed number of passes over the catalogs.
    pub fn describe<'a>(
        &self,
        relations: impl IntoIterator<Item = Relation<'a>>,
    ) -> Result<Definitions, Error> {
        let entries: Vec<_> = relations.into_iter().map(|it| it.entry).collect();
        (self.catalog().describe(&entries).map(Definitions)).map_err(|cause| self.failure(cause))
    }

    /// The partitioned table or index that each partition belongs to.
    pub fn partition_parents(&self) -> Result<HashMap<Oid, Oid>, Error> {
        let pairs = (self.catalog().inheritance()).map_err(|cause| self.failure(cause))?;
        let is_partitioned = |oid| {
            self.catalog()
                .relation(oid)
                .is_some_and(|it| it.kind.is_partitioned())
        };
        let partitions = pairs
            .into_iter()
            .filter(|&(parent, _)| is_partitioned(parent));
        Ok(partitions.map(|(parent, child)| (child, parent)).collect())
    }
}

impl Definitions {
    /// A heap's columns, dropped ones included.
    pub fn columns(&self, heap: Relation<'_>) -> Result<&[Column], Error> {
        self.look_up(heap, |found| Some(&*found.columns))
    }

    /// What an index holds.
    pub fn index(&self, index: Relation<'_>) -> Result<&IndexDefinition, Error> {
        self.look_up(index, |found| found.index.as_ref())
    }

    /// A relation's storage parameters.
    pub fn options(&self, relation: Relation<'_>) -> StorageOptions {
        (self.look_up(relation, |found| Some(found.options))).unwrap_or_default()
    }

    /// The position of a Millrace table's identity column, and the value that it gave next when it was described.
    pub fn identity(&self, table: Relation<'_>) -> Option<(usize, i64)> {
        self.look_up(table, |found| found.identity).ok()
    }

    fn look_up<'a, T>(
        &'a self,
        relation: Relation<'_>,
        part: impl FnOnce(&'a Description) -> Option<T>,
    ) -> Result<T, Error> {
        let described = self.0.get(&relation.entry.oid);
        described
            .and_then(|it| part(it.as_ref().ok()?))
            .ok_or_else(|| {
                let what = match described {
                    Some(Err(catalog::Error::MissingEntry { what })) => {
                        format!("{what}, of {}", relation.name())
                    }
                    _ => relation.name(),
                };
                (relation.transaction).failure(catalog::Error::MissingEntry { what })
            })
    }
}

impl<'db> Relation<'db> {
    /// The tables that inherit from it, at any depth, ordered by name. A scan leaves their rows out, as
    /// `COPY` does and `SELECT` does not. Partitions are not among them.
    pub fn inheritors(&self) -> Result<Vec<Relation<'db>>, Error> {
        if !self.entry.may_have_children || self.kind().is_partitioned() {
            return Ok(Vec::new());
        }
        let below: BTreeSet<_> = self.descendants()?.iter().map(|it| it.entry.oid).collect();
        let relations = self.transaction.relations();
        Ok(relations
            .filter(|it| below.contains(&it.entry.oid))
            .collect())
    }

    /// The relations that hold its contents: its partitions at any depth, or else itself.
    pub fn leaves(&self) -> Result<Vec<Relation<'db>>, Error> {
        if !self.kind().is_partitioned() {
            return Ok(vec![*self]);
        }
        let below = self.descendants()?.into_iter();
        Ok(below.filter(|it| !it.kind().is_partitioned()).collect())
    }

    /// Its partitions, or the tables that inherit from it, depth first. The children of one parent come in the order of their OIDs.
    pub fn descendants(&self) -> Result<Vec<Relation<'db>>, Error> {
        let transaction = self.transaction;
        let mut children: HashMap<Oid, BTreeSet<Oid>> = HashMap::new();
        for (parent, child) in
            (transaction.catalog().inheritance()).map_err(|cause| transaction.failure(cause))?
        {
            children.entry(parent).or_default().insert(child);
        }
        // Removing them means that not even a cycle could be followed twice.
        let mut below = |oid| children.remove(&oid).into_iter().flatten().rev();
        let (mut found, mut to_visit) = (Vec::new(), Vec::from_iter(below(self.entry.oid)));
        while let Some(oid) = to_visit.pop() {
            found.push(transaction.relation_by_oid(oid)?);
            to_visit.extend(below(oid));
        }
        Ok(found)
    }
}
