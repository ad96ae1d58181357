//! What PostgreSQL's WAL does to tables, their two maps and sequences.
//!
//! The records are those of `access/heapam_xlog.h` and `commands/sequence.h`. Command IDs are not logged, and come
//! out as 0.

mod hints;
mod maps;
mod prune;
mod rows;

use access_common::wal::{Block, Manager, Record, Redo, UNKNOWN_RECORD};
use access_common::{TransactionId, TransactionStatus};
use storage_page::{ItemNumber, Page, PageError, PageHeader};
use storage_readstream::Fork;

pub use hints::forget_later_hints;
pub use maps::{
    FreeSpaceEffect, cut_visibility_map, free_space_effect, recorded_free_space,
    redo_visibility_map, visibility_pages_cleared,
};
pub use rows::{RowChange, row_change};

use crate::HeapTuple;
use crate::page::SEQUENCE_MAGIC;
use crate::visibility::{TupleState, Visibility};

/// For the three resource managers of tables and sequences.
pub const REDO: [Redo; 3] = [
    Redo::new(Manager::HEAP, change),
    Redo::new(Manager::HEAP2, change),
    Redo::new(Manager::SEQUENCE, |record, _, page| {
        let mut data = record.data();
        data.take(12)?;
        page.format([SEQUENCE_MAGIC, 0]);
        page.insert_at(ItemNumber(1), data.rest())
    }),
];

/// The kinds of record that change pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Insert,
    MultiInsert,
    Delete,
    Update {
        is_hot: bool,
    },
    Confirm,
    Lock,
    LockUpdated,
    InPlace,
    /// Pruning, the second pass of a vacuum, and freezing, which from version 17 share one layout.
    Clean(u8),
    Visible,
}

impl Kind {
    #[inline]
    fn of(record: &Record<'_>) -> Option<Self> {
        // The highest bit says only that the page is formatted first.
        Some(match (record.manager, record.kind & 0x70) {
            (Manager::HEAP, 0x00) => Self::Insert,
            (Manager::HEAP, 0x10) => Self::Delete,
            (Manager::HEAP, 0x20) => Self::Update { is_hot: false },
            (Manager::HEAP, 0x40) => Self::Update { is_hot: true },
            (Manager::HEAP, 0x50) => Self::Confirm,
            (Manager::HEAP, 0x60) => Self::Lock,
            (Manager::HEAP, 0x70) => Self::InPlace,
            (Manager::HEAP2, kind @ (0x10 | 0x20 | 0x30)) => Self::Clean(kind),
            (Manager::HEAP2, 0x40) => Self::Visible,
            (Manager::HEAP2, 0x50) => Self::MultiInsert,
            (Manager::HEAP2, 0x60) => Self::LockUpdated,
            _ => return None,
        })
    }
}

/// If `record` removes or freezes tuples: the newest transaction whose commit that may rely on. A snapshot that does
/// not see that commit can no longer use the page.
pub fn conflict_horizon(record: &Record<'_>) -> Option<TransactionId> {
    match Kind::of(record)? {
        Kind::Clean(kind) => prune::conflict_horizon(record, kind),
        _ => None,
    }
}

/// Whether `record` only marks its page as all-visible, which need not change its LSN.
pub fn is_only_a_mark(record: &Record<'_>) -> bool {
    Kind::of(record) == Some(Kind::Visible)
}

fn change(record: &Record<'_>, block: &Block<'_>, page: &mut Page) -> Result<(), PageError> {
    if block.fork == Fork::Visibility {
        return redo_visibility_map(record, block.number, page);
    }
    if block.is_initialized {
        page.format(());
    }
    match Kind::of(record).ok_or(UNKNOWN_RECORD)? {
        Kind::Clean(kind) => prune::clean(record, kind, block, page),
        Kind::Visible => {
            page.header_mut().pd_flags |= PageHeader::ALL_VISIBLE;
            Ok(())
        }
        kind => rows::change(record, kind, block, page),
    }
}

/// The tuples on a table's page whose insert has committed, whether or not they have been deleted since. Those that
/// cannot be read are left out.
pub fn committed_tuples<'page>(
    page: &'page Page,
    status: &dyn TransactionStatus,
) -> Vec<HeapTuple<'page>> {
    let mut visibility = Visibility::new(status, false);
    (0..page.line_pointers().len())
        .filter_map(|index| HeapTuple::parse(page.item(ItemNumber::from_index(index)).ok()?))
        .filter(|&tuple| {
            matches!(
                visibility.state_of(tuple),
                Ok(TupleState::Live | TupleState::Deleted)
            )
        })
        .collect()
}
