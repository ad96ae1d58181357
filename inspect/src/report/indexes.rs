//! The forecasts for one heap's indexes, each on a thread of its own.

use std::cmp::Reverse;

use access_common::method::{
    Forecast, IndexShape, KeptVersions, VersionCounter, VersionFile, VersionWindow,
};
use access_common::{RelationFile, SpaceMap};
use access_heap::HeapForecast;
use parking_lot::Mutex;
use query::Error;
use storage_page::PAGE_SIZE;

use super::commands::reindexes_concurrently;
use super::context::Forecaster;
use super::member::Member;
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
    /// Its pages, now and after a full vacuum.
    blocks: [u64; 2],
}

/// The indexes that can be predicted, while their heap is being read.
pub(super) struct Indexes<'a, 'db> {
    forecaster: Forecaster<'a>,
    /// With what earlier passes have found of their entries.
    indexes: Vec<Mutex<(&'a mut Member<'db>, VersionFile)>>,
    dead: VersionWindow,
}

impl<'a, 'db> Indexes<'a, 'db> {
    pub fn new(forecaster: Forecaster<'a>, all: &'a mut [Member<'db>]) -> Self {
        // An invalid index may lack any number of rows.
        let is_predicted = |index: &&mut Member<'db>| {
            index.is_wanted
                && index.relation.entry().is_valid
                && (index.relation.index_method()).is_some_and(|it| it.forecaster().is_some())
                && (!forecaster.is_concurrent
                    || reindexes_concurrently(forecaster.context, forecaster.table, index.relation))
        };
        let mut predicted: Vec<&'a mut Member<'db>> = all.iter_mut().filter(is_predicted).collect();
        // The largest first, so that the threads end together.
        predicted.sort_by_key(|index| Reverse(index.report.size_bytes));
        Self {
            forecaster,
            indexes: (predicted.into_iter())
                .map(|index| Mutex::new((index, VersionFile::default())))
                .collect(),
            dead: VersionWindow::default(),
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
            blocks: [file.block_count().into(), heap.blocks],
            error: heap.held_rows + u64::from(is_sampled) * heap.rows / SAMPLING_ERROR_DIVISOR,
        }));
    }

    /// Reads each index once. Only the last pass knows the table's rows, and has a result.
    fn pass(&self, table_rows: Option<TableRows>) {
        workers::map(&self.indexes, self.forecaster.jobs, |index| {
            let (index, counts) = &mut *index.lock();
            if index.failure.is_none() {
                index.failure = self.pass_over(index, counts, table_rows).err();
            }
        });
    }

    fn pass_over(
        &self,
        index: &mut Member<'_>,
        counts: &mut VersionFile,
        table_rows: Option<TableRows>,
    ) -> Result<(), Error> {
        let relation = index.relation;
        let spill_failure = |cause| {
            relation.refusal(format!(
            "its table has more dead rows than fit in the working memory, and a temporary file failed: {cause}"
        ))
        };
        let mut pass =
            (counts.begin_pass(&self.dead, table_rows.is_none())).map_err(spill_failure)?;
        let mut map: SpaceMap = SpaceMap::new(index.file.block_count());
        let blocks = self.forecast(index, table_rows.unwrap_or_default(), &mut pass, &mut map)?;
        *counts = pass.finish().map_err(spill_failure)?;
        if table_rows.is_some() {
            index.reindexed_bytes = Some(blocks.reindexed_blocks * PAGE_SIZE as u64);
            index.set_map(map);
            let error_percent = relation
                .index_method()
                .map_or(0, |it| it.properties().forecast_error_percent);
            index.report.error_percent = Some(error_percent).filter(|&it| it > 0);
            if !self.forecaster.is_concurrent {
                index.file.report_progress(index.file.block_count());
                index.set_rebuilt_blocks(blocks.blocks);
                index.margin_bytes = (blocks.blocks_max - blocks.blocks
                    + blocks.blocks * u64::from(error_percent) / 100)
                    * PAGE_SIZE as u64;
            }
        }
        Ok(())
    }

    fn forecast(
        &self,
        index: &Member<'_>,
        table_rows: TableRows,
        counter: &mut VersionCounter<'_>,
        map: &mut SpaceMap,
    ) -> Result<Forecast, Error> {
        let Forecaster {
            context,
            definitions,
            ..
        } = self.forecaster;
        let definition = definitions.index(index.relation)?;
        let shape = IndexShape {
            keys: (definition.keys.iter().map(|key| key.column.layout)).collect(),
            options: definitions.options(index.relation),
            is_unique: definition.is_unique,
            trusts_uniqueness: context.is_postgres,
            is_equal_image: definition.is_equal_image,
            has_sound_links: context.is_consistent && !context.is_running,
            table_rows: table_rows.count,
            row_error: table_rows.error,
            table_blocks: table_rows.blocks,
            has_sort_support: definition
                .keys
                .iter()
                .all(|key| key.operator_class.has_sort_support),
            major_version: context.database.version.major(),
        };
        let forecast = (index.relation.index_method().and_then(|it| it.forecaster()))
            .expect("it was chosen for that");
        forecast(&index.file, &shape, counter, map).map_err(|cause| index.relation.failure(cause))
    }
}
