//! `--format sql`, as `psql -f` runs it.

use tests::{Cluster, newest, on_every_installation};

use super::support::{commands, report, run_script, sum};

const BLOATED: &str = "
    CREATE TABLE thinned AS SELECT generate_series(1, 20000) AS id;
    DELETE FROM thinned WHERE id % 2 = 0;
    CREATE TABLE hashed (id int);
    INSERT INTO hashed SELECT generate_series(1, 20000);
    CREATE INDEX loose_hash ON hashed USING hash (id) WITH (fillfactor = 10);
    ALTER INDEX loose_hash RESET (fillfactor);
";

#[test]
fn the_script_frees_what_was_promised_in_every_database() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        cluster.execute(&format!(
            "{BLOATED} CREATE DATABASE \"Shop\" TEMPLATE postgres"
        ));
        let before = report(&cluster, "").json();
        let script = report(&cluster, "--format sql").text();
        assert_eq!(commands(&script).len(), 4, "{script}");
        assert!(
            script.contains("\nANALYZE public.hashed;\nREINDEX INDEX CONCURRENTLY"),
            "{script}"
        );

        let first = report(&cluster, "--format sql --top 1").text();
        assert!(
            commands(&first).len() == 1 && first.contains("leaves out 3 commands"),
            "{first}"
        );

        run_script(&cluster, &script);
        let after = report(&cluster, "").json();
        let users = |rows: &[tests::Row]| {
            sum(
                rows.iter()
                    .filter(|row| row["table"].as_str().unwrap().starts_with("public.")),
                "size_bytes",
            )
        };
        assert_eq!(
            users(&before) - users(&after),
            sum(&before, "advised_bytes")
        );
        let script = report(&cluster, "--format sql").text();
        assert!(
            commands(&script).is_empty() && script.contains("-- Nothing is worth"),
            "{script}"
        );
        run_script(&cluster, &script);
    });
}

#[test]
fn a_database_that_allows_no_connections_gets_no_commands() {
    let cluster = Cluster::new(newest());
    cluster.execute(&format!(
        "{BLOATED} CREATE DATABASE closed TEMPLATE postgres ALLOW_CONNECTIONS false"
    ));
    let outcome = report(&cluster, "--format sql").run();
    outcome
        .assert_code(0)
        .assert_warning(&["database closed", "public.thinned", "no connections"]);
    assert_eq!(commands(&outcome.stdout).len(), 2, "{outcome}");
    run_script(&cluster, &outcome.stdout);
}
