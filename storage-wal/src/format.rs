//! The log's bytes.
//!
//! ```text
//! file:    | header | zeros up to 4,096 | record | record | ... | what an earlier run left
//! header:  | magic | start (u64) | salt (u32) | closed (u32) | flushed (u64) | manifest | CRC-32C (u32) | 0 (u32) |
//! record:  | length (u32) | CRC-32C (u32) | payload |
//! ```
//!
//! The log ends at the first record whose checksum is wrong. That checksum also covers the record's
//! position and the header's random salt, so neither an old record nor a user's bytes inside one can
//! pass for a new record. The header lies in one sector, which a disk writes whole or not at all.
//!
//! Each flush also rewrites the header, with how far the flush before it got. A bad record before that
//! position is damage; one after it is where the power was cut.

use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};
use storage_page::LogPosition;

/// The longest payload.
pub const RECORD_BYTES_MAX: usize = 1 << 20;

/// What the kernel reads and writes as one.
pub(crate) const FILE_BLOCK_BYTES: u64 = 4096;

/// Where the first record starts in the file.
pub(crate) const RECORDS_OFFSET: u64 = 4096;

/// The length and checksum in front of each payload.
pub(crate) const FRAME_BYTES: usize = 8;

/// No log gets this far, and positions up to here leave room to count on.
const START_MAX: u64 = 1 << 63;

const MAGIC: [u8; 8] = *b"MRACEWL2";

/// A header of format 1 has its checksum right after `closed`.
const FORMAT_1_MAGIC: [u8; 8] = *b"MRACEWAL";

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    magic: [u8; 8],
    start: u64,
    salt: u32,
    closed: u32,
    flushed: u64,
    manifest: ManifestPlace,
    checksum: u32,
    unused: u32,
}

impl Header {
    pub fn new(
        start: LogPosition,
        salt: u32,
        is_closed: bool,
        manifest: Option<ManifestPlace>,
    ) -> Self {
        let header = Self {
            magic: MAGIC,
            start: start.0,
            salt,
            closed: is_closed.into(),
            manifest: manifest.unwrap_or_else(Zeroable::zeroed),
            ..Self::zeroed()
        };
        header.with_flushed(start)
    }

    /// The same header, saying that the records up to `flushed` are durable.
    pub fn with_flushed(mut self, flushed: LogPosition) -> Self {
        self.flushed = flushed.0;
        self.checksum = self.checksum_before(offset_of!(Self, checksum));
        self
    }

    fn checksum_before(&self, offset: usize) -> u32 {
        storage_page::crc32c(&bytemuck::bytes_of(self)[..offset])
    }

    /// What a header that was read from a file says, or what is wrong with it.
    pub fn verified(self) -> Result<Self, &'static str> {
        let header = match self.magic {
            MAGIC if self.checksum == self.checksum_before(offset_of!(Self, checksum)) => self,
            FORMAT_1_MAGIC
                if self.flushed == self.checksum_before(offset_of!(Self, flushed)).into() =>
            {
                Self::new(self.start(), self.salt, self.is_closed(), None)
            }
            _ => return Err("its header fails its checksum"),
        };
        match header.start <= START_MAX {
            true => Ok(header),
            false => Err("its header has an impossible position"),
        }
    }

    /// The records up to here have been durable.
    pub fn flushed(&self) -> LogPosition {
        LogPosition(self.flushed)
    }

    pub fn manifest(&self) -> Option<ManifestPlace> {
        (self.manifest != Zeroable::zeroed()).then_some(self.manifest)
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
        let seed: u32 = storage_page::crc32c_append(
            self.salt,
            bytemuck::bytes_of(&[position.0, length.into()]),
        );
        bytemuck::cast([length, storage_page::crc32c_append(seed, payload)])
    }
}

/// Where a manifest lies in its file, and its checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct ManifestPlace {
    pub(crate) offset: u64,
    pub(crate) length: u64,
    pub(crate) checksum: u64,
}
