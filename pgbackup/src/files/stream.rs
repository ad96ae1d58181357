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
    /// It gets the chunk that has been used up, whose memory it may fill again.
    next: Box<dyn FnMut(Vec<u8>) -> io::Result<Vec<u8>> + Send>,
    current: Cursor<Vec<u8>>,
}

impl Chunks {
    pub fn new(next: impl FnMut(Vec<u8>) -> io::Result<Vec<u8>> + Send + 'static) -> Self {
        Self {
            next: Box::new(next),
            current: Cursor::default(),
        }
    }

    pub fn of(mut source: impl Read + Send + 'static) -> Self {
        Self::new(move |mut chunk| {
            let mut filled = 0;
            chunk.resize(CHUNK_BYTES as usize, 0);
            while filled < chunk.len() {
                match source.read(&mut chunk[filled..]) {
                    Ok(0) => break,
                    Ok(count) => filled += count,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return Err(error),
                }
            }
            chunk.truncate(filled);
            Ok(chunk)
        })
    }

    /// The same bytes, with each chunk or error shown to `watch` first.
    pub fn watched(mut self, mut watch: impl FnMut(&io::Result<Vec<u8>>) + Send + 'static) -> Self {
        let mut next = self.next;
        self.next = Box::new(move |used| {
            let chunk = next(used);
            watch(&chunk);
            chunk
        });
        self
    }

    /// Has the chunks made on a thread of their own, which ends with them or with this.
    pub fn on_own_thread(mut self) -> io::Result<Self> {
        let (sender, receiver) = mpsc::sync_channel(CHUNKS_AHEAD);
        let (give_back, used) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            loop {
                let chunk = (self.next)(used.try_recv().unwrap_or_default());
                let is_last = !chunk.as_ref().is_ok_and(|bytes| !bytes.is_empty());
                if sender.send(chunk).is_err() || is_last {
                    break;
                }
            }
        })?;
        Ok(Self::new(move |used| {
            // This fails only after the last chunk.
            let _ = give_back.send(used);
            receiver.recv().unwrap_or(Ok(Vec::new()))
        }))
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
            return Chunks::new(move |_| parts.next().map_or(Ok(Vec::new()), |part| part.to_vec()));
        }
        let mut requests = VecDeque::new();
        Chunks::new(move |_| {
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
            let used = std::mem::take(&mut self.current).into_inner();
            self.current = Cursor::new((self.next)(used)?);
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
