//! What all kinds of backup build their files from.

mod decode;
mod slice;
mod spool;
mod stream;
mod tree;

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use storage_smgr::{Caching, ReadFiles};

pub(crate) use decode::{Compression, Decoded};
pub(crate) use slice::{Slice, limited};
pub(crate) use spool::Spool;
pub(crate) use stream::Chunks;
pub(crate) use tree::{Member, Tree, relative_path};

use crate::Error;
use crate::error::unless_absent;

/// A folder's path, and the files that it is a path in.
#[derive(Clone, Debug)]
pub(crate) struct Folder {
    pub files: Arc<dyn ReadFiles>,
    pub path: PathBuf,
}

impl Folder {
    pub fn new(files: Arc<dyn ReadFiles>, path: &Path) -> Self {
        Self {
            files,
            path: path.to_owned(),
        }
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path.join(name)
    }

    pub fn below(&self, name: impl AsRef<Path>) -> Self {
        Self::new(self.files.clone(), &self.join(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.files.length(&self.join(name)).is_ok()
    }

    /// Its names that are text, in order. It has none if it is absent.
    pub fn names(&self) -> Result<Vec<String>, Error> {
        let names = unless_absent(self.files.list(&self.path)).map_err(Error::io(&self.path))?;
        let mut names: Vec<_> = names
            .into_iter()
            .flatten()
            .flat_map(OsString::into_string)
            .collect();
        names.sort_unstable();
        Ok(names)
    }

    /// One of its files, unless that is absent.
    pub fn open(&self, name: impl AsRef<Path>) -> Result<Option<Slice>, Error> {
        let path = self.join(name);
        let open = |length| {
            Ok(Slice::new(
                self.files.open(&path, Caching::Buffered)?,
                0,
                length,
            ))
        };
        unless_absent(self.files.length(&path).and_then(open)).map_err(Error::io(&path))
    }

    /// The first `limit` bytes of one of its files, unless that is absent.
    pub fn read(&self, name: &str, limit: u64) -> Result<Option<Vec<u8>>, Error> {
        let Some(file) = self.open(name)? else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        (file.part(0, limit).in_order().read_to_end(&mut bytes))
            .map_err(Error::io(&self.join(name)))?;
        Ok(Some(bytes))
    }
}
