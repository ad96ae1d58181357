//! Transaction IDs, multixact IDs and member offsets that all wrap around 2³².

use std::fs;

use tests::{Cluster, Fixture, PAGE_SIZE, give_to_server_user, on_every_installation, run};

/// Each counter starts this close to its end, and the workload takes it well past.
const START: u32 = u32::MAX - 40;
const TRANSACTIONS: u32 = 120;
const PAGES_PER_STATUS_FILE: u32 = 32;

#[test]
fn reports_match_across_wraparound() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        // Everything that exists must be frozen, or it would be in the future after the jump.
        cluster.execute(
            "CREATE EXTENSION pgstattuple;
             CREATE TABLE accounts (id int PRIMARY KEY, balance int) WITH (fillfactor = 20);
             INSERT INTO accounts SELECT g, 0 FROM generate_series(0, 500) g;
             VACUUM FREEZE",
        );
        advance_counters(&cluster);

        let wrapped = cluster.execute(&format!(
            "{} CHECKPOINT;
             SELECT next_xid LIKE '1:%', next_multixact_id::text::int8 < {START},
                    next_multi_offset::text::int8 < {START}
             FROM pg_control_checkpoint()",
            (0..TRANSACTIONS).map(transaction).collect::<String>()
        ));
        assert_eq!(wrapped, "t|t|t\n");
        Fixture::of(cluster).assert_reports_match();
    });
}

fn advance_counters(cluster: &Cluster) {
    run(cluster.program("pg_resetwal").args([
        format!("--next-transaction-id={START}"),
        format!("--oldest-transaction-id={START}"),
        format!("--multixact-ids={START},{START}"),
        format!("--multixact-offset={START}"),
    ]));
    // The server expects the status files for its current counters to exist.
    let entries_per_page = [
        ("pg_xact", 32768),
        ("pg_multixact/offsets", 2048),
        ("pg_multixact/members", 1636),
    ];
    for (folder, entries) in entries_per_page {
        let number = START / entries / PAGES_PER_STATUS_FILE;
        let path = cluster.file(format!("{folder}/{number:04X}"));
        fs::write(&path, vec![0; PAGES_PER_STATUS_FILE as usize * PAGE_SIZE]).unwrap();
        give_to_server_user(&path);
    }
}

/// Makes a multixact of a locker and an updater, and a plain delete. No row is touched twice, so
/// none gets hint bits and every outcome has to be looked up.
fn transaction(number: u32) -> String {
    let ending = match number {
        _ if number.is_multiple_of(3) => "ROLLBACK".to_owned(),
        // One stays open on each side of the wrap.
        1 | 100 => format!("PREPARE TRANSACTION 'open {number}'"),
        _ => "COMMIT".to_owned(),
    };
    format!(
        "BEGIN;
         SET LOCAL enable_seqscan = off;
         DELETE FROM accounts WHERE id = 300 + {number};
         DO $$ BEGIN PERFORM FROM accounts WHERE id = {number} FOR KEY SHARE; END $$;
         SAVEPOINT updater;
         UPDATE accounts SET balance = 1 WHERE id = {number};
         {ending};\n"
    )
}
