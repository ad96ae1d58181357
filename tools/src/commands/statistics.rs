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
    let database: Database = runner.database()?;
    let snapshot: ReadTransaction<'_> = database.begin_read();
    let relations: Vec<Relation<'_>> = select(runner, &snapshot, report, selection);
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
    if consistent {
        runner.warn_of_short(measured);
    } else {
        // Dozens of catalogs and TOAST tables really are empty, and nobody has named them.
        runner.warn_of_empty(measured.filter(|relation| !(selection.all && relation.is_system())));
    }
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

/// The selected relations. A name that leads nowhere is reported, and does not stop the others.
fn select<'db>(
    runner: &Runner<'_>,
    snapshot: &'db ReadTransaction<'db>,
    report: &Report,
    selection: &Selection,
) -> Vec<Relation<'db>> {
    if selection.all {
        return snapshot
            .relations()
            .filter(|relation| report.kind.accepts(relation))
            .collect();
    }
    selection
        .relations
        .iter()
        .filter_map(|name| runner.console.or_fail(snapshot.relation(name)))
        .collect()
}
