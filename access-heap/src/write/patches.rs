//! The usual changes to one row, as patches. Each declines a page that needs more, such as its flags changed.

use std::mem::offset_of;

use access_common::write::{Patch, WriteContext};
use access_common::{Error, FullTransactionId, TransactionId, VisitError, inspect, revise};
use smallvec::SmallVec;
use storage_page::{
    BlockNumber, ItemNumber, LinePointer, PAGE_HEADER_SIZE, Page, PageError, PageHeader, TupleId,
};

use super::insert::room_on;
use super::prune::{earlier, may_be_prunable};
use super::{HeapWriter, Updated};
use crate::HeapTuple;
use crate::page::HeapPage;
use crate::tuple::infomask::UPDATED;
use crate::tuple::{HEADER_SIZE, HeaderEditor};

type TupleBytes = SmallVec<[u8; 256]>;

/// Who may ever see a row's live version, other than the statement that changes it now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privacy {
    /// Some snapshot, or the transaction itself after a rollback to a savepoint.
    Shared,
    /// Nobody, but its index entries also lead to an earlier version.
    Version,
    /// Nobody, and its index entries are its own.
    Whole,
}

fn is_plain(page: &Page) -> bool {
    !page.is_new() && page.header().pd_flags & PageHeader::ALL_VISIBLE == 0
}

fn has_free_lines(page: &Page) -> bool {
    page.header().pd_flags & PageHeader::HAS_FREE_LINES != 0
}

impl HeapWriter {
    /// Applies the patch that `plan` fills, unless it returns `None`.
    #[inline]
    fn patch<T>(
        &self,
        context: WriteContext<'_>,
        block: BlockNumber,
        plan: impl FnOnce(&Page, &mut Patch) -> Result<Option<T>, VisitError>,
    ) -> Result<Option<T>, Error> {
        let (pin, mut patch) = (
            self.heap.main.pin(context.writer.owner(), block)?,
            Patch::default(),
        );
        let planned = inspect(&pin, |page| plan(page, &mut patch))?;
        if planned.is_some() {
            context.writer.patch(pin, &patch)?;
        }
        Ok(planned)
    }

    /// Adds a tuple to the page that took the latest one.
    pub(super) fn try_insert(
        &self,
        context: WriteContext<'_>,
        tuple: HeapTuple<'_>,
        is_successor: bool,
    ) -> Result<Option<TupleId>, Error> {
        let Some(block) = self
            .target
            .get()
            .filter(|block| block.0 < self.heap.main.block_count())
        else {
            return Ok(None);
        };
        self.patch(context, block, |page, patch| {
            let fits = is_plain(page)
                && !has_free_lines(page)
                && room_on(page) >= tuple.length().next_multiple_of(8) + self.reserved_bytes;
            Ok(fits.then(|| {
                self.append(
                    context,
                    (page, block),
                    patch,
                    tuple,
                    is_successor.then_some(false),
                )
            }))
        })
    }

    /// Marks the tuple at `old` as deleted, or as replaced by that at `next`.
    pub(super) fn try_retire(
        &self,
        context: WriteContext<'_>,
        old: TupleId,
        next: TupleId,
    ) -> Result<bool, Error> {
        let plan = |page: &Page, patch: &mut Patch| {
            Ok(is_plain(page)
                .then(|| self.retire_by(context, page, patch, (old, next), false))
                .transpose()?)
        };
        Ok(self.patch(context, old.block, plan)?.is_some())
    }

    /// Does what [`Self::replace`] does, if the old version's page needs no pruning.
    pub(super) fn try_replace(
        &self,
        context: WriteContext<'_>,
        old: TupleId,
        tuple: HeapTuple<'_>,
        is_hot: bool,
    ) -> Result<Option<Updated>, Error> {
        let mut must_move = false;
        let beside = self.patch(context, old.block, |page, patch| {
            let fits = room_on(page) >= tuple.length().next_multiple_of(8);
            must_move = is_plain(page) && !fits && !may_be_prunable(page, context);
            if !(fits && is_plain(page) && !has_free_lines(page)) {
                return Ok(None);
            }
            let row = self.append(context, (page, old.block), patch, tuple, Some(is_hot));
            self.retire_by(context, page, patch, (old, row), is_hot)?;
            Ok(Some(Updated { row, is_hot }))
        })?;
        if !must_move {
            return Ok(beside);
        }
        let row = self.insert_successor(context, tuple)?;
        assert!(
            self.try_retire(context, old, row)?,
            "a page became all-visible"
        );
        Ok(Some(Updated { row, is_hot: false }))
    }

    /// `succession` says of a row's later version whether it is HOT.
    fn append(
        &self,
        context: WriteContext<'_>,
        (page, block): (&Page, BlockNumber),
        patch: &mut Patch,
        tuple: HeapTuple<'_>,
        succession: Option<bool>,
    ) -> TupleId {
        let index = page.line_pointers().len();
        let id = TupleId {
            block,
            item: ItemNumber::from_index(index),
        };
        patch.insert_item(
            page,
            index,
            &stamped(tuple, context.transaction.short(), id, succession),
        );
        self.activity.note_inserted(tuple.length());
        id
    }

    fn retire_by(
        &self,
        context: WriteContext<'_>,
        page: &Page,
        patch: &mut Patch,
        (old, next): (TupleId, TupleId),
        is_hot: bool,
    ) -> Result<(), PageError> {
        let (tuple, deleter) = (
            HeapPage::parse(page)?.tuple(old.item)?,
            context.transaction.short(),
        );
        let mut header = TupleBytes::from_slice(&tuple.bytes()[..HEADER_SIZE]);
        HeaderEditor::over(&mut header).stamp_deleted(deleter, next, is_hot);
        patch.write(page.line_pointers()[old.item.index()].offset(), &header);
        let oldest = earlier(TransactionId(page.header().pd_prune_xid), deleter);
        patch.write(
            offset_of!(PageHeader, pd_prune_xid),
            &oldest.0.to_le_bytes(),
        );
        self.activity.note_retired(tuple.length());
        Ok(())
    }

    /// That of the live tuple at `row`, if nobody else sees the transactions from `private_from` on.
    pub fn privacy(
        &self,
        context: WriteContext<'_>,
        row: TupleId,
        private_from: FullTransactionId,
    ) -> Result<Privacy, Error> {
        self.heap
            .main
            .inspect(context.writer.owner(), row.block, |page| {
                let tuple = HeapPage::parse(page)?.tuple(row.item)?;
                Ok(match tuple.is_heap_only() {
                    _ if tuple.is_frozen()
                        || context.transaction.widen(tuple.xmin()) < private_from =>
                    {
                        Privacy::Shared
                    }
                    true => Privacy::Version,
                    false => Privacy::Whole,
                })
            })
    }

    /// Puts `new` in the place of the private tuple `old` at `row`, if the page has room.
    pub(super) fn overwrite(
        &self,
        context: WriteContext<'_>,
        row: TupleId,
        old: HeapTuple<'_>,
        new: HeapTuple<'_>,
    ) -> Result<bool, Error> {
        let succession = (old.infomask() & UPDATED != 0).then(|| old.is_heap_only());
        let (bytes, index) = (stamped(new, old.xmin(), row, succession), row.item.index());
        if bytes.len().next_multiple_of(8) == old.length().next_multiple_of(8) {
            let plan = |page: &Page, patch: &mut Patch| {
                let offset = page.line_pointers()[index].offset();
                patch.write(offset, &bytes);
                let pointer = LinePointer::normal(offset, bytes.len());
                patch.write(
                    PAGE_HEADER_SIZE + index * size_of::<LinePointer>(),
                    bytemuck::bytes_of(&pointer),
                );
                Ok(Some(true))
            };
            return self.patch(context, row.block, plan).map(|it| it.is_some());
        }
        let mut draft = self.edit(context, row.block)?;
        let fits = revise(&mut draft, |page| {
            page.line_pointers_mut()[index] = LinePointer::UNUSED;
            page.compact()?;
            Ok(page.put_item(index, &bytes).is_ok())
        })?;
        if fits {
            self.apply(context, draft)?;
        }
        Ok(fits)
    }

    /// Replaces the last bytes of the tuple at `row`, for all snapshots and whether or not the transaction commits.
    pub fn overwrite_end(
        &self,
        context: WriteContext<'_>,
        row: TupleId,
        bytes: &[u8],
    ) -> Result<(), Error> {
        let plan = |page: &Page, patch: &mut Patch| {
            let tuple = HeapPage::parse(page)?.tuple(row.item)?;
            let kept = tuple
                .data()
                .len()
                .checked_sub(bytes.len())
                .ok_or(PageError::Content("a row is too short for its columns"))?;
            patch.write(
                page.line_pointers()[row.item.index()].offset() + tuple.length()
                    - tuple.data().len()
                    + kept,
                bytes,
            );
            Ok(Some(()))
        };
        self.patch(context, row.block, plan).map(drop)
    }
}

fn stamped(
    tuple: HeapTuple<'_>,
    inserter: TransactionId,
    own: TupleId,
    succession: Option<bool>,
) -> TupleBytes {
    let mut bytes = TupleBytes::from_slice(tuple.bytes());
    let mut header = HeaderEditor::over(&mut bytes);
    header.stamp_inserted(inserter, own);
    if let Some(is_hot) = succession {
        header.mark_successor(is_hot);
    }
    bytes
}
