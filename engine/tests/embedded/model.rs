//! Random changes, rollbacks, vacuums, reopenings and crashes on a tiny pool, against a map in memory.
//!
//! `SEED` replays one case, and `SEEDS` runs that many.

use std::path::Path;

use engine::{Database, Options, ReadMode, ReadModes, ReadTransaction, Vacuum};
use fastrand::Rng;

use crate::items::{INDEXES, Items, change, create_index, create_items, verify};
use crate::{options, relation_files, scratch};

const IDS: i32 = 2500;

fn random_options(random: &mut Rng) -> Options {
    let mut options = options([16, 24, 64][random.usize(..3)]);
    options.read_modes = ReadModes::all([ReadMode::Stream, ReadMode::Block][random.usize(..2)]);
    options.work_memory = [256, 32 << 10][random.usize(..2)];
    options
}

/// What a killed process would leave.
fn copy_files(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy_files(&entry.path(), &to.join(entry.file_name())),
            false => drop(std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

/// Transactions and vacuums, beside some snapshots that stay open.
fn work(database: &Database, committed: &mut Items, random: &mut Rng) {
    let mut snapshots: Vec<(ReadTransaction<'_>, Items)> = Vec::new();
    for _ in 0..14 {
        match random.u8(..12) {
            0 | 1 => drop(database.vacuum(&Vacuum::new()).unwrap()),
            2 if random.bool() => drop(
                database
                    .vacuum(&Vacuum::new().table("items").full())
                    .unwrap(),
            ),
            3 => snapshots.push((database.begin_read(), committed.clone())),
            4 if !snapshots.is_empty() => {
                let (snapshot, items) = snapshots.remove(0);
                verify(&snapshot, &items, IDS, 9, random);
            }
            _ => {
                let (transaction, mut items) = (database.begin_write().unwrap(), committed.clone());
                change(&transaction, &mut items, IDS, random);
                let (earlier, earlier_items) = (transaction.snapshot().unwrap(), items.clone());
                if random.u8(..6) == 0 {
                    let name = INDEXES[random.usize(..INDEXES.len())];
                    transaction.drop_relation(name).unwrap();
                    create_index(&transaction, name);
                }
                (0..random.u8(..4)).for_each(|_| change(&transaction, &mut items, IDS, random));
                verify(&earlier, &earlier_items, IDS, 1, random);
                drop(earlier);
                if random.u8(..4) > 0 {
                    transaction.commit().unwrap();
                    *committed = items;
                }
            }
        }
    }
    for (snapshot, items) in snapshots {
        verify(&snapshot, &items, IDS, 9, random);
    }
}

fn run(seed: u64) {
    println!("SEED={seed}");
    let random = &mut Rng::with_seed(seed);
    let mut folder = scratch();
    let database = Database::create(folder.path(), random_options(random)).unwrap();
    let transaction = database.begin_write().unwrap();
    create_items(&transaction, [100, 70][seed as usize % 2]);
    transaction.commit().unwrap();
    drop(database);

    let mut items = Items::new();
    for _ in 0..8 {
        let database = Database::open(folder.path(), random_options(random)).unwrap();
        work(&database, &mut items, random);
        verify(&database.begin_read(), &items, IDS, 9, random);
        assert_eq!(database.cluster().pool().frames_in_use(), 0);
        if random.bool() {
            let (transaction, crashed) = (database.begin_write().unwrap(), scratch());
            transaction.create_table("stray", "note text").unwrap();
            change(&transaction, &mut items.clone(), IDS, random);
            copy_files(folder.path(), crashed.path());
            drop(transaction);
            database.close().unwrap();
            folder = crashed;
        } else {
            database.close().unwrap();
        }

        // A reader of closed files takes any disagreement between their pages for damage.
        let mut read_only = random_options(random);
        read_only.read_only = true;
        let database = Database::open(folder.path(), read_only).unwrap();
        verify(&database.begin_read(), &items, IDS, 18, random);
        let main_forks = relation_files(folder.path())
            .into_iter()
            .filter(|name| !name.contains('_'));
        assert_eq!(main_forks.count(), 3 + INDEXES.len());
    }
}

#[test]
fn the_database_matches_its_model_through_every_index() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse().unwrap());
    let seeds = number("SEED").map_or(0..number("SEEDS").unwrap_or(6), |seed| seed..seed + 1);
    seeds.for_each(run);
}
