//! Finding the entries with one whole key, for the writer and for readers beside it.
//!
//! A reader's link may be stale. Keys only ever move right, so it follows right links until a page covers its key.

use access_common::write::IndexValues;
use access_common::{Error, RelationFile, Walk, inspect};
use storage_page::{BlockNumber, CACHE_LINE_BYTES, PAGE_SIZE, TupleId};
use storage_readstream::ResourceOwner;
use types::Type;

use super::key::{BEFORE_ALL_ROWS, Columns, Key, Span};
use crate::page::{BROKEN_LINK, Metadata, Node, Role};

/// Looks up whole keys in a tree that a [`BtreeWriter`](super::BtreeWriter) made, more quickly than a search.
#[derive(Debug)]
pub struct KeyFinder {
    file: RelationFile,
    columns: Columns,
}

impl KeyFinder {
    /// `descending` has the positions of the columns that are.
    pub fn new(file: RelationFile, types: Vec<Type>, descending: &[usize]) -> Self {
        Self {
            file,
            columns: Columns::new(types, descending),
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
        find_rows(&self.file, &self.columns, owner, values, out)
    }
}

pub(super) fn find_rows(
    file: &RelationFile,
    columns: &Columns,
    owner: &ResourceOwner,
    values: &IndexValues<'_>,
    out: &mut Vec<TupleId>,
) -> Result<(), Error> {
    let key = Key {
        values,
        row: Some(BEFORE_ALL_ROWS),
    };
    let (mut walk, mut next) = (
        Walk::new(file, owner),
        Metadata::read_as(owner, file)?.root(),
    );
    let mut span = Span::default();
    while let Some(block) = next {
        next = inspect(&walk.step(block)?, |page| {
            let node = Node::parse(page)?;
            let entries = node.entries();
            let start = match node.role() {
                Role::Internal => entries.start + 1,
                Role::Leaf => entries.start,
                Role::HalfDead | Role::Deleted if node.next().is_some() => return Ok(node.next()),
                _ => return Err(BROKEN_LINK.into()),
            };
            let first = columns.first_not_below(node, start..entries.end, key, &mut span)?;
            if node.role() == Role::Internal {
                let high_key = node.high_key()?.filter(|_| first == entries.end);
                return Ok(match high_key {
                    Some(high_key) if columns.compare(high_key, key)?.is_lt() => node.next(),
                    _ => Some(node.tuple(first - 1)?.child())
                        .inspect(|&child| prefetch_if_leaf(file, owner, node, child)),
                });
            }
            for index in first..entries.end {
                if columns.compare_values(node.tuple(index)?, values)?.is_ne() {
                    return Ok(None);
                }
                node.tuple(index)?.append_rows(out)?;
            }
            let order = node
                .high_key()?
                .map(|it| columns.compare_values(it, values))
                .transpose()?;
            Ok(node.next().filter(|_| order.is_some_and(|it| it.is_le())))
        })?;
    }
    Ok(())
}

/// Leaves are too many for the processor's caches. A search needs the line pointers of one, and its end.
#[inline]
pub(super) fn prefetch_if_leaf(
    file: &RelationFile,
    owner: &ResourceOwner,
    parent: Node<'_>,
    child: BlockNumber,
) {
    const LINE_POINTER_BYTES_MAX: usize = PAGE_SIZE / 5;
    if parent.level() == 1 {
        let lines = (0..LINE_POINTER_BYTES_MAX).step_by(CACHE_LINE_BYTES);
        owner.prefetch_far(file.file(), child, [PAGE_SIZE - 1].into_iter().chain(lines));
    }
}
