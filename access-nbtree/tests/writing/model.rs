//! Random work against a model, with crashes. `SEED` replays one case, and `SEEDS` runs that many.

use std::collections::BTreeMap;
use std::fs::OpenOptions;

use access_common::value::Type;
use access_common::{Comparison, Constant, Direction, ScanKey, Test};
use fastrand::Rng;
use storage_bufmgr::FileNumber;
use storage_page::BlockNumber;
use storage_readstream::{Fork, ReadMode, Strategy};

use crate::checker;
use crate::index::{Index, Key, compare, search, wide};
use crate::rig::{Outcome, row};

/// Makes the keys of one kind of index.
struct Keys {
    types: Vec<Type>,
    /// How many values each column has, about.
    variety: u32,
    /// The most padding on text.
    width: usize,
    /// How many rows to add at a time.
    batch: u32,
}

impl Keys {
    fn of_kind(kind: u64) -> Self {
        let (types, variety, width, batch) = match kind % 10 {
            0 => (vec![Type::Int4], 1_000_000, 0, 900),
            1 => (vec![Type::Int8], 3, 0, 2500),
            2 => (vec![Type::Text], 10_000, 2680, 80),
            3 => (vec![Type::Bytea], 6, 900, 500),
            4 => (vec![Type::Bool, Type::Text, Type::Int2], 40, 1500, 120),
            5 => (vec![Type::Float8], 9, 0, 900),
            6 => (
                vec![Type::Numeric, Type::Array(Type::Int4.into())],
                9,
                0,
                400,
            ),
            7 => (vec![Type::Oid, Type::Int4], 60, 0, 900),
            8 => (vec![Type::Float4], 500, 0, 900),
            _ => (vec![Type::Date; 32], 2, 0, 200),
        };
        Self {
            types,
            variety,
            width,
            batch,
        }
    }

    fn draw(&self, random: &mut Rng) -> Key {
        let datum = |column_type: &Type| {
            let value = random.u32(..self.variety);
            let signed = i64::from(value) - i64::from(self.variety / 2);
            let text = match column_type {
                _ if random.u8(..12) == 0 => return None,
                Type::Text | Type::Bytea => {
                    return wide(value, value as usize * 7919 % self.width).remove(0);
                }
                Type::Date => return Some((signed as i32).to_le_bytes().to_vec()),
                Type::Bool => value.is_multiple_of(2).to_string(),
                Type::Oid => (value * 70_000_000).to_string(),
                Type::Int8 => [i64::MIN, 0, i64::MAX][value as usize].to_string(),
                Type::Numeric => format!("{signed}.5{}", "0".repeat(random.usize(..3))),
                Type::Array(_) => format!("{{{signed},NULL}}"),
                Type::Float4 | Type::Float8 if random.bool() => {
                    ["NaN", "-0", "0", "Infinity", "-Infinity"][random.usize(..5)].to_owned()
                }
                _ => signed.to_string(),
            };
            Some(column_type.parse(text.as_bytes()).unwrap())
        };
        self.types.iter().map(datum).collect()
    }
}

#[test]
fn random_work_matches_the_model() -> Outcome {
    let number = |name| std::env::var(name).ok().map(|text| text.parse().unwrap());
    let seeds = number("SEED").map_or(0..number("SEEDS").unwrap_or(20), |seed| seed..seed + 1);
    for seed in seeds {
        println!("SEED={seed}");
        run(seed)?;
    }
    Ok(())
}

fn run(seed: u64) -> Outcome {
    let (random, keys) = (&mut Rng::with_seed(seed), Keys::of_kind(seed));
    let mode = [ReadMode::Stream, ReadMode::Block][random.usize(..2)];
    let is_tiny = (seed / 10).is_multiple_of(2);
    let mut index = Index::new(if is_tiny { 16 } else { 8192 }, mode, &keys.types)?;
    let built = random.u32(..3) * keys.batch;
    index.build((0..built).map(|number| (number, keys.draw(random))))?;
    index.check()?;
    // Versions of a row may share a key, so this changes only what counts as a conflict.
    index.is_unique = true;

    for _ in 0..10 {
        let (before, start) = (index.rows.clone(), checkpoint(&index)?);
        if random.u8(..5) < 3 {
            add_rows(&mut index, &keys, random)?;
        } else {
            remove_rows(&mut index, &keys, random)?;
        }
        if random.u8(..3) == 0 {
            if !is_tiny {
                cut_log(&index, start, random)?;
            }
            index.rig = index.rig.crash()?;
            // Whatever the work did not touch is there, and nothing that never was.
            let found = checker::check(&index.rig.main()?, &index.types)?.entries;
            let found: BTreeMap<_, _> = found.into_iter().map(|(key, row)| (row, key)).collect();
            let mut untouched = before.keys().filter(|row| index.rows.contains_key(row));
            assert!(untouched.all(|row| found.contains_key(row)));
            let known = |row| before.get(row).or(index.rows.get(row));
            assert!(found.iter().all(|(row, key)| known(row) == Some(key)));
            index.rows = found;
        }
        index.check()?;
        look_up(&mut index, &keys.draw(random))?;
    }
    let free = index.vacuum(|_, _| true)?;
    let shape = index.check()?;
    assert!(shape.levels.iter().all(|level| level.len() == 1));
    assert_eq!(
        (shape.free, shape.half_dead, shape.fast_level),
        (free, 0, 0)
    );
    Ok(())
}

fn add_rows(index: &mut Index, keys: &Keys, random: &mut Rng) -> Outcome {
    let unused = (0..).filter(|&number| !index.rows.contains_key(&row(number)));
    let numbers = unused.step_by(random.usize(1..4)).take(keys.batch as usize);
    let mut rows: Vec<_> = numbers.map(|number| (number, keys.draw(random))).collect();
    match random.u8(..4) {
        0 => random.shuffle(&mut rows),
        1 => rows.sort_by(|left, right| compare(&keys.types, &left.1, &right.1)),
        2 => rows.sort_by(|left, right| compare(&keys.types, &right.1, &left.1)),
        _ => {}
    }
    // Entries that are there already change nothing.
    rows.extend_from_within(..rows.len() / 4);
    Ok(index.insert(rows)?)
}

fn remove_rows(index: &mut Index, keys: &Keys, random: &mut Rng) -> Outcome {
    let (first, second) = (keys.draw(random), keys.draw(random));
    let (percent, is_inside) = (random.u8(..80), random.bool());
    let free = index.vacuum(|_, key| {
        let is_between = compare(&keys.types, key, &first) != compare(&keys.types, key, &second);
        is_between == is_inside || random.u8(..100) < percent
    })?;
    let shape = index.check()?;
    assert_eq!((shape.free, shape.half_dead), (free, 0));
    Ok(())
}

fn look_up(index: &mut Index, key: &Key) -> Outcome {
    let equal = (index.rows.iter()).filter(|(_, other)| compare(&index.types, key, other).is_eq());
    let equal: Vec<_> = equal.map(|(&row, _)| row).collect();
    let conflicts = if key.contains(&None) { &[] } else { &*equal };
    assert_eq!(index.conflicts(key)?, conflicts);

    let scan_key = |(column, datum): (usize, &Option<Vec<u8>>)| {
        let value_type = index.types[column].clone();
        let equals = |datum| Test::Compare(Comparison::Equal, Constant { value_type, datum });
        let test = datum.clone().map_or(Test::IsNull, equals);
        ScanKey { column, test }
    };
    let keys: Vec<_> = key.iter().enumerate().map(scan_key).collect();
    for order in [Direction::Forward, Direction::Backward] {
        assert_eq!(
            search(&index.open(true)?, &index.owner(), &keys, order)?,
            equal
        );
    }
    Ok(())
}

/// Commits, and says where the log ends.
fn commit(index: &Index) -> Outcome<u64> {
    index.rig.commit()?;
    let (marker, owner) = (
        index.rig.store.file(FileNumber(1), Fork::FreeSpace),
        index.owner(),
    );
    let pin = owner.read(&marker, BlockNumber(0), Strategy::Normal)?;
    Ok(pin.lock_shared().log_position().0)
}

/// Where the log started, and the files that say how far it was durable then.
struct Checkpoint {
    start: u64,
    header: Vec<u8>,
    manifest: Vec<u8>,
}

const HEADER_BYTES: usize = 4096;

fn checkpoint(index: &Index) -> Outcome<Checkpoint> {
    let start = commit(index)?;
    index.rig.store.writer().checkpoint()?;
    let read = |name| std::fs::read(index.rig.store.folder().join(name));
    Ok(Checkpoint {
        start,
        header: read("wal")?[..HEADER_BYTES].to_vec(),
        manifest: read("manifest")?,
    })
}

/// Makes any step since `checkpoint` the last. No page may have been written back.
fn cut_log(index: &Index, checkpoint: Checkpoint, random: &mut Rng) -> Outcome {
    let kept = random.u64(..=commit(index)? - checkpoint.start);
    let folder = index.rig.store.folder();
    let log = OpenOptions::new().write(true).open(folder.join("wal"))?;
    log.set_len(HEADER_BYTES as u64 + kept)?;
    std::os::unix::fs::FileExt::write_all_at(&log, &checkpoint.header, 0)?;
    Ok(std::fs::write(
        folder.join("manifest"),
        checkpoint.manifest,
    )?)
}

#[test]
fn an_interrupted_deletion_is_worked_around_and_then_finished() -> Outcome {
    let (mut half_dead, mut detached) = (0, 0);
    for seed in 0..24 {
        let random = &mut Rng::with_seed(seed);
        let keys = || (0..100).map(|value| wide(value, 2600));
        let mut index = Index::of(&[Type::Text], keys())?;
        index.is_unique = true;
        let start = checkpoint(&index)?;
        index.vacuum(|dead, _| dead >= row(seed as u32 % 2 * 10))?;
        cut_log(&index, start, random)?;
        index.rig = index.rig.crash()?;
        let shape = checker::check(&index.rig.main()?, &index.types)?;
        (half_dead, detached) = (half_dead + shape.half_dead, detached + shape.detached);
        index.rows = shape
            .entries
            .into_iter()
            .map(|(key, row)| (row, key))
            .collect();

        index.insert((100..).zip(keys()))?;
        index.check()?;
        keys().try_for_each(|key| look_up(&mut index, &key))?;
        let free = index.vacuum(|_, _| false)?;
        let shape = index.check()?;
        assert_eq!((shape.free, shape.half_dead), (free, 0));
    }
    assert!(half_dead > 5 && detached > 2, "{half_dead} and {detached}");
    Ok(())
}
