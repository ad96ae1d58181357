//! A directory's files as recovery would leave them.
//!
//! A file that the WAL does not touch is the very file, descriptor and all. Any other is read and then redone, and
//! gets its checksums made right, so that nothing above can tell the difference.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, IoSliceMut, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pgwal::{Folder, Locator};
use storage_page::{BlockNumber, PAGE_SIZE, Page};
use storage_readstream::{Caching, Fork, MemoryFiles, ReadFile, ReadFiles};

use super::Follower;
use super::forks::{Existence, ForkHistory};
use super::live::{Live, changed, missed};
use super::pages::{Depth, Pages, Slot, State, unless_absent};
use crate::Drift;
use crate::transactions::Transactions;

const PAGE_BYTES: u64 = PAGE_SIZE as u64;
const MAP_NAME: &str = "pg_filenode.map";
const VERSION_NAME: &str = "PG_VERSION";

#[derive(Clone, Debug)]
pub(crate) struct View(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    pages: Arc<Pages>,
    follower: Option<Arc<Follower>>,
    transactions: Arc<Transactions>,
}

/// One segment of one fork.
type Segment = (Locator, Fork, u32);

/// What a path stands for.
enum Found {
    /// The file at this path, as it lies.
    Stored(PathBuf),
    Bytes(Vec<u8>),
    Redone(Segment),
}

fn absent<T>() -> io::Result<T> {
    Err(io::ErrorKind::NotFound.into())
}

fn is_absent<T>(result: &io::Result<T>) -> bool {
    matches!(result, Err(cause) if cause.kind() == io::ErrorKind::NotFound)
}

impl View {
    pub fn new(
        pages: Arc<Pages>,
        follower: Option<Arc<Follower>>,
        transactions: Arc<Transactions>,
    ) -> Self {
        Self(Arc::new(Shared {
            pages,
            follower,
            transactions,
        }))
    }

    pub fn follower(&self) -> Option<&Follower> {
        self.0.follower.as_deref()
    }

    pub fn has_changed(&self, locator: Locator) -> bool {
        self.follower().is_some() || self.0.pages.history(locator, Fork::Main).is_some()
    }

    fn live(&self) -> Option<Live<'_>> {
        let Shared {
            pages,
            follower,
            transactions,
        } = &*self.0;
        (follower.as_ref()).map(|follower| Live {
            pages,
            follower,
            transactions,
        })
    }

    fn find(&self, path: &Path) -> io::Result<Found> {
        let pages = &self.0.pages;
        let (Some(folder), Some(name)) = (
            path.parent().and_then(|it| pages.places.folder_at(it)),
            path.file_name(),
        ) else {
            return Ok(Found::Stored(path.to_owned()));
        };
        let history = pages.folder(folder);
        let stored = history
            .origin
            .map(|origin| pages.places.path_of(origin).join(name));
        if history.existence == Existence::Dropped {
            return absent();
        }
        if let Some((number, fork, segment)) = Fork::parse_name(name) {
            let locator = Locator { folder, number };
            let is_touched = pages.history(locator, fork).is_some()
                || (fork == Fork::FreeSpace
                    && pages
                        .history(locator, Fork::Main)
                        .is_some_and(|it| it.enters_free_space));
            if is_touched || history.copied_at.is_some() || self.follower().is_some() {
                return Ok(Found::Redone((locator, fork, segment)));
            }
        }
        match (history.maps.last(), stored) {
            (Some(map), _) if name == MAP_NAME => Ok(Found::Bytes(map.clone())),
            _ if name == VERSION_NAME && history.existence == Existence::Created => {
                Ok(Found::Bytes(format!("{}\n", pages.major).into()))
            }
            (_, Some(stored))
                if self.follower().is_some() && (name == MAP_NAME || name == VERSION_NAME) =>
            {
                self.read_unless_changed(folder, &stored, name == MAP_NAME)
            }
            (_, stored) => stored.map_or_else(absent, |stored| Ok(Found::Stored(stored))),
        }
    }

    /// A small file of a running server.
    fn read_unless_changed(&self, folder: Folder, path: &Path, is_map: bool) -> io::Result<Found> {
        let mut bytes = Vec::new();
        let open = self.0.pages.root.files.open(path, Caching::Buffered);
        let read = open.and_then(|file| file.in_order().take(PAGE_BYTES).read_to_end(&mut bytes));
        match self.follower().map(Follower::catch_up) {
            Some(later) if later.dropped.contains(&folder) => {
                Err(changed("dropped or moved its database"))
            }
            Some(later) if is_map && later.remapped.contains(&folder) => {
                Err(changed("rewritten a catalog"))
            }
            Some(later) if later.is_incomplete && is_absent(&read) => Err(missed()),
            _ => read.map(|_| Found::Bytes(bytes)),
        }
    }

    fn stored_length(&self, (locator, fork, segment): Segment) -> io::Result<Option<u64>> {
        let path = self.0.pages.stored_path(locator, fork, segment);
        Ok(path
            .map(|path| unless_absent(self.0.pages.root.files.length(&path)))
            .transpose()?
            .flatten())
    }

    fn redone_length(&self, (locator, fork, segment): Segment) -> io::Result<u64> {
        let (pages, stored) = (&self.0.pages, self.stored_length((locator, fork, segment))?);
        let history = pages.history(locator, fork);
        let before = u64::from(segment) * u64::from(pages.segment_blocks);
        let in_segment = |blocks: u32| {
            u64::from(blocks)
                .saturating_sub(before)
                .min(pages.segment_blocks.into())
        };
        let kept = (stored.unwrap_or(0) / PAGE_BYTES).min(in_segment(
            history.map_or(u32::MAX, ForkHistory::kept_blocks),
        ));
        let mut logged = history.map_or(0, |history| history.blocks_min);
        if fork == Fork::FreeSpace {
            logged = logged.max(pages.free_space_blocks(locator, logged.max(kept as u32))?);
        }
        if let Some(live) = self.live() {
            let later = live.follower.catch_up();
            live.require_present(&later, locator)?;
            if let change = later.relation(locator)
                && change.is_cut
                && fork == Fork::Main
            {
                logged = logged.max(change.blocks);
            }
        }
        let blocks = kept.max(in_segment(logged));
        let exists = match history.map_or(Existence::Unchanged, |history| history.existence) {
            Existence::Dropped => false,
            _ if stored.is_some() => true,
            // Zeros must not stand in for a file that was there at the checkpoint.
            Existence::Unchanged if fork == Fork::Main && segment == 0 => false,
            Existence::Created if segment == 0 => true,
            _ => {
                blocks > 0
                    && self
                        .stored_length((locator, fork, segment.saturating_add(1)))?
                        .is_none()
            }
        };
        if exists {
            Ok(blocks * PAGE_BYTES)
        } else {
            absent()
        }
    }

    /// The same for a segment that ought to exist. Its absence is damage only if all the later WAL has been read.
    fn required_length(&self, segment: Segment) -> io::Result<u64> {
        let length = self.redone_length(segment);
        match self.follower() {
            Some(follower) if is_absent(&length) && follower.is_left_behind() => {
                follower.note_drift(segment.0, Drift::Gone);
                Err(missed())
            }
            _ => length,
        }
    }

    /// The names in a database's folder.
    fn list_folder(&self, folder: Folder, path: &Path) -> io::Result<Vec<OsString>> {
        let pages = &self.0.pages;
        let history = pages.folder(folder);
        let stored = history
            .origin
            .map(|it| unless_absent(pages.root.files.list(&pages.places.path_of(it))));
        let mut exists = history.existence == Existence::Created;
        let mut names = BTreeSet::from([MAP_NAME, VERSION_NAME].map(OsString::from));
        if let Some(stored) = stored.transpose()?.flatten() {
            exists = true;
            names.extend(stored);
        }
        for ((locator, fork), history) in pages
            .forks
            .forks
            .iter()
            .filter(|((it, _), _)| it.folder == folder)
        {
            exists |= history.existence == Existence::Created;
            let first = PathBuf::from(locator.number.to_string());
            names.extend([*fork, Fork::FreeSpace].map(|fork| fork.path(&first).into()));
            let later = 1..history.blocks_min.div_ceil(pages.segment_blocks);
            names.extend(later.map(|it| {
                fork.path(&first)
                    .with_added_extension(it.to_string())
                    .into()
            }));
        }
        if !exists || history.existence == Existence::Dropped {
            return absent();
        }
        let is_there =
            |name: &OsString| !matches!(unless_absent(self.length(&path.join(name))), Ok(None));
        Ok(names.into_iter().filter(is_there).collect())
    }
}

impl ReadFiles for View {
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn ReadFile>> {
        match self.find(path)? {
            Found::Stored(path) => self.0.pages.root.files.open(&path, caching),
            Found::Bytes(bytes) => Ok(MemoryFiles::single(bytes)),
            Found::Redone(segment) => Ok(Arc::new(RedoneFile {
                stored: self.0.pages.open_stored(segment, caching)?,
                length: self.required_length(segment)?,
                view: self.clone(),
                segment,
            })),
        }
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        match self.find(path)? {
            Found::Stored(path) => self.0.pages.root.files.length(&path),
            Found::Bytes(bytes) => Ok(bytes.len() as u64),
            Found::Redone(segment @ (_, Fork::Main, 0)) => self.required_length(segment),
            Found::Redone(segment) => self.redone_length(segment),
        }
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        let pages = &self.0.pages;
        if let Some(folder) = pages.places.folder_at(directory) {
            return self.list_folder(folder, directory);
        }
        let places = &pages.places;
        let tablespaces = pages.forks.tablespaces.iter().map(|(&oid, &existence)| {
            let path = places.resolve(&places.tablespace_folder(oid));
            // A dropped one loses its link too.
            (
                if existence == Existence::Dropped {
                    path.with_file_name("")
                } else {
                    path
                },
                existence,
            )
        });
        let folders = (pages.forks.folders.iter())
            .map(|(&folder, it)| (places.path_of(folder), it.existence));
        let mut names = unless_absent(pages.root.files.list(directory))?.map(BTreeSet::from_iter);
        for (path, existence) in tablespaces.chain(folders) {
            match (path.strip_prefix(directory), existence) {
                (Ok(below), Existence::Created) => names
                    .get_or_insert_default()
                    .extend(below.iter().next().map(Into::into)),
                (Ok(below), Existence::Dropped) => {
                    _ = names.as_mut().map(|it| it.remove(below.as_os_str()))
                }
                _ => {}
            }
        }
        names.map_or_else(absent, |names| Ok(names.into_iter().collect()))
    }

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        self.0.pages.root.files.read_link(path)
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        self.0.pages.root.files.real_path(path)
    }
}

#[derive(Debug)]
struct RedoneFile {
    view: View,
    segment: Segment,
    stored: Option<Arc<dyn ReadFile>>,
    length: u64,
}

impl RedoneFile {
    fn read(
        &self,
        buffers: &mut [IoSliceMut<'_>],
        offset: u64,
        is_cached_only: bool,
    ) -> io::Result<usize> {
        // A running server's file may have grown, and reads as zeros where it has shrunk.
        let length = self.view.follower().map_or(self.length, |_| u64::MAX);
        let count = (length.saturating_sub(offset) / PAGE_BYTES) as usize;
        let whole = buffers
            .iter_mut()
            .map_while(|it| bytemuck::try_cast_slice_mut::<u8, Page>(it).ok());
        let mut pages: Vec<_> = whole.flatten().take(count).collect();
        if offset.is_multiple_of(PAGE_BYTES) && !pages.is_empty() {
            return Ok(self.read_pages(offset, &mut pages, is_cached_only)? * PAGE_SIZE);
        }
        if offset >= self.length {
            return Ok(0);
        }
        let (mut page, within) = (Page::zeroed(), offset % PAGE_BYTES);
        self.read_pages(offset - within, &mut [&mut page], is_cached_only)?;
        (&page.bytes()[within as usize..]).read_vectored(buffers)
    }

    /// Returns how many pages come before the first that fails, or fails if there are none.
    fn read_pages(
        &self,
        offset: u64,
        frames: &mut [&mut Page],
        is_cached_only: bool,
    ) -> io::Result<usize> {
        let (pages, (locator, fork, segment)) = (&self.view.0.pages, self.segment);
        let first = BlockNumber(segment * pages.segment_blocks).plus((offset / PAGE_BYTES) as u32);
        let file = self.stored.as_deref();
        pages.read_whole(file, (locator, fork), first, frames, is_cached_only)?;

        let mut slots = Slot::all(frames.iter_mut().map(|page| &mut **page));
        match fork {
            Fork::FreeSpace => pages.redo_free_space(locator, first, &mut slots)?,
            _ => pages.redo(
                locator,
                fork,
                first,
                &mut slots,
                Depth::FromLastImage,
                &mut |_, _, _, _| (),
            )?,
        }
        if let Some(live) = self.view.live() {
            live.take_back(locator, fork, first, &mut slots)?;
        }
        let count = slots.len();
        for (done, slot) in slots.into_iter().enumerate() {
            match slot.state {
                State::Failed(error) if done == 0 => return Err(error),
                State::Failed(_) => return Ok(done),
                State::Changed if pages.has_checksums && !slot.page.is_new() => {
                    slot.page.set_checksum(first.plus(done as u32))
                }
                _ => {}
            }
        }
        Ok(count)
    }
}

impl ReadFile for RedoneFile {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        self.read(buffers, offset, false)
    }

    fn read_cached(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        self.read(buffers, offset, true)
    }

    fn cached_bytes(&self, offset: u64, length: u64) -> io::Result<u64> {
        (self.stored.as_ref()).map_or(Ok(length), |file| file.cached_bytes(offset, length))
    }

    fn advise(&self, offset: u64, length: u64) {
        self.stored
            .iter()
            .for_each(|file| file.advise(offset, length));
    }
}
