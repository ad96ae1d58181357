//! Appending rows to the pending list, and merging it into the trees.
//!
//! A row's tuples lie together and in key order. They share the last page if all fit there, and
//! otherwise start on a new one. A page says whether it ends with the end of a row, and how many rows
//! end on it.

use access_common::write::IndexValues;
use access_common::{Error, IndexTuple, VisitError, Walk, inspect};
use storage_bufmgr::Draft;
use storage_page::{BlockNumber, PAGE_SIZE, Page, TupleId, item_space};

use super::inverter::Inverter;
use super::items::Items;
use super::key::{Key, KeyTypes, Refusal};
use super::key_tree::KeyInserter;
use super::node::CONTENT_BYTES;
use super::pages::Pages;
use super::tuple;
use crate::page::{METAPAGE, Metadata, Special, Structure, link};
use crate::posting::{self, Row};

/// Every search reads the whole list, so it is merged when it passes this length.
const LIST_BYTES_MAX: usize = 4 << 20;

/// With the metapage, few enough for one step in the smallest pool.
const PAGES_FREED_PER_STEP: usize = 4;

pub(super) fn insert(
    pages: Pages<'_>,
    types: &KeyTypes,
    values: &IndexValues<'_>,
    row: TupleId,
) -> Result<(), Error> {
    let tuples: Items = tuples_of(types, values, row)?;
    let list_bytes: usize = append(pages, &tuples)? as usize * PAGE_SIZE;
    if list_bytes > LIST_BYTES_MAX.min(pages.context.memory_bytes) {
        merge(pages, types)?;
    }
    Ok(())
}

fn tuples_of(types: &KeyTypes, values: &IndexValues<'_>, row: TupleId) -> Result<Items, Error> {
    let mut keys: Vec<Key<'_>> = Vec::new();
    let add = |key| types.check(key).map(|()| keys.push(key));
    (types.extract(values, add)).map_err(|refusal| refusal.of_row(row))?;
    keys.sort_unstable_by(|left, right| types.order(*left, *right));
    keys.dedup_by(|left, right| types.order(*left, *right).is_eq());

    let (mut tuples, mut tuple): (Items, Vec<u8>) =
        (Items::for_page(keys.len()), Vec::with_capacity(64));
    for key in keys {
        types.start_tuple(key, &mut tuple)?;
        tuple::end(&mut tuple, row);
        tuples.push(&tuple);
    }
    Ok(tuples)
}

/// Adds one row's tuples, and returns the list's length in pages.
fn append(pages: Pages<'_>, tuples: &Items) -> Result<u32, Error> {
    let (mut metapage, mut metadata) = pages.edit_metapage()?;
    let mut tail: Option<(Draft<'_>, Special)> = None;
    if link(metadata.head).is_some() {
        let draft: Draft<'_> = pages.edit(BlockNumber(metadata.tail))?;
        let special: Special =
            Special::of(&draft, Structure::PendingList).map_err(pages.blame(draft.block()))?;
        if special.right().is_some() {
            return Err((pages.file).damage(draft.block(), "the pending list does not end here"));
        }
        tail = Some((draft, special));
    }

    let space: usize = tuples.iter().map(|tuple| item_space(tuple.len())).sum();
    let mut first_new: Option<Draft<'_>> = None;
    match &mut tail {
        Some((draft, special)) if space <= draft.free_gap() => {
            let blame = pages.blame(draft.block());
            (tuples.iter().try_for_each(|tuple| draft.push_item(tuple))).map_err(blame)?;
            special.maxoff = special.maxoff.saturating_add(1);
            metadata.tail_free_size = draft.free_gap() as u32;
        }
        Some((_, special)) => {
            special.set_right(
                first_new
                    .insert(write_pages(pages, tuples, &mut metadata)?)
                    .block(),
            );
        }
        None => {
            metadata.head = first_new
                .insert(write_pages(pages, tuples, &mut metadata)?)
                .block()
                .0;
        }
    }
    metadata.pending_heap_tuples = metadata.pending_heap_tuples.saturating_add(1);
    metapage.set_contents(&metadata);
    let tail: Option<Draft<'_>> = tail.map(|(mut draft, special)| {
        draft.set_special(special);
        draft
    });
    pages.apply([Some(metapage), tail, first_new].into_iter().flatten())?;
    Ok(metadata.pending_pages)
}

/// Puts a row on pages of its own, and notes the new end of the list in `metadata`. It writes them
/// from last to first, and returns the first unapplied, for the step that links them in.
fn write_pages<'a>(
    pages: Pages<'a>,
    tuples: &Items,
    metadata: &mut Metadata,
) -> Result<Draft<'a>, Error> {
    let (mut starts, mut used): (Vec<usize>, usize) = (vec![0], 0);
    for (index, tuple) in tuples.iter().enumerate() {
        used += item_space(tuple.len());
        if used > CONTENT_BYTES {
            starts.push(index);
            used = item_space(tuple.len());
        }
    }
    metadata.pending_pages = metadata.pending_pages.saturating_add(starts.len() as u32);
    metadata.tail_free_size = (CONTENT_BYTES - used) as u32;

    let (mut end, mut right): (usize, Option<BlockNumber>) = (tuples.count(), None);
    loop {
        let start: usize = starts.pop().unwrap_or(0);
        let mut draft: Draft<'a> = pages.allocate()?;
        let block: BlockNumber = draft.block();
        let special: Special = Special::new(Structure::PendingList, false, right);
        draft.format(right.map_or(special.ending_row(), |_| special));
        ((start..end).try_for_each(|index| draft.push_item(tuples.get(index))))
            .map_err(pages.blame(block))?;
        if right.is_none() {
            metadata.tail = block.0;
        }
        if starts.is_empty() {
            return Ok(draft);
        }
        pages.apply([draft])?;
        (end, right) = (start, Some(block));
    }
}

/// Moves all entries into the trees, and frees the list's pages.
pub(super) fn merge(pages: Pages<'_>, types: &KeyTypes) -> Result<(), Error> {
    let mut inverter: Inverter<'_> = Inverter::new(pages.context, types);
    let mut list: Vec<(BlockNumber, Special)> = Vec::new();
    let mut walk: Walk<'_> = pages.walk();
    let mut next: Option<BlockNumber> = link(pages.look(METAPAGE, Metadata::of)?.head);
    while let Some(block) = next {
        let special: Special = inspect(&walk.step(block)?, |page: &Page| {
            let special: Special = Special::of(page, Structure::PendingList)?;
            for index in 0..page.line_pointers().len() {
                let tuple: &[u8] = IndexTuple::at(page, index)?.bytes();
                let key: Key<'_> = types.read(tuple)?;
                match inverter.add(key, posting::read_row(tuple)?) {
                    Ok(()) => {}
                    Err(Refusal::Malformed(cause)) => return Err(cause.into()),
                    Err(Refusal::Other(error)) => return Err(VisitError::Elsewhere(error)),
                }
            }
            Ok(special)
        })?;
        list.push((block, special));
        next = special.right();
    }

    let mut inserter: KeyInserter<'_> = KeyInserter::new(pages, types);
    inverter.finish(
        |key: Key<'_>, rows: &mut Vec<Row>, is_complete: bool| match is_complete {
            true => inserter.add(key, rows),
            false => Ok(()),
        },
    )?;
    inserter.finish()?;
    free(pages, &list)
}

/// Takes the pages off the front of the list. Those of a row that is cut in two lose nothing by it,
/// since the trees have the whole row.
fn free(pages: Pages<'_>, list: &[(BlockNumber, Special)]) -> Result<(), Error> {
    for front in list.chunks(PAGES_FREED_PER_STEP) {
        let (mut metapage, mut metadata) = pages.edit_metapage()?;
        let mut drafts: Vec<Draft<'_>> = Vec::new();
        for &(block, special) in front {
            metadata.drop_first_page(special);
            drafts.push(pages.discard(block)?);
        }
        metapage.set_contents(&metadata);
        pages.apply(drafts.into_iter().chain([metapage]))?;
    }
    let mut blocks: Vec<BlockNumber> = list.iter().map(|&(block, _)| block).collect();
    blocks.sort_unstable();
    pages.free_space.release(pages.writer(), &blocks)
}
