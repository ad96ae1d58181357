//! Bloom indexes in the format of PostgreSQL's `bloom` extension: search, statistics, building,
//! insertion and vacuum.

mod page;
mod search;
mod signature;
mod statistics;
mod write;

pub use search::BloomIndex;
pub use statistics::{BloomStatistics, index_statistics};
pub use write::{BloomShape, BloomWriter, ShapeError};
