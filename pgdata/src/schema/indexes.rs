//! What an index is on, and what its operator classes say of its keys.

use std::cell::LazyCell;

use access_common::KeyColumn;
use access_common::check::KeyOrder;
use catalog::{
    Column, Error, IndexDefinition, IndexKey, Node, Oid, OperatorClass, RelationEntry, TextOrder,
};
use hashbrown::{HashMap, HashSet};
use storage_page::PageError;
use types::Type;

use super::collations::Collations;
use super::columns::Columns;
use super::expressions::{Compiler, Typed};
use super::named_rows::{Cell, NamedRows};
use super::type_names::Types;
use crate::system::{CatalogId, PG_INDEX};

const PG_AMPROC: CatalogId = CatalogId(Oid(2603), "pg_amproc");
const PG_OPCLASS: CatalogId = CatalogId(Oid(2616), "pg_opclass");

const OID: Oid = Oid(26);
const OID_VECTOR: Oid = Oid(30);
const ANY_ARRAY: Oid = Oid(2277);
const ANY_ENUM: Oid = Oid(3500);

/// The bits of `indoption`.
const DESCENDING: i16 = 1;
const NULLS_FIRST: i16 = 2;

/// The number of the B-tree support function that says whether equal values have equal bytes, and the two
/// that PostgreSQL has.
const EQUAL_IMAGE_SUPPORT: i16 = 4;
const BTVARSTREQUALIMAGE: Oid = Oid(5050);
const BTEQUALIMAGE: Oid = Oid(5051);

/// The number of the GiST support function by which a build sorts.
const SORT_SUPPORT: i16 = 11;

/// Catalogs from before late 2023 list `btequalimage` for it, and the server answers no.
const INTERVAL: Oid = Oid(1186);

/// One row of `pg_opclass`.
struct ClassRow {
    class: OperatorClass,
    equal_image_function: Option<Oid>,
}

impl ClassRow {
    fn is_for(&self, column_type: &Type) -> bool {
        let input_type = self.class.input_type;
        let canonical = match column_type {
            Type::Array(_) => return input_type == ANY_ARRAY,
            Type::Enum(_) => return input_type == ANY_ENUM,
            Type::Varchar => &Type::Text,
            Type::Cidr => &Type::Inet,
            Type::RawChar => &Type::Char,
            Type::FiniteInterval => &Type::Interval,
            other => other,
        };
        Type::builtin(input_type.0).as_ref() == Some(canonical)
    }

    /// `None` if that is up to a function that we do not know.
    fn is_equal_image(&self, key: &IndexKey) -> Option<bool> {
        match self.equal_image_function {
            None => Some(false),
            Some(BTEQUALIMAGE) => Some(true),
            Some(BTVARSTREQUALIMAGE) => Some(key.column.is_deterministic),
            Some(_) => None,
        }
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
    included: Vec<usize>,
    is_unique: bool,
    is_exclusion: bool,
    has_equal_nulls: bool,
    /// One for each key that is no column.
    expressions: Node,
    predicate: Option<Node>,
}

impl IndexRow {
    fn parse(cells: [Cell<'_>; 9]) -> Result<Self, PageError> {
        let [
            columns,
            collations,
            classes,
            options,
            is_unique,
            is_exclusion,
            has_equal_nulls,
            expressions,
            predicate,
        ] = cells;
        let node = |cell: Cell<'_>| {
            Some(Node::parse(&String::from_utf8_lossy(cell.0?)).unwrap_or_default())
        };
        let (short, long) = (Type::Int2.layout(), Type::Oid.layout());
        // Only `indkey` goes on to the columns of `INCLUDE`.
        let what = (columns.elements(short)?.into_iter()).zip(collations.elements(long)?);
        let how = (classes.elements(long)?.into_iter()).zip(options.elements(short)?);
        let mut keys = Vec::with_capacity(1);
        for ((column, collation), (class, options)) in what.zip(how) {
            keys.push(KeyRow {
                table_column: column.i16()?,
                collation: collation.oid()?,
                operator_class: class.oid()?,
                options: options.i16()?,
            });
        }
        let mut included = Vec::new();
        for number in columns.elements(short)?.into_iter().skip(keys.len()) {
            included.extend(usize::try_from(i32::from(number.i16()?) - 1));
        }
        Ok(Self {
            keys,
            included,
            is_unique: is_unique.bool()?,
            is_exclusion: is_exclusion.bool()?,
            has_equal_nulls: has_equal_nulls.bool() == Ok(true),
            expressions: node(expressions).unwrap_or_default(),
            predicate: node(predicate),
        })
    }
}

/// The definitions of those of `relations` that are indexes, given the `columns` of them and of their tables.
pub(super) fn read(
    rows: &NamedRows<'_>,
    types: &Types<'_>,
    collations: &Collations,
    relations: &[&RelationEntry],
    columns: &Columns,
) -> Result<HashMap<Oid, Result<IndexDefinition, Error>>, Error> {
    let indexes = || (relations.iter()).filter_map(|entry| Some((entry.oid, entry.indexed_table?)));
    if indexes().next().is_none() {
        return Ok(HashMap::new());
    }
    let (classes, index_rows) = (read_classes(rows)?, read_index_rows(rows)?);
    // Reading rows must not depend on the catalogs that this reads.
    let type_of = |oid| {
        types
            .resolve(oid)
            .ok()?
            .decoded_as
            .filter(|it| !matches!(it, Type::Printed(_)))
    };
    let compiler = LazyCell::new(|| Compiler::new(rows, &type_of, collations).ok());
    let compile = |node: &Node| compiler.as_ref()?.compile(node);
    let columns_of = |oid: Oid| match columns.get(&oid) {
        Some(Ok(columns)) => Ok(columns.as_slice()),
        _ => Err(Error::missing("some column of relation", oid)),
    };
    let describe = |index: Oid, table: Oid| {
        let row = (index_rows.get(&index).filter(|row| !row.keys.is_empty()))
            .ok_or_else(|| Error::missing("the keys of index", index))?;
        let stored = columns_of(index)?;
        // The columns of `INCLUDE` rule equal images out.
        let (mut keys, mut images) = (
            Vec::with_capacity(row.keys.len()),
            vec![Some(stored.len() == row.keys.len())],
        );
        let mut expressions = row.expressions.items().iter();
        for (key, stored) in row.keys.iter().zip(stored) {
            let class = (classes.get(&key.operator_class))
                .ok_or_else(|| Error::missing("operator class", key.operator_class))?;
            let expression = (key.table_column == 0)
                .then(|| compile(expressions.next()?))
                .flatten();
            let key = describe_key(
                (key, expression),
                class,
                collations,
                stored,
                columns_of(table)?,
            )?;
            images.push(class.is_equal_image(&key));
            keys.push(key);
        }
        Ok(IndexDefinition {
            keys,
            included: row.included.clone(),
            is_partial: row.predicate.is_some(),
            predicate: row
                .predicate
                .as_ref()
                .and_then(compile)
                .map(|(predicate, _)| predicate),
            has_equal_nulls: row.has_equal_nulls,
            is_unique: row.is_unique,
            is_exclusion: row.is_exclusion,
            is_equal_image: match images.contains(&Some(false)) {
                true => Some(false),
                false => (!images.contains(&None)).then_some(true),
            },
        })
    };
    Ok(indexes()
        .map(|(index, table)| (index, describe(index, table)))
        .collect())
}

fn describe_key(
    (row, expression): (&KeyRow, Option<Typed>),
    class: &ClassRow,
    collations: &Collations,
    stored: &Column,
    table_columns: &[Column],
) -> Result<IndexKey, Error> {
    let table_column =
        (usize::try_from(row.table_column).ok()).and_then(|number| number.checked_sub(1));
    let column_type = table_column.and_then(|column| table_columns.get(column)?.decoded_as());
    let operator_class = OperatorClass {
        fits_column: column_type.is_some_and(|column_type| class.is_for(column_type)),
        ..class.class.clone()
    };
    let collation = collations.get(row.collation)?;
    let order = TextOrder::of(collation.as_deref());
    let is_bytewise = order == TextOrder::Bytewise || operator_class.name.ends_with("_pattern_ops");
    let presumes_order = !is_bytewise && matches!(order, TextOrder::PresumedBytewise { .. });
    let (expression, expression_type) = expression.unzip();
    let value_type = (column_type
        .or(expression_type.as_ref().and_then(Option::as_ref))
        .or(stored.decoded_as()))
    .filter(|value_type| class.is_for(value_type));
    let ordered_as = value_type.filter(|it| {
        (is_bytewise || presumes_order) && it.has_order() && operator_class.is_builtin
    });
    let mut column = KeyColumn::unordered(stored.attribute.layout);
    column.is_ordered = is_bytewise && column_type.is_some() && ordered_as.is_some();
    column.is_deterministic = order != TextOrder::Nondeterministic;
    column.descending = row.options & DESCENDING != 0;
    column.nulls_first = row.options & NULLS_FIRST != 0;
    Ok(IndexKey {
        ordered_as: ordered_as.cloned(),
        presumes_order,
        oid_order: match operator_class.input_type {
            OID if operator_class.is_builtin => Some(KeyOrder::Of(Type::Oid)),
            OID_VECTOR if operator_class.is_builtin => Some(KeyOrder::OidVector),
            _ => None,
        },
        table_column,
        expression,
        value_type: value_type.cloned(),
        column,
        collation,
        operator_class,
    })
}

fn read_index_rows(rows: &NamedRows<'_>) -> Result<HashMap<Oid, IndexRow>, Error> {
    let mut found = HashMap::new();
    let names = [
        "indexrelid",
        "indkey",
        "indcollation",
        "indclass",
        "indoption",
        "indisunique",
        "indisexclusion",
        "indnullsnotdistinct",
        "indexprs",
        "indpred",
    ];
    rows.read(PG_INDEX, names, &[], |[index, rest @ ..]| {
        found.insert(index.oid()?, IndexRow::parse(rest)?);
        Ok(())
    })?;
    Ok(found)
}

fn read_classes(rows: &NamedRows<'_>) -> Result<HashMap<Oid, ClassRow>, Error> {
    let (mut functions, mut sorted) = (HashMap::new(), HashSet::new());
    let names = [
        "amprocfamily",
        "amproclefttype",
        "amprocrighttype",
        "amprocnum",
        "amproc",
    ];
    // Reading rows must not depend on this catalog. Without it, no merging of keys is promised.
    let _ = rows.read(
        PG_AMPROC,
        names,
        &[],
        |[family, left, right, number, function]| {
            if number.i16()? == SORT_SUPPORT {
                sorted.insert((family.oid()?, left.oid()?));
            }
            if left.0 == right.0 && number.i16()? == EQUAL_IMAGE_SUPPORT && left.oid()? != INTERVAL
            {
                functions.insert((family.oid()?, left.oid()?), function.oid()?);
            }
            Ok(())
        },
    );
    let mut classes = HashMap::new();
    let names = ["oid", "opcname", "opcfamily", "opcintype"];
    rows.read(PG_OPCLASS, names, &[], |[oid, name, family, input_type]| {
        let row = ClassRow {
            class: OperatorClass {
                name: rows.decode_name(name),
                input_type: input_type.oid()?,
                is_builtin: oid.oid()?.is_builtin(),
                fits_column: false,
                has_sort_support: sorted.contains(&(family.oid()?, input_type.oid()?)),
            },
            equal_image_function: functions.get(&(family.oid()?, input_type.oid()?)).copied(),
        };
        classes.insert(oid.oid()?, row);
        Ok(())
    })?;
    Ok(classes)
}
