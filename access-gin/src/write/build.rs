//! Building an index from the bottom up, with full pages.

use access_common::write::{IndexBuilder, IndexValues, NewPages, WriteContext};
use access_common::{Error, RelationFile};
use storage_page::{BlockNumber, Page, PageError, TupleId};

use super::inverter::Inverter;
use super::items::Items;
use super::key::{Key, KeyTypes};
use super::node::Node;
use super::posting_tree;
use super::tuple;
use crate::page::{KEY_TREE_ROOT, METAPAGE, Metadata, Special, Structure};
use crate::posting::{self, Row};

pub(super) struct Builder<'a> {
    types: &'a KeyTypes,
    inverter: Inverter<'a>,
    output: Output<'a>,
}

impl<'a> Builder<'a> {
    pub fn new(context: WriteContext<'a>, file: &'a RelationFile, types: &'a KeyTypes) -> Self {
        let mut metadata: Metadata = Metadata::empty();
        metadata.total_pages = KEY_TREE_ROOT.0 + 1;
        Self {
            types,
            inverter: Inverter::new(context, types),
            output: Output {
                file,
                pages: NewPages::new(context.writer, file),
                page: Page::zeroed(),
                metadata,
            },
        }
    }
}

impl IndexBuilder for Builder<'_> {
    fn add(&mut self, values: &IndexValues<'_>, row: TupleId) -> Result<(), Error> {
        let add = |key: Key<'_>| self.inverter.add(key, posting::row(row));
        (self.types.extract(values, add)).map_err(|refusal| refusal.of_row(row))
    }

    fn finish(self: Box<Self>) -> Result<(), Error> {
        let Self {
            types,
            inverter,
            mut output,
        } = *self;
        let mut keys: RisingTree = RisingTree::new(Structure::KeyTree);
        let mut postings: RisingTree = RisingTree::new(Structure::PostingTree);
        let (mut tuple, mut segments): (Vec<u8>, Items) = Default::default();
        inverter.finish(|key: Key<'_>, rows: &mut Vec<Row>, is_complete: bool| {
            if !is_complete {
                // Rows come in block order, so only the last block can still get more.
                let block = |row: Row| posting::tuple_id(row).block;
                let settled: usize =
                    rows.partition_point(|&row| block(row) < block(rows[rows.len() - 1]));
                postings.add_rows(&rows[..settled], &mut segments, &mut output)?;
                rows.drain(..settled);
                return Ok(());
            }
            types.start_tuple(key, &mut tuple)?;
            if !(postings.is_empty() && tuple::end_with_list(&mut tuple, rows)) {
                postings.add_rows(rows, &mut segments, &mut output)?;
                tuple::end_with_tree(&mut tuple, postings.finish(None, &mut output)?);
            }
            output.metadata.keys += 1;
            keys.add(0, &tuple, &mut output)
        })?;
        keys.finish(Some(KEY_TREE_ROOT), &mut output)?;
        output.finish()
    }
}

/// The file being filled, and the counts for its metapage.
struct Output<'a> {
    file: &'a RelationFile,
    pages: NewPages<'a>,
    page: Page,
    metadata: Metadata,
}

impl Output<'_> {
    fn reserve(&mut self) -> BlockNumber {
        self.metadata.total_pages += 1;
        BlockNumber(self.metadata.total_pages - 1)
    }

    fn put(&mut self, node: &Node) -> Result<(), Error> {
        node.write(&mut self.page).map_err(self.blame(node))?;
        self.metadata.count_page(node.structure);
        self.pages.put(node.block, &self.page)
    }

    fn blame(&self, node: &Node) -> impl Fn(PageError) -> Error {
        let block: BlockNumber = node.block;
        move |page_error: PageError| self.file.file().damage(block, page_error).into()
    }

    fn finish(mut self) -> Result<(), Error> {
        self.page.format(Special::METAPAGE);
        self.page.set_contents(&self.metadata);
        self.pages.put(METAPAGE, &self.page)?;
        self.pages.finish()
    }
}

/// A tree that gets its items in order. It holds the last page of each level, leaves first.
struct RisingTree {
    structure: Structure,
    /// The topmost has no block yet, as it may turn out to be the root.
    levels: Vec<Node>,
}

impl RisingTree {
    fn new(structure: Structure) -> Self {
        Self {
            structure,
            levels: vec![Node::new(BlockNumber::INVALID, structure, true)],
        }
    }

    fn is_empty(&self) -> bool {
        self.levels[0].items.count() == 0
    }

    fn add_rows(
        &mut self,
        rows: &[Row],
        segments: &mut Items,
        output: &mut Output<'_>,
    ) -> Result<(), Error> {
        segments.clear();
        posting_tree::push_segments(segments, rows);
        (segments.iter()).try_for_each(|segment: &[u8]| self.add(0, segment, output))
    }

    fn add(&mut self, level: usize, item: &[u8], output: &mut Output<'_>) -> Result<(), Error> {
        let node: &Node = &self.levels[level];
        if !node.fits(item.len() + node.item_overhead()) {
            self.start_next_page(level, output)?;
        }
        self.levels[level].items.push(item);
        Ok(())
    }

    fn start_next_page(&mut self, level: usize, output: &mut Output<'_>) -> Result<(), Error> {
        if level + 1 == self.levels.len() {
            self.levels[level].block = output.reserve();
            (self.levels).push(Node::new(BlockNumber::INVALID, self.structure, false));
        }
        let next: BlockNumber = output.reserve();
        let node: &mut Node = &mut self.levels[level];
        node.right = Some(next);
        node.close().map_err(output.blame(node))?;
        self.put(level, output)?;
        let node: &mut Node = &mut self.levels[level];
        (node.block, node.right, node.bound) = (next, None, 0);
        node.items.clear();
        Ok(())
    }

    /// Stores a page that is not the root, and tells its parent.
    fn put(&mut self, level: usize, output: &mut Output<'_>) -> Result<(), Error> {
        let node: &Node = &self.levels[level];
        output.put(node)?;
        let downlink: Vec<u8> = node.downlink().map_err(output.blame(node))?;
        self.add(level + 1, &downlink, output)
    }

    /// Stores the rest, with the root at `root` or anywhere. Returns where, and starts a new tree.
    fn finish(
        &mut self,
        root: Option<BlockNumber>,
        output: &mut Output<'_>,
    ) -> Result<BlockNumber, Error> {
        let mut level: usize = 0;
        while level + 1 < self.levels.len() {
            self.put(level, output)?;
            level += 1;
        }
        let root: BlockNumber = root.unwrap_or_else(|| output.reserve());
        self.levels[level].block = root;
        output.put(&self.levels[level])?;
        self.levels.truncate(1);
        self.levels[0].items.clear();
        Ok(root)
    }
}
