//! The wanted tuples of a scan's current page or pages, and where their columns lie.

use std::ops::Range;

use access_common::Direction;
use storage_page::{BlockNumber, ItemNumber, TupleId};
use types::Attribute;

use super::row::{Place, Row};
use crate::alike::Alike;
use crate::page::HeapPage;
use crate::visibility::Visibility;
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

    /// Steps forward over at most `limit` such tuples, and gives the numbers of the current one and of those.
    #[inline]
    pub fn step_over_split(&mut self, limit: usize) -> Range<usize> {
        let Some(first) = self.current else {
            return 0..0;
        };
        let last = first + limit.min(self.split.saturating_sub(first + 1));
        self.current = Some(last);
        first..last + 1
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
        let (_, bytes) = page.tuple_space()?;
        row.tuples.extend_from_slice(bytes);
        row.reserve(page.line_pointers().len());
        let start_of = |tuple: HeapTuple<'_>| tuple.bytes().as_ptr().addr() - bytes.as_ptr().addr();
        if let Some(all) = Alike::on(page)
            && (page.is_all_visible() || visibility.is_surely_live(all.first))
            && self
                .add_alike(row, block, all, start_of(all.first))
                .is_some()
        {
            return Some(());
        }
        page.for_each_visible(
            visibility,
            #[inline(always)]
            |item, tuple| {
                self.add(row, TupleId { block, item }, tuple, start_of(tuple));
                Ok(())
            },
        )
        .ok()
    }

    /// Adds a whole page's tuples, if they can be split together. The copy of the first begins at `start`.
    #[inline(always)]
    fn add_alike(
        &mut self,
        row: &mut Row,
        block: BlockNumber,
        all: Alike<'_>,
        start: usize,
    ) -> Option<()> {
        let ((attributes, positions), length) = (self.columns?, all.first.length());
        let starts = (0..all.count).map(|number| start - number * all.stride);
        let data = length - all.first.data().len();
        all.split_plain(attributes, |column, datum| {
            let Some(position) = positions[column] else {
                return;
            };
            for (places, start) in row.places.chunks_exact_mut(row.width).zip(starts.clone()) {
                places[position] = Place::in_data(start + data, datum.clone());
            }
        })?;
        self.tuples.extend(starts.enumerate().map(|(index, start)| {
            let item = ItemNumber::from_index(index);
            (TupleId { block, item }, start..start + length)
        }));
        self.split = all.count;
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
                        places[position] = Place::in_data(data, datum);
                    }
                },
            );
            self.split += usize::from(found.is_some());
        }
        self.tuples.push((id, start..end));
    }
}
