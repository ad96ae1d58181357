//! Predictions and advice for seeded random [`tables`](super::tables).

use tests::{Cluster, newest, on_every_installation};

use super::promises::{assert_keeps_promises, leave_standby_slot};
use super::tables::{PRELUDE, Table};
use super::{WITHOUT_ADVICE, assert_predicts, by_name, number};
use crate::support::seeded;

#[test]
fn random_tables_are_predicted() {
    on_every_installation(|installation| {
        let mut random = seeded(600 + installation.major);
        let script: String = (0..6)
            .map(|number| {
                Table::churned(&mut random, &format!("random_{number}"), 3000).take_script()
            })
            .collect();
        let cluster = Cluster::new(installation);
        cluster.execute(&format!("{PRELUDE};\n{script}"));
        assert_predicts(&cluster);
    });
}

#[test]
fn tables_of_a_hundred_megabytes_are_predicted_under_any_settings() {
    let mut random = seeded(699);
    let cluster = Cluster::new(newest());
    let mut script = PRELUDE.to_owned();
    for name in ["large_0", "large_1"] {
        let mut table = Table::new(&mut random, name, 200_000);
        table
            .statements
            .push(format!("ALTER TABLE {name} SET UNLOGGED"));
        let insert = table.insert("first", 10_000);
        table.statements.push(format!(
            "DO $$ DECLARE first int := 0; BEGIN
               WHILE pg_table_size('{name}') < 100 << 20 LOOP {insert}; first := first + 10000; END LOOP;
             END $$"
        ));
        table.add_indexes(&mut random, 2);
        table
            .statements
            .push(format!("DELETE FROM {name} WHERE hashint4(id) % 3 = 0"));
        (0..5).for_each(|_| table.churn(&mut random));
        script = format!("{script};\n{}", table.statements.join(";\n"));
    }
    let server = cluster.start_with(&["max_wal_size=1GB"]);
    server.client().execute(&script);
    server.stop();
    let report = assert_predicts(&cluster);
    assert!(
        report
            .values()
            .map(|row| number(row, "size_bytes"))
            .sum::<i64>()
            > 150 << 20
    );
    assert!(!assert_keeps_promises(&cluster, "").is_empty());
    // With so little memory, every range of a heap takes a pass over its indexes.
    for flags in [
        "--jobs 1 --read-mode block",
        "--work-mem 1kB",
        "--jobs 7 --buffers 1MB --io-method worker",
    ] {
        assert!(
            by_name(
                cluster
                    .tools(&format!("report {WITHOUT_ADVICE} {flags}"))
                    .json()
            ) == report,
            "{flags}"
        );
    }
}

#[test]
fn all_advice_for_random_tables_frees_nine_tenths_of_its_promise() {
    on_every_installation(|installation| {
        let mut random = seeded(620 + installation.major);
        let names: Vec<_> = (0..8).map(|number| format!("random_{number}")).collect();
        let mut tables = Vec::new();
        for name in &names {
            let mut table = Table::churned(&mut random, name, 3000);
            table.add_odd_index(&mut random);
            let insert = table.insert(6000, 3000);
            table.statements.push(insert);
            table.bloat(&mut random);
            tables.push(table);
        }
        let cluster = Cluster::new(installation);
        let script: String = tables.iter_mut().map(Table::take_script).collect();
        cluster.execute(&format!("{PRELUDE};\n{script}"));
        let mut count = assert_keeps_promises(&cluster, "--min-gain 0").len();

        // Once more, with dead rows from both sides of a slot's horizon.
        for table in &mut tables {
            (0..3).for_each(|_| table.churn(&mut random));
            table.bloat(&mut random);
        }
        let server = cluster.start();
        leave_standby_slot(&server, "away");
        (server.client()).execute(
            &tables
                .iter_mut()
                .map(Table::take_script)
                .collect::<String>(),
        );
        server.stop();
        count += assert_keeps_promises(&cluster, "--min-gain 0").len();
        assert!(count >= names.len(), "only {count} commands were advised");
    });
}
