//! `backup_label`, which marks a base backup and says where its recovery starts.

use std::path::PathBuf;

use pgbackup::Label;
use pgwal::{LogPosition, Timeline};

use crate::files::Root;
use crate::{Error, files};

#[derive(Debug)]
pub(crate) struct BackupLabel {
    path: PathBuf,
    label: Label,
}

impl BackupLabel {
    pub fn read(root: &Root) -> Result<Option<Self>, Error> {
        let path = root.join(Label::FILE);
        Ok(root.read_start(&path, Label::BYTES_MAX)?.map(|bytes| Self {
            path,
            label: Label::new(&bytes),
        }))
    }

    pub fn is_from_standby(&self) -> bool {
        self.label.field("BACKUP FROM") == Some("standby")
    }

    /// Whether it is left by `pg_start_backup` of version 14, whose server may have crashed before the end.
    pub fn is_exclusive(&self) -> bool {
        self.label.field("BACKUP METHOD") == Some("pg_start_backup")
    }

    /// Where replay starts, and the place and timeline of that checkpoint's record. They take the place of the
    /// control file's, which is copied last and may have a later checkpoint.
    pub fn start(&self) -> Result<(LogPosition, LogPosition, Timeline), Error> {
        let parse = || {
            let (redo, timeline) = self.label.start()?;
            Some((
                redo,
                LogPosition::parse(self.label.field("CHECKPOINT LOCATION")?)?,
                Timeline(timeline),
            ))
        };
        parse().ok_or_else(|| files::damaged(&self.path, "it does not say where recovery starts"))
    }
}
