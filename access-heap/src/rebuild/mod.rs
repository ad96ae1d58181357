//! Forecasting a `VACUUM FULL` by going through its motions: the rows that it would keep are formed
//! again, in file order, and packed into pages that are only counted.
//!
//! Ranges of the heap are surveyed in parallel, each into a list of lengths. Packing them depends on all
//! that came before, and is done in order on the calling thread.

mod causes;
mod packing;
mod reform;
mod shape;
mod survey;

use std::collections::HashSet;

use access_common::{Error, SpaceMap};
use storage_page::{BlockRange, PAGE_SIZE};
use storage_readstream::ResourceOwner;

use access_common::method::KeptVersions;
pub use causes::Causes;

use crate::Heap;
use packing::Packing;
pub use shape::{HeapShape, MovedValue};
use survey::{Survey, Surveyor};

/// How many values in the TOAST table are remembered in case another version of their row shares them.
/// Any further ones count once for each version, which errs towards a larger result.
const SHARED_VALUES_MAX: usize = 1 << 21;

/// What the indexes' forecasts need to know of one range of the heap.
#[derive(Debug)]
pub struct RangeForecast {
    /// What would become of its rows' index entries.
    pub kept: KeptVersions,
    /// The values that would go to the TOAST table, in order.
    pub moved: Vec<MovedValue>,
}

/// A heap now, and after a rebuild.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HeapForecast {
    /// The rows that it would keep.
    pub rows: u64,
    /// Those of them that are dead, but held.
    pub held_rows: u64,
    /// The bytes of dead rows that each of the horizons holds.
    pub held_bytes: Vec<u64>,
    /// How much of the new heap and TOAST table is values that would be newly compressed. A server's
    /// compressor gives other lengths than ours.
    pub estimated_bytes: u64,
    /// The pages that the rows would take.
    pub blocks: u64,
    /// Those of its TOAST table.
    pub toast_blocks: u64,
    /// What its TOAST table holds for live rows' dropped columns.
    pub dropped_toast_bytes: u64,
    /// Where its rows lie.
    pub map: SpaceMap,
    /// The pages after the last row that would be kept.
    pub tail_blocks: u32,
    before_tail: Causes,
    tail: Causes,
}

impl HeapForecast {
    /// What its bytes are spent on. A tail that no vacuum would cut counts as what it holds.
    pub fn causes(&self, cuts_tail: bool) -> Causes {
        let mut causes: Causes = self.before_tail;
        match cuts_tail {
            true => causes.tail_bytes = u64::from(self.tail_blocks) * PAGE_SIZE as u64,
            false => causes += self.tail,
        }
        causes
    }

    fn add(&mut self, survey: &Survey) {
        self.rows += survey.lengths.len() as u64;
        self.held_rows += survey.held_rows;
        for (sum, bytes) in self.held_bytes.iter_mut().zip(&survey.held_bytes) {
            *sum += bytes;
        }
        self.estimated_bytes += survey.estimated_bytes;
        self.dropped_toast_bytes += survey.dropped_toast_bytes;
        if !survey.lengths.is_empty() {
            self.before_tail += std::mem::take(&mut self.tail);
            self.before_tail += survey.before_tail;
            self.tail_blocks = 0;
        }
        self.tail += survey.tail;
        self.tail_blocks += survey.tail_blocks;
        for page in &survey.pages {
            self.map.add(page.block, page.live_bytes, page.dead_bytes);
        }
    }
}

impl Heap {
    /// Works out what a rebuild would make of it. A row whose transaction is still running is kept.
    ///
    /// `consume` gets each range of [`RANGE_BLOCKS`](access_common::RelationFile::RANGE_BLOCKS), in order.
    pub fn forecast(
        &self,
        shape: &HeapShape,
        mut consume: impl FnMut(RangeForecast),
    ) -> Result<HeapForecast, Error> {
        let blocks: BlockRange = self.main.blocks_from(0);
        let mut forecast: HeapForecast = HeapForecast {
            rows: 0,
            held_rows: 0,
            held_bytes: vec![0; shape.horizons.len()],
            estimated_bytes: 0,
            blocks: 0,
            toast_blocks: 0,
            dropped_toast_bytes: 0,
            map: SpaceMap::new(blocks.block_count()),
            tail_blocks: 0,
            before_tail: Causes::default(),
            tail: Causes::default(),
        };
        let (mut rows, mut chunks): (Packing, Packing) =
            (Packing::new(shape.reserve_bytes()), Packing::new(0));
        let survey =
            |owner: &ResourceOwner, range: BlockRange| Surveyor::new(self, shape, owner).run(range);
        let mut stored = HashSet::new();
        self.main
            .for_each_range(blocks, survey, |mut survey: Survey| {
                if !shape.horizons.is_empty() {
                    survey.moved.retain(|value| match value.value_id {
                        Some(id) if stored.len() < SHARED_VALUES_MAX => stored.insert(id),
                        Some(id) => !stored.contains(&id),
                        None => true,
                    });
                }
                forecast.add(&survey);
                (survey.lengths.iter()).for_each(|&length: &u16| rows.add(length.into()));
                (survey.moved.iter()).for_each(|&value: &MovedValue| chunks.add_chunks(value));
                consume(RangeForecast {
                    kept: survey.kept,
                    moved: survey.moved,
                });
            })?;
        (forecast.blocks, forecast.toast_blocks) = (rows.blocks, chunks.blocks);
        Ok(forecast)
    }
}
