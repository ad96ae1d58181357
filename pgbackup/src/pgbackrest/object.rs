//! One stored file, and decoding it so that it can be read at random.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use storage_smgr::{Caching, MemoryFiles, ReadFile, ReadFiles};

use super::cipher::Passphrase;
use crate::error::{invalid, unless_absent};
use crate::files::{Compression, Decoded, Member, Slice, Spool};

/// A smaller file is decoded into memory, and a larger one into a temporary file of its own.
const MEMORY_BYTES_MAX: u64 = 256 << 10;

/// The largest WAL segment.
const UNLISTED_BYTES_MAX: u64 = 1 << 30;

/// How many decoded files outlast their users, since one is often opened several times in a row.
const RECENT_MAX: usize = 4;

/// What the files of one set, or of the archive, share.
#[derive(Debug)]
pub(super) struct Store {
    files: Arc<dyn ReadFiles>,
    passphrase: Option<Passphrase>,
    recent: Mutex<VecDeque<Arc<Slice>>>,
}

impl Store {
    pub fn new(files: Arc<dyn ReadFiles>, passphrase: Option<Passphrase>) -> Arc<Self> {
        Arc::new(Self {
            files,
            passphrase,
            recent: Mutex::default(),
        })
    }

    pub fn is_encrypted(&self) -> bool {
        self.passphrase.is_some()
    }
}

#[derive(Debug)]
pub(super) struct Object {
    pub store: Arc<Store>,
    pub path: PathBuf,
    /// Its part of a bundle.
    pub range: Option<Range<u64>>,
    pub compression: Compression,
    /// What it decodes to. No manifest gives that of a file in the archive.
    pub length: Option<u64>,
    pub decoded: Mutex<Weak<Slice>>,
}

impl Object {
    fn contents(&self) -> io::Result<Arc<Slice>> {
        let mut decoded = self.decoded.lock();
        if let Some(contents) = decoded.upgrade() {
            return Ok(contents);
        }
        let name_it =
            |cause: io::Error| io::Error::new(cause.kind(), format!("in {:?}: {cause}", self.path));
        let contents = Arc::new(self.decode().map_err(name_it)?);
        *decoded = Arc::downgrade(&contents);
        let mut recent = self.store.recent.lock();
        recent.push_front(contents.clone());
        recent.truncate(RECENT_MAX);
        Ok(contents)
    }

    fn stored(&self) -> io::Result<Slice> {
        let files = &self.store.files;
        let length =
            (unless_absent(files.length(&self.path))?).ok_or_else(|| invalid("it is missing"))?;
        let whole = Slice::new(files.open(&self.path, Caching::Buffered)?, 0, length);
        match &self.range {
            Some(range) if range.end > length => Err(invalid("it is cut short")),
            Some(range) => Ok(whole.part(range.start, range.end - range.start)),
            None => Ok(whole),
        }
    }

    fn decode(&self) -> io::Result<Slice> {
        // An empty file may have no object.
        if self.length == Some(0) {
            return Ok(Slice::new(MemoryFiles::single(Vec::new()), 0, 0));
        }
        let mut contents = self.stored()?;
        if self.compression != Compression::None || self.store.is_encrypted() {
            let mut chunks = contents.in_order();
            if let Some(passphrase) = &self.store.passphrase {
                chunks = passphrase.decrypt(chunks)?;
            }
            chunks = Decoded::open(chunks, self.compression)?;
            // One byte more shows a file that is too long.
            let limit = self.length.unwrap_or(UNLISTED_BYTES_MAX).saturating_add(1);
            contents = if limit <= MEMORY_BYTES_MAX {
                let mut bytes = Vec::new();
                let length = chunks.take(limit).read_to_end(&mut bytes)? as u64;
                Slice::new(MemoryFiles::single(bytes), 0, length)
            } else {
                Spool::new()?.append(&mut chunks.on_own_thread()?, limit)?
            };
            // Whoever reads the WAL should keep a copy, rather than have it decoded again and again.
            contents.is_remote = self.length.is_none();
        }
        match self.length {
            Some(length) if length != contents.length => Err(invalid(format_args!(
                "it does not hold the {length} bytes that the backup's manifest says"
            ))),
            _ => Ok(contents),
        }
    }
}

impl Member for Object {
    fn length(&self) -> io::Result<u64> {
        self.length.map_or_else(|| Ok(self.contents()?.length), Ok)
    }

    fn open(self: Arc<Self>) -> io::Result<Arc<dyn ReadFile>> {
        Ok(self.contents()?)
    }
}
