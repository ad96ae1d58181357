//! Replaying a running server's WAL again, until the moment is one that can be read.

use std::time::{Duration, SystemTime};

use types::Timestamp;

use super::{Follower, Recovered, Source, replay};
use crate::Error;
use crate::control::ControlFile;
use crate::server::Presence;

const ATTEMPTS_MAX: u32 = 10;

/// The pause grows by this with each attempt, so that all of them take 0.9 s.
const PAUSE_STEP: Duration = Duration::from_millis(20);

/// A transaction that is still open this long after a checkpoint began is unlikely to end during the pauses.
const SHORT_TRANSACTION_SECONDS: i64 = 10;

/// Replays as much of the WAL as the directory and the options call for, or as there is. Leaves in `source` the control
/// file that the result is based on.
pub(crate) fn run(source: &mut Source) -> Result<Recovered, Error> {
    let mut recovered = replay(source);
    if source.server == Presence::Absent {
        return recovered;
    }
    for attempt in 1..ATTEMPTS_MAX {
        // The server may have reused the WAL from its checkpoint before we had copied it.
        let whole = recovered.as_ref().ok().filter(|it| is_whole(it));
        match whole {
            Some(it) if is_worth_waiting(source, it) => std::thread::sleep(PAUSE_STEP * attempt),
            Some(_) => break,
            None => {}
        }
        let now = ControlFile::read(&source.root, source.version)?;
        if whole.is_none() && now == source.control {
            break;
        }
        source.control = now;
        recovered = replay(source);
    }
    recovered
}

fn is_whole(recovered: &Recovered) -> bool {
    recovered.lost_wal.is_none() && !recovered.follower().is_some_and(Follower::is_left_behind)
}

/// What a transaction deleted before the checkpoint is in no image. Once it commits, the server may prune those rows
/// and write over their only copy. So a moment after its end is safer.
fn is_worth_waiting(source: &Source, recovered: &Recovered) -> bool {
    let checkpoint = &source.control.checkpoint;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let recent = now.as_secs().cast_signed() - SHORT_TRANSACTION_SECONDS;
    source.server == Presence::Seen
        && !source.options.has_target()
        && checkpoint.time >= Timestamp::from_unix_seconds(recent)
        && recovered.transactions.has_running_from(checkpoint)
}
