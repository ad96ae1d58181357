//! The report for a terminal: a ranking and what to run, on one screen unless more is asked for.
//!
//! Names come last on their lines, so a long one, or one written right to left, moves no figure.

use std::cmp::Reverse;

use inspect::{Advice, RelationReport};

use super::causes::{self, Cause};
use super::{Entry, Sizes, Survey, human, locks, percent, quote, reclaimed_by, share, sort_of};
use crate::output::counted;
use crate::output::{escape_controls, lay_out};

/// A screen of 24 lines also has to hold the next prompt.
const SCREEN_LINES: usize = 23;

/// On one screen, a table with many partitions leaves room for the others.
const COMMANDS_PER_TABLE: usize = 3;

/// Up to this many named tables are shown with their members and causes.
const DETAILED_MAX: usize = 3;

const NOT_PREDICTED: &str = "not predicted";

pub fn render(survey: &Survey) -> String {
    let listed: &[Entry] = survey.listed();
    if listed.is_empty() {
        return String::new();
    }
    if survey.request.top.is_some() || survey.request.names_relations {
        return Screen::new(survey, listed.len(), usize::MAX).render();
    }
    let candidates = listed.iter().take(SCREEN_LINES);
    let mut count: usize = (candidates.filter(|entry: &&Entry| !entry.is_quiet_catalog())).count();
    loop {
        let text: String = Screen::new(survey, count, COMMANDS_PER_TABLE).render();
        if text.lines().count() <= SCREEN_LINES || count <= 1 {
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
    is_detailed: bool,
}

impl<'a> Screen<'a> {
    fn new(survey: &'a Survey, tables: usize, commands_per_table: usize) -> Self {
        let (shown, hidden): (&[Entry], &[Entry]) = survey.entries.split_at(tables);
        let mut commands: Vec<(&str, &Advice)> = Vec::new();
        for entry in shown {
            let mut all: Vec<&Advice> = entry.table.advice().collect();
            all.sort_by_key(|advice: &&Advice| Reverse(advice.reclaimed_bytes));
            all.truncate(commands_per_table);
            commands.extend(std::iter::repeat(entry.database.as_str()).zip(all));
        }
        Self {
            survey,
            shown,
            hidden,
            commands,
            is_detailed: survey.request.names_relations && tables <= DETAILED_MAX,
        }
    }

    fn render(&self) -> String {
        let mut text: String = self.ranking();
        if self.is_detailed {
            text.extend(self.shown.iter().map(spending));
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
        let mut has_mark: bool = false;
        for entry in self.shown {
            let is_partial: bool = entry.unpredicted_count() > 0 && entry.prediction().is_some();
            has_mark |= is_partial;
            let name: String =
                format!("{}{}", entry.table.name, if is_partial { " *" } else { "" });
            let cause: Option<&str> =
                causes::main_waste(&entry.table.relations).filter(|_| entry.has_advice());
            let words: [&str; 3] = [cause.unwrap_or_default(), &quote(&entry.database), &name];
            lines.push(line(entry.sizes().size_bytes, entry.prediction(), words));
            if self.is_detailed && entry.table.relations.len() > 1 {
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
        if !self.survey.request.all_databases {
            for line in &mut lines {
                line.remove(heading.len() - 2);
            }
        }
        let text: String = lay_out(lines, &[true, true, true, true, false, false, false]);
        match has_mark {
            true => text + "* Part of it is not predicted, and counts at its present size.\n",
            false => text,
        }
    }

    fn advice(&self) -> String {
        let shown = self.commands.iter().map(|&(_, advice)| advice);
        let mut text: String = String::new();
        for database in &self.survey.databases {
            text += &self.commands_of(database);
        }
        match (
            self.survey.advice().count() - self.commands.len(),
            self.commands.len(),
        ) {
            (0, 0) if self.survey.failures.is_empty() => text += "Nothing is worth rebuilding.\n",
            (0, 0) => text += "Of what could be read, nothing needs a rebuild.\n",
            (0, _) => {}
            (others, _) => {
                text += &format!(
                    "{} would free {}; a larger --top N shows more.\n",
                    counted(others, "other command"),
                    human(reclaimed_by(self.survey.advice()) - reclaimed_by(shown.clone())),
                );
            }
        }
        text.extend(locks(shown).into_iter().flat_map(|note: &str| [note, "\n"]));
        text
    }

    /// The figures are comments, so that the lines can be pasted whole.
    fn commands_of(&self, database: &str) -> String {
        let comment: &str = if self.survey.request.is_postgres {
            "--"
        } else {
            "#"
        };
        let line = |&(_, advice): &(&str, &Advice)| {
            let spare: String = match advice.spare_bytes {
                0 => "no spare disk".to_owned(),
                bytes => format!("{} spare", human(bytes)),
            };
            let freed: String = human(advice.reclaimed_bytes);
            let figures: String = format!("{comment} frees {freed}, needs {spare}");
            vec![String::new(), advice.command.clone(), figures]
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
        format!("Worth running, {place}:\n{}", lay_out(lines, &[false; 3]))
    }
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
    let name: String = format!("  {} ({})", relation.name, sort_of(relation));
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
