//! What `report` shows: one ranking over all the databases that were read, in each format.

mod causes;
mod coverage;
pub mod html;
mod orphans;
mod prometheus;
mod records;
mod script;
pub mod shell;
mod terminal;
pub mod threshold;
mod wraparound;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::iter::Sum;

use bytesize::ByteSize;
use inspect::{
    Advice, AdviceKind, Ages, Holder, OrphanFile, RelationReport, ReportOptions, TableReport,
    Wraparound,
};

use crate::output::Format;

/// Everything that one run found.
#[derive(Debug, Default)]
pub struct Survey {
    /// The databases that could be read, each with its name as a client has to send it.
    pub databases: BTreeMap<String, Vec<u8>>,
    /// Their tables.
    pub entries: Vec<Entry>,
    /// Their temporary tables, each after its database.
    pub unmeasured: Vec<(String, String)>,
    /// The files that no relation owns, each after the database with which it was found.
    pub orphans: Vec<(String, OrphanFile)>,
    /// Those of all the cluster's databases.
    pub ages: BTreeMap<String, Ages>,
    /// The causes of those, in the databases that were read.
    pub wraparound: BTreeMap<String, Wraparound>,
    /// What keeps dead rows from being removed, and how many bytes of them.
    pub holders: BTreeMap<Holder, u64>,
    /// Why the figures are approximate, if the directory is not consistent.
    pub caveat: Option<String>,
    pub warnings: Vec<String>,
    /// What could not be read.
    pub failures: Vec<String>,
    pub request: Request,
}

/// What the user asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    /// How many tables to list. Totals cover the others too.
    pub top: Option<usize>,
    pub names_relations: bool,
    pub has_several_databases: bool,
    pub options: ReportOptions,
    /// Whether advice is SQL for a server, or shell commands for a Millrace database.
    pub is_postgres: bool,
}

/// One table of the ranking, with all that belongs to it.
#[derive(Debug)]
pub struct Entry {
    pub database: String,
    pub table: TableReport,
}

impl Survey {
    pub fn add(&mut self, database: &str, connection_name: Vec<u8>, tables: Vec<TableReport>) {
        self.databases.insert(database.to_owned(), connection_name);
        self.entries
            .extend(tables.into_iter().map(|table: TableReport| Entry {
                database: database.to_owned(),
                table,
            }));
    }

    /// Puts the tables of all its databases in one order.
    pub fn rank(&mut self) {
        self.entries.sort_by_cached_key(|entry: &Entry| {
            let sizes: Sizes = entry.sizes();
            // A table that would grow can still have an index that is worth rebuilding.
            let advised: Option<i64> =
                (entry.has_advice()).then(|| reclaimed_by(entry.table.advice()).cast_signed());
            let gain: Option<i64> = advised.max(Some(sizes.reclaimable_bytes()));
            (entry.is_quiet_catalog(), Reverse((gain, sizes.size_bytes)))
        });
    }

    pub fn print(&self, format: Format) -> io::Result<()> {
        let text: String = match format {
            Format::Json | Format::Csv => return records::listing(self).print(format),
            Format::Table => terminal::render(self),
            Format::Prometheus => prometheus::render(self),
            Format::Sql => script::render(self),
            Format::Parquet | Format::Arrow => return Err(std::io::ErrorKind::Unsupported.into()),
        };
        io::stdout().write_all(text.as_bytes())
    }

    /// Everything that is worth running, for listed tables and others.
    fn advice(&self) -> impl Iterator<Item = &Advice> {
        (self.entries.iter()).flat_map(|entry: &Entry| entry.table.advice())
    }

    /// The tables that `--top` keeps.
    fn listed(&self) -> &[Entry] {
        let count: usize = self.request.top.unwrap_or(usize::MAX);
        &self.entries[..count.min(self.entries.len())]
    }

    /// Whether `shown` and the tables that matter are in more than one database. If not, nobody needs to be
    /// told the database of each.
    fn spans_databases(&self, shown: &[Entry]) -> bool {
        let notable = self
            .entries
            .iter()
            .filter(|entry| !entry.is_quiet_catalog());
        let mut databases = notable.chain(shown).map(|entry| &entry.database);
        let first = databases.next();
        databases.any(|other| Some(other) != first)
    }

    /// A table's name for a sentence, with its database if that is not clear.
    fn describe(&self, entry: &Entry) -> String {
        match self.request.has_several_databases {
            true => format!(
                "{} in database {}",
                entry.table.name,
                quote(&entry.database)
            ),
            false => entry.table.name.clone(),
        }
    }
}

impl Entry {
    fn sizes(&self) -> Sizes {
        Sizes {
            size_bytes: self.table.size_bytes(),
            rebuilt_bytes: self.table.rebuilt_bytes(),
        }
    }

    fn has_advice(&self) -> bool {
        self.table.advice().next().is_some()
    }

    fn has_obstacle(&self) -> bool {
        self.table
            .relations
            .iter()
            .any(|one| one.obstacle.is_some())
    }

    /// The full vacuums that would add to its advice.
    fn rewrites(&self) -> impl Iterator<Item = &Advice> {
        self.table
            .relations
            .iter()
            .filter_map(|one| one.rewrite.as_ref())
    }

    /// Every database has dozens of catalogs with a page or two to spare. They rank last.
    fn is_quiet_catalog(&self) -> bool {
        self.table.is_system && !self.has_advice() && !self.has_obstacle()
    }

    /// Those of its relations that have no prediction.
    fn unpredicted(&self) -> impl Iterator<Item = &RelationReport> {
        self.table
            .relations
            .iter()
            .filter(|one| one.rebuilt_bytes.is_none())
    }

    fn has_estimate(&self) -> bool {
        self.table
            .relations
            .iter()
            .any(|one| one.error_percent.is_some())
    }

    fn unpredicted_count(&self) -> usize {
        self.unpredicted().count()
    }

    /// Its sizes, unless none of it is predicted.
    fn prediction(&self) -> Option<Sizes> {
        (self.unpredicted_count() < self.table.relations.len()).then(|| self.sizes())
    }
}

/// Something's size before and after a rebuild.
#[derive(Clone, Copy, Debug, Default)]
struct Sizes {
    size_bytes: u64,
    rebuilt_bytes: u64,
}

impl Sizes {
    fn total<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        entries.into_iter().map(Entry::sizes).sum()
    }

    fn predicted(relation: &RelationReport) -> Option<Self> {
        Some(Self {
            size_bytes: relation.size_bytes,
            rebuilt_bytes: relation.rebuilt_bytes?,
        })
    }

    fn reclaimable_bytes(self) -> i64 {
        self.size_bytes.cast_signed() - self.rebuilt_bytes.cast_signed()
    }

    /// Growth reclaims nothing.
    fn reclaimable_percent(self) -> f64 {
        percent(
            self.size_bytes.saturating_sub(self.rebuilt_bytes),
            self.size_bytes,
        )
    }

    /// What a rebuild changes, in words: an amount, and its share if it is a gain.
    fn change(self) -> (String, String) {
        let amount: String = human(self.reclaimable_bytes().unsigned_abs());
        match self.reclaimable_bytes() {
            0 => ("0".to_owned(), String::new()),
            ..0 => (format!("grows {amount}"), String::new()),
            1.. => (amount, share(self.reclaimable_percent())),
        }
    }
}

impl Sum for Sizes {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum: Self, one: Self| Self {
            size_bytes: sum.size_bytes + one.size_bytes,
            rebuilt_bytes: sum.rebuilt_bytes + one.rebuilt_bytes,
        })
    }
}

/// What running all of `advice` would give back.
fn reclaimed_by<'a>(advice: impl IntoIterator<Item = &'a Advice>) -> u64 {
    let each = advice.into_iter().map(|one: &Advice| one.reclaimed_bytes);
    each.sum()
}

/// What a command gives and takes, in words.
fn figures(advice: &Advice) -> String {
    format!(
        "frees {}, needs {}",
        human(advice.reclaimed_bytes),
        spare(advice)
    )
}

fn spare(advice: &Advice) -> String {
    match advice.spare_bytes {
        0 => "no spare disk".to_owned(),
        bytes => format!("{} spare", human(bytes)),
    }
}

/// What a full vacuum would add to the gentler advice, in words.
fn rewrite_note(rewrite: &Advice) -> String {
    format!(
        "The blocking {} would add {}, and need {}",
        rewrite.command.trim_end_matches(';'),
        human(rewrite.reclaimed_bytes),
        spare(rewrite),
    )
}

/// A sentence on the locks that each kind of command in `advice` takes.
fn locks<'a>(survey: &Survey, advice: impl Iterator<Item = &'a Advice>) -> BTreeSet<&'static str> {
    let sentence = |one: &Advice| match one.kind {
        _ if !survey.request.is_postgres => "Nothing else can use the database meanwhile.",
        AdviceKind::ReindexConcurrently => "REINDEX CONCURRENTLY lets reads and writes go on.",
        AdviceKind::Vacuum => "VACUUM locks its table only for moments, to cut off the empty end.",
        AdviceKind::Reindex => {
            "REINDEX blocks writes and nearly all queries of its table until it ends."
        }
        _ => "VACUUM FULL blocks all reads and writes of its table until it ends.",
    };
    advice.map(sentence).collect()
}

/// What sort of relation it is, in a word or two: `table`, `gin index`.
fn sort_of(relation: &RelationReport) -> String {
    match (relation.kind, &relation.access_method) {
        (engine::RelationKind::Index, Some(method)) => format!("{method} index"),
        (kind, _) => kind.to_string(),
    }
}

/// The same, with how far to trust its prediction, and its pending list.
fn details_of(relation: &RelationReport) -> String {
    let estimate = relation
        .error_percent
        .map(|percent| format!(", estimate ±{percent}%"));
    let pending = relation
        .pending_bytes
        .filter(|&bytes| bytes > 0)
        .map(|bytes| format!(", {} pending", human(bytes)));
    [Some(sort_of(relation)), estimate, pending]
        .into_iter()
        .flatten()
        .collect()
}

/// A database's name for people, in quotes unless it is one plain word.
pub fn quote(database: &str) -> Cow<'_, str> {
    let is_plain = |character: char| matches!(character, 'a'..='z' | '0'..='9' | '_');
    match database.chars().all(is_plain) {
        true => database.into(),
        false => format!("\"{}\"", database.replace('"', "\"\"")).into(),
    }
}

fn human(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// A percentage that is never rounded to all or nothing.
fn share(percent: f64) -> String {
    match percent {
        ..1.0 if percent > 0.0 => "<1%".to_owned(),
        99.0..100.0 => "99%".to_owned(),
        _ => format!("{percent:.0}%"),
    }
}
