//! Scans of tables: a [`Query`] is checked against the catalogs once, and the resulting [`Scan`] can
//! then be read, counted or summed any number of times.

mod aggregate;
mod byte_order;
mod choice;
mod columns;
mod condition;
mod from_row;
mod index;
mod keyed;
mod loss;
mod part;
mod prepared;
mod request;
mod rows;

use std::cmp::Ordering;

use access_common::{Direction, Emit};
use access_heap::Rescue;
use catalog::Encoding;
use storage_page::BlockRange;
use storage_readstream::ResourceOwner;
use types::Type;

pub use columns::printed_as;
pub use condition::{Condition, ConditionError};
pub use from_row::FromRow;
pub(crate) use keyed::FirstKeyed;
pub use loss::{Loss, OnLoss};
pub use prepared::{Parameter, Prepared};
pub use request::{Query, Share};
pub use rows::{ColumnIndex, Row, Rows};

use crate::{Definitions, Error, Relation, Remedy};
use columns::{Output, TableColumns};
use index::find_index;
use part::{Part, require_heap};
use request::Access;

/// A range whose rows are returned takes this many reads, and 2 MB at least. So its results can wait for their turn
/// without holding the job back.
const ROW_RANGE_READS: u32 = 8;
const ROW_RANGE_BLOCKS_MIN: u32 = 256;

/// A query that is ready to run.
#[derive(Debug)]
pub struct Scan<'db> {
    table: Relation<'db>,
    encoding: &'db Encoding,
    outputs: Vec<Output>,
    parts: Vec<Part<'db>>,
    direction: Direction,
    limit: Option<u64>,
    rescue: Rescue,
    on_loss: Option<OnLoss<'db>>,
}

impl<'db> Relation<'db> {
    /// Prepares a scan of a table, materialized view or sequence. A partitioned table stands for its
    /// partitions; a table that others inherit from, only for its own rows.
    ///
    /// Whatever could give a wrong answer is refused here, before any row is read.
    pub fn scan(&self, query: &Query) -> Result<Scan<'db>, Error> {
        self.scan_described(query, None)
    }

    /// The same for one of many tables, whose `definitions` and those of their partitions have been read together.
    pub fn scan_described(
        &self,
        query: &Query,
        definitions: Option<&Definitions>,
    ) -> Result<Scan<'db>, Error> {
        let catalog = self.transaction.catalog();
        if !query.allows_inconsistent && !catalog.state().is_exact() {
            let reason = "the directory lacks WAL, or a server has been started on it, so rows may be missing, outdated \
                          or doubled; let the query accept that";
            return Err(self
                .refusal(reason.to_owned())
                .with_remedy(Remedy::AllowInconsistent));
        }
        let is_sequential = matches!(query.access, Access::Chosen | Access::Sequential);
        if (query.rescue.is_on() && (!is_sequential || query.backward))
            || (query.share.is_some() && !is_sequential)
        {
            let reason =
                "deleted rows, salvage and parts need a plain scan of the table, in file order";
            return Err(self.refusal(reason.to_owned()));
        }
        if query.share.is_some() && catalog.drift_signal().is_some() {
            let reason =
                "its server is running, so no two parts would be of the same moment; read a backup";
            return Err(self.refusal(reason.to_owned()));
        }
        let (heaps, known) = (self.leaves()?, self.known()?);
        heaps.iter().copied().try_for_each(require_heap)?;
        let indexes = match &query.access {
            Access::Index {
                name,
                through_bitmap,
            } => find_index(*self, name, *through_bitmap)?.leaves()?,
            _ if known.is_some() && query.may_choose() => self.indexes().collect(),
            _ => Vec::new(),
        };

        let partitioned = self.kind().is_partitioned().then_some(self);
        let described = heaps.iter().chain(partitioned).chain(&indexes).copied();
        let definitions = match known
            .as_ref()
            .map(|it| &it.definitions)
            .or(definitions.filter(|_| indexes.is_empty()))
        {
            Some(known) => known,
            None => &self.transaction.describe(described)?,
        };
        let columns_of =
            |table| (definitions.columns(table)).map(|columns| TableColumns { table, columns });
        let outputs = columns_of(*self)?.outputs(query.columns.as_deref(), &query.excluded)?;
        // A wrong condition is the table's error, even if it has no partition yet.
        for condition in query.conditions.iter().filter(|_| partitioned.is_some()) {
            columns_of(*self)?.key(condition)?;
        }
        let mut candidates = indexes
            .iter()
            .map(|&index| Ok((index, definitions.index(index)?)))
            .collect::<Result<Vec<_>, Error>>()?;
        candidates.sort_by_key(|it| it.0.entry.indexed_table);
        let plan = |heap: Relation<'db>| {
            let [start, end] = [Ordering::is_lt, Ordering::is_le].map(|test| {
                candidates
                    .partition_point(|it| test(it.0.entry.indexed_table.cmp(&Some(heap.entry.oid))))
            });
            Part::new(
                heap,
                columns_of(heap)?,
                &candidates[start..end],
                query,
                &outputs,
            )
        };
        let parts = heaps.into_iter().map(plan).collect::<Result<Vec<_>, _>>()?;
        let is_backward = query.backward ^ parts.iter().any(|part| part.is_reversed);
        Ok(Scan {
            table: *self,
            encoding: &catalog.database().encoding,
            parts,
            outputs,
            direction: if is_backward {
                Direction::Backward
            } else {
                Direction::Forward
            },
            limit: query.limit,
            rescue: query.rescue,
            on_loss: None,
        })
    }
}

impl<'db> Scan<'db> {
    /// The names and types of the columns that it returns.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = (&str, &Type)> {
        self.outputs
            .iter()
            .map(|output| (output.name.as_str(), &output.value_type))
    }

    /// The modifier of a column's type, as the catalogs store it.
    pub fn type_modifier(&self, column: usize) -> Option<i32> {
        self.outputs[column].type_modifier
    }

    /// The indexes that it searches, each once. With none, it reads the whole table.
    pub fn indexes(&self) -> Vec<Relation<'db>> {
        let mut all: Vec<_> = self.parts.iter().flat_map(Part::indexes).collect();
        all.sort_by_key(|index| index.entry.oid);
        all.dedup();
        all
    }

    /// The relation that was named.
    pub fn table(&self) -> Relation<'db> {
        self.table
    }

    /// The relations whose rows it reads: the table, or its partitions.
    pub fn tables(&self) -> impl Iterator<Item = Relation<'db>> {
        self.parts.iter().map(|part| part.relation)
    }

    /// Its rows, on the calling thread. Get an `owner` from [`ReadTransaction::owner`](crate::ReadTransaction::owner).
    pub fn rows<'a>(&'a self, owner: &'a ResourceOwner) -> Rows<'a> {
        Rows::new(self, owner)
    }

    /// Shows each row to `visit`, on the calling thread, until that fails.
    pub fn for_each<E: From<Error>>(
        &self,
        mut visit: impl FnMut(Row<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let owner: ResourceOwner = self.table.transaction.owner();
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
        consume: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        self.map_stretches(ROW_RANGE_BLOCKS_MIN, work, consume)
    }

    /// The same, with stretches of at least `blocks` blocks.
    pub fn map_stretches<T: Send, E: From<Error>>(
        &self,
        blocks: u32,
        work: impl Fn(&mut Rows<'_>, Emit<'_, T>) -> Result<(), Error> + Sync,
        mut consume: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        if !self.is_divisible() || self.direction == Direction::Backward {
            let owner: ResourceOwner = self.table.transaction.owner();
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
                part.blocks(),
                blocks.max(
                    ROW_RANGE_READS.saturating_mul(part.main().options().stream.combine_limit),
                ),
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
}
