//! A checked walk through a datum.

use crate::{Layout, Length, MalformedValue, Varlena};

pub(super) const CUT_SHORT: MalformedValue = MalformedValue("value is cut short");

/// A position in some bytes. Alignment counts from their start.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    bytes: &'a [u8],
    pub offset: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, offset: 0 }
    }

    /// The same bytes, at another position.
    pub fn at(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    pub fn rest(self) -> &'a [u8] {
        self.bytes.get(self.offset..).unwrap_or_default()
    }

    pub fn align(&mut self, alignment: usize) {
        self.offset = self.offset.next_multiple_of(alignment);
    }

    pub fn take(&mut self, length: usize) -> Result<&'a [u8], MalformedValue> {
        let taken = self.rest().get(..length).ok_or(CUT_SHORT)?;
        self.offset += length;
        Ok(taken)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], MalformedValue> {
        crate::bytes::fixed(self.take(N)?)
    }

    pub fn u8(&mut self) -> Result<u8, MalformedValue> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u16(&mut self) -> Result<u16, MalformedValue> {
        self.array().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Result<u32, MalformedValue> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64, MalformedValue> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn f64(&mut self) -> Result<f64, MalformedValue> {
        self.array().map(f64::from_le_bytes)
    }

    /// A 32-bit length, count or offset.
    pub fn size(&mut self) -> Result<usize, MalformedValue> {
        self.u32().map(|size| size as usize)
    }

    /// A value that lies as in a tuple, where only a short varlena is not aligned.
    pub fn field(&mut self, layout: Layout) -> Result<Varlena<'a>, MalformedValue> {
        if layout.length != Length::Varlena || self.rest().first() == Some(&0) {
            self.align(layout.alignment.into());
        }
        match layout.length {
            Length::Fixed(length) => self.take(length.into()).map(Varlena::Plain),
            Length::Varlena => Varlena::parse(self.rest()).map(|(field, length)| {
                self.offset += length;
                field
            }),
            Length::CString => Err(MalformedValue("value holds a C string")),
        }
    }
}
