//! Searches on other threads, while the writer merges, splits and deletes pages.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use access_common::FullTransactionId;
use access_common::value::Type;
use access_gin::{ArrayMatch, GinIndex};
use storage_page::TupleId;
use storage_readstream::ReadMode;

use crate::rig::{Outcome, Rig, context, row};
use crate::subject::{Element, Row, Subject, wide};

const ROWS_PER_ROUND: u32 = 400;

/// Which rows a new snapshot sees, and the snapshots that are open.
struct Clock {
    transaction: u64,
    visible: Range<u32>,
    snapshots: BTreeMap<u64, (u64, Range<u32>)>,
}

fn id(number: u32) -> TupleId {
    row(number * 800)
}

/// A key that all rows have, one that a round's rows have, and one of a few rows.
fn elements(number: u32) -> [Element; 3] {
    [
        wide(0, 0),
        wide(number / ROWS_PER_ROUND, 2700 - 8),
        wide(number / 4, 1500),
    ]
}

fn values(number: u32) -> Row {
    vec![Some(elements(number).map(Some).to_vec())]
}

fn read(
    rig: &Rig,
    subject: &Subject,
    index: &GinIndex,
    clock: &Mutex<Clock>,
    reader: u64,
    random: &mut fastrand::Rng,
) -> Outcome {
    let visible = {
        let mut clock = clock.lock().expect("no thread has panicked");
        let snapshot = (clock.transaction, clock.visible.clone());
        clock.snapshots.insert(reader, snapshot);
        clock.visible.clone()
    };
    // Recent rows are on the move, and so are the neighbours of the oldest.
    let distance = random.u32(..50);
    let number = [visible.start + distance, visible.end - 1 - distance][random.usize(..2)];
    let kind = random.usize(..3);
    let found = subject.search(
        rig,
        index,
        0,
        &elements(number)[kind..=kind],
        ArrayMatch::All,
    )?;
    let group = [u32::MAX, ROWS_PER_ROUND, 4][kind];
    for other in visible {
        assert_eq!(
            found.contains(&id(other)),
            other / group == number / group,
            "row {other}"
        );
    }
    Ok(())
}

fn write(rig: &Rig, subject: &Subject, clock: &Mutex<Clock>) -> Outcome {
    let writer = rig.store.writer();
    let clock = || clock.lock().expect("no thread has panicked");
    let mut vacuumed = 0;
    for number in 100..40 * ROWS_PER_ROUND {
        let (mut context, seen_from) = {
            let clock = clock();
            let now = (clock.transaction, clock.visible.clone());
            let oldest = clock
                .snapshots
                .values()
                .min_by_key(|snapshot| snapshot.0)
                .unwrap_or(&now);
            let mut context = context(&writer, clock.transaction);
            context.horizon = FullTransactionId(oldest.0);
            (context, oldest.1.start)
        };
        context.memory_bytes = 128 << 10;
        subject.insert(context, id(number), &values(number))?;
        if number % ROWS_PER_ROUND == 0 {
            subject.vacuum(context, (vacuumed..seen_from).map(id))?;
            vacuumed = seen_from;
        }
        let mut clock = clock();
        clock.transaction += 1;
        clock.visible = number.saturating_sub(6000)..number + 1;
    }
    Ok(())
}

#[test]
fn readers_find_their_rows_beside_a_writer() -> Outcome {
    let rig = Rig::new(96, ReadMode::Stream)?;
    let subject = Subject::new(&rig, &[Type::Text])?;
    subject.build(
        context(&rig.store.writer(), 3),
        (0..100).map(|number| (id(number), values(number))),
    )?;
    let index = subject.open(&rig, false)?;
    let clock = Mutex::new(Clock {
        transaction: 4,
        visible: 0..100,
        snapshots: BTreeMap::new(),
    });
    let is_done = AtomicBool::new(false);
    let keep_reading = |reader: u64| -> Outcome {
        let mut random = fastrand::Rng::with_seed(reader);
        while !is_done.load(Ordering::Relaxed) {
            read(&rig, &subject, &index, &clock, reader, &mut random)?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let readers = [0, 1, 2].map(|reader| scope.spawn(move || keep_reading(reader)));
        let written = scope.spawn(|| write(&rig, &subject, &clock)).join();
        is_done.store(true, Ordering::Relaxed);
        written.expect("the writer does not panic")?;
        (readers.into_iter()).try_for_each(|reader| reader.join().expect("a reader finds its rows"))
    })
}

#[test]
fn a_link_to_a_deleted_page_leads_on_unless_the_file_is_settled() -> Outcome {
    let rig = Rig::new(64, ReadMode::Stream)?;
    let subject = Subject::new(&rig, &[Type::Text])?;
    let (writer, file) = (rig.store.writer(), rig.main()?);
    let key = |number: u32| wide(number, 200);
    let rows = (0..200).map(|number| (row(number), vec![Some(vec![Some(key(number))])]));
    subject.build(context(&writer, 3), rows)?;

    // Putting the old root back does what a reader does that is slow to leave it.
    let root = || writer.edit(file.file(), storage_page::BlockNumber(1));
    let old_root = *root()?;
    subject.vacuum(context(&writer, 4), (1..200).map(row))?;
    let mut draft = root()?;
    *draft = old_root;
    writer.apply([draft])?;

    let search = |is_settled| {
        subject.search(
            &rig,
            &subject.open(&rig, is_settled)?,
            0,
            &[key(0)],
            ArrayMatch::Any,
        )
    };
    assert_eq!(search(false)?, [row(0)].into());
    assert!(search(true).is_err());
    Ok(())
}
