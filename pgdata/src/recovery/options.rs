//! What recovery starts from: a directory as it lies, and the user's choices.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use pgbackup::BackupOptions;
use pgwal::{Target, Timeline};

use crate::backup_label::BackupLabel;
use crate::control::ControlFile;
use crate::files::Root;
use crate::places::Places;
use crate::server::Presence;
use crate::{ClusterState, Version};

/// Which moment of a PostgreSQL directory is read, and from which WAL.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RecoveryOptions {
    /// Folders of WAL segments, plain or compressed, beside the directory's own.
    pub archives: Vec<PathBuf>,
    /// The moment to read. By default the end of the WAL, or for a backup without `archives` its own end.
    pub target: Option<Target>,
    /// The earliest moment whose changes will be asked for. The set of a repository is chosen to fit that too.
    pub since: Option<Target>,
    /// Which backup is read, if the path is that of one.
    pub backup: BackupOptions,
    /// The timeline to follow. By default the latest.
    pub timeline: Option<Timeline>,
    /// Whether to open a directory that needs WAL which it lacks. Its answers are then approximate.
    pub allow_inconsistent: bool,
    /// The memory for noting which records touch which page. Past it, that goes to a temporary file.
    pub memory_bytes: usize,
    /// Who wants to know how much of the WAL has been read.
    pub progress: Option<WalProgress>,
}

impl Default for RecoveryOptions {
    fn default() -> Self {
        Self {
            archives: Vec::new(),
            target: None,
            since: None,
            backup: BackupOptions::default(),
            timeline: None,
            allow_inconsistent: false,
            memory_bytes: 64 << 20,
            progress: None,
        }
    }
}

impl RecoveryOptions {
    /// Whether it names an archive, a timeline, or a moment other than the end.
    pub fn chooses_moment(&self) -> bool {
        !self.archives.is_empty() || self.has_target() || self.timeline.is_some()
    }

    /// Whether it names a moment other than the end.
    pub(crate) fn has_target(&self) -> bool {
        self.target.as_ref().is_some_and(|it| *it != Target::Latest)
    }
}

/// Is told how many bytes of WAL have been read, and how many there are at most.
#[derive(Clone)]
pub struct WalProgress(pub Arc<dyn Fn(u64, u64) + Send + Sync>);

impl fmt::Debug for WalProgress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("WalProgress")
    }
}

/// A directory as it was found.
#[derive(Debug)]
pub(crate) struct Source {
    pub root: Root,
    pub version: Version,
    pub control: ControlFile,
    pub label: Option<BackupLabel>,
    pub server: Presence,
    pub places: Arc<Places>,
    pub options: RecoveryOptions,
}

impl Source {
    /// A server writes `postmaster.pid` before it first changes the control file, and removes it after it last does.
    /// So that file outweighs "shut down".
    pub fn state(&self) -> ClusterState {
        match (self.server, self.control.is_standby) {
            (Presence::Seen, false) => ClusterState::Running,
            (Presence::Seen, true) => ClusterState::RunningStandby,
            _ if self.label.is_some() => ClusterState::Backup,
            (_, true) => ClusterState::Standby,
            (Presence::Absent, _) if self.control.is_shut_down => ClusterState::ShutDown,
            _ => ClusterState::Crashed,
        }
    }

    /// A server that cannot be seen has crashed, or runs in another container or on another host.
    pub fn may_be_running(&self) -> bool {
        match self.server {
            Presence::Seen => true,
            Presence::Unseen => self.label.is_none() && !self.options.has_target(),
            Presence::Absent | Presence::Elsewhere => false,
        }
    }

    pub fn own_wal(&self) -> PathBuf {
        self.root.join("pg_wal")
    }
}
