//! The experiments that have only our side: how it scales, and which settings suit it.

use std::num::NonZeroUsize;
use std::sync::Arc;

use engine::Options;

use super::{COUNT, LATENCY, index_scan, plain, report, scattered_scan};
use crate::streams::experiment::{Experiment, Topic};
use crate::streams::files::{COMMON, EXTRA};
use crate::streams::latency::SlowDisk;
use crate::streams::pins::Pinning;
use crate::streams::reading::Reading;
use crate::streams::rules::{Rule, Test};
use crate::streams::setup::State::{Cold, Direct, InPool, PageCached};
use crate::streams::setup::{AUTO, Setup};
use crate::streams::vacuum::Vacuuming;

pub(super) fn pins() -> Vec<Experiment> {
    let holding = |pins: usize| {
        let mut setup: Setup = Setup::new(format!("{pins} held"), |_| {});
        setup.pins_held = pins;
        setup
    };
    let topic: Topic = Topic::new("Pin and unpin with 1 to 1,024 pins held", "");
    let rule: Rule = Rule::new("slowest ≤ 1.1× fastest", Test::Flat, 1.1);
    let experiment: Experiment = Experiment::new(topic, "pin and unpin 100,000 times", Pinning)
        .trial(InPool, 3.0, &[rule])
        .only((0..=10).map(|power: u32| holding(1 << power)));
    vec![experiment]
}

pub(super) fn jobs() -> Vec<Experiment> {
    let topic: Topic = Topic::new("Two jobs against one, cached", "");
    let test: Test = Test::Faster {
        side: "2 jobs".to_owned(),
        rival: "1 job",
    };
    let rules: [Rule; 1] = [Rule::new("≥ 1.7×", test, 1.7)];
    let setups = || {
        let two = |options: &mut Options| options.jobs = NonZeroUsize::new(2).unwrap();
        [Setup::new("1 job", |_| {}), Setup::new("2 jobs", two)]
    };
    let experiment = |title: &str, reading: Reading| {
        Experiment::new(topic, title, reading)
            .trial(PageCached, 8.0, &rules)
            .only(setups())
            .trial(InPool, 5.0, &rules)
            .only(setups())
    };
    vec![
        experiment("two jobs, report", report(&COMMON, "pgstattuple", "sieve")),
        experiment("two jobs, count", plain(&COMMON, "wide", COUNT)),
    ]
}

pub(super) fn sweeps() -> Vec<Experiment> {
    let topic: Topic = Topic::new("Combine limit and concurrency", "");
    let grid = |limits: &[u32], concurrencies: &[u32]| {
        let mut setups: Vec<Setup> = Vec::new();
        for &limit in limits {
            setups.extend(concurrencies.iter().map(|&concurrency: &u32| {
                Setup::new(
                    format!("combine {limit}, concurrency {concurrency}"),
                    |options| {
                        options.stream.combine_limit = limit;
                        options.stream.concurrency = concurrency;
                    },
                )
            }));
        }
        setups
    };
    let (limits, depths): ([u32; 5], [u32; 3]) = ([8, 16, 32, 64, 128], [4, 16, 64]);
    let index: Reading = report(&COMMON, "pgstatindex", "wide_id");
    vec![
        Experiment::new(topic, "sweep, sequential", index)
            .trial(Cold, 3.0, &[])
            .only(grid(&limits, &[16]))
            .trial(Direct, 5.0, &[])
            .only(grid(&limits, &depths))
            .trial(PageCached, 2.0, &[])
            .only(grid(&limits, &[16])),
        Experiment::new(topic, "sweep, random", scattered_scan())
            .trial(Direct, 4.0, &[])
            .only(grid(&[16], &[4, 8, 16, 32, 64, 128])),
    ]
}

/// A ring has no setting of its own. It may take an eighth of the pool, so that is what varies.
pub(super) fn rings() -> Vec<Experiment> {
    let topic: Topic = Topic::new("Ring sizes", "");
    let setups = || {
        [32, 128, 512, 2048, 8192].map(|pages: usize| {
            let mut setup: Setup = Setup::new(format!("ring of {pages}"), |_| {});
            setup.pool_pages = Some(8 * pages);
            setup
        })
    };
    vec![
        Experiment::new(
            topic,
            "sweep, ring of a scan",
            report(&COMMON, "pgstatindex", "wide_id"),
        )
        .trial(Cold, 3.0, &[])
        .only(setups())
        .trial(Direct, 3.0, &[])
        .only(setups())
        .trial(PageCached, 2.0, &[])
        .only(setups()),
        Experiment::new(topic, "sweep, ring of a vacuum", Vacuuming::new("bloom"))
            .trial(Direct, 4.0, &[])
            .only(setups())
            .trial(PageCached, 4.0, &[])
            .only(setups()),
    ]
}

pub(super) fn slow_disk() -> Vec<Experiment> {
    let experiment = |title: &str, reading: Reading| {
        let slow = |setup: &Setup| {
            Setup::new(&setup.label, |options: &mut Options| {
                *options = setup.options(PageCached);
                options.pool.storage.file_system = Arc::new(SlowDisk);
            })
        };
        let setups: Vec<Setup> = Setup::standard();
        Experiment::new(LATENCY, title, reading)
            .trial(PageCached, 3.0, &[])
            .only(setups.iter().filter(|setup| setup.label != AUTO).map(slow))
    };
    vec![
        experiment(
            "latency, sequential",
            report(&EXTRA, "pgstatindex", "small_composite"),
        ),
        experiment(
            "latency, random",
            index_scan("uncorrelated", &["id <= 800"]),
        ),
    ]
}
