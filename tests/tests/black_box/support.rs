//! What several groups of tests share: a small database, seeded randomness and random damage.

use std::sync::LazyLock;
use std::{env, fs};

use fastrand::Rng;
use tests::{Cluster, Fixture, Function, PAGE_SIZE, Row, newest};

const SHOP: &str = "
    CREATE EXTENSION pgstattuple;
    CREATE TABLE orders (id int PRIMARY KEY, note text);
    INSERT INTO orders SELECT g, md5(g::text) FROM generate_series(1, 20000) g;
    CREATE INDEX orders_hash ON orders USING hash (id);
    DELETE FROM orders WHERE id % 3 = 0;
    CREATE TABLE customers AS SELECT generate_series(1, 100) AS id;
    CREATE TABLE nothing (id int PRIMARY KEY);
";

/// An ordinary small database with checksums, for tests that are not about its contents.
pub fn shop() -> &'static Fixture {
    static FIXTURE: LazyLock<Fixture> =
        LazyLock::new(|| Fixture::build(Cluster::new(newest()), SHOP));
    &FIXTURE
}

/// The server's pgstattuple report on one of the shop's tables.
pub fn shop_report(table: &str) -> Row {
    shop()
        .answers
        .report(Function::Tuple, &format!("public.{table}"))
}

/// The file of a relation in a stopped cluster, according to a server that runs on a copy.
pub fn file_of(cluster: &Cluster, relation: &str) -> String {
    cluster.copy().start().client().file_of(relation)
}

/// A generator that gives the same numbers in every run. `stream` tells its users apart, and
/// `MILLRACE_SEED` moves all of them on to other cases.
pub fn seeded(stream: u32) -> Rng {
    let seed: u32 = env::var("MILLRACE_SEED").map_or(0, |seed| seed.parse().unwrap());
    println!("replay with MILLRACE_SEED={seed}");
    Rng::with_seed(u64::from(seed) << 32 | u64::from(stream))
}

/// One of `choices`, at random.
pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Runs each command on the hard cases with random bytes changed in one relation. Without checksums
/// much damage cannot be noticed, but none may cause a panic or a hang.
pub fn assert_survives_random_damage(cases: &[(&str, &str)]) {
    let cluster = Fixture::hard(newest()).cluster.copy().without_checksums();
    let copy = cluster.copy();
    let server = copy.start();
    let mut random = seeded(0);

    for (command, relation) in cases {
        let file = cluster.file(server.client().file_of(relation));
        let original = fs::read(&file).unwrap();
        for round in 0..25 {
            let mut bytes = original.clone();
            for _ in 0..random.u8(1..20) {
                // Headers, line pointers and special space are where the structure is.
                let (start, end) =
                    pick(&mut random, &[(8, 100), (0, PAGE_SIZE), (8170, PAGE_SIZE)]);
                let page = random.usize(..bytes.len() / PAGE_SIZE);
                bytes[page * PAGE_SIZE + random.usize(start..end)] = random.u8(..);
            }
            fs::write(&file, bytes).unwrap();

            // Like COPY, `scan` passes on whatever bytes the damage has made of a text.
            let outcome = cluster.tools(command).discarding_output().run();
            let is_explained = matches!(outcome.code, 1 | 3) && !outcome.errors().is_empty();
            assert!(
                outcome.code == 0 || is_explained,
                "{relation}, round {round}: {outcome}"
            );
        }
        fs::write(&file, original).unwrap();
    }
}
