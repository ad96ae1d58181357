//! The forecasts for one heap's indexes, each on a thread of its own.

use std::cmp::Reverse;

use access_common::{RelationFile, SpaceMap};
use access_hash::HashShape;
use access_heap::{HeapForecast, KeptVersions};
use access_nbtree::BtreeShape;
use engine::physical::PhysicalRelation;
use engine::{AccessMethod, Error};
use parking_lot::Mutex;
use pgdata::{IndexDefinition, StorageOptions};
use storage_page::{PAGE_SIZE, TupleId};

use super::commands::reindexes_concurrently;
use super::family::{Forecaster, Member};
use super::liveness::{DeadWindow, Pass, Verdicts};
use crate::workers;

/// `ANALYZE` counts the rows of a table of up to this many pages. Of a larger one it samples as many, and
/// its estimate is taken to be off by up to one part in [`SAMPLING_ERROR_DIVISOR`].
const ANALYZED_BLOCKS_MAX: u32 = 30_000;
const SAMPLING_ERROR_DIVISOR: u64 = 20;

/// What an index's forecast needs to know of its whole heap.
#[derive(Clone, Copy, Default)]
struct TableRows {
    count: u64,
    /// By how many `ANALYZE` may be off.
    error: u64,
}

/// An index's pages after a full vacuum, and the most that it has after a `REINDEX`.
#[derive(Clone, Copy)]
struct IndexBlocks {
    rewritten: u64,
    reindexed: u64,
}

/// The indexes that can be predicted, while their heap is being read.
pub(super) struct Indexes<'a, 'db> {
    forecaster: Forecaster<'a>,
    /// With what earlier passes have found of their entries.
    indexes: Vec<Mutex<(&'a mut Member<'db>, Verdicts)>>,
    dead: DeadWindow,
}

impl<'a, 'db> Indexes<'a, 'db> {
    pub fn new(forecaster: Forecaster<'a>, all: &'a mut [Member<'db>]) -> Self {
        use AccessMethod::{Bloom, Btree, Hash};
        // An invalid index may lack any number of rows.
        let is_predicted = |index: &&mut Member<'db>| {
            index.is_wanted
                && index.relation.entry().is_valid
                && matches!(index.relation.access_method(), Some(Btree | Hash | Bloom))
                && (!forecaster.is_concurrent
                    || reindexes_concurrently(forecaster.context, forecaster.table, index.relation))
        };
        let mut predicted: Vec<&'a mut Member<'db>> = all.iter_mut().filter(is_predicted).collect();
        // The largest first, so that the threads end together.
        predicted.sort_by_key(|index| Reverse(index.report.size_bytes));
        Self {
            forecaster,
            indexes: (predicted.into_iter())
                .map(|index| Mutex::new((index, Verdicts::default())))
                .collect(),
            dead: DeadWindow::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.indexes.is_empty()
    }

    /// Takes the dead rows of the heap's next range.
    pub fn add_range(&mut self, dead: KeptVersions) {
        if self.is_empty() {
            return;
        }
        if self.dead.size_bytes() > self.forecaster.context.work_memory {
            self.pass(None);
            self.dead.move_on();
        }
        self.dead.push(dead);
    }

    /// Fills in their reports, now that all of the heap in `file` has been read.
    pub fn finish(self, file: &RelationFile, heap: &HeapForecast) {
        let is_sampled = file.block_count() > ANALYZED_BLOCKS_MAX;
        self.pass(Some(TableRows {
            count: heap.rows,
            error: heap.held_rows + u64::from(is_sampled) * heap.rows / SAMPLING_ERROR_DIVISOR,
        }));
    }

    /// Reads each index once. Only the last pass knows the table's rows, and has a result.
    fn pass(&self, table_rows: Option<TableRows>) {
        workers::map(&self.indexes, self.forecaster.jobs, |index| {
            let (index, verdicts) = &mut *index.lock();
            if index.failure.is_none() {
                index.failure = self.pass_over(index, verdicts, table_rows).err();
            }
        });
    }

    fn pass_over(
        &self,
        index: &mut Member<'_>,
        verdicts: &mut Verdicts,
        table_rows: Option<TableRows>,
    ) -> Result<(), Error> {
        let relation = index.relation;
        let spill_failure = |cause| {
            relation.refuse(format!(
            "its table has more dead rows than fit in the working memory, and a temporary file failed: {cause}"
        ))
        };
        let mut pass: Pass<'_> =
            (verdicts.begin_pass(&self.dead, table_rows.is_none())).map_err(spill_failure)?;
        let mut map: SpaceMap = SpaceMap::new(index.file.block_count());
        let blocks = self.forecast(
            index,
            table_rows.unwrap_or_default(),
            |row| pass.versions_of(row),
            &mut map,
        )?;
        *verdicts = pass.finish().map_err(spill_failure)?;
        if table_rows.is_some() {
            index.reindexed_bytes = Some(blocks.reindexed * PAGE_SIZE as u64);
            index.set_map(map);
            if !self.forecaster.is_concurrent {
                index.file.report_progress(index.file.block_count());
                index.set_rebuilt_blocks(blocks.rewritten);
                // A build that follows another takes the table to have only its live rows.
                let is_hash = relation.access_method() == Some(&AccessMethod::Hash);
                let excess = blocks.reindexed.saturating_sub(blocks.rewritten);
                index.margin_bytes = u64::from(is_hash) * excess * PAGE_SIZE as u64;
            }
        }
        Ok(())
    }

    fn forecast(
        &self,
        index: &Member<'_>,
        table_rows: TableRows,
        versions_of: impl FnMut(TupleId) -> u8,
        map: &mut SpaceMap,
    ) -> Result<IndexBlocks, Error> {
        let Forecaster {
            context,
            definitions,
            ..
        } = self.forecaster;
        let (file, options): (&RelationFile, StorageOptions) =
            (&index.file, definitions.options(index.relation));
        let blocks = match index.relation.access_method() {
            Some(AccessMethod::Hash) => {
                let shape = HashShape {
                    table_rows: table_rows.count,
                    row_error: table_rows.error,
                    fillfactor: options.fillfactor,
                };
                access_hash::forecast(file, shape, versions_of, map).map(|forecast| IndexBlocks {
                    rewritten: forecast.blocks,
                    reindexed: forecast.blocks_max,
                })
            }
            Some(AccessMethod::Bloom) => {
                access_bloom::forecast(file, options.length, versions_of, map).map(|blocks| {
                    IndexBlocks {
                        rewritten: blocks,
                        reindexed: blocks,
                    }
                })
            }
            _ => {
                let definition: &IndexDefinition = definitions.index(index.relation)?;
                let shape: BtreeShape = BtreeShape {
                    keys: definition
                        .keys
                        .iter()
                        .map(|key| key.column.layout)
                        .collect(),
                    fillfactor: options.fillfactor,
                    // A server's full vacuum takes uniqueness on trust, and so merges even a unique index's NULLs.
                    may_deduplicate: (context.is_postgres || !definition.is_unique)
                        && options.deduplicate_items != Some(false),
                    is_equal_image: context
                        .catalog
                        .and_then(|catalog| catalog.is_equal_image(index.relation)),
                    is_unique: definition.is_unique,
                    has_sound_links: context.is_consistent,
                };
                access_nbtree::forecast(file, &shape, versions_of, map).map(|forecast| {
                    IndexBlocks {
                        rewritten: forecast.blocks,
                        reindexed: forecast.unmerged_blocks.unwrap_or(forecast.blocks),
                    }
                })
            }
        };
        blocks.map_err(|cause| index.relation.blame(cause))
    }
}
