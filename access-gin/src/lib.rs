//! GIN indexes in PostgreSQL's format.

mod page;
mod statistics;

pub use statistics::{GinStatistics, index_statistics};
