//! Moving about in a scan's rows: turning round, starting over and sampling.

use std::collections::BTreeMap;

use engine::{Comparison, Condition, Query};

use crate::{READ_MODES, cluster, next_id, open};

#[derive(Clone, Copy, Debug)]
enum Move {
    Fetch(usize),
    Reverse,
}

#[test]
fn a_random_walk_matches_the_servers_scroll_cursor() {
    let served = cluster().copy();
    let server = served.start();
    for (table, seed) in [("numbers", 1), ("numbers", 2), ("parts", 3), ("parts", 4)] {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut walk = vec![Move::Reverse, Move::Fetch(2), Move::Reverse];
        walk.extend((0..300).map(|_| match random.u8(..3) {
            0 => Move::Reverse,
            _ => Move::Fetch(1 << random.u8(..8)),
        }));

        let mut script =
            format!("BEGIN; DECLARE walk SCROLL CURSOR FOR SELECT id FROM {table} WHERE id < 200;");
        let mut directions = ["FORWARD", "BACKWARD"];
        for step in &walk {
            match step {
                Move::Fetch(count) => script += &format!("FETCH {} {count} walk;", directions[0]),
                Move::Reverse => directions.reverse(),
            }
        }
        let expected = server.client().execute(&script);
        let expected: Vec<i32> = expected.lines().map(|id| id.parse().unwrap()).collect();
        assert!(expected.len() > 1000);

        for mode in READ_MODES {
            let database = open(mode, 32);
            let snapshot = database.begin_read();
            let query = Query::new().filter(Condition::compare("id", Comparison::Less, 200));
            let scan = snapshot.relation(table).unwrap().scan(&query).unwrap();
            let owner = database.owner();
            let mut rows = scan.rows(&owner);
            let mut ours = Vec::new();
            for step in &walk {
                match step {
                    Move::Fetch(count) => {
                        ours.extend(std::iter::from_fn(|| next_id(&mut rows)).take(*count))
                    }
                    Move::Reverse => rows.reverse().unwrap(),
                }
            }
            assert_eq!(ours, expected, "{table}, seed {seed}, {mode:?}");
            drop(rows);
            assert_eq!(owner.close(), []);
        }
    }
}

#[test]
fn every_plan_starts_over_with_the_same_rows() {
    let cases = [
        ("numbers", Query::new()),
        ("numbers", Query::new().backward().limit(70)),
        ("numbers", Query::new().index("numbers_id")),
        ("numbers", Query::new().bitmap("numbers_id")),
        ("numbers", Query::new().sample(20, 1)),
        ("parts", Query::new()),
    ];
    for mode in READ_MODES {
        let database = open(mode, 32);
        let snapshot = database.begin_read();
        let owner = database.owner();
        for (table, query) in &cases {
            let scan = snapshot.relation(table).unwrap().scan(query).unwrap();
            let mut rows = scan.rows(&owner);
            let all: Vec<i32> = std::iter::from_fn(|| next_id(&mut rows)).collect();
            assert_eq!(all.len() as u64, scan.count().unwrap());
            for taken in [50, 1, all.len()] {
                rows.rewind();
                let again: Vec<i32> = std::iter::from_fn(|| next_id(&mut rows))
                    .take(taken)
                    .collect();
                assert_eq!(again, all[..taken], "{query:?}, {mode:?}");
            }
        }
    }
}

#[test]
fn only_a_sequential_scan_turns_round() {
    let database = open(READ_MODES[0], 32);
    let snapshot = database.begin_read();
    let table = snapshot.relation("numbers").unwrap();
    let scan = table.scan(&Query::new().index("numbers_id")).unwrap();
    let owner = database.owner();
    let mut rows = scan.rows(&owner);
    assert_eq!(next_id(&mut rows), Some(1));
    assert!(rows.reverse().is_err());
    assert_eq!(next_id(&mut rows), Some(2));
}

#[test]
fn a_sample_is_all_the_rows_of_so_many_blocks() {
    let listing = cluster()
        .copy()
        .execute("SELECT id, (ctid::text::point)[0] FROM numbers");
    let block_of: BTreeMap<i32, &str> = (listing.lines().map(|line| line.split_once('|').unwrap()))
        .map(|(id, block)| (id.parse().unwrap(), block))
        .collect();
    let sample = |mode, seed| {
        let database = open(mode, 32);
        let snapshot = database.begin_read();
        let scan = snapshot
            .relation("numbers")
            .unwrap()
            .scan(&Query::new().sample(25, seed))
            .unwrap();
        let owner = database.owner();
        let mut rows = scan.rows(&owner);
        let ids: Vec<i32> = std::iter::from_fn(|| next_id(&mut rows)).collect();
        assert_eq!(owner.statistics().blocks_read, 25);
        ids
    };

    let ids = sample(READ_MODES[0], 1);
    let blocks: Vec<&str> = ids.iter().map(|id| block_of[id]).collect();
    let on_those_blocks = block_of.iter().filter(|(_, block)| blocks.contains(block));
    assert!(ids.len() > 100);
    assert_eq!(ids, on_those_blocks.map(|(id, _)| *id).collect::<Vec<_>>());
    assert_eq!(ids, sample(READ_MODES[1], 1));
    assert_ne!(ids, sample(READ_MODES[0], 2));
}
