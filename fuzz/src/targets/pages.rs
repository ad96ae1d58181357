//! A Millrace database with damaged pages, which is read, inspected, changed and vacuumed.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;

use engine::{Database, Error, NewIndex, Query, ReadMode, Vacuum, WriteTransaction};
use storage_page::PAGE_SIZE;

use crate::disk::{Disk, Image};
use crate::edits::Edit;
use crate::workload::{self, query};
use crate::{Errors, split_variant, with_variant};

const PLANS: [fn(&Subject, &Database, &mut Errors); 4] = [
    |subject, database, errors| subject.read(database, errors),
    |_, database, errors| workload::inspect(database, "t", errors),
    |subject, database, errors| subject.change_first(database, errors),
    |subject, database, errors| subject.vacuum_first(database, errors),
];

const READ_MODES: [ReadMode; 2] = [ReadMode::Stream, ReadMode::Block];

/// A table `t` whose first column is `id`, with an index `i`.
pub struct Subject {
    pub columns: &'static str,
    pub index: fn() -> NewIndex,
    /// The values of the row with an ID, as text.
    pub row: fn(u32) -> Vec<Option<String>>,
    /// How many rows it starts with, and how many each later insert adds.
    pub rows: (u32, u32),
    pub queries: &'static [&'static str],
    /// The relations to damage. A number stands for the file of that name.
    pub victims: &'static [&'static str],
    pub built: OnceLock<(Image, Vec<PathBuf>)>,
}

pub fn examples<const SUBJECTS: usize>() -> Vec<Vec<u8>> {
    let variants = 0..PLANS.len() * READ_MODES.len() * SUBJECTS;
    variants.map(|variant| with_variant(variant, [])).collect()
}

pub fn run(subjects: &[Subject], input: &[u8], errors: &mut Errors) {
    let (variant, edits) = split_variant(input);
    let (plan, variant) = (PLANS[variant % PLANS.len()], variant / PLANS.len());
    let (mode, subject) = (
        READ_MODES[variant % 2],
        &subjects[variant / 2 % subjects.len()],
    );

    let (good, victims) = subject.built.get_or_init(|| subject.build());
    let mut image = good.clone();
    for edit in Edit::all(edits) {
        let path = &victims[edit.file(victims.len())];
        match good.get(path).unwrap().len() / PAGE_SIZE {
            0 => edit.apply_to_bytes(image.edit(path)),
            count => edit.apply_to_pages(image.edit(path), &Vec::from_iter(0..count)),
        }
    }

    let disk = Disk::new(image);
    if let Some(database) = errors.note(workload::open(&disk, mode)) {
        plan(subject, &database, errors);
        errors.note(database.close());
    }
    assert!(!disk.has_filled(), "damage made a file grow without bound");
}

impl Subject {
    /// Leaves free, vacuumed, dead, updated and aborted things about.
    pub fn fill(&self, database: &Database) -> Result<(), Error> {
        let (rows, more) = self.rows;
        commit(database, |transaction| {
            transaction.create_table("t", self.columns)?;
            transaction.create_index("i", "t", (self.index)())?;
            self.insert(transaction, 0..rows)?;
            delete(transaction, rows / 8..rows / 3)
        })?;
        database.vacuum(&Vacuum::new())?;
        self.insert(&database.begin_write()?, rows..rows + 2)?;
        commit(database, |transaction| {
            self.insert(transaction, rows..rows + more / 2)?;
            self.update(transaction, rows - 3..rows)?;
            delete(transaction, rows / 2..rows * 3 / 4)
        })
    }

    fn build(&self) -> (Image, Vec<PathBuf>) {
        let mut image = workload::build(|database| self.fill(database));
        drop_manifest(&mut image);
        let database = workload::open(&Disk::new(image.clone()), ReadMode::Stream).unwrap();
        let snapshot = database.begin_read();
        let path_of = |victim: &str| match snapshot.relation(victim) {
            Ok(relation) => workload::file(relation.path().unwrap()),
            Err(_) => workload::file(victim),
        };
        let mut victims = Vec::new();
        for main in self.victims.iter().map(|victim| path_of(victim)) {
            assert!(image.get(&main).is_some(), "{main:?} is absent");
            // The main fork is listed three times, since its maps have far less to parse.
            victims.extend([main.clone(), main.clone()]);
            victims.extend(workload::forks(&image, main));
        }
        (image, victims)
    }

    pub fn read(&self, database: &Database, errors: &mut Errors) {
        workload::read(database, "t", self.queries, errors);
    }

    pub fn change_first(&self, database: &Database, errors: &mut Errors) {
        let (rows, more) = self.rows;
        let new = rows + more..rows + 2 * more;
        errors.note(commit(database, |writing| self.insert(writing, new)));
        errors.note(commit(database, |writing| {
            self.update(writing, rows - 6..rows)
        }));
        errors.note(commit(database, |writing| delete(writing, 0..rows - 10)));
        errors.note(database.vacuum(&Vacuum::new()));
        self.read(database, errors);
    }

    fn vacuum_first(&self, database: &Database, errors: &mut Errors) {
        let (rows, more) = self.rows;
        errors.note(database.vacuum(&Vacuum::new().freeze()));
        let deleted = rows / 8..rows / 8 + more;
        errors.note(commit(database, |writing| self.insert(writing, deleted)));
        errors.note(commit(database, |writing| {
            writing
                .table("t")?
                .delete(&query(self.queries[0]))
                .map(drop)
        }));
        // Only if the table itself is damaged has a rebuild anything to trip over.
        if self.victims != ["i"] {
            errors.note(database.vacuum(&Vacuum::new().full()));
            errors.note(commit(database, |writing| {
                writing.create_index("j", "t", (self.index)())?;
                writing.create_table("u", self.columns)?;
                writing.drop_relation("t")
            }));
        }
    }

    pub fn insert(&self, transaction: &WriteTransaction<'_>, ids: Range<u32>) -> Result<(), Error> {
        let table = transaction.table("t")?;
        let (mut loader, mut batch) = (table.loader()?, table.batch());
        for id in ids {
            batch.push([Some(id.to_string())].into_iter().chain((self.row)(id)))?;
        }
        loader.append(&batch)?;
        loader.finish().map(drop)
    }

    fn update(&self, transaction: &WriteTransaction<'_>, ids: Range<u32>) -> Result<(), Error> {
        let value = (self.row)(ids.end).swap_remove(0);
        (transaction
            .table("t")?
            .update(&between(ids), &[("a", &value)]))
        .map(drop)
    }
}

/// Makes a closed database one of format 1, whose migration takes the pages as they are. Their hashes would
/// keep every edit from the parsers.
fn drop_manifest(image: &mut Image) {
    let log = image.edit(&workload::file("wal"));
    log.truncate(24);
    log[..8].copy_from_slice(b"MRACEWAL");
    log.extend(u64::from(crc32c::crc32c(log)).to_le_bytes());
    log.resize(4096, 0);
    *image.edit(&workload::file("millrace")) = b"millrace 1\n".to_vec();
}

fn delete(transaction: &WriteTransaction<'_>, ids: Range<u32>) -> Result<(), Error> {
    transaction.table("t")?.delete(&between(ids)).map(drop)
}

fn between(ids: Range<u32>) -> Query {
    query(&format!("id >= {}; id < {}", ids.start, ids.end))
}

pub fn commit(
    database: &Database,
    change: impl FnOnce(&WriteTransaction<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let transaction = database.begin_write()?;
    change(&transaction)?;
    transaction.commit()
}
