//! Opening a relation's forks, and the checks that every page of every fork gets from the pool: its
//! checksum and its header.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;

use access_common::check::ForkFindings;
use access_common::{Emit, Merge, RangeLength, ReadOptions, RelationFile};
use catalog::Persistence;
use query::{Error, Relation};
use storage_page::{BlockNumber, BlockRange, PAGE_SIZE};
use storage_readstream::{BufferPool, FileError, Fork, PoolFile, ResourceOwner, StorageSettings};

use super::GapKind;
use super::collector::{Collector, file_error, misshapen_file};
use super::context::Context;

/// Long enough for a server to finish adding a page.
const REMEASURE_PAUSE: Duration = Duration::from_millis(20);

/// A fork that has lost this many segments in a row is taken to end there.
const LOST_SEGMENTS_MAX: u32 = 16;

/// The forks of a relation that other checks need. Their lengths are possible.
#[derive(Default)]
pub(super) struct Forks {
    pub main: Option<RelationFile>,
    pub visibility: Option<RelationFile>,
}

impl Context<'_> {
    /// Opens a relation, and checks all its forks but a main one that is whole.
    pub(super) fn open(&self, relation: Relation<'_>, collector: &mut Collector<'_>) -> Forks {
        let is_unlogged: bool = relation.entry().persistence == Persistence::Unlogged;
        // Recovery throws away all of an unlogged relation but its init fork.
        let is_forfeit = relation.is_reset() || relation.is_in_server_memory();
        if is_forfeit && !relation.is_reset() {
            collector.add_gap(relation, GapKind::Unlogged);
        }
        let mut forks: Forks = Forks::default();
        collector.check.relations += 1;
        for fork in Fork::ALL {
            let is_checked: bool = match fork {
                Fork::Init => is_unlogged && self.is_postgres,
                _ => !is_forfeit,
            };
            let open = || match relation.open_fork(fork) {
                // Without its first segment it is absent, which for an unlogged relation is no loss.
                Err(error) if is_unlogged && is_first_segment_missing(&error) => Ok(None),
                opened => opened,
            };
            if !is_checked {
                continue;
            }
            let opened: Result<Option<RelationFile>, Error> = open().or_else(|error: Error| {
                if self.setting.is_settled || misshapen_file(&error).is_none() {
                    return Err(error);
                }
                std::thread::sleep(REMEASURE_PAUSE);
                open()
            });
            let log_end = self
                .log_end
                .filter(|_| !is_unlogged && self.setting.is_settled);
            match opened.map(|file| file.map(|it| it.checked_against(log_end))) {
                Ok(None) if fork == Fork::Main => {
                    _ = collector.add_gap(relation, GapKind::Unlogged)
                }
                Ok(None) => {}
                Ok(Some(main)) if fork == Fork::Main => {
                    collector.check.size_bytes += main.size_bytes();
                    forks.main = Some(main);
                }
                Ok(Some(file)) => {
                    collector.check.size_bytes += file.size_bytes();
                    if check_headers(Some(relation), &file, collector) && fork == Fork::Visibility {
                        forks.visibility = Some(file);
                    }
                }
                Err(error) => {
                    let is_of_file: bool = file_error(&error).is_some();
                    let pool = &relation.transaction().settings().pool;
                    check_remains(
                        Some(relation),
                        (pool, &relation.read_options()),
                        error,
                        collector,
                    );
                    // Anything else, such as a lost tablespace, would be said again of each fork.
                    if !is_of_file {
                        break;
                    }
                }
            }
        }
        forks
    }
}

fn is_first_segment_missing(error: &Error) -> bool {
    matches!(file_error(error), Some(FileError::Missing { path }) if path.extension().is_none())
}

/// Checks the checksums and headers of a fork, and says whether all are good.
pub(super) fn check_headers(
    relation: Option<Relation<'_>>,
    file: &RelationFile,
    collector: &mut Collector<'_>,
) -> bool {
    let findings: ForkFindings = scan_headers(file, file.blocks_from(0));
    let is_sound: bool = findings.is_empty();
    collector.add_fork(relation, file, findings);
    is_sound
}

pub(super) fn scan_headers(file: &RelationFile, blocks: BlockRange) -> ForkFindings {
    fold(file, blocks, |owner: &ResourceOwner, range: BlockRange| {
        file.check_pages(owner, range, |_, _| Ok(()))
    })
}

/// Notes why a fork cannot be opened. If it is for a lost or misshapen segment, checks the whole pages
/// that are left.
pub(super) fn check_remains(
    relation: Option<Relation<'_>>,
    (pool, options): (&BufferPool, &ReadOptions),
    error: Error,
    collector: &mut Collector<'_>,
) {
    let first_segment: Option<PathBuf> = match file_error(&error) {
        Some(FileError::Missing { path } | FileError::Length { path, .. }) => {
            Some(path.with_extension(""))
        }
        _ => None,
    };
    collector.add_error(error);
    let Some(first_segment) = first_segment else {
        return;
    };
    let file: PoolFile = pool.open(&first_segment, Fork::Main);
    let file: RelationFile = RelationFile::unmeasured(pool, file, options.clone());
    let storage: &StorageSettings = &pool.settings().storage;
    let segment_blocks: u32 = storage.segment_blocks.get();
    let mut findings: ForkFindings = ForkFindings::default();
    let mut lost: u32 = 0;
    for start in (0..u32::MAX)
        .step_by(segment_blocks as usize)
        .map(BlockNumber)
    {
        let path: &Path = &file.file().path_of(start);
        match storage.file_system.length(path) {
            Ok(bytes) => {
                let blocks: u32 = (bytes / PAGE_SIZE as u64).min(segment_blocks.into()) as u32;
                findings.merge(scan_headers(
                    &file,
                    BlockRange::new(start.0, start.plus(blocks).0),
                ));
                lost = 0;
            }
            Err(_) if lost == LOST_SEGMENTS_MAX => break,
            Err(_) => lost += 1,
        }
    }
    collector.add_fork(relation, &file, findings);
}

/// Runs `work` on each range of `blocks`, in parallel, and merges the results in block order.
pub(super) fn fold<T: Merge>(
    file: &RelationFile,
    blocks: BlockRange,
    work: impl Fn(&ResourceOwner, BlockRange) -> T + Sync,
) -> T {
    let mut all: T = T::default();
    let emit_once = |owner: &ResourceOwner, range: BlockRange, emit: Emit<'_, T>| {
        emit(work(owner, range));
        Ok::<(), Infallible>(())
    };
    let Ok(()) = file.map_ranges(
        blocks,
        RangeLength::Shortening(RelationFile::RANGE_BLOCKS),
        emit_once,
        |later: T| {
            all.merge(later);
            Ok::<(), Infallible>(())
        },
    );
    all
}
