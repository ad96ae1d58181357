//! Finding the entries with one whole key, for the writer and for readers beside it.
//!
//! A reader's link may be stale. Keys only ever move right, so it follows right links until a page covers its key.

use std::sync::atomic::{AtomicU32, Ordering};

use access_common::write::IndexValues;
use access_common::{Error, RelationFile, Walk};
use storage_page::{
    BlockNumber, CACHE_LINE_BYTES, LinePointer, PAGE_HEADER_SIZE, PAGE_SIZE, TupleId,
};
use storage_readstream::ResourceOwner;
use types::Type;

use super::key::{BEFORE_ALL_ROWS, Columns, INTEGER_ENTRY_BYTES, Key, Span};
use crate::page::{BROKEN_LINK, Metadata, Node, Role, Special};

/// Looks up whole keys in a tree that a [`BtreeWriter`](super::BtreeWriter) made, more quickly than a search.
#[derive(Debug)]
pub struct KeyFinder {
    file: RelationFile,
    columns: Columns,
    root: LatestRoot,
}

/// Where the root last was, or 0, which spares a look at the metapage. No other page has the root's flag.
#[derive(Debug, Default)]
pub(super) struct LatestRoot(AtomicU32);

/// A leaf, and one of its line pointers.
pub(super) type LeafPlace = (BlockNumber, usize);

impl KeyFinder {
    /// `descending` has the positions of the columns that are.
    pub fn new(file: RelationFile, types: Vec<Type>, descending: &[usize]) -> Self {
        Self {
            file,
            columns: Columns::new(types, descending),
            root: LatestRoot::default(),
        }
    }

    /// Appends the rows of all entries with these values, dead or alive. The caller must hold a snapshot.
    #[inline]
    pub fn find(
        &self,
        owner: &ResourceOwner,
        values: &IndexValues<'_>,
        out: &mut Vec<TupleId>,
    ) -> Result<(), Error> {
        find_rows((&self.file, &self.root), &self.columns, owner, values, out).map(drop)
    }
}

/// Also says where the entries end.
pub(super) fn find_rows(
    (file, root): (&RelationFile, &LatestRoot),
    columns: &Columns,
    owner: &ResourceOwner,
    values: &IndexValues<'_>,
    out: &mut Vec<TupleId>,
) -> Result<Option<LeafPlace>, Error> {
    let known = BlockNumber(root.0.load(Ordering::Relaxed));
    if (1..file.block_count()).contains(&known.0)
        && let Some(end) = find_below(
            (file, Start::Remembered(known)),
            columns,
            owner,
            values,
            out,
        )?
    {
        return Ok(Some(end));
    }
    let Some(block) = Metadata::read_as(owner, file)?.root() else {
        return Ok(None);
    };
    root.0.store(block.0, Ordering::Relaxed);
    find_below((file, Start::Root(block)), columns, owner, values, out)
}

enum Start {
    /// It may be any page by now, so the search gives up unless it still has the root's flag.
    Remembered(BlockNumber),
    Root(BlockNumber),
}

fn find_below(
    (file, start): (&RelationFile, Start),
    columns: &Columns,
    owner: &ResourceOwner,
    values: &IndexValues<'_>,
    out: &mut Vec<TupleId>,
) -> Result<Option<LeafPlace>, Error> {
    let key = Key {
        values,
        row: Some(BEFORE_ALL_ROWS),
    };
    let (mut walk, mut span, mut end) = (Walk::new(file, owner), Span::default(), None);
    let (mut next, mut is_in_tree) = match start {
        Start::Remembered(block) => (Some(block), false),
        Start::Root(block) => (Some(block), true),
    };
    while let Some(block) = next {
        walk.count_step(block)?;
        next = file.inspect(owner, block, |page| {
            let node = Node::parse(page)?;
            is_in_tree |= node.is_root();
            let entries = node.entries();
            let start = match node.role() {
                _ if !is_in_tree => return Ok(None),
                Role::Internal => entries.start + 1,
                Role::Leaf => entries.start,
                Role::HalfDead | Role::Deleted if node.next().is_some() => {
                    return Ok(node.next());
                }
                _ => return Err(BROKEN_LINK.into()),
            };
            let first = columns.first_not_below(node, start..entries.end, key, &mut span)?;
            if node.role() == Role::Internal {
                let high_key = node.high_key()?.filter(|_| first == entries.end);
                if high_key.map_or(Ok(false), |it| {
                    columns.compare(it, key).map(|it| it.is_lt())
                })? {
                    return Ok(node.next());
                }
                let child = node.tuple(first - 1)?.child();
                if node.level() == 1 {
                    prefetch_leaf(file, owner, child, span);
                }
                return Ok(Some(child));
            }
            for index in first..entries.end {
                if columns.compare_values(node.tuple(index)?, values)?.is_ne() {
                    end = Some((block, index));
                    return Ok(None);
                }
                node.tuple(index)?.append_rows(out)?;
            }
            end = Some((block, entries.end));
            let order = node
                .high_key()?
                .map(|it| columns.compare_values(it, values))
                .transpose()?;
            Ok(node.next().filter(|_| order.is_some_and(|it| it.is_le())))
        })?;
    }
    Ok(end)
}

/// Leaves are too many for the processor's caches. A search needs the line pointers of one, and its end. Among
/// consecutive integers it needs only a few of those, and can ask for its entry at once.
#[inline]
pub(super) fn prefetch_leaf(
    file: &RelationFile,
    owner: &ResourceOwner,
    leaf: BlockNumber,
    span: Span,
) {
    const LINE_POINTER_BYTES_MAX: usize = PAGE_SIZE / 5;
    const LINE: usize = CACHE_LINE_BYTES;
    let Some(place) = span.place_among_consecutive() else {
        let lines = (0..LINE_POINTER_BYTES_MAX).step_by(LINE);
        return owner.prefetch_far(file.file(), leaf, [PAGE_SIZE - 1].into_iter().chain(lines));
    };
    // The high key comes first.
    let pointer = PAGE_HEADER_SIZE + (place + 1) * size_of::<LinePointer>();
    let entry = PAGE_SIZE - size_of::<Special>() - (place + 2) * INTEGER_ENTRY_BYTES;
    let [before, after] = [entry + INTEGER_ENTRY_BYTES, entry - INTEGER_ENTRY_BYTES];
    let places = [
        0,
        PAGE_SIZE - 1,
        pointer - 4,
        before,
        after,
        pointer + LINE - 4,
        pointer + 2 * LINE - 4,
    ];
    owner.prefetch(file.file(), leaf, places);
}
