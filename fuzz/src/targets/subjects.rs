//! The tables whose pages are damaged. Each is as small as it can be with every kind of page in it.

use std::sync::OnceLock;

use engine::NewIndex;

use super::pages::Subject;

/// Text that sorts by `id` and does not compress.
fn noise(id: u32, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(id.into());
    let letters: String = (0..length).map(|_| random.alphanumeric()).collect();
    format!("{id:05}{letters}")
}

fn row<const N: usize>(values: [String; N]) -> Vec<Option<String>> {
    (values.into_iter())
        .map(|value| Some(value).filter(|value| !value.is_empty()))
        .collect()
}

/// Every storable type, and text in each form that a value can be stored in.
pub static HEAP: [Subject; 1] = [Subject {
    columns: "id int4, a int2, text text, number numeric, list text[], day date, at timestamptz, \
              real float8, bytes bytea, key uuid, flag bool",
    index: || NewIndex::btree("id, number, day").unique(),
    row: |id| {
        let text = match id % 20 {
            0 => noise(id, 4500),
            5 => noise(id, 30).repeat(100),
            10 => noise(id, 1200).repeat(60),
            15 => String::new(),
            _ => noise(id, 3 * id as usize % 150),
        };
        row([
            id.to_string(),
            text,
            format!("{id}.25"),
            format!("{{{id},NULL,\"a b\"}}"),
            "2024-01-31".into(),
            "2024-01-31 13:45".into(),
            "1.5".into(),
            "\\x00ff".into(),
            format!("{id:032}"),
            "t".into(),
        ])
    },
    rows: (100, 12),
    queries: &[
        "index i; id > 90",
        "",
        "backward; number > 5",
        "sample",
        "bitmap i; id > 5",
    ],
    victims: &["t", "t", "base/16385", "base/16386"],
    built: OnceLock::new(),
}];

pub static BTREE: [Subject; 2] = [
    // Long keys make three levels.
    Subject {
        columns: "id int4, a text",
        index: || NewIndex::btree("a, id").unique(),
        row: |id| row([format!("{}{id:05}", "k".repeat(900))]),
        rows: (110, 20),
        queries: &[
            "index i; a > k",
            "index i; backward",
            "bitmap i; a < l",
            "index i; id = 5",
        ],
        victims: &["i"],
        built: OnceLock::new(),
    },
    // Repeated keys make posting lists.
    Subject {
        columns: "id int4, a int8",
        index: || NewIndex::btree("a"),
        row: |id| {
            row([if id % 50 == 0 {
                String::new()
            } else {
                (id % 3 * (id % 200)).to_string()
            }])
        },
        rows: (1500, 400),
        queries: &[
            "index i; a = 0",
            "index i; backward; a < 9",
            "bitmap i; a > 390",
            "index i; a is null",
        ],
        victims: &["i"],
        built: OnceLock::new(),
    },
];

/// Half of the rows share a key, which makes overflow pages.
pub static HASH: [Subject; 1] = [Subject {
    columns: "id int4, a int4",
    index: || NewIndex::hash("a"),
    row: |id| row([(id % 2 * id).to_string()]),
    rows: (1800, 500),
    queries: &[
        "index i; a = 0",
        "bitmap i; a = 1",
        "index i; a = 3",
        "index i; a = 5",
        "index i; a = 7",
    ],
    victims: &["i"],
    built: OnceLock::new(),
}];

pub static BLOOM: [Subject; 1] = [Subject {
    columns: "id int4, a text",
    index: || NewIndex::bloom("id, a").signature_bits(2048),
    row: |id| row([(id % 7).to_string()]),
    rows: (200, 60),
    queries: &["index i; a = 3", "index i; id = 9; a = 2"],
    victims: &["i"],
    built: OnceLock::new(),
}];

pub static GIN: [Subject; 2] = [
    // Long keys of two columns make a deep tree of keys.
    Subject {
        columns: "id int4, a text[], b int4[]",
        index: || NewIndex::gin("a, b"),
        row: |id| {
            let numbers = ["", "{}", "{1,NULL}", "{1,2}"][id as usize % 4];
            row([format!("{{x,{}}}", noise(id, 900)), numbers.into()])
        },
        rows: (70, 16),
        queries: &[
            "index i; a @> {x}; b && {2}",
            "index i; b @> {}",
            "index i; a && {0,z}",
        ],
        victims: &["i"],
        built: OnceLock::new(),
    },
    // One key in every row makes a posting tree of two levels.
    Subject {
        columns: "id int4, a int2[]",
        index: || NewIndex::gin("a"),
        row: |id| row([if id % 64 == 0 { "{1,2}" } else { "{1}" }.into()]),
        rows: (8400, 100),
        queries: &["index i; a @> {1,2}", "index i; a && {1}; id < 9"],
        victims: &["i"],
        built: OnceLock::new(),
    },
];

/// The database's own files: the catalog, the counters and outcomes, and the marker.
pub static CATALOG: [Subject; 1] = [Subject {
    columns: "id int4, a text",
    index: || NewIndex::bloom("id, a"),
    row: |id| row([noise(id, if id % 8 == 0 { 3000 } else { 9 })]),
    rows: (16, 4),
    queries: &["index i; id = 14", ""],
    victims: &[
        "base/1", "base/1", "base/1", "base/1", "base/4", "base/4", "millrace",
    ],
    built: OnceLock::new(),
}];
