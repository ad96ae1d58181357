//! The checksum of what is not a page: log records, control files, and a backup's files.

use crc_fast::CrcAlgorithm::Crc32Iscsi;
use crc_fast::Digest;

/// The CRC-32C of `bytes`.
#[inline]
pub fn crc32c(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

/// The CRC-32C of some bytes whose own is `crc`, followed by `bytes`.
#[inline]
pub fn crc32c_append(crc: u32, bytes: &[u8]) -> u32 {
    let mut digest = Digest::new_with_init_state(Crc32Iscsi, (!crc).into());
    digest.update(bytes);
    digest.finalize() as u32
}

/// The same where only the CRC and the length of the later bytes are known.
pub fn crc32c_combine(crc: u32, later: u32, later_bytes: u64) -> u32 {
    crc_fast::checksum_combine(Crc32Iscsi, crc.into(), later.into(), later_bytes) as u32
}
