//! Edits at item numbers that come from a file, and so are checked.
//!
//! Each leaves the items where a PostgreSQL server leaves them, so that a page which is redone from its WAL
//! equals the server's.

use crate::page::ALIGNMENT;
use crate::{ItemNumber, ItemState, LinePointer, Page, PageError};

impl Page {
    /// The line pointer of `item`, to change.
    #[inline]
    pub fn pointer_mut(&mut self, item: ItemNumber) -> Result<&mut LinePointer, PageError> {
        (self.line_pointers_mut().get_mut(item.index())).ok_or(missing(item))
    }

    /// The bytes of `item`.
    #[inline]
    pub fn item(&self, item: ItemNumber) -> Result<&[u8], PageError> {
        let pointer = self.line_pointers().get(item.index());
        self.item_at(item, *pointer.ok_or(missing(item))?)
    }

    /// Adds `bytes` as `item`, and renumbers the items from there on.
    #[inline]
    pub fn insert_at(&mut self, item: ItemNumber, bytes: &[u8]) -> Result<(), PageError> {
        match item.index() <= self.line_pointers().len() {
            true => self.insert_item(item.index(), bytes),
            false => Err(missing(item)),
        }
    }

    /// Adds `bytes` as `item`, which is unused or the next after the last.
    #[inline]
    pub fn occupy(&mut self, item: ItemNumber, bytes: &[u8]) -> Result<(), PageError> {
        let problem = "it is in use already";
        match self.line_pointers().get(item.index()).map(|it| it.state()) {
            None => self.insert_at(item, bytes),
            Some(ItemState::Unused) => self.put_item(item.index(), bytes),
            Some(_) => Err(PageError::Item { item, problem }),
        }
    }

    /// Gives `item` other bytes. It ends where it did, and the items below it move to fit.
    pub fn overwrite(&mut self, item: ItemNumber, bytes: &[u8]) -> Result<(), PageError> {
        let start = self.resize(item, bytes.len())?;
        self.bytes_mut()[start..][..bytes.len()].copy_from_slice(bytes);
        let pointer = self.pointer_mut(item)?;
        *pointer = LinePointer::normal(start, bytes.len()).with_state(pointer.state());
        Ok(())
    }

    /// Removes `item`, and renumbers those after it.
    pub fn remove(&mut self, item: ItemNumber) -> Result<(), PageError> {
        self.resize(item, 0)?;
        let pointers = self.line_pointers_mut();
        pointers.copy_within(item.index() + 1.., item.index());
        let count = pointers.len() - 1;
        self.truncate_line_pointers(count);
        Ok(())
    }

    /// Removes `item`, and leaves the others their numbers.
    pub fn vacate(&mut self, item: ItemNumber) -> Result<(), PageError> {
        if usize::from(item.0) == self.line_pointers().len() {
            return self.remove(item);
        }
        self.resize(item, 0)?;
        *self.pointer_mut(item)? = LinePointer::UNUSED;
        Ok(())
    }

    /// Removes `items`, which ascend, and renumbers the rest. More than two also puts the rest in order.
    pub fn remove_all(&mut self, items: &[ItemNumber]) -> Result<(), PageError> {
        if items.len() <= 2 {
            return items.iter().rev().try_for_each(|&item| self.remove(item));
        }
        let mut items = items.iter().peekable();
        self.retain_items(|index| items.next_if(|item| item.index() == index).is_none())?;
        items.next().map_or(Ok(()), |&item| Err(missing(item)))
    }

    /// Moves what lies below `item` so that it has room for exactly `length` bytes, and says where they start.
    fn resize(&mut self, item: ItemNumber, length: usize) -> Result<usize, PageError> {
        let old_room = self.item(item)?.len().next_multiple_of(ALIGNMENT);
        let room = length.next_multiple_of(ALIGNMENT);
        if room > old_room + self.free_gap() {
            let problem = "it has no room to grow";
            return Err(PageError::Item { item, problem });
        }
        let upper = usize::from(self.header().pd_upper);
        let start = self.line_pointers()[item.index()].offset();
        let moved = |offset: usize| offset + old_room - room;
        self.bytes_mut().copy_within(upper..start, moved(upper));
        self.header_mut().pd_upper = moved(upper) as u16;
        for pointer in self.line_pointers_mut() {
            if pointer.length() > 0 && (upper..start).contains(&pointer.offset()) {
                let state = pointer.state();
                *pointer = LinePointer::normal(moved(pointer.offset()), pointer.length())
                    .with_state(state);
            }
        }
        Ok(moved(start))
    }
}

fn missing(item: ItemNumber) -> PageError {
    let problem = "it is missing";
    PageError::Item { item, problem }
}
