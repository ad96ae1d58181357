//! A PostgreSQL directory, with damage to its tables, indexes, catalogs or small files.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use engine::{Database, ReadMode};
use storage_page::PAGE_SIZE;
use tests::{Cluster, postgres_18};

use crate::disk::{Disk, Image};
use crate::edits::{Edit, items_of, page_of};
use crate::{Errors, split_variant, with_variant, workload};

/// A table, and the queries on it.
type Table = (&'static str, &'static [&'static str]);

const ROWS: Table = (
    "rows",
    &[
        "",
        "index rows_id; id > 40; span > 0",
        "bitmap rows_id; document = 1",
    ],
);
const PARTS: Table = ("parts", &["mood > sad", "backward"]);
#[rustfmt::skip]
const KEYS: Table = ("keys", &[
    "index keys_btree; word > w8", "index keys_btree; backward; word <= w2; label = n1",
    "bitmap keys_repeats; label = n0", "index keys_hash; label = n1", "index keys_bloom; id = 7",
    "index keys_gin; tags @> {1,7}", "index keys_gin; tags && {9,999}",
]);

#[rustfmt::skip]
const CATALOGS: [&str; 14] = [
    "pg_class", "pg_class", "pg_attribute", "pg_attribute", "pg_attribute", "pg_type", "pg_index",
    "pg_index", "pg_inherits", "pg_enum", "pg_namespace", "pg_am", "pg_opclass", "pg_database",
];

/// Each with the offset of its CRC, if it has one. A folder stands for its only file.
const SMALL_FILES: [(&str, Option<Crc>); 8] = [
    ("global/pg_control", Some(Crc::At(292))),
    ("global/pg_filenode.map", Some(Crc::At(520))),
    ("base/5/pg_filenode.map", Some(Crc::At(520))),
    ("pg_twophase", Some(Crc::Last)),
    ("pg_xact", None),
    ("pg_multixact/offsets", None),
    ("pg_multixact/members", None),
    ("PG_VERSION", None),
];

#[derive(Clone, Copy)]
enum Crc {
    At(usize),
    Last,
}

/// A file, and those of its blocks that are worth damaging.
type Victim = (PathBuf, Vec<usize>);

struct Fixture {
    cluster: Cluster,
    image: Image,
    heap: Vec<Victim>,
    indexes: Vec<Victim>,
    catalogs: Vec<Victim>,
}

static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| {
    let cluster = Cluster::new(postgres_18()).without_checksums();
    cluster.execute(include_str!("postgres.sql"));
    let mut image = Image::default();
    load(cluster.path(), &mut image);

    let database = open(&cluster, image.clone(), ReadMode::Stream).unwrap();
    let snapshot = database.begin_read();
    let relation = |name: &str| snapshot.relation(name).unwrap();
    let main = |relation: engine::Relation<'_>| cluster.file(relation.path().unwrap());
    let whole = |path: PathBuf| {
        let blocks = (0..image.get(&path).unwrap().len() / PAGE_SIZE).collect();
        (path, blocks)
    };
    let toast = relation("rows").toast().unwrap().unwrap();
    let heap = [main(relation("rows")), main(relation("rows")), main(toast)].into_iter();
    let heap = heap.chain(workload::forks(&image, main(relation("rows"))));
    let catalog = |name: &str| {
        let (path, blocks): Victim = whole(main(relation(name)));
        let users = users_blocks(image.get(&path).unwrap());
        (path, if users.is_empty() { blocks } else { users })
    };
    Fixture {
        heap: heap.map(whole).collect(),
        indexes: relation("keys").indexes().map(main).map(whole).collect(),
        catalogs: CATALOGS.map(catalog).into(),
        cluster,
        image,
    }
});

fn load(folder: &Path, image: &mut Image) {
    for path in files_in(folder) {
        match path.is_dir() {
            true if path.ends_with("base/1") || path.ends_with("base/4") => {}
            true => load(&path, image),
            false => *image.edit(&path) = fs::read(&path).unwrap(),
        }
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    (folder.read_dir().unwrap()).map(|entry| entry.unwrap().path())
}

/// The blocks of a catalog with a row whose first column is the OID of something that a user made.
fn users_blocks(file: &[u8]) -> Vec<usize> {
    const HEADER_LENGTH: usize = 22;
    let has_users_row = |block: &usize| {
        let page = page_of(file, *block);
        let items = items_of(&page).into_iter().filter(|item| !item.is_empty());
        items.map(|item| &page.bytes()[item]).any(|tuple| {
            u32::from_le_bytes(*tuple[tuple[HEADER_LENGTH].into()..].first_chunk().unwrap())
                >= 16_384
        })
    };
    (0..file.len() / PAGE_SIZE).filter(has_users_row).collect()
}

fn open(cluster: &Cluster, image: Image, mode: ReadMode) -> Result<Database, engine::Error> {
    Database::open(cluster.path(), workload::options(&Disk::new(image), mode))
}

pub fn examples() -> Vec<Vec<u8>> {
    (0..4).map(|variant| with_variant(variant, [])).collect()
}

pub fn heap(input: &[u8], errors: &mut Errors) {
    damage_pages(&FIXTURE.heap, &[ROWS], input, errors);
}

pub fn indexes(input: &[u8], errors: &mut Errors) {
    damage_pages(&FIXTURE.indexes, &[KEYS], input, errors);
}

pub fn catalogs(input: &[u8], errors: &mut Errors) {
    damage_pages(&FIXTURE.catalogs, &[ROWS, PARTS, KEYS], input, errors);
}

fn damage_pages(victims: &[Victim], tables: &[Table], input: &[u8], errors: &mut Errors) {
    let (variant, edits) = split_variant(input);
    let mut image = FIXTURE.image.clone();
    for edit in Edit::all(edits) {
        let (path, blocks) = &victims[edit.file(victims.len())];
        edit.apply_to_pages(image.edit(path), blocks);
    }
    exercise(image, tables, variant, errors);
}

pub fn files(input: &[u8], errors: &mut Errors) {
    let (variant, edits) = split_variant(input);
    let mut image = FIXTURE.image.clone();
    for edit in Edit::all(edits) {
        let (name, crc) = SMALL_FILES[edit.file(SMALL_FILES.len())];
        let path = FIXTURE.cluster.file(name);
        let path = if path.is_dir() {
            files_in(&path).next().unwrap()
        } else {
            path
        };
        let bytes = image.edit(&path);
        match crc {
            None => edit.apply_to_bytes(bytes),
            Some(crc) => {
                bytes.truncate(match crc {
                    Crc::At(offset) => offset,
                    Crc::Last => bytes.len().saturating_sub(4),
                });
                edit.apply_to_bytes(bytes);
                bytes.extend(crc32c::crc32c(bytes).to_le_bytes());
            }
        }
    }
    exercise(image, &[ROWS], variant, errors);
}

fn exercise(image: Image, tables: &[Table], variant: usize, errors: &mut Errors) {
    let mode = [ReadMode::Stream, ReadMode::Block][variant / 2 % 2];
    let Some(database) = errors.note(open(&FIXTURE.cluster, image, mode)) else {
        return;
    };
    for (table, queries) in tables {
        match variant % 2 {
            0 => workload::read(&database, table, queries, errors),
            _ => workload::inspect(&database, table, errors),
        }
    }
}
