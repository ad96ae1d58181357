//! `--stats`, `--repeat`, `--prewarm` and `--max-rate`, judged by counts and never by the clock.

use tests::{Outcome, PAGE_SIZE, Row, assert_same_rows, io_methods};

use crate::support::{shop, shop_report};

/// Reports on `orders` with `--stats`, and checks that `flags` leave the result as it is.
#[track_caller]
fn measure(flags: &str) -> Outcome {
    let command = format!("pgstattuple orders --format json --stats {flags}");
    let outcome = shop().cluster.tools(&command).run();
    assert_same_rows(
        &outcome.assert_code(0).rows(),
        &[shop_report("orders")],
        flags,
    );
    outcome
}

#[track_caller]
fn only_run(flags: &str) -> Row {
    let [run] = measure(flags).statistics().try_into().unwrap();
    run
}

fn blocks_of_orders() -> u64 {
    shop_report("orders")["table_len"].as_u64().unwrap() / PAGE_SIZE as u64
}

fn count(run: &Row, name: &str) -> u64 {
    run[name].as_u64().unwrap()
}

#[test]
fn stats_describe_the_run() {
    for method in io_methods() {
        let run = only_run(&format!("--io-method {method}"));
        assert_eq!(run["io_method"], *method);
        assert!(
            run["elapsed_ms"].is_number() && run["io_wait_ms"].is_number(),
            "{run:?}"
        );
        assert_eq!(count(&run, "blocks_read"), blocks_of_orders());
        assert_eq!(count(&run, "hits"), 0);
        assert!(count(&run, "max_pins") >= 1);
    }
}

#[test]
fn stats_name_the_method_that_auto_chose() {
    let run = only_run("--io-method auto");
    assert!(
        io_methods().contains(&run["io_method"].as_str().unwrap()),
        "{run:?}"
    );
}

#[test]
fn a_stream_combines_reads_up_to_the_limit() {
    let blocks = blocks_of_orders();
    let reads = |flags: &str| count(&only_run(&format!("--jobs 1 {flags}")), "reads");

    assert!(reads("--read-mode stream") < blocks / 4);
    assert!((blocks / 4..blocks / 2).contains(&reads("--io-combine-limit 4")));
    assert_eq!(reads("--io-combine-limit 1"), blocks);
    assert_eq!(reads("--read-mode block"), blocks);
}

#[test]
fn a_read_mode_applies_to_its_access_method_only() {
    let reads = |mode: &str| count(&only_run(&format!("--jobs 1 --read-mode {mode}")), "reads");
    assert_eq!(reads("heap=block,nbtree=stream"), blocks_of_orders());
    assert!(reads("nbtree=block") < blocks_of_orders());
}

#[test]
fn repeat_prints_the_result_once_and_stats_for_each_run() {
    let runs = measure("--repeat 3").statistics();
    assert_eq!(runs.len(), 3);
    for run in &runs {
        assert_eq!(
            count(run, "blocks_read") + count(run, "hits"),
            blocks_of_orders()
        );
    }
}

#[test]
fn after_prewarm_nothing_is_read() {
    let outcome = measure("--prewarm");
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    let run = &outcome.statistics()[0];
    assert_eq!(
        (count(run, "blocks_read"), count(run, "hits")),
        (0, blocks_of_orders())
    );
}

#[test]
fn prewarm_warns_when_the_pool_is_too_small() {
    measure("--prewarm --buffers 256kB").assert_warning(&["fit"]);
}

#[test]
fn a_rate_limit_changes_neither_the_answer_nor_what_is_read() {
    for method in io_methods() {
        let run = only_run(&format!("--max-rate 20MB --io-method {method}"));
        assert_eq!(count(&run, "blocks_read"), blocks_of_orders());
    }
}
