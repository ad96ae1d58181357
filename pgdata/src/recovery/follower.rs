//! What a running server logs after the moment that is being read.
//!
//! A page that the server has since written over is no longer in its file as it was. But its first change after a
//! checkpoint is logged with an image, and unless that change removes tuples, a table's page then still has every row
//! of the moment. A thread keeps those images, since the server reuses its segments. Where the change does remove
//! tuples, it takes the page from its file instead, if it gets there before the server's write.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use access_common::TransactionId;
use access_heap::redo as heap;
use hashbrown::{HashMap, HashSet};
use parking_lot::{Mutex, MutexGuard};
use pgwal::{
    Archive, Checkpoint, Event, Folder, Locator, LogPosition, Manager, Reader, Record, Spool,
};
use storage_page::{BlockNumber, Page};
use storage_readstream::Fork;

use super::{Pages, Plan, Source};
use crate::{Drift, Error};

const POLL_PAUSE: Duration = Duration::from_millis(10);

/// How a table's page can be had as of the moment, once it has been changed.
#[derive(Clone, Copy, Debug)]
pub(super) enum Earlier {
    /// From the image at this offset in the spool.
    Image(u64, Drift),
    /// It had no tuples.
    Empty,
    /// From its file: there is no image, but none of the moment's rows has been removed.
    Stored,
    Lost,
}

/// What has become of a relation's main fork.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RelationChange {
    pub is_dropped: bool,
    pub is_cut: bool,
    /// How many blocks hold the pages that have been changed.
    pub blocks: u32,
}

#[derive(Debug)]
pub(crate) struct Follower {
    reader: Mutex<Reader>,
    later: Mutex<Later>,
    pages: OnceLock<Arc<Pages>>,
    has_drift: AtomicBool,
    pub has_lost_rows: AtomicBool,
    drift: Mutex<HashMap<Locator, Drift>>,
}

/// What the later WAL has said so far.
#[derive(Debug, Default)]
pub(super) struct Later {
    pub has_advanced: bool,
    /// Whether some of it could not be read.
    pub is_incomplete: bool,
    pub pages: HashMap<(Locator, BlockNumber), Earlier>,
    pub relations: HashMap<Locator, RelationChange>,
    pub dropped: HashSet<Folder>,
    pub remapped: HashSet<Folder>,
    pub spool: Spool,
    /// The pages whose first image lacks rows of the moment, and which are yet to be looked for in their files.
    pruned: Vec<(Locator, BlockNumber)>,
    /// Only the transactions before this can have changed a page before the checkpoint.
    first_recent: TransactionId,
    /// The oldest transaction that has committed since the moment.
    oldest_commit: Option<TransactionId>,
}

impl Follower {
    pub fn start(
        source: &Source,
        plan: &Plan,
        checkpoint: &Checkpoint,
        position: LogPosition,
    ) -> Result<Arc<Self>, Error> {
        let archive = Archive::list(
            source.root.files.clone(),
            &[source.own_wal()],
            source.control.wal,
        )?;
        let follower = Arc::new(Self {
            reader: Mutex::new(
                Reader::new(Arc::new(archive), plan.history.clone(), position).following(),
            ),
            later: Mutex::new(Later {
                first_recent: checkpoint.next_transaction,
                ..Later::default()
            }),
            pages: OnceLock::new(),
            has_drift: AtomicBool::new(false),
            has_lost_rows: AtomicBool::new(false),
            drift: Mutex::default(),
        });
        let watched: Weak<Self> = Arc::downgrade(&follower);
        // Without the thread, each reader still catches up when it needs to.
        let _ = std::thread::Builder::new()
            .name("wal follower".to_owned())
            .spawn(move || {
                while watched
                    .upgrade()
                    .is_some_and(|it| !it.catch_up().is_incomplete)
                {
                    std::thread::sleep(POLL_PAUSE);
                }
            });
        Ok(follower)
    }

    /// It starts before there are `pages`, so that the server has no time to reuse its WAL.
    pub(super) fn read_files_with(&self, pages: Arc<Pages>) {
        self.pages.get_or_init(|| pages);
    }

    /// Reads the WAL to its present end. The server logs a change before it writes its page, so the result covers
    /// whatever has been read from the files.
    pub(super) fn catch_up(&self) -> MutexGuard<'_, Later> {
        let (mut reader, mut later) = (self.reader.lock(), self.later.lock());
        let mut read = |later: &mut Later| {
            // The segment that is open can still be read to its end after the server has renamed it. So only a turn
            // that gets no further shows a gap.
            let mut last_stop = None;
            loop {
                while let Some(record) = reader.next_record()? {
                    later.note(&record)?;
                }
                let is_behind = reader.is_left_behind()?;
                if !is_behind || last_stop.replace(reader.position()) == Some(reader.position()) {
                    return Ok::<_, pgwal::Error>(is_behind);
                }
            }
        };
        later.is_incomplete = later.is_incomplete || read(&mut later).unwrap_or(true);
        if let Some(pages) = self.pages.get() {
            later.keep_pruned(pages);
        }
        later
    }

    /// Whether the server has logged anything since the moment.
    pub fn has_advanced(&self) -> bool {
        self.catch_up().has_advanced
    }

    /// Whether the server has reused WAL before it could be read.
    pub fn is_left_behind(&self) -> bool {
        self.catch_up().is_incomplete
    }

    pub(super) fn note_drift(&self, locator: Locator, drift: Drift) {
        if drift != Drift::None {
            let mut all = self.drift.lock();
            let known = all.entry(locator).or_default();
            *known = drift.max(*known);
            self.has_drift.store(true, Ordering::Release);
            self.has_lost_rows
                .fetch_or(drift >= Drift::Rows, Ordering::Release);
        }
    }

    /// That of the relation which `locate` names. It is asked only if some relation has any.
    pub fn drift(&self, locate: impl FnOnce() -> Option<Locator>) -> Drift {
        let locator = self
            .has_drift
            .load(Ordering::Acquire)
            .then(locate)
            .flatten();
        (locator.and_then(|it| self.drift.lock().get(&it).copied())).unwrap_or_default()
    }
}

impl Later {
    fn note(&mut self, record: &Record<'_>) -> Result<(), pgwal::Error> {
        self.has_advanced = true;
        let horizon = heap::conflict_horizon(record);
        let conflict =
            (self.oldest_commit).filter(|&oldest| horizon.is_some_and(|it| !it.precedes(oldest)));
        let is_old = |transaction: TransactionId| transaction.precedes(self.first_recent);
        let loses_rows = conflict.is_some();
        let image_loses_rows = conflict.is_some_and(is_old);
        let may_be_heap = matches!(
            record.manager,
            Manager::HEAP | Manager::HEAP2 | Manager::XLOG
        );
        for block in record
            .blocks
            .iter()
            .filter(|it| may_be_heap && it.fork == Fork::Main)
        {
            let mut page = Page::zeroed();
            let earlier = match self.pages.get(&(block.locator, block.number)) {
                Some(Earlier::Stored) if loses_rows || block.is_initialized => Earlier::Lost,
                Some(_) => continue,
                None if heap::is_only_a_mark(record) && !block.is_restored() => continue,
                None if block.is_initialized => Earlier::Empty,
                None if loses_rows && !block.is_restored() => Earlier::Lost,
                None if image_loses_rows => {
                    self.pruned.push((block.locator, block.number));
                    Earlier::Lost
                }
                None if block.is_restored() && block.copy_image(&mut page) == Ok(true) => {
                    // An image that is logged for a hint differs only in hints.
                    let drift = if record.manager == Manager::XLOG {
                        Drift::None
                    } else {
                        Drift::Pages
                    };
                    Earlier::Image(self.spool.append(page.bytes())?, drift)
                }
                None => Earlier::Stored,
            };
            self.pages.insert((block.locator, block.number), earlier);
            let blocks = &mut self.relations.entry(block.locator).or_default().blocks;
            *blocks = (block.number.0 + 1).max(*blocks);
        }
        match record.event()? {
            Some(Event::TransactionEnd(end)) => {
                if end.is_commit
                    && self
                        .oldest_commit
                        .is_none_or(|it| end.transaction.precedes(it))
                {
                    self.oldest_commit = Some(end.transaction);
                }
                for locator in end.dropped {
                    self.relations.entry(locator).or_default().is_dropped = true;
                }
            }
            Some(Event::Truncate { locator, .. }) => {
                self.relations.entry(locator).or_default().is_cut = true
            }
            Some(Event::DropFolders(folders)) => self.dropped.extend(folders),
            Some(Event::RelationMap(folder, _)) => _ = self.remapped.insert(folder),
            _ => {}
        }
        Ok(())
    }

    /// A page that cannot be kept stays lost, which fails only a scan that needs it.
    fn keep_pruned(&mut self, pages: &Pages) {
        for (locator, block) in self.pruned.drain(..) {
            if let Ok(Some(page)) = pages.page_at_moment(locator, block)
                && let Ok(offset) = self.spool.append(page.bytes())
            {
                (self.pages).insert((locator, block), Earlier::Image(offset, Drift::None));
            }
        }
    }

    pub fn relation(&self, locator: Locator) -> RelationChange {
        let mut change = self.relations.get(&locator).copied().unwrap_or_default();
        change.is_dropped |= self.dropped.contains(&locator.folder);
        change
    }
}
