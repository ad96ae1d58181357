//! A build's pages, of which only the lengths are kept.

use std::convert::Infallible;

use access_common::partition_point;
use storage_page::{PageError, item_space};

use crate::fill::Filling;
use crate::page::NODE_CAPACITY;
use crate::tuple::HEADER_SIZE;

/// A longer tuple could keep a level from ever being smaller than the one below.
const TUPLE_BYTES_MAX: usize = NODE_CAPACITY / 3;

/// The page that a level is filling.
#[derive(Clone, Copy)]
struct OpenPage {
    filling: Filling,
    last_length: usize,
    /// That of the pivot that will lead to it.
    downlink_length: usize,
}

impl OpenPage {
    fn new(downlink_length: usize) -> Self {
        Self {
            filling: Filling {
                // Its first line pointer is kept for the high key.
                free_bytes: NODE_CAPACITY - item_space(0),
                tuples: 0,
                last_list_bytes: 0,
            },
            last_length: 0,
            downlink_length,
        }
    }

    #[inline(always)]
    fn push(&mut self, length: usize) {
        self.filling.free_bytes -= item_space(length);
        self.filling.tuples += 1;
        self.last_length = length;
    }
}

#[derive(Clone)]
pub(super) struct Levels {
    leaf_fill: usize,
    leaf: OpenPage,
    /// From the leaves' parents up.
    upper: Vec<OpenPage>,
    closed_pages: u64,
}

impl Levels {
    pub fn new(leaf_fill: usize) -> Self {
        Self {
            leaf_fill,
            leaf: OpenPage::new(HEADER_SIZE),
            upper: Vec::new(),
            closed_pages: 0,
        }
    }

    /// Adds a tuple. If the leaf is full, its last tuple moves on to the next one, and `separator` is
    /// asked for the length of the pivot before that tuple.
    #[inline(always)]
    pub fn add_entry(
        &mut self,
        key_length: usize,
        list_bytes: usize,
        separator: impl FnOnce() -> Result<usize, PageError>,
    ) -> Result<(), PageError> {
        let length: usize = (key_length + list_bytes).min(TUPLE_BYTES_MAX);
        if self.leaf.filling.is_full(length, Some(self.leaf_fill)) {
            let next: OpenPage = OpenPage::new(separator()?.min(TUPLE_BYTES_MAX));
            let closed: OpenPage = std::mem::replace(&mut self.leaf, next);
            self.leaf.push(closed.last_length);
            self.add_downlink(0, closed.downlink_length);
        }
        self.leaf.push(length);
        self.leaf.filling.last_list_bytes = list_bytes;
        Ok(())
    }

    /// Adds up to `count` more tuples like the last, which had no posting list, and says for how many the leaf had room.
    #[inline(always)]
    pub fn add_while_room(&mut self, length: usize, count: usize) -> usize {
        let (length, leaf) = (length.min(TUPLE_BYTES_MAX), self.leaf);
        let after = |added: usize| Filling {
            free_bytes: leaf
                .filling
                .free_bytes
                .saturating_sub(added * item_space(length)),
            tuples: leaf.filling.tuples + added,
            ..leaf.filling
        };
        let has_room =
            |added| Ok::<_, Infallible>(!after(added).is_full(length, Some(self.leaf_fill)));
        let Ok(added) = partition_point(0..count, has_room);
        self.leaf.filling = after(added);
        added
    }

    /// Counts a page as closed, and adds its downlink to `upper[level]`.
    #[cold]
    pub fn add_downlink(&mut self, level: usize, length: usize) {
        self.closed_pages += 1;
        // A page's first downlink has no key.
        let starting = |downlink_length: usize| {
            let mut page: OpenPage = OpenPage::new(downlink_length);
            page.push(HEADER_SIZE);
            page
        };
        let Some(&open) = self.upper.get(level) else {
            return self.upper.push(starting(HEADER_SIZE));
        };
        if open.filling.is_full(length, None) {
            self.upper[level] = starting(open.last_length);
            self.add_downlink(level + 1, open.downlink_length);
        }
        self.upper[level].push(length);
    }

    /// The number of pages, with the metapage.
    pub fn finish(mut self) -> u64 {
        let has_root: bool = self.closed_pages > 0 || self.leaf.filling.tuples > 0;
        let mut downlink_length: usize = self.leaf.downlink_length;
        let mut level: usize = 0;
        // A downlink may close the page above, and so add a level.
        while level < self.upper.len() {
            self.add_downlink(level, downlink_length);
            downlink_length = self.upper[level].downlink_length;
            level += 1;
        }
        1 + self.closed_pages + u64::from(has_root)
    }
}
