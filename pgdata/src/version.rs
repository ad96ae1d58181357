//! How file layouts and reports differ between the major versions.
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
        self.since(18, FreeSpaceRule::Exact, FreeSpaceRule::Usable)
    }

    pub(crate) fn ignores_small_samples(self) -> bool {
        self.0 >= 15
    }

    pub(crate) fn truncates_scanned_percent(self) -> bool {
        self.0 < 16
    }

    pub(crate) fn control_version(self) -> u32 {
        self.since(17, self.0 * 100, 1300)
    }

    /// Changes with any catalog's layout, also between the betas of one major version.
    pub(crate) fn catalog_version(self) -> u32 {
        match self.0 {
            14 => 202_107_181,
            15 => 202_209_061,
            16 => 202_307_071,
            17 => 202_406_281,
            _ => 202_506_291,
        }
    }

    /// What each page of its WAL starts with.
    pub(crate) fn wal_magic(self) -> u16 {
        match self.0 {
            14 => 0xD10D,
            15 => 0xD110,
            16 => 0xD113,
            17 => 0xD116,
            _ => 0xD118,
        }
    }

    pub(crate) fn control_crc_offset(self) -> usize {
        self.since(18, 292, 288)
    }

    pub(crate) fn relation_map_crc_offset(self) -> usize {
        self.since(16, 520, 504)
    }

    /// The size of a prepared transaction's header, and where it has the length of its name.
    pub(crate) fn two_phase_layout(self) -> (usize, usize) {
        self.since(15, (72, 54), (64, 46))
    }

    pub(crate) fn datistemplate_offset(self) -> usize {
        self.since(15, 77, 204)
    }

    pub(crate) fn datconnlimit_offset(self) -> usize {
        self.since(15, 80, 208)
    }

    pub(crate) fn dattablespace_offset(self) -> usize {
        self.since(15, 92, 224)
    }

    pub(crate) fn relkind_offset(self) -> usize {
        self.since(18, 119, 115)
    }

    pub(crate) fn indisvalid_offset(self) -> usize {
        self.since(15, 18, 17)
    }

    /// Where `pg_attribute` has `attlen`, `attnum` and `attalign`.
    pub(crate) fn attribute_offsets(self) -> [usize; 3] {
        match self.0 {
            ..=15 => [76, 78, 93],
            16 | 17 => [72, 74, 87],
            _ => [72, 74, 83],
        }
    }

    fn since<T>(self, major: u32, from_then_on: T, before: T) -> T {
        if self.0 >= major {
            from_then_on
        } else {
            before
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
