//! What is measured, and the target for each. To add a benchmark, add a row.

/// The conditions under which a row is measured. Each group is one table of the report.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    /// Files in the page cache, and both sides at their defaults.
    Warm,
    /// Files evicted from the page cache, against a plain sequential read.
    Cold,
    /// One thread each, with the relations in both sides' pools.
    Scan,
}

impl Group {
    /// The groups in the order of the report.
    pub const ALL: [Self; 3] = [Self::Warm, Self::Cold, Self::Scan];

    /// The name that a filter matches.
    pub fn name(self) -> &'static str {
        match self {
            Self::Warm => "warm",
            Self::Cold => "cold",
            Self::Scan => "scan",
        }
    }
}

/// The plan that PostgreSQL is held to, so that both sides do the same work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Plan {
    /// A sequential scan.
    Sequential,
    /// An index scan that visits the heap, through the named index.
    Index(&'static str),
    /// A bitmap scan of the named index.
    Bitmap(&'static str),
}

/// The work that both sides do to a relation.
#[derive(Clone, Copy)]
pub enum Work {
    /// The statistics function and the command of this name.
    Statistics(&'static str),
    /// One number from the rows that meet all `conditions`.
    Aggregate {
        /// The column to sum, or `None` to count.
        sum: Option<&'static str>,
        /// Conditions in the form that SQL and `--where` share.
        conditions: &'static [&'static str],
        /// How the rows are found.
        plan: Plan,
    },
    /// Every row, written as CSV.
    Export,
}

/// The speed that a row must reach.
#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times faster than the other side.
    Faster(f64),
    /// At most this many times the other side's time.
    Within(f64),
    /// Measured for the record.
    None,
}

/// One line of the report.
pub struct Row {
    /// The conditions of the measurement.
    pub group: Group,
    /// The table or index that is worked on.
    pub relation: &'static str,
    /// What is done to it.
    pub work: Work,
    /// The speed to reach.
    pub target: Target,
}

/// The most memory that a whole process with the default pool may use, whatever it reads.
pub const PEAK_BYTES_MAX: u64 = 200_000_000;

const PGSTATTUPLE: Work = Work::Statistics("pgstattuple");
const PGSTATINDEX: Work = Work::Statistics("pgstatindex");
const COUNT: Work = Work::Aggregate {
    sum: None,
    conditions: &[],
    plan: Plan::Sequential,
};

/// Every benchmark.
pub const ROWS: &[Row] = &[
    row(Group::Warm, "churned", PGSTATTUPLE, Target::Faster(4.0)),
    row(Group::Warm, "sieve", PGSTATTUPLE, Target::Faster(8.0)),
    row(
        Group::Warm,
        "fragmented_composite",
        PGSTATINDEX,
        Target::Faster(3.0),
    ),
    row(Group::Cold, "churned", PGSTATTUPLE, Target::Within(1.25)),
    row(Group::Cold, "sieve", PGSTATTUPLE, Target::Within(1.25)),
    row(
        Group::Cold,
        "fragmented_composite",
        PGSTATINDEX,
        Target::Within(1.25),
    ),
    row(Group::Scan, "wide", COUNT, Target::Faster(4.0)),
    row(Group::Scan, "sparse", COUNT, Target::Faster(3.0)),
    row(Group::Scan, "wide", ALL_IDS, Target::Faster(8.0)),
    row(Group::Scan, "sieve", FILTER, Target::Faster(8.0)),
    row(
        Group::Scan,
        "uncorrelated",
        balances("uncorrelated_pkey"),
        Target::Faster(12.0),
    ),
    row(
        Group::Scan,
        "correlated",
        balances("correlated_pkey"),
        Target::Faster(3.0),
    ),
    row(Group::Scan, "wide", MILLION_IDS, Target::Faster(6.0)),
    row(Group::Scan, "sieve", NEEDLE, Target::Faster(7.0)),
    row(Group::Scan, "wide", Work::Export, Target::Faster(8.0)),
];

const ALL_IDS: Work = Work::Aggregate {
    sum: Some("id"),
    conditions: &[],
    plan: Plan::Sequential,
};

const FILTER: Work = Work::Aggregate {
    sum: None,
    conditions: &["b < 100000"],
    plan: Plan::Sequential,
};

const MILLION_IDS: Work = Work::Aggregate {
    sum: Some("id"),
    conditions: &["id > 1000000", "id <= 2000000"],
    plan: Plan::Bitmap("wide_id"),
};

const NEEDLE: Work = Work::Aggregate {
    sum: None,
    conditions: &["a = 4242", "b = 17"],
    plan: Plan::Bitmap("sieve_bloom"),
};

const fn balances(index: &'static str) -> Work {
    Work::Aggregate {
        sum: Some("balance"),
        conditions: &["id > 1000", "id < 500000"],
        plan: Plan::Index(index),
    }
}

const fn row(group: Group, relation: &'static str, work: Work, target: Target) -> Row {
    Row {
        group,
        relation,
        work,
        target,
    }
}

impl Row {
    /// The row's name in the report.
    pub fn title(&self) -> String {
        let relation = self.relation;
        match self.work {
            Work::Statistics(function) => format!("{function} of `{relation}`"),
            Work::Export => format!("CSV of `{relation}`"),
            Work::Aggregate {
                sum,
                plan,
                conditions,
            } => {
                let aggregate = sum.map_or("count".to_owned(), |column| format!("sum({column})"));
                let access = match plan {
                    Plan::Sequential => {
                        conditions.iter().map(|it| format!(" where {it}")).collect()
                    }
                    Plan::Index(_) => " by index scan".to_owned(),
                    Plan::Bitmap(index) => format!(" by bitmap scan of `{index}`"),
                };
                format!("{aggregate} of `{relation}`{access}")
            }
        }
    }
}
