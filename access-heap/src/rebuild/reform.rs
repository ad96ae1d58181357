//! How long a row is once a rebuild has formed it again.
//!
//! Dropped columns become NULL, and columns that were added with a default get their value. What is out
//! of line comes back, as compressed as it was, and a row that is then too long is shortened afresh.
//! Lengths are all that it takes to follow that, except to learn how well a value compresses.

use access_common::Fields;
use storage_page::PageError;
use storage_readstream::ResourceOwner;
use types::{Compressed, Layout, Length, Storage, ToastPointer, Varlena};

use super::{HeapShape, MovedValue};
use crate::HeapTuple;
use crate::row::ToastReader;
use crate::write::{MOVABLE_BYTES_MIN, ROW_BYTES_TARGET, TUPLE_BYTES_MAX, data_offset};

const LENGTH_WORD_BYTES: usize = 4;
/// A server does not try to compress less.
const COMPRESSIBLE_BYTES_MIN: usize = 32;

/// Most values that lie uncompressed in a TOAST table would not compress, so only one in this many is
/// fetched and tried, until one of its column does.
const TRIAL_INTERVAL: u32 = 128;
/// Nor is a longer one ever fetched.
const TRIAL_BYTES_MAX: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// Of a fixed width, or with a header that may not be shortened.
    Rigid,
    Plain,
    /// Plain, and not to be compressed.
    Incompressible,
    Compressed,
    OutOfLine,
}

/// One value of the row.
#[derive(Clone, Copy)]
struct Value<'t> {
    column: usize,
    alignment: usize,
    storage: Storage,
    form: Form,
    /// All of a rigid value. Of any other, what follows its header.
    bytes: usize,
    /// How the old row holds it.
    stored: Varlena<'t>,
}

impl Value<'_> {
    /// Where it ends if the value before it ends at `offset`.
    fn end_after(&self, offset: usize) -> usize {
        let aligned: usize = offset.next_multiple_of(self.alignment);
        match self.form {
            Form::Rigid => aligned + self.bytes,
            Form::OutOfLine => offset + Varlena::EXTERNAL_LENGTH,
            Form::Plain | Form::Incompressible if self.bytes <= Varlena::SHORT_PAYLOAD_MAX => {
                offset + 1 + self.bytes
            }
            _ => aligned + LENGTH_WORD_BYTES + self.bytes,
        }
    }
}

/// How a column's out-of-line values have taken to compression.
#[derive(Clone, Copy, Default)]
struct Trials {
    count: u32,
    has_success: bool,
}

pub(super) struct Reformer<'a> {
    shape: &'a HeapShape,
    owner: &'a ResourceOwner,
    /// Made when the first value is fetched.
    toast: Option<ToastReader<'a>>,
    trials: Vec<Trials>,
    fetched: Vec<u8>,
    compressed: Vec<u8>,
    /// The total length of the values that it has newly compressed.
    pub compressed_bytes: u64,
}

impl<'a> Reformer<'a> {
    pub fn new(shape: &'a HeapShape, owner: &'a ResourceOwner) -> Self {
        Self {
            shape,
            owner,
            toast: None,
            trials: vec![Trials::default(); shape.columns.len()],
            fetched: Vec::new(),
            compressed: Vec::new(),
            compressed_bytes: 0,
        }
    }

    /// The new tuple's length. The values that leave it are appended to `moved`.
    #[inline(never)]
    pub fn reform(
        &mut self,
        tuple: HeapTuple<'_>,
        moved: &mut Vec<MovedValue>,
    ) -> Result<usize, PageError> {
        let mut values: Values<'_> = values_of(tuple, self.shape)?;
        let columns: usize = self.shape.columns.len();
        let header: usize = data_offset(columns, values.len() < columns);
        let was_out_of_line = |value: &Value<'_>| matches!(value.stored, Varlena::External(_));
        if header + length_of(&values) > ROW_BYTES_TARGET || values.iter().any(was_out_of_line) {
            let target: usize = self
                .shape
                .toast_target
                .map_or(ROW_BYTES_TARGET, usize::from);
            let is_main = |storage: Storage| storage == Storage::Main;
            let room: usize = target.saturating_sub(header);
            self.compress(&mut values, room, |storage| !is_main(storage), moved);
            if self.shape.has_toast {
                move_out(&mut values, room, |storage| !is_main(storage), moved);
            }
            self.compress(&mut values, room, is_main, moved);
            if self.shape.has_toast {
                move_out(&mut values, TUPLE_BYTES_MAX - header, is_main, moved);
            }
        }
        Ok(header + length_of(&values))
    }

    /// Compresses the longest values until the row fits. One that would overfill it alone leaves at once,
    /// so that the others may be spared.
    fn compress(
        &mut self,
        values: &mut [Value<'_>],
        room: usize,
        has_turn: impl Fn(Storage) -> bool,
        moved: &mut Vec<MovedValue>,
    ) {
        let is_candidate = |value: &Value<'_>| value.form == Form::Plain && has_turn(value.storage);
        while let Some(value) = longest_of_too_many(values, room, is_candidate) {
            (value.form, value.bytes) = match self.compressed_length(value) {
                Some(bytes) => {
                    self.compressed_bytes += bytes as u64;
                    (Form::Compressed, bytes)
                }
                None => (Form::Incompressible, value.bytes),
            };
            let can_move = self.shape.has_toast && value.storage != Storage::Main;
            if can_move && LENGTH_WORD_BYTES + value.bytes > room {
                moved.push(move_one(value));
            }
        }
    }

    fn compressed_length(&mut self, value: &Value<'_>) -> Option<usize> {
        self.compressed.clear();
        match value.stored {
            _ if value.storage == Storage::External || value.bytes < COMPRESSIBLE_BYTES_MIN => None,
            Varlena::Plain(datum) => {
                Compressed::compress(datum, &mut self.compressed).then_some(self.compressed.len())
            }
            Varlena::External(pointer) => self.try_out_of_line(value.column, pointer),
            Varlena::Compressed(_) => None,
        }
    }

    /// Such a value has either resisted the server's compression, or dates from `SET STORAGE EXTERNAL`.
    /// Our compressor is not the server's, so only a clear gain shows the latter.
    fn try_out_of_line(&mut self, column: usize, pointer: ToastPointer) -> Option<usize> {
        let trials: &mut Trials = &mut self.trials[column];
        let is_due: bool = trials.has_success || trials.count.is_multiple_of(TRIAL_INTERVAL);
        if pointer.datum_length() > TRIAL_BYTES_MAX {
            return None;
        }
        trials.count += 1;
        let toast = self.shape.toast.as_ref().filter(|_| is_due)?;
        let reader: &mut ToastReader<'a> =
            (self.toast).get_or_insert_with(|| ToastReader::new(toast, self.owner));
        self.fetched.clear();
        // A damaged value is for a check to find, and keeps its length here.
        reader.fetch(pointer, &mut self.fetched).ok()?;
        let gains_clearly: bool = Compressed::compress(&self.fetched, &mut self.compressed)
            && 3 * self.compressed.len() < 2 * self.fetched.len();
        trials.has_success |= gains_clearly;
        gains_clearly.then_some(self.compressed.len())
    }
}

type Values<'t> = smallvec::SmallVec<[Value<'t>; 16]>;

/// The values that the new row has, which leaves out NULLs.
fn values_of<'t>(tuple: HeapTuple<'t>, shape: &'t HeapShape) -> Result<Values<'t>, PageError> {
    let mut values: Values<'t> = Values::new();
    let mut fields: Fields<'t> = tuple.fields();
    for (column, (attribute, storage)) in shape.columns.iter().enumerate() {
        let layout: Layout = attribute.layout;
        let field: Option<(Varlena<'t>, usize)> = match column < tuple.column_count() {
            true => fields.next_measured(layout)?,
            false => (attribute.missing.as_deref()).map(|datum| {
                let header: usize =
                    usize::from(layout.length == Length::Varlena) * LENGTH_WORD_BYTES;
                (Varlena::Plain(datum), header + datum.len())
            }),
        };
        let (Some((stored, stored_bytes)), Some(storage)) = (field, *storage) else {
            continue;
        };
        let is_rigid: bool = storage == Storage::Plain || layout.length != Length::Varlena;
        let (form, bytes): (Form, usize) = match stored {
            Varlena::External(pointer) if is_rigid => {
                (Form::Rigid, LENGTH_WORD_BYTES + pointer.datum_length())
            }
            // A one-byte header stays, whatever the column's storage has become.
            Varlena::Plain(datum)
                if layout.length == Length::Varlena && stored_bytes == 1 + datum.len() =>
            {
                (Form::Plain, datum.len())
            }
            _ if is_rigid => (Form::Rigid, stored_bytes),
            Varlena::Plain(datum) => (Form::Plain, datum.len()),
            Varlena::Compressed(compressed) => (Form::Compressed, compressed.bytes().len()),
            Varlena::External(pointer) if pointer.is_compressed() => {
                (Form::Compressed, pointer.stored_length())
            }
            Varlena::External(pointer) => (Form::Plain, pointer.stored_length()),
        };
        values.push(Value {
            column,
            alignment: layout.alignment.into(),
            storage,
            form,
            bytes,
            stored,
        });
    }
    Ok(values)
}

fn length_of(values: &[Value<'_>]) -> usize {
    (values.iter()).fold(0, |offset: usize, value| value.end_after(offset))
}

/// While the values take more than `room`: the first of the longest candidates that a pointer would shorten.
fn longest_of_too_many<'v, 't>(
    values: &'v mut [Value<'t>],
    room: usize,
    is_candidate: impl Fn(&Value<'t>) -> bool,
) -> Option<&'v mut Value<'t>> {
    let is_too_long: bool = length_of(values) > room;
    let can_shrink = |value: &Value<'t>| {
        value.storage != Storage::Plain && value.end_after(0) >= MOVABLE_BYTES_MIN
    };
    (values.iter_mut().rev())
        .filter(|value| is_too_long && can_shrink(value) && is_candidate(value))
        .max_by_key(|value| value.end_after(0))
}

/// Moves the longest values out of line until the row fits.
fn move_out(
    values: &mut [Value<'_>],
    room: usize,
    has_turn: impl Fn(Storage) -> bool,
    moved: &mut Vec<MovedValue>,
) {
    let is_candidate = |value: &Value<'_>| value.form != Form::Rigid && has_turn(value.storage);
    while let Some(value) = longest_of_too_many(values, room, is_candidate) {
        moved.push(move_one(value));
    }
}

fn move_one(value: &mut Value<'_>) -> MovedValue {
    value.form = Form::OutOfLine;
    MovedValue {
        value_id: match value.stored {
            Varlena::External(pointer) => Some(pointer.value_id),
            _ => None,
        },
        bytes: value.bytes as u32,
    }
}
