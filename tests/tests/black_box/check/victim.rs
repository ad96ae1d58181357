//! A database to plant damage in, and assertions about what is found.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::sync::LazyLock;

use tests::{Cluster, Outcome, PAGE_SIZE, Row, newest};

pub type Page = [u8; PAGE_SIZE];
pub type Edit = fn(&mut Page);

pub const PD_LOWER: usize = 12;
pub const BTREE_PREVIOUS: usize = PAGE_SIZE - 16;
pub const BTREE_NEXT: usize = PAGE_SIZE - 12;
pub const BTREE_LEVEL: usize = PAGE_SIZE - 8;
pub const BTREE_FLAGS: usize = PAGE_SIZE - 4;

/// The B-trees on `id` have their root in block 3, and their leaves in order in the others.
const SCRIPT: &str = "
    CREATE EXTENSION bloom;
    CREATE EXTENSION amcheck;
    CREATE TABLE orders (id int, note text);
    INSERT INTO orders SELECT g, md5(g::text) FROM generate_series(1, 6000) g;
    ALTER TABLE orders ADD PRIMARY KEY (id);
    CREATE TABLE bare AS SELECT generate_series(1, 5000) AS id;
    CREATE TABLE vacuumed AS SELECT * FROM bare;
    VACUUM vacuumed;
    CREATE TABLE kinds AS SELECT g AS id, ARRAY[g, 0] AS tags, point(g, g % 7) AS p FROM generate_series(1, 3000) g;
    CREATE INDEX kinds_hash ON kinds USING hash (id);
    CREATE INDEX kinds_bloom ON kinds USING bloom (id);
    CREATE INDEX kinds_gin ON kinds USING gin (tags);
    CREATE INDEX kinds_gist ON kinds USING gist (p);
    CREATE INDEX kinds_spgist ON kinds USING spgist (p);
    CREATE INDEX kinds_brin ON kinds USING brin (id);
    CREATE INDEX kinds_partial ON kinds (id) WHERE id > 10;
    CREATE INDEX kinds_invalid ON kinds (id);
    UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'kinds_invalid'::regclass;
    CREATE TABLE documents (id int, body text, gone text);
    ALTER TABLE documents ALTER body SET STORAGE EXTERNAL, ALTER gone SET STORAGE EXTERNAL;
    INSERT INTO documents VALUES (0, NULL, repeat('g', 4 * 1996));
    INSERT INTO documents SELECT g, repeat('b', 4 * 1996) FROM generate_series(1, 200) g;
    ALTER TABLE documents DROP gone;
    CREATE SEQUENCE counter;
    CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY);
    INSERT INTO scratch VALUES (1);
";

/// Each relation's file, and that of `documents`' TOAST table under the name `toast`.
const FILES: &str = "
    SELECT relname, pg_relation_filepath(oid) FROM pg_class
    UNION ALL SELECT 'toast', pg_relation_filepath(reltoastrelid) FROM pg_class WHERE relname = 'documents'
";

static ORIGINAL: LazyLock<(Cluster, BTreeMap<String, String>)> = LazyLock::new(|| {
    let cluster = Cluster::new(newest());
    let lines = cluster.execute(&format!("{SCRIPT}{FILES}"));
    let pairs = lines.lines().filter_map(|line| line.split_once('|'));
    let files = pairs
        .map(|(name, file)| (name.into(), file.into()))
        .collect();
    (cluster, files)
});

/// A copy to damage.
pub fn with_checksums() -> Cluster {
    ORIGINAL.0.copy()
}

/// A copy in which an edited page is judged by its contents.
pub fn without_checksums() -> Cluster {
    with_checksums().without_checksums()
}

pub fn file(relation: &str) -> &'static str {
    &ORIGINAL.1[relation]
}

pub fn check(cluster: &Cluster, arguments: &str) -> Outcome {
    cluster
        .tools(&format!("check --format json {arguments}"))
        .run()
}

/// Checks `table` while `file` is as `damage` leaves its bytes.
pub fn check_with(
    cluster: &Cluster,
    table: &str,
    file: &str,
    damage: impl FnOnce(&mut Vec<u8>),
) -> Outcome {
    let original = fs::read(cluster.file(file)).unwrap();
    let mut bytes = original.clone();
    damage(&mut bytes);
    fs::write(cluster.file(file), bytes).unwrap();
    let outcome = check(cluster, table);
    fs::write(cluster.file(file), original).unwrap();
    outcome
}

pub fn page(bytes: &mut [u8], block: u32) -> &mut Page {
    &mut bytes.as_chunks_mut().0[block as usize]
}

pub fn put<const N: usize>(page: &mut Page, offset: usize, bytes: [u8; N]) {
    page[offset..][..N].copy_from_slice(&bytes);
}

/// Where the line pointer of an item, counted from 1, lies.
pub const fn pointer(item: usize) -> usize {
    20 + 4 * item
}

/// Where the item itself lies.
pub fn item(page: &Page, item: usize) -> Range<usize> {
    let word = u32::from_le_bytes(*page[pointer(item)..].first_chunk().unwrap()) as usize;
    word & 0x7FFF..(word & 0x7FFF) + (word >> 17)
}

pub fn put_in_item<const N: usize>(page: &mut Page, number: usize, offset: usize, bytes: [u8; N]) {
    put(page, item(page, number).start + offset, bytes);
}

/// Takes an item's line pointer out of an index page.
pub fn remove_item(page: &mut Page, item: usize) {
    let lower = u16::from_le_bytes([page[PD_LOWER], page[PD_LOWER + 1]]);
    page.copy_within(pointer(item + 1)..lower.into(), pointer(item));
    put(page, PD_LOWER, (lower - 4).to_le_bytes());
}

/// A finding's relation without its schema, its file, its block, and some words of its problem.
pub type Expected<'a> = (&'a str, &'a str, Option<u32>, &'a str);

pub fn is_match(row: &Row, (relation, file, block, words): Expected<'_>) -> bool {
    let name = row["relation"].as_str().unwrap_or_default();
    name.split_once('.')
        .map_or("", |(_, name)| name)
        .starts_with(relation)
        && row["file"] == file
        && row["block"].as_u64() == block.map(u64::from)
        && row["problem"].as_str().unwrap().contains(words)
}

/// Asserts damage, with exactly these findings.
#[track_caller]
pub fn assert_findings(outcome: &Outcome, expected: &[Expected<'_>]) {
    let rows = outcome.assert_code(3).rows();
    let agree = rows.len() == expected.len()
        && rows
            .iter()
            .zip(expected)
            .all(|(row, &it)| is_match(row, it));
    assert!(agree, "expected {expected:?}: {outcome}");
}

/// Asserts damage, with this finding among others.
#[track_caller]
pub fn assert_among(outcome: &Outcome, expected: Expected<'_>) {
    let rows = outcome.assert_code(3).rows();
    assert!(
        rows.iter().any(|row| is_match(row, expected)),
        "expected {expected:?}: {outcome}"
    );
}

#[track_caller]
pub fn assert_nothing(outcome: &Outcome) {
    assert_eq!(outcome.assert_code(0).stdout, "[]\n", "{outcome}");
}

/// The same, with no warning but about what cannot be verified.
#[track_caller]
pub fn assert_nothing_but_gaps(outcome: &Outcome) {
    assert_nothing(outcome);
    let is_gap = |line: &str| {
        line.starts_with("warning: not verified: ") || line.contains("has no checksums")
    };
    assert!(outcome.stderr.lines().all(is_gap), "{outcome}");
}
