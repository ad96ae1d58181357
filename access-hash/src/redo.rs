//! What PostgreSQL's WAL does to a hash index's pages. The records are those of `access/hash_xlog.h`.

use access_common::wal::{Block, Data, Record, UNKNOWN_RECORD};
use storage_page::{BlockNumber, ItemNumber, PAGE_HEADER_SIZE, Page, PageError};

use crate::metadata::Metadata;
use crate::page::{HAS_DEAD_ENTRIES, NEEDS_SPLIT_CLEANUP, Special};
use crate::write::{BITMAP_LIST_OFFSET, BITMAPS_MAX, format_bitmap_page, place_of};

const INIT_METAPAGE: u8 = 0x00;
const INIT_BITMAP: u8 = 0x10;
const INSERT: u8 = 0x20;
const ADD_OVERFLOW: u8 = 0x30;
const SPLIT_BEGIN: u8 = 0x40;
const SPLIT_END: u8 = 0x60;
/// Entries move to an earlier page of their bucket. A squeeze also frees the page that they leave.
const MOVE: u8 = 0x70;
const SQUEEZE: u8 = 0x80;
const DELETE: u8 = 0x90;
const SPLIT_CLEANUP: u8 = 0xA0;
const SET_COUNT: u8 = 0xB0;
const VACUUM_PAGE: u8 = 0xC0;

const OUT_OF_RANGE: PageError = PageError::Content("a WAL record takes its counts out of range");

pub(crate) fn change(
    record: &Record<'_>,
    block: &Block<'_>,
    page: &mut Page,
) -> Result<(), PageError> {
    let (mut main, mut data) = (record.data(), block.data());
    match (record.kind, block.id) {
        (INIT_METAPAGE, 0) => {
            let (rows, function, per_bucket): (f64, u32, u16) = main.read()?;
            let mut metadata = Metadata::with_buckets_of(per_bucket.max(1), rows as u64, function);
            metadata.hashm_nmaps = 0;
            metadata.write(page);
            Ok(())
        }
        (INIT_BITMAP, 0) | (ADD_OVERFLOW, 3) => {
            format_bitmap_page(page);
            Ok(())
        }
        (INIT_BITMAP, 1) => list_bitmap(page, record.block_number(0)?),
        (INSERT, 0) => page.insert_at(main.read()?, data.rest()),
        (INSERT, 1) => add_to_count(page, 1.0),
        (ADD_OVERFLOW, 0) => {
            page.format(Special::overflow(data.read()?, record.block_number(1)?));
            Ok(())
        }
        (ADD_OVERFLOW, 1) => set_next(page, record.block_number(0)?),
        (ADD_OVERFLOW, 2) | (SQUEEZE, 5) => {
            let (byte, bit) = place_of(data.read()?);
            let byte = &mut page.bytes_mut()[PAGE_HEADER_SIZE + byte];
            *byte = if record.kind == SQUEEZE {
                *byte & !bit
            } else {
                *byte | bit
            };
            Ok(())
        }
        (ADD_OVERFLOW, 4) => {
            let (_, is_reused): (u16, bool) = main.read()?;
            let bitmap = record.block_number(3).ok().filter(|_| !is_reused);
            bitmap.map_or(Ok(()), |bitmap| list_bitmap(page, bitmap))?;
            revise_metadata(page, |metadata| {
                metadata.hashm_firstfree = data.read()?;
                let spares = spares_of(metadata)?;
                *spares = spares.wrapping_add(u32::from(!is_reused) + u32::from(bitmap.is_some()));
                Ok(())
            })
        }
        (SPLIT_BEGIN, id) => begin_split(id, main, data, page),
        (SPLIT_END, id @ (0 | 1)) => {
            let flags = main.packed::<[u16; 2]>()?[usize::from(id)];
            page.revise_special(|special: &mut Special| special.hasho_flag = flags)
        }
        // The bucket's primary page is named only to be locked.
        (MOVE | SQUEEZE | DELETE, 0) => Ok(()),
        (MOVE, 1) => add_entries(page, main.read()?, data),
        (MOVE, 2) => page.remove_all(&data.remaining_items()?),
        (SQUEEZE, id) => {
            let (previous, next, count, _, is_previous): (u32, BlockNumber, u16, bool, bool) =
                main.read()?;
            match id {
                1 if is_previous => {
                    add_entries(page, count, data).and_then(|()| set_next(page, next))
                }
                1 => add_entries(page, count, data),
                2 => {
                    page.format(Special::UNUSED);
                    Ok(())
                }
                3 => set_next(page, next),
                4 => {
                    page.revise_special(|special: &mut Special| special.hasho_prevblkno = previous)
                }
                _ => revise_metadata(page, |metadata| {
                    data.read().map(|first| metadata.hashm_firstfree = first)
                }),
            }
        }
        (DELETE, 1) => {
            let cleared = if main.read()? { HAS_DEAD_ENTRIES } else { 0 };
            page.remove_all(&data.remaining_items()?)?;
            page.revise_special(|special: &mut Special| special.hasho_flag &= !cleared)
        }
        (SPLIT_CLEANUP, 0) => {
            page.revise_special(|special: &mut Special| special.hasho_flag &= !NEEDS_SPLIT_CLEANUP)
        }
        (SET_COUNT, 0) => revise_metadata(page, |metadata| {
            main.packed().map(|count| metadata.hashm_ntuples = count)
        }),
        (VACUUM_PAGE, id) => {
            // The count is 16 bits wide from version 16 and 32 before, and the items follow at the same place.
            let (_, count, _): (u32, u16, u16) = main.read()?;
            if id == 1 {
                return add_to_count(page, -f64::from(count));
            }
            page.remove_all(&main.list(count)?)?;
            page.revise_special(|special: &mut Special| special.hasho_flag &= !HAS_DEAD_ENTRIES)
        }
        _ => Err(UNKNOWN_RECORD),
    }
}

/// The pages are the old bucket's, the new bucket's, and the metapage.
fn begin_split(
    id: u8,
    mut main: Data<'_>,
    mut data: Data<'_>,
    page: &mut Page,
) -> Result<(), PageError> {
    const HAS_MASKS: u8 = 1;
    const HAS_PHASE: u8 = 2;
    let (bucket, old_flags, new_flags, parts): (u32, u16, u16, u8) = main.read()?;
    match id {
        0 => page.revise_special(|special: &mut Special| {
            (special.hasho_flag, special.hasho_prevblkno) = (old_flags, bucket)
        }),
        1 => {
            page.format(Special::primary(bucket, bucket));
            page.revise_special(|special: &mut Special| special.hasho_flag = new_flags)
        }
        _ => revise_metadata(page, |metadata| {
            metadata.hashm_maxbucket = bucket;
            if parts & HAS_MASKS != 0 {
                (metadata.hashm_lowmask, metadata.hashm_highmask) = data.read()?;
            }
            if parts & HAS_PHASE != 0 {
                metadata.hashm_ovflpoint = data.read()?;
                *spares_of(metadata)? = data.read()?;
            }
            Ok(())
        }),
    }
}

fn set_next(page: &mut Page, next: BlockNumber) -> Result<(), PageError> {
    page.revise_special(|special: &mut Special| special.hasho_nextblkno = next.0)
}

/// The data is the entries' item numbers, and then the entries.
fn add_entries(page: &mut Page, count: u16, mut data: Data<'_>) -> Result<(), PageError> {
    (data.list::<ItemNumber>(count)?.into_iter())
        .try_for_each(|item| page.insert_at(item, data.index_tuple()?))
}

fn revise_metadata(
    page: &mut Page,
    edit: impl FnOnce(&mut Metadata) -> Result<(), PageError>,
) -> Result<(), PageError> {
    let mut metadata = Metadata::of(page)?;
    edit(&mut metadata)?;
    page.set_contents(&metadata);
    Ok(())
}

fn spares_of(metadata: &mut Metadata) -> Result<&mut u32, PageError> {
    (metadata
        .hashm_spares
        .get_mut(metadata.hashm_ovflpoint as usize))
    .ok_or(OUT_OF_RANGE)
}

fn add_to_count(page: &mut Page, entries: f64) -> Result<(), PageError> {
    revise_metadata(page, |metadata| {
        metadata.hashm_ntuples =
            (f64::from_le_bytes(metadata.hashm_ntuples) + entries).to_le_bytes();
        Ok(())
    })
}

fn list_bitmap(page: &mut Page, bitmap: BlockNumber) -> Result<(), PageError> {
    let count = Metadata::of(page)?.hashm_nmaps;
    let slots = &mut page.bytes_mut()[BITMAP_LIST_OFFSET..].as_chunks_mut().0[..BITMAPS_MAX];
    *slots.get_mut(count as usize).ok_or(OUT_OF_RANGE)? = bitmap.0.to_le_bytes();
    revise_metadata(page, |metadata| {
        metadata.hashm_nmaps += 1;
        Ok(())
    })
}
