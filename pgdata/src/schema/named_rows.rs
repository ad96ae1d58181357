//! Reading a catalog by the names of its columns.
//!
//! These catalogs change shape from version to version, so their columns are found by name.
//! `pg_attribute` describes them all, itself included, and only its first few columns need fixed
//! offsets.

use std::path::Path;
use std::sync::Arc;

use access_common::{Direction, KeyColumn, ScanKey, Test, VisitError};
use access_heap::{Attribute, Cursor, HeapTuple, Scan, Selection, Table, Toast};
use access_nbtree::BtreeIndex;
use hashbrown::HashMap;
use storage_page::PageError;
use storage_readstream::ResourceOwner;
use types::{Layout, Length, MalformedValue, Type, array_elements};

use crate::layouts::Layouts;
use crate::system::{CatalogId, CatalogReader, FixedRow};
use crate::{Catalog, CatalogRow, Error, Oid, Version};

pub(super) const PG_ATTRIBUTE: CatalogId = CatalogId(Oid(1249), "pg_attribute");

pub(super) const BAD_LAYOUT: PageError =
    PageError::Content("a catalog row has an impossible length or alignment");

/// One column of a catalog's row. NULL, and a column that this version lacks, are `None`.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a>(pub Option<&'a [u8]>);

impl<'a> Cell<'a> {
    pub fn fixed(self) -> FixedRow<'a> {
        FixedRow(self.0.unwrap_or_default())
    }

    pub fn oid(self) -> Result<Oid, PageError> {
        self.fixed().oid(0)
    }

    pub fn i16(self) -> Result<i16, PageError> {
        self.fixed().i16(0)
    }

    pub fn byte(self) -> Result<u8, PageError> {
        self.fixed().byte(0)
    }

    pub fn bool(self) -> Result<bool, PageError> {
        Ok(self.byte()? != 0)
    }

    /// A `name` or a `text`.
    pub fn text(self) -> &'a [u8] {
        self.fixed()
            .0
            .split(|&byte| byte == 0)
            .next()
            .unwrap_or_default()
    }

    /// The elements of an array.
    pub fn elements(self, layout: Layout) -> Result<Vec<Cell<'a>>, MalformedValue> {
        array_elements(self.fixed().0, layout)?
            .map(|element| element.map(Cell))
            .collect()
    }
}

/// Reads catalogs by the names of their columns.
#[derive(Clone, Copy)]
pub(crate) struct NamedRows<'a> {
    pub catalog: &'a dyn Catalog,
    reader: CatalogReader<'a>,
    columns: &'a BuiltinColumns,
}

/// The number, name and layout of each built-in relation's columns, in order.
pub(crate) type BuiltinColumns = HashMap<Oid, Vec<(i16, Vec<u8>, Layout)>>;

impl<'a> NamedRows<'a> {
    pub fn new(
        catalog: &'a dyn Catalog,
        reader: CatalogReader<'a>,
        columns: &'a BuiltinColumns,
    ) -> Self {
        Self {
            catalog,
            reader,
            columns,
        }
    }

    pub fn bootstrap(
        catalog: &dyn Catalog,
        reader: CatalogReader<'_>,
    ) -> Result<BuiltinColumns, Error> {
        let [length, number, alignment] = catalog.database().version.attribute_offsets();
        let mut columns = BuiltinColumns::new();
        let collect = |tuple: HeapTuple<'_>| {
            let row: FixedRow<'_> = FixedRow(tuple.data());
            if row.oid(0)?.is_builtin() && row.i16(number)? > 0 {
                let layout: Layout = Layout::from_catalog(row.i16(length)?, row.byte(alignment)?)
                    .ok_or(BAD_LAYOUT)?;
                columns.entry(row.oid(0)?).or_default().push((
                    row.i16(number)?,
                    row.name()?.to_vec(),
                    layout,
                ));
            }
            Ok::<(), VisitError>(())
        };
        reader.scan(PG_ATTRIBUTE, path_of(catalog, PG_ATTRIBUTE)?, collect)?;
        columns
            .values_mut()
            .for_each(|columns| columns.sort_by_key(|column| column.0));
        Ok(columns)
    }

    pub fn version(&self) -> Version {
        self.catalog.database().version
    }

    pub(super) fn decode_name(&self, cell: Cell<'_>) -> String {
        self.catalog.database().encoding.decode_name(cell.text())
    }

    /// Shows the columns `names` of each committed row that passes `tests` to `visit`.
    pub(super) fn read<const N: usize>(
        &self,
        id: CatalogId,
        names: [&str; N],
        tests: &[(&str, Test)],
        mut visit: impl FnMut([Cell<'_>; N]) -> Result<(), PageError>,
    ) -> Result<(), Error> {
        self.read_datums(id, &names, tests, |datums| {
            visit(std::array::from_fn(|_| Cell(datums.next().flatten())))
        })
    }

    /// The same for any number of columns, of every row.
    pub fn read_rows(
        &self,
        id: CatalogId,
        names: &[&str],
        mut visit: impl FnMut(&CatalogRow),
    ) -> Result<(), Error> {
        let mut row = CatalogRow::new(names, self.catalog.database().encoding.clone());
        self.read_datums(id, names, &[], |datums| {
            row.fill(datums);
            visit(&row);
            Ok(())
        })
    }

    /// A catalog's TOAST table, if it has one that opens. If not, only a value that is in there is missed.
    fn toast_of(&self, id: CatalogId) -> Option<Toast> {
        let toast = self.catalog.relation(self.catalog.relation(id.0)?.toast?)?;
        let index = self
            .reader
            .open(self.catalog.indexes_of(toast.oid).next()?.path.as_ref()?)
            .ok()?;
        let index =
            BtreeIndex::open(index.file().clone(), vec![KeyColumn::ascending(&Type::Oid)]).ok()?;
        Some(Toast::new(
            self.reader.open(toast.path.as_ref()?).ok()?,
            Arc::new(index),
        ))
    }

    fn read_datums(
        &self,
        id: CatalogId,
        names: &[&str],
        tests: &[(&str, Test)],
        mut visit: impl for<'r> FnMut(
            &mut dyn Iterator<Item = Option<&'r [u8]>>,
        ) -> Result<(), PageError>,
    ) -> Result<(), Error> {
        let is_whole = |columns: &&Vec<(i16, Vec<u8>, Layout)>| {
            columns
                .iter()
                .zip(1..)
                .all(|(column, number)| column.0 == number)
        };
        let incomplete = || Error::missing("the columns of relation", id.0);
        let columns = self
            .columns
            .get(&id.0)
            .filter(is_whole)
            .ok_or_else(incomplete)?;
        let position_of = |name: &str| {
            columns
                .iter()
                .position(|column| column.1 == name.as_bytes())
        };
        let to_key = |(name, test): &(&str, Test)| {
            Some(ScanKey {
                column: position_of(name)?,
                test: test.clone(),
            })
        };
        let keys: Vec<ScanKey> = tests
            .iter()
            .map(to_key)
            .collect::<Option<_>>()
            .ok_or_else(incomplete)?;
        let positions: Vec<_> = names.iter().map(|name| position_of(name)).collect();
        let has_varlena = positions
            .iter()
            .flatten()
            .any(|&position| columns[position].2.length == Length::Varlena);
        let selection: Selection = Selection::new(
            keys,
            &positions.iter().copied().flatten().collect::<Vec<usize>>(),
        );

        let path = path_of(self.catalog, id)?;
        let mut read = || {
            let table: Table = Table::new(
                self.reader.open(path)?,
                columns
                    .iter()
                    .map(|column| Attribute::new(column.2))
                    .collect(),
                has_varlena.then(|| self.toast_of(id)).flatten(),
            );
            let owner: ResourceOwner = ResourceOwner::new(self.reader.pool, "catalog scan");
            let scan: Scan<'_> = table.heap.sequential_scan(
                &owner,
                table.heap.file().blocks_from(0),
                Direction::Forward,
            );
            let mut cursor: Cursor<'_> = table.cursor(&owner, scan, &selection);
            while let Some(row) = cursor.next_row()? {
                let mut datums = (0..).map(|place: usize| row.datum(place));
                visit(
                    &mut positions
                        .iter()
                        .map(|position| position.and_then(|_| datums.next()?)),
                )
                .map_err(|page_error: PageError| table.damage(row.tuple_id(), page_error))?;
            }
            Ok(())
        };
        read().map_err(|cause| id.error(cause))
    }
}

/// Where a catalog lies, relative to the root.
fn path_of(catalog: &dyn Catalog, id: CatalogId) -> Result<&Path, Error> {
    (catalog
        .relation(id.0)
        .and_then(|entry| entry.path.as_deref()))
    .ok_or_else(|| Error::missing(id.1, id.0))
}
