//! A dump's statements, in the order in which they must run.

use std::collections::BTreeMap;
use std::fmt;

use engine::Relation;

/// Something that a dump leaves out. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Omission {
    /// What, and why if that is not simply its kind.
    pub what: String,
    /// Whether a table lacks part of its definition for that.
    pub is_essential: bool,
}

impl fmt::Display for Omission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "left out: {}", self.what)
    }
}

/// The steps after the rows. Each needs those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step {
    NotNull,
    Indexes,
    AttachIndexes,
    Last,
}

/// A table or sequence whose rows are dumped, with the quoted names of the columns.
#[derive(Debug)]
pub(super) struct Contents<'db> {
    pub relation: Relation<'db>,
    pub columns: Vec<String>,
}

/// The statements have no semicolons.
#[derive(Debug, Default)]
pub(super) struct Script<'db> {
    pub before: Vec<String>,
    pub contents: Vec<Contents<'db>>,
    pub after: BTreeMap<Step, Vec<String>>,
    pub omissions: Vec<Omission>,
}

impl Script<'_> {
    pub fn later(&mut self, step: Step, statement: String) {
        self.after.entry(step).or_default().push(statement);
    }

    pub fn omit(&mut self, what: String, is_essential: bool) {
        self.omissions.push(Omission { what, is_essential });
    }
}

pub(super) fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// `text`, or else nothing.
pub(super) fn when(is_wanted: bool, text: &str) -> &str {
    if is_wanted { text } else { "" }
}

/// ` KEYWORD (a, b)`, or nothing for no items.
pub(super) fn clause(keyword: &str, items: &[String]) -> String {
    when(
        !items.is_empty(),
        &format!(" {keyword} ({})", items.join(", ")),
    )
    .to_owned()
}
