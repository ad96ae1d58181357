//! Recovery from a log and a manifest that are damaged and yet pass their checksums.

use std::sync::LazyLock;

use engine::{ReadMode, Vacuum};

use super::pages::{Subject, commit};
use super::subjects;
use crate::disk::{Disk, Image};
use crate::edits::Edit;
use crate::{Errors, split_variant, with_variant, workload};

const START: usize = 8;
const SALT: usize = 16;
const FLUSHED: usize = 24;
const MANIFEST_PLACE: usize = 32;
const HEADER_CHECKSUM: usize = 56;
const RECORDS: usize = 4096;

static SUBJECT: &Subject = &subjects::CATALOG[0];

/// The files after a crash, and the parts to damage: the log's header up to the checksum, each payload, and
/// the manifest.
static CRASHED: LazyLock<(Image, Vec<Vec<u8>>)> = LazyLock::new(|| {
    let disk = Disk::new(workload::build(|database| SUBJECT.fill(database)));
    let database = workload::open(&disk, ReadMode::Stream).unwrap();
    database.vacuum(&Vacuum::new()).unwrap();
    commit(&database, |transaction| {
        transaction
            .create_table("other", "id int4")?
            .insert(&[&1])?;
        SUBJECT.insert(transaction, 100..110)
    })
    .unwrap();
    let mut image = disk.image();
    let mut parts = split(image.get(&workload::file("wal")).unwrap());
    // Nothing says how far the log was durable, or one that an edit shortens would not be replayed.
    parts[0][FLUSHED..][..8].fill(0);
    let [offset, length] = [0, 8].map(|at| word(&parts[0], MANIFEST_PLACE + at) as usize);
    let file = image.edit(&workload::file("manifest"));
    parts.push(file[offset..][..length].to_vec());
    *file = vec![0; 16];
    file.extend(crc32c::crc32c(file).to_le_bytes());
    file.resize(RECORDS, 0);
    assert!(parts.len() > 10, "the log should hold the changes");
    (image, parts)
});

pub fn examples() -> Vec<Vec<u8>> {
    (0..2).map(|variant| with_variant(variant, [])).collect()
}

pub fn run(input: &[u8], errors: &mut Errors) {
    let (variant, edits) = split_variant(input);
    let (mut image, mut parts) = CRASHED.clone();
    for edit in Edit::all(edits) {
        // The manifest is one part among many, but the only one of its kind.
        let part = edit.file(parts.len() * 5 / 4).min(parts.len() - 1);
        edit.apply_to_bytes(&mut parts[part]);
    }
    let manifest = parts.pop().unwrap();
    let place = [
        RECORDS as u64,
        manifest.len() as u64,
        crc32c::crc32c(&manifest).into(),
    ];
    parts[0].resize(MANIFEST_PLACE, 0);
    parts[0].extend(place.map(u64::to_le_bytes).as_flattened());
    image.edit(&workload::file("manifest")).extend(manifest);
    *image.edit(&workload::file("wal")) = join(&parts);

    // A record may name any block, and the file then grows until this disk is full.
    let disk = Disk::new(image);
    if let Some(database) = errors.note(workload::open(&disk, ReadMode::Stream)) {
        match variant % 2 {
            0 => SUBJECT.read(&database, errors),
            _ => SUBJECT.change_first(&database, errors),
        }
        errors.note(database.close());
    }
}

fn word(header: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(*header[offset..].first_chunk().unwrap())
}

fn split(log: &[u8]) -> Vec<Vec<u8>> {
    let mut parts = vec![log[..HEADER_CHECKSUM].to_vec()];
    let mut offset = RECORDS;
    while let Some(length) = log[offset..].first_chunk().copied().map(u32::from_le_bytes)
        && let Some(payload) = log[offset..].get(8..8 + length as usize)
        && log[offset..].starts_with(&frame(log, offset, payload))
    {
        parts.push(payload.to_vec());
        offset += 8 + payload.len();
    }
    parts
}

fn join(parts: &[Vec<u8>]) -> Vec<u8> {
    let mut log = parts[0].clone();
    log.extend(crc32c::crc32c(&log).to_le_bytes());
    log.resize(RECORDS, 0);
    for payload in &parts[1..] {
        log.extend(frame(&log, log.len(), payload));
        log.extend(payload);
    }
    log
}

/// The length and checksum of a record at `offset` in a log with this header.
fn frame(header: &[u8], offset: usize, payload: &[u8]) -> Vec<u8> {
    let start = word(header, START);
    let salt = u32::from_le_bytes(*header[SALT..].first_chunk().unwrap());
    let place = [
        start.wrapping_add((offset - RECORDS) as u64),
        payload.len() as u64,
    ];
    let seed = crc32c::crc32c_append(salt, place.map(u64::to_le_bytes).as_flattened());
    let words = [payload.len() as u32, crc32c::crc32c_append(seed, payload)];
    words.map(u32::to_le_bytes).concat()
}
