//! What is asked of a PostgreSQL database, in SQL and through our library.

use std::sync::LazyLock;

use engine::{
    BtreeStatistics, Database, HashStatistics, Options, Query, ReadTransaction, Relation, Scan,
    TupleStatistics,
};

use super::ranges;
use crate::postgres;
use crate::rows::{Group, Plan, Row, Target, Work};

/// Work on one relation.
#[derive(Clone, Copy)]
pub enum Task {
    /// Work of a kind that the other groups do too.
    Plain(&'static str, Work),
    /// The count of the rows in 16 ranges, through one bitmap.
    Ranges,
}

/// A task with its catalogs read, which returns its answer as psql prints it.
pub type Prepared<'a> = Box<dyn Fn() -> String + 'a>;

impl Task {
    /// The task as the other groups describe it. Its group and target mean nothing here.
    pub fn row(self) -> Row {
        static RANGES: LazyLock<[&str; 1]> = LazyLock::new(|| [ranges::condition().leak()]);
        let (relation, work): (&str, Work) = match self {
            Self::Plain(relation, work) => (relation, work),
            Self::Ranges => (
                ranges::TABLE,
                Work::Aggregate {
                    sum: None,
                    conditions: &*RANGES,
                    plan: Plan::Bitmap(ranges::INDEX),
                },
            ),
        };
        Row {
            group: Group::Scan,
            relation,
            work,
            target: Target::Faster(1.0),
        }
    }

    /// The relations that it reads.
    pub fn relations(self) -> Vec<&'static str> {
        let row: Row = self.row();
        match row.work {
            Work::Aggregate {
                plan: Plan::Index(index) | Plan::Bitmap(index),
                ..
            } => vec![row.relation, index],
            _ => vec![row.relation],
        }
    }

    /// PostgreSQL's statement.
    pub fn statement(self) -> String {
        let columns: &str = match self.row().work {
            Work::Statistics("pgstatindex") => "leaf_pages, avg_leaf_density, leaf_fragmentation",
            Work::Statistics("pgstathashindex") => "bucket_pages, overflow_pages, live_items",
            Work::Statistics(_) => "tuple_count, tuple_len, free_space",
            _ => return postgres::query(&self.row()),
        };
        postgres::query(&self.row()).replacen('*', columns, 1)
    }

    /// Does all that comes before the timing. `database` was opened with `options`.
    pub fn prepare<'a>(
        self,
        database: &'a Database,
        snapshot: &'a ReadTransaction<'a>,
        options: &Options,
    ) -> Prepared<'a> {
        let Self::Plain(name, work) = self else {
            return ranges::prepare(database, snapshot, options);
        };
        let relation: Relation<'a> = snapshot.relation(name).unwrap();
        match work {
            Work::Statistics(function) => Box::new(move || report(relation, function)),
            Work::Aggregate {
                sum,
                conditions,
                plan,
            } => {
                let mut query: Query = match plan {
                    Plan::Sequential => Query::new(),
                    Plan::Index(index) => Query::new().index(index),
                    Plan::Bitmap(index) => Query::new().bitmap(index),
                };
                for condition in conditions {
                    query = query.filter(condition.parse().unwrap());
                }
                let scan: Scan<'a> = relation.scan(&query.columns(sum)).unwrap();
                Box::new(move || match sum {
                    Some(_) => scan.sum(0).unwrap().unwrap(),
                    None => scan.count().unwrap().to_string(),
                })
            }
            Work::Export => unreachable!("no experiment exports"),
        }
    }
}

/// The columns that [`Task::statement`] selects.
fn report(relation: Relation<'_>, function: &str) -> String {
    let columns: [f64; 3] = match function {
        "pgstatindex" => {
            let tree: BtreeStatistics = relation.pgstatindex().unwrap();
            let leaves: f64 = tree.leaf_pages as f64;
            [leaves, tree.avg_leaf_density, tree.leaf_fragmentation]
        }
        "pgstathashindex" => {
            let hash: HashStatistics = relation.pgstathashindex().unwrap();
            [hash.bucket_pages, hash.overflow_pages, hash.live_items].map(|count| count as f64)
        }
        _ => {
            let heap: TupleStatistics = relation.pgstattuple().unwrap();
            [heap.tuple_count, heap.tuple_len, heap.free_space].map(|count| count as f64)
        }
    };
    columns.map(|column: f64| column.to_string()).join("|")
}
