//! Redo of the records that add, delete, update and lock rows.

use access_common::TransactionId;
use access_common::wal::{Block, Data, Record, UNKNOWN_RECORD};
use storage_page::{BlockNumber, ItemNumber, PAGE_SIZE, Page, PageError, PageHeader, TupleId};

use super::Kind;
use crate::HeapTuple;
use crate::tuple::infomask::*;
use crate::tuple::{HEADER_SIZE, HOT_UPDATED, HeaderEditor, KEYS_UPDATED};

/// The flags of an insert or a delete. An update has this one for the old page, and the next for the new.
pub(super) const ALL_VISIBLE_CLEARED: u8 = 1 << 0;
pub(super) const NEW_ALL_VISIBLE_CLEARED: u8 = 1 << 1;
const INSERT_ALL_FROZEN: u8 = 1 << 5;
/// The row was inserted speculatively, and has met a conflict.
const DELETE_IS_SUPER: u8 = 1 << 3;
const DELETE_IS_PARTITION_MOVE: u8 = 1 << 4;
/// The new version shares this many bytes with the start, or the end, of the old one.
const UPDATE_HAS_PREFIX: u8 = 1 << 5;
const UPDATE_HAS_SUFFIX: u8 = 1 << 6;

const MOVED_TO_ANOTHER_PARTITION: TupleId = TupleId {
    block: BlockNumber::INVALID,
    item: ItemNumber(0xFFFD),
};

const MISFIT: PageError = PageError::Content("a WAL record does not fit the tuple that it changes");

/// How the records of a delete, an update and a lock begin.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    xmax: TransactionId,
    item: ItemNumber,
    lock_bits: u8,
    pub flags: u8,
}

impl Stamp {
    #[inline]
    pub fn read(data: &mut Data<'_>) -> Result<Self, PageError> {
        let (xmax, item, lock_bits, flags) = data.read()?;
        Ok(Self {
            xmax,
            item,
            lock_bits,
            flags,
        })
    }

    /// Gives the tuple its xmax and the flags that go with it.
    fn apply(self, page: &mut Page) -> Result<HeaderEditor<'_>, PageError> {
        let mut header = HeaderEditor::of(page, self.item)?;
        let outdated = XMAX_COMMITTED | XMAX_INVALID | MOVED_IN | MOVED_OFF;
        header.set_flags(HeaderEditor::INFOMASK, outdated, false);
        let flags = [
            XMAX_IS_MULTI,
            XMAX_LOCK_ONLY,
            XMAX_EXCLUSIVE_LOCK,
            XMAX_KEY_SHARE_LOCK,
        ];
        for (bit, flag) in flags.into_iter().enumerate() {
            header.set_flags(HeaderEditor::INFOMASK, flag, self.lock_bits >> bit & 1 != 0);
        }
        header.set_flags(
            HeaderEditor::INFOMASK2,
            KEYS_UPDATED,
            self.lock_bits & 0x10 != 0,
        );
        header.set(HeaderEditor::XMAX, self.xmax.0.to_le_bytes());
        Ok(header)
    }

    fn is_lock_only(self) -> bool {
        self.lock_bits & 0x02 != 0
    }
}

fn forget_command(header: &mut HeaderEditor<'_>) {
    header.set(HeaderEditor::COMMAND, [0; 4]);
    header.set_flags(HeaderEditor::INFOMASK, COMBO_COMMAND, false);
}

fn set_successor(header: &mut HeaderEditor<'_>, next: TupleId, is_hot: bool) {
    header.set(HeaderEditor::CTID, next.to_bytes());
    header.set_flags(HeaderEditor::INFOMASK2, HOT_UPDATED, is_hot);
}

fn note_prunable(page: &mut Page, deleter: TransactionId) {
    let oldest = &mut page.header_mut().pd_prune_xid;
    if *oldest == 0 || deleter.precedes(TransactionId(*oldest)) {
        *oldest = deleter.0;
    }
}

fn clear_all_visible(page: &mut Page, flags: u8) {
    if flags != 0 {
        page.header_mut().pd_flags &= !PageHeader::ALL_VISIBLE;
    }
}

/// Adds a tuple of which the log has the last five bytes of the header, and the rest in `parts`.
fn add_tuple<'page>(
    page: &'page mut Page,
    own: TupleId,
    inserter: TransactionId,
    header_end: &[u8],
    parts: &[&[u8]],
) -> Result<HeaderEditor<'page>, PageError> {
    let length = HEADER_SIZE + parts.iter().map(|part| part.len()).sum::<usize>();
    page.occupy(own.item, [0; PAGE_SIZE].get(..length).ok_or(MISFIT)?)?;
    let mut rest = &mut page.item_mut(own.item.index())?[HeaderEditor::INFOMASK2..];
    for part in [header_end].iter().chain(parts) {
        (rest.split_off_mut(..part.len()).ok_or(MISFIT)?).copy_from_slice(part);
    }
    let mut header = HeaderEditor::of(page, own.item)?;
    header.stamp_inserted(inserter, own);
    forget_command(&mut header);
    Ok(header)
}

pub(super) fn change(
    record: &Record<'_>,
    kind: Kind,
    block: &Block<'_>,
    page: &mut Page,
) -> Result<(), PageError> {
    let (mut main, mut data) = (record.data(), block.data());
    let here = |item| TupleId {
        block: block.number,
        item,
    };
    match kind {
        Kind::Insert => {
            let (item, flags): (_, u8) = main.read()?;
            add_tuple(
                page,
                here(item),
                record.transaction,
                data.take(5)?,
                &[data.rest()],
            )?;
            clear_all_visible(page, flags & ALL_VISIBLE_CLEARED);
        }
        Kind::MultiInsert => {
            let (flags, count): (u8, u16) = main.read()?;
            for index in 0..count.into() {
                let item = match block.is_initialized {
                    true => ItemNumber::from_index(index),
                    false => main.read()?,
                };
                let (length, header_end) = (data.read::<u16>()?, data.take(5)?);
                let body = data.take(length.into())?;
                add_tuple(page, here(item), record.transaction, header_end, &[body])?;
            }
            clear_all_visible(page, flags & ALL_VISIBLE_CLEARED);
            if flags & INSERT_ALL_FROZEN != 0 {
                page.header_mut().pd_flags |= PageHeader::ALL_VISIBLE;
            }
        }
        Kind::Delete => {
            let mut stamp = Stamp::read(&mut main)?;
            let is_super = stamp.flags & DELETE_IS_SUPER != 0;
            if is_super {
                stamp.xmax.0 = HeapTuple::parse(page.item(stamp.item)?)
                    .ok_or(MISFIT)?
                    .raw_xmax();
            }
            let mut header = stamp.apply(page)?;
            if is_super {
                header.set(HeaderEditor::XMIN, [0; 4]);
            }
            let next = match stamp.flags & DELETE_IS_PARTITION_MOVE {
                0 => here(stamp.item),
                _ => MOVED_TO_ANOTHER_PARTITION,
            };
            set_successor(&mut header, next, false);
            forget_command(&mut header);
            note_prunable(page, record.transaction);
            clear_all_visible(page, stamp.flags & ALL_VISIBLE_CLEARED);
        }
        Kind::Update { is_hot } => update(record, is_hot, block, page)?,
        Kind::Confirm => {
            let item = main.read()?;
            HeaderEditor::of(page, item)?.set(HeaderEditor::CTID, here(item).to_bytes());
        }
        Kind::Lock => {
            let stamp = Stamp::read(&mut main)?;
            let mut header = stamp.apply(page)?;
            if stamp.is_lock_only() {
                set_successor(&mut header, here(stamp.item), false);
            }
            forget_command(&mut header);
        }
        Kind::LockUpdated => _ = Stamp::read(&mut main)?.apply(page)?,
        Kind::InPlace => {
            let tuple = page.item_mut(main.read::<ItemNumber>()?.index())?;
            let length = HeapTuple::parse(tuple).ok_or(MISFIT)?.data().len();
            if length != data.rest().len() {
                return Err(MISFIT);
            }
            let start = tuple.len() - length;
            tuple[start..].copy_from_slice(data.rest());
        }
        Kind::Clean(_) | Kind::Visible => return Err(UNKNOWN_RECORD),
    }
    Ok(())
}

/// Block 0 gets the new version. The old one is on block 1, or on the same page if there is none.
fn update(
    record: &Record<'_>,
    is_hot: bool,
    block: &Block<'_>,
    page: &mut Page,
) -> Result<(), PageError> {
    let mut main = record.data();
    let old = Stamp::read(&mut main)?;
    let (new_xmax, item): (TransactionId, _) = main.read()?;
    let new = TupleId {
        block: record.block_number(0)?,
        item,
    };
    if block.id == 1 || record.block(1).is_none() {
        let mut header = old.apply(page)?;
        set_successor(&mut header, new, is_hot);
        forget_command(&mut header);
        note_prunable(page, record.transaction);
        clear_all_visible(page, old.flags & ALL_VISIBLE_CLEARED);
    }
    if block.id != 0 {
        return Ok(());
    }
    let mut data = block.data();
    let mut shared = |flag| match old.flags & flag {
        0 => Ok(0),
        _ => data.read::<u16>().map(usize::from),
    };
    let (prefix, suffix) = (shared(UPDATE_HAS_PREFIX)?, shared(UPDATE_HAS_SUFFIX)?);
    let header_end = data.take(5)?;
    let bitmap = data.take(usize::from(header_end[4]).saturating_sub(HEADER_SIZE))?;
    let mut kept = Vec::new();
    if prefix + suffix > 0 {
        let columns = HeapTuple::parse(page.item(old.item)?).ok_or(MISFIT)?.data();
        let suffix_start = columns.len().checked_sub(suffix).ok_or(MISFIT)?;
        kept = [
            columns.get(..prefix).ok_or(MISFIT)?,
            &columns[suffix_start..],
        ]
        .concat();
    }
    let parts = [bitmap, &kept[..prefix], data.rest(), &kept[prefix..]];
    add_tuple(page, new, record.transaction, header_end, &parts)?
        .set(HeaderEditor::XMAX, new_xmax.0.to_le_bytes());
    clear_all_visible(page, old.flags & NEW_ALL_VISIBLE_CLEARED);
    Ok(())
}

/// What a record does to a table's rows, as a user would count it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowChange {
    /// It inserts this many.
    Insert(u16),
    /// It takes back an insert that has met a conflict.
    Retract,
    /// It updates one.
    Update,
    /// It deletes one.
    Delete,
}

/// What `record` does to the rows of the table of its block 0.
pub fn row_change(record: &Record<'_>) -> Option<RowChange> {
    Some(match Kind::of(record)? {
        Kind::Insert => RowChange::Insert(1),
        Kind::MultiInsert => RowChange::Insert(record.data().read::<(u8, u16)>().ok()?.1),
        Kind::Update { .. } => RowChange::Update,
        Kind::Delete => match Stamp::read(&mut record.data()).ok()? {
            stamp if stamp.flags & DELETE_IS_SUPER != 0 => RowChange::Retract,
            _ => RowChange::Delete,
        },
        _ => return None,
    })
}
