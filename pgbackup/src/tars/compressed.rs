//! A compressed tar, which can be decoded only from its start.
//!
//! The first pass learns the members, and spools those that every question needs: the catalogs, the WAL and the other
//! small files. When another is read, a later pass goes as far as that one, and waits there for the next.

use std::collections::HashSet;
use std::fmt;
use std::io::{self, IoSliceMut, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use storage_page::PAGE_SIZE;
use storage_smgr::{Fork, ReadFile};

use super::headers::{Headers, Source};
use crate::BackupOptions;
use crate::error::invalid;
use crate::files::{Chunks, Compression, Decoded, Member, Slice, Spool, Tree};
use crate::incremental::PREFIX;
use crate::options::ByteProgress;

/// Relations with lower numbers are catalogs.
const FIRST_USER_NUMBER: u32 = 16384;

/// A larger catalog holds large objects or statistics, and a larger file that is no relation's is a log.
const CATALOG_BYTES_MAX: u64 = 32 << 20;

/// Small relations of users are spooled unasked, up to a total. They spare a pass, and may be rewritten catalogs.
const SMALL_BYTES_MAX: u64 = 1 << 20;
const SMALL_TOTAL_BYTES_MAX: u64 = 32 << 20;

/// A table, its index and its TOAST relations take this many at worst. Whoever needs more gets all that is passed.
const SPARING_PASSES_MAX: u32 = 4;

/// How far past the tar's end we look for the end of the stream, which has its checksum.
const PADDING_BYTES_MAX: u64 = 16 << 20;

/// A relation's folder and number.
type Relation = (PathBuf, u32);

#[derive(Debug)]
struct Extent {
    start: u64,
    length: u64,
    relation: Option<Relation>,
    /// What the first pass has spooled of its start.
    head: Slice,
    whole: OnceLock<Slice>,
}

/// The decoded bytes, and how far they have been read.
struct Cursor {
    chunks: Chunks,
    position: u64,
}

impl Cursor {
    fn open(
        file: &Slice,
        compression: Compression,
        progress: Option<ByteProgress>,
    ) -> io::Result<Self> {
        let (total, mut done) = (file.length, 0);
        let counted = file.clone().in_order().watched(move |chunk| {
            done += chunk.as_ref().map_or(0, |it| it.len() as u64);
            progress.iter().for_each(|progress| progress(done, total));
        });
        Ok(Self {
            chunks: Decoded::open(counted, compression)?.on_own_thread()?,
            position: 0,
        })
    }

    fn skip_to(&mut self, offset: u64) -> io::Result<()> {
        self.position += self.chunks.pass(offset - self.position, |_| Ok(()))?;
        Ok(())
    }

    fn spool(&mut self, start: u64, length: u64, spool: &mut Spool) -> io::Result<Slice> {
        self.skip_to(start)?;
        let spooled = spool.append(&mut self.chunks, length)?;
        self.position += spooled.length;
        Ok(spooled)
    }
}

impl Source for Cursor {
    fn bytes(&mut self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        self.skip_to(offset)?;
        let mut bytes = Vec::new();
        self.position += (&mut self.chunks).take(length).read_to_end(&mut bytes)? as u64;
        Ok(bytes)
    }
}

struct Archive {
    file: Slice,
    compression: Compression,
    /// In the order in which they lie.
    extents: Vec<Extent>,
    later: Mutex<LaterPasses>,
}

struct LaterPasses {
    spool: Spool,
    cursor: Option<Cursor>,
    count: u32,
    /// The relations that have been read, whose other segments and forks will be next.
    wanted: HashSet<Relation>,
}

/// Adds the members of `file` to `tree`, under `place`.
pub(super) fn add_members(
    file: Slice,
    compression: Compression,
    place: &Path,
    tree: &mut Tree,
    options: &BackupOptions,
) -> io::Result<()> {
    let mut cursor = Cursor::open(&file, compression, options.progress.clone())?;
    let (mut headers, mut spool, mut small_bytes) = (Headers::default(), Spool::new()?, 0);
    let (mut paths, mut extents) = (Vec::new(), Vec::new());
    while let Some(entry) = headers.next(&mut cursor)? {
        let (path, start, length) = (place.join(&entry.path), entry.start, entry.length);
        if entry.is_folder {
            tree.add(&path, None)?;
            continue;
        }
        let (relation, is_incremental) = relation_of(&path);
        let is_users = relation
            .as_ref()
            .is_some_and(|(_, number)| *number >= FIRST_USER_NUMBER);
        let head_bytes = if options.will_read_all
            || path.starts_with("pg_wal")
            || (!is_users && length <= CATALOG_BYTES_MAX)
        {
            length
        } else if length <= SMALL_BYTES_MAX && small_bytes + length <= SMALL_TOTAL_BYTES_MAX {
            small_bytes += length;
            length
        } else if is_incremental {
            // Its header, with four bytes for each page, gives the length of the file that it stands for.
            length.min(PAGE_SIZE as u64 + length / PAGE_SIZE as u64 * 4)
        } else {
            0
        };
        let head = cursor.spool(start, head_bytes, &mut spool)?;
        extents.push(Extent {
            start,
            length,
            relation,
            head,
            whole: OnceLock::new(),
        });
        paths.push(path);
    }
    cursor.skip_to(cursor.position + PADDING_BYTES_MAX)?;

    let later = Mutex::new(LaterPasses {
        spool,
        cursor: None,
        count: 0,
        wanted: HashSet::new(),
    });
    let archive = Arc::new(Archive {
        file,
        compression,
        extents,
        later,
    });
    for (index, path) in paths.iter().enumerate() {
        let member: Arc<dyn Member> = match &archive.extents[index] {
            extent if extent.is_spooled() => Arc::new(extent.head.clone()),
            _ => Arc::new(Unspooled {
                archive: archive.clone(),
                index,
            }),
        };
        tree.add(path, Some(member))?;
    }
    Ok(())
}

/// Whose file it is, and whether it has only some of the pages.
fn relation_of(path: &Path) -> (Option<Relation>, bool) {
    let name = path
        .file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default();
    let is_among_relations = ["base", "global", "pg_tblspc"]
        .iter()
        .any(|top| path.starts_with(top));
    let parsed =
        Fork::parse_name(name.trim_start_matches(PREFIX).as_ref()).filter(|_| is_among_relations);
    (
        parsed.map(|(number, ..)| (path.with_file_name(""), number)),
        name.starts_with(PREFIX),
    )
}

impl Extent {
    fn is_spooled(&self) -> bool {
        self.head.length == self.length || self.whole.get().is_some()
    }
}

impl Archive {
    fn fetch<'a>(&'a self, wanted: &'a Extent) -> io::Result<&'a Slice> {
        if let Some(whole) = wanted.whole.get() {
            return Ok(whole);
        }
        let later = &mut *self.later.lock();
        if let Some(whole) = wanted.whole.get() {
            return Ok(whole);
        }
        later.wanted.extend(wanted.relation.clone());
        let mut cursor = match later.cursor.take().filter(|it| it.position <= wanted.start) {
            Some(cursor) => cursor,
            None => {
                later.count += 1;
                Cursor::open(&self.file, self.compression, None)?
            }
        };
        let passed = cursor.position..=wanted.start;
        for extent in self
            .extents
            .iter()
            .filter(|it| passed.contains(&it.start) && !it.is_spooled())
        {
            if extent.start == wanted.start
                || later.count > SPARING_PASSES_MAX
                || (extent.relation.as_ref()).is_some_and(|it| later.wanted.contains(it))
            {
                let whole = cursor.spool(extent.start, extent.length, &mut later.spool)?;
                if whole.length < extent.length {
                    return Err(invalid("its tar has been cut short since it was opened"));
                }
                extent.whole.get_or_init(|| whole);
            }
        }
        later.cursor = Some(cursor);
        Ok(wanted.whole.get().expect("it was the last to be passed"))
    }
}

/// A member that the first pass has left.
struct Unspooled {
    archive: Arc<Archive>,
    index: usize,
}

impl Unspooled {
    fn extent(&self) -> &Extent {
        &self.archive.extents[self.index]
    }
}

impl Member for Unspooled {
    fn length(&self) -> io::Result<u64> {
        Ok(self.extent().length)
    }

    fn open(self: Arc<Self>) -> io::Result<Arc<dyn ReadFile>> {
        Ok(self)
    }
}

impl ReadFile for Unspooled {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        match self.extent() {
            extent if offset < extent.head.length => extent.head.read_at(buffers, offset),
            extent => self.archive.fetch(extent)?.read_at(buffers, offset),
        }
    }

    fn read_cached(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        (self.extent().whole.get().ok_or(io::ErrorKind::WouldBlock)?).read_cached(buffers, offset)
    }

    fn is_remote(&self) -> bool {
        false
    }
}

impl fmt::Debug for Unspooled {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.extent().fmt(formatter)
    }
}
