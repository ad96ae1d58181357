//! The names on the disk. A name is durable only once its directory has been synced.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};

use fastrand::Rng;

use super::contents::Contents;

pub type Inode = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Node {
    Directory,
    File(Inode),
}

#[derive(Clone, Debug, Default)]
pub struct Tree {
    names: BTreeMap<PathBuf, Node>,
    durable: BTreeMap<PathBuf, Node>,
    /// Creations and removals, in order.
    unsynced: Vec<(PathBuf, Option<Node>)>,
    pub files: BTreeMap<Inode, Contents>,
}

/// An absolute path with no `..`.
pub fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::from("/");
    for part in path.components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            _ => resolved.push(part),
        }
    }
    resolved
}

impl Tree {
    pub fn find(&self, path: &Path) -> io::Result<Inode> {
        match self.names.get(path) {
            Some(Node::File(inode)) => Ok(*inode),
            Some(Node::Directory) => Err(io::ErrorKind::IsADirectory.into()),
            None => Err(io::ErrorKind::NotFound.into()),
        }
    }

    pub fn require_directory(&self, path: &Path) -> io::Result<()> {
        match path.parent().is_none() || self.names.get(path) == Some(&Node::Directory) {
            true => Ok(()),
            false => Err(io::ErrorKind::NotFound.into()),
        }
    }

    pub fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        self.require_directory(directory)?;
        let paths = (self.names.keys()).filter(|path| path.parent() == Some(directory));
        Ok(paths.map(|path| path.file_name().unwrap().into()).collect())
    }

    pub fn named_files(&self) -> impl Iterator<Item = (&Path, &Contents)> {
        self.names.iter().filter_map(|(path, node)| match node {
            Node::File(inode) => Some((path.as_path(), &self.files[inode])),
            Node::Directory => None,
        })
    }

    pub fn create_unnamed(&mut self) -> Inode {
        let inode = self.files.last_key_value().map_or(0, |(last, _)| last + 1);
        self.files.insert(inode, Contents::default());
        inode
    }

    pub fn create_file(&mut self, path: &Path) -> io::Result<Inode> {
        self.require_directory(path.parent().unwrap())?;
        let inode = self.create_unnamed();
        self.change(path, Some(Node::File(inode)));
        Ok(inode)
    }

    pub fn create_directory(&mut self, path: &Path) {
        if self.require_directory(path).is_err() {
            self.create_directory(path.parent().unwrap());
            self.change(path, Some(Node::Directory));
        }
    }

    pub fn remove(&mut self, path: &Path) -> io::Result<()> {
        self.find(path).map(|_| self.change(path, None))
    }

    fn change(&mut self, path: &Path, node: Option<Node>) {
        set(&mut self.names, path.to_owned(), node);
        self.unsynced.push((path.to_owned(), node));
    }

    pub fn sync_directory(&mut self, directory: &Path) {
        let is_within = |(path, _): &mut (PathBuf, _)| path.parent() == Some(directory);
        for (path, node) in self.unsynced.extract_if(.., is_within) {
            set(&mut self.durable, path, node);
        }
    }

    /// Keeps some of what was not synced, and counts the creations and the removals that it undid.
    pub fn lose_power(&mut self, random: &mut Rng) -> (usize, usize) {
        let kept_in_four = random.u8(..=4);
        for (path, node) in self.unsynced.drain(..) {
            if random.u8(..4) < kept_in_four {
                set(&mut self.durable, path, node);
            }
        }
        let before = std::mem::take(&mut self.names);
        // A directory sorts before its entries, which are lost with it.
        for (path, node) in &self.durable {
            if self.require_directory(path.parent().unwrap()).is_ok() {
                self.names.insert(path.clone(), *node);
            }
        }
        self.durable.clone_from(&self.names);
        self.forget_unreachable();
        (self.files.values_mut()).for_each(|file| file.lose_power(random));

        let absent_from = |all: &BTreeMap<PathBuf, Node>, some: &BTreeMap<PathBuf, Node>| {
            all.keys().filter(|path| !some.contains_key(*path)).count()
        };
        (
            absent_from(&before, &self.names),
            absent_from(&self.names, &before),
        )
    }

    /// Frees the files that no crash can give a name. None may be open.
    pub fn forget_unreachable(&mut self) {
        let pending = self.unsynced.iter().filter_map(|(_, node)| *node);
        let reachable: Vec<Node> = self.durable.values().copied().chain(pending).collect();
        (self.files).retain(|inode, _| reachable.contains(&Node::File(*inode)));
    }
}

fn set(names: &mut BTreeMap<PathBuf, Node>, path: PathBuf, node: Option<Node>) {
    match node {
        Some(node) => names.insert(path, node),
        None => names.remove(&path),
    };
}
