//! Splitting a page.
//!
//! One step changes the page, its new right half, its old right neighbour, its parent and perhaps the
//! metapage. A parent that has no room for the new downlink is split first, in the same way. The root
//! has no parent, and gets a new one.
//!
//! The price shows in one corner. Where equal keys have the very largest size, an internal page holds
//! only two downlinks, and rows that arrive in falling order then make the tree deep.

use access_common::{Error, revise};
use storage_bufmgr::Draft;
use storage_page::{BlockNumber, Page, PageError};

use super::split_point::{self, Arrival};
use super::tree::{Downlink, Path, Tree};
use crate::form::{PIVOT_BYTES_MAX, bare_pivot, set_child};
use crate::page::{BROKEN_LINK, Metadata, Node, ROOT, Special};
use crate::tuple::BtreeTuple;

/// A split that has been decided on.
#[derive(Debug)]
struct Plan {
    block: BlockNumber,
    level: u32,
    first_right: usize,
    /// The left half's high key, and the right half's downlink.
    pivot: Vec<u8>,
}

impl<'a> Tree<'a> {
    /// Splits the leaf of `path`, or else the ancestor that has to split before it can.
    pub fn split(self, path: &Path, arrival: Arrival<'_>) -> Result<(), Error> {
        let mut plan: Plan = self.plan(path.leaf, 0, arrival)?;
        for &parent in path.downlinks.iter().rev() {
            if self.inspect(parent.block, |page| Ok(page.has_room_for(plan.pivot.len())))? {
                return self.carry_out(plan, Some(parent));
            }
            let arrival: Arrival<'_> = Arrival {
                index: parent.index + 1,
                tuple: &plan.pivot,
            };
            plan = self.plan(parent.block, plan.level + 1, arrival)?;
        }
        self.carry_out(plan, None)
    }

    fn plan(self, block: BlockNumber, level: u32, arrival: Arrival<'_>) -> Result<Plan, Error> {
        self.inspect(block, |page: &Page| {
            let node: Node<'_> = Node::parse_on_level(page, level)?;
            let first_right: usize = split_point::choose(self.columns, node, arrival)?;
            let right: BtreeTuple<'_> = node.tuple(first_right)?;
            let pivot: Vec<u8> = match level {
                0 => (self.columns).separator(node.tuple(first_right - 1)?, right)?,
                _ => right.bytes().to_vec(),
            };
            if pivot.len() > PIVOT_BYTES_MAX {
                return Err(PageError::Content("a key is larger than a B-tree allows").into());
            }
            Ok(Plan {
                block,
                level,
                first_right,
                pivot,
            })
        })
    }

    fn carry_out(self, mut plan: Plan, parent: Option<Downlink>) -> Result<(), Error> {
        // Allocating takes steps of its own, so it comes before the other pages are pinned.
        let mut right: Draft<'a> = self.allocate()?;
        let mut above: Draft<'a> = match parent {
            Some(parent) => self.edit(parent.block)?,
            None => self.allocate()?,
        };
        let mut left: Draft<'a> = self.edit(plan.block)?;
        let (right_block, above_block) = (right.block(), above.block());
        let neighbour: Option<BlockNumber> = revise(&mut left, |page: &mut Page| {
            if parent.is_none() && Node::parse(page)?.next().is_some() {
                return Err(BROKEN_LINK.into());
            }
            Ok(share_out(&plan, page, &mut right, right_block)?)
        })?;

        set_child(&mut plan.pivot, right_block);
        revise(&mut above, |page: &mut Page| {
            if let Some(parent) = parent {
                return Ok(page.insert_item(parent.index + 1, &plan.pivot)?);
            }
            page.format(Special::on_level(plan.level + 1).with_flags(ROOT));
            page.push_item(&bare_pivot(plan.block))?;
            Ok(page.push_item(&plan.pivot)?)
        })?;

        let mut drafts: Vec<Draft<'a>> = vec![left, right, above];
        if let Some(neighbour) = neighbour {
            let change: (BlockNumber, u32) = (plan.block, right_block.0);
            drafts.push(self.relink(neighbour, plan.level, |to| &mut to.btpo_prev, change)?);
        }
        let metadata: Metadata = self.metadata()?;
        if parent.is_none() {
            drafts.push(self.edit_metapage(metadata.with_root(above_block, plan.level + 1))?);
        } else if metadata.btm_fastroot == plan.block.0 {
            drafts.push(self.edit_metapage(metadata.with_fast_root(above_block, plan.level + 1))?);
        }
        self.apply(drafts)
    }
}

/// Moves the upper part of `left` to `right`, and returns the neighbour that comes after both.
fn share_out(
    plan: &Plan,
    left: &mut Page,
    right: &mut Page,
    right_block: BlockNumber,
) -> Result<Option<BlockNumber>, PageError> {
    let old: Page = *left;
    let node: Node<'_> = Node::parse(&old)?;
    left.format(Special {
        btpo_prev: node.special().btpo_prev,
        btpo_next: right_block.0,
        ..Special::on_level(plan.level)
    });
    left.push_item(&plan.pivot)?;
    for index in node.first_entry()..plan.first_right {
        left.push_item(node.tuple(index)?.bytes())?;
    }

    right.format(Special {
        btpo_prev: plan.block.0,
        btpo_next: node.special().btpo_next,
        ..Special::on_level(plan.level)
    });
    if let Some(high_key) = node.high_key()? {
        right.push_item(high_key.bytes())?;
    }
    for index in plan.first_right..node.entries().end {
        let tuple: BtreeTuple<'_> = node.tuple(index)?;
        match plan.level > 0 && index == plan.first_right {
            true => right.push_item(&bare_pivot(tuple.child()))?,
            false => right.push_item(tuple.bytes())?,
        }
    }
    Ok(node.next())
}
