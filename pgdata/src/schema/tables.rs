//! What ties tables together: inheritance and constraints.

use catalog::{Constraint, ConstraintKind, Error, Oid};
use storage_page::PageError;
use types::Type;

use super::named_rows::{Cell, NamedRows};
use crate::system::CatalogId;

const PG_CONSTRAINT: CatalogId = CatalogId(Oid(2606), "pg_constraint");
const PG_INHERITS: CatalogId = CatalogId(Oid(2611), "pg_inherits");

/// A partition that is being detached no longer counts.
pub(crate) fn inheritance(rows: &NamedRows<'_>) -> Result<Vec<(Oid, Oid)>, Error> {
    let mut pairs = Vec::new();
    let names = ["inhparent", "inhrelid", "inhdetachpending"];
    rows.read(PG_INHERITS, names, &[], |[parent, child, is_detaching]| {
        if !is_detaching.bool()? {
            pairs.push((parent.oid()?, child.oid()?));
        }
        Ok(())
    })?;
    Ok(pairs)
}

pub(crate) fn constraints(rows: &NamedRows<'_>) -> Result<Vec<Constraint>, Error> {
    let mut found = Vec::new();
    let names = [
        "conname",
        "conrelid",
        "conkey",
        "convalidated",
        "contype",
        "conindid",
        "confrelid",
        "confkey",
    ];
    rows.read(
        PG_CONSTRAINT,
        names,
        &[],
        |[name, table, key, is_validated, rest @ ..]| {
            let [kind, index, referenced, referenced_key] = rest;
            let kind = match kind.byte()? {
                b'p' => ConstraintKind::PrimaryKey(index.oid()?),
                b'u' => ConstraintKind::Unique(index.oid()?),
                b'x' => ConstraintKind::Exclusion(index.oid()?),
                b'f' => ConstraintKind::ForeignKey {
                    table: referenced.oid()?,
                    columns: columns_in(referenced_key)?,
                },
                // One without a table is a domain's.
                b'c' if table.oid()? != Oid(0) => ConstraintKind::Check,
                _ => return Ok(()),
            };
            found.push(Constraint {
                name: rows.decode_name(name),
                table: table.oid()?,
                columns: columns_in(key)?,
                kind,
                is_validated: is_validated.bool()?,
            });
            Ok(())
        },
    )?;
    found.sort_by(|left, right| (left.table, &left.name).cmp(&(right.table, &right.name)));
    Ok(found)
}

fn columns_in(array: Cell<'_>) -> Result<Vec<usize>, PageError> {
    let mut columns = Vec::new();
    if array.0.is_some() {
        for number in array.elements(Type::Int2.layout())? {
            columns.extend(usize::try_from(i32::from(number.i16()?) - 1));
        }
    }
    Ok(columns)
}
