//! The forecasts for one heap's indexes, each on a thread of its own.

use std::cmp::Reverse;

use access_common::write::DeadRows;
use access_common::{RelationFile, SpaceMap};
use access_nbtree::{BtreeForecast, BtreeShape};
use engine::physical::PhysicalRelation;
use engine::{AccessMethod, Error};
use parking_lot::Mutex;
use pgdata::{IndexDefinition, StorageOptions};
use storage_page::TupleId;

use super::family::{Forecaster, Member};
use super::liveness::{DeadWindow, Pass, Verdicts};
use crate::workers;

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

    /// Takes the dead rows of the heap's next range.
    pub fn add_range(&mut self, dead: DeadRows) {
        if self.indexes.is_empty() {
            return;
        }
        if self.dead.size_bytes() > self.forecaster.context.work_memory {
            self.pass(None);
            self.dead.move_on();
        }
        self.dead.push(dead);
    }

    /// Fills in their reports, now that the heap has turned out to keep this many rows.
    pub fn finish(self, table_rows: u64) {
        self.pass(Some(table_rows));
    }

    /// Reads each index once. Only the last pass knows the table's rows, and has a result.
    fn pass(&self, table_rows: Option<u64>) {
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
        table_rows: Option<u64>,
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
        let (blocks, more_alone): (u64, u64) = self.forecast(
            index,
            table_rows.unwrap_or(0),
            |row| pass.is_live(row),
            &mut map,
        )?;
        *verdicts = pass.finish().map_err(spill_failure)?;
        if table_rows.is_some() {
            index.file.report_progress(index.file.block_count());
            index.set_rebuilt_blocks(blocks);
            index.more_blocks_alone = more_alone;
            index.set_map(map);
        }
        Ok(())
    }

    /// Its pages after a full vacuum, and how many more it would have if it were rebuilt alone.
    fn forecast(
        &self,
        index: &Member<'_>,
        table_rows: u64,
        is_live: impl FnMut(TupleId) -> bool,
        map: &mut SpaceMap,
    ) -> Result<(u64, u64), Error> {
        let Forecaster {
            context,
            definitions,
            ..
        } = self.forecaster;
        let (file, options): (&RelationFile, StorageOptions) =
            (&index.file, definitions.options(index.relation));
        let mut more_alone: u64 = 0;
        let blocks: Result<u64, access_common::Error> = match index.relation.access_method() {
            Some(AccessMethod::Hash) => {
                access_hash::forecast(file, (table_rows, options.fillfactor), is_live, map)
            }
            Some(AccessMethod::Bloom) => access_bloom::forecast(file, options.length, is_live, map),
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
                    has_sound_links: context.is_consistent,
                };
                access_nbtree::forecast(file, &shape, is_live, map).map(
                    |forecast: BtreeForecast| {
                        more_alone = u64::from(definition.is_unique) * forecast.saved_blocks;
                        forecast.blocks
                    },
                )
            }
        };
        Ok((
            blocks.map_err(|cause| index.relation.blame(cause))?,
            more_alone,
        ))
    }
}
