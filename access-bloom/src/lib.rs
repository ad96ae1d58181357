//! Bloom indexes in the format of PostgreSQL's `bloom` extension: search, statistics, building,
//! insertion and vacuum.

mod check;
mod page;
mod rebuild;
mod search;
mod signature;
mod statistics;
mod write;

pub use check::BloomCheck;
pub use rebuild::forecast;
pub use search::BloomIndex;
pub use statistics::{BloomStatistics, index_statistics};
pub use write::{BloomShape, BloomWriter, ShapeError};
