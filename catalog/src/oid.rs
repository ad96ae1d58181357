//! Object identifiers.

use std::fmt;

/// The number by which the catalogs refer to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Oid(pub u32);

impl Oid {
    /// Whether the object was made by `initdb`.
    pub fn is_builtin(self) -> bool {
        self.0 < 16_384
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
