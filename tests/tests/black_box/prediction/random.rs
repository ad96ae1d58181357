//! Tables that nobody designed: seeded columns, indexes, churn and changes of shape.

use std::fmt::Display;

use fastrand::Rng;
use tests::{Cluster, newest, on_every_installation};

use super::{assert_predicts, by_name, number};
use crate::support::{pick, seeded};

const PRELUDE: &str = "
    CREATE EXTENSION bloom;
    CREATE TABLE noise AS SELECT string_agg(md5(g::text), '') AS hex FROM generate_series(1, 400) g;
    SELECT format('CREATE FUNCTION noise(n int, seed int) RETURNS text IMMUTABLE LANGUAGE sql AS %L',
                  format('SELECT encode(substr(%L::bytea, 1 + seed %% 3000, n), ''escape'')', hex))
    FROM noise \\gexec
    SELECT";

/// A type, values of it for the number `g`, and whether a B-tree can hold them.
const COLUMNS: [(&str, &str, bool); 14] = [
    ("bool", "g % 3 = 0", true),
    ("int2", "g % 50", true),
    ("int4", "g % 1000 * 7919 % 1000", true),
    ("int8", "hashint4(g)", true),
    ("float8", "g % 300 / 7.0", true),
    ("numeric", "round(g * 1.37, 2)", true),
    ("date", "date '2020-01-01' + g % 400", true),
    ("uuid", "md5(g::text)::uuid", true),
    ("text", "noise(g % 40, g % 97)", true),
    ("text", "noise(100 + g % 90, g)", true),
    ("int4[]", "array_fill(g % 5, ARRAY[g % 6])", true),
    (
        "text",
        "noise(CASE WHEN g % 11 = 0 THEN g % 6000 ELSE g % 50 END, g)",
        false,
    ),
    (
        "text",
        "CASE WHEN g % 7 = 0 THEN repeat(noise(g % 700, g), 12) END",
        false,
    ),
    (
        "jsonb",
        "jsonb_build_object('n', g, 'body', noise(g % 13 / 12 * 1500, g))",
        false,
    ),
];

#[test]
fn random_tables_are_predicted() {
    on_every_installation(|installation| {
        let mut random = seeded(600 + installation.major);
        let tables = (0..6).map(|number| table(&mut random, &format!("random_{number}"), 3000));
        let cluster = Cluster::new(installation);
        cluster.execute(
            &[PRELUDE.to_owned()]
                .into_iter()
                .chain(tables)
                .collect::<Vec<_>>()
                .join(";\n"),
        );
        assert_predicts(&cluster);
    });
}

#[test]
fn tables_of_a_hundred_megabytes_are_predicted_under_any_settings() {
    let mut random = seeded(699);
    let cluster = Cluster::new(newest());
    let mut script = PRELUDE.to_owned();
    for name in ["large_0", "large_1"] {
        let mut table = Table::new(&mut random, name, 200_000);
        table
            .statements
            .push(format!("ALTER TABLE {name} SET UNLOGGED"));
        let insert = table.insert("first", 10_000);
        table.statements.push(format!(
            "DO $$ DECLARE first int := 0; BEGIN
               WHILE pg_table_size('{name}') < 100 << 20 LOOP {insert}; first := first + 10000; END LOOP;
             END $$"
        ));
        table.add_indexes(&mut random, 2);
        table
            .statements
            .push(format!("DELETE FROM {name} WHERE hashint4(id) % 3 = 0"));
        (0..5).for_each(|_| table.churn(&mut random));
        script = format!("{script};\n{}", table.statements.join(";\n"));
    }
    let server = cluster.start_with(&["max_wal_size=1GB"]);
    server.client().execute(&script);
    server.stop();
    let report = assert_predicts(&cluster);
    assert!(
        report
            .values()
            .map(|row| number(row, "size_bytes"))
            .sum::<i64>()
            > 150 << 20
    );
    // With so little memory, every range of a heap takes a pass over its indexes.
    for flags in [
        "--jobs 1 --read-mode block",
        "--work-mem 1kB",
        "--jobs 7 --buffers 1MB --io-method worker",
    ] {
        assert!(
            by_name(cluster.tools(&format!("report {flags}")).json()) == report,
            "{flags}"
        );
    }
}

fn table(random: &mut Rng, name: &str, rows: u32) -> String {
    let mut table = Table::new(random, name, 2 * rows);
    table.add_indexes(random, 2);
    let insert = table.insert(0, rows);
    table.statements.push(insert);
    table.add_indexes(random, 2);
    (0..14).for_each(|_| table.churn(random));
    table.statements.join(";\n")
}

struct Column {
    name: String,
    column_type: &'static str,
    value: String,
    is_key: bool,
}

struct Table<'a> {
    name: &'a str,
    /// Besides `id`.
    columns: Vec<Column>,
    ids: u32,
    statements: Vec<String>,
}

impl<'a> Table<'a> {
    fn new(random: &mut Rng, name: &'a str, ids: u32) -> Self {
        let fillfactor = pick(random, &[100, 100, 90, 65, 20]);
        let create = format!("CREATE TABLE {name} (id int) WITH (fillfactor = {fillfactor})");
        let mut table = Self {
            name,
            columns: Vec::new(),
            ids,
            statements: vec![create],
        };
        (0..random.u8(2..11)).for_each(|_| table.add_column(random, false));
        table
    }

    fn add_column(&mut self, random: &mut Rng, has_default: bool) {
        let (column_type, value, is_key) = pick(random, &COLUMNS);
        let name = format!("c{}", self.statements.len());
        let mut add = format!("ALTER TABLE {} ADD {name} {column_type}", self.name);
        if has_default {
            let query = format!(
                "SELECT ({value})::{column_type} FROM (SELECT {} AS g) one",
                77 * random.u32(..999)
            );
            add = format!("SELECT format('{add} DEFAULT %L', ({query})) \\gexec\nSELECT");
        }
        self.statements.push(add);
        let value = match pick(random, &[0, 0, 2, 10]) {
            0 => value.to_owned(),
            period => format!("CASE WHEN g % {period} > 0 THEN {value} END"),
        };
        self.columns.push(Column {
            name,
            column_type,
            value,
            is_key,
        });
    }

    fn add_indexes(&mut self, random: &mut Rng, count: usize) {
        for _ in 0..count {
            let usable = self.columns.iter().filter(|column| column.is_key);
            let mut keys: Vec<&str> = usable
                .map(|column| column.name.as_str())
                .chain(["id"])
                .collect();
            random.shuffle(&mut keys);
            keys.truncate(random.usize(1..=3));
            let definition = match random.u8(..8) {
                0 => "USING hash (id)".to_owned(),
                1 => format!("USING bloom (id) WITH (length = {})", random.u16(16..300)),
                2 => format!("({}) INCLUDE (id)", keys.join(", ")),
                3 => format!("({}) WHERE id % 4 > 0", keys.join(" DESC, ")),
                4 => format!(
                    "({}) WITH (fillfactor = {})",
                    keys.join(", "),
                    random.u8(30..=100)
                ),
                _ => format!("({})", keys.join(", ")),
            };
            self.statements
                .push(format!("CREATE INDEX ON {} {definition}", self.name));
        }
    }

    fn insert(&self, after: impl Display, rows: u32) -> String {
        let names: Vec<&str> = self
            .columns
            .iter()
            .map(|column| column.name.as_str())
            .collect();
        let values: Vec<&str> = self
            .columns
            .iter()
            .map(|column| column.value.as_str())
            .collect();
        format!(
            "INSERT INTO {} (id, {}) SELECT g, {} FROM generate_series({after} + 1, {after} + {rows}) g",
            self.name,
            names.join(", "),
            values.join(", "),
        )
    }

    fn churn(&mut self, random: &mut Rng) {
        let (name, first) = (self.name, random.u32(..self.ids));
        let rows = format!(
            "id BETWEEN {first} AND {} AND id % {} = 0",
            first + random.u32(..self.ids / 2),
            random.u8(1..4)
        );
        let place = random.usize(..self.columns.len());
        let Column {
            name: column,
            column_type,
            value,
            ..
        } = &self.columns[place];
        let statement = match random.u8(..14) {
            0 | 1 => self.insert(first, 1000),
            2 | 3 => format!("DELETE FROM {name} WHERE {rows}"),
            4 | 5 => format!(
                "UPDATE {name} SET {column} = (SELECT {value} FROM (SELECT id + 1 AS g) one) WHERE {rows}"
            ),
            6 => format!("UPDATE {name} SET id = id + 1 WHERE {rows}"),
            7 => format!(
                "BEGIN; UPDATE {name} SET id = id WHERE {rows}; {}; ROLLBACK",
                self.insert(first, 300)
            ),
            8 => format!(
                "VACUUM (INDEX_CLEANUP {}) {name}",
                pick(random, &["on", "off"])
            ),
            9 => return self.add_column(random, true),
            10 if self.columns.len() > 1 => format!(
                "ALTER TABLE {name} DROP {}",
                self.columns.remove(place).name
            ),
            11 if *column_type == "text" => {
                format!(
                    "ALTER TABLE {name} ALTER {column} SET STORAGE {}",
                    pick(random, &["MAIN", "EXTERNAL"])
                )
            }
            12 => format!(
                "ALTER TABLE {name} SET (toast_tuple_target = {})",
                random.u16(128..4000)
            ),
            _ => format!(
                "ALTER TABLE {name} SET (fillfactor = {})",
                random.u8(40..=100)
            ),
        };
        self.statements.push(statement);
    }
}
