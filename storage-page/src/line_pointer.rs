//! Line pointers: the slots that give an item a stable number while its bytes move on the page.
//!
//! PostgreSQL defines the format in `storage/itemid.h`.

use bytemuck::{Pod, Zeroable};

use crate::ItemNumber;

/// What a line pointer says about its item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemState {
    /// The slot is free.
    Unused,
    /// The slot points to an item.
    Normal,
    /// The slot names another slot, where a pruned HOT chain continues.
    Redirect,
    /// The item is dead. In an index it keeps its bytes; in a heap it has none.
    Dead,
}

/// One slot: from the low bit, 15 bits of offset, 2 of state and 15 of length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct LinePointer(u32);

impl LinePointer {
    /// A free slot.
    pub const UNUSED: Self = Self(0);
    /// A dead slot with no bytes.
    pub const DEAD: Self = Self::UNUSED.with_state(ItemState::Dead);

    /// A slot that names another.
    pub const fn redirect(target: ItemNumber) -> Self {
        Self(target.0 as u32).with_state(ItemState::Redirect)
    }

    /// One for an item of `length` bytes at `offset` in the page.
    #[inline]
    pub const fn normal(offset: usize, length: usize) -> Self {
        Self((offset | length << 17) as u32).with_state(ItemState::Normal)
    }

    /// The same slot in another state.
    #[inline]
    #[must_use]
    pub const fn with_state(self, state: ItemState) -> Self {
        Self(self.0 & !(0b11 << 15) | (state as u32) << 15)
    }

    /// Where the item starts on the page; for a redirect, the item number that it leads to.
    #[inline]
    pub const fn offset(self) -> usize {
        (self.0 & 0x7FFF) as usize
    }

    /// The item's length in bytes, without alignment padding.
    #[inline]
    pub const fn length(self) -> usize {
        (self.0 >> 17) as usize
    }

    /// What the slot is used for.
    #[inline]
    pub const fn state(self) -> ItemState {
        match (self.0 >> 15) & 0b11 {
            0 => ItemState::Unused,
            1 => ItemState::Normal,
            2 => ItemState::Redirect,
            _ => ItemState::Dead,
        }
    }
}
