//! The one line in a database's marker file.
//!
//! ```text
//! millrace 2
//! millrace 2 segment_blocks=64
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
pub(super) const FORMAT_VERSION: u32 = 2;

/// 1 GiB. This is part of the format, whatever the storage layer's default may become.
const DEFAULT_SEGMENT_BLOCKS: NonZeroU32 = NonZeroU32::new(131_072).expect("not zero");

const SEGMENT_BLOCKS: &str = "segment_blocks=";

/// What a finished marker says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Marker {
    pub version: u32,
    pub segment_blocks: NonZeroU32,
}

impl Default for Marker {
    fn default() -> Self {
        Self {
            version: FORMAT_VERSION,
            segment_blocks: DEFAULT_SEGMENT_BLOCKS,
        }
    }
}

/// Why a file is no marker that this release can follow.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Unusable {
    /// It is what an interrupted write of a marker leaves: its beginning, or zeros.
    Unfinished,
    /// It does not name a format version.
    Foreign,
    /// It is from a later release, for this reason.
    Newer(String),
}

impl Marker {
    pub fn parse(bytes: &[u8]) -> Result<Self, Unusable> {
        let text: &str = &String::from_utf8_lossy(bytes);
        let text: &str = text.trim_end_matches('\0');
        let mut openings = (1..=FORMAT_VERSION).map(|version| format!("{MARKER} {version} "));
        if !text.contains('\n')
            && openings.any(|opening| opening.starts_with(text) || text.starts_with(&opening))
        {
            return Err(Unusable::Unfinished);
        }

        let mut words: SplitWhitespace<'_> =
            text.lines().next().unwrap_or_default().split_whitespace();
        let mut marker = Self::default();
        match (words.next(), words.next().map(str::parse::<u64>)) {
            (Some(MARKER), Some(Ok(version))) if version > FORMAT_VERSION.into() => {
                return Err(Unusable::Newer(format!(
                    "it has format version {version}, and this release reads up to {FORMAT_VERSION}"
                )));
            }
            (Some(MARKER), Some(Ok(version @ 1..))) => marker.version = version as u32,
            _ => return Err(Unusable::Foreign),
        }
        for word in words {
            let Some(Ok(blocks)) = word.strip_prefix(SEGMENT_BLOCKS).map(str::parse) else {
                return Err(Unusable::Newer(format!(
                    "its format has the setting {word:?}, which this release does not know"
                )));
            };
            marker.segment_blocks = blocks;
        }
        Ok(marker)
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{MARKER} {}", self.version)?;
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
            ("millrace 2\n", 131_072),
            ("millrace 2 segment_blocks=64\n", 64),
        ] {
            let marker = Marker::parse(line.as_bytes()).unwrap();
            assert_eq!(marker.segment_blocks.get(), blocks);
            assert_eq!(marker.to_string(), line);
            for length in 0..line.len() {
                let mut torn = line.as_bytes()[..length].to_vec();
                assert_eq!(Marker::parse(&torn), Err(Unusable::Unfinished));
                torn.resize(line.len(), 0);
                assert_eq!(Marker::parse(&torn), Err(Unusable::Unfinished));
            }
        }
    }

    #[test]
    fn what_a_later_release_may_write_is_refused() {
        for (line, cause) in [
            ("millrace 3\n", "version 3"),
            ("millrace 12 anything", "version 12"),
            ("millrace 1 cipher=aes\n", "cipher=aes"),
            ("millrace 1 segment_blocks=0\n", "segment_blocks=0"),
            ("a shopping list", "Foreign"),
        ] {
            let refusal = format!("{:?}", Marker::parse(line.as_bytes()).unwrap_err());
            assert!(refusal.contains(cause), "{refusal}");
        }
    }
}
