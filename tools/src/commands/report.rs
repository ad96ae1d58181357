//! `report`: runs the library over the chosen databases, and hands the result to each output.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use engine::{Database, ReadTransaction, Relation};
use inspect::{RelationReport, Report, Scope, TableReport, Warning};

use crate::arguments::{Common, ReportArguments};
use crate::console::{Console, Failure};
use crate::report::html::{self, Destination};
use crate::report::{Request, Survey, quote, threshold};
use crate::runner::{self, Runner, total_bytes, with_members};

pub fn run(flags: &Common, console: &Console, arguments: &ReportArguments) -> Result<(), Failure> {
    let directory: PathBuf = flags.directory()?;
    let destination: Option<Destination> = (arguments.html.as_ref())
        .map(|path: &PathBuf| Destination::vet(path, &directory))
        .transpose()?;
    let runner: Runner<'_> = Runner::open(flags, console)?;
    let mut collector: Collector<'_> = Collector {
        console,
        survey: Survey {
            request: Request {
                top: arguments.top.map(NonZeroUsize::get),
                names_relations: !arguments.relations.is_empty(),
                all_databases: arguments.all_databases,
                is_postgres: runner.cluster.is_postgres(),
            },
            ..Survey::default()
        },
    };
    collector.collect(&runner, &arguments.relations)?;
    let survey: Survey = collector.survey;

    // Each of these is wanted whatever becomes of the others.
    if let Some(destination) = destination
        && let Err(failure) = destination.write(&html::render(&survey, &directory))
    {
        console.fail(&failure);
    }
    if let Err(error) = survey.print(flags.format.unwrap_or_default()) {
        console.fail(&error.into());
    }
    for warning in survey.caveat.iter().chain(&survey.warnings) {
        console.warn(warning);
    }
    if let Some(limit) = arguments.fail_over {
        for excess in threshold::excesses(&survey, limit) {
            console.fail(&Failure::Threshold(excess));
        }
    }
    Ok(())
}

/// Fills a survey, and reports failures as it meets them.
struct Collector<'a> {
    console: &'a Console,
    survey: Survey,
}

impl Collector<'_> {
    fn collect(&mut self, runner: &Runner<'_>, names: &[String]) -> Result<(), Failure> {
        let databases: Vec<Database> = match self.survey.request.all_databases {
            true => (runner.cluster.database_names())
                .filter_map(|name: &str| self.or_fail(name, runner.cluster.database(Some(name))))
                .collect(),
            false => vec![runner.database()?],
        };
        let snapshots: Vec<ReadTransaction<'_>> =
            databases.iter().map(Database::begin_read).collect();
        let mut relations: Vec<Relation<'_>> = Vec::new();
        for (database, snapshot) in databases.iter().zip(&snapshots) {
            if names.is_empty() {
                relations.extend(snapshot.relations());
            }
            for name in names {
                relations.extend(self.or_fail(database.name(), snapshot.relation(name)));
            }
        }
        runner.prewarm(&relations);

        let named: Option<&[Relation<'_>]> = (!names.is_empty()).then_some(&relations);
        let bytes_to_read = || total_bytes(&named.map_or_else(|| relations.clone(), with_members));
        let reports: Vec<Report> = runner.repeat(|_| {
            Ok((self.console).with_progress(bytes_to_read, || measure(&snapshots, named)))
        })?;

        self.survey.caveat = runner.caveat();
        for ((database, snapshot), report) in databases.iter().zip(&snapshots).zip(reports) {
            self.add(database.name(), snapshot, report);
        }
        Ok(())
    }

    fn add(&mut self, database: &str, snapshot: &ReadTransaction<'_>, report: Report) {
        let members = (report.tables.iter()).flat_map(|table: &TableReport| &table.relations);
        let listed: HashSet<&String> = members.map(|one: &RelationReport| &one.name).collect();
        let read = (snapshot.relations()).filter(|one: &Relation<'_>| listed.contains(&one.name()));
        let doubts: Vec<String> = match self.survey.caveat {
            None => runner::shortfalls(read),
            // Most catalogs and TOAST tables really are empty.
            Some(_) => Vec::from_iter(runner::emptiness(
                read.filter(|relation: &Relation<'_>| !relation.is_system()),
            )),
        };
        let place: String = self.place(database);
        let warnings: &mut Vec<String> = &mut self.survey.warnings;
        for warning in &report.warnings {
            match warning {
                // Every database of the cluster tells of the same ones.
                Warning::PreparedTransaction { .. } if warnings.contains(&warning.to_string()) => {}
                Warning::PreparedTransaction { .. } => warnings.push(warning.to_string()),
                _ => warnings.push(format!("{place}{warning}")),
            }
        }
        warnings.extend(
            doubts
                .iter()
                .map(|doubt: &String| format!("{place}{doubt}")),
        );
        for error in report.failures {
            self.fail(database, error);
        }
        self.survey.add(database, report.tables);
    }

    fn or_fail<T>(&mut self, database: &str, result: Result<T, engine::Error>) -> Option<T> {
        result
            .map_err(|error: engine::Error| self.fail(database, error))
            .ok()
    }

    fn fail(&mut self, database: &str, cause: engine::Error) {
        let place: String = self.place(database);
        let failure: Failure = Failure::Placed { place, cause };
        self.console.fail(&failure);
        self.survey.failures.push(failure.to_string());
    }

    /// What a message starts with where it could be about any of several databases.
    fn place(&self, database: &str) -> String {
        match self.survey.request.all_databases {
            true => format!("database {}: ", quote(database)),
            false => String::new(),
        }
    }
}

fn measure(snapshots: &[ReadTransaction<'_>], named: Option<&[Relation<'_>]>) -> Vec<Report> {
    let first: Scope<'_> = named.map_or(Scope::Database, Scope::Relations);
    let scopes = std::iter::once(first).chain(std::iter::repeat(Scope::Unshared));
    (snapshots.iter().zip(scopes))
        .map(|(snapshot, scope)| inspect::report(snapshot, scope))
        .collect()
}
