//! The report for a terminal: a ranking and what to run, on one screen unless more is asked for.
//!
//! Names come last on their lines, so a long one, or one written right to left, moves no figure.

use std::cmp::Reverse;

use inspect::{Advice, Ages, RelationReport};

use super::causes::{self, Cause};
use super::coverage::Omission;
use super::{
    Entry, Sizes, Survey, details_of, figures, human, locks, percent, quote, reclaimed_by,
    rewrite_note, share, wraparound,
};
use crate::output::counted;
use crate::output::{escape_controls, lay_out};

/// A screen of 24 lines also has to hold the next prompt.
const SCREEN_LINES: usize = 23;

/// Where a list of names goes on to the next line.
const LIST_COLUMNS: usize = 100;

/// On one screen, a table with many partitions leaves room for the others.
const COMMANDS_PER_TABLE: usize = 5;

/// Up to this many named tables are shown with their members and causes.
const DETAILED_MAX: usize = 3;

/// The orphan files that are named.
const ORPHANS_MAX: usize = 3;

/// A shorter pending list is shown only with its table's details.
const PENDING_BYTES_MIN: u64 = 1 << 20;

const NOT_PREDICTED: &str = "not predicted";

pub fn render(survey: &Survey) -> String {
    let paragraph = |lines: Vec<String>| {
        lines
            .iter()
            .map(|line| format!("{}\n", escape_controls(line)))
            .collect::<String>()
    };
    let notes = survey
        .notable_age()
        .into_iter()
        .chain(survey.orphan_lines(ORPHANS_MAX))
        .collect();
    let parts = [paragraph(survey.alarms()), tables(survey), paragraph(notes)];
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

fn tables(survey: &Survey) -> String {
    let listed: &[Entry] = survey.listed();
    if listed.is_empty() {
        return String::new();
    }
    let omissions: String = survey.omissions().iter().map(list).collect();
    if survey.request.top.is_some() || survey.request.names_relations {
        return Screen::new(survey, listed.len(), usize::MAX).render(&omissions);
    }
    // All of them are named, and a long list may not push the ranking out.
    let lines_max = SCREEN_LINES + omissions.lines().count().saturating_sub(2);
    let candidates = listed.iter().take(SCREEN_LINES);
    let mut count: usize = (candidates.filter(|entry: &&Entry| !entry.is_quiet_catalog())).count();
    loop {
        let text: String = Screen::new(survey, count, COMMANDS_PER_TABLE).render(&omissions);
        if text.lines().count() <= lines_max || count <= 1 {
            return text;
        }
        count -= 1;
    }
}

/// The first tables of the ranking, and the first commands of each.
struct Screen<'a> {
    survey: &'a Survey,
    shown: &'a [Entry],
    hidden: &'a [Entry],
    commands: Vec<(&'a str, &'a Advice)>,
    /// The full vacuums that would add to them.
    rewrites: Vec<(&'a str, &'a Advice)>,
    is_detailed: bool,
}

impl<'a> Screen<'a> {
    fn new(survey: &'a Survey, tables: usize, commands_per_table: usize) -> Self {
        let (shown, hidden): (&[Entry], &[Entry]) = survey.entries.split_at(tables);
        let (mut commands, mut rewrites) = (Vec::new(), Vec::new());
        for entry in shown {
            let largest = |mut all: Vec<&'a Advice>| {
                all.sort_by_key(|advice: &&Advice| Reverse(advice.reclaimed_bytes));
                all.truncate(commands_per_table);
                std::iter::repeat(entry.database.as_str()).zip(all)
            };
            commands.extend(largest(entry.table.advice().collect()));
            rewrites.extend(largest(entry.rewrites().collect()));
        }
        Self {
            survey,
            shown,
            hidden,
            commands,
            rewrites,
            is_detailed: survey.request.names_relations && tables <= DETAILED_MAX,
        }
    }

    fn render(&self, omissions: &str) -> String {
        let mut text: String = self.ranking() + omissions;
        let members = || self.shown.iter().flat_map(|entry| &entry.table.relations);
        if self.is_detailed {
            text.extend(self.shown.iter().map(spending));
            let ages = self.shown.iter().filter_map(|entry| {
                entry
                    .table
                    .relations
                    .iter()
                    .filter(|it| it.ages.is_some())
                    .max_by_key(|it| it.ages.map(Ages::greatest))
            });
            text.extend(
                ages.filter_map(wraparound::of_table)
                    .map(|line| format!("\n{}.\n", escape_controls(&line))),
            );
        } else {
            if let Some(percent) = members().filter_map(|it| it.error_percent).max() {
                text += &format!(
                    "~ Includes indexes whose rebuilt size is an estimate, within {percent}%.\n"
                );
            }
            for (index, bytes) in members().filter_map(|it| {
                Some((
                    it,
                    it.pending_bytes
                        .filter(|&bytes| bytes >= PENDING_BYTES_MIN)?,
                ))
            }) {
                text += &format!(
                    "Every search of {} reads its pending list, of {}.\n",
                    escape_controls(&index.name),
                    human(bytes)
                );
            }
        }
        text + "\n" + &self.advice()
    }

    fn ranking(&self) -> String {
        let heading: [&str; 7] = [
            "reclaimable",
            "",
            "size",
            "rebuilt",
            "main cause",
            "database",
            "table",
        ];
        let mut lines: Vec<Vec<String>> = vec![heading.map(str::to_owned).into()];
        for entry in self.shown {
            let is_partial: bool = entry.unpredicted_count() > 0 && entry.prediction().is_some();
            let name: String = format!(
                "{}{}{}",
                entry.table.name,
                if is_partial { " *" } else { "" },
                if entry.has_estimate() && !self.is_detailed {
                    " ~"
                } else {
                    ""
                }
            );
            let cause: Option<&str> =
                causes::main_waste(&entry.table.relations).filter(|_| entry.has_advice());
            let words: [&str; 3] = [cause.unwrap_or_default(), &quote(&entry.database), &name];
            lines.push(line(entry.sizes().size_bytes, entry.prediction(), words));
            if self.is_detailed && (entry.table.relations.len() > 1 || entry.has_estimate()) {
                lines.extend(entry.table.relations.iter().map(member));
            }
        }
        let (catalogs, others): (Vec<&Entry>, Vec<&Entry>) =
            (self.hidden.iter()).partition(|entry: &&Entry| entry.is_quiet_catalog());
        for (group, noun) in [(others, "more table"), (catalogs, "catalog")] {
            if !group.is_empty() {
                lines.push(sum(&counted(group.len(), noun), Sizes::total(group)));
            }
        }
        if self.survey.entries.len() > 1 {
            lines.push(sum("total", Sizes::total(&self.survey.entries)));
        }
        if !self.survey.spans_databases(self.shown) {
            for line in &mut lines {
                line.remove(heading.len() - 2);
            }
        }
        lay_out(lines, &[true, true, true, true, false, false, false])
    }

    fn advice(&self) -> String {
        let shown = self.commands.iter().map(|&(_, advice)| advice);
        let sentence = |text: String| format!("{}\n", escape_controls(&text));
        let mut text: String = self.survey.first_steps().map(sentence).collect();
        for database in self.survey.databases.keys() {
            text += &self.commands_of(database);
        }
        let others = self.survey.advice().count() - self.commands.len();
        if others > 0 {
            text += &format!(
                "{} would free {}; a larger --top N shows more.\n",
                counted(others, "other command"),
                human(reclaimed_by(self.survey.advice()) - reclaimed_by(shown.clone())),
            );
        }
        text.extend(self.survey.verdict().map(sentence));
        text.extend(
            locks(self.survey, shown)
                .into_iter()
                .flat_map(|note: &str| [note, "\n"]),
        );
        text
    }

    /// The figures and notes are comments, so that the lines can be pasted whole.
    fn commands_of(&self, database: &str) -> String {
        let comment: &str = if self.survey.request.is_postgres {
            "--"
        } else {
            "#"
        };
        let line = |&(_, advice): &(&str, &Advice)| {
            vec![
                format!("  {}", advice.command),
                format!("{comment} {}", figures(advice)),
            ]
        };
        let own = self.commands.iter().filter(|(name, _)| *name == database);
        let lines: Vec<Vec<String>> = own.map(line).collect();
        if lines.is_empty() {
            return String::new();
        }
        let place: String = match self.survey.request.is_postgres {
            true => format!("in database {}", escape_controls(&quote(database))),
            false => "with -D or PGDATA set to this database".to_owned(),
        };
        let notes: String = (self.rewrites.iter().filter(|(name, _)| *name == database))
            .map(|(_, rewrite)| format!("  {comment} {}\n", rewrite_note(rewrite)))
            .collect();
        format!(
            "Worth running, {place}:\n{}{notes}",
            lay_out(lines, &[false; 2])
        )
    }
}

/// The footnote of the ranking's `*`, on as many lines as it takes.
fn list(omission: &Omission) -> String {
    let mut lines = vec![format!("* {}:", omission.heading)];
    for (position, relation) in omission.relations.iter().enumerate() {
        let comma = if position + 1 < omission.relations.len() {
            ","
        } else {
            ""
        };
        let item = format!(" {}{comma}", escape_controls(relation));
        match lines.last_mut() {
            Some(line) if line.len() + item.len() <= LIST_COLUMNS => *line += &item,
            _ => lines.push(format!(" {item}")),
        }
    }
    lines.join("\n") + "\n"
}

/// One line of the ranking. The words are its cause, database and name.
fn line(size_bytes: u64, prediction: Option<Sizes>, words: [&str; 3]) -> Vec<String> {
    let (amount, share): (String, String) =
        prediction.map_or((NOT_PREDICTED.to_owned(), String::new()), Sizes::change);
    let rebuilt: Option<String> = prediction.map(|sizes: Sizes| human(sizes.rebuilt_bytes));
    let figures: [String; 4] = [
        amount,
        share,
        human(size_bytes),
        rebuilt.unwrap_or_default(),
    ];
    figures
        .into_iter()
        .chain(words.map(str::to_owned))
        .collect()
}

fn sum(name: &str, sizes: Sizes) -> Vec<String> {
    line(sizes.size_bytes, Some(sizes), ["", "", name])
}

fn member(relation: &RelationReport) -> Vec<String> {
    let name: String = format!("  {} ({})", relation.name, details_of(relation));
    line(
        relation.size_bytes,
        Sizes::predicted(relation),
        ["", "", &name],
    )
}

/// What a table's bytes are spent on, with a bar for each cause.
fn spending(entry: &Entry) -> String {
    const PERCENT_PER_MARK: f64 = 2.5;
    let size_bytes: u64 = entry.sizes().size_bytes;
    if size_bytes == 0 {
        return String::new();
    }
    let line = |(cause, bytes): (Cause, u64)| {
        let percent: f64 = percent(bytes, size_bytes);
        let mark: &str = if cause.is_waste { "░" } else { "█" };
        let bar: String = mark.repeat((percent / PERCENT_PER_MARK).round() as usize);
        vec![
            String::new(),
            cause.name.to_owned(),
            human(bytes),
            share(percent),
            bar,
        ]
    };
    let lines = causes::split(&entry.table.relations).into_iter().map(line);
    format!(
        "\nWhere the space goes in {}:\n{}",
        escape_controls(&entry.table.name),
        lay_out(lines.collect(), &[false, false, true, true, false]),
    )
}
