//! Conditions on one column, and their text form.

use std::str::FromStr;

use access_common::Comparison;
use types::{Literal, ToValue};

/// Longer operators come before their prefixes.
const OPERATORS: [(&str, Operator); 9] = [
    ("!=", Operator::Compare(Comparison::NotEqual)),
    ("<>", Operator::Compare(Comparison::NotEqual)),
    ("<=", Operator::Compare(Comparison::LessOrEqual)),
    (">=", Operator::Compare(Comparison::GreaterOrEqual)),
    ("<", Operator::Compare(Comparison::Less)),
    (">", Operator::Compare(Comparison::Greater)),
    ("=", Operator::Compare(Comparison::Equal)),
    ("@>", Operator::Contains),
    ("&&", Operator::Overlaps),
];

/// What SQL builds operators from, leaving out the signs that can start a number.
const OPERATOR_CHARACTERS: [char; 7] = ['<', '>', '=', '@', '&', '!', '~'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Compare(Comparison),
    Contains,
    Overlaps,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Predicate {
    Value(Operator, Literal),
    In(Vec<Literal>),
    /// The condition has no column of its own.
    AnyOf(Vec<Condition>),
    IsNull,
    IsNotNull,
}

/// A test of one column against a value, which may be of any type that an insert [takes](ToValue).
///
/// ```
/// use query::{Comparison, Condition};
///
/// let (name, tag) = ("O'Hara", "x,admin");
/// Condition::equal("name", name);
/// Condition::compare("placed", Comparison::Less, "2020-01-01");
/// Condition::contains("tags", [tag]);
/// ```
///
/// A whole condition that a person has typed parses from `COLUMN OPERATOR VALUE`, with
/// `= != < <= > >= @> &&`, from `COLUMN in (A, B)`, or from `COLUMN is [not] null`. The value is in its type's usual text form, with or
/// without single quotes. Never format a value into such text: its quotes and commas would be obeyed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    pub(super) column: String,
    pub(super) predicate: Predicate,
}

impl Condition {
    /// The column equals `value`.
    pub fn equal(column: &str, value: impl ToValue) -> Self {
        Self::compare(column, Comparison::Equal, value)
    }

    /// The column compares with `value` in this way. A scan refuses NULL, which compares with nothing.
    pub fn compare(column: &str, comparison: Comparison, value: impl ToValue) -> Self {
        let operator = Operator::Compare(comparison);
        Self::new(column, Predicate::Value(operator, Literal::of(value)))
    }

    /// The column has a value, and that is not `value`.
    pub fn not_equal(column: &str, value: impl ToValue) -> Self {
        Self::compare(column, Comparison::NotEqual, value)
    }

    /// The column equals one of `values`.
    pub fn is_in(column: &str, values: impl IntoIterator<Item = impl ToValue>) -> Self {
        Self::new(
            column,
            Predicate::In(values.into_iter().map(Literal::of).collect()),
        )
    }

    /// This condition holds, or `other` does.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        let alternatives = |it: Self| {
            if let Predicate::AnyOf(all) = it.predicate {
                all
            } else {
                vec![it]
            }
        };
        let mut all = alternatives(self);
        all.extend(alternatives(other));
        Self::new("", Predicate::AnyOf(all))
    }

    /// Shows `visit` each of its values, in order.
    pub(super) fn for_each_value(&mut self, visit: &mut dyn FnMut(&mut Literal)) {
        match &mut self.predicate {
            Predicate::Value(_, value) => visit(value),
            Predicate::In(values) => values.iter_mut().for_each(visit),
            Predicate::AnyOf(all) => all.iter_mut().for_each(|it| it.for_each_value(visit)),
            Predicate::IsNull | Predicate::IsNotNull => {}
        }
    }

    /// The column is an array with every one of `elements`.
    pub fn contains(column: &str, elements: impl IntoIterator<Item = impl ToValue>) -> Self {
        let elements = Literal::list(elements);
        Self::new(column, Predicate::Value(Operator::Contains, elements))
    }

    /// The column is an array with at least one of `elements`.
    pub fn overlaps(column: &str, elements: impl IntoIterator<Item = impl ToValue>) -> Self {
        let elements = Literal::list(elements);
        Self::new(column, Predicate::Value(Operator::Overlaps, elements))
    }

    /// The column is NULL.
    pub fn is_null(column: &str) -> Self {
        Self::new(column, Predicate::IsNull)
    }

    /// The column is not NULL.
    pub fn is_not_null(column: &str) -> Self {
        Self::new(column, Predicate::IsNotNull)
    }

    fn new(column: &str, predicate: Predicate) -> Self {
        Self {
            column: column.to_owned(),
            predicate,
        }
    }
}

/// Text that is not a [`Condition`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConditionError(&'static str);

const BAD_SHAPE: ConditionError = ConditionError(
    "expected COLUMN OPERATOR VALUE with one of = != < <= > >= @> &&, COLUMN in (A, B), or COLUMN is [not] null",
);

impl FromStr for Condition {
    type Err = ConditionError;

    fn from_str(text: &str) -> Result<Self, ConditionError> {
        let (column, rest) = split_column(text.trim());
        if column.is_empty() {
            return Err(BAD_SHAPE);
        }
        let words: Vec<String> = rest
            .split_whitespace()
            .map(str::to_ascii_lowercase)
            .collect();
        if words == ["is", "null"] {
            return Ok(Self::is_null(column));
        }
        if words == ["is", "not", "null"] {
            return Ok(Self::is_not_null(column));
        }
        if let Some((word, list)) = rest.split_once('(')
            && word.trim().eq_ignore_ascii_case("in")
        {
            let mut is_quoted = false;
            let items = list.strip_suffix(')').ok_or(BAD_SHAPE)?.split(|character| {
                is_quoted ^= character == '\'';
                character == ',' && !is_quoted
            });
            return Ok(Self::is_in(
                column,
                items
                    .map(|it| parse_value(it.trim()))
                    .collect::<Result<Vec<_>, _>>()?,
            ));
        }
        let (operator, value) = OPERATORS
            .iter()
            .find_map(|&(symbol, operator)| {
                Some((operator, rest.trim_start().strip_prefix(symbol)?))
            })
            // Otherwise `<< 5` would be read as less than the text `< 5`.
            .filter(|(_, value)| !value.starts_with(OPERATOR_CHARACTERS))
            .ok_or(BAD_SHAPE)?;
        let value = Literal::of(parse_value(value.trim())?);
        Ok(Self::new(column, Predicate::Value(operator, value)))
    }
}

/// The column ends at the first space or operator outside double quotes.
fn split_column(text: &str) -> (&str, &str) {
    let mut is_quoted: bool = false;
    let end: Option<usize> = text.find(|character: char| {
        is_quoted ^= character == '"';
        !is_quoted && (character.is_whitespace() || OPERATOR_CHARACTERS.contains(&character))
    });
    text.split_at(end.unwrap_or(text.len()))
}

fn parse_value(text: &str) -> Result<String, ConditionError> {
    let Some(quoted) = text.strip_prefix('\'') else {
        return match text {
            "" => Err(ConditionError(
                "the value is missing; write '' for empty text",
            )),
            _ if text.eq_ignore_ascii_case("null") => Err(ConditionError(
                "nothing compares with NULL; write COLUMN is null, or 'null' for the word",
            )),
            _ if text.starts_with('"') && text.ends_with('"') => Err(ConditionError(
                "double quotes are for column names; put the value in single quotes",
            )),
            _ if looks_like_two_conditions(text) => Err(ConditionError(
                "give each condition separately, or put the value in single quotes",
            )),
            _ => Ok(text.to_owned()),
        };
    };
    match quoted.strip_suffix('\'') {
        Some(inner) if !inner.replace("''", "").contains('\'') => Ok(inner.replace("''", "'")),
        _ => Err(ConditionError(
            "a quoted value must end the condition, and double any quote inside it",
        )),
    }
}

/// `name = a and id > 5` would otherwise be a search for that whole text, and quietly find nothing.
fn looks_like_two_conditions(value: &str) -> bool {
    let value: String = value.to_ascii_lowercase();
    let is_condition = |rest: &str| rest.contains(['<', '>', '=', '&']) || rest.ends_with(" null");
    [" and ", " or "].iter().any(|word| {
        value
            .split_once(word)
            .is_some_and(|(_, rest)| is_condition(rest))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_parse_with_or_without_spaces_and_quotes() {
        let cases = [
            (
                "id>=-5",
                Condition::compare("id", Comparison::GreaterOrEqual, "-5"),
            ),
            (
                " \"a = b\" = 'it''s' ",
                Condition::compare("\"a = b\"", Comparison::Equal, "it's"),
            ),
            (
                "t = salt and pepper",
                Condition::compare("t", Comparison::Equal, "salt and pepper"),
            ),
            ("t = ''", Condition::compare("t", Comparison::Equal, "")),
            (
                "t = is null",
                Condition::compare("t", Comparison::Equal, "is null"),
            ),
            (
                "tags@>{1, 2}",
                Condition::new(
                    "tags",
                    Predicate::Value(Operator::Contains, Literal::of("{1, 2}")),
                ),
            ),
            ("t IS  NOT null", Condition::is_not_null("t")),
        ];
        for (text, expected) in cases {
            assert_eq!(text.parse(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        let texts = [
            "",
            "id",
            "= 5",
            "id =! 5",
            "id in 5",
            "id == 5",
            "id =",
            "t = NULL",
            "t = \"a\"",
            "t = 'a",
            "t = 'a' or t = 'b'",
            "t = a and id > 5",
        ];
        for text in texts {
            assert!(text.parse::<Condition>().is_err(), "{text}");
        }
    }
}
