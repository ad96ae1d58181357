//! Descriptions of relations, and [`Catalog`], the trait of whatever holds them.
//!
//! `pgdata` implements it for a database of a PostgreSQL cluster, and `engine` for a snapshot of a Millrace
//! database. `query` and `inspect` work on either, as does this function:
//!
//! ```
//! use catalog::{Catalog, Error};
//!
//! fn print_columns(catalog: &dyn Catalog, table: &str) -> Result<(), Error> {
//!     let found = Vec::from_iter(catalog.relation_named("public", table));
//!     for description in catalog.describe(&found)?.into_values() {
//!         for column in description?.columns {
//!             if let Some(column_type) = column.column_type {
//!                 println!("{} {}", column.name, column_type.name);
//!             }
//!         }
//!     }
//!     Ok(())
//! }
//! ```

mod collation;
mod column;
mod constraint;
mod database;
mod encoding;
mod error;
mod euc;
mod expression;
mod identifier;
mod index;
mod memo;
mod methods;
mod names;
mod node;
mod relation;
mod row;
mod server;
mod source;
mod version;

pub use self::collation::{Collation, Provider, TextOrder};
pub use ::collation::Case;
pub use access_common::method::StorageOptions;
pub use column::{Column, ColumnType, Generation};
pub use constraint::{Constraint, ConstraintKind};
pub use database::{DatabaseEntry, DirectoryState, Drift};
pub use encoding::Encoding;
pub use error::Error;
pub use expression::{Datum, Expression, Function};
pub use index::{IndexDefinition, IndexKey, OperatorClass};
pub use memo::Memo;
pub use methods::{INDEX_METHODS, index_method};
pub use names::{ARRAY_OUT, NameKind, Names, ObjectNames};
pub use node::Node;
pub use relation::{AccessMethod, Persistence, RelationEntry, RelationKind};
pub use row::CatalogRow;
pub use server::{OrphanFile, PreparedTransaction, ReplicationSlot, Server, Startup, TypeResolver};
pub use source::{Catalog, Description, Descriptions, Entries, RelationFiles, WritePause};
pub use types::Oid;
pub use version::Version;
