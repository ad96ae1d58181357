//! Two readers of one block share one read, and either of them can finish it.

use std::mem;
use std::ops::Range;
use std::sync::mpsc;
use std::thread;

use storage_bufmgr::RunReader;
use storage_readstream::{BlockNumber, Error, IoMethod, Next, ReadStream};

use crate::disk::{Fault, Log};
use crate::rig::{Io, Rig, eager, expect_pins, expect_rest, start};

under_each_method!(and direct:
    only_one_reader_claims_a_page_and_its_success_satisfies_the_other,
    failure_passes_the_claim_to_a_waiter,
    another_thread_finishes_the_read_when_its_issuer_sleeps,
    another_thread_finishes_the_read_when_its_issuer_exits,
);
under_each_method!(
    a_stream_meets_another_owners_successful_read,
    a_stream_meets_another_owners_failing_read,
    a_stream_meets_another_owners_multi_block_read,
    an_unclosed_batch_blocks_nobody,
    a_cancelled_read_is_repeated_by_those_who_joined_it,
);

/// Has a second reader join the first one's read of block 0 while the disk holds it up. Returns
/// the first one's result, and how many reads the second had to make itself.
fn race_for_one_block(rig: &Rig) -> (Result<(), Error>, u64) {
    let gate = rig.disk.stall();
    let second = rig.owner();
    let first_result = thread::scope(|scope| {
        let first = scope.spawn(|| rig.read(&rig.owner(), 0).map(drop));
        rig.disk.await_read();
        let (pins, joined) = start(&mut RunReader::new(&second, &rig.file), 0..1);
        drop(gate);
        assert!(joined.is_some());
        expect_pins(pins, 0..1);
        first.join().unwrap()
    });
    let reads = second.statistics().reads;
    rig.close(second);
    (first_result, reads)
}

fn only_one_reader_claims_a_page_and_its_success_satisfies_the_other(io: Io) {
    let rig = Rig::new(io, 1);
    assert!(matches!(race_for_one_block(&rig), (Ok(()), 0)));
    assert_eq!(rig.disk.log().transfers.len(), 1);
}

fn failure_passes_the_claim_to_a_waiter(io: Io) {
    let rig = Rig::new(io, 1);
    rig.disk.inject_once(0, || Fault::Error(libc::EIO));
    assert!(matches!(
        race_for_one_block(&rig),
        (Err(Error::Read { .. }), 1)
    ));
}

/// Streams blocks 0 to 7 while another owner's read of `theirs` is held up, and returns how many
/// blocks the stream read itself.
fn stream_past_a_read_of(rig: &Rig, theirs: Range<u32>) -> u64 {
    let (owner, other) = (rig.owner(), rig.owner());
    let mut reader = RunReader::new(&other, &rig.file);
    let (pins, read) = start(&mut reader, theirs.clone());
    let mut gate = Some(rig.disk.stall());
    reader.submit();

    // The jump makes the stream start the whole run, and so meet the read, before it asks again.
    let mut blocks = (0..8).chain([20]);
    let source = || match blocks.next() {
        Some(block) => Ok(Next::Block(BlockNumber(block), ())),
        None => {
            gate = None;
            Ok(Next::End)
        }
    };
    let mut stream = ReadStream::new(&owner, &rig.file, source, eager());
    expect_rest(&mut stream, (0..8).chain([20]));
    expect_pins(pins, theirs);
    assert_eq!(other.statistics().reads, 1);

    drop((stream, read, reader));
    let blocks_read = owner.statistics().blocks_read - 1;
    rig.close(owner);
    blocks_read
}

fn a_stream_meets_another_owners_successful_read(io: Io) {
    assert_eq!(stream_past_a_read_of(&Rig::new(io, 21), 3..4), 7);
}

fn a_stream_meets_another_owners_failing_read(io: Io) {
    let rig = Rig::new(io, 21);
    rig.disk.inject_once(3, || Fault::Error(libc::EIO));
    assert_eq!(stream_past_a_read_of(&rig, 3..4), 8);
}

fn a_stream_meets_another_owners_multi_block_read(io: Io) {
    assert_eq!(stream_past_a_read_of(&Rig::new(io, 21), 2..6), 4);
}

fn another_thread_finishes_the_read_when_its_issuer_sleeps(io: Io) {
    let rig = &Rig::new(io, 8);
    let gate = rig.disk.stall();
    let owner = rig.owner();
    thread::scope(|scope| {
        let (submitted, has_submitted) = mpsc::channel();
        let (_wake_on_drop, sleep) = mpsc::channel::<()>();
        scope.spawn(move || {
            let issuer = rig.owner();
            let mut reader = RunReader::new(&issuer, &rig.file);
            let (pins, _read) = start(&mut reader, 0..8);
            reader.submit();
            submitted.send(()).unwrap();
            sleep.recv().unwrap_err();
            expect_pins(pins, 0..8);
        });
        has_submitted.recv().unwrap();
        drop(gate);
        rig.scan(&owner, 0..8, eager());
    });
    assert_eq!(owner.statistics().reads, 0);
    rig.close(owner);
}

/// The issuer cleans up nothing, so io_uring finds that the read's thread is gone.
fn another_thread_finishes_the_read_when_its_issuer_exits(io: Io) {
    let rig = Rig::new(io, 8);
    let gate = rig.disk.stall();
    let issue = || {
        let issuer = rig.owner();
        let mut reader = RunReader::new(&issuer, &rig.file);
        mem::forget(start(&mut reader, 0..8).1);
        reader.submit();
        mem::forget(reader);
    };
    thread::scope(|scope| scope.spawn(issue).join().unwrap());
    drop(gate);

    let owner = rig.owner();
    rig.scan(&owner, 0..8, eager());
    assert_eq!(owner.statistics().reads, 0);
    rig.close(owner);
}

/// Any waiter performs a staged read, so a source may block on a thread that needs one.
fn an_unclosed_batch_blocks_nobody(io: Io) {
    let rig = Rig::new(io, 8);
    let owner = rig.owner();
    let mut blocks = [0, 2, 4].into_iter();
    let source = || match blocks.next() {
        Some(block) => Ok(Next::Block(BlockNumber(block), ())),
        None => {
            assert_eq!((owner.statistics().reads, rig.cached(0..8)), (2, vec![]));
            thread::scope(|scope| scope.spawn(|| rig.warm([2, 0])).join().unwrap());
            Ok(Next::End)
        }
    };
    expect_rest(
        &mut ReadStream::new(&owner, &rig.file, source, eager()),
        [0, 2, 4],
    );
    assert_eq!(rig.disk.log().transfers.len(), 3);
    rig.close(owner);
}

fn a_cancelled_read_is_repeated_by_those_who_joined_it(io: Io) {
    let rig = Rig::new(io, 4);
    let (issuer, owner) = (rig.owner(), rig.owner());
    let mut reader = RunReader::new(&issuer, &rig.file);
    let unsubmitted = start(&mut reader, 0..4);
    let (pins, joined) = start(&mut RunReader::new(&owner, &rig.file), 1..2);
    drop((unsubmitted, reader));
    assert!(rig.disk.log().transfers.is_empty());

    assert!(!joined.unwrap().wait());
    expect_pins(pins, 1..2);
    rig.close(owner);
}

/// The only unpinned frame is being read into, so a thread that needs one finishes that read. While
/// the disk holds it up there, between its lookup and its insertion, its block gets another frame.
#[test]
fn two_threads_that_miss_the_same_block_end_up_with_one_frame() {
    let rig = Rig::with_pool(Io::buffered(IoMethod::Sync), 32, 16);
    let owner = rig.owner();
    let mut held: Vec<_> = (0..15)
        .map(|block| rig.read(&owner, block).unwrap())
        .collect();
    let mut reader = RunReader::new(&owner, &rig.file);
    let _unpinned_read = start(&mut reader, 20..21).1;
    *rig.disk.log() = Log::default();
    let gate = rig.disk.stall();

    thread::scope(|scope| {
        let late = scope.spawn(|| rig.warm([30]));
        rig.disk.await_read();
        held.pop();
        let (pins, _read) = start(&mut reader, 30..31);
        drop(gate);
        late.join().unwrap();
        expect_pins(pins, 30..31);
    });
    assert_eq!(rig.pool.take_statistics().reads, 0);
    assert_eq!(rig.disk.log().transfers.len(), 2);
}
