//! What can still be checked when the catalogs that list relations cannot be read.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use access_common::{ReadOptions, RelationFile};
use catalog::DirectoryState;
use engine::Options;
use pgdata::DataDirectory;
use query::{Error, ErrorClass};
use storage_readstream::{BufferPool, Fork, PoolFile, PoolSettings};

use super::collector::{Collector, Setting, class_of};
use super::described::Described;
use super::files::{check_headers, check_remains};
use super::{Check, Omission};

/// Checks what it can of a database in `directory` that failed to open with `error`.
///
/// If the error is a bad page or file of a catalog, it becomes a finding, and the files in that catalog's
/// folder have their checksums and page headers checked. For a shared catalog, so do the files of all
/// databases in the default tablespace. Nothing then tells which relation a file belongs to, if any.
pub fn check_unopened(directory: &Path, options: &Options, error: Error) -> Check {
    let postgres: Option<DataDirectory> = DataDirectory::open_with(
        options.pool.storage.file_system.clone(),
        directory,
        &options.tablespaces,
        &options.recovery,
    )
    .ok();
    let directory = postgres.as_ref().map_or(directory, DataDirectory::root);
    let settings: PoolSettings = match &postgres {
        Some(postgres) => postgres.adapt(options.pool.clone()),
        None => options.pool.clone(),
    };
    let state: DirectoryState =
        (postgres.as_ref()).map_or(DirectoryState::Consistent, DataDirectory::state);
    let mut collector: Collector<'_> = Collector::new(Setting {
        directory,
        state,
        is_settled: false,
        has_checksums: settings.verify_checksums,
    });
    if !matches!(
        class_of(&error),
        ErrorClass::Damage | ErrorClass::Unverified
    ) {
        collector.add_lost_wal(postgres.as_ref().and_then(DataDirectory::lost_wal));
        collector.check.failures.push(error);
        return collector.check;
    }

    // Without its control file, or before its recovery, nothing tells what a directory's pages should be.
    let is_verifiable: bool = match error {
        Error::Directory { .. } => postgres.is_some(),
        Error::Storage { .. } => false,
        _ => true,
    };
    let folder: Option<PathBuf> = (Described::of_error(&error).1.path)
        .and_then(|path: &Path| Some(path.parent()?.to_owned()))
        .filter(|_| is_verifiable);
    let mut named: Collector<'_> = Collector::new(collector.setting);
    named.add_lost_wal(postgres.as_ref().and_then(DataDirectory::lost_wal));
    named.add_error(error);
    if let (Some(folder), Ok(pool)) = (folder, BufferPool::new(settings)) {
        collector.check.omissions.push(Omission::Relations);
        let mut folders: Vec<PathBuf> = Vec::new();
        if postgres.is_some() && folder.parent() == Some(directory) {
            let base: PathBuf = directory.join("base");
            folders.extend(names_in(&pool, &base).iter().map(|name| base.join(name)));
            folders.insert(0, directory.join("global"));
        } else {
            folders.push(folder);
        }
        for folder in folders {
            check_folder(
                &pool,
                &options.read_settings(pool.clone()).for_method(None),
                &folder,
                &mut collector,
            );
        }
    }
    for (named, swept) in [
        (named.check.findings, &mut collector.check.findings),
        (named.check.unverified, &mut collector.check.unverified),
    ] {
        for finding in named {
            swept.retain(|other| (&other.file, other.block) != (&finding.file, finding.block));
            swept.insert(0, finding);
        }
    }
    collector.check
}

fn names_in(pool: &BufferPool, folder: &Path) -> BTreeSet<OsString> {
    let names = pool.settings().storage.file_system.list(folder);
    names.into_iter().flatten().collect()
}

fn check_folder(
    pool: &BufferPool,
    options: &ReadOptions,
    folder: &Path,
    collector: &mut Collector<'_>,
) {
    for name in names_in(pool, folder) {
        let Some((number, fork, 0)) = Fork::parse_name(&name) else {
            continue;
        };
        let file: PoolFile = pool.open(&folder.join(number.to_string()), fork);
        match RelationFile::measure(pool, file, options.clone()) {
            Ok(file) => {
                collector.check.relations += u64::from(fork == Fork::Main);
                collector.check.size_bytes += file.size_bytes();
                check_headers(None, &file, collector);
            }
            Err(cause) => check_remains(
                None,
                (pool, options),
                Error::from_storage(cause, collector.setting.state),
                collector,
            ),
        }
    }
}
