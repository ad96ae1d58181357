//! From the datums of one column to an Arrow array.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, FixedSizeBinaryArray, ListArray, PrimitiveArray,
    StringArray, StructArray,
};
use arrow_buffer::{
    Buffer, MutableBuffer, NullBuffer, NullBufferBuilder, OffsetBuffer, ScalarBuffer,
};
use arrow_schema::{DataType, Field, FieldRef, TimeUnit};
use catalog::Encoding;
use types::{Form, MalformedValue, Printed, Type, Value};

/// From 1970-01-01, where Arrow counts from, to 2000-01-01.
const EPOCH_DAYS: i32 = 10_957;
const DAY_MICROSECONDS: i64 = 86_400_000_000;
const DECIMAL_DIGITS_MAX: u8 = 38;

/// Why a value cannot be added.
pub(super) enum Problem {
    Malformed(MalformedValue),
    NotUtf8,
    /// What it is.
    Unfit(&'static str),
}

impl From<MalformedValue> for Problem {
    fn from(error: MalformedValue) -> Self {
        Self::Malformed(error)
    }
}

enum Values<'a> {
    /// Datums of this length that Arrow stores just so.
    Copied(usize, MutableBuffer),
    /// Values that take this many bytes once they are converted.
    Converted(usize, MutableBuffer),
    Bytes(Vec<u8>),
    Text(Vec<u8>, &'a Encoding),
    List(Box<Builder<'a>>),
    Struct(&'a Printed, Vec<Builder<'a>>),
}

pub(super) struct Builder<'a> {
    field: FieldRef,
    value_type: &'a Type,
    values: Values<'a>,
    /// Where each value of variable length ends.
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl<'a> Builder<'a> {
    pub fn of_text(name: &str, value_type: &'a Type, encoding: &'a Encoding) -> Self {
        Self::with(
            Field::new(name, DataType::Utf8, true),
            value_type,
            Values::Text(Vec::new(), encoding),
        )
    }

    pub fn new(
        name: &str,
        value_type: &'a Type,
        modifier: Option<i32>,
        encoding: &'a Encoding,
    ) -> Self {
        let copied = |data_type, length| (data_type, Values::Copied(length, MutableBuffer::new(0)));
        let converted =
            |data_type, length| (data_type, Values::Converted(length, MutableBuffer::new(0)));
        let (data_type, values) = match value_type {
            Type::Bool => copied(DataType::Boolean, 1),
            Type::Int2 => copied(DataType::Int16, 2),
            Type::Int4 => copied(DataType::Int32, 4),
            Type::Int8 => copied(DataType::Int64, 8),
            Type::Oid | Type::Xid => copied(DataType::UInt32, 4),
            Type::Float4 => copied(DataType::Float32, 4),
            Type::Float8 => copied(DataType::Float64, 8),
            Type::Uuid => copied(DataType::FixedSizeBinary(16), 16),
            Type::Numeric if let Some(decimal) = modifier.and_then(decimal_of) => {
                converted(decimal, 16)
            }
            Type::Date => converted(DataType::Date32, 4),
            Type::Time => converted(DataType::Time64(TimeUnit::Microsecond), 8),
            Type::Timestamp => converted(DataType::Timestamp(TimeUnit::Microsecond, None), 8),
            Type::TimestampTz => converted(
                DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
                8,
            ),
            Type::Bytea => (DataType::Binary, Values::Bytes(Vec::new())),
            Type::Array(element) => {
                let element = Self::new("element", element, modifier, encoding);
                (
                    DataType::List(element.field.clone()),
                    Values::List(Box::new(element)),
                )
            }
            Type::Printed(printed)
                if let Form::Composite(fields) = &printed.form
                    && fields.iter().any(|it| it.value_type.is_some()) =>
            {
                let members: Vec<_> = (fields.iter())
                    .filter_map(|it| {
                        Some(Self::new(
                            &it.name,
                            it.value_type.as_ref()?,
                            it.type_modifier,
                            encoding,
                        ))
                    })
                    .collect();
                (
                    DataType::Struct(members.iter().map(|it| it.field.clone()).collect()),
                    Values::Struct(printed, members),
                )
            }
            _ => (DataType::Utf8, Values::Text(Vec::new(), encoding)),
        };
        let field = Field::new(name, data_type, true);
        let field = match value_type {
            Type::Uuid => field.with_extension_type(arrow_schema::extension::Uuid),
            Type::Json | Type::Jsonb => {
                field.with_extension_type(arrow_schema::extension::Json::default())
            }
            _ => field,
        };
        Self::with(field, value_type, values)
    }

    fn with(field: Field, value_type: &'a Type, values: Values<'a>) -> Self {
        Self {
            field: field.into(),
            value_type,
            values,
            offsets: vec![0],
            nulls: NullBufferBuilder::new(0),
        }
    }

    pub fn field(&self) -> &FieldRef {
        &self.field
    }

    /// Adds a datum or NULL, and returns about how many bytes that took.
    #[inline(always)]
    pub fn push(&mut self, datum: Option<&[u8]>) -> Result<usize, Problem> {
        self.nulls.append(datum.is_some());
        match (&mut self.values, datum) {
            (Values::Copied(length, buffer), Some(datum)) if datum.len() == *length => {
                buffer.extend_from_slice(datum);
                Ok(*length)
            }
            (Values::Text(text, _), Some(datum))
                if matches!(self.value_type, Type::Text | Type::Varchar | Type::Bpchar)
                    && datum.is_ascii()
                    && let Ok(end) = (text.len() + datum.len()).try_into() =>
            {
                text.extend_from_slice(datum);
                self.offsets.push(end);
                Ok(datum.len() + 4)
            }
            _ => self.push_other(datum),
        }
    }

    fn push_other(&mut self, datum: Option<&[u8]>) -> Result<usize, Problem> {
        let (end, bytes) = match (&mut self.values, datum) {
            (Values::Copied(length, buffer) | Values::Converted(length, buffer), _) => {
                match datum {
                    Some(datum) => convert(
                        self.value_type.decode(datum)?,
                        self.field.data_type(),
                        buffer,
                    )?,
                    None => buffer.extend_zeros(*length),
                }
                return Ok(*length);
            }
            (Values::Struct(printed, members), _) => {
                let fields = datum
                    .map(|it| printed.fields(it))
                    .transpose()?
                    .unwrap_or_default();
                let datums = fields
                    .iter()
                    .map(|(_, datum)| datum.as_deref())
                    .chain(std::iter::repeat(None));
                return members
                    .iter_mut()
                    .zip(datums)
                    .map(|(member, datum)| member.push(datum))
                    .sum();
            }
            (Values::Bytes(bytes), _) => {
                bytes.extend_from_slice(datum.unwrap_or_default());
                (bytes.len(), datum.map_or(0, <[u8]>::len))
            }
            (Values::Text(text, _), None) => (text.len(), 0),
            (Values::Text(text, encoding), Some(datum)) => {
                let start = text.len();
                self.value_type.write_text(datum, text)?;
                let is_valid = text[start..].is_ascii()
                    || (encoding.convert_to_utf8(text, start)
                        && str::from_utf8(&text[start..]).is_ok());
                is_valid
                    .then_some((text.len(), text.len() - start))
                    .ok_or(Problem::NotUtf8)?
            }
            (Values::List(elements), _) => {
                let mut bytes = 0;
                if let Some(Value::Array(array)) =
                    datum.map(|it| self.value_type.decode(it)).transpose()?
                {
                    if !array.is_list() {
                        return Err(Problem::Unfit(
                            "an array of several dimensions, or one that does not start at 1",
                        ));
                    }
                    for element in array.elements() {
                        bytes += elements.push(element?)?;
                    }
                }
                (elements.nulls.len(), bytes)
            }
        };
        self.offsets.push(
            end.try_into()
                .map_err(|_| Problem::Unfit("more than 2 GB of text"))?,
        );
        Ok(bytes + 4)
    }

    pub fn finish(mut self) -> ArrayRef {
        let (nulls, offsets) = (self.nulls.finish(), OffsetBuffer::new(self.offsets.into()));
        match self.values {
            Values::Copied(_, buffer) | Values::Converted(_, buffer) => {
                fixed_array(self.field.data_type(), buffer.into(), nulls)
            }
            Values::Bytes(bytes) => Arc::new(BinaryArray::new(offsets, bytes.into(), nulls)),
            Values::Text(text, _) => Arc::new(StringArray::new(offsets, text.into(), nulls)),
            Values::List(elements) => Arc::new(ListArray::new(
                elements.field.clone(),
                offsets,
                elements.finish(),
                nulls,
            )),
            Values::Struct(_, members) => {
                let fields = members.iter().map(|it| it.field.clone()).collect();
                Arc::new(StructArray::new(
                    fields,
                    members.into_iter().map(Self::finish).collect(),
                    nulls,
                ))
            }
        }
    }
}

/// A modifier has the precision in its high half and the scale in its low one, plus 4.
fn decimal_of(modifier: i32) -> Option<DataType> {
    let (precision, scale) = (
        u8::try_from((modifier - 4) >> 16).ok()?,
        u8::try_from((modifier - 4) & 0xFFFF).ok()?,
    );
    ((1..=DECIMAL_DIGITS_MAX).contains(&precision) && scale <= precision)
        .then_some(DataType::Decimal128(precision, scale as i8))
}

#[inline]
fn convert(value: Value<'_>, data_type: &DataType, out: &mut MutableBuffer) -> Result<(), Problem> {
    match (value, data_type) {
        (Value::Numeric(number), &DataType::Decimal128(precision, scale)) => {
            let scaled = number
                .scaled(scale as u8)
                .filter(|&it| Decimal128Type::is_valid_decimal_precision(it, precision));
            out.push(scaled.ok_or(Problem::Unfit("NaN, or more digits than its type allows"))?);
        }
        (Value::Date(date), _) => {
            let days = date
                .days()
                .checked_add(EPOCH_DAYS)
                .filter(|_| date.days() != i32::MIN);
            out.push(days.ok_or(Problem::Unfit("an infinite date"))?);
        }
        (Value::Time(time), _) if time.microseconds() < DAY_MICROSECONDS => {
            out.push(time.microseconds())
        }
        (Value::Timestamp(moment) | Value::TimestampTz(moment), _) => {
            let since_1970 = moment
                .microseconds()
                .checked_add(i64::from(EPOCH_DAYS) * DAY_MICROSECONDS);
            let finite = since_1970.filter(|_| moment.microseconds() != i64::MIN);
            out.push(finite.ok_or(Problem::Unfit(
                "a timestamp that is infinite, or after the year 294,246",
            ))?);
        }
        (Value::Time(_), _) => return Err(Problem::Unfit("the time 24:00")),
        _ => unreachable!("a datum of another type is copied, or fails to decode"),
    }
    Ok(())
}

fn fixed_array(data_type: &DataType, buffer: Buffer, nulls: Option<NullBuffer>) -> ArrayRef {
    fn of<T: ArrowPrimitiveType>(
        data_type: &DataType,
        buffer: Buffer,
        nulls: Option<NullBuffer>,
    ) -> ArrayRef {
        Arc::new(
            PrimitiveArray::<T>::new(ScalarBuffer::from(buffer), nulls)
                .with_data_type(data_type.clone()),
        )
    }
    let make = match data_type {
        DataType::Boolean => {
            return Arc::new(BooleanArray::new(
                buffer.iter().map(|&byte| byte != 0).collect(),
                nulls,
            ));
        }
        DataType::FixedSizeBinary(length) => {
            return Arc::new(FixedSizeBinaryArray::new(*length, buffer, nulls));
        }
        DataType::Int16 => of::<Int16Type>,
        DataType::Int32 => of::<Int32Type>,
        DataType::Int64 => of::<Int64Type>,
        DataType::UInt32 => of::<UInt32Type>,
        DataType::Float32 => of::<Float32Type>,
        DataType::Float64 => of::<Float64Type>,
        DataType::Decimal128(..) => of::<Decimal128Type>,
        DataType::Date32 => of::<Date32Type>,
        DataType::Time64(_) => of::<Time64MicrosecondType>,
        DataType::Timestamp(..) => of::<TimestampMicrosecondType>,
        other => unreachable!("{other} has no fixed width"),
    };
    make(data_type, buffer, nulls)
}
