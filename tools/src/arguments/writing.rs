//! The arguments of the commands that change a Millrace database.

use std::str::FromStr;

use clap::{Args, Subcommand, ValueEnum, value_parser};
use engine::Condition;

use crate::load::LoadArguments;

#[derive(Debug, Subcommand)]
pub enum WritingCommand {
    /// Create a table in a Millrace database
    CreateTable(CreateTableArguments),
    /// Add the rows of a CSV file to a table: all of them, or none
    Load(LoadArguments),
    /// Build a B-tree, hash, bloom or GIN index
    CreateIndex(CreateIndexArguments),
    /// Give columns new values in some rows
    // `--set` means something else here. An argument with its ID keeps the common one out.
    #[command(arg = clap::Arg::new("set").long("backup-set").hide(true))]
    Update {
        #[command(flatten)]
        rows: ChosenRows,
        /// A new value, with or without single quotes; a bare null is NULL
        #[arg(long = "set", value_name = "COL=VALUE", required = true, num_args = 1..)]
        assignments: Vec<Assignment>,
    },
    /// Delete some rows
    Delete(ChosenRows),
    /// Add, drop or rename a column, or rename a table or an index; no row is rewritten
    Alter {
        /// The table or index, named as in SQL
        #[arg(value_name = "REL")]
        relation: String,
        #[command(flatten)]
        change: Alteration,
    },
    /// Remove an index, or a table with its indexes
    Drop {
        /// The table or index, named as in SQL
        #[arg(value_name = "REL")]
        relation: String,
    },
    /// Remove dead rows and their index entries, so that their space is used again
    Vacuum(VacuumArguments),
}

#[derive(Debug, Args)]
pub struct CreateTableArguments {
    /// The table, named as in SQL
    pub name: String,
    /// Its columns, such as 'id int8 primary key identity, name text not null, stock int4 default 0'
    pub columns: String,
    /// How full inserts make a page, in percent; the rest is kept for updates
    #[arg(long, value_name = "N", default_value = "100", value_parser = value_parser!(u8).range(10..=100))]
    pub fillfactor: u8,
}

#[derive(Debug, Args)]
#[group(required = true, multiple = false)]
pub struct Alteration {
    /// A new column, such as 'stock int4 not null default 0'
    #[arg(long, value_name = "COLUMN")]
    pub add_column: Option<String>,
    /// A column to drop, with the indexes on it
    #[arg(long, value_name = "COL")]
    pub drop_column: Option<String>,
    /// A column, and its new name
    #[arg(long, value_names = ["COL", "NAME"], num_args = 2, action = clap::ArgAction::Set)]
    pub rename_column: Vec<String>,
    /// The relation's new name
    #[arg(long, value_name = "NAME")]
    pub rename_to: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Method {
    Btree,
    Hash,
    Bloom,
    Gin,
}

#[derive(Debug, Args)]
pub struct CreateIndexArguments {
    /// The index, named as in SQL
    pub name: String,
    /// The table to index
    #[arg(long, value_name = "TABLE")]
    pub on: String,
    /// The kind of index
    #[arg(
        long,
        value_name = "METHOD",
        default_value = "btree",
        ignore_case = true
    )]
    pub using: Method,
    /// The columns to index; in a B-tree, desc may follow one
    #[arg(long, value_name = "A,B", required = true)]
    pub columns: Vec<String>,
    /// For a B-tree: refuse two rows with the same key
    #[arg(long)]
    pub unique: bool,
    /// For bloom: the length of each row's signature [default: 80]
    #[arg(long, value_name = "BITS")]
    pub length: Option<u16>,
    /// For bloom: the bits that a value of each column sets [default: 2]
    #[arg(long, value_name = "N,N", value_delimiter = ',')]
    pub bits: Vec<u16>,
}

#[derive(Debug, Args)]
pub struct ChosenRows {
    /// The table, named as in SQL
    pub table: String,
    /// A condition that rows must meet, as for scan
    #[arg(long = "where", value_name = "COND", required_unless_present = "all")]
    pub conditions: Vec<Condition>,
    /// Take every row
    #[arg(long, conflicts_with = "conditions")]
    pub all: bool,
    /// Find the rows through this index
    #[arg(long, value_name = "NAME")]
    pub index: Option<String>,
}

#[derive(Debug, Args)]
pub struct VacuumArguments {
    /// The table [default: all of them]
    pub table: Option<String>,
    /// Read every page, even those that the visibility map calls frozen
    #[arg(long)]
    pub freeze: bool,
    /// Write the table and its indexes afresh, which gives all spare space back
    #[arg(long)]
    pub full: bool,
}

/// `COL=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub column: String,
    /// `None` for NULL.
    pub value: Option<String>,
}

impl FromStr for Assignment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        let mut is_quoted: bool = false;
        let (column, value) = text
            .split_once(|character: char| {
                is_quoted ^= character == '"';
                character == '=' && !is_quoted
            })
            .ok_or("expected COL=VALUE")?;
        let value: &str = value.trim();
        let value: Option<String> = match value.strip_prefix('\'') {
            None if value.is_empty() => {
                return Err("the value is missing; write '' for empty text, or null");
            }
            None => (!value.eq_ignore_ascii_case("null")).then(|| value.to_owned()),
            Some(quoted) => Some(
                (quoted.strip_suffix('\''))
                    .filter(|inner| !inner.replace("''", "").contains('\''))
                    .ok_or("a quoted value must end the argument, and double any quote inside it")?
                    .replace("''", "'"),
            ),
        };
        let column: String = column.trim().to_owned();
        Ok(Self { column, value })
    }
}
