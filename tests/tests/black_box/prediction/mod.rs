//! `report`'s figures: it predicts, a real server rebuilds, and the two are compared.

mod advice;
mod cases;
mod causes;
mod embedded;
mod estimates;
mod holders;
mod promises;
mod random;
mod tables;

use std::collections::BTreeMap;

use tests::{Client, Cluster, PAGE_SIZE, Row};

/// Every relation that a user made, with its TOAST table and that one's index.
const SIZES: &str = "
    SELECT quote_ident(nspname) || '.' || quote_ident(relname) AS relation, pg_relation_size(c.oid) AS bytes
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE c.oid >= 16384 AND relkind IN ('r', 't', 'm', 'i')";

/// Makes every `rebuilt_bytes` that of a `VACUUM FULL`.
const WITHOUT_ADVICE: &str = "-d postgres --min-gain 1TB";

fn sizes(client: &Client<'_>) -> BTreeMap<String, i64> {
    let entry = |row: &Row| (text(row, "relation").to_owned(), number(row, "bytes"));
    client.rows(SIZES).iter().map(entry).collect()
}

#[track_caller]
fn text<'a>(row: &'a Row, field: &str) -> &'a str {
    row[field]
        .as_str()
        .unwrap_or_else(|| panic!("no {field} in {row:?}"))
}

#[track_caller]
fn number(row: &Row, field: &str) -> i64 {
    row[field]
        .as_i64()
        .unwrap_or_else(|| panic!("no {field} in {row:?}"))
}

/// The report's objects, by relation.
#[track_caller]
fn by_name(rows: Vec<Row>) -> BTreeMap<String, Row> {
    (rows.into_iter())
        .map(|row| (text(&row, "relation").to_owned(), row))
        .collect()
}

/// Why a prediction is too far from `actual`: by more than a page and 1%, or what its kind may be off by.
fn miss(row: &Row, actual: i64) -> Option<String> {
    let percent = match text(row, "access_method") {
        "heap" | "btree" => 1,
        "hash" | "bloom" | "gin" | "brin" => 10,
        "gist" | "spgist" => 25,
        _ => return (!row["rebuilt_bytes"].is_null()).then(|| format!("{row:?} is predicted")),
    };
    let page = PAGE_SIZE as i64;
    let (name, now, predicted) = (
        text(row, "relation"),
        number(row, "size_bytes"),
        number(row, "rebuilt_bytes"),
    );
    assert_eq!(number(row, "reclaimable_bytes"), now - predicted);
    let outcome = format!(
        "{name} ({}): {} pages, predicted {}, rebuilt {}",
        text(row, "access_method"),
        now / page,
        predicted / page,
        actual / page
    );
    println!("{outcome}");
    ((predicted - actual).abs() > page.max(actual * percent / 100)).then_some(outcome)
}

/// Compares the report on a stopped cluster with what `VACUUM FULL` makes of a copy, and returns it.
#[track_caller]
fn assert_predicts(cluster: &Cluster) -> BTreeMap<String, Row> {
    let outcome = cluster
        .tools(&format!("report {WITHOUT_ADVICE} --format json"))
        .run();
    let is_omission = |line: &str| line.starts_with("warning: Not predicted");
    assert!(
        outcome.code == 0 && outcome.stderr.lines().all(is_omission),
        "{outcome}"
    );
    let report = by_name(outcome.rows());
    let copy = cluster.copy();
    let server = copy.start();
    let client = server.client();
    let before = sizes(&client);
    client.execute(
        "SELECT 'VACUUM FULL ' || oid::regclass FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'm') \\gexec",
    );
    let after = sizes(&client);
    assert!(!before.is_empty());
    let misses: Vec<String> = (before.iter())
        .filter_map(|(name, &size)| {
            assert_eq!(number(&report[name], "size_bytes"), size, "{name}");
            miss(&report[name], after.get(name).copied().unwrap_or(0))
        })
        .collect();
    assert!(
        misses.is_empty(),
        "on {}:\n{}",
        cluster.installation(),
        misses.join("\n")
    );
    report
}
