//! Finds the header, and with it the delimiter and the order of the columns.
//!
//! We know what the header should say, so there is no need to guess from the file's statistics:
//! each of the first lines is split by each usual delimiter, and the table's names decide.

use encoding_rs::UTF_8;
use types::Type;

use super::error::{HeaderProblem, LoadError, SyntaxProblem, excerpt};
use super::input::{Beyond, Input};
use super::options::{self, CsvOptions};
use super::record::{Dialect, Record, first_line, line_starts};

const LINES_SEARCHED: usize = 50;
const DELIMITERS: [u8; 4] = *b",;\t|";
const SIMILARITY_MIN: f64 = 0.6;
/// A longer name is like no column's, and comparing takes the product of their lengths.
const SIMILAR_BYTES_MAX: usize = 200;

/// A column of the table.
pub(super) struct Column {
    pub(super) name: String,
    folded_name: String,
    pub(super) column_type: Type,
}

impl Column {
    pub(super) fn new(name: &str, column_type: &Type) -> Self {
        Self {
            name: name.to_owned(),
            folded_name: fold_name(name),
            column_type: column_type.clone(),
        }
    }
}

/// A line that may be the header.
pub(super) struct Header {
    pub(super) line: u64,
    pub(super) dialect: Dialect,
    pub(super) record: Record,
    pub(super) names: Vec<String>,
    /// For each field, the table's column that it names.
    pub(super) targets: Vec<Option<usize>>,
}

impl Header {
    /// Finds the header in the input's first window, and checks it against the table.
    pub(super) fn find(
        input: &Input,
        columns: &[Column],
        options: &CsvOptions,
    ) -> Result<Self, LoadError> {
        let text: &str = input.window();
        if text.trim().is_empty() && input.beyond() == Beyond::Nothing {
            return Err(LoadError::Empty);
        }
        let chosen: Option<u8> = options.delimiter.or_else(|| declared_delimiter(text));
        let delimiters: &[u8] = if chosen.is_some() {
            chosen.as_slice()
        } else {
            &DELIMITERS
        };
        let numbered = (1..).zip(line_starts(text));
        let lines: Vec<(u64, usize)> = match options.header_line {
            Some(wanted) => numbered.filter(|(line, _)| *line == wanted.get()).collect(),
            None => numbered.take(LINES_SEARCHED).collect(),
        };

        let mut best: Option<Self> = None;
        for &(line, start) in &lines {
            for &delimiter in delimiters {
                let candidate: Option<Self> = Self::read(input, line, start, delimiter, columns);
                if candidate.as_ref().map_or(0, Self::score) > best.as_ref().map_or(0, Self::score)
                {
                    best = candidate;
                }
            }
            // A title may mention a column or two. A line with most of them is the header, even
            // if it has a mistake and a later line has none.
            if best
                .as_ref()
                .is_some_and(|best| 2 * best.score() > columns.len())
            {
                break;
            }
        }
        let header: Self = best.ok_or_else(|| not_found(input, &lines, columns))?;
        let line: u64 = header.line;
        (header.check(columns, options)).map_err(|problem| LoadError::Header { line, problem })?;
        Ok(header)
    }

    fn read(
        input: &Input,
        line: u64,
        start: usize,
        delimiter: u8,
        columns: &[Column],
    ) -> Option<Self> {
        let split = |is_padded: bool| {
            let dialect: Dialect = Dialect {
                delimiter,
                is_padded,
            };
            let (text, mut record): (&str, Record) = (input.window(), Record::default());
            let is_final: bool = input.beyond() == Beyond::Nothing;
            record
                .split(text, start, is_final, dialect)
                .ok()?
                .then_some(())?;
            let names: Vec<String> = record
                .fields
                .iter()
                .map(|field| field.value(text).into())
                .collect();
            let targets: Vec<Option<usize>> =
                names.iter().map(|name| target(name, columns)).collect();
            Some(Self {
                line,
                dialect,
                record,
                names,
                targets,
            })
        };
        // `id, name` says that a space after a delimiter is not part of the text that follows.
        let plain: Self = split(false)?;
        let is_padded: bool = plain.names.len() > 1
            && (plain.names.iter().zip(&plain.record.fields).skip(1)).all(|(name, field)| {
                !field.is_quoted && name.starts_with(' ') && !is_exact(name, columns)
            });
        if is_padded { split(true) } else { Some(plain) }
    }

    /// How many of the table's columns it names.
    fn score(&self) -> usize {
        let mut named: Vec<usize> = self.targets.iter().flatten().copied().collect();
        named.sort_unstable();
        named.dedup();
        named.len()
    }

    /// The field that holds a column of the table.
    pub(super) fn source_of(&self, column: usize) -> Option<usize> {
        self.targets
            .iter()
            .position(|target| *target == Some(column))
    }

    /// Whether `scan` could have printed this header.
    pub(super) fn is_as_scanned(&self, input: &Input, columns: &[Column]) -> bool {
        self.line == 1
            && self.dialect
                == Dialect {
                    delimiter: b',',
                    is_padded: false,
                }
            && input.encoding() == UTF_8
            && !input.has_byte_order_mark()
            && input.window()[self.record.range.end..].starts_with('\n')
            && self.names.iter().all(|name| is_exact(name, columns))
    }

    fn check(&self, columns: &[Column], options: &CsvOptions) -> Result<(), HeaderProblem> {
        let missing: Vec<&str> = (columns.iter().enumerate())
            .filter(|(index, _)| self.source_of(*index).is_none())
            .map(|(_, column)| column.name.as_str())
            .collect();
        for (field, (name, target)) in self.names.iter().zip(&self.targets).enumerate() {
            match *target {
                Some(column) if self.source_of(column) != Some(field) => {
                    let name: String = columns[column].name.clone();
                    return Err(HeaderProblem::Repeated { name });
                }
                None if !name.trim().is_empty() && !options.ignore_extra_columns => {
                    let (name, suggestion): (String, String) =
                        (excerpt(name), suggest(name, &missing));
                    return Err(HeaderProblem::Unknown { name, suggestion });
                }
                _ => {}
            }
        }
        let names: String = match missing[..] {
            [_, ..] if options.allow_missing_columns => return Ok(()),
            [] => return Ok(()),
            [name] => format!("column {name}"),
            _ => format!("columns {}", missing.join(", ")),
        };
        Err(HeaderProblem::Missing { names })
    }
}

/// Reads the `sep=;` with which a first line tells Excel the delimiter.
fn declared_delimiter(text: &str) -> Option<u8> {
    let (key, value) = first_line(text).trim_matches('"').split_once('=')?;
    key.eq_ignore_ascii_case("sep")
        .then(|| options::parse_delimiter(value))?
}

fn is_exact(name: &str, columns: &[Column]) -> bool {
    columns.iter().any(|column| column.name == name)
}

/// The column of exactly this name, else the only one that differs just in case and word breaks.
fn target(name: &str, columns: &[Column]) -> Option<usize> {
    let exactly = |name: &str| columns.iter().position(|column| column.name == name);
    exactly(name).or_else(|| exactly(name.trim())).or_else(|| {
        let wanted: String = fold_name(name);
        let mut alike = (0..columns.len()).filter(|&index| columns[index].folded_name == wanted);
        alike
            .next()
            .filter(|_| !wanted.is_empty() && alike.next().is_none())
    })
}

/// `Paid At`, `paid-at`, `paidAt` and `paid_at` all fold to `paidat`.
fn fold_name(name: &str) -> String {
    let is_break =
        |letter: &char| letter.is_whitespace() || matches!(letter, '_' | '-' | '\u{feff}');
    (name.chars().filter(|letter| !is_break(letter)))
        .flat_map(char::to_lowercase)
        .collect()
}

/// What to say of an unknown name, given the columns that the header has not named.
fn suggest(name: &str, missing: &[&str]) -> String {
    let wanted: String = fold_name(name);
    let similarity = |known: &str| match wanted.len() {
        ..=SIMILAR_BYTES_MAX => strsim::normalized_damerau_levenshtein(&wanted, &fold_name(known)),
        _ => 0.0,
    };
    match (missing.iter()).max_by(|left, right| similarity(left).total_cmp(&similarity(right))) {
        Some(closest) if similarity(closest) >= SIMILARITY_MIN => {
            format!(" (did you mean {closest}?)")
        }
        Some(_) => format!(" (the header lacks {})", missing.join(", ")),
        None => String::new(),
    }
}

/// The likeliest reason why none of `lines` names a column.
fn not_found(input: &Input, lines: &[(u64, usize)], columns: &[Column]) -> LoadError {
    let text: &str = input.window();
    let mut contents = lines
        .iter()
        .map(|&(line, start)| (line, start, first_line(&text[start..])));
    if let Some((line, ..)) = (contents.clone()).find(|(.., content)| content.contains('\0')) {
        let problem: SyntaxProblem = SyntaxProblem::Binary;
        return LoadError::Syntax {
            line,
            column: None,
            problem,
        };
    }
    if input.beyond() == Beyond::BadBytes && line_starts(text).count() <= LINES_SEARCHED {
        return input.bad_bytes(0, 1, None);
    }
    let is_unfinished = |start: usize| {
        let dialect: Dialect = Dialect {
            delimiter: b',',
            is_padded: false,
        };
        let is_final: bool = input.beyond() != Beyond::MoreText;
        matches!(
            Record::default().split(text, start, is_final, dialect),
            Ok(false)
        )
    };
    let (line, problem): (u64, HeaderProblem) =
        match contents.find(|(.., content)| !content.trim().is_empty()) {
            Some((line, start, content)) if is_unfinished(start) => {
                (line, HeaderProblem::Unfinished(excerpt(content)))
            }
            Some((line, _, content)) => {
                let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
                let (found, columns): (String, String) = (excerpt(content), names.join(", "));
                (line, HeaderProblem::NotFound { found, columns })
            }
            None => (
                lines.first().map_or(1, |(line, _)| *line),
                HeaderProblem::Blank,
            ),
        };
    LoadError::Header { line, problem }
}
