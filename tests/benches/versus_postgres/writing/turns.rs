//! Takes the sides through each step in turns, and checks that they agree after it.

use std::array;
use std::process::Command;

use tests::{Index, run};

use super::steps::{SUBJECTS, Step, Subject};
use crate::ours::Sample;

const TURNS: usize = 5;

/// Whether the sides have the same rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answers {
    /// They do, so their answers are compared.
    Agree,
    /// They do not, so each can only check itself.
    Differ,
}

/// What a side says about its table.
#[derive(Debug, PartialEq)]
pub struct Answer {
    /// `tuple_count`, `tuple_len` and `dead_tuple_count` of pgstattuple.
    pub tuples: [u64; 3],
    /// The sum of `id` over the rows that a search finds through its index, as a line of text.
    pub found: Option<String>,
}

impl Answer {
    /// From a pgstattuple report, and the result of a search.
    pub fn new(report: &tests::Row, found: Option<String>) -> Self {
        let fields: [&str; 3] = ["tuple_count", "tuple_len", "dead_tuple_count"];
        Self {
            tuples: fields.map(|field| report[field].as_u64().unwrap()),
            found,
        }
    }
}

/// Something that does the work. It has a loaded table, and a copy of that for an index.
pub trait Side {
    /// Replaces the loaded table with an empty one.
    fn start_afresh(&self);
    /// Fills it.
    fn load(&self) -> Sample;
    /// Replaces the copy with a new one.
    fn copy_loaded(&self);
    /// Builds an index on the copy.
    fn build(&self, index: Index) -> Sample;
    /// Deletes the doomed rows from the copy, and does not read it afterwards, which could prune it.
    fn delete(&self);
    /// Vacuums the copy.
    fn vacuum(&self) -> Sample;
    /// Describes the copy with its index, or else the loaded table.
    fn answer(&self, subject: Option<Subject>) -> Answer;
}

/// Returns the runs of each side, by step. A step that `steps` lacks is done only if one there needs it.
pub fn take<const SIDES: usize>(
    sides: [&dyn Side; SIDES],
    steps: &[Step],
    expected: Answers,
) -> [Vec<Vec<Sample>>; SIDES] {
    let mut samples: [Vec<Vec<Sample>>; SIDES] =
        array::from_fn(|_| steps.iter().map(|_| Vec::new()).collect());
    let mut perform = |step: Step,
                       subject: Option<Subject>,
                       prepare: fn(&dyn Side),
                       work: &dyn Fn(&dyn Side) -> Sample| {
        eprintln!("timing {}", step.title());
        for (&side, samples) in sides.iter().zip(&mut samples) {
            prepare(side);
            run(&mut Command::new("sync"));
            let sample: Sample = work(side);
            if let Some(place) = steps.iter().position(|&wanted| wanted == step) {
                samples[place].push(sample);
            }
        }
        let answers: [Answer; SIDES] = sides.map(|side| side.answer(subject));
        assert!(
            expected == Answers::Differ || answers.iter().all(|answer| *answer == answers[0]),
            "after {}: {answers:?}",
            step.title()
        );
    };

    for turn in 0..TURNS {
        if turn == 0 || steps.contains(&Step::Load) {
            perform(Step::Load, None, |side| side.start_afresh(), &|side| {
                side.load()
            });
        }
        for subject in SUBJECTS {
            let build: Step = Step::Build(subject.index.method);
            let vacuum: Step = Step::Vacuum(subject.index.method);
            if steps.contains(&build) || steps.contains(&vacuum) {
                perform(build, Some(subject), |side| side.copy_loaded(), &|side| {
                    side.build(subject.index)
                });
            }
            if steps.contains(&vacuum) {
                perform(vacuum, Some(subject), |side| side.delete(), &|side| {
                    side.vacuum()
                });
            }
        }
    }
    samples
}
