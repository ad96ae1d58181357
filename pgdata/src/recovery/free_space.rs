//! The free-space map after recovery.
//!
//! It is not logged. A recovering server enters a table's page in it after some kinds of record, so a page of the map
//! needs the history of the table's pages that it covers.

use std::io;

use access_common::write::FreeSpaceMap;
use access_heap::redo as heap;
use hashbrown::HashMap;
use pgwal::{Locator, LogPosition};
use storage_page::{BlockNumber, BlockRange};
use storage_readstream::Fork;

use super::forks::ForkHistory;
use super::pages::{BATCH_BLOCKS, Depth, Pages, Slot, State};

/// The free bytes that replay last entered for each of some blocks, and where it did.
type Entered = HashMap<BlockNumber, (LogPosition, usize)>;

impl Pages {
    /// How long replay of a table's records makes its map, if that is more than `known_blocks`.
    pub(super) fn free_space_blocks(&self, locator: Locator, known_blocks: u32) -> io::Result<u32> {
        let Some(table) = self
            .history(locator, Fork::Main)
            .filter(|it| it.enters_free_space)
        else {
            return Ok(0);
        };
        if let Some(blocks) = table.free_space_blocks.get() {
            return Ok(*blocks);
        }
        let needed_for = |block: BlockNumber| FreeSpaceMap::locate(block).0.0 + 1;
        let (mut end, mut entered) = (table.blocks_min, Entered::new());
        while end > 0 && entered.is_empty() && needed_for(BlockNumber(end - 1)) > known_blocks {
            let start = end.saturating_sub(BATCH_BLOCKS);
            self.find_entered(locator, table, BlockRange::new(start, end), &mut entered)?;
            end = start;
        }
        let blocks = entered.keys().max().map_or(0, |&block| needed_for(block));
        Ok(*table.free_space_blocks.get_or_init(|| blocks))
    }

    /// Redoes the pages of a map from `first` on: its own images and cuts, and what is entered after them.
    pub(super) fn redo_free_space(
        &self,
        locator: Locator,
        first: BlockNumber,
        slots: &mut [Slot<'_>],
    ) -> io::Result<()> {
        let mut images = HashMap::new();
        self.redo(
            locator,
            Fork::FreeSpace,
            first,
            slots,
            Depth::FromLastImage,
            &mut |record, block, _, _| {
                images.insert(block.number, record.start);
            },
        )?;
        let Some(table) = self
            .history(locator, Fork::Main)
            .filter(|it| it.enters_free_space)
        else {
            return Ok(());
        };
        for (slot, number) in slots.iter_mut().zip(BlockRange::new(first.0, u32::MAX)) {
            let (mut blocks, mut entered) = (FreeSpaceMap::blocks_on(number), Entered::new());
            blocks.end = blocks.end.min(BlockNumber(table.blocks_min));
            self.find_entered(locator, table, blocks, &mut entered)?;
            entered.retain(|_, (position, _)| {
                images.get(&number).is_none_or(|image| image < position)
            });
            if entered.is_empty() || !matches!(slot.state, State::Stored | State::Changed) {
                continue;
            }
            if matches!(slot.state, State::Stored) && !self.is_valid(slot.page, number) {
                slot.page.format(());
            }
            for (block, (_, bytes)) in entered {
                FreeSpaceMap::record_on(slot.page, block, bytes);
            }
            slot.state = State::Changed;
        }
        Ok(())
    }

    fn find_entered(
        &self,
        locator: Locator,
        table: &ForkHistory,
        mut blocks: BlockRange,
        entered: &mut Entered,
    ) -> io::Result<()> {
        while !blocks.is_empty() {
            let batch = blocks.split_front(
                BATCH_BLOCKS.min(self.segment_blocks - blocks.start.0 % self.segment_blocks),
            );
            let mut is_touched = false;
            self.for_each_run(table, &batch, |entries| {
                is_touched |= entries.next().is_some();
                Ok(())
            })?;
            if is_touched {
                self.trace(
                    locator,
                    batch,
                    Depth::SinceCut,
                    &mut |_| (),
                    &mut |record, block, page, was_redone| {
                        let bytes = heap::recorded_free_space(record, block, page, was_redone);
                        entered.extend(bytes.map(|bytes| (block.number, (record.start, bytes))));
                    },
                )?;
            }
        }
        Ok(())
    }
}
