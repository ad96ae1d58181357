//! Where replay starts, which timeline it follows, and from where on its result is consistent.
//!
//! | Directory | Starts at | Consistent |
//! |---|---|---|
//! | A backup of a primary | Its label's checkpoint | After the record that ends the backup |
//! | A backup of a standby | The same | At the control file's minimum recovery point |
//! | A standby | The control file's checkpoint | The same |
//! | Any other | The same | At the end of its own WAL |

use std::io;
use std::sync::Arc;

use pgwal::{Archive, History, LogPosition, Reader, Timeline};

use super::Source;
use crate::{ClusterState, Error, files};

/// From where on replay gives a state that the cluster has had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Consistency {
    At(LogPosition),
    /// After the end of the backup that started here.
    BackupEnd(LogPosition),
    EndOfWal,
}

#[derive(Debug)]
pub(crate) struct Plan {
    pub archive: Arc<Archive>,
    pub history: History,
    pub redo: LogPosition,
    pub checkpoint_record: LogPosition,
    pub(super) consistency: Consistency,
    /// The last timeline that the files have been on.
    own_timeline: Timeline,
}

/// WAL that a directory needs and lacks.
#[derive(Debug)]
pub(crate) struct LostWal {
    cause: Arc<pgwal::Error>,
    need: String,
}

impl LostWal {
    pub fn new(cause: pgwal::Error, need: String) -> Self {
        let cause = Arc::new(cause);
        Self { cause, need }
    }

    pub fn to_error(&self) -> Error {
        Error::LostWal {
            cause: self.cause.clone(),
            need: self.need.clone(),
        }
    }
}

impl Plan {
    /// With `goes_on`, the latest timeline is followed even without an archive.
    pub fn new(source: &Source, goes_on: bool) -> Result<Self, Error> {
        let (control, options) = (&source.control, &source.options);
        let label = (source.label.as_ref()).filter(|_| source.state() == ClusterState::Backup);
        let (redo, checkpoint_record, first_timeline) = match label {
            Some(label) => label.start()?,
            None => (
                control.checkpoint.redo,
                control.checkpoint_record,
                control.checkpoint.timeline,
            ),
        };
        let minimum = (control.minimum_recovery_point)
            .filter(|_| label.is_none_or(|it| it.is_from_standby()));
        let consistency = match (label, control.unfinished_backup, minimum) {
            (Some(label), ..) if label.is_exclusive() && options.archives.is_empty() => {
                Consistency::EndOfWal
            }
            (Some(_), _, None) => Consistency::BackupEnd(redo),
            (None, Some((start, None)), _) => Consistency::BackupEnd(start),
            (_, backup, Some((minimum, _)))
                if label.is_some() || source.state() == ClusterState::Standby =>
            {
                Consistency::At(minimum.max(backup.and_then(|it| it.1).unwrap_or_default()))
            }
            _ if source.state() == ClusterState::ShutDown => Consistency::At(checkpoint_record),
            _ => Consistency::EndOfWal,
        };

        let archive = Arc::new(list(source)?);
        let own_timeline =
            minimum.map_or(first_timeline, |(_, timeline)| timeline.max(first_timeline));
        let follows_latest =
            goes_on || !options.archives.is_empty() || (label.is_none() && control.is_standby);
        let timeline = match options.timeline {
            Some(chosen) if chosen == own_timeline || History::exists(&archive, chosen) => chosen,
            Some(chosen) => {
                return Err(Error::Target(format!(
                    "there is no timeline {chosen} to follow: the files are on timeline {own_timeline}, and there is no \
                     {:08X}.history",
                    chosen.0
                )));
            }
            None => (History::latest(&archive).filter(|_| follows_latest))
                .map_or(own_timeline, |it| it.max(own_timeline)),
        };
        let plan = Self {
            history: History::read(&archive, timeline)?,
            archive,
            redo,
            checkpoint_record,
            consistency,
            own_timeline,
        };
        // A backup of a standby is labelled with its checkpoint's timeline only up to where that ends.
        if label.is_none() || first_timeline == own_timeline {
            plan.require_on_history(
                LogPosition(checkpoint_record.0.saturating_add(1)),
                first_timeline,
            )?;
        }
        minimum.map_or(Ok(()), |(position, timeline)| {
            plan.require_on_history(position, timeline)
        })?;
        Ok(plan)
    }

    /// The timeline of the record that ends at `position`.
    pub fn timeline_before(&self, position: LogPosition) -> Timeline {
        self.history
            .timeline_at(LogPosition(position.0.saturating_sub(1)))
    }

    /// Fails if the history leaves `timeline` before `position`, up to which the files have followed it.
    fn require_on_history(&self, position: LogPosition, timeline: Timeline) -> Result<(), Error> {
        let problem = match self.history.end_of(timeline) {
            Some(end) if end >= position => return Ok(()),
            Some(end) => format!("branches off timeline {timeline} at {end}"),
            None => format!("does not descend from timeline {timeline}"),
        };
        Err(Error::Target(format!(
            "timeline {} {problem}, but these files have followed that up to {position}; choose timeline {}",
            self.history.timeline(),
            self.own_timeline,
        )))
    }

    /// Fails if the history leaves the files' own timeline before `position`.
    pub(super) fn require_own_timeline_until(&self, position: LogPosition) -> Result<(), Error> {
        self.require_on_history(position, self.own_timeline)
    }

    /// Where the directory's own WAL ends, if it has the checkpoint. No page is newer than that.
    pub(super) fn end_of_own_wal(&self, source: &Source) -> Result<Option<LogPosition>, Error> {
        let archive = Archive::list(
            source.root.files.clone(),
            &[source.own_wal()],
            source.control.wal,
        )?;
        let history = History::read(&archive, self.own_timeline)?;
        let mut reader = Reader::new(Arc::new(archive), history, self.checkpoint_record);
        while reader.next_record()?.is_some() {}
        let is_whole = reader.position() > self.checkpoint_record
            && !reader.ending(source.control.connections_max)?.is_premature;
        Ok(is_whole.then(|| reader.position()))
    }
}

/// An archive's copy of a segment is whole where the directory's own may not be, so the archives come first.
fn list(source: &Source) -> Result<Archive, Error> {
    let (files, layout, archives) = (
        &source.root.files,
        source.control.wal,
        &source.options.archives,
    );
    for folder in archives {
        if !source.root.has_directory(folder)? {
            return Err(files::failed(
                folder,
                io::Error::other("there is no such folder of WAL"),
            ));
        }
    }
    Archive::list(files.clone(), archives, layout)?.require_own()?;
    let archive = Archive::list(
        files.clone(),
        &[&archives[..], &[source.own_wal()]].concat(),
        layout,
    )?;
    Ok(match source.state() {
        ClusterState::Running | ClusterState::RunningStandby => archive.copying(),
        _ => archive,
    })
}
