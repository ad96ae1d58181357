//! Cases that random work would seldom reach.

use std::collections::BTreeSet;

use storage_readstream::ReadMode;

use crate::checker::{CLEANUP, POPULATED, SPLIT, check};
use crate::rig::{Outcome, Rig};
use crate::support::{Row, build, hash_of, insert, vacuum};

fn distinct(numbers: std::ops::Range<u32>) -> impl Iterator<Item = Row> {
    numbers.map(|number| (number, Some(number as i32)))
}

#[test]
fn a_build_has_the_buckets_that_the_server_chooses() -> Outcome {
    for (expected_rows, rows, buckets) in [
        (0, 0, 2),
        (920, 920, 2),
        (921, 921, 4),
        (2763, 2000, 16),
        (160_000, 160_000, 640),
        // Estimates that are far off give way to the count.
        (0, 9000, 32),
        (u64::MAX, 9000, 32),
    ] {
        let rig = Rig::new(16, ReadMode::Stream)?;
        build(&rig, expected_rows, distinct(0..rows))?;
        rig.commit()?;
        let survey = check(&rig.crash()?)?;
        assert_eq!(survey.buckets, buckets, "{expected_rows} rows expected");
        assert!(survey.rows.into_keys().eq(0..rows) && survey.is_squeezed);
        assert_eq!(survey.recorded_entries, f64::from(rows));
    }
    Ok(())
}

/// 16 buckets that one more entry overfills. All entries are in the first, and half will move.
fn rows_about_to_split() -> Vec<Row> {
    let keys = (0..).filter(|&key| hash_of(key) & 15 == 0).map(Some);
    (0..16 * 307 + 400).zip(keys).collect()
}

#[test]
fn a_split_can_end_at_any_step_and_be_finished_in_each_way() -> Outcome {
    let rows = rows_about_to_split();
    let (built, later) = rows.split_at(16 * 307);
    let mut states = BTreeSet::new();
    let (mut survivors, mut steps) = (1, 1);
    while survivors <= steps {
        for way in 0..3 {
            let rig = Rig::new(2048, [ReadMode::Stream, ReadMode::Block][survivors % 2])?;
            build(&rig, built.len() as u64, built.to_vec())?;
            let split = |rig: &Rig| insert(rig, [later[0]]);
            let rig = rig.crash_during(split, |taken| {
                steps = taken;
                survivors
            })?;
            let mut expected: Vec<u32> = (0..=later[0].0).collect();
            let survey = check(&rig)?;
            assert!(survey.rows.keys().eq(&expected));
            states.insert(survey.flags);

            // These go to both halves of the unfinished split, and with 399 another begins.
            let more = &later[1..][..if way == 0 { 399 } else { 20 }];
            insert(&rig, more.to_vec())?;
            expected.extend(more.iter().map(|row| row.0));
            if way == 1 {
                vacuum(&rig, [])?;
            } else if way == 2 {
                let dead: Vec<u32> = expected.extract_if(.., |row| *row % 3 == 0).collect();
                assert_eq!(vacuum(&rig, dead.clone())?.0, dead.len() as u64);
            }
            let survey = check(&rig)?;
            assert!(survey.rows.keys().eq(&expected));
            assert_eq!((survey.flags, survey.stored_entries), (0, expected.len()));
            assert_eq!(survey.recorded_entries, expected.len() as f64);
        }
        survivors += 1;
    }
    assert_eq!(states, BTreeSet::from([0, SPLIT | POPULATED, CLEANUP]));
    Ok(())
}

#[test]
fn equal_keys_cost_the_same_however_many_there_are() -> Outcome {
    let rig = Rig::new(1024, ReadMode::Stream)?;
    let equal = |numbers: std::ops::Range<u32>| numbers.map(|number| (number, Some(7)));
    build(&rig, 100_000, equal(0..100_000))?;
    rig.store.pool().take_statistics();
    insert(&rig, equal(100_000..103_000))?;
    let pins = rig.store.pool().take_statistics().hits;
    assert!((3000..3000 * 8).contains(&pins), "{pins} pins");
    let survey = check(&rig)?;
    assert_eq!(survey.rows.len(), 103_000);
    assert!(survey.longest_chain <= 103_000usize.div_ceil(407) + 1);
    Ok(())
}

#[test]
fn a_vacuum_that_removes_nothing_changes_no_page() -> Outcome {
    let rig = Rig::new(2048, ReadMode::Stream)?;
    build(&rig, 0, rows_about_to_split())?;
    let work = |rig: &Rig| vacuum(rig, [1_000_000]).map(drop);
    rig.crash_during(work, |steps| {
        assert_eq!(steps, 0);
        steps
    })?;
    Ok(())
}

#[test]
fn the_file_levels_off_under_churn() -> Outcome {
    let rig = Rig::new(256, ReadMode::Stream)?;
    build(&rig, 0, [])?;
    let mut sizes = Vec::new();
    for round in 0..16 {
        // Each round has another heavy key, whose chain can only grow from pages that were freed.
        let key = |number: u32| [number, round, round, round][number as usize % 4] as i32;
        let numbers = round * 2000..(round + 1) * 2000;
        insert(&rig, numbers.map(|number| (number, Some(key(number)))))?;
        vacuum(&rig, 0..round * 2000)?;
        sizes.push(rig.main()?.block_count());
    }
    assert!(sizes[15] <= sizes[3] + 1, "{sizes:?}");
    assert_eq!(check(&rig)?.rows.len(), 2000);
    Ok(())
}
