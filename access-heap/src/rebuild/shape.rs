//! What decides a rebuilt heap's size, and the values that leave its rows.

use crate::{Attribute, Toast};
use access_common::TransactionId;
use storage_page::PAGE_SIZE;
use types::Storage;

/// What decides the size of a rebuilt heap, besides its rows.
#[derive(Clone, Debug)]
pub struct HeapShape {
    /// Every column that it has ever had, with what may be done to its values. A dropped one has `None`.
    pub columns: Vec<(Attribute, Option<Storage>)>,
    /// How full its pages are made, in percent, if not full.
    pub fillfactor: Option<u8>,
    /// The length to which long rows are cut down, if not the usual.
    pub toast_target: Option<u16>,
    /// Whether it has a TOAST table. Without one, as in `pg_largeobject`, long values stay in their rows.
    pub has_toast: bool,
    /// Its TOAST table, if values there may be tried for compression.
    pub toast: Option<Toast>,
    /// A dead row is *held*, and so kept, if one of these transactions or a later one deleted it.
    pub horizons: Vec<TransactionId>,
}

impl HeapShape {
    /// The bytes of each page that the fillfactor keeps free.
    pub(super) fn reserve_bytes(&self) -> usize {
        PAGE_SIZE * 100_usize.saturating_sub(self.fillfactor.unwrap_or(100).into()) / 100
    }
}

/// A value that a rebuild would put in the TOAST table.
#[derive(Clone, Copy, Debug)]
pub struct MovedValue {
    /// Its ID, if it is there already.
    pub value_id: Option<u32>,
    /// The total length of its chunks.
    pub(super) bytes: u32,
}
