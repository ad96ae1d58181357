//! When calls fail, and when the process dies.

use std::io;

use fastrand::Rng;
use rustix::io::Errno;

/// What the engine has been asked to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Creation,
    Opening,
    Recovery,
    CreateTable,
    CreateIndex,
    Load,
    Insert,
    Update,
    Delete,
    Drop,
    Commit,
    Rollback,
    Vacuum,
    VacuumFull,
    Reading,
    Close,
    Idle,
}

/// The syncs that the engine makes, as far as a disk can tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    /// Of the log, for a commit.
    Commit,
    /// Of the log, before pages are written back.
    LogBeforeData,
    /// Of the log, before it is replayed.
    LogBeforeReplay,
    /// Of the log's header, when it starts afresh.
    LogHeader,
    Manifest,
    RelationFile,
    RelationNames,
    Marker,
    /// Of the database's folder.
    Folder,
    /// Of the directory that holds that folder.
    Parent,
    /// Of the directories further up.
    Ancestor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    /// Opening, measuring or listing.
    Look,
    Read,
    Create,
    Write,
    Grow,
    Shrink,
    Remove,
    Sync(Barrier),
}

/// What may happen to a call. Odds are one in so many, and never if zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hazards {
    pub death_odds: u32,
    /// Just before a sync, the most is at stake.
    pub dies_only_at_syncs: bool,
    /// Most calls come from loads and vacuums. This gives the short phases their share of deaths.
    pub deadly_phase: Option<Phase>,
    /// The same for a kind of call.
    pub deadly_call: Option<Call>,
    /// A kind of call that always fails.
    pub failing_call: Option<Call>,
    pub failure_odds: u32,
    /// Syncs and changes of names and lengths are rare beside reads and writes, so they get odds of their own.
    pub rare_failure_odds: u32,
    /// That the call after a failed one fails too, which is what tests the tidying up.
    pub repeat_odds: u32,
    pub short_read_odds: u32,
    /// Whether whatever needs space fails.
    pub is_full: bool,
}

pub fn strikes(odds: u32, random: &mut Rng) -> bool {
    odds > 0 && random.u32(..odds) == 0
}

impl Hazards {
    /// Nothing but death.
    pub fn at_one_sync_in(death_odds: u32) -> Self {
        Self {
            death_odds,
            dies_only_at_syncs: true,
            ..Self::default()
        }
    }

    /// Dying at a call that changes nothing would be the same as dying at the next that does.
    pub fn kills(&self, call: Call, phase: Phase, random: &mut Rng) -> bool {
        match call {
            Call::Look | Call::Read => false,
            _ if self.deadly_call == Some(call) => strikes(3, random),
            _ if self.deadly_phase == Some(phase) => strikes(3, random),
            Call::Remove | Call::Shrink => strikes(self.death_odds.min(30), random),
            Call::Sync(_) => strikes(self.death_odds, random),
            _ => !self.dies_only_at_syncs && strikes(self.death_odds, random),
        }
    }

    pub fn failure(&self, call: Call, follows_failure: bool, random: &mut Rng) -> Option<Errno> {
        let odds = match call {
            Call::Create | Call::Grow if self.is_full => return Some(Errno::NOSPC),
            _ if self.failing_call == Some(call) => 1,
            _ if follows_failure => self.repeat_odds,
            Call::Look | Call::Read | Call::Write => self.failure_odds,
            _ => self.rare_failure_odds,
        };
        let takes_space = !matches!(call, Call::Look | Call::Read);
        strikes(odds, random).then(|| match takes_space && random.bool() {
            true => Errno::NOSPC,
            false => Errno::IO,
        })
    }
}

/// Whether a message names one of the failures that the disk makes.
pub fn names_a_failure(message: &str) -> bool {
    [Errno::IO, Errno::NOSPC]
        .iter()
        .any(|&errno| message.contains(&io::Error::from(errno).to_string()))
}
