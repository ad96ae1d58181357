//! Hash indexes in PostgreSQL's format: lookup and statistics.

mod lookup;
mod page;
mod statistics;

pub use lookup::{HashIndex, Lookup};
pub use statistics::{HashStatistics, index_statistics, tuple_statistics};
