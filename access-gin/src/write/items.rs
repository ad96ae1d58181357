//! A list of byte strings in one buffer: a page's items while there may be too many for it.

use std::ops::Range;

use storage_page::PAGE_SIZE;

#[derive(Debug, Default)]
pub(super) struct Items {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Items {
    /// An empty list with room for a page's bytes, in `count` items.
    pub fn for_page(count: usize) -> Self {
        Self {
            bytes: Vec::with_capacity(PAGE_SIZE),
            ends: Vec::with_capacity(count),
        }
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// All of them, one after the other.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The length of the items before `index`.
    #[inline]
    pub fn offset(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.offset(index)..self.ends[index]]
    }

    pub fn get_mut(&mut self, index: usize) -> &mut [u8] {
        let start: usize = self.offset(index);
        &mut self.bytes[start..self.ends[index]]
    }

    pub fn last(&self) -> Option<&[u8]> {
        self.count().checked_sub(1).map(|index| self.get(index))
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.count()).map(|index: usize| self.get(index))
    }

    #[inline]
    pub fn push(&mut self, item: &[u8]) {
        self.push_with(|out: &mut Vec<u8>| out.extend_from_slice(item));
    }

    /// Adds what `write` appends.
    #[inline]
    pub fn push_with<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let result: T = write(&mut self.bytes);
        self.ends.push(self.bytes.len());
        result
    }

    /// Puts `item`, or nothing, in the place of those in `range`, which may be empty.
    pub fn replace(&mut self, range: Range<usize>, item: Option<&[u8]>) {
        let (start, old_end) = (self.offset(range.start), self.offset(range.end));
        let new: &[u8] = item.unwrap_or_default();
        let (new_end, old_length): (usize, usize) = (start + new.len(), self.bytes.len());
        let new_length: usize = old_length - old_end + new_end;
        self.bytes.resize(old_length.max(new_length), 0);
        self.bytes.copy_within(old_end..old_length, new_end);
        self.bytes[start..new_end].copy_from_slice(new);
        self.bytes.truncate(new_length);
        for end in &mut self.ends[range.end..] {
            *end = *end - old_end + new_end;
        }
        self.ends.splice(range, item.map(|_| new_end));
    }

    /// Removes and returns the items from `index` on.
    pub fn split_off(&mut self, index: usize) -> Self {
        let start: usize = self.offset(index);
        Self {
            bytes: self.bytes.split_off(start),
            ends: self.ends.drain(index..).map(|end| end - start).collect(),
        }
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }
}
