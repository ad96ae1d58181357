//! What can go wrong with a value, split by whom the caller should blame: the disk, the user's
//! text, or neither.

use thiserror::Error;

/// Stored bytes that are not a value of their type. The caller knows where they came from.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("{0}")]
pub struct MalformedValue(pub(super) &'static str);

impl MalformedValue {
    /// What is wrong with the bytes.
    pub fn description(self) -> &'static str {
        self.0
    }
}

/// Text that does not spell a value of the wanted type.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error("cannot read {text:?} as {type_name}: expected {expected}")]
pub struct ParseError {
    pub(super) text: String,
    pub(super) type_name: String,
    pub(super) expected: &'static str,
}

/// A sum too large for its type, which is an error on the server too.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("the sum is out of range for the column's type")]
pub struct SumOverflow;
