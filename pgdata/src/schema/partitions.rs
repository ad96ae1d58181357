//! Which tables and indexes are partitions of which, or inherit from which.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::Schema;
use crate::catalog::{CatalogId, missing};
use crate::{Error, Oid};

const PG_INHERITS: CatalogId = CatalogId(Oid(2611), "pg_inherits");

impl Schema<'_> {
    /// Pairs of a partitioned table or index and one of its partitions. One that is being detached no
    /// longer counts.
    pub fn partitions(&self) -> Result<Vec<(Oid, Oid)>, Error> {
        let is_partitioned = |oid| {
            (self.rows.catalog.relation(oid)).is_some_and(|entry| entry.kind.is_partitioned())
        };
        let mut pairs = self.parents_and_children()?;
        pairs.retain(|&(parent, _)| is_partitioned(parent));
        Ok(pairs)
    }

    /// The tables that inherit from `root`, at any depth.
    pub fn descendants(&self, root: Oid) -> Result<BTreeSet<Oid>, Error> {
        let mut children: HashMap<Oid, Vec<Oid>> = HashMap::new();
        for (parent, child) in self.parents_and_children()? {
            children.entry(parent).or_default().push(child);
        }
        let (mut found, mut to_visit) = (BTreeSet::new(), vec![root]);
        while let Some(oid) = to_visit.pop() {
            let below = children.remove(&oid).unwrap_or_default();
            found.extend(&below);
            to_visit.extend(below);
        }
        Ok(found)
    }

    fn parents_and_children(&self) -> Result<Vec<(Oid, Oid)>, Error> {
        let mut pairs: Vec<(Oid, Oid)> = Vec::new();
        self.rows.read(
            PG_INHERITS,
            ["inhparent", "inhrelid", "inhdetachpending"],
            &[],
            |[parent, child, is_detaching]| {
                if !is_detaching.bool()? {
                    pairs.push((parent.oid()?, child.oid()?));
                }
                Ok(())
            },
        )?;
        Ok(pairs)
    }

    /// The partitions, at any depth, that hold a partitioned table's or index's contents. Those of one
    /// parent come in the order of their OIDs.
    pub fn leaf_partitions(&self, root: Oid) -> Result<Vec<Oid>, Error> {
        let mut children: HashMap<Oid, Vec<Oid>> = HashMap::new();
        for (parent, child) in self.partitions()? {
            children.entry(parent).or_default().push(child);
        }
        let mut leaves: Vec<Oid> = Vec::new();
        let mut to_visit: Vec<Oid> = vec![root];
        while let Some(oid) = to_visit.pop() {
            let entry = self
                .rows
                .catalog
                .relation(oid)
                .ok_or_else(|| missing("partition", oid))?;
            if !entry.kind.is_partitioned() {
                leaves.push(oid);
            }
            // Removing them means that not even a cycle could be followed twice.
            let mut below: Vec<Oid> = children.remove(&oid).unwrap_or_default();
            below.sort_unstable();
            to_visit.extend(below.into_iter().rev());
        }
        Ok(leaves)
    }
}
