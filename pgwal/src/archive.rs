//! The segment files in some folders.
//!
//! A name starts with the segment's 24 digits. `.partial` marks one that was still being written, and `.gz`,
//! `.lz4` or `.zst` a compressed one. Anything else in between, such as pgBackRest's checksum, is passed over.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;
use storage_smgr::{Caching, ReadFile, ReadFiles};

use crate::layout::{LONG_HEADER_BYTES, SegmentName};
use crate::{Error, Layout, Spool, Timeline};

/// How much is copied to the spool at a time.
const COPY_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Compression {
    None,
    Gzip,
    Lz4,
    Zstd,
}

/// One copy of a segment.
#[derive(Debug)]
pub(crate) struct SegmentFile {
    pub path: PathBuf,
    pub is_partial: bool,
    compression: Compression,
}

/// The bytes of a segment, in its own file or in the spool.
#[derive(Clone, Debug)]
pub(crate) struct OpenSegment {
    file: Arc<dyn ReadFile>,
    offset: u64,
    pub length: u64,
}

impl OpenSegment {
    /// Reads from `offset` in the segment until `buffer` is full or the bytes end, and says how far that was.
    pub fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let count = (self.length.saturating_sub(offset)).min(buffer.len() as u64);
        (self.file).read_fully(&mut buffer[..count as usize], self.offset + offset)
    }
}

/// The segments and timeline histories in some folders, such as `pg_wal` and an archive.
#[derive(Debug)]
pub struct Archive {
    pub(crate) files: Arc<dyn ReadFiles>,
    pub(crate) layout: Layout,
    pub(crate) folders: Vec<PathBuf>,
    /// The copies of each, in the order of their folders.
    pub(crate) segments: BTreeMap<SegmentName, Vec<Arc<SegmentFile>>>,
    pub(crate) histories: BTreeMap<Timeline, SegmentFile>,
    copies_all: bool,
    spool: Spool,
    spooled: Mutex<HashMap<PathBuf, OpenSegment>>,
}

impl Archive {
    /// Lists `folders`. One that is absent counts as empty.
    pub fn list(
        files: Arc<dyn ReadFiles>,
        folders: &[PathBuf],
        layout: Layout,
    ) -> Result<Self, Error> {
        let (mut segments, mut histories) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        for folder in folders {
            let mut names = match files.list(folder) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
                names => names.map_err(Error::io(folder))?,
            };
            names.sort_unstable();
            for name in names.iter().filter_map(|name| name.to_str()) {
                let (stem, file) = SegmentFile::named(folder, name);
                if let Some(timeline) = stem.strip_suffix(".history") {
                    let timeline = u32::from_str_radix(timeline, 16).map(Timeline);
                    histories.extend(timeline.map(|timeline| (timeline, file)));
                } else if let Some(name) = layout.parse_name(stem)
                    && (stem.len() == 24 || stem[24..].starts_with('-'))
                    && !stem.contains('.')
                {
                    segments.entry(name).or_default().push(Arc::new(file));
                }
            }
        }
        Ok(Self {
            files,
            layout,
            folders: folders.to_owned(),
            segments,
            histories,
            copies_all: false,
            spool: Spool::default(),
            spooled: Mutex::default(),
        })
    }

    /// Has each segment copied to a temporary file when it is first read, since a running server reuses them.
    #[must_use]
    pub fn copying(self) -> Self {
        Self {
            copies_all: true,
            ..self
        }
    }

    /// What the control file said of it.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Fails if a folder's newest segment is another cluster's. Its names might never clash with ours.
    pub fn require_own(&self) -> Result<(), Error> {
        for folder in &self.folders {
            let mut newest_first = self.segments.values().rev().flatten();
            if let Some(file) = newest_first.find(|file| file.path.parent() == Some(folder))
                && self.layout.is_foreign(&self.header_of(file)?)
            {
                let path = file.path.clone();
                return Err(Error::Foreign { path });
            }
        }
        Ok(())
    }

    /// The first bytes of a segment, or as many as it has.
    pub(crate) fn header_of(&self, file: &SegmentFile) -> Result<Vec<u8>, Error> {
        match self.read_start(file, LONG_HEADER_BYTES) {
            Err(Error::Io { cause, .. }) if is_about_contents(&cause) => Ok(Vec::new()),
            result => result,
        }
    }

    pub(crate) fn read_start(&self, file: &SegmentFile, bytes: u64) -> Result<Vec<u8>, Error> {
        let mut start = Vec::new();
        let open = self.files.open(&file.path, Caching::Buffered);
        open.and_then(|open| file.decode(open)?.take(bytes).read_to_end(&mut start))
            .map_err(Error::io(&file.path))?;
        Ok(start)
    }

    /// `None` if the file has gone since it was listed.
    pub(crate) fn open(&self, file: &SegmentFile) -> Result<Option<OpenSegment>, Error> {
        if let Some(segment) = self.spooled.lock().get(&file.path) {
            return Ok(Some(segment.clone()));
        }
        let open = |length| Ok((self.files.open(&file.path, Caching::Buffered)?, length));
        let (open, length) = match self.files.length(&file.path).and_then(open) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            result => result.map_err(Error::io(&file.path))?,
        };
        if file.compression == Compression::None && !self.copies_all && !open.is_remote() {
            return Ok(Some(OpenSegment {
                file: open,
                offset: 0,
                length,
            }));
        }
        let segment = self.copy_to_spool(file, open)?;
        (self.spooled.lock()).insert(file.path.clone(), segment.clone());
        Ok(Some(segment))
    }

    /// A compressed file that is cut or damaged gives a short segment, so that its first records still count.
    fn copy_to_spool(
        &self,
        file: &SegmentFile,
        open: Arc<dyn ReadFile>,
    ) -> Result<OpenSegment, Error> {
        let offset = self.spool.reserve(self.layout.segment_bytes);
        let (mut length, mut buffer) = (0, vec![0; COPY_BYTES]);
        let mut copy = || {
            let mut source = (file.decode(Arc::clone(&open))).map_err(Error::io(&file.path))?;
            while length < self.layout.segment_bytes {
                let room = (self.layout.segment_bytes - length).min(COPY_BYTES as u64);
                let count =
                    (source.read(&mut buffer[..room as usize])).map_err(Error::io(&file.path))?;
                if count == 0 {
                    break;
                }
                self.spool.write_at(&buffer[..count], offset + length)?;
                length += count as u64;
            }
            Ok(())
        };
        match copy() {
            Err(Error::Io { cause, .. }) if is_about_contents(&cause) => {}
            result => result?,
        }
        Ok(OpenSegment {
            file: self.spool.file().map_err(Error::Spool)?.clone(),
            offset,
            length,
        })
    }
}

/// Whether a decoder has refused a file's bytes, or it has none.
fn is_about_contents(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidData, InvalidInput, NotFound, UnexpectedEof};
    matches!(
        error.kind(),
        InvalidData | InvalidInput | NotFound | UnexpectedEof
    ) || (error.get_ref()).is_some_and(|it| it.is::<ruzstd::decoding::errors::FrameDecoderError>())
}

impl SegmentFile {
    /// The name without its endings, and the file.
    pub fn named<'a>(folder: &Path, name: &'a str) -> (&'a str, Self) {
        let stem = name.trim_end_matches(".partial");
        let (stem, compression) = match stem.rsplit_once('.') {
            Some((stem, "gz")) => (stem, Compression::Gzip),
            Some((stem, "lz4")) => (stem, Compression::Lz4),
            Some((stem, "zst" | "zstd")) => (stem, Compression::Zstd),
            _ => (stem, Compression::None),
        };
        let file = Self {
            path: folder.join(name),
            is_partial: name.contains(".partial"),
            compression,
        };
        (stem.trim_end_matches(".partial"), file)
    }

    fn decode(&self, file: Arc<dyn ReadFile>) -> io::Result<Box<dyn Read>> {
        let buffer_bytes = if file.is_remote() {
            COPY_BYTES
        } else {
            64 << 10
        };
        let bytes = io::BufReader::with_capacity(buffer_bytes, file.in_order());
        Ok(match self.compression {
            Compression::None => Box::new(bytes),
            Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(bytes)),
            Compression::Lz4 => Box::new(lz4_flex::frame::FrameDecoder::new(bytes)),
            Compression::Zstd => {
                Box::new(ruzstd::decoding::StreamingDecoder::new(bytes).map_err(io::Error::other)?)
            }
        })
    }
}
