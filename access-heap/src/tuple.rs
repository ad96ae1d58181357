//! One version of a row.
//!
//! ```text
//! 0      4      8      12      18           20          22       23            t_hoff
//! | xmin | xmax | cid  | ctid  | infomask2  | infomask  | t_hoff | null bitmap | columns
//! ```
//!
//! PostgreSQL defines the format in `access/htup_details.h`.

use access_common::{Fields, TransactionId};
use storage_page::{ItemNumber, Page, PageError, TupleId};

use infomask::*;

pub(crate) const HEADER_SIZE: usize = 23;

/// The bits of `t_infomask2`.
const COLUMN_COUNT: u16 = 0x07FF;
pub(crate) const KEYS_UPDATED: u16 = 0x2000;
pub(crate) const HOT_UPDATED: u16 = 0x4000;
const HEAP_ONLY: u16 = 0x8000;

/// The bits of `t_infomask`.
pub(crate) mod infomask {
    pub const HAS_NULLS: u16 = 0x0001;
    pub const HAS_VARIABLE_WIDTH: u16 = 0x0002;
    pub const HAS_EXTERNAL: u16 = 0x0004;
    pub const XMAX_KEY_SHARE_LOCK: u16 = 0x0010;
    pub const COMBO_COMMAND: u16 = 0x0020;
    pub const XMAX_EXCLUSIVE_LOCK: u16 = 0x0040;
    pub const XMAX_LOCK_ONLY: u16 = 0x0080;
    pub const XMIN_COMMITTED: u16 = 0x0100;
    pub const XMIN_INVALID: u16 = 0x0200;
    pub const XMIN_FROZEN: u16 = XMIN_COMMITTED | XMIN_INVALID;
    pub const XMAX_COMMITTED: u16 = 0x0400;
    pub const XMAX_INVALID: u16 = 0x0800;
    pub const XMAX_IS_MULTI: u16 = 0x1000;
    pub const UPDATED: u16 = 0x2000;
    pub const MOVED_OFF: u16 = 0x4000;
    pub const MOVED_IN: u16 = 0x8000;
}

/// A tuple whose header fits its length.
#[derive(Clone, Copy, Debug)]
pub struct HeapTuple<'a> {
    bytes: &'a [u8],
    header: &'a [u8; HEADER_SIZE],
}

impl<'a> HeapTuple<'a> {
    #[inline]
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let header: &[u8; HEADER_SIZE] = bytes.first_chunk()?;
        let tuple: Self = Self { bytes, header };
        (HEADER_SIZE..=bytes.len())
            .contains(&tuple.data_offset())
            .then_some(tuple)
    }

    /// The transaction that inserted it.
    #[inline]
    pub fn xmin(self) -> TransactionId {
        TransactionId(self.word(0))
    }

    /// The columns' bytes.
    #[inline]
    pub fn data(self) -> &'a [u8] {
        &self.bytes[self.data_offset()..]
    }

    /// The columns, one after the other. Only [`Self::column_count`] of them are there.
    #[inline]
    pub fn fields(self) -> Fields<'a> {
        let (header, data) = self.bytes.split_at(self.data_offset());
        let has_nulls: bool = self.infomask() & HAS_NULLS != 0;
        Fields::new(data, has_nulls.then(|| &header[HEADER_SIZE..]))
    }

    /// The bytes of the columns, unless some column is NULL and so has none.
    #[inline]
    pub(crate) fn gapless_data(self) -> Option<&'a [u8]> {
        (self.infomask() & HAS_NULLS == 0).then(|| &self.bytes[self.data_offset()..])
    }

    /// How many columns the table had when the tuple was written.
    #[inline]
    pub fn column_count(self) -> usize {
        usize::from(self.infomask2() & COLUMN_COUNT)
    }

    /// The row's next version, if that is on the same page and has no index entries of its own.
    #[inline]
    pub(crate) fn hot_successor(self) -> Option<TupleId> {
        (self.infomask2() & HOT_UPDATED != 0).then(|| self.successor())
    }

    /// `t_ctid`: the row's next version, or else this one.
    #[inline]
    pub(crate) fn successor(self) -> TupleId {
        TupleId::from_bytes(bytemuck::pod_read_unaligned(&self.header[12..18]))
    }

    /// Whether it is a later version in a HOT chain, which no index entry leads to directly.
    #[inline]
    pub(crate) fn is_heap_only(self) -> bool {
        self.infomask2() & HEAP_ONLY != 0
    }

    /// Whether it is that, or has such a version.
    #[inline]
    pub(crate) fn is_in_hot_chain(self) -> bool {
        self.infomask2() & (HEAP_ONLY | HOT_UPDATED) != 0
    }

    /// Whether its insert counts as older than every transaction, whatever [`Self::xmin`] says.
    #[inline]
    pub fn is_frozen(self) -> bool {
        self.infomask() & XMIN_FROZEN == XMIN_FROZEN
    }

    #[inline]
    pub(crate) fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    #[inline]
    fn infomask2(self) -> u16 {
        u16::from_le_bytes([self.header[18], self.header[19]])
    }

    #[inline]
    pub(crate) fn length(self) -> usize {
        self.bytes.len()
    }

    /// The transaction or multixact that deleted or locked it.
    #[inline]
    pub(crate) fn raw_xmax(self) -> u32 {
        self.word(4)
    }

    /// The `VACUUM FULL` of a server older than 9.0 that moved it.
    pub(crate) fn mover(self) -> TransactionId {
        TransactionId(self.word(8))
    }

    #[inline]
    pub(crate) fn infomask(self) -> u16 {
        u16::from_le_bytes([self.header[20], self.header[21]])
    }

    #[inline]
    fn data_offset(self) -> usize {
        usize::from(self.header[22])
    }

    #[inline]
    fn word(self, offset: usize) -> u32 {
        bytemuck::pod_read_unaligned(&self.header[offset..offset + 4])
    }
}

/// The header of a tuple on a page that is being changed.
pub(crate) struct HeaderEditor<'page>(&'page mut [u8; HEADER_SIZE]);

impl<'page> HeaderEditor<'page> {
    pub const XMIN: usize = 0;
    pub const XMAX: usize = 4;
    pub const COMMAND: usize = 8;
    pub const CTID: usize = 12;
    pub const INFOMASK2: usize = 18;
    pub const INFOMASK: usize = 20;

    #[inline]
    pub fn of(page: &'page mut Page, item: ItemNumber) -> Result<Self, PageError> {
        let problem: &str = "it is too short for a tuple";
        let header: Option<&mut [u8; HEADER_SIZE]> = page.item_mut(item.index())?.first_chunk_mut();
        header.map(Self).ok_or(PageError::Item { item, problem })
    }

    /// That of a tuple which is not on a page.
    #[inline]
    pub fn over(tuple: &'page mut [u8]) -> Self {
        Self(tuple.first_chunk_mut().expect("a tuple has a header"))
    }

    /// Completes a tuple that has just been placed at `own`.
    #[inline]
    pub fn stamp_inserted(&mut self, inserter: TransactionId, own: TupleId) {
        self.0[..4].copy_from_slice(&inserter.0.to_le_bytes());
        self.0[12..18].copy_from_slice(&own.to_bytes());
    }

    /// Marks it as an update's new version.
    pub fn mark_successor(&mut self, is_hot: bool) {
        self.set_flags(Self::INFOMASK, UPDATED, true);
        self.set_flags(Self::INFOMASK2, HEAP_ONLY, is_hot);
    }

    /// `next` is the row's new version, or the tuple itself if there is none.
    pub fn stamp_deleted(&mut self, deleter: TransactionId, next: TupleId, is_hot: bool) {
        self.0[4..8].copy_from_slice(&deleter.0.to_le_bytes());
        self.0[12..18].copy_from_slice(&next.to_bytes());
        self.set_flags(Self::INFOMASK, XMAX_INVALID, deleter == TransactionId(0));
        self.set_flags(Self::INFOMASK2, HOT_UPDATED, is_hot);
    }

    /// Forgets a delete or update that aborted.
    pub fn undelete(&mut self, own: TupleId) {
        self.stamp_deleted(TransactionId(0), own, false);
    }

    #[inline]
    pub fn freeze(&mut self) {
        self.set_flags(Self::INFOMASK, XMIN_FROZEN, true);
    }

    /// Overwrites the field at `offset`.
    #[inline]
    pub fn set<const N: usize>(&mut self, offset: usize, bytes: [u8; N]) {
        self.0[offset..offset + N].copy_from_slice(&bytes);
    }

    #[inline]
    pub fn set_flags(&mut self, offset: usize, flags: u16, are_set: bool) {
        let others: u16 = u16::from_le_bytes([self.0[offset], self.0[offset + 1]]) & !flags;
        let mask: u16 = if are_set { others | flags } else { others };
        self.0[offset..offset + 2].copy_from_slice(&mask.to_le_bytes());
    }
}
