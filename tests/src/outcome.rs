//! What a run of the binary printed, and assertions about it.
//!
//! Messages are matched by key words and names, ignoring case, so that their wording can improve
//! without breaking tests.

use std::fmt;
use std::process::Output;

use crate::Row;

/// How much of each stream a failure shows.
const EXCERPT_CHARACTERS: usize = 2000;

/// A finished run of the binary.
#[derive(Debug)]
pub struct Outcome {
    description: String,
    /// The exit code.
    pub code: i32,
    /// Everything written to standard output.
    pub stdout: String,
    /// Everything written to standard error.
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub(crate) fn new(description: String, output: Output) -> Self {
        let (Ok(stdout), Ok(stderr)) = (
            String::from_utf8(output.stdout),
            String::from_utf8(output.stderr),
        ) else {
            panic!("{description} printed something that is not UTF-8");
        };
        let Some(code) = output.status.code() else {
            panic!("{description} died: {}\n{stderr}", output.status);
        };
        Self {
            description,
            code,
            stdout,
            stderr,
        }
    }

    /// The command line, for a failure's message.
    pub fn command(&self) -> &str {
        &self.description
    }

    /// Standard output, as the array of objects that `--format json` prints.
    #[track_caller]
    pub fn rows(&self) -> Vec<Row> {
        match serde_json::from_str(&self.stdout) {
            Ok(rows) => rows,
            Err(error) => panic!("expected a JSON array of objects ({error}): {self}"),
        }
    }

    /// The lines that `--stats` printed, one per run.
    pub fn statistics(&self) -> Vec<Row> {
        self.lines("{")
            .into_iter()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The error messages.
    pub fn errors(&self) -> Vec<&str> {
        self.lines("error: ")
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn assert_code(&self, code: i32) -> &Self {
        assert!(self.code == code, "expected exit code {code}: {self}");
        self
    }

    /// Asserts exit code 0 and nothing on standard error.
    #[track_caller]
    pub fn assert_quiet_success(&self) -> &Self {
        assert!(
            self.code == 0 && self.stderr.is_empty(),
            "expected quiet success: {self}"
        );
        self
    }

    /// Asserts the exit code and a single one-line error that contains all of `words`.
    #[track_caller]
    pub fn assert_error(&self, code: i32, words: &[&str]) -> &Self {
        self.assert_code(code);
        let errors = self.errors();
        let other_lines = self.stderr.lines().count() - self.lines("warning: ").len();
        assert!(
            errors.len() == 1 && other_lines == 1,
            "expected one error line: {self}"
        );
        assert!(
            mentions(errors[0], words),
            "expected an error with {words:?}: {self}"
        );
        self
    }

    /// Asserts that some warning contains all of `words`.
    #[track_caller]
    pub fn assert_warning(&self, words: &[&str]) -> &Self {
        let found = self
            .lines("warning: ")
            .iter()
            .any(|line| mentions(line, words));
        assert!(found, "expected a warning with {words:?}: {self}");
        self
    }

    /// Asserts that some error or warning contains all of `words`.
    #[track_caller]
    pub fn assert_message(&self, words: &[&str]) -> &Self {
        let found = self.stderr.lines().any(|line| mentions(line, words));
        assert!(found, "expected a message with {words:?}: {self}");
        self
    }

    fn lines(&self, prefix: &str) -> Vec<&str> {
        self.stderr
            .lines()
            .filter(|line| line.starts_with(prefix))
            .collect()
    }
}

fn mentions(line: &str, words: &[&str]) -> bool {
    let line = line.to_lowercase();
    words.iter().all(|word| line.contains(&word.to_lowercase()))
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{} exited with {}", self.description, self.code)?;
        writeln!(
            formatter,
            "--- stderr\n{:.EXCERPT_CHARACTERS$}",
            self.stderr
        )?;
        write!(
            formatter,
            "--- stdout\n{:.EXCERPT_CHARACTERS$}",
            self.stdout
        )
    }
}
