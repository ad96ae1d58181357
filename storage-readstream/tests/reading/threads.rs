//! Real threads contending for a tiny pool, and for the locks on its pages.

use std::mem;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use fastrand::Rng;
use storage_page::PAGE_SIZE;
use storage_readstream::{BlockNumber, IoMethod, Strategy, StreamSettings};

use crate::disk::Fault;
use crate::rig::{Io, Rig, expect, expect_rest};

under_each_method!(and direct: threads_share_a_tiny_pool);
under_each_method!(threads_scanning_together_read_each_block_once);

const THREADS: u64 = 4;

/// Runs `work` on several threads at once, each with its own number.
fn together(work: impl Fn(u64) + Sync) {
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

fn one_page() -> Rig {
    Rig::with_pool(Io::buffered(IoMethod::Sync), 1, 16)
}

#[test]
fn shared_locks_are_held_together() {
    let rig = one_page();
    let (all_locked, holders) = (Barrier::new(THREADS as usize), AtomicU32::new(0));
    together(|_| {
        let owner = rig.owner();
        let pin = rig.read(&owner, 0).unwrap();
        let _guard = pin.lock_shared();
        holders.fetch_add(1, Ordering::Relaxed);
        all_locked.wait();
        assert_eq!(u64::from(holders.load(Ordering::Relaxed)), THREADS);
    });
}

#[test]
fn an_exclusive_lock_keeps_everyone_else_out() {
    let rig = one_page();
    let writers = AtomicU32::new(0);
    together(|number| {
        let owner = rig.owner();
        let pin = rig.read(&owner, 0).unwrap();
        for _ in 0..200 {
            if number % 2 == 0 {
                let _guard = pin.lock_exclusive();
                assert_eq!(writers.fetch_add(1, Ordering::Relaxed), 0);
                thread::yield_now();
                writers.fetch_sub(1, Ordering::Relaxed);
            } else {
                let _guard = pin.lock_shared();
                thread::yield_now();
                assert_eq!(writers.load(Ordering::Relaxed), 0);
            }
        }
    });
}

#[test]
fn a_thread_can_lock_a_page_again_while_a_writer_waits() {
    let (rig, writer_is_near) = (one_page(), Barrier::new(2));
    let owner = rig.owner();
    let pin = rig.read(&owner, 0).unwrap();
    thread::scope(|scope| {
        let first = pin.lock_shared();
        let writer = scope.spawn(|| {
            let owner = rig.owner();
            let pin = rig.read(&owner, 0).unwrap();
            writer_is_near.wait();
            drop(pin.lock_exclusive());
        });
        writer_is_near.wait();
        // Nothing shows when the writer has queued, so it gets many chances to.
        for _ in 0..200 {
            thread::yield_now();
            assert_eq!(*pin.lock_shared(), *first);
        }
        assert!(!writer.is_finished());
    });
}

#[test]
fn forgotten_locks_end_with_their_pin_or_its_owner() {
    let rig = one_page();
    let careless = rig.owner();
    let pin = rig.read(&careless, 0).unwrap();
    mem::forget([pin.lock_shared(), pin.lock_shared()]);
    drop(pin);
    let pin = rig.read(&careless, 0).unwrap();
    mem::forget(pin.lock_exclusive());
    mem::forget(pin);
    assert_eq!(careless.close().len(), 1);

    let owner = rig.owner();
    assert!(!rig.read(&owner, 0).unwrap().lock_exclusive().is_new());
}
