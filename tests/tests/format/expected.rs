//! What the stored databases hold, according to the text files beside them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use engine::{Comparison, Condition, Database, NewIndex, Query, Row};

/// A row's values in PostgreSQL's text forms. The first is its unique ID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Texts(pub Vec<Option<String>>);

impl Texts {
    pub fn id(&self) -> i32 {
        self.0[0].as_ref().unwrap().parse().unwrap()
    }
}

#[derive(Clone, Debug)]
pub struct Table {
    /// As in `id int4`.
    pub columns: Vec<String>,
    pub rows: Vec<Texts>,
}

#[derive(Clone, Debug)]
pub struct Index {
    pub name: String,
    pub table: String,
    pub method: String,
    pub columns: String,
}

#[derive(Clone, Debug)]
pub struct Expected {
    pub tables: BTreeMap<String, Table>,
    pub indexes: Vec<Index>,
}

fn read_table(path: &Path) -> Table {
    let mut reader = csv::Reader::from_path(path).unwrap();
    let value = |text: &str| (text != "\\N").then(|| text.to_owned());
    Table {
        columns: reader.headers().unwrap().iter().map(String::from).collect(),
        rows: (reader
            .records()
            .map(|record| Texts(record.unwrap().iter().map(value).collect())))
        .collect(),
    }
}

impl Index {
    pub fn definition(&self) -> NewIndex {
        match self.method.as_str() {
            "unique" => NewIndex::btree(&self.columns).unique(),
            "btree" => NewIndex::btree(&self.columns),
            "hash" => NewIndex::hash(&self.columns),
            "bloom" => NewIndex::bloom(&self.columns),
            _ => NewIndex::gin(&self.columns),
        }
    }
}

impl Expected {
    pub fn read(folder: &Path) -> Self {
        let describe = |(number, Texts(row)): (usize, Texts)| {
            let [table, method, columns] = [0, 1, 2].map(|column| row[column].clone().unwrap());
            let name = format!("index_{number}");
            Index {
                name,
                table,
                method,
                columns,
            }
        };
        let rows = read_table(&folder.join("indexes.csv")).rows;
        let indexes: Vec<Index> = rows.into_iter().enumerate().map(describe).collect();
        let names: BTreeSet<&String> = indexes.iter().map(|index| &index.table).collect();
        let read = |name: &String| {
            (
                name.clone(),
                read_table(&folder.join(format!("{name}.csv"))),
            )
        };
        Self {
            tables: names.into_iter().map(read).collect(),
            indexes,
        }
    }

    /// Compares the relations, every value, and what each index finds. And `check` must be clean.
    pub fn assert_is_in(&self, database: &Database) {
        let snapshot = database.begin_read();
        let relations = snapshot
            .relations()
            .filter(|relation| !relation.is_system());
        let names = (self.tables.keys()).chain(self.indexes.iter().map(|index| &index.name));
        assert_eq!(
            BTreeSet::from_iter(relations.map(|relation| relation.name())),
            BTreeSet::from_iter(names.map(|name| format!("public.{name}")))
        );

        for (name, table) in &self.tables {
            let scan = snapshot.scan(name, &Query::new()).unwrap();
            let columns = scan
                .columns()
                .map(|(name, value_type)| (name, value_type.clone()));
            let declared = table
                .columns
                .iter()
                .map(|column| column.split_once(' ').unwrap());
            assert!(columns.eq(declared.map(|(name, text)| (name, text.parse().unwrap()))));

            let mut rows = Vec::new();
            let texts = |row: Row<'_>| -> Result<_, engine::Error> {
                (0..table.columns.len()).map(|at| row.text(at)).collect()
            };
            (scan.for_each(|row| texts(row).map(|texts| rows.push(Texts(texts))))).unwrap();
            rows.sort_by_key(Texts::id);
            assert_eq!(rows.len(), table.rows.len(), "the rows of {name}");
            (rows.iter().zip(&table.rows)).for_each(|(found, wanted)| assert_eq!(found, wanted));
        }

        for index in &self.indexes {
            let searchable = if index.method == "bloom" {
                usize::MAX
            } else {
                1
            };
            for column in index.columns.split(", ").take(searchable) {
                for (condition, wanted) in self.tables[&index.table].searches(column) {
                    let query = Query::new()
                        .columns(["id"])
                        .filter(condition)
                        .index(&index.name);
                    let mut found: Vec<(i32,)> = snapshot.select(&index.table, &query).unwrap();
                    found.sort_unstable();
                    assert_eq!(found, wanted, "{query:?}");
                }
            }
        }
        let check = inspect::check(&snapshot, inspect::Scope::Database);
        assert!(check.is_clean(), "{check:?}");
    }
}

impl Table {
    /// A condition for each value in a column, or each element of its arrays, with the IDs that it finds.
    fn searches(&self, column: &str) -> Vec<(Condition, Vec<(i32,)>)> {
        let is_named = |declared: &String| declared.split(' ').next() == Some(column);
        let position = self.columns.iter().position(is_named).unwrap();
        let is_array = self.columns[position].ends_with("[]");
        let mut ids: BTreeMap<&str, Vec<(i32,)>> = BTreeMap::new();
        for row in &self.rows {
            let keys = match row.0[position].as_deref() {
                Some(array) if is_array => elements(array),
                scalar => scalar.into_iter().collect(),
            };
            (keys.into_iter()).for_each(|key| ids.entry(key).or_default().push((row.id(),)));
        }
        let condition = |key: &str| match is_array {
            true => Condition::contains(column, [unquoted(key)]),
            false => Condition::compare(column, Comparison::Equal, key),
        };
        (ids.into_iter().map(|(key, ids)| (condition(key), ids))).collect()
    }
}

/// An element's text, without the quotes and backslashes that it has in an array.
fn unquoted(element: &str) -> String {
    let mut is_escaped = false;
    let is_kept = |character: &char| {
        let is_kept = is_escaped || !matches!(character, '"' | '\\');
        is_escaped = *character == '\\' && !is_escaped;
        is_kept
    };
    element.chars().filter(is_kept).collect()
}

/// The distinct elements of an array, as they are written in it, leaving out NULL.
fn elements(array: &str) -> BTreeSet<&str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_separator = |character: char| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        character == ',' && !is_quoted
    };
    let parts = array[1..array.len() - 1].split(is_separator);
    parts.filter(|part| !matches!(*part, "" | "NULL")).collect()
}
