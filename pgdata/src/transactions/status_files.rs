//! A directory of status files, seen as one long array of bytes, with a bounded cache.
//!
//! Each file holds 32 pages without headers or checksums, and is named by its number in hexadecimal.
//! These are not relation pages, so they do not go through the pool.

use std::io;
use std::path::PathBuf;

use hashbrown::HashMap;
use parking_lot::{Mutex, MutexGuard};

use crate::files::{self, Root};

pub(super) const PAGE_BYTES: u64 = storage_page::PAGE_SIZE as u64;
const PAGES_PER_FILE: u64 = 32;

/// At most 8 MB, which covers 33 million transactions.
const CACHE_SLOTS: usize = 1024;

#[derive(Debug)]
pub(super) struct StatusError {
    pub path: PathBuf,
    pub cause: io::Error,
}

#[derive(Debug)]
struct CachedPage {
    number: u64,
    /// `None` if the page does not exist.
    bytes: Option<Box<[u8]>>,
}

#[derive(Debug)]
pub(super) struct StatusFiles {
    root: Root,
    directory: PathBuf,
    /// The pages that replay has changed, which take the place of the files'. `None` for a lost one.
    changed: HashMap<u64, Option<Box<[u8]>>>,
    /// A page's slot is its number modulo the size.
    cache: Box<[Mutex<Option<CachedPage>>]>,
}

impl StatusFiles {
    pub fn new(root: &Root, directory: &str) -> Self {
        Self {
            root: root.clone(),
            directory: root.join(directory),
            changed: HashMap::new(),
            cache: (0..CACHE_SLOTS).map(|_| Mutex::new(None)).collect(),
        }
    }

    /// The `N` bytes at `position`, which lie within one page.
    pub fn read<const N: usize>(&self, position: u64) -> Result<[u8; N], StatusError> {
        let number: u64 = position / PAGE_BYTES;
        let mut slot: MutexGuard<'_, Option<CachedPage>> =
            self.cache[number as usize % CACHE_SLOTS].lock();
        let page: CachedPage = match slot.take().filter(|page| page.number == number) {
            Some(page) => page,
            None => self
                .load(number)
                .map_err(|cause| self.error(position, cause))?,
        };
        let found: Option<&[u8; N]> = (slot.insert(page).bytes.as_ref())
            .and_then(|bytes| bytes[(position % PAGE_BYTES) as usize..].first_chunk());
        found.copied().ok_or_else(|| {
            let cause: io::Error =
                io::Error::new(io::ErrorKind::NotFound, "the file is missing or too short");
            self.error(position, cause)
        })
    }

    /// The bytes from `position` to the end of its page, to change. `None` if that page is lost, which is an error
    /// only for whoever needs it.
    pub fn edit(&mut self, position: u64) -> Result<Option<&mut [u8]>, crate::Error> {
        let number = position / PAGE_BYTES;
        if !self.changed.contains_key(&number) {
            let page =
                (self.load(number)).map_err(|cause| files::failed(&self.path_of(number), cause))?;
            self.changed.insert(number, page.bytes);
        }
        let page = self.changed.get_mut(&number).and_then(Option::as_mut);
        Ok(page.map(|page| &mut page[(position % PAGE_BYTES) as usize..]))
    }

    /// Starts a page afresh.
    pub fn clear(&mut self, page: u32) {
        (self.changed).insert(page.into(), Some(vec![0; PAGE_BYTES as usize].into()));
    }

    /// An error about an impossible record at `position`.
    pub fn invalid(&self, position: u64) -> StatusError {
        self.error(
            position,
            io::Error::new(io::ErrorKind::InvalidData, "its record is invalid"),
        )
    }

    fn load(&self, number: u64) -> io::Result<CachedPage> {
        if let Some(bytes) = self.changed.get(&number).cloned() {
            return Ok(CachedPage { number, bytes });
        }
        let mut bytes: Box<[u8]> = vec![0; PAGE_BYTES as usize].into();
        let offset = number % PAGES_PER_FILE * PAGE_BYTES;
        let filled = match self.root.open(&self.path_of(number))? {
            Some((file, _)) => file.read_fully(&mut bytes, offset)?,
            None => 0,
        };
        let bytes = (filled == bytes.len()).then_some(bytes);
        Ok(CachedPage { number, bytes })
    }

    fn error(&self, position: u64, cause: io::Error) -> StatusError {
        let path: PathBuf = self.path_of(position / PAGE_BYTES);
        StatusError { path, cause }
    }

    fn path_of(&self, page: u64) -> PathBuf {
        self.directory
            .join(format!("{:04X}", page / PAGES_PER_FILE))
    }
}
