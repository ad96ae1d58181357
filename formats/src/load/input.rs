//! A window of decoded text that slides over the file.
//!
//! Bytes that are not text in the encoding end the window; they are never replaced. That is
//! reported only when the reader gets there, so that it knows the line and the column.

use std::io::Read;

use encoding_rs::{Decoder, DecoderResult, Encoding};

use super::error::{LoadError, SyntaxProblem, excerpt};
use super::record::line_starts;

/// Small enough for the text to be split while it is still in the processor's cache.
const CHUNK_BYTES: usize = 128 << 10;

/// What follows the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Beyond {
    MoreText,
    Nothing,
    BadBytes,
}

pub(super) struct Input {
    source: Box<dyn Read + Send>,
    decoder: Decoder,
    /// `None` until something has been read.
    has_byte_order_mark: Option<bool>,
    chunk: Vec<u8>,
    decoded: String,
    window: String,
    beyond: Beyond,
}

impl Input {
    /// A byte-order mark overrides `encoding`.
    pub(super) fn new(source: Box<dyn Read + Send>, encoding: &'static Encoding) -> Self {
        Self {
            source,
            decoder: encoding.new_decoder(),
            chunk: Vec::with_capacity(CHUNK_BYTES),
            has_byte_order_mark: None,
            decoded: String::new(),
            window: String::new(),
            beyond: Beyond::MoreText,
        }
    }

    #[inline]
    pub(super) fn window(&self) -> &str {
        &self.window
    }

    #[inline]
    pub(super) fn beyond(&self) -> Beyond {
        self.beyond
    }

    pub(super) fn encoding(&self) -> &'static Encoding {
        self.decoder.encoding()
    }

    pub(super) fn has_byte_order_mark(&self) -> bool {
        self.has_byte_order_mark == Some(true)
    }

    /// Drops the window's first `consumed` bytes, and reads until it holds at least `wanted`.
    pub(super) fn slide(&mut self, consumed: usize, wanted: usize) -> Result<(), LoadError> {
        self.window.drain(..consumed);
        while self.window.len() < wanted && self.beyond == Beyond::MoreText {
            self.chunk.clear();
            let mut limited = self.source.by_ref().take(CHUNK_BYTES as u64);
            if let Err(source) = limited.read_to_end(&mut self.chunk) {
                return Err(LoadError::Read(source));
            }
            (self.has_byte_order_mark)
                .get_or_insert_with(|| Encoding::for_bom(&self.chunk).is_some());
            self.decode_chunk();
        }
        Ok(())
    }

    /// The error for the bad bytes after the window, given that `line` begins at `start`.
    pub(super) fn bad_bytes(&self, start: usize, line: u64, column: Option<String>) -> LoadError {
        const CONTEXT_BYTES: usize = 40;
        let text: &str = &self.window[start..];
        let (lines, last_start): (usize, usize) =
            line_starts(text).enumerate().last().unwrap_or_default();
        let context: usize = text.floor_char_boundary(text.len().saturating_sub(CONTEXT_BYTES));
        let problem: SyntaxProblem = SyntaxProblem::Encoding {
            before: excerpt(&text[context.max(last_start)..]),
            encoding: self.encoding().name(),
        };
        LoadError::Syntax {
            line: line + lines as u64,
            column,
            problem,
        }
    }

    fn decode_chunk(&mut self) {
        let is_last: bool = self.chunk.len() < CHUNK_BYTES;
        // The decoder touches all the room that it is given, so it does not get the window's.
        self.decoded.clear();
        let room: Option<usize> =
            (self.decoder).max_utf8_buffer_length_without_replacement(self.chunk.len());
        self.decoded.reserve(room.expect("a chunk is small"));
        let (outcome, _): (DecoderResult, usize) = (self.decoder)
            .decode_to_string_without_replacement(&self.chunk, &mut self.decoded, is_last);
        self.window.push_str(&self.decoded);
        self.beyond = match outcome {
            DecoderResult::InputEmpty if is_last => Beyond::Nothing,
            DecoderResult::InputEmpty => Beyond::MoreText,
            DecoderResult::Malformed(..) => Beyond::BadBytes,
            DecoderResult::OutputFull => unreachable!("there was room for the worst case"),
        };
    }
}
