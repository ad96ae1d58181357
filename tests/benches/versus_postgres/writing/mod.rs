//! The groups that write: `write` against PostgreSQL, and `scale` against a tenth of the rows.
//!
//! Each turn loads a table. For each kind of index it then takes a copy of that table, builds the
//! index, deletes 30% of the rows and vacuums. So every run of a step starts from the same state,
//! with the files in the page cache and nothing left to write back.

mod input;
mod ours;
mod postgres;
mod steps;
mod turns;

use std::path::{Path, PathBuf};
use std::{env, fs};

use tests::{Cluster, Server, cache_folder, give_to_server_user};

use crate::measure::Measurement;
use crate::ours::Sample;
use crate::report;
use crate::rows::Target;
use input::Input;
use ours::Ours;
use postgres::Postgres;
pub use steps::Step;
use turns::Answers;

/// The names that a filter matches.
pub const GROUPS: [&str; 2] = ["write", "scale"];

const ROWS: u32 = 2_000_000;
const AGAINST_POSTGRES: Target = Target::Faster(1.5);
const SCALE: u32 = 10;
const AT_SCALE: Target = Target::Within(13.0);
const PEAK_BYTES_MAX: u64 = 512_000_000;

/// Measures and prints the `write` group.
pub fn against_postgres(steps: &[Step]) {
    let folder: Folder = Folder::new("both");
    let input: Input = Input::generate(&folder.0, rows());
    let cluster: Cluster = postgres::cluster(&folder.0);
    let server: Server<'_> = cluster.start_with(&postgres::SETTINGS);

    let [theirs, ours]: [Vec<Vec<Sample>>; 2] = turns::take(
        [
            &Postgres::new(&server, &input),
            &Ours::new(&folder.0, &input),
        ],
        steps,
        Answers::Agree,
    );
    let caption: String = format!(
        "Writing {} rows, durably: our whole process with default flags, against PostgreSQL's \
         statement and a CHECKPOINT, with {}.",
        input.rows,
        postgres::SETTINGS.join(", ")
    );
    report::print_heading(&caption, "PostgreSQL", "Millrace");
    print_rows(steps, &theirs, &ours, AGAINST_POSTGRES);
}

/// Measures and prints the `scale` group.
pub fn at_two_sizes(steps: &[Step]) {
    let folders: [Folder; 2] = ["small", "large"].map(Folder::new);
    let inputs: [Input; 2] = [
        Input::generate(&folders[0].0, rows()),
        Input::generate(&folders[1].0, SCALE * rows()),
    ];
    let [small, large]: [Vec<Vec<Sample>>; 2] = turns::take(
        [
            &Ours::new(&folders[0].0, &inputs[0]),
            &Ours::new(&folders[1].0, &inputs[1]),
        ],
        steps,
        Answers::Differ,
    );
    report::print_heading(
        "Scale: our whole process with default flags, at two sizes.",
        &format!("{} rows", rows()),
        &format!("{} rows", SCALE * rows()),
    );
    print_rows(steps, &small, &large, AT_SCALE);
}

fn rows() -> u32 {
    env::var("MILLRACE_BENCH_ROWS").map_or(ROWS, |rows| {
        rows.parse().expect("MILLRACE_BENCH_ROWS is a whole number")
    })
}

fn print_rows(steps: &[Step], rival: &[Vec<Sample>], subject: &[Vec<Sample>], target: Target) {
    for ((step, rival), subject) in steps.iter().zip(rival).zip(subject) {
        let times: Vec<f64> = rival.iter().map(|sample| sample.milliseconds).collect();
        report::print_row(
            &step.title(),
            &Measurement::new(subject, times, None),
            target,
            PEAK_BYTES_MAX,
        );
    }
}

/// Where the databases are, until it is dropped. The usual temporary folder may be in memory,
/// where being durable costs nothing.
struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        let path: PathBuf = cache_folder().join(format!("benchmark-writing-{name}"));
        remove_folder(&path);
        fs::create_dir_all(&path).unwrap();
        give_to_server_user(&path);
        Self(path)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        remove_folder(&self.0);
    }
}

fn remove_folder(path: &Path) {
    if path.exists() {
        fs::remove_dir_all(path).unwrap();
    }
}
