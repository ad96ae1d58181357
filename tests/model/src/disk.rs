//! One relation in memory, whose reads can be made to fail, and a watch on the frames that they fill.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::ffi::OsString;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, Weak};

use loom::cell::UnsafeCell;
use stand_in_std::sync::atomic::Crossing;
use stand_in_std::trace;
use storage_readstream::{Caching, Page};
use storage_smgr::{ReadFile, ReadFiles, WriteFile, WriteFiles};

pub const PAGE_SIZE: usize = size_of::<Page>();
const BLOCKS: u64 = 32;

/// Where a page holds its block number and its version. A transfer that is cut short has only the first.
const STAMPS: [usize; 2] = [100, PAGE_SIZE - 2];

thread_local! {
    static LATEST: RefCell<Weak<Relation>> = const { RefCell::new(Weak::new()) };
}

/// What happens to a transfer instead of succeeding.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Short(usize),
    Error,
    /// It reports success, but brings nonsense.
    Garbage,
}

#[derive(Debug, Default)]
pub struct State {
    /// The fates of the next transfers.
    pub faults: VecDeque<Fault>,
    pub transfers: usize,
    /// Whether reads can be served without waiting.
    pub is_cached: bool,
    versions: BTreeMap<u8, u8>,
    /// Stands for the memory at each address, so that loom can tell whether its uses are ordered.
    frames: BTreeMap<usize, Watch>,
}

#[derive(Debug)]
struct Watch(UnsafeCell<()>);

#[derive(Debug, Default)]
struct Relation {
    /// Never held while loom may switch threads.
    state: Mutex<State>,
    transfer: Crossing,
}

#[derive(Clone, Debug)]
pub struct Disk(Arc<Relation>);

impl Disk {
    pub fn new() -> Self {
        let relation = Arc::default();
        LATEST.set(Arc::downgrade(&relation));
        Self(relation)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap()
    }

    /// The block number and version in a frame. Fails if this races with a read into it.
    #[track_caller]
    pub fn look_at(&self, page: &Page) -> (u8, u8) {
        trace::record("look at a page");
        if let Some(Watch(memory)) = self.state().frames.get(&page.bytes().as_ptr().addr()) {
            memory.with(|_| ());
        }
        stamp_of(page.bytes())
    }
}

/// A read holds its file and the pool's memory, so one that is never ended keeps both.
pub fn assert_freed() {
    assert_eq!(LATEST.take().strong_count(), 0, "a read or a pool leaked");
}

pub fn stamp(page: &mut Page, block: u8, version: u8) {
    *page = Page::empty();
    for offset in STAMPS {
        page.bytes_mut()[offset..][..2].copy_from_slice(&[block, version]);
    }
}

fn stamp_of(page: &[u8]) -> (u8, u8) {
    let [first, last] = STAMPS.map(|offset| (page[offset], page[offset + 1]));
    assert_eq!(first, last, "a page is torn");
    first
}

impl ReadFile for Relation {
    fn is_remote(&self) -> bool {
        false
    }

    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        // A store that adopts the file hashes all of it, before any race and outside the pool.
        if let [whole] = buffers
            && whole.len() > PAGE_SIZE
        {
            let mut page = Page::zeroed();
            for (bytes, block) in whole
                .chunks_mut(PAGE_SIZE)
                .zip((offset / PAGE_SIZE as u64) as u8..)
            {
                stamp(&mut page, block, 0);
                bytes.copy_from_slice(page.bytes());
            }
            return Ok(whole.len());
        }
        self.transfer.pass("read the disk", || ());
        let state = &mut *self.state.lock().unwrap();
        state.transfers += 1;
        let fault = state.faults.pop_front();
        let mut position = offset as usize;
        let mut page = Page::zeroed();
        for buffer in buffers {
            // A buffer is a frame, or what a short transfer has left of one.
            let (block, skipped) = ((position / PAGE_SIZE) as u8, position % PAGE_SIZE);
            let frame = state.frames.entry(buffer.as_ptr().addr() - skipped);
            let Watch(memory) = frame.or_insert_with(|| Watch(UnsafeCell::new(())));
            memory.with_mut(|_| ());

            stamp(&mut page, block, *state.versions.get(&block).unwrap_or(&0));
            buffer.copy_from_slice(&page.bytes()[skipped..]);
            let good_bytes = match fault {
                None => buffer.len(),
                Some(Fault::Short(bytes)) => (offset as usize + bytes).saturating_sub(position),
                Some(Fault::Error | Fault::Garbage) => 0,
            };
            position += buffer.len();
            buffer.get_mut(good_bytes..).unwrap_or_default().fill(0xEE);
        }
        match fault {
            None | Some(Fault::Garbage) => Ok(position - offset as usize),
            Some(Fault::Short(bytes)) => Ok(bytes.min(position - offset as usize)),
            Some(Fault::Error) => Err(io::Error::other("injected")),
        }
    }

    fn read_cached(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        if !self.state.lock().unwrap().is_cached {
            return Err(io::ErrorKind::Unsupported.into());
        }
        self.read_at(buffers, offset)
    }

    /// The stand-in for io_uring never uses it.
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        static ANY: LazyLock<io::Stdin> = LazyLock::new(io::stdin);
        Some(ANY.as_fd())
    }
}

impl WriteFile for Relation {
    fn write_fully(&self, pages: &[u8], _offset: u64) -> io::Result<()> {
        self.transfer.pass("write the disk", || ());
        let versions = &mut self.state.lock().unwrap().versions;
        versions.extend(pages.chunks(PAGE_SIZE).map(stamp_of));
        Ok(())
    }

    fn resize(&self, _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}

/// Nothing crashes here, so the log and the manifest are never read.
#[derive(Debug)]
struct Sink;

impl ReadFile for Sink {
    fn is_remote(&self) -> bool {
        false
    }

    fn read_at(&self, _: &mut [IoSliceMut<'_>], _: u64) -> io::Result<usize> {
        Ok(0)
    }
}

impl WriteFile for Sink {
    fn write_fully(&self, _: &[u8], _: u64) -> io::Result<()> {
        Ok(())
    }

    fn resize(&self, _: u64) -> io::Result<()> {
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}

impl ReadFiles for Disk {
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn ReadFile>> {
        Ok(self.open_writable(path, caching, false)?)
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        match path.extension() {
            None => Ok(BLOCKS * PAGE_SIZE as u64),
            Some(_) => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn list(&self, _: &Path) -> io::Result<Vec<OsString>> {
        Ok(Vec::new())
    }

    fn writer(&self) -> &dyn WriteFiles {
        self
    }
}

impl WriteFiles for Disk {
    fn open_writable(&self, path: &Path, _: Caching, _: bool) -> io::Result<Arc<dyn WriteFile>> {
        match path.ends_with("wal") || path.ends_with("manifest") {
            true => Ok(Arc::new(Sink)),
            false => Ok(self.0.clone()),
        }
    }

    fn create_directory(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn sync_directory(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}
