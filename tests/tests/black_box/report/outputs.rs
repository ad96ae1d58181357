//! The outputs for programs: JSON, CSV, Prometheus and the exit code.

use std::collections::BTreeMap;

use serde_json::Value;
use tests::{Millrace, Row};

use super::support::{only, report, row_of, samples, sum, survey, warehouse};

const CAUSES: [&str; 8] = [
    "live", "header", "padding", "reserved", "dropped", "dead", "free", "tail",
];

#[test]
fn json_has_every_table_and_index_with_the_servers_size_and_owner() {
    let rows = survey("--format json").rows();
    let expected = warehouse().copy().start().client().rows(
        "SELECT format('%I.%I', nspname, class.relname) AS relation, pg_relation_size(class.oid) AS size_bytes,
                (pg_identify_object('pg_class'::regclass,
                    coalesce(owner.oid, indrelid, class.oid), 0)).identity AS table
         FROM pg_class class JOIN pg_namespace space ON space.oid = class.relnamespace
         LEFT JOIN pg_index ON indexrelid = class.oid
         LEFT JOIN pg_class owner ON owner.reltoastrelid = coalesce(indrelid, class.oid)
         WHERE class.relkind IN ('r', 't', 'i')",
    );
    assert_eq!(rows.len(), expected.len());
    for expected in &expected {
        let row = row_of(&rows, expected["relation"].as_str().unwrap());
        assert!(
            expected.iter().all(|(key, value)| &row[key] == value),
            "{row:?} {expected:?}"
        );
        if row["kind"] != "index" {
            let causes = CAUSES.map(|cause| sum([row], &format!("{cause}_bytes")));
            assert_eq!(row["size_bytes"], causes.iter().sum::<i64>(), "{row:?}");
        }
    }

    let contract = "database relation kind table size_bytes rebuilt_bytes reclaimable_bytes advice";
    assert!(rows[0].keys().take(8).eq(contract.split(' ')));
    assert_eq!(rows[0]["advice"], "VACUUM FULL public.bloated;");
    assert_eq!(rows[0]["consistent"], true);
    assert!(sum([row_of(&rows, "public.grown")], "reclaimable_bytes") < 0);
    for column in ["rebuilt_bytes", "reclaimable_bytes", "advice", "live_bytes"] {
        assert_eq!(row_of(&rows, "public.tagged_exotic")[column], Value::Null);
    }
}

#[test]
fn csv_holds_what_json_does() {
    let text = survey("--format csv").stdout;
    let records: Vec<BTreeMap<String, String>> = csv::Reader::from_reader(text.as_bytes())
        .deserialize()
        .map(Result::unwrap)
        .collect();
    let spell = |mut row: Row| {
        row.remove("consistent");
        let fields = row.into_iter().map(|(name, value)| match value {
            Value::Null => (name, String::new()),
            Value::String(text) => (name, text),
            number => (name, number.to_string()),
        });
        fields.collect::<BTreeMap<_, _>>()
    };
    let rows = survey("--format json").rows();
    assert!(rows.into_iter().map(spell).eq(records));
}

#[test]
fn prometheus_holds_what_json_does() {
    let rows = survey("--format json").rows();
    let samples = samples(&survey("--format prometheus").stdout);
    let mut seen = 0;
    for sample in &samples {
        let Some(column) = sample.metric.strip_prefix("millrace_relation_") else {
            continue;
        };
        let row = row_of(&rows, &sample.labels["relation"]);
        let cause = sample.labels.get("cause");
        let column = cause.map_or(column.to_owned(), |cause| format!("{cause}_bytes"));
        assert_eq!(row[&column], sample.value, "{sample:?}");
        for label in ["database", "kind", "table"] {
            assert_eq!(row[label], sample.labels[label]);
        }
        seen += 1;
    }
    let figures =
        (rows.iter().flatten()).filter(|(name, value)| value.is_i64() && *name != "spare_bytes");
    assert_eq!(seen, figures.count());
    assert_eq!(only(&samples, "millrace_report_consistent"), 1);
    assert_eq!(only(&samples, "millrace_report_failures"), 0);
}

#[test]
fn top_keeps_whole_tables_and_the_totals_of_all() {
    let all = survey("--format json").rows();
    let top = survey("--top 3 --format json").rows();
    // A table with an index, TOAST and its index; one with an index; and five partitions.
    assert_eq!(top, all[..4 + 2 + 5]);

    let samples = samples(&survey("--top 3 --format prometheus").stdout);
    let sizes = (samples.iter()).filter(|one| one.metric == "millrace_relation_size_bytes");
    assert_eq!(sizes.count(), top.len());
    for column in ["size_bytes", "reclaimable_bytes"] {
        let total = only(&samples, &format!("millrace_database_{column}"));
        assert_eq!(total, sum(&all, column));
    }
}

#[test]
fn fail_over_judges_the_total_and_each_table_worth_acting_on() {
    let share = |names: &str| {
        let rows = report(warehouse(), names).json();
        100.0 * sum(&rows, "reclaimable_bytes") as f64 / sum(&rows, "size_bytes") as f64
    };
    let run = |names: &str, limit: f64| {
        let command = format!("{names} --top 1 --format json --fail-over {limit}");
        let outcome = report(warehouse(), &command).run();
        assert!(!outcome.rows().is_empty());
        outcome
    };
    let names = "bloated parted tidy";
    let (total, bloated, parted) = (share(names), share("bloated"), share("parted"));
    assert!(
        total < parted && parted < bloated,
        "{total} {parted} {bloated}"
    );

    run(names, bloated + 0.01).assert_quiet_success();
    run(names, bloated - 0.01).assert_error(4, &["public.bloated", "--fail-over"]);
    assert_eq!(run(names, total + 0.01).assert_code(4).errors().len(), 2);
    let outcome = run(names, total - 0.01);
    outcome
        .assert_message(&["total"])
        .assert_message(&["public.parted"]);
    run("tidy grown", 0.0).assert_quiet_success();
    run("", 1.0).assert_code(4).assert_message(&["more tables"]);
    run("bloated absent", 1.0)
        .assert_code(1)
        .assert_message(&["--fail-over"]);
}

#[test]
fn wrong_arguments_exit_with_2() {
    for (arguments, culprit) in [
        ("report --fail-over 101", "0 to 100"),
        ("report --fail-over -1", "0 to 100"),
        ("report --fail-over NaN", "0 to 100"),
        ("report --fail-over lots", "0 to 100"),
        ("report --top 0", "--top"),
        ("report tidy --all-databases", "--all-databases"),
        ("report --min-gain -1", "--min-gain"),
        ("report --min-gain lots", "--min-gain"),
        ("report --min-gain 0parsecs", "units"),
        ("check --format sql", "sql is for report"),
        ("list --format prometheus", "prometheus"),
        ("scan tidy --format prometheus", "prometheus"),
    ] {
        let outcome = warehouse().tools(arguments).run();
        outcome.assert_code(2).assert_message(&[culprit]);
        assert!(outcome.stdout.is_empty(), "{outcome}");
    }

    let database = Millrace::init();
    let create = database.tools("create-table orders --format prometheus");
    create
        .argument("id int4")
        .run()
        .assert_error(2, &["report"]);
    (database.tools("report --format sql").run()).assert_error(2, &["sql", "Millrace database"]);
    assert_eq!(database.tools("list").json(), []);
}
