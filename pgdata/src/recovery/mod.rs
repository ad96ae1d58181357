//! Recovery as a read-only view.
//!
//! One pass over the WAL notes which records touch which page, and works out the small state: transaction outcomes, the
//! lengths of forks, relation maps. The [`View`] then stands in for the directory's files, and redoes a page when
//! somebody reads it. So the work follows the question, runs on the readers' threads, and writes nothing.

mod attempts;
mod follower;
mod forks;
mod free_space;
mod live;
mod options;
mod pages;
mod pass;
mod plan;
mod view;

use std::sync::Arc;

use pgwal::{Checkpoint, Event, Reader};

pub(crate) use attempts::run;
pub(crate) use follower::Follower;
pub(crate) use forks::Forks;
pub(crate) use options::Source;
pub use options::{RecoveryOptions, WalProgress};
pub(crate) use pages::Pages;
pub(crate) use plan::{LostWal, Plan};
use view::View;

use crate::transactions::{Transactions, Unfinished};
use crate::{ClusterState, Error, Moment};
use pass::Pass;

/// A directory at the moment that is being read.
#[derive(Debug)]
pub(crate) struct Recovered {
    pub moment: Moment,
    pub transactions: Arc<Transactions>,
    /// `None` if no WAL has been replayed.
    pub view: Option<View>,
    /// Whether a server would empty the unlogged relations.
    pub empties_unlogged: bool,
    pub lost_wal: Option<LostWal>,
}

impl Recovered {
    /// What watches the later WAL, if a server may be running.
    pub fn follower(&self) -> Option<&Follower> {
        self.view.as_ref()?.follower()
    }
}

/// One attempt, from the checkpoint that `source` names.
fn replay(source: &Source) -> Result<Recovered, Error> {
    let (control, options) = (&source.control, &source.options);
    let is_at_rest = source.state() == ClusterState::ShutDown;
    if is_at_rest && !options.chooses_moment() {
        return without_replay(source, None);
    }
    let mut held = None;
    if source.may_be_running() {
        let transactions = Transactions::open(&source.root, source.version, &control.checkpoint)?;
        held.insert(transactions).hold_recent_outcomes()?;
    }
    let plan = Plan::new(source, options.target.is_some())?;
    let checkpoint = match read_checkpoint(source, &plan)? {
        Ok(checkpoint) => checkpoint,
        Err(lost) => return without_replay(source, Some(lost)),
    };
    let transactions = held.map_or_else(
        || Transactions::open(&source.root, source.version, &checkpoint),
        Ok,
    )?;
    let mut pass = Pass::new(source, &plan, &checkpoint, transactions)?;
    let has_reached_target = pass.run()?;

    let follower = (source.may_be_running())
        .then(|| Follower::start(source, &plan, &checkpoint, pass.position));
    let follower = follower.transpose()?;
    let (lost_wal, commits_past_end) = match has_reached_target {
        true => (None, 0),
        false => pass.examine_end(follower.as_deref())?,
    };
    let unfinished = match source.state() {
        _ if lost_wal.is_some() => Unfinished::Unknown,
        ClusterState::Standby | ClusterState::Running | ClusterState::RunningStandby => {
            Unfinished::Recent
        }
        _ => Unfinished::Aborted,
    };
    let moment = Moment {
        timeline: plan.timeline_before(pass.position),
        redo: plan.redo,
        consistent: pass.consistent,
        position: pass.position,
        time: pass.time,
        commits_past_end,
        ..moment_of_checkpoint(source)
    };
    let empties_unlogged = match source.state() {
        ClusterState::ShutDown => pass.has_passed_checkpoint,
        ClusterState::Crashed | ClusterState::Running => follower.is_none(),
        _ => true,
    };
    let transactions = Arc::new(pass.transactions.finish(unfinished, follower.is_some()));
    let pages = Arc::new(Pages::new(
        source,
        pass.forks,
        pass.reader,
        pass.position,
        follower.is_some(),
    ));
    if let Some(follower) = &follower {
        follower.read_files_with(pages.clone());
    }
    Ok(Recovered {
        view: Some(View::new(pages, follower, transactions.clone())),
        moment,
        transactions,
        empties_unlogged,
        lost_wal,
    })
}

/// Fails unless the WAL has the checkpoint that a server starts from.
pub(crate) fn require_checkpoint(source: &Source) -> Result<(), Error> {
    let found = read_checkpoint(source, &Plan::new(source, false)?)?;
    found.map(drop).map_err(|lost| lost.to_error())
}

fn read_checkpoint(source: &Source, plan: &Plan) -> Result<Result<Checkpoint, LostWal>, Error> {
    let mut reader = Reader::new(
        plan.archive.clone(),
        plan.history.clone(),
        plan.checkpoint_record,
    );
    let found = reader.next_record()?;
    let cause = match found.as_ref().map(|record| record.event()).transpose()? {
        Some(Some(Event::Checkpoint { checkpoint, .. })) if checkpoint.redo == plan.redo => {
            return Ok(Ok(checkpoint));
        }
        Some(_) => pgwal::Error::Malformed {
            position: plan.checkpoint_record,
        },
        None => {
            drop(found);
            reader.ending(source.control.connections_max)?.problem
        }
    };
    Ok(Err(LostWal::new(
        cause,
        "a server needs the checkpoint there to start".to_owned(),
    )))
}

fn without_replay(source: &Source, lost_wal: Option<LostWal>) -> Result<Recovered, Error> {
    let transactions =
        Transactions::open(&source.root, source.version, &source.control.checkpoint)?;
    let (mut moment, mut unfinished) = (moment_of_checkpoint(source), Unfinished::Aborted);
    if lost_wal.is_some() {
        (moment.consistent, unfinished) = (None, Unfinished::Unknown);
    }
    Ok(Recovered {
        moment,
        transactions: Arc::new(transactions.finish(unfinished, false)),
        view: None,
        empties_unlogged: source.state() != ClusterState::ShutDown && !source.may_be_running(),
        lost_wal,
    })
}

fn moment_of_checkpoint(source: &Source) -> Moment {
    let control = &source.control;
    Moment {
        state: source.state(),
        has_checksums: control.has_checksums,
        timeline: control.checkpoint.timeline,
        redo: control.checkpoint.redo,
        consistent: Some(control.checkpoint_record),
        position: control.checkpoint_record,
        time: control.checkpoint.time,
        commits_past_end: 0,
    }
}
