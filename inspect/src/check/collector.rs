//! From errors and what was found in forks to findings: placing each, and deciding whether it is damage.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use access_common::check::{BlockFinding, Cause, Code, ForkFindings};
use access_common::{Error as AccessError, RelationFile};
use catalog::DirectoryState;
use query::{Error, ErrorClass, Relation};
use storage_page::BlockNumber;
use storage_readstream::{Error as StorageError, FileError};

use super::described::Described;
use super::{Check, Finding, Gap, GapKind};

/// What decides the meaning of bad bytes.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub directory: &'a Path,
    pub state: DirectoryState,
    /// Whether all files are of one moment, so that pages must agree with each other.
    pub is_settled: bool,
    pub has_checksums: bool,
}

/// A [`Check`] in the making.
pub(super) struct Collector<'a> {
    pub setting: Setting<'a>,
    pub check: Check,
}

impl<'a> Collector<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self {
            setting,
            check: Check::default(),
        }
    }

    pub fn add_gap(&mut self, relation: Relation<'_>, kind: GapKind) -> &mut Gap {
        self.check.gaps.push(Gap {
            relation: relation.name(),
            kind,
            is_named: false,
            locale: None,
        });
        self.check.gaps.last_mut().expect("it has just been added")
    }

    /// Notes the findings of one fork in block order, and then the counts of those that were not kept.
    pub fn add_fork(
        &mut self,
        relation: Option<Relation<'_>>,
        file: &RelationFile,
        findings: ForkFindings,
    ) {
        let mut classified: Vec<(ErrorClass, Finding)> = Vec::new();
        for (kind, series) in findings.into_series() {
            let mut class: ErrorClass = ErrorClass::Damage;
            let (mut is_here, mut code) = (true, Code::MissingEntry);
            for BlockFinding { block, cause } in series.first {
                match cause {
                    // That is the status file's fault, however many pages it shows on.
                    Cause::Unread(cause @ AccessError::TransactionStatus { .. }) => {
                        is_here = false;
                        self.add_error(self.blame(relation, cause));
                    }
                    cause => {
                        let (found_class, found) = self.classify(relation, cause);
                        (class, code) = (found_class, found.code);
                        let block = Some(block)
                            .filter(|&it| it != BlockNumber::INVALID)
                            .or(found.block.map(BlockNumber));
                        classified.push((class, self.place(relation, file, block, found)));
                    }
                }
            }
            if is_here && series.more > 0 {
                let problem: String = format!("and {} more of this kind: {kind}", series.more);
                classified.push((
                    class,
                    self.place(relation, file, None, Finding::new(code, problem)),
                ));
            }
        }
        classified.sort_by_key(|(_, finding)| finding.block.unwrap_or(u32::MAX));
        for (class, finding) in classified {
            self.file_under(class, finding);
        }
    }

    /// An error that says nothing about the files is kept as a failure here.
    fn classify(&mut self, relation: Option<Relation<'_>>, cause: Cause) -> (ErrorClass, Finding) {
        match cause {
            Cause::Disagreement(code, problem) => (ErrorClass::Damage, Finding::new(code, problem)),
            // A page that matches its checksum is as its writer left it. Any other may be half written.
            Cause::Page(page_error) => {
                let is_certain: bool = self.setting.has_checksums || self.setting.state.is_exact();
                let class: ErrorClass = if is_certain {
                    ErrorClass::Damage
                } else {
                    ErrorClass::Unverified
                };
                (
                    class,
                    Finding::new(Code::of(page_error), page_error.to_string()),
                )
            }
            Cause::Unread(cause) => {
                let Described {
                    block,
                    code,
                    problem,
                    ..
                } = Described::of(&cause);
                let error: Error = self.blame(relation, cause);
                let class: ErrorClass = class_of(&error);
                if class == ErrorClass::Failure {
                    self.add_failure(error);
                }
                (
                    class,
                    Finding {
                        block: block.map(|it| it.0),
                        ..Finding::new(code, problem)
                    },
                )
            }
        }
    }

    /// A file that cannot be opened, or is another cluster's, fails alike for each of its pages.
    fn add_failure(&mut self, error: Error) {
        let is_same = |last: &Error| match (last, &error) {
            (
                Error::Relation {
                    relation: before,
                    class: ErrorClass::Foreign,
                    ..
                },
                Error::Relation {
                    relation,
                    class: ErrorClass::Foreign,
                    ..
                },
            ) => before == relation,
            _ => last.to_string() == error.to_string(),
        };
        if !self.check.failures.last().is_some_and(is_same) {
            self.check.failures.push(error);
        }
    }

    fn blame(&self, relation: Option<Relation<'_>>, cause: AccessError) -> Error {
        match relation {
            Some(relation) => relation.failure(cause),
            None => Error::from_storage(cause, self.setting.state),
        }
    }

    /// Ends the check. A lost status file or part of a catalog shows in many relations, so of the findings
    /// about one whole file, or about no file, only the first few stay.
    pub fn finish(mut self) -> Check {
        let unread = self.check.failures.iter().filter_map(|error| match error {
            Error::Relation { relation, .. } | Error::Refused { relation, .. } => Some(relation),
            _ => None,
        });
        let unread = unread.collect::<BTreeSet<_>>().len() as u64;
        self.check.relations = self.check.relations.saturating_sub(unread);

        let mut counts = BTreeMap::<(Option<PathBuf>, Code), usize>::new();
        self.check.findings.retain(|finding: &Finding| {
            // These have been limited within their fork.
            finding.block.is_some()
                || matches!(finding.code, Code::DuplicateKey | Code::MissingEntry)
                || {
                    let count: &mut usize = counts
                        .entry((finding.file.clone(), finding.code))
                        .or_default();
                    *count += 1;
                    *count <= ForkFindings::KEPT_MAX
                }
        });
        for ((file, code), count) in counts
            .into_iter()
            .filter(|(_, count)| *count > ForkFindings::KEPT_MAX)
        {
            let subject: &str = if file.is_some() {
                "this file"
            } else {
                "the catalogs"
            };
            let problem = format!(
                "and {} more findings about {subject}",
                count - ForkFindings::KEPT_MAX
            );
            self.check.findings.push(Finding {
                file,
                ..Finding::new(code, problem)
            });
        }
        self.check
    }

    fn place(
        &self,
        relation: Option<Relation<'_>>,
        file: &RelationFile,
        block: Option<BlockNumber>,
        found: Finding,
    ) -> Finding {
        Finding {
            relation: relation.map(|relation: Relation<'_>| relation.name()),
            file: Some(self.relative(&file.file().path_of(block.unwrap_or_default()))),
            block: block.map(|block: BlockNumber| block.0),
            ..found
        }
    }

    /// Notes what kept a file or a catalog from being read, unless that place has been named already.
    pub fn add_error(&mut self, error: Error) {
        let (relation, described): (Option<String>, Described<'_>) = Described::of_error(&error);
        let finding: Finding = Finding {
            relation,
            file: described.path.map(|path: &Path| self.relative(path)),
            block: described.block.map(|block: BlockNumber| block.0),
            ..Finding::new(described.code, described.problem)
        };
        let is_same = |other: &Finding| {
            *other == finding
                || (finding.file.is_some()
                    && (&other.file, other.block) == (&finding.file, finding.block))
        };
        match class_of(&error) {
            ErrorClass::Failure => self.add_failure(error),
            _ if (self.check.findings.iter().chain(&self.check.unverified)).any(is_same) => {}
            // A file that was copied while it grew can end in the middle of a page.
            ErrorClass::NotCheckpointed if misshapen_file(&error).is_some() => {
                self.file_under(ErrorClass::Unverified, finding);
            }
            class => self.file_under(class, finding),
        }
    }

    /// Other commands only refuse a directory that lacks WAL. To a check, that is damage.
    pub fn add_lost_wal(&mut self, lost: Option<catalog::Error>) {
        if let Some(cause) = lost.map(Box::new) {
            let class = ErrorClass::Damage;
            self.add_error(Error::Directory { cause, class });
        }
    }

    /// What follows from lost WAL, or from a running server's changes, is no finding of any sort.
    fn file_under(&mut self, class: ErrorClass, finding: Finding) {
        match class {
            ErrorClass::Damage => self.check.findings.push(finding),
            ErrorClass::Unverified => self.check.unverified.push(finding),
            _ => {}
        }
    }

    fn relative(&self, path: &Path) -> PathBuf {
        path.strip_prefix(self.setting.directory)
            .unwrap_or(path)
            .to_owned()
    }
}

pub(super) fn class_of(error: &Error) -> ErrorClass {
    match error.class() {
        ErrorClass::Foreign => ErrorClass::Failure,
        class => class,
    }
}

/// The error about a whole file behind `error`, if there is one.
pub(super) fn file_error(error: &Error) -> Option<&FileError> {
    match error {
        Error::Relation { cause, .. } | Error::Storage { cause, .. } => match &**cause {
            AccessError::Storage(StorageError::File(error)) => Some(error),
            _ => None,
        },
        _ => None,
    }
}

/// The file whose length is impossible, if that is the error.
pub(super) fn misshapen_file(error: &Error) -> Option<&Path> {
    match file_error(error)? {
        FileError::Length { path, .. } => Some(path),
        _ => None,
    }
}
