//! Random work and crashes, against a map of the rows.

use std::collections::{BTreeMap, BTreeSet};

use storage_readstream::ReadMode;

use crate::checker::check;
use crate::rig::{Outcome, Rig};
use crate::support::{Row, build, hash_of, insert, vacuum};

struct Model {
    random: fastrand::Rng,
    live: BTreeMap<u32, Option<i32>>,
    /// Deleted rows and those of interrupted inserts, which may have entries.
    dead: BTreeSet<u32>,
}

impl Model {
    /// Rows with the lowest free numbers: some NULL, and many with one of three keys.
    fn new_rows(&mut self, count: usize) -> Vec<Row> {
        let is_free = |number: &u32| !self.live.contains_key(number) && !self.dead.contains(number);
        let mut key = || match self.random.u8(..10) {
            0 => None,
            1..4 => Some(0),
            4..6 => Some(self.random.i32(1..3)),
            _ => Some(self.random.i32(..)),
        };
        let numbers = (0..).filter(is_free).take(count);
        numbers.map(|number| (number, key())).collect()
    }

    fn delete_some(&mut self) {
        let (percent, doomed_key) = (self.random.u8(..25), Some(self.random.i32(0..9)));
        let doomed = (self.live).extract_if(.., |_, key| {
            *key == doomed_key || self.random.u8(..100) < percent
        });
        self.dead.extend(doomed.map(|row| row.0));
    }

    fn entries(&self) -> BTreeMap<u32, u32> {
        let entry = |(&number, key): (&u32, &Option<i32>)| Some((number, hash_of((*key)?)));
        self.live.iter().filter_map(entry).collect()
    }
}

fn run(seed: u64, pool_pages: usize, mode: ReadMode) -> Outcome {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut model = Model {
        random: random.fork(),
        live: BTreeMap::new(),
        dead: BTreeSet::new(),
    };
    let mut rig = Rig::new(pool_pages, mode)?;
    let rows = model.new_rows(random.usize(..3000));
    build(&rig, random.u64(..3000), rows.clone())?;
    model.live.extend(rows);
    // A tiny pool writes pages back all the time, so there a crash loses only the last few steps.
    let mut interrupt = |rig: Rig, work: &dyn Fn(&Rig) -> Outcome| match pool_pages {
        16 => rig.commit().and_then(|()| work(&rig)).and(rig.crash()),
        _ => rig.crash_during(work, |steps| random.usize(..=steps)),
    };

    for _ in 0..24 {
        let (action, count) = (model.random.u8(..6), model.random.usize(..1800));
        match action {
            0..3 => {
                let rows = model.new_rows(count);
                insert(&rig, rows.clone())?;
                model.live.extend(rows);
            }
            3 => {
                let rows = model.new_rows(count / 2);
                rig = interrupt(rig, &|rig| insert(rig, rows.clone()))?;
                model.dead.extend(rows.iter().map(|row| row.0));
            }
            4 => {
                model.delete_some();
                rig = interrupt(rig, &|rig| vacuum(rig, model.dead.clone()).map(drop))?;
            }
            _ => {
                model.delete_some();
                let before = check(&rig)?.rows.len();
                let (removed, free_pages) = vacuum(&rig, std::mem::take(&mut model.dead))?;
                let after = check(&rig)?;
                assert_eq!((after.flags, after.free_pages), (0, free_pages));
                assert_eq!(after.stored_entries, before - removed as usize);
                if removed > 0 {
                    assert!(after.is_squeezed);
                    assert_eq!(after.recorded_entries, after.stored_entries as f64);
                }
            }
        }
        let mut found = check(&rig)?.rows;
        found.retain(|number, _| !model.dead.contains(number));
        assert!(found == model.entries(), "seed {seed}, action {action}");
    }
    Ok(())
}

#[test]
fn random_work_and_crashes_match_the_model() -> Outcome {
    let seeds = std::env::var("SEEDS").map_or(Ok(4), |seeds| seeds.parse())?;
    for seed in 0..seeds {
        let mode = [ReadMode::Stream, ReadMode::Block][seed as usize % 2];
        run(seed, [16, 2048][seed as usize / 2 % 2], mode)?;
    }
    Ok(())
}
