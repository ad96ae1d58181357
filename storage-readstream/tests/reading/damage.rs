//! Pages that fail verification: who hears of them, and what each policy makes of them.

use std::fs;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU8, Ordering};

use storage_page::PageError;
use storage_readstream::{BlockNumber, Damage, Error, LogPosition, OnDamage, Page, ReadStream};

use crate::rig::{Io, Rig, eager, expect, expect_rest, list, page_for};

under_each_method!(and direct:
    a_corrupt_block_prefetched_beyond_the_limit_harms_nobody,
    several_bad_pages_in_one_read_give_a_count_and_the_first_block,
);
under_each_method!(
    bad_pages_can_be_zeroed_and_are_counted,
    wrong_checksums_can_be_ignored_but_not_bad_headers,
    without_checksums_headers_are_still_checked,
    a_page_past_the_end_of_the_log_is_bad,
    damage_never_reaches_the_wrong_owner,
    a_torn_page_that_becomes_whole_is_accepted,
    a_page_that_keeps_changing_is_reported_as_such,
);

#[track_caller]
fn damage_of<T: std::fmt::Debug>(result: Result<T, Error>) -> Box<Damage> {
    match result {
        Err(Error::Damaged(damage)) => damage,
        other => panic!("expected damage, got {other:?}"),
    }
}

fn break_header(rig: &Rig, block: u32) {
    let mut page = page_for(block);
    page.bytes_mut()[10] = 0xFF;
    page.set_checksum(BlockNumber(block));
    rig.overwrite(block, &page);
}

/// Runs `change` on the relation's file after each transfer, as another process might.
fn write_after_each_read(rig: &Rig, change: impl Fn(&fs::File) + Send + Sync + 'static) {
    let file = fs::File::options().write(true).open(&rig.path).unwrap();
    rig.disk.inject(move |_| {
        change(&file);
        None
    });
}

fn a_corrupt_block_prefetched_beyond_the_limit_harms_nobody(io: Io) {
    let rig = Rig::new(io, 64);
    rig.corrupt(5);
    let owner = rig.owner();
    expect(&mut rig.stream(&owner, 0..64, eager()), 0..5);
    assert_eq!(rig.cached(4..7), [4, 6]);
    rig.close(owner);
}

fn several_bad_pages_in_one_read_give_a_count_and_the_first_block(io: Io) {
    let rig = Rig::new(io, 8);
    rig.corrupt(2);
    break_header(&rig, 3);
    rig.corrupt(6);
    let owner = rig.owner();
    let mut stream = rig.stream(&owner, 0..8, eager());
    expect(&mut stream, 0..2);

    let first = damage_of(stream.next_block());
    assert_eq!((first.block.0, first.more_bad_pages), (2, 2));
    assert_eq!((&first.path, first.changing), (&rig.path, false));
    assert!(matches!(first.page_error, PageError::Checksum { .. }));
    assert!(
        first.to_string().ends_with("at least 3 bad pages)"),
        "{first}"
    );

    assert!(matches!(
        damage_of(stream.next_block()).page_error,
        PageError::Header(_)
    ));
    expect(&mut stream, 4..6);
    assert_eq!(damage_of(stream.next_block()).more_bad_pages, 0);
    expect_rest(&mut stream, [7]);
    drop(stream);
    rig.close(owner);
}

fn bad_pages_can_be_zeroed_and_are_counted(io: Io) {
    let rig = Rig::new(io, 4);
    rig.corrupt(1);
    break_header(&rig, 2);
    let on_disk = fs::read(&rig.path).unwrap();
    let (owner, file) = (rig.owner(), rig.file.clone().on_damage(OnDamage::Zero));
    let mut stream = ReadStream::new(&owner, &file, list(0..4), eager());
    for expected in [page_for(0), Page::zeroed(), Page::zeroed(), page_for(3)] {
        let (pin, ()) = stream.next_block().unwrap().unwrap();
        assert_eq!(*pin.lock_shared(), expected);
    }
    let statistics = owner.statistics();
    assert_eq!(
        (statistics.pages_zeroed, statistics.checksums_ignored),
        (2, 0)
    );
    assert!(fs::read(&rig.path).unwrap() == on_disk);
}

fn wrong_checksums_can_be_ignored_but_not_bad_headers(io: Io) {
    let rig = Rig::new(io, 3);
    let corrupt = rig.corrupt(0);
    break_header(&rig, 1);
    let owner = rig.owner();
    let file = rig.file.clone().on_damage(OnDamage::IgnoreChecksum);
    let mut stream = ReadStream::new(&owner, &file, list(0..3), eager());
    let (pin, ()) = stream.next_block().unwrap().unwrap();
    assert_eq!(*pin.lock_shared(), corrupt);
    assert_eq!(damage_of(stream.next_block()).block.0, 1);
    expect_rest(&mut stream, [2]);
    let statistics = owner.statistics();
    assert_eq!(
        (statistics.pages_zeroed, statistics.checksums_ignored),
        (0, 1)
    );
}

fn without_checksums_headers_are_still_checked(io: Io) {
    let rig = Rig::with_settings(io, 2, |settings| settings.verify_checksums = false);
    let corrupt = rig.corrupt(0);
    break_header(&rig, 1);
    let owner = rig.owner();
    let mut stream = rig.stream(&owner, 0..2, eager());
    let (pin, ()) = stream.next_block().unwrap().unwrap();
    assert_eq!(*pin.lock_shared(), corrupt);
    assert_eq!(damage_of(stream.next_block()).block.0, 1);
}

/// There are no warnings to misdirect: each reader meets the page under its own policy and counters.
fn damage_never_reaches_the_wrong_owner(io: Io) {
    let rig = Rig::new(io, 4);
    rig.corrupt(2);
    let (lenient, strict) = (rig.owner(), rig.owner());
    let file = rig.file.clone().on_damage(OnDamage::Zero);
    let mut stream = ReadStream::new(&lenient, &file, list(0..4), eager());
    expect(&mut stream, 0..2);

    assert_eq!(damage_of(rig.read(&strict, 2)).block.0, 2);
    let (pin, ()) = stream.next_block().unwrap().unwrap();
    assert!(pin.lock_shared().is_new());
    assert_eq!(lenient.statistics().pages_zeroed, 1);
    assert_eq!(strict.statistics().pages_zeroed, 0);
}

fn a_torn_page_that_becomes_whole_is_accepted(io: Io) {
    let rig = Rig::new(io, 1);
    rig.corrupt(0);
    write_after_each_read(&rig, |file| {
        file.write_all_at(page_for(0).bytes(), 0).unwrap()
    });
    let owner = rig.owner();
    rig.read(&owner, 0).unwrap();
    assert_eq!(owner.statistics().reads, 2);
}

fn a_page_that_keeps_changing_is_reported_as_such(io: Io) {
    let rig = Rig::new(io, 1);
    break_header(&rig, 0);
    let version = AtomicU8::new(0);
    write_after_each_read(&rig, move |file| {
        let byte = version.fetch_add(1, Ordering::Relaxed);
        file.write_all_at(&[byte], 100).unwrap();
    });
    let owner = rig.owner();
    assert!(damage_of(rig.stream(&owner, [0], eager()).next_block()).changing);
}

fn a_page_past_the_end_of_the_log_is_bad(io: Io) {
    let (mut rig, end) = (Rig::new(io, 4), LogPosition(1 << 32 | 0xAB));
    for (block, position) in [(1, end), (2, LogPosition(end.0 + 1))] {
        let mut page = page_for(block);
        page.set_log_position(position);
        page.set_checksum(BlockNumber(block));
        rig.overwrite(block, &page);
    }
    rig.file = rig.file.clone().with_log_end(end);
    let owner = rig.owner();
    let mut stream = rig.stream(&owner, 1..3, eager());
    assert!(stream.next_block().is_ok());
    assert_eq!(
        damage_of(stream.next_block()).page_error.to_string(),
        "its LSN, 1/AC, is past the end of the log, 1/AB"
    );
}
