//! Names stay text in every output, whatever they hold.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use tests::{Cluster, newest};

use super::support::{commands, report, run_script, samples, with_page};

const TABLES: [&str; 9] = [
    "say \"hi\", it's",
    "back\\slash\\n",
    "two\nlines\r\ttab",
    "\u{1b}[2J\u{9b}red",
    "</script><script>alert(1)</script><b x='&amp;",
    "evil\u{202e}lqs\u{200f}\u{2028}",
    "=1+1",
    "x; DROP TABLE y; --  :z `id`",
    "größe 表",
];

const DATABASES: [&str; 6] = [
    "=1+1",
    "+a\\\"b",
    "-<script>\u{202e}",
    "@x\ny\u{1b}[2J",
    "\t=2",
    "'quoted",
];

fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Every table is bloated, and is in every one of the databases as well as in `postgres`.
fn cluster() -> &'static Cluster {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        let tables = TABLES.map(identifier).map(|name| {
            format!(
                "CREATE TABLE {name} AS SELECT generate_series(1, 4000) AS id;
                 DELETE FROM {name} WHERE id < 3900;"
            )
        });
        let databases = (DATABASES.map(identifier))
            .map(|name| format!("CREATE DATABASE {name} TEMPLATE postgres;"));
        let cluster = Cluster::new(newest());
        cluster.execute(&(tables.concat() + &databases.concat()));
        cluster
    });
    &CLUSTER
}

fn expected_pairs() -> BTreeSet<(String, String)> {
    let databases = DATABASES.into_iter().chain(["postgres"]);
    let pairs = databases.flat_map(|database| {
        TABLES.map(|table| (database.to_owned(), format!("public.{}", identifier(table))))
    });
    pairs.collect()
}

fn of_users(pairs: impl Iterator<Item = (String, String)>) -> BTreeSet<(String, String)> {
    pairs.filter(|pair| pair.1.starts_with("public.")).collect()
}

#[track_caller]
fn assert_inert(text: &str) {
    let is_active = |character: char| {
        (character.is_control() && character != '\n')
            || "\u{202e}\u{200f}\u{2028}".contains(character)
    };
    assert_eq!(text.lines().find(|line| line.contains(is_active)), None);
}

#[test]
fn programs_read_the_names_back_exactly() {
    let report = |format: &str| {
        cluster()
            .tools(&format!("report --all-databases --format {format}"))
            .text()
    };
    let rows = cluster().tools("report --all-databases").json();
    let pairs = rows.iter().map(|row| {
        ["database", "relation"]
            .map(|key| row[key].as_str().unwrap().to_owned())
            .into()
    });
    assert_eq!(of_users(pairs), expected_pairs());

    let pairs = samples(&report("prometheus"))
        .into_iter()
        .filter_map(|mut sample| {
            Some((
                sample.labels.remove("database")?,
                sample.labels.remove("relation")?,
            ))
        });
    assert_eq!(of_users(pairs), expected_pairs());

    for text in [
        report("csv"),
        cluster().tools("list --all-databases --format csv").text(),
    ] {
        let pairs = csv::Reader::from_reader(text.as_bytes())
            .into_records()
            .map(|record| {
                let record = record.unwrap();
                assert!(
                    !record[0].starts_with(['=', '+', '-', '@', '\t']),
                    "{record:?}"
                );
                let database = record[0].strip_prefix('\'').unwrap_or(&record[0]);
                (database.to_owned(), record[1].to_owned())
            });
        assert_eq!(of_users(pairs), expected_pairs());
    }
}

#[test]
fn no_name_drives_the_terminal_or_the_browser() {
    let everything = report(cluster(), "--top 63 --fail-over 1");
    let named = (report(cluster(), "").argument(format!("--dbname={}", DATABASES[2])))
        .arguments(TABLES[2..5].iter().map(|name| identifier(name)))
        .argument("\"absent<script>\u{1b}\"");
    for (tools, count) in [(everything, 63), (named, 3)] {
        let (outcome, page) = with_page(tools);
        assert_inert(&(outcome.stdout.clone() + &outcome.stderr + &page));
        assert_eq!(commands(&outcome.stdout).len(), count, "{outcome}");
        assert!(!outcome.stdout.contains("\nlines") && !outcome.stdout.contains("\ny"));
        for tag in ["<script", "</script"] {
            assert_eq!(page.matches(tag).count(), 1, "{tag}");
        }
        assert!(page.contains("alert(1)&lt;/script&gt;&lt;b x='&amp;amp;"));
    }
}

#[test]
fn the_sql_of_each_output_rebuilds_the_tables_that_it_names() {
    let tools = || report(cluster(), "-d postgres --top 9");
    let (outcome, page) = with_page(tools());
    let pasted = commands(&outcome.stdout);
    let rows = tools().json();
    assert_eq!(rows.len(), TABLES.len());
    for advice in rows.iter().map(|row| row["advice"].as_str().unwrap()) {
        assert!(pasted.iter().any(|line| line.contains(advice)), "{advice}");
        let escaped = advice
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;");
        assert!(
            page.contains(&format!("<code>{}</code>", escaped.replace('"', "&quot;"))),
            "{advice}"
        );
    }

    let sizes = cluster().copy().execute(&format!(
        "{}\nSELECT pg_relation_size(oid) FROM pg_class WHERE relnamespace = 'public'::regnamespace",
        pasted.join("\n")
    ));
    assert_eq!(sizes, "8192\n".repeat(TABLES.len()));
}

#[test]
fn the_script_rebuilds_those_tables_in_every_database_and_does_nothing_else() {
    let script = report(cluster(), "--format sql").text();
    assert_inert(&script);
    let copy = cluster().copy();
    run_script(&copy, &script);
    let rows = copy.tools("report").json();
    let sizes: Vec<_> = (rows.iter())
        .filter(|row| row["relation"].as_str().unwrap().starts_with("public."))
        .map(|row| row["size_bytes"].as_i64().unwrap())
        .collect();
    assert_eq!(sizes, vec![8192; expected_pairs().len()]);
}

#[test]
fn advice_has_the_exact_name_in_any_encoding_or_is_withheld() {
    // Each name is given as the database's own bytes.
    let bloated = |name: &str| {
        format!(
            "SELECT format('CREATE TABLE %1$s AS SELECT generate_series(1, 4000) AS id', {name}),
                    format('DELETE FROM %1$s WHERE id < 3900', {name}) \\gexec\n"
        )
    };
    let database = |name: &str, encoding: &str| {
        format!(
            "CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0;\n\\connect {name}\n\\encoding SQL_ASCII\n"
        )
    };
    let cluster = Cluster::new(newest());
    let script = [
        database("latin", "LATIN1"),
        bloated(r"E'caf\xe9'"),
        // What a client in LATIN1 would make of the first one's name in UTF-8.
        r"SELECT format('CREATE TABLE %I AS SELECT 1', E'caf\xc3\xa9') \gexec".to_owned() + "\n",
        database("japanese", "EUC_JP"),
        bloated(r"E'wave\xa1\xc1'"),
        database("raw", "SQL_ASCII"),
        bloated(r"E'caf\xe9'"),
        bloated(r"quote_ident('caf\xe9')"),
        bloated(r"E'gr\xc3\xb6sse'"),
        bloated(r"E'reordered\xe2\x80\xae'"),
        r"SELECT E'CREATE SCHEMA \xe9' \gexec".to_owned() + "\n",
        bloated(r"E'\xe9.inside'"),
        r"SELECT E'CREATE DATABASE copie_\xe9 ENCODING LATIN1 TEMPLATE latin' \gexec".to_owned(),
    ];
    cluster.execute(&script.concat());

    let outcome = report(&cluster, "--format sql").run();
    outcome.assert_code(0);
    for name in ["public.\"caf\u{FFFD}#", "wave", "reordered", "inside"] {
        outcome.assert_warning(&[name, "not advised", "exactly"]);
    }
    assert_eq!(outcome.stderr.lines().count(), 4, "{outcome}");
    assert_eq!(commands(&outcome.stdout).len(), 4, "{outcome}");

    run_script(&cluster, &outcome.stdout);
    let after = report(&cluster, "--format sql").run();
    assert_eq!(
        (commands(&after.stdout).len(), &after.stderr),
        (0, &outcome.stderr)
    );
}
