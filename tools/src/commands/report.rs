//! `report`: runs the library over the chosen databases, and hands the result to each output.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use engine::{Database, DatabaseEntry, ReadTransaction, Relation};
use inspect::{Ages, RelationReport, Report, ReportOptions, Scope, TableReport, Warning};

use crate::arguments::{Common, ReportArguments};
use crate::console::{Console, Failure};
use crate::destination::Destination;
use crate::output::Format;
use crate::report::html;
use crate::report::{Request, Survey, quote, threshold};
use crate::runner::{self, Runner, total_bytes, with_members};

pub fn run(flags: &Common, console: &Console, arguments: &ReportArguments) -> Result<(), Failure> {
    let directory: PathBuf = flags.directory()?;
    let destination: Option<Destination> = (arguments.html.as_ref())
        .map(|path: &PathBuf| Destination::vet(path, &directory))
        .transpose()?;
    let runner = Runner::open_for(flags, console, arguments.relations.is_empty())?;
    let format = flags.format.unwrap_or_default();
    if format == Format::Sql && !runner.cluster.is_postgres() {
        let message = "--format sql is for PostgreSQL directories, and this is a Millrace database; use table, json or csv";
        return Err(Failure::Usage(message.to_owned()));
    }
    let mut options = ReportOptions::default();
    options.min_gain_bytes = arguments.min_gain.unwrap_or(options.min_gain_bytes);
    let mut collector: Collector<'_> = Collector {
        console,
        cluster_warnings: 0,
        survey: Survey {
            request: Request {
                top: arguments.top.map(NonZeroUsize::get),
                names_relations: !arguments.relations.is_empty(),
                has_several_databases: false,
                options,
                is_postgres: runner.cluster.is_postgres(),
            },
            ages: runner
                .cluster
                .databases()
                .iter()
                .filter_map(ages_of)
                .collect(),
            ..Survey::default()
        },
    };
    collector.collect(&runner, arguments)?;
    let mut survey: Survey = collector.survey;
    survey.rank();

    // Each of these is wanted whatever becomes of the others.
    if let Some(destination) = destination
        && let Err(failure) = destination.write(&html::render(&survey, &directory))
    {
        console.fail(&failure);
    }
    if let Err(error) = survey.print(format) {
        console.fail(&error.into());
    }
    for warning in survey.caveat.iter().chain(&survey.warnings) {
        console.warn(warning);
    }
    // The screen has named them already.
    if format != Format::Table {
        survey.alarms().iter().for_each(|alarm| console.warn(alarm));
        survey
            .omissions()
            .iter()
            .for_each(|omission| console.warn(omission));
    }
    if let Some(limit) = arguments.fail_over {
        for excess in threshold::excesses(&survey, limit) {
            console.fail(&Failure::Threshold(excess));
        }
    }
    for excess in arguments
        .fail_age
        .into_iter()
        .flat_map(|limit| survey.older_than(limit))
    {
        console.fail(&Failure::Threshold(excess));
    }
    Ok(())
}

fn ages_of(database: &DatabaseEntry) -> Option<(String, Ages)> {
    let (transactions, multixacts) = database.ages?;
    Some((
        database.name.clone(),
        Ages {
            transactions,
            multixacts,
        },
    ))
}

/// Fills a survey, and reports failures as it meets them.
struct Collector<'a> {
    console: &'a Console,
    /// How many of the survey's warnings are about the whole cluster.
    cluster_warnings: usize,
    survey: Survey,
}

impl Collector<'_> {
    fn collect(&mut self, runner: &Runner<'_>, arguments: &ReportArguments) -> Result<(), Failure> {
        let (databases, names) = match arguments.relations.as_slice() {
            [] => (self.open(runner, arguments.all_databases)?, Vec::new()),
            names => {
                let lookup = runner.look_up(names)?;
                for error in lookup.errors {
                    self.record(&error.into());
                }
                self.survey.request.has_several_databases = lookup.databases.len() > 1;
                (lookup.databases, lookup.found)
            }
        };
        let snapshots: Vec<ReadTransaction<'_>> =
            databases.iter().map(Database::begin_read).collect();
        let mut named: Vec<Vec<Relation<'_>>> = vec![Vec::new(); databases.len()];
        for (position, name) in &names {
            let found = snapshots[*position].relation(name);
            named[*position].extend(self.or_fail(databases[*position].name(), found));
        }
        let Request {
            names_relations,
            options,
            ..
        } = self.survey.request;
        let relations: Vec<Relation<'_>> = match names_relations {
            true => named.concat(),
            false => snapshots
                .iter()
                .flat_map(ReadTransaction::relations)
                .collect(),
        };
        runner.prewarm(&relations);

        let bytes_to_read = || match names_relations {
            true => total_bytes(&with_members(&relations)),
            false => total_bytes(&relations),
        };
        let scope = |position: usize| match position {
            _ if names_relations => Scope::Relations(&named[position]),
            0 => Scope::Database,
            _ => Scope::Unshared,
        };
        let measure = || {
            (snapshots.iter().enumerate())
                .map(|(position, snapshot)| {
                    inspect::report_with(snapshot, scope(position), options)
                })
                .collect()
        };
        let reports: Vec<Report> =
            runner.repeat(|_| Ok(self.console.with_progress(bytes_to_read, measure)))?;

        self.survey.caveat = runner.caveat();
        for ((database, snapshot), mut report) in databases.iter().zip(&snapshots).zip(reports) {
            if !runner.cluster.is_postgres() {
                crate::report::shell::reword_advice(&mut report);
            }
            self.add(database.name(), snapshot, report);
        }
        Ok(())
    }

    /// Among several databases, one that cannot be opened stops no other.
    fn open(&mut self, runner: &Runner<'_>, all_databases: bool) -> Result<Vec<Database>, Failure> {
        let names = runner.database_names(all_databases);
        if let [only] = names[..] {
            return Ok(vec![runner.cluster.database(Some(only))?]);
        }
        self.survey.request.has_several_databases = true;
        let open = |name| self.or_fail(name, runner.cluster.database(Some(name)));
        Ok(names.into_iter().filter_map(open).collect())
    }

    fn add(&mut self, database: &str, snapshot: &ReadTransaction<'_>, report: Report) {
        let members = (report.tables.iter()).flat_map(|table: &TableReport| &table.relations);
        let listed: HashSet<&String> = members.map(|one: &RelationReport| &one.name).collect();
        let read = (snapshot.relations()).filter(|one: &Relation<'_>| listed.contains(&one.name()));
        let doubts = runner::doubts(&read.collect::<Vec<_>>(), self.survey.caveat.is_none());
        let place: String = self.place(database);
        let warnings: &mut Vec<String> = &mut self.survey.warnings;
        for warning in &report.warnings {
            match warning {
                // Every database of the cluster tells of the same ones, and they come first.
                Warning::ReplicationSlot { .. } | Warning::PreparedTransaction { .. } => {
                    if !warnings[..self.cluster_warnings].contains(&warning.to_string()) {
                        warnings.insert(self.cluster_warnings, warning.to_string());
                        self.cluster_warnings += 1;
                    }
                }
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
        for (holder, bytes) in report.holders {
            *self.survey.holders.entry(holder).or_default() += bytes;
        }
        let unmeasured = report
            .unmeasured
            .into_iter()
            .map(|name| (database.to_owned(), name));
        self.survey.unmeasured.extend(unmeasured);
        self.survey.orphans.extend(
            report
                .orphans
                .into_iter()
                .map(|file| (database.to_owned(), file)),
        );
        self.survey
            .wraparound
            .extend(report.wraparound.map(|it| (database.to_owned(), it)));
        self.survey
            .add(database, report.connection_name, report.tables);
    }

    fn or_fail<T>(&mut self, database: &str, result: Result<T, engine::Error>) -> Option<T> {
        result
            .map_err(|error: engine::Error| self.fail(database, error))
            .ok()
    }

    fn fail(&mut self, database: &str, cause: engine::Error) {
        let place: String = self.place(database);
        self.record(&Failure::Placed { place, cause });
    }

    fn record(&mut self, failure: &Failure) {
        self.console.fail(failure);
        self.survey.failures.push(failure.to_string());
    }

    /// What a message starts with where it could be about any of several databases.
    fn place(&self, database: &str) -> String {
        match self.survey.request.has_several_databases {
            true => format!("database {}: ", quote(database)),
            false => String::new(),
        }
    }
}
