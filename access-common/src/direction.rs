//! The two ways through a table or a B-tree.

/// Which way a scan moves through a table, or a search through a B-tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    /// From the first block to the last, or in the index's own order.
    #[default]
    Forward,
    /// The reverse.
    Backward,
}

impl Direction {
    /// The other way.
    #[must_use]
    pub fn reversed(self) -> Self {
        match self {
            Self::Forward => Self::Backward,
            Self::Backward => Self::Forward,
        }
    }
}
