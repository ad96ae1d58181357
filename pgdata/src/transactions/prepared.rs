//! Prepared transactions, which outlive a shutdown in one file each.
//!
//! ```text
//! | header: magic, length, ID, ... | name, padded to 8 | subtransaction IDs | ... | CRC |
//! ```

use std::path::{Path, PathBuf};

use access_common::TransactionId;

use crate::files::{self, u16_at, u32_at};
use crate::{Error, Version};

const MAGIC: u32 = 0x57F9_4534;
const TRANSACTION: usize = 8;
const SUBTRANSACTION_COUNT: usize = 28;

/// The server's own limit.
const FILE_BYTES_MAX: u64 = 1 << 30;

/// One prepared transaction.
pub(crate) struct Prepared {
    /// The name that it was prepared under.
    pub name: String,
    /// Its ID, and those of its subtransactions that were not rolled back.
    pub ids: Vec<TransactionId>,
}

pub(crate) fn read_all(root: &Path, version: Version) -> Result<Vec<Prepared>, Error> {
    let directory: PathBuf = root.join("pg_twophase");
    let mut all: Vec<Prepared> = Vec::new();
    for name in files::list(&directory)? {
        let is_state_file: bool =
            matches!(name.len(), 8 | 16) && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let path: PathBuf = directory.join(name);
        if is_state_file && let Some(bytes) = files::read_start(&path, FILE_BYTES_MAX)? {
            let damaged = || files::damaged(&path, "its checksum or layout is wrong");
            all.push(parse(&bytes, version).ok_or_else(damaged)?);
        }
    }
    all.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(all)
}

fn parse(bytes: &[u8], version: Version) -> Option<Prepared> {
    if u32_at(bytes, 0)? != MAGIC || !files::has_crc_at(bytes, bytes.len() - 4) {
        return None;
    }
    let (header_bytes, name_length_offset) = version.two_phase_layout();
    let name_bytes: usize = usize::from(u16_at(bytes, name_length_offset)?).next_multiple_of(8);
    let subtransactions = (0..u32_at(bytes, SUBTRANSACTION_COUNT)? as usize)
        .map(|position: usize| u32_at(bytes, header_bytes + name_bytes + 4 * position));
    let ids = subtransactions.chain([u32_at(bytes, TRANSACTION)]);
    let name: &[u8] = bytes.get(header_bytes..)?.get(..name_bytes)?;
    Some(Prepared {
        name: String::from_utf8_lossy(name.split(|&byte| byte == 0).next()?).into_owned(),
        ids: ids.map(|id| id.map(TransactionId)).collect::<Option<_>>()?,
    })
}
