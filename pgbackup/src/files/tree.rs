//! A data directory that exists only as a list of names, each with the means to read it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt::Debug;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use storage_smgr::{Caching, ReadFile, ReadFiles};

use super::{Folder, Slice};
use crate::error::invalid;

/// Far deeper than any data directory.
const DEPTH_MAX: usize = 32;

/// A file of a [`Tree`].
pub(crate) trait Member: Debug + Send + Sync {
    fn length(&self) -> io::Result<u64>;

    fn open(self: Arc<Self>) -> io::Result<Arc<dyn ReadFile>>;
}

impl Member for Slice {
    fn length(&self) -> io::Result<u64> {
        Ok(self.length)
    }

    fn open(self: Arc<Self>) -> io::Result<Arc<dyn ReadFile>> {
        Ok(self)
    }
}

#[derive(Debug)]
enum Node {
    Folder(BTreeMap<OsString, Node>),
    File(Arc<dyn Member>),
}

/// Takes the place of what is under one path of some other files.
#[derive(Debug)]
pub(crate) struct Tree {
    place: Folder,
    top: Node,
}

/// A name from an archive or a manifest, which must not lead out of the data directory.
pub(crate) fn relative_path(name: &[u8]) -> io::Result<PathBuf> {
    let path = Path::new(OsStr::from_bytes(name));
    let parts = path.components().filter(|part| *part != Component::CurDir);
    let is_inside = parts
        .clone()
        .all(|part| matches!(part, Component::Normal(_)));
    match is_inside && !name.contains(&0) && parts.clone().count() <= DEPTH_MAX {
        true => Ok(parts.collect()),
        false => Err(invalid(format_args!(
            "it names {path:?}, which is no path in a data directory"
        ))),
    }
}

impl Tree {
    pub fn new(place: Folder) -> Self {
        Self {
            place,
            top: Node::Folder(BTreeMap::new()),
        }
    }

    pub fn into_folder(self) -> Folder {
        let path = self.place.path.clone();
        Folder::new(Arc::new(self), &path)
    }

    /// Adds a file, or without `member` a folder. As in unpacking, the last file of a name stays.
    pub fn add(&mut self, relative: &Path, member: Option<Arc<dyn Member>>) -> io::Result<()> {
        let clash = || {
            invalid(format_args!(
                "it has a file and a folder on the way to {relative:?}"
            ))
        };
        let mut node = &mut self.top;
        for name in relative {
            let Node::Folder(children) = node else {
                return Err(clash());
            };
            node = children
                .entry(name.to_owned())
                .or_insert(Node::Folder(BTreeMap::new()));
        }
        match (&node, member) {
            (Node::Folder(children), Some(_)) if !children.is_empty() => return Err(clash()),
            (_, Some(member)) => *node = Node::File(member),
            (_, None) => {}
        }
        Ok(())
    }

    /// `None` for a path elsewhere.
    fn find(&self, path: &Path) -> io::Result<Option<&Node>> {
        let Ok(relative) = path.strip_prefix(&self.place.path) else {
            return Ok(None);
        };
        let found = relative
            .iter()
            .try_fold(&self.top, |node, name| match node {
                Node::Folder(children) => children.get(name),
                Node::File(_) => None,
            });
        Ok(Some(found.ok_or(io::ErrorKind::NotFound)?))
    }
}

impl ReadFiles for Tree {
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn ReadFile>> {
        match self.find(path)? {
            Some(Node::File(member)) => member.clone().open(),
            Some(Node::Folder(_)) => Err(io::ErrorKind::IsADirectory.into()),
            None => self.place.files.open(path, caching),
        }
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        match self.find(path)? {
            Some(Node::File(member)) => member.length(),
            Some(Node::Folder(_)) => Err(io::ErrorKind::IsADirectory.into()),
            None => self.place.files.length(path),
        }
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        match self.find(directory)? {
            Some(Node::Folder(children)) => Ok(children.keys().cloned().collect()),
            Some(Node::File(_)) => Err(io::ErrorKind::NotADirectory.into()),
            None => self.place.files.list(directory),
        }
    }
}
