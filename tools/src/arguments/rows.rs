//! The arguments of the commands that get rows out.

use std::path::PathBuf;

use clap::Args;
use engine::{Condition, Share};

#[derive(Debug, Args)]
pub struct ScanArguments {
    /// The table, named as in SQL
    pub table: String,
    /// The columns to print; there are also ctid, xmin and xmax [default: all but generated ones]
    #[arg(long, value_name = "A,B")]
    pub columns: Vec<String>,
    /// A condition that rows must meet: COL OP VALUE with = != < <= > >= @> &&, COL in (A, B), COL is null or COL is not null
    #[arg(long = "where", value_name = "COND")]
    pub conditions: Vec<Condition>,
    /// Find the rows through this B-tree, hash, bloom or GIN index
    #[arg(long, value_name = "NAME")]
    pub index: Option<String>,
    /// Collect the index's matches first, and return them in file order
    #[arg(long, requires = "index", conflicts_with = "backward")]
    pub bitmap: bool,
    /// Read only this many blocks, chosen at random
    #[arg(long, value_name = "BLOCKS", conflicts_with_all = ["index", "backward"])]
    pub sample: Option<u32>,
    /// The seed that chooses the sample
    #[arg(long, value_name = "N", default_value = "0", requires = "sample")]
    pub seed: u64,
    /// Return the rows in reverse
    #[arg(long)]
    pub backward: bool,
    /// Stop after N rows
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,
    /// Print only the number of rows
    #[arg(long, conflicts_with = "sum")]
    pub count: bool,
    /// Print only the sum of a column
    #[arg(long, value_name = "COL")]
    pub sum: Option<String>,
    /// In place of the live rows, those that a committed DELETE removed and that are still in the files
    #[arg(long, conflicts_with_all = ["index", "sample", "backward"])]
    pub deleted: bool,
    #[command(flatten)]
    pub choice: RowChoice,
}

/// What `scan` and `export` share.
#[derive(Debug, Args)]
pub struct RowChoice {
    /// Columns to leave out
    #[arg(long, value_name = "A,B")]
    pub exclude: Vec<String>,
    /// In Parquet and Arrow, write these columns as text
    #[arg(long, value_name = "A,B")]
    pub as_text: Vec<String>,
    /// Carry on past damage: name each page and value that is lost, and exit with 3
    #[arg(long)]
    pub salvage: bool,
    /// Read only the K-th of N disjoint parts, from 1
    #[arg(long, value_name = "K/N")]
    pub part: Option<Share>,
}

#[derive(Debug, Args)]
pub struct DumpArguments {
    /// Tables of one database, named as in SQL [default: every user table]
    #[arg(value_name = "TABLE")]
    pub tables: Vec<String>,
    /// Print only the definitions
    #[arg(long)]
    pub schema_only: bool,
    /// Carry on past damage: name each page and value that is lost, and exit with 3
    #[arg(long)]
    pub salvage: bool,
}

#[derive(Debug, Args)]
pub struct ExportArguments {
    /// Tables of one database, named as in SQL [default: every user table]
    #[arg(value_name = "TABLE")]
    pub tables: Vec<String>,
    /// Where the folders go: DIR/SCHEMA.TABLE/*.parquet
    #[arg(long, value_name = "DIR")]
    pub to: PathBuf,
    #[command(flatten)]
    pub choice: RowChoice,
}
