//! Runs the sides of one experiment in one state, in turns.
//!
//! A trial has several *sittings*. Each opens our pools afresh, so that no side keeps a lucky
//! place in memory, and the first ones each start PostgreSQL with another I/O method. A sitting has
//! *rounds*, in which each side runs once, in a shuffled order. Sides that noise could
//! confuse then get further rounds of their own.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Instant;

use super::rules::Rule;
use super::sample::Sample;
use super::setup::{AUTO, PER_BLOCK, STANDARD, Setup, State};
use super::statistics::Sorted;

/// What the labels of PostgreSQL's sides start with.
pub const POSTGRES: &str = "PostgreSQL ";

const SITTINGS: usize = 3;
/// A close comparison between kept pools needs more, since each sitting has a bias of its own.
const SITTINGS_FOR_PARITY: usize = 16;
/// The part of a trial's time that goes to its close comparisons, if it has any.
const CLOSE_SHARE: f64 = 0.75;

/// Brings the pages into the trial's state and does the work, once for each call.
pub type Runner<'a> = Box<dyn FnMut() -> Sample + 'a>;

/// A label, with what it stands for.
type Side<'a> = (String, Runner<'a>);

/// Work that can be timed.
pub trait Subject {
    /// Does what a trial needs only once.
    fn prepare(&self, _state: State) {}

    /// Whether a runner uses one pool for all its runs.
    fn keeps_pool(&self, _state: State) -> bool {
        false
    }

    /// Our side.
    fn ours(&self, state: State, setup: &Setup) -> Runner<'_>;

    /// PostgreSQL's side, if it has the same operation. It has a server until it is dropped.
    fn postgres(&self, _state: State, _io_method: &str) -> Option<Runner<'_>> {
        None
    }
}

/// One experiment in one state.
pub struct Trial {
    /// Where the pages are.
    pub state: State,
    /// About the time for its rounds. Each sitting has at least one, however long that takes.
    pub seconds: f64,
    /// Our sides.
    pub setups: Vec<Setup>,
    /// Whether PostgreSQL takes part.
    pub has_postgres: bool,
    /// The targets.
    pub rules: Vec<Rule>,
}

/// The runs of one side.
pub struct Cell {
    /// The side's name.
    pub label: String,
    /// Its runs, by the number of their round.
    pub samples: BTreeMap<usize, Sample>,
}

impl Cell {
    /// One figure of each run.
    pub fn values(&self, figure: impl Fn(&Sample) -> f64) -> Sorted {
        self.samples.values().map(figure).collect()
    }

    /// The median of one figure.
    pub fn median(&self, figure: impl Fn(&Sample) -> f64) -> f64 {
        self.values(figure).median()
    }

    /// The median time.
    pub fn milliseconds(&self) -> f64 {
        self.median(|sample: &Sample| sample.milliseconds)
    }

    /// How many times faster than `rival` it is, with the confidence interval if they share enough rounds.
    pub fn speedup_over(&self, rival: &Self) -> (f64, Option<(f64, f64)>) {
        let ratios: Sorted = (self.samples.iter())
            .filter_map(|(round, own)| {
                Some(rival.samples.get(round)?.milliseconds / own.milliseconds)
            })
            .collect();
        // Sides that get extra rounds to themselves run hotter in them, so only shared rounds compare.
        match ratios.count() >= SITTINGS {
            true => (ratios.median(), ratios.interval()),
            false => (rival.milliseconds() / self.milliseconds(), None),
        }
    }
}

/// The cells of one trial.
pub struct Cells(pub Vec<Cell>);

impl Cells {
    /// The side with this label.
    pub fn get(&self, label: &str) -> Option<&Cell> {
        self.0.iter().find(|cell| cell.label == label)
    }

    /// PostgreSQL under its best I/O method.
    pub fn best_postgres(&self) -> Option<&Cell> {
        (self.0.iter())
            .filter(|cell| cell.label.starts_with(POSTGRES))
            .min_by(|left, right| left.milliseconds().total_cmp(&right.milliseconds()))
    }

    /// Takes the least number of `rounds`, and more for as long as they fit into `seconds`.
    fn take_rounds(&mut self, sides: &mut [Side<'_>], rounds: RangeInclusive<usize>, seconds: f64) {
        let latest = (self.0.iter()).filter_map(|cell| cell.samples.keys().next_back());
        let first: usize = latest.max().map_or(0, |round: &usize| round + 1);
        let start: Instant = Instant::now();
        for taken in 1..=*rounds.end() {
            fastrand::shuffle(sides);
            for (label, runner) in &mut *sides {
                self.record(label, first + taken, runner());
            }
            let elapsed: f64 = start.elapsed().as_secs_f64();
            if taken >= *rounds.start() && elapsed + elapsed / taken as f64 / 2.0 > seconds {
                break;
            }
        }
    }

    fn record(&mut self, label: &str, round: usize, sample: Sample) {
        let mut earlier = self.0.iter().flat_map(|cell| cell.samples.values());
        if let Some(first) = earlier.next() {
            assert_eq!(sample.answer, first.answer, "{label} has another answer");
        }
        match self.0.iter_mut().find(|cell| cell.label == label) {
            Some(cell) => drop(cell.samples.insert(round, sample)),
            None => self.0.push(Cell {
                label: label.to_owned(),
                samples: BTreeMap::from([(round, sample)]),
            }),
        }
    }
}

impl Trial {
    /// Measures `subject`, and checks that every run gives the same answer.
    pub fn run(&self, subject: &dyn Subject) -> Cells {
        let close: Vec<&str> = self.rules.iter().flat_map(Rule::close_sides).collect();
        let sittings: usize = match subject.keeps_pool(self.state) && !close.is_empty() {
            true => SITTINGS_FOR_PARITY,
            false => SITTINGS,
        };
        let close_seconds: f64 = if close.is_empty() {
            0.0
        } else {
            self.seconds * CLOSE_SHARE
        };
        let full_seconds: f64 = self.seconds - close_seconds;

        subject.prepare(self.state);
        let mut cells: Cells = Cells(Vec::new());
        for sitting in 0..sittings {
            let mut sides: Vec<Side<'_>> = self.sides(subject, sitting, &close);
            if sitting < SITTINGS {
                cells.take_rounds(
                    &mut sides,
                    self.full_rounds(),
                    full_seconds / SITTINGS as f64,
                );
            }
            if self.rules.iter().all(|rule: &Rule| rule.is_clear(&cells)) {
                continue;
            }
            sides.retain(|(label, _)| close.contains(&label.as_str()));
            cells.take_rounds(&mut sides, 1..=usize::MAX, close_seconds / sittings as f64);
        }
        let place = |cell: &Cell| (self.setups.iter()).position(|setup| setup.label == cell.label);
        (cells.0).sort_by_key(|cell: &Cell| place(cell).unwrap_or(usize::MAX));
        cells
    }

    /// How many rounds of all sides a sitting may have.
    fn full_rounds(&self) -> RangeInclusive<usize> {
        match self.state {
            _ if !self.has_postgres => 1..=20,
            // The kernel's read-ahead makes these runs both quick and erratic.
            State::Cold => 2..=5,
            _ => 1..=3,
        }
    }

    fn sides<'a>(&self, subject: &'a dyn Subject, sitting: usize, close: &[&str]) -> Vec<Side<'a>> {
        let io_method: Option<&&str> = tests::io_methods().get(sitting);
        let postgres = io_method.filter(|_| self.has_postgres).and_then(|name| {
            Some((
                format!("{POSTGRES}{name}"),
                subject.postgres(self.state, name)?,
            ))
        });
        // Filling a pool is slow, and a full one makes no use of its I/O method.
        let sittings_of = |label: &str| match label {
            _ if close.contains(&label) => usize::MAX,
            PER_BLOCK | AUTO => SITTINGS,
            _ if subject.keeps_pool(self.state) && STANDARD.contains(&label) => 1,
            _ => SITTINGS,
        };
        (self.setups.iter())
            .filter(|setup| sitting < sittings_of(&setup.label))
            .map(|setup| (setup.label.clone(), subject.ours(self.state, setup)))
            .chain(postgres)
            .collect()
    }
}
