//! `backup_label`, which marks a base backup and says where its recovery starts.

use storage_page::LogPosition;

use crate::Error;
use crate::files::Folder;

/// The text of a `backup_label`: lines of `NAME: value`.
#[derive(Clone, Debug)]
pub struct Label(String);

impl Label {
    /// Its name in a data directory.
    pub const FILE: &str = "backup_label";

    /// Far more than a label holds.
    pub const BYTES_MAX: u64 = 1 << 16;

    /// That of a file with these bytes.
    pub fn new(bytes: &[u8]) -> Self {
        Self(String::from_utf8_lossy(bytes).into_owned())
    }

    pub(crate) fn read(folder: &Folder, name: &str) -> Result<Option<Self>, Error> {
        Ok(folder
            .read(name, Self::BYTES_MAX)?
            .map(|bytes| Self::new(&bytes)))
    }

    /// The first word after `name` and its colon.
    pub fn field(&self, name: &str) -> Option<&str> {
        let rest = (self.0.lines()).find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
        rest.split_whitespace().next()
    }

    /// Where replay starts, and on which timeline.
    pub fn start(&self) -> Option<(LogPosition, u32)> {
        self.position("START WAL LOCATION", "START TIMELINE")
    }

    /// For an incremental backup, the [start](Self::start) of the one that it builds on.
    pub(crate) fn prior(&self) -> Option<(LogPosition, u32)> {
        self.position("INCREMENTAL FROM LSN", "INCREMENTAL FROM TLI")
    }

    fn position(&self, position: &str, timeline: &str) -> Option<(LogPosition, u32)> {
        let timeline = self.field(timeline).map_or(Some(1), |it| it.parse().ok())?;
        Some((LogPosition::parse(self.field(position)?)?, timeline))
    }

    /// The label of the full backup that an incremental one stands for.
    pub(crate) fn as_full(&self) -> Vec<u8> {
        let kept = self
            .0
            .split_inclusive('\n')
            .filter(|line| !line.starts_with("INCREMENTAL FROM "));
        kept.collect::<String>().into()
    }
}
