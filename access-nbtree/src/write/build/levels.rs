//! Filling pages with sorted entries, one open page on each level.
//!
//! A page closes when it is full enough. Its last tuple then moves to the next page, which makes room
//! for the high key, and its downlink goes to the level above.

use access_common::Error;
use access_common::write::NewPages;
use storage_page::{BlockNumber, Page, PageError};

use crate::fill::{Filling, LEAF_FILL};
use crate::form::{Posting, bare_pivot, set_child, view};
use crate::page::{METAPAGE, Metadata, Node, ROOT, Special};
use crate::tuple::BtreeTuple;
use crate::write::key::Columns;
use crate::write::tree::Tree;

/// The page that a level is filling. Its first line pointer is kept for the high key.
struct OpenPage {
    page: Box<Page>,
    block: BlockNumber,
    special: Special,
    /// The pivot that will lead to it.
    downlink: Vec<u8>,
    /// The size of its last tuple's posting list, which a high key would not keep.
    last_list_bytes: usize,
}

impl OpenPage {
    fn new(block: BlockNumber, special: Special, mut downlink: Vec<u8>) -> Result<Self, PageError> {
        let mut page: Box<Page> = Box::new(Page::zeroed());
        page.format(special);
        page.push_item(&[])?;
        set_child(&mut downlink, block);
        Ok(Self {
            page,
            block,
            special,
            downlink,
            last_list_bytes: 0,
        })
    }

    fn is_leaf(&self) -> bool {
        self.special.btpo_level == 0
    }

    /// Whether it has to close before a tuple of this length.
    #[inline]
    fn is_full(&self, length: usize) -> bool {
        let filling: Filling = Filling {
            free_bytes: self.page.free_gap(),
            tuples: self.page.line_pointers().len() - 1,
            last_list_bytes: self.last_list_bytes,
        };
        filling.is_full(length, self.is_leaf().then_some(LEAF_FILL))
    }

    #[inline]
    fn push(&mut self, tuple: &[u8]) -> Result<(), PageError> {
        match !self.is_leaf() && self.page.line_pointers().len() == 1 {
            true => self.page.push_item(&bare_pivot(view(tuple).child())),
            false => self.page.push_item(tuple),
        }
    }

    /// Trades its last tuple for a high key, and returns the page at `block` that takes the tuple.
    fn close(&mut self, columns: &Columns, block: BlockNumber) -> Result<Self, PageError> {
        let node: Node<'_> = Node::parse(&self.page)?;
        let last: usize = node.entries().end - 1;
        let moved: BtreeTuple<'_> = node.tuple(last)?;
        let high_key: Vec<u8> = match self.is_leaf() {
            true => columns.separator(node.tuple(last - 1)?, moved)?,
            false => moved.bytes().to_vec(),
        };
        let special: Special = Special {
            btpo_prev: self.block.0,
            ..self.special
        };
        let mut next: Self = Self::new(block, special, high_key.clone())?;
        next.push(moved.bytes())?;

        // The last tuple borders on the free space, so nothing else has to move.
        let moved_length: u16 = moved.bytes().len() as u16;
        self.page.item_mut(last)?.fill(0);
        self.page.truncate_line_pointers(last);
        self.page.header_mut().pd_upper += moved_length;
        self.page.put_item(0, &high_key)?;
        self.special.btpo_next = block.0;
        self.page.set_special(self.special);
        Ok(next)
    }
}

/// A tree that is growing at its right edge.
pub(super) struct Levels<'a> {
    tree: Tree<'a>,
    pages: NewPages<'a>,
    /// From the leaves up.
    open: Vec<OpenPage>,
    last_block: BlockNumber,
}

impl<'a> Levels<'a> {
    pub fn new(tree: Tree<'a>) -> Self {
        Self {
            tree,
            pages: NewPages::new(tree.context.writer, tree.file),
            open: Vec::new(),
            last_block: METAPAGE,
        }
    }

    /// Finishes `posting`, and adds it after all entries so far.
    #[inline]
    pub fn add_entry(&mut self, posting: &mut Posting) -> Result<(), Error> {
        let key_length: usize = posting.key().len();
        if let Some(tuple) = posting.finish() {
            self.add(0, tuple)?;
            self.open[0].last_list_bytes = tuple.len() - key_length;
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, level: usize, tuple: &[u8]) -> Result<(), Error> {
        if (self.open.get(level)).is_none_or(|open| open.is_full(tuple.len())) {
            self.open_page(level)?;
        }
        (self.open[level].push(tuple)).map_err(|page_error| self.placed(page_error))
    }

    /// Opens a level's first page, or closes its open one for the next.
    #[cold]
    fn open_page(&mut self, level: usize) -> Result<(), Error> {
        self.last_block = self.last_block.plus(1);
        let block: BlockNumber = self.last_block;
        let Some(open) = self.open.get_mut(level) else {
            let special: Special = Special::on_level(level as u32);
            let first: OpenPage = OpenPage::new(block, special, bare_pivot(block).to_vec())
                .map_err(|page_error| self.placed(page_error))?;
            self.open.push(first);
            return Ok(());
        };
        let next: OpenPage =
            (open.close(self.tree.columns, block)).map_err(|page_error| self.placed(page_error))?;
        let closed: OpenPage = std::mem::replace(&mut self.open[level], next);
        self.pages.put(closed.block, &closed.page)?;
        self.add(level + 1, &closed.downlink)
    }

    /// Writes the rightmost page of each level and the metapage, and logs them all.
    pub fn finish(mut self) -> Result<(), Error> {
        let mut metadata: Metadata = Metadata::new(self.tree.columns.is_equal_image);
        let mut level: usize = 0;
        // A downlink may close the page above, and so add a level.
        while level < self.open.len() {
            let is_root: bool = level + 1 == self.open.len();
            let open: &mut OpenPage = &mut self.open[level];
            let (block, downlink) = (open.block, std::mem::take(&mut open.downlink));
            let mut page: Page = *open.page;
            if is_root {
                page.set_special(open.special.with_flags(ROOT));
                metadata = metadata.with_root(block, level as u32);
            } else {
                self.add(level + 1, &downlink)?;
            }
            // A rightmost page has no high key.
            (page.retain_items(|index| index > 0)).map_err(|page_error| self.placed(page_error))?;
            self.pages.put(block, &page)?;
            level += 1;
        }
        let mut metapage: Page = Page::zeroed();
        metadata.write(&mut metapage);
        self.pages.put(METAPAGE, &metapage)?;
        self.pages.finish()
    }

    #[cold]
    fn placed(&self, page_error: PageError) -> Error {
        self.tree
            .file
            .file()
            .damage(self.last_block, page_error)
            .into()
    }
}
