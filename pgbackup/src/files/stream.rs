//! Reading in order, with the next bytes on their way meanwhile.

use std::collections::VecDeque;
use std::io::{self, BufRead, Cursor, Read};
use std::sync::mpsc;
use std::thread;

use super::Slice;

/// Small enough to stay in the processor's cache until it has been used.
const CHUNK_BYTES: u64 = 256 << 10;
const CHUNKS_AHEAD: usize = 8;

/// Large enough that a request's latency counts for little.
const REQUEST_BYTES: u64 = 2 << 20;
const REQUESTS_AHEAD: usize = 8;

/// Bytes that arrive a chunk at a time. An empty chunk is their end.
pub(crate) struct Chunks {
    next: Box<dyn FnMut() -> io::Result<Vec<u8>> + Send>,
    current: Cursor<Vec<u8>>,
}

impl Chunks {
    pub fn new(next: impl FnMut() -> io::Result<Vec<u8>> + Send + 'static) -> Self {
        Self {
            next: Box::new(next),
            current: Cursor::default(),
        }
    }

    pub fn of(mut source: impl Read + Send + 'static) -> Self {
        Self::new(move || {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
            (&mut source).take(CHUNK_BYTES).read_to_end(&mut chunk)?;
            Ok(chunk)
        })
    }

    /// Has the chunks made on a thread of their own, which ends with them or with this.
    pub fn on_own_thread(mut self) -> io::Result<Self> {
        let (sender, receiver) = mpsc::sync_channel(CHUNKS_AHEAD);
        thread::Builder::new().spawn(move || {
            loop {
                let chunk = (self.next)();
                let is_last = !chunk.as_ref().is_ok_and(|bytes| !bytes.is_empty());
                if sender.send(chunk).is_err() || is_last {
                    break;
                }
            }
        })?;
        Ok(Self::new(move || receiver.recv().unwrap_or(Ok(Vec::new()))))
    }
}

impl Slice {
    /// Its bytes from the start. A remote file has several requests in flight.
    pub fn in_order(self) -> Chunks {
        let step = if self.is_remote {
            REQUEST_BYTES
        } else {
            CHUNK_BYTES
        };
        let is_worth_threads = self.is_remote && self.length > step;
        let mut parts = (0..self.length)
            .step_by(step as usize)
            .map(move |start| self.part(start, step));
        if !is_worth_threads {
            return Chunks::new(move || parts.next().map_or(Ok(Vec::new()), |part| part.to_vec()));
        }
        let mut requests = VecDeque::new();
        Chunks::new(move || {
            for part in parts.by_ref().take(REQUESTS_AHEAD - requests.len()) {
                requests.push_back(thread::Builder::new().spawn(move || part.to_vec())?);
            }
            (requests.pop_front()).map_or(Ok(Vec::new()), |it| {
                it.join().expect("a read does not panic")
            })
        })
    }
}

impl BufRead for Chunks {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.current.fill_buf()?.is_empty() {
            self.current = Cursor::new((self.next)()?);
        }
        self.current.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.current.consume(count);
    }
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.current.read(buffer)
    }
}

impl Chunks {
    /// Shows `each` the next `limit` bytes in pieces, or as many as there are, and counts them.
    pub fn pass(
        &mut self,
        limit: u64,
        mut each: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<u64> {
        let mut done = 0;
        while done < limit {
            let bytes = self.fill_buf()?;
            let count = (limit - done).min(bytes.len() as u64) as usize;
            if count == 0 {
                break;
            }
            each(&bytes[..count])?;
            self.consume(count);
            done += count as u64;
        }
        Ok(done)
    }
}
