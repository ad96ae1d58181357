//! The server's statistics reports for a whole database, and how ours are compared with them.
//!
//! Asking changes the answers: any query prunes catalog pages and kills catalog index entries.
//! So the questions are repeated until the answers stand still, and nothing else is asked.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{Client, Row};

/// Two or three rounds are enough in practice.
const ROUNDS_MAX: usize = 10;

/// A statistics function of the pgstattuple extension, in the order of `answers.sql`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// `pgstattuple`
    Tuple,
    /// `pgstattuple_approx`
    Approx,
    /// `pgstatindex`
    Btree,
    /// `pgstathashindex`
    Hash,
    /// `pgstatginindex`
    Gin,
}

impl Function {
    /// All five functions.
    pub const ALL: [Self; 5] = [
        Self::Tuple,
        Self::Approx,
        Self::Btree,
        Self::Hash,
        Self::Gin,
    ];

    /// The command of the binary that mirrors this function.
    pub fn command(self) -> &'static str {
        match self {
            Self::Tuple => "pgstattuple",
            Self::Approx => "pgstattuple-approx",
            Self::Btree => "pgstatindex",
            Self::Hash => "pgstathashindex",
            Self::Gin => "pgstatginindex",
        }
    }
}

/// What the server says about one relation.
#[derive(Debug, PartialEq)]
pub struct Relation {
    /// `schema.name`, quoted where needed.
    pub name: String,
    /// Whether initdb made it.
    pub is_catalog: bool,
    reports: [Option<Row>; 5],
}

impl Relation {
    /// The object that we should print for a consistent directory, or `None` for a refusal.
    pub fn report(&self, function: Function) -> Option<Row> {
        let mut row = Row::from_iter([("relation".to_owned(), self.name.as_str().into())]);
        row.extend(self.reports[function as usize].clone()?);
        row.insert("consistent".to_owned(), true.into());
        Some(row)
    }
}

/// What the server says about every relation of a database.
#[derive(Debug, PartialEq)]
pub struct Answers {
    /// Every row of `pg_class`, including those that all functions refuse.
    pub relations: Vec<Relation>,
}

impl Answers {
    /// Asks a server, which needs the pgstattuple extension. The answers for catalogs hold only if
    /// the server is stopped next.
    pub fn collect(client: &Client<'_>) -> Self {
        let mut previous = Self::ask(client);
        for _ in 1..ROUNDS_MAX {
            let current = Self::ask(client);
            if current == previous {
                return current;
            }
            previous = current;
        }
        panic!("the server's answers still change after {ROUNDS_MAX} rounds");
    }

    fn ask(client: &Client<'_>) -> Self {
        let output = client.execute(include_str!("sql/answers.sql"));
        let relations = serde_json::from_str::<Vec<_>>(&output)
            .unwrap()
            .into_iter()
            .map(|(name, is_catalog, reports)| Relation {
                name,
                is_catalog,
                reports,
            })
            .collect();
        Self { relations }
    }

    /// The report on the relation called `schema.name`, which the function must accept.
    #[track_caller]
    pub fn report(&self, function: Function, name: &str) -> Row {
        let relation = self.relations.iter().find(|relation| relation.name == name);
        relation
            .and_then(|relation| relation.report(function))
            .expect(name)
    }

    /// The reports on all relations that the function accepts.
    pub fn reports(&self, function: Function) -> Vec<Row> {
        self.relations
            .iter()
            .filter_map(|relation| relation.report(function))
            .collect()
    }
}

/// Asserts that two sets of objects, matched by their `relation`, have exactly the same fields.
/// A failure lists every difference.
#[track_caller]
pub fn assert_same_rows(ours: &[Row], servers: &[Row], context: &str) {
    let (ours, servers) = (by_relation(ours), by_relation(servers));
    let mut differences = Vec::new();

    for name in ours.keys().filter(|name| !servers.contains_key(*name)) {
        differences.push(format!("{name}: only we report it"));
    }
    for (name, expected) in &servers {
        let Some(actual) = ours.get(name) else {
            differences.push(format!("{name}: only the server reports it"));
            continue;
        };
        for field in actual.keys().filter(|field| !expected.contains_key(*field)) {
            differences.push(format!("{name}: only we have {field}"));
        }
        for (field, expected) in *expected {
            match actual.get(field) {
                Some(actual) if is_same_value(actual, expected) => {}
                Some(actual) => {
                    differences.push(format!("{name}: {field} is {actual}, not {expected}"));
                }
                None => differences.push(format!("{name}: we lack {field}")),
            }
        }
    }
    assert!(
        differences.is_empty(),
        "{context}:\n{}",
        differences.join("\n")
    );
}

#[track_caller]
fn by_relation(rows: &[Row]) -> BTreeMap<&str, &Row> {
    let map: BTreeMap<_, _> = rows
        .iter()
        .map(|row| (row["relation"].as_str().unwrap(), row))
        .collect();
    assert_eq!(map.len(), rows.len(), "a relation is reported twice");
    map
}

/// Exact equality, except that `0` and `0.0` are the same number.
fn is_same_value(left: &Value, right: &Value) -> bool {
    left == right || (left.is_number() && left.as_f64() == right.as_f64())
}
