//! Everything that goes to stderr, and the exit code that it adds up to.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use engine::backup::ByteProgress;
use engine::{Loss, Progress, Remedy};
use formats::{LoadError, PrintError};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::output::escape_controls;
use crate::values::PAGE_BYTES;

/// Work on fewer bytes than this is over before a progress bar could be read.
const PROGRESS_BYTES_MIN: u64 = 256 << 20;

/// Why a command, or its work on one relation, stopped.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Damage(String),
    #[error("{0}")]
    Unchecked(String),
    #[error("{0}{flag}", flag = flag_for(.0))]
    Engine(#[from] engine::Error),
    /// The same, after words that say which database it is about.
    #[error("{place}{cause}{}", flag_for(.cause))]
    Placed { place: String, cause: engine::Error },
    #[error("{}", crate::load::explain(.0))]
    Load(LoadError),
    #[error("cannot read {0}: {1}")]
    Input(String, io::Error),
    #[error("the change is committed, but is only in the log so far: {0}")]
    Unclosed(engine::Error),
    #[error("the change is committed, but its result cannot be printed: {0}")]
    Unreported(io::Error),
    #[error("cannot make a temporary folder: {0}")]
    Scratch(io::Error),
    #[error("a server ran on the directory during the scan, so the output cannot be trusted")]
    Disturbed,
    #[error("cannot write the page to {path:?}: {cause}")]
    Page { path: PathBuf, cause: io::Error },
    #[error("cannot write to {path:?}: {cause}")]
    Copy { path: PathBuf, cause: io::Error },
    #[error("{0}")]
    Threshold(String),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

impl From<PrintError> for Failure {
    fn from(error: PrintError) -> Self {
        match error {
            PrintError::Scan(error) => error.into(),
            PrintError::Output(error) => error.into(),
        }
    }
}

/// The flag that makes the choice which an error's message ends by suggesting.
fn flag_for(error: &engine::Error) -> &'static str {
    match error.remedy() {
        None => "",
        Some(Remedy::ChooseDatabase) => " (-d)",
        Some(Remedy::LeaveOutColumn) => " (--exclude, or --columns)",
        Some(Remedy::WriteAsText) => " (--as-text COL)",
        Some(Remedy::UseBitmap) => " (--bitmap)",
        Some(Remedy::AllowInconsistent) => " (--allow-inconsistent)",
        Some(Remedy::SupplyWal) => {
            "; name an archive that has it (--wal DIR), or accept approximate answers (--allow-inconsistent)"
        }
        Some(Remedy::NamePrior) => " (--prior DIR)",
        Some(Remedy::ChooseStanza) => " (--stanza NAME)",
        Some(Remedy::MapTablespace) => " (--tablespace OLD=NEW)",
    }
}

/// How the program ends, from the least pressing to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Done,
    OverThreshold,
    Incomplete,
    Damage,
    WrongArguments,
}

pub struct Console {
    outcome: Mutex<Outcome>,
    bar: ProgressBar,
}

impl Console {
    pub fn new() -> Self {
        Self {
            outcome: Mutex::new(Outcome::Done),
            bar: ProgressBar::hidden(),
        }
    }

    /// Prints one line. Names in it come from the catalogs, and must not drive the terminal.
    pub fn print(&self, line: impl Display) {
        let line: String = format!("{}\n", escape_controls(&line.to_string()));
        // With stderr closed there is nowhere to complain.
        let _ = self.bar.suspend(|| io::stderr().write_all(line.as_bytes()));
    }

    pub fn warn(&self, message: impl Display) {
        self.print(format_args!("warning: {message}"));
    }

    /// Reports a failure, and counts it towards the exit code.
    pub fn fail(&self, failure: &Failure) {
        let outcome: Outcome = match failure {
            // Whoever reads our output has seen enough.
            Failure::Output(error) | Failure::Unreported(error)
                if error.kind() == io::ErrorKind::BrokenPipe =>
            {
                return;
            }
            Failure::Usage(_) => Outcome::WrongArguments,
            Failure::Damage(_) => Outcome::Damage,
            Failure::Engine(error) | Failure::Unclosed(error) if error.is_damage() => {
                Outcome::Damage
            }
            Failure::Placed { cause, .. } if cause.is_damage() => Outcome::Damage,
            Failure::Threshold(_) => Outcome::OverThreshold,
            Failure::Load(error) if error.is_damage() => Outcome::Damage,
            _ => Outcome::Incomplete,
        };
        self.print(format_args!("error: {failure}"));
        let mut worst = self.outcome();
        *worst = outcome.max(*worst);
    }

    fn outcome(&self) -> MutexGuard<'_, Outcome> {
        self.outcome.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reports what a scan of deleted or damaged rows has gone without.
    pub fn lose(&self, loss: Loss) {
        self.fail(&match &loss.cause {
            Some(_) => Failure::Damage(loss.to_string()),
            None => Failure::Unchecked(loss.to_string()),
        });
    }

    /// The value, or `None` once its failure has been reported.
    pub fn or_fail<T>(&self, result: Result<T, engine::Error>) -> Option<T> {
        result
            .map_err(|error: engine::Error| self.fail(&error.into()))
            .ok()
    }

    /// Whether any failure has been reported.
    pub fn has_failed(&self) -> bool {
        *self.outcome() != Outcome::Done
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match *self.outcome() {
            Outcome::Done => 0,
            Outcome::Incomplete => 1,
            Outcome::WrongArguments => 2,
            Outcome::Damage => 3,
            Outcome::OverThreshold => 4,
        })
    }

    /// What the engine calls to move the progress bar.
    pub fn progress(&self) -> Progress {
        let bar: ProgressBar = self.bar.clone();
        Progress::new(move |blocks: u32| bar.inc(u64::from(blocks) * PAGE_BYTES))
    }

    /// What the engine calls while it reads the WAL or a compressed tar, which it alone can measure.
    pub fn byte_progress(&self, label: &'static str) -> ByteProgress {
        let bar = self.bar.clone();
        Arc::new(move |done, total| {
            if bar.length() != Some(total) {
                show(&bar, label, total);
            }
            bar.set_position(done);
        })
    }

    /// Shows a progress bar during `work`, if stderr is a terminal and there is much to read.
    pub fn with_progress<T>(
        &self,
        total_bytes: impl FnOnce() -> u64,
        work: impl FnOnce() -> T,
    ) -> T {
        if !ProgressDrawTarget::stderr().is_hidden() {
            show(&self.bar, "", total_bytes());
        }
        let result: T = work();
        self.bar.finish_and_clear();
        result
    }
}

fn show(bar: &ProgressBar, label: &'static str, total_bytes: u64) {
    if total_bytes >= PROGRESS_BYTES_MIN {
        let template = "{prefix}{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left";
        bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        bar.set_prefix(label);
        bar.reset();
        bar.set_length(total_bytes);
        bar.set_draw_target(ProgressDrawTarget::stderr());
    }
}
