//! What PostgreSQL's WAL does to a GIN index's pages. The records are those of `access/ginxlog.h`.
//!
//! Splits, and the vacuum of a page of keys, come as images.

use std::borrow::Cow;

use access_common::wal::{Block, Data, Record, UNKNOWN_RECORD};
use storage_page::{ItemNumber, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageError, TupleId};

use crate::page::{Metadata, Special, Structure, link};
use crate::posting::{
    BOUND_BYTES, MALFORMED, Row, decode_segment, encode_segment, read_row, segment_length,
};

const CREATE_POSTING_TREE: u8 = 0x10;
const INSERT: u8 = 0x20;
const DELETE_PAGE: u8 = 0x50;
const UPDATE_METAPAGE: u8 = 0x60;
const ADD_PENDING_PAGE: u8 = 0x70;
const DELETE_PENDING_PAGES: u8 = 0x80;
const VACUUM_POSTING_LEAF: u8 = 0x90;

/// Where a posting tree's page has its segments, or its downlinks.
const CONTENTS: std::ops::Range<usize> =
    PAGE_HEADER_SIZE + BOUND_BYTES..PAGE_SIZE - size_of::<Special>();

/// A child's block number, and the TID that bounds it.
type Downlink = [u8; 10];

pub(crate) fn change(
    record: &Record<'_>,
    block: &Block<'_>,
    page: &mut Page,
) -> Result<(), PageError> {
    let (mut main, mut data) = (record.data(), block.data());
    match (record.kind, block.id) {
        (CREATE_POSTING_TREE, 0) => {
            let length: u32 = main.read()?;
            page.format(Special::new(Structure::PostingTree, true, None));
            set_contents(page, main.take(length as usize)?)
        }
        (INSERT, 0) => insert(main, data, page),
        (INSERT, 1) => page.revise_special(Special::complete_split),
        (VACUUM_POSTING_LEAF, 0) => edit_segments(page, data),
        (DELETE_PAGE, id) => {
            let (item, right, deleter): (ItemNumber, _, _) = main.read()?;
            match id {
                0 => {
                    page.header_mut().pd_prune_xid = deleter;
                    page.revise_special(|special: &mut Special| *special = special.deleted())
                }
                1 => edit_downlinks(page, item, |downlinks| _ = downlinks.remove(item.index())),
                _ => page.revise_special(|special: &mut Special| special.set_right(right)),
            }
        }
        (UPDATE_METAPAGE, id) => {
            main.take(16)?;
            let metadata: Metadata = main.packed()?;
            let (_, right, count): (u32, _, u32) = main.read()?;
            match (id, count) {
                (0, _) => write_metapage(page, &metadata),
                (_, 0) => page.revise_special(|special: &mut Special| special.set_right(right)),
                _ => {
                    append(page, &mut data)?;
                    page.revise_special(|special: &mut Special| {
                        special.maxoff = special.maxoff.wrapping_add(1)
                    })
                }
            }
        }
        (ADD_PENDING_PAGE, 0) => {
            let right = link(main.read()?);
            let special = Special::new(Structure::PendingList, false, right);
            page.format(if right.is_none() {
                special.ending_row()
            } else {
                special
            });
            append(page, &mut data)
        }
        (DELETE_PENDING_PAGES, 0) => write_metapage(page, &main.packed()?),
        (DELETE_PENDING_PAGES, _) => {
            page.format(Special::FREE);
            Ok(())
        }
        _ => Err(UNKNOWN_RECORD),
    }
}

fn write_metapage(page: &mut Page, metadata: &Metadata) -> Result<(), PageError> {
    page.format(Special::METAPAGE);
    page.set_contents(metadata);
    Ok(())
}

fn append(page: &mut Page, data: &mut Data<'_>) -> Result<(), PageError> {
    (data.remaining_tuples()?.into_iter()).try_for_each(|tuple| page.push_item(tuple))
}

/// Above the leaves, an insert follows a child's split: the old downlink passes to the right half, and the new one,
/// which goes before it, leads to the left.
fn insert(mut main: Data<'_>, mut data: Data<'_>, page: &mut Page) -> Result<(), PageError> {
    const IN_POSTING_TREE: u16 = 1;
    const IN_LEAF: u16 = 2;
    let flags: u16 = main.read()?;
    let right_half = (flags & IN_LEAF == 0).then(|| main.packed::<[[u8; 4]; 2]>());
    match (flags & IN_POSTING_TREE != 0, right_half.transpose()?) {
        (true, None) => edit_segments(page, data),
        (true, Some([_, right_half])) => {
            let (item, downlink) = (data.read::<ItemNumber>()?, data.packed::<Downlink>()?);
            edit_downlinks(page, item, |downlinks| {
                downlinks[item.index()][..4].copy_from_slice(&right_half);
                downlinks.insert(item.index(), downlink);
            })
        }
        (false, halves) => {
            let (item, replaces, _): (ItemNumber, bool, u8) = data.read()?;
            if let Some([_, [a, b, c, d]]) = halves {
                *page
                    .item_mut(item.index())?
                    .first_chunk_mut()
                    .ok_or(MALFORMED)? = [a, b, c, d, 0, 0];
            }
            if replaces {
                page.remove(item)?;
            }
            page.insert_at(item, data.index_tuple()?)
        }
    }
}

fn set_contents(page: &mut Page, bytes: &[u8]) -> Result<(), PageError> {
    (page.bytes_mut()[CONTENTS]
        .get_mut(..bytes.len())
        .ok_or(MALFORMED)?)
    .copy_from_slice(bytes);
    page.header_mut().pd_lower = (CONTENTS.start + bytes.len()) as u16;
    Ok(())
}

/// Lets `edit` change the downlinks of a posting tree's page, among which is `item`.
fn edit_downlinks(
    page: &mut Page,
    item: ItemNumber,
    edit: impl FnOnce(&mut Vec<Downlink>),
) -> Result<(), PageError> {
    let count = usize::from(page.special::<Special>()?.maxoff);
    let downlinks =
        (page.bytes()[CONTENTS].as_chunks().0.get(..count)).filter(|_| item.index() < count);
    let mut downlinks = downlinks.ok_or(MALFORMED)?.to_vec();
    edit(&mut downlinks);
    set_contents(page, downlinks.as_flattened())?;
    page.revise_special(|special: &mut Special| special.maxoff = downlinks.len() as u16)
}

fn rows_of(ids: &[u8]) -> Result<Vec<Row>, PageError> {
    ids.chunks(TupleId::SIZE).map(read_row).collect()
}

fn segment_of(mut rows: Vec<Row>) -> Result<Vec<u8>, PageError> {
    rows.sort_unstable();
    rows.dedup();
    let mut segment = Vec::new();
    match rows.is_empty() || encode_segment(&rows, PAGE_SIZE, &mut segment) == rows.len() {
        true => Ok(segment),
        false => Err(MALFORMED),
    }
}

fn take_segment<'a>(data: &mut Data<'a>) -> Result<&'a [u8], PageError> {
    data.take(segment_length(data.rest())?)
}

/// Each edit names a segment by its place before any of them.
fn edit_segments(page: &mut Page, mut edits: Data<'_>) -> Result<(), PageError> {
    const DELETE: u8 = 1;
    const INSERT_BEFORE: u8 = 2;
    const REPLACE: u8 = 3;
    const ADD_ROWS: u8 = 4;
    let special: Special = page.special()?;
    let old = match special.is_compressed() {
        true => Cow::from(page.lower_part().get(BOUND_BYTES..).ok_or(MALFORMED)?),
        // A page from before version 9.4 first becomes one segment.
        false => {
            let ids = page.bytes()[CONTENTS].get(..usize::from(special.maxoff) * TupleId::SIZE);
            segment_of(rows_of(ids.ok_or(MALFORMED)?)?)?.into()
        }
    };
    let (mut old, mut passed, mut new) = (Data::new(&old), 0, Vec::with_capacity(PAGE_SIZE));
    for _ in 0..edits.read::<u16>()? {
        let (place, action): (u8, u8) = edits.read()?;
        while passed < usize::from(place) {
            new.extend(take_segment(&mut old)?);
            passed += 1;
        }
        let replaced = (action != INSERT_BEFORE)
            .then(|| take_segment(&mut old))
            .transpose()?;
        passed += usize::from(replaced.is_some());
        match (action, replaced) {
            (DELETE, _) => {}
            (INSERT_BEFORE | REPLACE, _) => new.extend(take_segment(&mut edits)?),
            (ADD_ROWS, Some(segment)) => {
                let count = usize::from(edits.read::<u16>()?);
                let mut rows = rows_of(edits.take(count * TupleId::SIZE)?)?;
                decode_segment(segment, |row| rows.push(row))?;
                new.extend(segment_of(rows)?);
            }
            _ => return Err(UNKNOWN_RECORD),
        }
    }
    new.extend(old.rest());
    set_contents(page, &new)?;
    page.set_special(special.compressed());
    Ok(())
}
