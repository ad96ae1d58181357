//! What PostgreSQL's WAL does to a B-tree's pages. The records are those of `access/nbtxlog.h`.

use access_common::IndexTuple;
use access_common::wal::{Block, Data, Record, UNKNOWN_RECORD};
use storage_page::{BlockNumber, ItemNumber, PAGE_SIZE, Page, PageError, TupleId};

use crate::form::{Posting, bare_pivot, start_copy};
use crate::page::{
    DELETED, HALF_DEAD, HAS_FULL_TRANSACTION, HAS_GARBAGE, INCOMPLETE_SPLIT, Metadata, Node, ROOT,
    Special,
};
use crate::tuple::BtreeTuple;

const INSERT_LEAF: u8 = 0x00;
const INSERT_UPPER: u8 = 0x10;
const INSERT_META: u8 = 0x20;
/// The new entry goes to the left half, or to the right one.
const SPLIT_LEFT: u8 = 0x30;
const SPLIT_RIGHT: u8 = 0x40;
const INSERT_IN_POSTING: u8 = 0x50;
const DEDUPLICATE: u8 = 0x60;
const DELETE: u8 = 0x70;
const UNLINK: u8 = 0x80;
const UNLINK_META: u8 = 0x90;
const NEW_ROOT: u8 = 0xA0;
const MARK_HALF_DEAD: u8 = 0xB0;
const VACUUM: u8 = 0xC0;
const META_CLEANUP: u8 = 0xE0;

const MISFIT: PageError =
    PageError::Content("a WAL record does not fit the entries that it changes");

pub(crate) fn change(
    record: &Record<'_>,
    block: &Block<'_>,
    page: &mut Page,
) -> Result<(), PageError> {
    let (mut main, mut data) = (record.data(), block.data());
    match (record.kind, block.id) {
        (INSERT_LEAF | INSERT_UPPER | INSERT_META, 0) => page.insert_at(main.read()?, data.rest()),
        (INSERT_IN_POSTING, 0) => {
            let item: ItemNumber = main.read()?;
            let place = data.read()?;
            let entry = swap_into_posting(page, item, place, data.rest())?;
            page.insert_at(item, &entry)
        }
        (INSERT_UPPER | INSERT_META | NEW_ROOT, 1) | (SPLIT_LEFT | SPLIT_RIGHT, 3) => {
            page.revise_special(|special: &mut Special| special.btpo_flags &= !INCOMPLETE_SPLIT)
        }
        (INSERT_META | NEW_ROOT, 2) | (UNLINK_META, 4) | (META_CLEANUP, 0) => {
            let (version, root, level, fast_root, fast_level, deleted, is_equal_image) =
                data.read()?;
            let mut metadata = (Metadata::new(is_equal_image).with_root(root, level))
                .with_fast_root(fast_root, fast_level);
            (metadata.btm_version, metadata.btm_last_cleanup_num_delpages) = (version, deleted);
            metadata.write(page);
            Ok(())
        }
        (SPLIT_LEFT | SPLIT_RIGHT, 0) => keep_left_half(record, data, page),
        (SPLIT_LEFT | SPLIT_RIGHT, 1) => {
            let next = record.block_number(2).unwrap_or_default();
            page.format(between(record.block_number(0)?, next, main.read()?));
            fill_backwards(page, data)
        }
        (SPLIT_LEFT | SPLIT_RIGHT, 2) => {
            let right_half = record.block_number(1)?;
            page.revise_special(|special: &mut Special| special.btpo_prev = right_half.0)
        }
        (NEW_ROOT, 0) => {
            page.format(Special::on_level(main.read::<(u32, u32)>()?.1).with_flags(ROOT));
            fill_backwards(page, data)
        }
        (DEDUPLICATE, 0) => deduplicate(page, &data.list(main.read::<u16>()?)?),
        (VACUUM, 0) => delete(page, main.read()?, data),
        (DELETE, 0) => delete(page, main.read::<(u32, _)>()?.1, data),
        (MARK_HALF_DEAD, 0) => {
            let (_, _, left, right, top): (u16, u32, _, _, _) = main.read()?;
            make_half_dead(page, (left, right, top))
        }
        (MARK_HALF_DEAD, 1) => {
            // The next child takes over this one's keys, and so its downlink's place.
            let item: ItemNumber = main.read()?;
            let next = ItemNumber(item.0.wrapping_add(1));
            let child: [u8; 4] = *page.item(next)?.first_chunk().ok_or(MISFIT)?;
            *page
                .item_mut(item.index())?
                .first_chunk_mut()
                .ok_or(MISFIT)? = child;
            page.remove(next)
        }
        (UNLINK | UNLINK_META, id) => {
            let (left, right, level, deleter, leaf): (BlockNumber, BlockNumber, _, u64, _) =
                main.read()?;
            match id {
                0 => {
                    page.format(
                        between(left, right, level).with_flags(DELETED | HAS_FULL_TRANSACTION),
                    );
                    page.set_contents(&deleter);
                    Ok(())
                }
                1 => page.revise_special(|special: &mut Special| special.btpo_next = right.0),
                2 => page.revise_special(|special: &mut Special| special.btpo_prev = left.0),
                _ => make_half_dead(page, leaf),
            }
        }
        _ => Err(UNKNOWN_RECORD),
    }
}

fn between(left: BlockNumber, right: BlockNumber, level: u32) -> Special {
    Special {
        btpo_prev: left.0,
        btpo_next: right.0,
        ..Special::on_level(level)
    }
}

/// The log has a new page's tuples as they lie on it, which is last first.
fn fill_backwards(page: &mut Page, mut data: Data<'_>) -> Result<(), PageError> {
    (data.remaining_tuples()?.into_iter().rev()).try_for_each(|tuple| page.push_item(tuple))
}

/// Such a leaf has only a high key, which leads to the top of the branch that is being deleted.
fn make_half_dead(
    page: &mut Page,
    (left, right, top): (BlockNumber, BlockNumber, BlockNumber),
) -> Result<(), PageError> {
    page.format(between(left, right, 0).with_flags(HALF_DEAD));
    page.push_item(&bare_pivot(top))
}

/// A new entry's row falls within the posting list before `item`. It goes to `place` there, and the list's last row
/// goes to the entry, which is returned.
fn swap_into_posting(
    page: &mut Page,
    item: ItemNumber,
    place: u16,
    entry: &[u8],
) -> Result<Vec<u8>, PageError> {
    let (index, mut entry) = (item.index().wrapping_sub(1), entry.to_vec());
    let (key, rows) = BtreeTuple(IndexTuple::at(page, index)?).key_and_rows()?;
    let list = key.len()..key.len() + size_of_val(rows);
    let rows = page
        .item_mut(index)?
        .get_mut(list)
        .ok_or(MISFIT)?
        .as_chunks_mut::<{ TupleId::SIZE }>()
        .0;
    let moved = rows
        .get_mut(place.into()..)
        .filter(|moved| !moved.is_empty())
        .ok_or(MISFIT)?;
    moved.rotate_right(1);
    std::mem::swap(&mut moved[0], entry.first_chunk_mut().ok_or(MISFIT)?);
    Ok(entry)
}

fn keep_left_half(
    record: &Record<'_>,
    mut data: Data<'_>,
    page: &mut Page,
) -> Result<(), PageError> {
    let (level, first_right, new_item, place): (u32, ItemNumber, ItemNumber, u16) =
        record.data().read()?;
    let mut old = *page;
    let mut entry = match (record.kind, place) {
        (SPLIT_RIGHT, 0) => None,
        (_, 0) => Some(data.index_tuple()?.to_vec()),
        _ => Some(swap_into_posting(
            &mut old,
            new_item,
            place,
            data.index_tuple()?,
        )?),
    };
    entry.take_if(|_| record.kind == SPLIT_RIGHT);
    let old = Node::parse(&old)?;
    let left = BlockNumber(old.special().btpo_prev);
    page.format(between(left, record.block_number(1)?, level).with_flags(INCOMPLETE_SPLIT));
    page.push_item(data.index_tuple()?)?;
    for index in old.first_entry()..first_right.index() {
        if let Some(entry) = entry.take_if(|_| index == new_item.index()) {
            page.push_item(&entry)?;
        }
        page.push_item(old.tuple(index)?.bytes())?;
    }
    entry.map_or(Ok(()), |entry| page.push_item(&entry))
}

/// Merges each of `groups`, a first item and a count, into one posting tuple.
fn deduplicate(page: &mut Page, groups: &[(ItemNumber, u16)]) -> Result<(), PageError> {
    let old = *page;
    let (old, mut groups, mut posting) = (
        Node::parse(&old)?,
        groups.iter().peekable(),
        Posting::default(),
    );
    start_copy(old, page)?;
    let mut entries = old.entries();
    while let Some(index) = entries.next() {
        let Some(&(_, count)) = groups.next_if(|group| group.0.index() == index) else {
            page.push_item(old.tuple(index)?.bytes())?;
            continue;
        };
        posting.start(old.tuple(index)?.key_and_rows()?.0);
        for member in [index]
            .into_iter()
            .chain(entries.by_ref())
            .take(count.into())
        {
            let rows = old.tuple(member)?.rows()?;
            if !posting.has_room_for(rows.len(), PAGE_SIZE / 2) {
                return Err(MISFIT);
            }
            posting.extend(rows);
        }
        posting.finish_on(page)?;
    }
    page.revise_special(|special: &mut Special| special.btpo_flags &= !HAS_GARBAGE)
}

/// Removes whole tuples, and single rows from the posting lists of others.
fn delete(
    page: &mut Page,
    (deleted, shortened): (u16, u16),
    mut data: Data<'_>,
) -> Result<(), PageError> {
    let (deleted, shortened) = (data.list(deleted)?, data.list::<ItemNumber>(shortened)?);
    let mut posting = Posting::default();
    for item in shortened {
        let count: u16 = data.read()?;
        let mut gone = data.list::<u16>(count)?.into_iter().peekable();
        let (key, rows) = BtreeTuple(IndexTuple::at(page, item.index())?).key_and_rows()?;
        posting.start(key);
        for (place, row) in (0..).zip(rows) {
            if gone.next_if_eq(&place).is_none() {
                posting.extend(&[*row]);
            }
        }
        page.overwrite(item, posting.finish().ok_or(MISFIT)?)?;
    }
    page.remove_all(&deleted)?;
    page.revise_special(|special: &mut Special| special.btpo_flags &= !HAS_GARBAGE)
}
