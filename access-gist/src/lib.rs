//! Statistics and checks of PostgreSQL's GiST indexes. Millrace cannot search them.

mod check;
mod page;
mod statistics;

pub use check::check_page;
pub use statistics::tuple_statistics;
