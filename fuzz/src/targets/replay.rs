//! PostgreSQL's WAL: a damaged segment for the reader, and a damaged record or page for each redo routine.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use access_heap::redo as heap;
use pgwal::{
    Archive, GENERIC, History, Layout, LogPosition, Manager, OsFileSystem, Reader, Record, Redo,
    Timeline,
};
use storage_page::Page;
use storage_smgr::{MemoryFiles, ReadFiles};
use tests::{Cluster, postgres_18};

use crate::edits::{Edit, page_of};
use crate::{Errors, split_variant, with_variant};

const SEGMENT_BYTES: u64 = 1 << 20;

/// Edits go to this much of a segment, so that they meet its records.
const EDITED_BYTES: usize = 40 << 10;

/// A record, and one of its pages as it was just before.
type Example = (Vec<u8>, u8, Page);

struct Fixture {
    layout: Layout,
    /// A segment's name and bytes, and where its first record starts.
    segment: (PathBuf, Vec<u8>, LogPosition),
    /// One for each part that a page plays in each kind of record.
    examples: Vec<Example>,
}

static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| {
    let cluster = Cluster::new(postgres_18());
    let server = cluster.start_with(&[
        "full_page_writes=on",
        "wal_compression=pglz",
        "wal_keep_size=1GB",
    ]);
    let ask = |query: &str| server.client().value(query);
    let start = LogPosition::parse(&ask("SELECT pg_switch_wal()"))
        .unwrap()
        .0
        .next_multiple_of(SEGMENT_BYTES);
    let script = include_str!("../../../tests/cases/rare_records.sql");
    ask(&format!(
        "CHECKPOINT; CREATE EXTENSION bloom; CREATE TABLE t (id serial); CREATE INDEX ON t USING bloom (id);
         INSERT INTO t SELECT FROM generate_series(1, 9); {script}"
    ));
    let layout = Layout {
        major: 18,
        system_identifier: ask("SELECT system_identifier FROM pg_control_system()")
            .parse::<i64>()
            .unwrap() as u64,
        page_bytes: 8192,
        segment_bytes: SEGMENT_BYTES,
    };
    server.stop();

    let (mut pages, mut examples) = (HashMap::new(), BTreeMap::new());
    let mut reader = open(
        Arc::new(OsFileSystem),
        cluster.file("pg_wal"),
        layout,
        LogPosition(start),
    );
    while let Some(record) = reader.next_record().unwrap() {
        if record.blocks.is_empty() {
            examples.insert(
                (record.manager, record.kind, 0, false),
                (record.bytes.to_vec(), 0, Page::zeroed()),
            );
        }
        for block in &record.blocks {
            let page = pages
                .entry((block.locator, block.fork, block.number))
                .or_insert(Page::zeroed());
            let example = (record.bytes.to_vec(), block.id, *page);
            if routine(record.manager).apply(&record, block, page).is_ok() && block.id < 7 {
                let manager = if block.is_restored() {
                    Manager::XLOG
                } else {
                    record.manager
                };
                examples.insert(
                    (
                        manager,
                        record.kind,
                        block.id * u8::from(!block.is_restored()),
                        true,
                    ),
                    example,
                );
            }
        }
    }
    let name = PathBuf::from(format!("0000000100000000{:08X}", start / SEGMENT_BYTES));
    let bytes = fs::read(cluster.file("pg_wal").join(&name)).unwrap();
    Fixture {
        layout,
        segment: (name, bytes, LogPosition(start)),
        examples: examples.into_values().collect(),
    }
});

fn open(files: Arc<dyn ReadFiles>, folder: PathBuf, layout: Layout, start: LogPosition) -> Reader {
    let archive = Archive::list(files, &[folder], layout).unwrap();
    let history = History::read(&archive, Timeline(1)).unwrap();
    Reader::new(Arc::new(archive), history, start)
}

fn routine(manager: Manager) -> Redo {
    let of_indexes = catalog::INDEX_METHODS
        .iter()
        .filter_map(|method| method.redo());
    let found = (of_indexes.chain(heap::REDO).chain([GENERIC])).find(|it| it.manager == manager);
    found.unwrap_or(Redo::new(manager, |_, _, _| Ok(())))
}

pub fn reader_examples() -> Vec<Vec<u8>> {
    LazyLock::force(&FIXTURE);
    vec![with_variant(0, [])]
}

pub fn reader(input: &[u8], errors: &mut Errors) {
    let (name, bytes, start) = &FIXTURE.segment;
    let mut edited = bytes[..EDITED_BYTES].to_vec();
    Edit::all(split_variant(input).1).for_each(|edit| edit.apply_to_bytes(&mut edited));
    edited.extend(&bytes[EDITED_BYTES..]);
    let (mut files, folder) = (MemoryFiles::default(), PathBuf::from("/pg_wal"));
    files.add_file(&folder.join(name), edited);

    let (mut reader, mut starts) = (
        open(Arc::new(files), folder, FIXTURE.layout, *start),
        Vec::new(),
    );
    while let Some(found) =
        errors.note(reader.next_record().map(|record| record.map(|it| it.start)))
    {
        let Some(start) = found else {
            let ending = errors.note(reader.ending(100));
            errors.note_all(Vec::from_iter(
                ending.filter(|it| it.is_premature).map(|it| it.problem),
            ));
            break;
        };
        starts.push(start);
    }
    let mut fetched = Vec::new();
    reader
        .into_log(1)
        .fetch(&starts, |record| fetched.push(record.start))
        .unwrap();
    assert_eq!(fetched, starts);
}

pub fn redo_examples() -> Vec<Vec<u8>> {
    (0..FIXTURE.examples.len())
        .map(|variant| with_variant(variant, []))
        .collect()
}

pub fn redo(input: &[u8], errors: &mut Errors) {
    let (variant, edits) = split_variant(input);
    let (mut bytes, id, page) = FIXTURE.examples[variant % FIXTURE.examples.len()].clone();
    let (mut file, mut major) = (page.bytes().to_vec(), 18);
    for edit in Edit::all(edits) {
        match edit.file(8) {
            0 => major = 14 + u32::from(edits[edits.len() - 1]) % 4,
            1 | 2 => edit.apply_to_pages(&mut file, &[0]),
            _ => edit.apply_to_bytes(&mut bytes),
        }
    }
    file.resize(size_of::<Page>(), 0);
    let mut page = page_of(&file, 0);
    let Some(record) = errors.note(Record::parse(
        &bytes,
        LogPosition(8),
        LogPosition(u64::MAX),
        major,
    )) else {
        return;
    };
    errors.note(record.event());
    heap::row_change(&record);
    heap::conflict_horizon(&record);
    heap::visibility_pages_cleared(&record).for_each(drop);
    if let Some(block) = record.block(id).filter(|_| page.verify_header().is_ok())
        && errors
            .note(routine(record.manager).apply(&record, block, &mut page))
            .is_some()
    {
        heap::recorded_free_space(&record, block, &page, true);
    }
}
