//! Reading what a query would not: deleted rows, and what is left around damage.

use access_common::{ChunkIndex, Error, VisitError};
use storage_page::{BlockNumber, ItemNumber, ItemState, PageError, TupleId};
use storage_readstream::ResourceOwner;
use types::{Compressed, ToastPointer};

use super::Toast;
use super::toast::{INCOMPLETE, parse_chunk};
use crate::HeapTuple;
use crate::page::HeapPage;
use crate::visibility::{TupleState, Visibility};

/// How a sequential scan departs from a query.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rescue {
    /// In place of the live rows, it returns those that a committed `DELETE` removed. A value whose chunks are gone
    /// is a [`Loss`].
    pub is_of_deleted: bool,
    /// Whatever cannot be read is a [`Loss`], and not an error.
    pub salvages: bool,
}

impl Rescue {
    /// Whether it departs at all.
    #[inline]
    pub fn is_on(self) -> bool {
        self.is_of_deleted || self.salvages
    }

    /// The tuple at `id`, if the scan returns it.
    pub(super) fn wanted<'page>(
        self,
        page: HeapPage<'page>,
        id: TupleId,
        visibility: &mut Visibility<'_>,
    ) -> Result<Option<HeapTuple<'page>>, VisitError> {
        let tuple = page.tuple(id.item)?;
        let state = if page.is_all_visible() {
            TupleState::Live
        } else {
            visibility.state_of(tuple)?
        };
        Ok(Some(tuple).filter(|_| match self.is_of_deleted {
            // The old version of an updated row leads to the new one.
            true => state == TupleState::Deleted && tuple.successor() == id,
            false => state == TupleState::Live,
        }))
    }
}

/// What could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lost {
    /// All the rows of a page.
    Page(BlockNumber),
    /// One row.
    Row(TupleId),
    /// One value, which reads as NULL. The column is counted as in the result.
    Value(TupleId, usize),
}

/// What could not be read, and why.
pub type Loss = (Lost, Error);

/// Whether an error says only that a value's chunks are not all there.
pub fn is_missing_chunks(error: &Error) -> bool {
    matches!(error, Error::Storage(storage_readstream::Error::Damaged(damage))
        if matches!(damage.page_error, PageError::Item { problem, .. } if PageError::Content(problem) == INCOMPLETE))
}

/// The items of a page that have tuples.
pub(super) fn stored_items(page: HeapPage<'_>) -> impl Iterator<Item = ItemNumber> {
    let pointers = page.line_pointers().iter().enumerate();
    pointers
        .filter(|(_, it)| it.state() == ItemState::Normal)
        .map(|(index, _)| ItemNumber::from_index(index))
}

/// A chunk's value, its number and its address.
pub(super) type Chunk = (u32, u32, TupleId);

/// Stands in for an index that cannot be opened.
#[derive(Debug)]
pub(super) struct NoIndex;

impl ChunkIndex for NoIndex {
    fn find_chunks(&self, _: &ResourceOwner, _: u32, _: &mut Vec<TupleId>) -> Result<(), Error> {
        Ok(())
    }
}

impl Toast {
    /// Appends a value without the index's help, whether or not its chunks are deleted. No other value can have its
    /// ID while one of them is left.
    pub(super) fn rescue(
        &self,
        owner: &ResourceOwner,
        pointer: ToastPointer,
        out: &mut Vec<u8>,
    ) -> Result<(), VisitError> {
        let all = self.all_chunks.get_or_init(|| self.list_chunks(owner));
        let own = all[all.partition_point(|it| it.0 < pointer.value_id)..]
            .iter()
            .take_while(|it| it.0 == pointer.value_id);
        let mut stored = Vec::new();
        for (&(_, number, id), expected) in own.zip(0..) {
            let pin = self.heap.file().pin(owner, id.block)?;
            let page = pin.lock_shared();
            match parse_chunk(HeapPage::parse(&page)?.tuple(id.item)?) {
                Some((value_id, _, bytes))
                    if (value_id, number) == (pointer.value_id, expected) =>
                {
                    stored.extend(bytes)
                }
                _ => return Err(INCOMPLETE.into()),
            }
        }
        match pointer.is_compressed() {
            _ if stored.len() != pointer.stored_length() => return Err(INCOMPLETE.into()),
            true => Compressed::parse(&stored)?.decompress_into(out)?,
            false => out.append(&mut stored),
        }
        Ok(())
    }

    /// In order. A page that cannot be read shows in the values that miss their chunks.
    fn list_chunks(&self, owner: &ResourceOwner) -> Vec<Chunk> {
        let (file, mut chunks) = (self.heap.file(), Vec::new());
        let _ = file.check_pages(owner, file.blocks_from(0), |block, page| {
            let page = HeapPage::parse(page)?;
            chunks.extend(stored_items(page).filter_map(|item| {
                let (value_id, number, _) = parse_chunk(page.tuple(item).ok()?)?;
                Some((value_id, number, TupleId { block, item }))
            }));
            Ok(())
        });
        chunks.sort_unstable();
        chunks
    }
}
