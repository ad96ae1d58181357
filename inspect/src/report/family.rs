//! The forecast for one table, its TOAST table and their indexes, from one pass over each.

use std::num::NonZeroUsize;

use access_heap::{HeapForecast, HeapShape, RangeForecast, Toast};
use access_nbtree::ChunkIndexForecast;
use catalog::AccessMethod;
use catalog::{Column, Oid, StorageOptions};
use query::{Error, Relation};
use types::Storage;

use super::context::Context;
use super::context::Forecaster;
use super::indexes::Indexes;
use super::member::Branch;
use super::member::Member;
use super::{Holder, RelationReport, advice, wraparound};
use crate::scope::Family;

/// The catalogs have lower OIDs.
const FIRST_UNPINNED: Oid = Oid(12_000);

/// PostgreSQL's vacuum cuts a tail off only if it has this many pages, or this share of them.
const TAIL_BLOCKS_MIN: u32 = 1000;
const TAIL_SHARE_MIN: u32 = 16;

/// A server's compression may give values that are longer than ours by one part in this many.
const COMPRESSION_ERROR_DIVISOR: u64 = 2;

/// Held rows make a second pass worth while if they are one in this many.
const HELD_SHARE_MIN: u64 = 100;

pub(super) struct FamilyReport {
    /// The bytes of dead rows that each holder keeps.
    pub held: Vec<(Holder, u64)>,
    pub relations: Vec<RelationReport>,
    pub failures: Vec<Error>,
}

pub(super) fn report(
    context: Context<'_>,
    family: &Family<'_>,
    jobs: NonZeroUsize,
) -> FamilyReport {
    let mut failures: Vec<Error> = Vec::new();
    let mut open = |relation| match Member::open(family, relation) {
        Ok(member) => Some(member),
        Err(error) => {
            // Nothing can be said of any member without the table.
            failures.extend((family.wants(relation) || relation == family.table).then_some(error));
            None
        }
    };
    let mut main: Branch<'_> = Branch {
        heap: open(family.table),
        indexes: family
            .indexes
            .iter()
            .copied()
            .filter_map(&mut open)
            .collect(),
    };
    let mut toast: Branch<'_> = Branch {
        heap: family.toast.and_then(&mut open),
        indexes: family
            .toast_indexes
            .iter()
            .copied()
            .filter_map(&mut open)
            .collect(),
    };
    let is_catalog = family.table.entry().oid < FIRST_UNPINNED
        || (context.definitions).is_none_or(|all| all.options(family.table).user_catalog_table);
    let (holders, horizons) = context.horizons.of(is_catalog);
    if let Some(definitions) = context.definitions {
        let forecaster: Forecaster<'_> = Forecaster {
            context,
            definitions,
            jobs,
            table: family.table,
            horizons: &horizons,
            is_concurrent: false,
        };
        forecaster.family(&mut main, &mut toast);
    }
    let is_whole = main.members().chain(toast.members()).count() == family.members().count();
    advice::give(context, (&mut main, &mut toast), is_whole);

    let members = [main, toast]
        .into_iter()
        .flat_map(|branch| branch.heap.into_iter().chain(branch.indexes));
    let mut relations: Vec<RelationReport> = Vec::with_capacity(family.members().count());
    let mut held = Vec::new();
    let oldest = wraparound::holders(family.table.transaction(), context.horizons, is_catalog)
        .into_iter()
        .next();
    for mut member in members {
        member.report.age_holder = member
            .report
            .ages
            .and(oldest.as_ref())
            .map(|(holder, _)| holder.clone());
        held.extend(holders.iter().copied().cloned().zip(member.held_bytes));
        failures.extend(member.failure);
        relations.extend(member.is_wanted.then_some(member.report));
    }
    FamilyReport {
        held,
        relations,
        failures,
    }
}

impl Forecaster<'_> {
    fn family(self, main: &mut Branch<'_>, toast: &mut Branch<'_>) {
        // A broken TOAST table is reported in its own turn.
        let values: Option<Toast> =
            (toast.heap.as_ref()).and_then(|heap| heap.relation.open_toast().ok());
        let mut chunk_index: ChunkIndexForecast = ChunkIndexForecast::new(self.context.work_memory);
        // A server gives new values IDs above those in use, and Millrace gives every value a new one.
        let mut new_ids = (1 << 31)..=u32::MAX;
        let table: Option<HeapForecast> = self.branch(main, values, |range: &RangeForecast| {
            for value in &range.moved {
                let kept: Option<u32> = value.value_id.filter(|_| self.context.is_postgres);
                let value_id: u32 = kept.or_else(|| new_ids.next()).unwrap_or(u32::MAX);
                chunk_index.add(value_id, value.chunk_count());
            }
        });
        if toast.members().any(|member| member.is_wanted) {
            self.branch(toast, None, |_| ());
        }

        // What becomes of the TOAST table depends on its owner's rows, and not on its own.
        toast
            .members()
            .for_each(|member| member.report.rebuilt_bytes = None);
        let (Some(table), Some(owner)) = (table, &main.heap) else {
            return;
        };
        if let Some(heap) = &mut toast.heap {
            heap.set_rebuilt_blocks(table.toast_blocks);
            if let Some(causes) = &mut heap.report.causes {
                let dropped: u64 = table.dropped_toast_bytes.min(causes.live_bytes);
                causes.live_bytes -= dropped;
                causes.dropped_bytes += dropped;
            }
        }
        let can_move =
            |column: &Column| column.column_type.is_some() && column.storage != Storage::Plain;
        let keeps_toast: bool = (self.definitions.columns(owner.relation))
            .is_ok_and(|columns| columns.iter().any(can_move));
        let index_blocks: u64 = if keeps_toast { chunk_index.finish() } else { 0 };
        (toast.indexes.iter_mut())
            .filter(|index| index.relation.entry().is_valid)
            .for_each(|index| index.set_rebuilt_blocks(index_blocks));
    }

    /// Fills in the reports of a heap and its indexes, or the heap's failure.
    fn branch(
        self,
        branch: &mut Branch<'_>,
        toast: Option<Toast>,
        observe: impl FnMut(&RangeForecast),
    ) -> Option<HeapForecast> {
        let forecast = self.read(branch, toast, observe)?;
        // A concurrent build indexes only the live rows, whatever holds the dead ones.
        if forecast.held_rows > forecast.rows / HELD_SHARE_MIN {
            let concurrent = Self {
                horizons: &[],
                is_concurrent: true,
                ..self
            };
            concurrent.read(branch, None, |_| ());
        }
        let heap = branch.heap.as_mut()?;
        heap.set_rebuilt_blocks(forecast.blocks);
        heap.margin_bytes = forecast.estimated_bytes / COMPRESSION_ERROR_DIVISOR;
        heap.set_map(forecast.map.clone());
        heap.held_bytes.clone_from(&forecast.held_bytes);
        heap.report.held_bytes = forecast
            .held_bytes
            .iter()
            .copied()
            .max()
            .filter(|&bytes| bytes > 0);
        self.set_causes(heap, &forecast);
        Some(forecast)
    }

    /// Reads a heap, and fills in the reports of its indexes.
    fn read(
        self,
        branch: &mut Branch<'_>,
        toast: Option<Toast>,
        mut observe: impl FnMut(&RangeForecast),
    ) -> Option<HeapForecast> {
        let heap: &mut Member<'_> = branch.heap.as_mut()?;
        if heap.relation.access_method() != Some(&AccessMethod::Heap) {
            return None;
        }
        let mut indexes: Indexes<'_, '_> = Indexes::new(self, &mut branch.indexes);
        if self.is_concurrent && indexes.is_empty() {
            return None;
        }
        let forecast = self
            .shape(heap.relation, toast)
            .and_then(|shape: HeapShape| {
                let consume = |range: RangeForecast| {
                    observe(&range);
                    indexes.add_range(range.kept);
                };
                (heap
                    .relation
                    .heap(heap.file.clone())
                    .forecast(&shape, consume))
                .map_err(|cause| heap.relation.failure(cause))
            });
        let forecast: HeapForecast = forecast.map_err(|error| heap.failure = Some(error)).ok()?;
        indexes.finish(&heap.file, &forecast);
        Some(forecast)
    }

    fn shape(self, heap: Relation<'_>, toast: Option<Toast>) -> Result<HeapShape, Error> {
        let options: StorageOptions = self.definitions.options(heap);
        let describe = |column: &Column| {
            let storage: Option<Storage> = column.column_type.as_ref().map(|_| column.storage);
            (column.attribute.clone(), storage)
        };
        Ok(HeapShape {
            columns: self
                .definitions
                .columns(heap)?
                .iter()
                .map(describe)
                .collect(),
            fillfactor: options.fillfactor,
            toast_target: options.toast_tuple_target,
            has_toast: heap.entry().toast.is_some(),
            toast,
            horizons: self.horizons.to_vec(),
        })
    }

    fn set_causes(self, heap: &mut Member<'_>, forecast: &HeapForecast) {
        let tail_blocks_min: u32 = match self.context.is_postgres {
            true => TAIL_BLOCKS_MIN.min(heap.file.block_count() / TAIL_SHARE_MIN),
            false => 0,
        };
        heap.tail_bytes = forecast
            .causes(forecast.tail_blocks >= tail_blocks_min)
            .tail_bytes;
        heap.forbids_truncation =
            self.definitions.options(heap.relation).vacuum_truncate == Some(false);
        heap.report.causes = Some(forecast.causes(heap.tail_bytes > 0 && !heap.forbids_truncation));
    }
}
