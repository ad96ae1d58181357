//! The columns of tables and indexes.

use std::collections::BTreeMap;

use types::{Layout, Length, Storage, Type};
use access_heap::Attribute;
use hashbrown::HashMap;

use super::{BAD_LAYOUT, Cell, Collation, ColumnType, Described, PG_ATTRIBUTE, Schema};
use crate::catalog::missing;
use crate::{Error, Oid};

/// Whether a column's values are computed from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    /// They are not.
    Plain,
    /// They are computed on writing, and stored.
    Stored,
    /// They are computed on reading, and so are not in the files.
    Virtual,
}

/// One row of `pg_attribute`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Column {
    /// Its name, unquoted.
    pub name: String,
    /// Its type; `None` once it has been dropped.
    pub column_type: Option<ColumnType>,
    /// How it is stored.
    pub attribute: Attribute,
    /// How its long values are shortened.
    pub storage: Storage,
    /// How its text compares.
    pub collation: Collation,
    /// Whether it is generated.
    pub generation: Generation,
}

impl Column {
    /// An ordinary column whose text compares bytewise, for a catalog that is kept elsewhere.
    pub fn new(name: String, value_type: Type) -> Self {
        Self {
            name,
            storage: match value_type.layout().length {
                Length::Varlena => Storage::Extended,
                _ => Storage::Plain,
            },
            attribute: Attribute::new(value_type.layout()),
            column_type: Some(ColumnType {
                name: value_type.to_string(),
                decoded_as: Some(value_type),
                is_composite: false,
            }),
            collation: Collation::Bytewise,
            generation: Generation::Plain,
        }
    }
}

/// A column whose type and collation have yet to be looked up.
struct Unresolved {
    column: Column,
    type_oid: Option<Oid>,
    collation: Oid,
}

const NAMES: [&str; 12] = [
    "attrelid",
    "attnum",
    "attname",
    "atttypid",
    "attlen",
    "attalign",
    "attstorage",
    "attcollation",
    "attisdropped",
    "attgenerated",
    "atthasmissing",
    "attmissingval",
];

impl Schema<'_> {
    /// The columns of each of `relations`, in order, dropped ones included.
    pub fn columns(&self, relations: &[Oid]) -> Result<Described<Vec<Column>>, Error> {
        let mut found: HashMap<Oid, BTreeMap<i16, Unresolved>> = relations
            .iter()
            .map(|&oid| (oid, BTreeMap::new()))
            .collect();
        self.rows
            .read(PG_ATTRIBUTE, NAMES, &[], |[relation, number, rest @ ..]| {
                // System columns have negative numbers.
                if let Some(columns) = found.get_mut(&relation.oid()?)
                    && number.i16()? > 0
                {
                    columns.insert(number.i16()?, self.parse_column(rest)?);
                }
                Ok(())
            })?;

        let resolve = |oid: Oid, columns: BTreeMap<i16, Unresolved>| {
            let expected: Option<u16> = self
                .rows
                .catalog
                .relation(oid)
                .map(|entry| entry.column_count);
            if !expected
                .is_some_and(|count| columns.keys().map(|&number| number as u16).eq(1..=count))
            {
                return Err(missing("some column of relation", oid));
            }
            (columns.into_values())
                .map(|column| self.resolve_column(column))
                .collect()
        };
        Ok((found.into_iter())
            .map(|(oid, columns)| (oid, resolve(oid, columns)))
            .collect())
    }

    fn parse_column(&self, cells: [Cell<'_>; 10]) -> Result<Unresolved, storage_page::PageFault> {
        let [
            name,
            type_oid,
            length,
            alignment,
            storage,
            collation,
            is_dropped,
            generated,
            has_missing,
            missing_value,
        ] = cells;
        let layout: Layout =
            Layout::from_catalog(length.i16()?, alignment.byte()?).ok_or(BAD_LAYOUT)?;
        // The value is kept as an array of one element, which is how a catalog can hold any type.
        let missing: Option<&[u8]> = match has_missing.bool()? && !is_dropped.bool()? {
            true => missing_value
                .elements(layout)?
                .first()
                .and_then(|element| element.0),
            false => None,
        };
        let mut attribute: Attribute = Attribute::new(layout);
        attribute.missing = missing.map(<[u8]>::to_vec);
        let column: Column = Column {
            name: self.rows.decode_name(name),
            column_type: None,
            attribute,
            storage: match storage.byte()? {
                b'm' => Storage::Main,
                b'e' => Storage::External,
                b'x' => Storage::Extended,
                _ => Storage::Plain,
            },
            collation: Collation::Bytewise,
            generation: match generated.byte()? {
                0 => Generation::Plain,
                b's' => Generation::Stored,
                _ => Generation::Virtual,
            },
        };
        Ok(Unresolved {
            column,
            type_oid: Some(type_oid.oid()?).filter(|_| is_dropped.bool() == Ok(false)),
            collation: collation.oid()?,
        })
    }

    fn resolve_column(&self, unresolved: Unresolved) -> Result<Column, Error> {
        let mut column: Column = unresolved.column;
        // A dropped column's type and collation may have been dropped since.
        if let Some(type_oid) = unresolved.type_oid {
            column.column_type = Some(self.types.resolve(type_oid)?);
            column.collation = self.collation(unresolved.collation)?;
        }
        Ok(column)
    }

    pub(super) fn collation(&self, oid: Oid) -> Result<Collation, Error> {
        self.collations
            .get(&oid)
            .cloned()
            .ok_or_else(|| missing("collation", oid))
    }
}
