//! A relation: what it is, and the way to its files.

use std::path::Path;

use access_common::{ReadOptions, RelationFile};
use access_heap::Heap;
use pgdata::{AccessMethod, Persistence, RelationEntry, RelationKind, Version};
use storage_readstream::{Fork, ResourceOwner};

use crate::source::{Files, Source};
use crate::{Error, ReadTransaction, Verdict, names};

const SYSTEM_SCHEMAS: [&str; 3] = ["pg_catalog", "information_schema", "pg_toast"];

/// A table, index, sequence or anything else that `pg_class` lists.
#[derive(Clone, Copy, Debug)]
pub struct Relation<'db> {
    pub(crate) transaction: &'db ReadTransaction<'db>,
    pub(crate) entry: &'db RelationEntry,
}

impl PartialEq for Relation<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.entry, other.entry)
    }
}

impl Eq for Relation<'_> {}

impl<'db> Relation<'db> {
    pub(crate) fn new(transaction: &'db ReadTransaction<'db>, entry: &'db RelationEntry) -> Self {
        Self { transaction, entry }
    }

    /// `schema.name`, each part quoted as `quote_ident` would.
    pub fn name(&self) -> String {
        names::qualified(self.version(), self.entry)
    }

    /// What sort of thing it is.
    pub fn kind(&self) -> RelationKind {
        self.entry.kind
    }

    /// The format of its pages. Sequences, and most relations without files, have none.
    pub fn access_method(&self) -> Option<&'db AccessMethod> {
        self.entry.access_method.as_ref()
    }

    /// Whether it is a catalog, a TOAST table or an index of one.
    pub fn is_system(&self) -> bool {
        SYSTEM_SCHEMAS.contains(&self.entry.schema.as_str())
            || self.entry.schema.starts_with("pg_toast_temp_")
    }

    /// The first segment of its main fork, relative to the data directory. `None` if it has no files
    /// or is temporary.
    pub fn path(&self) -> Option<&'db Path> {
        self.entry.path.as_deref()
    }

    /// The size of its main fork, if it has a [`Self::path`].
    pub fn size_bytes(&self) -> Result<Option<u64>, Error> {
        self.path()
            .map(|_| Ok(self.open_main()?.size_bytes()))
            .transpose()
    }

    /// A table's indexes.
    pub fn indexes(&self) -> impl Iterator<Item = Relation<'db>> + use<'db> {
        let transaction: &'db ReadTransaction<'db> = self.transaction;
        (transaction.source.indexes_of(self.entry.oid))
            .map(move |index| Self::new(transaction, index))
    }

    /// A table's TOAST table.
    pub fn toast(&self) -> Result<Option<Relation<'db>>, Error> {
        self.entry
            .toast
            .map(|oid| self.transaction.relation_by_oid(oid))
            .transpose()
    }

    /// Whether its main fork has no pages, or starts with one that was never written. Unless the
    /// cluster is shut down, that may only mean that its contents have not reached the file.
    pub fn looks_empty(&self) -> Result<bool, Error> {
        self.read(|main: RelationFile| match main.block_count() {
            0 => Ok(true),
            _ => main.inspect_metapage(|page| Ok(page.is_new())),
        })
    }

    /// Whether it is unlogged, in a backup, a standby or a crashed cluster. It then reads as recovery
    /// would leave it: empty.
    pub fn is_reset(&self) -> bool {
        matches!(self.transaction.source, Source::Postgres(_, catalog) if catalog.is_reset(self.entry))
    }

    /// How many bytes shorter its main fork is than when it was last vacuumed or analyzed. That suggests an
    /// incomplete copy, but restored statistics and crashes can also leave the record too high.
    pub fn shortfall_bytes(&self) -> Result<u64, Error> {
        if let Source::Millrace(_) = self.transaction.source {
            // Its files are truncated before the record changes, and for older snapshots too.
            return Ok(0);
        }
        let recorded: u64 = u64::from(self.entry.pages) * storage_page::PAGE_SIZE as u64;
        Ok(recorded.saturating_sub(self.open_main()?.size_bytes()))
    }

    /// Loads its main fork into the pool.
    pub fn prewarm(&self) -> Result<(), Error> {
        self.read(|main: RelationFile| {
            let owner: ResourceOwner = ResourceOwner::new(main.pool(), "prewarm");
            let options: &ReadOptions = main.options();
            Ok(storage_readstream::prewarm(
                options.mode,
                &owner,
                main.file(),
                main.blocks_from(0),
                options.stream,
            )?)
        })
    }

    pub(crate) fn version(&self) -> Version {
        self.transaction.cluster().version()
    }

    /// Runs `work` on the main fork, and names the relation in whatever goes wrong.
    pub(crate) fn read<T>(
        &self,
        work: impl FnOnce(RelationFile) -> Result<T, access_common::Error>,
    ) -> Result<T, Error> {
        work(self.open_main()?).map_err(|cause| self.failure(cause))
    }

    pub(crate) fn heap(&self, main: RelationFile) -> Heap {
        self.transaction.source.heap(main)
    }

    pub(crate) fn open_main(&self) -> Result<RelationFile, Error> {
        (self.locate()?.open_main(self.read_options())).map_err(|cause| self.failure(cause))
    }

    pub(crate) fn open_map(&self, fork: Fork) -> Result<Option<RelationFile>, Error> {
        (self.locate()?.open_map(fork, self.read_options())).map_err(|cause| self.failure(cause))
    }

    fn locate(&self) -> Result<Files<'db>, Error> {
        match self.transaction.source.locate(self.entry) {
            Ok(Some(files)) => Ok(files),
            Ok(None) => Err(self.refusal(format!(
                "it is {}, with no files to read",
                self.description()
            ))),
            Err(cause) => Err(self.refusal(cause.to_string())),
        }
    }

    /// Whether `path` is a segment of its main fork.
    pub(crate) fn owns_file(&self, path: &Path) -> bool {
        self.path()
            .is_some_and(|own| match self.transaction.source {
                Source::Postgres(_, catalog) => path.with_extension("") == catalog.resolve(own),
                Source::Millrace(_) => path.with_extension("").ends_with(own),
            })
    }

    pub(crate) fn read_options(&self) -> ReadOptions {
        self.transaction
            .database
            .options()
            .for_method(self.access_method())
    }

    /// What it is, for messages: "a view", "an invalid btree index".
    pub(crate) fn description(&self) -> String {
        let mut words: Vec<String> = Vec::new();
        if !self.entry.is_valid {
            words.push("invalid".to_owned());
        }
        if self.entry.persistence == Persistence::Temporary {
            words.push("temporary".to_owned());
        }
        if self.kind().has_storage() {
            words.extend(
                self.access_method()
                    .filter(|method| **method != AccessMethod::Heap)
                    .map(ToString::to_string),
            );
        }
        words.push(self.kind().to_string());
        let article: &str = if words[0].starts_with(['a', 'e', 'i', 'o']) {
            "an"
        } else {
            "a"
        };
        format!("{article} {}", words.join(" "))
    }

    pub(crate) fn refusal(&self, reason: String) -> Error {
        Error::Refused {
            relation: self.name(),
            reason,
        }
    }

    #[cold]
    pub(crate) fn failure(&self, cause: access_common::Error) -> Error {
        let cluster = self.transaction.cluster();
        Error::Relation {
            relation: self.name(),
            verdict: match cluster.is_postgres() {
                true => Verdict::in_postgres(&cause, cluster.state()),
                false => Verdict::of(&cause, cluster.state()),
            },
            cause: Box::new(cause),
        }
    }
}
