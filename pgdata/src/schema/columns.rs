//! The columns of tables and indexes.

use catalog::{Column, Error, Generation, Oid};
use hashbrown::HashMap;
use storage_page::PageError;
use types::{Attribute, Layout, Storage};

use super::collations::Collations;
use super::named_rows::{BAD_LAYOUT, Cell, NamedRows, PG_ATTRIBUTE};
use super::type_names::Types;

/// Each relation's columns, in order, dropped ones included.
pub(super) type Columns = HashMap<Oid, Result<Vec<Column>, Error>>;

/// A column whose type and collation have yet to be looked up.
struct Unresolved {
    column: Column,
    type_oid: Option<Oid>,
    collation: Oid,
}

/// A count in `pg_class` is believed up to here before its columns are found.
const COLUMNS_EXPECTED_MAX: u16 = 8;

#[rustfmt::skip]
const NAMES: [&str; 14] = [
    "attrelid", "attnum", "attname", "atttypid", "atttypmod", "attlen", "attalign", "attstorage",
    "attcollation", "attnotnull", "attisdropped", "attgenerated", "atthasmissing", "attmissingval",
];

pub(super) fn read(
    rows: &NamedRows<'_>,
    types: &Types<'_>,
    collations: &Collations,
    relations: &[Oid],
) -> Result<Columns, Error> {
    let with_room = |&oid| {
        (
            oid,
            Vec::with_capacity(
                rows.catalog
                    .relation(oid)
                    .map_or(0, |it| it.column_count.min(COLUMNS_EXPECTED_MAX).into()),
            ),
        )
    };
    let mut found: HashMap<Oid, Vec<(i16, Unresolved)>> = relations.iter().map(with_room).collect();
    rows.read(PG_ATTRIBUTE, NAMES, &[], |[relation, number, rest @ ..]| {
        // System columns have negative numbers.
        if let Some(columns) = found.get_mut(&relation.oid()?)
            && number.i16()? > 0
        {
            columns.push((number.i16()?, parse(rows, rest)?));
        }
        Ok(())
    })?;

    let resolve = |Unresolved {
                       mut column,
                       type_oid,
                       collation,
                   }| {
        // A dropped column's type and collation may have been dropped since.
        if let Some(type_oid) = type_oid {
            column.column_type = Some(types.resolve(type_oid)?);
            column.type_modifier = column.type_modifier.or(types.modifier_of(type_oid));
            column.collation = collations.get(collation)?;
        }
        Ok(column)
    };
    let resolve_all = |oid, mut columns: Vec<(i16, Unresolved)>| {
        // Of two rows for one column, the later counts.
        columns.reverse();
        columns.sort_by_key(|it| it.0);
        columns.dedup_by_key(|it| it.0);
        let numbers = columns.iter().map(|it| it.0 as u16);
        match (rows.catalog.relation(oid)).is_some_and(|entry| numbers.eq(1..=entry.column_count)) {
            true => columns.into_iter().map(|it| resolve(it.1)).collect(),
            false => Err(Error::missing("some column of relation", oid)),
        }
    };
    Ok((found.into_iter())
        .map(|(oid, columns)| (oid, resolve_all(oid, columns)))
        .collect())
}

fn parse(rows: &NamedRows<'_>, cells: [Cell<'_>; 12]) -> Result<Unresolved, PageError> {
    let [
        name,
        type_oid,
        modifier,
        length,
        alignment,
        storage,
        rest @ ..,
    ] = cells;
    let [
        collation,
        is_not_null,
        is_dropped,
        generated,
        has_missing,
        missing,
    ] = rest;
    let layout = Layout::from_catalog(length.i16()?, alignment.byte()?).ok_or(BAD_LAYOUT)?;
    let mut attribute = Attribute::new(layout);
    // The value is kept as an array of one element, which is how a catalog can hold any type.
    if has_missing.bool()? && !is_dropped.bool()? {
        attribute.missing =
            (missing.elements(layout)?.first()).and_then(|element| Some(element.0?.to_vec()));
    }
    let column = Column {
        name: rows.decode_name(name),
        column_type: None,
        type_modifier: Some(modifier.fixed().u32(0)?.cast_signed())
            .filter(|&modifier| modifier >= 0),
        is_not_null: is_not_null.bool()?,
        attribute,
        storage: match storage.byte()? {
            b'm' => Storage::Main,
            b'e' => Storage::External,
            b'x' => Storage::Extended,
            _ => Storage::Plain,
        },
        collation: None,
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
