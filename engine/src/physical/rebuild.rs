//! What PostgreSQL's catalogs say of how a rebuild would go, and of how to ask a server for one.

use access_common::Direction;
use types::{Type, array_elements};
use access_heap::{Selection, Table};
use hashbrown::{HashMap, HashSet};
use pgdata::{Collation, Oid};
use storage_page::PageFault;

use super::Definitions;
use crate::source::Source;
use crate::{Error, ReadTransaction, Relation};

const PG_CLASS: Oid = Oid(1259);
const PG_DATABASE: Oid = Oid(1262);
const PG_AMPROC: Oid = Oid(2603);
const PG_INDEX: Oid = Oid(2610);
const PG_NAMESPACE: Oid = Oid(2615);
const PG_OPCLASS: Oid = Oid(2616);

/// The catalogs and their TOAST tables have lower OIDs.
const FIRST_UNPINNED: Oid = Oid(12_000);

/// The number of the B-tree support function that says whether equal values have equal bytes, and the two
/// that PostgreSQL has.
const EQUAL_IMAGE_SUPPORT: i16 = 4;
const BTVARSTREQUALIMAGE: Oid = Oid(5050);
const BTEQUALIMAGE: Oid = Oid(5051);

/// Catalogs from before late 2023 list `btequalimage` for it, and the server answers no.
const INTERVAL: Oid = Oid(1186);

/// What it takes to predict a PostgreSQL database's rebuilds and to write their commands, besides its
/// [`Definitions`].
#[derive(Debug, Default)]
pub struct RebuildCatalog {
    /// The database's name, as the bytes that a client has to send.
    pub database_name: Vec<u8>,
    /// Whether a server lets anyone connect to the database.
    pub allows_connections: bool,
    /// Whether the database's encoding is UTF-8 or `SQL_ASCII`, so that a server takes UTF-8 as it is.
    pub stores_utf8: bool,
    /// Whether the server can convert the escapes of a `U&` name beyond ASCII.
    pub converts_escapes: bool,
    exactly_named: HashSet<Oid>,
    user_catalogs: HashSet<Oid>,
    equal_images: HashMap<Oid, bool>,
}

impl RebuildCatalog {
    /// Reads it from a snapshot of a PostgreSQL database.
    pub fn read(snapshot: &ReadTransaction<'_>, definitions: &Definitions) -> Result<Self, Error> {
        let reader = Reader {
            snapshot,
            definitions,
        };
        let encoding = snapshot.database.encoding.to_string();
        let mut catalog = Self {
            stores_utf8: matches!(encoding.as_str(), "UTF8" | "SQL_ASCII"),
            converts_escapes: encoding != "SQL_ASCII",
            equal_images: reader.equal_images()?,
            ..Self::default()
        };
        catalog.read_database(reader)?;
        catalog.read_classes(reader)?;
        Ok(catalog)
    }

    /// Whether [`Relation::name`] converts back to the bytes of its schema's name and its own.
    pub fn is_named_exactly(&self, relation: Relation<'_>) -> bool {
        self.exactly_named.contains(&relation.entry.oid)
    }

    /// Whether a slot's `catalog_xmin` applies to a table.
    pub fn is_catalog(&self, table: Relation<'_>) -> bool {
        table.entry.oid < FIRST_UNPINNED || self.user_catalogs.contains(&table.entry.oid)
    }

    /// Whether a B-tree that is built today may deduplicate its keys. `None` if that is up to a function
    /// that we do not know.
    pub fn is_equal_image(&self, index: Relation<'_>) -> Option<bool> {
        self.equal_images.get(&index.entry.oid).copied()
    }

    fn read_database(&mut self, reader: Reader<'_>) -> Result<(), Error> {
        let Source::Postgres(_, own) = reader.snapshot.source else {
            return Ok(());
        };
        let columns = ["oid", "datname", "datallowconn"];
        reader.read(PG_DATABASE, columns, |[database, name, allows]| {
            if oid(database)? == own.database_oid() {
                self.database_name = unpadded(name).to_vec();
                self.allows_connections = allows != [0];
            }
            Ok(())
        })
    }

    fn read_classes(&mut self, reader: Reader<'_>) -> Result<(), Error> {
        let mut schemas = HashMap::new();
        reader.read(PG_NAMESPACE, ["oid", "nspname"], |[schema, name]| {
            schemas.insert(oid(schema)?, unpadded(name).to_vec());
            Ok(())
        })?;
        let encoding = &reader.snapshot.database.encoding;
        let is_exact =
            |shown: &str, stored: &[u8]| encoding.encode(shown).as_deref() == Some(stored);
        let columns = ["oid", "relname", "relnamespace", "reloptions"];
        reader.read(PG_CLASS, columns, |[class, name, schema, options]| {
            let Some(entry) = reader.snapshot.source.entry(oid(class)?) else {
                return Ok(());
            };
            let schema = schemas.get(&oid(schema)?);
            if is_exact(&entry.name, unpadded(name))
                && schema.is_some_and(|schema| is_exact(&entry.schema, schema))
            {
                self.exactly_named.insert(entry.oid);
            }
            if elements(options, &Type::Text)?
                .into_iter()
                .any(marks_user_catalog)
            {
                self.user_catalogs.insert(entry.oid);
            }
            Ok(())
        })
    }
}

/// An option is stored as it was typed, so its value may be any start of `true`, `yes`, `on` or `1`.
fn marks_user_catalog(option: &[u8]) -> bool {
    let option = option.to_ascii_lowercase();
    let value = option.strip_prefix(b"user_catalog_table=");
    matches!(value, Some([b't' | b'y' | b'1', ..] | b"on"))
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    snapshot: &'a ReadTransaction<'a>,
    definitions: &'a Definitions,
}

impl Reader<'_> {
    /// A build asks the operator class of each key. The metapage only has the answer of the server that
    /// built the index, and one from before version 13 never asked.
    fn equal_images(self) -> Result<HashMap<Oid, bool>, Error> {
        let mut functions = HashMap::new();
        let columns = [
            "amprocfamily",
            "amproclefttype",
            "amprocrighttype",
            "amprocnum",
            "amproc",
        ];
        self.read(
            PG_AMPROC,
            columns,
            |[family, left, right, number, function]| {
                if left == right
                    && number == EQUAL_IMAGE_SUPPORT.to_le_bytes()
                    && oid(left)? != INTERVAL
                {
                    functions.insert((oid(family)?, oid(left)?), oid(function)?);
                }
                Ok(())
            },
        )?;
        let mut by_class = HashMap::new();
        self.read(
            PG_OPCLASS,
            ["oid", "opcfamily", "opcintype"],
            |[class, family, input]| {
                if let Some(&function) = functions.get(&(oid(family)?, oid(input)?)) {
                    by_class.insert(oid(class)?, function);
                }
                Ok(())
            },
        )?;

        let mut answers = HashMap::new();
        let columns = ["indexrelid", "indnatts", "indnkeyatts", "indclass"];
        self.read(
            PG_INDEX,
            columns,
            |[index, column_count, key_count, classes]| {
                let index = oid(index)?;
                let Some(Ok(definition)) = self.definitions.indexes.get(&index) else {
                    return Ok(());
                };
                // The columns of `INCLUDE` rule it out.
                let mut parts = vec![Some(column_count == key_count)];
                for (class, key) in elements(classes, &Type::Oid)?
                    .into_iter()
                    .zip(&definition.keys)
                {
                    parts.push(match by_class.get(&oid(class)?).copied() {
                        None => Some(false),
                        Some(BTEQUALIMAGE) => Some(true),
                        Some(BTVARSTREQUALIMAGE) => {
                            Some(!matches!(key.collation, Collation::Nondeterministic(_)))
                        }
                        Some(_) => None,
                    });
                }
                if parts.contains(&Some(false)) {
                    answers.insert(index, false);
                } else if !parts.contains(&None) {
                    answers.insert(index, true);
                }
                Ok(())
            },
        )?;
        Ok(answers)
    }

    /// Shows the columns `names` of each row of a catalog to `visit`. NULL is empty.
    fn read<const N: usize>(
        self,
        catalog: Oid,
        names: [&str; N],
        mut visit: impl FnMut([&[u8]; N]) -> Result<(), PageFault>,
    ) -> Result<(), Error> {
        let catalog = self.snapshot.relation_by_oid(catalog)?;
        let columns = self.definitions.columns(catalog)?;
        let position_of = |name: &&str| {
            let position = columns.iter().position(|column| column.name == *name);
            position.ok_or_else(|| catalog.refusal(format!("it has no column {name}")))
        };
        let positions = names
            .iter()
            .map(position_of)
            .collect::<Result<Vec<_>, _>>()?;
        let selection = Selection::new(Vec::new(), &positions);
        let attributes = columns
            .iter()
            .map(|column| column.attribute.clone())
            .collect();
        let owner = self.snapshot.database.owner();
        catalog.read(|main| {
            let table = Table::new(catalog.heap(main), attributes, None);
            let blocks = table.heap.file().blocks_from(0);
            let scan = table
                .heap
                .sequential_scan(&owner, blocks, Direction::Forward);
            let mut cursor = table.cursor(&owner, scan, &selection);
            while let Some(row) = cursor.next_row()? {
                visit(std::array::from_fn(|place| {
                    row.datum(place).unwrap_or_default()
                }))
                .map_err(|fault| table.damage(row.tuple_id(), fault))?;
            }
            Ok(())
        })
    }
}

fn oid(datum: &[u8]) -> Result<Oid, PageFault> {
    let bytes = datum
        .try_into()
        .map_err(|_| PageFault::Content("a catalog row lacks an OID"))?;
    Ok(Oid(u32::from_le_bytes(bytes)))
}

fn unpadded(name: &[u8]) -> &[u8] {
    name.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// The elements of an array, or none if it is NULL.
fn elements<'a>(array: &'a [u8], element: &Type) -> Result<Vec<&'a [u8]>, PageFault> {
    if array.is_empty() {
        return Ok(Vec::new());
    }
    let all = array_elements(array, element.layout())?;
    all.map(|element| Ok(element?.unwrap_or_default()))
        .collect()
}
