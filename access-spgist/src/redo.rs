//! What PostgreSQL's WAL does to an SP-GiST index's pages. The records are those of `access/spgxlog.h`.
//!
//! All of a record is in its main data, so each page reads it from the start and takes its own part.

use access_common::wal::{Block, Data, Record, UNKNOWN_RECORD};
use storage_page::{ItemNumber, Page, PageError, TupleId};

use crate::edit::{self, Stub, add, leave_stubs, link, replace, take_inner, take_leaf};
use crate::page::{LEAF, NULLS};

/// An inner tuple, and the number of one of its nodes.
type Node = (ItemNumber, u16);

/// One page's redo of one record.
struct Change<'a, 'record, 'block> {
    record: &'a Record<'record>,
    block: &'a Block<'block>,
    data: Data<'a>,
    page: &'a mut Page,
}

pub(crate) fn change(
    record: &Record<'_>,
    block: &Block<'_>,
    page: &mut Page,
) -> Result<(), PageError> {
    let data = record.data();
    let mut change = Change {
        record,
        block,
        data,
        page,
    };
    match record.kind {
        0x10 => change.add_leaf(),
        0x20 => change.move_leaves(),
        0x30 => change.add_node(),
        0x40 => change.split_tuple(),
        0x50 => change.split_leaves(),
        0x60 => change.vacuum_leaf(),
        0x70 => change.vacuum_root(),
        0x80 => change.vacuum_redirects(),
        _ => Err(UNKNOWN_RECORD),
    }
}

impl Change<'_, '_, '_> {
    fn format_if_new(&mut self, flags: u16, has_nulls: bool) {
        if self.block.is_initialized {
            edit::format(self.page, flags | if has_nulls { NULLS } else { 0 });
        }
    }

    fn address(&self, id: u8, item: ItemNumber) -> Result<TupleId, PageError> {
        self.record
            .block_number(id)
            .map(|block| TupleId { block, item })
    }

    /// Reads who is writing, and gives what they leave of a tuple that moves. Nobody searches during a build.
    fn read_writer(&mut self) -> Result<impl Fn(TupleId) -> Stub + use<>, PageError> {
        let (transaction, is_build): (u32, bool) = self.data.read()?;
        self.data.align(4)?;
        Ok(move |place| match is_build {
            true => Stub::Placeholder,
            false => Stub::Redirect(place, transaction),
        })
    }

    /// The pages are the leaf's and its parent's.
    fn add_leaf(&mut self) -> Result<(), PageError> {
        let (_, has_nulls, item, head, parent): (bool, _, _, ItemNumber, Node) =
            self.data.read()?;
        let (tuple, place) = (take_leaf(&mut self.data)?, self.address(0, item)?);
        self.format_if_new(LEAF, has_nulls);
        match (self.block.id, head) {
            (0, ItemNumber(0)) => add(self.page, item, tuple),
            (0, _) if head == item => replace(self.page, item, tuple),
            (0, _) => add(self.page, item, tuple).and_then(|()| edit::chain(self.page, head, item)),
            _ => link(self.page, parent, place),
        }
    }

    /// A chain moves from the first page to the second, with one more tuple as its head. The third is its parent's.
    fn move_leaves(&mut self) -> Result<(), PageError> {
        let (count, _, was_dead, has_nulls, parent): (u16, bool, bool, _, Node) =
            self.data.read()?;
        let stub = self.read_writer()?;
        let old = self.data.list(count)?;
        let new = self
            .data
            .list(if was_dead { 1 } else { u32::from(count) + 1 })?;
        let head = self.address(1, new[new.len() - 1])?;
        self.format_if_new(LEAF, has_nulls);
        match self.block.id {
            0 => leave_stubs(self.page, &old, stub(head), Stub::Placeholder),
            1 => (new.into_iter())
                .try_for_each(|item| add(self.page, item, take_leaf(&mut self.data)?)),
            _ => link(self.page, parent, head),
        }
    }

    /// An inner tuple grows, in its place or by moving to a second page. Its parent is on either, or on a third.
    fn add_node(&mut self) -> Result<(), PageError> {
        let (old, new, _, parent_id, parent): (_, _, bool, u8, Node) = self.data.read()?;
        let (stub, tuple) = (self.read_writer()?, take_inner(&mut self.data)?);
        let Ok(place) = self.address(1, new) else {
            return replace(self.page, old, tuple);
        };
        self.format_if_new(0, false);
        match self.block.id {
            0 => leave_stubs(self.page, &[old], stub(place), Stub::Placeholder)?,
            1 => add(self.page, new, tuple)?,
            _ => {}
        }
        match self.block.id == parent_id {
            true => link(self.page, parent, place),
            false => Ok(()),
        }
    }

    /// An inner tuple becomes an upper one in its place and a lower one, which may go to a second page.
    fn split_tuple(&mut self) -> Result<(), PageError> {
        let (upper_item, lower_item, _, shares_page): (_, _, bool, bool) = self.data.read()?;
        let (upper, lower) = (take_inner(&mut self.data)?, take_inner(&mut self.data)?);
        self.format_if_new(0, false);
        if self.block.id == 0 {
            replace(self.page, upper_item, upper)?;
        }
        match self.block.id == 1 || shares_page {
            true => add(self.page, lower_item, lower),
            false => Ok(()),
        }
    }

    /// A chain is dealt out among the first two pages, under a new inner tuple on the third. The parent of that is on
    /// the third too, or on a fourth.
    fn split_leaves(&mut self) -> Result<(), PageError> {
        let (_, old, new, _, _): (bool, u16, u16, bool, bool) = self.data.read()?;
        let (inner_item, _, has_nulls, shares_page, parent): (_, bool, _, bool, Node) =
            self.data.read()?;
        let stub = self.read_writer()?;
        let (old, new) = (self.data.list(old)?, self.data.list::<ItemNumber>(new)?);
        let (destinations, inner) = (self.data.take(new.len())?, take_inner(&mut self.data)?);
        let (id, place) = (self.block.id, self.address(2, inner_item)?);
        self.format_if_new(if id < 2 { LEAF } else { 0 }, has_nulls);
        if id == 0 && !self.block.is_initialized {
            leave_stubs(self.page, &old, stub(place), Stub::Placeholder)?;
        }
        for (item, &destination) in new.into_iter().zip(destinations) {
            let tuple = take_leaf(&mut self.data)?;
            if id == destination.min(1) {
                add(self.page, item, tuple)?;
            }
        }
        if id == 2 {
            add(self.page, inner_item, inner)?;
        }
        match id == 3 || (id == 2 && shares_page) {
            true => link(self.page, parent, place),
            false => Ok(()),
        }
    }

    /// A chain's head must keep its number, so a live tuple moves there if the head is gone.
    fn vacuum_leaf(&mut self) -> Result<(), PageError> {
        let (dead, gone, moved, chained): (u16, u16, u16, u16) = self.data.read()?;
        self.read_writer().map(drop)?;
        let (page, data) = (&mut *self.page, &mut self.data);
        leave_stubs(page, &data.list(dead)?, Stub::Dead, Stub::Dead)?;
        leave_stubs(
            page,
            &data.list(gone)?,
            Stub::Placeholder,
            Stub::Placeholder,
        )?;
        let sources = data.list(moved)?;
        for (&source, head) in sources.iter().zip(data.list(moved)?) {
            let pointer = *page.pointer_mut(source)?;
            *page.pointer_mut(source)? = std::mem::replace(page.pointer_mut(head)?, pointer);
        }
        leave_stubs(page, &sources, Stub::Placeholder, Stub::Placeholder)?;
        (data.list(chained)?.into_iter().zip(data.list(chained)?))
            .try_for_each(|(item, next)| edit::chain(page, item, next))
    }

    /// Nothing leads to the tuples of a root that is a leaf, so they leave no stubs.
    fn vacuum_root(&mut self) -> Result<(), PageError> {
        let count: u16 = self.data.read()?;
        self.read_writer().map(drop)?;
        self.page.remove_all(&self.data.list(count)?)
    }

    fn vacuum_redirects(&mut self) -> Result<(), PageError> {
        let (count, first_trailing, _): (u16, _, u32) = self.data.read()?;
        self.data.take(usize::from(self.record.major >= 16))?;
        (self.data.list(count)?.into_iter()).try_for_each(|item| edit::expire(self.page, item))?;
        match first_trailing {
            ItemNumber(0) => Ok(()),
            first => edit::trim(self.page, first),
        }
    }
}
