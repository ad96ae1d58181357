//! Files that no relation owns.

use std::fs;

use tests::{Cluster, on_every_installation};

fn orphans(cluster: &Cluster) -> Vec<(String, u64)> {
    let rows = cluster
        .tools("report --format json")
        .run()
        .assert_code(0)
        .rows();
    let describe = |row: &tests::Row| {
        assert!(
            row["reclaimable_bytes"] == row["size_bytes"] && row["relation"].is_null(),
            "{row:?}"
        );
        (
            row["path"].as_str().unwrap().to_owned(),
            row["size_bytes"].as_u64().unwrap(),
        )
    };
    rows.iter()
        .filter(|row| row["kind"] == "orphan")
        .map(describe)
        .collect()
}

#[test]
fn what_a_crash_leaves_behind_is_named_and_nothing_else() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        let server = cluster.start();
        server.client().execute(
            "CREATE TABLE kept AS SELECT 1 AS id; CREATE UNLOGGED TABLE scratch AS SELECT 1; CREATE TABLE dropped AS SELECT 1; DROP TABLE dropped;
             BEGIN; CREATE TABLE prepared AS SELECT 1; TRUNCATE kept; INSERT INTO kept VALUES (2); PREPARE TRANSACTION 'p';",
        );
        let mut session = server.client().spawn("BEGIN; CREATE TABLE lost AS SELECT generate_series(1, 50000); CHECKPOINT; SELECT pg_sleep(600)");
        server.wait_until("SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
        let file = server.client().value(
            "SELECT 'base/' || database || '/' || relation FROM pg_locks WHERE pid IS NOT NULL AND mode = 'AccessExclusiveLock' AND relation > 16383",
        );
        assert_eq!(orphans(&cluster), []);
        server.crash();
        session.wait().unwrap();
        cluster.execute("");

        let found = orphans(&cluster);
        assert_eq!(
            found[0],
            (
                file.clone(),
                fs::metadata(cluster.file(&file)).unwrap().len()
            )
        );
        assert!(
            found.iter().all(|(path, _)| path.starts_with(&file)),
            "{found:?}"
        );
        let screen = cluster.tools("report").run().stdout;
        assert!(
            screen.contains(&file) && screen.contains("To be sure"),
            "{screen}"
        );
        let total: u64 = found.iter().map(|it| it.1).sum();
        assert!(
            cluster
                .tools("report --format prometheus")
                .run()
                .stdout
                .contains(&format!("millrace_orphan_bytes {total}\n"))
        );
        cluster.tools("check").run().assert_code(0);

        found
            .iter()
            .for_each(|(path, _)| fs::remove_file(cluster.file(path)).unwrap());
        assert_eq!(
            cluster.execute("COMMIT PREPARED 'p'; TABLE kept; TABLE prepared; TABLE scratch"),
            "2\n1\n"
        );
    });
}
