//! Scan keys: conditions on single columns, which tables and indexes test alike.

use std::cmp::Ordering;

use types::{MalformedValue, Type, Value};

/// How a column must compare with a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Comparison {
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `=`
    Equal,
    /// `>=`
    GreaterOrEqual,
    /// `>`
    Greater,
    /// `!=`
    NotEqual,
}

impl Comparison {
    /// Whether a column that compares with the constant as `ordering` passes.
    #[inline]
    pub fn admits(self, ordering: Ordering) -> bool {
        match self {
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Equal => ordering.is_eq(),
            Self::GreaterOrEqual => ordering.is_ge(),
            Self::Greater => ordering.is_gt(),
            Self::NotEqual => ordering.is_ne(),
        }
    }

    /// Whether it depends on more than which values are equal.
    pub fn needs_order(self) -> bool {
        !matches!(self, Self::Equal | Self::NotEqual)
    }
}

/// A value of the column's own type, to test it against.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constant {
    /// Its type.
    pub value_type: Type,
    /// Its stored form.
    pub datum: Vec<u8>,
}

impl Constant {
    /// How a column's datum compares with this.
    #[inline]
    pub fn compared_with(&self, datum: &[u8]) -> Result<Ordering, MalformedValue> {
        self.value_type.compare(datum, &self.datum)
    }
}

/// What a column must satisfy. As in SQL, NULL satisfies nothing but [`Test::IsNull`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Test {
    /// It compares with the constant in this way.
    Compare(Comparison, Constant),
    /// `@>`: it is an array with every element of the constant.
    Contains(Constant),
    /// `&&`: it is an array with some element of the constant.
    Overlaps(Constant),
    /// It equals one of the constants, which are in order if their type has one.
    In(Vec<Constant>),
    /// The row passes one of these keys, whatever column this one is given. Only a table can test that.
    AnyOf(Vec<ScanKey>),
    /// It is NULL.
    IsNull,
    /// It is not.
    IsNotNull,
}

impl Test {
    /// Whether the test looks at more than the column's being NULL.
    #[inline]
    pub fn needs_datum(&self) -> bool {
        !matches!(self, Self::IsNull | Self::IsNotNull)
    }

    /// The constant that the column must equal, if this is such a test.
    pub fn required_value(&self) -> Option<&Constant> {
        match self {
            Self::Compare(Comparison::Equal, constant) => Some(constant),
            _ => None,
        }
    }

    /// Whether a column with this datum, or NULL, passes.
    #[inline]
    pub fn passes(&self, datum: Option<&[u8]>) -> Result<bool, MalformedValue> {
        let Some(datum) = datum else {
            return Ok(matches!(self, Self::IsNull));
        };
        match self {
            Self::Compare(comparison, constant) => {
                Ok(comparison.admits(constant.compared_with(datum)?))
            }
            Self::Contains(constant) | Self::Overlaps(constant) => {
                self.passes_array(constant, datum)
            }
            Self::In(constants) => is_among(constants, datum),
            Self::AnyOf(_) => unreachable!("alternatives are about a whole row"),
            Self::IsNull => Ok(false),
            Self::IsNotNull => Ok(true),
        }
    }

    fn passes_array(&self, constant: &Constant, datum: &[u8]) -> Result<bool, MalformedValue> {
        let decode = |datum| constant.value_type.decode(datum);
        match (self, decode(datum)?, decode(&constant.datum)?) {
            (Self::Contains(_), Value::Array(column), Value::Array(wanted)) => {
                column.contains(&wanted)
            }
            (_, Value::Array(column), Value::Array(wanted)) => column.overlaps(&wanted),
            _ => Ok(false),
        }
    }
}

fn is_among(constants: &[Constant], datum: &[u8]) -> Result<bool, MalformedValue> {
    if constants
        .first()
        .is_some_and(|it| it.value_type.has_order())
    {
        let place =
            constants.partition_point(|it| it.compared_with(datum).is_ok_and(Ordering::is_gt));
        return constants
            .get(place)
            .map_or(Ok(false), |it| Ok(it.compared_with(datum)?.is_eq()));
    }
    constants.iter().try_fold(false, |is_found, it| {
        Ok(is_found || it.compared_with(datum)?.is_eq())
    })
}

/// A test on one column of a table or index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScanKey {
    /// The column, counted from 0, dropped ones included.
    pub column: usize,
    /// What it must satisfy.
    pub test: Test,
}
