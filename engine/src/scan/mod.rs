//! Scans of tables: a [`Query`] is checked against the catalogs once, and the resulting [`Scan`] can
//! then be read, counted or summed any number of times.

mod aggregate;
mod byte_order;
mod columns;
mod condition;
mod from_row;
mod index;
mod part;
mod query;
mod rows;

use types::Type;
use access_common::{Direction, Emit};
use hashbrown::HashMap;
use pgdata::{Column, DirectoryState, Encoding, IndexDefinition, Oid};
use storage_page::BlockRange;
use storage_readstream::ResourceOwner;

pub use condition::{Condition, ConditionError};
pub use from_row::FromRow;
pub(crate) use part::open_toast;
pub use query::Query;
pub use rows::{Row, Rows};

use crate::source::{Schema, all_of};
use crate::{Cluster, Error, Relation};
use columns::{Output, TableColumns};
use index::{by_table, find_index};
use part::{Part, require_heap};
use query::Access;

/// The size of a range whose rows are returned: 2 MB, so that its results can wait for their turn
/// without holding the job back.
const ROW_RANGE_BLOCKS: u32 = 256;

/// A query that is ready to run.
#[derive(Debug)]
pub struct Scan<'db> {
    table: Relation<'db>,
    outputs: Vec<Output>,
    parts: Vec<Part<'db>>,
    direction: Direction,
    limit: Option<u64>,
}

impl<'db> Relation<'db> {
    /// Prepares a scan of a table, materialized view or sequence. A partitioned table stands for its
    /// partitions; a table that others inherit from, only for its own rows.
    ///
    /// Whatever could give a wrong answer is refused here, before any row is read.
    pub fn scan(&self, query: &Query) -> Result<Scan<'db>, Error> {
        let cluster: &Cluster = self.transaction.cluster();
        let in_catalogs = |cause: pgdata::Error| cluster.directory_error(cause);
        if !query.allows_inconsistent && cluster.state() != DirectoryState::Consistent {
            return Err(self.refusal(
                "the cluster is not shut down cleanly, so rows may be missing, outdated or doubled; \
                 stop it, or let the query accept that (--allow-inconsistent)"
                    .to_owned(),
            ));
        }
        let schema: Schema<'_> = self.transaction.source.schema().map_err(in_catalogs)?;
        let heaps: Vec<Relation<'db>> = self.leaves(&schema)?;
        heaps.iter().copied().try_for_each(require_heap)?;
        let indexes: Vec<Relation<'db>> = match &query.access {
            Access::Index {
                name,
                through_bitmap,
            } => find_index(*self, name, *through_bitmap)?.leaves(&schema)?,
            _ => Vec::new(),
        };

        let oids: Vec<Oid> = heaps
            .iter()
            .chain([self])
            .map(|table| table.entry.oid)
            .collect();
        let columns: HashMap<Oid, Vec<Column>> = schema
            .columns(&oids)
            .and_then(all_of)
            .map_err(in_catalogs)?;
        let indexes: HashMap<Oid, (Relation<'db>, IndexDefinition)> =
            by_table(&indexes, &schema).map_err(in_catalogs)?;
        let columns_of = |table: Relation<'db>| TableColumns {
            table,
            columns: &columns[&table.entry.oid],
        };
        let outputs: Vec<Output> = columns_of(*self).outputs(query.columns.as_deref())?;
        // A wrong condition is the table's error, even if it has no partition yet.
        query
            .conditions
            .iter()
            .try_for_each(|condition| columns_of(*self).key(condition).map(drop))?;
        for &heap in heaps.iter().filter(|_| cluster.is_postgres()) {
            for condition in &query.conditions {
                byte_order::confirm(columns_of(heap), &columns_of(heap).key(condition)?, &schema)?;
            }
        }
        let parts = heaps.into_iter().map(|heap| {
            Part::new(
                heap,
                columns_of(heap),
                indexes.get(&heap.entry.oid),
                query,
                &outputs,
            )
        });
        Ok(Scan {
            table: *self,
            parts: parts.collect::<Result<_, _>>()?,
            outputs,
            direction: if query.backward {
                Direction::Backward
            } else {
                Direction::Forward
            },
            limit: query.limit,
        })
    }

    /// The tables that inherit from it, at any depth, ordered by name. A scan leaves their rows out, as
    /// `COPY` does and `SELECT` does not. Partitions are not among them.
    pub fn inheritors(&self) -> Result<Vec<Relation<'db>>, Error> {
        if !self.entry.may_have_children || self.kind().is_partitioned() {
            return Ok(Vec::new());
        }
        let oids = (self.transaction.source.schema())
            .and_then(|schema| schema.descendants(self.entry.oid))
            .map_err(|cause| self.transaction.cluster().directory_error(cause))?;
        let relations = self.transaction.relations();
        Ok(relations
            .filter(|it| oids.contains(&it.entry.oid))
            .collect())
    }

    /// The relations that hold its contents: its partitions, or else itself.
    fn leaves(&self, schema: &Schema<'_>) -> Result<Vec<Relation<'db>>, Error> {
        if !self.kind().is_partitioned() {
            return Ok(vec![*self]);
        }
        let oids: Vec<Oid> = (schema.leaf_partitions(self.entry.oid))
            .map_err(|cause| self.transaction.cluster().directory_error(cause))?;
        oids.into_iter()
            .map(|oid: Oid| self.transaction.relation_by_oid(oid))
            .collect()
    }
}

impl<'db> Scan<'db> {
    /// The names and types of the columns that it returns.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, &Type)> {
        self.outputs
            .iter()
            .map(|output| (output.name.as_str(), &output.value_type))
    }

    /// The relations whose rows it reads: the table, or its partitions.
    pub fn tables(&self) -> impl Iterator<Item = Relation<'db>> {
        self.parts.iter().map(|part| part.relation)
    }

    /// Its rows, on the calling thread. Get an `owner` from [`Database::owner`](crate::Database::owner).
    pub fn rows<'a>(&'a self, owner: &'a ResourceOwner) -> Rows<'a> {
        Rows::new(self, owner)
    }

    /// Shows each row to `visit`, on the calling thread, until that fails.
    pub fn for_each<E: From<Error>>(
        &self,
        mut visit: impl FnMut(Row<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let owner: ResourceOwner = self.table.transaction.database.owner();
        let mut rows: Rows<'_> = self.rows(&owner);
        while let Some(row) = rows.next_row()? {
            visit(row)?;
        }
        Ok(())
    }

    /// Reads the rows on several threads where the plan allows, and keeps their order.
    ///
    /// `work` gets the rows a stretch at a time, and emits what it makes of them; it should stop when told
    /// that no more is wanted. `consume` gets all of that on the calling thread, in the rows' order.
    pub fn map_rows<T: Send, E: From<Error>>(
        &self,
        work: impl Fn(&mut Rows<'_>, Emit<'_, T>) -> Result<(), Error> + Sync,
        mut consume: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        if !self.is_divisible() || self.direction == Direction::Backward {
            let owner: ResourceOwner = self.table.transaction.database.owner();
            return access_common::run_inline(|emit| work(&mut self.rows(&owner), emit), consume);
        }
        for (position, part) in self.parts.iter().enumerate() {
            let work_on_range = |owner: &ResourceOwner, range: BlockRange, emit: Emit<'_, T>| {
                work(
                    &mut Rows::of_cursor(self, owner, position, part.open_range(owner, range)),
                    emit,
                )
            };
            part.main().map_ranges(
                part.main().blocks_from(0),
                ROW_RANGE_BLOCKS,
                work_on_range,
                &mut consume,
            )?;
        }
        Ok(())
    }

    /// Whether the rows can be split by block range.
    fn is_divisible(&self) -> bool {
        self.limit.is_none() && self.parts.iter().all(Part::is_sequential)
    }

    #[inline]
    fn encoding(&self) -> &Encoding {
        &self.table.transaction.database.encoding
    }
}
