//! Rows as Rust tuples.

use types::FromValue;

use crate::{Error, Row};

/// What a whole row can be read as: a tuple of up to twelve owned values, or a type of your own.
pub trait FromRow: Sized {
    /// Converts the row.
    fn from_row(row: &Row<'_>) -> Result<Self, Error>;
}

/// Implements the trait for the tuple of all these types, and then for each shorter one.
macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: for<'a> FromValue<'a>, $($rest: for<'a> FromValue<'a>),*> FromRow for ($first, $($rest),*) {
            fn from_row(row: &Row<'_>) -> Result<Self, Error> {
                row.require_columns([stringify!($first), $(stringify!($rest)),*].len())?;
                let column: &mut usize = &mut 0;
                Ok((take::<$first>(row, column)?, $(take::<$rest>(row, column)?),*))
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);

fn take<'a, T: FromValue<'a>>(row: &Row<'a>, column: &mut usize) -> Result<T, Error> {
    *column += 1;
    row.get(*column - 1)
}
