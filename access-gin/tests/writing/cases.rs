//! What the random cases are too small or too plain to reach.

use access_common::Error;
use access_common::value::Type;
use access_common::write::IndexWriter;
use storage_page::{BlockNumber, ItemNumber, TupleId};
use storage_readstream::ReadMode;

use crate::checker::check;
use crate::rig::{self, Outcome, Rig, context};
use crate::subject::{Subject, array, numbers};

#[test]
fn a_posting_tree_grows_a_third_level_and_vanishes() -> Outcome {
    // Distances of two bytes, and nearly as many leaves as the root can hold.
    const ROWS: u32 = 3_130_000;
    let id = |number: u32, item: u16| TupleId {
        block: BlockNumber(1_000_000 + number / 2),
        item: ItemNumber(number as u16 % 2 * 200 + item),
    };
    let rig = Rig::new(16, ReadMode::Stream)?;
    let subject = Subject::new(&rig, &[Type::Int4])?;
    let writer = rig.store.writer();
    let datum = array(&Type::Int4, &["7"])?;
    let mut builder = subject.writer.build(context(&writer, 3), 0)?;
    // Each block's rows come backwards, and the first has only one, so that batches end within blocks.
    (1..ROWS).try_for_each(|number| builder.add(&[Some(&datum)], id(number ^ 1, 1)))?;
    builder.finish()?;
    assert_eq!(check(&rig, &subject.types)?.posting_levels, 2);

    let mut rows: Vec<TupleId> = (0..ROWS)
        .filter(|&number| number != 1)
        .map(|number| id(number, 1))
        .collect();
    for number in (0..ROWS).filter(|number| number % 100_000 < 400) {
        rows.push(id(number, 2));
        subject.insert(context(&writer, 4), id(number, 2), &numbers([7]))?;
    }
    rows.sort();
    let kept = rows.split_off(rows.len() * 2 / 3);
    let (removed, _) = subject.vacuum(context(&writer, 5), rows.iter().copied())?;
    let contents = check(&rig, &subject.types)?;
    assert_eq!((removed, contents.posting_levels), (rows.len() as u64, 3));
    assert!(contents.rows.values().eq([&kept]));

    subject.vacuum(context(&writer, 6), kept)?;
    assert_eq!(check(&rig, &subject.types)?.counts[1..], [1, 0, 1]);
    Ok(())
}

#[test]
fn a_row_cut_short_leaves_pages_that_vacuum_frees() -> Outcome {
    let rig = Rig::new(1024, ReadMode::Stream)?;
    let subject = Subject::new(&rig, &[Type::Int4])?;
    subject.build(context(&rig.store.writer(), 3), [])?;
    let insert = |rig: &Rig| {
        subject.insert(
            context(&rig.store.writer(), 4),
            rig::row(1),
            &numbers(0..2000),
        )
    };
    let rig = rig.crash_during(insert, |_| 2)?;

    let subject = Subject::new(&rig, &[Type::Int4])?;
    let contents = check(&rig, &subject.types)?;
    assert_eq!((contents.rows.len(), contents.stray_pages), (0, 2));
    let (_, free) = subject.vacuum(context(&rig.store.writer(), 5), [])?;
    assert_eq!(free, contents.counts[0] - 2);
    assert_eq!(check(&rig, &subject.types)?.stray_pages, 0);
    Ok(())
}

#[test]
fn equal_elements_share_a_key_however_they_are_written() -> Outcome {
    for (element_type, spellings) in [
        (Type::Numeric, ["1.5", "1.50"]),
        (Type::Float8, ["0", "-0"]),
    ] {
        let rig = Rig::new(16, ReadMode::Stream)?;
        let subject = Subject::new(&rig, std::slice::from_ref(&element_type))?;
        let (writer, file) = (rig.store.writer(), rig.main()?);
        let mut context = context(&writer, 3);
        // The spellings then meet in the sort too.
        context.memory_bytes = 1;
        let [one, other, both] =
            [&spellings[..1], &spellings[1..], &spellings].map(|texts| array(&element_type, texts));
        let datums = [one?, other?, both?];
        let mut builder = subject.writer.build(context, 0)?;
        for number in 0..90 {
            builder.add(&[Some(&datums[number as usize / 30])], rig::row(number))?;
        }
        builder.finish()?;
        for (number, datum) in (90..).zip(&datums) {
            (subject.writer).insert(context, &[Some(datum)], rig::row(number))?;
        }
        subject.vacuum(context, [])?;
        let keys = writer
            .edit(file.file(), BlockNumber(1))?
            .line_pointers()
            .len();
        assert_eq!(
            (keys, subject.vacuum(context, (0..93).map(rig::row))?.0),
            (1, 93)
        );
    }
    Ok(())
}

#[test]
fn oversized_and_malformed_keys_are_refused() -> Outcome {
    let rig = Rig::new(16, ReadMode::Stream)?;
    let subject = Subject::new(&rig, &[Type::Text])?;
    let writer = rig.store.writer();
    let (index, context, row) = (&subject.writer, context(&writer, 3), rig::row(0));
    let text = |length: usize| array(&Type::Text, &["a".into(), "x".repeat(length)]);
    let (longest, too_long, huge) = (text(2700)?, text(2701)?, text(70_000)?);

    let mut builder = index.build(context, 0)?;
    for datum in [&too_long, &huge] {
        let result = index.build(context, 0)?.add(&[Some(datum)], row);
        assert!(matches!(result, Err(Error::KeyTooLarge { .. })));
    }
    builder.add(&[Some(&longest)], row)?;
    builder.finish()?;
    index.check_size(&[Some(&longest)])?;
    for result in [
        index.check_size(&[Some(&too_long)]),
        index.insert(context, &[Some(&too_long)], row),
    ] {
        assert!(matches!(
            result,
            Err(Error::KeyTooLarge {
                bytes: 2720,
                bytes_max: 2712
            })
        ));
    }
    let result = index.insert(context, &[Some(&longest[..100])], row);
    assert!(matches!(result, Err(Error::MalformedKey { .. })));
    let contents = check(&rig, &subject.types)?;
    assert_eq!((contents.rows.len(), contents.pending_pages), (2, 0));
    Ok(())
}
