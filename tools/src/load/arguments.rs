//! The arguments of `load`. Each flag settles something that a file may leave open.

use std::num::NonZeroU64;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use formats::{CsvOptions, DateOrder, DecimalMark, EmptyRows, Encoding};

use crate::values;

#[derive(Debug, Args)]
pub struct LoadArguments {
    /// The table, named as in SQL
    pub table: String,
    /// A CSV file with a header, or - for standard input
    pub file: PathBuf,
    /// What separates fields: a character, or tab [default: whichever of , ; tab | the header uses]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    pub delimiter: Option<u8>,
    /// The encoding of a file without a byte-order mark, such as windows-1252 or utf-16le
    #[arg(long, value_name = "NAME", default_value = "utf-8", value_parser = encoding)]
    pub encoding: &'static Encoding,
    /// The line that names the columns [default: found among the first 50]
    #[arg(long, value_name = "N")]
    pub header_line: Option<NonZeroU64>,
    /// Leave out the file's columns that the table does not have
    #[arg(long)]
    pub ignore_extra_columns: bool,
    /// Store defaults, or else NULL, in the table's columns that the file does not have
    #[arg(long)]
    pub allow_missing_columns: bool,
    /// A value that means NULL, as an empty field does; may be repeated, and '' adds quoted empty text
    #[arg(long = "null", value_name = "TEXT", allow_hyphen_values = true)]
    pub null_markers: Vec<String>,
    /// What a row of empty fields is [default: null in a file as scan prints it, else skip]
    #[arg(long, value_name = "ACTION", value_parser = empty_rows())]
    pub empty_rows: Option<EmptyRows>,
    /// Numbers are written like 1.234,5
    #[arg(long, conflicts_with = "decimal_point")]
    pub decimal_comma: bool,
    /// Numbers are written like 1,234.5
    #[arg(long)]
    pub decimal_point: bool,
    /// The order of day, month and year in dates such as 01/02/2024
    #[arg(long, value_name = "ORDER", ignore_case = true, value_parser = date_order())]
    pub date_order: Option<DateOrder>,
    /// Two-digit years mean the hundred years from this one on
    #[arg(long, value_name = "YEAR", value_parser = value_parser!(u32).range(1000..=9900))]
    pub first_year: Option<u32>,
    /// The longest row, which bounds the memory that an unclosed quote can take
    #[arg(long, value_name = "SIZE", default_value = "256MB", value_parser = values::size)]
    pub row_limit: NonZeroU64,
}

impl LoadArguments {
    pub fn options(&self) -> CsvOptions {
        let mut options = CsvOptions::default();
        options.delimiter = self.delimiter;
        options.encoding = self.encoding;
        options.header_line = self.header_line;
        options.ignore_extra_columns = self.ignore_extra_columns;
        options.allow_missing_columns = self.allow_missing_columns;
        options.null_markers = self.null_markers.clone();
        options.empty_rows = self.empty_rows;
        options.decimal_mark = (self.decimal_point.then_some(DecimalMark::Point))
            .or(self.decimal_comma.then_some(DecimalMark::Comma));
        options.date_order = self.date_order;
        options.first_year = self.first_year;
        options.row_limit = self.row_limit;
        options
    }
}

fn empty_rows() -> impl TypedValueParser<Value = EmptyRows> {
    PossibleValuesParser::new(["null", "skip"]).map(|name| {
        if name == "null" {
            EmptyRows::Null
        } else {
            EmptyRows::Skip
        }
    })
}

fn date_order() -> impl TypedValueParser<Value = DateOrder> {
    PossibleValuesParser::new(["dmy", "mdy", "ymd"]).try_map(|name| {
        let is_named = |order: &DateOrder| order.name().eq_ignore_ascii_case(&name);
        (DateOrder::ALL.iter().copied().find(is_named)).ok_or("unknown order")
    })
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    formats::parse_delimiter(text)
        .ok_or("expected tab, or one ASCII character that is not a quote or a line end")
}

fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("expected a name such as utf-8, utf-16le, windows-1252, macintosh or shift_jis")
}
