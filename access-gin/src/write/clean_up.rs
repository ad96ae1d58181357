//! The end of a vacuum: taking stock of every page, shrinking the trees, and releasing what is free.
//!
//! It goes by the pages alone, and so also finishes whatever an earlier vacuum or insert left undone.

use access_common::Error;
use storage_page::{BlockNumber, BlockRange, Page, PageError};

use super::node::Node;
use super::pages::Pages;
use super::shrink::{PageSummaries, Shrinker};
use super::tuple::{self, Postings};
use crate::page::{KEY_TREE_ROOT, Metadata, Special, Structure};

/// Returns the number of free pages. The pending list must be empty.
pub(super) fn clean_up(pages: Pages<'_>) -> Result<u32, Error> {
    let Survey {
        mut summaries,
        posting_trees,
        strays,
    } = Survey::of(pages)?;
    for block in strays {
        pages.apply([pages.discard(block)?])?;
    }
    let mut shrinker: Shrinker<'_> = Shrinker::new(pages, &mut summaries);
    for (key_leaf, root) in posting_trees {
        shrinker.shrink(root, Structure::PostingTree)?;
        shrinker.drop_if_empty(key_leaf, root)?;
    }
    shrinker.shrink(KEY_TREE_ROOT, Structure::KeyTree)?;

    let (mut metapage, old) = pages.edit_metapage()?;
    let mut metadata: Metadata = old;
    metadata.total_pages = pages.file.block_count();
    (metadata.key_pages, metadata.posting_pages, metadata.keys) = (0, 0, 0);
    let mut free: Vec<BlockNumber> = Vec::new();
    for block in pages.file.blocks_from(KEY_TREE_ROOT.0) {
        let Some(summary) = summaries.get(block) else {
            free.push(block);
            continue;
        };
        metadata.count_page(summary.structure);
        if summary.is_leaf && summary.structure == Structure::KeyTree {
            metadata.keys += i64::from(summary.items);
        }
    }
    if metadata != old {
        metapage.set_contents(&metadata);
        pages.apply([metapage])?;
    }
    pages.free_space.release(pages.writer(), &free)?;
    Ok(free.len() as u32)
}

/// What one pass over the file finds.
#[derive(Debug)]
struct Survey {
    summaries: PageSummaries,
    /// Each root, after the leaf that has its key.
    posting_trees: Vec<(BlockNumber, BlockNumber)>,
    /// Pages for a row that never joined the pending list.
    strays: Vec<BlockNumber>,
}

impl Survey {
    fn of(pages: Pages<'_>) -> Result<Self, Error> {
        let mut survey: Self = Self {
            summaries: PageSummaries::new(pages.file.block_count()),
            posting_trees: Vec::new(),
            strays: Vec::new(),
        };
        let blocks: BlockRange = pages.file.blocks_from(KEY_TREE_ROOT.0);
        let visit = |block: BlockNumber, page: &Page| Ok(survey.add(block, page)?);
        (pages.file).visit_pages(pages.writer().owner(), blocks, visit)?;
        Ok(survey)
    }

    fn add(&mut self, block: BlockNumber, page: &Page) -> Result<(), PageError> {
        match Special::of_page_in_use(page)? {
            None => {}
            Some((Structure::PendingList, _)) => self.strays.push(block),
            Some((structure, _)) => {
                let node: Node = Node::read(block, page, structure)?;
                self.summaries.record(&node)?;
                if node.is_leaf && structure == Structure::KeyTree {
                    for tuple in node.items.iter() {
                        if let (_, Postings::Tree(root)) = tuple::divide(tuple)? {
                            self.posting_trees.push((block, root));
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
