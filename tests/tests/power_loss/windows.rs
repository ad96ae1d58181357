//! Crashes that need a short window, or several mishaps in a row, and so are rare in random histories.

use std::path::Path;

use engine::{Database, Query, Vacuum};
use storage_bufmgr::{FileNumber, Store};
use storage_readstream::{BufferPool, Fork};

use crate::disk::{Barrier, Call, Disk, FOLDER, Hazards, Phase, Power};
use crate::script::{
    INDEX, LARGE_LOG, NO_LOG, TABLE, crash, create_table, insert, judge, open, options, stocked,
    try_open,
};
use crate::tally::Tally;
use crate::wreckage;

fn failing(call: Call) -> Hazards {
    Hazards {
        failing_call: Some(call),
        ..Hazards::default()
    }
}

fn deadly(call: Call) -> Hazards {
    Hazards {
        deadly_call: Some(call),
        ..Hazards::default()
    }
}

#[test]
fn an_interrupted_creation_can_be_done_again() {
    let marker = Call::Sync(Barrier::Marker);
    let mishaps = [
        (deadly(marker), Power::Lost),
        (deadly(marker), Power::Kept),
        (failing(marker), Power::Kept),
        (deadly(Call::Sync(Barrier::Folder)), Power::Lost),
        (deadly(Call::Sync(Barrier::RelationFile)), Power::Lost),
        (deadly(Call::Grow), Power::Lost),
    ];
    for (seed, (hazards, power)) in (0..240).zip(mishaps.into_iter().cycle()) {
        let disk = Disk::new(seed, None);
        disk.set_hazards(hazards);
        crash(&disk, try_open(&disk, LARGE_LOG), power);

        let database = open(&disk, LARGE_LOG);
        create_table(&database);
        crash(&disk, database, Power::Lost);
        judge(&open(&disk, LARGE_LOG), [0; 2]);
    }
}

#[test]
fn a_log_whose_sync_failed_is_replayed_as_the_device_has_it() {
    let start = stocked(10);
    for _ in 0..40 {
        let disk = start.copy();
        let database = open(&disk, LARGE_LOG);
        disk.set_hazards(failing(Call::Sync(Barrier::Commit)));
        disk.enter(Phase::Commit);
        insert(&database, 10..200).unwrap_err();
        crash(&disk, database, Power::Kept);

        disk.set_hazards(deadly(Call::Sync(Barrier::RelationFile)));
        crash(&disk, try_open(&disk, LARGE_LOG), Power::Lost);
        judge(&open(&disk, LARGE_LOG), [10, 200]);
    }
}

#[test]
fn a_growth_that_cannot_be_undone_at_once_is_undone_before_closing() {
    let start = stocked(10);
    for _ in 0..10 {
        let disk = start.copy();
        let database = open(&disk, LARGE_LOG);
        disk.set_hazards(Hazards {
            repeat_odds: 1,
            ..failing(Call::Grow)
        });
        insert(&database, 10..1000).unwrap_err();
        disk.set_hazards(Hazards::default());
        database.close().unwrap();
        judge(&open(&disk, LARGE_LOG), [10; 2]);
    }
}

#[test]
fn after_a_rollback_to_a_savepoint_has_failed_each_change_says_to_roll_back_further() {
    let disk = stocked(10);
    let database = open(&disk, NO_LOG);
    let transaction = database.begin_write().unwrap();
    let (outer, inner) = (
        transaction.savepoint().unwrap(),
        transaction.savepoint().unwrap(),
    );
    transaction.create_table("new", "note text").unwrap();
    transaction.rename_relation(TABLE, "renamed").unwrap();
    disk.set_hazards(failing(Call::Write));
    inner.rollback().unwrap_err();
    disk.set_hazards(Hazards::default());

    let changes = || {
        [
            transaction.create_table("new", "note text").map(drop),
            transaction.rename_relation(TABLE, "renamed"),
        ]
    };
    for error in changes().map(|it| it.unwrap_err().to_string()) {
        assert!(error.contains("roll the transaction back"), "{error}");
    }
    outer.rollback().unwrap();
    changes().into_iter().for_each(Result::unwrap);
    transaction.rollback();
    judge(&database, [10; 2]);
}

/// A relation that gets a stray's number would take over its maps.
#[test]
fn strays_that_recovery_has_removed_stay_away() {
    let start = stocked(0);
    for _ in 0..10 {
        let disk = start.copy();
        let database = open(&disk, NO_LOG);
        let transaction = database.begin_write().unwrap();
        transaction.create_table("stray", "note text").unwrap();
        disk.kill();
        drop(transaction);
        crash(&disk, database, Power::Kept);
        assert_ne!(disk.paths(), start.paths());

        let database = open(&disk, LARGE_LOG);
        let tidy = disk.paths();
        crash(&disk, database, Power::Lost);
        assert_eq!(disk.paths(), tidy);
    }
}

fn emptied() -> Disk {
    let disk = stocked(500);
    let database = open(&disk, LARGE_LOG);
    let transaction = database.begin_write().unwrap();
    (transaction.table(TABLE).unwrap().delete(&Query::new())).unwrap();
    transaction.commit().unwrap();
    database.close().unwrap();
    disk
}

/// Nothing mends the segments of a database that was closed.
#[test]
fn a_truncation_that_a_dead_process_left_in_the_cache_is_synced() {
    let start = emptied();
    for _ in 0..30 {
        let disk = start.copy();
        let database = open(&disk, LARGE_LOG);
        disk.set_hazards(Hazards::at_one_sync_in(12));
        let _ = database.vacuum(&Vacuum::new());
        crash(&disk, database, Power::Kept);

        crash(&disk, open(&disk, LARGE_LOG).close(), Power::Lost);
        judge(&open(&disk, LARGE_LOG), [0; 2]);
    }
}

#[test]
fn space_that_a_vacuum_gave_back_stays_free() {
    let start = emptied();
    for _ in 0..10 {
        let disk = start.copy();
        let database = open(&disk, LARGE_LOG);
        database.vacuum(&Vacuum::new()).unwrap();
        crash(&disk, database, Power::Lost);

        let database = open(&disk, LARGE_LOG);
        let size = database.begin_read().relation(TABLE).unwrap().size_bytes();
        assert_eq!(size.unwrap(), Some(0));
    }
}

/// The engine cuts off only empty pages, but a store promises this for any.
#[test]
fn a_truncation_is_durable_when_it_returns() {
    let pool = |disk: &Disk| {
        let mut settings = options(disk, LARGE_LOG).pool;
        settings.storage.writable = true;
        BufferPool::new(settings).unwrap()
    };
    let open =
        |disk: &Disk| Store::open(Path::new(FOLDER), pool(disk), Default::default()).unwrap();
    let (start, number) = (stocked(500), FileNumber(16_384));
    for _ in 0..10 {
        let disk = start.copy();
        let store = open(&disk);
        let file = store.file(number, Fork::Main);
        assert!(file.block_count().unwrap() > 2);
        store.writer().truncate(&file, 1).unwrap();
        crash(&disk, (file, store), Power::Lost);
        assert_eq!(
            open(&disk).file(number, Fork::Main).block_count().unwrap(),
            1
        );
    }
}

/// The ID of the row that brings the first split.
fn find_splitting_row(database: &Database) -> i32 {
    let buckets = || {
        let snapshot = database.begin_read();
        let index = snapshot.relation(&INDEX.name(TABLE)).unwrap();
        index.pgstathashindex().unwrap().bucket_pages
    };
    let before = buckets();
    let splits = |id: &i32| {
        insert(database, *id..id + 1)
            .map(|()| buckets() > before)
            .unwrap()
    };
    (0..).find(splits).unwrap()
}

#[test]
fn a_hash_split_that_was_cut_short_is_searched_and_written_past() {
    let last = find_splitting_row(&open(&stocked(0), LARGE_LOG));
    let (start, mut tally) = (stocked(last), Tally::default());
    for _ in 0..30 {
        let disk = start.copy();
        let database = open(&disk, NO_LOG);
        disk.set_hazards(Hazards::at_one_sync_in(20));
        let least = insert(&database, last..last + 1).map_or(last, |()| last + 1);
        crash(&disk, database, Power::Lost);

        open(&disk, LARGE_LOG).close().unwrap();
        wreckage::count_structures(&disk, &mut tally);
        let database = open(&disk, LARGE_LOG);
        let count = judge(&database, [least, last + 1]);
        insert(&database, count..count + 3).unwrap();
        judge(&database, [count + 3; 2]);
    }
    assert!(tally.has("hash splits cut short"));
}
