//! Bloom indexes in the format of PostgreSQL's `bloom` extension: search and statistics.

mod page;
mod search;
mod signature;
mod statistics;

pub use search::BloomIndex;
pub use statistics::{BloomStatistics, index_statistics};
