//! The six statistics commands, which differ only in their columns.

use engine::{Database, ReadTransaction, Relation};

use crate::arguments::Selection;
use crate::console::Failure;
use crate::output::{Cell, Listing};
use crate::runner::{Runner, total_bytes};

/// A report as a command: which relations it takes, and what it prints for each.
pub struct Report {
    kind: engine::StatisticsFunction,
    columns: &'static [&'static str],
    measure: fn(&Relation<'_>) -> Result<Vec<Cell>, engine::Error>,
}

/// Defines a report from the engine's method and its result's fields, so that each column is named
/// once. A column that is a method is written with parentheses.
macro_rules! report {
    ($kind:ident, $method:ident: $($column:ident $(($($call:tt)?))?),+ $(,)?) => {
        Report {
            kind: engine::StatisticsFunction::$kind,
            columns: &["relation", $(stringify!($column)),+],
            measure: |relation: &Relation<'_>| {
                let result = relation.$method()?;
                Ok(vec![relation.name().into(), $(result.$column $(($($call)?))?.into()),+])
            },
        }
    };
}

pub const TUPLES: Report = report!(Tuples, pgstattuple:
    table_len, tuple_count, tuple_len, tuple_percent(), dead_tuple_count, dead_tuple_len,
    dead_tuple_percent(), free_space, free_percent(),
);

pub const APPROXIMATE_TUPLES: Report = report!(ApproximateTuples, pgstattuple_approx:
    table_len, scanned_percent, approx_tuple_count, approx_tuple_len, approx_tuple_percent,
    dead_tuple_count, dead_tuple_len, dead_tuple_percent, approx_free_space, approx_free_percent,
);

pub const BTREE: Report = report!(Btree, pgstatindex:
    version, tree_level, index_size, root_block_no, internal_pages, leaf_pages, empty_pages,
    deleted_pages, avg_leaf_density, leaf_fragmentation,
);

pub const HASH: Report = report!(Hash, pgstathashindex:
    version, bucket_pages, overflow_pages, bitmap_pages, unused_pages, live_items, dead_items,
    free_percent,
);

pub const GIN: Report = report!(Gin, pgstatginindex: version, pending_pages, pending_tuples);

pub const BLOOM: Report = report!(Bloom, pgstatbloomindex:
    index_size, signature_bits, data_pages, deleted_pages, entries, free_space, bits_set_percent,
);

pub fn run(runner: &Runner<'_>, report: &Report, selection: &Selection) -> Result<(), Failure> {
    let (databases, found) = if selection.all {
        let database = runner.database()?;
        warn_of_other_databases(runner, report, &database);
        (vec![database], Vec::new())
    } else {
        // A name that leads nowhere does not stop the others.
        let lookup = runner.look_up(&selection.relations)?;
        for error in lookup.errors {
            runner.console.fail(&error.into());
        }
        (lookup.databases, lookup.found)
    };
    let snapshots: Vec<_> = databases.iter().map(Database::begin_read).collect();
    let relations: Vec<Relation<'_>> = match selection.all {
        true => (snapshots.iter().flat_map(ReadTransaction::relations))
            .filter(|relation| report.kind.accepts(relation))
            .collect(),
        false => (found.iter())
            .map(|(database, name)| snapshots[*database].relation(name))
            .collect::<Result<_, _>>()?,
    };
    runner.prewarm(&relations);

    let results: Vec<Result<Vec<Cell>, engine::Error>> = runner.repeat(|_| {
        let measure_all = || relations.iter().map(report.measure).collect();
        Ok(runner
            .console
            .with_progress(|| total_bytes(&relations), measure_all))
    })?;

    // With nothing to report, the errors have said all there is to say.
    let consistent: bool = !results.iter().any(Result::is_ok) || runner.confirm_consistent();
    let measured = relations
        .iter()
        .zip(&results)
        .filter(|(_, result)| result.is_ok())
        .map(|(relation, _)| *relation);
    let consistent = runner.warn_of_doubts(&measured.collect::<Vec<_>>(), consistent);
    let rows: Vec<Vec<Cell>> = results
        .into_iter()
        .filter_map(|result| runner.console.or_fail(result))
        .collect();

    let listing: Listing = Listing {
        columns: report.columns.to_vec(),
        rows,
        consistent,
        is_report: true,
    };
    Ok(listing.print(runner.flags.format.unwrap_or_default())?)
}

/// The rows have no column for the database, so `--all` keeps to one. If the user has not chosen it,
/// this names the others in which users have made something that the report accepts.
fn warn_of_other_databases(runner: &Runner<'_>, report: &Report, covered: &Database) {
    if runner.flags.database().is_some() {
        return;
    }
    let may_have_more = |name: &&str| {
        runner.cluster.database(Some(name)).map_or(true, |other| {
            (other.begin_read().relations())
                .any(|relation| !relation.is_system() && report.kind.accepts(&relation))
        })
    };
    let others = (runner.cluster.database_names()).filter(|&name| name != covered.name());
    let others: Vec<_> = (others.filter(may_have_more))
        .map(|name| format!("{name:?}"))
        .collect();
    if !others.is_empty() {
        runner.console.warn(format_args!(
            "--all covers only the database {:?}, and leaves out {}; choose one with -d",
            covered.name(),
            others.join(", "),
        ));
    }
}
