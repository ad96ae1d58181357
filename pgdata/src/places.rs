//! Where a directory's files really are: in it, behind its links, or where the caller says.
//!
//! A copy keeps the original's links, and so leads to the original's tablespaces. What lies outside a
//! directory is therefore noted, and held against its WAL.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use parking_lot::Mutex;
use pgwal::Folder;

use crate::files::Root;
use crate::layouts::Layouts;
use crate::{Error, Oid, Version};

pub(crate) const DEFAULT_TABLESPACE: Oid = Oid(1663);
pub(crate) const GLOBAL_TABLESPACE: Oid = Oid(1664);

/// Where a tablespace's files are in this copy. It parses from `OLD=NEW`, with `\=` for a path's own `=`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TablespaceMapping {
    old: PathBuf,
    new: PathBuf,
}

impl TablespaceMapping {
    pub(crate) fn folder(&self) -> &Path {
        &self.new
    }

    /// `old` is the tablespace's OID or its original path. `new` is the folder that holds its `PG_*` folder.
    pub fn new(old: impl Into<PathBuf>, new: impl Into<PathBuf>) -> Self {
        Self {
            old: old.into(),
            new: new.into(),
        }
    }
}

impl FromStr for TablespaceMapping {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_separator = |&(at, _): &(usize, &str)| !text[..at].ends_with('\\');
        let separators: Vec<_> = text.match_indices('=').filter(is_separator).collect();
        match separators[..] {
            [(at, _)] if at > 0 && at + 1 < text.len() => {
                let [old, new] = [&text[..at], &text[at + 1..]].map(|it| it.replace("\\=", "="));
                Ok(Self::new(old, new))
            }
            _ => Err(Error::Mapping {
                mapping: text.to_owned(),
                problem: "expected OLD=NEW, where OLD is an OID or a path".to_owned(),
            }),
        }
    }
}

/// A folder or file that was read, and is not in the data directory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct OutsidePlace {
    /// What it stands for, relative to the data directory: `pg_tblspc/16384`, `pg_wal`.
    pub name: PathBuf,
    /// Where it is.
    pub path: PathBuf,
}

impl fmt::Display for OutsidePlace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, path) = (self.name.display(), self.path.display());
        write!(formatter, "{name} at {path}")
    }
}

#[derive(Debug)]
pub(crate) struct Places {
    root: Root,
    version: Version,
    /// The root without links, if the operating system has it.
    real_root: Option<PathBuf>,
    /// What takes the place of some links in `pg_tblspc`.
    mapped: BTreeMap<Oid, PathBuf>,
    /// Each place that was asked about, and where the way to it leaves the directory.
    visited: Mutex<BTreeMap<PathBuf, Option<OutsidePlace>>>,
}

impl Places {
    pub fn new(
        root: &Root,
        version: Version,
        mappings: &[TablespaceMapping],
    ) -> Result<Self, Error> {
        let mut mapped = BTreeMap::new();
        for mapping in mappings {
            let wrong = |problem| Error::Mapping {
                mapping: format!("{}={}", mapping.old.display(), mapping.new.display()),
                problem,
            };
            let oid = identify(&mapping.old, &origins(root)?).map_err(wrong)?;
            if !root.has_directory(&mapping.new)? {
                return Err(wrong(format!("{:?} is not a folder", mapping.new)));
            }
            if mapped.insert(oid, mapping.new.clone()).is_some() {
                return Err(wrong(format!("tablespace {oid} is mapped twice")));
            }
        }
        Ok(Self {
            root: root.clone(),
            version,
            real_root: root.files.real_path(&root.path),
            mapped,
            visited: Mutex::default(),
        })
    }

    pub fn mapped_tablespaces(&self) -> impl Iterator<Item = (Oid, &Path)> {
        self.mapped.iter().map(|(oid, new)| (*oid, new.as_path()))
    }

    /// Where a database keeps its files in a tablespace, relative to the root.
    pub fn folder(&self, tablespace: Oid, database: Oid) -> PathBuf {
        match tablespace {
            GLOBAL_TABLESPACE => "global".into(),
            _ => self
                .tablespace_folder(tablespace)
                .join(database.to_string()),
        }
    }

    /// What holds the folders of a tablespace's databases, relative to the root.
    pub fn tablespace_folder(&self, tablespace: Oid) -> PathBuf {
        let (version, catalog) = (self.version, self.version.catalog_version());
        match tablespace {
            DEFAULT_TABLESPACE => "base".into(),
            _ => format!("pg_tblspc/{tablespace}/PG_{version}_{catalog}").into(),
        }
    }

    /// The full path of a database's folder.
    pub fn path_of(&self, folder: Folder) -> PathBuf {
        self.resolve(&self.folder(folder.tablespace, folder.database))
    }

    /// The inverse of [`Self::path_of`].
    pub fn folder_at(&self, path: &Path) -> Option<Folder> {
        let number = |path: &Path| path.file_name()?.to_str()?.parse().ok().map(Oid);
        let (database, above) = (number(path), path.ancestors().nth(2));
        let tablespaces =
            (self.mapped.keys().copied().chain([DEFAULT_TABLESPACE])).chain(above.and_then(number));
        (tablespaces.filter_map(|tablespace| Some((tablespace, database?))))
            .chain([(GLOBAL_TABLESPACE, Oid(0))])
            .map(|(tablespace, database)| Folder {
                tablespace,
                database,
            })
            .find(|&folder| self.path_of(folder) == path)
    }

    /// The full path of what the server knows as `relative`.
    pub fn resolve(&self, relative: &Path) -> PathBuf {
        let remap = |(oid, new): (Oid, &Path)| {
            Some(new.join(relative.strip_prefix(format!("pg_tblspc/{oid}")).ok()?))
        };
        (self.mapped_tablespaces().find_map(remap)).unwrap_or_else(|| self.root.join(relative))
    }

    /// Notes that a file is read, and says whether it lies outside.
    pub fn visit_file(&self, relative: &Path) -> bool {
        match relative.parent() {
            Some(folder) if self.root.files.read_link(&self.resolve(relative)).is_none() => {
                self.visit(folder)
            }
            _ => self.visit(relative),
        }
    }

    /// The same for a folder.
    pub fn visit(&self, relative: &Path) -> bool {
        let find_exit = || {
            let outside = |name: &Path| {
                let path = self.root.files.real_path(&self.resolve(name))?;
                let name = name.to_owned();
                (!path.starts_with(self.real_root.as_ref()?)).then_some(OutsidePlace { name, path })
            };
            relative.ancestors().map_while(outside).last()
        };
        let mut visited = self.visited.lock();
        let exit = visited.entry(relative.to_owned()).or_insert_with(find_exit);
        exit.is_some()
    }

    pub fn visited_outside(&self) -> BTreeSet<OutsidePlace> {
        self.visited.lock().values().flatten().cloned().collect()
    }
}

/// Each tablespace with its original path: from the links, and from the list that stands for them in a
/// backup in tar format.
fn origins(root: &Root) -> Result<Vec<(Oid, PathBuf)>, Error> {
    let folder = root.join("pg_tblspc");
    let follow = |name: &String| {
        Some((
            Oid(name.parse().ok()?),
            root.files.read_link(&folder.join(name))?,
        ))
    };
    let mut origins: Vec<_> = root.list(&folder)?.iter().filter_map(follow).collect();
    let list = root
        .read_start(&root.join("tablespace_map"), 1 << 20)?
        .unwrap_or_default();
    origins.extend(String::from_utf8_lossy(&list).lines().filter_map(|line| {
        let (oid, path) = line.split_once(' ')?;
        Some((Oid(oid.parse().ok()?), path.replace("\\\\", "\\").into()))
    }));
    Ok(origins)
}

/// The tablespace that `old` means. An OID is held against `pg_tablespace` once that can be read.
fn identify(old: &Path, origins: &[(Oid, PathBuf)]) -> Result<Oid, String> {
    if let Some(oid) = old.to_str().and_then(|text| text.parse().ok()) {
        return Ok(Oid(oid));
    }
    if let Some((oid, _)) = origins.iter().find(|(_, path)| path == old) {
        return Ok(*oid);
    }
    let known: Vec<_> = (origins.iter())
        .map(|(oid, path)| format!("{oid} at {path:?}"))
        .collect();
    Err(match known.is_empty() {
        true => "the directory records the path of no tablespace".to_owned(),
        false => format!("no tablespace was there; there is {}", known.join(", ")),
    })
}
