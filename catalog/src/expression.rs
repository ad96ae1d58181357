//! The expressions and predicates of indexes, in a form that can be evaluated.

use std::borrow::Cow;
use std::sync::Arc;

use ::collation::Case;
use access_common::Comparison;
use types::{Type, Value, Varlena};

use crate::Collation;

const MICROSECONDS_PER_DAY: i64 = 86_400_000_000;

/// An expression on one row.
#[derive(Clone, Debug)]
pub enum Expression {
    /// The column at this position, counted from 0.
    Column(usize),
    /// A datum, or NULL.
    Constant(Option<Vec<u8>>),
    /// `AND`.
    All(Vec<Self>),
    /// `OR`.
    Any(Vec<Self>),
    /// `IS NULL`.
    IsNull(Box<Self>),
    /// `COALESCE`.
    Coalesce(Vec<Self>),
    /// A function that gives NULL if any argument is.
    Call(Function, Vec<Self>),
}

/// What an [`Expression`] can call.
#[derive(Clone, Debug)]
pub enum Function {
    /// `NOT`.
    Not,
    /// A comparison in the order of this type.
    Compare(Comparison, Type),
    /// Arithmetic on one or two integers of any width, whose result has this many bytes.
    Integer(fn(i64, i64) -> Option<i64>, usize),
    /// A cast from one type to another by way of its text.
    Cast(Type, Type),
    /// The cast from `timestamp` to `date`.
    Date,
    /// The cast from `character(n)` to `text`.
    TrimPadding,
    /// `lower` or `upper`.
    ChangeCase(Case, Arc<Collation>),
    /// `||` on text.
    Concatenate,
    /// `->` on `jsonb` with each of these keys, and `->>` with the last.
    JsonText(Vec<Vec<u8>>),
}

/// A datum, or NULL.
pub type Datum<'a> = Option<Cow<'a, [u8]>>;

fn truth(value: bool) -> Datum<'static> {
    Some(Cow::Borrowed(if value { &[1] } else { &[0] }))
}

impl Expression {
    /// Its value for a row. `None` if that cannot be told, as when a column that it needs is not plain.
    pub fn evaluate<'a>(&'a self, row: &[Option<Varlena<'a>>]) -> Option<Datum<'a>> {
        match self {
            Self::Column(position) => match *row.get(*position)? {
                None => Some(None),
                Some(Varlena::Plain(datum)) => Some(Some(datum.into())),
                Some(_) => None,
            },
            Self::Constant(datum) => Some(datum.as_deref().map(Cow::Borrowed)),
            Self::All(parts) | Self::Any(parts) => {
                let deciding = matches!(self, Self::Any(_));
                let mut result = Some(truth(!deciding));
                for part in parts {
                    match part.evaluate(row) {
                        value if value == Some(truth(deciding)) => return value,
                        None => result = None,
                        Some(None) => result = result.and(Some(None)),
                        Some(Some(_)) => {}
                    }
                }
                result
            }
            Self::IsNull(inner) => Some(truth(match **inner {
                Self::Column(position) => row.get(position)?.is_none(),
                _ => inner.evaluate(row)?.is_none(),
            })),
            Self::Coalesce(parts) => (parts.iter().map(|part| part.evaluate(row)))
                .find(|value| *value != Some(None))
                .unwrap_or(Some(None)),
            Self::Call(function, arguments) => {
                let second = arguments
                    .get(1)
                    .map_or(Some(truth(false)), |it| it.evaluate(row))?;
                match (arguments.first()?.evaluate(row)?, second) {
                    (Some(first), Some(second)) => function.call(&first, &second),
                    _ => Some(None),
                }
            }
        }
    }

    /// Whether a row passes it as a predicate, if that can be told.
    pub fn holds(&self, row: &[Option<Varlena<'_>>]) -> Option<bool> {
        Some(self.evaluate(row)? == truth(true))
    }

    /// Shows `visit` the position of each column that it uses.
    pub fn for_each_column(&self, visit: &mut impl FnMut(usize)) {
        match self {
            Self::Column(position) => visit(*position),
            Self::Constant(_) => {}
            Self::IsNull(inner) => inner.for_each_column(visit),
            Self::All(parts) | Self::Any(parts) | Self::Coalesce(parts) | Self::Call(_, parts) => {
                parts.iter().for_each(|part| part.for_each_column(visit));
            }
        }
    }
}

impl Function {
    fn call(&self, first: &[u8], second: &[u8]) -> Option<Datum<'static>> {
        let datum = match self {
            Self::Not => return Some(truth(first == [0])),
            Self::Compare(comparison, order) => {
                return Some(truth(comparison.admits(order.compare(first, second).ok()?)));
            }
            Self::Integer(operation, width) => {
                operation(integer(first)?, integer(second).unwrap_or(0))?
                    .to_le_bytes()
                    .get(..*width)?
                    .to_vec()
            }
            Self::Cast(from, to) => {
                let mut text = Vec::new();
                from.write_text(first, &mut text).ok()?;
                if to.is_text() {
                    text
                } else {
                    to.parse(&text).ok()?
                }
            }
            Self::Date => match integer(first)? {
                i64::MIN => i32::MIN,
                i64::MAX => i32::MAX,
                microseconds => microseconds.div_euclid(MICROSECONDS_PER_DAY) as i32,
            }
            .to_le_bytes()
            .to_vec(),
            Self::TrimPadding => first[..first
                .iter()
                .rposition(|&byte| byte != b' ')
                .map_or(0, |last| last + 1)]
                .to_vec(),
            Self::ChangeCase(case, collation) => collation.change_case(first, *case)?,
            Self::Concatenate => [first, second].concat(),
            Self::JsonText(keys) => match Type::Jsonb.decode(first).ok()? {
                Value::Jsonb(document) => {
                    return Some(document.text_at(keys).ok()?.map(Cow::Owned));
                }
                _ => return None,
            },
        };
        Some(Some(datum.into()))
    }
}

fn integer(datum: &[u8]) -> Option<i64> {
    match *datum {
        [low, high] => Some(i16::from_le_bytes([low, high]).into()),
        [_, _, _, _] => Some(i32::from_le_bytes(datum.try_into().ok()?).into()),
        _ => Some(i64::from_le_bytes(datum.try_into().ok()?)),
    }
}
