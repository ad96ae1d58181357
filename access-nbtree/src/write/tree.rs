//! The writer's view of a tree: finding a key's leaf, and getting pages to change.

use std::cell::Cell;
use std::ops::Range;

use access_common::write::{FreeSpaceMap, IndexValues, WriteContext};
use access_common::{Error, RelationFile, VisitError, revise};
use smallvec::SmallVec;
use storage_bufmgr::Draft;
use storage_page::{BlockNumber, Page, PageError, TupleId};

use super::find::{LatestRoot, LeafPlace, find_rows, prefetch_leaf};
use super::key::{Columns, Key, Span};
use crate::page::{BROKEN_LINK, METAPAGE, Metadata, Node, Role, Special, VERSION};

/// An index during one operation of the writer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tree<'a> {
    pub file: &'a RelationFile,
    pub free_space: &'a FreeSpaceMap,
    pub columns: &'a Columns,
    pub hints: &'a Hints,
    pub context: WriteContext<'a>,
}

/// What earlier operations have seen. It may be stale, and is verified when it is used.
#[derive(Debug, Default)]
pub(super) struct Hints {
    root: LatestRoot,
    /// Where the latest search for a key ended. An entry with that key often comes next.
    pub place: Cell<Option<LeafPlace>>,
}

/// Where on an internal page a descent went down.
#[derive(Clone, Copy, Debug)]
pub(super) struct Downlink {
    pub block: BlockNumber,
    pub index: usize,
}

/// The way from the root to a leaf.
#[derive(Debug)]
pub(super) struct Path {
    /// From the root down.
    pub downlinks: SmallVec<[Downlink; 8]>,
    pub leaf: BlockNumber,
}

impl<'a> Tree<'a> {
    pub fn metadata(self) -> Result<Metadata, Error> {
        let metadata: Metadata = Metadata::read_as(self.context.writer.owner(), self.file)?;
        match metadata.btm_version {
            VERSION => Ok(metadata),
            _ => Err((self.file).damage(METAPAGE, "only a B-tree of version 4 can be changed")),
        }
    }

    /// The way to the leaf where `key` belongs, unless the tree has no root yet.
    pub fn descend(self, key: Key<'_>) -> Result<Option<Path>, Error> {
        let metadata: Metadata = self.metadata()?;
        let Some(mut block) = metadata.root() else {
            return Ok(None);
        };
        let mut downlinks: SmallVec<[Downlink; 8]> = SmallVec::new();
        let mut span = Span::default();
        // A page has one level, so this cannot go round in a circle.
        for level in (1..=metadata.btm_level).rev() {
            let (index, child) = self.inspect(block, |page: &Page| {
                let node: Node<'_> = Node::parse_on_level(page, level)?;
                let with_keys: Range<usize> = node.entries().start + 1..node.entries().end;
                let too_far: usize = self
                    .columns
                    .first_not_below(node, with_keys, key, &mut span)?;
                Ok((too_far - 1, node.tuple(too_far - 1)?.child()))
            })?;
            downlinks.push(Downlink { block, index });
            block = child;
        }
        prefetch_leaf(self.file, self.context.writer.owner(), block, span);
        Ok(Some(Path {
            downlinks,
            leaf: block,
        }))
    }

    /// The first of `indexes` whose tuple is not less than `key`, or else their end.
    #[inline]
    pub fn first_not_below(
        self,
        node: Node<'_>,
        indexes: Range<usize>,
        key: Key<'_>,
    ) -> Result<usize, PageError> {
        self.columns
            .first_not_below(node, indexes, key, &mut Span::default())
    }

    /// Appends the rows of all entries with these values.
    pub fn find_rows(self, values: &IndexValues<'_>, out: &mut Vec<TupleId>) -> Result<(), Error> {
        let (tree, owner) = ((self.file, &self.hints.root), self.context.writer.owner());
        self.hints
            .place
            .set(find_rows(tree, self.columns, owner, values, out)?);
        Ok(())
    }

    #[inline]
    pub fn inspect<T>(
        self,
        block: BlockNumber,
        look: impl FnOnce(&Page) -> Result<T, VisitError>,
    ) -> Result<T, Error> {
        self.file.inspect(self.context.writer.owner(), block, look)
    }

    /// A draft of a page that a link leads to.
    pub fn edit(self, block: BlockNumber) -> Result<Draft<'a>, Error> {
        if block.0 >= self.file.block_count() {
            return Err(self.broken_link(block));
        }
        Ok(self.context.writer.edit(self.file.file(), block)?)
    }

    pub fn edit_metapage(self, metadata: Metadata) -> Result<Draft<'a>, Error> {
        let mut draft: Draft<'a> = self.edit(METAPAGE)?;
        metadata.write(&mut draft);
        Ok(draft)
    }

    /// A draft of a node on `level`, in which the link that `choose` picks leads to `new`, not `old`.
    pub fn relink(
        self,
        block: BlockNumber,
        level: u32,
        choose: fn(&mut Special) -> &mut u32,
        (old, new): (BlockNumber, u32),
    ) -> Result<Draft<'a>, Error> {
        let mut draft: Draft<'a> = self.edit(block)?;
        revise(&mut draft, |page: &mut Page| {
            let node: Node<'_> = Node::parse(page)?;
            let mut special: Special = node.special();
            let replaced: u32 = std::mem::replace(choose(&mut special), new);
            if replaced != old.0 || node.level() != level || node.role() == Role::Deleted {
                return Err(BROKEN_LINK.into());
            }
            page.set_special(special);
            Ok(())
        })?;
        Ok(draft)
    }

    /// A blank draft of a page that no link leads to, not even one that a reader holds.
    pub fn allocate(self) -> Result<Draft<'a>, Error> {
        let is_reusable = |node: Node<'_>| {
            let stamp_is_past: bool =
                (node.deleted_by()).is_some_and(|by| self.context.is_past(by));
            stamp_is_past || node.role() == Role::New
        };
        // Only a sweep of the whole file would find a page again that the map had forgotten.
        let is_too_new = |page: &Page| {
            Node::parse(page)
                .ok()
                .and_then(Node::deleted_by)
                .is_some_and(|by| !self.context.is_past(by))
        };
        (self.free_space).allocate(
            self.context.writer,
            self.file.file(),
            is_too_new,
            |page: &Page| Ok(Node::parse(page).is_ok_and(is_reusable)),
        )
    }

    /// Applies one step. Damaged links can lead to the same page in two roles.
    pub fn apply(self, drafts: Vec<Draft<'a>>) -> Result<(), Error> {
        for (position, draft) in drafts.iter().enumerate() {
            if (drafts[..position].iter()).any(|other| other.block() == draft.block()) {
                return Err(self.broken_link(draft.block()));
            }
        }
        Ok(self.context.writer.apply(drafts)?)
    }

    #[cold]
    pub fn broken_link(self, block: BlockNumber) -> Error {
        self.file.file().damage(block, BROKEN_LINK).into()
    }
}
