//! How the pages are read never changes the answer.

use std::sync::LazyLock;

use tests::{Cluster, Fixture, Function, assert_same_rows, io_methods, newest};

/// Relations of thousands of blocks, which several jobs can share and a small pool cannot hold.
const SCRIPT: &str = "
    CREATE EXTENSION pgstattuple;
    CREATE EXTENSION bloom;
    CREATE TABLE events (id int, body text) WITH (fillfactor = 25);
    INSERT INTO events SELECT g, repeat(md5(g::text), 3) FROM generate_series(1, 70000) g;
    CREATE INDEX events_btree ON events (body) WITH (fillfactor = 30);
    CREATE INDEX events_hash ON events USING hash (id) WITH (fillfactor = 10);
    CREATE INDEX events_bloom ON events USING bloom (id) WITH (length = 2048);
    DELETE FROM events WHERE id % 5 = 0 OR id BETWEEN 20000 AND 30000;
    VACUUM events;
    DELETE FROM events WHERE id % 37 = 0;
";

static EVENTS: LazyLock<Fixture> = LazyLock::new(|| Fixture::build(Cluster::new(newest()), SCRIPT));

#[test]
fn every_combination_of_the_main_settings_agrees() {
    let methods: Vec<_> = io_methods()
        .iter()
        .map(|name| format!("--io-method {name}"))
        .collect();
    let mut combinations = methods;
    for choices in [
        &["--read-mode stream", "--read-mode block"][..],
        &["--jobs 1", "--jobs 5"],
        &["", "--buffers 256kB"],
    ] {
        combinations = combinations
            .iter()
            .flat_map(|flags| {
                choices
                    .iter()
                    .map(move |choice| format!("{flags} {choice}"))
            })
            .collect();
    }
    assert_events_match(&combinations);
}

#[test]
fn direct_reads_agree() {
    let mut combinations = vec!["--direct --read-mode block --jobs 4".to_owned()];
    for method in io_methods() {
        combinations.push(format!("--direct --io-method {method}"));
        combinations.push(format!("--direct --io-method {method} --buffers 256kB"));
    }
    assert_events_match(&combinations);
}

#[test]
fn extreme_limits_agree() {
    let combinations = [
        "--io-combine-limit 1",
        "--io-combine-limit 128 --buffers 256kB",
        "--io-concurrency 0",
        "--io-concurrency 1 --io-combine-limit 3",
        "--io-concurrency 1000",
        "--io-method worker --io-workers 1 --jobs 8",
        "--io-method worker --io-workers 16 --jobs 1",
        "--jobs 64 --buffers 256kB",
        "--read-mode heap=stream,nbtree=block",
        "--read-mode heap=block,hash=block",
    ];
    assert_events_match(&combinations.map(str::to_owned));
}

/// Hundreds of small relations of every kind, and the catalogs, through the smallest pool.
#[test]
fn the_hard_cases_agree_in_the_smallest_pool() {
    let fixture = Fixture::hard(newest());
    for function in Function::ALL {
        for method in io_methods() {
            for mode in ["stream", "block"] {
                let command = format!(
                    "{} --all --buffers 256kB --io-method {method} --read-mode {mode}",
                    function.command()
                );
                let ours = fixture.questioned.tools(&command).json();
                assert_same_rows(&ours, &fixture.answers.reports(function), &command);
            }
        }
    }
}

fn assert_events_match(combinations: &[String]) {
    let Fixture {
        cluster, answers, ..
    } = &*EVENTS;
    let mut cases = Vec::new();
    for (function, relation) in [
        (Function::Tuple, "public.events"),
        (Function::Tuple, "public.events_btree"),
        (Function::Approx, "public.events"),
        (Function::Btree, "public.events_btree"),
        (Function::Hash, "public.events_hash"),
    ] {
        let command = format!("{} {relation}", function.command());
        cases.push((command, vec![answers.report(function, relation)]));
    }
    // The server has no such report, so the default settings are the reference.
    let bloom = "pgstatbloomindex events_bloom";
    cases.push((bloom.to_owned(), cluster.tools(bloom).json()));

    for flags in combinations {
        for (command, expected) in &cases {
            let command = format!("{command} {flags}");
            assert_same_rows(&cluster.tools(&command).json(), expected, &command);
        }
    }
}
