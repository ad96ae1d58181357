//! The experiments with which PostgreSQL's developers judged their streams.

use engine::Options;

use super::{COUNT, aggregate, index_scan, plain, report, scattered_scan};
use crate::rows::{Plan, Work};
use crate::streams::device::Pattern;
use crate::streams::experiment::{Experiment, Topic};
use crate::streams::files::{COMMON, EXTRA, Kept};
use crate::streams::logging::Logging;
use crate::streams::reading::Reading;
use crate::streams::rules::{Rule, Test};
use crate::streams::setup::State::{Cold, Direct, InPool, PageCached};
use crate::streams::setup::{AUTO, SYNC, Setup, State};
use crate::streams::task::Task;
use crate::streams::vacuum::Vacuuming;

pub(super) fn whole_relations() -> Vec<Experiment> {
    let needle: Work = aggregate(None, &["a = 4242", "b = 17"], Plan::Bitmap("sieve_bloom"));
    let bloom: Topic = Topic::new(
        "Bloom scan, cold",
        "7.26× (io_uring), 1.56× (3 workers); reads 19,676 → 1,294",
    );
    let indexes: Topic = Topic::new(
        "pgstatindex and pgstathashindex, cold",
        "3.98× (io_uring), 4.32× (12 workers); reads 27,460 → 1,757",
    );
    let tuples: Topic = Topic::new("pgstattuple, cold", "1.04–1.59×");
    let sieve: Reading = plain(&COMMON, "sieve", needle);
    let cases: [(Topic, &str, Reading); 4] = [
        (
            bloom,
            "bloom scan",
            sieve.with(|scan| scan.read_whole = Some("sieve_bloom")),
        ),
        (
            indexes,
            "pgstatindex of a whole index",
            report(&COMMON, "pgstatindex", "wide_id"),
        ),
        (
            indexes,
            "pgstathashindex",
            report(&COMMON, "pgstathashindex", "fragmented_hash"),
        ),
        (
            tuples,
            "pgstattuple of a table",
            report(&COMMON, "pgstattuple", "fragmented"),
        ),
    ];
    let fewer: Rule = Rule::new("15× fewer reads", Test::FewerReads, 15.0);
    let faster: Rule = Rule::over_per_block("≥ 5× with direct I/O", AUTO, 5.0);
    let experiment = |(topic, title, reading): (Topic, &str, Reading)| {
        Experiment::new(topic, title, reading)
            .trial(Cold, 4.0, &[])
            .trial(Direct, 7.0, &[fewer.clone(), faster.clone()])
            .trial(PageCached, 2.0, &[])
            .trial(InPool, 1.0, &[])
    };
    cases.map(experiment).into()
}

pub(super) fn fragmented_trees() -> Vec<Experiment> {
    let topic: Topic = Topic::new(
        "pgstatindex on fragmented indexes, `sync`",
        "cold 1.06–1.23×; warm 0.75–1.04×",
    );
    let sizes: [(&str, Kept, &str, f64); 3] = [
        ("small", &EXTRA, "small", 0.5),
        ("medium", &EXTRA, "medium", 1.0),
        ("large", &COMMON, "fragmented", 2.0),
    ];
    let keys: [(&str, &str); 4] = [
        ("int", "pkey"),
        ("timestamp", "created"),
        ("float", "score"),
        ("three-column", "composite"),
    ];
    let cold: [Rule; 1] = [Rule::over_per_block("≥ 1.25× cold", SYNC, 1.25)];
    let direct: [Rule; 1] = [Rule::over_per_block("≥ 1.25× with direct I/O", SYNC, 1.25)];
    let warm: [Rule; 1] = [Rule::over_per_block("≥ 0.98× warm", SYNC, 0.98)];
    let mut experiments: Vec<Experiment> = Vec::new();
    for (size, database, table, seconds) in sizes {
        for (key, suffix) in keys {
            let index: Reading =
                report(database, "pgstatindex", format!("{table}_{suffix}").leak());
            experiments.push(
                Experiment::new(topic, &format!("fragmented {size} {key} index"), index)
                    .trial(Cold, 4.0 * seconds, &cold)
                    .trial(Direct, seconds, &direct)
                    .trial(PageCached, seconds, &warm)
                    .trial(InPool, seconds / 3.0, &warm),
            );
        }
    }
    experiments
}

pub(super) fn maintenance() -> Vec<Experiment> {
    let vacuum: Topic = Topic::new("Vacuum of bloom, hash and GIN", "0.99–1.53×");
    let logging: Topic = Topic::new("WAL-logging a built index", "0.99–1.03×");
    let rules: [Rule; 1] = [Rule::over_per_block("≥ 1×", AUTO, 1.0)];
    let in_every_state = |experiment: Experiment, seconds: f64| {
        (State::ALL.into_iter()).fold(experiment, |so_far, state| {
            so_far.trial(state, seconds, &rules)
        })
    };
    let of_method = |method: &'static str| {
        let title: String = format!("vacuum with a {method} index");
        in_every_state(Experiment::new(vacuum, &title, Vacuuming::new(method)), 4.0)
    };
    let log: Experiment = Experiment::new(logging, "WAL-logging an index", Logging::default());
    let mut experiments: Vec<Experiment> = ["bloom", "hash", "gin"].map(of_method).into();
    experiments.push(in_every_state(log, 2.5));
    experiments
}

pub(super) fn cached_scans() -> Vec<Experiment> {
    let sequential: Topic = Topic::new(
        "Cached sequential scan, a row per page",
        "19% slower before tuning",
    );
    let rules: [Rule; 1] = [Rule::over_per_block(
        "≥ 0.98× (2% slower)",
        AUTO,
        1.0 / 1.02,
    )];
    let sparse: Experiment = Experiment::new(
        sequential,
        "a row per page",
        plain(&COMMON, "sparse", COUNT),
    )
    .trial(PageCached, 3.0, &rules)
    .trial(InPool, 3.0, &rules);

    let topic: Topic = Topic::new(
        "Cached index scans, minimum distance 1 to 256",
        "229 → 331 ms (0.69×) uncorrelated, with a cliff past 8 pins",
    );
    let at_distances = |order: &str, table: &'static str, seconds: f64| {
        let setups: [Setup; 7] = [1, 2, 4, 8, 16, 32, 256].map(|distance: u32| {
            Setup::new(format!("distance {distance}"), |options: &mut Options| {
                options.stream.distance_min = distance;
            })
        });
        let rule =
            |setup: &Setup| Rule::over_per_block("≥ 0.95× (5% slower)", &setup.label, 1.0 / 1.05);
        let rules: Vec<Rule> = setups.iter().map(rule).collect();
        let scan: Reading = index_scan(table, &["id > 1000", "id <= 201000"]);
        Experiment::new(topic, &format!("distances, {order}"), scan)
            .trial(InPool, seconds, &rules)
            .adding(setups)
    };
    vec![
        sparse,
        at_distances("correlated index scan", "correlated", 10.0),
        at_distances("uncorrelated index scan", "uncorrelated", 16.0),
    ]
}

pub(super) fn scattered_reads() -> Vec<Experiment> {
    let topic: Topic = Topic::new("Uncorrelated index scan, heap larger than the pool", "");
    let rule: Rule = Rule::over_per_block("≥ 2.5× with direct I/O", AUTO, 2.5);
    let small_pool: Experiment = Experiment::new(
        topic,
        "small pool, uncorrelated index scan",
        scattered_scan(),
    )
    .reading_in(Pattern::Random)
    .trial(Cold, 3.0, &[])
    .trial(Direct, 12.0, &[rule])
    .trial(PageCached, 1.0, &[]);

    let topic: Topic = Topic::new(
        "Alternating cached and uncached runs",
        "an explicit pin count saved 16% of the instructions",
    );
    let rules: [Rule; 1] = [Rule::over_per_block("≥ 1×", AUTO, 1.0)];
    let alternating = |blocks: u32| {
        let scan: Reading = plain(&EXTRA, "striped", COUNT);
        let scan: Reading = scan.with(|scan| scan.cached_run_blocks = Some(blocks));
        Experiment::new(
            topic,
            &format!("alternating runs of {blocks}"),
            scan.clone(),
        )
        .counting_instructions(scan)
        .trial(Cold, 3.0, &rules)
        .trial(Direct, 2.0, &rules)
        .trial(PageCached, 3.0, &rules)
    };
    vec![small_pool, alternating(1), alternating(8)]
}

pub(super) fn twenty_million_rows() -> Vec<Experiment> {
    let rules: [Rule; 1] = [Rule::new(
        "≥ 1.5× PostgreSQL here",
        Test::FasterThanPostgres,
        1.5,
    )];
    let experiment = |topic: Topic, title: &str, task: Task| {
        let reading: Reading = Reading::new(&EXTRA, task).with(|scan| scan.limits = Some((8, 32)));
        Experiment::new(topic, title, reading)
    };
    let count: Topic = Topic::new("Cold count of 20 million rows", "2,692 ms");
    let bitmap: Topic = Topic::new("Cold bitmap scan over 16 ranges", "89 ms");
    let everything: Task = Task::Plain("narrow", COUNT);
    // The count has two titles, so that either can be run in well under a minute.
    vec![
        experiment(count, "count of 20 million rows, buffered", everything)
            .trial(Cold, 4.0, &rules)
            .trial(PageCached, 1.0, &[]),
        experiment(count, "count of 20 million rows, direct", everything)
            .trial(Direct, 4.0, &rules),
        experiment(bitmap, "bitmap scan over 16 ranges", Task::Ranges)
            .trial(Cold, 4.0, &rules)
            .trial(Direct, 4.0, &rules)
            .trial(PageCached, 1.0, &[]),
    ]
}
