//! Adding keys and their rows to the key tree. They come in order, so each leaf is written about once.

use std::cmp::Ordering;

use access_common::{Error, partition_point};
use storage_bufmgr::Draft;
use storage_page::{BlockNumber, PageError};

use super::key::{Key, KeyTypes};
use super::node::Node;
use super::pages::Pages;
use super::posting_tree;
use super::split::OpenLeaf;
use super::tuple::{self, Postings};
use crate::page::{KEY_TREE_ROOT, Structure};
use crate::posting::{self, Row};

/// A pass over the key tree from left to right.
#[derive(Debug)]
pub(super) struct KeyInserter<'a> {
    pages: Pages<'a>,
    types: &'a KeyTypes,
    leaf: Option<OpenLeaf<'a>>,
    has_changed_leaf: bool,
    tuple: Vec<u8>,
    /// The rows in the key's posting list, and those with the new ones.
    list: Vec<Row>,
    united: Vec<Row>,
}

/// Where a key is, or belongs, in a leaf.
#[derive(Clone, Copy, Debug)]
struct Place {
    index: usize,
    is_present: bool,
}

impl<'a> KeyInserter<'a> {
    pub fn new(pages: Pages<'a>, types: &'a KeyTypes) -> Self {
        Self {
            pages,
            types,
            leaf: None,
            has_changed_leaf: false,
            tuple: Vec::new(),
            list: Vec::new(),
            united: Vec::new(),
        }
    }

    /// Adds ascending rows to a key that is greater than those before.
    pub fn add(&mut self, key: Key<'_>, rows: &[Row]) -> Result<(), Error> {
        let (mut leaf, Place { index, is_present }) = self.take_leaf_for(key)?;
        let blame = self.pages.blame(leaf.node.block);
        self.list.clear();
        if is_present {
            let (_, postings) = tuple::divide(leaf.node.items.get(index)).map_err(&blame)?;
            match postings {
                Postings::None => {}
                Postings::List(list) => {
                    posting::decode_segment(list, |row: Row| self.list.push(row)).map_err(blame)?;
                }
                Postings::Tree(root) => {
                    self.leaf = Some(leaf);
                    return posting_tree::insert(self.pages, root, rows);
                }
            }
        }

        self.types.start_tuple(key, &mut self.tuple)?;
        self.united.clone_from(&self.list);
        posting_tree::unite(&mut self.united, rows);
        let root: Option<Draft<'a>> = match tuple::end_with_list(&mut self.tuple, &self.united) {
            true => None,
            false => Some(self.move_list_to_tree()?),
        };
        leaf.is_appending = index == leaf.node.items.count();
        (leaf.node.items).replace(index..index + usize::from(is_present), Some(&self.tuple));

        self.has_changed_leaf = root.is_none() && leaf.node.fits(0);
        if self.has_changed_leaf {
            self.leaf = Some(leaf);
            return Ok(());
        }
        let root_block: Option<BlockNumber> = root.as_ref().map(Draft::block);
        leaf.store(root)?;
        root_block.map_or(Ok(()), |root| posting_tree::insert(self.pages, root, rows))
    }

    /// Ends the tuple with a new posting tree of the rows that the key had, and drafts its only page.
    fn move_list_to_tree(&mut self) -> Result<Draft<'a>, Error> {
        let draft: Draft<'a> = self.pages.allocate()?;
        let mut root: Node = Node::new(draft.block(), Structure::PostingTree, true);
        posting_tree::push_segments(&mut root.items, &self.list);
        tuple::end_with_tree(&mut self.tuple, root.block);
        self.pages.fill(draft, &root)
    }

    /// Writes what is not written yet.
    pub fn finish(&mut self) -> Result<(), Error> {
        match self.leaf.take() {
            Some(leaf) if std::mem::take(&mut self.has_changed_leaf) => leaf.store(None),
            _ => Ok(()),
        }
    }

    fn take_leaf_for(&mut self, key: Key<'_>) -> Result<(OpenLeaf<'a>, Place), Error> {
        if let Some(leaf) = self.leaf.take() {
            if let Some(place) = self.locate(&leaf.node, key)? {
                return Ok((leaf, place));
            }
            self.leaf = Some(leaf);
            self.finish()?;
        }
        let is_before = |node: &Node, index: usize| Ok(self.compare(node, index, key)?.is_lt());
        let leaf: OpenLeaf<'a> =
            OpenLeaf::find(self.pages, KEY_TREE_ROOT, Structure::KeyTree, is_before)?;
        match self.locate(&leaf.node, key)? {
            Some(place) => Ok((leaf, place)),
            None => {
                Err((self.pages.file).damage(leaf.node.block, "its parent gives it another bound"))
            }
        }
    }

    /// `None` if the key belongs further right.
    fn locate(&self, leaf: &Node, key: Key<'_>) -> Result<Option<Place>, Error> {
        let blame = self.pages.blame(leaf.block);
        let count: usize = leaf.items.count();
        let compare = |index: usize| self.compare(leaf, index, key).map_err(&blame);
        let index: usize =
            partition_point(0..count, |index| compare(index).map(|order| order.is_lt()))?;
        let is_present: bool = index < count && compare(index)?.is_eq();
        Ok((index < count || leaf.right.is_none()).then_some(Place { index, is_present }))
    }

    #[inline]
    fn compare(&self, node: &Node, index: usize, key: Key<'_>) -> Result<Ordering, PageError> {
        Ok((self.types).compare(self.types.read(node.items.get(index))?, key)?)
    }
}
