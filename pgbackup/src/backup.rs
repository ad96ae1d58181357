//! Telling the kinds of backup apart, and putting together the files of each.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use storage_smgr::ReadFiles;

use crate::files::Folder;
use crate::incremental::Combined;
use crate::manifest::{Manifest, Verified};
use crate::{BackupOptions, Coverage, Error, Label, Verification, pgbackrest, tars};

/// How a backup is stored. It displays in words.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BackupKind {
    /// A data directory with a `backup_label`.
    Plain,
    /// The tar format of `pg_basebackup`.
    Tar,
    /// A chain of backups in either format.
    Incremental,
    /// The set with this label.
    PgBackRest(String),
}

impl fmt::Display for BackupKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain => formatter.write_str("base backup"),
            Self::Tar => formatter.write_str("tar backup"),
            Self::Incremental => formatter.write_str("incremental backup"),
            Self::PgBackRest(label) => write!(formatter, "pgBackRest set {label}"),
        }
    }
}

/// The files that restoring a backup would make.
#[derive(Debug)]
pub struct Backup {
    kind: BackupKind,
    restored: Folder,
    /// What is stored, newest first. Only a chain has more than one.
    links: Vec<Arc<Verified>>,
}

/// One backup of `pg_basebackup`, which may be incremental.
struct Link {
    path: PathBuf,
    kind: BackupKind,
    label: Label,
    stored: Arc<Verified>,
}

impl Backup {
    /// Opens the backup at `path`. `None` if there is none, as in a data directory without a label.
    ///
    /// An encrypted repository takes its passphrase from `PGBACKREST_REPO1_CIPHER_PASS`, or that of another number.
    pub fn open(
        files: Arc<dyn ReadFiles>,
        path: &Path,
        options: &BackupOptions,
    ) -> Result<Option<Self>, Error> {
        let folder = Folder::new(files, path);
        let backup = match pgbackrest::open(&folder, options)? {
            Some((label, stored)) => Some(Self::of_one(
                BackupKind::PgBackRest(label),
                Arc::new(stored),
            )),
            None if options.stanza.is_some() || options.set.is_some() => {
                return Err(Error::refused(
                    path,
                    "it is no pgBackRest repository, and so has no stanza or set",
                ));
            }
            None => match Link::open(&folder, options, true)? {
                Some(link) if link.label.prior().is_some() => {
                    return Self::of_chain(&folder, link, options).map(Some);
                }
                link => link.map(|link| Self::of_one(link.kind, link.stored)),
            },
        };
        match options.priors.is_empty() {
            true => Ok(backup),
            false => Err(Error::refused(
                path,
                "it is no incremental backup of pg_basebackup, and so has no prior ones",
            )),
        }
    }

    fn of_one(kind: BackupKind, stored: Arc<Verified>) -> Self {
        Self {
            kind,
            restored: stored.folder(),
            links: vec![stored],
        }
    }

    fn of_chain(folder: &Folder, newest: Link, options: &BackupOptions) -> Result<Self, Error> {
        let (mut priors, cluster) = (Vec::new(), newest.system_identifier()?);
        for path in &options.priors {
            let prior = Link::open(&Folder::new(folder.files.clone(), path), options, false)?
                .ok_or_else(|| Error::refused(path, "it is no backup of pg_basebackup"))?;
            if prior.system_identifier()? != cluster {
                return Err(Error::refused(
                    path,
                    format_args!("it is a backup of another cluster than {:?}", newest.path),
                ));
            }
            priors.push(prior);
        }
        let mut chain = vec![newest];
        while let Some(last) = chain.last()
            && let Some((start, timeline)) = last.label.prior()
        {
            let found = priors
                .iter()
                .position(|it| it.label.start() == Some((start, timeline)));
            let path = last.path.clone();
            chain.push(priors.swap_remove(found.ok_or(Error::MissingPrior {
                path,
                start,
                timeline,
            })?));
        }
        let folders: Vec<_> = chain.iter().map(|link| link.stored.folder()).collect();
        let root = folders[0].path.clone();
        Ok(Self {
            kind: BackupKind::Incremental,
            restored: Folder::new(
                Arc::new(Combined::new(folders, chain[0].label.as_full())),
                &root,
            ),
            links: chain.into_iter().map(|link| link.stored).collect(),
        })
    }

    /// How it is stored.
    pub fn kind(&self) -> &BackupKind {
        &self.kind
    }

    /// The files that it was opened with, and under [`Self::root`] its own.
    pub fn files(&self) -> &Arc<dyn ReadFiles> {
        &self.restored.files
    }

    /// Where the data directory is among [`Self::files`], such as `monday/base.tar.gz`.
    pub fn root(&self) -> &Path {
        &self.restored.path
    }

    /// Says that the files of a tablespace will be read in `folder`, where the manifest then applies.
    pub fn move_tablespace(&self, oid: u32, folder: &Path) -> Result<(), Error> {
        if self.kind == BackupKind::Incremental {
            let reason = "each backup of an incremental chain has its own tablespaces, so none can be mapped";
            return Err(Error::refused(self.root(), reason));
        }
        self.links[0].move_tablespace(oid, folder);
        Ok(())
    }

    /// Holds the stored files against their manifest: in a chain, those of every link.
    pub fn verify(&self, coverage: Coverage) -> Verification {
        let mut verification = Verification::default();
        (self.links.iter()).for_each(|link| link.verify(coverage, &mut verification));
        verification
    }
}

impl Link {
    /// Only the newest of a chain needs its WAL.
    fn open(
        folder: &Folder,
        options: &BackupOptions,
        needs_wal: bool,
    ) -> Result<Option<Self>, Error> {
        let (kind, stored, beside) = match tars::find(folder)? {
            Some(tars) => (BackupKind::Tar, tars.open(options, needs_wal)?, tars.folder),
            None => (BackupKind::Plain, folder.clone(), folder.clone()),
        };
        let label = match Label::read(&stored, Label::FILE)? {
            Some(label) => label,
            None if kind == BackupKind::Plain => return Ok(None),
            None => return Err(Error::damaged(&stored.join(Label::FILE), "it is missing")),
        };
        // A restored cluster keeps the manifest and renames the label. A later copy of it has both, and a new label.
        let restored_from = Label::read(&stored, "backup_label.old")?.and_then(|old| old.start());
        let is_stale = |it: &Manifest| it.start != label.start() && it.start == restored_from;
        let manifest = Manifest::read(&beside)?.filter(|it| !is_stale(it));
        Ok(Some(Self {
            path: folder.path.clone(),
            kind,
            label,
            stored: Arc::new(Verified::new(stored, manifest, options)),
        }))
    }

    fn system_identifier(&self) -> Result<Vec<u8>, Error> {
        let (folder, name) = (self.stored.folder(), "global/pg_control");
        (folder.read(name, 8)?).ok_or_else(|| Error::damaged(&folder.join(name), "it is missing"))
    }
}

/// Whether `folder` is a backup in tar format, a repository or a stanza of one, so that nothing should be written in it.
pub fn is_part_of_backup(files: &dyn ReadFiles, folder: &Path) -> bool {
    let has = |name: &Path| files.length(&folder.join(name)).is_ok();
    let stanzas = files.list(&folder.join("backup")).unwrap_or_default();
    let markers = [
        Manifest::FILE,
        "base.tar",
        "base.tar.gz",
        "base.tar.lz4",
        "base.tar.zst",
        "backup.info",
        "archive.info",
    ];
    markers.iter().any(|name| has(name.as_ref()))
        || stanzas
            .iter()
            .any(|name| has(&Path::new("backup").join(name).join("backup.info")))
}
