//! What records do beside changing pages.
//!
//! The layouts are those of `catalog/pg_control.h`, `access/xact.h`, `catalog/storage_xlog.h`,
//! `access/multixact.h`, `commands/dbcommands_xlog.h`, `commands/tablespace.h` and `utils/relmapper.h`.

use storage_page::{LogPosition, PageError};
use storage_smgr::Fork;
use types::{MultiXactId, Oid, Timestamp, TransactionId};

use crate::data::TOO_SHORT;
use crate::{Data, Error, Locator, Manager, Record, Timeline};

/// Where one database keeps its files in one tablespace. The shared catalogs are in database 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Folder {
    /// The tablespace.
    pub tablespace: Oid,
    /// The database.
    pub database: Oid,
}

/// What a checkpoint records, in the WAL and in the control file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// Where replay starts.
    pub redo: LogPosition,
    /// The timeline that it is on.
    pub timeline: Timeline,
    /// The first transaction that had not begun.
    pub next_transaction: TransactionId,
    /// The same for multixacts.
    pub next_multixact: MultiXactId,
    /// Where that one's members will start.
    pub next_member: u32,
    /// When it began, rounded down to the second.
    pub time: Timestamp,
    /// The oldest transaction that was running, if the server kept track.
    pub oldest_running: Option<TransactionId>,
}

impl Checkpoint {
    /// Reads PostgreSQL's `CheckPoint`.
    pub fn parse(bytes: &[u8]) -> Result<Self, PageError> {
        let mut data = Data::new(bytes);
        let (redo, timeline, _, _, next): (_, u32, u32, bool, u64) = data.read()?;
        let (_, next_multixact, next_member): (Oid, _, _) = data.read()?;
        data.take(16)?;
        let (time, _, _, oldest): (i64, u32, u32, u32) = data.read()?;
        Ok(Self {
            redo,
            timeline: Timeline(timeline),
            next_transaction: TransactionId(next as u32),
            next_multixact,
            next_member,
            time: Timestamp::from_unix_seconds(time),
            oldest_running: (oldest != 0).then_some(TransactionId(oldest)),
        })
    }
}

/// A commit or an abort.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TransactionEnd {
    /// The transaction, which may be a prepared one. A subtransaction has a record only if it aborts.
    pub transaction: TransactionId,
    /// Which of the two it is.
    pub is_commit: bool,
    /// The server's clock. Later records need not have later times.
    pub time: Timestamp,
    /// The subtransactions that end with it.
    pub subtransactions: Vec<TransactionId>,
    /// The relations whose files it removes.
    pub dropped: Vec<Locator>,
}

/// A new multixact.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MultiXact {
    /// Its number.
    pub id: MultiXactId,
    /// Where its members start.
    pub first_member: u32,
    /// Each transaction, and how it holds the row.
    pub members: Vec<(TransactionId, u32)>,
}

/// What a record does beside changing the pages that it names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Event<'a> {
    /// A checkpoint has ended. At a shutdown, only prepared transactions are running.
    Checkpoint {
        checkpoint: Checkpoint,
        is_shutdown: bool,
    },
    /// The base backup that started at this position has copied all its files.
    BackupEnd(LogPosition),
    /// The server starts with other settings. Under `wal_level = minimal`, some changes are not logged.
    WalLevel { is_minimal: bool },
    /// A user has given this place a name.
    RestorePoint(&'a [u8]),
    /// A standby becomes a primary.
    EndOfRecovery,
    /// Every transaction before `oldest` has ended, and none from `next` on has begun.
    Running {
        oldest: TransactionId,
        next: TransactionId,
    },
    /// A transaction ends.
    TransactionEnd(TransactionEnd),
    /// A transaction is prepared. The bytes are those of its file in `pg_twophase`, without the CRC.
    Prepare(&'a [u8]),
    /// A page of `pg_xact` is begun.
    NewOutcomePage(u32),
    /// A page of `pg_multixact/offsets` is begun.
    NewOffsetPage(u32),
    /// A page of `pg_multixact/members` is begun.
    NewMemberPage(u32),
    /// A multixact is made.
    MultiXact(MultiXact),
    /// A fork is made, unless it is there.
    CreateFork(Locator, Fork),
    /// A relation is cut to `blocks`, and each of `forks` to what that needs.
    Truncate {
        locator: Locator,
        blocks: u32,
        forks: Vec<Fork>,
    },
    /// A folder gets these bytes as its `pg_filenode.map`.
    RelationMap(Folder, &'a [u8]),
    /// A database's folder is made. It replaces any other with a copy of `template`, or else its pages are logged.
    CreateFolder {
        folder: Folder,
        template: Option<Folder>,
    },
    /// Folders of a database are removed.
    DropFolders(Vec<Folder>),
    /// A tablespace is made.
    CreateTablespace(Oid),
    /// A tablespace is removed.
    DropTablespace(Oid),
}

impl<'a> Record<'a> {
    /// What it does beside changing pages, if that matters to a reader of the cluster.
    #[inline]
    pub fn event(&self) -> Result<Option<Event<'a>>, Error> {
        if self.manager > Manager::STANDBY {
            return Ok(None);
        }
        let position = self.start;
        self.read_event().map_err(|_| Error::Malformed { position })
    }

    /// Whether the rest of its segment is unused.
    #[inline]
    pub(crate) fn is_switch(&self) -> bool {
        (self.manager, self.kind) == (Manager::XLOG, 0x40)
    }

    fn read_event(&self) -> Result<Option<Event<'a>>, PageError> {
        let mut data = self.data();
        let folder = |(database, tablespace)| Folder {
            tablespace,
            database,
        };
        Ok(Some(match (self.manager, self.kind) {
            (Manager::XLOG, 0x00 | 0x10) => Event::Checkpoint {
                checkpoint: Checkpoint::parse(data.rest())?,
                is_shutdown: self.kind == 0,
            },
            (Manager::XLOG, 0x50) => Event::BackupEnd(data.read()?),
            (Manager::XLOG, 0x60) => Event::WalLevel {
                is_minimal: data.packed::<[u32; 6]>()?[5] == 0,
            },
            (Manager::XLOG, 0x70) => {
                data.take(8)?;
                Event::RestorePoint(data.rest().split(|&byte| byte == 0).next().unwrap_or(&[]))
            }
            (Manager::XLOG, 0x90) => Event::EndOfRecovery,
            (Manager::TRANSACTION, kind) => match kind & 0x70 {
                0x00 | 0x20 | 0x30 | 0x40 => Event::TransactionEnd(self.read_end()?),
                0x10 => Event::Prepare(data.rest()),
                _ => return Ok(None),
            },
            (Manager::STORAGE, 0x10) => {
                let (locator, fork): (_, u32) = data.read()?;
                Event::CreateFork(locator, *Fork::ALL.get(fork as usize).ok_or(TOO_SHORT)?)
            }
            (Manager::STORAGE, 0x20) => {
                let (blocks, locator, flags): (_, _, u32) = data.read()?;
                let all = [(1, Fork::Main), (2, Fork::Visibility), (4, Fork::FreeSpace)];
                let chosen = all.into_iter().filter(|(flag, _)| flags & flag != 0);
                let forks = chosen.map(|(_, fork)| fork).collect();
                Event::Truncate {
                    locator,
                    blocks,
                    forks,
                }
            }
            (Manager::CLOG, 0x00) => Event::NewOutcomePage(data.read()?),
            (Manager::MULTIXACT, 0x00) => Event::NewOffsetPage(data.read()?),
            (Manager::MULTIXACT, 0x10) => Event::NewMemberPage(data.read()?),
            (Manager::MULTIXACT, 0x20) => {
                let (id, first_member, count): (_, _, u32) = data.read()?;
                let members = data.list(count)?;
                Event::MultiXact(MultiXact {
                    id,
                    first_member,
                    members,
                })
            }
            (Manager::DATABASE, 0x00) => Event::CreateFolder {
                folder: folder(data.read()?),
                template: Some(folder(data.read()?)),
            },
            (Manager::DATABASE, 0x10) if self.major >= 15 => Event::CreateFolder {
                folder: folder(data.read()?),
                template: None,
            },
            (Manager::DATABASE, 0x10 | 0x20) => {
                let (database, count): (_, u32) = data.read()?;
                let tablespaces = data.list(count)?.into_iter();
                Event::DropFolders(tablespaces.map(|it| folder((database, it))).collect())
            }
            (Manager::TABLESPACE, 0x00) => Event::CreateTablespace(data.read()?),
            (Manager::TABLESPACE, 0x10) => Event::DropTablespace(data.read()?),
            (Manager::RELMAP, 0x00) => {
                let (place, length): (_, u32) = data.read()?;
                Event::RelationMap(folder(place), data.take(length as usize)?)
            }
            (Manager::STANDBY, 0x10) => {
                let (_, _, _, next, oldest): (u32, u32, bool, _, _) = data.read()?;
                Event::Running { oldest, next }
            }
            _ => return Ok(None),
        }))
    }

    /// After the time come flags, and then the parts that they announce.
    fn read_end(&self) -> Result<TransactionEnd, PageError> {
        const HAS_FLAGS: u8 = 0x80;
        const DATABASE: u32 = 1 << 0;
        const SUBTRANSACTIONS: u32 = 1 << 1;
        const FILES: u32 = 1 << 2;
        const INVALIDATIONS: u32 = 1 << 3;
        const PREPARED: u32 = 1 << 4;
        const STATISTICS: u32 = 1 << 8;
        let mut data = self.data();
        let time = Timestamp::from_microseconds(data.read()?);
        let flags = if self.kind & HAS_FLAGS != 0 {
            data.read()?
        } else {
            0_u32
        };
        let count = |data: &mut Data<'_>, part: u32| match flags & part {
            0 => Ok(0),
            _ => data.read::<u32>().map(|count| count as usize),
        };
        data.take(if flags & DATABASE != 0 { 8 } else { 0 })?;
        let subtransactions = count(&mut data, SUBTRANSACTIONS).and_then(|it| data.list(it))?;
        let dropped = count(&mut data, FILES).and_then(|it| data.list(it))?;
        let statistics_bytes = if self.major >= 18 { 16 } else { 12 };
        for (part, bytes) in [(STATISTICS, statistics_bytes), (INVALIDATIONS, 16)] {
            count(&mut data, part).and_then(|count| data.take(count * bytes))?;
        }
        Ok(TransactionEnd {
            transaction: if flags & PREPARED != 0 {
                data.read()?
            } else {
                self.transaction
            },
            is_commit: matches!(self.kind & 0x70, 0x00 | 0x30),
            time,
            subtransactions,
            dropped,
        })
    }
}
