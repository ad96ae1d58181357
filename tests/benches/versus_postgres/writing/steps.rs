//! The work that is timed.

use tests::{Index, Method};

/// The table's columns, as both sides take them.
pub const COLUMNS: &str = "id int4, a int4, name text, tags int4[]";
/// The rows that are deleted before a vacuum: 30%, spread over every page.
pub const DOOMED: &str = "a < 300";

/// A kind of index, with a search that shows whether it is right.
#[derive(Clone, Copy)]
pub struct Subject {
    /// The index.
    pub index: Index,
    /// A condition that it answers, in the form that SQL and `--where` share.
    pub search: &'static str,
}

/// One of each kind.
pub const SUBJECTS: [Subject; 4] = [
    Subject {
        index: Index::btree("id"),
        search: "id < 20000",
    },
    Subject {
        index: Index::hash("id"),
        search: "id = 777",
    },
    Subject {
        index: Index::bloom("id,a"),
        search: "a = 777",
    },
    Subject {
        index: Index::gin("tags"),
        search: "tags && '{7,777}'",
    },
];

/// One line of the report.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Loads the CSV file into an empty table without indexes.
    Load,
    /// Builds one index on the loaded table.
    Build(Method),
    /// Vacuums the table and that one index.
    Vacuum(Method),
}

impl Step {
    /// The steps in the order of the report.
    pub fn all() -> impl Iterator<Item = Self> {
        let methods: [Method; 4] = SUBJECTS.map(|subject| subject.index.method);
        [Self::Load]
            .into_iter()
            .chain(methods.map(Self::Build))
            .chain(methods.map(Self::Vacuum))
    }

    /// The step's name in the report.
    pub fn title(self) -> String {
        match self {
            Self::Load => "load".to_owned(),
            Self::Build(method) => format!("build of a {} index", method.name()),
            Self::Vacuum(method) => format!("vacuum with a {} index", method.name()),
        }
    }
}
