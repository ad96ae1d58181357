//! Files that no relation owns. A crash leaves those of the relations that its transactions were making.

use std::path::{Path, PathBuf};

use catalog::{Catalog, DirectoryState, Error, Oid, OrphanFile};
use hashbrown::HashSet;
use storage_page::LogPosition;
use storage_readstream::{Fork, ResourceOwner};

use super::relations::FILE_NUMBER;
use super::{CatalogId, FixedRow, PG_CLASS, PG_DATABASE, PostgresCatalog};
use crate::files;
use crate::places::{DEFAULT_TABLESPACE, GLOBAL_TABLESPACE};

impl PostgresCatalog {
    pub(super) fn find_orphans(&self, includes_shared: bool) -> Result<Vec<OrphanFile>, Error> {
        let (directory, places) = (&self.directory, self.directory.places());
        if directory.state() != DirectoryState::Consistent {
            return Ok(Vec::new());
        }
        let numbers_in = |path: &Path| {
            let names = directory.files().list(&places.resolve(path))?;
            Ok::<Vec<_>, Error>(
                names
                    .iter()
                    .filter_map(|name| name.parse().ok().map(Oid))
                    .collect(),
            )
        };
        let mut tablespaces = HashSet::<_>::from_iter(numbers_in("pg_tblspc".as_ref())?);
        tablespaces.extend(
            places
                .mapped_tablespaces()
                .map(|(oid, _)| oid)
                .chain([DEFAULT_TABLESPACE]),
        );
        let mut folders: Vec<_> = tablespaces
            .iter()
            .map(|&it| places.folder(it, self.database.oid))
            .collect();
        if includes_shared {
            folders.push(places.folder(GLOBAL_TABLESPACE, Oid(0)));
            let mut databases = self.unfinished(PG_DATABASE, 0)?;
            self.named_rows()?.read_rows(PG_DATABASE, &["oid"], |row| {
                _ = databases.insert(row.oid("oid").0)
            })?;
            for &tablespace in &tablespaces {
                let all = numbers_in(&places.tablespace_folder(tablespace))?.into_iter();
                folders.extend(
                    all.filter(|it| !databases.contains(&it.0))
                        .map(|it| places.folder(tablespace, it)),
                );
            }
        }

        let owned: HashSet<_> = self
            .relations
            .iter()
            .filter_map(|entry| entry.path.as_deref())
            .collect();
        let (unfinished, mut orphans) = (self.unfinished(PG_CLASS, FILE_NUMBER)?, Vec::new());
        for folder in folders {
            for name in directory.files().list(&places.resolve(&folder))? {
                // A temporary relation's name starts with its connection's number, and no connection is left.
                let temporary = name
                    .strip_prefix('t')
                    .and_then(|it| it.split_once('_'))
                    .map(|(_, rest)| rest);
                let is_orphan = Fork::parse_name(temporary.unwrap_or(&name).as_ref()).is_some_and(
                    |(number, ..)| {
                        temporary.is_some()
                            || !(owned.contains(&*folder.join(number.to_string()))
                                || unfinished.contains(&number))
                    },
                );
                if is_orphan {
                    orphans.extend(self.measure_orphan(folder.join(name))?);
                }
            }
        }
        orphans.sort_unstable();
        Ok(orphans)
    }

    /// The numbers at `offset` in the rows that prepared or running transactions have added to a catalog.
    fn unfinished(&self, id: CatalogId, offset: usize) -> Result<HashSet<u32>, Error> {
        let path = self
            .relation(id.0)
            .and_then(|entry| entry.path.as_deref())
            .ok_or_else(|| Error::missing(id.1, id.0))?;
        let (owner, mut numbers) = (
            ResourceOwner::new(&self.pool, "catalog scan"),
            HashSet::new(),
        );
        let read = self.reader().open(path).and_then(|heap| {
            heap.for_each_uncommitted(&owner, |tuple| {
                Ok(_ = numbers.insert(FixedRow(tuple.data()).u32(offset)?))
            })
        });
        read.map(|()| numbers).map_err(|cause| id.error(cause))
    }

    /// An empty file is a dropped relation's, which the next checkpoint removes. One outside the directory that is newer
    /// than the WAL belongs to the cluster that this one is a copy of.
    fn measure_orphan(&self, path: PathBuf) -> Result<Option<OrphanFile>, Error> {
        let (root, places) = (self.directory.files(), self.directory.places());
        let full = places.resolve(&path);
        let size_bytes = root
            .files
            .length(&full)
            .map_err(|cause| files::failed(&full, cause))?;
        if size_bytes > 0 && places.visit_file(&path) {
            let start = root.read_start(&full, 8)?.unwrap_or_default();
            let [high, low] =
                [0, 4].map(|offset| u64::from(files::u32_at(&start, offset).unwrap_or(0)));
            if LogPosition(high << 32 | low) > self.directory.moment().position {
                return Ok(None);
            }
        }
        Ok((size_bytes > 0).then_some(OrphanFile { path, size_bytes }))
    }
}
