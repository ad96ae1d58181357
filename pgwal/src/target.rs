//! Moments in the log, as PostgreSQL's recovery targets name them.

use std::fmt;
use std::str::FromStr;

use storage_page::LogPosition;
use types::{Timestamp, TransactionId, Type};

use crate::{Event, Record};

/// A moment in the log. It parses from a timestamp, which is in UTC unless it has an offset; an LSN such as
/// `0/3000148`; `name:RESTORE_POINT`; `before:XID`; or `latest`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// The end.
    Latest,
    /// Just before the first commit or abort that is stamped later than this.
    Time(Timestamp),
    /// Just after the first record that starts here or later.
    Position(LogPosition),
    /// The first restore point with this name.
    Name(String),
    /// Just before this transaction commits or aborts.
    Before(TransactionId),
}

impl Target {
    /// Whether it is reached just before the record with this `event`.
    #[inline]
    pub fn precedes(&self, event: Option<&Event<'_>>) -> bool {
        match (self, event) {
            (Self::Time(time), Some(Event::TransactionEnd(end))) => end.time > *time,
            (Self::Before(id), Some(Event::TransactionEnd(end))) => end.transaction == *id,
            _ => false,
        }
    }

    /// Whether it is reached with `record`, whose event that is.
    #[inline]
    pub fn follows(&self, record: &Record<'_>, event: Option<&Event<'_>>) -> bool {
        match (self, event) {
            (Self::Position(position), _) => record.start >= *position,
            (Self::Name(name), Some(Event::RestorePoint(found))) => name.as_bytes() == *found,
            _ => false,
        }
    }
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let time = || {
            let datum = Type::TimestampTz.parse(text.as_bytes()).ok()?;
            let microseconds = i64::from_le_bytes(*datum.first_chunk()?);
            Some(Self::Time(Timestamp::from_microseconds(microseconds)))
        };
        let target = match text.trim().split_once(':') {
            Some(("name", name)) => Some(Self::Name(name.to_owned())),
            // `pg_current_xact_id` counts the wraparounds too.
            Some(("before", id)) => {
                (id.trim().parse::<u64>().ok()).map(|id| Self::Before(TransactionId(id as u32)))
            }
            None if text.trim() == "latest" => Some(Self::Latest),
            _ => LogPosition::parse(text.trim())
                .map(Self::Position)
                .or_else(time),
        };
        target.ok_or(
            "expected a timestamp such as '2026-01-31 09:30:00+01', an LSN such as 0/3000148, \
             name:RESTORE_POINT, before:XID or latest",
        )
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => formatter.write_str("latest"),
            Self::Time(time) => time.fmt(formatter),
            Self::Position(position) => position.fmt(formatter),
            Self::Name(name) => write!(formatter, "name:{name}"),
            Self::Before(transaction) => write!(formatter, "before:{}", transaction.0),
        }
    }
}
