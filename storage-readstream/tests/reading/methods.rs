//! What sets the I/O methods apart: advice, workers and batches. And the rate limit on them all.

use std::cell::RefCell;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use storage_bufmgr::RunReader;
use storage_page::PAGE_SIZE;
use storage_readstream::{BlockNumber, Caching, IoMethod, Next, ReadStream, StreamSettings};

use crate::disk::Fault;
use crate::rig::{Io, Rig, eager, expect_pins, expect_rest, start};

under_each_method!(
    without_concurrency_the_consumer_makes_every_read,
    the_rate_limit_slows_streams_and_single_reads,
    more_reads_than_the_back_end_holds_all_arrive,
);

const SCATTERED: [u32; 4] = [0, 10, 20, 30];

fn advice_for(io: Io, blocks: &[u32], settings: StreamSettings) -> Vec<Range<u32>> {
    let rig = Rig::new(io, 200);
    rig.scan(&rig.owner(), blocks.iter().copied(), settings);
    rig.disk.log().advice.clone()
}

#[test]
fn sync_advises_every_jump_but_one_that_it_reads_at_once() {
    for concurrency in [1, 16] {
        let mut settings = eager();
        settings.concurrency = concurrency;
        let advice = advice_for(Io::buffered(IoMethod::Sync), &SCATTERED, settings);
        assert_eq!(advice, [10..11, 20..21, 30..31], "{settings:?}");
    }
}

#[test]
fn what_the_kernel_has_cached_is_read_on_the_spot_even_after_a_short_read() {
    let rig = Rig::new(Io::buffered(IoMethod::IoUring), 200);
    rig.disk.pretend_cached(true);
    rig.scan(&rig.owner(), 0..100, eager());
    assert_eq!(rig.disk.log().ring_reads, 0);
    rig.disk.inject_once(120, || Fault::Short(PAGE_SIZE));
    rig.scan(&rig.owner(), 100..200, eager());
    assert!(rig.disk.log().ring_reads > 0);
}

#[test]
fn only_a_sequential_stream_of_a_cold_file_reads_over_short_gaps() {
    for method in [IoMethod::Sync, IoMethod::IoUring] {
        for (is_cached, sequential) in [(false, true), (false, false), (true, true)] {
            let rig = Rig::new(Io::buffered(method), 200);
            rig.warm((0..200).filter(|block| block / 4 % 2 == 1 || (100..150).contains(block)));
            rig.disk.log().transfers.clear();
            rig.disk.pretend_cached(is_cached);
            let mut settings = eager();
            settings.sequential = sequential;
            rig.scan(&rig.owner(), 0..200, settings);

            let log = rig.disk.log();
            let was_read = |block| {
                log.transfers
                    .iter()
                    .any(|read| read.blocks.contains(&block))
            };
            assert_eq!(was_read(20), sequential && !is_cached);
            assert!(!was_read(149));
        }
    }
}

#[test]
fn sync_leaves_a_sequential_stretch_to_the_kernel_once_it_is_reached() {
    let blocks: Vec<_> = [0].into_iter().chain(20..200).collect();
    let advice = advice_for(Io::buffered(IoMethod::Sync), &blocks, eager());
    assert_eq!(advice[0].start, 20);
    assert!(advice.iter().all(|blocks| blocks.end <= 52), "{advice:?}");
}

#[test]
fn advice_needs_sync_buffered_files_concurrency_and_a_random_order() {
    let sync = Io::buffered(IoMethod::Sync);
    let caching = Caching::Direct;
    let (mut sequential, mut serial) = (eager(), eager());
    sequential.sequential = true;
    serial.concurrency = 0;
    for (io, settings) in [
        (Io::buffered(IoMethod::Worker), eager()),
        (Io::buffered(IoMethod::IoUring), eager()),
        (Io { caching, ..sync }, eager()),
        (sync, sequential),
        (sync, serial),
    ] {
        assert_eq!(
            advice_for(io, &SCATTERED, settings),
            [],
            "{io:?} {settings:?}"
        );
    }
}

/// A pool keeps the workers that it started with, so resizing is choosing another count.
#[test]
fn every_worker_count_reads_in_the_background() {
    for workers in [1, 2, 8, 32] {
        let rig = Rig::with_settings(Io::buffered(IoMethod::Worker), 200, |settings| {
            settings.io.workers = workers.try_into().unwrap();
        });
        let owner = rig.owner();
        let mut reader = RunReader::new(&owner, &rig.file);
        let (pins, _read) = start(&mut reader, 0..8);
        reader.submit();
        rig.disk.await_read();
        expect_pins(pins, 0..8);
        assert_ne!(rig.disk.log().transfers[0].thread, thread::current().id());
        rig.scan(&owner, (0..200).rev(), eager());
    }
}

#[test]
fn io_uring_gets_reads_together_only_when_batching() {
    for (batching, expected) in [(true, [0, 0, 0, 0, 0]), (false, [0, 0, 1, 2, 3])] {
        let rig = Rig::new(Io::buffered(IoMethod::IoUring), 40);
        let owner = rig.owner();
        let submitted_when_asked = RefCell::new(Vec::new());
        let mut blocks = SCATTERED.into_iter().map(BlockNumber);
        let source = || {
            submitted_when_asked
                .borrow_mut()
                .push(rig.disk.log().ring_reads);
            Ok(blocks
                .next()
                .map_or(Next::End, |block| Next::Block(block, ())))
        };
        let mut settings = eager();
        settings.batching = batching;
        expect_rest(
            &mut ReadStream::new(&owner, &rig.file, source, settings),
            SCATTERED,
        );
        assert_eq!(submitted_when_asked.into_inner(), expected);
        let log = rig.disk.log();
        assert_eq!((log.ring_reads, log.plain_reads), (4, 0));
    }
}

fn without_concurrency_the_consumer_makes_every_read(io: Io) {
    let rig = Rig::new(io, 200);
    let mut settings = eager();
    settings.concurrency = 0;
    rig.scan(&rig.owner(), (0..200).rev(), settings);
    let log = rig.disk.log();
    assert_eq!((log.ring_reads, log.plain_reads), (0, 200));
    let consumer = thread::current().id();
    assert!(log.transfers.iter().all(|read| read.thread == consumer));
}

fn the_rate_limit_slows_streams_and_single_reads(io: Io) {
    let began = Instant::now();
    let rig = Rig::with_settings(io, 40, |settings| {
        settings.io.rate_max = (200 * PAGE_SIZE as u64).try_into().ok();
    });
    rig.scan(&rig.owner(), 0..20, eager());
    rig.warm(20..40);
    assert!(began.elapsed() >= Duration::from_millis(200));
}

/// The workers' queue and an io_uring are both shorter than this.
fn more_reads_than_the_back_end_holds_all_arrive(io: Io) {
    let rig = Rig::new(io, 400);
    let owner = rig.owner();
    let mut reader = RunReader::new(&owner, &rig.file);
    let runs: Vec<_> = (0..400)
        .map(|block| start(&mut reader, block..block + 1))
        .collect();
    reader.submit();
    for (block, (pins, _read)) in (0..400).zip(runs).rev() {
        expect_pins(pins, block..block + 1);
    }
    assert_eq!(rig.disk.log().transfers.len(), 400);
}
