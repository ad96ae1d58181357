//! The one line in a database's marker file.
//!
//! ```text
//! millrace 1
//! millrace 1 segment_blocks=64
//! ```
//!
//! After the format's version come the settings that differ from their defaults. A reader refuses one that it
//! does not know, so a later release can add a feature and keep only the databases that use it from this one.
//!
//! Whatever follows the line is ignored: an interrupted creation may have left it.

use std::fmt;
use std::num::NonZeroU32;
use std::str::SplitWhitespace;

/// The file's name, and its first word.
pub(super) const MARKER: &str = "millrace";

/// The format that this release writes.
const FORMAT_VERSION: u32 = 1;

/// 1 GiB. This is part of the format, whatever the storage layer's default may become.
const DEFAULT_SEGMENT_BLOCKS: NonZeroU32 = NonZeroU32::new(131_072).expect("not zero");

const SEGMENT_BLOCKS: &str = "segment_blocks=";

/// What a finished marker says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Marker {
    pub segment_blocks: NonZeroU32,
}

impl Default for Marker {
    fn default() -> Self {
        Self {
            segment_blocks: DEFAULT_SEGMENT_BLOCKS,
        }
    }
}

impl Marker {
    /// `None` if the bytes are what an interrupted write of a marker leaves: its beginning, or zeros.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, String> {
        let text: &str = &String::from_utf8_lossy(bytes);
        let text: &str = text.trim_end_matches('\0');
        let opening: String = format!("{MARKER} {FORMAT_VERSION} ");
        if !text.contains('\n') && (opening.starts_with(text) || text.starts_with(&opening)) {
            return Ok(None);
        }

        let mut words: SplitWhitespace<'_> =
            text.lines().next().unwrap_or_default().split_whitespace();
        match (words.next(), words.next().map(str::parse::<u64>)) {
            (Some(MARKER), Some(Ok(version))) if version == FORMAT_VERSION.into() => {}
            (Some(MARKER), Some(Ok(version @ 1..))) => {
                return Err(format!(
                    "it has format version {version}, and this release reads up to {FORMAT_VERSION}; use a newer Millrace"
                ));
            }
            _ => {
                return Err(format!(
                    "its file {MARKER:?} does not name a format version"
                ));
            }
        }
        let mut marker: Self = Self::default();
        for word in words {
            let Some(Ok(blocks)) = word.strip_prefix(SEGMENT_BLOCKS).map(str::parse) else {
                return Err(format!(
                    "its format has the setting {word:?}, which this release does not know; use a newer Millrace"
                ));
            };
            marker.segment_blocks = blocks;
        }
        Ok(Some(marker))
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{MARKER} {FORMAT_VERSION}")?;
        if self.segment_blocks != DEFAULT_SEGMENT_BLOCKS {
            write!(formatter, " {SEGMENT_BLOCKS}{}", self.segment_blocks)?;
        }
        writeln!(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_line_is_a_marker() {
        for (line, blocks) in [
            ("millrace 1\n", 131_072),
            ("millrace 1 segment_blocks=64\n", 64),
        ] {
            let marker = Marker::parse(line.as_bytes()).unwrap().unwrap();
            assert_eq!(marker.segment_blocks.get(), blocks);
            assert_eq!(marker.to_string(), line);
            for length in 0..line.len() {
                let mut torn = line.as_bytes()[..length].to_vec();
                assert_eq!(Marker::parse(&torn), Ok(None));
                torn.resize(line.len(), 0);
                assert_eq!(Marker::parse(&torn), Ok(None));
            }
        }
    }

    #[test]
    fn what_a_later_release_may_write_is_refused() {
        for (line, cause) in [
            ("millrace 2\n", "version 2"),
            ("millrace 12 anything", "version 12"),
            ("millrace 1 cipher=aes\n", "cipher=aes"),
            ("millrace 1 segment_blocks=0\n", "segment_blocks=0"),
            ("a shopping list", "does not name"),
        ] {
            assert!(Marker::parse(line.as_bytes()).unwrap_err().contains(cause));
        }
    }
}
