//! Files level off, and pages are reused only when no reader can come to them.

use access_common::FullTransactionId;
use access_common::value::Type;
use storage_readstream::ReadMode;

use crate::checker::check;
use crate::rig::{Outcome, Rig, context, row};
use crate::subject::{Row, Subject, numbers, wide};

/// The file's length after each round of adding `count` rows and removing those of the round before.
fn churn(element_type: Type, count: u32, make_row: impl Fn(u32) -> Row) -> Outcome<Vec<u32>> {
    let rig = Rig::new(256, ReadMode::Stream)?;
    let subject = Subject::new(&rig, &[element_type])?;
    let writer = rig.store.writer();
    subject.build(context(&writer, 3), [])?;
    let id = |number: u32| row(number * 100);
    let mut lengths = Vec::new();
    for round in 0..16 {
        let (start, transaction) = (round * count, 4 + 2 * u64::from(round));
        for number in start..start + count {
            subject.insert(context(&writer, transaction), id(number), &make_row(number))?;
        }
        let dead = (start.saturating_sub(count)..start).map(id);
        subject.vacuum(context(&writer, transaction + 1), dead)?;
        lengths.push(rig.main()?.block_count());
    }
    check(&rig, &subject.types)?;
    Ok(lengths)
}

#[test]
fn files_level_off_although_keys_and_rows_never_come_back() -> Outcome {
    // One key for ever, one for each round, and one for each row.
    let tags = |number: u32| numbers([-1, -2 - number as i32 / 5000, number as i32]);
    let words = |number: u32| vec![Some(vec![Some(wide(u32::MAX / 100 - number, 2000))])];
    for lengths in [
        churn(Type::Int4, 5000, tags)?,
        churn(Type::Text, 200, words)?,
    ] {
        assert!(lengths[15] <= lengths[5] + 2, "{lengths:?}");
    }
    Ok(())
}

#[test]
fn one_transaction_recycles_its_pending_pages() -> Outcome {
    let rig = Rig::new(256, ReadMode::Stream)?;
    let subject = Subject::new(&rig, &[Type::Int4])?;
    let writer = rig.store.writer();
    subject.build(context(&writer, 3), [])?;
    for number in 0..10_000 {
        subject.insert(context(&writer, 3), row(number), &numbers(0..4))?;
    }
    // A hundred pages have passed through the list, nine at a time.
    let contents = check(&rig, &subject.types)?;
    assert_eq!(contents.free_pages + contents.pending_pages, 9);
    Ok(())
}

#[test]
fn deleted_pages_wait_for_older_snapshots() -> Outcome {
    let rig = Rig::new(256, ReadMode::Stream)?;
    let subject = Subject::new(&rig, &[Type::Int4])?;
    let writer = rig.store.writer();
    let rows = || (0..8000).map(|number| (row(number), numbers([number as i32])));
    // The stamps wrap around.
    let start = u64::from(u32::MAX) - 1;
    subject.build(context(&writer, start), rows())?;
    let (_, free) = subject.vacuum(context(&writer, start + 1), (0..8000).map(row))?;
    assert!(free > 20);

    let mut beside_reader = context(&writer, start + 5);
    beside_reader.horizon = FullTransactionId(start + 1);
    let before = rig.main()?.block_count();
    subject.insert(beside_reader, row(0), &numbers(0..2000))?;
    assert_eq!(rig.main()?.block_count(), before + 5);

    // They are still in the map for a later transaction, with no vacuum in between.
    let subject = Subject::new(&rig, &[Type::Int4])?;
    let before = rig.main()?.block_count();
    subject.insert(context(&writer, start + 6), row(1), &numbers(2000..3000))?;
    assert_eq!(rig.main()?.block_count(), before);

    subject.vacuum(context(&writer, start + 7), [])?;
    let before = rig.main()?.block_count();
    subject.insert(context(&writer, start + 8), row(2), &numbers(3000..5000))?;
    assert_eq!(rig.main()?.block_count(), before);
    Ok(())
}
