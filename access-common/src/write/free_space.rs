//! The free-space map: a byte for each page of a relation, in units of 32 bytes.
//!
//! Each of its pages is a binary tree of bytes, in which a node is the greater of its children. The
//! pages form a tree of three levels in turn, so one descent finds a page with enough room. They are
//! stored depth first.
//!
//! The map is a hint. It changes in a step of its own, so whoever takes a page from it checks the page.
//!
//! PostgreSQL defines the format in `storage/fsm_internals.h`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use storage_bufmgr::{Draft, Writer};
use storage_page::{BlockNumber, BlockRange, PAGE_HEADER_SIZE, PAGE_SIZE, Page};
use storage_readstream::{Pin, PoolFile, Strategy};

use crate::{Error, VisitError, inspect};

/// The nodes follow the header and a word that only PostgreSQL uses.
const NODES_OFFSET: usize = PAGE_HEADER_SIZE + 4;
const INNER_NODES: usize = PAGE_SIZE / 2 - 1;
const LEAVES: u32 = (PAGE_SIZE - NODES_OFFSET - INNER_NODES) as u32;

/// One relation's map.
#[derive(Clone, Debug)]
pub struct FreeSpaceMap {
    file: PoolFile,
    /// An index's free pages before this one were too new when it last looked.
    passed: Arc<AtomicU32>,
}

/// A page of the map: its level, with 0 at the bottom, and its place on that level.
#[derive(Clone, Copy)]
struct Address {
    level: u32,
    number: u32,
}

impl Address {
    const ROOT: Self = Self {
        level: 2,
        number: 0,
    };

    fn block(self) -> BlockNumber {
        BlockNumber(match self.level {
            0 => self.number + self.number / LEAVES + 2,
            1 => self.number * (LEAVES + 1) + 1,
            _ => 0,
        })
    }
}

impl FreeSpaceMap {
    /// What one step of a recorded byte stands for.
    pub const UNIT_BYTES: usize = 32;

    /// The map in `file`, which need not exist yet.
    pub fn new(file: PoolFile) -> Self {
        Self {
            file,
            passed: Arc::default(),
        }
    }

    /// The page of the map, and the offset on it, of the byte for `block`.
    pub fn locate(block: BlockNumber) -> (BlockNumber, usize) {
        let number: u32 = block.0 / LEAVES;
        let offset: usize = NODES_OFFSET + INNER_NODES + (block.0 % LEAVES) as usize;
        (Address { level: 0, number }.block(), offset)
    }

    /// The blocks whose bytes are on the map's page at `number`: none, unless that is of the bottom level.
    pub fn blocks_on(number: BlockNumber) -> BlockRange {
        let first = (number.0.checked_sub(2))
            .and_then(|after| (after - after / (LEAVES + 1)).checked_mul(LEAVES))
            .filter(|&first| Self::locate(BlockNumber(first)).0 == number);
        first.map_or_else(BlockRange::default, |first| {
            BlockRange::new(first, first.saturating_add(LEAVES))
        })
    }

    /// Records the free bytes of `block` on its page of the map alone, as a server's recovery does.
    pub fn record_on(page: &mut Page, block: BlockNumber, bytes: usize) {
        if page.is_new() {
            page.format(());
        }
        set_leaf(&mut page.bytes_mut()[NODES_OFFSET..], block.0, units(bytes));
    }

    /// For a relation that is cut to `blocks`: the length that its map is cut to. `last` is the map's new last page,
    /// if the caller has it, and forgets the blocks that are gone.
    pub fn cut(blocks: u32, last: Option<&mut Page>) -> u32 {
        let number = Self::locate(BlockNumber(blocks)).0;
        let is_shared = !blocks.is_multiple_of(LEAVES);
        if let Some(page) = last.filter(|page| is_shared && !page.is_new()) {
            for block in BlockRange::new(blocks, Self::blocks_on(number).end.0) {
                Self::record_on(page, block, 0);
            }
        }
        number.0 + u32::from(is_shared)
    }

    /// Records the free bytes of pages. It is quickest when neighbours come together.
    pub fn record(&self, writer: &Writer<'_>, pages: &[(BlockNumber, usize)]) -> Result<(), Error> {
        for neighbours in pages.chunk_by(|left, right| left.0.0 / LEAVES == right.0.0 / LEAVES) {
            let mut leaves: Vec<(u32, u8)> = (neighbours
                .iter()
                .map(|&(block, bytes)| (block.0, units(bytes))))
            .collect();
            let mut drafts: Vec<Draft<'_>> = Vec::new();
            for level in 0..=Address::ROOT.level {
                let number: u32 = leaves[0].0 / LEAVES;
                let Some(draft) = self.revise(writer, Address { level, number }, &leaves)? else {
                    break;
                };
                leaves = vec![(number, nodes(&draft)[0])];
                drafts.push(draft);
            }
            if !drafts.is_empty() {
                writer.apply(drafts)?;
            }
        }
        Ok(())
    }

    /// A draft of one page with new values for these leaves, unless it has them already.
    fn revise<'a>(
        &'a self,
        writer: &'a Writer<'_>,
        address: Address,
        leaves: &[(u32, u8)],
    ) -> Result<Option<Draft<'a>>, Error> {
        if address.block().0 >= self.file.block_count()? && leaves.iter().all(|leaf| leaf.1 == 0) {
            return Ok(None);
        }
        let mut draft: Draft<'a> = writer.edit_or_blank(&self.file, address.block())?;
        if draft.is_new() {
            draft.format(());
        }
        let nodes: &mut [u8] = &mut draft.bytes_mut()[NODES_OFFSET..];
        let mut has_changed: bool = false;
        for &(leaf, units) in leaves {
            has_changed |= set_leaf(nodes, leaf, units);
        }
        Ok(has_changed.then_some(draft))
    }

    /// The first page that is recorded as having `bytes` free.
    pub fn find(&self, writer: &Writer<'_>, bytes: usize) -> Result<Option<BlockNumber>, Error> {
        let Ok(units) = u8::try_from(bytes.div_ceil(Self::UNIT_BYTES).max(1)) else {
            return Ok(None);
        };
        let mut number: u32 = 0;
        for level in (0..=Address::ROOT.level).rev() {
            let block: BlockNumber = Address { level, number }.block();
            if block.0 >= self.file.block_count()? {
                return Ok(None);
            }
            let pin: Pin<'_> = writer.owner().read(&self.file, block, Strategy::Normal)?;
            let leaf: Option<u32> = first_leaf_with(nodes(&pin.lock_shared()), units);
            match leaf.and_then(|leaf| number.checked_mul(LEAVES)?.checked_add(leaf)) {
                Some(below) => number = below,
                None => return Ok(None),
            }
        }
        Ok(Some(BlockNumber(number)))
    }

    /// For an index, whose pages are either free or not: records these as free.
    pub fn release(&self, writer: &Writer<'_>, blocks: &[BlockNumber]) -> Result<(), Error> {
        let pages: Vec<(BlockNumber, usize)> =
            blocks.iter().map(|&block| (block, PAGE_SIZE)).collect();
        self.record(writer, &pages)
    }

    /// For an index: a blank draft of a released page that `is_reusable` accepts, or else of a new one.
    /// The pages that it turns down leave the map. Those that are too new stay, and this value passes over them from then on.
    pub fn allocate<'a>(
        &self,
        writer: &'a Writer<'_>,
        index: &'a PoolFile,
        is_too_new: impl Fn(&Page) -> bool,
        is_reusable: impl Fn(&Page) -> Result<bool, VisitError>,
    ) -> Result<Draft<'a>, Error> {
        while let Some(block) = self.next_released(writer)? {
            let judge = |page: &Page| (!is_too_new(page)).then(|| is_reusable(page)).transpose();
            let verdict = match block.0 < index.block_count()? {
                true => inspect(&writer.owner().read(index, block, Strategy::Normal)?, judge)?,
                false => Some(false),
            };
            match verdict {
                None => self.passed.store(block.0 + 1, Ordering::Relaxed),
                Some(_) => self.record(writer, &[(block, 0)])?,
            }
            if verdict == Some(true) {
                return Ok(writer.blank(index, block)?);
            }
        }
        Ok(writer.append(index)?)
    }

    fn next_released(&self, writer: &Writer<'_>) -> Result<Option<BlockNumber>, Error> {
        let mut from = self.passed.load(Ordering::Relaxed);
        if from == 0 {
            return self.find(writer, PAGE_SIZE / 2);
        }
        while let (number, offset) = Self::locate(BlockNumber(from))
            && number.0 < self.file.block_count()?
        {
            let pin = writer.owner().read(&self.file, number, Strategy::Normal)?;
            match pin.lock_shared().bytes()[offset..]
                .iter()
                .position(|&it| it >= units(PAGE_SIZE / 2))
            {
                Some(distance) => return Ok(Some(BlockNumber(from + distance as u32))),
                None => from += (PAGE_SIZE - offset) as u32,
            }
        }
        Ok(None)
    }
}

fn units(bytes: usize) -> u8 {
    u8::try_from(bytes / FreeSpaceMap::UNIT_BYTES).unwrap_or(u8::MAX)
}

/// Sets a leaf and the nodes above it, and says whether that is a change.
fn set_leaf(nodes: &mut [u8], leaf: u32, units: u8) -> bool {
    let mut node = INNER_NODES + (leaf % LEAVES) as usize;
    let has_changed = std::mem::replace(&mut nodes[node], units) != units;
    while node > 0 {
        node = (node - 1) / 2;
        nodes[node] = child(nodes, 2 * node + 1).max(child(nodes, 2 * node + 2));
    }
    has_changed
}

fn nodes(page: &Page) -> &[u8] {
    &page.bytes()[NODES_OFFSET..]
}

/// The tree is a little too large for the page, and what is cut off counts as full.
fn child(nodes: &[u8], node: usize) -> u8 {
    nodes.get(node).copied().unwrap_or(0)
}

fn first_leaf_with(nodes: &[u8], units: u8) -> Option<u32> {
    let mut node: usize = 0;
    while node < INNER_NODES {
        node = [2 * node + 1, 2 * node + 2]
            .into_iter()
            .find(|&below| child(nodes, below) >= units)?;
    }
    Some((node - INNER_NODES) as u32)
}
