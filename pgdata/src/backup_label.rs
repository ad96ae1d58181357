//! `backup_label`, which marks a base backup and says where its recovery starts.

use std::path::PathBuf;

use storage_page::LogPosition;

use crate::control::Checkpoint;
use crate::files::Root;
use crate::{Error, files};

#[derive(Debug)]
pub(crate) struct BackupLabel {
    path: PathBuf,
    text: String,
}

impl BackupLabel {
    pub fn read(root: &Root) -> Result<Option<Self>, Error> {
        let path = root.join("backup_label");
        Ok(root.read_start(&path, 1 << 16)?.map(|bytes| Self {
            path,
            text: String::from_utf8_lossy(&bytes).into_owned(),
        }))
    }

    pub fn is_incremental(&self) -> bool {
        self.field("INCREMENTAL FROM LSN").is_some()
    }

    /// It takes the place of the control file's, which is copied last and may be a later one.
    pub fn checkpoint(&self) -> Result<Checkpoint, Error> {
        let parse = || {
            Some(Checkpoint {
                record: self.position("CHECKPOINT LOCATION")?,
                redo: self.position("START WAL LOCATION")?,
                timeline: (self.field("START TIMELINE")).map_or(Some(1), |it| it.parse().ok())?,
            })
        };
        parse().ok_or_else(|| files::damaged(&self.path, "it does not say where recovery starts"))
    }

    fn position(&self, name: &str) -> Option<LogPosition> {
        let (high, low) = self.field(name)?.split_once('/')?;
        let half = |digits| u32::from_str_radix(digits, 16).ok().map(u64::from);
        Some(LogPosition(half(high)? << 32 | half(low)?))
    }

    /// The first word after `name` and its colon.
    fn field(&self, name: &str) -> Option<&str> {
        let rest =
            (self.text.lines()).find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
        rest.split_whitespace().next()
    }
}
