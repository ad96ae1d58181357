//! Replication slots, which hold back a vacuum and outlive a shutdown.
//!
//! Each slot is a file `pg_replslot/NAME/state`, whose data `replication/slot.h` defines:
//!
//! ```text
//! 0       4     8         12       16     80         84            88     92             96            104
//! | magic | CRC | version | length | name | database | persistency | xmin | catalog_xmin | restart_lsn | invalidated
//! ```

use access_common::TransactionId;

use crate::files::{self, u32_at};
use crate::{DataDirectory, Error, ReplicationSlot, Version};

const MAGIC: u32 = 0x0105_1CA1;
const CRC: usize = 4;
/// The CRC covers all that follows it.
const CHECKED: usize = 8;
const PERSISTENCY: usize = 84;
const XMIN: usize = 88;
const CATALOG_XMIN: usize = 92;
const RESTART_LSN: usize = 96;
const INVALIDATED: usize = 104;

const PERSISTENT: u32 = 0;
const FILE_BYTES_MAX: u64 = 1 << 12;

impl DataDirectory {
    /// The replication slots as of the last checkpoint, ordered by name, without the invalidated ones. One
    /// that cannot be read does not hide the others.
    pub fn replication_slots(&self) -> Vec<Result<ReplicationSlot, Error>> {
        let mut names = match self.files().list(&self.root().join("pg_replslot")) {
            Ok(names) => names,
            Err(error) => return vec![Err(error)],
        };
        names.sort();
        (names.into_iter())
            .filter_map(|name| self.read_slot(name).transpose())
            .collect()
    }

    fn read_slot(&self, name: String) -> Result<Option<ReplicationSlot>, Error> {
        let folder = self.root().join("pg_replslot").join(&name);
        // A slot has this suffix while it is being created or dropped.
        if name.ends_with(".tmp") || !self.files().has_directory(&folder)? {
            return Ok(None);
        }
        let path = folder.join("state");
        let bytes = match self.files().read_start(&path, FILE_BYTES_MAX)? {
            Some(bytes) => bytes,
            // A running server has dropped it meanwhile.
            None if !self.files().has_directory(&folder)? => return Ok(None),
            None => return Err(files::damaged(&path, "it is missing")),
        };
        let state = State::parse(&bytes, self.version())
            .ok_or_else(|| files::damaged(&path, "its checksum or layout is wrong"))?;
        // A server drops the temporary ones when it starts.
        let is_dropped = !state.is_persistent && self.recovered().follower().is_none();
        let slot = ReplicationSlot {
            name,
            xmin: state.xmin,
            catalog_xmin: state.catalog_xmin,
        };
        Ok((!is_dropped && !state.is_invalidated).then_some(slot))
    }
}

struct State {
    is_persistent: bool,
    is_invalidated: bool,
    xmin: Option<TransactionId>,
    catalog_xmin: Option<TransactionId>,
}

impl State {
    fn parse(bytes: &[u8], version: Version) -> Option<Self> {
        let crc = storage_page::crc32c(bytes.get(CHECKED..)?);
        if u32_at(bytes, 0)? != MAGIC || u32_at(bytes, CRC)? != crc {
            return None;
        }
        let transaction =
            |offset| u32_at(bytes, offset).map(|id| (id != 0).then_some(TransactionId(id)));
        let has_lsn = |offset| Some(u32_at(bytes, offset)? | u32_at(bytes, offset + 4)? != 0);
        Some(Self {
            is_persistent: u32_at(bytes, PERSISTENCY)? == PERSISTENT,
            is_invalidated: match version.major() {
                ..16 => has_lsn(INVALIDATED)? && !has_lsn(RESTART_LSN)?,
                _ => u32_at(bytes, INVALIDATED)? != 0,
            },
            xmin: transaction(XMIN)?,
            catalog_xmin: transaction(CATALOG_XMIN)?,
        })
    }
}
