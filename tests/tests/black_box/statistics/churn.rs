//! A database that nobody designed: a seeded stream of writes, locks, rollbacks and vacuums.

use fastrand::Rng;
use tests::{Cluster, Fixture, on_every_installation};

use crate::support::{pick, seeded};

const TABLES: usize = 4;
const STEPS: usize = 250;
const IDS: u32 = 3000;

#[test]
fn reports_on_a_randomly_churned_database_match() {
    on_every_installation(|installation| {
        let script = script(&mut seeded(installation.major));
        Fixture::build(Cluster::new(installation), &script).assert_reports_match();
    });
}

fn script(random: &mut Rng) -> String {
    let mut statements = vec!["CREATE EXTENSION pgstattuple".to_owned()];
    let tables: Vec<_> = (0..TABLES)
        .map(|number| format!("churn_{number}"))
        .collect();
    for table in &tables {
        statements.push(create(random, table));
    }
    for _ in 0..STEPS {
        let table = &tables[random.usize(..TABLES)];
        statements.push(match random.u8(..10) {
            0 => maintenance(random, table),
            1 => index_scan(random, table),
            2 => transaction(random, table, "ROLLBACK"),
            _ => transaction(random, table, "COMMIT"),
        });
    }
    // Last, and one for each table, because they keep their locks.
    for table in &tables[..TABLES / 2] {
        statements.push(transaction(
            random,
            table,
            &format!("PREPARE TRANSACTION '{table}'"),
        ));
    }
    statements.join(";\n")
}

fn create(random: &mut Rng, table: &str) -> String {
    let fillfactor = random.u8(30..=100);
    format!(
        "CREATE TABLE {table} (id int, version int, body text, tags int[], place point)
           WITH (fillfactor = {fillfactor});
         ALTER TABLE {table} ALTER body SET STORAGE EXTERNAL;
         CREATE INDEX ON {table} (id);
         CREATE INDEX ON {table} (left(body, 200));
         CREATE INDEX ON {table} USING hash (id);
         CREATE INDEX ON {table} USING gin (tags);
         CREATE INDEX ON {table} USING gist (place)"
    )
}

/// A few changes with savepoints between them, which turn locks and updates into multixacts.
fn transaction(random: &mut Rng, table: &str, ending: &str) -> String {
    let mut statements = vec!["BEGIN".to_owned()];
    for _ in 0..random.u8(1..=4) {
        statements.extend(["SAVEPOINT step".to_owned(), change(random, table)]);
        if random.u8(..5) == 0 {
            statements.push("ROLLBACK TO step".to_owned());
        }
    }
    statements.push(ending.to_owned());
    statements.join("; ")
}

fn change(random: &mut Rng, table: &str) -> String {
    let rows = some_rows(random);
    match random.u8(..8) {
        0..=2 => {
            // Few rows of the widest kind, which goes to the TOAST table.
            let (count, repeats) = pick(random, &[(300, 0), (200, 2), (100, 10), (8, 150)]);
            let first = random.u32(..IDS);
            format!(
                "INSERT INTO {table}
                 SELECT g, 0, repeat(md5(g::text), {repeats}), ARRAY[g % 7, g], point(g, g % 50)
                 FROM generate_series({first}, {first} + {count}) g"
            )
        }
        3 => format!("UPDATE {table} SET version = version + 1 WHERE {rows}"),
        4 => format!("UPDATE {table} SET id = (id + 1000) % {IDS} WHERE {rows}"),
        5 => format!("DELETE FROM {table} WHERE {rows}"),
        _ => {
            let strength = pick(random, &["UPDATE", "NO KEY UPDATE", "SHARE", "KEY SHARE"]);
            format!("SELECT FROM {table} WHERE {rows} FOR {strength}")
        }
    }
}

fn maintenance(random: &mut Rng, table: &str) -> String {
    let commands = [
        "VACUUM",
        "VACUUM (INDEX_CLEANUP on)",
        "VACUUM (INDEX_CLEANUP off)",
        "VACUUM (FREEZE)",
        "VACUUM (FULL)",
        "ANALYZE",
        "REINDEX TABLE",
    ];
    format!("{} {table}", pick(random, &commands))
}

/// Plain index scans mark the entries of dead rows as dead.
fn index_scan(random: &mut Rng, table: &str) -> String {
    format!(
        "SET enable_seqscan = off; SET enable_bitmapscan = off;
         SELECT sum(version) FROM {table} WHERE {}; RESET ALL",
        some_rows(random)
    )
}

fn some_rows(random: &mut Rng) -> String {
    let first = random.u32(..IDS);
    let last = first + random.u32(..IDS / 4);
    format!(
        "id BETWEEN {first} AND {last} AND id % {} = 0",
        random.u8(1..=4)
    )
}
