//! The major versions of PostgreSQL.
//!
//! A data directory does not record its minor version, so where minor versions differ the newest
//! one's behaviour is followed.

use std::fmt;

use access_common::FreeSpaceRule;

/// A supported major version of PostgreSQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u32);

impl Version {
    /// The newest that is supported.
    pub const NEWEST: Self = Self(18);

    /// The version with this major number, if it is supported.
    pub fn from_major(major: u32) -> Option<Self> {
        (14..=Self::NEWEST.0)
            .contains(&major)
            .then_some(Self(major))
    }

    /// The major number.
    pub fn major(self) -> u32 {
        self.0
    }

    /// How the server's reports count free space.
    pub fn free_space_rule(self) -> FreeSpaceRule {
        match self.0 {
            18.. => FreeSpaceRule::Exact,
            _ => FreeSpaceRule::Usable,
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
