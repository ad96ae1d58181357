//! Reading a catalog's rows by fixed offsets.
//!
//! A catalog's fixed-width columns come first and are never NULL, so they can be read before
//! anything is known of `pg_attribute`.

use std::path::Path;

use access_common::{ReadOptions, RelationFile, TransactionId, VisitError};
use access_heap::{Heap, HeapTuple};
use hashbrown::HashMap;
use storage_page::PageError;
use storage_readstream::{BufferPool, Fork, ResourceOwner};

use crate::{DataDirectory, Drift, Error, Oid, Persistence};

const NAME_BYTES: usize = 64;

/// A catalog's OID, and its name for messages.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CatalogId(pub Oid, pub &'static str);

impl CatalogId {
    pub fn error(self, cause: access_common::Error) -> Error {
        Error::Catalog {
            catalog: self.1,
            cause,
        }
    }
}

/// The columns of one row.
#[derive(Clone, Copy)]
pub(crate) struct FixedRow<'a>(pub &'a [u8]);

impl<'a> FixedRow<'a> {
    pub fn bytes<const N: usize>(self, offset: usize) -> Result<&'a [u8; N], PageError> {
        let bytes: Option<&[u8; N]> = self.0.get(offset..).and_then(<[u8]>::first_chunk);
        bytes.ok_or(PageError::Content("a catalog row is too short"))
    }

    pub fn byte(self, offset: usize) -> Result<u8, PageError> {
        Ok(self.bytes::<1>(offset)?[0])
    }

    pub fn i16(self, offset: usize) -> Result<i16, PageError> {
        Ok(i16::from_le_bytes(*self.bytes(offset)?))
    }

    pub fn u32(self, offset: usize) -> Result<u32, PageError> {
        Ok(u32::from_le_bytes(*self.bytes(offset)?))
    }

    pub fn oid(self, offset: usize) -> Result<Oid, PageError> {
        self.u32(offset).map(Oid)
    }

    /// An OID where 0 means none.
    pub fn optional_oid(self, offset: usize) -> Result<Option<Oid>, PageError> {
        Ok(Some(self.oid(offset)?).filter(|oid| oid.0 != 0))
    }

    /// The name that follows the row's OID, without its padding.
    pub fn name(self) -> Result<&'a [u8], PageError> {
        let padded: &[u8; NAME_BYTES] = self.bytes(4)?;
        Ok(padded.split(|&byte| byte == 0).next().unwrap_or_default())
    }
}

/// What it takes to scan catalogs.
#[derive(Clone, Copy)]
pub(crate) struct CatalogReader<'a> {
    pub directory: &'a DataDirectory,
    pub pool: &'a BufferPool,
    pub options: &'a ReadOptions,
}

impl CatalogReader<'_> {
    /// The catalog at `path`, relative to the root.
    pub fn open(self, path: &Path) -> Result<Heap, access_common::Error> {
        let file = (self.directory).fork(self.pool, path, Fork::Main, Persistence::Permanent);
        let main = RelationFile::measure(self.pool, file, self.options.clone())?;
        Ok(self.directory.heap(main))
    }

    /// Shows each committed row of the catalog at `path`, relative to the root, to `visit`.
    pub fn scan(
        self,
        catalog: CatalogId,
        path: &Path,
        visit: impl FnMut(HeapTuple<'_>) -> Result<(), VisitError>,
    ) -> Result<(), Error> {
        let owner: ResourceOwner = ResourceOwner::new(self.pool, "catalog scan");
        (self
            .open(path)
            .and_then(|heap: Heap| heap.for_each_visible(&owner, visit)))
        .map_err(|cause| catalog.error(cause))?;
        match self.directory.drift(path) {
            Drift::None | Drift::Pages => Ok(()),
            _ => Err(Error::Changed(format!("pg_catalog.{}", catalog.1))),
        }
    }

    /// Parses each row of a catalog whose first column is a unique OID.
    pub fn read_by_oid<T>(
        self,
        catalog: CatalogId,
        path: &Path,
        parse: impl Fn(FixedRow<'_>) -> Result<T, PageError>,
    ) -> Result<HashMap<Oid, T>, Error> {
        let mut rows: HashMap<Oid, (TransactionId, T)> = HashMap::new();
        self.scan(catalog, path, |tuple: HeapTuple<'_>| {
            let row: FixedRow<'_> = FixedRow(tuple.data());
            // Where WAL is lost, a row's new version can be on disk without the old one's deletion.
            let is_newer = |other: TransactionId| other.precedes(tuple.xmin());
            if rows.get(&row.oid(0)?).is_none_or(|known| is_newer(known.0)) {
                rows.insert(row.oid(0)?, (tuple.xmin(), parse(row)?));
            }
            Ok(())
        })?;
        Ok(rows.into_iter().map(|(oid, (_, row))| (oid, row)).collect())
    }
}
