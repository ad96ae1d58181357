//! Seeded random conditions give the server's rows through every plan that applies.

use std::collections::HashSet;

use fastrand::Rng;
use tests::{Cluster, Installation, PerInstallation, io_methods, newest, on_every_installation};

use super::oracle::{Selection, ask, assert_same_lines, assert_same_set, copy, sorted_lines};
use crate::support::{pick, seeded};

const CASES_PER_ACCESS: usize = 10;
const COLUMNS: [&str; 6] = ["id", "grp", "maybe", "big", "label", "tags"];

/// A way to find rows of `items`.
#[derive(Clone, Copy, Debug)]
enum Access {
    Sequential,
    /// An index and its keys, as `ORDER BY` spells them.
    Btree(&'static str, &'static [&'static str]),
    /// An index and the columns in which it can look for a value.
    Lookup(&'static str, &'static [&'static str]),
}

const ACCESSES: [Access; 11] = [
    Access::Sequential,
    Access::Btree("items_id", &["id"]),
    Access::Btree("items_grp", &["grp"]),
    Access::Btree("items_mixed", &["grp DESC", "maybe NULLS FIRST", "big"]),
    Access::Btree("items_label", &["label DESC NULLS LAST", "id"]),
    Access::Btree("items_maybe", &["maybe DESC"]),
    Access::Lookup("items_hash_grp", &["grp"]),
    Access::Lookup("items_hash_label", &["label"]),
    Access::Lookup("items_hash_big", &["big"]),
    Access::Lookup("items_bloom", &["grp", "maybe", "label"]),
    Access::Lookup("items_gin", &["tags"]),
];

fn items(installation: &'static Installation) -> &'static Cluster {
    static CLUSTERS: PerInstallation<Cluster> = PerInstallation::new();
    CLUSTERS.get_or_build(installation, || {
        let cluster = Cluster::new(installation);
        cluster.execute(include_str!("items.sql"));
        cluster
    })
}

#[test]
fn random_conditions_match_through_every_plan() {
    on_every_installation(|installation| {
        let mut random = seeded(installation.major);
        let cluster = items(installation);
        let served = cluster.copy();
        let server = served.start();

        for access in ACCESSES {
            let selections: Vec<_> = (0..CASES_PER_ACCESS)
                .map(|_| access.random_selection(&mut random))
                .collect();
            let questions = selections.iter().flat_map(|selection| {
                let rows = format!(
                    "({} {})",
                    selection.select(&selection.columns),
                    access.order()
                );
                [
                    copy(&rows),
                    selection.select("count(*)"),
                    selection.select("sum(big)"),
                ]
            });
            let answers = ask(&server.client(), questions);
            assert!(
                answers.iter().any(|answer| answer.lines().count() > 1),
                "{access:?}"
            );

            for (selection, answers) in selections.iter().zip(answers.chunks(3)) {
                let case = Case {
                    cluster,
                    access,
                    selection,
                };
                case.assert_rows(&answers[0], &mut random);
                case.assert_number("--count", &answers[1], &mut random);
                case.assert_number("--sum big", &answers[2], &mut random);
            }
        }
    });
}

/// A bitmap of more than a thousand pages cannot stay exact in 64 kB, so rows need rechecking.
#[test]
fn lossy_bitmaps_match() {
    let cases = [
        ("items_id", "id > 12000"),
        ("items_grp", "grp <= 5"),
        ("items_maybe", "maybe is not null"),
        ("items_bloom", "grp = 4"),
        ("items_gin", "tags && '{1,20}'"),
    ];
    let selections =
        cases.map(|(_, condition)| Selection::new("items", "id,version", &[condition]));
    let cluster = items(newest());
    let expected = ask(
        &cluster.copy().start().client(),
        selections.iter().map(Selection::copy),
    );

    for (((index, _), selection), expected) in cases.iter().zip(&selections).zip(expected) {
        for mode in ["stream", "block"] {
            let flags = format!("--index {index} --bitmap --work-mem 64kB --read-mode {mode}");
            assert_same_set(&selection.scan(cluster, &flags).run(), &expected);
        }
    }
}

#[test]
fn a_small_limit_reads_little_ahead() {
    let blocks_read = |flags: &str| {
        let outcome = items(newest())
            .tools(&format!("scan items --stats --jobs 1 {flags}"))
            .run();
        outcome.assert_code(0).statistics()[0]["blocks_read"]
            .as_u64()
            .unwrap()
    };
    // The highest IDs were never committed, and any scan has to read past those.
    let backward = "--index items_id --backward --where id<=25000";
    for plan in ["", "--index items_id", backward] {
        let (few, all) = (blocks_read(&format!("{plan} --limit 3")), blocks_read(plan));
        assert!(
            few * 20 < all,
            "{plan}: {few} blocks for three rows, {all} for all"
        );
        let needed = blocks_read(&format!("{plan} --limit 3 --read-mode block"));
        assert!(
            few <= 2 * needed + 8,
            "{plan}: {few} blocks, of which {needed} were needed"
        );
    }
}

impl Access {
    /// The columns that decide the order of the rows.
    fn keys(self) -> Vec<&'static str> {
        match self {
            Self::Sequential => vec!["id"],
            Self::Btree(_, keys) => keys
                .iter()
                .map(|key| key.split(' ').next().unwrap())
                .collect(),
            Self::Lookup(..) => Vec::new(),
        }
    }

    /// Without a clause, the server's rows come in file order.
    fn order(self) -> String {
        match self {
            Self::Btree(_, keys) => format!("ORDER BY {}", keys.join(", ")),
            Self::Sequential | Self::Lookup(..) => String::new(),
        }
    }

    /// Conditions that this access can answer, often with one more that it must filter by.
    fn random_selection(self, random: &mut Rng) -> Selection {
        let mut conditions = Vec::new();
        match self {
            Self::Sequential => {
                let column = pick(random, &COLUMNS);
                conditions.push(any_condition(random, column));
            }
            Self::Btree(..) => {
                // None leaves a gap in the keys; two make a range, or contradict each other.
                for key in self.keys() {
                    for _ in 0..pick(random, &[0, 1, 1, 1, 2]) {
                        conditions.push(any_condition(random, key));
                    }
                }
            }
            Self::Lookup(_, columns) => {
                for _ in 0..pick(random, &[1, 1, 1, 2]) {
                    let column = pick(random, columns);
                    conditions.push(lookup_condition(random, column));
                }
            }
        }
        if random.u8(..3) == 0 {
            let column = pick(random, &COLUMNS);
            conditions.push(any_condition(random, column));
        }
        random.shuffle(&mut conditions);

        // The keys come first, and `version` tells the members of a HOT chain apart.
        let mut columns = self.keys();
        let others = ["id", "version"]
            .into_iter()
            .filter(|name| !self.keys().contains(name));
        columns.extend(others);
        Selection::new("items", &columns.join(","), &conditions)
    }
}

fn any_condition(random: &mut Rng, column: &str) -> String {
    match random.u8(..10) {
        0 => format!("{column} is null"),
        1 => format!("{column} is not null"),
        choice if choice < 5 || column == "tags" => lookup_condition(random, column),
        _ => format!(
            "{column} {} {}",
            pick(random, &["<", "<=", ">", ">="]),
            value(random, column)
        ),
    }
}

fn lookup_condition(random: &mut Rng, column: &str) -> String {
    let operator = if column == "tags" {
        pick(random, &["@>", "&&"])
    } else {
        "="
    };
    format!("{column} {operator} {}", value(random, column))
}

/// Mostly a value that the column holds, and now and then one just outside its range.
fn value(random: &mut Rng, column: &str) -> String {
    match column {
        "id" => random.i32(-10..26000).to_string(),
        "grp" => random.i32(-1..21).to_string(),
        "maybe" => random.i32(-1..52).to_string(),
        "big" => (random.i64(-1001..1002) * 5_000_000_000).to_string(),
        "label" => format!("'w{}'", random.u32(..305)),
        _ => {
            // Small tags are common enough for posting trees; large ones have posting lists.
            let tag = |_| {
                let limit = pick(random, &[3, 43, 610]);
                random.u32(..limit).to_string()
            };
            let mut tags: Vec<_> = (0..2).map(tag).collect();
            tags.truncate(random.usize(1..=2));
            format!("'{{{}}}'", tags.join(","))
        }
    }
}

/// One selection, to be answered through one access.
struct Case<'a> {
    cluster: &'a Cluster,
    access: Access,
    selection: &'a Selection,
}

/// The flags for one way of using an access, and the order in which it returns rows.
struct Plan {
    flags: String,
    order: Order,
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Forward,
    Backward,
    Undefined,
}

impl Case<'_> {
    /// Each plan of the access, under random settings that must not matter.
    fn plans(&self, random: &mut Rng) -> Vec<Plan> {
        let (index, variants) = match self.access {
            Access::Sequential => (
                String::new(),
                &[("", Order::Forward), ("--backward", Order::Backward)][..],
            ),
            Access::Btree(index, _) => (
                format!("--index {index}"),
                &[
                    ("", Order::Forward),
                    ("--backward", Order::Backward),
                    ("--bitmap", Order::Undefined),
                ][..],
            ),
            Access::Lookup(index, _) => (
                format!("--index {index}"),
                &[("", Order::Undefined), ("--bitmap", Order::Undefined)][..],
            ),
        };
        let plan = |&(variant, order): &(&str, Order)| {
            let settings = [
                pick(random, &["--read-mode stream", "--read-mode block"]),
                pick(random, &["", "--work-mem 64kB"]),
                pick(random, &["", "--buffers 256kB"]),
                pick(random, &["--jobs 1", "--jobs 3"]),
                "--io-method",
                pick(random, io_methods()),
            ];
            Plan {
                flags: format!("{index} {variant} {}", settings.join(" ")),
                order,
            }
        };
        variants.iter().map(plan).collect()
    }

    fn assert_number(&self, aggregate: &str, expected: &str, random: &mut Rng) {
        let plans = self.plans(random);
        let flags = format!("{} {aggregate}", plans[random.usize(..plans.len())].flags);
        let outcome = self.selection.filter(self.cluster, &flags).run();
        assert_eq!(
            outcome.assert_quiet_success().stdout,
            expected,
            "{}",
            outcome.command()
        );
    }

    /// `expected` is the server's CSV, in the access's forward order.
    fn assert_rows(&self, expected: &str, random: &mut Rng) {
        for Plan { mut flags, order } in self.plans(random) {
            let mut expected: Vec<_> = expected.lines().collect();
            if order == Order::Backward {
                expected[1..].reverse();
            }
            let mut length = expected.len();
            if random.u8(..4) == 0 {
                let limit = pick(random, &[0, 1, 7, 500]);
                flags += &format!(" --limit {limit}");
                length = length.min(1 + limit);
            }

            let outcome = self.selection.scan(self.cluster, &flags).run();
            let ours: Vec<_> = outcome.assert_quiet_success().stdout.lines().collect();
            let context = outcome.command();

            // Rows with equal keys come in any order, and a limit may cut through them.
            let returned: HashSet<_> = ours.iter().collect();
            let mut known = expected.clone();
            known.retain(|line| returned.contains(line));
            known.sort_unstable();
            assert_same_lines(&sorted_lines(&outcome.stdout), &known, context);
            assert_eq!(ours.len(), length, "{context}");
            if order != Order::Undefined {
                assert_same_lines(
                    &self.keys_of(&ours),
                    &self.keys_of(&expected[..length]),
                    context,
                );
            }
        }
    }

    /// Cuts each line down to its leading key columns.
    fn keys_of<'text>(&self, lines: &[&'text str]) -> Vec<&'text str> {
        let others = self.selection.columns.split(',').count() - self.access.keys().len();
        lines
            .iter()
            .map(|line| line.rsplitn(others + 1, ',').last().unwrap())
            .collect()
    }
}
