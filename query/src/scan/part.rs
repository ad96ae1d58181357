//! A scan's work on one heap: the table itself, or one of its partitions.

use std::sync::atomic::{AtomicBool, Ordering};

use access_common::method::Matches;
use access_common::{Direction, RelationFile, ScanKey, VisitError};
use access_heap::{Cursor, Selection, Table, Toast};
use catalog::{AccessMethod, Drift, RelationKind};
use storage_page::{BlockRange, TupleId};
use storage_readstream::ResourceOwner;
use types::Length;

use super::byte_order;
use super::choice::{self, Candidate};
use super::columns::{Output, TableColumns, leaves};
use super::index::IndexPlan;
use super::request::Access;
use super::rows::Origin;
use crate::{Error, Query, Relation, Remedy, Share, names};

#[derive(Debug)]
enum Plan<'db> {
    Sequential,
    Sample {
        blocks: u32,
        seed: u64,
    },
    Index {
        plan: Box<IndexPlan<'db>>,
        through_bitmap: bool,
    },
    /// The rows that any of these finds.
    Union(Vec<IndexPlan<'db>>),
}

#[derive(Debug)]
pub(super) struct Part<'db> {
    pub relation: Relation<'db>,
    pub table: Table,
    /// Where the scan's columns are in this table.
    pub positions: Vec<usize>,
    selection: Selection,
    plan: Plan<'db>,
    /// Whether its index has the reverse of the order that is wanted.
    pub is_reversed: bool,
    share: Share,
    drift_signal: Option<&'db AtomicBool>,
}

impl<'db> Part<'db> {
    /// Plans the work on `relation`. If the query names an index, `indexes` has its part on this table, and otherwise those
    /// that it may choose from.
    pub fn new(
        relation: Relation<'db>,
        columns: TableColumns<'_>,
        indexes: &[Candidate<'db, '_>],
        query: &Query,
        outputs: &[Output],
    ) -> Result<Self, Error> {
        if relation.is_in_server_memory() && !query.allows_inconsistent {
            let reason = "it is unlogged and its server may be running, so rows may be only in that server's memory; \
                          let the query accept that";
            return Err(relation
                .refusal(reason.to_owned())
                .with_remedy(Remedy::AllowInconsistent));
        }
        let keys: Vec<ScanKey> = query
            .conditions
            .iter()
            .map(|condition| columns.key(condition))
            .collect::<Result<_, _>>()?;
        leaves(&keys).try_for_each(|key| byte_order::confirm(columns, key))?;
        let positions: Vec<usize> = outputs
            .iter()
            .map(|output| columns.position_of(&output.name))
            .collect::<Result<_, _>>()?;
        let (plan, is_reversed) = Plan::new(columns, indexes, query, &keys)?;
        if query.backward && !plan.can_go_backward() {
            let reason: &str =
                "only a sequential scan, or a B-tree scan without a bitmap, can go backward";
            return Err(relation.refusal(reason.to_owned()));
        }

        // A broken TOAST table should not keep anyone from the columns that cannot be in it.
        let mut read_columns = positions
            .iter()
            .copied()
            .chain(leaves(&keys).map(|key| key.column));
        let needs_toast: bool = read_columns
            .any(|column| columns.column(column).attribute.layout.length == Length::Varlena);
        drop(read_columns);
        let table: Table = Table::new(
            relation.heap(if query.rescue.salvages {
                relation.open_remains()?
            } else {
                relation.open_main()?
            }),
            columns
                .columns
                .iter()
                .map(|column| column.attribute.clone())
                .collect(),
            match relation
                .toast()?
                .filter(|_| needs_toast)
                .map(|toast| (toast, toast.open_toast()))
            {
                // Each value that is missed then shows as a loss.
                Some((toast, Err(_))) if query.rescue.salvages => {
                    (toast.open_remains().ok()).map(|main| Toast::without_index(toast.heap(main)))
                }
                other => other.map(|(_, opened)| opened).transpose()?,
            },
        );
        let selection: Selection = Selection::new(keys, &positions)
            .with_rescue(query.rescue)
            .trusting_index(
                |key: &ScanKey| matches!(&plan, Plan::Index { plan, .. } if plan.answers(key)),
            );
        Ok(Self {
            relation,
            table,
            positions,
            selection,
            plan,
            is_reversed,
            share: query.share.unwrap_or(Share::WHOLE),
            drift_signal: relation
                .transaction
                .catalog()
                .drift_signal()
                .filter(|_| !relation.is_in_server_memory()),
        })
    }

    /// Fails if a running server has changed pages so that the rows read so far may not be one snapshot's.
    #[inline]
    pub fn require_snapshot(&self) -> Result<(), Error> {
        match self.drift_signal {
            Some(signal) if signal.load(Ordering::Acquire) => self.examine_drift(),
            _ => Ok(()),
        }
    }

    #[cold]
    fn examine_drift(&self) -> Result<(), Error> {
        let toast = self.relation.toast().ok().flatten();
        let read = [self.relation]
            .into_iter()
            .chain(self.indexes())
            .chain(toast);
        match read.chain(toast.iter().flat_map(Relation::indexes)).find(|it| it.drift() >= Drift::Rows) {
            Some(changed) => Err(changed.refusal(
                "the running server has changed it during the scan, so that the rows may not be those of one \
                 snapshot; try again"
                    .to_owned(),
            )),
            None => Ok(()),
        }
    }

    pub fn indexes(&self) -> impl Iterator<Item = Relation<'db>> {
        let plans = match &self.plan {
            Plan::Index { plan, .. } => std::slice::from_ref(&**plan),
            Plan::Union(plans) => plans,
            _ => &[],
        };
        plans.iter().map(|plan| plan.index)
    }

    pub fn is_sequential(&self) -> bool {
        matches!(self.plan, Plan::Sequential)
    }

    pub fn main(&self) -> &RelationFile {
        self.table.heap.file()
    }

    /// Those of a sequential scan.
    pub fn blocks(&self) -> BlockRange {
        self.share.of(self.main().blocks_from(0))
    }

    /// Starts reading the rows. An index that goes through a bitmap is searched here and now.
    pub fn open<'a>(
        &'a self,
        owner: &'a ResourceOwner,
        direction: Direction,
    ) -> Result<Cursor<'a>, Error> {
        let heap = &self.table.heap;
        let everything = || heap.sequential_scan(owner, self.blocks(), direction);
        let scan: access_heap::Scan<'a> = match &self.plan {
            Plan::Sequential => everything(),
            Plan::Union(plans) => match IndexPlan::search_all(plans, owner, self.relation)? {
                Some(bitmap) => heap.bitmap_scan(owner, bitmap),
                None => everything(),
            },
            Plan::Sample { blocks, seed } => heap.sample_scan(owner, *blocks, *seed),
            Plan::Index {
                plan,
                through_bitmap,
            } => match plan.search(owner, *through_bitmap, direction)? {
                Matches::InOrder(search) => heap.index_scan(owner, search),
                Matches::Bitmap(bitmap) => heap.bitmap_scan(owner, bitmap),
                Matches::Unrestricted => everything(),
            },
        };
        Ok(self.table.cursor(owner, scan, &self.selection))
    }

    /// Starts reading the rows in `blocks`, for one job of a parallel sequential scan.
    pub fn open_range<'a>(&'a self, owner: &'a ResourceOwner, blocks: BlockRange) -> Cursor<'a> {
        let scan: access_heap::Scan<'a> =
            self.table
                .heap
                .sequential_scan(owner, blocks, Direction::Forward);
        self.table.cursor(owner, scan, &self.selection)
    }

    /// Names the relation whose file is at fault: a cursor reads its index and TOAST table too.
    #[cold]
    pub fn failure(&self, cause: access_common::Error) -> Error {
        if let Err(changed) = self.require_snapshot() {
            return changed;
        }
        let toast: Option<Relation<'db>> = self.relation.toast().ok().flatten();
        let mut others = (self.relation.indexes())
            .chain(toast)
            .chain(toast.iter().flat_map(Relation::indexes));
        let culprit: Option<Relation<'db>> = cause
            .path()
            .and_then(|path| others.find(|other| other.owns_file(path)));
        let mut error: Error = culprit.unwrap_or(self.relation).failure(cause);
        // When the table disagrees with an index entry, either may be the damaged one.
        if let (None, Plan::Index { plan, .. }, Error::Relation { relation, .. }) =
            (culprit, &self.plan, &mut error)
        {
            *relation = format!("{relation}, through {}", plan.index.name());
        }
        error
    }
}

impl Origin for Part<'_> {
    fn relation(&self) -> Relation<'_> {
        self.relation
    }

    fn damage(&self, id: TupleId, error: VisitError) -> Error {
        self.failure(self.table.damage(id, error))
    }
}

impl<'db> Plan<'db> {
    /// Also says whether it has the reverse of the query's order.
    fn new(
        columns: TableColumns<'_>,
        indexes: &[Candidate<'db, '_>],
        query: &Query,
        keys: &[ScanKey],
    ) -> Result<(Self, bool), Error> {
        let refusal = |reason: &str| columns.table.refusal(reason.to_owned());
        let search = |(index, definition), keys: &[ScanKey]| {
            IndexPlan::new(index, columns, definition, keys)
        };
        let through = |index, through_bitmap| {
            search(index, keys).map(|plan| Self::Index {
                plan: plan.into(),
                through_bitmap,
            })
        };
        if let Some(list) = &query.order {
            let resolve =
                |(name, descends): (String, bool)| Ok((columns.position_of(&name)?, descends));
            let order = names::split_sort_columns(list)?
                .into_iter()
                .map(resolve)
                .collect::<Result<Vec<_>, Error>>()?;
            let is_possible = columns.table.transaction.catalog().memo().is_some()
                && !matches!(
                    query.access,
                    Access::Index {
                        through_bitmap: true,
                        ..
                    }
                );
            let (index, is_reversed) = choice::ordered(indexes, keys, &order).filter(|_| is_possible).ok_or_else(|| {
                refusal(&format!("the query can use no B-tree in the order {list:?}; create one, or sort the rows yourself"))
            })?;
            return Ok((through(index, false)?, is_reversed));
        }
        let plan = match query.access {
            Access::Sample { blocks, seed } => Self::Sample { blocks, seed },
            Access::Index { through_bitmap, .. } => through(
                *indexes
                    .first()
                    .ok_or_else(|| refusal("it has no partition of that index"))?,
                through_bitmap,
            )?,
            _ if !indexes.is_empty()
                && let Some(all) = choice::union(indexes, keys) =>
            {
                Self::Union(
                    all.into_iter()
                        .map(|(index, keys)| search(index, &keys))
                        .collect::<Result<_, _>>()?,
                )
            }
            _ => choice::best(indexes, keys)
                .map_or(Ok(Self::Sequential), |index| through(index, false))?,
        };
        Ok((plan, false))
    }

    fn can_go_backward(&self) -> bool {
        match self {
            Self::Sequential => true,
            Self::Sample { .. } | Self::Union(_) => false,
            Self::Index {
                plan,
                through_bitmap,
            } => plan.is_ordered() && !through_bitmap,
        }
    }
}

/// Refuses a relation whose rows are not in heap files of this directory.
pub(super) fn require_heap(relation: Relation<'_>) -> Result<(), Error> {
    let is_heap: bool = relation.access_method() == Some(&AccessMethod::Heap)
        || relation.kind() == RelationKind::Sequence;
    if !is_heap || relation.path().is_none() {
        return Err(relation.refusal(format!(
            "it is {}, which has no rows that can be scanned",
            relation.description()
        )));
    }
    if !relation.entry.is_populated {
        return Err(
            relation.refusal("it is a materialized view that has not been populated".to_owned())
        );
    }
    Ok(())
}
