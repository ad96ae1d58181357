//! Visiting every leaf of a B-tree once.

use access_common::{Direction, Error, RelationFile, VisitError, Walk, inspect};
use storage_page::{BlockNumber, Page};
use storage_readstream::{Pin, ResourceOwner, Strategy};

use crate::ahead::LeavesAhead;
use crate::bounds::Bounds;
use crate::page::{BROKEN_LINK, Node, Role};

/// Goes down the left edge from `root`, and then along the leaves' links, reading ahead by their parents.
pub(super) fn in_key_order(
    index: &RelationFile,
    owner: &ResourceOwner,
    root: Option<BlockNumber>,
    mut visit: impl FnMut(BlockNumber, Node<'_>) -> Result<(), VisitError>,
) -> Result<(), Error> {
    let mut walk: Walk<'_> = Walk::new(index, owner);
    let mut ahead: Option<LeavesAhead<'_>> = None;
    let mut next: Option<BlockNumber> = root;
    while let Some(block) = next {
        let pin: Pin<'_> = match ahead.as_mut().and_then(|ahead| ahead.take(block)) {
            Some(pin) => walk.count_step(block).map(|()| pin)?,
            None => {
                ahead = None;
                walk.step(block)?
            }
        };
        let mut is_parent: bool = false;
        next = inspect(&pin, |page: &Page| {
            let node: Node<'_> = Node::parse(page)?;
            match node.role() {
                Role::New => return Err(BROKEN_LINK.into()),
                Role::Deleted | Role::HalfDead => {}
                Role::Leaf => visit(block, node)?,
                Role::Internal => {
                    is_parent = node.level() == 1;
                    return Ok(Some(node.tuple(node.first_entry())?.child()));
                }
            }
            Ok(node.next())
        })?;
        if let Some(first) = next.filter(|_| is_parent) {
            let everything: (Bounds<'_>, Direction) = (Bounds::new(&[], &[]), Direction::Forward);
            let start: (BlockNumber, BlockNumber) = (block, first);
            ahead = Some(LeavesAhead::new(
                index,
                owner,
                everything,
                start,
                Strategy::BulkRead,
            ));
        }
    }
    Ok(())
}

pub(super) fn in_file_order(
    index: &RelationFile,
    owner: &ResourceOwner,
    mut visit: impl FnMut(BlockNumber, Node<'_>) -> Result<(), VisitError>,
) -> Result<(), Error> {
    index.visit_pages(owner, index.blocks_from(1), |block, page: &Page| {
        let node: Node<'_> = Node::parse(page)?;
        match node.role() {
            Role::Leaf => visit(block, node),
            _ => Ok(()),
        }
    })
}
