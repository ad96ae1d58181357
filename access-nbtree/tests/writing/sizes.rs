//! How full pages get, and that files stop growing.

use access_common::FreeSpaceRule;
use access_common::value::Type;
use fastrand::Rng;

use crate::index::{Index, Key, int, wide};
use crate::rig::{Outcome, row};

fn density(index: &Index) -> Outcome<f64> {
    index.check()?;
    let statistics = access_nbtree::index_statistics(&index.rig.main()?, FreeSpaceRule::Exact)?;
    Ok(statistics.avg_leaf_density)
}

fn inserted(types: &[Type], keys: impl IntoIterator<Item = Key>) -> Outcome<Index> {
    let mut index = Index::of(types, [])?;
    index.insert((0..).zip(keys))?;
    Ok(index)
}

/// The figures are those of `CREATE INDEX` on PostgreSQL 18.
#[test]
fn a_build_takes_as_many_pages_as_the_servers() -> Outcome {
    let distinct = Index::of(&[Type::Int4], (0..100_000).map(int))?;
    assert_eq!((distinct.blocks(), density(&distinct)?), (276, 89.78));
    let repeated = Index::of(&[Type::Int4], (0..100_000).map(|n| int(n % 10)))?;
    assert_eq!((repeated.blocks(), density(&repeated)?), (87, 89.12));
    Ok(())
}

#[test]
fn rising_keys_leave_leaves_nine_tenths_full() -> Outcome {
    let index = inserted(&[Type::Int4], (0..20_000).map(int))?;
    assert!((88.0..91.0).contains(&density(&index)?));
    Ok(())
}

#[test]
fn runs_of_equal_keys_are_merged_and_packed() -> Outcome {
    let index = inserted(&[Type::Int4], (0..40_000).map(|n| int(n % 4)))?;
    // Six bytes a row would take 30 pages, and plain entries 100.
    assert!(index.blocks() <= 40, "{} pages", index.blocks());
    assert!(index.check()?.posting_tuples > 0);
    Ok(())
}

#[test]
fn pivots_keep_only_the_columns_that_they_need() -> Outcome {
    let types = [Type::Int4, Type::Text];
    let key = |number: u32| [int(number as i32 / 3), wide(number, 100)].concat();
    let index = inserted(&types, (0..3000).map(key))?;
    assert_eq!(index.check()?.pivot_columns_max, 1);
    Ok(())
}

#[test]
fn the_widest_keys_make_a_shallow_tree_in_either_order() -> Outcome {
    for order in [|n| n, |n| 1000 - n] {
        let index = inserted(&[Type::Text], (0..500).map(|n| wide(order(n), 2684)))?;
        assert!(index.check()?.levels.len() <= 10);
    }
    Ok(())
}

#[test]
fn a_queue_levels_off() -> Outcome {
    let (mut index, mut sizes) = (Index::of(&[Type::Text], [])?, Vec::new());
    for first in (0..40).map(|round| round * 200) {
        index.insert((first..first + 200).map(|number| (number, wide(number, 700))))?;
        index.vacuum(|dead, _| dead < row(first))?;
        sizes.push(index.blocks());
    }
    assert!(index.check()?.levels.len() > 2);
    assert!(sizes[39] <= sizes[5] + 2, "{sizes:?}");
    Ok(())
}

#[test]
fn random_churn_levels_off() -> Outcome {
    let (mut index, mut sizes) = (Index::of(&[Type::Text], [])?, Vec::new());
    let random = &mut Rng::with_seed(5);
    for first in (0..60).map(|round| round * 500) {
        index.insert((first..first + 500).map(|n| (n, wide(random.u32(..1 << 24), 100))))?;
        index.vacuum(|dead, _| dead < row(first))?;
        sizes.push(index.blocks());
    }
    assert!(sizes[59] * 10 <= sizes[29] * 11, "{sizes:?}");
    Ok(())
}

#[test]
fn deleted_pages_wait_for_older_snapshots() -> Outcome {
    let rows = |first: u32| (first..first + 100).map(|number| (number, wide(number, 700)));
    let mut index = Index::of(&[Type::Text], (0..300).map(|number| wide(number, 700)))?;
    index.snapshot = Some(index.transaction + 1);
    let free = index.vacuum(|_, _| true)?;
    index.insert(rows(1000))?;
    assert_eq!(index.check()?.free, free);

    index.snapshot = None;
    index.vacuum(|_, _| false)?;
    let blocks = index.blocks();
    index.insert(rows(2000))?;
    assert_eq!(index.blocks(), blocks);
    Ok(())
}

#[test]
fn pages_that_were_never_formatted_are_reused() -> Outcome {
    let mut index = Index::of(&[Type::Int4], (0..10).map(int))?;
    let file = index.rig.main()?;
    (0..2).try_for_each(|_| index.rig.store.writer().append(file.file()).map(drop))?;
    assert_eq!(index.vacuum(|_, _| false)?, 2);
    index.insert((10..500).map(|number| (number, int(number as i32))))?;
    assert_eq!((index.check()?.free, index.blocks()), (0, 4));
    Ok(())
}
