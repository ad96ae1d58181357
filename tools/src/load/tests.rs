//! Files read as rows, without a table to store them in.

use std::io::Cursor;

use clap::Parser;
use engine::value::Type;
use fastrand::Rng;

use formats::{CsvReader, LoadError};

use super::{LoadArguments, explain};

type Row = Vec<Option<String>>;

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    arguments: LoadArguments,
}

/// Each row's first line, and its values as `scan` would print them.
fn read(table: &str, flags: &str, file: &[u8]) -> Result<Vec<(u64, Row)>, LoadError> {
    let words = ["load", "t", "-"]
        .into_iter()
        .chain(flags.split_whitespace());
    let arguments = Command::parse_from(words).arguments;
    let (names, types): (Vec<&str>, Vec<Type>) = (table.split(", "))
        .map(|column| column.split_once(' ').unwrap())
        .map(|(name, type_name)| (name, type_name.parse::<Type>().unwrap()))
        .unzip();
    let columns = names.into_iter().zip(&types);
    let mut rows = CsvReader::open(Cursor::new(file.to_vec()), columns, &arguments.options())?;
    let mut found = Vec::new();
    let reprint = |(column, text): (usize, Option<&str>)| -> Result<_, (usize, String)> {
        let Some(text) = text else { return Ok(None) };
        let datum = types[column].parse(text.as_bytes());
        let datum = datum.map_err(|error| (column, error.to_string()))?;
        let mut printed = Vec::new();
        types[column].write_text(&datum, &mut printed).unwrap();
        Ok(Some(String::from_utf8(printed).unwrap()))
    };
    while rows.advance()? {
        let row = loop {
            let row: Result<Row, _> = rows.values().enumerate().map(reprint).collect();
            match row {
                Ok(row) => break row,
                Err((column, reason)) => rows.reconsider(column, reason)?,
            }
        };
        found.push((rows.line(), row));
    }
    Ok(found)
}

/// Expects rows written as `a|~ / b|c`, with `~` for NULL, or `!` and part of an error.
#[track_caller]
fn check(table: &str, flags: &str, file: impl AsRef<[u8]>, expected: &str) {
    let join = |(_, row): (u64, Row)| {
        let values: Vec<_> = row
            .iter()
            .map(|value| value.as_deref().unwrap_or("~"))
            .collect();
        values.join("|")
    };
    let outcome = read(table, flags, file.as_ref())
        .map(|rows| rows.into_iter().map(join).collect::<Vec<_>>().join(" / "))
        .map_err(|error| explain(&error));
    let is_right = match expected.strip_prefix('!') {
        Some(part) => outcome.as_ref().is_err_and(|error| error.contains(part)),
        None => outcome.as_deref() == Ok(expected),
    };
    let start = file.as_ref()[..file.as_ref().len().min(200)].escape_ascii();
    assert!(
        is_right,
        "{start} {flags}\n   found {outcome:?}\nexpected {expected}"
    );
}

const PAIR: &str = "id int4, full_name text";

#[test]
fn files_as_people_save_them_give_the_same_rows() {
    for file in [
        "id,full_name\n1,Zoë\n2,\n",
        "\u{feff}id,full_name\r\n1,Zoë\r\n2,\r\n,\r\n,\r\n",
        "id;full_name\r1;Zoë\r\r  \r2;",
        "Full Name\t ID \nZoë\t 1 \n\t2\n\n\n",
        "sep=:\nid:fullName\n1:Zoë\n2:\n",
        "\"Report\nof 2024\n\nID|FULL-NAME\n1|Zoë\n2|\n",
        "Exported,today\nid,export 7\n\"id\",\"full_name\"\n\"1\",\"Zoë\"\n\"2\",\n",
        "id, \"full_name\"\n1, \"Zoë\" \n2, \n",
        "id,full_name,\n1,Zoë,\n2,,\n",
    ] {
        check(PAIR, "", file, "1|Zoë / 2|~");
    }

    let file = "\u{feff}id,full_name\n1,Zoë\n";
    let little: Vec<u8> = file.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = file.encode_utf16().flat_map(u16::to_be_bytes).collect();
    check(PAIR, "", &little, "1|Zoë");
    check(PAIR, "", &big, "1|Zoë");
    check(PAIR, "", &little[..little.len() - 1], "!are not UTF-16LE");
    check(PAIR, "", &big[2..], "!pass --encoding utf-16le or utf-16be");
    check(PAIR, "--encoding utf-16be", &big[2..], "1|Zoë");
    let latin = b"id,full_name\n1,a\n2,Zo\xeb\n";
    check(
        PAIR,
        "",
        latin,
        "!line 3, column full_name: the bytes after \"2,Zo\" are not UTF-8",
    );
    check(PAIR, "--encoding latin1", latin, "1|a / 2|Zoë");
    check(
        PAIR,
        "",
        b"Titel \xfc\nid,full_name\n",
        "!line 1: the bytes after \"Titel \"",
    );
}

#[test]
fn faults_of_shape_are_named_and_flags_settle_them() {
    for (flags, file, expected) in [
        ("", " \n", "!the file is empty"),
        ("", "id,full_name", ""),
        ("", "1,a\n", "!line 1: \"1,a\" is not a header"),
        ("--delimiter :", "id:full_name\n1:a,b\n", "1|a,b"),
        (
            "",
            "id,ful_name\n",
            "!no column \"ful_name\" (did you mean full_name?)",
        ),
        (
            "",
            "id,full_name,age\n",
            "!no column \"age\"; to leave it out",
        ),
        (
            "--ignore-extra-columns",
            ",id,age,full_name\n0,1,9,a\n",
            "1|a",
        ),
        ("", ",id,full_name\n0,1,a\n", "!line 2: field 1 holds \"0\""),
        ("", "id\n1\n", "!lacks column full_name"),
        ("--allow-missing-columns", "id\n1\n", "1|~"),
        ("", "id,ID,full_name\n", "!names column id twice"),
        (
            "",
            "1,a\nid,full_name\n2,b\n",
            "!line 1: \"1,a\" looks like data",
        ),
        ("--header-line 2", "1,a\nid,full_name\n2,b\n", "2|b"),
        (
            "",
            "id,full_name\n1,a,\n",
            "!line 2: the header has 2 fields, but \"1,a,\" has 3",
        ),
        (
            "",
            "id,full_name\n1,\"a\nb\"\n2\n",
            "!line 4: the header has 2",
        ),
        (
            "",
            "full_name,id\n\"a\r\nb\",x\n",
            "!line 3, column id: cannot read \"x\" as integer",
        ),
        (
            "",
            "id,full_name\n1,\"a\n2,b\n",
            "!line 2, column full_name: the quote that opens",
        ),
        (
            "",
            "id,full_name\n1,\"a\n2,\"b\"\n",
            "!line 2, column full_name: the quoted value",
        ),
        ("", "id,full_name\n1,5\" disk\n", "1|5\" disk"),
        ("", "id,full_name\n,\n\"\",\"\"\n", "~|~ / ~|"),
        ("--null=", "id,full_name\n1,\"\"\n", "1|~"),
        ("--empty-rows skip", "id,full_name\n,\n", ""),
        ("--empty-rows null", "id;full_name\n;\n", "~|~"),
        ("", "id,full_name\nN/A,a\n", "!pass --null 'N/A'"),
        (
            "--null N/A",
            "id,full_name\n\"N/A\",N/A\n1,\"N/A\"\n",
            "~|~ / 1|N/A",
        ),
    ] {
        check(PAIR, flags, file, expected);
    }
    check("a text", "", "a\n\n \nx;y\n", "~ /   / x;y");
    check("a text, A text", "", "A,a\n1,2\n", "2|1");

    let long = format!("id,full_name\n1,\"{}\"\n", "x".repeat(3 << 20));
    check(
        PAIR,
        "--row-limit 2MB",
        &long,
        "!line 2, column full_name: the row is longer than 2.0 MiB",
    );
    assert!(read(PAIR, "--row-limit 4MB", long.as_bytes()).is_ok());
    check(
        PAIR,
        "",
        format!("id,full_name\n{}", ",".repeat(1 << 17)),
        "!far more fields",
    );
}

#[test]
fn values_are_read_in_their_one_meaning_or_refused() {
    let lines = include_str!("spellings.txt").lines();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let [type_name, flags, values, expected] = line.split('|').collect::<Vec<_>>()[..] else {
            panic!("malformed case: {line}");
        };
        let quote = |value: &str| format!("\"{}\"\n", value.replace('"', "\"\""));
        let file = "v\n".to_owned() + &values.split(" / ").map(quote).collect::<String>();
        check(&format!("v {type_name}"), flags, file, expected);
    }
}

#[test]
fn a_late_change_of_convention_is_refused() {
    let file = format!("n;d\n{}", "1,5;31/01/2024\n".repeat(100_000));
    let table = "n numeric, d date";
    check(table, "", file.clone() + "1.5;\n", "!line 100002, column n");
    check(table, "", file + ";01/31/2024\n", "!line 100002, column d");
}

#[test]
fn awkward_text_survives_every_edge_of_the_window() {
    const PIECES: [&str; 9] = ["a", " ", ",", "\"", "\n", "\r", "\r\n", "é", "😀"];
    for seed in 0..6 {
        let mut random = Rng::with_seed(seed);
        let line_end = ["\n", "\r\n", "\r"][seed as usize % 3];
        let mut file = format!("a,b{line_end}");
        let (mut expected, mut line) = (Vec::new(), 2);
        while file.len() < 4 << 20 {
            let row: Row = (0..2)
                .map(|_| {
                    let pieces = (0..random.usize(..4)).map(|_| PIECES[random.usize(..9)]);
                    Some(pieces.collect::<String>()).filter(|_| random.u8(..5) > 0)
                })
                .collect();
            let write = |value: &Option<String>| match value.as_deref() {
                Some(text) if text.is_empty() || text.contains([',', '"', '\n', '\r']) => {
                    format!("\"{}\"", text.replace('"', "\"\""))
                }
                text => text.unwrap_or_default().to_owned(),
            };
            let text = format!("{},{}{line_end}", write(&row[0]), write(&row[1]));
            expected.push((line, row));
            line += text.replace("\r\n", "\n").matches(['\n', '\r']).count() as u64;
            file += &text;
        }
        let found = read("a text, b text", "--empty-rows null", file.as_bytes()).unwrap();
        let difference = found
            .iter()
            .zip(&expected)
            .find(|(found, expected)| found != expected);
        assert_eq!(
            (difference, found.len()),
            (None, expected.len()),
            "seed {seed}"
        );
    }
}

#[test]
fn garbled_files_never_panic() {
    let table = "n numeric, i int4, t timestamp, d date, b bytea, l text[]";
    let good =
        "sep=;\nn;i;t;d;b;l\n(1.234,5);1 000;Jan 5th, 24 1:05 PM;31/01/2024;0x00;\"[\"\"é\"\"]\"\n";
    let letters: Vec<char> = "09.,:;-+/ \"\r\nTeé年\u{a0}\0".chars().collect();
    let mut random = Rng::with_seed(9);
    let mut loaded = 0;
    for _ in 0..3000 {
        let mut file: Vec<char> = good.chars().collect();
        for _ in 0..random.usize(1..4) {
            let position = random.usize(..file.len() - 1);
            let letter = random
                .bool()
                .then(|| letters[random.usize(..letters.len())]);
            file.splice(position..position + random.usize(..2), letter);
        }
        let file: String = file.into_iter().collect();
        loaded += usize::from(read(table, "--first-year 1950", file.as_bytes()).is_ok());
    }
    assert!((300..2700).contains(&loaded), "{loaded} loaded");
}
