//! Decompression.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Chunks;
use crate::error::invalid;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    Bzip2,
    Gzip,
    Lz4,
    Zstd,
}

impl Compression {
    /// That of a file whose name ends in a dot and `extension`.
    pub fn of_extension(extension: &str) -> Option<Self> {
        match extension {
            "bz2" => Some(Self::Bzip2),
            "gz" => Some(Self::Gzip),
            "lz4" => Some(Self::Lz4),
            "zst" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// A name without the ending that shows its compression.
    pub fn split(name: &str) -> (&str, Self) {
        let split = name
            .rsplit_once('.')
            .and_then(|(stem, it)| Some((stem, Self::of_extension(it)?)));
        split.unwrap_or((name, Self::None))
    }
}

/// Decompressed bytes. What the decoder objects to is damage, and a failure of its source is not.
pub(crate) struct Decoded {
    decoder: Box<dyn Read + Send>,
    has_source_failed: Arc<AtomicBool>,
}

impl Decoded {
    pub fn open(source: Chunks, compression: Compression) -> io::Result<Chunks> {
        let has_source_failed = Arc::new(AtomicBool::new(false));
        let flag = has_source_failed.clone();
        let source =
            source.watched(move |chunk| _ = flag.fetch_or(chunk.is_err(), Ordering::Relaxed));
        let decoder: Box<dyn Read + Send> = match compression {
            Compression::None => return Ok(source),
            Compression::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(source)),
            Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
            Compression::Lz4 => Box::new(lz4_flex::frame::FrameDecoder::new(source)),
            #[cfg(feature = "libzstd")]
            Compression::Zstd => Box::new(zstd::Decoder::with_buffer(source)?),
            #[cfg(not(feature = "libzstd"))]
            Compression::Zstd => Box::new(
                ruzstd::decoding::StreamingDecoder::new(source)
                    .map_err(|cause| blame(io::Error::other(cause), &has_source_failed))?,
            ),
        };
        Ok(Chunks::of(Self {
            decoder,
            has_source_failed,
        }))
    }
}

fn blame(cause: io::Error, has_source_failed: &AtomicBool) -> io::Error {
    match cause.kind() {
        _ if has_source_failed.load(Ordering::Relaxed) => cause,
        io::ErrorKind::UnexpectedEof => invalid("it is cut short"),
        _ => invalid(format_args!("it cannot be decompressed ({cause})")),
    }
}

impl Read for Decoded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (self.decoder.read(buffer)).map_err(|cause| blame(cause, &self.has_source_failed))
    }
}
