//! B-tree indexes in PostgreSQL's format: search, statistics, building, insertion and vacuum.

mod ahead;
mod bounds;
mod fill;
mod page;
mod rebuild;
mod search;
mod statistics;
mod tuple;
mod write;

pub use rebuild::{BtreeShape, ChunkIndexForecast, forecast};
pub use search::{Btree, Order, Search};
pub use statistics::{BtreeStatistics, index_statistics, tuple_statistics};
pub use write::BtreeWriter;
