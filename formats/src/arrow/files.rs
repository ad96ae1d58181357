//! Writing batches out, with the work shared among the scan's jobs.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use arrow_array::RecordBatch;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::ArrowError;
use engine::{Emit, Rows};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::Batches;
use super::write_behind::WriteBehind;
use crate::PrintError;

/// A row group holds the rows of so many blocks, or ends earlier at so many bytes. Each job has one in memory.
const GROUP_BLOCKS: u32 = 4096;
const GROUP_BYTES: usize = 32 << 20;

/// A column with more distinct values than fit this gains little from a dictionary, and pays much for trying.
const DICTIONARY_BYTES: usize = 64 << 10;

/// A data page of this size is still in the processor's cache when it is compressed.
const DATA_PAGE_BYTES: usize = 256 << 10;

type Group = Result<Vec<ArrowColumnChunk>, ParquetError>;

impl Batches<'_> {
    /// Writes an Arrow IPC stream. After a failure it has no end marker.
    pub fn write_arrow(&self, out: &mut dyn Write) -> Result<(), PrintError> {
        let mut writer = StreamWriter::try_new(out, &self.schema)?;
        let work = |rows: &mut Rows<'_>, emit: Emit<'_, RecordBatch>| {
            while self.next_of(rows)?.is_some_and(&mut *emit) {}
            Ok(())
        };
        self.scan
            .map_rows(work, |batch| writer.write(&batch).map_err(PrintError::from))?;
        Ok(writer.finish()?)
    }

    /// Writes a Parquet file, compressed with Snappy, and returns its number of rows. After a failure it has no footer.
    pub fn write_parquet(&self, out: &mut (dyn Write + Send)) -> Result<u64, PrintError> {
        if self.schema.fields().is_empty() {
            return Err(self
                .scan
                .table()
                .refusal("Parquet needs at least one column".to_owned())
                .into());
        }
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_data_page_size_limit(DATA_PAGE_BYTES)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let (mut file, groups) =
            ArrowWriter::try_new(out, self.schema.clone(), Some(properties.build()))?
                .into_serialized_writer()?;
        let work = |rows: &mut Rows<'_>, emit: Emit<'_, Group>| {
            // The number of a group matters only to encryption.
            while self
                .next_group(rows, groups.create_column_writers(0))?
                .is_some_and(&mut *emit)
            {}
            Ok(())
        };
        self.scan.map_stretches(GROUP_BLOCKS, work, |group| {
            let mut writer = file.next_row_group()?;
            group?
                .into_iter()
                .try_for_each(|chunk| chunk.append_to_row_group(&mut writer))?;
            writer.close().map(drop).map_err(PrintError::from)
        })?;
        Ok(file.close()?.file_metadata().num_rows().unsigned_abs())
    }

    /// The same into an empty file, most of which is on its way to the device by the end. The caller syncs it.
    pub fn write_parquet_file(&self, file: &File) -> Result<u64, PrintError> {
        let mut out = BufWriter::new(WriteBehind::new(file));
        let rows = self.write_parquet(&mut out)?;
        out.flush()?;
        Ok(rows)
    }

    fn next_group(
        &self,
        rows: &mut Rows<'_>,
        mut writers: Result<Vec<ArrowColumnWriter>, ParquetError>,
    ) -> Result<Option<Group>, engine::Error> {
        let mut is_empty = true;
        while let Ok(columns) = &mut writers
            && (is_empty
                || columns
                    .iter()
                    .map(ArrowColumnWriter::memory_size)
                    .sum::<usize>()
                    < GROUP_BYTES)
            && let Some(batch) = self.next_of(rows)?
        {
            is_empty = false;
            if let Err(error) = encode(&batch, columns) {
                writers = Err(error);
            }
        }
        let close = |writers: Vec<_>| writers.into_iter().map(ArrowColumnWriter::close).collect();
        Ok((!is_empty || writers.is_err()).then(|| writers.and_then(close)))
    }
}

fn encode(batch: &RecordBatch, writers: &mut [ArrowColumnWriter]) -> Result<(), ParquetError> {
    let mut writers = writers.iter_mut();
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        for (leaf, writer) in compute_leaves(field, column)?.iter().zip(&mut writers) {
            writer.write(leaf)?;
        }
    }
    Ok(())
}

/// The output's own error stays what it was, so that a closed pipe can be told.
impl From<ParquetError> for PrintError {
    fn from(error: ParquetError) -> Self {
        Self::Output(match error {
            ParquetError::External(cause) => {
                cause.downcast().map_or_else(io::Error::other, |it| *it)
            }
            other => io::Error::other(other),
        })
    }
}

impl From<ArrowError> for PrintError {
    fn from(error: ArrowError) -> Self {
        Self::Output(match error {
            ArrowError::IoError(_, cause) => cause,
            other => io::Error::other(other),
        })
    }
}
