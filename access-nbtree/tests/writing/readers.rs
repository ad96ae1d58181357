//! Searches beside the writer. Entries that stay throughout must be found once each, and in order.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use access_common::value::Type;
use access_common::{Comparison, Constant, Direction, ScanKey, Test, TidSource};
use fastrand::Rng;
use storage_page::TupleId;
use storage_readstream::{ReadMode, ResourceOwner};

use crate::index::{Index, int, search, wide};
use crate::rig::{Outcome, row};

const WIDTH: usize = 1500;

/// The rows below this stay, each with 100 times its number for its key.
const STAYING: u32 = 12;

fn staying_index(pool_pages: usize) -> Outcome<Index> {
    let mut index = Index::new(pool_pages, ReadMode::Stream, &[Type::Text])?;
    index.build((0..STAYING).map(|number| (number, wide(number * 100, WIDTH))))?;
    Ok(index)
}

/// Adds a cluster of rows, or removes most of those that do not stay.
fn churn(index: &mut Index, random: &mut Rng) -> Outcome {
    if random.u8(..3) == 0 {
        index.vacuum(|dead, _| dead >= row(STAYING) && random.u8(..20) > 0)?;
        return Ok(());
    }
    let (first, spread) = (random.u32(..STAYING * 100), random.u32(1..400));
    let numbers = (index.transaction as u32 * 40..).take(40);
    Ok(index.insert(numbers.map(|number| (number, wide(first + random.u32(..spread), WIDTH))))?)
}

/// Keys for a stretch of the staying rows, and those rows.
fn stretch(random: &mut Rng) -> (Vec<ScanKey>, Vec<TupleId>) {
    let (first, last) = (random.u32(..STAYING / 2), random.u32(STAYING / 2..STAYING));
    let key = |comparison, number: u32| {
        let (value_type, datum) = (Type::Text, wide(number * 100, WIDTH).remove(0).unwrap());
        let test = Test::Compare(comparison, Constant { value_type, datum });
        ScanKey { column: 0, test }
    };
    let keys = vec![
        key(Comparison::GreaterOrEqual, first),
        key(Comparison::LessOrEqual, last),
    ];
    match random.bool() {
        true => (keys, (first..=last).map(row).collect()),
        false => (Vec::new(), (0..STAYING).map(row).collect()),
    }
}

fn assert_found(mut found: Vec<TupleId>, expected: &[TupleId]) {
    assert_eq!(BTreeSet::from_iter(&found).len(), found.len(), "a repeat");
    found.retain(|&found| found < row(STAYING));
    assert_eq!(found, expected);
}

#[test]
fn an_idle_search_survives_whatever_its_own_thread_writes() -> Outcome {
    let random = &mut Rng::with_seed(1);
    let mut index = staying_index(1024)?;
    // Opened once, so that the root it saw is long gone.
    let (tree, owner) = (index.open(false)?, index.owner());
    for order in [Direction::Forward, Direction::Backward].repeat(40) {
        index.snapshot = None;
        (0..4).try_for_each(|_| churn(&mut index, random))?;
        index.snapshot = Some(index.transaction + 1);
        let (keys, expected) = stretch(random);
        let (mut search, mut found) = (tree.search(&owner, &keys, order), Vec::new());
        while search.next_batch(&mut found)? {
            if random.u8(..5) == 0 {
                churn(&mut index, random)?;
            }
        }
        if order == Direction::Backward {
            found.reverse();
        }
        assert_found(found, &expected);
    }
    assert!(index.check()?.levels.len() > 2);
    Ok(())
}

#[test]
fn a_search_may_cross_the_whole_tree_and_come_back() -> Outcome {
    let mut index = Index::of(&[Type::Int4], [])?;
    let (tree, owner) = (index.open(false)?, index.owner());
    index.insert([(0, int(0))])?;
    let (mut search, mut found) = (tree.search(&owner, &[], Direction::Backward), Vec::new());
    search.next_batch(&mut found)?;
    index.insert((1..5000).map(|number| (number, int(number as i32))))?;
    while search.next_batch(&mut found)? {}
    assert!(found.into_iter().eq((0..5000).rev().map(row)));
    Ok(())
}

#[test]
fn readers_on_other_threads_miss_nothing() -> Outcome {
    let mut index = staying_index(64)?;
    let (tree, pool) = (&index.open(false)?, &index.rig.store.pool().clone());
    let running = &AtomicU64::new(index.transaction);
    let snapshots = [0, 1].map(|_| AtomicU64::new(index.transaction));
    std::thread::scope(|scope| {
        // The readers stop when this is dropped, as it is by a panic too.
        let writing = Arc::new(());
        for (snapshot, order) in snapshots
            .iter()
            .zip([Direction::Forward, Direction::Backward])
        {
            let writing = Arc::downgrade(&writing);
            scope.spawn(move || {
                let random = &mut Rng::with_seed(2);
                let owner = ResourceOwner::with_budget(pool, "reader", 0);
                while writing.strong_count() > 0 {
                    snapshot.store(running.load(Ordering::SeqCst), Ordering::SeqCst);
                    let (keys, expected) = stretch(random);
                    assert_found(search(tree, &owner, &keys, order).unwrap(), &expected);
                }
            });
        }
        let random = &mut Rng::with_seed(3);
        (0..400).try_for_each(|_| {
            running.store(index.transaction + 1, Ordering::SeqCst);
            index.snapshot = (snapshots.iter().map(|open| open.load(Ordering::SeqCst))).min();
            churn(&mut index, random)
        })
    })?;
    index.check()?;
    Ok(())
}
