//! What log records hold: a series of these entries, which take effect together.
//!
//! ```text
//! entry:  | kind (u8) | fork (u8) | ranges (u16) | file (u32) | block (u32) | range | range | ...
//! range:  | offset (u16) | length (u16) | bytes |
//! ```
//!
//! | Kind   | Meaning                                                   |
//! |--------|-----------------------------------------------------------|
//! | Image  | The page is zeros, except for the ranges                  |
//! | Delta  | The page is as it was, except for the ranges              |
//! | Create | The fork exists, and is empty                             |
//!
//! A range whose offset has its highest bit set has no bytes. It moves those that are there up by four, which makes
//! room for a line pointer.
//!
//! A page's first change after a checkpoint is logged as an image. Redo therefore never reads what
//! a crash may have torn.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use storage_page::{BlockNumber, PAGE_SIZE, Page};
use storage_smgr::Fork;

use crate::FileNumber;
use storage_page::LogPosition;
use storage_wal::Records;

use crate::Error;

/// Pages are compared in pieces of this size.
const PIECE_BYTES: usize = 32;

pub(super) const SHIFT: u16 = 1 << 15;
pub(super) const SHIFT_BYTES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Image = 1,
    Delta = 2,
    Create = 3,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    kind: u8,
    fork: u8,
    ranges: u16,
    file: u32,
    block: u32,
}

/// Where an entry applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Target {
    pub file: FileNumber,
    pub fork: Fork,
    pub block: BlockNumber,
}

impl Target {
    fn header(self, kind: Kind, ranges: u16) -> Header {
        Header {
            kind: kind as u8,
            fork: self.fork as u8,
            ranges,
            file: self.file.0,
            block: self.block.0,
        }
    }
}

pub(super) fn encode_creation(target: Target, out: &mut Vec<u8>) {
    out.extend(bytemuck::bytes_of(&target.header(Kind::Create, 0)));
}

/// Appends a delta whose `count` ranges are encoded already. With `old`, it is an image of that page, so changed.
#[inline]
pub(super) fn encode_ranges(
    target: Target,
    old: Option<&Page>,
    (count, ranges): (u16, &[u8]),
    out: &mut Vec<u8>,
) {
    match old {
        Some(old) => encode_differences(target, None, old, count, out),
        None => out.extend(bytemuck::bytes_of(&target.header(Kind::Delta, count))),
    }
    out.extend(ranges);
}

/// Takes the first range off `ranges`, unless it is malformed: its place on the page, and its bytes unless it is a shift.
#[inline]
fn take_range<'a>(ranges: &mut &'a [u8]) -> Option<(Range<usize>, Option<&'a [u8]>)> {
    let [offset, length] = take::<[u16; 2]>(ranges)?;
    let start = usize::from(offset & !SHIFT);
    let place = start..start + usize::from(length);
    match offset & SHIFT {
        0 => (place.end <= PAGE_SIZE).then_some((place, Some(ranges.split_off(..length.into())?))),
        _ => (place.end + SHIFT_BYTES <= PAGE_SIZE).then_some((place, None)),
    }
}

#[inline]
pub(super) fn overwrite(mut ranges: &[u8], page: &mut Page) {
    while let Some((place, bytes)) = take_range(&mut ranges) {
        match bytes {
            Some(bytes) => page.bytes_mut()[place].copy_from_slice(bytes),
            None => page
                .bytes_mut()
                .copy_within(place.clone(), place.start + SHIFT_BYTES),
        }
    }
}

/// Appends how `new` differs from `old`, or without one its image.
pub(super) fn encode_page(target: Target, old: Option<&Page>, new: &Page, out: &mut Vec<u8>) {
    encode_differences(target, old, new, 0, out);
}

/// The same, in an entry to which the caller will add `later_ranges`.
fn encode_differences(
    target: Target,
    old: Option<&Page>,
    new: &Page,
    later_ranges: u16,
    out: &mut Vec<u8>,
) {
    static ZEROS: Page = Page::zeroed();
    let pieces = |page| Page::bytes(page).as_chunks::<PIECE_BYTES>().0;
    let (old_pieces, new_pieces) = (pieces(old.unwrap_or(&ZEROS)), pieces(new));
    let find = |from: usize, differs: bool| {
        (from..new_pieces.len()).find(|&piece| (old_pieces[piece] != new_pieces[piece]) == differs)
    };

    let header_offset: usize = out.len();
    out.extend([0; size_of::<Header>()]);
    let (mut ranges, mut end): (u16, usize) = (later_ranges, 0);
    while let Some(start) = find(end, true) {
        end = find(start, false).unwrap_or(new_pieces.len());
        let bytes: &[u8] = new_pieces[start..end].as_flattened();
        out.extend(bytemuck::bytes_of(&[
            (start * PIECE_BYTES) as u16,
            bytes.len() as u16,
        ]));
        out.extend(bytes);
        ranges += 1;
    }
    let kind: Kind = old.map_or(Kind::Image, |_| Kind::Delta);
    out[header_offset..][..size_of::<Header>()]
        .copy_from_slice(bytemuck::bytes_of(&target.header(kind, ranges)));
}

/// One entry of a record.
#[derive(Debug)]
pub(super) struct Entry<'record> {
    pub kind: Kind,
    pub target: Target,
    /// They are well formed.
    ranges: &'record [u8],
}

impl<'record> Entry<'record> {
    /// Takes the first entry off `record`, unless that is malformed.
    pub fn take(record: &mut &'record [u8]) -> Option<Self> {
        let header: Header = take(record)?;
        let rest = *record;
        (0..header.ranges).try_for_each(|_| take_range(record).map(drop))?;
        Some(Self {
            kind: [Kind::Image, Kind::Delta, Kind::Create]
                .into_iter()
                .find(|&kind| kind as u8 == header.kind)?,
            target: Target {
                file: FileNumber(header.file),
                fork: *Fork::ALL.get(usize::from(header.fork))?,
                block: BlockNumber(header.block),
            },
            ranges: &rest[..rest.len() - record.len()],
        })
    }

    pub fn overwrite(&self, page: &mut Page) {
        overwrite(self.ranges, page);
    }
}

pub(super) fn take<T: Pod>(bytes: &mut &[u8]) -> Option<T> {
    bytes
        .split_off(..size_of::<T>())
        .map(bytemuck::pod_read_unaligned)
}

/// Shows `visit` each entry, with the end of its record, and says where the log ends.
pub(super) fn visit_entries(
    mut records: Records,
    mut visit: impl FnMut(&Entry<'_>, LogPosition) -> Result<(), Error>,
) -> Result<LogPosition, Error> {
    while let Some((end, mut record)) = records.next_record()? {
        while !record.is_empty() {
            match Entry::take(&mut record) {
                Some(entry) => visit(&entry, end)?,
                None => return Err(records.damage("a record is malformed").into()),
            }
        }
    }
    Ok(records.position())
}
