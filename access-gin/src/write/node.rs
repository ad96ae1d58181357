//! A page of either tree, taken apart in memory.
//!
//! Seen as a list of items, the key tree and the posting trees are the same B-tree, so they share the
//! code that builds, splits and merges pages.
//!
//! | Items of     | A leaf                 | A branch                                       |
//! |--------------|------------------------|------------------------------------------------|
//! | Key tree     | Tuples: a key and rows | Tuples: a child, in the TID field, and a key   |
//! | Posting tree | Segments               | A child and a TID, in ten bytes                |
//!
//! A downlink holds the greatest value that its child may have, and the last one of a level has no
//! limit. A page of the key tree has no bound of its own, so it must keep its last key.

use access_common::IndexTuple;
use storage_page::{
    BlockNumber, LinePointer, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageError, TupleId,
};

use super::items::Items;
use super::tuple::{self, Postings, TUPLE_BYTES_MAX};
use crate::page::{Special, Structure};
use crate::posting::{self, BOUND_BYTES, MALFORMED, Row};

/// The bytes between a page's header and its special space.
pub(super) const CONTENT_BYTES: usize = PAGE_SIZE - PAGE_HEADER_SIZE - size_of::<Special>();

/// Both kinds of downlink start with the child, in the form that a TID has its block in.
const CHILD_BYTES: usize = 4;
const POSTING_DOWNLINK_BYTES: usize = CHILD_BYTES + TupleId::SIZE;

const EMPTY: PageError = PageError::Content("it is empty, and must not be");
const OVERFULL: PageError = PageError::Content("its items are larger than a page allows");

#[derive(Debug)]
pub(super) struct Node {
    pub block: BlockNumber,
    pub structure: Structure,
    pub is_leaf: bool,
    pub right: Option<BlockNumber>,
    /// In a posting tree, the greatest row that belongs here. Zero on the last page of a level.
    pub bound: Row,
    pub items: Items,
}

impl Node {
    /// An empty node, the last of its level.
    pub fn new(block: BlockNumber, structure: Structure, is_leaf: bool) -> Self {
        Self {
            block,
            structure,
            is_leaf,
            right: None,
            bound: 0,
            items: Items::default(),
        }
    }

    pub fn read(block: BlockNumber, page: &Page, structure: Structure) -> Result<Self, PageError> {
        let special: Special = Special::of(page, structure)?;
        let mut node: Self = Self::new(block, structure, special.is_leaf());
        node.right = special.right();
        match structure {
            Structure::PostingTree => node.read_postings(page, special)?,
            _ => node.read_tuples(page)?,
        }
        match node.items.count() {
            0 if !node.is_leaf => Err(EMPTY),
            _ if !node.fits(0) => Err(OVERFULL),
            _ => Ok(node),
        }
    }

    fn read_tuples(&mut self, page: &Page) -> Result<(), PageError> {
        self.items = Items::for_page(page.line_pointers().len());
        for index in 0..page.line_pointers().len() {
            let tuple: &[u8] = IndexTuple::at(page, index)?.bytes();
            if tuple.len() > TUPLE_BYTES_MAX || !tuple.len().is_multiple_of(8) {
                return Err(PageError::Content("a tuple has an impossible length"));
            }
            self.items.push(tuple);
        }
        Ok(())
    }

    fn read_postings(&mut self, page: &Page, special: Special) -> Result<(), PageError> {
        let (bound, mut rest) =
            (page.lower_part().split_at_checked(BOUND_BYTES)).ok_or(MALFORMED)?;
        self.bound = posting::read_row(bound)?;
        let is_sound: bool = match self.is_leaf {
            true => special.is_compressed(),
            false => rest.len() == usize::from(special.maxoff) * POSTING_DOWNLINK_BYTES,
        };
        if !is_sound {
            return Err(MALFORMED);
        }
        self.items = Items::for_page(special.maxoff.into());
        while !rest.is_empty() {
            let length: usize = match self.is_leaf {
                true => posting::segment_length(rest)?,
                false => POSTING_DOWNLINK_BYTES,
            };
            self.items.push(rest.split_off(..length).ok_or(MALFORMED)?);
        }
        Ok(())
    }

    /// Replaces all of `page`.
    pub fn write(&self, page: &mut Page) -> Result<(), PageError> {
        if !self.fits(0) {
            return Err(OVERFULL);
        }
        let mut special: Special = Special::new(self.structure, self.is_leaf, self.right);
        if self.structure == Structure::KeyTree {
            page.format(special);
            return (self.items.iter()).try_for_each(|tuple: &[u8]| page.push_item(tuple));
        }
        if !self.is_leaf {
            special.maxoff = self.items.count() as u16;
        }
        page.format(special);
        let items: &[u8] = self.items.bytes();
        let content: &mut [u8] = &mut page.bytes_mut()[PAGE_HEADER_SIZE..];
        content[..TupleId::SIZE].copy_from_slice(&posting::tuple_id(self.bound).to_bytes());
        content[BOUND_BYTES..][..items.len()].copy_from_slice(items);
        page.header_mut().pd_lower = (PAGE_HEADER_SIZE + BOUND_BYTES + items.len()) as u16;
        Ok(())
    }

    /// The bytes that the items may take.
    pub fn capacity(&self) -> usize {
        match self.structure {
            Structure::PostingTree => CONTENT_BYTES - BOUND_BYTES,
            _ => CONTENT_BYTES,
        }
    }

    /// What an item takes beyond its own bytes.
    pub fn item_overhead(&self) -> usize {
        match self.structure {
            Structure::PostingTree => 0,
            _ => size_of::<LinePointer>(),
        }
    }

    /// The bytes that the items before `index` take.
    pub fn used_before(&self, index: usize) -> usize {
        self.items.offset(index) + index * self.item_overhead()
    }

    pub fn used(&self) -> usize {
        self.used_before(self.items.count())
    }

    /// Whether its items fit a page, with `more` bytes besides.
    pub fn fits(&self, more: usize) -> bool {
        self.used() + more <= self.capacity()
    }

    /// Whether it is a leaf whose last key is there only as its bound.
    pub fn ends_with_unused_key(&self) -> Result<bool, PageError> {
        match self.items.last() {
            Some(tuple) if self.is_leaf && self.structure == Structure::KeyTree => {
                Ok(tuple::divide(tuple)?.1 == Postings::None)
            }
            _ => Ok(false),
        }
    }

    /// The child of a branch's downlink.
    pub fn child(&self, index: usize) -> BlockNumber {
        let downlink: &[u8] = self.items.get(index);
        TupleId::from_bytes(std::array::from_fn(|byte: usize| downlink[byte])).block
    }

    pub fn set_child(&mut self, index: usize, child: BlockNumber) {
        self.items.get_mut(index)[..CHILD_BYTES]
            .copy_from_slice(&tuple::field(child.0, 0).to_bytes()[..CHILD_BYTES]);
    }

    /// The row in a downlink of a posting tree.
    pub fn child_bound(&self, index: usize) -> Result<Row, PageError> {
        posting::read_row(&self.items.get(index)[CHILD_BYTES..])
    }

    /// Makes its last item its bound, as a page needs when it gets a right neighbour.
    pub fn close(&mut self) -> Result<(), PageError> {
        let last: usize = self.items.count().checked_sub(1).ok_or(EMPTY)?;
        match self.structure {
            Structure::PostingTree if self.is_leaf => {
                posting::decode_segment(self.items.get(last), |row: Row| self.bound = row)?;
            }
            Structure::PostingTree => self.bound = self.child_bound(last)?,
            _ => {}
        }
        Ok(())
    }

    /// The item that leads to it from its parent.
    pub fn downlink(&self) -> Result<Vec<u8>, PageError> {
        let field: TupleId = tuple::field(self.block.0, 0);
        if self.structure == Structure::PostingTree {
            let bound: [u8; TupleId::SIZE] = posting::tuple_id(self.bound).to_bytes();
            return Ok([&field.to_bytes()[..CHILD_BYTES], &bound].concat());
        }
        let last: &[u8] = self.items.last().ok_or(EMPTY)?;
        let mut tuple: Vec<u8> = match self.is_leaf {
            true => tuple::divide(last)?.0.to_vec(),
            false => last.to_vec(),
        };
        tuple::end(&mut tuple, field);
        Ok(tuple)
    }
}
