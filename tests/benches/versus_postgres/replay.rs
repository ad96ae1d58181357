//! The `replay` group: answers from a crashed cluster, against the time that PostgreSQL takes only to recover it.

use std::fs;
use std::process::Command;
use std::time::Instant;

use tests::{Cluster, cache_folder, give_to_server_user, postgres_18, run};

use crate::measure::Measurement;
use crate::ours::time_process;
use crate::report;
use crate::rows::Target;

/// The name that a filter matches.
pub const GROUP: &str = "replay";

/// Each table's title, and its gigabytes of WAL.
pub const SIZES: [(&str, u32); 2] = [("one gigabyte", 1), ("ten gigabytes", 10)];

const TURNS: usize = 3;
const PEAK_BYTES_MAX: u64 = 512_000_000;

/// Each row's title, command and target.
const ROWS: [(&str, &str, Target); 4] = [
    (
        "rows of a small table",
        "scan settings",
        Target::Faster(5.0),
    ),
    (
        "rows of a small table that every transaction updates",
        "scan pgbench_branches",
        Target::None,
    ),
    (
        "statistics of the large table",
        "pgstattuple pgbench_accounts",
        Target::Faster(2.0),
    ),
    ("check", "check", Target::Faster(1.0)),
];

/// pgbench's transaction, run inside the server for speed. Every thousandth also changes `settings`.
const WORK: &str = "
    CREATE PROCEDURE work(until pg_lsn) LANGUAGE plpgsql AS $$
    DECLARE account int; teller int; branch int; amount int;
    BEGIN
        WHILE pg_current_wal_insert_lsn() < until LOOP
            account := random(1, 3000000); teller := random(1, 300); branch := random(1, 30); amount := random(-5000, 5000);
            UPDATE pgbench_accounts SET abalance = abalance + amount WHERE aid = account;
            UPDATE pgbench_tellers SET tbalance = tbalance + amount WHERE tid = teller;
            UPDATE pgbench_branches SET bbalance = bbalance + amount WHERE bid = branch;
            INSERT INTO pgbench_history VALUES (teller, branch, account, amount, now());
            IF account % 1000 = 0 THEN
                UPDATE settings SET value = amount WHERE id = teller;
            END IF;
            COMMIT;
        END LOOP;
    END $$;
    CREATE TABLE settings AS SELECT id, 0 AS value FROM generate_series(1, 1000) id;
    CHECKPOINT;";

/// Opens the kept cluster, or builds it: pgbench at scale 30, crashed with this much WAL since its checkpoint.
fn crashed(gigabytes: u32) -> Cluster {
    let folder = cache_folder().join(format!("replay-{gigabytes}"));
    let (cluster, stamp) = (
        Cluster::kept(postgres_18(), folder.join("crashed")),
        folder.join("built-from.sql"),
    );
    if fs::read_to_string(&stamp).is_ok_and(|built| built == WORK) {
        return cluster;
    }
    eprintln!(
        "building the cluster in {}, which takes minutes",
        folder.display()
    );
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    give_to_server_user(&folder);
    cluster.initialize(&[]);
    let server = cluster.start_with(&[
        "full_page_writes=on",
        "max_wal_size=100GB",
        "checkpoint_timeout=1d",
    ]);
    run(server
        .client()
        .program("pgbench")
        .args(["--initialize", "--quiet", "--scale=30"]));
    server.client().execute(WORK);
    let until = server.client().value(&format!(
        "SELECT pg_current_wal_lsn() + {gigabytes} * 2::numeric ^ 30"
    ));
    let call = format!("SET synchronous_commit = off; CALL work('{until}')");
    for mut session in [(); 2].map(|()| server.client().spawn(&call)) {
        assert!(session.wait().unwrap().success());
    }
    server
        .client()
        .execute("INSERT INTO settings VALUES (0, 0)");
    server.crash();
    run(&mut Command::new("sync"));
    fs::write(stamp, WORK).unwrap();
    cluster
}

/// Times each row, and a server's recovery of a copy, from its start until it takes connections. Copying is not timed.
pub fn against_postgres((title, gigabytes): (&str, u32)) {
    let cluster = crashed(gigabytes);
    let (mut ours, mut theirs) = (ROWS.map(|_| Vec::new()), Vec::new());
    for turn in 0..TURNS.div_ceil(gigabytes as usize) {
        eprintln!("timing replay of {title}");
        let copy = cluster.copy();
        run(&mut Command::new("sync"));
        let start = Instant::now();
        let server = copy.start_with(&["max_wal_size=100GB"]);
        theirs.push(start.elapsed().as_secs_f64() * 1000.0);
        if turn == 0 {
            let expected = server
                .client()
                .execute("SELECT sum(abalance) FROM pgbench_accounts");
            assert_eq!(
                cluster.tools("scan pgbench_accounts --sum abalance").text(),
                expected
            );
        }
        drop(server);
        drop(copy);
        for ((_, command, _), samples) in ROWS.iter().zip(&mut ours) {
            samples.push(time_process(cluster.tools(command)));
        }
    }
    let caption = format!(
        "A crashed cluster with {title} of WAL: warm; our whole process against PostgreSQL's recovery."
    );
    report::print_heading(&caption, "PostgreSQL", "Millrace");
    for ((title, _, target), samples) in ROWS.into_iter().zip(&ours) {
        let target = if gigabytes == 1 { target } else { Target::None };
        report::print_row(
            title,
            &Measurement::new(samples, theirs.clone(), None),
            target,
            PEAK_BYTES_MAX,
        );
    }
}
