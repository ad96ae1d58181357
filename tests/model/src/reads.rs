//! Claiming, sharing and ending reads, which may fail.

use storage_bufmgr::RunReader;
use storage_readstream::{Error, IoMethod};

use crate::disk::{Fault, PAGE_SIZE};
use crate::rig::{Rig, start};
use crate::search::race;

explore!(
    two_readers_of_one_block_share_one_read: 2,
    a_failure_reaches_only_the_reader_whose_read_it_was: 2,
    a_bad_page_is_never_handed_out: 2,
    a_failed_run_is_claimed_again_while_it_is_published: 3,
    a_read_from_the_kernels_cache_races_with_a_waiter: 3,
    a_ring_that_stops_working_still_ends_its_reads: 2,
);
explore!(under each method:
    a_waiter_finishes_the_read_of_a_thread_that_has_stopped: 2,
    a_run_comes_short_and_then_fails: 2,
    a_read_is_cancelled_while_another_thread_joins_it: 2,
    two_threads_wait_for_different_reads_of_one_batch: 2,
);

fn two_readers_of_one_block_share_one_read() {
    let rig = Rig::new(IoMethod::Sync, 2);
    let [first, second] = rig.owners();
    race(|| rig.visit(&first, 0), || rig.visit(&second, 0));
    assert_eq!(rig.transfers(), 1);
}

fn a_failure_reaches_only_the_reader_whose_read_it_was() {
    let rig = Rig::new(IoMethod::Sync, 2);
    rig.disk.state().faults.push_back(Fault::Error);
    let [first, second] = rig.owners();
    let fails = |owner| match rig.read(owner, 0) {
        Ok(_) => false,
        Err(Error::Read { .. }) => true,
        Err(error) => panic!("{error}"),
    };
    let mut failed = (false, false);
    race(|| failed.0 = fails(&first), || failed.1 = fails(&second));
    assert_ne!(failed.0, failed.1);
    assert_eq!(rig.transfers(), 2);
}

fn a_bad_page_is_never_handed_out() {
    let rig = Rig::new(IoMethod::Sync, 2);
    rig.disk.state().faults.push_back(Fault::Garbage);
    let [first, second] = rig.owners();
    race(|| rig.visit(&first, 0), || rig.visit(&second, 0));
    assert_eq!(rig.transfers(), 2);
}

/// The second thread can end the run's read, and start its own, before the first has moved on.
fn a_failed_run_is_claimed_again_while_it_is_published() {
    let rig = Rig::new(IoMethod::Sync, 4);
    let [issuer, other] = rig.owners();
    let [mut first, mut second] = [&issuer, &other].map(|owner| RunReader::new(owner, &rig.file));
    rig.disk.state().faults.push_back(Fault::Error);
    let mut unfinished = (None, None);
    race(
        || unfinished.0 = Some(start(&mut first, 0..2)),
        || {
            let _may_fail = rig.read(&other, 0);
            unfinished.1 = Some(start(&mut second, 1..2));
        },
    );
    rig.disk.state().faults.clear();
    rig.visit(&issuer, 1);
}

fn a_read_from_the_kernels_cache_races_with_a_waiter() {
    let rig = Rig::new(IoMethod::Sync, 4);
    rig.disk.state().is_cached = true;
    let [issuer, waiter] = rig.owners();
    let mut reader = RunReader::new(&issuer, &rig.file);
    race(
        || rig.expect(start(&mut reader, 0..2).0, 0),
        || rig.visit(&waiter, 1),
    );
}

/// The kernel has taken one read, and refuses the other and every wait.
fn a_ring_that_stops_working_still_ends_its_reads() {
    let rig = Rig::new(IoMethod::IoUring, 4);
    let [issuer, waiter] = rig.owners();
    let mut reader = RunReader::new(&issuer, &rig.file);
    let (_pins, _taken) = start(&mut reader, 0..1);
    reader.submit();
    io_uring::CALLS_LEFT.set(0);
    let (pins, _refused) = start(&mut reader, 2..3);
    race(
        || {
            reader.submit();
            rig.expect(pins, 2);
        },
        || rig.visit(&waiter, 0),
    );
    assert_eq!(rig.transfers(), 2);
}

fn a_waiter_finishes_the_read_of_a_thread_that_has_stopped(method: IoMethod) {
    let rig = Rig::new(method, 4);
    let [issuer, waiter] = rig.owners();
    let mut reader = RunReader::new(&issuer, &rig.file);
    let mut unfinished = None;
    race(
        || {
            unfinished = Some(start(&mut reader, 0..1));
            reader.submit();
        },
        || rig.visit(&waiter, 0),
    );
    assert_eq!(rig.transfers(), 1);
}

/// The first block arrives, and half of the second. Looking ahead reports nothing.
fn a_run_comes_short_and_then_fails(method: IoMethod) {
    let rig = Rig::new(method, 4);
    rig.disk.state().faults = [Fault::Short(PAGE_SIZE * 3 / 2), Fault::Error].into();
    let [issuer, waiter] = rig.owners();
    let mut reader = RunReader::new(&issuer, &rig.file);
    let (pins, _read) = start(&mut reader, 0..2);
    race(
        || {
            reader.submit();
            rig.visit(&issuer, 0);
        },
        || rig.visit(&waiter, 1),
    );
    rig.expect(pins, 0);
    assert_eq!(rig.transfers(), 3);
}

fn a_read_is_cancelled_while_another_thread_joins_it(method: IoMethod) {
    let rig = Rig::new(method, 4);
    let [issuer, waiter] = rig.owners();
    let mut reader = RunReader::new(&issuer, &rig.file);
    let (pins, read) = start(&mut reader, 0..2);
    race(
        || {
            reader.submit();
            drop((read, pins));
        },
        || rig.visit(&waiter, 1),
    );
    assert_eq!(rig.transfers(), 1);
}

/// Under io_uring, either may collect the other's completion.
fn two_threads_wait_for_different_reads_of_one_batch(method: IoMethod) {
    let rig = Rig::new(method, 4);
    let [issuer, waiter] = rig.owners();
    let mut reader = RunReader::new(&issuer, &rig.file);
    let [(pins, read), _other] = [0..1, 2..3].map(|blocks| start(&mut reader, blocks));
    race(
        || {
            reader.submit();
            read.unwrap().wait();
            rig.expect(pins, 0);
        },
        || rig.visit(&waiter, 2),
    );
    assert_eq!(rig.transfers(), 2);
}
