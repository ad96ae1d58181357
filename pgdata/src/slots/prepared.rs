//! What a prepared transaction keeps until it ends: its ID, and its locks.
//!
//! Its file starts with `xl_xact_prepare` of `access/xact.h`. Then come its name, the arrays that the
//! header counts, and one record for each lock or other resource. Each of these is padded to 8 bytes.

use access_common::TransactionId;

use crate::files::{self, u16_at, u32_at};
use crate::{Catalog, Error, Oid, Version};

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

/// A transaction that awaits `COMMIT PREPARED`, as one database sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PreparedTransaction {
    /// The name that it was prepared under.
    pub name: String,
    /// Its ID.
    pub id: TransactionId,
    /// The relations of the database that it has locked, in any mode.
    pub locked: Vec<Oid>,
}

impl Catalog {
    /// The OID of its database.
    pub fn database_oid(&self) -> Oid {
        self.database.oid
    }

    /// The prepared transactions of the whole cluster as of the last checkpoint, ordered by name.
    pub fn prepared_transactions(&self) -> Result<Vec<PreparedTransaction>, Error> {
        let directory = self.reader().directory;
        let folder = directory.root().join("pg_twophase");
        let mut all = Vec::new();
        for name in files::list(&folder)? {
            let is_state_file =
                matches!(name.len(), 8 | 16) && name.bytes().all(|byte| byte.is_ascii_hexdigit());
            let path = folder.join(name);
            if is_state_file && let Some(bytes) = files::read_start(&path, FILE_BYTES_MAX)? {
                let parsed = parse(&bytes, directory.version(), self.database.oid);
                all.push(
                    parsed
                        .ok_or_else(|| files::damaged(&path, "its checksum or layout is wrong"))?,
                );
            }
        }
        all.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(all)
    }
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

fn parse(bytes: &[u8], version: Version, database: Oid) -> Option<PreparedTransaction> {
    if !files::has_crc_at(bytes, bytes.len().checked_sub(4)?) {
        return None;
    }
    let (header_bytes, name_length_offset) = version.two_phase_layout();
    let name_bytes = usize::from(u16_at(bytes, name_length_offset)?);
    let name = bytes.get(header_bytes..header_bytes + name_bytes)?;
    let mut offset = header_bytes + name_bytes.next_multiple_of(8);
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
            // A shared catalog is in database 0.
            let is_here = [0, database.0].contains(&u32_at(data, 0)?);
            locked.extend(is_here.then_some(Oid(u32_at(data, 4)?)));
        }
        offset += RECORD_HEADER_BYTES + length.next_multiple_of(8);
    }
    Some(PreparedTransaction {
        name: String::from_utf8_lossy(name.split(|&byte| byte == 0).next()?).into_owned(),
        id: TransactionId(u32_at(bytes, TRANSACTION)?),
        locked,
    })
}
