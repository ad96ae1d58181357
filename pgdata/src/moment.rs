//! What a directory is, and which moment of it is being read.

use std::fmt;

use pgwal::{LogPosition, Timeline};
use types::Timestamp;

/// How a cluster's files came to be as they are. It displays in words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClusterState {
    /// Its server shut down cleanly.
    ShutDown,
    /// Its server crashed, or it is a snapshot of a running one.
    Crashed,
    /// A standby that is not running.
    Standby,
    /// A base backup.
    Backup,
    /// A primary is running on it.
    Running,
    /// A standby is running on it.
    RunningStandby,
}

impl fmt::Display for ClusterState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::ShutDown => "shut down",
            Self::Crashed => "crashed",
            Self::Standby => "standby",
            Self::Backup => "backup",
            Self::Running => "running",
            Self::RunningStandby => "running standby",
        })
    }
}

/// What a directory is, and which moment of it is being read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Moment {
    /// How the files came to be as they are.
    pub state: ClusterState,
    /// Whether the pages have checksums.
    pub has_checksums: bool,
    /// The timeline of the last record.
    pub timeline: Timeline,
    /// Where replay starts.
    pub redo: LogPosition,
    /// The earliest moment that can be read, if the WAL reaches it.
    pub consistent: Option<LogPosition>,
    /// The end of the last record that counts. For a cluster that is shut down, the start of its checkpoint's.
    pub position: LogPosition,
    /// The time of the last commit, abort or checkpoint before that.
    pub time: Timestamp,
    /// How many commits lie past a gap at the end of the WAL, such as a power cut leaves. No server replays them.
    pub commits_past_end: u32,
}
