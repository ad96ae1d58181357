//! The log's last bytes, on their way to its file.
//!
//! A full buffer is written by a job while the next one fills. A failed write can be tried again, since its bytes are
//! still here.
//!
//! Writes end with a file block where they can. To overwrite a part of one, the kernel would first have to read it.

use std::io;
use std::sync::Arc;

use storage_smgr::{Job, ReadFiles, WriteFile};

use crate::format::{FILE_BLOCK_BYTES, RECORDS_OFFSET};

/// Large enough to be worth a thread, and small enough for a processor's cache.
const FULL_BYTES: usize = 512 << 10;

/// The device is set going on each stretch of this size, so that a flush has little left to wait for.
const WRITE_BEHIND_BYTES: u64 = 1 << 20;

/// Only recovery reads the log, so the kernel may reuse the memory of all but so much of what the device has been given.
const CACHED_BYTES: u64 = 8 << 20;

#[derive(Debug)]
pub(crate) struct Buffer {
    file: Arc<dyn WriteFile>,
    /// Where its jobs come from. Without one, a full buffer is written when the next is full too.
    pub file_system: Option<Arc<dyn ReadFiles>>,
    /// Records are appended here.
    pub bytes: Vec<u8>,
    /// Where those belong in the file.
    offset: u64,
    /// The bytes just before, until they are known to be written.
    earlier: Option<Earlier>,
    /// The memory of the last such bytes.
    spare: Vec<u8>,
}

#[derive(Debug)]
struct Earlier {
    job: Option<Job<io::Result<()>>>,
    bytes: Arc<Vec<u8>>,
}

impl Buffer {
    pub fn new(file: Arc<dyn WriteFile>) -> Self {
        Self {
            file,
            file_system: None,
            bytes: Vec::new(),
            offset: RECORDS_OFFSET,
            earlier: None,
            spare: Vec::new(),
        }
    }

    /// Where in the file the next record will start.
    #[inline]
    pub fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }

    /// Starts writing the buffer if it is full.
    #[inline]
    pub fn make_room(&mut self) -> io::Result<()> {
        match self.bytes.len() < FULL_BYTES {
            true => Ok(()),
            false => self.exchange(),
        }
    }

    #[cold]
    fn exchange(&mut self) -> io::Result<()> {
        self.finish_earlier()?;
        let whole = self.bytes.len() - (self.end() % FILE_BLOCK_BYTES) as usize;
        let mut next = std::mem::take(&mut self.spare);
        next.clear();
        next.extend(self.bytes.drain(whole..));
        let bytes = Arc::new(std::mem::replace(&mut self.bytes, next));
        let job = self.file_system.as_ref().map(|file_system| {
            let (file, bytes, offset) = (Arc::clone(&self.file), Arc::clone(&bytes), self.offset);
            Job::start(file_system.writer(), move || write(&*file, &bytes, offset))
        });
        self.earlier = Some(Earlier { job, bytes });
        self.offset += whole as u64;
        Ok(())
    }

    fn finish_earlier(&mut self) -> io::Result<()> {
        let Some(Earlier { job, bytes }) = &mut self.earlier else {
            return Ok(());
        };
        match job.take() {
            Some(job) => job.wait()?,
            None => write(&*self.file, bytes, self.offset - bytes.len() as u64)?,
        }
        self.spare = std::mem::take(Arc::get_mut(bytes).expect("the job has ended"));
        self.earlier = None;
        Ok(())
    }

    /// Returns once the operating system has everything.
    pub fn write_all(&mut self) -> io::Result<()> {
        self.finish_earlier()?;
        let (length, end) = (self.bytes.len(), self.end());
        let block_end = end.next_multiple_of(FILE_BLOCK_BYTES);
        // Zeros fill a block that is being begun.
        if length > 0 && block_end - self.offset >= FILE_BLOCK_BYTES {
            self.bytes.resize((block_end - self.offset) as usize, 0);
        }
        let result = write(&*self.file, &self.bytes, self.offset);
        self.bytes.truncate(length);
        result?;
        self.bytes.clear();
        self.offset = end;
        Ok(())
    }

    /// Forgets what has not been written, and goes back to the start of the file. No write is under way afterwards.
    pub fn restart(&mut self) {
        self.earlier = None;
        self.bytes.clear();
        self.offset = RECORDS_OFFSET;
    }
}

fn write(file: &dyn WriteFile, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_fully(bytes, offset)?;
    let [start, end] = [offset, offset + bytes.len() as u64].map(|it| it - it % WRITE_BEHIND_BYTES);
    if start < end {
        file.start_sync(start, end - start);
        // What the device had not finished when its turn came stays in the cache, so each stretch gets several turns.
        if end > CACHED_BYTES {
            let from = start.saturating_sub(2 * CACHED_BYTES);
            file.evict(from, end - CACHED_BYTES - from);
        }
    }
    Ok(())
}
