//! What to scan for, in the user's terms.

use std::num::NonZeroU32;
use std::str::FromStr;

use access_heap::Rescue;
use storage_page::BlockRange;

use crate::Condition;

/// How a scan reaches its rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Access {
    #[default]
    Chosen,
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

/// One of several disjoint shares of a table's blocks. It parses from `K/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    number: NonZeroU32,
    count: NonZeroU32,
}

impl Share {
    /// All the blocks.
    pub const WHOLE: Self = Self {
        number: NonZeroU32::MIN,
        count: NonZeroU32::MIN,
    };

    /// The `number`th of `count`, from 1. `None` if there is no such share.
    pub fn new(number: u32, count: u32) -> Option<Self> {
        (number <= count).then_some(Self {
            number: NonZeroU32::new(number)?,
            count: NonZeroU32::new(count)?,
        })
    }

    /// Its number, and how many there are.
    pub fn position(self) -> (u32, u32) {
        (self.number.get(), self.count.get())
    }

    pub(super) fn of(self, mut blocks: BlockRange) -> BlockRange {
        let ((number, count), total) = (self.position(), u64::from(blocks.block_count()));
        let [start, end] =
            [number - 1, number].map(|it| (total * u64::from(it) / u64::from(count)) as u32);
        blocks.start = blocks.start.plus(start);
        blocks.split_front(end - start)
    }
}

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(number, count): (&str, &str)| {
            Self::new(number.trim().parse().ok()?, count.trim().parse().ok()?)
        };
        text.split_once('/')
            .and_then(parse)
            .ok_or("expected K/N, with K from 1 to N")
    }
}

/// Describes a scan. By default: every row, with every column that is not generated.
///
/// In a Millrace database the conditions choose an index, which [`Scan::indexes`](crate::Scan::indexes) names. The rows
/// then come in its order. In a PostgreSQL directory they come in file order, unless an index is named.
///
/// Names are written as in SQL, so `Id` means `id` and `"Id"` means `Id`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Query {
    pub(super) columns: Option<Vec<String>>,
    pub(super) excluded: Vec<String>,
    pub(super) share: Option<Share>,
    pub(super) rescue: Rescue,
    pub(super) conditions: Vec<Condition>,
    pub(super) access: Access,
    pub(super) order: Option<String>,
    pub(super) backward: bool,
    pub(super) limit: Option<u64>,
    pub(super) allows_inconsistent: bool,
}

impl Query {
    /// A query for everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns these columns, in this order. One string may list several, with commas between. A table also has
    /// `ctid`, `xmin` and `xmax`.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Leaves these columns out. One string may list several.
    pub fn exclude(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.excluded.extend(names.into_iter().map(Into::into));
        self
    }

    /// Reads only one share of the table, or of each of its partitions. Refused on a running server, where no two
    /// processes read the same moment.
    pub fn share(mut self, share: Share) -> Self {
        self.share = Some(share);
        self
    }

    /// In place of the live rows, returns those that a committed `DELETE` removed and that are still in the files.
    /// For values that are gone, see [`Scan::reporting`](crate::Scan::reporting).
    pub fn deleted(mut self) -> Self {
        self.rescue.is_of_deleted = true;
        self
    }

    /// Carries on past damage, given [`Scan::reporting`](crate::Scan::reporting). A value that is lost reads as NULL.
    pub fn salvage(mut self) -> Self {
        self.rescue.salvages = true;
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

    /// Uses no index, and returns the rows in file order.
    pub fn sequential(mut self) -> Self {
        self.access = Access::Sequential;
        self
    }

    /// Returns the rows in the order of these columns, such as `placed desc, id`. NULL is greater than any value. The
    /// table must be Millrace's, and have a B-tree with that order or its reverse: nothing is sorted.
    pub fn order_by(mut self, columns: impl Into<String>) -> Self {
        self.order = Some(columns.into());
        self
    }

    /// Whether it leaves the way to its rows open.
    pub(super) fn may_choose(&self) -> bool {
        self.access == Access::Chosen
            && !self.rescue.is_on()
            && self.share.is_none()
            && (!self.backward || self.order.is_some())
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

    /// The same, unless it stops sooner already.
    pub fn at_most(self, rows: u64) -> Self {
        let rows = self.limit.map_or(rows, |limit| limit.min(rows));
        self.limit(rows)
    }

    /// Scans even if the cluster was not shut down cleanly. Rows may then be missing, outdated or doubled.
    pub fn allow_inconsistent(mut self) -> Self {
        self.allows_inconsistent = true;
        self
    }
}
