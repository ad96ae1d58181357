//! The log's bytes.
//!
//! ```text
//! file:    | header | zeros up to 4,096 | record | record | ... | what an earlier run left
//! header:  | magic | start (u64) | salt (u32) | closed (u32) | CRC-32C (u32) | 0 (u32) |
//! record:  | length (u32) | CRC-32C (u32) | payload |
//! ```
//!
//! The log ends at the first record whose checksum is wrong. That checksum also covers the record's
//! position and the header's random salt, so neither an old record nor a user's bytes inside one can
//! pass for a new record. The header lies in one sector, which a disk writes whole or not at all.

use bytemuck::{Pod, Zeroable};
use storage_page::LogPosition;

/// The longest payload.
pub const RECORD_BYTES_MAX: usize = 1 << 20;

/// Where the first record starts in the file.
pub(crate) const RECORDS_OFFSET: u64 = 4096;

/// The length and checksum in front of each payload.
pub(crate) const FRAME_BYTES: usize = 8;

/// No log gets this far, and positions up to here leave room to count on.
const START_MAX: u64 = 1 << 63;

const MAGIC: [u8; 8] = *b"MRACEWAL";

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    magic: [u8; 8],
    start: u64,
    salt: u32,
    closed: u32,
    checksum: u32,
    unused: u32,
}

impl Header {
    pub fn new(start: LogPosition, salt: u32, is_closed: bool) -> Self {
        let mut header: Self = Self {
            magic: MAGIC,
            start: start.0,
            salt,
            closed: is_closed.into(),
            ..Self::zeroed()
        };
        header.checksum = header.own_checksum();
        header
    }

    fn own_checksum(&self) -> u32 {
        crc32c::crc32c(&bytemuck::bytes_of(self)[..std::mem::offset_of!(Self, checksum)])
    }

    /// What is wrong with it, if anything.
    pub fn problem(&self) -> Option<&'static str> {
        if self.magic != MAGIC || self.checksum != self.own_checksum() {
            return Some("its header fails its checksum");
        }
        (self.start > START_MAX).then_some("its header has an impossible position")
    }

    /// The position of the first record.
    pub fn start(&self) -> LogPosition {
        LogPosition(self.start)
    }

    pub fn is_closed(&self) -> bool {
        self.closed != 0
    }

    /// Where `position` lies in the file.
    pub fn offset_of(&self, position: LogPosition) -> u64 {
        RECORDS_OFFSET + (position.0 - self.start)
    }

    /// What precedes this payload in a record that starts at `position`.
    pub fn frame(&self, position: LogPosition, payload: &[u8]) -> [u8; FRAME_BYTES] {
        let length: u32 = payload.len() as u32;
        let seed: u32 =
            crc32c::crc32c_append(self.salt, bytemuck::bytes_of(&[position.0, length.into()]));
        bytemuck::cast([length, crc32c::crc32c_append(seed, payload)])
    }
}
