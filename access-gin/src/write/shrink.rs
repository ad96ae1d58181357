//! Giving back the pages that a tree no longer needs.
//!
//! A page that is empty, or shares a page comfortably with its right neighbour under the same parent,
//! is merged into that neighbour. Items only ever move to the right, as in a split, so a reader that
//! comes to the deleted page finds them by going on. This works at every level of both trees, which
//! keeps an index from growing for ever when its keys or rows keep moving on.

use access_common::{Error, Walk};
use storage_bufmgr::Draft;
use storage_page::{BlockNumber, PageError};

use super::items::Items;
use super::node::{CONTENT_BYTES, Node};
use super::pages::Pages;
use super::split::{DEPTH_MAX, TOO_DEEP};
use super::tuple::{self, Postings};
use crate::page::Structure;

/// A merged page keeps a third free, so that it does not soon split again.
const MERGED_BYTES_MAX: usize = CONTENT_BYTES * 2 / 3;

/// No posting tree is deeper: its branches have room for 815 downlinks.
const POSTING_LEVELS_MAX: usize = 5;

const DISAGREES: &str = "it does not agree with its parent or its neighbours";

/// What there is to know of a tree's page without reading it again.
#[derive(Clone, Copy, Debug)]
pub(super) struct Summary {
    pub structure: Structure,
    pub is_leaf: bool,
    pub items: u16,
    /// What a merge would move out of it.
    needed_bytes: u16,
    used_bytes: u16,
}

/// A summary of each page that belongs to a tree: a thousandth of the index's size.
#[derive(Debug)]
pub(super) struct PageSummaries(Vec<Option<Summary>>);

impl PageSummaries {
    pub fn new(blocks: u32) -> Self {
        Self(vec![None; blocks as usize])
    }

    pub fn get(&self, block: BlockNumber) -> Option<Summary> {
        *self.0.get(block.0 as usize)?
    }

    pub fn record(&mut self, node: &Node) -> Result<(), PageError> {
        let needed: usize = node.items.count() - usize::from(node.ends_with_unused_key()?);
        self.0[node.block.0 as usize] = Some(Summary {
            structure: node.structure,
            is_leaf: node.is_leaf,
            items: node.items.count() as u16,
            needed_bytes: node.used_before(needed) as u16,
            used_bytes: node.used() as u16,
        });
        Ok(())
    }

    fn remove(&mut self, block: BlockNumber) {
        self.0[block.0 as usize] = None;
    }
}

/// Merges pages, and keeps the summaries up to date.
#[derive(Debug)]
pub(super) struct Shrinker<'a> {
    pages: Pages<'a>,
    summaries: &'a mut PageSummaries,
    /// For each level below the root, the last page that the sweep has left standing.
    left_neighbours: [Option<BlockNumber>; DEPTH_MAX],
    has_merged_branches: bool,
}

impl<'a> Shrinker<'a> {
    pub fn new(pages: Pages<'a>, summaries: &'a mut PageSummaries) -> Self {
        Self {
            pages,
            summaries,
            left_neighbours: [None; DEPTH_MAX],
            has_merged_branches: false,
        }
    }

    pub fn shrink(&mut self, root: BlockNumber, structure: Structure) -> Result<(), Error> {
        loop {
            self.left_neighbours.fill(None);
            self.sweep(root, structure, 0, &mut self.pages.walk())?;
            // Merging branches gives one parent to pages that had two.
            if !std::mem::take(&mut self.has_merged_branches) {
                return Ok(());
            }
        }
    }

    fn summary(&self, block: BlockNumber, structure: Structure) -> Result<Summary, Error> {
        (self.summaries.get(block))
            .filter(|summary: &Summary| summary.structure == structure)
            .ok_or_else(|| self.pages.file.damage(block, DISAGREES))
    }

    /// Merges what can be merged below `block`, from the bottom up and from left to right.
    fn sweep(
        &mut self,
        block: BlockNumber,
        structure: Structure,
        depth: usize,
        walk: &mut Walk<'_>,
    ) -> Result<(), Error> {
        if self.summary(block, structure)?.is_leaf {
            return Ok(());
        }
        if depth == DEPTH_MAX {
            return Err(self.pages.file.damage(block, TOO_DEEP));
        }
        drop(walk.step(block)?);
        let mut parent: Node = self.pages.read(block, structure)?;
        for index in 0..parent.items.count() {
            self.sweep(parent.child(index), structure, depth + 1, walk)?;
        }
        let mut index: usize = 0;
        while index < parent.items.count() {
            if self.should_merge(&parent, index)? {
                self.merge(&mut parent, index, self.left_neighbours[depth])?;
            } else {
                self.left_neighbours[depth] = Some(parent.child(index));
                index += 1;
            }
        }
        Ok(())
    }

    fn should_merge(&self, parent: &Node, index: usize) -> Result<bool, Error> {
        if index + 1 == parent.items.count() {
            return Ok(false);
        }
        let summary = |index: usize| self.summary(parent.child(index), parent.structure);
        let (moved, staying) = (summary(index)?.needed_bytes, summary(index + 1)?.used_bytes);
        Ok(moved == 0 || usize::from(moved + staying) <= MERGED_BYTES_MAX)
    }

    /// Merges the child at `index` into the next, in one step.
    fn merge(
        &mut self,
        parent: &mut Node,
        index: usize,
        left: Option<BlockNumber>,
    ) -> Result<(), Error> {
        let (pages, structure) = (self.pages, parent.structure);
        let mut emptied: Node = pages.read(parent.child(index), structure)?;
        let mut right: Node = pages.read(parent.child(index + 1), structure)?;
        let mut left: Option<Node> = left.map(|left| pages.read(left, structure)).transpose()?;

        let mut blocks: Vec<BlockNumber> = vec![parent.block, emptied.block, right.block];
        blocks.extend(left.as_ref().map(|left: &Node| left.block));
        blocks.sort_unstable();
        let is_sound: bool = blocks.is_sorted_by(|one, other| one < other)
            && emptied.right == Some(right.block)
            && emptied.is_leaf == right.is_leaf
            && left
                .as_ref()
                .is_none_or(|left| left.right == Some(emptied.block));
        if !is_sound {
            return Err(pages.file.damage(emptied.block, DISAGREES));
        }

        let is_last_unused: bool = emptied
            .ends_with_unused_key()
            .map_err(pages.blame(emptied.block))?;
        let mut items: Items = std::mem::take(&mut emptied.items);
        items.split_off(items.count() - usize::from(is_last_unused));
        right.items.iter().for_each(|item: &[u8]| items.push(item));
        right.items = items;
        parent.items.replace(index..index + 1, None);
        if let Some(left) = &mut left {
            left.right = emptied.right;
        }
        self.has_merged_branches |= !emptied.is_leaf;
        let changed: [Option<&Node>; 3] = [Some(&*parent), Some(&right), left.as_ref()];
        self.apply(changed.into_iter().flatten(), &[emptied])
    }

    /// Removes a posting tree that has no rows, once it is shrunk to one page on each level.
    pub fn drop_if_empty(&mut self, key_leaf: BlockNumber, root: BlockNumber) -> Result<(), Error> {
        let mut chain: Vec<Node> = Vec::new();
        while chain.last().is_none_or(|node: &Node| !node.is_leaf) {
            let block: BlockNumber = chain.last().map_or(root, |node: &Node| node.child(0));
            let summary: Summary = self.summary(block, Structure::PostingTree)?;
            if summary.items != u16::from(!summary.is_leaf) || chain.len() == POSTING_LEVELS_MAX {
                return Ok(());
            }
            chain.push(self.pages.read(block, Structure::PostingTree)?);
        }

        let mut leaf: Node = self.pages.read(key_leaf, Structure::KeyTree)?;
        let leads_to_root = |tuple: &[u8]| {
            tuple::divide(tuple).is_ok_and(|(_, postings)| postings == Postings::Tree(root))
        };
        let index: usize = (leaf.items.iter().position(leads_to_root))
            .ok_or_else(|| self.pages.file.damage(key_leaf, DISAGREES))?;
        let mut unused: Vec<u8> = leaf.items.get(index).to_vec();
        tuple::end_with_list(&mut unused, &[]);
        let is_bound: bool = index + 1 == leaf.items.count();
        (leaf.items).replace(index..index + 1, is_bound.then_some(&unused));
        self.apply([&leaf], &chain)
    }

    fn apply<'n>(
        &mut self,
        changed: impl IntoIterator<Item = &'n Node>,
        deleted: &[Node],
    ) -> Result<(), Error> {
        let mut drafts: Vec<Draft<'a>> = Vec::new();
        for node in changed {
            drafts.push(self.pages.rewrite(node)?);
            self.summaries
                .record(node)
                .map_err(self.pages.blame(node.block))?;
        }
        for node in deleted {
            drafts.push(self.pages.retire(node)?);
            self.summaries.remove(node.block);
        }
        self.pages.apply(drafts)
    }
}
