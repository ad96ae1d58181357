//! Real files behind a file system that records reads, and can stall, shorten or fail them.
//!
//! Stalling uses a pipe. A plain read first blocks on it; io_uring is given it in the file's place,
//! so that the read really is outstanding in the kernel. What the pipe returns is then reported as
//! a transfer of no bytes, which the engine resumes from the file.

use std::ffi::OsString;
use std::fmt;
use std::io::{self, IoSliceMut, PipeReader, PipeWriter, Read, Write};
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock};
use std::thread::{self, ThreadId};
use std::time::Duration;

use storage_page::PAGE_SIZE;
use storage_smgr::{Caching, OsFileSystem, ReadFile, ReadFiles};

/// What happens to a transfer instead of succeeding.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// It reports at most this many bytes.
    Short(usize),
    /// It fails with this error number.
    Error(i32),
}

/// One system call's worth of reading.
#[derive(Clone, Debug)]
pub struct Transfer {
    /// The blocks that it touched, counted from the start of the fork.
    pub blocks: Range<u32>,
    pub thread: ThreadId,
}

/// What the disk has been asked.
#[derive(Clone, Debug, Default)]
pub struct Log {
    pub transfers: Vec<Transfer>,
    pub advice: Vec<Range<u32>>,
    /// Plain reads that have begun, even if they are stalled.
    pub plain_reads: usize,
    /// Reads that were handed to io_uring.
    pub ring_reads: usize,
    pub opens: usize,
    pub cache_queries: usize,
}

type Rule = Arc<dyn Fn(&Range<u32>) -> Option<Fault> + Send + Sync>;

#[derive(Default)]
struct Shared {
    segment_blocks: u32,
    rule: Mutex<Option<Rule>>,
    open_error: Mutex<Option<i32>>,
    gate: OnceLock<PipeReader>,
    is_cached: OnceLock<bool>,
    log: Mutex<Log>,
    read_began: Condvar,
    open_files: Mutex<usize>,
    file_closed: Condvar,
}

/// Clones are handles to the same disk.
#[derive(Clone)]
pub struct Disk(Arc<Shared>);

impl Disk {
    pub fn new(segment_blocks: u32) -> Self {
        Self(Arc::new(Shared {
            segment_blocks,
            ..Shared::default()
        }))
    }

    /// Lets `rule` decide the fate of every transfer, from the blocks that it touches.
    pub fn inject(&self, rule: impl Fn(&Range<u32>) -> Option<Fault> + Send + Sync + 'static) {
        *self.0.rule.lock().unwrap() = Some(Arc::new(rule));
    }

    /// Fails every transfer that touches `block`.
    pub fn fail(&self, block: u32, error: i32) {
        self.inject(move |blocks| blocks.contains(&block).then_some(Fault::Error(error)));
    }

    /// Gives the first transfer that touches `block` the fate that `fault` returns.
    pub fn inject_once(&self, block: u32, fault: impl Fn() -> Fault + Send + Sync + 'static) {
        let armed = AtomicBool::new(true);
        self.inject(move |blocks| {
            (blocks.contains(&block) && armed.swap(false, Ordering::Relaxed)).then(&fault)
        });
    }

    pub fn fail_opens(&self, error: i32) {
        *self.0.open_error.lock().unwrap() = Some(error);
    }

    /// Lets the disk say whether the kernel's cache has its files, which otherwise it cannot.
    pub fn pretend_cached(&self, is_cached: bool) {
        self.0.is_cached.set(is_cached).unwrap();
    }

    pub fn heal(&self) {
        *self.0.rule.lock().unwrap() = None;
        *self.0.open_error.lock().unwrap() = None;
    }

    /// Holds up every read until the result is dropped. A disk can be stalled once.
    #[must_use]
    pub fn stall(&self) -> PipeWriter {
        let (reader, writer) = io::pipe().unwrap();
        self.0.gate.set(reader).unwrap();
        writer
    }

    /// Makes reads take longer than a consumer does, for as long as the disk exists.
    pub fn slow_down(&self) {
        let mut gate = self.stall();
        thread::spawn(move || {
            while gate.write_all(&[0]).is_ok() {
                thread::sleep(Duration::from_millis(1));
            }
        });
    }

    /// Returns once a read has begun, on any thread or in the kernel.
    pub fn await_read(&self) {
        let is_idle = |log: &mut Log| log.plain_reads + log.ring_reads == 0;
        drop(self.0.read_began.wait_while(self.log(), is_idle).unwrap());
    }

    /// A read keeps its file open until it ends.
    pub fn open_files(&self) -> usize {
        *self.0.open_files.lock().unwrap()
    }

    pub fn await_all_files_closed(&self) {
        let open_files = self.0.open_files.lock().unwrap();
        drop(
            self.0
                .file_closed
                .wait_while(open_files, |count| *count > 0),
        );
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.0.log.lock().unwrap()
    }
}

impl fmt::Debug for Disk {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Disk")
    }
}

impl ReadFiles for Disk {
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn ReadFile>> {
        self.log().opens += 1;
        if let Some(error) = *self.0.open_error.lock().unwrap() {
            return Err(io::Error::from_raw_os_error(error));
        }
        let number = path.extension().and_then(|number| number.to_str());
        let segment: u32 = number.map_or(0, |number| number.parse().unwrap());
        let file = OsFileSystem.open(path, caching)?;
        *self.0.open_files.lock().unwrap() += 1;
        Ok(Arc::new(Segment {
            file,
            first_block: segment * self.0.segment_blocks,
            disk: self.clone(),
        }))
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        OsFileSystem.length(path)
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        OsFileSystem.list(directory)
    }
}

#[derive(Debug)]
struct Segment {
    file: Arc<dyn ReadFile>,
    first_block: u32,
    disk: Disk,
}

impl Segment {
    fn blocks(&self, offset: u64, bytes: usize) -> Range<u32> {
        let start = offset as usize / PAGE_SIZE;
        let end = (offset as usize + bytes).div_ceil(PAGE_SIZE);
        self.first_block + start as u32..self.first_block + end as u32
    }

    /// Records a transfer that has happened, and says what the engine is told of it.
    fn judge(&self, offset: u64, bytes: usize) -> io::Result<usize> {
        let blocks = self.blocks(offset, bytes);
        self.disk.log().transfers.push(Transfer {
            blocks: blocks.clone(),
            thread: thread::current().id(),
        });
        let rule = self.disk.0.rule.lock().unwrap().clone();
        match rule.and_then(|rule| rule(&blocks)) {
            None => Ok(bytes),
            Some(Fault::Short(bytes_max)) => Ok(bytes.min(bytes_max)),
            Some(Fault::Error(error)) => Err(io::Error::from_raw_os_error(error)),
        }
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        *self.disk.0.open_files.lock().unwrap() -= 1;
        self.disk.0.file_closed.notify_all();
    }
}

impl ReadFile for Segment {
    fn is_remote(&self) -> bool {
        false
    }

    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        self.disk.log().plain_reads += 1;
        self.disk.0.read_began.notify_all();
        if let Some(mut gate) = self.disk.0.gate.get() {
            let _ticks = gate.read(&mut [0; PAGE_SIZE])?;
        }
        let result = self.judge(offset, self.file.read_at(buffers, offset)?);

        // The bytes that are not reported must not be usable.
        let mut reported = *result.as_ref().unwrap_or(&0);
        for buffer in buffers {
            let kept = reported.min(buffer.len());
            buffer[kept..].fill(0xEE);
            reported -= kept;
        }
        result
    }

    fn read_cached(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        match self.disk.0.is_cached.get() {
            Some(true) => self.read_at(buffers, offset),
            Some(false) => Err(io::ErrorKind::WouldBlock.into()),
            None => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    fn cached_bytes(&self, _offset: u64, _length: u64) -> io::Result<u64> {
        self.disk.log().cache_queries += 1;
        Err(io::ErrorKind::Unsupported.into())
    }

    fn advise(&self, offset: u64, length: u64) {
        let blocks = self.blocks(offset, length as usize);
        self.disk.log().advice.push(blocks);
        self.file.advise(offset, length);
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.disk.log().ring_reads += 1;
        self.disk.0.read_began.notify_all();
        match self.disk.0.gate.get() {
            Some(gate) => Some(gate.as_fd()),
            None => self.file.descriptor(),
        }
    }

    fn filter_result(&self, offset: u64, result: io::Result<usize>) -> io::Result<usize> {
        match self.disk.0.gate.get() {
            Some(_) => result.and(Ok(0)),
            None => self.judge(offset, result?),
        }
    }
}
