//! A table's columns, and the words that describe one: `int8 not null default '7'`. The catalog stores those too.

use catalog::Version;
use types::Type;

use crate::names;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Column {
    /// Empty once it has been dropped.
    pub name: String,
    pub value_type: Type,
    /// Its place in the table.
    pub position: usize,
    pub is_not_null: bool,
    pub is_identity: bool,
    /// The datum of a row that gives it none, or that is from before the column was added.
    pub default: Option<Vec<u8>>,
}

/// The index that a column's words ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyKind {
    Primary,
    Unique,
}

pub(crate) fn number_columns(
    columns: impl IntoIterator<Item = (impl Into<String>, Type)>,
) -> Vec<Column> {
    (columns
        .into_iter()
        .enumerate()
        .map(|(position, (name, value_type))| Column::new(name.into(), value_type, position)))
    .collect()
}

impl Column {
    pub fn new(name: String, value_type: Type, position: usize) -> Self {
        Self {
            name,
            value_type,
            position,
            is_not_null: false,
            is_identity: false,
            default: None,
        }
    }

    /// Just its name, type and place, as an index has them.
    pub fn bare(&self) -> Self {
        Self::new(self.name.clone(), self.value_type.clone(), self.position)
    }

    pub fn is_dropped(&self) -> bool {
        self.name.is_empty()
    }

    pub fn quoted(&self) -> String {
        Version::NEWEST.quote_identifier(&self.name)
    }

    /// Reads a name and its words.
    pub fn parse(text: &str, position: usize) -> Result<(Self, Option<KeyKind>), String> {
        let (name, words) = (names::take_identifier(text.trim(), char::is_whitespace)
            .filter(|(_, words)| !words.is_empty()))
        .ok_or_else(|| {
            format!(
                "expected a column's name and type, such as \"id int4\", but found {:?}",
                text.trim()
            )
        })?;
        names::check_new(&name)?;
        let quoted = Version::NEWEST.quote_identifier(&name);
        Self::from_words(name, words, position)
            .map_err(|problem| format!("column {quoted}: {problem}"))
    }

    pub fn from_words(
        name: String,
        text: &str,
        position: usize,
    ) -> Result<(Self, Option<KeyKind>), String> {
        const STARTS: [&str; 7] = [
            "not",
            "null",
            "default",
            "primary",
            "unique",
            "identity",
            "generated",
        ];
        let mut is_quoted = false;
        let pieces = text.split(|character: char| {
            is_quoted ^= character == '\'';
            character.is_whitespace() && !is_quoted
        });
        let fold = |word: &str| {
            if word.starts_with('\'') {
                word.to_owned()
            } else {
                word.to_ascii_lowercase()
            }
        };
        let words: Vec<_> = pieces.filter(|word| !word.is_empty()).map(fold).collect();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let (type_words, mut rest) = words.split_at(
            words
                .iter()
                .position(|it| STARTS.contains(it))
                .unwrap_or(words.len()),
        );
        let value_type = type_words
            .join(" ")
            .parse()
            .map_err(|error| format!("{error}"))?;
        let (mut column, mut key) = (Self::new(name, value_type, position), None);
        while !rest.is_empty() {
            rest = match rest {
                ["not", "null", rest @ ..] => {
                    column.is_not_null = true;
                    rest
                }
                ["primary", "key", rest @ ..] => {
                    key = Some(KeyKind::Primary);
                    rest
                }
                ["unique", rest @ ..] => {
                    key.get_or_insert(KeyKind::Unique);
                    rest
                }
                ["identity", rest @ ..]
                | ["generated", "by", "default", "as", "identity", rest @ ..] => {
                    (column.is_identity, column.is_not_null) = (true, true);
                    rest
                }
                ["null", rest @ ..] | ["default", "null", rest @ ..] => rest,
                ["default", value, rest @ ..] => {
                    column.default = Some(
                        column
                            .value_type
                            .parse(constant(value)?.as_bytes())
                            .map_err(|it| it.to_string())?,
                    );
                    rest
                }
                _ => {
                    return Err(format!(
                        "expected not null, default VALUE, primary key, unique or identity, but found {:?}",
                        rest.join(" ")
                    ));
                }
            };
        }
        if column.is_identity
            && (column.default.is_some()
                || !matches!(column.value_type, Type::Int2 | Type::Int4 | Type::Int8))
        {
            return Err("an identity column is an integer without a default".to_owned());
        }
        Ok((column, key))
    }

    /// What [`Self::from_words`] reads back.
    pub fn words(&self) -> String {
        let mut words = self.value_type.to_string();
        words += if self.is_identity {
            " identity"
        } else if self.is_not_null {
            " not null"
        } else {
            ""
        };
        if let Some(datum) = &self.default {
            let mut text = Vec::new();
            self.value_type
                .write_text(datum, &mut text)
                .expect("it was parsed here");
            words += &format!(
                " default '{}'",
                String::from_utf8_lossy(&text).replace('\'', "''")
            );
        }
        words
    }
}

/// A default's text. Any other bare word would be a function to SQL.
fn constant(word: &str) -> Result<String, String> {
    match word.strip_prefix('\'').and_then(|it| it.strip_suffix('\'')) {
        Some(inner) if !inner.replace("''", "").contains('\'') => Ok(inner.replace("''", "'")),
        None if matches!(word, "true" | "false") || word.parse::<f64>().is_ok() => {
            Ok(word.to_owned())
        }
        _ => Err(format!(
            "a default is a number, true, false or a constant in single quotes, and {word:?} is none of them"
        )),
    }
}
