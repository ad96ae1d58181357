//! A scan's rows as Arrow record batches, an Arrow IPC stream, or a Parquet file.
//!
//! | Column | Arrow |
//! |---|---|
//! | `bool`, integers, floats, `bytea` | The same. `oid` and `xid` are `UInt32` |
//! | `numeric(p, s)`, with s from 0 to p and p up to 38 | `Decimal128` |
//! | `date`, `time`, `timestamp`, `timestamptz` | `Date32`, and `Time64` and `Timestamp` in microseconds |
//! | `uuid`, `json`, `jsonb` | The canonical extension types |
//! | Arrays, composites | `List`, `Struct` |
//! | All others | `Utf8`, as `COPY` prints them |
//!
//! A value that its Arrow type cannot hold is an error: NaN in a decimal, an infinite date or timestamp, the time 24:00,
//! and an array that has several dimensions or does not start at 1. Such a column can be had as text.
//!
//! ```
//! use engine::{Database, Options, Query};
//! use formats::arrow::Batches;
//!
//! # let folder = tempfile::tempdir()?;
//! let database = Database::create(folder.path(), Options::default())?;
//! let transaction = database.begin_write()?;
//! transaction.create_table("orders", "id int4, item text")?.insert(&[&1, &"tea"])?;
//! transaction.commit()?;
//!
//! let (snapshot, owner) = (database.begin_read(), database.owner());
//! let scan = snapshot.scan("orders", &Query::new())?;
//! for batch in Batches::new(&scan, &[])?.read(&owner) {
//!     assert_eq!(batch?.num_rows(), 1);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builder;
mod files;
mod write_behind;

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Schema, SchemaRef};
use engine::{Error, Remedy, ResourceOwner, Row, Rows, Scan, names};

use builder::{Builder, Problem};
pub use {arrow_array, arrow_schema};

/// A batch ends at either of these, so that it stays in the processor's cache.
const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 1 << 20;

/// A scan, and the Arrow types of its columns.
#[derive(Debug)]
pub struct Batches<'a> {
    scan: &'a Scan<'a>,
    schema: SchemaRef,
    is_text: Vec<bool>,
}

impl<'a> Batches<'a> {
    /// The columns in `as_text`, which are named as in a query, become `Utf8` whatever their types.
    pub fn new(scan: &'a Scan<'a>, as_text: &[String]) -> Result<Self, Error> {
        let mut is_text = vec![false; scan.columns().len()];
        for list in as_text {
            for name in names::split_columns(list)? {
                let position = scan
                    .columns()
                    .position(|(known, _)| names::matches(&name, known));
                let unknown = || {
                    scan.table()
                        .refusal(format!("it has no column {name:?} to write as text"))
                };
                is_text[position.ok_or_else(unknown)?] = true;
            }
        }
        let mut batches = Self {
            scan,
            schema: Arc::new(Schema::empty()),
            is_text,
        };
        let fields: Vec<_> = batches
            .builders()
            .iter()
            .map(|it| it.field().clone())
            .collect();
        batches.schema = Arc::new(Schema::new(fields));
        Ok(batches)
    }

    /// That of every batch.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The batches, on the calling thread.
    pub fn read(
        &self,
        owner: &'a ResourceOwner,
    ) -> impl Iterator<Item = Result<RecordBatch, Error>> {
        let (mut rows, mut has_failed) = (self.scan.rows(owner), false);
        std::iter::from_fn(move || {
            let next = (!has_failed).then(|| self.next_of(&mut rows))?;
            has_failed = next.is_err();
            next.transpose()
        })
    }

    fn builders(&self) -> Vec<Builder<'a>> {
        let encoding = &self
            .scan
            .table()
            .transaction()
            .catalog()
            .database()
            .encoding;
        (self.scan.columns().enumerate())
            .map(|(column, (name, value_type))| match self.is_text[column] {
                true => Builder::of_text(name, value_type, encoding),
                false => Builder::new(name, value_type, self.scan.type_modifier(column), encoding),
            })
            .collect()
    }

    fn next_of(&self, rows: &mut Rows<'_>) -> Result<Option<RecordBatch>, Error> {
        let (mut builders, mut count, mut bytes) = (self.builders(), 0, 0);
        while count < BATCH_ROWS
            && bytes < BATCH_BYTES
            && let Some(row) = rows.next_row()?
        {
            for (column, builder) in builders.iter_mut().enumerate() {
                bytes += builder
                    .push(row.datum(column))
                    .map_err(|problem| self.failure(&row, column, problem))?;
            }
            count += 1;
        }
        let columns = builders.into_iter().map(Builder::finish).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options);
        Ok(Some(batch.expect("the builders made the schema")).filter(|_| count > 0))
    }

    #[cold]
    fn failure(&self, row: &Row<'_>, column: usize, problem: Problem) -> Error {
        let what = match problem {
            Problem::Malformed(error) => return row.malformed(error),
            Problem::NotUtf8 => return row.unconvertible(column),
            Problem::Unfit(what) => what,
        };
        let (table, field) = (self.scan.table(), self.schema.field(column));
        let (name, id) = (field.name(), row.id());
        let reason = format!(
            "column {name:?} of the row at {id} has {what}, which Arrow and Parquet cannot hold as such; write the column as text"
        );
        table.refusal(reason).with_remedy(Remedy::WriteAsText)
    }
}
