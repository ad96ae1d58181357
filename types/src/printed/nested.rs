//! Composites, ranges and multiranges, which hold values of other types as a tuple does.
//!
//! PostgreSQL defines them in `access/htup_details.h`, `utils/rangetypes.h` and `utils/multirangetypes.h`. Offsets
//! there count from a four-byte varlena header, which a datum no longer has.

use std::borrow::Cow;

use super::reader::CUT_SHORT;
use super::{Form, Printed, Reader, Written, put, write_list, write_quoted};
use crate::bytes::check_text_length;
use crate::scanner::is_space;
use crate::varlena::HEADER_LENGTH;
use crate::{Layout, MalformedValue, Type, Varlena};

/// One column of a composite type.
#[derive(Clone, Debug)]
pub struct CompositeField {
    /// Its name.
    pub name: String,
    /// How it is stored.
    pub layout: Layout,
    /// Its type; `None` once it has been dropped.
    pub value_type: Option<Type>,
    /// That type's modifier, as stored.
    pub type_modifier: Option<i32>,
}

/// A field's type, and its datum unless it is NULL.
pub type FieldDatum<'a> = (&'a Type, Option<Cow<'a, [u8]>>);

impl Printed {
    /// The fields of a composite's datum, without the dropped ones. Other types have none.
    pub fn fields<'a>(&'a self, datum: &'a [u8]) -> Result<Vec<FieldDatum<'a>>, MalformedValue> {
        match &self.form {
            Form::Composite(fields) => split(fields, datum),
            _ => Ok(Vec::new()),
        }
    }
}

fn split<'a>(
    fields: &'a [CompositeField],
    datum: &'a [u8],
) -> Result<Vec<FieldDatum<'a>>, MalformedValue> {
    let mut header = Reader::new(datum).at(18 - HEADER_LENGTH);
    let (stored, has_nulls) = (usize::from(header.u16()? & 0x07FF), header.u16()? & 1 != 0);
    let start = usize::from(header.u8()?).checked_sub(HEADER_LENGTH);
    let mut data = Reader::new(
        start
            .and_then(|start| datum.get(start..))
            .ok_or(CUT_SHORT)?,
    );
    let bitmap = has_nulls
        .then(|| header.take(stored.div_ceil(8)))
        .transpose()?;
    let mut found = Vec::with_capacity(fields.len());
    for (position, field) in fields.iter().enumerate() {
        let is_present = position < stored
            && bitmap.is_none_or(|bits| bits[position / 8] >> (position % 8) & 1 == 1);
        let value = is_present.then(|| data.field(field.layout)).transpose()?;
        if let Some(value_type) = &field.value_type {
            found.push((value_type, value.map(expand).transpose()?));
        }
    }
    Ok(found)
}

fn expand(field: Varlena<'_>) -> Result<Cow<'_, [u8]>, MalformedValue> {
    match field {
        Varlena::Plain(datum) => Ok(datum.into()),
        Varlena::Compressed(compressed) => {
            let mut datum = Vec::new();
            compressed
                .decompress_into(&mut datum)
                .map(|()| datum.into())
        }
        Varlena::External(_) => Err(MalformedValue("nested value is out of line")),
    }
}

/// Writes a value, in quotes if it is empty or has white space or one of `special`.
fn write_member(value_type: &Type, datum: &[u8], special: &[u8], out: &mut Vec<u8>) -> Written {
    let start = out.len();
    value_type.write_text(datum, out)?;
    check_text_length(out.len() - start)?;
    if out.len() == start
        || out[start..]
            .iter()
            .any(|&byte| is_space(byte) || special.contains(&byte))
    {
        let text = out.split_off(start);
        write_quoted(out, &text, b'"', |byte| byte);
    }
    Ok(())
}

pub(super) fn composite(fields: &[CompositeField], datum: &[u8], out: &mut Vec<u8>) -> Written {
    out.push(b'(');
    for (position, (value_type, datum)) in split(fields, datum)?.into_iter().enumerate() {
        out.extend((position > 0).then_some(b','));
        datum.map_or(Ok(()), |datum| {
            write_member(value_type, &datum, b"\"\\(),", out)
        })?;
    }
    out.push(b')');
    Ok(())
}

/// The type's OID, the bounds that it has, and a byte of flags.
pub(super) fn range(element: &Type, datum: &[u8], out: &mut Vec<u8>) -> Written {
    let (&flags, bounds) = datum
        .get(4..)
        .and_then(<[u8]>::split_last)
        .ok_or(CUT_SHORT)?;
    write_range(element, flags, &mut Reader::new(bounds), out)
}

/// The type's OID, a count, the offset of each range after the first, the flags of each, and the bounds of each.
pub(super) fn multirange(element: &Type, datum: &[u8], out: &mut Vec<u8>) -> Written {
    let mut header = Reader::new(datum).at(4);
    let (count, alignment) = (header.size()?, usize::from(element.layout().alignment));
    header.offset += 4 * count.saturating_sub(1);
    let mut flags = Reader::new(header.take(count)?);
    let first = (HEADER_LENGTH + header.offset).next_multiple_of(alignment) - HEADER_LENGTH;
    let (mut bounds, start) = (Reader::new(header.at(first).rest()), out.len());
    out.push(b'{');
    write_list(out, count, ",", |out| {
        bounds.align(alignment);
        check_text_length(out.len() - start)?;
        write_range(element, flags.u8()?, &mut bounds, out)
    })?;
    out.push(b'}');
    Ok(())
}

fn write_range(element: &Type, flags: u8, bounds: &mut Reader<'_>, out: &mut Vec<u8>) -> Written {
    let [
        is_empty,
        includes_lower,
        includes_upper,
        lacks_lower,
        lacks_upper,
    ] = [1, 2, 4, 8, 16].map(|bit| flags & bit != 0);
    if is_empty {
        put(out, "empty");
        return Ok(());
    }
    out.push(if includes_lower { b'[' } else { b'(' });
    for (is_absent, after) in [
        (lacks_lower, b','),
        (lacks_upper, if includes_upper { b']' } else { b')' }),
    ] {
        if !is_absent {
            write_member(
                element,
                &expand(bounds.field(element.layout())?)?,
                b"\"\\()[],",
                out,
            )?;
        }
        out.push(after);
    }
    Ok(())
}
