//! Deleting an empty leaf, with the *branch* of ancestors that have no other child.
//!
//! 1. One step *detaches* the branch: its downlink goes, and its keys fall to its right neighbour. The
//!    leaf becomes half-dead, and in place of a high key names the top of the branch.
//! 2. One step for each page, from the top down, *unlinks* it from its neighbours and marks it deleted.
//!    The leaf goes last, so a later vacuum that finds it knows what is left to do.
//!
//! Keys may only move right, where readers look for them, and only within one parent, whose bounds stay
//! as they are. So the last child of a parent stays until it is the only one, and the rightmost page of
//! a level stays for good. The tree never gets lower, but its fast root does.

use access_common::{Error, revise};
use storage_bufmgr::Draft;
use storage_page::{BlockNumber, Page};

use super::key::{Key, Values};
use super::tree::{Downlink, Path, Tree};
use crate::form::{bare_pivot, set_child, view};
use crate::page::{
    BROKEN_LINK, DELETED, HALF_DEAD, HAS_FULL_TRANSACTION, Metadata, Node, Role, Special,
};

impl<'a> Tree<'a> {
    /// Makes `leaf` half-dead if it is an empty leaf that can go, and says whether it did.
    pub fn detach(self, leaf: BlockNumber) -> Result<bool, Error> {
        let Some(path) = self.path_to_empty(leaf)? else {
            return Ok(false);
        };
        let mut top: Option<BlockNumber> = None;
        for &downlink in path.downlinks.iter().rev() {
            let (children, is_last) = self.inspect(downlink.block, |page: &Page| {
                let parent: Node<'_> = Node::parse(page)?;
                let is_last: bool = downlink.index + 1 == parent.entries().end;
                Ok((parent.entries().len(), is_last))
            })?;
            if children > 1 {
                if !is_last {
                    self.apply(vec![self.bypass(downlink)?, self.half_kill(leaf, top)?])?;
                }
                return Ok(!is_last);
            }
            top = Some(downlink.block);
        }
        // The leaf has a right neighbour, so some ancestor should have had a second child.
        Err(self.broken_link(leaf))
    }

    /// The way to `leaf`, if it is an empty leaf and not the rightmost.
    fn path_to_empty(self, leaf: BlockNumber) -> Result<Option<Path>, Error> {
        let high_key: Option<Vec<u8>> = self.inspect(leaf, |page: &Page| {
            let node: Node<'_> = Node::parse(page)?;
            if node.role() != Role::Leaf || !node.entries().is_empty() {
                return Ok(None);
            }
            Ok(node.high_key()?.map(|high_key| high_key.bytes().to_vec()))
        })?;
        let Some(high_key) = high_key.as_deref().map(view) else {
            return Ok(None);
        };
        let placed = |page_error| self.file.file().damage(leaf, page_error);
        let values: Values<'_> = self.columns.values(high_key).map_err(placed)?;
        let key: Key<'_> = Key {
            values: &values,
            row: high_key.first_row().map_err(placed)?,
        };
        match self.descend(key)? {
            Some(path) if path.leaf == leaf => Ok(Some(path)),
            _ => Err(self.broken_link(leaf)),
        }
    }

    /// A draft of a parent in which the child after `downlink` has taken it over.
    fn bypass(self, downlink: Downlink) -> Result<Draft<'a>, Error> {
        let mut parent: Draft<'a> = self.edit(downlink.block)?;
        revise(&mut parent, |page: &mut Page| {
            let heir: BlockNumber = Node::parse(page)?.tuple(downlink.index + 1)?.child();
            set_child(page.item_mut(downlink.index)?, heir);
            Ok(page.retain_items(|index| index != downlink.index + 1)?)
        })?;
        Ok(parent)
    }

    /// A draft of `leaf` as half-dead, under what is left of its branch.
    fn half_kill(self, leaf: BlockNumber, top: Option<BlockNumber>) -> Result<Draft<'a>, Error> {
        let mut draft: Draft<'a> = self.edit(leaf)?;
        revise(&mut draft, |page: &mut Page| {
            page.format(Node::parse(page)?.special().with_flags(HALF_DEAD));
            Ok(page.push_item(&bare_pivot(top.unwrap_or(BlockNumber::INVALID)))?)
        })?;
        Ok(draft)
    }

    /// Deletes a half-dead leaf and its branch, adds them to `free`, and returns the leaf's right
    /// neighbour.
    pub fn unlink_branch(
        self,
        leaf: BlockNumber,
        free: &mut Vec<BlockNumber>,
    ) -> Result<BlockNumber, Error> {
        let (mut top, right) = self.inspect(leaf, |page: &Page| {
            let node: Node<'_> = Node::parse(page)?;
            match (node.role(), node.next()) {
                (Role::HalfDead, Some(right)) if node.entries().is_empty() => {
                    Ok((node.tuple(0)?.child(), right))
                }
                _ => Err(BROKEN_LINK.into()),
            }
        })?;
        // Each round deletes a page, which cannot pass for an internal one again.
        while top != BlockNumber::INVALID {
            let child: BlockNumber = self.inspect(top, |page: &Page| {
                let node: Node<'_> = Node::parse(page)?;
                let child: BlockNumber = node.tuple(node.first_entry())?.child();
                let is_branch: bool = node.role() == Role::Internal
                    && node.entries().len() == 1
                    && (node.level() == 1) == (child == leaf);
                is_branch.then_some(child).ok_or(BROKEN_LINK.into())
            })?;
            let below: Option<BlockNumber> = (child != leaf).then_some(child);
            let mut drafts: Vec<Draft<'a>> = self.unlink(top)?;
            drafts.push(self.half_kill(leaf, below)?);
            self.apply(drafts)?;
            free.push(top);
            top = below.unwrap_or(BlockNumber::INVALID);
        }
        self.apply(self.unlink(leaf)?)?;
        free.push(leaf);
        Ok(right)
    }

    /// The drafts that delete one page. It keeps its own links, for readers that are on their way to it.
    fn unlink(self, block: BlockNumber) -> Result<Vec<Draft<'a>>, Error> {
        let mut target: Draft<'a> = self.edit(block)?;
        let (level, left, right) = revise(&mut target, |page: &mut Page| {
            let node: Node<'_> = Node::parse(page)?;
            let (level, left, right) = (node.level(), node.previous(), node.next());
            let mut special: Special = node.special().with_flags(DELETED | HAS_FULL_TRANSACTION);
            special.btpo_flags &= !HALF_DEAD;
            page.format(special);
            page.set_contents(&self.context.transaction.0);
            Ok((level, left, right.ok_or(BROKEN_LINK)?))
        })?;

        let to_left: (BlockNumber, u32) = (block, left.map_or(0, |left| left.0));
        let mut heir: Draft<'a> = self.relink(right, level, |to| &mut to.btpo_prev, to_left)?;
        let is_last: bool = revise(&mut heir, |page| Ok(Node::parse(page)?.next().is_none()))?;
        let mut drafts: Vec<Draft<'a>> = vec![target, heir];
        if let Some(left) = left {
            drafts.push(self.relink(left, level, |to| &mut to.btpo_next, (block, right.0))?);
        } else if is_last {
            let metadata: Metadata = self.metadata()?;
            drafts.push(self.edit_metapage(metadata.with_fast_root(right, level))?);
        }
        Ok(drafts)
    }
}
