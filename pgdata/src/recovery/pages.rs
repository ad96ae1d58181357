//! Redoing adjacent pages of one fork: from their last images, or else from the file.

use std::borrow::Cow;
use std::io::{self, IoSliceMut};
use std::path::PathBuf;
use std::sync::Arc;

use access_common::write::FreeSpaceMap;
use access_heap::redo as heap;
use catalog::INDEX_METHODS;
use pgwal::{
    Block, Entry, Event, Folder, GENERIC, Locator, Log, LogPosition, Manager, Reader, Record, Redo,
};
use storage_page::{BlockNumber, BlockRange, PAGE_SIZE, Page, PageError};
use storage_readstream::{Caching, Fork, ReadFile, StorageSettings};

use super::forks::{FolderHistory, ForkHistory};
use super::{Forks, Source};
use crate::files::Root;
use crate::places::Places;

/// How many pages are redone together when nobody has asked for particular ones.
pub(super) const BATCH_BLOCKS: u32 = 32;

/// How often pages without checksums are read again, until two reads agree.
const REREADS_MAX: usize = 20;

/// All that it takes to redo any page.
#[derive(Debug)]
pub(crate) struct Pages {
    pub(super) root: Root,
    pub(super) places: Arc<Places>,
    pub(super) forks: Forks,
    pub(super) major: u32,
    pub(super) has_checksums: bool,
    pub(super) segment_blocks: u32,
    /// The moment that is being read.
    pub(super) end: LogPosition,
    is_live: bool,
    log: Log,
    /// By the resource manager's number.
    routines: Vec<Option<Redo>>,
}

/// A page on its way from the file to the moment that is being read.
pub(super) struct Slot<'a> {
    pub page: &'a mut Page,
    pub state: State,
    /// Earlier records do not matter to it.
    first: LogPosition,
}

pub(super) enum State {
    /// As in the file, and not looked at.
    Stored,
    /// As in the file, where it fails its checksum or has a bad header.
    Invalid,
    /// As in the file, and newer than the moment.
    Later,
    /// Its checksum is stale.
    Changed,
    Failed(io::Error),
}

impl<'a> Slot<'a> {
    pub fn all(pages: impl IntoIterator<Item = &'a mut Page>) -> Vec<Self> {
        let (state, first) = (|| State::Stored, LogPosition(0));
        (pages.into_iter().map(|page| Self {
            page,
            state: state(),
            first,
        }))
        .collect()
    }
}

/// Which of a page's records are applied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// Those that its result needs.
    FromLastImage,
    /// All since it was last cut off.
    SinceCut,
    All,
}

/// Sees a page after each record that names it, and whether that was redone from the record's data.
pub(super) type Observer<'a> = &'a mut dyn FnMut(&Record<'_>, &Block<'_>, &Page, bool);

impl Pages {
    pub fn new(
        source: &Source,
        forks: Forks,
        reader: Reader,
        end: LogPosition,
        is_live: bool,
    ) -> Self {
        // The records that only carry images need nothing more.
        let images = Redo::new(Manager::XLOG, |_, _, _| Ok(()));
        let of_indexes = INDEX_METHODS.iter().filter_map(|method| method.redo());
        let mut routines = vec![None; 256];
        for redo in [images, GENERIC]
            .into_iter()
            .chain(heap::REDO)
            .chain(of_indexes)
        {
            routines[usize::from(redo.manager.0)] = Some(redo);
        }
        Self {
            root: source.root.clone(),
            places: source.places.clone(),
            forks,
            major: source.version.major(),
            has_checksums: source.control.has_checksums,
            segment_blocks: source.control.segment_blocks.get(),
            end,
            is_live,
            log: reader.into_log(2 * StorageSettings::default().readers_max().get()),
            routines,
        }
    }

    pub(super) fn folder(&self, folder: Folder) -> Cow<'_, FolderHistory> {
        let found = self.forks.folders.get(&folder);
        found.map_or_else(
            || Cow::Owned(FolderHistory::unchanged(folder)),
            Cow::Borrowed,
        )
    }

    pub(super) fn history(&self, locator: Locator, fork: Fork) -> Option<&ForkHistory> {
        self.forks.forks.get(&(locator, fork))
    }

    /// The file that a segment starts from, unless its folder starts from none.
    pub(super) fn stored_path(
        &self,
        locator: Locator,
        fork: Fork,
        segment: u32,
    ) -> Option<PathBuf> {
        let folder = self.places.path_of(self.folder(locator.folder).origin?);
        let path = fork.path(&folder.join(locator.number.to_string()));
        Some(if segment == 0 {
            path
        } else {
            path.with_added_extension(segment.to_string())
        })
    }

    pub(super) fn open_stored(
        &self,
        (locator, fork, segment): (Locator, Fork, u32),
        caching: Caching,
    ) -> io::Result<Option<Arc<dyn ReadFile>>> {
        let path = self.stored_path(locator, fork, segment);
        Ok(path
            .map(|path| unless_absent(self.root.files.open(&path, caching)))
            .transpose()?
            .flatten())
    }

    /// Fills `pages` from `first` on with the whole pages that `file` has before `kept_blocks`, and the rest with zeros.
    pub(super) fn read_stored(
        &self,
        file: Option<&dyn ReadFile>,
        first: BlockNumber,
        kept_blocks: u32,
        pages: &mut [&mut Page],
        is_cached_only: bool,
    ) -> io::Result<()> {
        let kept = (kept_blocks.saturating_sub(first.0) as usize).min(pages.len());
        let offset = u64::from(first.0 % self.segment_blocks) * PAGE_SIZE as u64;
        let mut buffers: Vec<_> = (pages[..kept].iter_mut())
            .map(|page| IoSliceMut::new(page.bytes_mut()))
            .collect();
        let (mut rest, mut filled) = (&mut buffers[..], 0);
        while let Some(file) = file.filter(|_| !rest.is_empty()) {
            let count = match is_cached_only {
                true => file.read_cached(rest, offset + filled as u64)?,
                false => file.read_at(rest, offset + filled as u64)?,
            };
            if count == 0 {
                break;
            }
            IoSliceMut::advance_slices(&mut rest, count);
            filled += count;
        }
        (pages[filled / PAGE_SIZE..].iter_mut()).for_each(|page| **page = Page::zeroed());
        Ok(())
    }

    /// The same for the blocks that the WAL has not cut off, and so that no page is half of a running server's write.
    pub(super) fn read_whole(
        &self,
        file: Option<&dyn ReadFile>,
        (locator, fork): (Locator, Fork),
        first: BlockNumber,
        pages: &mut [&mut Page],
        is_cached_only: bool,
    ) -> io::Result<()> {
        let kept = (self.history(locator, fork)).map_or(u32::MAX, ForkHistory::kept_blocks);
        self.read_stored(file, first, kept, pages, is_cached_only)?;
        // Nothing else shows that a read has met the server's write.
        for _ in (0..REREADS_MAX).filter(|_| self.is_live && !self.has_checksums) {
            let before: Vec<_> = pages.iter().map(|page| **page).collect();
            self.read_stored(file, first, kept, pages, is_cached_only)?;
            if before.iter().eq(pages.iter().map(|page| &**page)) {
                break;
            }
        }
        Ok(())
    }

    /// A page of a main fork as of the moment, unless its file has none that is sound and old enough.
    pub(super) fn page_at_moment(
        &self,
        locator: Locator,
        block: BlockNumber,
    ) -> io::Result<Option<Page>> {
        let (fork, mut page) = (Fork::Main, Page::zeroed());
        let segment = (locator, fork, block.0 / self.segment_blocks);
        let file = self.open_stored(segment, Caching::Buffered)?;
        self.read_whole(
            file.as_deref(),
            (locator, fork),
            block,
            &mut [&mut page],
            false,
        )?;
        let mut slots = Slot::all([&mut page]);
        self.redo(
            locator,
            fork,
            block,
            &mut slots,
            Depth::FromLastImage,
            &mut |_, _, _, _| (),
        )?;
        let is_sound = match slots[0].state {
            State::Stored => self.is_valid(slots[0].page, block),
            State::Changed => true,
            _ => false,
        };
        Ok((is_sound && !page.is_new()).then_some(page))
    }

    pub(super) fn is_valid(&self, page: &Page, block: BlockNumber) -> bool {
        page.verify_header().is_ok() && (!self.has_checksums || page.verify_checksum(block).is_ok())
    }

    /// Reads `blocks` of a main fork, which lie in one segment, and shows `observe` their history. `see_stored` first
    /// gets each valid page as the file has it.
    pub(super) fn trace(
        &self,
        locator: Locator,
        blocks: BlockRange,
        depth: Depth,
        see_stored: &mut dyn FnMut(&Page),
        observe: Observer<'_>,
    ) -> io::Result<()> {
        let (history, first) = (self.history(locator, Fork::Main), blocks.start);
        let file = self.open_stored(
            (locator, Fork::Main, first.0 / self.segment_blocks),
            Caching::Buffered,
        )?;
        let kept = history
            .filter(|_| depth != Depth::All)
            .map_or(u32::MAX, ForkHistory::kept_blocks);
        let mut pages = vec![Page::zeroed(); blocks.block_count() as usize];
        let mut pages: Vec<_> = pages.iter_mut().collect();
        self.read_stored(file.as_deref(), first, kept, &mut pages, false)?;
        if depth == Depth::All {
            (pages.iter().zip(blocks))
                .filter(|(page, block)| self.is_valid(page, *block))
                .for_each(|(page, _)| see_stored(page));
        }
        self.redo(
            locator,
            Fork::Main,
            first,
            &mut Slot::all(pages),
            depth,
            observe,
        )
    }

    /// Shows `visit` every state that a table's pages have had, with the record that led to it, and then those of its file.
    pub fn for_each_version(
        &self,
        locator: Locator,
        mut visit: impl FnMut(Option<LogPosition>, &Page),
    ) -> io::Result<()> {
        let path = self.stored_path(locator, Fork::Main, 0);
        let bytes = path
            .map(|path| unless_absent(self.root.files.length(&path)))
            .transpose()?
            .flatten();
        let logged = self
            .history(locator, Fork::Main)
            .map_or(0, |history| history.blocks_seen);
        let stored = (bytes.unwrap_or(0) / PAGE_SIZE as u64) as u32;
        let mut all = BlockRange::new(0, stored.max(logged).min(self.segment_blocks));
        while !all.is_empty() {
            let mut stored = Vec::new();
            self.trace(
                locator,
                all.split_front(BATCH_BLOCKS),
                Depth::All,
                &mut |page| stored.push(*page),
                &mut |record, block, page, was_redone| {
                    if was_redone || block.is_restored() {
                        visit(Some(record.start), page);
                    }
                },
            )?;
            stored.iter().for_each(|page| visit(None, page));
        }
        Ok(())
    }

    /// Each relation map that a folder has had.
    pub fn relation_maps(&self, folder: Folder) -> Result<Vec<Vec<u8>>, crate::Error> {
        let history = self.folder(folder);
        let path = history
            .origin
            .map(|origin| self.places.path_of(origin).join("pg_filenode.map"));
        let stored = path
            .map(|path| self.root.read_start(&path, 1024))
            .transpose()?
            .flatten();
        Ok(stored
            .into_iter()
            .chain(history.maps.iter().cloned())
            .collect())
    }

    /// Shows `visit` the entries for `blocks`, a run at a time and the oldest first.
    pub(super) fn for_each_run(
        &self,
        history: &ForkHistory,
        blocks: &BlockRange,
        mut visit: impl FnMut(&mut dyn Iterator<Item = Entry>) -> Result<(), pgwal::Error>,
    ) -> io::Result<()> {
        for &(list, end) in &history.lists {
            (self.forks.index)
                .for_each_run(list, blocks, |entries| {
                    visit(&mut entries.filter(|it| it.position < end))
                })
                .map_err(io::Error::other)?;
        }
        Ok(())
    }

    /// Brings `slots`, which hold the file's pages from `first` on, to the moment that is being read.
    pub(super) fn redo(
        &self,
        locator: Locator,
        fork: Fork,
        first: BlockNumber,
        slots: &mut [Slot<'_>],
        depth: Depth,
        observe: Observer<'_>,
    ) -> io::Result<()> {
        let blocks = BlockRange::new(first.0, first.plus(slots.len() as u32).0);
        let (history, copied_at) = (
            self.history(locator, fork),
            self.folder(locator.folder).copied_at,
        );
        for (slot, block) in slots.iter_mut().zip(blocks.clone()) {
            let position = slot.page.log_position();
            if position > copied_at.unwrap_or(self.end) && self.is_valid(slot.page, block) {
                slot.state = match copied_at {
                    Some(_) => State::Failed(io::Error::other(
                        "its database was copied from a template whose page has changed since; use a later backup",
                    )),
                    None => State::Later,
                };
            }
            slot.first = history
                .filter(|_| depth != Depth::All)
                .map_or(slot.first, |it| it.cut_off_at(block));
        }
        let Some(history) = history else {
            return Ok(());
        };
        let place = |block: BlockNumber| (block.0 - first.0) as usize;
        if depth == Depth::FromLastImage {
            self.for_each_run(history, &blocks, |entries| {
                for entry in entries.filter(|entry| entry.is_replaced) {
                    let first = &mut slots[place(entry.block)].first;
                    *first = entry.position.max(*first);
                }
                Ok(())
            })?;
        }
        self.for_each_run(history, &blocks, |entries| {
            let needed = entries.filter(|entry| entry.position >= slots[place(entry.block)].first);
            let mut positions: Vec<_> = needed.map(|entry| entry.position).collect();
            positions.sort();
            positions.dedup();
            self.log.fetch(&positions, |record| {
                // A copied folder's records name the template's.
                let named = (record.blocks.iter())
                    .filter(|it| (it.locator.number, it.fork) == (locator.number, fork));
                for block in named
                    .clone()
                    .filter(|it| (blocks.start..blocks.end).contains(&it.number))
                {
                    let slot = &mut slots[place(block.number)];
                    let change = |page: &mut Page| self.apply(record, block, page);
                    if let Some(was_redone) = self.change(
                        slot,
                        (fork, block.number),
                        record,
                        block.is_replaced(),
                        change,
                    ) {
                        observe(record, block, slot.page, was_redone);
                    }
                }
                for number in blocks
                    .clone()
                    .filter(|_| matches!(fork, Fork::Visibility | Fork::FreeSpace))
                {
                    if named.clone().all(|block| block.number != number) {
                        let change = |page: &mut Page| {
                            change_unnamed(record, fork, number, page).map(|()| true)
                        };
                        self.change(
                            &mut slots[place(number)],
                            (fork, number),
                            record,
                            false,
                            change,
                        );
                    }
                }
            })
        })
    }

    fn apply(
        &self,
        record: &Record<'_>,
        block: &Block<'_>,
        page: &mut Page,
    ) -> Result<bool, PageError> {
        if block.fork == Fork::Visibility && page.is_new() {
            page.format(());
        }
        let redo = self.routines[usize::from(record.manager.0)].ok_or(pgwal::UNKNOWN_RECORD)?;
        redo.apply(record, block, page)
    }

    /// Lets `change` apply `record` to a slot, if its page is fit for that or `is_replaced`.
    fn change(
        &self,
        slot: &mut Slot<'_>,
        (fork, block): (Fork, BlockNumber),
        record: &Record<'_>,
        is_replaced: bool,
        change: impl FnOnce(&mut Page) -> Result<bool, PageError>,
    ) -> Option<bool> {
        match slot.state {
            _ if record.start < slot.first => return None,
            // On a server at rest it is evidence of lost WAL, which must not be covered up.
            State::Later if !self.is_live => return None,
            _ if is_replaced => {}
            State::Changed => {}
            State::Stored if self.is_valid(slot.page, block) => {}
            // A map's page can be torn with no image to mend it, and a server then starts it afresh.
            State::Stored if matches!(fork, Fork::Visibility | Fork::FreeSpace) => {
                *slot.page = Page::zeroed()
            }
            State::Stored => {
                slot.state = State::Invalid;
                return None;
            }
            _ => return None,
        }
        let result = change(slot.page);
        slot.state = result.map_or_else(
            |problem| State::Failed(failure(record, problem)),
            |_| State::Changed,
        );
        result.ok()
    }
}

/// What a record does to a page of a map without naming it.
fn change_unnamed(
    record: &Record<'_>,
    fork: Fork,
    number: BlockNumber,
    page: &mut Page,
) -> Result<(), PageError> {
    let cut = if fork == Fork::Visibility {
        heap::cut_visibility_map
    } else {
        FreeSpaceMap::cut
    };
    match record.event() {
        Ok(Some(Event::Truncate { blocks, .. })) if cut(blocks, None) == number.0 + 1 => {
            _ = cut(blocks, Some(page))
        }
        _ if fork == Fork::Visibility
            && heap::visibility_pages_cleared(record).any(|it| it == number) =>
        {
            heap::redo_visibility_map(record, number, page)?;
        }
        _ => {}
    }
    Ok(())
}

/// A record of an extension's own resource manager says nothing about the files. Any other failure is damage.
fn failure(record: &Record<'_>, problem: PageError) -> io::Error {
    let (position, manager) = (record.start, record.manager.0);
    match problem {
        pgwal::UNKNOWN_RECORD => io::Error::other(format!(
            "the WAL record at {position} changes it, and is of a kind that cannot be redone: {:#04x} of resource \
             manager {manager}",
            record.kind
        )),
        _ => io::Error::new(
            io::ErrorKind::InvalidData,
            format!("the WAL record at {position} cannot be redone: {problem}"),
        ),
    }
}

pub(super) fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
