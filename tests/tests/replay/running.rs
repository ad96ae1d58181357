//! Servers that write while they are read.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use engine::{Database, DirectoryState, Error, Options, Query, WalProgress};
use inspect::{GapKind, Scope};
use tests::{Cluster, newest, on_every_installation};

use crate::bank::{self, Load};
use crate::records::reader_of;
use crate::{IMAGES, random, workload};

fn open(cluster: &Cluster) -> Database {
    Database::open(cluster.path(), Options::default()).unwrap()
}

fn sum(database: &Database, table: &str, query: Query) -> Result<String, Error> {
    Ok(database
        .begin_read()
        .scan(table, &query)?
        .sum(0)?
        .unwrap_or_default())
}

#[track_caller]
fn assert_says_to_try_again(error: &Error) {
    assert!(
        !error.is_damage() && error.to_string().contains("try again"),
        "{error}"
    );
}

#[test]
fn scans_under_pgbench_are_of_one_snapshot() {
    on_every_installation(|installation| {
        let mut cluster = bank::new(installation);
        if installation.major % 2 == 1 {
            cluster = cluster.without_checksums();
        }
        // With five checkpoints a second, the server would otherwise reuse WAL while this process waits for a core.
        let server = cluster.start_with(&[
            IMAGES,
            "shared_buffers=1MB",
            "max_wal_size=8MB",
            "wal_keep_size=32MB",
        ]);
        let _load = Load::start(&server.client(), 300);
        let mut chores = (server.client()).spawn(
            &"SELECT pg_sleep(0.1); CHECKPOINT; SELECT pg_sleep(0.1); VACUUM;\n".repeat(2000),
        );
        let (mut refusals, mut balances) = (Vec::new(), Vec::new());
        for round in 0..20 {
            let database = open(&cluster);
            // The server gets time to write over the pages of that moment.
            std::thread::sleep(Duration::from_millis(round * 15));
            let sums = [
                ("accounts", "abalance"),
                ("tellers", "tbalance"),
                ("branches", "bbalance"),
                ("history", "delta"),
            ]
            .map(|(table, column)| {
                sum(
                    &database,
                    &format!("pgbench_{table}"),
                    Query::new().columns([column]),
                )
            });
            match sums.into_iter().collect::<Result<Vec<_>, _>>() {
                Ok(sums) if sums.iter().all(|it| *it == sums[0]) => balances.push(sums[0].clone()),
                Ok(sums) => panic!("{sums:?}"),
                Err(error) => refusals.push(error),
            }
        }
        assert!(
            refusals.len() <= 1 && !refusals.iter().any(Error::is_damage),
            "{refusals:?}"
        );
        balances.dedup();
        assert!(balances.len() > 10, "{balances:?}");
        cluster.tools("check").run().assert_code(0);
        assert_eq!(
            cluster.tools("scan pgbench_accounts --count").text(),
            "20000\n"
        );
        chores.kill().unwrap();
        chores.wait().unwrap();
    });
}

#[test]
fn what_the_server_does_after_the_opening_is_unseen_or_refused() {
    let cluster = Cluster::new(newest());
    // The server could otherwise fill and recycle a whole segment between two looks at its WAL, which refuses everything.
    let server = cluster.start_with(&[IMAGES, "wal_keep_size=64MB"]);
    let client = server.client();
    client.execute(
        "CREATE TABLE changed AS SELECT generate_series(1, 5000) id; CREATE INDEX changed_id ON changed (id);
         CREATE TABLE emptied AS TABLE changed; CREATE TABLE dropped AS TABLE changed; CREATE TABLE hinted (id int);
         CREATE UNLOGGED TABLE fleeting AS TABLE changed; VACUUM; CHECKPOINT;
         BEGIN; INSERT INTO hinted VALUES (1); PREPARE TRANSACTION 'later'; INSERT INTO hinted VALUES (2); CHECKPOINT",
    );
    let database = open(&cluster);
    client.execute(
        "COMMIT PREPARED 'later'; TABLE hinted; UPDATE changed SET id = id + 1; DELETE FROM emptied; DROP TABLE dropped;
         VACUUM changed, emptied; CHECKPOINT",
    );

    let all = |table| sum(&database, table, Query::new());
    assert_eq!(
        [all("changed"), all("emptied"), all("hinted")].map(Result::unwrap),
        ["12502500", "12502500", "2"]
    );
    for refused in [
        all("dropped"),
        sum(&database, "changed", Query::new().index("changed_id")),
    ] {
        let error = refused.unwrap_err();
        assert_says_to_try_again(&error);
    }
    assert!(
        all("fleeting")
            .unwrap_err()
            .to_string()
            .contains("unlogged")
    );
    assert!(sum(&database, "fleeting", Query::new().allow_inconsistent()).is_ok());
    assert_eq!(database.cluster().state(), DirectoryState::Running);

    let check = inspect::check(&database.begin_read(), Scope::Database);
    assert!(check.is_clean(), "{check:?}");
    let is_put_off = |name| {
        check
            .gaps
            .iter()
            .any(|gap| gap.relation == name && gap.kind == GapKind::Changed)
    };
    assert!(
        is_put_off("public.changed_id")
            && is_put_off("public.dropped")
            && !is_put_off("public.hinted")
    );
}

/// Only the file has the old rows of these tables: without checksums, no image is logged before they are pruned.
fn leave_updates_open_across_a_checkpoint(tables: &[&str]) -> String {
    let each = tables.iter().map(|table| {
        format!(
            "CREATE TABLE {table} AS SELECT generate_series(1, 100) id;
             BEGIN; UPDATE {table} SET id = id + 1000 WHERE id <= 10; PREPARE TRANSACTION '{table}';"
        )
    });
    each.collect::<String>() + "CHECKPOINT"
}

#[test]
fn the_opening_waits_for_a_short_transaction_from_before_the_checkpoint() {
    let cluster = Cluster::new(newest()).without_checksums();
    let server = cluster.start_with(&[IMAGES, "wal_keep_size=64MB"]);
    let client = server.client();
    client.execute(&leave_updates_open_across_a_checkpoint(&["short"]));

    // It ends once the WAL has been copied for the first time.
    let end = Mutex::new(Some(
        client.command("COMMIT PREPARED 'short'; VACUUM short; CHECKPOINT"),
    ));
    let mut options = Options::default();
    options.recovery.progress = Some(WalProgress(Arc::new(move |_, _| {
        if let Some(mut command) = end.lock().unwrap().take() {
            tests::run(&mut command);
        }
    })));
    let database = Database::open(cluster.path(), options).unwrap();
    assert_eq!(sum(&database, "short", Query::new()).unwrap(), "15050");
}

#[test]
fn rows_that_a_long_transaction_deleted_are_kept_from_the_file_or_refused() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation).without_checksums();
        let server = cluster.start_with(&[IMAGES, "wal_keep_size=64MB"]);
        let client = server.client();
        client.execute("CREATE TABLE quiet AS SELECT 1 id");
        client.execute(&leave_updates_open_across_a_checkpoint(&["kept", "lost"]));
        let database = open(&cluster);

        // The server has logged the pruning, but still has the page in its pool.
        client.execute("COMMIT PREPARED 'kept'; VACUUM kept; CREATE TABLE flushes_the_wal ()");
        // Any read follows the WAL to its end.
        sum(&database, "quiet", Query::new()).unwrap();
        client.execute("CHECKPOINT");
        assert_eq!(sum(&database, "kept", Query::new()).unwrap(), "5050");

        // A later LSN in the file stands for a server that writes the page before its WAL can be followed.
        cluster.edit_page(&client.file_of("lost"), 0, |page| {
            page[..4].copy_from_slice(&1_u32.to_le_bytes())
        });
        client.execute("COMMIT PREPARED 'lost'; VACUUM lost; CHECKPOINT");
        let error = sum(&database, "lost", Query::new()).unwrap_err();
        assert_says_to_try_again(&error);
    });
}

#[test]
fn after_wal_that_was_reused_unread_an_absent_file_is_no_damage() {
    let cluster = Cluster::new(newest());
    let server = cluster.start();
    let client = server.client();
    client.execute(
        "CREATE TABLE dropped AS SELECT 1 id; CREATE TABLE measured AS TABLE dropped; CREATE TABLE harmed AS TABLE dropped;
         CREATE DATABASE other; CHECKPOINT",
    );
    let files = ["dropped", "measured", "harmed"].map(|table| client.file_of(table));
    let other = client.value("SELECT oid FROM pg_database WHERE datname = 'other'");
    // A server that cannot be seen may be running, so we can play its part.
    let lock = std::fs::read(cluster.file("postmaster.pid")).unwrap();
    server.crash();
    std::fs::write(cluster.file("postmaster.pid"), lock).unwrap();
    let whole = engine::Cluster::open(cluster.path(), Options::default()).unwrap();
    let database = whole.database(Some("postgres")).unwrap();
    let snapshot = database.begin_read();
    let planned = snapshot.scan("measured", &Query::new()).unwrap();

    for entry in std::fs::read_dir(cluster.file("pg_wal")).unwrap() {
        let path = entry.unwrap().path();
        if path.is_file() {
            std::fs::rename(path, cluster.file("pg_wal/000000010000000F00000000")).unwrap();
        }
    }
    for file in &files[..2] {
        std::fs::remove_file(cluster.file(file)).unwrap();
    }
    std::fs::remove_dir_all(cluster.file(format!("base/{other}"))).unwrap();
    cluster.edit_page(&files[2], 0, |page| page[12..16].fill(0xff));

    for error in [
        sum(&database, "dropped", Query::new()).unwrap_err(),
        planned.sum(0).unwrap_err(),
        whole.database(Some("other")).unwrap_err(),
    ] {
        assert_says_to_try_again(&error);
    }
    let check = inspect::check(&snapshot, Scope::Database);
    let blamed: Vec<_> = check
        .findings
        .iter()
        .map(|it| it.relation.as_deref())
        .collect();
    assert_eq!(blamed, [Some("public.harmed")], "{check:?}");
    assert!(
        check
            .gaps
            .iter()
            .any(|gap| gap.relation == "public.dropped" && gap.kind == GapKind::Changed)
    );
}

#[test]
fn a_record_across_two_segments_is_read_although_the_first_is_recycled() {
    let cluster = Cluster::new(newest());
    let start = pgdata::DataDirectory::open(cluster.path())
        .unwrap()
        .moment()
        .redo;
    let server = cluster.start_with(&["wal_keep_size=1GB"]);
    let last = server.client().execute(
        "DO $$ BEGIN PERFORM pg_switch_wal(); END $$;
         SELECT pg_walfile_name(pg_logical_emit_message(true, 'long', repeat('x', 1500000)))",
    );
    server.stop();
    let (second, aside) = (
        cluster.file("pg_wal").join(last.trim()),
        cluster.file("aside"),
    );
    std::fs::rename(&second, &aside).unwrap();
    let mut reader = reader_of(&cluster, start).following();
    while reader.next_record().unwrap().is_some() {}

    for entry in std::fs::read_dir(cluster.file("pg_wal")).unwrap() {
        let path = entry.unwrap().path();
        if path < second {
            std::fs::remove_file(path).unwrap();
        }
    }
    std::fs::rename(&aside, &second).unwrap();
    let before = reader.position();
    assert!(reader.next_record().unwrap().is_some());
    assert!(reader.position().0 - before.0 > 1_500_000);
}

#[test]
fn check_raises_no_false_alarm_and_misses_no_damage() {
    let cluster = Cluster::new(newest());
    cluster.execute(&format!(
        "{} CREATE TABLE quiet AS SELECT 1 id; CREATE INDEX quiet_id ON quiet (id); VACUUM quiet",
        workload::SCHEMA
    ));
    let server = cluster.start_with(&[IMAGES, "shared_buffers=512kB", "max_wal_size=8MB"]);
    let statements =
        workload::statements(&mut random(0), 20_000).replace("VACUUM FULL pg_class", "CHECKPOINT");
    let mut busy = server.client().spawn(&statements);
    for _ in 0..15 {
        cluster.tools("check -d postgres").run().assert_code(0);
        let outcome = cluster.tools("report -d postgres items").run();
        assert!(
            outcome.errors().iter().all(|it| it.contains("try again")) && outcome.code <= 1,
            "{outcome}"
        );
    }
    let file = server.client().file_of("quiet");
    cluster.truncate(&file, 0);
    cluster.tools("check quiet").run().assert_code(3);
    assert_eq!(busy.try_wait().unwrap(), None);
    busy.kill().unwrap();
    busy.wait().unwrap();
}
