//! A relation: what it is, and the way to its files.

use std::path::Path;
use std::sync::Arc;

use access_common::method::IndexMethod;
use access_common::{KeyColumn, ReadOptions, RelationFile};
use access_heap::{Heap, Toast};
use access_nbtree::BtreeIndex;
use catalog::{AccessMethod, Persistence, RelationEntry, RelationKind, Version};
use storage_readstream::{Fork, ResourceOwner};
use types::Type;

use crate::{Error, ErrorClass, ReadTransaction, Remedy, index_method};
use catalog::Drift;
use storage_page::PageError;
use storage_readstream::Error as StorageError;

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
        self.version().qualify(&self.entry.schema, &self.entry.name)
    }

    /// The snapshot that it is in.
    pub fn transaction(&self) -> &'db ReadTransaction<'db> {
        self.transaction
    }

    /// Its row in the catalog.
    pub fn entry(&self) -> &'db RelationEntry {
        self.entry
    }

    /// What can be done with it, if it is an index of a kind that Millrace knows.
    pub fn index_method(&self) -> Option<&'static dyn IndexMethod> {
        index_method(self.access_method()?)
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

    /// Whether it belongs to one connection.
    pub fn is_temporary(&self) -> bool {
        self.entry.persistence == Persistence::Temporary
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
        (transaction.catalog().indexes_of(self.entry.oid))
            .map(move |index| Self::new(transaction, index))
    }

    /// A table's TOAST table.
    pub fn toast(&self) -> Result<Option<Relation<'db>>, Error> {
        self.entry
            .toast
            .map(|oid| self.transaction.relation_by_oid(oid))
            .transpose()
    }

    /// Whether its main fork has no pages, or starts with one that was never written. Where WAL is
    /// lacking, that may only mean that its contents have not reached the file.
    pub fn looks_empty(&self) -> Result<bool, Error> {
        self.read(|main: RelationFile| match main.block_count() {
            0 => Ok(true),
            _ => main.inspect_metapage(|page| Ok(page.is_new())),
        })
    }

    /// Whether it is unlogged, in a backup, a standby or a crashed cluster. It then reads as recovery
    /// would leave it: empty.
    pub fn is_reset(&self) -> bool {
        self.entry.is_reset
    }

    /// How far what has been read of it so far departs from the moment of a running server.
    pub fn drift(&self) -> Drift {
        self.transaction.catalog().drift(self.entry)
    }

    /// Whether it is unlogged and a server may be running, which keeps its latest changes only in memory.
    pub fn is_in_server_memory(&self) -> bool {
        self.entry.persistence == Persistence::Unlogged && self.drift() != Drift::None
    }

    /// How many bytes shorter its main fork is than when it was last vacuumed or analyzed. That suggests an
    /// incomplete copy, but restored statistics and crashes can also leave the record too high.
    pub fn shortfall_bytes(&self) -> Result<u64, Error> {
        // A Millrace file is truncated before the record changes, and for older snapshots too.
        if (self.transaction.catalog().server()).is_none_or(|it| it.has_replayed(self.entry)) {
            return Ok(0);
        }
        // A rewrite of `pg_class` does not update its own row.
        if self.entry.oid == catalog::Oid(1259) {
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
        self.transaction.catalog().database().version
    }

    /// Runs `work` on the main fork, and names the relation in whatever goes wrong.
    pub(crate) fn read<T>(
        &self,
        work: impl FnOnce(RelationFile) -> Result<T, access_common::Error>,
    ) -> Result<T, Error> {
        work(self.open_main()?).map_err(|cause| self.failure(cause))
    }

    /// Its `main` fork as a heap.
    pub fn heap(&self, main: RelationFile) -> Heap {
        Heap::new(main, self.transaction.catalog().transactions())
    }

    /// Opens its main fork.
    pub fn open_main(&self) -> Result<RelationFile, Error> {
        let refusal = || {
            self.refusal(format!(
                "it is {}, with no files to read",
                self.description()
            ))
        };
        self.open_fork(Fork::Main)?.ok_or_else(refusal)
    }

    /// Opens one of its forks, unless it need not have that and lacks it.
    pub fn open_fork(&self, fork: Fork) -> Result<Option<RelationFile>, Error> {
        self.open_with(fork, self.read_options())
    }

    /// Opens as much of its main fork as is left.
    pub(crate) fn open_remains(&self) -> Result<RelationFile, Error> {
        let mut options = self.read_options();
        options.takes_remains = true;
        self.open_with(Fork::Main, options)?
            .map_or_else(|| self.open_main(), Ok)
    }

    fn open_with(&self, fork: Fork, options: ReadOptions) -> Result<Option<RelationFile>, Error> {
        let opened = (self.transaction.catalog()).open(self.entry, fork, options);
        opened.map_err(|error| match error {
            catalog::Error::Relation { cause, .. } => self.failure(cause),
            catalog::Error::MissingTablespace { .. } => self
                .refusal(error.to_string())
                .with_remedy(Remedy::MapTablespace),
            _ => self.refusal(error.to_string()),
        })
    }

    /// Opens it as a TOAST table, with its index.
    pub fn open_toast(&self) -> Result<Toast, Error> {
        let index = (self.indexes().find(|index| index.entry.is_valid))
            .ok_or_else(|| self.refusal("it has no valid index".to_owned()))?;
        let heap = self.heap(self.open_main()?);
        let chunks =
            index.read(|file| BtreeIndex::open(file, vec![KeyColumn::ascending(&Type::Oid)]))?;
        Ok(Toast::new(heap, Arc::new(chunks)))
    }

    /// Whether `path` is a segment of its main fork.
    pub(crate) fn owns_file(&self, path: &Path) -> bool {
        let first = |main: RelationFile| main.file().path_of(Default::default());
        self.open_main()
            .is_ok_and(|main| first(main) == path.with_extension(""))
    }

    /// How its pages are read.
    pub fn read_options(&self) -> ReadOptions {
        self.transaction.settings().for_method(self.access_method())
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

    /// An error that says why something cannot be done with it.
    pub fn refusal(&self, reason: String) -> Error {
        Error::Refused {
            relation: self.name(),
            reason,
            remedy: None,
        }
    }

    /// Names it in an error, and says whether that is damage.
    #[cold]
    pub fn failure(&self, cause: access_common::Error) -> Error {
        let catalog = self.transaction.catalog();
        let class = match catalog.server().is_some() {
            true => ErrorClass::in_postgres(&cause, catalog.state()),
            false => ErrorClass::of(&cause, catalog.state()),
        };
        let is_about_contents = matches!(&cause, access_common::Error::Storage(StorageError::Damaged(damage))
            if matches!(damage.page_error, PageError::Content(_)));
        Error::Relation {
            relation: self.name(),
            class: if is_about_contents && self.drift() != Drift::None {
                ErrorClass::Changed
            } else {
                class
            },
            cause: Box::new(cause),
        }
    }
}
