//! What it takes to read a table's rows: its columns, their types, and its indexes' definitions.
//!
//! These catalogs change shape from version to version, so their columns are found by name.
//! `pg_attribute` describes them all, itself included, and only its first few columns need fixed
//! offsets.

mod collations;
mod columns;
mod indexes;
mod options;
mod types;

use access_common::value::{Layout, MalformedValue, array_elements};
use access_common::{Fault, ScanKey, Test};
use access_heap::{Attribute, Cursor, Direction, HeapTuple, Scan, Selection, Table};
use hashbrown::HashMap;
use storage_page::PageFault;
use storage_readstream::ResourceOwner;

pub use collations::Collation;
pub use columns::{Column, Generation};
pub use indexes::{IndexDefinition, IndexKey};
pub use options::StorageOptions;
pub use types::ColumnType;

use crate::catalog::{CatalogId, FixedRow, missing};
use crate::{Catalog, Error, Oid, RelationEntry, Version};
use types::Types;

const PG_ATTRIBUTE: CatalogId = CatalogId(Oid(1249), "pg_attribute");
const PG_INHERITS: CatalogId = CatalogId(Oid(2611), "pg_inherits");

const BAD_LAYOUT: PageFault =
    PageFault::Content("a catalog row has an impossible length or alignment");

/// An answer for each relation asked about. One that the catalogs get wrong does not spoil the others.
pub type Described<T> = HashMap<Oid, Result<T, Error>>;

/// The types and collations of a database, and the means to describe its tables.
#[derive(Debug)]
pub struct Schema<'a> {
    rows: NamedRows<'a>,
    types: Types,
    collations: HashMap<Oid, Collation>,
}

impl Catalog {
    /// Reads the database's types and collations.
    pub fn schema(&self) -> Result<Schema<'_>, Error> {
        let rows: NamedRows<'_> = NamedRows::bootstrap(self)?;
        Ok(Schema {
            types: Types::read(&rows)?,
            collations: collations::read_all(&rows)?,
            rows,
        })
    }
}

impl Schema<'_> {
    /// Pairs of a partitioned table or index and one of its partitions. One that is being detached no
    /// longer counts.
    pub fn partitions(&self) -> Result<Vec<(Oid, Oid)>, Error> {
        let mut pairs: Vec<(Oid, Oid)> = Vec::new();
        self.rows.read(
            PG_INHERITS,
            ["inhparent", "inhrelid", "inhdetachpending"],
            &[],
            |[parent, child, is_detaching]| {
                let entry: Option<&RelationEntry> = self.rows.catalog.relation(parent.oid()?);
                if !is_detaching.bool()? && entry.is_some_and(|entry| entry.kind.is_partitioned()) {
                    pairs.push((parent.oid()?, child.oid()?));
                }
                Ok(())
            },
        )?;
        Ok(pairs)
    }

    /// The partitions, at any depth, that hold a partitioned table's or index's contents. Those of one
    /// parent come in the order of their OIDs.
    pub fn leaf_partitions(&self, root: Oid) -> Result<Vec<Oid>, Error> {
        let mut children: HashMap<Oid, Vec<Oid>> = HashMap::new();
        for (parent, child) in self.partitions()? {
            children.entry(parent).or_default().push(child);
        }
        let mut leaves: Vec<Oid> = Vec::new();
        let mut to_visit: Vec<Oid> = vec![root];
        while let Some(oid) = to_visit.pop() {
            let entry = self
                .rows
                .catalog
                .relation(oid)
                .ok_or_else(|| missing("partition", oid))?;
            if !entry.kind.is_partitioned() {
                leaves.push(oid);
            }
            // Removing them means that not even a cycle could be followed twice.
            let mut below: Vec<Oid> = children.remove(&oid).unwrap_or_default();
            below.sort_unstable();
            to_visit.extend(below.into_iter().rev());
        }
        Ok(leaves)
    }
}

/// One column of a catalog's row. NULL, and a column that this version lacks, are `None`.
#[derive(Clone, Copy)]
struct Cell<'a>(Option<&'a [u8]>);

impl<'a> Cell<'a> {
    fn fixed(self) -> FixedRow<'a> {
        FixedRow(self.0.unwrap_or_default())
    }

    fn oid(self) -> Result<Oid, PageFault> {
        self.fixed().oid(0)
    }

    fn i16(self) -> Result<i16, PageFault> {
        self.fixed().i16(0)
    }

    fn byte(self) -> Result<u8, PageFault> {
        self.fixed().byte(0)
    }

    fn bool(self) -> Result<bool, PageFault> {
        Ok(self.byte()? != 0)
    }

    /// A `name` or a `text`.
    fn text(self) -> &'a [u8] {
        self.fixed()
            .0
            .split(|&byte| byte == 0)
            .next()
            .unwrap_or_default()
    }

    /// The elements of an array.
    fn elements(self, layout: Layout) -> Result<Vec<Cell<'a>>, MalformedValue> {
        array_elements(self.fixed().0, layout)?
            .map(|element| element.map(Cell))
            .collect()
    }
}

/// Reads catalogs by the names of their columns.
#[derive(Debug)]
struct NamedRows<'a> {
    catalog: &'a Catalog,
    /// The number, name and layout of each built-in relation's columns, in order.
    columns: HashMap<Oid, Vec<(i16, Vec<u8>, Layout)>>,
}

impl<'a> NamedRows<'a> {
    fn bootstrap(catalog: &'a Catalog) -> Result<Self, Error> {
        let [length, number, alignment] = catalog.reader().directory.version().attribute_offsets();
        let mut columns: HashMap<Oid, Vec<(i16, Vec<u8>, Layout)>> = HashMap::new();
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
            Ok::<(), Fault>(())
        };
        catalog
            .reader()
            .scan(PG_ATTRIBUTE, catalog.path_of(PG_ATTRIBUTE)?, collect)?;
        columns
            .values_mut()
            .for_each(|columns| columns.sort_by_key(|column| column.0));
        Ok(Self { catalog, columns })
    }

    fn version(&self) -> Version {
        self.catalog.reader().directory.version()
    }

    fn decode_name(&self, cell: Cell<'_>) -> String {
        self.catalog.database.encoding.decode_name(cell.text())
    }

    /// Shows the columns `names` of each committed row that passes `tests` to `visit`.
    fn read<const N: usize>(
        &self,
        id: CatalogId,
        names: [&str; N],
        tests: &[(&str, Test)],
        mut visit: impl FnMut([Cell<'_>; N]) -> Result<(), PageFault>,
    ) -> Result<(), Error> {
        let is_whole = |columns: &&Vec<(i16, Vec<u8>, Layout)>| {
            columns
                .iter()
                .zip(1..)
                .all(|(column, number)| column.0 == number)
        };
        let incomplete = || missing("the columns of relation", id.0);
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
        let positions: [Option<usize>; N] = names.map(position_of);
        let selection: Selection = Selection::new(
            keys,
            &positions.into_iter().flatten().collect::<Vec<usize>>(),
        );

        let path = self.catalog.path_of(id)?;
        let mut read = || {
            let table: Table = Table {
                heap: self.catalog.reader().open(path)?,
                attributes: columns
                    .iter()
                    .map(|column| Attribute {
                        layout: column.2,
                        missing: None,
                    })
                    .collect(),
                toast: None,
            };
            let owner: ResourceOwner =
                ResourceOwner::new(self.catalog.reader().pool, "catalog scan");
            let scan: Scan<'_> = table.heap.sequential_scan(
                &owner,
                table.heap.file().blocks_from(0),
                Direction::Forward,
            );
            let mut cursor: Cursor<'_> = table.cursor(&owner, scan, &selection);
            while cursor.advance()? {
                let mut datums = (0..).map(|place: usize| cursor.row().datum(place));
                visit(positions.map(|position| Cell(position.and_then(|_| datums.next()?))))
                    .map_err(|fault: PageFault| table.damage(cursor.row().id(), fault))?;
            }
            Ok(())
        };
        read().map_err(|cause| id.error(cause))
    }
}
