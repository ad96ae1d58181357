//! Logged changes against a model, on a disk that checks that no page overtakes its log record.

#![allow(clippy::unwrap_used)]

mod disk;

use std::num::NonZeroU32;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, MutexGuard};

use disk::{Disk, Watch};
use storage_bufmgr::{
    BufferPool, Draft, Error, FileNumber, Fork, PoolFile, PoolSettings, ResourceOwner, Store,
    StoreSettings, Strategy,
};
use storage_page::BlockNumber;
use tempfile::TempDir;

const FILE: FileNumber = FileNumber(7);
const LOG_BYTES_MAX: u64 = 1 << 20;

struct Rig {
    store: Store,
    file: PoolFile,
    disk: Disk,
    folder: TempDir,
}

fn pool(pages: usize, disk: &Disk) -> BufferPool {
    let mut settings = PoolSettings::default();
    settings.pages = pages;
    settings.storage.writable = true;
    settings.storage.segment_blocks = NonZeroU32::new(40).unwrap();
    settings.storage.file_system = Arc::new(disk.clone());
    BufferPool::new(settings).unwrap()
}

fn settings() -> StoreSettings {
    let mut settings = StoreSettings::default();
    settings.log_bytes_max = LOG_BYTES_MAX;
    settings
}

/// Gives a page a value, and changes more of it the greater that is.
fn stamp(mut draft: Draft<'_>, value: u64) -> Draft<'_> {
    draft.format(value);
    draft.bytes_mut()[100..][..value as usize % 8000].fill(value as u8);
    draft
}

impl Rig {
    fn new(pages: usize) -> Self {
        Self::with(pages, settings())
    }

    fn with(pages: usize, settings: StoreSettings) -> Self {
        let (folder, disk) = (tempfile::tempdir().unwrap(), Disk::default());
        let store = Store::create(folder.path(), pool(pages, &disk), settings).unwrap();
        let file = store.writer().create(FILE).unwrap();
        Self {
            store,
            file,
            disk,
            folder,
        }
    }

    fn watch(&self) -> MutexGuard<'_, Watch> {
        self.disk.0.lock().unwrap()
    }

    /// Loses the pool, lets `damage` at the folder, and recovers.
    fn crash(self, damage: impl FnOnce(&Path)) -> Self {
        let pages = self.store.pool().settings().pages;
        drop((self.store, self.file));
        damage(self.folder.path());
        let store = Store::open(self.folder.path(), pool(pages, &self.disk), settings()).unwrap();
        let file = store.file(FILE, Fork::Main);
        Self {
            store,
            file,
            ..self
        }
    }

    fn set(&self, block: u32, value: u64) -> Result<(), Error> {
        let writer = self.store.writer();
        writer.apply_durably(stamp(
            writer.edit_or_blank(&self.file, BlockNumber(block))?,
            value,
        ))
    }

    fn set_without_flush(&self, block: u32, value: u64) -> Result<(), Error> {
        let writer = self.store.writer();
        let draft = writer.edit_or_blank(&self.file, BlockNumber(block))?;
        writer.apply([stamp(draft, value)])
    }

    /// Without the all-zero pages at the end.
    fn values(&self) -> Vec<u64> {
        let owner = ResourceOwner::new(self.store.pool(), "test");
        let value_of = |block| {
            let pin = owner
                .read(&self.file, BlockNumber(block), Strategy::Normal)
                .unwrap();
            let page = pin.lock_shared();
            let value: u64 = page.special().unwrap_or(0);
            let filled = page.bytes()[100..8100]
                .iter()
                .filter(|&&byte| byte != 0)
                .count();
            assert_eq!(
                filled as u64,
                if value as u8 == 0 { 0 } else { value % 8000 }
            );
            value
        };
        trimmed(
            (0..self.file.block_count().unwrap())
                .map(value_of)
                .collect(),
        )
    }
}

fn trimmed(mut values: Vec<u64>) -> Vec<u64> {
    values.truncate(
        values
            .iter()
            .rposition(|&value| value != 0)
            .map_or(0, |last| last + 1),
    );
    values
}

#[test]
fn a_crash_keeps_the_changes_up_to_some_point_after_the_last_flush() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rig = Rig::new([16, 64, 1024][seed as usize % 3]);
        let mut history = vec![vec![0; 100]];
        for step in 1..600 {
            let mut model = history.last().unwrap().clone();
            let writer = rig.store.writer();
            match random.u8(..100) {
                0 => {
                    let blocks = random.u32(..100);
                    writer.truncate(&rig.file, blocks).unwrap();
                    model[blocks as usize..].fill(0);
                    history.clear();
                }
                1 => {
                    writer.checkpoint().unwrap();
                    history.clear();
                }
                2 => drop(stamp(
                    writer
                        .blank(&rig.file, BlockNumber(random.u32(..100)))
                        .unwrap(),
                    1,
                )),
                _ => {
                    let (first, value) = (random.usize(..93), random.u64(1..1 << 20));
                    let blocks = first..first + random.usize(1..=8);
                    let draft_of = |block| {
                        writer
                            .edit_or_blank(&rig.file, BlockNumber(block as u32))
                            .unwrap()
                    };
                    writer
                        .apply(blocks.clone().map(|block| stamp(draft_of(block), value)))
                        .unwrap();
                    model[blocks].fill(value);
                }
            }
            drop(writer);
            history.push(model.clone());
            if step % 50 == 0 {
                assert_eq!(rig.values(), trimmed(model));
                rig = rig.crash(|_| ());
                let found = rig.values();
                history.retain(|state| trimmed(state.clone()) == found);
                assert!(!history.is_empty(), "seed {seed}, step {step}");
            }
        }
        assert!(rig.watch().log_bytes_max < LOG_BYTES_MAX + (80 << 10));
    }
}

#[test]
fn recovery_replaces_torn_pages_and_mends_lengths() {
    let rig = Rig::new(64);
    (0..50).for_each(|block| rig.set(block, 3000).unwrap());
    rig.store.writer().checkpoint().unwrap();
    rig.set(3, 3001).unwrap();
    rig.set(3, 3002).unwrap();
    rig.set(85, 9).unwrap();
    let expected = rig.values();
    let rig = rig.crash(|folder| {
        let open = |name| {
            std::fs::File::options()
                .write(true)
                .open(folder.join(name))
                .unwrap()
        };
        open("base/7")
            .write_all_at(&[0xAB; 4096], 3 * 8192)
            .unwrap();
        open("base/7.1").set_len(10 * 8192).unwrap();
        open("base/7.2").set_len(8192 + 512).unwrap();
    });
    assert_eq!(rig.values(), expected);
}

#[test]
fn a_full_disk_changes_nothing_and_writing_goes_on_after_it() {
    let rig = Rig::new(16);
    (0..3).for_each(|block| rig.set(block, 5).unwrap());
    rig.watch().fails_page_writes = true;
    let failed = (0..20).find(|&block| rig.set(block, 6).is_err()).unwrap();
    assert_eq!(
        rig.values().iter().filter(|&&value| value == 6).count(),
        failed as usize
    );
    rig.watch().fails_page_writes = false;
    rig.set(failed, 7).unwrap();
    let expected = rig.values();
    assert_eq!(rig.crash(|_| ()).values(), expected);
}

#[test]
fn records_whose_write_failed_in_the_background_are_written_later() {
    let rig = Rig::with(2048, StoreSettings::default());
    rig.watch().fails_log_writes = true;
    let fails = |block: &u32| rig.set_without_flush(*block, 7999).is_err();
    let failed = (0..200).find(fails).unwrap();
    // No more is taken on meanwhile.
    assert!([failed; 3].iter().all(fails));
    rig.watch().fails_log_writes = false;
    assert!(!(failed..400).any(|block| fails(&block)));
    rig.set(400, 7999).unwrap();
    assert!(rig.watch().page_writes.is_empty());
    assert_eq!(rig.crash(|_| ()).values(), [7999; 401]);
}

#[test]
fn a_checkpoint_on_two_threads_writes_each_page_once_and_reports_the_failure_of_either() {
    let rig = Rig::with(8192, StoreSettings::default());
    for value in 1..=8 {
        (0..1600).for_each(|block| rig.set_without_flush(block, value).unwrap());
        rig.watch().fails_page_write_after = Some(9 * value as usize);
        assert!(rig.store.writer().checkpoint().is_err());
        rig.watch().page_writes.clear();
        rig.store.writer().checkpoint().unwrap();
        assert_eq!(rig.watch().page_writes.iter().sum::<usize>(), 1600);
    }
    assert_eq!(rig.crash(|_| ()).values(), [8; 1600]);
}

#[test]
fn a_truncation_that_failed_does_not_happen_in_recovery() {
    let rig = Rig::new(64);
    (0..6).for_each(|block| rig.set(block, 5).unwrap());
    let writer = rig.store.writer();
    writer
        .apply([stamp(writer.edit(&rig.file, BlockNumber(5)).unwrap(), 6)])
        .unwrap();
    rig.watch().fails_log_writes = true;
    assert!(writer.truncate(&rig.file, 2).is_err());
    rig.watch().fails_log_writes = false;
    drop(writer);
    rig.set(5, 7).unwrap();
    assert_eq!(rig.crash(|_| ()).values(), [5, 5, 5, 5, 5, 7]);
}

#[test]
fn recovery_does_not_take_back_the_space_of_what_was_cut_off_or_removed() {
    let rig = Rig::new(1024);
    (0..30).for_each(|block| rig.set(block, 5).unwrap());
    let writer = rig.store.writer();
    writer.truncate(&rig.file, 2).unwrap();
    let other = writer.create(FileNumber(8)).unwrap();
    writer
        .apply_durably(stamp(writer.append(&other).unwrap(), 1))
        .unwrap();
    writer.remove(&[FileNumber(8)]).unwrap();
    drop(writer);
    rig.watch().fails_page_writes = true;
    let rig = rig.crash(|_| ());
    assert_eq!(
        (rig.values(), rig.store.file_numbers().unwrap()),
        (vec![5, 5], vec![FILE])
    );
}

#[test]
fn a_durable_change_costs_one_sync() {
    let rig = Rig::new(64);
    rig.set(0, 1).unwrap();
    let before = rig.watch().syncs;
    (2..12).for_each(|value| rig.set(0, value).unwrap());
    assert_eq!(rig.watch().syncs - before, 10);
}

#[test]
fn a_store_is_not_made_over_another_nor_opened_twice() {
    let rig = Rig::new(64);
    rig.set(0, 100).unwrap();
    let second = Store::open(rig.folder.path(), pool(64, &Disk::default()), settings());
    assert!(matches!(second, Err(Error::StoreInUse { .. })));

    let rig = rig.crash(|folder| {
        let again = Store::create(folder, pool(64, &Disk::default()), settings());
        assert!(matches!(again, Err(Error::StoreExists { .. })));
    });
    assert_eq!(rig.values(), [100]);
}

#[test]
fn a_failed_sync_is_never_tried_again() {
    let rig = Rig::new(64);
    rig.set(0, 1).unwrap();
    rig.watch().fails_syncs = true;
    assert!(rig.set(0, 2).is_err());
    rig.watch().fails_syncs = false;
    let syncs = rig.watch().syncs;
    let error = rig.set(1, 3).unwrap_err().to_string();
    assert!(
        error.contains("injected") && error.contains("open the database again"),
        "{error}"
    );
    assert!(rig.store.close().is_err());
    assert_eq!((rig.values(), rig.watch().syncs), (vec![1], syncs));
    rig.crash(|_| ()).set(1, 3).unwrap();
}

#[test]
fn a_bulk_write_is_combined_and_leaves_cached_pages_alone() {
    let rig = Rig::new(1024);
    rig.set(0, 1).unwrap();
    let writer = rig.store.writer();
    writer.checkpoint().unwrap();
    let source = writer.create(FileNumber(8)).unwrap();
    drop(writer.blank(&source, BlockNumber(4 * 4000)).unwrap());
    for block in 1..4000 {
        // As in an index build, several pages are read for each that is written.
        for read in 4 * block..4 * block + 4 {
            writer
                .owner()
                .read(&source, BlockNumber(read), Strategy::BulkRead)
                .unwrap();
        }
        let draft = writer
            .blank_streamed(&rig.file, BlockNumber(block))
            .unwrap();
        writer.apply([stamp(draft, 1)]).unwrap();
    }
    assert!(
        writer
            .owner()
            .pin_cached(&rig.file, BlockNumber(0), Strategy::Normal)
            .is_some()
    );
    let writes = rig.watch().page_writes.clone();
    assert!(
        writes.iter().sum::<usize>() > 10 * writes.len(),
        "{writes:?}"
    );
}

#[test]
fn readers_see_a_change_whole_whatever_their_order_of_locking() {
    let rig = Rig::new(64);
    (0..2).for_each(|block| rig.set(block, 1).unwrap());
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for order in [[0, 1], [1, 0], [0, 0]] {
            let (rig, is_done) = (&rig, &is_done);
            scope.spawn(move || {
                let owner = ResourceOwner::new(rig.store.pool(), "reader");
                let pins = order.map(|block| {
                    owner
                        .read(&rig.file, BlockNumber(block), Strategy::Normal)
                        .unwrap()
                });
                while !is_done.load(Ordering::Relaxed) {
                    let [first, second] = pins.each_ref().map(|pin| pin.lock_shared());
                    assert_eq!(first.special::<u64>(), second.special::<u64>());
                }
            });
        }
        let writer = rig.store.writer();
        for value in 2..300 {
            let draft_of =
                |block| stamp(writer.edit(&rig.file, BlockNumber(block)).unwrap(), value);
            writer.apply([0, 1].map(draft_of)).unwrap();
        }
        is_done.store(true, Ordering::Relaxed);
    });
}
