//! The choices made when a backup is opened.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

/// Is told how many bytes have been read, and how many there are.
pub type ByteProgress = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// Which backup is read, and what for.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct BackupOptions {
    /// The backups that an incremental one builds on, in any order. Those that it does not need are passed over.
    pub priors: Vec<PathBuf>,
    /// Which stanza of a pgBackRest repository, if it has several.
    pub stanza: Option<String>,
    /// The label of one of its sets. By default the newest.
    pub set: Option<String>,
    /// Whether most files will be read. A compressed tar is then copied whole to a temporary file, in one pass.
    pub will_read_all: bool,
    /// Whether [`Backup::verify`](crate::Backup::verify) will follow. What is read until then need not be read again.
    pub will_verify: bool,
    /// Who wants to know how much of a compressed tar has been read.
    pub progress: Option<ByteProgress>,
}

impl BackupOptions {
    /// Whether it names a prior backup, a stanza or a set.
    pub fn chooses_backup(&self) -> bool {
        !self.priors.is_empty() || self.stanza.is_some() || self.set.is_some()
    }
}

impl fmt::Debug for BackupOptions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("BackupOptions"))
            .field("priors", &self.priors)
            .field("stanza", &self.stanza)
            .field("set", &self.set)
            .finish_non_exhaustive()
    }
}
