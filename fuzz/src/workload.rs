//! What is done with a database once it is damaged. An error stops only the step that met it.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use engine::{
    Database, Error, IoMethod, Options, Query, ReadMode, ReadModes, Relation, StatisticsFunction,
};

use inspect::Scope;

use crate::Errors;
use crate::disk::{Disk, Image};

/// Where a Millrace database is on its [`Disk`].
pub const FOLDER: &str = "/fuzz";

pub fn options(disk: &Disk, mode: ReadMode) -> Options {
    let mut options = Options::default();
    options.pool.storage.file_system = Arc::new(disk.clone());
    options.pool.io.method = IoMethod::Sync;
    options.pool.pages = 256;
    options.read_modes = ReadModes::all(mode);
    options.jobs = NonZeroUsize::MIN;
    options
}

pub fn open(disk: &Disk, mode: ReadMode) -> Result<Database, Error> {
    Database::open(FOLDER, options(disk, mode))
}

/// The files of a new database, once `fill` has used it and it is closed.
pub fn build(fill: impl FnOnce(&Database) -> Result<(), Error>) -> Image {
    let disk = Disk::default();
    let database = Database::create(FOLDER, options(&disk, ReadMode::Stream)).unwrap();
    fill(&database).unwrap();
    database.close().unwrap();
    let mut image = disk.image();
    // The rest is only reserved space, which every input would have to copy.
    image.edit(&file("wal")).truncate(4096);
    image
}

pub fn file(name: impl AsRef<std::path::Path>) -> PathBuf {
    PathBuf::from(FOLDER).join(name)
}

/// The files of a relation's forks, given that of its main one.
pub fn forks(image: &Image, main: PathBuf) -> impl Iterator<Item = PathBuf> {
    (storage_smgr::Fork::ALL.into_iter())
        .map(move |fork| fork.path(&main))
        .filter(|path| image.get(path).is_some_and(|bytes| !bytes.is_empty()))
}

/// Reads `index NAME`, `bitmap NAME`, `backward`, `sample` and conditions, with `;` between them.
pub fn query(text: &str) -> Query {
    (text.split_terminator(';').map(str::trim)).fold(Query::new(), |query, part| {
        match part.split_once(' ').unwrap_or((part, "")) {
            ("index", name) => query.index(name),
            ("bitmap", name) => query.bitmap(name),
            ("backward", _) => query.backward(),
            ("sample", _) => query.sample(3, 1),
            _ => query.filter(part.parse().unwrap()),
        }
    })
}

/// Prints a scan's rows and counts them, which takes another path.
pub fn scan(table: Relation<'_>, query: &Query) -> Result<u64, Error> {
    let scan = table.scan(query)?;
    let mut text = Vec::new();
    scan.for_each(|row| {
        text.clear();
        (0..scan.columns().len()).try_for_each(|column| row.write_text(column, &mut text).map(drop))
    })?;
    scan.count()
}

/// Runs each query on `table`, and each report that it, its TOAST table or an index accepts.
pub fn read(database: &Database, table: &str, queries: &[&str], errors: &mut Errors) {
    let snapshot = database.begin_read();
    let Some(table) = errors.note(snapshot.relation(table)) else {
        return;
    };
    let toast = errors.note(table.toast()).flatten();
    for heap in [table].into_iter().chain(toast) {
        (heap.indexes().chain([heap])).for_each(|relation| measure(relation, errors));
    }
    for text in queries {
        errors.note(scan(table, &query(text)));
    }
}

fn measure(relation: Relation<'_>, errors: &mut Errors) {
    type Measure = fn(&Relation<'_>) -> Result<(), Error>;
    let reports: [(StatisticsFunction, Measure); 6] = [
        (StatisticsFunction::Tuples, |of| of.pgstattuple().map(drop)),
        (StatisticsFunction::ApproximateTuples, |of| {
            of.pgstattuple_approx().map(drop)
        }),
        (StatisticsFunction::Btree, |of| of.pgstatindex().map(drop)),
        (StatisticsFunction::Hash, |of| {
            of.pgstathashindex().map(drop)
        }),
        (StatisticsFunction::Gin, |of| of.pgstatginindex().map(drop)),
        (StatisticsFunction::Bloom, |of| {
            of.pgstatbloomindex().map(drop)
        }),
    ];
    for (_, measure) in (reports.iter()).filter(|(report, _)| report.accepts(&relation)) {
        errors.note(measure(&relation));
    }
    if relation.path().is_some() {
        errors.note(relation.shortfall_bytes());
        errors.note(relation.looks_empty());
    }
}

/// Runs `report` and `check` on a table and all that belongs to it.
pub fn inspect(database: &Database, table: &str, errors: &mut Errors) {
    let snapshot = database.begin_read();
    let named = [errors.note(snapshot.relation(table))];
    let named: Vec<Relation<'_>> = named.into_iter().flatten().collect();
    // A cluster's catalogs would take most of the time.
    let scope = match database.name() {
        "millrace" => Scope::Database,
        _ => Scope::Relations(&named),
    };
    let report = inspect::report(&snapshot, scope);
    for table in &report.tables {
        let _ = (table.reclaimable_bytes(), table.advice().count());
    }
    errors.note_all(report.failures);
    let check = inspect::check(&snapshot, scope);
    errors.note_all(check.findings);
    errors.note_all(check.unverified);
    errors.note_all(check.failures);
}
