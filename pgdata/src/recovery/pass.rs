//! The one pass over the WAL, and where it stops.

use pgwal::{Checkpoint, Event, LogPosition, Reader, Target};
use types::Timestamp;

use super::plan::Consistency;
use super::{Follower, Forks, LostWal, Plan, Source};
use crate::transactions::Transactions;
use crate::{ClusterState, Error};

const PROGRESS_STEP_BYTES: u64 = 4 << 20;

/// How far before the checkpoint its last commit is looked for.
const EARLIER_SEGMENTS_MAX: u64 = 8;

pub(super) struct Pass<'a> {
    source: &'a Source,
    plan: &'a Plan,
    consistency: Consistency,
    pub reader: Reader,
    pub forks: Forks,
    pub transactions: Transactions,
    /// The end of the last record that has been replayed.
    pub position: LogPosition,
    /// Where consistency was reached.
    pub consistent: Option<LogPosition>,
    /// That of the last commit, abort or checkpoint.
    pub time: Timestamp,
    pub has_passed_checkpoint: bool,
    /// When the checkpoint began, rounded down to the second.
    start_time: Timestamp,
}

impl<'a> Pass<'a> {
    pub fn new(
        source: &'a Source,
        plan: &'a Plan,
        checkpoint: &Checkpoint,
        transactions: Transactions,
    ) -> Result<Self, Error> {
        let (options, mut consistency) = (&source.options, plan.consistency);
        let goes_further = options.has_target() || !options.archives.is_empty();
        if consistency == Consistency::EndOfWal
            && source.state() == ClusterState::Crashed
            && goes_further
            && !source.may_be_running()
            && let Some(end) = plan.end_of_own_wal(source)?
        {
            plan.require_own_timeline_until(end)?;
            consistency = Consistency::At(end);
        }
        Ok(Self {
            source,
            plan,
            consistency,
            reader: Reader::new(plan.archive.clone(), plan.history.clone(), plan.redo),
            forks: Forks::new(options.memory_bytes),
            transactions,
            position: plan.redo,
            consistent: None,
            time: checkpoint.time,
            has_passed_checkpoint: false,
            start_time: checkpoint.time,
        })
    }

    /// Replays records, and says whether it has stopped before their end.
    pub fn run(&mut self) -> Result<bool, Error> {
        let (source, options) = (self.source, &self.source.options);
        let target = options.target.clone().unwrap_or(Target::Latest);
        let stops_when_consistent = source.state() == ClusterState::Backup
            && options.target.is_none()
            && options.archives.is_empty();
        let total_bytes = (options.progress.as_ref()).map_or(0, |_| self.reader.bytes_ahead());
        let (mut has_ended_transaction, mut is_minimal) = (false, source.control.has_minimal_wal);
        let mut next_report = 0;
        loop {
            let Some(record) = self.reader.next_record()? else {
                return Ok(false);
            };
            let event = record.event()?;
            if target.precedes(event.as_ref()) {
                break;
            }
            match &event {
                Some(Event::TransactionEnd(end)) => {
                    (self.time, has_ended_transaction) = (end.time, true)
                }
                Some(Event::Checkpoint { checkpoint, .. }) => {
                    self.time = self.time.max(checkpoint.time)
                }
                Some(Event::WalLevel { is_minimal: now }) => is_minimal = *now,
                _ => {}
            }
            // What such a server has not logged is in its own files, but not in an earlier copy of them.
            if is_minimal && self.consistent.is_some() {
                return Err(Error::Target(format!(
                    "the WAL from {} on was written with wal_level=minimal, and lacks changes; choose an earlier moment",
                    record.start
                )));
            }
            self.transactions.replay(&record, event.as_ref())?;
            self.forks.note(source, &record, event.as_ref())?;
            self.position = record.end;
            self.has_passed_checkpoint = record.start > self.plan.checkpoint_record;

            let is_consistent = match self.consistency {
                _ if self.consistent.is_some() || record.start < self.plan.checkpoint_record => {
                    false
                }
                Consistency::At(position) => record.end >= position,
                Consistency::BackupEnd(start) => event == Some(Event::BackupEnd(start)),
                Consistency::EndOfWal => false,
            };
            if is_consistent {
                self.consistent = Some(record.end);
            }
            if (is_consistent && stops_when_consistent) || target.follows(&record, event.as_ref()) {
                break;
            }
            if let Some(progress) = options
                .progress
                .as_ref()
                .filter(|_| record.end.0 >= next_report)
            {
                (progress.0)(record.end.0 - self.plan.redo.0, total_bytes);
                next_report = record.end.0 + PROGRESS_STEP_BYTES;
            }
        }
        let is_too_early = match target {
            _ if self.consistent.is_none() => true,
            Target::Time(time) => !has_ended_transaction && self.is_before_start(time)?,
            Target::Position(position) => position < self.plan.redo,
            _ => false,
        };
        match is_too_early {
            true => Err(self.too_early(&target)?),
            false => Ok(true),
        }
    }

    /// Whether the files may have a commit that is stamped later than `time`. Within the second in which the checkpoint
    /// began, only the WAL before it can tell.
    fn is_before_start(&self, time: Timestamp) -> Result<bool, Error> {
        let (plan, start) = (self.plan, self.start_time);
        if time < start || time.microseconds() - start.microseconds() >= 1_000_000 {
            return Ok(time < start);
        }
        let (archive, history) = (plan.archive.clone(), plan.history.clone());
        let mut reader = Reader::from_oldest(archive, history, plan.redo, EARLIER_SEGMENTS_MAX)?;
        let mut latest = None;
        while let Some(record) = reader.next_record()? {
            if record.start >= plan.redo {
                return Ok(latest.is_none_or(|latest| time < latest));
            }
            if let Some(Event::TransactionEnd(end)) = record.event()? {
                latest = latest.max(Some(end.time));
            }
        }
        Ok(true)
    }

    fn too_early(&mut self, target: &Target) -> Result<Error, Error> {
        let earliest = match (self.consistent, self.consistency) {
            (Some(position), _) | (_, Consistency::At(position)) => position.to_string(),
            (_, Consistency::BackupEnd(start)) => loop {
                match self.reader.next_record()? {
                    Some(record) if record.event()? != Some(Event::BackupEnd(start)) => {}
                    Some(record) => break format!("{}, where the backup ended", record.end),
                    None => break "the end of the backup".to_owned(),
                }
            },
            (_, Consistency::EndOfWal) => "the end of their WAL".to_owned(),
        };
        let is = match target {
            Target::Time(time) if self.consistent.is_some() && *time >= self.start_time => {
                "is in the second of the checkpoint, and so may be"
            }
            _ => "is",
        };
        Ok(Error::Target(format!(
            "the target {target} {is} before these files are consistent, which is at {earliest}; \
             an earlier moment needs an earlier backup"
        )))
    }

    /// After the last record: what is lost if that is too soon, and otherwise how many commits lie past a gap.
    pub fn examine_end(
        &mut self,
        follower: Option<&Follower>,
    ) -> Result<(Option<LostWal>, u32), Error> {
        let (control, end) = (&self.source.control, self.position);
        let need = match self.consistency {
            _ if end <= self.plan.checkpoint_record => Some(format!(
                "a server needs the WAL up to its checkpoint at {}",
                self.plan.checkpoint_record
            )),
            _ if self.consistent.is_some() => None,
            Consistency::At(position) => {
                Some(format!("the files are consistent only from {position} on"))
            }
            Consistency::BackupEnd(_) => {
                Some("the backup is consistent only with the WAL up to its end".to_owned())
            }
            Consistency::EndOfWal => (control
                .minimum_recovery_point
                .filter(|(position, _)| *position > end))
            .map(|(position, _)| format!("the control file says that the WAL reaches {position}")),
        };
        let ending = self.reader.ending(control.connections_max)?;
        // What a running server has written meanwhile looks like WAL past a gap.
        let has_grown = follower.is_some_and(Follower::has_advanced);
        let is_premature = ending.is_premature && !has_grown;
        if let Some(need) =
            need.or_else(|| is_premature.then(|| "the WAL goes on after that".to_owned()))
        {
            return Ok((Some(LostWal::new(ending.problem, need)), 0));
        }
        match self.source.options.target.clone().unwrap_or(Target::Latest) {
            Target::Latest => {}
            Target::Position(position) if position <= end && self.consistent.is_some() => {}
            Target::Position(position) if position == end => {}
            target => {
                let next = match ending.problem {
                    pgwal::Error::Missing { name, .. } => {
                        format!("; the next segment would be {name}")
                    }
                    _ => String::new(),
                };
                return Err(Error::Target(format!(
                    "the target {target} is not reached in the WAL from {} to its end at {end}, whose last \
                     transaction or checkpoint is of {}{next}",
                    self.plan.redo, self.time
                )));
            }
        }
        self.consistent.get_or_insert(end);
        Ok((None, if has_grown { 0 } else { ending.later_commits }))
    }
}
