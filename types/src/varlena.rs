//! The header in front of every variable-length value, which says how it is stored.
//!
//! | First byte | Form       | Layout                                                     |
//! |------------|------------|------------------------------------------------------------|
//! | `xxxxxx00` | Plain      | `u32` of length × 4, then the payload                      |
//! | `xxxxxx10` | Compressed | `u32` of length × 4 + 2, then a [`Compressed`]             |
//! | `00000001` | External   | That byte, the tag 18, then a [`ToastPointer`] of 16 bytes |
//! | `xxxxxxx1` | Short      | One byte of length × 2 + 1, then the payload               |
//!
//! Lengths include the header. A pointer is four `u32`s: the length the value would have in plain
//! form, the length of its chunks (low 30 bits), the value's ID and the TOAST table's OID.
//!
//! PostgreSQL defines the format in `varatt.h`.

use crate::bytes::take_word;
use crate::layout::LENGTH_MASK;
use crate::{Compressed, MalformedValue};

/// Bytes in the header of the plain and compressed forms.
pub(crate) const HEADER_LENGTH: usize = 4;
const EXTERNAL: u8 = 0x01;
/// The other tags mark pointers into a server's memory, which must never reach a file.
const ON_DISK_TAG: u8 = 18;

const BAD_LENGTH: MalformedValue = MalformedValue("variable-length value has a bad length");

/// A variable-length value as it is stored.
#[derive(Clone, Copy, Debug)]
pub enum Varlena<'a> {
    /// The datum itself.
    Plain(&'a [u8]),
    /// The datum, compressed in place.
    Compressed(Compressed<'a>),
    /// Where in a TOAST table the datum is.
    External(ToastPointer),
}

impl<'a> Varlena<'a> {
    /// The longest datum that a header can describe: a gigabyte, less five bytes.
    pub const DATUM_LENGTH_MAX: usize = LENGTH_MASK as usize - HEADER_LENGTH;
    /// The longest payload of the short form.
    pub const SHORT_PAYLOAD_MAX: usize = 126;
    /// The stored length of the external form.
    pub const EXTERNAL_LENGTH: usize = 18;

    /// Reads the value at the start of `bytes`, which may run past it. Also returns its stored
    /// length, header included.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<(Varlena<'a>, usize), MalformedValue> {
        match *bytes {
            [EXTERNAL, ref rest @ ..] => Ok((
                Self::External(ToastPointer::parse(rest)?),
                Self::EXTERNAL_LENGTH,
            )),
            [first, ..] if first & 1 == 1 => {
                let length = usize::from(first >> 1);
                Ok((Self::Plain(bytes.get(1..length).ok_or(BAD_LENGTH)?), length))
            }
            _ => {
                let header = u32::from_le_bytes(*bytes.first_chunk().ok_or(BAD_LENGTH)?);
                let length = (header >> 2) as usize;
                let payload = bytes.get(HEADER_LENGTH..length).ok_or(BAD_LENGTH)?;
                if header & 2 == 0 {
                    Ok((Self::Plain(payload), length))
                } else {
                    Ok((Self::Compressed(Compressed::parse(payload)?), length))
                }
            }
        }
    }

    /// The inverse of [`Varlena::parse`]: appends the value, in the short form if it fits. Any
    /// padding before it is for the caller to add; see [`Varlena::needs_alignment`].
    ///
    /// # Panics
    ///
    /// If the value is longer than [`Varlena::DATUM_LENGTH_MAX`].
    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        let length: usize = self.stored_length();
        assert!(length <= LENGTH_MASK as usize, "value is too long to store");
        let header: u32 = (length as u32) << 2;
        match self {
            Self::Plain(datum) => {
                if self.needs_alignment() {
                    out.extend_from_slice(&header.to_le_bytes());
                } else {
                    out.push((length as u8) << 1 | 1);
                }
                out.extend_from_slice(datum);
            }
            Self::Compressed(compressed) => {
                out.extend_from_slice(&(header | 2).to_le_bytes());
                out.extend_from_slice(compressed.bytes());
            }
            Self::External(pointer) => pointer.write(out),
        }
    }

    /// How many bytes [`Varlena::write`] appends.
    #[inline]
    pub fn stored_length(self) -> usize {
        match self {
            Self::Plain(datum) if datum.len() <= Self::SHORT_PAYLOAD_MAX => 1 + datum.len(),
            Self::Plain(datum) => HEADER_LENGTH + datum.len(),
            Self::Compressed(compressed) => HEADER_LENGTH + compressed.bytes().len(),
            Self::External(_) => Self::EXTERNAL_LENGTH,
        }
    }

    /// Whether [`Varlena::write`] gives it a four-byte header, which must lie at the type's
    /// alignment. The other forms follow the column before them directly.
    #[inline]
    pub fn needs_alignment(self) -> bool {
        match self {
            Self::Plain(datum) => datum.len() > Self::SHORT_PAYLOAD_MAX,
            Self::Compressed(_) => true,
            Self::External(_) => false,
        }
    }

    /// Like [`Varlena::parse`], for a value inside another, where it is always plain.
    #[inline]
    pub(crate) fn parse_plain(bytes: &'a [u8]) -> Result<(&'a [u8], usize), MalformedValue> {
        match Self::parse(bytes)? {
            (Self::Plain(datum), length) => Ok((datum, length)),
            _ => Err(MalformedValue("nested value is compressed or out of line")),
        }
    }
}

/// The four-byte header for a payload of this length, if it can have one.
pub(crate) fn plain_header(payload_length: usize) -> Option<[u8; HEADER_LENGTH]> {
    let length = u32::try_from(HEADER_LENGTH + payload_length).ok()?;
    length.checked_mul(4).map(u32::to_le_bytes)
}

/// A reference to a value that was cut into chunks and moved to a TOAST table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ToastPointer {
    /// The `chunk_id` of the value's chunks.
    pub value_id: u32,
    /// The OID of the TOAST table.
    pub toast_relation: u32,
    stored_length: u32,
    datum_length: u32,
    /// The two bits above the chunks' length, which repeat their compression method.
    method_bits: u32,
}

impl ToastPointer {
    /// A pointer to chunks that hold the datum itself if the two lengths are equal, and otherwise
    /// what [`Compressed::compress`] made of it.
    ///
    /// # Panics
    ///
    /// If the chunks are longer than the datum, or that is longer than
    /// [`Varlena::DATUM_LENGTH_MAX`].
    pub fn new(
        value_id: u32,
        toast_relation: u32,
        datum_length: usize,
        stored_length: usize,
    ) -> Self {
        assert!(
            (stored_length..=Varlena::DATUM_LENGTH_MAX).contains(&datum_length),
            "TOAST pointer has impossible lengths"
        );
        Self {
            value_id,
            toast_relation,
            stored_length: stored_length as u32,
            datum_length: datum_length as u32,
            method_bits: 0,
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        let fields: [u32; 4] = [
            self.datum_length + HEADER_LENGTH as u32,
            self.method_bits | self.stored_length,
            self.value_id,
            self.toast_relation,
        ];
        out.extend_from_slice(&[EXTERNAL, ON_DISK_TAG]);
        out.extend_from_slice(fields.map(u32::to_le_bytes).as_flattened());
    }

    /// Reads the tag and the pointer.
    fn parse(bytes: &[u8]) -> Result<Self, MalformedValue> {
        let Some((&ON_DISK_TAG, mut fields)) = bytes.split_first() else {
            return Err(MalformedValue("TOAST pointer has a bad tag"));
        };
        let plain_length = take_word(&mut fields)?;
        let stored_word: u32 = take_word(&mut fields)?;
        let stored_length: u32 = stored_word & LENGTH_MASK;
        let datum_length = plain_length
            .checked_sub(HEADER_LENGTH as u32)
            .filter(|length| (stored_length..=LENGTH_MASK).contains(length))
            .ok_or(MalformedValue("TOAST pointer has impossible lengths"))?;
        Ok(Self {
            value_id: take_word(&mut fields)?,
            toast_relation: take_word(&mut fields)?,
            stored_length,
            datum_length,
            method_bits: stored_word & !LENGTH_MASK,
        })
    }

    /// The total length of the chunks. It is only a claim, of up to a gigabyte, so do not reserve
    /// that much before finding them.
    pub fn stored_length(&self) -> usize {
        self.stored_length as usize
    }

    /// The length of the datum, after any decompression.
    pub fn datum_length(&self) -> usize {
        self.datum_length as usize
    }

    /// Whether the joined chunks are a [`Compressed`] rather than the datum itself.
    pub fn is_compressed(&self) -> bool {
        self.stored_length < self.datum_length
    }
}
