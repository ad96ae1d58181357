//! Random damage that `amcheck` or `pg_visibility` finds is found by us too.

use std::fs;

use fastrand::Rng;
use tests::{Cluster, PAGE_SIZE, Server, postgres_18};

use super::victim::{Page, check, item, page, pointer};
use crate::support::{pick, seeded};

const TABLES: usize = 500;

/// Live, dead, HOT-updated, locked, frozen and out-of-line rows, under two B-trees of two levels.
const TABLE: &str = "
    CREATE TABLE @ (id int, word text, hot int, body text) WITH (fillfactor = 80);
    INSERT INTO @ SELECT g, md5((g % 150)::text), 0, CASE g % 200 WHEN 0 THEN (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 99) n)
        WHEN 1 THEN repeat('c', 3000) END FROM generate_series(1, 500) g;
    CREATE UNIQUE INDEX @_id ON @ (id); CREATE INDEX @_word ON @ (word DESC, hot) WHERE id <> 7;
    VACUUM FREEZE @;
    UPDATE @ SET body = 'x' WHERE id < 150 AND id % 8 = 2; UPDATE @ SET body = 'y' WHERE id < 150 AND id % 16 = 2;
    DELETE FROM @ WHERE id < 150 AND id % 8 = 3;
    BEGIN; SELECT FROM @ WHERE id < 9 FOR KEY SHARE; SAVEPOINT s; UPDATE @ SET hot = 1 WHERE id IN (4, 5); COMMIT;
    SELECT pg_relation_filepath(name) FROM unnest(ARRAY['@', '@_id', '@_word']) name;
";

/// What `pg_amcheck --heapallindexed --parent-check --checkunique` calls, and `pg_check_visible`.
const ORACLE: &str = "
    SET statement_timeout = '2s'; SELECT msg FROM verify_heapam('@', check_toast => true); SELECT pg_check_visible('@');
    SELECT FROM bt_index_parent_check('@_id', true, false, true) a, bt_index_parent_check('@_word', true, false, true) b
";

/// Changes one byte, mostly of the structure, and says where.
fn damage(random: &mut Rng, page: &mut Page) -> String {
    let count =
        (usize::from(u16::from_le_bytes([page[12], page[13]])).saturating_sub(24) / 4).max(1);
    let number = random.usize(1..=count);
    let start = item(page, number).start.min(PAGE_SIZE - 48);
    let places = [
        (10, 24),
        (pointer(number), pointer(number + 1)),
        (start, start + 8),
        (start, start + 24),
        (start + 8, start + 48),
        (PAGE_SIZE - 16, PAGE_SIZE),
    ];
    let (first, end) = pick(random, &places);
    let (offset, bits) = (
        random.usize(first..end),
        if random.bool() {
            1 << random.u8(..8)
        } else {
            random.u8(1..)
        },
    );
    page[offset] ^= bits;
    format!("byte {offset} ^ {bits:#x}, with item {number} at {start}")
}

/// What the server objects to. Damage can crash it too, and that says nothing.
fn objection(server: &Server<'_>, table: &str) -> Option<String> {
    let ask = |query: &str| {
        server
            .client()
            .program("psql")
            .args(["-XqAt", "-c", query])
            .output()
            .unwrap()
    };
    let answer = ask(&ORACLE.replace('@', table));
    let text = String::from_utf8_lossy(&[answer.stdout, answer.stderr].concat())
        .trim()
        .to_owned();
    if answer.status.code() == Some(2) {
        assert!(
            (0..3000).any(|_| ask("SELECT").status.success()),
            "the server stays down"
        );
        return None;
    }
    Some(text).filter(|it| !it.is_empty())
}

#[test]
fn whatever_the_server_finds() {
    let (cluster, mut random) = (Cluster::new(postgres_18()).without_checksums(), seeded(17));
    let names: Vec<_> = (0..TABLES).map(|number| format!("t{number:03}")).collect();
    let script: String = names.iter().map(|name| TABLE.replace('@', name)).collect();
    let printed = cluster.execute(&format!(
        "CREATE EXTENSION amcheck; CREATE EXTENSION pg_visibility; {script}"
    ));
    assert!(
        check(&cluster, "-d postgres")
            .assert_code(0)
            .rows()
            .is_empty()
    );

    assert_eq!(objection(&cluster.copy().start(), &names[0]), None);

    let files: Vec<_> = printed.lines().filter(|line| !line.is_empty()).collect();
    let mut plant = |files: &[&str]| {
        let (choice, mut file) = (random.usize(..12), files[0].to_owned());
        match choice {
            0 => file += "_vm",
            1..6 => file = files[1 + choice % 2].to_owned(),
            _ => {}
        }
        let mut bytes = fs::read(cluster.file(&file)).unwrap();
        let block =
            random
                .usize(..bytes.len() / PAGE_SIZE)
                .min(if choice > 8 { 1 } else { usize::MAX }) as u32;
        let place = match choice {
            0 => format!("{:?}", std::mem::replace(&mut bytes[24], random.u8(..))),
            _ => damage(&mut random, page(&mut bytes, block)),
        };
        fs::write(cluster.file(&file), bytes).unwrap();
        format!("choice {choice}, block {block}, {place}")
    };
    let places: Vec<_> = files.chunks(3).map(&mut plant).collect();

    let ours = check(&cluster, "-d postgres").assert_code(3).rows();
    let server = cluster.start();
    let objections: Vec<_> = names
        .iter()
        .zip(places)
        .filter_map(|(name, place)| Some((name, place, objection(&server, name)?)))
        .collect();
    let is_found = |name: &str| {
        ours.iter().any(|row| {
            row["relation"]
                .as_str()
                .is_some_and(|it| it.starts_with(&format!("public.{name}")))
        })
    };
    let missed: Vec<_> = objections
        .iter()
        .filter(|(name, ..)| !is_found(name))
        .map(|it| format!("{it:?}"))
        .collect();
    println!(
        "the server finds {} of {TABLES}, and we {}",
        objections.len(),
        names.iter().filter(|it| is_found(it)).count()
    );
    assert!(
        objections.len() > TABLES / 3 && missed.is_empty(),
        "{}",
        missed.join("\n")
    );
}
