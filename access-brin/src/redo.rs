//! What PostgreSQL's WAL does to a BRIN index's pages. The records are those of `access/brin_xlog.h`.

use access_common::wal::{Block, Record, UNKNOWN_RECORD};
use storage_page::{BlockNumber, ItemNumber, PAGE_HEADER_SIZE, Page, PageError, TupleId};

use crate::page::{MAGIC, PageKind, RANGES_PER_PAGE};

const CREATE: u8 = 0x00;
const INSERT: u8 = 0x10;
/// A summary moves to another page.
const UPDATE: u8 = 0x20;
const UPDATE_IN_PAGE: u8 = 0x30;
const EXTEND_RANGE_MAP: u8 = 0x40;
const DESUMMARIZE: u8 = 0x50;

const NO_SUMMARY: TupleId = TupleId {
    block: BlockNumber::INVALID,
    item: ItemNumber(0),
};

pub(crate) fn change(
    record: &Record<'_>,
    block: &Block<'_>,
    page: &mut Page,
) -> Result<(), PageError> {
    let (mut main, summary) = (record.data(), block.data().rest());
    // The highest bit says only that the page is formatted first.
    let kind = record.kind & 0x70;
    let old_item = (kind == UPDATE).then(|| main.read()).transpose()?;
    match (kind, block.id) {
        (CREATE, 0) => {
            let (range_blocks, version): (u32, u16) = main.read()?;
            PageKind::Meta.format(page);
            page.set_contents(&[MAGIC, version.into(), range_blocks, 0]);
        }
        (INSERT | UPDATE, 0) => {
            if block.is_initialized {
                PageKind::Summaries.format(page);
            }
            page.occupy(main.read::<(u32, u32, _)>()?.2, summary)?;
        }
        (INSERT | UPDATE, 1) => {
            let (table_block, range_blocks, item) = main.read()?;
            let block = record.block_number(0)?;
            map_range(page, table_block, range_blocks, TupleId { block, item })?;
        }
        (UPDATE, 2) => page.vacate(old_item.ok_or(UNKNOWN_RECORD)?)?,
        (UPDATE_IN_PAGE, 0) => page.overwrite(main.read()?, summary)?,
        (EXTEND_RANGE_MAP, 0) => {
            let [magic, version, range_blocks, _] = page.contents::<[u32; 4]>();
            page.set_contents(&[magic, version, range_blocks, main.read()?]);
        }
        (EXTEND_RANGE_MAP, 1) => PageKind::RangeMap.format(page),
        (DESUMMARIZE, 0) => {
            let (range_blocks, table_block) = main.read()?;
            map_range(page, table_block, range_blocks, NO_SUMMARY)?;
        }
        (DESUMMARIZE, 1) => page.vacate(main.read::<(u32, u32, _)>()?.2)?,
        _ => return Err(UNKNOWN_RECORD),
    }
    Ok(())
}

/// Notes on a page of the range map where the summary of a table's block is.
fn map_range(
    page: &mut Page,
    table_block: u32,
    range_blocks: u32,
    summary: TupleId,
) -> Result<(), PageError> {
    let range = table_block
        .checked_div(range_blocks)
        .ok_or(UNKNOWN_RECORD)?;
    page.bytes_mut()[PAGE_HEADER_SIZE..].as_chunks_mut().0[(range % RANGES_PER_PAGE) as usize] =
        summary.to_bytes();
    Ok(())
}
