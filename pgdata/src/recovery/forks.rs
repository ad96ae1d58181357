//! What the WAL does to forks and folders: which records touch which page, how long each fork is, and whether it exists.
//!
//! Growth is not logged, so a fork is at least as long as its records need. A drop counts as a cut to no blocks: if the
//! number is used again, neither the old file nor the old records show.

use std::sync::OnceLock;

use access_common::write::FreeSpaceMap;
use access_heap::redo::{self as heap, FreeSpaceEffect};
use hashbrown::HashMap;
use pgwal::{Entry, Event, Folder, ListId, Locator, LogPosition, Manager, PageIndex, Record};
use storage_page::BlockNumber;
use storage_readstream::Fork;

use super::Source;
use crate::{Error, Oid};

/// Whether something is there, as far as the WAL says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Existence {
    #[default]
    Unchanged,
    Created,
    Dropped,
}

#[derive(Clone, Debug)]
pub(super) struct ForkHistory {
    /// Oldest first, each with the position before which it counts. All but the last come from copied folders.
    pub lists: Vec<(ListId, LogPosition)>,
    /// The cuts that still matter, by ascending position and length.
    cuts: Vec<(LogPosition, u32)>,
    /// How long its records make it.
    pub blocks_min: u32,
    /// How long they have ever made it.
    pub blocks_seen: u32,
    pub existence: Existence,
    /// Whether replay of its records can change its free-space map.
    pub enters_free_space: bool,
    /// How long that makes the map.
    pub free_space_blocks: OnceLock<u32>,
}

impl ForkHistory {
    /// How many blocks of its file count.
    pub fn kept_blocks(&self) -> u32 {
        self.cuts.first().map_or(u32::MAX, |(_, blocks)| *blocks)
    }

    /// Where `block` was last cut off. Earlier records no longer matter to it.
    pub fn cut_off_at(&self, block: BlockNumber) -> LogPosition {
        let cut = self
            .cuts
            .iter()
            .rev()
            .find(|(_, blocks)| *blocks <= block.0);
        cut.map_or(LogPosition(0), |(position, _)| *position)
    }

    fn cut(&mut self, position: LogPosition, blocks: u32) {
        self.cuts.retain(|(_, longer)| *longer < blocks);
        self.cuts.push((position, blocks));
        self.blocks_min = self.blocks_min.min(blocks);
    }
}

#[derive(Clone, Debug)]
pub(super) struct FolderHistory {
    /// The folder whose files it starts from, if any.
    pub origin: Option<Folder>,
    /// Where it was copied from that, if that is another.
    pub copied_at: Option<LogPosition>,
    pub existence: Existence,
    /// Each relation map that it has been given, the latest last.
    pub maps: Vec<Vec<u8>>,
}

impl FolderHistory {
    pub fn unchanged(folder: Folder) -> Self {
        Self {
            origin: Some(folder),
            copied_at: None,
            existence: Existence::Unchanged,
            maps: Vec::new(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Forks {
    pub(super) index: PageIndex,
    pub(super) forks: HashMap<(Locator, Fork), ForkHistory>,
    pub(super) folders: HashMap<Folder, FolderHistory>,
    pub(super) tablespaces: HashMap<Oid, Existence>,
}

const NEVER: LogPosition = LogPosition(u64::MAX);

impl Forks {
    pub fn new(memory_bytes: usize) -> Self {
        Self {
            index: PageIndex::new(memory_bytes),
            forks: HashMap::new(),
            folders: HashMap::new(),
            tablespaces: HashMap::new(),
        }
    }

    #[inline]
    pub fn note(
        &mut self,
        source: &Source,
        record: &Record<'_>,
        event: Option<&Event<'_>>,
    ) -> Result<(), Error> {
        let is_heap = matches!(record.manager, Manager::HEAP | Manager::HEAP2);
        for block in &record.blocks {
            // A hint is logged without an image if the server takes none, and then changes nothing.
            if record.manager == Manager::XLOG && !block.is_restored() {
                continue;
            }
            let history = self.touch(
                record,
                (block.locator, block.fork),
                block.number,
                block.is_replaced(),
            )?;
            if is_heap && let Some(effect) = heap::free_space_effect(record, block) {
                history.enters_free_space = true;
                if effect == FreeSpaceEffect::Always {
                    let map = self.history((block.locator, Fork::FreeSpace));
                    map.blocks_min = map
                        .blocks_min
                        .max(FreeSpaceMap::locate(block.number).0.0 + 1);
                }
            }
        }
        if is_heap && let Some(first) = record.blocks.first() {
            for page in heap::visibility_pages_cleared(record) {
                self.touch(record, (first.locator, Fork::Visibility), page, false)?;
            }
        }
        event.map_or(Ok(()), |event| self.note_event(source, record, event))
    }

    #[inline]
    fn history(&mut self, fork: (Locator, Fork)) -> &mut ForkHistory {
        Self::history_in(&mut self.forks, &mut self.index, fork)
    }

    #[inline]
    fn history_in<'a>(
        forks: &'a mut HashMap<(Locator, Fork), ForkHistory>,
        index: &mut PageIndex,
        fork: (Locator, Fork),
    ) -> &'a mut ForkHistory {
        forks.entry(fork).or_insert_with(|| ForkHistory {
            lists: vec![(index.add_list(), NEVER)],
            cuts: Vec::new(),
            blocks_min: 0,
            blocks_seen: 0,
            existence: Existence::Unchanged,
            enters_free_space: false,
            free_space_blocks: OnceLock::new(),
        })
    }

    #[inline]
    fn touch(
        &mut self,
        record: &Record<'_>,
        fork: (Locator, Fork),
        block: BlockNumber,
        is_replaced: bool,
    ) -> Result<&mut ForkHistory, Error> {
        let history = Self::history_in(&mut self.forks, &mut self.index, fork);
        history.blocks_min = history.blocks_min.max(block.0 + 1);
        history.blocks_seen = history.blocks_seen.max(history.blocks_min);
        let (list, position) = (history.lists[history.lists.len() - 1].0, record.start);
        self.index.push(
            list,
            Entry {
                block,
                position,
                is_replaced,
            },
        )?;
        Ok(history)
    }

    fn folder(&mut self, folder: Folder) -> &mut FolderHistory {
        (self.folders.entry(folder)).or_insert_with(|| FolderHistory::unchanged(folder))
    }

    fn note_event(
        &mut self,
        source: &Source,
        record: &Record<'_>,
        event: &Event<'_>,
    ) -> Result<(), Error> {
        match event {
            Event::TransactionEnd(end) => {
                for fork in end
                    .dropped
                    .iter()
                    .flat_map(|&it| Fork::ALL.map(|fork| (it, fork)))
                {
                    let history = self.history(fork);
                    history.cut(record.start, 0);
                    history.existence = Existence::Dropped;
                }
            }
            Event::CreateFork(locator, fork) => {
                self.history((*locator, *fork)).existence = Existence::Created
            }
            Event::Truncate {
                locator,
                blocks,
                forks,
            } => {
                for &fork in forks {
                    self.truncate(record, (*locator, fork), *blocks)?;
                }
            }
            Event::RelationMap(folder, bytes) => self.folder(*folder).maps.push(bytes.to_vec()),
            Event::CreateFolder { folder, template } => {
                self.create_folder(source, record, *folder, *template)?
            }
            Event::DropFolders(folders) => {
                for &folder in folders {
                    self.folder(folder).existence = Existence::Dropped;
                }
            }
            Event::CreateTablespace(oid) => _ = self.tablespaces.insert(*oid, Existence::Created),
            Event::DropTablespace(oid) => _ = self.tablespaces.insert(*oid, Existence::Dropped),
            _ => {}
        }
        Ok(())
    }

    /// A map's last page also loses what it says of the blocks that are gone, without that making the map longer.
    fn truncate(
        &mut self,
        record: &Record<'_>,
        fork: (Locator, Fork),
        table_blocks: u32,
    ) -> Result<(), Error> {
        let blocks = match fork.1 {
            Fork::Visibility => heap::cut_visibility_map(table_blocks, None),
            Fork::FreeSpace => FreeSpaceMap::cut(table_blocks, None),
            Fork::Main | Fork::Init => table_blocks,
        };
        let history = self.history(fork);
        history.cut(record.start, blocks);
        let blocks_min = history.blocks_min;
        if fork.1 != Fork::Main && blocks > 0 {
            self.touch(record, fork, BlockNumber(blocks - 1), false)?
                .blocks_min = blocks_min;
        }
        Ok(())
    }

    /// A copy starts from the template's files, and from its records so far.
    fn create_folder(
        &mut self,
        source: &Source,
        record: &Record<'_>,
        folder: Folder,
        template: Option<Folder>,
    ) -> Result<(), Error> {
        let mut history = self.folder(folder).clone();
        if template.is_some() || history.existence == Existence::Dropped {
            self.forks
                .retain(|(locator, _), _| locator.folder != folder);
            (history.origin, history.copied_at, history.maps) = (None, None, Vec::new());
        }
        if let Some(template) = template {
            history = self.folder(template).clone();
            history.copied_at.get_or_insert(record.start);
            // A database that was moved while a backup ran is there only in its new place.
            let origin = history.origin.map(|origin| source.places.path_of(origin));
            if history.existence == Existence::Unchanged
                && !origin.map_or(Ok(false), |path| source.root.has_directory(&path))?
            {
                history = FolderHistory::unchanged(folder);
            }
            let in_template =
                (self.forks.iter()).filter(|((locator, _), _)| locator.folder == template);
            for ((locator, fork), mut copy) in in_template
                .map(|(name, it)| (*name, it.clone()))
                .collect::<Vec<_>>()
            {
                copy.lists
                    .iter_mut()
                    .for_each(|(_, end)| *end = record.start.min(*end));
                copy.lists.push((self.index.add_list(), NEVER));
                self.forks
                    .insert((Locator { folder, ..locator }, fork), copy);
            }
        }
        history.existence = Existence::Created;
        self.folders.insert(folder, history);
        Ok(())
    }
}
