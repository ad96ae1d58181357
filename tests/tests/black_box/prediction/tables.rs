//! Tables that nobody designed: seeded columns, indexes, churn and changes of shape.

use std::fmt::Display;

use fastrand::Rng;

use crate::support::pick;

pub const PRELUDE: &str = "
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

struct Column {
    name: String,
    column_type: &'static str,
    value: String,
    is_key: bool,
}

pub struct Table<'a> {
    name: &'a str,
    /// Besides `id`.
    columns: Vec<Column>,
    ids: u32,
    pub statements: Vec<String>,
    taken: usize,
}

impl<'a> Table<'a> {
    /// A table with indexes that were built before and after its rows, and then churned.
    pub fn churned(random: &mut Rng, name: &'a str, rows: u32) -> Self {
        let mut table = Self::new(random, name, 2 * rows);
        table.add_indexes(random, 2);
        let insert = table.insert(0, rows);
        table.statements.push(insert);
        table.add_indexes(random, 2);
        (0..14).for_each(|_| table.churn(random));
        table
    }

    /// The statements since the last call.
    pub fn take_script(&mut self) -> String {
        let script = self.statements[self.taken..]
            .iter()
            .map(|statement| format!("{statement};\n"))
            .collect();
        self.taken = self.statements.len();
        script
    }

    /// An index that is not predicted, or whose size depends on the command that builds it.
    pub fn add_odd_index(&mut self, random: &mut Rng) {
        let (unique, definition) = pick(
            random,
            &[
                ("UNIQUE", "(nullif(id, id))"),
                ("", "USING hash ((id % 20))"),
                ("", "USING gin ((ARRAY[hashint4(id)]))"),
                (
                    "",
                    "USING gin ((ARRAY[id % 50, id % 7])) WITH (fastupdate = off)",
                ),
                ("", "USING gist (int4range(id, id + 9))"),
                ("", "USING spgist (md5(id::text))"),
                ("", "USING brin (id)"),
            ],
        );
        (self.statements).push(format!(
            "CREATE {unique} INDEX ON {} {definition}",
            self.name
        ));
    }

    /// Leaves much to gain: at the table's end, all over it, or only in an index.
    pub fn bloat(&mut self, random: &mut Rng) {
        let name = self.name;
        let statement = match random.u8(..4) {
            0 => format!(
                "DELETE FROM {name} WHERE (ctid::text::point)[0] > pg_relation_size('{name}') / 8192 * 0.{}",
                random.u8(1..9)
            ),
            1 => format!("DELETE FROM {name} WHERE hashint4(id) % {} = 0", random.u8(2..9)),
            2 => format!("UPDATE {name} SET id = id WHERE id % {} = 0", random.u8(1..4)),
            _ => format!(
                "SELECT format('ALTER INDEX %s SET (fillfactor = 20)', indexrelid::regclass),
                        format('REINDEX INDEX %s', indexrelid::regclass),
                        format('ALTER INDEX %s RESET (fillfactor)', indexrelid::regclass)
                 FROM pg_index JOIN pg_class ON oid = indexrelid
                 WHERE indrelid = '{name}'::regclass AND relam IN (403, 405) ORDER BY oid \\gexec\nSELECT"
            ),
        };
        self.statements.push(statement);
    }

    pub fn new(random: &mut Rng, name: &'a str, ids: u32) -> Self {
        let fillfactor = pick(random, &[100, 100, 90, 65, 20]);
        let create = format!("CREATE TABLE {name} (id int) WITH (fillfactor = {fillfactor})");
        let mut table = Self {
            name,
            columns: Vec::new(),
            ids,
            statements: vec![create],
            taken: 0,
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

    pub fn add_indexes(&mut self, random: &mut Rng, count: usize) {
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

    pub fn insert(&self, after: impl Display, rows: u32) -> String {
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

    pub fn churn(&mut self, random: &mut Rng) {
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
