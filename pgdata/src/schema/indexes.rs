//! What an index is on, and whether its operator classes are ones whose behaviour we know.

use access_common::check::KeyOrder;
use types::{Layout, Type};
use access_common::{KeyColumn, Test};
use hashbrown::HashMap;

use storage_page::PageFault;

use super::{Cell, Collation, Column, Described, Schema};
use crate::catalog::{CatalogId, PG_INDEX, missing};
use crate::{AccessMethod, Error, Oid, RelationEntry};

const PG_OPCLASS: CatalogId = CatalogId(Oid(2616), "pg_opclass");

const OID: Oid = Oid(26);
const OID_VECTOR: Oid = Oid(30);
const ANY_ARRAY: Oid = Oid(2277);
const ANY_ENUM: Oid = Oid(3500);

/// The bits of `indoption`.
const DESCENDING: i16 = 1;
const NULLS_FIRST: i16 = 2;

/// One key column of an index.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct IndexKey {
    /// The table's column, counted from 0; `None` for an expression.
    pub table_column: Option<usize>,
    /// How the index stores and sorts it.
    pub column: KeyColumn,
    /// How its text compares in the index, which need not be as in the table.
    pub collation: Collation,
    /// The name of its operator class.
    pub operator_class: String,
    /// Whether that class compares and hashes the table's column as its [`Type`] does.
    pub is_understood: bool,
    /// The type whose order its stored values have, if we know that order. An expression can have one too.
    pub ordered_as: Option<Type>,
    /// Whether that order is only [presumed](Collation::PresumedBytewise).
    pub presumes_order: bool,
    /// Its order, if its class sorts by OIDs whatever the column's type, as in some of the catalogs' indexes.
    pub oid_order: Option<KeyOrder>,
}

/// What an index holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct IndexDefinition {
    /// Its key columns, without those of `INCLUDE`.
    pub keys: Vec<IndexKey>,
    /// Whether it holds only the rows that pass a `WHERE`.
    pub is_partial: bool,
    /// Whether no two live rows may have the same key.
    pub is_unique: bool,
    /// Whether it enforces an exclusion constraint.
    pub is_exclusion: bool,
}

impl IndexDefinition {
    /// An index of all rows, on pairs of a table's column and the type of its keys, under the default
    /// operator classes. It is for a catalog that is kept elsewhere.
    pub fn new(keys: impl IntoIterator<Item = (usize, Type)>, is_unique: bool) -> Self {
        let describe = |(table_column, key_type): (usize, Type)| IndexKey {
            table_column: Some(table_column),
            column: KeyColumn::ascending(&key_type),
            collation: Collation::Bytewise,
            operator_class: "default".to_owned(),
            is_understood: true,
            presumes_order: false,
            oid_order: None,
            ordered_as: Some(key_type).filter(Type::has_order),
        };
        Self {
            keys: keys.into_iter().map(describe).collect(),
            is_partial: false,
            is_unique,
            is_exclusion: false,
        }
    }
}

struct OperatorClass {
    oid: Oid,
    name: String,
    input_type: Oid,
}

impl OperatorClass {
    /// A class can be used on any type of the same representation, as `oid_ops` on an integer, and then
    /// gives it another order.
    fn is_standard_for(&self, column_type: &Type, method: Option<&AccessMethod>) -> bool {
        let is_shipped: bool = match method {
            Some(AccessMethod::Bloom) => matches!(
                (self.name.as_str(), self.input_type.0),
                ("int4_ops", 23) | ("text_ops", 25)
            ),
            Some(AccessMethod::Gin) => self.oid.is_builtin() && self.input_type == ANY_ARRAY,
            _ => self.oid.is_builtin(),
        };
        let canonical: &Type = match column_type {
            Type::Array(_) => return is_shipped && self.input_type == ANY_ARRAY,
            Type::Enum(_) => return is_shipped && self.input_type == ANY_ENUM,
            Type::Varchar => &Type::Text,
            Type::Cidr => &Type::Inet,
            Type::RawChar => &Type::Char,
            Type::FiniteInterval => &Type::Interval,
            other => other,
        };
        is_shipped && Type::builtin(self.input_type.0).as_ref() == Some(canonical)
    }
}

/// What `pg_index` says of one key column.
struct KeyRow {
    /// Counted from 1, with 0 for an expression.
    table_column: i16,
    collation: Oid,
    operator_class: Oid,
    options: i16,
}

/// One row of `pg_index`.
struct IndexRow {
    keys: Vec<KeyRow>,
    is_unique: bool,
    is_exclusion: bool,
    is_partial: bool,
}

impl IndexRow {
    fn parse(cells: [Cell<'_>; 6]) -> Result<Self, PageFault> {
        let [
            columns,
            collations,
            classes,
            options,
            is_unique,
            is_exclusion,
        ] = cells;
        let (short, long): (Layout, Layout) = (Type::Int2.layout(), Type::Oid.layout());
        // Only `indkey` goes on to the columns of `INCLUDE`.
        let what = (columns.elements(short)?.into_iter()).zip(collations.elements(long)?);
        let how = (classes.elements(long)?.into_iter()).zip(options.elements(short)?);
        let mut keys: Vec<KeyRow> = Vec::new();
        for ((column, collation), (class, options)) in what.zip(how) {
            keys.push(KeyRow {
                table_column: column.i16()?,
                collation: collation.oid()?,
                operator_class: class.oid()?,
                options: options.i16()?,
            });
        }
        Ok(Self {
            keys,
            is_unique: is_unique.bool()?,
            is_exclusion: is_exclusion.bool()?,
            is_partial: false,
        })
    }
}

impl Schema<'_> {
    /// The definitions of `indexes`, at the cost of one pass over the catalogs.
    pub fn indexes(&self, indexes: &[&RelationEntry]) -> Result<Described<IndexDefinition>, Error> {
        let with_table =
            |index: &&RelationEntry| index.indexed_table.into_iter().chain([index.oid]);
        let columns: Described<Vec<Column>> =
            self.columns(&indexes.iter().flat_map(with_table).collect::<Vec<Oid>>())?;
        self.indexes_given(indexes, &columns)
    }

    /// The same, for a caller that has the `columns` of those indexes and of their tables.
    pub fn indexes_given(
        &self,
        indexes: &[&RelationEntry],
        columns: &Described<Vec<Column>>,
    ) -> Result<Described<IndexDefinition>, Error> {
        let classes: HashMap<Oid, OperatorClass> = self.operator_classes()?;
        let mut rows: HashMap<Oid, IndexRow> = self.index_rows()?;
        let columns_of = |oid: Oid| match columns.get(&oid) {
            Some(Ok(columns)) => Ok(columns.as_slice()),
            _ => Err(missing("some column of relation", oid)),
        };
        let mut describe = |index: &RelationEntry| {
            let row: Option<IndexRow> = rows.remove(&index.oid).filter(|row| !row.keys.is_empty());
            let (row, table): (IndexRow, Oid) = (row.zip(index.indexed_table))
                .ok_or_else(|| missing("the keys of index", index.oid))?;
            let table_columns: &[Column] = columns_of(table)?;
            let describe_key = |(key, stored): (&KeyRow, &Column)| {
                let class: &OperatorClass = (classes.get(&key.operator_class))
                    .ok_or_else(|| missing("operator class", key.operator_class))?;
                self.describe_key(index, (key, class), stored, table_columns)
            };
            let keys = row.keys.iter().zip(columns_of(index.oid)?);
            Ok(IndexDefinition {
                keys: keys.map(describe_key).collect::<Result<_, Error>>()?,
                is_partial: row.is_partial,
                is_unique: row.is_unique,
                is_exclusion: row.is_exclusion,
            })
        };
        Ok((indexes.iter())
            .map(|index: &&RelationEntry| (index.oid, describe(index)))
            .collect())
    }

    fn describe_key(
        &self,
        index: &RelationEntry,
        (row, class): (&KeyRow, &OperatorClass),
        stored: &Column,
        table_columns: &[Column],
    ) -> Result<IndexKey, Error> {
        let table_column: Option<usize> = usize::try_from(row.table_column)
            .ok()
            .and_then(|number| number.checked_sub(1));
        let column_type: Option<&Type> = (table_column
            .and_then(|column| table_columns.get(column)))
        .and_then(|column: &Column| column.column_type.as_ref()?.decoded_as.as_ref());
        let is_understood: bool = column_type.is_some_and(|column_type| {
            class.is_standard_for(column_type, index.access_method.as_ref())
        });
        let collation: Collation = self.collation(row.collation)?;
        let is_bytewise: bool =
            collation == Collation::Bytewise || class.name.ends_with("_pattern_ops");
        let presumes_order =
            !is_bytewise && matches!(collation, Collation::PresumedBytewise { .. });
        let stored_type: Option<&Type> =
            (stored.column_type.as_ref()).and_then(|stored| stored.decoded_as.as_ref());
        let ordered_as: Option<&Type> = column_type.or(stored_type).filter(|key_type: &&Type| {
            (is_bytewise || presumes_order)
                && key_type.has_order()
                && class.is_standard_for(key_type, index.access_method.as_ref())
        });
        let mut column: KeyColumn = KeyColumn::unordered(stored.attribute.layout);
        column.is_ordered =
            is_understood && is_bytewise && column_type.is_some_and(Type::has_order);
        column.descending = row.options & DESCENDING != 0;
        column.nulls_first = row.options & NULLS_FIRST != 0;
        Ok(IndexKey {
            ordered_as: ordered_as.cloned(),
            presumes_order,
            oid_order: match class.input_type {
                OID if class.oid.is_builtin() => Some(KeyOrder::Of(Type::Oid)),
                OID_VECTOR if class.oid.is_builtin() => Some(KeyOrder::OidVector),
                _ => None,
            },
            table_column,
            column,
            collation,
            operator_class: class.name.clone(),
            is_understood,
        })
    }

    fn index_rows(&self) -> Result<HashMap<Oid, IndexRow>, Error> {
        let mut rows: HashMap<Oid, IndexRow> = HashMap::new();
        let names: [&str; 7] = [
            "indexrelid",
            "indkey",
            "indcollation",
            "indclass",
            "indoption",
            "indisunique",
            "indisexclusion",
        ];
        self.rows.read(PG_INDEX, names, &[], |[index, rest @ ..]| {
            rows.insert(index.oid()?, IndexRow::parse(rest)?);
            Ok(())
        })?;
        // A predicate may be out of line, so it is tested rather than read.
        let has_predicate: [(&str, Test); 1] = [("indpred", Test::IsNotNull)];
        (self.rows).read(PG_INDEX, ["indexrelid"], &has_predicate, |[index]| {
            (rows.entry(index.oid()?)).and_modify(|row: &mut IndexRow| row.is_partial = true);
            Ok(())
        })?;
        Ok(rows)
    }

    fn operator_classes(&self) -> Result<HashMap<Oid, OperatorClass>, Error> {
        let mut classes: HashMap<Oid, OperatorClass> = HashMap::new();
        self.rows.read(
            PG_OPCLASS,
            ["oid", "opcname", "opcintype"],
            &[],
            |[oid, name, input_type]| {
                let class: OperatorClass = OperatorClass {
                    oid: oid.oid()?,
                    name: self.rows.decode_name(name),
                    input_type: input_type.oid()?,
                };
                classes.insert(class.oid, class);
                Ok(())
            },
        )?;
        Ok(classes)
    }
}
