//! Keys: taking them from arrays, ordering them, and laying them out at the start of a tuple.
//!
//! ```text
//! | header | column number, if there are several | element, or a placeholder's category |
//! ```

use std::cmp::Ordering;

use access_common::write::{IndexValues, form_index_tuple};
use access_common::{Error, Fields, IndexTuple};
use storage_page::{PageError, TupleId};
use types::{Layout, MalformedValue, Type, Varlena, array_elements};

use super::tuple::{BAD_KEY, TUPLE_BYTES_MAX, field};
use crate::entry::COLUMN_NUMBER;

/// More than a tuple's header, column number and padding add to an element.
const OVERHEAD_BYTES_MAX: usize = 32;

/// Where the columns start in a tuple with a NULL.
const PLACEHOLDER_OFFSET: usize = 16;

/// What a key stands for, in the order of the index and with the numbers of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Category {
    Element = 0,
    NullElement = 1,
    EmptyArray = 2,
    NullArray = 3,
}

impl Category {
    pub const ALL: [Self; 4] = [
        Self::Element,
        Self::NullElement,
        Self::EmptyArray,
        Self::NullArray,
    ];
}

/// What the key tree sorts by.
#[derive(Clone, Copy, Debug)]
pub(super) struct Key<'a> {
    /// Counted from 0.
    pub column: u16,
    pub category: Category,
    /// Empty for a placeholder.
    pub datum: &'a [u8],
}

impl<'a> Key<'a> {
    #[inline]
    fn placeholder(column: u16, category: Category) -> Self {
        Self {
            column,
            category,
            datum: &[],
        }
    }

    #[inline]
    fn of_element(column: u16, element: Option<&'a [u8]>) -> Self {
        match element {
            Some(datum) => Self {
                column,
                category: Category::Element,
                datum,
            },
            None => Self::placeholder(column, Category::NullElement),
        }
    }
}

/// Why a row's keys cannot be indexed, from code that does not know the row.
#[derive(Debug)]
pub(super) enum Refusal {
    Malformed(MalformedValue),
    Other(Box<Error>),
}

impl Refusal {
    #[cold]
    pub fn of_row(self, row: TupleId) -> Error {
        match self {
            Self::Malformed(cause) => Error::MalformedKey { row, cause },
            Self::Other(error) => *error,
        }
    }
}

impl From<MalformedValue> for Refusal {
    #[cold]
    fn from(cause: MalformedValue) -> Self {
        Self::Malformed(cause)
    }
}

impl From<Error> for Refusal {
    #[cold]
    fn from(error: Error) -> Self {
        Self::Other(Box::new(error))
    }
}

#[derive(Debug)]
struct Column {
    element_type: Type,
    layout: Layout,
    /// Whether its elements are integers underneath: any bytes are valid, and equal only to themselves.
    is_integral: bool,
}

/// The types of an index's keys, by column.
#[derive(Debug)]
pub(super) struct KeyTypes {
    columns: Vec<Column>,
}

impl KeyTypes {
    pub fn new(element_types: Vec<Type>) -> Self {
        let describe = |element_type: Type| Column {
            layout: element_type.layout(),
            is_integral: matches!(
                element_type,
                Type::Int2
                    | Type::Int4
                    | Type::Int8
                    | Type::Date
                    | Type::Timestamp
                    | Type::TimestampTz
            ),
            element_type,
        };
        Self {
            columns: element_types.into_iter().map(describe).collect(),
        }
    }

    #[inline]
    fn column_of(&self, key: Key<'_>) -> &Column {
        &self.columns[usize::from(key.column)]
    }

    /// Shows the keys of a row's arrays to `visit`, repeats included.
    #[inline]
    pub fn extract<'a>(
        &self,
        values: &IndexValues<'a>,
        mut visit: impl FnMut(Key<'a>) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        for (number, (column, array)) in (0..).zip(self.columns.iter().zip(values)) {
            let mut placeholder: Option<Category> = Some(Category::NullArray);
            if let Some(array) = array {
                placeholder = Some(Category::EmptyArray);
                for element in array_elements(array, column.layout)? {
                    visit(Key::of_element(number, element?))?;
                    placeholder = None;
                }
            }
            if let Some(category) = placeholder {
                visit(Key::placeholder(number, category))?;
            }
        }
        Ok(())
    }

    /// Fails unless `key` fits a tuple and can be compared.
    pub fn check(&self, key: Key<'_>) -> Result<(), Refusal> {
        if key.datum.len() + OVERHEAD_BYTES_MAX > TUPLE_BYTES_MAX {
            self.start_tuple(key, &mut Vec::new())?;
        }
        self.compare(key, key)?;
        Ok(())
    }

    #[inline]
    pub fn compare(&self, left: Key<'_>, right: Key<'_>) -> Result<Ordering, MalformedValue> {
        match (left.column, left.category).cmp(&(right.column, right.category)) {
            Ordering::Equal if left.category == Category::Element => {
                (self.column_of(left).element_type).compare(left.datum, right.datum)
            }
            order => Ok(order),
        }
    }

    /// The same for keys that have passed [`Self::check`].
    #[inline]
    pub fn order(&self, left: Key<'_>, right: Key<'_>) -> Ordering {
        self.compare(left, right).unwrap_or(Ordering::Equal)
    }

    /// The element's bytes as a number, if that says all there is to say about it.
    #[inline]
    pub fn as_integer(&self, key: Key<'_>) -> Option<u64> {
        match *key.datum {
            _ if !self.column_of(key).is_integral => None,
            [a, b] => Some(u16::from_le_bytes([a, b]).into()),
            [a, b, c, d] => Some(u32::from_le_bytes([a, b, c, d]).into()),
            _ => key.datum.first_chunk().copied().map(u64::from_le_bytes),
        }
    }

    /// A number that is the same for equal keys. It fails where [`Self::check`] does.
    pub fn hash(&self, key: Key<'_>) -> Result<u32, Refusal> {
        self.check(key)?;
        Ok(match key.category {
            Category::Element => self
                .column_of(key)
                .element_type
                .hash(key.datum)?
                .unwrap_or(0),
            _ => 0,
        })
    }

    /// A number that is smaller only for a smaller key, of those that have passed [`Self::check`].
    pub fn sort_prefix(&self, key: Key<'_>) -> u64 {
        let within_column: u64 = match key.category {
            Category::Element => {
                (self.column_of(key).element_type.sort_prefix(key.datum)).unwrap_or(0)
            }
            _ => u64::MAX,
        };
        let column_bits: u32 = self.columns.len().next_power_of_two().ilog2();
        ((u128::from(key.column) << 64 | u128::from(within_column)) >> column_bits) as u64
    }

    /// The key in a tuple from disk.
    #[inline]
    pub fn read<'a>(&self, tuple: &'a [u8]) -> Result<Key<'a>, PageError> {
        let mut fields: Fields<'a> = IndexTuple::new(tuple).ok_or(BAD_KEY)?.fields();
        let (mut number, mut category_offset): (u16, usize) = (0, PLACEHOLDER_OFFSET);
        if self.columns.len() > 1 {
            let Some(Varlena::Plain(&[low, high])) = fields.next_field(COLUMN_NUMBER)? else {
                return Err(BAD_KEY);
            };
            number = u16::from_le_bytes([low, high]).wrapping_sub(1);
            category_offset += size_of::<u16>();
        }
        let column: &Column = self.columns.get(usize::from(number)).ok_or(BAD_KEY)?;
        match fields.next_field(column.layout)? {
            Some(Varlena::Plain(datum)) => Ok(Key::of_element(number, Some(datum))),
            Some(_) => Err(BAD_KEY),
            None => match tuple.get(category_offset) {
                Some(&code @ 1..=3) => {
                    Ok(Key::placeholder(number, Category::ALL[usize::from(code)]))
                }
                _ => Err(BAD_KEY),
            },
        }
    }

    /// Replaces `out` with a tuple as far as the end of its key. It still has to be ended.
    #[inline]
    pub fn start_tuple(&self, key: Key<'_>, out: &mut Vec<u8>) -> Result<(), Error> {
        let is_element: bool = key.category == Category::Element;
        let number: [u8; 2] = (key.column + 1).to_le_bytes();
        let layouts: [Layout; 2] = [COLUMN_NUMBER, self.column_of(key).layout];
        let values: [Option<&[u8]>; 2] = [Some(&number), is_element.then_some(key.datum)];
        let first: usize = usize::from(self.columns.len() == 1);
        let layouts = layouts[first..].iter().copied();
        form_index_tuple(layouts, &values[first..], field(0, 0), TUPLE_BYTES_MAX, out)?;
        if !is_element {
            let offset: usize = PLACEHOLDER_OFFSET + if first == 0 { number.len() } else { 0 };
            out.resize(out.len().max(offset + 2), 0);
            out[offset] = key.category as u8;
        }
        Ok(())
    }
}
