//! The ages of databases and tables.

use std::fs;

use tests::{Cluster, on_every_installation};

#[test]
fn ages_are_the_servers_and_old_ones_raise_an_alarm() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        let printed = cluster.execute(
            "CREATE TABLE t AS SELECT 1 AS id; BEGIN; SELECT pg_current_xact_id() \\g /dev/null\n PREPARE TRANSACTION 'forgotten';
             BEGIN; SELECT FROM t FOR KEY SHARE \\g /dev/null\n SAVEPOINT s; DELETE FROM t; COMMIT;
             SELECT age(relfrozenxid), mxid_age(relminmxid) FROM pg_class WHERE relname = 't';
             SELECT age(datfrozenxid), mxid_age(datminmxid) FROM pg_database WHERE datname = 'postgres'",
        );
        let ages: Vec<u64> = printed.split(['|', '\n']).flat_map(str::parse).collect();
        let report = |arguments: &str| cluster.tools(&format!("report {arguments}")).run();
        let table = &report("t --format json").rows()[0];
        assert_eq!(
            [&table["xid_age"], &table["multixact_age"]],
            [ages[0], ages[1]]
        );
        assert!(table["age_holder"].as_str().unwrap().contains("forgotten"));
        let gauges = report("--format prometheus").stdout;
        for (name, age) in [("xid", ages[2]), ("multixact", ages[3])] {
            assert!(
                gauges.contains(&format!(
                    "millrace_database_{name}_age{{database=\"postgres\"}} {age}\n"
                )),
                "{gauges}"
            );
        }
        report(&format!("t --fail-age {}", ages[0])).assert_code(0);
        report(&format!("t --fail-age {}", ages[0] - 1))
            .assert_error(4, &["public.t", "forgotten"]);
        report(&format!("-d postgres --fail-age {}", ages[2])).assert_code(0);
        report(&format!("-d postgres --fail-age {}", ages[2] - 1))
            .assert_error(4, &["postgres", "oldest table"]);
        assert!(!report("").stdout.contains("wraparound"));

        cluster.execute("ROLLBACK PREPARED 'forgotten'");
        tests::run(
            cluster
                .program("pg_resetwal")
                .arg(format!("--next-transaction-id={}", 0x7000_0000)),
        );
        fs::write(cluster.file("pg_xact/0700"), [0; 8192]).unwrap();
        let screen = report("t");
        assert!(
            screen
                .assert_code(0)
                .stdout
                .starts_with("This cluster is close to wraparound"),
            "{screen}"
        );
        report("-d postgres --format csv").assert_warning(&["wraparound", "template0"]);
    });
}
