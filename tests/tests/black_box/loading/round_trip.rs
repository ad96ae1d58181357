//! What `scan` prints, `load` reads back unchanged.

use super::{database, load, scan};

/// Awkward values of every type, as `scan` prints them before any quoting.
const VALUES: [(&str, &[&str]); 13] = [
    ("bool", &["t", "f"]),
    ("int2", &["-32768", "32767"]),
    ("int4", &["-2147483648", "0", "45322"]),
    ("int8", &["-9223372036854775808", "9223372036854775807"]),
    (
        "float4",
        &["1.234", "-0", "1e-45", "3.4028235e+38", "NaN", "-Infinity"],
    ),
    (
        "float8",
        &["123.456", "5e-324", "9.999999999999999e+22", "Infinity"],
    ),
    (
        "numeric",
        &[
            "1.000",
            "0.00",
            "-123456789012345678901234567890.123",
            "NaN",
            "-Infinity",
        ],
    ),
    (
        "text",
        &[
            "",
            " ",
            " a ",
            "NULL",
            "\\N",
            "\\.",
            "a,b",
            "a;b\tc",
            "\"",
            "\"\"a",
            "\n",
            "\r",
            "a\r\nb\n\n",
            "\u{feff}é😀",
            "sep=;",
            "c0",
            "{}",
        ],
    ),
    ("bytea", &["\\x", "\\x00ff0a0d22"]),
    (
        "date",
        &[
            "2024-01-02",
            "0001-01-01",
            "4714-11-24 BC",
            "5874897-12-31",
            "-infinity",
        ],
    ),
    (
        "timestamp",
        &[
            "2024-01-02 00:00:00.000001",
            "0044-03-15 12:00:00 BC",
            "294276-12-31 23:59:59.999999",
            "infinity",
        ],
    ),
    (
        "timestamptz",
        &[
            "2024-01-02 03:04:05+00",
            "0044-03-15 12:00:00.5+00 BC",
            "12345-01-01 00:00:00+00",
        ],
    ),
    (
        "uuid",
        &[
            "00000000-0000-0000-0000-000000000000",
            "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
        ],
    ),
];

/// Each scalar type with its values, and its array type with arrays of them.
fn columns() -> Vec<(String, Vec<String>)> {
    let element = |value: &&str| {
        let is_special = |letter| " \t\r\n,\"\\{}".contains(letter);
        match value.is_empty() || *value == "NULL" || value.contains(is_special) {
            true => format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"")),
            false => value.to_string(),
        }
    };
    let with_arrays = |(name, values): (&str, &[&str])| {
        let list = values.iter().map(element).collect::<Vec<_>>().join(",");
        let arrays = vec![
            "{}".to_owned(),
            format!("{{{list}}}"),
            format!("{{{{NULL,{list}}},{{{list},NULL}}}}"),
            format!("[0:{}]={{{list},NULL}}", values.len()),
        ];
        [
            (
                name.to_owned(),
                values.iter().map(|value| value.to_string()).collect(),
            ),
            (format!("{name}[]"), arrays),
        ]
    };
    VALUES.into_iter().flat_map(with_arrays).collect()
}

/// Loads a table of these columns, padded with NULLs and ending in a row of nothing else.
fn check(columns: &[(String, Vec<String>)]) {
    let names: Vec<String> = (0..columns.len())
        .map(|index| format!("c{index}"))
        .collect();
    let quote = |value: &String| {
        let ends_copy = columns.len() == 1 && value == "\\.";
        match value.is_empty() || ends_copy || value.contains([',', '"', '\n', '\r']) {
            true => format!("\"{}\"", value.replace('"', "\"\"")),
            false => value.clone(),
        }
    };
    let mut file = names.join(",") + "\n";
    for row in 0..=columns
        .iter()
        .map(|(_, values)| values.len())
        .max()
        .unwrap()
    {
        let fields = columns
            .iter()
            .map(|(_, values)| values.get(row).map(quote).unwrap_or_default());
        file += &(fields.collect::<Vec<_>>().join(",") + "\n");
    }

    let definitions: Vec<String> = (names.iter().zip(columns))
        .map(|(name, (type_name, _))| format!("{name} {type_name}"))
        .collect();
    let database = database(definitions.join(", ").leak());
    load(&database, "", &file).assert_quiet_success();
    let scanned = scan(&database);
    assert_eq!(scanned, file);

    load(&database, "", &scanned).assert_quiet_success();
    assert_eq!(
        scan(&database),
        scanned.clone() + scanned.split_once('\n').unwrap().1
    );
}

#[test]
fn awkward_values_of_every_type_survive_together_and_alone() {
    let columns = columns();
    check(&columns);
    columns.chunks(1).for_each(check);
}

#[test]
fn values_of_many_megabytes_survive() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..3 << 20).map(|_| random.alphanumeric()).collect();
    let repeats = "a \"\"line\"\"\r\n".repeat(500_000);
    let file = format!("id,body\n1,{noise}\n2,\"{repeats}\"\n3,\n");
    let database = database("id int4, body text");
    load(&database, "", &file).assert_quiet_success();
    assert!(scan(&database) == file);
}
