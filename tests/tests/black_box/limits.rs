//! The limits in `docs/limits.md`: what just fits is taken, and what does not is refused by name.

use std::io::Write;
use std::process::Stdio;

use tests::{Cluster, Millrace, Outcome, Table, newest};

/// A database with an empty table `t`.
fn database(columns: &str) -> Millrace {
    Millrace::with_table(&Table::new("t", columns.to_owned().leak()))
}

/// `count` items, with commas between.
fn list(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<String>>().join(",")
}

fn nested(open: &str, depth: usize, close: &str) -> String {
    format!("{}1{}", open.repeat(depth), close.repeat(depth))
}

/// A refusal must not repeat a huge input.
#[track_caller]
fn assert_refused(outcome: Outcome, words: &[&str]) {
    outcome.assert_error(1, words);
    assert!(outcome.stderr.len() < 1000, "{outcome}");
}

#[test]
fn columns() {
    let database = Millrace::init();
    let create_table = |count| {
        let columns = list(count, |column| format!("c{column} int4"));
        database.tools("create-table t").argument(columns).run()
    };
    assert_refused(create_table(2000), &["at most 1600 columns"]);
    assert_refused(create_table(1601), &["at most 1600 columns"]);
    create_table(1600).assert_quiet_success();

    let create_index = |count| {
        let columns = list(count, |column| format!("c{column}"));
        (database.tools(&format!("create-index i --on t --columns {columns}"))).run()
    };
    assert_refused(create_index(33), &["at most 32 columns"]);
    create_index(32).assert_quiet_success();
}

#[test]
fn names() {
    let database = database("id int4");
    let create = |name: &str, column: &str| {
        let arguments = [name.to_owned(), format!("{column} int4")];
        database.tools("create-table").arguments(arguments).run()
    };
    let longest = "n".repeat(63);
    create(&longest, &longest).assert_quiet_success();
    for length in [64, 100_000] {
        let name = "m".repeat(length);
        assert_refused(create(&name, "id"), &["63 bytes"]);
        assert_refused(create("u", &name), &["63 bytes"]);
        assert_refused(
            database.tools("scan").argument(&name).run(),
            &["no relation"],
        );
        let scan = database.tools("scan t --columns").argument(&name);
        assert_refused(scan.run(), &["no column"]);
    }
}

/// Comparing such a name with each column, letter by letter, would take hours.
#[test]
fn a_huge_name_is_not_searched_for_typing_mistakes() {
    let name = |column: usize| format!("c{column:062}");
    let database = database(&list(1600, |column| format!("{} bool", name(column))));
    let huge = "x".repeat(130_000);
    let scan = database.tools("scan t --columns").argument(&huge);
    assert_refused(scan.run(), &["no column"]);
    let header = format!("{},{}\n", name(0), huge.repeat(7));
    (database.try_load("t", &header)).assert_error(1, &["no column"]);
}

#[test]
fn rows_and_keys() {
    let load_row = |columns| {
        let database = database(&list(columns, |column| format!("c{column} int8")));
        let header = list(columns, |column| format!("c{column}"));
        database.try_load(
            "t",
            &format!("{header}\n{}\n", list(columns, |_| "1".into())),
        )
    };
    // After a header of 24 bytes.
    load_row(1017).assert_quiet_success();
    assert_refused(load_row(1018), &["line 2", "too large", "8168", "8160"]);

    for (method, columns, longest) in [("btree", "a text", 2692), ("gin", "a text[]", 2700)] {
        let database = database(columns);
        (database.tools(&format!(
            "create-index i --on t --using {method} --columns a"
        )))
        .text();
        let load_key = |length| match method {
            "gin" => database.try_load("t", &format!("a\n{{{}}}\n", "k".repeat(length))),
            _ => database.try_load("t", &format!("a\n{}\n", "k".repeat(length))),
        };
        load_key(longest).assert_quiet_success();
        for length in [longest + 1, 1 << 20] {
            assert_refused(load_key(length), &["line 2", "too large", "key"]);
        }
    }
}

#[test]
fn a_value_of_a_gigabyte() {
    let scratch = database("a bytea");
    let database = engine::Database::open(scratch.path(), Default::default()).unwrap();
    let transaction = database.begin_write().unwrap();
    // Zeros that are never touched take no memory.
    let bytes: Vec<u8> = vec![0; (1 << 30) - 4];
    let error = transaction
        .table("t")
        .unwrap()
        .insert(&[&bytes])
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "column a: the value is larger than a gigabyte"
    );
}

#[test]
fn digits_and_dimensions() {
    let database = database("n numeric, a int4[], s text[]");
    let load = |column: &str, value: &str| {
        let file = tests::temporary_file(&format!("{column}\n\"{value}\"\n"));
        let command = database.tools("load --allow-missing-columns t");
        command.argument(file.path()).run()
    };
    let filter = |column: &str, value: &str| {
        let condition = format!("{column} = {value}");
        database
            .tools("scan t --count --where")
            .argument(condition)
            .run()
    };
    let (digits, dimensions) = (["131072", "16383"].as_slice(), ["6 dimensions"].as_slice());
    for run in [&load as &dyn Fn(&str, &str) -> Outcome, &filter] {
        for number in ["9e131071", "1e-16383"] {
            run("n", number).assert_quiet_success();
        }
        for number in [
            "1e131072",
            "1e-16384",
            "1e2147483647",
            "1e99999999999999999999",
        ] {
            assert_refused(run("n", number), digits);
        }
        run("a", &nested("{", 6, "}")).assert_quiet_success();
        assert_refused(run("a", &nested("{", 7, "}")), dimensions);
        assert_refused(run("a", &"{".repeat(100_000)), dimensions);
    }
    for column in ["a", "s"] {
        assert_refused(load(column, &nested("[", 100_000, "]")), dimensions);
    }
}

#[test]
fn nesting_of_jsonb() {
    let cluster = Cluster::new(newest());
    let (deepest, stored) = (nested("[", 200, "]"), nested("[", 5000, "]"));
    cluster.execute(&format!(
        "CREATE TABLE t (j jsonb); INSERT INTO t VALUES ('{deepest}'), ('{stored}')"
    ));
    assert!(cluster.tools("scan t").text() == format!("j\n{deepest}\n{stored}\n"));

    let filter = |value: &str| {
        cluster
            .tools("scan t")
            .argument(format!("--where=j = {value}"))
    };
    assert_eq!(filter(&deepest).text(), format!("j\n{deepest}\n"));
    for value in [
        nested("[", 201, "]"),
        "[".repeat(100_000),
        "{\"a\":".repeat(20_000),
    ] {
        assert_refused(filter(&value).run(), &["200 levels"]);
    }
}

/// Each file goes on for ever, so `load` can end only by giving up.
#[test]
fn endless_rows_and_headers() {
    const MEGABYTE: usize = 1 << 20;
    let database = database("id int4, note text");
    for (flags, start, rest, megabytes, words) in [
        (
            "",
            "id,note\n1,\"",
            "a",
            256,
            &["line 2", "256", "quote", "--row-limit"][..],
        ),
        (
            "--row-limit 3MB",
            "id,note\n1,",
            "a",
            3,
            &["line 2", "3.0", "--row-limit"],
        ),
        (
            "--row-limit 3MB",
            "id,note\n1,\"",
            "\n",
            3,
            &["line 2", "quote"],
        ),
        ("", "id,note\n1", ",", 1, &["line 2", "fields"]),
        (
            "",
            "id,note",
            "e",
            1,
            &["line 1", "header", "first megabyte"],
        ),
        ("", "\"id", "\n", 1, &["line 1", "header", "first megabyte"]),
        ("", "", "\0", 1, &["line 1", "NUL"]),
    ] {
        let mut command = database.tools(&format!("load {flags} t -")).into_command();
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let (mut input, piece) = (child.stdin.take().unwrap(), rest.repeat(MEGABYTE));
        input.write_all(start.as_bytes()).unwrap();
        let taken = (0..megabytes + 2).take_while(|_| input.write_all(piece.as_bytes()).is_ok());
        assert!(
            taken.count() <= megabytes,
            "{start:?} was read past its limit"
        );

        let output = child.wait_with_output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1), "{message}");
        assert!(
            words.iter().all(|word| message.contains(word)),
            "{start:?}: {message}"
        );
    }
}
