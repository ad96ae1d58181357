//! Every target on seeded mutations, and on the inputs that once found a fault.
//!
//! `SEED` replays one mutation, and `SEEDS` runs that many.

#![allow(clippy::unwrap_used)]

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

/// Thousands of times what an input takes, and ample for making a cluster.
const HANG: Duration = Duration::from_secs(120);

/// An input that was run, and the errors that it met.
struct Case {
    label: String,
    errors: Vec<String>,
}

/// Runs cases in another process. If that dies or hangs, says at which.
fn run(target: &str, cases: &[&str]) -> Result<Vec<Case>, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mutate"));
    let complaints = tempfile::NamedTempFile::new().unwrap();
    command.arg(target).args(cases).stdout(Stdio::piped());
    let mut child = command
        .stderr(complaints.reopen().unwrap())
        .spawn()
        .unwrap();
    let output = BufReader::new(child.stdout.take().unwrap());
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        output
            .lines()
            .try_for_each(|line| sender.send(line.unwrap()))
    });

    let mut done: Vec<Case> = Vec::new();
    loop {
        match lines.recv_timeout(HANG) {
            Ok(error) if error.starts_with('\t') => done.last_mut().unwrap().errors.push(error),
            Ok(label) => done.push(Case {
                label,
                errors: Vec::new(),
            }),
            Err(RecvTimeoutError::Timeout) => child.kill().unwrap(),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let status = child.wait().unwrap();
    let last = done.last().map_or("none", |case| &case.label);
    let complaints = std::fs::read_to_string(complaints).unwrap();
    match status.success() {
        true => Ok(done),
        false => Err(format!(
            "{target}: {status}; its last input was {last}\n{complaints}"
        )),
    }
}

/// The inputs of `found.txt`, each with a part of the error that it must give.
fn found(target: &str) -> Vec<(&'static str, &'static str)> {
    (include_str!("found.txt").lines())
        .filter_map(|line| {
            line.strip_prefix(target)?
                .strip_prefix(' ')?
                .split_once(' ')
        })
        .collect()
}

/// `kinds` is about half the number of different errors that `seeds` mutations give.
fn check(target: &str, seeds: u64, kinds: usize) {
    let number = |name| Some(std::env::var(name).ok()?.parse::<u64>().unwrap());
    let range = number("SEED").map_or(0..number("SEEDS").unwrap_or(seeds), |seed| seed..seed + 1);
    let (found, mutations) = (found(target), format!("{range:?}"));
    let inputs = found.iter().map(|(input, _)| *input);
    let cases: Vec<&str> = inputs.chain(["examples", &mutations]).collect();
    let done = run(target, &cases).unwrap_or_else(|failure| panic!("{failure}"));

    for ((input, expected), Case { errors, .. }) in found.iter().zip(&done) {
        let is_right = errors.iter().any(|error| error.contains(expected));
        assert!(
            is_right,
            "{input} should give {expected:?}, but gave {errors:#?}"
        );
    }
    let labelled = |start| {
        done.iter()
            .filter(move |case| case.label.starts_with(start))
    };
    for example in labelled("example") {
        assert!(
            example.errors.is_empty(),
            "{}: {:#?}",
            example.label,
            example.errors
        );
    }
    if range.count() as u64 >= seeds {
        let accepted = labelled("SEED").filter(|case| case.errors.is_empty());
        assert!(
            accepted.count() as u64 > seeds / 50,
            "too few mutations get through"
        );
        let errors = labelled("SEED").flat_map(|case| &case.errors);
        let met: HashSet<String> = errors.map(|error| kind_of(error)).collect();
        println!("{target}: {} kinds of error", met.len());
        assert!(
            met.len() >= kinds,
            "the mutations do not reach the parsers: {met:#?}"
        );
    }
}

/// The end of a message, which is its cause, without what it quotes and counts.
fn kind_of(error: &str) -> String {
    let unquoted: String = error.split('"').step_by(2).collect();
    let cause = unquoted.rsplit(": ").next().unwrap();
    cause.replace(|letter: char| letter.is_ascii_digit(), "")
}

macro_rules! targets {
    ($($test:ident: $seeds:literal, $kinds:literal;)*) => {
        $(#[test]
        fn $test() {
            check(&stringify!($test).replace('_', "-"), $seeds, $kinds);
        })*

        #[test]
        fn every_target_is_tested() {
            let names = fuzz::TARGETS.iter().map(|target| target.name.replace('-', "_"));
            assert_eq!(names.collect::<Vec<String>>(), [$(stringify!($test)),*]);
        }
    };
}

targets! {
    heap: 500, 12;
    btree: 800, 20;
    hash: 400, 10;
    bloom: 400, 5;
    gin: 400, 10;
    catalog: 600, 10;
    wal: 800, 10;
    postgres_heap: 200, 15;
    postgres_indexes: 200, 15;
    postgres_catalogs: 120, 8;
    postgres_files: 150, 8;
    postgres_wal: 300, 1;
    postgres_redo: 100_000, 15;
    manifest: 3000, 10;
    tar: 3000, 5;
    incremental: 2000, 1;
    repository: 5000, 8;
    datums: 20_000, 10;
    literals: 20_000, 100;
    printed: 20_000, 5;
    compression: 3000, 5;
    expressions: 2000, 1;
    csv: 600, 30;
    names: 800, 50;
}

/// These few kilobytes are a valid array, whose text takes 130 MB.
#[test]
fn the_memory_bound_is_enforced() {
    let literals = fuzz::Target::named("literals").unwrap();
    let text = format!("{{{}1}}", "1e131071,".repeat(1000));
    let example = (literals.examples().into_iter()).find(|example| example.ends_with(b"NaN}"));
    let input = example.unwrap().into_iter().take(1).chain(text.bytes());
    let hex: String = input.map(|byte| format!("{byte:02x}")).collect();
    let failure = run("literals", &[&hex]).err().unwrap();
    assert!(failure.contains("memory allocation of"), "{failure}");
}
