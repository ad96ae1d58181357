//! How the log is cut into segments and pages, as `access/xlog_internal.h` defines it.
//!
//! ```text
//! 0       2       4          8         16                 24                  32
//! | magic | flags | timeline | address | continued bytes  | system identifier | sizes
//! ```
//!
//! Only a segment's first page has the last two. Old segments are renamed for later use, so a page counts
//! only if its header has the address that its place gives it.

use std::fmt;

use crate::Data;

const SHORT_HEADER_BYTES: u64 = 24;
pub(crate) const LONG_HEADER_BYTES: u64 = 40;

/// One branch of a cluster's history. Each promotion starts another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timeline(pub u32);

impl fmt::Display for Timeline {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// What a cluster's control file says of its WAL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The server's major version.
    pub major: u32,
    /// The number that tells clusters apart.
    pub system_identifier: u64,
    /// The size of a page: a power of two, from 1 kB to 64 kB.
    pub page_bytes: u64,
    /// The size of a segment: a power of two, from 1 MB to 1 GB.
    pub segment_bytes: u64,
}

/// What a segment file's name says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SegmentName {
    pub number: u64,
    pub timeline: Timeline,
}

/// What a page says of the record that was under way when it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Continuation {
    None,
    /// This many of its bytes remain.
    Bytes(u32),
    /// It was cut off by a crash, after which the server went on from this page.
    Abandoned,
}

impl Layout {
    fn magic(&self) -> u16 {
        match self.major {
            14 => 0xD10D,
            15 => 0xD110,
            16 => 0xD113,
            17 => 0xD116,
            _ => 0xD118,
        }
    }

    #[inline]
    pub(crate) fn segment_of(&self, position: u64) -> u64 {
        position >> self.segment_bytes.trailing_zeros()
    }

    #[inline]
    pub(crate) fn offset_in_page(&self, position: u64) -> u64 {
        position & (self.page_bytes - 1)
    }

    #[inline]
    pub(crate) fn header_bytes(&self, address: u64) -> u64 {
        match address & (self.segment_bytes - 1) {
            0 => LONG_HEADER_BYTES,
            _ => SHORT_HEADER_BYTES,
        }
    }

    /// Reads a page's header. `None` unless it is that of the page at `address`.
    #[inline]
    pub(crate) fn continuation(&self, header: &[u8], address: u64) -> Option<Continuation> {
        const CONTINUES: u16 = 1;
        const ABANDONS: u16 = 8;
        let (magic, flags, _, own, bytes): (u16, u16, u32, u64, u32) =
            Data::new(header).read().ok()?;
        (magic == self.magic() && own == address).then_some(match flags {
            _ if flags & ABANDONS != 0 => Continuation::Abandoned,
            _ if flags & CONTINUES != 0 => Continuation::Bytes(bytes),
            _ => Continuation::None,
        })
    }

    /// Whether a segment that starts with `header` was written by another cluster, of any version.
    pub(crate) fn is_foreign(&self, header: &[u8]) -> bool {
        let fields = Data::new(header).read::<(u16, u64, u64, u64)>();
        fields.is_ok_and(|(magic, _, _, system)| {
            magic >> 12 == 0xD && system != self.system_identifier
        })
    }

    /// A name has the timeline, the high half of the address, and the segment within those 4 GB.
    pub(crate) fn parse_name(&self, name: &str) -> Option<SegmentName> {
        let part = |at: usize| u32::from_str_radix(name.get(at..at + 8)?, 16).ok();
        let (high, low) = (u64::from(part(8)?), u64::from(part(16)?));
        // The last 4 GB are left out, so that no position can overflow.
        (low < self.segments_per_half() && high < u32::MAX.into()).then_some(SegmentName {
            number: high * self.segments_per_half() + low,
            timeline: Timeline(part(0)?),
        })
    }

    pub(crate) fn file_name(&self, SegmentName { number, timeline }: SegmentName) -> String {
        let half = self.segments_per_half();
        format!(
            "{:08X}{:08X}{:08X}",
            timeline.0,
            number / half,
            number % half
        )
    }

    fn segments_per_half(&self) -> u64 {
        (1 << 32) / self.segment_bytes
    }
}
