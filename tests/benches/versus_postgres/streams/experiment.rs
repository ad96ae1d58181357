//! The parts of an experiment, and of its results.

use super::device::Pattern;
use super::reading::Reading;
use super::rules::{Finding, Rule};
use super::setup::{Setup, State};
use super::trial::{Cells, Subject, Trial};

/// A line of the summary, which may cover several experiments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Topic {
    /// What it is about.
    pub name: &'static str,
    /// What PostgreSQL's developers measured, on other hardware.
    pub published: &'static str,
}

impl Topic {
    /// With an empty `published` if there is no such figure.
    pub const fn new(name: &'static str, published: &'static str) -> Self {
        Self { name, published }
    }
}

/// One piece of work, in the states that make sense for it.
pub struct Experiment {
    /// Where the summary has it.
    pub topic: Topic,
    /// What a filter matches.
    pub title: String,
    /// The work.
    pub subject: Box<dyn Subject>,
    /// Which of the device's limits applies.
    pub pattern: Pattern,
    /// One for each state.
    pub trials: Vec<Trial>,
    /// The scan to run under callgrind.
    pub counted: Option<Reading>,
}

impl Experiment {
    /// An experiment that has no trials yet.
    pub fn new(topic: Topic, title: &str, subject: impl Subject + 'static) -> Self {
        Self {
            topic,
            title: title.to_owned(),
            subject: Box::new(subject),
            pattern: Pattern::Sequential,
            trials: Vec::new(),
            counted: None,
        }
    }

    /// Adds a trial of the standard setups and PostgreSQL.
    pub fn trial(mut self, state: State, seconds: f64, rules: &[Rule]) -> Self {
        self.trials.push(Trial {
            state,
            seconds,
            setups: Setup::standard(),
            has_postgres: true,
            rules: rules.to_vec(),
        });
        self
    }

    /// Gives the latest trial more sides.
    pub fn adding(mut self, setups: impl IntoIterator<Item = Setup>) -> Self {
        self.trials.last_mut().unwrap().setups.extend(setups);
        self
    }

    /// Gives the latest trial these sides and no others.
    pub fn only(mut self, setups: impl IntoIterator<Item = Setup>) -> Self {
        let trial: &mut Trial = self.trials.last_mut().unwrap();
        trial.setups = setups.into_iter().collect();
        trial.has_postgres = false;
        self
    }

    /// Sets [`Self::pattern`].
    pub fn reading_in(self, pattern: Pattern) -> Self {
        Self { pattern, ..self }
    }

    /// Sets [`Self::counted`].
    pub fn counting_instructions(mut self, scan: Reading) -> Self {
        self.counted = Some(scan);
        self
    }
}

/// The results of one trial.
pub struct Outcome<'a> {
    /// What was measured.
    pub experiment: &'a Experiment,
    /// In which state.
    pub state: State,
    /// The runs.
    pub cells: Cells,
    /// The verdicts on its own targets.
    pub findings: Vec<Finding>,
    /// The verdict on the target that all cold trials share.
    pub against_postgres: Option<Finding>,
}
