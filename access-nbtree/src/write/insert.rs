//! Adding an entry.
//!
//! A leaf that has no room is first deduplicated, and failing that split. Either is a step of its own,
//! after which the insertion starts again from the root. That costs little beside the step itself, and
//! means that an entry is only ever added to a page that has room for it.

use access_common::write::{IndexValues, Patch};
use access_common::{Error, IndexTuple, inspect, revise};
use storage_bufmgr::Draft;
use storage_page::{PAGE_SIZE, Page, PageError, TupleId};

use super::key::Key;
use super::split_point::Arrival;
use super::tree::Tree;
use crate::form::{ENTRY_BYTES_MAX, Posting, start_copy};
use crate::page::{BROKEN_LINK, Metadata, Node, ROOT, Role, Special};
use crate::tuple::{BtreeTuple, StoredRow};

/// Six of these about fill a page, so that a split can still share them out evenly.
const POSTING_BYTES_MAX: usize = ENTRY_BYTES_MAX / 2;

/// Deduplication that frees less than this would only put a split off for a few entries.
const DEDUPLICATION_BYTES_MIN: usize = PAGE_SIZE / 32;

/// Where an entry belongs on its leaf.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    /// The line pointer that it gets.
    pub index: usize,
    /// Its row's position among those of the tuple before, if that has the same key and later rows.
    within_list: Option<usize>,
}

impl Tree<'_> {
    pub fn insert(self, values: &IndexValues<'_>, row: TupleId) -> Result<(), Error> {
        let mut entry: Vec<u8> = Vec::with_capacity(64);
        self.columns.form_entry(values, row, &mut entry)?;
        let key: Key<'_> = Key {
            values,
            row: Some(row),
        };
        if self.insert_at_hint(key, &entry)? {
            return Ok(());
        }
        loop {
            let Some(path) = self.descend(key)? else {
                self.plant_root()?;
                continue;
            };
            let (pin, mut patch) = (self.file.pin(self.context.writer.owner(), path.leaf)?, None);
            let place = inspect(&pin, |page| {
                let place = self.find_place(page, values, row)?;
                if let Some(Place {
                    index,
                    within_list: None,
                }) = place.filter(|_| page.has_room_for(entry.len()))
                {
                    patch
                        .insert(Patch::default())
                        .insert_item(page, index, &entry);
                }
                Ok(place)
            })?;
            let place = match (place, &patch) {
                (None, _) => return Ok(()),
                (_, Some(patch)) => return Ok(self.context.writer.patch(pin, patch)?),
                (Some(place), None) => place,
            };
            drop(pin);
            let mut leaf: Draft<'_> = self.edit(path.leaf)?;
            if leaf.has_room_for(entry.len()) {
                revise(&mut leaf, |page| Ok(add(page, place, &mut entry, row)?))?;
                return Ok(self.context.writer.apply([leaf])?);
            }
            if self.columns.is_equal_image && revise(&mut leaf, |page| Ok(deduplicate(page)?))? {
                self.context.writer.apply([leaf])?;
                continue;
            }
            drop(leaf);
            let arrival: Arrival<'_> = Arrival {
                index: place.index,
                tuple: &entry,
            };
            self.split(&path, arrival)?;
        }
    }

    /// Adds `entry` where the latest search ended, if it has room there and its neighbours show that it belongs there.
    fn insert_at_hint(self, key: Key<'_>, entry: &[u8]) -> Result<bool, Error> {
        let hint = self.hints.place.take();
        let Some((block, index)) = hint.filter(|it| it.0.0 < self.file.block_count()) else {
            return Ok(false);
        };
        let (pin, mut patch) = (
            self.file.pin(self.context.writer.owner(), block)?,
            Patch::default(),
        );
        let belongs = inspect(&pin, |page| {
            let leaf = Node::parse(page)?;
            let entries = leaf.entries();
            if leaf.role() != Role::Leaf
                || !(entries.start + 1..=entries.end).contains(&index)
                || !page.has_room_for(entry.len())
            {
                return Ok(false);
            }
            let before = leaf.tuple(index - 1)?;
            let after = match index < entries.end {
                true => Some(leaf.tuple(index)?),
                false => leaf.high_key()?,
            };
            let last_row = before.rows()?.last().copied().map(TupleId::from_bytes);
            let order = self
                .columns
                .compare_values(before, key.values)?
                .then(last_row.cmp(&key.row));
            let belongs = order.is_lt()
                && after.map_or(Ok(true), |it| {
                    self.columns.compare(it, key).map(|it| it.is_gt())
                })?;
            if belongs {
                patch.insert_item(page, index, entry);
            }
            Ok(belongs)
        })?;
        if belongs {
            self.context.writer.patch(pin, &patch)?;
        }
        Ok(belongs)
    }

    /// Gives a tree with no root an empty leaf for one.
    fn plant_root(self) -> Result<(), Error> {
        let mut root: Draft<'_> = self.allocate()?;
        root.format(Special::on_level(0).with_flags(ROOT));
        let metadata: Metadata = self.metadata()?.with_root(root.block(), 0);
        self.apply(vec![root, self.edit_metapage(metadata)?])
    }

    /// `None` if the leaf has the entry already.
    pub fn find_place(
        self,
        page: &Page,
        values: &IndexValues<'_>,
        row: TupleId,
    ) -> Result<Option<Place>, PageError> {
        let leaf: Node<'_> = Node::parse_on_level(page, 0)?;
        let key: Key<'_> = Key {
            values,
            row: Some(row),
        };
        let index: usize = self.first_not_below(leaf, leaf.entries(), key)?;
        if index < leaf.entries().end {
            if self.columns.compare(leaf.tuple(index)?, key)?.is_eq() {
                return Ok(None);
            }
        } else if let Some(high_key) = leaf.high_key()?
            && self.columns.compare(high_key, key)?.is_lt()
        {
            return Err(BROKEN_LINK);
        }

        let mut within_list: Option<usize> = None;
        if index > leaf.first_entry() {
            let before: BtreeTuple<'_> = leaf.tuple(index - 1)?;
            let rows: &[StoredRow] = before.rows()?;
            if rows.len() > 1 && self.columns.compare_values(before, values)?.is_eq() {
                match rows.binary_search_by_key(&row, |&stored| TupleId::from_bytes(stored)) {
                    Ok(_) => return Ok(None),
                    Err(position) => within_list = (position < rows.len()).then_some(position),
                }
            }
        }
        Ok(Some(Place { index, within_list }))
    }
}

/// A row that belongs within a posting list pushes the last row out, and the new tuple is that one's.
/// So the list keeps its size, and every insertion takes the same room.
pub(super) fn add(
    page: &mut Page,
    place: Place,
    entry: &mut [u8],
    row: TupleId,
) -> Result<(), PageError> {
    if let Some(position) = place.within_list {
        let (key, rows) = Node::parse(page)?.tuple(place.index - 1)?.key_and_rows()?;
        let (offset, count): (usize, usize) = (key.len(), rows.len());
        let list: &mut [u8] = &mut page.item_mut(place.index - 1)?[offset..];
        let later: &mut [StoredRow] = &mut list.as_chunks_mut().0[position..count];
        later.rotate_right(1);
        let last: StoredRow = std::mem::replace(&mut later[0], row.to_bytes());
        IndexTuple::rewrite_header(entry, TupleId::from_bytes(last), false);
    }
    page.insert_item(place.index, entry)
}

/// Merges neighbours with equal keys into posting tuples, and says whether that was worth it.
fn deduplicate(page: &mut Page) -> Result<bool, PageError> {
    let old: Page = *page;
    let leaf: Node<'_> = Node::parse(&old)?;
    start_copy(leaf, page)?;
    let mut posting: Posting = Posting::default();
    for index in leaf.entries() {
        let (key, rows) = leaf.tuple(index)?.key_and_rows()?;
        if !(posting.has_key(key) && posting.has_room_for(rows.len(), POSTING_BYTES_MAX)) {
            posting.finish_on(page)?;
            posting.start(key);
        }
        posting.extend(rows);
    }
    posting.finish_on(page)?;
    Ok(page.free_gap() >= old.free_gap() + DEDUPLICATION_BYTES_MIN)
}
