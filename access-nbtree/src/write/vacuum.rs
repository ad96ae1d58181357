//! Removing dead entries, and reclaiming the pages that they leave empty.
//!
//! Vacuum has the writer's turn, so no page splits behind it, and one pass in block order meets every
//! entry. The pass only notes the pages that can go. Deleting them follows links all over the file, and
//! comes after the stream has given up its pins.

use access_common::write::{DeadRows, IndexValues};
use access_common::{Error, IndexTuple, inspect};
use storage_bufmgr::{Draft, Writer};
use storage_page::{BlockNumber, BlockRange, Page, PageError, TupleId};
use storage_readstream::{BlockReader, StreamSettings};

use super::key::Key;
use super::tree::Tree;
use crate::form::{Posting, start_copy};
use crate::page::{Node, Role};
use crate::tuple::BtreeTuple;

/// The pages that hold no entries, in block order.
#[derive(Debug, Default)]
pub(super) struct Survey {
    /// Deleted, or never formatted.
    free: Vec<BlockNumber>,
    half_dead: Vec<BlockNumber>,
    empty_leaves: Vec<BlockNumber>,
}

impl Tree<'_> {
    /// Removes the entries that lead to `dead`, and counts them.
    pub fn sweep(self, dead: &DeadRows) -> Result<(u64, Survey), Error> {
        self.metadata()?;
        let writer: &Writer<'_> = self.context.writer;
        let (mut total, mut survey): (u64, Survey) = (0, Survey::default());
        let mut pruner: Pruner<'_> = Pruner::new(dead);
        let mut reader: BlockReader<'_, BlockRange> = self.file.reader(
            writer.owner(),
            self.file.blocks_from(1),
            StreamSettings::full_scan,
        );
        while let Some((pin, ())) = reader.next_block()? {
            let removed: usize = inspect(&pin, |page: &Page| {
                let node: Node<'_> = Node::parse(page)?;
                match node.role() {
                    Role::New | Role::Deleted => survey.free.push(pin.block()),
                    Role::HalfDead => survey.half_dead.push(pin.block()),
                    Role::Internal => {}
                    Role::Leaf => {
                        let removed: usize = pruner.prune(node)?;
                        let rest: Node<'_> = match removed {
                            0 => node,
                            _ => Node::parse(&pruner.pruned)?,
                        };
                        if rest.entries().is_empty() {
                            survey.empty_leaves.push(pin.block());
                        }
                        return Ok(removed);
                    }
                }
                Ok(0)
            })?;
            if removed > 0 {
                let mut draft: Draft<'_> = writer.edit_streamed(pin);
                *draft = *pruner.pruned;
                writer.apply([draft])?;
                total += removed as u64;
            }
        }
        Ok((total, survey))
    }

    /// Sweeps `pages` leaves in key order, from the one that has the pivot `place`, and sets that for the next step.
    /// Between steps a page may split, which in block order could move entries to where the sweep has been.
    pub fn sweep_some(self, dead: &DeadRows, place: &mut Vec<u8>, pages: u32) -> Result<(), Error> {
        let mut next = match IndexTuple::new(place).map(BtreeTuple) {
            Some(pivot) => {
                let values = self
                    .columns
                    .values(pivot)
                    .expect("it was read as a high key");
                self.descend(Key {
                    values: &values,
                    row: pivot.first_row().ok().flatten(),
                })?
            }
            None => self.descend(Key {
                values: &[],
                row: None,
            })?,
        }
        .map(|path| path.leaf);
        let (mut pruner, mut survey) = (Pruner::new(dead), Survey::default());
        // The first is the last of the step before.
        for _ in 0..=pages {
            let Some(block) = next else { break };
            next = self.sweep_leaf(block, &mut pruner, &mut survey, place)?;
        }
        if next.is_none() {
            place.clear();
        }
        self.reclaim(survey).map(drop)
    }

    /// Removes the entry for `row`, which has these values.
    pub fn remove(self, values: &IndexValues<'_>, row: TupleId) -> Result<(), Error> {
        let mut dead = DeadRows::default();
        dead.push(row.block, [row.item]);
        match self.descend(Key {
            values,
            row: Some(row),
        })? {
            Some(path) => self
                .sweep_leaf(
                    path.leaf,
                    &mut Pruner::new(&dead),
                    &mut Survey::default(),
                    &mut Vec::new(),
                )
                .map(drop),
            None => Ok(()),
        }
    }

    /// Returns its right neighbour, and puts its high key in `place`.
    fn sweep_leaf(
        self,
        block: BlockNumber,
        pruner: &mut Pruner<'_>,
        survey: &mut Survey,
        place: &mut Vec<u8>,
    ) -> Result<Option<BlockNumber>, Error> {
        let (removed, next) = self.inspect(block, |page| {
            let node = Node::parse(page)?;
            if node.role() == Role::HalfDead {
                survey.half_dead.push(block);
                return Ok((0, node.next()));
            }
            let removed = pruner.prune(Node::parse_on_level(page, 0)?)?;
            if Node::parse(if removed > 0 { &pruner.pruned } else { page })?
                .entries()
                .is_empty()
            {
                survey.empty_leaves.push(block);
            }
            if let Some(high_key) = node.high_key()? {
                self.columns.values(high_key)?;
                high_key.bytes().clone_into(place);
            }
            Ok((removed, node.next()))
        })?;
        if removed > 0 {
            let mut draft = self.edit(block)?;
            *draft = *pruner.pruned;
            self.context.writer.apply([draft])?;
        }
        Ok(next)
    }

    /// Deletes the pages that can go, puts all free pages in the map, and counts them.
    pub fn reclaim(self, survey: Survey) -> Result<u32, Error> {
        let mut free: Vec<BlockNumber> = survey.free;
        for leaf in survey.half_dead {
            self.unlink_branch(leaf, &mut free)?;
        }
        for leaf in survey.empty_leaves {
            // A parent's last child has to wait for the others, so each deletion may allow the next.
            let mut next: BlockNumber = leaf;
            while self.detach(next)? {
                next = self.unlink_branch(next, &mut free)?;
            }
        }
        free.sort_unstable();
        self.free_space.release(self.context.writer, &free)?;
        Ok(free.len() as u32)
    }
}

/// Copies leaves without their dead rows.
struct Pruner<'a> {
    dead: &'a DeadRows,
    /// The rows of the leaf at hand, and whether each is dead.
    rows: Vec<TupleId>,
    verdicts: Vec<bool>,
    pruned: Box<Page>,
    posting: Posting,
}

impl<'a> Pruner<'a> {
    fn new(dead: &'a DeadRows) -> Self {
        Self {
            dead,
            rows: Vec::new(),
            verdicts: Vec::new(),
            pruned: Box::new(Page::zeroed()),
            posting: Posting::default(),
        }
    }

    /// Counts a leaf's dead rows. If it has any, `pruned` is what remains of it.
    fn prune(&mut self, leaf: Node<'_>) -> Result<usize, PageError> {
        if self.dead.count() == 0 {
            return Ok(0);
        }
        self.rows.clear();
        for index in leaf.entries() {
            leaf.tuple(index)?.append_rows(&mut self.rows)?;
        }
        // In a loop of their own, where nothing hangs on them, the lookups' cache misses overlap.
        self.verdicts.clear();
        (self.verdicts).extend(self.rows.iter().map(|&row| self.dead.contains(row)));
        let removed: usize = self.verdicts.iter().filter(|&&is_dead| is_dead).count();
        if removed > 0 {
            self.copy_live_rows(leaf)?;
        }
        Ok(removed)
    }

    fn copy_live_rows(&mut self, leaf: Node<'_>) -> Result<(), PageError> {
        start_copy(leaf, &mut self.pruned)?;
        let mut passed: usize = 0;
        for index in leaf.entries() {
            let tuple: BtreeTuple<'_> = leaf.tuple(index)?;
            let (key, rows) = tuple.key_and_rows()?;
            match &self.verdicts[passed..][..rows.len()] {
                [true] => {}
                [false] => self.pruned.push_item(tuple.bytes())?,
                verdicts => {
                    self.posting.start(key);
                    for (&row, _) in rows.iter().zip(verdicts).filter(|(_, is_dead)| !**is_dead) {
                        self.posting.extend(&[row]);
                    }
                    self.posting.finish_on(&mut self.pruned)?;
                }
            }
            passed += rows.len();
        }
        Ok(())
    }
}
