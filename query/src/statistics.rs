//! The functions of the `pgstattuple` extension: which relations each accepts, and who computes it.

use std::fmt;

use access_bloom::BloomStatistics;
use access_common::method::Counter;
use access_common::{FreeSpaceRule, RelationFile, TupleStatistics};
use access_gin::GinStatistics;
use access_hash::HashStatistics;
use access_heap::{ApproximateStatistics, Estimate, HeapMaps};
use access_nbtree::BtreeStatistics;
use catalog::{AccessMethod, RelationKind};
use storage_readstream::Fork;

use crate::{Error, Relation};

/// One of the statistics functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StatisticsFunction {
    /// [`Relation::pgstattuple`].
    Tuples,
    /// [`Relation::pgstattuple_approx`].
    ApproximateTuples,
    /// [`Relation::pgstatindex`].
    Btree,
    /// [`Relation::pgstathashindex`].
    Hash,
    /// [`Relation::pgstatginindex`].
    Gin,
    /// [`Relation::pgstatbloomindex`].
    Bloom,
}

impl StatisticsFunction {
    /// With those for one kind of relation before the general one.
    const ALL: [Self; 6] = [
        Self::Btree,
        Self::Hash,
        Self::Gin,
        Self::Bloom,
        Self::Tuples,
        Self::ApproximateTuples,
    ];

    /// Whether it applies to `relation`. The server's function accepts the same ones.
    pub fn accepts(self, relation: &Relation<'_>) -> bool {
        use AccessMethod::{Bloom, Btree, Gin, Hash, Heap};
        if relation.path().is_none() || !relation.entry.is_valid {
            return false;
        }
        match self {
            Self::Tuples if relation.kind() == RelationKind::Sequence => true,
            Self::Tuples => relation.access_method() == Some(&Heap) || relation.counter().is_some(),
            Self::ApproximateTuples => relation.access_method() == Some(&Heap),
            Self::Btree => relation.access_method() == Some(&Btree),
            Self::Hash => relation.access_method() == Some(&Hash),
            Self::Gin => relation.access_method() == Some(&Gin),
            Self::Bloom => relation.access_method() == Some(&Bloom),
        }
    }
}

impl fmt::Display for StatisticsFunction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Tuples => "pgstattuple",
            Self::ApproximateTuples => "pgstattuple-approx",
            Self::Btree => "pgstatindex",
            Self::Hash => "pgstathashindex",
            Self::Gin => "pgstatginindex",
            Self::Bloom => "pgstatbloomindex",
        })
    }
}

impl Relation<'_> {
    /// Live tuples, dead tuples and free space of a table, sequence, or B-tree, hash or GiST index.
    pub fn pgstattuple(&self) -> Result<TupleStatistics, Error> {
        self.require(StatisticsFunction::Tuples)?;
        let rule: FreeSpaceRule = self.version().free_space_rule();
        self.read(|main| match self.counter() {
            Some(count) => count(&main, rule),
            None => self.heap(main).tuple_statistics(rule),
        })
    }

    /// An estimate of the same for a table, which reads only the pages changed since its last vacuum.
    pub fn pgstattuple_approx(&self) -> Result<ApproximateStatistics, Error> {
        self.require(StatisticsFunction::ApproximateTuples)?;
        let maps: HeapMaps = HeapMaps {
            visibility: self.open_fork(Fork::Visibility)?,
            free_space: self.open_fork(Fork::FreeSpace)?,
        };
        let estimate = Estimate {
            pages: self.entry.pages,
            tuples: self.entry.tuples,
            ignores_small_samples: self.version().major() >= 15,
            truncates_scanned_percent: self.version().major() < 16,
        };
        let rule: FreeSpaceRule = self.version().free_space_rule();
        self.read(|main: RelationFile| {
            self.heap(main)
                .approximate_statistics(&maps, estimate, rule)
        })
    }

    /// The shape, density and fragmentation of a B-tree.
    pub fn pgstatindex(&self) -> Result<BtreeStatistics, Error> {
        self.require(StatisticsFunction::Btree)?;
        self.read(|main: RelationFile| {
            access_nbtree::index_statistics(&main, self.version().free_space_rule())
        })
    }

    /// The pages and entries of a hash index.
    pub fn pgstathashindex(&self) -> Result<HashStatistics, Error> {
        self.require(StatisticsFunction::Hash)?;
        self.read(|main: RelationFile| access_hash::index_statistics(&main))
    }

    /// The pending list of a GIN index.
    pub fn pgstatginindex(&self) -> Result<GinStatistics, Error> {
        self.require(StatisticsFunction::Gin)?;
        self.read(|main: RelationFile| access_gin::index_statistics(&main))
    }

    /// The pages, entries and saturation of a bloom index.
    pub fn pgstatbloomindex(&self) -> Result<BloomStatistics, Error> {
        self.require(StatisticsFunction::Bloom)?;
        self.read(|main: RelationFile| access_bloom::index_statistics(&main))
    }

    fn counter(&self) -> Option<Counter> {
        self.index_method()?.counter()
    }

    fn require(&self, function: StatisticsFunction) -> Result<(), Error> {
        if function.accepts(self) {
            return Ok(());
        }
        let advice: String = match (
            StatisticsFunction::ALL
                .iter()
                .find(|other| other.accepts(self)),
            self.kind(),
        ) {
            (Some(other), _) => format!("; use {other}"),
            (None, RelationKind::PartitionedTable | RelationKind::PartitionedIndex) => {
                "; name its partitions".to_owned()
            }
            (None, _) if !self.entry.is_valid => "; rebuild it with REINDEX, or drop it".to_owned(),
            (None, _) => String::new(),
        };
        Err(self.refusal(format!(
            "{function} does not accept {}{advice}",
            self.description()
        )))
    }
}
