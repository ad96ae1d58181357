//! Changing a slotted page.
//!
//! Space that is given up is zeroed. A page's log image then costs only what the page holds, and a
//! deleted value does not linger in the file.

use bytemuck::Pod;

use crate::page::ALIGNMENT;
use crate::{ItemNumber, ItemState, LinePointer, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageError};

const POINTER_SIZE: usize = size_of::<LinePointer>();

/// The bytes that an item of this length takes, with its padding and its line pointer.
#[inline]
pub const fn item_space(length: usize) -> usize {
    length.next_multiple_of(ALIGNMENT) + POINTER_SIZE
}

const NO_ROOM: PageError = PageError::Content("it has no room for an item that should fit");

impl Page {
    /// Empties the page, and gives it this special space: `()` for none.
    pub fn format<T: Pod>(&mut self, special: T) {
        const { assert!(size_of::<T>().is_multiple_of(ALIGNMENT)) };
        *self = Self::empty();
        let start: u16 = (PAGE_SIZE - size_of::<T>()) as u16;
        self.header_mut().pd_special = start;
        self.header_mut().pd_upper = start;
        self.set_special(special);
    }

    /// Overwrites the special space of a page that was formatted with a `T`.
    #[inline]
    pub fn set_special<T: Pod>(&mut self, special: T) {
        self.bytes_mut()[PAGE_SIZE - size_of::<T>()..]
            .copy_from_slice(bytemuck::bytes_of(&special));
    }

    /// Lets `edit` change the special space, which must have the size of a `T`.
    pub fn revise_special<T: Pod>(&mut self, edit: impl FnOnce(&mut T)) -> Result<(), PageError> {
        let mut special = self.special()?;
        edit(&mut special);
        self.set_special(special);
        Ok(())
    }

    /// Stores what [`Self::contents`] reads, and moves `pd_lower` past it if it is not already.
    pub fn set_contents<T: Pod>(&mut self, contents: &T) {
        let end: usize = PAGE_HEADER_SIZE + size_of::<T>();
        self.bytes_mut()[PAGE_HEADER_SIZE..end].copy_from_slice(bytemuck::bytes_of(contents));
        self.header_mut().pd_lower = self.header().pd_lower.max(end as u16);
    }

    /// Whether one more item of this length fits, with a new line pointer.
    #[inline]
    pub fn has_room_for(&self, length: usize) -> bool {
        item_space(length) <= self.free_gap()
    }

    /// The line pointers, to change.
    #[inline]
    pub fn line_pointers_mut(&mut self) -> &mut [LinePointer] {
        let count: usize = self.line_pointers().len();
        let slots: &mut [LinePointer; PAGE_SIZE / POINTER_SIZE] = bytemuck::cast_mut(self);
        &mut slots[PAGE_HEADER_SIZE / POINTER_SIZE..][..count]
    }

    /// The bytes of the item at `index`, counted from 0, to change in place.
    #[inline]
    pub fn item_mut(&mut self, index: usize) -> Result<&mut [u8], PageError> {
        let item: ItemNumber = ItemNumber::from_index(index);
        let problem: &str = "it is missing";
        let pointer: LinePointer =
            *(self.line_pointers().get(index)).ok_or(PageError::Item { item, problem })?;
        self.item_at(item, pointer)?;
        Ok(&mut self.bytes_mut()[pointer.offset()..][..pointer.length()])
    }

    /// Adds an item after all the others. Ask [`Self::has_room_for`] first.
    #[inline]
    pub fn push_item(&mut self, item: &[u8]) -> Result<(), PageError> {
        self.insert_item(self.line_pointers().len(), item)
    }

    /// Adds an item at `index`, which renumbers those from there on. Ask [`Self::has_room_for`] first.
    ///
    /// # Panics
    ///
    /// If `index` is greater than the number of line pointers.
    #[inline]
    pub fn insert_item(&mut self, index: usize, item: &[u8]) -> Result<(), PageError> {
        if !self.has_room_for(item.len()) {
            return Err(NO_ROOM);
        }
        self.header_mut().pd_lower += POINTER_SIZE as u16;
        let pointers: &mut [LinePointer] = self.line_pointers_mut();
        if index + 1 != pointers.len() {
            pointers.copy_within(index..pointers.len() - 1, index + 1);
        }
        self.put_item(index, item)
    }

    /// Points the existing line pointer at `index` to a copy of `item` in the free space. Whatever
    /// it pointed to stays on the page until [`Self::compact`].
    #[inline]
    pub fn put_item(&mut self, index: usize, item: &[u8]) -> Result<(), PageError> {
        let padded: usize = item.len().next_multiple_of(ALIGNMENT);
        if padded > self.free_gap() {
            return Err(NO_ROOM);
        }
        let start: usize = usize::from(self.header().pd_upper) - padded;
        self.header_mut().pd_upper = start as u16;
        self.bytes_mut()[start..][..item.len()].copy_from_slice(item);
        self.line_pointers_mut()[index] = LinePointer::normal(start, item.len());
        Ok(())
    }

    /// Removes the items at whose index `keep` says no, and renumbers the rest.
    pub fn retain_items(&mut self, mut keep: impl FnMut(usize) -> bool) -> Result<(), PageError> {
        let pointers: &mut [LinePointer] = self.line_pointers_mut();
        let mut kept: usize = 0;
        for index in 0..pointers.len() {
            pointers[kept] = pointers[index];
            kept += usize::from(keep(index));
        }
        self.truncate_line_pointers(kept);
        self.compact()
    }

    /// Drops all but the first `count` line pointers.
    pub fn truncate_line_pointers(&mut self, count: usize) {
        let surplus: &mut [LinePointer] = &mut self.line_pointers_mut()[count..];
        surplus.fill(LinePointer::UNUSED);
        self.header_mut().pd_lower -= size_of_val(surplus) as u16;
    }

    /// Moves the items that line pointers still lead to together, so that all free space is in the gap.
    pub fn compact(&mut self) -> Result<(), PageError> {
        let old: Page = *self;
        let (lower, special) = (old.header().pd_lower, old.header().pd_special);
        self.bytes_mut()[lower.into()..special.into()].fill(0);
        self.header_mut().pd_upper = special;
        for (index, &pointer) in old.line_pointers().iter().enumerate() {
            if pointer.length() > 0 {
                self.put_item(index, old.item_at(ItemNumber::from_index(index), pointer)?)?;
                let state: ItemState = pointer.state();
                let moved: &mut LinePointer = &mut self.line_pointers_mut()[index];
                *moved = moved.with_state(state);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn items(page: &Page) -> Vec<Vec<u8>> {
        let pointers = page.line_pointers().iter().enumerate();
        pointers
            .map(|(index, &pointer)| page.item_at(ItemNumber::from_index(index), pointer))
            .map(|item| item.expect("in bounds").to_vec())
            .collect()
    }

    #[test]
    fn edits_match_a_list_and_leave_the_gap_zeroed() -> Result<(), PageError> {
        let mut random = fastrand::Rng::with_seed(4);
        let mut page = Page::zeroed();
        page.format([7u64, 8]);
        let mut model: Vec<Vec<u8>> = Vec::new();
        for _ in 0..3000 {
            let item = vec![random.u8(1..); random.usize(1..300)];
            let index = random.usize(..=model.len());
            if !page.has_room_for(item.len()) {
                assert_eq!(page.insert_item(index, &item), Err(NO_ROOM));
                page.retain_items(|position| position % 3 != index % 3)?;
                let mut positions = 0..;
                model.retain(|_| positions.next().is_some_and(|at| at % 3 != index % 3));
            } else if index < model.len() && random.bool() {
                page.line_pointers_mut()[index] = LinePointer::UNUSED;
                page.compact()?;
                page.put_item(index, &item)?;
                model[index] = item;
            } else {
                page.insert_item(index, &item)?;
                model.insert(index, item);
            }
            assert_eq!(items(&page), model);
            let used: usize = model.iter().map(|item| item_space(item.len())).sum();
            assert_eq!(page.free_gap(), 8192 - 24 - 16 - used);
            let gap = &page.bytes()[page.header().pd_lower.into()..][..page.free_gap()];
            assert!(gap.iter().all(|&byte| byte == 0));
            assert_eq!(page.special(), Ok([7u64, 8]));
            page.verify_header()?;
        }
        Ok(())
    }
}
