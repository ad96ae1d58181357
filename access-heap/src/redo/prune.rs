//! Redo of pruning, of a vacuum's second pass, and of freezing.
//!
//! Up to version 16 these are three kinds of record. From 17 there is one, whose flags announce its parts.

use access_common::TransactionId;
use access_common::wal::{Block, Data, Record};
use storage_page::{ItemNumber, ItemState, LinePointer, Page, PageError, PageHeader};

use crate::tuple::HeaderEditor;

const PRUNE: u8 = 0x10;
const VACUUM: u8 = 0x20;

const MOVES_TUPLES: u8 = 1 << 2;
const HAS_HORIZON: u8 = 1 << 3;
const HAS_FREEZING: u8 = 1 << 4;
const HAS_REDIRECTS: u8 = 1 << 5;
const HAS_DEAD: u8 = 1 << 6;
const HAS_UNUSED: u8 = 1 << 7;

/// What freezing leaves in a tuple's header: xmax, the two masks, and what becomes of a pre-9.0 vacuum's ID.
type Frozen = (TransactionId, u16, u16, u8);

/// One page's cleanup, in the same form for every version.
#[derive(Default)]
struct Cleanup {
    redirects: Vec<(ItemNumber, ItemNumber)>,
    dead: Vec<ItemNumber>,
    unused: Vec<ItemNumber>,
    frozen: Vec<(ItemNumber, Frozen)>,
    moves_tuples: bool,
}

/// Whether a record of this `kind` changes line pointers, and does not only freeze.
pub(super) fn frees_space(record: &Record<'_>, kind: u8) -> bool {
    match (record.major, record.data().rest()) {
        (17.., [_, flags, ..]) => flags & (HAS_REDIRECTS | HAS_DEAD | HAS_UNUSED) != 0,
        _ => matches!(kind, PRUNE | VACUUM),
    }
}

pub(super) fn conflict_horizon(record: &Record<'_>, kind: u8) -> Option<TransactionId> {
    let mut data = record.data();
    let has_one = match record.major {
        17.. => data.read::<(u8, u8)>().ok()?.1 & HAS_HORIZON != 0,
        _ => kind != VACUUM,
    };
    (data.packed().ok().filter(|&id| has_one && id != 0)).map(TransactionId)
}

impl Cleanup {
    fn read(record: &Record<'_>, kind: u8, mut data: Data<'_>) -> Result<Self, PageError> {
        let (mut main, mut cleanup) = (record.data(), Self::default());
        let mut plans: Vec<(Frozen, u16)> = Vec::new();
        match (record.major, kind) {
            (17.., _) => {
                let (_, flags): (u8, u8) = main.read()?;
                let count = |data: &mut Data<'_>, part| match flags & part {
                    0 => Ok(0),
                    _ => data.read::<u16>(),
                };
                plans = count(&mut data, HAS_FREEZING).and_then(|it| data.list(it))?;
                cleanup.redirects = count(&mut data, HAS_REDIRECTS).and_then(|it| data.list(it))?;
                cleanup.dead = count(&mut data, HAS_DEAD).and_then(|it| data.list(it))?;
                cleanup.unused = count(&mut data, HAS_UNUSED).and_then(|it| data.list(it))?;
                cleanup.moves_tuples = flags & MOVES_TUPLES != 0;
            }
            (_, PRUNE) => {
                let (_, redirects, dead): (u32, u16, u16) = main.read()?;
                (cleanup.redirects, cleanup.dead) = (data.list(redirects)?, data.list(dead)?);
                (cleanup.unused, cleanup.moves_tuples) = (data.remaining_items()?, true);
            }
            (_, VACUUM) => cleanup.unused = data.list(main.read::<u16>()?)?,
            (16, _) => plans = data.list(main.read::<(u32, u16)>()?.1)?,
            _ => {
                let tuples = data.list(main.read::<(u32, u16)>()?.1)?.into_iter();
                let regroup = |(xmax, item, mask2, mask, flags)| (item, (xmax, mask2, mask, flags));
                cleanup.frozen = tuples.map(regroup).collect();
            }
        }
        for (frozen, count) in plans {
            (cleanup.frozen).extend(data.list(count)?.into_iter().map(|item| (item, frozen)));
        }
        Ok(cleanup)
    }
}

pub(super) fn clean(
    record: &Record<'_>,
    kind: u8,
    block: &Block<'_>,
    page: &mut Page,
) -> Result<(), PageError> {
    let cleanup = Cleanup::read(record, kind, block.data())?;
    for (item, target) in cleanup.redirects {
        *page.pointer_mut(item)? = LinePointer::redirect(ItemNumber(target.0 & 0x7FFF));
    }
    for (items, pointer) in [
        (cleanup.dead, LinePointer::DEAD),
        (cleanup.unused, LinePointer::UNUSED),
    ] {
        for item in items {
            *page.pointer_mut(item)? = pointer;
        }
    }
    if frees_space(record, kind) {
        let is_used = |pointer: &LinePointer| pointer.state() != ItemState::Unused;
        let pointers = page.line_pointers();
        let used = pointers
            .iter()
            .rposition(is_used)
            .map_or(0, |last| last + 1);
        // Trailing unused pointers go, except in the pruning of version 14. A vacuum leaves at least one.
        page.truncate_line_pointers(match cleanup.moves_tuples {
            true if record.major == 14 => pointers.len(),
            true => used,
            false => used.max(1).min(pointers.len()),
        });
        if cleanup.moves_tuples {
            page.compact()?;
        }
        page.header_mut().pd_flags &= !PageHeader::HAS_FREE_LINES;
        if !page.line_pointers().iter().all(is_used) {
            page.header_mut().pd_flags |= PageHeader::HAS_FREE_LINES;
        }
    }
    for (item, (xmax, mask2, mask, old_vacuum)) in cleanup.frozen {
        let mut header = HeaderEditor::of(page, item)?;
        header.set(HeaderEditor::XMAX, xmax.0.to_le_bytes());
        header.set(HeaderEditor::INFOMASK2, mask2.to_le_bytes());
        header.set(HeaderEditor::INFOMASK, mask.to_le_bytes());
        // It becomes the frozen transaction, 2, or the invalid one.
        if old_vacuum != 0 {
            header.set(
                HeaderEditor::COMMAND,
                u32::from(old_vacuum & 2).to_le_bytes(),
            );
        }
    }
    Ok(())
}
