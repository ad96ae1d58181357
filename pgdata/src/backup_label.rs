//! `backup_label`, which marks a base backup and says where its recovery starts.

use std::path::PathBuf;

use pgwal::{LogPosition, Timeline};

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

    pub fn is_from_standby(&self) -> bool {
        self.field("BACKUP FROM") == Some("standby")
    }

    /// Whether it is left by `pg_start_backup` of version 14, whose server may have crashed before the end.
    pub fn is_exclusive(&self) -> bool {
        self.field("BACKUP METHOD") == Some("pg_start_backup")
    }

    /// Where replay starts, and the place and timeline of that checkpoint's record. They take the place of the
    /// control file's, which is copied last and may have a later checkpoint.
    pub fn start(&self) -> Result<(LogPosition, LogPosition, Timeline), Error> {
        let position = |name| LogPosition::parse(self.field(name)?);
        let parse = || {
            let timeline = (self.field("START TIMELINE")).map_or(Some(1), |it| it.parse().ok())?;
            Some((
                position("START WAL LOCATION")?,
                position("CHECKPOINT LOCATION")?,
                Timeline(timeline),
            ))
        };
        parse().ok_or_else(|| files::damaged(&self.path, "it does not say where recovery starts"))
    }

    /// The first word after `name` and its colon.
    fn field(&self, name: &str) -> Option<&str> {
        let rest =
            (self.text.lines()).find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
        rest.split_whitespace().next()
    }
}
