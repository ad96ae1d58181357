//! The three output formats, and a reader that goes away.

use std::io;
use std::os::unix::process::ExitStatusExt;

use rustix::process::Signal;
use serde_json::Value;
use tests::{Fixture, Function, newest};

use crate::support::{shop, shop_report};

#[test]
fn json_has_the_servers_columns_in_the_servers_order() {
    let fixture = Fixture::hard(newest());
    for function in Function::ALL {
        let ours = fixture
            .cluster
            .tools(function.command())
            .argument("--all")
            .json();
        let expected = fixture.answers.reports(function);
        assert!(ours[0].keys().eq(expected[0].keys()), "{:?}", ours[0]);
    }
}

#[test]
fn json_has_plain_integers_and_nan_as_a_string() {
    let report = &shop().cluster.tools("pgstatindex nothing_pkey").json()[0];
    assert!(
        report["index_size"].is_u64() && report["leaf_pages"].is_u64(),
        "{report:?}"
    );
    assert_eq!(report["avg_leaf_density"], "NaN");
}

#[test]
fn json_without_results_is_an_empty_array() {
    assert_eq!(shop().cluster.tools("pgstatginindex --all").json(), []);
}

#[test]
fn csv_holds_the_same_values_as_json() {
    let cluster = &Fixture::hard(newest()).cluster;
    for command in ["list", "pgstattuple-approx --all", "pgstatindex --all"] {
        let objects = cluster.tools(command).json();
        let text = cluster.tools(command).arguments(["--format", "csv"]).text();
        let mut reader = csv::Reader::from_reader(text.as_bytes());

        let header = reader.headers().unwrap().clone();
        let is_column = |name: &&str| *name != "consistent";
        let names = objects[0].keys().map(String::as_str);
        assert!(
            header.iter().filter(is_column).eq(names.filter(is_column)),
            "{header:?}"
        );

        let records: Vec<_> = reader.records().map(Result::unwrap).collect();
        assert_eq!(records.len(), objects.len());
        for (record, object) in records.iter().zip(&objects) {
            for (name, field) in header.iter().zip(record) {
                assert!(
                    spells(field, &object[name]),
                    "{name} is {field} for {object:?}"
                );
            }
        }
    }
}

fn spells(field: &str, value: &Value) -> bool {
    match value {
        Value::Null => field.is_empty(),
        Value::String(text) => field == text,
        Value::Number(number) => field.parse().ok() == number.as_f64(),
        other => field.parse::<Value>().is_ok_and(|parsed| &parsed == other),
    }
}

#[test]
fn the_default_is_a_table_with_every_column() {
    let text = shop().cluster.tools("pgstattuple orders").text();
    assert_eq!(
        text,
        shop()
            .cluster
            .tools("pgstattuple orders --format table")
            .text()
    );

    let report = shop_report("orders");
    let names = report.keys().filter(|name| *name != "consistent").cloned();
    let values = [
        "public.orders".to_owned(),
        report["tuple_percent"].to_string(),
    ];
    for expected in names.chain(values) {
        assert!(text.contains(&expected), "no {expected} in:\n{text}");
    }
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    for format in ["table", "json", "csv"] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let tools = shop()
            .cluster
            .tools("pgstattuple --all")
            .arguments(["--format", format]);
        let output = tools.into_command().stdout(writer).output().unwrap();

        let status = output.status;
        assert!(
            status.success() || status.signal() == Some(Signal::PIPE.as_raw()),
            "{status}"
        );
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{format}");
    }
}

/// Unlike a closed pipe, this loses output that somebody wanted.
#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let full = std::fs::File::options()
        .write(true)
        .open("/dev/full")
        .unwrap();
    let output = shop()
        .cluster
        .tools("list")
        .into_command()
        .stdout(full)
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(output.stderr.starts_with(b"error: "));
}
