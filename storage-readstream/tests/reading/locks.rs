//! Content locks, between readers and against the writer.

use std::mem;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::thread;

use storage_bufmgr::{FileNumber, Store, StoreSettings};
use storage_readstream::{
    BlockNumber, BufferPool, Page, Pin, PoolFile, PoolSettings, ResourceOwner, Strategy,
};
use tempfile::TempDir;

use crate::threads::{THREADS, together};

/// A store with two pages, which are changed together. Each is full of their version.
struct Pair {
    store: Store,
    file: PoolFile,
    _folder: TempDir,
}

impl Pair {
    fn new() -> Self {
        let mut settings = PoolSettings::default();
        (settings.pages, settings.storage.writable) = (16, true);
        let (folder, pool) = (TempDir::new().unwrap(), BufferPool::new(settings).unwrap());
        let store = Store::create(folder.path(), pool, StoreSettings::default()).unwrap();
        let file = store.writer().create(FileNumber(1)).unwrap();
        let pair = Self {
            store,
            file,
            _folder: folder,
        };
        pair.write(0);
        pair
    }

    fn write(&self, version: u8) {
        let writer = self.store.writer();
        let drafts = [0, 1].map(|block| {
            let mut draft = writer.blank(&self.file, BlockNumber(block)).unwrap();
            draft.format([version; 4096]);
            draft
        });
        writer.apply(drafts).unwrap();
    }

    fn owner(&self) -> ResourceOwner {
        ResourceOwner::new(self.store.pool(), "test")
    }

    fn pin<'a>(&'a self, owner: &'a ResourceOwner, block: u32) -> Pin<'a> {
        let block = BlockNumber(block);
        owner.read(&self.file, block, Strategy::Normal).unwrap()
    }
}

fn version_of(page: &Page) -> u8 {
    let bytes: [u8; 4096] = page.special().unwrap();
    assert!(bytes == [bytes[0]; 4096], "a page is torn");
    bytes[0]
}

#[test]
fn shared_locks_are_held_together() {
    let pair = Pair::new();
    let (all_locked, holders) = (Barrier::new(THREADS as usize), AtomicU32::new(0));
    together(|_| {
        let owner = pair.owner();
        let pin = pair.pin(&owner, 0);
        let _guard = pin.lock_shared();
        holders.fetch_add(1, Ordering::Relaxed);
        all_locked.wait();
        assert_eq!(u64::from(holders.load(Ordering::Relaxed)), THREADS);
    });
}

#[test]
fn a_change_is_seen_whole_in_either_lock_order() {
    let (pair, is_over) = (Pair::new(), AtomicBool::new(false));
    together(|number| {
        if number == 0 {
            (1..=200).for_each(|version| pair.write(version));
            return is_over.store(true, Ordering::Relaxed);
        }
        let owner = pair.owner();
        let [first, second] = [0, 1].map(|block| pair.pin(&owner, (block + number as u32) % 2));
        while !is_over.load(Ordering::Relaxed) {
            let guard = first.lock_shared();
            let version = version_of(&guard);
            assert_eq!(version_of(&second.lock_shared()), version);
            assert_eq!(version_of(&guard), version);
            drop(guard);
            thread::yield_now();
        }
    });
}

#[test]
fn a_thread_can_lock_a_page_again_while_the_writer_waits() {
    let (pair, writer_is_near) = (Pair::new(), Barrier::new(2));
    let owner = pair.owner();
    let pin = pair.pin(&owner, 0);
    thread::scope(|scope| {
        let _first = pin.lock_shared();
        let writer = scope.spawn(|| {
            writer_is_near.wait();
            pair.write(1);
        });
        writer_is_near.wait();
        // Nothing shows when the writer has queued, so it gets many chances to.
        for _ in 0..200 {
            thread::yield_now();
            assert_eq!(version_of(&pin.lock_shared()), 0);
        }
        assert!(!writer.is_finished());
    });
    assert_eq!(version_of(&pin.lock_shared()), 1);
}

#[test]
fn forgotten_locks_end_with_their_pin_or_its_owner() {
    let pair = Pair::new();
    let careless = pair.owner();
    let pin = pair.pin(&careless, 0);
    mem::forget([pin.lock_shared(), pin.lock_shared()]);
    drop(pin);
    let pin = pair.pin(&careless, 1);
    mem::forget(pin.lock_shared());
    mem::forget(pin);
    assert_eq!(careless.close().len(), 1);

    pair.write(1);
    assert_eq!(version_of(&pair.pin(&pair.owner(), 0).lock_shared()), 1);
}
