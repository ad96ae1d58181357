//! Rows in and out: CSV as people save it into a table, and a scan's rows as CSV, JSON, SQL and, with the
//! feature `arrow`, Arrow and Parquet.
//!
//! ```
//! use std::num::NonZeroUsize;
//!
//! use engine::{Database, Options, Query};
//! use formats::{CsvOptions, CsvReader};
//!
//! # let folder = tempfile::tempdir()?;
//! let database = Database::create(folder.path(), Options::default())?;
//! let transaction = database.begin_write()?;
//! let orders = transaction.create_table("orders", "id int4, price numeric")?;
//! let file = "Price;ID\r\n1.234,5;7\r\n".as_bytes();
//! let mut rows = CsvReader::open(file, orders.columns(), &CsvOptions::default())?;
//! formats::load(&orders, &mut rows, NonZeroUsize::MIN)?;
//! transaction.commit()?;
//!
//! let mut text = Vec::new();
//! formats::print_csv(&database.begin_read().scan("orders", &Query::new())?, &mut text)?;
//! assert_eq!(text, b"id,price\n7,1234.5\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "arrow")]
pub mod arrow;
mod dump;
mod load;
mod print;

pub use dump::{Dump, DumpOptions, Omission};
pub use encoding_rs::Encoding;
pub use load::{
    CsvOptions, CsvReader, DateOrder, DecimalMark, EmptyRows, HeaderProblem, LoadError,
    SyntaxProblem, ValueProblem, load, parse_delimiter,
};
pub use print::{PrintError, print_copy_text, print_csv, print_json};
