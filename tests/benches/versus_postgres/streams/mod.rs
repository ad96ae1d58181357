//! The `streams` group: PostgreSQL's published read-stream experiments, on our library.
//!
//! [`experiments`] lists them. Each has a [`trial`] for each state of the caches, in which per-block
//! reading, streams under each I/O method and PostgreSQL take turns. [`rules`] gives the verdicts.
//! Our side runs in this process, and neither side's opening or reading of catalogs is timed.

mod chart;
mod device;
mod experiment;
mod experiments;
mod files;
mod instructions;
mod latency;
mod logging;
mod matrix;
mod pins;
mod ranges;
mod reading;
mod report;
mod rules;
mod sample;
mod session;
mod setup;
mod statistics;
mod task;
mod trial;
mod vacuum;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::filter::Filter;
use device::{Limit, Pattern};
pub use experiment::Experiment;
use experiment::Outcome;
use rules::{Rule, Test};
use trial::{Cells, Trial};

/// The name that a filter matches.
pub const GROUP: &str = "streams";

/// The experiments that `filter` selects.
pub fn select(filter: &Filter) -> Vec<Experiment> {
    let mut selected: Vec<Experiment> = experiments::all();
    selected.retain(|experiment: &Experiment| filter.selects(GROUP, &experiment.title));
    selected
}

/// Measures and prints the group.
pub fn run(selected: &[Experiment]) {
    if let Some(side) = instructions::requested_side() {
        return instructions::run_once(selected[0].counted.as_ref().unwrap(), &side);
    }
    let mut limits: [Limit; 2] = Pattern::ALL.map(device::limit);
    let mut measured: Vec<(&Experiment, &Trial, Cells)> = Vec::new();
    let mut counts: Vec<(&Experiment, String)> = Vec::new();
    for experiment in selected {
        for trial in &experiment.trials {
            measured.push((experiment, trial, measure(experiment, trial)));
        }
        if experiment.counted.is_some() {
            counts.push((experiment, instructions::describe(&experiment.title)));
        }
    }
    // A limit that was taken at a bad moment would excuse slow rows, so the better of two counts.
    for (limit, again) in limits.iter_mut().zip(Pattern::ALL.map(device::limit)) {
        if again.bytes_per_second > limit.bytes_per_second {
            *limit = again;
        }
    }
    let outcomes: Vec<Outcome<'_>> = (measured.into_iter())
        .map(|(experiment, trial, cells)| {
            judge(
                experiment,
                trial,
                cells,
                &limits[experiment.pattern as usize],
            )
        })
        .collect();
    report::print(&outcomes, &counts, &limits);

    let folder: PathBuf = Path::new(env!("CARGO_TARGET_TMPDIR")).join(GROUP);
    fs::create_dir_all(&folder).unwrap();
    let (matrix, chart): (PathBuf, PathBuf) = (folder.join("matrix.csv"), folder.join("chart.svg"));
    matrix::write(&matrix, &outcomes);
    fs::write(&chart, chart::draw(&outcomes)).unwrap();
    println!(
        "\nEvery cell: {}\nChart: {}",
        matrix.display(),
        chart.display()
    );
}

fn measure(experiment: &Experiment, trial: &Trial) -> Cells {
    eprint!("timing {}, {}", experiment.title, trial.state.name());
    let start: Instant = Instant::now();
    let cells: Cells = trial.run(&*experiment.subject);
    eprintln!(": {:.1} s", start.elapsed().as_secs_f64());
    cells
}

fn judge<'a>(
    experiment: &'a Experiment,
    trial: &Trial,
    cells: Cells,
    limit: &Limit,
) -> Outcome<'a> {
    let limit: Option<f64> = trial.state.is_cold().then_some(limit.bytes_per_second);
    let apply = |rule: &Rule| rule.judge(&cells, limit);
    let shared: Rule = Rule::new("≥ 1× PostgreSQL's best", Test::FasterThanPostgres, 1.0);
    Outcome {
        experiment,
        state: trial.state,
        findings: trial.rules.iter().filter_map(apply).collect(),
        against_postgres: limit
            .filter(|_| trial.has_postgres)
            .and_then(|_| apply(&shared)),
        cells,
    }
}
