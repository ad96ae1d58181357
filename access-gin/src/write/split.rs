//! Descending either tree, and storing a leaf that may have outgrown its page.
//!
//! A split changes the page, its new right half and its parent in one step. A parent that has no room
//! for the new downlink is split first, in a step of its own. So a page is never left without a
//! downlink, however deep the tree. A root keeps its block, and gets two new children.

use access_common::{Error, partition_point};
use storage_bufmgr::Draft;
use storage_page::{BlockNumber, PageError};

use super::node::Node;
use super::pages::Pages;
use crate::page::Structure;

/// No healthy tree is this deep, since a split leaves two downlinks on each side.
pub(super) const DEPTH_MAX: usize = 64;

pub(super) const TOO_DEEP: &str = "the links that lead to it go round in a circle";

/// A branch, and which of its downlinks was followed.
#[derive(Debug)]
struct Step {
    node: Node,
    index: usize,
}

/// A leaf to change, with the way to it. Nothing else may change its tree until it is stored.
#[derive(Debug)]
pub(super) struct OpenLeaf<'a> {
    pages: Pages<'a>,
    path: Vec<Step>,
    pub node: Node,
    /// Whether the additions came after all that the tree held. More are then likely to, so a split
    /// leaves the left half full.
    pub is_appending: bool,
}

impl<'a> OpenLeaf<'a> {
    /// Descends to the leaf for some value. `is_before` says whether a downlink's bound is less.
    pub fn find(
        pages: Pages<'a>,
        root: BlockNumber,
        structure: Structure,
        is_before: impl Fn(&Node, usize) -> Result<bool, PageError>,
    ) -> Result<Self, Error> {
        let mut path: Vec<Step> = Vec::new();
        let mut node: Node = pages.read(root, structure)?;
        while !node.is_leaf {
            let index: usize =
                partition_point(0..node.items.count() - 1, |index| is_before(&node, index))
                    .map_err(pages.blame(node.block))?;
            let child: BlockNumber = node.child(index);
            if path.len() == DEPTH_MAX {
                return Err(pages.file.damage(child, TOO_DEEP));
            }
            path.push(Step { node, index });
            node = pages.read(child, structure)?;
        }
        Ok(Self {
            pages,
            path,
            node,
            is_appending: false,
        })
    }

    /// Writes the leaf back, in one step with `companion`. It must fit two pages.
    pub fn store(mut self, companion: Option<Draft<'a>>) -> Result<(), Error> {
        let (pages, node) = (self.pages, &self.node);
        if node.fits(0) {
            return pages.apply([pages.rewrite(node)?].into_iter().chain(companion));
        }
        let at: Option<usize> = match self.is_appending {
            true => (1..node.items.count()).rfind(|&at| node.used_before(at) <= node.capacity()),
            false => middle(node, 0, 0),
        };
        split(pages, &mut self.path, self.node, at, companion)?;
        Ok(())
    }
}

/// Where to divide `node` most evenly, if `extra` bytes are about to join the item at `index`.
fn middle(node: &Node, index: usize, extra: usize) -> Option<usize> {
    (1..node.items.count()).min_by_key(|&at: &usize| {
        let left: usize = node.used_before(at) + if index < at { extra } else { 0 };
        left.max(node.used() + extra - left)
    })
}

/// Splits `left` before the item `at`, and returns the halves. `path` then leads to the left one.
fn split<'a>(
    pages: Pages<'a>,
    path: &mut Vec<Step>,
    mut left: Node,
    at: Option<usize>,
    companion: Option<Draft<'a>>,
) -> Result<(Node, Node), Error> {
    let blame = pages.blame(left.block);
    let at: usize =
        at.ok_or_else(|| blame(PageError::Content("it is full, yet cannot be split")))?;
    let mut right: Node = Node {
        items: left.items.split_off(at),
        ..left
    };
    left.close().map_err(&blame)?;
    let downlink_bytes: usize = left.downlink().map_err(&blame)?.len() + left.item_overhead();

    let (mut parent, left_draft): (Step, Draft<'a>) = match path.pop() {
        Some(step) => (
            make_room(pages, path, step, downlink_bytes)?,
            pages.edit(left.block)?,
        ),
        None => {
            let mut node: Node = Node::new(left.block, left.structure, false);
            node.items.push(&right.downlink().map_err(&blame)?);
            (Step { node, index: 0 }, pages.allocate()?)
        }
    };
    let right_draft: Draft<'a> = pages.allocate()?;
    (left.block, right.block) = (left_draft.block(), right_draft.block());
    left.right = Some(right.block);

    // The old downlink has the bound of the right half.
    let Step { node, index } = &mut parent;
    node.set_child(*index, right.block);
    (node.items).replace(*index..*index, Some(&left.downlink().map_err(&blame)?));
    let drafts: [Draft<'a>; 3] = [
        pages.fill(left_draft, &left)?,
        pages.fill(right_draft, &right)?,
        pages.rewrite(node)?,
    ];
    pages.apply(drafts.into_iter().chain(companion))?;
    path.push(parent);
    Ok((left, right))
}

/// Returns `step` once its branch has room for `bytes` more. `path` leads to it, before and after.
fn make_room(
    pages: Pages<'_>,
    path: &mut Vec<Step>,
    step: Step,
    bytes: usize,
) -> Result<Step, Error> {
    if step.node.fits(bytes) {
        return Ok(step);
    }
    let at: Option<usize> = middle(&step.node, step.index, bytes);
    let (left, right) = split(pages, path, step.node, at, None)?;
    let Some(index) = step.index.checked_sub(left.items.count()) else {
        return Ok(Step {
            node: left,
            index: step.index,
        });
    };
    path.last_mut().expect("a split leaves a parent").index += 1;
    Ok(Step { node: right, index })
}
