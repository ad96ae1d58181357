//! Real threads contending for a tiny pool, and leaving it with reads in flight.

use std::io::Write;
use std::mem;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use fastrand::Rng;
use storage_bufmgr::RunReader;
use storage_page::PAGE_SIZE;
use storage_readstream::{BlockNumber, Error, IoMethod, Strategy, StreamSettings};

use crate::disk::Fault;
use crate::rig::{Io, Rig, assert_holds, eager, expect, expect_rest, start};

under_each_method!(and direct:
    threads_share_a_tiny_pool,
    threads_end_with_reads_in_flight_and_the_pool_is_dropped_at_once,
);
under_each_method!(
    threads_scanning_together_read_each_block_once,
    held_pages_stay_as_they_are_while_the_pool_runs_out_and_recovers,
    a_read_outlives_its_pool,
);

pub const THREADS: u64 = 4;

/// Runs `work` on several threads at once, each with its own number.
pub fn together(work: impl Fn(u64) + Sync) {
    let barrier = Barrier::new(THREADS as usize);
    thread::scope(|scope| {
        for number in 0..THREADS {
            let (barrier, work) = (&barrier, &work);
            scope.spawn(move || {
                barrier.wait();
                work(number);
            });
        }
    });
}

/// One random scan, which may be finished, dropped or forgotten.
fn scan_at_random(rig: &Rig, random: &mut Rng) {
    let owner = rig.owner();
    let mut settings = StreamSettings::default();
    settings.full = random.bool();
    settings.batching = random.bool();
    settings.concurrency = random.u32(0..5);
    if random.bool() {
        settings.strategy = Strategy::BulkRead;
    }
    let blocks: Vec<u32> = (0..4)
        .flat_map(|_| {
            let first = random.u32(0..32);
            first..first + random.u32(1..=8)
        })
        .collect();
    let (front, back) = blocks.split_at(random.usize(..blocks.len()));

    let mut stream = rig.stream(&owner, blocks.iter().copied(), settings);
    expect(&mut stream, front.iter().copied());
    // Forgetting is rare, because a forgotten stream keeps its io_uring's descriptor open.
    match random.u32(0..50) {
        0 => return mem::forget(stream),
        1..20 => {}
        _ => expect_rest(&mut stream, back.iter().copied()),
    }
    drop(stream);
    rig.read(&owner, random.u32(0..40)).unwrap();
    assert_eq!(owner.close(), []);
}

fn threads_share_a_tiny_pool(io: Io) {
    let rig = Rig::with_settings(io, 40, |settings| {
        settings.pages = 16;
        settings.storage.segment_blocks = 16.try_into().unwrap();
        settings.storage.open_files_max = 2;
    });
    let transfers = AtomicU32::new(0);
    rig.disk.inject(
        move |blocks| match transfers.fetch_add(1, Ordering::Relaxed) % 8 {
            0 => Some(Fault::Error(libc::EINTR)),
            1 => Some(Fault::Short(PAGE_SIZE / 2)),
            // Only look-ahead reads several blocks, so no consumer may hear of this.
            2 if blocks.len() > 1 => Some(Fault::Error(libc::EIO)),
            _ => None,
        },
    );
    together(|seed| {
        let mut random = Rng::with_seed(seed);
        for _ in 0..200 {
            scan_at_random(&rig, &mut random);
        }
    });
    assert_eq!(rig.pool.frames_in_use(), 0);
}

/// Each thread leaves in another way, while the others may be waiting for its reads.
fn threads_end_with_reads_in_flight_and_the_pool_is_dropped_at_once(io: Io) {
    for round in 0..20 {
        let rig = Rig::with_pool(io, 40, 32);
        together(|number| {
            let owner = rig.owner();
            let first = Rng::with_seed(round * THREADS + number).u32(0..8);
            let mut stream = rig.stream(&owner, (first..40).step_by(2), eager());
            expect(&mut stream, [first, first + 2]);
            match number {
                0 => expect_rest(&mut stream, (first + 4..40).step_by(2)),
                1 => drop(stream),
                _ => mem::forget(stream),
            }
        });
        assert_eq!(rig.pool.frames_in_use(), 0);
        let disk = rig.disk.clone();
        drop(rig);
        assert_eq!(disk.open_files(), 0, "a read has been left behind");
    }
}

/// Nothing is left that could wait for the read, so its memory has to stay.
fn a_read_outlives_its_pool(io: Io) {
    let rig = Rig::with_pool(io, 8, 16);
    let (disk, gate) = (rig.disk.clone(), rig.disk.stall());
    let owner = rig.owner();
    let mut reader = RunReader::new(&owner, &rig.file);
    mem::forget(start(&mut reader, 0..8).1);
    reader.submit();
    mem::forget(reader);
    if io.method != IoMethod::Sync {
        disk.await_read();
    }
    drop(owner);
    drop(rig);
    assert_eq!(disk.open_files(), 1);

    // The worker, or the kernel, now writes to the frames.
    (&gate).write_all(&[0]).unwrap();
    if io.method == IoMethod::Worker {
        disk.await_all_files_closed();
        assert_eq!(disk.log().transfers[0].blocks, 0..8);
    }
}

fn held_pages_stay_as_they_are_while_the_pool_runs_out_and_recovers(io: Io) {
    let rig = Rig::with_pool(io, 64, 16);
    let refusals = AtomicU32::new(0);
    together(|seed| {
        let (owner, mut random) = (rig.owner(), Rng::with_seed(seed));
        for _ in 0..100 {
            // Even one thread alone wants more than there is, now and then.
            let blocks = (random.u32(0..40)..).take(random.usize(1..24));
            let mut stream = rig.stream(&owner, blocks.clone(), eager());
            let mut held = Vec::new();
            for block in blocks {
                match stream.next_block() {
                    Ok(next) => held.push((next.unwrap().0, block)),
                    Err(Error::PoolExhausted { .. }) => {
                        _ = refusals.fetch_add(1, Ordering::Relaxed)
                    }
                    Err(error) => panic!("{error}"),
                }
            }
            held.iter()
                .for_each(|(pin, block)| assert_holds(pin, *block));
        }
    });
    assert!(refusals.into_inner() > 0);
    let owner = rig.owner();
    let all: Vec<_> = (0..16)
        .map(|block| rig.read(&owner, block).unwrap())
        .collect();
    drop(all);
    rig.close(owner);
}

fn threads_scanning_together_read_each_block_once(io: Io) {
    let rig = Rig::with_pool(io, 1000, 4096);
    together(|_| rig.scan(&rig.owner(), 0..1000, StreamSettings::default()));
    assert_eq!(rig.pool.take_statistics().blocks_read, 1000);
    assert_eq!(rig.pool.frames_in_use(), 0);
}

/// Lookups take no lock, so they can find a frame just as it changes hands.
#[test]
fn a_lookup_that_races_with_eviction_never_pins_the_wrong_page() {
    let rig = Rig::with_pool(Io::buffered(IoMethod::Sync), 24, 16);
    let evictors = AtomicU32::new(2);
    together(|number| {
        let (owner, mut random) = (rig.owner(), Rng::with_seed(number));
        if number < 2 {
            let failures = (0..30_000)
                .map(|_| BlockNumber(random.u32(0..24)))
                .filter(|&block| owner.read(&rig.file, block, Strategy::BulkRead).is_err())
                .count();
            evictors.fetch_sub(1, Ordering::Relaxed);
            assert_eq!(failures, 0);
        }
        while evictors.load(Ordering::Relaxed) > 0 {
            let block = BlockNumber(random.u32(0..24));
            if let Some(pin) = owner.pin_cached(&rig.file, block, Strategy::BulkRead) {
                assert_eq!(pin.block(), block);
            }
        }
    });
}
