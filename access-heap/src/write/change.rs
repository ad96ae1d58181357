//! Deleting tuples, and replacing them with new versions.

use access_common::write::WriteContext;
use access_common::{Error, VisitError, revise};
use storage_bufmgr::Draft;
use storage_page::{BlockNumber, ItemNumber, Page, PageError, TupleId};

use super::insert::{Inserter, place, room_on};
use super::prune::{Plan, may_be_prunable, note_prunable};
use super::{HeapWriter, Insertion, Updated};
use crate::HeapTuple;
use crate::tuple::HeaderEditor;

impl HeapWriter {
    /// Deletes live tuples, with one change for each run of them on a page.
    pub(super) fn delete(&self, context: WriteContext<'_>, ids: &[TupleId]) -> Result<(), Error> {
        for same_page in ids.chunk_by(|left, right| left.block == right.block) {
            if let &[only] = same_page
                && self.try_retire(context, only, only)?
            {
                continue;
            }
            let mut draft: Draft<'_> = self.edit(context, same_page[0].block)?;
            revise(&mut draft, |page: &mut Page| {
                Ok((same_page.iter())
                    .try_for_each(|&id| self.retire(page, context, id.item, id, false))?)
            })?;
            self.apply(context, draft)?;
        }
        Ok(())
    }

    /// Makes `tuple` the next version of the live tuple at `old`. If `keeps_keys` and it fits the same
    /// page, it is a HOT update.
    pub(super) fn replace(
        &self,
        context: WriteContext<'_>,
        old: TupleId,
        tuple: HeapTuple<'_>,
        keeps_keys: bool,
    ) -> Result<Updated, Error> {
        if let Some(updated) = self.try_replace(context, old, tuple, keeps_keys)? {
            return Ok(updated);
        }
        let fits = |page: &Page| room_on(page) >= tuple.length().next_multiple_of(8);
        let mut draft: Draft<'_> = self.edit(context, old.block)?;
        if !fits(&draft) && may_be_prunable(&draft, context) {
            revise(&mut draft, |page: &mut Page| {
                self.prune(context, old.block, page)
            })?;
        }

        let is_hot: bool = keeps_keys && fits(&draft);
        let new: TupleId = if fits(&draft) {
            revise(&mut draft, |page: &mut Page| {
                let new: TupleId = TupleId {
                    item: place(page, tuple, &mut 0)?,
                    ..old
                };
                let mut header: HeaderEditor<'_> = HeaderEditor::of(page, new.item)?;
                header.stamp_inserted(context.transaction.short(), new);
                header.mark_successor(is_hot);
                Ok(new)
            })?
        } else {
            // The inserter cannot choose this page: it had no room even before it was pruned.
            self.insert_successor(context, tuple)?
        };
        revise(&mut draft, |page: &mut Page| {
            Ok(self.retire(page, context, old.item, new, is_hot)?)
        })?;
        self.apply(context, draft)?;
        Ok(Updated { row: new, is_hot })
    }

    /// Stores a row's next version on whatever page has room.
    pub(super) fn insert_successor(
        &self,
        context: WriteContext<'_>,
        tuple: HeapTuple<'_>,
    ) -> Result<TupleId, Error> {
        if let Some(new) = self.try_insert(context, tuple, true)? {
            return Ok(new);
        }
        let mut inserter = Inserter::new(self, context, Insertion::Ordinary);
        let new = inserter.insert(tuple, |header| header.mark_successor(false))?;
        inserter.finish().map(|()| new)
    }

    /// Frees what it can without touching the indexes.
    fn prune(
        &self,
        context: WriteContext<'_>,
        block: BlockNumber,
        page: &mut Page,
    ) -> Result<(), VisitError> {
        let mut plan: Plan = Plan::default();
        plan.survey(page, &mut self.heap.visibility(), context)?;
        Ok(plan.carry_out(page, block)?)
    }

    /// Ends the life of the tuple at `item`. `next` is its successor, or else itself.
    fn retire(
        &self,
        page: &mut Page,
        context: WriteContext<'_>,
        item: ItemNumber,
        next: TupleId,
        is_hot: bool,
    ) -> Result<(), PageError> {
        HeaderEditor::of(page, item)?.stamp_deleted(context.transaction.short(), next, is_hot);
        note_prunable(page, context.transaction.short());
        self.activity
            .note_retired(page.line_pointers()[item.index()].length());
        Ok(())
    }
}
