//! What it takes to read a table's rows: its columns, their types, and its indexes' definitions.
//!
//! The columns of each catalog are those of its header in PostgreSQL's `catalog` folder.

mod collations;
mod columns;
mod expressions;
mod indexes;
mod named_rows;
mod options;
mod tables;
mod type_names;

use catalog::{Description, Descriptions, Error, Oid, RelationEntry};

pub(crate) use named_rows::{BuiltinColumns, NamedRows};
pub(crate) use tables::{constraints, inheritance};
pub(crate) use type_names::Types;

/// That of a new session, whose user has no schema.
const DEFAULT_SEARCH_PATH: &[&str] = &["pg_catalog", "public"];

pub(crate) fn describe(
    rows: NamedRows<'_>,
    relations: &[&RelationEntry],
) -> Result<Descriptions, Error> {
    let collations = collations::read_all(&rows)?;
    let types = Types::read(rows, DEFAULT_SEARCH_PATH)?;
    let with_table = |entry: &&RelationEntry| entry.indexed_table.into_iter().chain([entry.oid]);
    let oids: Vec<Oid> = relations.iter().flat_map(with_table).collect();
    let mut columns = columns::read(&rows, &types, &collations, &oids)?;
    let mut indexes = indexes::read(&rows, &types, &collations, relations, &columns)?;
    let options = options::read_all(&rows)?;
    let mut describe = |oid| {
        Ok(Box::new(Description {
            index: indexes.remove(&oid).transpose()?,
            columns: (columns.remove(&oid)).ok_or_else(|| Error::missing("relation", oid))??,
            options: options.get(&oid).copied().unwrap_or_default(),
            identity: None,
        }))
    };
    let mut descriptions = Descriptions::with_capacity(relations.len());
    for entry in relations {
        (descriptions.entry(entry.oid)).or_insert_with(|| describe(entry.oid));
    }
    Ok(descriptions)
}
