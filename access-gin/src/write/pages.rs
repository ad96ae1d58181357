//! Reading, allocating and retiring the pages of an index.

use access_common::write::{FreeSpaceMap, WriteContext};
use access_common::{Error, FullTransactionId, RelationFile, TransactionId, Walk, inspect};
use storage_bufmgr::{Draft, Writer};
use storage_page::{BlockNumber, Page, PageError};
use storage_readstream::Pin;

use super::node::Node;
use crate::page::{METAPAGE, Metadata, Special, Structure};

/// An index in the writer's hands.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pages<'a> {
    pub file: &'a RelationFile,
    pub free_space: &'a FreeSpaceMap,
    pub context: WriteContext<'a>,
}

impl<'a> Pages<'a> {
    pub fn writer(self) -> &'a Writer<'a> {
        self.context.writer
    }

    pub fn walk(self) -> Walk<'a> {
        Walk::new(self.file, self.writer().owner())
    }

    /// Turns an error into the error that names `block`.
    pub fn blame(self, block: BlockNumber) -> impl Fn(PageError) -> Error {
        move |page_error: PageError| self.file.file().damage(block, page_error).into()
    }

    /// Looks at a page that a link leads to.
    pub fn look<T>(
        self,
        block: BlockNumber,
        look: impl FnOnce(&Page) -> Result<T, PageError>,
    ) -> Result<T, Error> {
        let pin: Pin<'a> = self.file.pin(self.writer().owner(), block)?;
        inspect(&pin, |page: &Page| Ok(look(page)?))
    }

    pub fn read(self, block: BlockNumber, structure: Structure) -> Result<Node, Error> {
        self.look(block, |page: &Page| Node::read(block, page, structure))
    }

    /// A draft of a page that a link leads to.
    pub fn edit(self, block: BlockNumber) -> Result<Draft<'a>, Error> {
        let _within_file: Pin<'a> = self.file.pin(self.writer().owner(), block)?;
        Ok(self.writer().edit(self.file.file(), block)?)
    }

    /// A draft of the metapage, and what it says.
    pub fn edit_metapage(self) -> Result<(Draft<'a>, Metadata), Error> {
        let draft: Draft<'a> = self.edit(METAPAGE)?;
        let metadata: Metadata = Metadata::of(&draft).map_err(self.blame(METAPAGE))?;
        Ok((draft, metadata))
    }

    /// A draft of the page that `node` was read from, with the node as it is now.
    pub fn rewrite(self, node: &Node) -> Result<Draft<'a>, Error> {
        self.fill(self.edit(node.block)?, node)
    }

    /// Writes `node` over a draft.
    pub fn fill(self, mut draft: Draft<'a>, node: &Node) -> Result<Draft<'a>, Error> {
        node.write(&mut draft).map_err(self.blame(node.block))?;
        Ok(draft)
    }

    pub fn apply(self, drafts: impl IntoIterator<Item = Draft<'a>>) -> Result<(), Error> {
        Ok(self.writer().apply(drafts)?)
    }

    /// A blank draft of a page that nobody uses.
    pub fn allocate(self) -> Result<Draft<'a>, Error> {
        let is_deleted = |page: &Page| page.special().is_ok_and(Special::is_deleted);
        let is_too_new = |page: &Page| is_deleted(page) && !self.is_forgotten(page);
        let is_reusable =
            |page: &Page| Ok(page.is_new() || page.special::<Special>()?.is_deleted());
        (self.free_space).allocate(self.writer(), self.file.file(), is_too_new, is_reusable)
    }

    /// Whether no reader can still come to a deleted page.
    fn is_forgotten(self, page: &Page) -> bool {
        let stamp: u32 = page.header().pd_prune_xid;
        let deleter: FullTransactionId = self.context.transaction.widen(TransactionId(stamp));
        // A stamp that seems to lie ahead is so old that the numbers have wrapped around.
        stamp == 0 || deleter > self.context.transaction || self.context.is_past(deleter)
    }

    /// A draft that marks a tree's page as deleted. Readers that still come to it go on to its right.
    pub fn retire(self, node: &Node) -> Result<Draft<'a>, Error> {
        let mut draft: Draft<'a> = self.writer().blank(self.file.file(), node.block)?;
        draft.format(Special::new(node.structure, node.is_leaf, node.right).deleted());
        draft.header_mut().pd_prune_xid = self.context.transaction.short().0;
        Ok(draft)
    }

    /// A draft that marks a page of the pending list as free at once. Readers lock their way along
    /// that list, so none is left with a link to it.
    pub fn discard(self, block: BlockNumber) -> Result<Draft<'a>, Error> {
        let mut draft: Draft<'a> = self.writer().blank(self.file.file(), block)?;
        draft.format(Special::FREE);
        Ok(draft)
    }
}
