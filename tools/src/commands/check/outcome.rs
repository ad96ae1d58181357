//! What `check` prints: the findings, what they cover, and all that was not verified.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use bytesize::ByteSize;
use engine::{DirectoryState, OutsidePlace};
use inspect::{BackupCheck, Check, Finding, Gap, GapKind, Omission};

use crate::console::{Console, Failure};
use crate::output::{Cell, Format, Listing, counted, escape_controls};
use crate::runner::situation;

const COLUMNS: [&str; 7] = [
    "database", "relation", "file", "block", "problem", "code", "advice",
];

const NO_CHECKSUMS: &str = "no checksums, so a changed byte inside a value can pass unseen";

/// The check of one database.
pub struct Checked {
    /// `None` if the list of databases cannot be read.
    pub database: Option<String>,
    pub check: Check,
    pub warnings: Vec<String>,
}

/// The checks of a whole run.
pub struct Outcome {
    pub checks: Vec<Checked>,
    pub backup: Option<BackupCheck>,
    pub state: DirectoryState,
    pub outside: Vec<OutsidePlace>,
}

/// The relations that have one kind of gap in one database.
struct Gaps<'a> {
    kind: GapKind,
    database: &'a Checked,
    relations: Vec<String>,
}

impl Outcome {
    pub fn print(mut self, format: Format, console: &Console) -> Result<(), Failure> {
        if let Some(check) = (self.backup.as_mut().map(|it| std::mem::take(&mut it.check)))
            .filter(|it| !it.is_clean())
        {
            self.checks.push(Checked {
                database: None,
                check,
                warnings: Vec::new(),
            });
        }
        self.report_failures(console);
        self.warn_of_omissions(console);
        let mut rows = self.rows("", |check| &check.findings);
        let damaged = rows.len();
        rows.extend(self.rows("unverified: ", |check| &check.unverified));
        let unverified = rows.len() - damaged;
        let listing = Listing {
            columns: COLUMNS.to_vec(),
            rows,
            consistent: self.state.is_exact(),
            is_report: false,
        };
        let printed = match format {
            Format::Table => self.print_for_person(&listing, console.has_failed()),
            format => {
                self.warn_of_gaps(console);
                listing.print(format)
            }
        };
        if damaged > 0 {
            let count = counted(damaged, "finding");
            console.fail(&Failure::Damage(format!("damage found: {count}")));
        }
        if unverified > 0 {
            console.fail(&Failure::Unchecked(format!(
                "{} unverified: such a page may be half written, or one that recovery would replace from WAL",
                counted(unverified, "finding")
            )));
        }
        Ok(printed?)
    }

    /// What could not be read, and the named relations that could not be verified.
    fn report_failures(&mut self, console: &Console) {
        let places: Vec<_> = self.checks.iter().map(|it| self.place(it)).collect();
        for (checked, place) in self.checks.iter_mut().zip(places) {
            for cause in checked.check.failures.drain(..) {
                let place = place.clone();
                console.fail(&Failure::Placed { place, cause });
            }
            for gap in &checked.check.gaps {
                if gap.is_named && gap.kind.is_essential() {
                    console.fail(&Failure::Unchecked(format!(
                        "{place}{} is not verified, since the check leaves out {}",
                        name_of(gap),
                        gap.kind
                    )));
                }
            }
        }
    }

    fn warn_of_omissions(&self, console: &Console) {
        if self.omits(&Omission::AcrossPages) {
            console.warn(format_args!(
                "{}, so these cross-page checks were left out: {}",
                situation(self.state).unwrap_or("the files are not of one moment"),
                Omission::AcrossPages
            ));
        }
        for checked in &self.checks {
            let place = self.place(checked);
            for omission in &checked.check.omissions {
                if matches!(omission, Omission::Definitions | Omission::Relations) {
                    console.warn(format_args!(
                        "{place}a catalog cannot be read, so these checks were left out: {omission}"
                    ));
                }
            }
            for warning in &checked.warnings {
                console.warn(format_args!("{place}{warning}"));
            }
        }
    }

    /// A file that all databases share, such as a lost status file, is listed under the first.
    fn rows(&self, prefix: &str, findings: impl Fn(&Check) -> &Vec<Finding>) -> Vec<Vec<Cell>> {
        let (mut rows, mut listed) = (Vec::new(), BTreeSet::new());
        for checked in &self.checks {
            let all = findings(&checked.check);
            let is_new =
                |found: &&Finding| found.file.as_ref().is_none_or(|it| !listed.contains(it));
            rows.extend(all.iter().filter(is_new).map(|found| {
                vec![
                    checked.database.clone().into(),
                    found.relation.clone().into(),
                    (found.file.as_ref().map(|file| file.display().to_string())).into(),
                    found.block.into(),
                    format!("{prefix}{}", found.problem).into(),
                    found.code.to_string().into(),
                    found.advice.to_owned().into(),
                ]
            }));
            listed.extend(all.iter().filter_map(|found| found.file.as_ref()));
        }
        rows
    }

    /// Each piece of advice stands once, below the table.
    fn print_findings(&self, listing: &Listing) -> io::Result<()> {
        let shown = COLUMNS.len() - 1;
        let rows = listing
            .rows
            .iter()
            .map(|row| row[..shown].to_vec())
            .collect();
        Listing {
            columns: COLUMNS[..shown].to_vec(),
            rows,
            ..*listing
        }
        .print(Format::Table)?;
        let findings = self
            .checks
            .iter()
            .flat_map(|checked| &checked.check.findings);
        let advice: BTreeSet<_> = findings.map(|found| (found.code, found.advice)).collect();
        let lines: String = advice
            .into_iter()
            .map(|(code, advice)| format!("\n{code}: {advice}"))
            .collect();
        writeln!(io::stdout(), "{lines}")
    }

    /// A sentence for each collation whose version has changed, and for each outcome under it.
    fn changed_collations(&self) -> Vec<String> {
        let mut groups = BTreeMap::<_, BTreeSet<&str>>::new();
        for checked in &self.checks {
            for it in &checked.check.changed_collations {
                let change = (
                    self.place(checked),
                    &it.collation,
                    &it.recorded,
                    &it.installed,
                    it.is_in_order,
                );
                groups.entry(change).or_default().insert(&it.index);
            }
        }
        (groups.into_iter())
            .map(|((place, collation, recorded, installed, is_in_order), indexes)| {
                let outcome = if is_in_order { "still holds" } else { "does not hold" };
                let indexes = Vec::from_iter(indexes).join(", ");
                format!("{place}collation {collation:?} was recorded at version {recorded} and is {installed} here; the order {outcome} in {indexes}")
            })
            .collect()
    }

    fn print_for_person(&self, listing: &Listing, has_failed: bool) -> io::Result<()> {
        let all = || self.checks.iter().map(|checked| &checked.check);
        let relations: u64 = all().map(|check| check.relations).sum();
        let is_partial = self.omits(&Omission::AcrossPages)
            || !self.gaps().is_empty()
            || !self.backup_gaps().is_empty();
        let opening = if !listing.rows.is_empty() {
            self.print_findings(listing)?;
            "\n"
        } else if has_failed && relations == 0 {
            // The errors have said all there is to say.
            return Ok(());
        } else if has_failed {
            "The check is incomplete: see the errors. "
        } else if is_partial {
            "No damage found in what could be verified. "
        } else {
            "No damage found. "
        };

        let mut out = io::BufWriter::new(io::stdout().lock());
        let count = counted(relations as usize, "relation");
        let size = ByteSize(all().map(|check| check.size_bytes).sum());
        write!(out, "{opening}Checked {count}, {size}")?;
        let databases: Vec<_> = (self.checks.iter())
            .filter(|checked| checked.check.relations > 0)
            .filter_map(|checked| checked.database.as_deref())
            .collect();
        match databases.as_slice() {
            [] => writeln!(out, "."),
            [name] => writeln!(out, ", in database {name:?}."),
            names => writeln!(out, ", in {}.", counted(names.len(), "database")),
        }?;
        if let Some(backup) = self.backup.as_ref().filter(|it| it.files > 0) {
            writeln!(
                out,
                "Compared {} with the backup's manifest.",
                counted(backup.files as usize, "file")
            )?;
        }
        if self.omits(&Omission::Checksums) {
            writeln!(out, "The cluster has {NO_CHECKSUMS}.")?;
        }
        for place in &self.outside {
            let place = place.to_string();
            writeln!(
                out,
                "Read outside the directory: {}",
                escape_controls(&place)
            )?;
        }
        for change in self.changed_collations() {
            writeln!(out, "\nChanged: {}", escape_controls(&change))?;
        }
        for gap in self.backup_gaps() {
            writeln!(out, "\nNot verified: {gap}")?;
        }
        for gaps in self.gaps() {
            let place = self.place(gaps.database);
            writeln!(out, "\nNot verified: {place}{}", gaps.kind)?;
            for relation in gaps.relations {
                writeln!(out, "  {}", escape_controls(&relation))?;
            }
        }
        out.flush()
    }

    /// What a person gets below the findings, for when stdout is for a program.
    fn warn_of_gaps(&self, console: &Console) {
        if self.omits(&Omission::Checksums) {
            console.warn(format_args!("the cluster has {NO_CHECKSUMS}"));
        }
        for place in &self.outside {
            console.warn(format_args!("read outside the directory: {place}"));
        }
        self.changed_collations()
            .iter()
            .for_each(|change| console.warn(change));
        for gap in self.backup_gaps() {
            console.warn(format_args!("not verified: {gap}"));
        }
        for gaps in self.gaps() {
            let (place, relations) = (self.place(gaps.database), gaps.relations.join(", "));
            console.warn(format_args!(
                "not verified: {place}{}: {relations}",
                gaps.kind
            ));
        }
    }

    fn backup_gaps(&self) -> Vec<String> {
        let Some(backup) = &self.backup else {
            return Vec::new();
        };
        let unsummed = (backup.files_without_checksum > 0).then(|| {
            let count = counted(backup.files_without_checksum as usize, "file");
            format!("the contents of {count}, for which the backup's manifest has no checksums")
        });
        (backup.without_manifest.iter())
            .map(|path| {
                format!(
                    "whether the files of {path:?} are those of the backup, which has no manifest"
                )
            })
            .chain(unsummed)
            .collect()
    }

    fn gaps(&self) -> Vec<Gaps<'_>> {
        let mut all = Vec::new();
        for database in &self.checks {
            let mut by_kind: BTreeMap<GapKind, Vec<String>> = BTreeMap::new();
            for gap in &database.check.gaps {
                by_kind.entry(gap.kind).or_default().push(name_of(gap));
            }
            all.extend(by_kind.into_iter().map(|(kind, relations)| Gaps {
                kind,
                database,
                relations,
            }));
        }
        all
    }

    fn omits(&self, omission: &Omission) -> bool {
        (self.checks.iter()).any(|checked| checked.check.omissions.contains(omission))
    }

    /// What a message starts with where it could be about any of several databases.
    fn place(&self, checked: &Checked) -> String {
        match &checked.database {
            Some(name)
                if self
                    .checks
                    .iter()
                    .filter(|it| it.database.is_some())
                    .count()
                    > 1 =>
            {
                format!("database {name:?}: ")
            }
            _ => String::new(),
        }
    }
}

fn name_of(gap: &Gap) -> String {
    gap.locale.as_ref().map_or_else(
        || gap.relation.clone(),
        |locale| format!("{} ({locale})", gap.relation),
    )
}
