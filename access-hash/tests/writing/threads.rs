//! Lookups beside a writer that splits and squeezes their buckets.

use std::sync::atomic::{AtomicBool, Ordering};

use access_hash::HashIndex;
use storage_readstream::{ReadMode, ResourceOwner};

use crate::checker::check;
use crate::rig::{Outcome, Rig};
use crate::support::{Row, build, hash_of, insert, lookup, vacuum};

const KEYS: u32 = 6;
const LASTING_ROWS: u32 = 3000;

fn rows(numbers: std::ops::Range<u32>) -> impl Iterator<Item = Row> {
    numbers.map(|number| (number, Some((number % KEYS) as i32)))
}

fn assert_lasting_rows_are_found(index: &HashIndex, owner: &ResourceOwner) -> Outcome {
    for key in 0..KEYS {
        let found = lookup(index, owner, hash_of(key as i32))?;
        assert!(found.is_sorted_by(|left, right| left < right), "doubled");
        let lasting = found.into_iter().take_while(|&row| row < LASTING_ROWS);
        assert!(lasting.eq((key..LASTING_ROWS).step_by(KEYS as usize)));
    }
    Ok(())
}

/// Grows the index in waves, and removes each wave again.
fn churn(rig: &Rig) -> Outcome {
    for wave in 1..=8 {
        let numbers = LASTING_ROWS..LASTING_ROWS + 1500 * wave;
        insert(rig, rows(numbers.clone()))?;
        for part in 0..8 {
            vacuum(rig, numbers.clone().filter(|number| number / 7 % 8 == part))?;
        }
    }
    Ok(())
}

#[test]
fn lookups_never_miss_or_double_a_row() -> Outcome {
    let rig = Rig::new(48, ReadMode::Stream)?;
    build(&rig, 0, [])?;
    // It knows of two buckets.
    let stale = HashIndex::open(rig.main()?)?;
    insert(&rig, rows(0..LASTING_ROWS))?;

    let is_done = AtomicBool::new(false);
    let read = |reopens: bool| -> Outcome {
        let owner = ResourceOwner::with_budget(rig.store.pool(), "reader", 0);
        while !is_done.load(Ordering::Relaxed) {
            let fresh = reopens.then(|| rig.main()).transpose()?;
            let fresh = fresh.map(HashIndex::open).transpose()?;
            assert_lasting_rows_are_found(fresh.as_ref().unwrap_or(&stale), &owner)?;
        }
        Ok(())
    };
    std::thread::scope(|scope| -> Outcome {
        let readers = [false, true].map(|reopens| scope.spawn(move || read(reopens)));
        let written = scope.spawn(|| churn(&rig)).join();
        is_done.store(true, Ordering::Relaxed);
        for outcome in readers
            .map(|reader| reader.join())
            .into_iter()
            .chain([written])
        {
            outcome.map_err(|_| "a thread panicked")??;
        }
        Ok(())
    })?;
    assert!(check(&rig)?.buckets > 40);
    Ok(())
}
