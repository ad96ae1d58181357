//! Checking a B-tree in the order of its file, not of its keys.
//!
//! The few pages above the leaves are walked first, to [plan](Plan) what each page must look like: its
//! level, its neighbours and its bounds. Then every page can be checked by itself, on any thread.

mod links;
mod order;
mod plain;
mod plan;
mod rows;
mod tree;

use std::cmp::Ordering;
use std::sync::atomic::{self, AtomicBool};

use access_common::check::{
    CheckedKey, Coverage, Entry, IndexChecker, Placement, Targets, check_line_pointers,
};
use access_common::{RelationFile, VisitError, inspect};
use storage_page::{BlockNumber, BlockRange, ItemNumber, Page, PageError, TupleId};
use storage_readstream::ResourceOwner;

use crate::page::{HAS_FULL_TRANSACTION, METAPAGE, Metadata, Node, Role, VERSION};
use crate::tuple::BtreeTuple;
use order::Key;
use plan::Plan;
pub(crate) use rows::BtreeKeys;
pub(crate) use tree::BtreeCheck;
use tree::LEVEL_MAX;

impl<'a> BtreeCheck<'a> {
    /// Reads the metapage. Without `keys`, nothing is known of the order.
    pub fn new(file: &'a RelationFile, keys: &'a [CheckedKey]) -> Self {
        let plain = plain::PlainEntries::new(keys);
        let (keys, included) = keys.split_at(keys.partition_point(|key| !key.is_included));
        Self {
            file,
            keys,
            included,
            plain,
            metadata: Metadata::read(file).ok(),
            has_unknown_order: AtomicBool::new(false),
        }
    }

    /// Checks a page that has been written, by itself, and adds what it leads to.
    fn check_alone(
        &self,
        block: BlockNumber,
        page: &Page,
        out: &mut Targets,
    ) -> Result<(), PageError> {
        if block == METAPAGE {
            return check_metapage(page, out);
        }
        let node: Node<'_> = Node::parse(page)?;
        if node.role() == Role::Deleted || is_abandoned(page, node) {
            return Ok(());
        }
        if node.special().btpo_flags & HAS_FULL_TRANSACTION != 0 {
            return Err(PageError::Content(
                "it is in use, but has a flag of deleted pages",
            ));
        }
        out.links
            .extend(node.previous().into_iter().chain(node.next()));
        match (node.role(), node.level()) {
            (Role::HalfDead, 0) if node.entries().is_empty() => return Ok(()),
            (Role::Leaf, 0) => {}
            (Role::Internal, 1..) if !node.entries().is_empty() => {}
            _ => {
                return Err(PageError::Content(
                    "its flags, level and items do not agree",
                ));
            }
        }
        check_line_pointers(page)?;
        self.check_items(node, out)
    }

    fn check_items(&self, node: Node<'_>, out: &mut Targets) -> Result<(), PageError> {
        let (mut previous, mut key): (Key<'_>, Key<'_>) = Default::default();
        let plain = self.plain.as_ref().filter(|_| node.level() == 0);
        let accepted = plain.map_or(0, |plain| plain.accept(node, &mut out.entries));
        let mut has_previous = accepted > 0;
        if has_previous {
            self.read_key(
                node.tuple(node.first_entry() + accepted - 1)?,
                &mut previous,
            )?;
        }
        for index in node.entries().skip(accepted) {
            let item: ItemNumber = ItemNumber::from_index(index);
            let invalid = |problem: &'static str| Err(PageError::Item { item, problem });
            let tuple: BtreeTuple<'_> = node.tuple(index)?;
            if !tuple.0.has_its_length() {
                return invalid("its length is not that of its line pointer");
            }
            if node.level() > 0 {
                if tuple.child() == METAPAGE {
                    return invalid("its downlink leads to the metapage");
                }
                out.links.push(tuple.child());
                // The first downlink has no key.
                if index == node.first_entry() {
                    continue;
                }
            }
            self.read_key(tuple, &mut key)?;
            if !self.has_possible_shape(tuple, node.level() > 0) {
                return invalid(
                    "it does not have the columns or the row that a tuple in its place must",
                );
            }
            let by_columns = if has_previous {
                self.compare_columns(&previous, &key)?
            } else {
                None
            };
            if self
                .break_tie(by_columns, &previous, &key)
                .is_some_and(Ordering::is_ge)
            {
                let problem = "its key is out of order with the one before it";
                return Err(PageError::KeyOrder { item, problem });
            }
            if node.level() == 0 {
                let Some(print) = self.fingerprint(tuple, &key)? else {
                    return invalid("it has bytes that belong to none of its columns");
                };
                let is_killed: bool = node.is_killed(index);
                for (position, &row) in tuple.rows()?.iter().enumerate() {
                    let row: TupleId = TupleId::from_bytes(row);
                    if position > 0 && Some(row) <= key.row {
                        return invalid("its posting list is out of order");
                    }
                    key.row = Some(row);
                    out.entries.push(Entry {
                        row,
                        key: print,
                        is_killed,
                        repeats_key: (position > 0 || by_columns == Some(Ordering::Equal))
                            && self.conflicts(&key, &key),
                    });
                }
            }
            std::mem::swap(&mut previous, &mut key);
            has_previous = true;
        }
        if let Some(high_key) = node.high_key()?.filter(|_| has_previous) {
            self.read_key(high_key, &mut key)?;
            if !high_key.0.has_its_length() || !self.has_possible_shape(high_key, true) {
                return Err(PageError::Content("its high key is malformed"));
            }
            let by_columns = self.compare_columns(&previous, &key)?;
            if self.break_tie(by_columns, &previous, &key) == Some(Ordering::Greater) {
                let item = ItemNumber::from_index(node.entries().end - 1);
                return Err(PageError::KeyOrder {
                    item,
                    problem: "its key is out of order with the page's high key",
                });
            }
            out.ends_within_key =
                by_columns == Some(Ordering::Equal) && self.conflicts(&previous, &key);
        }
        Ok(())
    }

    /// A pivot keeps some of the key's columns, and its row only with all of them.
    #[inline]
    fn has_possible_shape(&self, tuple: BtreeTuple<'_>, is_pivot: bool) -> bool {
        match tuple.kept_columns() {
            _ if self.keys.is_empty()
                || self.metadata.is_none_or(|it| it.btm_version != VERSION) =>
            {
                true
            }
            Some(kept) if is_pivot => {
                kept == self.keys.len()
                    || ((1..self.keys.len()).contains(&kept)
                        && matches!(tuple.first_row(), Ok(None)))
            }
            kept => kept.is_none() && !is_pivot && !tuple.is_posting_with_pivot_flag(),
        }
    }
}

impl IndexChecker for BtreeCheck<'_> {
    fn check_page(
        &self,
        block: BlockNumber,
        page: &Page,
        out: &mut Targets,
    ) -> Result<(), VisitError> {
        Ok(self.check_alone(block, page, out)?)
    }

    fn coverage(&self) -> Coverage {
        match self.has_unknown_order.load(atomic::Ordering::Relaxed) {
            true => Coverage::UnknownOrder,
            false if self.keys.iter().all(|key| key.is_known) => Coverage::Full,
            false => Coverage::UnknownKeys,
        }
    }

    fn placement(
        &self,
        first: BlockNumber,
        memory_bytes: usize,
    ) -> Option<Box<dyn Placement + '_>> {
        Some(Box::new(Planned(self, self.plan(first, memory_bytes))))
    }

    /// The page where a search for a row would end, as far as `values`, the first of its key's columns,
    /// and our knowledge of their order can lead. That is the metapage if the tree has no root.
    fn place_of(&self, values: &[Option<Vec<u8>>], row: TupleId) -> BlockNumber {
        let wanted: Key<'_> = Key::of(values, (values.len() == self.keys.len()).then_some(row));
        let step_down = |page: &Page| {
            let node: Node<'_> = Node::parse(page)?;
            if node.role() != Role::Internal || values.is_empty() {
                return Ok(None);
            }
            let (mut child, mut separator) =
                (node.tuple(node.first_entry())?.child(), Key::default());
            for index in node.entries().skip(1) {
                self.read_key(node.tuple(index)?, &mut separator)?;
                match self.compare(&separator, &wanted)? {
                    Some(Ordering::Less) => child = node.tuple(index)?.child(),
                    Some(_) => break,
                    None => return Ok(None),
                }
            }
            Ok(Some(child))
        };
        let owner: ResourceOwner = ResourceOwner::with_budget(self.file.pool(), "descent", 0);
        let below =
            |&block: &BlockNumber| inspect(&self.file.pin(&owner, block).ok()?, step_down).ok()?;
        let path = std::iter::successors(self.metadata.and_then(Metadata::root), below);
        path.take(LEVEL_MAX as usize).last().unwrap_or(METAPAGE)
    }
}

struct Planned<'a>(&'a BtreeCheck<'a>, Plan);

impl Placement for Planned<'_> {
    fn blocks(&self) -> BlockRange {
        self.1.blocks()
    }

    fn check(
        &self,
        owner: &ResourceOwner,
        block: BlockNumber,
        page: &Page,
    ) -> Result<(), VisitError> {
        Ok(self.0.check_place(&self.1, owner, block, page)?)
    }
}

fn check_metapage(page: &Page, out: &mut Targets) -> Result<(), PageError> {
    let metadata: Metadata = Metadata::parse(page)?;
    if !(2..=VERSION).contains(&metadata.btm_version) {
        return Err(PageError::Content(
            "it has an unknown version of the B-tree format",
        ));
    }
    if metadata.btm_level >= LEVEL_MAX || metadata.btm_fastlevel > metadata.btm_level {
        return Err(PageError::Content(
            "it gives the B-tree's roots impossible levels",
        ));
    }
    if let Some(root) = metadata.root() {
        out.links.extend([root, BlockNumber(metadata.btm_fastroot)]);
    }
    Ok(())
}

/// Whether a page was formatted for a split that then failed.
fn is_abandoned(page: &Page, node: Node<'_>) -> bool {
    page.line_pointers().is_empty()
        && bytemuck::bytes_of(&node.special())
            .iter()
            .all(|&byte| byte == 0)
}
