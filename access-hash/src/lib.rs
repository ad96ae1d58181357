//! Hash indexes in PostgreSQL's format: lookup, statistics, building, insertion and vacuum.

mod check;
mod lookup;
mod metadata;
mod page;
mod statistics;
mod write;

pub use check::check_page;
pub use lookup::{HashIndex, Lookup};
pub use statistics::{HashStatistics, index_statistics, tuple_statistics};
pub use write::{HashWriter, forecast};
