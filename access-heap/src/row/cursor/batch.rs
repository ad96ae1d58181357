//! The wanted tuples of a scan's current page, and where their columns lie.

use std::ops::Range;

use access_common::Direction;
use storage_page::{BlockNumber, ItemNumber, ItemState, TupleId};
use types::Attribute;

use super::row::{Place, Row};
use crate::page::HeapPage;
use crate::visibility::{TupleState, Visibility};
use crate::{HeapTuple, Selection};

pub(super) struct Batch<'a> {
    /// Where each lies in [`Row::tuples`].
    pub tuples: Vec<(TupleId, Range<usize>)>,
    /// The tuple last returned; `None` before the first, whichever way the scan moves.
    current: Option<usize>,
    /// The columns of so many tuples, from the first on, have been found. The others are split when their turn comes.
    pub split: usize,
    /// The table's columns up to the last selected, and their places in a row. `None` if no tuple can be split ahead.
    columns: Option<(&'a [Attribute], &'a [Option<usize>])>,
}

impl<'a> Batch<'a> {
    pub fn new(attributes: &'a [Attribute], selection: &'a Selection) -> Self {
        let positions = selection.positions.as_deref();
        Self {
            tuples: Vec::new(),
            current: None,
            split: 0,
            columns: positions.and_then(|it| Some((attributes.get(..it.len())?, it))),
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.tuples.clear();
        (self.current, self.split) = (None, 0);
    }

    #[inline]
    pub fn step(&mut self, direction: Direction) -> Option<usize> {
        let next = match direction {
            Direction::Forward => self.current.map_or(0, |current| current + 1),
            Direction::Backward => self.current.unwrap_or(self.tuples.len()).checked_sub(1)?,
        };
        self.current = Some(next).filter(|&next| next < self.tuples.len());
        self.current
    }

    /// Steps forward, if that leads to a tuple which has been split.
    #[inline(always)]
    pub fn step_to_split(&mut self) -> Option<usize> {
        let next = self.current? + 1;
        (next < self.split).then(|| *self.current.insert(next))
    }

    /// Adds a copy of `tuple`.
    #[inline(always)]
    pub fn push(&mut self, row: &mut Row, id: TupleId, tuple: HeapTuple<'_>) {
        let start = row.tuples.len();
        row.tuples.extend_from_slice(tuple.bytes());
        row.reserve(self.tuples.len() + 1);
        self.add(row, id, tuple, start);
    }

    /// Becomes all the visible tuples of `page`, with one copy for them all. `None` if one of them is damaged.
    #[inline(never)]
    pub fn fill(
        &mut self,
        row: &mut Row,
        (block, page): (BlockNumber, HeapPage<'_>),
        visibility: &mut Visibility<'_>,
    ) -> Option<()> {
        let ((first, bytes), is_all_visible) = (page.tuple_space()?, page.is_all_visible());
        row.tuples.extend_from_slice(bytes);
        row.reserve(page.line_pointers().len());
        for (index, &pointer) in page.line_pointers().iter().enumerate() {
            if pointer.state() == ItemState::Normal {
                let item = ItemNumber::from_index(index);
                let tuple = page.tuple_at(item, pointer).ok()?;
                if is_all_visible || visibility.state_of(tuple).ok()? == TupleState::Live {
                    self.add(
                        row,
                        TupleId { block, item },
                        tuple,
                        pointer.offset() - first,
                    );
                }
            }
        }
        Some(())
    }

    /// Adds the tuple whose copy begins at `start`.
    #[inline(always)]
    fn add(&mut self, row: &mut Row, id: TupleId, tuple: HeapTuple<'_>, start: usize) {
        let end = start + tuple.length();
        if let Some((attributes, positions)) = self.columns
            && self.split == self.tuples.len()
        {
            let (places, data) = (
                &mut row.places[self.split * row.width..],
                end - tuple.data().len(),
            );
            let found = tuple.split_plain(
                attributes,
                #[inline(always)]
                |column, datum| {
                    if let Some(position) = positions[column] {
                        places[position] = datum.map_or(Place::Null, |it| {
                            Place::InTuple(data + it.start..data + it.end)
                        });
                    }
                },
            );
            self.split += usize::from(found.is_some());
        }
        self.tuples.push((id, start..end));
    }
}
