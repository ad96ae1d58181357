//! Reading the C structures in a record's data.

use bytemuck::Pod;
use storage_page::{BlockNumber, ItemNumber, LogPosition, PageError};
use types::{MultiXactId, Oid, TransactionId};

pub(crate) const TOO_SHORT: PageError =
    PageError::Content("a WAL record is too short for its kind");

/// A cursor over a record's data. It pads before each field as a C compiler does, so a structure is read as the
/// tuple of its fields' types.
#[derive(Clone, Copy, Debug)]
pub struct Data<'a> {
    rest: &'a [u8],
    offset: usize,
}

/// A number, or a tuple of them, that [`Data`] can read.
pub trait Field: Sized {
    /// Takes it from the front of `data`.
    fn read(data: &mut Data<'_>) -> Result<Self, PageError>;
}

impl<'a> Data<'a> {
    /// A cursor at the start of `bytes`.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            rest: bytes,
            offset: 0,
        }
    }

    /// The next field, or the next few.
    #[inline]
    pub fn read<T: Field>(&mut self) -> Result<T, PageError> {
        T::read(self)
    }

    /// The next value, with no padding before it.
    #[inline]
    pub fn packed<T: Pod>(&mut self) -> Result<T, PageError> {
        self.take(size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    /// The next `count` bytes.
    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], PageError> {
        let taken = self.rest.split_off(..count).ok_or(TOO_SHORT)?;
        self.offset += count;
        Ok(taken)
    }

    /// Skips to a multiple of `alignment`, a power of two.
    #[inline]
    pub fn align(&mut self, alignment: usize) -> Result<(), PageError> {
        (self.take(self.offset.wrapping_neg() & (alignment - 1))).map(drop)
    }

    /// An array of `count` elements.
    pub fn list<T: Field>(&mut self, count: impl TryInto<usize>) -> Result<Vec<T>, PageError> {
        let count = count.try_into().map_err(|_| TOO_SHORT)?;
        (0..count).map(|_| self.read()).collect()
    }

    /// All that remains, as item numbers.
    pub fn remaining_items(&mut self) -> Result<Vec<ItemNumber>, PageError> {
        self.list(self.rest.len() / 2)
    }

    /// An index tuple, whose header has its length.
    #[inline]
    pub fn index_tuple(&mut self) -> Result<&'a [u8], PageError> {
        let [.., info] = self.clone().packed::<[u16; 4]>()?;
        match usize::from(info & 0x1FFF) {
            ..8 => Err(TOO_SHORT),
            length => self.take(length),
        }
    }

    /// All that remains, as index tuples.
    pub fn remaining_tuples(&mut self) -> Result<Vec<&'a [u8]>, PageError> {
        std::iter::from_fn(|| (!self.rest.is_empty()).then(|| self.index_tuple())).collect()
    }

    /// What has not been read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }
}

macro_rules! fields {
    ($($field:ty = $stored:ty, $convert:expr;)+) => {$(
        impl Field for $field {
            #[inline]
            fn read(data: &mut Data<'_>) -> Result<Self, PageError> {
                data.align(size_of::<$stored>())?;
                data.packed::<$stored>().map($convert)
            }
        }
    )+};
}

fields! {
    u8 = u8, u8::from_le;
    u16 = u16, u16::from_le;
    u32 = u32, u32::from_le;
    u64 = u64, u64::from_le;
    i64 = i64, i64::from_le;
    f64 = u64, f64::from_bits;
    bool = u8, |byte| byte != 0;
    ItemNumber = u16, ItemNumber;
    BlockNumber = u32, BlockNumber;
    LogPosition = u64, LogPosition;
    Oid = u32, Oid;
    TransactionId = u32, TransactionId;
    MultiXactId = u32, MultiXactId;
}

macro_rules! tuples {
    ($last:ident) => {};
    ($first:ident $($other:ident)+) => {
        impl<$first: Field, $($other: Field),+> Field for ($first, $($other),+) {
            #[inline]
            fn read(data: &mut Data<'_>) -> Result<Self, PageError> {
                Ok((data.read::<$first>()?, $(data.read::<$other>()?),+))
            }
        }
        tuples!($($other)+);
    };
}

tuples!(A B C D E F G);
