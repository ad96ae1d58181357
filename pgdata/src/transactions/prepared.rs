//! Prepared transactions, which outlive a shutdown in one file each.
//!
//! A file starts with `xl_xact_prepare` of `access/xact.h`. Then come its name, the arrays that the
//! header counts, and one record for each lock or other resource. Each of these is padded to 8 bytes.

use access_common::TransactionId;
use catalog::{Error, Oid, Version};

use crate::files::{self, Root, u16_at, u32_at};
use crate::layouts::Layouts;

const MAGIC: u32 = 0x57F9_4534;
const TRANSACTION: usize = 8;
const FIRST_COUNT: usize = 28;

/// A record's header has the length of its data, and then its kind.
const RECORD_HEADER_BYTES: usize = 8;
const END_RECORD: u8 = 0;
const LOCK_RECORD: u8 = 1;

/// A lock's tag starts with a database and a relation, if it is of this type.
const TAG_TYPE: usize = 14;
const RELATION_TAG: u8 = 0;

/// The server's own limit.
const FILE_BYTES_MAX: u64 = 1 << 30;

/// One prepared transaction.
#[derive(Debug)]
pub(crate) struct Prepared {
    /// The name that it was prepared under.
    pub name: String,
    /// Its ID, and then those of its subtransactions that were not rolled back.
    pub ids: Vec<TransactionId>,
    /// The relations that it has locked, each after its database. A shared catalog is in database 0.
    pub locked: Vec<(Oid, Oid)>,
}

/// Those as of the last checkpoint.
pub(crate) fn read_all(root: &Root, version: Version) -> Result<Vec<Prepared>, Error> {
    let (folder, mut all) = (root.join("pg_twophase"), Vec::new());
    for name in root.list(&folder)? {
        let is_state_file =
            matches!(name.len(), 8 | 16) && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let path = folder.join(name);
        if is_state_file && let Some(bytes) = root.read_start(&path, FILE_BYTES_MAX)? {
            let damaged = || files::damaged(&path, "its checksum or layout is wrong");
            let is_whole = files::has_crc_at(&bytes, bytes.len().saturating_sub(4));
            all.push(
                parse(&bytes, version)
                    .filter(|_| is_whole)
                    .ok_or_else(damaged)?,
            );
        }
    }
    Ok(all)
}

/// The size of an element of each array: subtransactions, files to remove on commit and on abort,
/// statistics to drop likewise, and cache invalidations.
fn element_sizes(version: Version) -> &'static [usize] {
    match version.major() {
        ..15 => &[4, 12, 12, 16],
        15..18 => &[4, 12, 12, 12, 12, 16],
        _ => &[4, 12, 12, 16, 16, 16],
    }
}

pub(crate) fn parse(bytes: &[u8], version: Version) -> Option<Prepared> {
    if u32_at(bytes, 0)? != MAGIC {
        return None;
    }
    let (header_bytes, name_length_offset) = version.two_phase_layout();
    let name_bytes = usize::from(u16_at(bytes, name_length_offset)?);
    let name = bytes.get(header_bytes..header_bytes + name_bytes)?;
    let mut offset = header_bytes + name_bytes.next_multiple_of(8);
    let subtransactions =
        (0..u32_at(bytes, FIRST_COUNT)? as usize).map(|number| offset + 4 * number);
    let ids = ([TRANSACTION].into_iter().chain(subtransactions))
        .map(|at| u32_at(bytes, at).map(TransactionId))
        .collect::<Option<_>>()?;
    for (position, size) in element_sizes(version).iter().enumerate() {
        let count = u32_at(bytes, FIRST_COUNT + 4 * position)? as usize;
        offset += (count * size).next_multiple_of(8);
    }

    let mut locked = Vec::new();
    loop {
        let (length, kind) = (u32_at(bytes, offset)? as usize, *bytes.get(offset + 4)?);
        let data = bytes.get(offset + RECORD_HEADER_BYTES..)?.get(..length)?;
        if kind == END_RECORD {
            break;
        }
        if kind == LOCK_RECORD && *data.get(TAG_TYPE)? == RELATION_TAG {
            locked.push((Oid(u32_at(data, 0)?), Oid(u32_at(data, 4)?)));
        }
        offset += RECORD_HEADER_BYTES + length.next_multiple_of(8);
    }
    Some(Prepared {
        name: String::from_utf8_lossy(name.split(|&byte| byte == 0).next()?).into_owned(),
        ids,
        locked,
    })
}
