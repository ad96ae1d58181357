//! What PostgreSQL's WAL does to a GiST index's pages. The records are those of `access/gistxlog.h`.

use access_common::wal::{Block, Manager, Record, Redo, UNKNOWN_RECORD};
use storage_page::{BlockNumber, ItemNumber, LogPosition, Page, PageError};

use crate::page::{DELETED, FOLLOW_RIGHT, HAS_GARBAGE, LEAF, Special, TUPLES_DELETED};

const UPDATE: u8 = 0x00;
const DELETE: u8 = 0x10;
const SPLIT: u8 = 0x30;
const DELETE_PAGE: u8 = 0x60;

const ROOT: BlockNumber = BlockNumber(0);

pub(crate) const REDO: Redo = Redo {
    manager: Manager::GIST,
    change,
    // A child's NSN is the LSN of this very record, and so cannot be in its image.
    complete_image: Some(|record, block, page| match (record.kind, block.id) {
        (UPDATE, 1) | (SPLIT, 0) => change(record, block, page),
        _ => Ok(()),
    }),
};

fn change(record: &Record<'_>, block: &Block<'_>, page: &mut Page) -> Result<(), PageError> {
    let (mut main, mut data) = (record.data(), block.data());
    match (record.kind, block.id) {
        (UPDATE, 0) => {
            let (deleted, tuples) = (data.list(main.read::<u16>()?)?, data.remaining_tuples()?);
            if let ([item], [tuple]) = (&deleted[..], &tuples[..]) {
                return page.overwrite(*item, tuple);
            }
            page.remove_all(&deleted)?;
            tuples
                .into_iter()
                .try_for_each(|tuple| page.push_item(tuple))?;
            page.revise_special(|special: &mut Special| {
                if special.flags & LEAF != 0 && !deleted.is_empty() {
                    special.flags |= TUPLES_DELETED;
                }
            })
        }
        (UPDATE, 1) | (SPLIT, 0) => {
            page.revise_special(|special: &mut Special| special.complete_split(record.end))
        }
        (DELETE, 0) => {
            let (_, count): (u32, u16) = main.read()?;
            main.take(usize::from(record.major >= 16))?;
            page.remove_all(&main.list(count)?)?;
            page.revise_special(|special: &mut Special| {
                special.flags = special.flags & !HAS_GARBAGE | TUPLES_DELETED
            })
        }
        (SPLIT, id) => {
            // The pages replace the old one from left to right. A root that splits comes first, and is above them.
            let (old_right, nsn, was_leaf, _, follows_right): (_, LogPosition, bool, u16, bool) =
                main.read()?;
            let next = record.block_number(id + 1).ok();
            let is_unfinished = follows_right && next.is_some() && record.block_number(1)? != ROOT;
            let flags =
                if was_leaf { LEAF } else { 0 } | if is_unfinished { FOLLOW_RIGHT } else { 0 };
            page.format(match block.number {
                ROOT => Special::new(nsn, BlockNumber::INVALID, 0),
                _ => Special::new(nsn, next.unwrap_or(old_right), flags),
            });
            data.take(4)?;
            (data.remaining_tuples()?.into_iter()).try_for_each(|tuple| page.push_item(tuple))
        }
        (DELETE_PAGE, 0) => {
            page.set_contents(&main.read::<u64>()?);
            page.revise_special(|special: &mut Special| special.flags |= DELETED)
        }
        (DELETE_PAGE, 1) => page.remove(main.read::<(u64, ItemNumber)>()?.1),
        _ => Err(UNKNOWN_RECORD),
    }
}
