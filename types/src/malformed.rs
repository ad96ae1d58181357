//! Bytes that are not a value of their type.

use storage_page::PageError;
use thiserror::Error;

/// Stored bytes that are not a value of their type. The caller knows where they came from.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("{0}")]
pub struct MalformedValue(pub(crate) &'static str);

impl MalformedValue {
    /// What is wrong with the bytes.
    pub fn description(self) -> &'static str {
        self.0
    }
}

impl From<MalformedValue> for PageError {
    #[cold]
    fn from(error: MalformedValue) -> Self {
        Self::Content(error.description())
    }
}
