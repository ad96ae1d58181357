//! What a table's records do to its two maps, mostly without naming their pages.

use access_common::FreeSpaceRule;
use access_common::wal::{Block, Record};
use smallvec::SmallVec;
use storage_page::{BlockNumber, PAGE_SIZE, Page, PageError};

use super::rows::{ALL_VISIBLE_CLEARED, NEW_ALL_VISIBLE_CLEARED, Stamp};
use super::{Kind, prune};
use crate::maps::locate_visibility_bits;
use crate::page::HeapPage;

const ALL_FROZEN: u8 = 0b10;
const BOTH_BITS: u8 = 0b11;

/// The blocks of the table whose bits `record` clears in the visibility map, and those bits.
#[inline]
fn cleared_bits(record: &Record<'_>) -> Result<SmallVec<[(BlockNumber, u8); 2]>, PageError> {
    let (mut data, mut cleared) = (record.data(), SmallVec::new());
    let (flags, bits) = match Kind::of(record) {
        Some(Kind::Insert) => (data.read::<(u16, u8)>()?.1, BOTH_BITS),
        Some(Kind::MultiInsert) => (data.read()?, BOTH_BITS),
        Some(Kind::Delete) => (Stamp::read(&mut data)?.flags, BOTH_BITS),
        Some(Kind::Lock | Kind::LockUpdated) => (Stamp::read(&mut data)?.flags, ALL_FROZEN),
        Some(Kind::Update { .. }) => {
            let flags = Stamp::read(&mut data)?.flags;
            if flags & ALL_VISIBLE_CLEARED != 0 {
                cleared.push((
                    record.block_number(1).or(record.block_number(0))?,
                    BOTH_BITS,
                ));
            }
            (u8::from(flags & NEW_ALL_VISIBLE_CLEARED != 0), BOTH_BITS)
        }
        _ => return Ok(cleared),
    };
    if flags & ALL_VISIBLE_CLEARED != 0 {
        cleared.push((record.block_number(0)?, bits));
    }
    Ok(cleared)
}

/// The pages of the visibility map on which `record` clears bits. It names them only in later minor versions.
#[inline]
pub fn visibility_pages_cleared(record: &Record<'_>) -> impl Iterator<Item = BlockNumber> + use<> {
    // A record that is too short fails in its own page's redo.
    let cleared = cleared_bits(record).unwrap_or_default();
    cleared
        .into_iter()
        .map(|(block, _)| locate_visibility_bits(block).0)
}

/// Sets and clears the bits that `record` does on the page at `number` in the visibility map.
pub fn redo_visibility_map(
    record: &Record<'_>,
    number: BlockNumber,
    page: &mut Page,
) -> Result<(), PageError> {
    if page.is_new() {
        page.format(());
    }
    if Kind::of(record) == Some(Kind::Visible) {
        let (_, bits): (u32, u8) = record.data().read()?;
        let (_, offset, shift) = locate_visibility_bits(record.block_number(1)?);
        page.bytes_mut()[offset] |= (bits & BOTH_BITS) << shift;
    }
    for (block, bits) in cleared_bits(record)? {
        if let (own, offset, shift) = locate_visibility_bits(block)
            && own == number
        {
            page.bytes_mut()[offset] &= !(bits << shift);
        }
    }
    Ok(())
}

/// For a table that is cut to `blocks`: the length that its visibility map is cut to. `last` is the map's new last
/// page, if the caller has it, and loses the bits of the blocks that are gone.
pub fn cut_visibility_map(blocks: u32, last: Option<&mut Page>) -> u32 {
    let (number, offset, shift) = locate_visibility_bits(BlockNumber(blocks));
    let is_shared = blocks > 0 && locate_visibility_bits(BlockNumber(blocks - 1)).0 == number;
    if let Some(page) = last.filter(|_| is_shared) {
        page.bytes_mut()[offset] &= (1 << shift) - 1;
        page.bytes_mut()[offset + 1..].fill(0);
    }
    number.0 + u32::from(is_shared)
}

/// When a server that replays a record enters one of its pages in the free-space map, which is not logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FreeSpaceEffect {
    /// In any case.
    Always,
    /// If it has to redo the record, and that leaves the page nearly full.
    IfFull,
}

/// When replay of `record` enters `block` in the free-space map, if ever.
#[inline]
pub fn free_space_effect(record: &Record<'_>, block: &Block<'_>) -> Option<FreeSpaceEffect> {
    match (Kind::of(record)?, block.id) {
        (Kind::Insert | Kind::MultiInsert | Kind::Update { is_hot: false }, 0) => {
            Some(FreeSpaceEffect::IfFull)
        }
        (Kind::Clean(kind), 0) if prune::frees_space(record, kind) => Some(FreeSpaceEffect::Always),
        (Kind::Visible, 1) => Some(FreeSpaceEffect::Always),
        _ => None,
    }
}

/// The free bytes that replay of `record` enters for `block`, which it has left as `page`.
pub fn recorded_free_space(
    record: &Record<'_>,
    block: &Block<'_>,
    page: &Page,
    was_redone: bool,
) -> Option<usize> {
    let effect = free_space_effect(record, block)?;
    // Only marking a page all-visible disregards whether it is out of line pointers.
    let free = match Kind::of(record) {
        Some(Kind::Visible) => FreeSpaceRule::Usable.free_space(page),
        _ => HeapPage::parse(page)
            .ok()?
            .free_space(FreeSpaceRule::Usable),
    } as usize;
    (effect == FreeSpaceEffect::Always || (was_redone && free < PAGE_SIZE / 5)).then_some(free)
}
