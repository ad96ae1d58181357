//! Reads that are short, interrupted or fail, and files that go away.
//!
//! A read that runs ahead reports nothing, and the consumer reads a missing block again alone. So a
//! passing fault is absorbed, and a lasting one is reported at its own block.

use std::fs;
use std::io::ErrorKind;
use std::panic::{self, AssertUnwindSafe};

use storage_bufmgr::RunReader;
use storage_page::PAGE_SIZE;
use storage_readstream::{BlockNumber, Caching, Error, FileError, Fork, Strategy};

use crate::disk::Fault;
use crate::rig::{Io, ListStream, Rig, eager, expect, expect_pins, expect_rest, list, start};

under_each_method!(and direct:
    a_file_that_ends_17_bytes_into_a_block_fails_there,
    reads_shortened_to_one_or_two_blocks_resume_and_still_detect_corruption,
    interrupted_reads_are_resumed,
    lasting_errors_are_reported_at_their_block_then_recover,
    a_passing_error_is_absorbed,
    files_closed_during_io,
    a_relation_dropped_during_io,
);
under_each_method!(
    a_17_byte_read_is_resumed,
    endless_interruptions_become_an_error,
    a_failure_to_reopen_is_reported_then_recovers,
    a_file_that_panics_blocks_nobody,
);

/// Checks that the stream's next answer is a failed read of `expected`, and returns the cause.
#[track_caller]
fn expect_read_error(stream: &mut ListStream<'_>, expected: u32) -> std::io::Error {
    match stream.next_block() {
        Err(Error::Read { block, cause, .. }) if block.0 == expected => cause,
        other => panic!("expected block {expected} to fail, got {other:?}"),
    }
}

/// PostgreSQL fails a transfer of less than a block. We only do if no more follows.
fn a_17_byte_read_is_resumed(io: Io) {
    let rig = Rig::new(io, 4);
    rig.disk.inject_once(0, || Fault::Short(17));
    let owner = rig.owner();
    rig.scan(&owner, 0..4, eager());
    assert_eq!(owner.statistics().reads, 1);
    assert_eq!(rig.disk.log().transfers.len(), 2);
}

fn a_file_that_ends_17_bytes_into_a_block_fails_there(io: Io) {
    let rig = Rig::new(io, 4);
    let file = fs::File::options().write(true).open(&rig.path).unwrap();
    file.set_len(3 * PAGE_SIZE as u64 + 17).unwrap();
    let owner = rig.owner();
    let mut stream = rig.stream(&owner, 0..4, eager());
    expect(&mut stream, 0..3);
    assert_eq!(owner.statistics().reads, 1, "whole blocks were thrown away");
    let cause = expect_read_error(&mut stream, 3);
    // Some file systems refuse an unaligned direct read before they notice the end of the file.
    assert!(cause.kind() == ErrorKind::UnexpectedEof || io.caching == Caching::Direct);
    drop(stream);
    rig.close(owner);
}

fn reads_shortened_to_one_or_two_blocks_resume_and_still_detect_corruption(io: Io) {
    for length in [1, 2] {
        let rig = Rig::new(io, 8);
        rig.corrupt(5);
        rig.disk
            .inject(move |_| Some(Fault::Short(length * PAGE_SIZE)));
        let owner = rig.owner();
        let mut stream = rig.stream(&owner, 0..8, eager());
        expect(&mut stream, 0..5);
        assert_eq!(owner.statistics().reads, 1);
        let transfers = rig.disk.log().transfers.clone();
        let starts: Vec<_> = transfers.iter().map(|read| read.blocks.start).collect();
        assert_eq!(starts, Vec::from_iter((0..8).step_by(length)));

        assert!(matches!(stream.next_block(), Err(Error::Damaged(damage)) if damage.block.0 == 5));
        expect_rest(&mut stream, 6..8);
    }
}

fn interrupted_reads_are_resumed(io: Io) {
    for error in [libc::EINTR, libc::EAGAIN] {
        let rig = Rig::new(io, 8);
        rig.disk.inject_once(0, move || Fault::Error(error));
        let owner = rig.owner();
        rig.scan(&owner, 0..8, eager());
        assert_eq!(owner.statistics().reads, 1);
        assert_eq!(rig.disk.log().transfers.len(), 2);
    }
}

fn endless_interruptions_become_an_error(io: Io) {
    let rig = Rig::new(io, 1);
    rig.disk.fail(0, libc::EINTR);
    let owner = rig.owner();
    let cause = expect_read_error(&mut rig.stream(&owner, [0], eager()), 0);
    assert_eq!(cause.kind(), ErrorKind::Interrupted);
    rig.close(owner);
}

fn lasting_errors_are_reported_at_their_block_then_recover(io: Io) {
    for error in [libc::EIO, libc::EROFS] {
        let rig = Rig::new(io, 8);
        rig.disk.fail(3, error);
        let owner = rig.owner();
        let mut stream = rig.stream(&owner, 0..8, eager());
        expect(&mut stream, 0..3);
        assert_eq!(
            expect_read_error(&mut stream, 3).raw_os_error(),
            Some(error)
        );
        expect_rest(&mut stream, 4..8);
        let message = rig.read(&owner, 3).unwrap_err().to_string();
        assert!(
            message.contains(&format!("block 3 of {:?}", rig.path)),
            "{message}"
        );

        rig.disk.heal();
        stream.reset();
        *stream.source_mut() = list(0..8);
        expect_rest(&mut stream, 0..8);
        drop(stream);
        rig.close(owner);
    }
}

fn a_passing_error_is_absorbed(io: Io) {
    let rig = Rig::new(io, 8);
    rig.disk.inject_once(3, || Fault::Error(libc::EIO));
    let owner = rig.owner();
    rig.scan(&owner, 0..8, eager());
    assert_eq!(owner.statistics().reads, 1 + 8);
    rig.close(owner);
}

/// Workers share the issuer's descriptor, so it is the issuer that reopens a file.
fn a_failure_to_reopen_is_reported_then_recovers(io: Io) {
    let rig = Rig::with_settings(io, 8, |settings| settings.storage.open_files_max = 0);
    rig.warm([0]);
    rig.disk.fail_opens(libc::EMFILE);
    let owner = rig.owner();
    let mut stream = rig.stream(&owner, 0..8, eager());
    expect(&mut stream, [0]);
    let error = stream.next_block().unwrap_err();
    assert!(matches!(&error, Error::File(error) if matches!(**error, FileError::Io { .. })));

    rig.disk.heal();
    expect_rest(&mut stream, 2..8);
    drop(stream);
    rig.close(owner);
}

/// With room for one descriptor, starting each read evicts that of the read before.
fn files_closed_during_io(io: Io) {
    let rig = Rig::with_settings(io, 16, |settings| {
        settings.storage.segment_blocks = 2.try_into().unwrap();
        settings.storage.open_files_max = 1;
    });
    let owner = rig.owner();
    rig.scan(
        &owner,
        (0..16).step_by(2).chain((1..16).step_by(2)),
        eager(),
    );
    assert_eq!((owner.statistics().reads, rig.disk.log().opens), (16, 16));
    rig.close(owner);
}

fn a_relation_dropped_during_io(io: Io) {
    let rig = Rig::new(io, 8);
    let gate = rig.disk.stall();
    let owner = rig.owner();
    let mut reader = RunReader::new(&owner, &rig.file);
    let (pins, read) = start(&mut reader, 0..8);
    reader.submit();

    fs::remove_file(&rig.path).unwrap();
    rig.pool.forget(&rig.path, Fork::Main);
    fs::write(&rig.path, [0; PAGE_SIZE]).unwrap();
    drop(gate);
    expect_pins(pins, 0..8);

    let successor = rig.pool.open(&rig.path, Fork::Main);
    let pin = owner.read(&successor, BlockNumber(0), Strategy::Normal);
    assert!(pin.unwrap().lock_shared().is_new());
    drop((read, reader));
    rig.close(owner);
}

fn a_file_that_panics_blocks_nobody(io: Io) {
    let rig = Rig::new(io, 8);
    rig.disk.inject_once(3, || panic!("injected"));
    let owner = rig.owner();
    // The panic reaches this thread unless a worker got to the read first.
    let _ = panic::catch_unwind(AssertUnwindSafe(|| rig.scan(&owner, 0..8, eager())));
    assert_eq!(rig.pool.frames_in_use(), 0);
    rig.scan(&owner, 0..8, eager());
    rig.close(owner);
}
