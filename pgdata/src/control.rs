//! `global/pg_control`: how the cluster was built, and how it last stopped.
//!
//! PostgreSQL defines the format in `catalog/pg_control.h`.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pgwal::{Checkpoint, Layout, Timeline};
use storage_page::{LogPosition, PAGE_SIZE};

use crate::files::Root;
use crate::files::{self, u32_at};
use crate::layouts::Layouts;
use crate::{Error, Version};

const SYSTEM_IDENTIFIER: usize = 0;
const CONTROL_VERSION: usize = 8;
const CATALOG_VERSION: usize = 12;
const STATE: usize = 16;
const CHECKPOINT: usize = 32;
const CHECKPOINT_COPY: usize = 40;
const MINIMUM_RECOVERY_POINT: usize = 136;
const MINIMUM_RECOVERY_TIMELINE: usize = 144;
const BACKUP_START: usize = 152;
const BACKUP_END: usize = 160;
const WAL_LEVEL: usize = 172;
const CONNECTIONS_MAX: usize = 180;
const MAXIMUM_ALIGNMENT: usize = 204;
const BLOCK_SIZE: usize = 216;
const SEGMENT_BLOCKS: usize = 220;
const WAL_PAGE_BYTES: usize = 224;
const WAL_SEGMENT_BYTES: usize = 228;
const CHECKSUM_VERSION: usize = 252;

const STATE_SHUT_DOWN: u32 = 1;
/// Shut down in recovery, and in archive recovery.
const STANDBY_STATES: [u32; 2] = [2, 5];

/// A running server rewrites the file in place, so a read can be torn.
const READ_ATTEMPTS: usize = 3;
const REREAD_PAUSE: Duration = Duration::from_millis(10);

/// Two are equal only if no server has run between reading them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ControlFile {
    pub wal: Layout,
    pub is_shut_down: bool,
    pub is_standby: bool,
    /// Where the last checkpoint's record starts.
    pub checkpoint_record: LogPosition,
    pub checkpoint: Checkpoint,
    /// No page of a standby is newer than this.
    pub minimum_recovery_point: Option<(LogPosition, Timeline)>,
    /// Where a backup started and, if known, ended, while a server is part of the way through recovering it.
    pub unfinished_backup: Option<(LogPosition, Option<LogPosition>)>,
    pub has_minimal_wal: bool,
    pub connections_max: u32,
    pub has_checksums: bool,
    pub segment_blocks: NonZeroU32,
    /// Covers the time of the last update and the position of the last checkpoint.
    crc: u32,
}

impl ControlFile {
    pub fn read(root: &Root, version: Version) -> Result<Self, Error> {
        let mut result: Result<Self, Error> = Self::read_once(root, version);
        for _ in 1..READ_ATTEMPTS {
            if matches!(result, Err(Error::DamagedFile { .. })) {
                std::thread::sleep(REREAD_PAUSE);
                result = Self::read_once(root, version);
            }
        }
        result
    }

    fn read_once(root: &Root, version: Version) -> Result<Self, Error> {
        let path: PathBuf = root.join("global/pg_control");
        let bytes: Vec<u8> = root
            .read_start(&path, 512)?
            .ok_or_else(|| absent(root, &path))?;
        let field = |offset: usize| {
            u32_at(&bytes, offset).ok_or_else(|| files::damaged(&path, "it is too short"))
        };
        let require = |what: &str, offset: usize, supported: u32| match field(offset)? {
            found if found == supported => Ok(()),
            found => Err(Error::Unsupported {
                path: root.path.clone(),
                found: format!("{what} {found}"),
                supported: format!("{what} {supported}"),
            }),
        };

        if field(CONTROL_VERSION)?.swap_bytes() == version.control_version() {
            return Err(Error::Unsupported {
                path: root.path.clone(),
                found: "big-endian byte order".to_owned(),
                supported: "little-endian".to_owned(),
            });
        }
        // Another version or word size has its CRC elsewhere, and is not damaged for that.
        let crc_offset: usize = version.control_crc_offset();
        if !(256..bytes.len())
            .step_by(4)
            .any(|offset: usize| files::has_crc_at(&bytes, offset))
        {
            return Err(files::damaged(&path, "its checksum is wrong"));
        }
        require(
            "control file version",
            CONTROL_VERSION,
            version.control_version(),
        )?;
        require(
            "catalog version",
            CATALOG_VERSION,
            version.catalog_version(),
        )?;
        if !files::has_crc_at(&bytes, crc_offset) {
            return Err(Error::Unsupported {
                path: root.path.clone(),
                found: "the layout of another platform".to_owned(),
                supported: "that of 64-bit servers".to_owned(),
            });
        }
        require("alignment", MAXIMUM_ALIGNMENT, 8)?;
        require("block size", BLOCK_SIZE, PAGE_SIZE as u32)?;

        let wide = |offset| {
            Ok::<_, Error>(u64::from(field(offset + 4)?) << 32 | u64::from(field(offset)?))
        };
        let position = |offset| wide(offset).map(LogPosition);
        let wal_page_bytes = field(WAL_PAGE_BYTES)?;
        let wal_segment_bytes = field(WAL_SEGMENT_BYTES)?;
        let is_possible = |bytes: u32, sizes: std::ops::RangeInclusive<u32>| {
            bytes.is_power_of_two() && sizes.contains(&bytes)
        };
        if !is_possible(wal_page_bytes, 1 << 10..=1 << 16)
            || !is_possible(wal_segment_bytes, 1 << 20..=1 << 30)
        {
            return Err(files::damaged(&path, "its WAL sizes are impossible"));
        }

        let optional = |offset| position(offset).map(|it| (it.0 != 0).then_some(it));
        Ok(Self {
            wal: Layout {
                major: version.major(),
                system_identifier: wide(SYSTEM_IDENTIFIER)?,
                page_bytes: wal_page_bytes.into(),
                segment_bytes: wal_segment_bytes.into(),
            },
            checkpoint_record: position(CHECKPOINT)?,
            checkpoint: Checkpoint::parse(&bytes[CHECKPOINT_COPY..])
                .expect("it ends before the CRC"),
            minimum_recovery_point: optional(MINIMUM_RECOVERY_POINT)?
                .zip(Some(Timeline(field(MINIMUM_RECOVERY_TIMELINE)?))),
            unfinished_backup: optional(BACKUP_START)?.zip(Some(optional(BACKUP_END)?)),
            has_minimal_wal: field(WAL_LEVEL)? == 0,
            connections_max: field(CONNECTIONS_MAX)?,
            is_standby: STANDBY_STATES.contains(&field(STATE)?),
            is_shut_down: field(STATE)? == STATE_SHUT_DOWN,
            has_checksums: field(CHECKSUM_VERSION)? != 0,
            segment_blocks: NonZeroU32::new(field(SEGMENT_BLOCKS)?)
                .ok_or_else(|| files::damaged(&path, "its segment size is 0"))?,
            crc: field(crc_offset)?,
        })
    }
}

/// What it means that there is no control file at `path`.
fn absent(root: &Root, path: &Path) -> Error {
    let reason = if root.has_file(&path.with_extension("old")) {
        "pg_upgrade has renamed its global/pg_control, and given its files to the new cluster"
    } else if matches!(root.has_directory(&root.join("pg_xact")), Ok(true)) {
        return files::damaged(path, "it is missing");
    } else {
        "it has no global/pg_control"
    };
    let path = root.path.clone();
    Error::NotDataDirectory { path, reason }
}
