//! How far a database is from running out of transaction IDs, and what keeps it there.

use query::{ReadTransaction, Relation};

use super::Holder;
use super::horizons::Horizons;

/// How many IDs have been used since the oldest that something may still name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ages {
    /// As `age` gives it.
    pub transactions: u32,
    /// As `mxid_age` gives it.
    pub multixacts: u32,
}

impl Ages {
    /// From here on a server's vacuum does nothing but freeze. At about 2.1 billion it refuses writes.
    pub const DANGEROUS: u32 = 1_600_000_000;

    /// The greater of the two.
    pub fn greatest(self) -> u32 {
        self.transactions.max(self.multixacts)
    }

    /// Those of a table of a PostgreSQL database.
    pub(super) fn of(table: Relation<'_>) -> Option<Self> {
        let (transaction, multixact) = table.entry().frozen_before?;
        let (next, next_multixact) = table.transaction().catalog().transactions().counters()?;
        Some(Self {
            transactions: distance(transaction.0, next.0),
            multixacts: distance(multixact.0, next_multixact.0),
        })
    }
}

/// An ID from the future is no age.
fn distance(from: u32, to: u32) -> u32 {
    to.wrapping_sub(from).cast_signed().max(0).cast_unsigned()
}

/// The age of a PostgreSQL database, and its causes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wraparound {
    /// The database's own.
    pub ages: Ages,
    /// The qualified name of its oldest table, which may be temporary. It has to be frozen first.
    pub oldest_table: Option<String>,
    /// What no freezing gets past, and its age in transactions. The oldest comes first.
    pub holders: Vec<(Holder, u32)>,
}

impl Wraparound {
    pub(super) fn read(snapshot: &ReadTransaction<'_>, horizons: &Horizons) -> Option<Self> {
        let (transactions, multixacts) = snapshot.catalog().database().ages?;
        let oldest = snapshot
            .relations()
            .filter_map(|table| Some((Ages::of(table)?.greatest(), table)))
            .max_by_key(|it| it.0);
        Some(Self {
            ages: Ages {
                transactions,
                multixacts,
            },
            oldest_table: oldest.map(|(_, table)| table.name()),
            holders: holders(snapshot, horizons, true),
        })
    }
}

/// Those that matter to a catalog or to another table, the oldest first.
pub(super) fn holders(
    snapshot: &ReadTransaction<'_>,
    horizons: &Horizons,
    is_catalog: bool,
) -> Vec<(Holder, u32)> {
    let ((holders, horizons), counters) = (
        horizons.of(is_catalog),
        snapshot.catalog().transactions().counters(),
    );
    let mut all: Vec<_> = (holders.into_iter().zip(horizons))
        .filter_map(|(holder, id)| Some((holder.clone(), distance(id.0, counters?.0.0))))
        .collect();
    all.sort_by_key(|&(_, age)| std::cmp::Reverse(age));
    all
}
