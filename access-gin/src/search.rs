//! Searching a GIN index for arrays with given elements.
//!
//! Beside a writer, entries move in two ways only: from the pending list into the trees, and to the
//! right within a tree. A search reads the list first and the trees from left to right, so it may meet
//! an entry twice but cannot miss one.

use std::ops::Range;

use access_common::{
    Error, IndexTuple, KeyColumn, RelationFile, TidBitmap, Walk, inspect, partition_point,
};
use storage_page::{BlockNumber, Page, PageError, TupleId};
use storage_readstream::ResourceOwner;
use types::Type;

use crate::entry::{self, KeyComparer};
use crate::page::{KEY_TREE_ROOT, Metadata, Special, Structure};
use crate::{pending, posting};

/// How many of the elements searched for an array must have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ArrayMatch {
    /// Every one: `@>`.
    All,
    /// At least one: `&&`.
    Any,
}

/// A GIN index on array columns that can be searched.
#[derive(Clone, Debug)]
pub struct GinIndex {
    file: RelationFile,
    columns: Vec<KeyColumn>,
}

impl GinIndex {
    /// Checks the metapage. `columns` describe the arrays' elements.
    pub fn open(file: RelationFile, columns: Vec<KeyColumn>) -> Result<Self, Error> {
        Metadata::read(&file)?;
        Ok(Self { file, columns })
    }

    /// The rows whose array in `column` may match `elements`, which are datums of `element_type`. With no
    /// elements it finds no rows. Each bitmap that it needs gets `memory_bytes`.
    ///
    /// A row in the pending list is returned if it has any of the elements, so rows need testing again.
    ///
    /// # Panics
    ///
    /// If the index was not opened with such a column.
    pub fn search(
        &self,
        owner: &ResourceOwner,
        column: usize,
        element_type: &Type,
        elements: &[&[u8]],
        wanted: ArrayMatch,
        memory_bytes: usize,
    ) -> Result<TidBitmap, Error> {
        let mut comparer: KeyComparer<'_> = KeyComparer::new(&self.columns, column, element_type);
        let pending: TidBitmap = self.pending_rows(owner, &mut comparer, elements, memory_bytes)?;
        let mut rows: TidBitmap = TidBitmap::new(memory_bytes);
        for (position, key) in elements.iter().enumerate() {
            if wanted == ArrayMatch::Any || position == 0 {
                self.add_rows_of_key(owner, &mut comparer, key, &mut rows)?;
            } else {
                let mut rows_of_key: TidBitmap = TidBitmap::new(memory_bytes);
                self.add_rows_of_key(owner, &mut comparer, key, &mut rows_of_key)?;
                rows.intersect(&rows_of_key);
            }
        }
        rows.union(pending);
        Ok(rows)
    }

    /// The rows in the pending list that have any of `elements`.
    fn pending_rows(
        &self,
        owner: &ResourceOwner,
        comparer: &mut KeyComparer<'_>,
        elements: &[&[u8]],
        memory_bytes: usize,
    ) -> Result<TidBitmap, Error> {
        let mut rows: TidBitmap = TidBitmap::new(memory_bytes);
        pending::visit_tuples(&self.file, owner, |tuple: IndexTuple<'_>| {
            for key in elements {
                if comparer.compare(tuple, key)?.is_eq() {
                    rows.add(&[tuple.tuple_id()]);
                }
            }
            Ok(())
        })?;
        Ok(rows)
    }

    fn add_rows_of_key(
        &self,
        owner: &ResourceOwner,
        comparer: &mut KeyComparer<'_>,
        key: &[u8],
        rows: &mut TidBitmap,
    ) -> Result<(), Error> {
        let mut posting_tree: Option<BlockNumber> = None;
        self.walk(
            owner,
            Some(KEY_TREE_ROOT),
            Structure::KeyTree,
            rows,
            |page: &Page, found: &mut Vec<TupleId>| {
                match find_key(page, comparer, key)? {
                    Step::Go(next) => return Ok(next),
                    Step::Found(tuple) => posting_tree = entry::read_rows(tuple, found)?,
                }
                Ok(None)
            },
        )?;
        self.walk(
            owner,
            posting_tree,
            Structure::PostingTree,
            rows,
            posting::visit_tree_page,
        )
    }

    /// Follows links from `start`. Each visit gives the next page, and TIDs to add to `rows`.
    fn walk(
        &self,
        owner: &ResourceOwner,
        start: Option<BlockNumber>,
        structure: Structure,
        rows: &mut TidBitmap,
        mut visit: impl FnMut(&Page, &mut Vec<TupleId>) -> Result<Option<BlockNumber>, PageError>,
    ) -> Result<(), Error> {
        let mut found: Vec<TupleId> = Vec::new();
        let mut next: Option<BlockNumber> = start;
        let mut walk: Walk<'_> = Walk::new(&self.file, owner);
        while let Some(block) = next {
            next = inspect(&walk.step(block)?, |page: &Page| {
                match Special::of_deleted(page, structure) {
                    // It was merged into its right neighbour after we read the link.
                    Some(special) if !self.file.is_settled() => Ok(special.right()),
                    _ => Ok(visit(page, &mut found)?),
                }
            })?;
            rows.add(&found);
            found.clear();
        }
        Ok(())
    }
}

enum Step<'page> {
    Found(IndexTuple<'page>),
    /// To this page, or nowhere if the key is absent.
    Go(Option<BlockNumber>),
}

/// One step through the key tree. A downlink's key is the greatest in its child, except that the last
/// one of a level has no limit.
fn find_key<'page>(
    page: &'page Page,
    comparer: &mut KeyComparer<'_>,
    key: &[u8],
) -> Result<Step<'page>, PageError> {
    let special: Special = Special::of(page, Structure::KeyTree)?;
    let tuples: Range<usize> = 0..page.line_pointers().len();
    let child = |index: usize| {
        Ok(Step::Go(Some(
            IndexTuple::at(page, index)?.tuple_id().block,
        )))
    };

    // Without the keys' order, the only way is down the left edge and along all the leaves.
    if !comparer.is_ordered() {
        if !special.is_leaf() {
            return child(0);
        }
        for index in tuples {
            if comparer.compare(IndexTuple::at(page, index)?, key)?.is_eq() {
                return Ok(Step::Found(IndexTuple::at(page, index)?));
            }
        }
        return Ok(Step::Go(special.right()));
    }

    let is_unlimited: bool = !special.is_leaf() && special.right().is_none();
    let limited: Range<usize> = 0..tuples.end.saturating_sub(usize::from(is_unlimited));
    let index: usize = partition_point(limited, |index| {
        Ok::<bool, PageError>(comparer.compare(IndexTuple::at(page, index)?, key)?.is_lt())
    })?;
    if index == tuples.end {
        // The page may have split without its parent hearing of it.
        return Ok(Step::Go(special.right()));
    }
    if !special.is_leaf() {
        return child(index);
    }
    let tuple: IndexTuple<'page> = IndexTuple::at(page, index)?;
    Ok(if comparer.compare(tuple, key)?.is_eq() {
        Step::Found(tuple)
    } else {
        Step::Go(None)
    })
}
