//! Every column type and its array: stored, ordered and hashed as the server does it.

use tests::{Index, Mirror, Table};

/// A column, an expression for its ordinary values in row `g`, and its extreme values.
type Values = (&'static str, &'static str, &'static [&'static str]);

const VALUES: [Values; 13] = [
    ("bool", "g % 3 = 0", &["t", "f"]),
    ("int2", "g * 31 % 500 - 250", &["-32768", "32767"]),
    ("int4", "hashint4(g / 2)", &["-2147483648", "2147483647"]),
    (
        "int8",
        "hashint8extended(g / 2, 0)",
        &["-9223372036854775808", "9223372036854775807", "-1"],
    ),
    (
        "float4",
        "(g - 300) / 7.0",
        &["NaN", "Infinity", "-Infinity", "0", "-0", "1e-45"],
    ),
    (
        "float8",
        "(g - 300) / 7.0",
        &["NaN", "Infinity", "-Infinity", "0", "-0", "1.5e308"],
    ),
    (
        "numeric",
        "round((g / 2 - 150) * 1234.5678, g % 7)",
        &[
            "NaN",
            "Infinity",
            "-Infinity",
            "0",
            "0.000",
            "1e300",
            "-1e-100",
            "10000",
            "1e4",
        ],
    ),
    (
        "text",
        "repeat(left(md5(g::text), 1 + g % 9), g % 25)",
        &[
            "",
            " ",
            "Zürich",
            "日本語",
            "a,\"b\"",
            "it''s",
            "NULL",
            "{x}",
            "back\\slash",
        ],
    ),
    (
        "bytea",
        "substr(sha256(int4send(g)), 1, g % 32)",
        &["\\x", "\\x00", "\\xff00"],
    ),
    (
        "date",
        "date '2000-01-01' + (g - 300) * 41",
        &["infinity", "-infinity", "0044-03-15 BC"],
    ),
    (
        "timestamp",
        "timestamp '2000-01-01' + (g - 300) * interval '977 hours 0.000123 seconds'",
        &["infinity", "-infinity", "0001-01-01 00:00:00"],
    ),
    (
        "timestamptz",
        "timestamptz '2000-01-01' + (g - 300) * interval '977 hours 0.5 seconds'",
        &["infinity", "-infinity", "2024-02-29 23:30:00-08"],
    ),
    (
        "uuid",
        "md5(g::text)",
        &["00000000-0000-0000-0000-000000000000"],
    ),
];

/// Has a column for each type, named like `one_int4`, or for each type's array, like `many_int4`.
fn table(prefix: &str, brackets: &str) -> Table {
    let columns = VALUES.map(|(name, ..)| format!("{prefix}_{name} {name}{brackets}"));
    Table::new("typed", format!("id int4, {}", columns.join(", ")).leak())
}

/// A type's value in row `g`: sometimes NULL, sometimes extreme.
fn value((name, ordinary, extremes): Values) -> String {
    format!(
        "CASE WHEN hashtext('{name}' || g) % 8 = 0 THEN NULL
              WHEN g % 5 = 0 THEN (ARRAY['{}'])[1 + g / 5 % {}]::{name}
              ELSE ({ordinary})::{name} END",
        extremes.join("', '"),
        extremes.len()
    )
}

/// Half of the rows meet the indexes' builds, and half their inserts.
fn assert_accepted(table: Table, values: &[String], indexes: impl Iterator<Item = Index>) {
    let rows = |first: u32, last: u32| {
        format!(
            "SELECT g, {} FROM generate_series({first}, {last}) g",
            values.join(", ")
        )
    };
    let mut mirror = Mirror::new(table);
    mirror.load(&rows(1, 400));
    for index in indexes {
        mirror.create_index(index);
    }
    mirror.load(&rows(401, 800));
    mirror.update(&["id='0'"], &["id > 100", "id <= 150"]);
    mirror.delete(&["id > 350", "id <= 450"]);
    mirror.assert_postgres_accepts();
}

#[test]
fn every_type_under_btree_and_hash_indexes() {
    let indexes = VALUES.iter().flat_map(|(name, ..)| {
        let column = &*format!("one_{name}").leak();
        [Index::btree(column), Index::hash(column)]
    });
    // Alignment changes from each column to the next.
    let mixed = Index::btree("one_bool,one_float8,one_text,one_int2,one_uuid,id");
    assert_accepted(table("one", ""), &VALUES.map(value), indexes.chain([mixed]));
}

#[test]
fn every_array_under_a_gin_index_and_some_as_whole_keys() {
    let arrays = VALUES.map(|values| {
        let element = value(values);
        format!(
            "CASE WHEN g % 13 = 0 THEN NULL
                  WHEN g % 17 = 0 THEN ARRAY[[{element}], [{element}]]
                  ELSE ARRAY(SELECT {element} FROM generate_series(g, g + g % 4 - 1) g) END"
        )
    });
    let indexes = VALUES
        .iter()
        .map(|(name, ..)| Index::gin(format!("many_{name}").leak()));
    let whole = ["many_int4", "many_text", "many_numeric"]
        .map(|column| [Index::btree(column), Index::hash(column)]);
    assert_accepted(table("many", "[]"), &arrays, indexes.chain(whole.concat()));
}

#[test]
fn update_takes_a_value_of_every_type() {
    let mirror = Mirror::new(table("one", ""));
    mirror.load("SELECT generate_series(0, 8)");
    for row in 0..9 {
        let assignments = VALUES
            .map(|(name, _, extremes)| format!("one_{name}='{}'", extremes[row % extremes.len()]));
        mirror.update(
            &assignments.each_ref().map(String::as_str),
            &[&format!("id = {row}")],
        );
    }
    mirror.assert_postgres_accepts();
}
