//! Streams over a model of the kernel's read-ahead: how far they draw it along, and when they do not.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, ErrorKind, IoSliceMut};
use std::path::Path;
use std::sync::{Arc, Mutex};

use storage_readstream::{
    BufferPool, Caching, Fork, IoMethod, PAGE_SIZE, PoolSettings, ReadFile, ReadFiles, ReadStream,
    ResourceOwner, StreamSettings,
};

use crate::rig::{Io, list};

under_each_method!(
    the_kernel_is_kept_megabytes_ahead_of_a_long_run,
    a_short_run_wastes_little_even_after_a_long_one,
    the_scout_follows_a_jump_backwards,
    islands_in_the_cache_lead_to_no_stray_reads,
    only_a_buffered_sequential_stream_with_no_rate_limit_sends_a_scout,
);

const KERNEL_PAGE: u64 = 4096;
/// An odd number of the kernel's pages, so that marks fall in the middle of blocks.
const WINDOW_PAGES: u64 = 45;
const MB: u64 = 1 << 20;

/// What the kernel knows of one endless file of zeros, by its own page numbers.
#[derive(Debug, Default)]
struct Cache {
    begun: BTreeSet<u64>,
    marks: BTreeSet<u64>,
    /// Looks at single bytes, and those of them that had to start a read of their own.
    touches: usize,
    strays: usize,
    is_old: bool,
}

impl Cache {
    fn ask(&mut self, page: u64) {
        if self.marks.remove(&page) || !self.begun.contains(&page) {
            let start = (page..).find(|page| !self.begun.contains(page)).unwrap();
            self.begun.extend(start..start + WINDOW_PAGES);
            self.marks.insert(start.max(page + 1));
        }
    }

    /// How far the kernel's reads reach without a break from the start of `block`.
    fn bytes_ahead_of(&self, block: u32) -> u64 {
        let first = u64::from(block) * PAGE_SIZE as u64 / KERNEL_PAGE;
        let begun = (first..).take_while(|page| self.begun.contains(page));
        begun.count() as u64 * KERNEL_PAGE
    }
}

#[derive(Clone, Debug, Default)]
struct Kernel(Arc<Mutex<Cache>>);

fn pages(offset: u64, length: u64) -> std::ops::Range<u64> {
    offset / KERNEL_PAGE..(offset + length).div_ceil(KERNEL_PAGE)
}

impl ReadFiles for Kernel {
    fn open(&self, _: &Path, _: Caching) -> io::Result<Arc<dyn ReadFile>> {
        Ok(Arc::new(self.clone()))
    }

    fn length(&self, _: &Path) -> io::Result<u64> {
        Err(ErrorKind::Unsupported.into())
    }

    fn list(&self, _: &Path) -> io::Result<Vec<OsString>> {
        Err(ErrorKind::Unsupported.into())
    }
}

impl ReadFile for Kernel {
    fn is_remote(&self) -> bool {
        false
    }

    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        buffers.iter_mut().for_each(|buffer| buffer.fill(0));
        let length: usize = buffers.iter().map(|buffer| buffer.len()).sum();
        let mut cache = self.0.lock().unwrap();
        pages(offset, length as u64).for_each(|page| cache.ask(page));
        Ok(length)
    }

    /// The device is so slow that nothing has ever arrived.
    fn read_cached(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        let mut cache = self.0.lock().unwrap();
        if buffers[0].len() == 1 {
            cache.touches += 1;
            cache.strays += usize::from(!cache.begun.contains(&(offset / KERNEL_PAGE)));
        }
        cache.ask(offset / KERNEL_PAGE);
        Err(ErrorKind::WouldBlock.into())
    }

    fn cached_bytes(&self, offset: u64, length: u64) -> io::Result<u64> {
        let cache = self.0.lock().unwrap();
        match cache.is_old {
            true => Err(ErrorKind::Unsupported.into()),
            false => Ok(cache.begun.range(pages(offset, length)).count() as u64 * KERNEL_PAGE),
        }
    }
}

fn sequential() -> StreamSettings {
    let mut settings = StreamSettings::default();
    // Workers would race the scout, which is harmless but not repeatable.
    (settings.sequential, settings.concurrency) = (true, 0);
    settings
}

/// Streams `blocks`, and returns the cache as that leaves it.
fn after_reading(
    io: Io,
    cache: Cache,
    blocks: impl IntoIterator<Item = u32>,
    adjust: impl FnOnce(&mut PoolSettings, &mut StreamSettings),
) -> Cache {
    let kernel = Kernel(Arc::new(Mutex::new(cache)));
    let (mut pool, mut settings) = (PoolSettings::default(), sequential());
    pool.io.method = io.method;
    pool.storage.file_system = Arc::new(kernel.clone());
    adjust(&mut pool, &mut settings);
    let pool = BufferPool::new(pool).unwrap();
    let (file, owner) = (
        pool.open(Path::new("16384"), Fork::Main),
        ResourceOwner::new(&pool, "test"),
    );
    let mut stream = ReadStream::new(&owner, &file, list(blocks), settings);
    while stream.next_block().unwrap().is_some() {}
    std::mem::take(&mut kernel.0.lock().unwrap())
}

fn the_kernel_is_kept_megabytes_ahead_of_a_long_run(io: Io) {
    for end in [400, 1000, 3000] {
        let cache = after_reading(io, Cache::default(), 3..end, |_, _| {});
        let ahead = cache.bytes_ahead_of(end);
        assert!((8 * MB..9 * MB).contains(&ahead), "{ahead} after {end}");
        assert_eq!(cache.strays, 0);
    }
}

fn a_short_run_wastes_little_even_after_a_long_one(io: Io) {
    let blocks = (0..1000).chain(9000..9064);
    let cache = after_reading(io, Cache::default(), blocks, |_, stream| {
        stream.combine_limit = 4
    });
    assert!(cache.bytes_ahead_of(1000) >= 8 * MB);
    assert!((3 * MB / 2..2 * MB).contains(&cache.bytes_ahead_of(9064)));
}

fn the_scout_follows_a_jump_backwards(io: Io) {
    let blocks = (9000..10_000).chain(0..1000);
    let cache = after_reading(io, Cache::default(), blocks, |_, _| {});
    assert!(cache.bytes_ahead_of(1000) >= 8 * MB);
}

fn islands_in_the_cache_lead_to_no_stray_reads(io: Io) {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut cache = Cache::default();
        for _ in 0..30 {
            let start = random.u64(..3000);
            cache.begun.extend(start..start + random.u64(1..60));
        }
        let cache = after_reading(io, cache, 0..2500, |_, _| {});
        assert_eq!(cache.strays, 0, "seed {seed}");
        assert!(cache.bytes_ahead_of(2500) >= 8 * MB, "seed {seed}");
    }
}

fn only_a_buffered_sequential_stream_with_no_rate_limit_sends_a_scout(io: Io) {
    let reasons: [fn(&mut PoolSettings, &mut StreamSettings); 3] = [
        |_, stream| stream.sequential = false,
        |pool, _| pool.io.rate_max = Some(u64::MAX.try_into().unwrap()),
        |pool, _| pool.storage.caching = Caching::Direct,
    ];
    for adjust in reasons {
        assert_eq!(
            after_reading(io, Cache::default(), 0..500, adjust).touches,
            0
        );
    }
    let old = Cache {
        is_old: true,
        ..Cache::default()
    };
    assert_eq!(after_reading(io, old, 0..500, |_, _| {}).touches, 0);
}

#[test]
fn a_file_that_the_cache_has_served_so_far_needs_no_scout() {
    let rig = crate::rig::Rig::new(Io::buffered(IoMethod::Sync), 200);
    rig.disk.pretend_cached(true);
    rig.scan(&rig.owner(), 0..200, sequential());
    assert_eq!(rig.disk.log().cache_queries, 0);
}
