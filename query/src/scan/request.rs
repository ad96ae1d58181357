//! What to scan for, in the user's terms.

use crate::Condition;

/// How a scan reaches its rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Access {
    #[default]
    Sequential,
    Sample {
        blocks: u32,
        seed: u64,
    },
    Index {
        name: String,
        through_bitmap: bool,
    },
}

/// Describes a scan. By default: every row, in file order, with every column that is not generated.
///
/// Names are written as in SQL, so `Id` means `id` and `"Id"` means `Id`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Query {
    pub(super) columns: Option<Vec<String>>,
    pub(super) conditions: Vec<Condition>,
    pub(super) access: Access,
    pub(super) backward: bool,
    pub(super) limit: Option<u64>,
    pub(super) allows_inconsistent: bool,
}

impl Query {
    /// A query for everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns these columns, in this order. One string may list several, with commas between.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Returns only rows that meet this condition, and all earlier ones.
    pub fn filter(mut self, condition: Condition) -> Self {
        self.conditions.push(condition);
        self
    }

    /// Finds the rows through an index. A B-tree returns them in its own order; bloom and GIN indexes
    /// always go through a bitmap.
    pub fn index(self, name: impl Into<String>) -> Self {
        self.with_index(name.into(), false)
    }

    /// Finds the rows through an index, but collects them in a bitmap first and returns them in file
    /// order, visiting each page once.
    pub fn bitmap(self, index: impl Into<String>) -> Self {
        self.with_index(index.into(), true)
    }

    fn with_index(mut self, name: String, through_bitmap: bool) -> Self {
        self.access = Access::Index {
            name,
            through_bitmap,
        };
        self
    }

    /// Reads only `blocks` blocks, chosen at random, of the table or of each of its partitions.
    pub fn sample(mut self, blocks: u32, seed: u64) -> Self {
        self.access = Access::Sample { blocks, seed };
        self
    }

    /// Returns the rows of a sequential or B-tree scan in reverse.
    pub fn backward(mut self) -> Self {
        self.backward = true;
        self
    }

    /// Stops after this many rows.
    pub fn limit(mut self, rows: u64) -> Self {
        self.limit = Some(rows);
        self
    }

    /// Scans even if the cluster was not shut down cleanly. Rows may then be missing, outdated or doubled.
    pub fn allow_inconsistent(mut self) -> Self {
        self.allows_inconsistent = true;
        self
    }
}
