//! Read transactions, and finding relations.

use pgdata::{Oid, RelationEntry};

use crate::source::Source;
use crate::{Cluster, Database, Error, FromRow, Query, Relation, Row, Scan, names};

/// A database as it was at one moment, for as long as this lives. Threads can share it.
///
/// It never waits for the writer. It does keep vacuum from removing what it can see.
#[derive(Debug)]
pub struct ReadTransaction<'db> {
    pub(crate) database: &'db Database,
    pub(crate) source: Source<'db>,
}

impl ReadTransaction<'_> {
    /// Every relation, catalogs included, ordered by schema and name.
    pub fn relations(&self) -> impl Iterator<Item = Relation<'_>> {
        (self.source.entries()).map(|entry: &RelationEntry| Relation::new(self, entry))
    }

    /// Finds a relation by its name as SQL writes it: `orders`, `sales.orders` or `"Mixed.Case"`.
    ///
    /// A name without a schema means the relation in `public`, or else the only one of that name.
    pub fn relation(&self, name: &str) -> Result<Relation<'_>, Error> {
        names::resolve(self, name)
    }

    /// Prepares a scan of the table with this name. See [`Relation::scan`].
    pub fn scan(&self, table: &str, query: &Query) -> Result<Scan<'_>, Error> {
        self.relation(table)?.scan(query)
    }

    /// All the rows of such a scan, as tuples. To take one at a time, use [`Self::scan`].
    pub fn select<T: FromRow>(&self, table: &str, query: &Query) -> Result<Vec<T>, Error> {
        let mut rows: Vec<T> = Vec::new();
        (self.scan(table, query)?)
            .for_each(|row: Row<'_>| T::from_row(&row).map(|row: T| rows.push(row)))?;
        Ok(rows)
    }

    pub(crate) fn cluster(&self) -> &Cluster {
        self.database.cluster()
    }

    pub(crate) fn relation_by_oid(&self, oid: Oid) -> Result<Relation<'_>, Error> {
        let missing = || pgdata::Error::MissingEntry {
            what: format!("relation {oid}"),
        };
        let entry: &RelationEntry =
            (self.source.entry(oid)).ok_or_else(|| self.cluster().directory_error(missing()))?;
        Ok(Relation::new(self, entry))
    }
}
