//! The sequential scan, forward and backward.

use std::iter::StepBy;
use std::ops::Range;

use access_common::{Error, PageItems, RelationFile, VisitError, inspect};
use storage_page::{BlockNumber, BlockRange, Page, TupleId};
use storage_readstream::{
    BlockReader, BlockSource, Next, Pin, PoolFile, ResourceOwner, StreamSettings,
};

use super::Reached;
use super::visit::{TakeWhole, strategy_for};
use crate::HeapTuple;
use crate::page::HeapPage;
use crate::visibility::Visibility;
use access_common::Direction;

/// How many pages ahead of a count the processor is asked for line pointers.
const PAGES_AHEAD: u32 = 4;

/// The blocks that the reader has yet to ask for.
struct Remaining {
    blocks: BlockRange,
    direction: Direction,
}

impl BlockSource for Remaining {
    type Data = ();

    #[inline]
    fn next_block(&mut self) -> Result<Next<()>, storage_readstream::Error> {
        let block: Option<BlockNumber> = match self.direction {
            Direction::Forward => self.blocks.next(),
            Direction::Backward => self.blocks.next_back(),
        };
        Ok(block.map_or(Next::End, |block: BlockNumber| Next::Block(block, ())))
    }
}

/// Where the consumer is. The source is further on.
#[derive(Clone, Copy)]
enum Position {
    Start,
    At(BlockNumber),
    End,
}

pub(crate) struct SequentialScan<'a> {
    owner: &'a ResourceOwner,
    file: &'a PoolFile,
    reader: BlockReader<'a, Remaining>,
    blocks: BlockRange,
    direction: Direction,
    position: Position,
}

impl<'a> SequentialScan<'a> {
    pub(super) fn new(
        main: &'a RelationFile,
        owner: &'a ResourceOwner,
        blocks: BlockRange,
        direction: Direction,
    ) -> Self {
        let remaining: Remaining = Remaining {
            blocks: blocks.clone(),
            direction,
        };
        // Reads grow from one block, so a consumer that stops early has not caused many.
        let hints = |mut settings: StreamSettings| {
            settings.strategy = strategy_for(main);
            settings.sequential = direction == Direction::Forward;
            settings
        };
        Self {
            owner,
            file: main.file(),
            reader: main.reader(owner, remaining, hints),
            blocks,
            direction,
            position: Position::Start,
        }
    }

    pub(super) fn direction(&self) -> Direction {
        self.direction
    }

    #[inline]
    fn next_pin(&mut self) -> Result<Option<Pin<'a>>, Error> {
        let pin: Option<Pin<'a>> = self.reader.next_block()?.map(|(pin, ())| pin);
        self.position = pin
            .as_ref()
            .map_or(Position::End, |pin| Position::At(pin.block()));
        Ok(pin)
    }

    #[inline]
    pub(super) fn next_page(
        &mut self,
        visibility: &mut Visibility<'_>,
        take_whole: impl TakeWhole,
        mut visit: impl FnMut(TupleId, HeapTuple<'_>, Reached) -> Result<(), VisitError>,
    ) -> Result<bool, Error> {
        let Some(pin) = self.next_pin()? else {
            return Ok(false);
        };
        let block: BlockNumber = pin.block();
        inspect(&pin, |page: &Page| {
            let page = HeapPage::parse(page)?;
            if take_whole((block, page), &PageItems::All, visibility) {
                return Ok(());
            }
            page.for_each_visible(visibility, |item, tuple| {
                visit(TupleId { block, item }, tuple, Reached::ByPage)
            })
        })?;
        Ok(true)
    }

    /// Shows the next page to `visit`, and says how that went. A forward scan can go on after a failure.
    pub(super) fn try_next_page(
        &mut self,
        visit: impl FnOnce(BlockNumber, HeapPage<'_>) -> Result<(), VisitError>,
    ) -> Option<Result<(), (BlockNumber, Error)>> {
        let block = match self.position {
            Position::Start => self.blocks.start,
            Position::At(block) => block.plus(1),
            Position::End => return None,
        };
        let visited = match self.next_pin() {
            Ok(pin) => inspect(&pin?, |page| visit(block, HeapPage::parse(page)?)),
            Err(error) if block >= self.blocks.end => {
                self.position = Position::End;
                Err(error)
            }
            Err(error) => {
                let (start, end) = (block.plus(1), self.blocks.end);
                self.continue_with(BlockRange { start, end }, Position::At(block));
                Err(error)
            }
        };
        Some(visited.map_err(|error| (block, error)))
    }

    pub(super) fn count(&mut self, visibility: &mut Visibility<'_>) -> Result<u64, Error> {
        let mut count: u64 = 0;
        while let Some(pin) = self.next_pin()? {
            let later: BlockNumber = BlockNumber(pin.block().0.wrapping_add(PAGES_AHEAD));
            count += inspect(&pin, |page: &Page| {
                let page: HeapPage<'_> = HeapPage::parse(page)?;
                // A count often needs only the line pointers, and the later page will have about as many.
                let lines: StepBy<Range<usize>> = page.further_line_pointer_lines();
                if lines.len() > 0 {
                    self.owner.prefetch(self.file, later, lines);
                }
                page.count_visible(visibility)
            })?;
        }
        Ok(count)
    }

    /// Turns round at the consumer's page: the next one is its other neighbour.
    pub fn reverse(&mut self) {
        self.direction = self.direction.reversed();
        let BlockRange { start, end } = self.blocks;
        let (remaining, position): (BlockRange, Position) = match (self.position, self.direction) {
            (Position::Start, _) => (BlockRange::default(), Position::End),
            (Position::End, _) => (self.blocks.clone(), Position::Start),
            (Position::At(block), Direction::Forward) => (
                BlockRange {
                    start: block.plus(1),
                    end,
                },
                self.position,
            ),
            (Position::At(block), Direction::Backward) => {
                (BlockRange { start, end: block }, self.position)
            }
        };
        self.continue_with(remaining, position);
    }

    /// Starts over, in the present direction.
    pub fn rewind(&mut self) {
        self.continue_with(self.blocks.clone(), Position::Start);
    }

    fn continue_with(&mut self, blocks: BlockRange, position: Position) {
        *self.reader.source_mut() = Remaining {
            blocks,
            direction: self.direction,
        };
        self.reader.reset();
        self.position = position;
    }
}
