//! Removing dead rows, in one pass over the file.
//!
//! A leaf of either tree says all that is needed, and nothing splits while the one writer vacuums. So
//! the pass need not follow links, and can stream the pages in physical order. Leaves only shrink here:
//! the distance over a removed row is never longer than the two that it replaces.

use access_common::write::DeadRows;
use access_common::{Error, inspect};
use storage_page::{BlockRange, Page, PageError};
use storage_readstream::{BlockReader, StreamSettings};

use super::items::Items;
use super::node::Node;
use super::pages::Pages;
use super::tuple::{self, Postings};
use crate::page::{KEY_TREE_ROOT, Special, Structure};
use crate::posting::{self, MALFORMED, Row};

/// Removes the entries for `dead` from the trees, and counts them.
pub(super) fn remove_rows(pages: Pages<'_>, dead: &DeadRows) -> Result<u64, Error> {
    let mut sieve: Sieve<'_> = Sieve {
        dead,
        rows: Vec::new(),
        are_dead: Vec::new(),
        tuple: Vec::new(),
        kept: Items::default(),
        removed: 0,
    };
    let blocks: BlockRange = pages.file.blocks_from(KEY_TREE_ROOT.0);
    let mut reader: BlockReader<'_, BlockRange> =
        (pages.file).reader(pages.writer().owner(), blocks, StreamSettings::full_scan);
    while let Some((pin, ())) = reader.next_block()? {
        let leaf: Option<Node> = inspect(&pin, |page: &Page| {
            Ok(match Special::of_page_in_use(page)? {
                Some((structure, special)) if special.is_leaf() => {
                    Some(Node::read(pin.block(), page, structure)?)
                }
                _ => None,
            })
        })?;
        if let Some(mut leaf) = leaf
            && sieve.sift(&mut leaf).map_err(pages.blame(leaf.block))?
        {
            pages.apply([pages.fill(pages.writer().edit_streamed(pin), &leaf)?])?;
        }
    }
    Ok(sieve.removed)
}

struct Sieve<'a> {
    dead: &'a DeadRows,
    rows: Vec<Row>,
    are_dead: Vec<bool>,
    tuple: Vec<u8>,
    kept: Items,
    removed: u64,
}

impl Sieve<'_> {
    /// Returns whether the leaf has changed.
    fn sift(&mut self, leaf: &mut Node) -> Result<bool, PageError> {
        let removed_before: u64 = self.removed;
        self.kept.clear();
        for (index, item) in leaf.items.iter().enumerate() {
            match leaf.structure {
                Structure::PostingTree => self.sift_segment(item)?,
                _ => self.sift_tuple(item, index + 1 == leaf.items.count())?,
            }
        }
        std::mem::swap(&mut leaf.items, &mut self.kept);
        Ok(self.removed != removed_before || leaf.items.count() != self.kept.count())
    }

    fn sift_segment(&mut self, segment: &[u8]) -> Result<(), PageError> {
        match self.survivors(segment)? {
            None => self.kept.push(segment),
            Some(0) => {}
            Some(count) => {
                let rows: &[Row] = &self.rows[..count];
                let encode = |out: &mut Vec<u8>| posting::encode_segment(rows, segment.len(), out);
                if self.kept.push_with(encode) != count {
                    return Err(MALFORMED);
                }
            }
        }
        Ok(())
    }

    /// A key without rows goes too, unless it is the page's bound.
    fn sift_tuple(&mut self, tuple: &[u8], is_bound: bool) -> Result<(), PageError> {
        let (start, postings) = tuple::divide(tuple)?;
        let survivors: Option<usize> = match postings {
            Postings::None => Some(0),
            Postings::List(list) => self.survivors(list)?,
            Postings::Tree(_) => None,
        };
        match survivors {
            None => self.kept.push(tuple),
            Some(0) if !is_bound => {}
            Some(count) => {
                start.clone_into(&mut self.tuple);
                if !tuple::end_with_list(&mut self.tuple, &self.rows[..count]) {
                    return Err(MALFORMED);
                }
                self.kept.push(&self.tuple);
            }
        }
        Ok(())
    }

    /// Puts a segment's live rows in `self.rows`, and counts them, unless all are alive.
    fn survivors(&mut self, segment: &[u8]) -> Result<Option<usize>, PageError> {
        self.rows.clear();
        posting::decode_segment(segment, |row: Row| self.rows.push(row))?;
        // In a large table each lookup misses the cache. In a loop of their own, the misses overlap.
        let is_dead = |&row: &Row| self.dead.contains(posting::tuple_id(row));
        self.are_dead.clear();
        self.are_dead.extend(self.rows.iter().map(is_dead));

        // Which rows are dead cannot be predicted, so nothing branches on it.
        let (rows, mut alive): (&mut [Row], usize) = (&mut self.rows, 0);
        for (index, &is_dead) in self.are_dead.iter().enumerate() {
            rows[alive] = rows[index];
            alive += usize::from(!is_dead);
        }
        self.removed += (rows.len() - alive) as u64;
        Ok((alive != rows.len()).then_some(alive))
    }
}
