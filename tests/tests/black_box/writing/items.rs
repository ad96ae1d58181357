//! The table that these tests work on, and a model of its rows.

use std::collections::BTreeMap;
use std::io::Write;
use std::iter;
use std::ops::Range;
use std::process::{Child, Stdio};
use std::sync::LazyLock;

use fastrand::Rng;
use tests::{Index, Method, Millrace, Table, assert_same_set};

pub const COLUMNS: &str = "id int4, a int4, name text, tags int4[]";
pub const HEADER: &str = "id,a,name,tags\n";
pub const INDEXES: [Index; 5] = [
    Index::btree("id").unique(),
    Index::hash("id"),
    Index::hash("a"),
    Index::bloom("a,id"),
    Index::gin("tags"),
];
/// The ids of [`stocked`].
pub const STOCK: Range<i32> = 0..6000;
/// `a` is below this, so that a few searches cover a whole index.
const A_VALUES: i32 = 3;

pub fn table(indexes: &[Index]) -> Table {
    Table::new("items", COLUMNS).with_indexes(indexes)
}

/// A database with the rows of [`STOCK`] and all of [`INDEXES`].
pub fn stocked() -> Millrace {
    static ORIGINAL: LazyLock<Millrace> = LazyLock::new(|| {
        let database = Millrace::with_table(&table(&INDEXES));
        database.load("items", &Items::new(STOCK).csv());
        database
    });
    ORIGINAL.copy()
}

/// Starts a `load` of standard input, and returns once it has taken most of `items`. It commits
/// when its input is closed.
pub fn start_loading(database: &Millrace, items: &Items) -> Child {
    let csv = items.csv();
    assert!(csv.len() > 256 << 10, "a pipe could hold all of this");
    let mut command = database.tools("load items -").into_command();
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child
        .stdin
        .as_mut()
        .unwrap()
        .write_all(csv.as_bytes())
        .unwrap();
    child
}

/// Hexadecimal digits that do not compress.
pub fn noise(seed: u64, length: usize) -> String {
    let mut random = Rng::with_seed(seed);
    iter::repeat_with(|| random.digit(16))
        .take(length)
        .collect()
}

#[derive(Clone)]
pub struct Item {
    pub a: i32,
    pub name: String,
    pub tags: [i32; 3],
}

/// Rows by their ids.
#[derive(Clone, Default)]
pub struct Items(pub BTreeMap<i32, Item>);

impl Items {
    /// The usual rows for these ids. One in a hundred has a name for the TOAST table.
    pub fn new(ids: Range<i32>) -> Self {
        let item = |id: i32| Item {
            a: id % A_VALUES,
            name: noise(id as u64, if id % 100 == 0 { 5000 } else { 20 }),
            tags: [id % 2, 100 + id % 300, 1000 + id % 2000],
        };
        Self(ids.map(|id| (id, item(id))).collect())
    }

    pub fn plus(&self, others: &Self) -> Self {
        Self(self.0.clone().into_iter().chain(others.0.clone()).collect())
    }

    pub fn without(&self, is_deleted: impl Fn(i32, &Item) -> bool) -> Self {
        let mut items = self.clone();
        items.0.retain(|&id, item| !is_deleted(id, item));
        items
    }

    pub fn changed(&self, change: impl Fn(i32, &mut Item)) -> Self {
        let mut items = self.clone();
        items.0.iter_mut().for_each(|(&id, item)| change(id, item));
        items
    }

    /// The rows as `scan` prints them, in the order of their ids.
    pub fn csv(&self) -> String {
        self.csv_where(|_, _| true)
    }

    fn csv_where(&self, is_wanted: impl Fn(i32, &Item) -> bool) -> String {
        let wanted = self.0.iter().filter(|&(&id, item)| is_wanted(id, item));
        let lines = wanted.map(
            |(
                id,
                Item {
                    a,
                    name,
                    tags: [x, y, z],
                },
            )| { format!("{id},{a},{name},\"{{{x},{y},{z}}}\"\n") },
        );
        iter::once(HEADER.to_owned()).chain(lines).collect()
    }

    /// Whether a sequential scan finds exactly these rows.
    pub fn are_in(&self, database: &Millrace) -> bool {
        let (found, expected) = (database.tools("scan items").text(), self.csv());
        let [mut found, mut expected] =
            [&found, &expected].map(|csv| csv.lines().collect::<Vec<_>>());
        found.sort_unstable();
        expected.sort_unstable();
        found == expected
    }

    /// Asserts that the database has exactly these rows, by a sequential scan and through `indexes`.
    #[track_caller]
    pub fn assert_in(&self, database: &Millrace, indexes: &[Index]) {
        assert_same_set(
            &database.tools("scan items").text(),
            &self.csv(),
            "the table",
        );
        for index in indexes {
            let search = |condition: &str, is_wanted: &dyn Fn(i32, &Item) -> bool| {
                let command = format!("scan items --index {} --where", index.name());
                let found = database.tools(&command).argument(condition).text();
                assert_same_set(
                    &found,
                    &self.csv_where(is_wanted),
                    &format!("{command} {condition}"),
                );
            };
            match (index.method, index.columns) {
                (Method::Btree, _) => search("id >= 0", &|_, _| true),
                (Method::Gin, _) => {
                    search("tags && {0,1}", &|_, _| true);
                    search("tags @> {107}", &|_, item| item.tags.contains(&107));
                }
                (Method::Hash, "id") => {
                    let middle = self.0.keys().nth(self.0.len() / 2).copied().unwrap_or(0);
                    search(&format!("id = {middle}"), &|id, _| id == middle);
                }
                (Method::Hash | Method::Bloom, _) => {
                    for a in 0..A_VALUES {
                        search(&format!("a = {a}"), &|_, item| item.a == a);
                    }
                }
            }
        }
    }

    /// Asserts what vacuum leaves: no dead row, and one entry per row where entries can be counted.
    #[track_caller]
    pub fn assert_nothing_else_in(&self, database: &Millrace) {
        let table = database.report("pgstattuple items");
        assert_eq!(table["tuple_count"], self.0.len());
        assert_eq!(table["dead_tuple_count"], 0);
        for (command, field) in [
            ("pgstathashindex", "live_items"),
            ("pgstatbloomindex", "entries"),
        ] {
            for index in database.tools(command).argument("--all").json() {
                assert_eq!(index[field], self.0.len(), "{index:?}");
            }
        }
    }
}
