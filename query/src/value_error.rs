//! A value that does not fit.

use catalog::Version;

/// A value that does not suit its column, or a row with the wrong number of them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct ValueError {
    /// The column, counted from 0.
    pub column: usize,
    message: String,
}

impl ValueError {
    /// Says what is wrong in the column with this position and name.
    #[cold]
    pub fn new(column: usize, name: &str, problem: impl std::fmt::Display) -> Self {
        let message: String = format!(
            "column {}: {problem}",
            Version::NEWEST.quote_identifier(name)
        );
        Self { column, message }
    }

    /// Says that a row has too many or too few values.
    #[cold]
    pub fn wrong_count(columns: usize, values: usize) -> Self {
        Self {
            column: columns.min(values),
            message: format!("{values} values do not match {columns} columns"),
        }
    }
}
